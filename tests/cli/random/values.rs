//! Legal values for strings, topics and payloads.

use fastrand::Rng;

use super::{bytes, one_in, pick};

const WORDS: &[&str] = &[
    "plant",
    "temp",
    "7",
    "node-12",
    "Küche",
    "温度",
    "a b",
    "x",
    "0042",
    "state",
    "🌡",
    "MQTT",
    "q\"uote",
    "back\\slash",
];

/// One to four words, some beyond ASCII.
pub fn text(random: &mut Rng) -> String {
    words(random, 1..5, " ")
}

/// A topic name, now and then with an empty level or long enough to need two bytes of Remaining Length.
pub fn topic(random: &mut Rng) -> String {
    match random.u8(..20) {
        0 => format!("/{}", words(random, 1..3, "//")),
        1 => words(random, 20..60, "/"),
        _ => words(random, 1..5, "/"),
    }
}

/// A filter that matches no [`topic`].
pub fn idle_filter(random: &mut Rng) -> String {
    format!("idle/{}{}", words(random, 1..3, "/"), pick(random, &["", "/#", "/+", "/+/state"]))
}

fn words(random: &mut Rng, count: std::ops::Range<usize>, separator: &str) -> String {
    (0..random.usize(count)).map(|_| pick(random, WORDS)).collect::<Vec<_>>().join(separator)
}

pub fn payload(random: &mut Rng) -> Vec<u8> {
    match random.u8(..20) {
        0 => Vec::new(),
        1..=2 => bytes(random, 1..5),
        3..=6 => bytes(random, 5..200),
        7 if one_in(random, 5) => bytes(random, 16_000..20_000),
        7 => bytes(random, 1000..5000),
        8..=10 => format!("{:.1}", random.f32() * 100.0).into(),
        11..=13 => text(random).into(),
        14 => words(random, 20..400, " ").into(),
        _ => serde_json::json!({ "at": random.u32(..), "note": text(random), "on": random.bool() })
            .to_string()
            .into(),
    }
}
