//! Drives a [`Transport`] and writes what TLS and WebSocket peers would. The fuzz targets use it too.

use aes_gcm::aead::{Aead, Payload};
use aes_gcm::{Aes128Gcm, KeyInit};
use flate2::{Compress, Compression, FlushCompress};
use hkdf::Hkdf;
use sha2::Sha256;

use crate::model::{
    BySide, Chunk, EncryptedRecord, Gap, GapCause, Notice, NoticeKind, Origin, Overhead, Seq, Side,
    Time, Wrapping,
};
use crate::transport::{Context, Port, Receiver, Transport};

pub const CONNECT: &[u8] = b"\x10\x11\0\x04MQTT\x04\x02\0\x3c\0\x05probe";
pub const CONNACK: &[u8] = b"\x20\x02\0\0";
pub const PINGREQ: &[u8] = b"\xc0\0";
pub const PUBLISH: &[u8] = b"\x30\x0b\0\x03lab21.5 C";

/// Stands in for the MQTT stage, and knows only the packets above.
pub fn looks_like_mqtt(bytes: &[u8]) -> bool {
    let rest = [CONNECT, CONNACK, PINGREQ, PUBLISH]
        .into_iter()
        .find_map(|packet| bytes.strip_prefix(packet));
    rest.is_some_and(|rest| rest.is_empty() || looks_like_mqtt(rest))
}

/// Everything that reached the [`Receiver`].
#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    pub recognised: bool,
    pub wrapping: Wrapping,
    pub bytes: BySide<Vec<u8>>,
    /// How many bytes came before each gap, and its length.
    pub gaps: BySide<Vec<(usize, Option<u32>)>>,
    /// MQTT and overhead, less what compression saved.
    pub accounted: BySide<i64>,
    pub notices: Vec<(NoticeKind, String)>,
    pub records: Vec<(Side, EncryptedRecord)>,
    /// The frame of each chunk, and whether it ends a write.
    pub chunks: Vec<(u64, bool)>,
}

impl Seen {
    /// The kinds of all notices but ordinary steps.
    pub fn remarks(&self) -> Vec<NoticeKind> {
        self.notices
            .iter()
            .map(|notice| notice.0)
            .filter(|kind| *kind != NoticeKind::Step)
            .collect()
    }
}

impl Receiver for Seen {
    fn recognised(&mut self) {
        assert!(!std::mem::replace(&mut self.recognised, true));
    }

    fn wrapping(&mut self, wrapping: &Wrapping) {
        self.wrapping = wrapping.clone();
    }

    fn data(&mut self, side: Side, chunk: Chunk<'_>) {
        assert!(!chunk.bytes.is_empty());
        self.bytes[side].extend(chunk.bytes);
        self.accounted[side] += chunk.bytes.len() as i64;
        self.chunks.push((chunk.origin.frame, chunk.ends_write));
    }

    fn gap(&mut self, side: Side, gap: Gap) {
        self.gaps[side].push((self.bytes[side].len(), gap.len));
    }

    fn encrypted(&mut self, side: Side, record: EncryptedRecord) {
        self.records.push((side, record));
    }

    fn overhead(&mut self, side: Side, kind: Overhead, bytes: u32) {
        self.accounted[side] +=
            i64::from(bytes) * if kind == Overhead::SavedByCompression { -1 } else { 1 };
    }

    fn notice(&mut self, notice: Notice) {
        self.notices.push((notice.kind, notice.text));
    }
}

/// One connection. Each segment is a frame, a millisecond after the last.
pub struct Wire {
    pub transport: Transport,
    pub context: Context,
    pub seen: Seen,
    pub sent: BySide<i64>,
    pub segment_len: usize,
    frame: u64,
}

impl Wire {
    pub fn new(port: Port, from_start: bool) -> Self {
        let (transport, context) =
            (Transport::new(port, from_start), Context::new(looks_like_mqtt));
        Self {
            transport,
            context,
            seen: Seen::default(),
            sent: BySide::default(),
            segment_len: 1448,
            frame: 0,
        }
    }

    fn next_origin(&mut self, side: Side, len: usize) -> Origin {
        self.frame += 1;
        self.sent[side] += len as i64;
        let [sent, heard] = [side, side.peer()].map(|side| Seq(self.sent[side] as u32));
        Origin { frame: self.frame, time: Time(self.frame as i64 * 1_000_000), sent, heard }
    }

    pub fn send(&mut self, side: Side, bytes: &[u8]) -> &mut Self {
        for bytes in bytes.chunks(self.segment_len) {
            let chunk = Chunk {
                bytes,
                origin: self.next_origin(side, bytes.len()),
                ends_write: true,
                place: None,
            };
            self.transport.data(side, chunk, &mut self.context, &mut self.seen);
        }
        self
    }

    pub fn lose(&mut self, side: Side, len: usize) -> &mut Self {
        let gap = Gap {
            len: Some(len as u32),
            cause: GapCause::Missed,
            origin: self.next_origin(side, len),
        };
        self.transport.gap(side, gap, &mut self.context, &mut self.seen);
        self
    }

    /// Sends one segment, of which the capture keeps `snap` bytes.
    pub fn send_cut(&mut self, side: Side, bytes: &[u8], snap: usize) -> &mut Self {
        let origin = self.next_origin(side, bytes.len());
        let (bytes, cut) = bytes.split_at(snap.min(bytes.len()));
        if !bytes.is_empty() {
            let chunk = Chunk { bytes, origin, ends_write: cut.is_empty(), place: None };
            self.transport.data(side, chunk, &mut self.context, &mut self.seen);
        }
        if !cut.is_empty() {
            let gap = Gap { len: Some(cut.len() as u32), cause: GapCause::Cut, origin };
            self.transport.gap(side, gap, &mut self.context, &mut self.seen);
        }
        self
    }

    pub fn wake(&mut self, seconds: i64) -> &mut Self {
        self.transport.wake(Time(seconds * 1_000_000_000), &mut self.context, &mut self.seen);
        self
    }

    pub fn finish(&mut self) -> &Seen {
        self.transport.finish(&mut self.context, &mut self.seen);
        &self.seen
    }
}

fn vector(prefix_len: usize, body: &[u8]) -> Vec<u8> {
    [&body.len().to_be_bytes()[size_of::<usize>() - prefix_len..], body].concat()
}

pub fn record(content: u8, body: &[u8]) -> Vec<u8> {
    [&[content, 3, 3][..], &vector(2, body)].concat()
}

pub fn handshake(kind: u8, body: &[u8]) -> Vec<u8> {
    [&[kind][..], &vector(3, body)].concat()
}

pub fn hello(kind: u8, choices: &[u8], extensions: &[u8]) -> Vec<u8> {
    record(
        22,
        &handshake(
            kind,
            &[&[3, 3][..], &[kind; 32], &[0], choices, &vector(2, extensions)].concat(),
        ),
    )
}

pub fn client_hello(alpn: &str) -> Vec<u8> {
    let extension = [&[0, 16][..], &vector(2, &vector(2, &vector(1, alpn.as_bytes())))].concat();
    hello(1, &[0, 2, 0x13, 1, 1, 0], &extension)
}

pub fn server_hello() -> Vec<u8> {
    hello(2, &[0x13, 1, 0], &[0, 43, 0, 2, 3, 4])
}

/// The secrets of [`TlsPeers`]: each is its line's index, repeated.
pub fn key_log() -> [String; 4] {
    let labels = [
        "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
        "SERVER_HANDSHAKE_TRAFFIC_SECRET",
        "CLIENT_TRAFFIC_SECRET_0",
        "SERVER_TRAFFIC_SECRET_0",
    ];
    std::array::from_fn(|index| {
        format!("{} {} {}\n", labels[index], "01".repeat(32), format!("0{index}").repeat(32))
    })
}

/// Both ends of a TLS 1.3 connection with AES-128-GCM: each one's secret and record number.
pub struct TlsPeers(BySide<([u8; 32], u64)>);

fn expand<const N: usize>(secret: &[u8], label: &str) -> [u8; N] {
    let info = [&[0, N as u8][..], &vector(1, format!("tls13 {label}").as_bytes()), &[0]].concat();
    let mut output = [0; N];
    Hkdf::<Sha256>::from_prk(secret).unwrap().expand(&info, &mut output).unwrap();
    output
}

impl TlsPeers {
    pub fn before_finished() -> Self {
        Self(BySide([([0; 32], 0), ([1; 32], 0)]))
    }

    pub fn after_finished() -> Self {
        Self(BySide([([2; 32], 0), ([3; 32], 0)]))
    }

    pub fn connect(wire: &mut Wire, alpn: &str) -> Self {
        wire.send(Side::Client, &client_hello(alpn)).send(Side::Server, &server_hello());
        let mut peers = Self::before_finished();
        wire.send(Side::Server, &peers.seal(Side::Server, 22, &handshake(8, &[0, 0])));
        for side in [Side::Server, Side::Client] {
            wire.send(side, &peers.seal(side, 22, &handshake(20, &[7; 32])));
        }
        Self::after_finished()
    }

    pub fn seal(&mut self, side: Side, content: u8, text: &[u8]) -> Vec<u8> {
        let (secret, number) = &mut self.0[side];
        let mut nonce: [u8; 12] = expand(secret, "iv");
        nonce[4..].iter_mut().zip(number.to_be_bytes()).for_each(|(byte, count)| *byte ^= count);
        *number += 1;
        let header = &record(23, &vec![0; text.len() + 17])[..5];
        let cipher = Aes128Gcm::new(&expand::<16>(secret, "key").into());
        let payload = Payload { msg: &[text, &[content]].concat(), aad: header };
        [header, &cipher.encrypt(&nonce.into(), payload).unwrap()].concat()
    }

    pub fn data(&mut self, side: Side, text: &[u8]) -> Vec<u8> {
        self.seal(side, 23, text)
    }

    pub fn key_update(&mut self, side: Side) -> Vec<u8> {
        let record = self.seal(side, 22, &handshake(24, &[0]));
        self.0[side] = (expand(&self.0[side].0, "traffic upd"), 0);
        record
    }
}

pub const MQTT_SUBPROTOCOL: &str = "Sec-WebSocket-Protocol: mqtt\r\n";
pub const DEFLATE: &str =
    "Sec-WebSocket-Protocol: mqtt\r\nSec-WebSocket-Extensions: permessage-deflate\r\n";

pub fn upgrade(side: Side, headers: &str) -> Vec<u8> {
    let line =
        if side == Side::Client { "GET /ws HTTP/1.1" } else { "HTTP/1.1 101 Switching Protocols" };
    format!("{line}\r\nUpgrade: websocket\r\n{headers}\r\n").into_bytes()
}

pub fn frame(side: Side, first: u8, payload: &[u8]) -> Vec<u8> {
    let (bit, mask): (u8, &[u8]) =
        if side == Side::Client { (0x80, &[0x37, 0xfa, 0x21, 0x3d]) } else { (0, &[]) };
    let mut frame = match payload.len() {
        len @ 0..126 => vec![first, bit | len as u8],
        len @ 126..65536 => [&[first, bit | 126][..], &(len as u16).to_be_bytes()].concat(),
        len => [&[first, bit | 127][..], &(len as u64).to_be_bytes()].concat(),
    };
    frame.extend(mask);
    frame
        .extend(payload.iter().enumerate().map(|(at, byte)| byte ^ mask.get(at % 4).unwrap_or(&0)));
    frame
}

/// One direction's compressor, which keeps its context between messages.
pub struct Deflater(Compress);

impl Default for Deflater {
    fn default() -> Self {
        Self(Compress::new(Compression::default(), false))
    }
}

impl Deflater {
    pub fn message(&mut self, text: &[u8]) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(2 * text.len() + 64);
        self.0.compress_vec(text, &mut bytes, FlushCompress::Sync).unwrap();
        bytes.truncate(bytes.len().saturating_sub(4));
        bytes
    }
}
