//! A mistake within a packet's body, and the small edit that undoes it.

use std::ops::Range;

use crate::mqtt::repair::history::{History, Weight};
use crate::mqtt::repair::shape::Shape;
use crate::mqtt::{FieldName, Header, Mistake, Packet, varint};

/// A row of the table in `fields`.
pub struct FieldHypothesis {
    pub mistake: Mistake,
    /// The edits that could undo it in a packet, the likeliest first.
    pub edits: fn(&Body<'_>) -> Vec<Edit>,
    /// Whether the edit only displaces fields that were plainly read in the broken packet.
    /// The flag says that the payload gains by it.
    pub is_guess: fn(&Packet<'_>, bool) -> bool,
    /// How strongly a legal PUBLISH speaks for it, if it can leave one. No weight rules the edit out.
    pub weigh: Option<fn(&Hint<'_>) -> Option<Weight>>,
    /// Words it, given the body as it was sent and the packet that was meant.
    pub describe: fn(&Edit, &[u8], &Packet<'_>) -> String,
}

/// Bytes of a body to replace. Offsets count from the end of the fixed header.
#[derive(Clone)]
pub struct Splice {
    pub span: Range<usize>,
    pub with: Vec<u8>,
}

#[derive(Clone)]
pub struct Edit {
    pub hypothesis: &'static FieldHypothesis,
    pub field: FieldName,
    /// In order, and never empty.
    pub splices: Vec<Splice>,
    pub fit: Fit,
}

/// How little choice there was in an edit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// One of several values that were tried.
    Tried,
    /// The bytes leave one place for it.
    Only,
    /// The sent value follows from the right one, so that fitting at all is evidence.
    Exact,
}

impl Edit {
    pub fn new(
        hypothesis: &'static FieldHypothesis,
        field: FieldName,
        span: Range<usize>,
        with: &[u8],
        fit: Fit,
    ) -> Self {
        Self { hypothesis, field, splices: vec![Splice { span, with: with.to_vec() }], fit }
    }

    pub fn mistake(&self) -> Mistake {
        self.hypothesis.mistake
    }

    /// From its first changed byte to its last.
    pub fn span(&self) -> Range<usize> {
        self.splices[0].span.start..self.splices[self.splices.len() - 1].span.end
    }

    /// How many bytes it adds.
    pub fn growth(&self) -> isize {
        self.splices
            .iter()
            .map(|it| it.with.len().cast_signed() - it.span.len().cast_signed())
            .sum()
    }

    /// The same edit for a body in which its bytes lie `by` further on.
    pub fn moved(mut self, by: isize) -> Self {
        for Splice { span, .. } in &mut self.splices {
            *span = span.start.saturating_add_signed(by)..span.end.saturating_add_signed(by);
        }
        self
    }
}

pub fn growth(edits: &[Edit]) -> isize {
    edits.iter().map(Edit::growth).sum()
}

/// A packet with a correct header, from a body of `len` bytes of which `held` is the start.
pub fn assemble(first_byte: u8, held: &[u8], len: usize, edits: &[Edit]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(held.len() + 8);
    bytes.push(first_byte);
    bytes.extend(varint(len.saturating_add_signed(growth(edits))));
    let mut at = 0;
    for splice in edits.iter().flat_map(|edit| &edit.splices) {
        bytes.extend_from_slice(held.get(at..splice.span.start).unwrap_or_default());
        bytes.extend_from_slice(&splice.with);
        at = splice.span.end;
    }
    bytes.extend_from_slice(held.get(at..).unwrap_or_default());
    bytes
}

/// What follows a packet's fixed header.
pub struct Body<'a> {
    pub packet: &'a Packet<'a>,
    pub bytes: &'a [u8],
    pub header_len: usize,
}

impl<'a> Body<'a> {
    pub fn of(packet: &'a Packet<'a>) -> Self {
        let header_len =
            Header::parse(packet.bytes).map_or(packet.bytes.len(), |header| header.len);
        Self { packet, bytes: &packet.bytes[header_len..], header_len }
    }

    /// Where a field begins, whether or not it could be read.
    pub fn start_of(&self, name: FieldName) -> Option<usize> {
        let read = self
            .packet
            .fields()
            .into_iter()
            .find(|field| field.name == name)
            .map(|field| field.span);
        let failed = || {
            self.packet
                .faults()
                .into_iter()
                .find(|fault| fault.field == name)
                .map(|fault| fault.span)
        };
        read.or_else(failed).map(|span| span.start - self.header_len)
    }

    pub fn after_topic(&self) -> Option<usize> {
        self.packet.topic.map(|topic| 2 + topic.len())
    }

    /// The two bytes at an offset, as a number.
    pub fn u16_at(&self, at: usize) -> Option<u16> {
        self.bytes.get(at..)?.first_chunk().copied().map(u16::from_be_bytes)
    }
}

/// A legal PUBLISH, and an edit that makes its payload read better.
pub struct Hint<'a> {
    pub body: &'a Body<'a>,
    pub edit: &'a Edit,
    /// The payload's shape without the edit, and with it.
    pub before: Shape,
    pub after: Shape,
    pub history: History,
}

impl Hint<'_> {
    /// The weight of the text that is left when the edit takes bytes off a binary payload.
    /// A few bytes of a reading, such as a float, are often text by chance.
    pub fn weight_of_text(&self) -> Option<Weight> {
        let payload = self.body.packet.payload;
        match (self.after, payload.len().saturating_add_signed(self.edit.growth())) {
            _ if self.before != Shape::Binary => None,
            (Shape::Whole, _) | (Shape::Scalar, 3..) | (_, 8..) => Some(Weight::Strong),
            (Shape::Scalar, 2) if payload.last().is_some_and(u8::is_ascii_alphabetic) => {
                Some(Weight::Strong)
            }
            (_, 5..) => Some(Weight::Slight),
            (_, 2..) => Some(Weight::Neutral),
            _ => None,
        }
    }
}
