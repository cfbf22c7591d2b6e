//! Chooses the format of a payload: by its topic, by its content type, or else by its bytes.

use super::cbor::Cbor;
use super::compression::Compression;
use super::decoded::{Content, Decoded};
use super::format::{Format, Publication};
use super::json::Json;
use super::msgpack::MessagePack;
use super::protobuf::{MessageTypes, Protobuf};
use super::sparkplug::{self, Sparkplug};
use super::value::Value;
use crate::limits::payload::{DOCUMENT_BYTES, PAYLOAD_BYTES};
use crate::mqtt::{Packet, Payloads, Property, Secrets};

/// Content types with these words have a format that is not decoded, so nothing is guessed.
const OTHER_TYPES: &[&str] = &["text/", "image/", "audio/", "video/", "json", "xml"];

/// A value, with the name of its format.
type Document = (&'static str, Value);

/// Decodes the payloads of a capture.
#[derive(Default)]
pub struct Decoder {
    sparkplug: Sparkplug,
    protobuf: Protobuf,
    secrets: Secrets,
}

impl Decoder {
    /// The payloads that must be held for it.
    pub const PAYLOADS: Payloads = Payloads::Chosen(bytes_needed);

    pub fn new(types: MessageTypes, secrets: Secrets) -> Self {
        Self { sparkplug: Sparkplug::default(), protobuf: Protobuf { types }, secrets }
    }

    /// Notes what a publication declares for later ones. It must be given those that a filter leaves out too.
    #[inline(always)]
    pub fn follow(&mut self, publication: Publication<'_>) {
        self.sparkplug.follow(publication);
    }

    /// `unmasked` is the payload as it was sent. A mask can run past its string, and spoil the encoding.
    pub fn decode(&self, publication: Publication<'_>, unmasked: &[u8]) -> Option<Decoded> {
        if let Some(message) = self.sparkplug.guess(publication) {
            let content = Content::Sparkplug(message);
            return Some(Decoded { format: Sparkplug::NAME, compression: None, content });
        }
        // JSON is shown as it was sent, and no other format begins like it.
        if !(1..=DOCUMENT_BYTES).contains(&unmasked.len()) || unmasked.starts_with(b"{\"") {
            return None;
        }
        let publication = Publication { payload: unmasked, ..publication };
        let inflated = Compression::of(unmasked).and_then(|it| Some((it, it.inflate(unmasked)?)));
        let (compression, (format, mut value)) = match inflated {
            Some((compression, bytes)) => (Some(compression), self.inflated(publication, bytes)),
            None => (None, self.document(publication)?),
        };
        if self.secrets == Secrets::Masked {
            value.mask();
        }
        Some(Decoded { format, compression, content: Content::Document(value) })
    }

    fn inflated(&self, publication: Publication<'_>, bytes: Vec<u8>) -> Document {
        let inner = Publication { payload: &bytes, ..publication };
        guessed(&Json, inner).or_else(|| self.document(inner)).unwrap_or_else(|| {
            let value = Value::of_bytes(bytes);
            (if matches!(value, Value::Text(_)) { "text" } else { "binary" }, value)
        })
    }

    fn document(&self, publication: Publication<'_>) -> Option<Document> {
        let is_named = |words: &[&str]| {
            let holds = |text: &[u8], word: &str| {
                text.windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
            };
            publication.content_type.is_some_and(|it| words.iter().any(|word| holds(it, word)))
        };
        if is_named(Cbor::CONTENT_TYPES) {
            read(&Cbor, publication)
        } else if is_named(MessagePack::CONTENT_TYPES) {
            read(&MessagePack, publication)
        } else if is_named(OTHER_TYPES) {
            None
        } else if let Some(value) = self.protobuf.types.read(publication) {
            Some((Protobuf::NAME, value))
        } else if is_named(Protobuf::CONTENT_TYPES) {
            read(&self.protobuf, publication)
        } else {
            guessed(&Cbor, publication)
                .or_else(|| guessed(&MessagePack, publication))
                .or_else(|| guessed(&self.protobuf, publication))
        }
    }
}

fn read<F: Format<Value = Value>>(format: &F, publication: Publication<'_>) -> Option<Document> {
    Some((F::NAME, format.read(publication)?))
}

fn guessed<F: Format<Value = Value>>(format: &F, publication: Publication<'_>) -> Option<Document> {
    Some((F::NAME, format.guess(publication)?))
}

/// How much of a payload is worth holding, by the start of its packet.
fn bytes_needed(packet: &Packet<'_>) -> usize {
    let (topic, start) = (packet.topic.unwrap_or_default(), packet.payload);
    // An alias may stand for a topic of Sparkplug.
    if topic.is_empty() || sparkplug::TOPIC_PREFIXES.iter().any(|it| topic.starts_with(it)) {
        return PAYLOAD_BYTES;
    }
    let may_decode = || {
        Compression::of(start).is_some()
            || Cbor::may_begin(start)
            || MessagePack::may_begin(start)
            || Protobuf::may_begin(start)
            || (packet.properties.contains(Property::ContentType) && !start.is_ascii())
    };
    packet.payload_size.filter(|&size| size <= DOCUMENT_BYTES && may_decode()).unwrap_or(0)
}
