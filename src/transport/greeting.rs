//! Tells protocols apart by their first bytes.

use super::prefix::{Match, starts_with, starts_with_any};
use super::{proxy, socks};

/// What a client opens with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greeting {
    Connect,
    Proxy(proxy::Header),
    Socks,
    /// A request for a tunnel.
    HttpConnect,
    TlsHello,
    HttpRequest,
}

impl Greeting {
    #[inline]
    pub fn of(bytes: &[u8]) -> Match<Self> {
        match bytes {
            [] | [0x16] | [0x16, 3] | [0x16, 3, 0..=4] => Match::Maybe,
            [0x16, 3, 0..=4, rest @ ..] => match rest {
                [_] | [_, _] => Match::Maybe,
                [_, _, 1, ..] => Match::Yes(Self::TlsHello),
                _ => Match::No,
            },
            // No CONNECT is three bytes long, and every TLS record begins like this.
            [0x14..=0x17, 3, ..] => Match::No,
            [0x10..=0x1f, ..] => protocol_name(bytes).means(Self::Connect),
            [4 | 5, ..] => socks::greeting(bytes).means(Self::Socks),
            [b'C', ..] => starts_with(bytes, b"CONNECT ").means(Self::HttpConnect),
            [b'\r' | b'D' | b'G' | b'H' | b'O' | b'P', ..] => proxy::Header::parse(bytes)
                .and_then(|header| Match::Yes(Self::Proxy(header)))
                .or_else(|| http_request(bytes).means(Self::HttpRequest)),
            _ => Match::No,
        }
    }
}

/// Looks wherever a right or wrong encoding of the two lengths before the name could put it.
fn protocol_name(connect: &[u8]) -> Match {
    (2..=7).fold(Match::No, |best, at| {
        best.or_else(|| starts_with_any(connect.get(at..).unwrap_or(&[]), &[b"MQTT", b"MQIsdp"]))
    })
}

/// A server's hello, or its alert.
pub fn tls_answer(bytes: &[u8]) -> Match {
    starts_with_any(bytes, &[&[0x16, 3], &[0x15, 3]])
}

/// Whether a server's first byte is that of CONNACK, DISCONNECT or AUTH.
pub fn may_answer_connect(bytes: &[u8]) -> bool {
    matches!(bytes, [0x20 | 0xe0 | 0xf0, ..])
}

pub fn http_response(bytes: &[u8]) -> Match {
    starts_with(bytes, b"HTTP/1.")
}

pub fn http_request(bytes: &[u8]) -> Match {
    const METHODS: [&[u8]; 9] = [
        b"GET ",
        b"POST ",
        b"PUT ",
        b"HEAD ",
        b"OPTIONS ",
        b"DELETE ",
        b"PATCH ",
        b"CONNECT ",
        b"PRI ",
    ];
    starts_with_any(bytes, &METHODS)
}
