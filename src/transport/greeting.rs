//! Tells protocols apart by their first bytes.

use super::proxy;

/// Whether some bytes begin a thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match<T = ()> {
    Yes(T),
    /// There are too few of them to tell.
    Maybe,
    No,
}

impl<T> Match<T> {
    pub fn and_then<U>(self, next: impl FnOnce(T) -> Match<U>) -> Match<U> {
        match self {
            Self::Yes(found) => next(found),
            Self::Maybe => Match::Maybe,
            Self::No => Match::No,
        }
    }

    /// The more promising of two.
    pub fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        match self {
            Self::Yes(_) => self,
            _ => match other() {
                Self::No => self,
                better => better,
            },
        }
    }

    fn means<U>(self, meaning: U) -> Match<U> {
        self.and_then(|_| Match::Yes(meaning))
    }
}

pub fn starts_with(bytes: &[u8], prefix: &[u8]) -> Match {
    match bytes.iter().zip(prefix).all(|(byte, wanted)| byte == wanted) {
        true if bytes.len() >= prefix.len() => Match::Yes(()),
        true => Match::Maybe,
        false => Match::No,
    }
}

fn starts_with_any(bytes: &[u8], prefixes: &[&[u8]]) -> Match {
    prefixes.iter().fold(Match::No, |best, prefix| best.or_else(|| starts_with(bytes, prefix)))
}

/// What a client opens with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Greeting {
    Connect,
    Proxy(proxy::Header),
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
            [b'\r' | b'C' | b'D' | b'G' | b'H' | b'O' | b'P', ..] => proxy::Header::parse(bytes)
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
