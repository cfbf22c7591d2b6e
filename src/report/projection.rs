//! What a client would spend in a day or a month.

use super::series::Span;
use super::usage::Usage;
use crate::limits::report::{PROJECTED_CAPTURE, PROJECTED_CLIENT};
use crate::model::Elapsed;

/// Scales bytes in the capture to longer times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Projection {
    pub(super) captured_millis: u64,
}

impl Projection {
    pub const DAY: Elapsed = Elapsed::seconds(86_400);
    pub const MONTH: Elapsed = Elapsed::seconds(30 * 86_400);

    /// Exists only where the capture is long enough.
    pub fn over(span: &Span) -> Option<Self> {
        (span.duration >= PROJECTED_CAPTURE)
            .then_some(Self { captured_millis: span.duration.0.unsigned_abs() / 1_000_000 })
    }

    /// The same, unless the client was seen too briefly.
    pub(super) fn of(usage: &Usage, span: &Span) -> Option<Self> {
        Self::over(span).filter(|_| usage.active.duration() >= PROJECTED_CLIENT)
    }

    /// How many times the capture goes into `period`.
    pub fn factor(self, period: Elapsed) -> f64 {
        period.as_seconds() * 1000.0 / self.captured_millis as f64
    }

    /// A longer period is a whole number of days, so that the figures for both agree.
    pub fn scale(self, bytes: u64, period: Elapsed) -> u64 {
        let days = (period.0 / Self::DAY.0).max(1).cast_unsigned();
        ((bytes as f64 * self.factor(period.min(Self::DAY))).round() as u64).saturating_mul(days)
    }

    pub fn day(self, bytes: u64) -> u64 {
        self.scale(bytes, Self::DAY)
    }

    pub fn month(self, bytes: u64) -> u64 {
        self.scale(bytes, Self::MONTH)
    }
}
