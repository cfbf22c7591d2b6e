//! What happens between packets, in words.

use crate::model::{Gap, GapCause};
use crate::mqtt::byte_count;

pub fn describe_gap(gap: &Gap) -> String {
    let amount = gap.len.map_or("some bytes".to_owned(), |len| byte_count(len as usize));
    match gap.cause {
        GapCause::Missed => format!("the capture missed {amount}"),
        GapCause::Cut => format!("the capture cut off {amount}"),
        GapCause::Unreadable => format!("{amount} could not be unwrapped"),
    }
}

pub fn describe_skipped(bytes: usize) -> String {
    format!("{} outside any packet", byte_count(bytes))
}

/// The Sparkplug B message in a packet. Every packet passes here, since a birth names the metrics of later ones.
#[inline]
pub fn metrics(
    decoder: &mut crate::sparkplug::Decoder,
    sent: &crate::session::Sent<'_>,
) -> Option<crate::sparkplug::Message> {
    let packet = Some(&sent.framed.packet).filter(|packet| packet.has_whole_payload())?;
    decoder.decode(sent.topic?, packet.payload)
}
