//! Totals in words, the same in a terminal and on the page. Everything here is safe to show.

use super::request::Grouping;
use crate::limits::report::PAGE_NAME_CHARS;
use crate::model::{Elapsed, Time};
use crate::output::escape::visible;
use crate::output::table::shortened;
use crate::output::units::{counted, grouped, size};
use crate::report::{Advice, Change, Identity, Key, Metering, Overview, Ranking, Span};

const NO_TIME: &str = "no time";
pub const WAYS: &str = "Up is from client to broker.";
pub const SAVINGS: &str = "Savings, counting the headers that each packet needs";
pub const FILTERED: &str =
    "Only MQTT bytes are counted: IP bytes need a capture, and no filter by topic or type.";

/// `1.2 kB/s`, `0.4 B/s`.
pub fn rate(bytes_a_second: f64) -> String {
    match bytes_a_second {
        0.0 => "0 B/s".to_owned(),
        ..0.05 => "<0.1 B/s".to_owned(),
        ..9.95 => format!("{bytes_a_second:.1} B/s"),
        _ => format!("{}/s", size(bytes_a_second.round() as u64)),
    }
}

/// `part` as a fraction of `whole`, which may be zero.
pub fn fraction(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// `71%`. Only all is `100%`, and only nothing is `0%`.
pub fn percent(fraction: f64) -> String {
    match fraction * 100.0 {
        hundredths if hundredths > 0.0 && hundredths < 0.5 => "<1%".to_owned(),
        99.5..100.0 => ">99%".to_owned(),
        hundredths => format!("{hundredths:.0}%"),
    }
}

/// `1,234`, `2.5`: a count that was scaled.
pub fn amount(number: f64) -> String {
    match number {
        ..9.95 if number.fract() != 0.0 => format!("{number:.1}"),
        _ => grouped(number.round() as u64),
    }
}

/// `1,234.50`, `0.0042`: in cents, or with two digits where that takes more.
pub fn money(amount: f64) -> String {
    let cents = (amount * 100.0).round() as u64;
    match amount {
        1e-12..0.1 => format!("{amount:.0$}", (1.0 - amount.log10().floor()) as usize),
        _ => format!("{}.{:02}", grouped(cents / 100), cents % 100),
    }
}

pub fn signed_size(bytes: i64) -> String {
    format!("{}{}", if bytes < 0 { "-" } else { "" }, size(bytes.unsigned_abs()))
}

/// `2025-06-01 12:00:05`, with milliseconds where the step has them.
pub fn date_time(time: Time, step: Elapsed) -> String {
    if time == Time::UNKNOWN {
        return NO_TIME.to_owned();
    }
    let format = if step.0 % Elapsed::seconds(1).0 == 0 { "%F %T" } else { "%F %T%.3f" };
    time.zoned().strftime(format).to_string()
}

/// A point on the axis of a chart that runs from `first` to `last`. It has a date only if the chart has several.
pub fn tick(time: Time, step: Elapsed, first: Time, last: Time) -> String {
    if [time, first, last].contains(&Time::UNKNOWN) {
        return date_time(time, step);
    }
    let [text, first, last] = [time, first, last].map(|time| date_time(time, step));
    let date = "2025-06-01 ".len();
    match first[..date] == last[..date] {
        true => text[date..].to_owned(),
        false if step >= Elapsed::seconds(60) => text[.."2025-06-01 12:00".len()].to_owned(),
        false => text,
    }
}

/// What a row is about. `step` is that of its interval, if it is one.
pub fn label(key: &Key<'_>, step: Elapsed) -> String {
    let text = visible(key.text());
    match key {
        Key::Client(client) if client.identity == Identity::Crowd => format!("(several at {text})"),
        Key::Client(client) if client.identity != Identity::Id => format!("({text})"),
        Key::Session { number, .. } => format!("{number} {text}"),
        Key::Topic(None) => "(topic unknown)".to_owned(),
        Key::Topic(_) | Key::Pattern { .. } if text.is_empty() => "(empty)".to_owned(),
        Key::Client(_) | Key::Topic(_) | Key::Pattern { .. } | Key::Listener { .. } => {
            text.into_owned()
        }
        Key::Type(kind) => kind.name().to_owned(),
        Key::Time(start) => date_time(*start, step),
    }
}

/// The label of a client, for a sentence.
pub fn short_name(key: &Key<'_>) -> String {
    shortened(&label(key, Elapsed::ZERO), PAGE_NAME_CHARS)
}

/// `12 other clients`.
pub fn others(ranking: &Ranking, by: Grouping) -> String {
    let noun = match by {
        Grouping::Client | Grouping::Fleet => "other client",
        Grouping::Session => "other session",
        Grouping::Topic => "other topic",
        Grouping::Pattern => "other pattern",
        Grouping::Listener => "other listener",
        Grouping::Type => "other type",
        Grouping::Time => "other interval",
        Grouping::Part => "other part",
    };
    counted(ranking.others, noun)
}

/// `2 clients, 21 sessions, 1,234 packets in 10 min from 2025-06-01 12:00:00 UTC.`
pub fn headline(overview: &Overview) -> String {
    let Span { first, duration, jumps, .. } = overview.span;
    let when = match overview.span.has_times() {
        true => format!(" in {duration} from {} {}", date_time(first, Elapsed::ZERO), first.zone()),
        false => String::new(),
    };
    let mut text = format!(
        "{}, {}, {}{when}.",
        counted(overview.clients.count(), "client"),
        counted(overview.sessions, "session"),
        counted(overview.total.both().packets, "packet"),
    );
    if jumps > 0 {
        text += &format!(" That leaves out {} of the clock.", counted(jumps, "jump"));
    }
    text
}

pub fn projection_note(span: &Span) -> String {
    format!("* A projection: what would be spent if these {} went on repeating.", span.duration)
}

/// What counts as a message.
pub fn metering_note(metering: Metering) -> String {
    let step = grouped(metering.step());
    match metering {
        Metering::WHOLE => {
            "Messages are PUBLISH, both ways. --meter counts as a cloud does.".to_owned()
        }
        Metering::Steps(_) => format!(
            "Messages are PUBLISH, both ways, in steps of {step} bytes. AWS bills other packets too: --meter aws."
        ),
        Metering::Aws => format!(
            "Messages are as AWS IoT Core bills them, in steps of {step} bytes: PUBLISH both ways, twice if it is \
             to be retained, and a client's CONNECT, SUBSCRIBE and PUBACK."
        ),
        Metering::Azure => format!(
            "Messages are as Azure IoT Hub bills them, in steps of {step} bytes: PUBLISH both ways, without its topic."
        ),
    }
}

/// What a habit costs, and what a change would spare.
pub fn advice(advice: &Advice, overview: &Overview) -> String {
    let name = short_name(&Key::Client(advice.client.clone()));
    let share = format!("{} of {name}'s bytes", percent(advice.share));
    let (habit, change, price) = match advice.change {
        Change::LongerKeepAlive { now, proposed } => (
            format!("Keep-alive is {share}"),
            format!("{proposed} s in place of {now} s"),
            ", and notices a dead link later",
        ),
        Change::StayConnected { connections } => (
            format!("Connecting {} times is {share}", grouped(connections)),
            "staying connected".to_owned(),
            "",
        ),
        Change::TopicAliases => (
            format!("Repeated topic names are {share}"),
            "using MQTT 5 topic aliases".to_owned(),
            "",
        ),
        Change::Qos2To1 => (
            format!("QoS 2 acknowledgements are {share}"),
            "QoS 1".to_owned(),
            ", if a duplicate does no harm",
        ),
        Change::Qos1To0 => (
            format!("QoS 1 acknowledgements are {share}"),
            "QoS 0".to_owned(),
            ", if a message may be lost",
        ),
    };
    let amount = |bytes| match overview.projection.filter(|_| advice.client.projection.is_some()) {
        Some(projection) => format!("{} a month", size(projection.month(bytes))),
        None => format!("{} of this capture", size(bytes)),
    };
    let mut text = format!("{habit}; {change} saves about {}{price}.", amount(advice.saved));
    if advice.other_clients > 0 {
        text += &format!(
            " For {}, it saves about {}.",
            counted(advice.other_clients, "more client"),
            amount(advice.others_saved)
        );
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn small_prices_keep_two_digits() {
        assert_eq!(
            [0.0, 0.004_24, 0.05, 0.5, 1234.499].map(money),
            ["0.00", "0.0042", "0.050", "0.50", "1,234.50"]
        );
    }

    #[test]
    fn shares_never_round_to_all_or_nothing() {
        assert_eq!(
            [0.0, 0.001, 0.714, 0.999, 1.0].map(percent),
            ["0%", "<1%", "71%", ">99%", "100%"]
        );
    }
}
