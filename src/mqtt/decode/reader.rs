//! A cursor over one packet that reports each field and fault as it goes.

use std::ops::Range;

use crate::model::all_bytes;
use crate::mqtt::header::{Unreadable, read_varint};
use crate::mqtt::{Bits, Fault, FaultKind, Field, FieldName, Packet, Property, Reason, Value};

/// Is told of each field and fault as it is read.
pub trait Observer<'a> {
    /// Whether it takes any notice. Otherwise reading may stop once the packet's health is known.
    const LISTENS: bool = true;

    fn field(&mut self, _: Field<'a>) {}
    fn fault(&mut self, _: Fault) {}
}

impl Observer<'_> for () {
    const LISTENS: bool = false;
}

impl Observer<'_> for Vec<Fault> {
    fn fault(&mut self, fault: Fault) {
        self.push(fault);
    }
}

/// Reading cannot go on: the packet is broken here, or the rest of it is not held.
pub struct Stop;

pub type Read<T> = Result<T, Stop>;

pub struct Reader<'a, 'o, O> {
    pub packet: &'o mut Packet<'a>,
    pub at: usize,
    /// Where the packet, or the properties being read, end by their declared length.
    pub end: usize,
    pub observer: &'o mut O,
}

impl<'a, O: Observer<'a>> Reader<'a, '_, O> {
    pub fn is_done(&self) -> bool {
        self.at >= self.end
    }

    /// The bytes from here to `end`, as far as they are held.
    pub fn rest(&self) -> &'a [u8] {
        let held = self.packet.bytes;
        held.get(self.at..self.end.min(held.len())).unwrap_or_default()
    }

    /// Reports the field that ends here.
    #[inline(always)]
    pub fn report(&mut self, name: FieldName, start: usize, value: Value<'a>) {
        self.observer.field(Field { name, span: start..self.at, value });
    }

    pub fn fault(&mut self, kind: FaultKind, field: FieldName, span: Range<usize>, value: usize) {
        self.record(Fault { kind, field, span, value, room: 0 });
    }

    /// Reports a fault in the `len` bytes just read.
    pub fn fault_behind(&mut self, kind: FaultKind, field: FieldName, len: usize, value: usize) {
        self.fault(kind, field, self.at - len..self.at, value);
    }

    #[cold]
    fn record(&mut self, fault: Fault) {
        self.packet.health = self.packet.health.max(fault.kind.health(self.packet.version));
        self.observer.fault(fault);
    }

    /// Fails unless `len` more bytes fit. `blamed` is the length that asked for them, if one did.
    #[inline]
    pub fn make_room(
        &mut self,
        len: usize,
        field: FieldName,
        blamed: Option<Range<usize>>,
    ) -> Read<()> {
        let room = self.end - self.at;
        if len > room {
            let span = blamed.unwrap_or(self.at..self.end);
            self.record(Fault { kind: FaultKind::Truncated, field, span, value: len, room });
            return Err(Stop);
        }
        Ok(())
    }

    #[inline]
    fn take(
        &mut self,
        len: usize,
        field: FieldName,
        blamed: Option<Range<usize>>,
    ) -> Read<&'a [u8]> {
        self.make_room(len, field, blamed)?;
        let bytes = self.packet.bytes.get(self.at..self.at + len).ok_or(Stop)?;
        self.at += len;
        Ok(bytes)
    }

    /// A big-endian integer of `width` bytes.
    #[inline]
    pub fn integer(&mut self, width: usize, field: FieldName) -> Read<u32> {
        Ok(self
            .take(width, field, None)?
            .iter()
            .fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }

    #[inline]
    pub fn byte(&mut self, field: FieldName) -> Read<u8> {
        Ok(self.integer(1, field)? as u8)
    }

    #[inline(always)]
    pub fn varint(&mut self, field: FieldName) -> Read<usize> {
        match read_varint(self.rest()) {
            Ok((value, width)) => {
                self.at += width;
                self.check_padding(field, width, value);
                Ok(value)
            }
            Err(Unreadable::Incomplete) => {
                self.make_room(self.rest().len() + 1, field, None).and(Err(Stop))
            }
            Err(_) => {
                self.fault(FaultKind::FifthLengthByte, field, self.at..self.at + 4, 0);
                Err(Stop)
            }
        }
    }

    /// Checks the variable-length integer just read.
    #[inline]
    pub fn check_padding(&mut self, field: FieldName, width: usize, value: usize) {
        if width > 1 && self.packet.bytes[self.at - 1] == 0 {
            self.fault_behind(FaultKind::PaddedLength, field, width, value);
        }
    }

    /// Bytes behind a two-byte length.
    #[inline]
    pub fn binary(&mut self, field: FieldName) -> Read<&'a [u8]> {
        let start = self.at;
        let len = self.integer(2, field)? as usize;
        self.take(len, field, Some(start..start + 2))
    }

    /// A string behind a two-byte length, checked as one.
    #[inline(always)]
    pub fn text(&mut self, field: FieldName) -> Read<&'a [u8]> {
        let text = self.binary(field)?;
        if !all_bytes(text, |byte| matches!(byte, b','..=b'~')) {
            self.check_text(field, text);
        }
        Ok(text)
    }

    #[inline(never)]
    fn check_text(&mut self, field: FieldName, text: &[u8]) {
        let start = self.at - text.len();
        let mut blame = |kind, at: usize, len: usize, value| {
            self.fault(kind, field, start + at..start + at + len, value)
        };
        match str::from_utf8(text) {
            Err(error) => {
                blame(FaultKind::NotUtf8, error.valid_up_to(), error.error_len().unwrap_or(1), 0)
            }
            Ok(text) => {
                if let Some(at) = text.find('\0') {
                    blame(FaultKind::NulCharacter, at, 1, 0);
                } else if let Some((at, odd)) =
                    text.char_indices().find(|&(_, c)| is_discouraged(c))
                {
                    blame(FaultKind::ControlCharacter, at, odd.len_utf8(), odd as usize);
                }
            }
        }
        let is_topic_name = matches!(field, FieldName::Topic | FieldName::WillTopic)
            || field.property() == Some(Property::ResponseTopic);
        if is_topic_name && let Some(at) = memchr::memchr2(b'+', b'#', text) {
            blame(FaultKind::WildcardInTopic, at, 1, text[at].into());
        }
    }

    #[inline(always)]
    pub fn text_field(&mut self, name: FieldName) -> Read<&'a [u8]> {
        let start = self.at;
        let text = self.text(name)?;
        self.report(name, start, Value::Text(text));
        Ok(text)
    }

    pub fn binary_field(&mut self, name: FieldName) -> Read<&'a [u8]> {
        let start = self.at;
        let bytes = self.binary(name)?;
        self.report(name, start, Value::Binary(bytes));
        Ok(bytes)
    }

    #[inline]
    pub fn number_field(&mut self, name: FieldName, width: usize) -> Read<u32> {
        let number = self.integer(width, name)?;
        self.report(name, self.at - width, Value::Number(number));
        Ok(number)
    }

    pub fn flags_field(&mut self, name: FieldName, layout: &'static [Bits]) -> Read<u8> {
        let byte = self.byte(name)?;
        self.report(name, self.at - 1, Value::Flags(byte, layout));
        Ok(byte)
    }

    /// A return or reason code.
    pub fn code(&mut self, name: FieldName) -> Read<u8> {
        let reason = Reason { code: self.byte(name)?, ..self.packet.reason() };
        self.report(name, self.at - 1, Value::Code(reason));
        if reason.name().is_none() {
            self.fault_behind(FaultKind::UnknownReason, name, 1, reason.code.into());
        } else if reason
            .only_sender()
            .zip(self.packet.sender)
            .is_some_and(|(only, sender)| only != sender)
        {
            self.fault_behind(FaultKind::ReasonFromWrongSender, name, 1, reason.code.into());
        }
        Ok(reason.code)
    }

    /// Checks a payload that is declared to be UTF-8. Unless it is `whole`, it may stop inside a character.
    pub fn check_text_payload(
        &mut self,
        field: FieldName,
        start: usize,
        payload: &[u8],
        whole: bool,
    ) {
        if let Err(error) = str::from_utf8(payload)
            && (whole || error.error_len().is_some())
        {
            let at = start + error.valid_up_to();
            self.fault(FaultKind::PayloadNotUtf8, field, at..at + 1, 0);
        }
    }

    /// Reports what is left up to `end` as one field.
    #[inline]
    pub fn rest_field(&mut self, name: FieldName) {
        let (start, rest) = (self.at, self.rest());
        self.at = self.end;
        if start < self.end {
            self.report(name, start, Value::Rest(rest));
        }
    }
}

/// Control characters and noncharacters.
fn is_discouraged(c: char) -> bool {
    c.is_control() || matches!(c, '\u{fdd0}'..='\u{fdef}') || c as u32 & 0xfffe == 0xfffe
}
