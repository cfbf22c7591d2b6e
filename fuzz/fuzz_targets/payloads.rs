//! Any payload through the decoders. The first byte chooses its content type, and whether it is sent in gzip.
#![no_main]

mod pace;

use std::io::Write;

use flate2::{Compression, write::GzEncoder};
use mqttscope::stages::payload::{Decoder, Extent, Json, Publication};

const CONTENT_TYPES: [Option<&[u8]>; 4] =
    [None, Some(b"cbor"), Some(b"msgpack"), Some(b"protobuf")];
/// Far more JSON than one byte of any format gives.
const GROWTH: usize = 64;

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let [choice, plain @ ..] = input else { return 0 };
    let mut payload = plain.to_vec();
    if choice & 4 != 0 {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(plain).unwrap();
        payload = encoder.finish().unwrap();
    }
    let content_type = CONTENT_TYPES[usize::from(choice & 3)];
    let publication = Publication { content_type, ..Publication::of_payload(&payload) };
    Json::extent(plain);
    if let Some(decoded) = Decoder::default().decode(publication, &payload) {
        let json = serde_json::to_string(&decoded).unwrap();
        assert!(
            !json.starts_with(['{', '[']) || Json::extent(json.as_bytes()) == Some(Extent::Whole)
        );
        assert!(decoded.compression().is_some() || json.len() <= GROWTH * payload.len());
        assert!(decoded.to_string().len() <= json.len());
    }
    0
}
