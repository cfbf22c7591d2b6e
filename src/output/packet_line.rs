//! A packet in one line: what follows its type and size in the timeline and in the report's diagrams.

use std::io::Write;

use super::escape::{is_plain, push_visible};
use super::style::{self, Screen};
use super::units::push_number;
use crate::mqtt::PacketType::*;
use crate::mqtt::{BRIDGE, Field, FieldName, Packet, Property, Value, Version, flags, hex_digits};
use crate::sink::Sent;

/// How much of a binary value is shown.
const BINARY_PREVIEW: usize = 8;
/// How much of a property's text is shown.
const TEXT_PREVIEW: usize = 60;

/// A line that is being written, as a list of items.
struct Line<'o> {
    out: &'o mut Vec<u8>,
    screen: Screen,
    start: usize,
    separator: &'static [u8; 2],
}

impl Line<'_> {
    #[inline]
    fn item(&mut self) -> &mut Vec<u8> {
        if self.out.len() > self.start {
            self.out.extend_from_slice(self.separator);
        }
        self.out
    }

    #[inline]
    fn word(&mut self, word: &str) {
        self.item().extend_from_slice(word.as_bytes());
    }

    #[inline]
    fn numbered(&mut self, label: &str, number: impl Into<u64>) {
        self.word(label);
        push_number(self.out, number.into());
    }

    #[inline]
    fn topic(&mut self, label: &str, topic: &[u8]) {
        self.word(label);
        self.screen.styled(self.out, style::TOPIC, |out| push_visible(out, topic));
    }

    fn quoted(&mut self, label: &str, text: &[u8]) {
        self.word(label);
        push_preview(self.out, text, text.len(), TEXT_PREVIEW);
    }
}

/// Appends the fields of a packet that matter, without PUBLISH's payload.
pub fn push_summary(out: &mut Vec<u8>, sent: &Sent<'_>, screen: Screen) {
    let packet = &sent.framed.packet;
    let separator = if packet.kind == Publish { b"  " } else { b", " };
    let mut line = Line { start: out.len(), out, screen, separator };
    match packet.kind {
        Publish => publish(&mut line, packet, sent.topic),
        Pingreq | Pingresp => {}
        Puback | Pubrec | Pubrel | Pubcomp if packet.code == 0 && packet.properties.is_empty() => {
            packet.id.into_iter().for_each(|id| line.numbered("id ", id));
        }
        _ => packet.each_field(|field| other_field(&mut line, packet, &field)),
    }
    if let Some(answer) = sent.answers {
        _ = write!(line.item(), "after {}", answer.delay);
    }
    for (holds, remark) in
        [(sent.framed.partial, "[partly captured]"), (sent.framed.repaired, "[as meant]")]
    {
        if holds {
            screen
                .styled(line.item(), style::FAINT, |out| out.extend_from_slice(remark.as_bytes()));
        }
    }
}

#[inline]
fn publish(line: &mut Line<'_>, packet: &Packet<'_>, topic: Option<&[u8]>) {
    match topic {
        Some(topic) => line.topic("", topic),
        None => line.word("(topic unknown)"),
    }
    line.word(["QoS 0", "QoS 1", "QoS 2", "QoS 3"][usize::from(packet.qos())]);
    if let Some(id) = packet.id {
        line.numbered("id ", id);
    }
    if packet.retain() {
        line.word("retained");
    }
    if packet.dup() {
        line.word("DUP");
    }
    if !packet.properties.is_empty() {
        packet.each_field(|field| property(line, &field));
    }
}

fn other_field(line: &mut Line<'_>, packet: &Packet<'_>, field: &Field<'_>) {
    match (field.name, field.value) {
        (FieldName::PacketId, Value::Number(id)) => line.numbered("id ", id),
        (FieldName::ProtocolLevel, Value::Number(level)) if level as u8 & BRIDGE != 0 => {
            line.word("bridge")
        }
        (FieldName::KeepAlive, Value::Number(seconds)) => {
            match seconds {
                0 => line.word("no keep-alive"),
                _ => _ = write!(line.item(), "keep-alive {seconds} s"),
            }
            // The flags come just before, and read better just after.
            line.word(
                match (
                    flags::CLEAN_SESSION.is_set(packet.bytes[field.span.start - 1]),
                    packet.version,
                ) {
                    (true, Version::V5) => "clean start",
                    (true, _) => "clean session",
                    (false, _) => "resume session",
                },
            );
        }
        (FieldName::WillTopic, Value::Text(topic)) => {
            line.topic("will on ", topic);
            if let Some(Value::Flags(byte, _)) = packet.field(FieldName::ConnectFlags) {
                let retained = if flags::WILL_RETAIN.is_set(byte) { " retained" } else { "" };
                _ = write!(line.out, " QoS {}{retained}", flags::WILL_QOS.of(byte));
            }
        }
        (FieldName::WillPayload, value) => match value.bytes() {
            None | Some([]) => line.word("empty will payload"),
            Some(payload) => line.quoted("will payload ", payload),
        },
        (FieldName::UserName, Value::Text(name)) => line.quoted("user ", name),
        (FieldName::Password, Value::Binary(password)) => line.quoted("password ", password),
        (FieldName::ReasonCode | FieldName::FilterCode, Value::Code(reason)) => {
            match (reason.is_failure(), packet.kind) {
                (true, Disconnect) => {
                    _ = write!(line.item(), "{} (0x{:02x})", reason.label(), reason.code)
                }
                (true, _) => {
                    _ = write!(line.item(), "refused: {} (0x{:02x})", reason.label(), reason.code)
                }
                (false, _) => line.word(reason.label()),
            }
            let has_flags = packet.kind == Connack && packet.version != Version::V31;
            if has_flags && flags::SESSION_PRESENT.is_set(packet.bytes[field.span.start - 1]) {
                line.word("session present");
            }
        }
        (FieldName::Filter, Value::Text(filter)) => line.topic("", filter),
        (FieldName::Options, Value::Flags(byte, layout)) => {
            for bits in
                layout.iter().rev().filter(|bits| bits.is_set(byte) || **bits == flags::MAXIMUM_QOS)
            {
                _ = write!(line.out, " {}", bits.name);
                if bits.mask.count_ones() > 1 {
                    _ = write!(line.out, " {}", bits.of(byte));
                }
            }
        }
        _ => property(line, field),
    }
}

fn property(line: &mut Line<'_>, field: &Field<'_>) {
    let Some(property) = field.name.property() else { return };
    let out = line.item();
    if matches!(field.name, FieldName::WillProperty(of_will) if of_will != Property::WillDelay) {
        out.extend_from_slice(b"will ");
    }
    if let Value::Pair(name, value) = field.value {
        push_preview(out, name, name.len(), TEXT_PREVIEW);
        out.push(b'=');
        return push_preview(out, value, value.len(), TEXT_PREVIEW);
    }
    out.extend(property.name().bytes().map(|letter| letter.to_ascii_lowercase()));
    out.push(b' ');
    match (field.value.number(), field.value.bytes()) {
        (Some(number), _) => push_number(out, number),
        (_, bytes) => {
            bytes.into_iter().for_each(|bytes| push_preview(out, bytes, bytes.len(), TEXT_PREVIEW))
        }
    }
}

/// Appends the start of a value that is `size` bytes long: as text, in at most `room` bytes, or else as hex.
#[inline]
pub fn push_preview(out: &mut Vec<u8>, held: &[u8], size: usize, room: usize) {
    let head = &held[..held.len().min(room)];
    let shown = if is_plain(head) {
        out.extend_from_slice(head);
        head.len()
    } else if let Some(text) = readable(head, head.len() < size) {
        push_visible(out, text.as_bytes());
        text.len()
    } else {
        let head = &head[..head.len().min(if room == usize::MAX { room } else { BINARY_PREVIEW })];
        out.extend_from_slice(b"0x");
        out.extend(head.iter().flat_map(|&byte| hex_digits(byte)));
        head.len()
    };
    if shown < size {
        out.extend_from_slice("…".as_bytes());
    }
}

/// The text in `head`, unless it is better shown as hex. If it was `cut`, its last character may be too.
fn readable(head: &[u8], cut: bool) -> Option<&str> {
    let chunk = head.utf8_chunks().next()?;
    let text = chunk.valid();
    let is_utf8 = text.len() == head.len() || (cut && head.len() - text.len() < 4);
    let controls =
        text.bytes().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    (is_utf8 && controls * 4 < text.len()).then_some(text)
}
