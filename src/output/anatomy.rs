//! A packet taken apart: each field beside its bytes, and flags bit by bit.

use std::ops::Range;

use super::escape::push_visible;
use super::packet_line::push_preview;
use super::style::{self, Screen};
use super::units::{push_number, push_padded};
use crate::mqtt::{BRIDGE, Bits, Field, FieldName, Packet, Section, Value, flags, hex_digits};

const BYTES_PER_LINE: usize = 8;
/// How much of a string is quoted beside its bytes.
const QUOTED: usize = 256;

/// How to take packets apart.
#[derive(Clone, Copy)]
pub struct Anatomy<'a> {
    pub indent: &'a str,
    pub screen: Screen,
    /// How many bytes of one field are shown.
    pub most_bytes: usize,
}

struct Page<'a> {
    out: &'a mut Vec<u8>,
    how: Anatomy<'a>,
    packet: &'a Packet<'a>,
    masked: &'a [Range<usize>],
}

impl Anatomy<'_> {
    /// Appends the lines for a packet, in which `masked` bytes are secrets.
    pub fn push(self, out: &mut Vec<u8>, packet: &Packet<'_>, masked: &[Range<usize>]) {
        let mut page = Page { out, how: self, packet, masked };
        let mut section = None;
        packet.each_field(|field| {
            if field.name != FieldName::Unread
                && section.replace(field.name.section()) != Some(field.name.section())
            {
                page.heading(field.name.section());
            }
            page.field(&field);
        });
    }
}

impl Page<'_> {
    fn heading(&mut self, section: Section) {
        let title = match section {
            Section::FixedHeader => "fixed header",
            Section::VariableHeader => "variable header",
            Section::Payload => "payload",
        };
        self.text(self.how.indent);
        self.how
            .screen
            .styled(self.out, style::FAINT, |out| out.extend_from_slice(title.as_bytes()));
        self.out.push(b'\n');
    }

    fn text(&mut self, text: &str) {
        self.out.extend_from_slice(text.as_bytes());
    }

    /// Begins a line with an offset and up to a line's worth of bytes.
    fn line(&mut self, span: Range<usize>) {
        self.text(self.how.indent);
        let mut columns = [b' '; 3 * BYTES_PER_LINE + 3];
        if span.is_empty() {
            self.text("    ");
        } else {
            self.how
                .screen
                .styled(self.out, style::FAINT, |out| push_padded(out, span.start as u64, 4, b' '));
        }
        for (column, at) in columns[2..].chunks_exact_mut(3).zip(span) {
            let is_masked = self.masked.iter().any(|secret| secret.contains(&at));
            column[..2].copy_from_slice(&if is_masked {
                *b"**"
            } else {
                hex_digits(self.packet.bytes[at])
            });
        }
        self.out.extend_from_slice(&columns);
    }

    fn numbered(&mut self, span: Range<usize>, label: [&str; 2], number: usize) {
        self.line(span);
        label.iter().for_each(|part| self.text(part));
        push_number(self.out, number);
    }

    fn field(&mut self, field: &Field<'_>) {
        let (label, Range { mut start, end }) =
            (field.name.label_in(self.packet.version), field.span.clone());
        if field.name.property().is_some() {
            self.line(start..start + 1);
            self.text(label);
            self.out.push(b'\n');
            start += 1;
        }
        let label = if field.name.property().is_some() { "  value" } else { label };
        match field.value {
            Value::Flags(byte, layout) => return self.flags(field, byte, layout),
            Value::Number(number) => {
                self.numbered(start..end, [label, ": "], number as usize);
                self.text(self.remark(field.name, number));
            }
            Value::Code(reason) => {
                self.numbered(start..end, [label, ": "], reason.code.into());
                [", ", reason.label()].iter().for_each(|part| self.text(part));
            }
            Value::Text(content) | Value::Binary(content) => {
                return self.string(label, start, content);
            }
            Value::Pair(name, value) => {
                self.string("  name", start, name);
                return self.string("  value", start + 2 + name.len(), value);
            }
            Value::Rest(held) => return self.dump(label, start..end, held),
        }
        self.out.push(b'\n');
    }

    fn remark(&self, name: FieldName, number: u32) -> &'static str {
        match (name, number as u8 & !BRIDGE) {
            (FieldName::ProtocolLevel, 3..=5) if number as u8 & BRIDGE != 0 => {
                ", from a Mosquitto bridge"
            }
            (FieldName::ProtocolLevel, 3) => ", MQTT 3.1",
            (FieldName::ProtocolLevel, 4) => ", MQTT 3.1.1",
            (FieldName::ProtocolLevel, 5) => ", MQTT 5.0",
            (FieldName::KeepAlive, _) => " s",
            _ => "",
        }
    }

    fn flags(&mut self, field: &Field<'_>, byte: u8, layout: &[Bits]) {
        let titled = field.name != FieldName::FirstByte;
        if titled {
            self.line(field.span.clone());
            self.text(field.name.label());
            self.out.push(b'\n');
        }
        for (index, bits) in layout.iter().enumerate() {
            self.line(if index == 0 && !titled { field.span.clone() } else { 0..0 });
            for bit in (0..8).rev() {
                self.out.push(if bits.mask >> bit & 1 == 0 {
                    b'.'
                } else {
                    b'0' + (byte >> bit & 1)
                });
                self.out.extend((bit % 4 == 0).then_some(b' '));
            }
            [" ", bits.name, ": "].iter().for_each(|part| self.text(part));
            match bits.of(byte) {
                _ if *bits == flags::TYPE => self.text(self.packet.kind.name()),
                value if bits.mask.count_ones() == 1 && bits.key != flags::RESERVED => {
                    self.text(if value == 1 { "yes" } else { "no" })
                }
                value => push_number(self.out, value),
            }
            self.out.push(b'\n');
        }
    }

    fn string(&mut self, label: &str, start: usize, content: &[u8]) {
        self.numbered(start..start + 2, [label, " length: "], content.len());
        self.out.push(b'\n');
        if content.len() > QUOTED {
            return self.dump(label, start + 2..start + 2 + content.len(), content);
        }
        for (index, part) in content.chunks(BYTES_PER_LINE).enumerate() {
            let at = start + 2 + index * BYTES_PER_LINE;
            self.line(at..at + part.len());
            if index == 0 {
                [label, ": "].iter().for_each(|part| self.text(part));
                self.how.screen.styled(self.out, style::TOPIC, |out| {
                    push_preview(out, content, content.len(), QUOTED)
                });
            }
            self.end_line();
        }
    }

    /// Bytes with their text beside them. `held` is as much of `span` as there is.
    fn dump(&mut self, label: &str, span: Range<usize>, held: &[u8]) {
        let shown = &held[..held.len().min(self.how.most_bytes)];
        for (index, part) in shown.chunks(BYTES_PER_LINE).enumerate() {
            let at = span.start + index * BYTES_PER_LINE;
            self.line(at..at + part.len());
            let text: Vec<_> = part
                .iter()
                .map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'.' })
                .collect();
            self.how.screen.styled(self.out, style::TOPIC, |out| push_visible(out, &text));
            if index == 0 {
                self.out.resize(self.out.len() + BYTES_PER_LINE + 2 - part.len(), b' ');
                [label, ": ", &crate::mqtt::byte_count(span.len())]
                    .iter()
                    .for_each(|part| self.text(part));
            }
            self.end_line();
        }
        if shown.len() < span.len() {
            self.numbered(0..0, ["… and ", ""], span.len() - shown.len());
            self.text(" more\n");
        }
    }

    fn end_line(&mut self) {
        self.out.truncate(self.out.trim_ascii_end().len());
        self.out.push(b'\n');
    }
}
