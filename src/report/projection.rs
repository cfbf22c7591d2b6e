//! What a client would spend in a day or a month.

use super::series::Span;
use super::usage::Usage;
use crate::limits::report::{PROJECTED_CAPTURE, PROJECTED_CLIENT};

/// Scales bytes in the capture to longer times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Projection {
    pub(super) captured_millis: u64,
}

impl Projection {
    /// Exists only where the capture is long enough.
    pub fn over(span: &Span) -> Option<Self> {
        (span.duration >= PROJECTED_CAPTURE)
            .then_some(Self { captured_millis: span.duration.0.unsigned_abs() / 1_000_000 })
    }

    /// The same, unless the client was seen too briefly.
    pub(super) fn of(usage: &Usage, span: &Span) -> Option<Self> {
        Self::over(span).filter(|_| usage.active() >= PROJECTED_CLIENT)
    }

    pub fn day(self, bytes: u64) -> u64 {
        (bytes as f64 * 86_400_000.0 / self.captured_millis as f64).round() as u64
    }

    /// Thirty days.
    pub fn month(self, bytes: u64) -> u64 {
        self.day(bytes).saturating_mul(30)
    }
}
