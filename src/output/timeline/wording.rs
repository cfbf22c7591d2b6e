//! What happens between packets, in words.

use crate::model::{Gap, GapCause};
use crate::mqtt::{Version, byte_count};

pub fn describe_gap(gap: &Gap) -> String {
    let amount = gap.len.map_or("some bytes".to_owned(), |len| byte_count(len as usize));
    match gap.cause {
        GapCause::Missed => format!("the capture missed {amount}"),
        GapCause::Cut => format!("the capture cut off {amount}"),
        GapCause::Unreadable => format!("{amount} could not be unwrapped"),
    }
}

pub fn describe_guess(version: Version) -> String {
    format!(
        "MQTT {} is a guess, and decides where payloads begin. --mqtt-version sets it",
        version.name()
    )
}

pub fn describe_skipped(bytes: usize) -> String {
    format!("{} outside any packet", byte_count(bytes))
}
