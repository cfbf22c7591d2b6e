//! The time near the start of a line.

use std::ops::Range;
use std::sync::LazyLock;

use jiff::civil::Date;
use regex::{Captures, Regex};

use crate::model::{Elapsed, Time};

const DAY: i64 = 24 * 3600;

/// A time of day, perhaps with a date and a zone. Only a date that begins with its year is read.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^[^0-9]{0,24}?
        (?<stamp>
            (?: (?<year>[0-9]{4}) [-/.] (?<month>[0-9]{2}) [-/.] (?<day>[0-9]{2}) [\ T_-]+ | [0-9/.-]{1,10} \  )?
            (?<hours>[0-9]{1,2}) : (?<minutes>[0-5][0-9]) : (?<seconds>[0-5][0-9])
            (?: [.,:] (?<fraction>[0-9]{3,9}) (?:,[0-9]{3})? | [.,] (?<tenths>[0-9]{1,2}) )?
            (?: Z | (?<zone>[+-][0-9]{2}) :? (?<zone_minutes>[0-9]{2}) | \ (?<half>[AP])M )?
        )
        (?: [^0-9a-fA-F:] | :[^0-9a-fA-F] )",
    )
});

/// Time since a start: seconds with a fraction, or milliseconds where the line shows that they are.
static UPTIME: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^(?:
            [\[(\ ]* (?<stamp> (?<seconds>[0-9]{1,10}) \. (?<fraction>[0-9]{1,9}) s? ) [\]):\ \t]
            | [EWIDV] \ \( (?<millis>[0-9]{1,13}) \)
            | [\[(\ ]* (?<with_unit>[0-9]{1,13}) \ ?ms [\]):\ \t]
        )",
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

pub struct Stamp {
    pub place: Range<usize>,
    time: Time,
    is_time_of_day: bool,
}

impl Stamp {
    pub fn find(line: &str) -> Option<Self> {
        let head = &line[..line.floor_char_boundary(72)];
        let clock = head.contains(':').then(|| CLOCK.captures(head)).flatten();
        match clock {
            Some(parts) => Self::of_clock(&parts, line),
            None => Self::of_uptime(&UPTIME.captures(head)?),
        }
    }

    fn of_clock(parts: &Captures<'_>, line: &str) -> Option<Self> {
        let number = |name| parts.name(name).map_or(0, |it| it.as_str().parse().unwrap_or(0_i64));
        let hours = match parts.name("half") {
            Some(half) => number("hours") % 12 + if half.as_str() == "P" { 12 } else { 0 },
            None => number("hours"),
        };
        let is_west = parts.name("zone").is_some_and(|zone| zone.as_str().starts_with('-'));
        let zone = number("zone") * 60 + number("zone_minutes") * if is_west { -1 } else { 1 };
        let date =
            Date::new(number("year") as i16, number("month") as i8, number("day") as i8).ok();
        let midnight =
            date.map_or(0, |date| date.duration_since(Date::constant(1970, 1, 1)).as_secs());
        let seconds = midnight + (hours * 60 + number("minutes") - zone) * 60 + number("seconds");
        let mut digits =
            parts.name("fraction").or(parts.name("tenths")).map_or("", |it| it.as_str());
        // socat 1.7 pads its microseconds to nine digits.
        if digits.len() == 9 && line.starts_with(['<', '>']) {
            digits = digits.strip_prefix("000").unwrap_or(digits);
        }
        Some(Self {
            place: parts.name("stamp")?.range(),
            time: Time::default() + Elapsed::seconds(seconds) + fraction(digits),
            is_time_of_day: date.is_none(),
        })
    }

    fn of_uptime(parts: &Captures<'_>) -> Option<Self> {
        let (place, elapsed) = match parts.name("millis").or(parts.name("with_unit")) {
            Some(millis) => (millis.range(), Elapsed::millis(millis.as_str().parse().ok()?)),
            None => (
                parts.name("stamp")?.range(),
                Elapsed::seconds(parts["seconds"].parse().ok()?) + fraction(&parts["fraction"]),
            ),
        };
        Some(Self { place, time: Time::default() + elapsed, is_time_of_day: false })
    }

    /// Its time, on the day that brings it nearest to the log's `previous` one.
    pub fn after(&self, previous: Option<Time>) -> Time {
        let Some(previous) = previous.filter(|_| self.is_time_of_day) else { return self.time };
        let behind = (previous - self.time).0 / Elapsed::seconds(1).0;
        self.time + Elapsed::seconds((behind + DAY / 2).div_euclid(DAY).max(0) * DAY)
    }
}

fn fraction(digits: &str) -> Elapsed {
    Elapsed(digits.parse::<i64>().unwrap_or(0) * 10_i64.pow(9 - digits.len() as u32))
}
