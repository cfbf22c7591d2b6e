//! The answer in brief, for one screen and for the page.

use std::io;

use super::bill::Billing;
use super::savings::{advise, can_advise, rank};
use super::{
    Advice, Basis, Bill, Key, Meter, Order, Overflow, Plot, Projection, Ranking, Row, Share, Span,
    Top, Volume,
};
use crate::model::{Elapsed, Side};

/// The totals of a finished analysis, but for its topics.
pub struct Overview {
    pub basis: Basis,
    pub span: Span,
    pub projection: Option<Projection>,
    pub sessions: u64,
    pub total: Volume,
    /// Absent where the capture is shorter than the step that peaks are taken over.
    pub rates: Option<Rates>,
    pub plot: Plot,
    /// The parts that are not empty.
    pub shares: Vec<Share>,
    pub bill: Bill,
    pub clients: Ranking,
    pub listeners: Ranking,
    /// The largest saving first.
    pub advice: Vec<Advice>,
}

/// Bytes a second: from clients, from the broker, and both together.
pub struct Rates {
    pub average: [f64; 3],
    pub peak: [f64; 3],
    /// The time that peaks are taken over.
    pub peak_step: Elapsed,
}

impl Overview {
    /// Takes the first `wanted` clients and listeners, and a plot of at most `columns` columns.
    pub fn of<O: Overflow>(
        meter: &mut Meter<O>,
        wanted: usize,
        order: Order,
        columns: usize,
    ) -> io::Result<Self> {
        let (basis, span) = (meter.scope.basis, meter.series.span());
        let (mut top, mut advice) = (Top::new(wanted, order), Vec::new());
        let (mut billing, mut unadvised) = (Billing::<O>::new(meter.scope.tariff, basis), 0);
        meter.drain_usage(|client, usage| {
            match basis {
                Basis::Ip if can_advise(usage) => advise(&mut advice, &client, usage),
                Basis::Ip => unadvised += 1,
                Basis::Mqtt => {}
            }
            billing.add(&client, usage.volume);
            top.offer(Row { key: Key::Client(client), volume: usage.volume });
            Ok(())
        })?;
        meter.omissions.unadvised_clients = unadvised;
        rank(&mut advice);
        let mut listeners = Top::new(wanted, order);
        meter.listeners.rows().for_each(|row| listeners.offer(row));
        Ok(Self {
            basis,
            span,
            projection: Projection::over(&span),
            sessions: meter.sessions,
            total: meter.total,
            rates: Rates::of(meter, span.duration),
            plot: meter.series.plot(columns),
            shares: meter.shares().into_iter().filter(|share| share.both() != 0).collect(),
            bill: billing.finish(&meter.total, &span)?,
            clients: top.finish(),
            listeners: listeners.finish(),
            advice,
        })
    }
}

impl Rates {
    fn of(meter: &Meter<impl Overflow>, duration: Elapsed) -> Option<Self> {
        let mut rates = Self { average: [0.0; 3], peak: [0.0; 3], peak_step: Elapsed::ZERO };
        for (way, sender) in [Some(Side::Client), Some(Side::Server), None].into_iter().enumerate()
        {
            let bytes = |volume: &Volume| {
                sender.map_or(volume.both(), |side| volume[side]).bytes(meter.scope.basis)
            };
            let (step, most) = meter.series.busiest(bytes);
            rates.average[way] = bytes(&meter.total) as f64 / duration.as_seconds();
            // The first and last steps are only partly captured, which must not put the peak below the average.
            rates.peak[way] = rates.average[way].max(most as f64 / step.as_seconds());
            rates.peak_step = step;
        }
        (duration >= rates.peak_step).then_some(rates)
    }
}
