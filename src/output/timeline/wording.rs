//! What happens between packets, in words.

use std::net::IpAddr;

use crate::model::{Gap, GapCause};
use crate::mqtt::{Version, byte_count};
use crate::payload::{Decoded, Decoder, Publication};
use crate::sink::Sent;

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

/// The payload of a packet, if it is in a known format.
pub fn decode(decoder: &mut Decoder, broker: IpAddr, sent: &Sent<'_>) -> Option<Decoded> {
    let packet = Some(&sent.framed.packet).filter(|packet| packet.has_whole_payload())?;
    decoder.decode(Publication { broker, topic: sent.topic?, payload: packet.payload })
}
