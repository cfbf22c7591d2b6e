//! Reads the values of options.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use ipnet::IpNet;
use jiff::civil;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::model::{Elapsed, Time};
use crate::mqtt::{PacketType, Version, topic};
use crate::pipeline::{Host, Moment};
use crate::rules::{Rule, Severity};
use crate::sink::End;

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

pub fn end() -> impl TypedValueParser<Value = End> {
    one_of(&End::ALL, End::name)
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

/// Bytes, with or without a unit. `kB` and `MB` are powers of 1000, and `KiB` and `MiB` of 1024.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::parse_size(text).ok().filter(|&bytes| bytes > 0);
    bytes.ok_or("expected a size such as 500kB, 20MB or 2GiB")
}

/// A time after the first frame, a time of day, or a date and time with or without an offset.
pub fn moment(text: &str) -> Result<Moment, String> {
    // jiff reads `12:30` as a length of time, where the user means a time of day.
    if let Some(elapsed) = duration(text).ok().filter(|_| !text.contains(':')) {
        return Ok(Moment::After(elapsed));
    }
    if let Ok(at) = text.parse::<jiff::Timestamp>() {
        let nanos = i64::try_from(at.as_nanosecond()).map_err(|_| "no capture has such a time")?;
        return Ok(Moment::At(Time(nanos)));
    }
    let time_of_day = |_| {
        ["%H:%M", "%H:%M:%S%.f"]
            .into_iter()
            .find_map(|format| civil::Time::strptime(format, text).ok())
            .map(Moment::TimeOfDay)
    };
    text.parse().map_or_else(time_of_day, |civil| Some(Moment::DateTime(civil))).ok_or_else(|| {
        "expected a time of day (14:20), a time after the first frame (90s, 5m), or a date and time (2025-03-01T12:30)".to_owned()
    })
}

pub fn zone(text: &str) -> Result<TimeZone, String> {
    let zone = match text {
        "local" => TimeZone::try_system(),
        _ => DateTimeParser::new().parse_time_zone(text),
    };
    zone.map_err(|_| {
        "expected local, a name such as Europe/Berlin, or an offset such as +05:30".to_owned()
    })
}

/// Where to listen. A port alone is on loopback.
pub fn listener(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = |port: u16| (Ipv4Addr::LOCALHOST, port).into();
    text.parse()
        .map(on_loopback)
        .or(text.parse())
        .map_err(|_| "give a port, or an IP address and a port: 0.0.0.0:1884")
}

pub fn host(text: &str) -> Result<Host, String> {
    let with_port = |end: SocketAddr| Host { addresses: end.ip().into(), port: Some(end.port()) };
    let without = |addresses| Host { addresses, port: None };
    (text.parse().map(with_port).ok())
        .or_else(|| text.parse::<IpAddr>().map(IpNet::from).map(without).ok())
        .or_else(|| text.parse().map(without).ok())
        .ok_or_else(|| {
            "expected an IP address, address:port, or a subnet such as 10.0.3.0/24".to_owned()
        })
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
            Ok(Moment::DateTime(civil)) => Some((true, Time::in_zone(civil).0)),
            Ok(Moment::TimeOfDay(time)) => {
                Some((true, Time::in_zone(civil::date(1970, 1, 1).to_datetime(time)).0))
            }
            Err(_) => None,
        };
        assert_eq!(["1.5", "+1.5s", "1s500ms"].map(nanos), [Some((false, 1_500_000_000)); 3]);
        assert_eq!(
            [
                "1970-01-01T00:01:00Z",
                "1970-01-01 00:01",
                "1970-01-01T01:01:00+01:00",
                "0:01",
                "00:01:00.000"
            ]
            .map(nanos),
            [Some((true, 60_000_000_000)); 5]
        );
        assert_eq!(["24:30", "-5", "soon"].map(nanos), [None; 3]);
    }
}
