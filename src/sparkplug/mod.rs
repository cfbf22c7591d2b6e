//! Sparkplug B payloads, as named and typed metrics.

mod births;
mod datatype;
mod message;
mod read;
#[cfg(test)]
mod tests;
mod wire;

pub use datatype::DataType;
pub use message::{Message, Metric, Value};

use births::{Births, Source};

/// What every Sparkplug B topic begins with.
pub const NAMESPACE: &[u8] = b"spBv1.0/";

/// Decodes the payloads of a capture. It needs every birth message, even those that are not shown.
#[derive(Default)]
pub struct Decoder {
    births: Births,
}

impl Decoder {
    /// `None` unless the topic is a Sparkplug B node's or device's, and the payload is its protobuf.
    #[inline]
    pub fn decode(&mut self, topic: &[u8], payload: &[u8]) -> Option<Message> {
        self.decode_in_namespace(topic.strip_prefix(NAMESPACE)?, payload)
    }

    fn decode_in_namespace(&mut self, topic: &[u8], payload: &[u8]) -> Option<Message> {
        let mut levels = topic.splitn(4, |&byte| byte == b'/');
        let (group, kind, node) = (levels.next()?, levels.next()?, levels.next()?);
        let source = Source { group, node, device: levels.next().unwrap_or_default() };
        match kind {
            b"NBIRTH" | b"DBIRTH" => {
                let message = read::message(payload, None);
                // A birth that cannot be read still ends the old names.
                self.births.record(
                    source,
                    payload,
                    message.as_ref().map_or(&[], |message| &message.metrics),
                );
                message
            }
            b"NDATA" | b"DDATA" | b"NCMD" | b"DCMD" | b"NDEATH" | b"DDEATH" => {
                read::message(payload, self.births.of(source))
            }
            _ => None,
        }
    }
}
