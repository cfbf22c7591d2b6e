//! Reads the values of options.

use std::net::{IpAddr, SocketAddr};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::tz::TimeZone;

use crate::model::{Elapsed, Time};
use crate::mqtt::{PacketType, Version, topic};
use crate::pipeline::{Host, Moment};
use crate::rules::{Rule, Severity};

/// One of `all`, by its name. Help lists the names, and a slip gets the nearest as a tip.
fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let by_name = move |given: String| {
        all.iter().copied().find(|&it| name(it).eq_ignore_ascii_case(&given)).ok_or("unknown")
    };
    PossibleValuesParser::new(all.iter().map(|&it| name(it))).try_map(by_name)
}

pub fn rule() -> impl TypedValueParser<Value = Rule> {
    one_of(Rule::ALL, Rule::name)
}

pub fn packet_type() -> impl TypedValueParser<Value = PacketType> {
    one_of(&PacketType::ALL, PacketType::name)
}

pub fn severity() -> impl TypedValueParser<Value = Severity> {
    one_of(&[Severity::Error, Severity::Warning, Severity::Note], Severity::name)
}

pub fn version() -> impl TypedValueParser<Value = Version> {
    let names = [
        PossibleValue::new("3.1").alias("3"),
        PossibleValue::new("3.1.1").alias("4"),
        PossibleValue::new("5.0").alias("5"),
    ];
    PossibleValuesParser::new(names).map(|name| match name.as_str() {
        "3.1" | "3" => Version::V31,
        "3.1.1" | "4" => Version::V311,
        _ => Version::V5,
    })
}

/// Seconds, or a length with units such as `90s`, `5m` or `1h30m`.
pub fn duration(text: &str) -> Result<Elapsed, String> {
    let with_unit = if text.parse::<f64>().is_ok() { format!("{text}s") } else { text.to_owned() };
    let span = with_unit
        .parse::<jiff::Span>()
        .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
    let nanos =
        span.ok().and_then(|span| i64::try_from(span.as_nanos()).ok()).filter(|&nanos| nanos >= 0);
    nanos
        .map(Elapsed)
        .ok_or_else(|| "expected seconds, or a length such as 90s, 5m or 1h30m".to_owned())
}

/// A time after the first frame, or a date and time, which is UTC unless it says otherwise.
pub fn moment(text: &str) -> Result<Moment, String> {
    // jiff reads `12:30` as a length of time, where the user means a time of day.
    if let Some(elapsed) = duration(text).ok().filter(|_| !text.contains(':')) {
        return Ok(Moment::After(elapsed));
    }
    let in_utc = |_| {
        text.parse::<jiff::civil::DateTime>().and_then(|civil| TimeZone::UTC.to_timestamp(civil))
    };
    let nanos = text
        .parse::<jiff::Timestamp>()
        .or_else(in_utc)
        .ok()
        .and_then(|at| i64::try_from(at.as_nanosecond()).ok());
    nanos.map(|nanos| Moment::At(Time(nanos))).ok_or_else(|| {
        "expected a time after the first frame, such as 90s or 5m, or a date and time such as 2025-03-01T12:30:00Z".to_owned()
    })
}

pub fn host(text: &str) -> Result<Host, String> {
    let with_port =
        text.parse::<SocketAddr>().map(|end| Host { address: end.ip(), port: Some(end.port()) });
    let without = |_| text.parse::<IpAddr>().map(|address| Host { address, port: None });
    with_port
        .or_else(without)
        .map_err(|_| "expected an IP address, with or without a port".to_owned())
}

pub fn topic_filter(text: &str) -> Result<String, String> {
    match topic::wildcard_fault(text.as_bytes()) {
        None => Ok(text.to_owned()),
        Some(_) => Err("+ must be a whole level, and # the whole last level".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_are_relative_or_absolute() {
        let nanos = |text| match moment(text) {
            Ok(Moment::After(elapsed)) => Some((false, elapsed.0)),
            Ok(Moment::At(time)) => Some((true, time.0)),
            Err(_) => None,
        };
        assert_eq!(["1.5", "+1.5s", "1s500ms"].map(nanos), [Some((false, 1_500_000_000)); 3]);
        assert_eq!(
            ["1970-01-01T00:01:00Z", "1970-01-01 00:01", "1970-01-01T01:01:00+01:00"].map(nanos),
            [Some((true, 60_000_000_000)); 3]
        );
        assert_eq!(["12:30", "-5", "soon"].map(nanos), [None; 3]);
    }
}
