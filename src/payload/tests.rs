use std::io::Write;

use flate2::Compression;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::*;
use crate::limits::payload::{DOCUMENT_BYTES, DOCUMENT_DEPTH};

fn bytes(digits: &str) -> Vec<u8> {
    hex::decode(digits.replace(' ', "")).unwrap()
}

fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

fn shown(content_type: Option<&str>, payload: &[u8]) -> Option<String> {
    let content_type = content_type.map(str::as_bytes);
    let publication = Publication { content_type, ..Publication::of_payload(payload) };
    let decoded = Decoder::default().decode(publication, payload)?;
    Some(format!("{} {decoded}", decoded.format()))
}

#[test]
fn documents_are_known_by_their_bytes() {
    for (digits, expected) in [
        ("a1 6174 15", r#"cbor {"t":21}"#),
        ("bf 6176 f94d60 616e 7f 6161 6162 ff ff", r#"cbor {"v":21.5,"n":"ab"}"#),
        ("81 a2 00 6474656d70 02 fa41aa6666", r#"cbor [{"0":"temp","2":21.3}]"#),
        ("a2 6174 c1 1a00000005 6162 42 00ff", r#"cbor {"t":{"tag 1":5},"b":"0x00ff"}"#),
        ("a2 6161 9f 01 ff 6162 02", r#"cbor {"a":[1],"b":2}"#),
        ("d9d9f7 20", "cbor -1"),
        ("82 a174 d0f6 a176 ca7fc00000", r#"msgpack {"t":-10,"v":"NaN"}"#),
        ("92 a6 70756d702d37 cb4035800000000000", r#"msgpack ["pump-7",21.5]"#),
        ("08 9601 12 03 66616e 1d 0000ac41", r#"protobuf {"1":150,"2":"fan","3":21.5}"#),
        (
            "0a 04 08011002 0a 02 0803 10 ffffffffffffffffff01",
            r#"protobuf {"1":[{"1":1,"2":2},{"1":3}],"2":-1}"#,
        ),
    ] {
        assert_eq!(shown(None, &bytes(digits)).as_deref(), Some(expected));
        assert_eq!(shown(None, &bytes(&format!("{digits} 00"))), None, "{digits} with a byte more");
        assert_eq!(shown(None, &bytes(&digits[..digits.len() - 2])), None, "{digits} cut off");
    }
}

#[test]
fn a_content_type_decides_what_the_bytes_cannot() {
    let pair = bytes("82 01 02");
    assert_eq!(shown(None, &pair), None);
    assert_eq!(shown(Some("application/senml+CBOR"), &pair).unwrap(), "cbor [1,2]");
    assert_eq!(
        shown(Some("application/x-msgpack"), &bytes("81 01 02")).unwrap(),
        r#"msgpack {"1":2}"#
    );
    assert_eq!(shown(Some("application/x-protobuf"), &[8, 1]).unwrap(), r#"protobuf {"1":1}"#);
    let record = bytes("a1 6174 15");
    assert!(shown(Some("application/octet-stream"), &record).is_some());
    for other in ["image/png", "application/msgpack"] {
        assert_eq!(shown(Some(other), &record), None);
    }
}

#[test]
fn what_was_compressed_is_decoded_in_turn() {
    assert_eq!(
        shown(None, &gzip(b"{\n \"z\": 1, \"a\": [2.5]}")).unwrap(),
        r#"json {"z":1,"a":[2.5]}"#
    );
    assert_eq!(shown(None, &gzip(&bytes("a1 6174 15"))).unwrap(), r#"cbor {"t":21}"#);
    assert_eq!(shown(None, &gzip(&[0xff])).unwrap(), r#"binary "0xff""#);
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(b"boot ok").unwrap();
    for whole in [gzip(b"boot ok"), zlib.finish().unwrap()] {
        assert_eq!(shown(None, &whole).unwrap(), "text boot ok");
        assert_eq!(shown(None, &whole[..whole.len() - 1]), None);
        assert_eq!(shown(None, &[&whole[..], &[0]].concat()), None);
    }
}

#[test]
fn size_and_depth_are_bounded() {
    assert!(shown(None, &gzip(&vec![b'a'; DOCUMENT_BYTES])).is_some());
    assert_eq!(shown(None, &gzip(&vec![b'a'; DOCUMENT_BYTES + 1])), None);
    for (format, opening) in [("cbor", 0x81), ("cbor", 0xc1), ("msgpack", 0x91)] {
        let nested = |depth| shown(Some(format), &[vec![opening; depth], vec![1]].concat());
        assert!(nested(DOCUMENT_DEPTH - 1).is_some());
        assert_eq!((nested(DOCUMENT_DEPTH + 1), nested(100_000)), (None, None));
    }
    assert_eq!(shown(Some("cbor"), &bytes("9b ffffffffffffffff 01")), None);
    assert_eq!(shown(Some("cbor"), &bytes("a1 a1 6161 01 01")), None);
}

#[test]
fn chance_almost_never_passes() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut passed = Vec::new();
    for round in 0..100_000 {
        let len = random.usize(1..40);
        let payload: Vec<u8> = match round % 4 {
            0 => (0..len).map(|_| random.u8(b' '..=b'~')).collect(),
            // Samples of 16 bits that hover around one level.
            1 => {
                let level = random.u16(..4000);
                (0..len).flat_map(|_| (level + random.u16(..8)).to_le_bytes()).collect()
            }
            _ => (0..len).map(|_| random.u8(..)).collect(),
        };
        passed.extend(shown(None, &payload).map(|text| (hex::encode(&payload), text)));
    }
    assert!(passed.len() <= 1, "{passed:?}");
}
