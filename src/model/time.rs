//! Capture time. Arithmetic saturates, because a capture's clock can hold anything.

use std::fmt;
use std::ops::{Add, Neg, Sub};
use std::sync::OnceLock;

use jiff::tz::TimeZone;

/// The zone of all text, the sentences of findings included. Rows for programs keep their times in UTC.
static ZONE: OnceLock<TimeZone> = OnceLock::new();

fn zone() -> TimeZone {
    ZONE.get().cloned().unwrap_or(TimeZone::UTC)
}

/// An instant, in nanoseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub i64);

/// The distance between two instants, in nanoseconds. Negative where the clock stepped back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Elapsed(pub i64);

/// A frame and its time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    /// The frame's number, as Wireshark counts.
    pub frame: u64,
    /// When it was captured.
    pub time: Time,
}

impl Time {
    /// Later than any capture.
    pub const NEVER: Self = Self(i64::MAX);
    /// The time of bytes that come without one, as in a hex dump. It is not 0, where a log's uptime begins.
    pub const UNKNOWN: Self = Self(1);

    /// Itself, unless it is [`Time::UNKNOWN`].
    pub fn known(self) -> Option<Self> {
        (self != Self::UNKNOWN).then_some(self)
    }

    fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or_default()
    }

    /// Makes all text use `zone` in place of UTC. Only the first call counts.
    pub(crate) fn show_in(zone: TimeZone) {
        _ = ZONE.set(zone);
    }

    /// The instant of a date and time in the zone of text.
    pub(crate) fn in_zone(civil: jiff::civil::DateTime) -> Self {
        let nanos = zone().to_timestamp(civil).map_or(i128::MAX, |at| at.as_nanosecond());
        Self(nanos.clamp(i64::MIN.into(), i64::MAX.into()) as i64)
    }

    /// In the zone of text.
    pub(crate) fn zoned(self) -> jiff::ZonedDateTime {
        self.timestamp().to_zoned_datetime(zone())
    }

    /// The name of that zone, whatever the season: `UTC`, `Europe/Berlin`.
    pub(crate) fn zone_of_text() -> String {
        zone().iana_name().map_or_else(|| Self::default().zone(), str::to_owned)
    }

    /// The name of that zone at this instant: `UTC`, `CEST`.
    pub(crate) fn zone(self) -> String {
        self.zoned().strftime("%Z").to_string()
    }

    /// `14:20:07 UTC`, for a sentence.
    pub(crate) fn time_of_day(self) -> impl fmt::Display {
        self.zoned().strftime("%H:%M:%S %Z")
    }
}

/// RFC 3339, in UTC.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.timestamp().fmt(f)
    }
}

/// A wait that is shorter on a live source, where someone is watching for its result.
pub struct Wait {
    pub in_file: Elapsed,
    pub live: Elapsed,
}

impl Wait {
    pub const fn of(&self, is_live: bool) -> Elapsed {
        if is_live { self.live } else { self.in_file }
    }
}

impl Elapsed {
    /// No time at all.
    pub const ZERO: Self = Self(0);

    /// A number of milliseconds.
    pub const fn millis(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000))
    }

    /// A number of seconds.
    pub const fn seconds(count: i64) -> Self {
        Self(count.saturating_mul(1_000_000_000))
    }

    /// The same in seconds.
    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// This many hundredths of it.
    pub const fn percent(self, hundredths: i64) -> Self {
        Self((self.0 / 100).saturating_mul(hundredths))
    }
}

/// Where a sum or a difference that overflows ends up. Out of line, each of them takes two instructions and not eight.
#[cold]
#[inline(never)]
fn saturated(first: i64) -> i64 {
    if first < 0 { i64::MIN } else { i64::MAX }
}

fn sum(first: i64, second: i64) -> i64 {
    first.checked_add(second).unwrap_or_else(|| saturated(first))
}

fn difference(first: i64, second: i64) -> i64 {
    first.checked_sub(second).unwrap_or_else(|| saturated(first))
}

impl Add<Elapsed> for Time {
    type Output = Self;
    fn add(self, elapsed: Elapsed) -> Self {
        Self(sum(self.0, elapsed.0))
    }
}

impl Sub for Time {
    type Output = Elapsed;
    fn sub(self, earlier: Self) -> Elapsed {
        Elapsed(difference(self.0, earlier.0))
    }
}

impl Add for Elapsed {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(sum(self.0, other.0))
    }
}

impl Neg for Elapsed {
    type Output = Self;
    fn neg(self) -> Self {
        Self(self.0.saturating_neg())
    }
}

impl Sub for Elapsed {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(difference(self.0, other.0))
    }
}

/// Two or three digits in the unit a person would pick: `0.04 ms`, `0.4 ms`, `12 ms`, `4.2 s`, `5 min`.
impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MILLI: u64 = 1_000_000;
        const SECOND: u64 = 1000 * MILLI;
        let nanos = self.0.max(0).unsigned_abs();
        let (unit, name) = match nanos / MILLI {
            0..1000 => (MILLI, " ms"),
            1000..600_000 => (SECOND, " s"),
            600_000..7_200_000 => (60 * SECOND, " min"),
            7_200_000..172_800_000 => (3600 * SECOND, " h"),
            _ => (86_400 * SECOND, " days"),
        };
        let rounded = |step: u64| (nanos + step / 2) / step;
        let (hundredths, tenths) = (rounded(unit / 100), rounded(unit / 10));
        let mut digits = itoa::Buffer::new();
        if (1..10).contains(&hundredths) {
            f.write_str("0.0")?;
            f.write_str(digits.format(hundredths))?;
        } else if tenths < 100 && tenths % 10 != 0 {
            f.write_str(digits.format(tenths / 10))?;
            f.write_str(".")?;
            f.write_str(digits.format(tenths % 10))?;
        } else {
            f.write_str(digits.format(rounded(unit)))?;
        }
        f.write_str(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arithmetic_saturates() {
        let edges = [i64::MIN, i64::MIN + 1, -1, 0, 1, i64::MAX];
        for (first, second) in edges.into_iter().flat_map(|first| edges.map(|it| (first, it))) {
            assert_eq!(sum(first, second), first.saturating_add(second));
            assert_eq!(difference(first, second), first.saturating_sub(second));
        }
    }

    #[test]
    fn elapsed_reads_as_a_person_would_say_it() {
        let said = [
            40_000,
            400_000,
            2_000_000,
            12_340_000,
            4_200_000_000,
            90_000_000_000,
            900_000_000_000,
            -5,
        ]
        .map(|nanos| Elapsed(nanos).to_string());
        assert_eq!(said, ["0.04 ms", "0.4 ms", "2 ms", "12 ms", "4.2 s", "90 s", "15 min", "0 ms"]);
    }
}
