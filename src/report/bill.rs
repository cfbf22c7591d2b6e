//! The fleet's total, what a typical device spends, and the devices that spend far more.

use std::io;

use super::{
    Basis, Charge, Client, Identity, Key, Order, Overflow, Projection, Ranking, Row, Span, Tariff,
    Top, Volume,
};

/// The outliers that are named.
const NAMED_OUTLIERS: usize = 3;
/// Fewer devices than this have no typical one.
const LEAST_DEVICES: u64 = 5;
/// An outlier is over this many times the median, and this many interquartile ranges above the upper quartile.
const OUTLIER_FACTOR: f64 = 3.0;

/// Amounts are those of the capture.
pub struct Bill {
    pub devices: u64,
    /// Those that were told apart only by connections that overlap.
    pub sharing_devices: u64,
    /// Addresses that each stand for an unknown number of further devices.
    pub crowds: u64,
    pub total: Charge,
    pub projection: Option<Projection>,
    pub typical: Typical,
    /// The bytes that a device must exceed to be an outlier.
    pub outlier_bytes: Option<f64>,
    pub outliers: Ranking,
}

/// Each measure is ranked by itself.
pub struct Typical {
    /// Those that were seen long enough to be projected, or all if most were not.
    pub devices: u64,
    pub projection: Option<Projection>,
    pub median: Charge,
    pub p95: Charge,
}

/// Takes the devices one by one.
pub(super) struct Billing<O> {
    tariff: Tariff,
    basis: Basis,
    devices: u64,
    projected_devices: u64,
    sharing_devices: u64,
    crowds: u64,
    /// Each device's bytes, messages and cost, in order. A record holds the two fields of a [`Mark`].
    amounts: [O; 3],
    heaviest: Top,
}

#[derive(Clone, Copy)]
struct Mark {
    is_projected: bool,
    may_be_outlier: bool,
}

impl<O: Overflow> Billing<O> {
    pub fn new(tariff: Tariff, basis: Basis) -> Self {
        let (amounts, heaviest) =
            (Default::default(), Top::new(NAMED_OUTLIERS, Order::Bytes(basis)));
        Self {
            tariff,
            basis,
            devices: 0,
            projected_devices: 0,
            sharing_devices: 0,
            crowds: 0,
            amounts,
            heaviest,
        }
    }

    pub fn add(&mut self, client: &Client<'_>, volume: Volume) {
        if client.identity == Identity::Crowd {
            self.crowds += 1;
            return;
        }
        let is_sharing = client.identity.is_shared();
        let mark = Mark {
            is_projected: client.projection.is_some(),
            may_be_outlier: !is_sharing || client.sessions == 1,
        };
        self.devices += 1;
        self.projected_devices += u64::from(mark.is_projected);
        self.sharing_devices += u64::from(is_sharing);
        let Charge { bytes, messages, cost } = self.tariff.charge(volume.both(), self.basis);
        for (amounts, amount) in self.amounts.iter_mut().zip([Some(bytes), messages, cost]) {
            // Numbers that are not negative have the order of their bits.
            let write = |out: &mut Vec<u8>| {
                out.extend([mark.is_projected, mark.may_be_outlier].map(u8::from))
            };
            amount.into_iter().for_each(|amount| amounts.add(amount.to_bits(), write));
        }
        if mark.may_be_outlier {
            self.heaviest.offer(Row { key: Key::Client(client.clone()), volume });
        }
    }

    pub fn finish(mut self, total: &Volume, span: &Span) -> io::Result<Bill> {
        let projection = Projection::over(span);
        let only_projected =
            self.projected_devices > 0 && 2 * self.projected_devices >= self.devices;
        let devices = if only_projected { self.projected_devices } else { self.devices };
        let [bytes, messages, cost] =
            self.amounts.each_mut().map(|it| Quantiles::of(it, devices, only_projected));
        let (bytes, messages, cost) = (bytes?, messages?, cost?);
        let total = self.tariff.charge(total.both(), self.basis);
        let charge = |pick: fn(&Quantiles) -> f64| Charge {
            bytes: pick(&bytes),
            messages: total.messages.map(|_| pick(&messages)),
            cost: total.cost.map(|_| pick(&cost)),
        };
        let mut rows = self.heaviest.finish().rows;
        rows.truncate(bytes.outliers as usize);
        Ok(Bill {
            devices: self.devices,
            sharing_devices: self.sharing_devices,
            crowds: self.crowds,
            total,
            projection,
            typical: Typical {
                devices,
                projection: projection.filter(|_| only_projected),
                median: charge(|it| it.median),
                p95: charge(|it| it.p95),
            },
            outlier_bytes: bytes.fence,
            outliers: Ranking {
                others: bytes.outliers - rows.len() as u64,
                rows,
                ..Ranking::default()
            },
        })
    }
}

/// Each is the amount of some device, by nearest rank.
#[derive(Default)]
struct Quantiles {
    median: f64,
    p95: f64,
    /// Outliers lie above it.
    fence: Option<f64>,
    outliers: u64,
}

impl Quantiles {
    fn of(amounts: &mut impl Overflow, count: u64, only_projected: bool) -> io::Result<Self> {
        let (mut found, mut lower_quartile, mut rank) = (Self::default(), 0.0, 0);
        amounts.drain(|&bits, record| {
            let mark = Mark { is_projected: record[0] == 1, may_be_outlier: record[1] == 1 };
            let amount = f64::from_bits(bits);
            found.outliers +=
                u64::from(mark.may_be_outlier && found.fence.is_some_and(|it| amount > it));
            if only_projected && !mark.is_projected {
                return Ok(());
            }
            rank += 1;
            let is_at = |percent: u64| rank == (count * percent).div_ceil(100);
            for (percent, place) in
                [(25, &mut lower_quartile), (50, &mut found.median), (95, &mut found.p95)]
            {
                if is_at(percent) {
                    *place = amount;
                }
            }
            if is_at(75) && count >= LEAST_DEVICES {
                let far_out = amount + OUTLIER_FACTOR * (amount - lower_quartile);
                found.fence = Some(far_out.max(OUTLIER_FACTOR * found.median));
            }
            Ok(())
        })?;
        Ok(found)
    }
}
