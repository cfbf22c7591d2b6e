//! Bytes with their secrets overwritten.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::model::credential::{jwts, may_hold_jwt};

/// What a masked byte is replaced by.
pub const MASK: u8 = b'*';

/// How much of a token goes into its label. Every copy of a message is kept that far, so all get the same label.
const DIGESTED_BYTES: usize = 1536;

/// Bytes that are fit to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Redacted {
    /// The bytes, with the masked ones overwritten.
    pub bytes: Vec<u8>,
    /// Which were masked.
    pub masked: Vec<Range<usize>>,
}

impl Redacted {
    /// Whether the byte at `offset` was masked.
    pub fn is_masked(&self, offset: usize) -> bool {
        self.masked.iter().any(|span| span.contains(&offset))
    }
}

impl From<Vec<u8>> for Redacted {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, masked: Vec::new() }
    }
}

/// Bytes of a stream, as they were sent but for the secrets that were found in them.
#[derive(Clone, Copy)]
pub struct Examined<'a> {
    /// How many bytes their framer was given before them, modulo 2³².
    pub position: u32,
    pub bytes: &'a [u8],
    pub masked: &'a [Range<usize>],
}

/// Where the secrets of some bytes are.
#[derive(Default)]
pub struct Spans {
    plain: Vec<Range<usize>>,
    /// Tokens that must stay distinct, because the analysis compares them.
    labelled: Vec<Range<usize>>,
}

impl Spans {
    pub fn add(&mut self, spans: impl IntoIterator<Item = Range<usize>>) {
        self.plain.extend(spans.into_iter().filter(|span| !span.is_empty()));
    }

    pub fn push(&mut self, span: Range<usize>) {
        self.add(Some(span));
    }

    pub fn add_labelled(&mut self, span: Range<usize>) {
        self.labelled.push(span);
    }

    /// Adds the JWTs of `text`, which begins at `offset`.
    pub fn add_jwts(&mut self, text: &[u8], offset: usize) {
        self.labelled.extend(jwts(text).map(|span| offset + span.start..offset + span.end));
    }

    /// Leaves the bytes from `end` on unmasked, labelled ones aside.
    pub fn truncate(&mut self, end: usize) {
        self.plain.retain_mut(|span| {
            span.end = span.end.min(end);
            span.start < span.end
        });
    }

    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.labelled.is_empty()
    }

    pub fn are_all_labelled(&self) -> bool {
        self.plain.is_empty()
    }

    /// A masked copy of `bytes`.
    pub fn mask(self, bytes: &[u8]) -> Redacted {
        let Self { plain: mut masked, labelled } = self;
        let mut copy = bytes.to_vec();
        for span in &labelled {
            write_label(&bytes[span.clone()], &mut copy[span.clone()]);
        }
        for span in &masked {
            copy.iter_mut().take(span.end).skip(span.start).for_each(|byte| *byte = MASK);
        }
        masked.extend(labelled);
        Redacted { bytes: copy, masked }
    }
}

/// A copy of `text` with its JWTs masked, if it has any.
pub fn mask_tokens(text: &[u8]) -> Option<Vec<u8>> {
    may_hold_jwt(text).then(|| {
        let mut spans = Spans::default();
        spans.add_jwts(text, 0);
        spans.mask(text).bytes
    })
}

/// Writes a digest and then asterisks, so that client ids, topics and payloads with different tokens stay different.
fn write_label(token: &[u8], place: &mut [u8]) {
    let digest = Sha256::digest(&token[..token.len().min(DIGESTED_BYTES)]);
    let label = format!("token-{}", hex::encode(&digest[..6]));
    let filler = label.bytes().chain(std::iter::repeat(MASK));
    place.iter_mut().zip(filler).for_each(|(byte, with)| *byte = with);
}
