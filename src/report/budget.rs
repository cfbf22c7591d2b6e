//! Limits on bytes, for a CI job or an operator to fail on.

use std::io;

use super::{Client, Identity, Meter, Overflow, Projection};
use crate::model::Elapsed;

/// The most bytes that may be spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Budget {
    pub bytes: u64,
    /// By each device, and not by all together.
    pub is_for_each: bool,
    /// In this time, and not in the capture.
    pub period: Option<Elapsed>,
}

/// How the traffic compares with a budget.
pub enum Spending {
    Within,
    /// The capture, or each device's part in it, is too short to be projected.
    Unknown,
    /// The total, or the most that a device spends.
    Over {
        bytes: u64,
        device: Option<Client<'static>>,
        other_devices: u64,
    },
}

impl Budget {
    pub fn judge(self, meter: &mut Meter<impl Overflow>) -> io::Result<Spending> {
        let basis = meter.scope.basis;
        let (mut spending, mut is_judged) = (Spending::Within, false);
        let mut spend =
            |captured: u64, projection: Option<Projection>, client: Option<Client<'_>>| {
                is_judged |= self.period.is_none() || projection.is_some();
                // What cannot be projected is still over, if the capture alone holds more.
                let bytes = projection
                    .zip(self.period)
                    .map_or(captured, |(it, period)| it.scale(captured, period));
                let device = || client.map(Client::into_owned);
                match &mut spending {
                    _ if bytes <= self.bytes => {}
                    Spending::Over { bytes: most, device: worst, other_devices } => {
                        *other_devices += 1;
                        if bytes > *most {
                            (*most, *worst) = (bytes, device());
                        }
                    }
                    _ => spending = Spending::Over { bytes, device: device(), other_devices: 0 },
                }
            };
        if self.is_for_each {
            meter.scan_clients(|client, volume| {
                if client.identity != Identity::Crowd {
                    spend(volume.both().bytes(basis), client.projection, Some(client));
                }
            })?;
        } else {
            spend(meter.total.both().bytes(basis), Projection::over(&meter.series.span()), None);
        }
        Ok(match spending {
            Spending::Within if !is_judged => Spending::Unknown,
            spending => spending,
        })
    }
}
