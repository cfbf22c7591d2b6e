//! The numbers that Sparkplug's rules of state are about, read without decoding values or allocating.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

const PAYLOAD_METRIC: u32 = 2;
const PAYLOAD_SEQ: u32 = 3;
const PAYLOAD_BODY: u32 = 5;
const METRIC_NAME: u32 = 1;
const METRIC_ALIAS: u32 = 2;
const METRIC_INT: u32 = 10;
const METRIC_LONG: u32 = 11;

/// A payload that is sound protobuf as far as its metrics' own fields.
#[derive(Clone, Copy, Debug)]
pub struct Outline<'a> {
    /// The edge node's count of its messages, modulo 256.
    pub seq: Option<u64>,
    /// The `bdSeq` metric, which pairs a node's death with its birth.
    pub bd_seq: Option<u64>,
    /// It has a body, in which the real payload lies deflated.
    pub is_compressed: bool,
    payload: &'a [u8],
}

impl<'a> Outline<'a> {
    pub fn read(payload: &'a [u8]) -> Option<Self> {
        let mut outline = Self { seq: None, bd_seq: None, is_compressed: false, payload };
        for field in fields(payload) {
            match field? {
                (PAYLOAD_SEQ, Content::Number(seq)) => outline.seq = Some(seq),
                (PAYLOAD_METRIC, Content::Bytes(bytes)) => {
                    let metric = Metric::read(bytes)?;
                    if metric.name == b"bdSeq" {
                        outline.bd_seq = metric.integer;
                    }
                }
                (PAYLOAD_BODY, Content::Bytes([_, ..])) => outline.is_compressed = true,
                _ => {}
            }
        }
        Some(outline)
    }

    /// Each metric's alias, with its name unless the alias stands for that.
    pub fn aliases(&self) -> impl Iterator<Item = (u64, Option<&'a [u8]>)> + use<'a> {
        fields(self.payload).filter_map(|field| {
            let (PAYLOAD_METRIC, Content::Bytes(bytes)) = field? else { return None };
            let metric = Metric::read(bytes)?;
            Some((metric.alias?, Some(metric.name).filter(|name| !name.is_empty())))
        })
    }
}

#[derive(Default)]
struct Metric<'a> {
    name: &'a [u8],
    alias: Option<u64>,
    integer: Option<u64>,
}

impl<'a> Metric<'a> {
    fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut metric = Self::default();
        for field in fields(bytes) {
            match field? {
                (METRIC_NAME, Content::Bytes(name)) => metric.name = name,
                (METRIC_ALIAS, Content::Number(alias)) => metric.alias = Some(alias),
                (METRIC_INT | METRIC_LONG, Content::Number(value)) => metric.integer = Some(value),
                _ => {}
            }
        }
        Some(metric)
    }
}

enum Content<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Other,
}

/// The tags and contents of a protobuf message. A field that cannot be read is `None`.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = Option<(u32, Content<'_>)>> {
    std::iter::from_fn(move || (!bytes.is_empty()).then(|| take_field(&mut bytes)))
}

fn take_field<'a>(bytes: &mut &'a [u8]) -> Option<(u32, Content<'a>)> {
    let (tag, wire_type) = decode_key(bytes).ok()?;
    let content = match wire_type {
        WireType::Varint => Content::Number(decode_varint(bytes).ok()?),
        WireType::LengthDelimited => {
            let len = usize::try_from(decode_varint(bytes).ok()?).ok()?;
            Content::Bytes(bytes.split_off(..len)?)
        }
        _ => skip_field(wire_type, tag, bytes, DecodeContext::default())
            .ok()
            .map(|()| Content::Other)?,
    };
    Some((tag, content))
}
