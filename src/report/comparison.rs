//! Two captures side by side, each scaled to one device and one hour.

use std::io;

use super::patterns::{Patterns, Total};
use super::{Counts, Identity, Key, Meter, Overflow, Part};
use crate::model::Elapsed;

/// The old and the new.
pub type Pair<T> = [T; 2];

pub struct Comparison {
    pub samples: Pair<Sample>,
    /// Those that either capture has.
    pub parts: Vec<(Part, Pair<f64>)>,
    /// MQTT bytes, the largest change first. The filter is absent for topics that the capture does not tell.
    pub patterns: Vec<(Option<Vec<u8>>, Pair<f64>)>,
}

/// What one capture holds.
#[derive(Clone, Copy)]
pub struct Sample {
    pub devices: u64,
    /// Some of those stand for an unknown number.
    pub has_crowd: bool,
    pub duration: Elapsed,
    pub total: Counts,
}

impl Sample {
    /// What turns an amount in the capture into one for a device and an hour.
    pub fn scale(&self) -> f64 {
        3600.0 / (self.devices as f64 * self.duration.as_seconds())
    }
}

impl Total for Pair<u64> {
    fn absorb(&mut self, other: Self) {
        *self = [self[0] + other[0], self[1] + other[1]];
    }
}

impl Comparison {
    /// Each capture must last some time. Patterns are found in both together, so that their rows agree.
    pub fn of(meters: Pair<&mut Meter<impl Overflow>>, named: &[String]) -> io::Result<Self> {
        let (mut patterns, mut unknown) = (Patterns::<Pair<u64>>::new(named), [0; 2]);
        let shares = meters.each_ref().map(|meter| meter.shares());
        let mut samples = meters.each_ref().map(|meter| Sample {
            devices: 0,
            has_crowd: false,
            duration: meter.series.span().duration,
            total: meter.total.both(),
        });
        for (at, meter) in meters.into_iter().enumerate() {
            meter.drain_usage(|client, _| {
                samples[at].has_crowd |= client.identity == Identity::Crowd;
                samples[at].devices += 1;
                Ok(())
            })?;
            meter.drain_topics(|row, parties| {
                let bytes = match &row.key {
                    Key::Topic(Some(topic)) => patterns.add(topic, parties),
                    _ => &mut unknown,
                };
                bytes[at] += row.volume.both().mqtt;
                Ok(())
            })?;
        }
        let scaled = |bytes: Pair<f64>| [0, 1].map(|at| bytes[at] * samples[at].scale());
        let parts = Part::ALL
            .map(|part| (part, scaled(shares.map(|all| all[part as usize].both() as f64))));
        let found = patterns.finish().into_iter().map(|it| (Some(it.filter), it.total));
        let found = found.chain((unknown != [0; 2]).then_some((None, unknown)));
        let mut patterns: Vec<_> =
            found.map(|(filter, bytes)| (filter, scaled(bytes.map(|it| it as f64)))).collect();
        let change = |[old, new]: Pair<f64>| (new - old).abs();
        patterns.sort_by(|one, next| change(next.1).total_cmp(&change(one.1)));
        Ok(Self {
            samples,
            parts: parts.into_iter().filter(|(_, bytes)| *bytes != [0.0; 2]).collect(),
            patterns,
        })
    }

    /// One of the totals, for a device and an hour.
    pub fn rates(&self, amount: impl Fn(Counts) -> f64) -> Pair<f64> {
        self.samples.map(|sample| amount(sample.total) * sample.scale())
    }
}
