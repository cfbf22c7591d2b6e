//! What happens between packets, in words.

use std::io::Write;

use crate::model::{Gap, GapCause, SizeRange};
use crate::mqtt::{Version, byte_count};
use crate::sink::{InferredRecord, Likely};

pub fn describe_gap(gap: &Gap) -> String {
    let amount = gap.len.map_or("some bytes".to_owned(), |len| byte_count(len as usize));
    match gap.cause {
        GapCause::Missed => format!("the capture missed {amount}"),
        GapCause::Lost => format!("the network lost {amount}"),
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

/// `PINGRESP?       2 B  inferred, after 50 ms`, in the columns of a packet.
pub fn push_record(out: &mut Vec<u8>, record: &InferredRecord) {
    let (name, SizeRange { min, max }) = (record.likely.name(), record.size);
    let digits = |size: u32| size.checked_ilog10().unwrap_or(0) as usize + 1;
    out.extend_from_slice(name.as_bytes());
    match record.likely.packet() {
        Some(_) => {
            let size_width = digits(max) + if min == max { 0 } else { digits(min) + 1 };
            out.extend_from_slice(b"? ");
            out.resize(out.len() + 13usize.saturating_sub(name.len() + size_width), b' ');
        }
        None if record.likely == Likely::Unknown || min == 0 => return,
        None => out.extend_from_slice(b", encrypted, "),
    }
    _ = if min == max { write!(out, "{max} B") } else { write!(out, "{min}-{max} B") };
    if record.likely.packet().is_some() {
        out.extend_from_slice(b"  inferred");
    }
    if let Some(answer) = record.answers {
        _ = write!(out, ", after {}", answer.delay);
    }
}

/// The same without the columns.
pub fn describe_record(record: &InferredRecord) -> String {
    let mut text = Vec::new();
    push_record(&mut text, record);
    String::from_utf8_lossy(&text).split_whitespace().collect::<Vec<_>>().join(" ")
}
