//! A TCP connection that follows a script, with the numbers that real stacks would use.

use std::net::SocketAddr;
use std::time::Duration;

use super::flag::{ACK, FIN, PSH, RST, SYN};
use super::{Capture, Encode, Frame};

/// The most payload in one segment.
pub const MSS: usize = 1460;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Client,
    Server,
}

impl Side {
    pub fn other(self) -> Self {
        match self {
            Self::Client => Self::Server,
            Self::Server => Self::Client,
        }
    }

    /// As `sender` has it in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Client => "client",
            Self::Server => "server",
        }
    }
}

struct Endpoint {
    address: SocketAddr,
    next_seq: u32,
    /// How far the other side has received, and so what it acknowledges.
    delivered: u32,
    ip_id: u16,
    ttl: u8,
    window: u16,
}

/// Every step returns the connection, so a script reads as a chain.
pub struct Connection {
    capture: Capture,
    endpoints: [Endpoint; 2],
    last_write_frame: u64,
}

impl Connection {
    pub(super) fn new(capture: Capture, client: SocketAddr, server: SocketAddr, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let endpoints = [client, server].map(|address| {
            let seq = random.u32(..);
            let ip_id = random.u16(..);
            Endpoint { address, next_seq: seq, delivered: seq, ip_id, ttl: 64, window: u16::MAX }
        });
        Self { capture, endpoints, last_write_frame: 0 }
    }

    pub fn address(&self, side: Side) -> SocketAddr {
        self.endpoints[side as usize].address
    }

    /// The number of the frame in which the latest write began.
    pub fn last_write_frame(&self) -> u64 {
        self.last_write_frame
    }

    /// Chooses the next sequence number of `side`, for instance just before the wrap.
    pub fn start_at(&mut self, side: Side, seq: u32) -> &mut Self {
        let endpoint = &mut self.endpoints[side as usize];
        (endpoint.next_seq, endpoint.delivered) = (seq, seq);
        self
    }

    /// Sets the TTL of the next segments from `side`.
    pub fn ttl(&mut self, side: Side, ttl: u8) -> &mut Self {
        self.endpoints[side as usize].ttl = ttl;
        self
    }

    /// A bare ACK in which `side` announces its receive window from now on.
    pub fn window(&mut self, side: Side, window: u16) -> &mut Self {
        self.endpoints[side as usize].window = window;
        self.ack(side)
    }

    /// One segment that arrives only after `side` has repeated it `retries` times.
    pub fn resent(&mut self, side: Side, bytes: impl Encode, retries: u32) -> &mut Self {
        self.unanswered(side, bytes, retries);
        let sender = &mut self.endpoints[side as usize];
        sender.delivered = sender.next_seq;
        self.ack(side.other())
    }

    /// One write that is lost before it reaches the tap.
    pub fn lost(&mut self, side: Side, bytes: impl Encode) -> &mut Self {
        let sender = &mut self.endpoints[side as usize];
        sender.next_seq = sender.next_seq.wrapping_add(bytes.bytes().len() as u32);
        self
    }

    pub fn syn(&mut self) -> &mut Self {
        self.segment(Side::Client, SYN, &[])
    }

    pub fn handshake(&mut self) -> &mut Self {
        self.syn().segment(Side::Server, SYN | ACK, &[]).ack(Side::Client)
    }

    /// One write by the client, and the server's bare ACK.
    pub fn client(&mut self, bytes: impl Encode) -> &mut Self {
        self.write(Side::Client, bytes)
    }

    /// One write by the server, and the client's bare ACK.
    pub fn server(&mut self, bytes: impl Encode) -> &mut Self {
        self.write(Side::Server, bytes)
    }

    /// One write by `side`, and the other side's bare ACK.
    pub fn write(&mut self, side: Side, bytes: impl Encode) -> &mut Self {
        self.send(side, bytes).ack(side.other())
    }

    /// One write whose acknowledgement rides on the other side's next segment.
    /// A long write is cut at the MSS, and every second segment before its end gets a bare ACK.
    pub fn send(&mut self, side: Side, bytes: impl Encode) -> &mut Self {
        let bytes = bytes.bytes();
        self.last_write_frame = self.capture.frame_count() + 1;
        let count = bytes.len().div_ceil(MSS);
        for (number, chunk) in (1..).zip(bytes.chunks(MSS)) {
            self.segment(side, if number == count { ACK | PSH } else { ACK }, chunk);
            if number % 2 == 0 && number < count {
                self.ack(side.other());
            }
        }
        self
    }

    /// One segment that passes the tap and never arrives: `side` repeats it `retries` times, backing off from 0.2 s.
    pub fn unanswered(&mut self, side: Side, bytes: impl Encode, retries: u32) -> &mut Self {
        let bytes = bytes.bytes();
        self.last_write_frame = self.capture.frame_count() + 1;
        self.record(side, ACK | PSH, &bytes);
        for retry in 0..retries {
            self.wait(0.2 * f64::from(1 << retry)).record(side, ACK | PSH, &bytes);
        }
        let sender = &mut self.endpoints[side as usize];
        sender.next_seq = sender.next_seq.wrapping_add(bytes.len() as u32);
        self
    }

    /// A bare ACK from `side`.
    pub fn ack(&mut self, side: Side) -> &mut Self {
        self.segment(side, ACK, &[])
    }

    /// A FIN from `side` alone.
    pub fn fin(&mut self, side: Side) -> &mut Self {
        self.segment(side, FIN | ACK, &[])
    }

    /// An orderly close that `side` begins.
    pub fn close(&mut self, side: Side) -> &mut Self {
        self.fin(side).fin(side.other()).ack(side)
    }

    pub fn reset(&mut self, side: Side) -> &mut Self {
        self.segment(side, RST | ACK, &[])
    }

    /// Moves the clock of the whole capture.
    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        self.capture.wait(seconds);
        self
    }

    /// Any one segment, at the next sequence number.
    pub fn segment(&mut self, side: Side, flags: u8, payload: &[u8]) -> &mut Self {
        self.record(side, flags, payload);
        let sender = &mut self.endpoints[side as usize];
        let in_order = sender.delivered == sender.next_seq;
        sender.next_seq = sender
            .next_seq
            .wrapping_add(payload.len() as u32 + u32::from(flags & (SYN | FIN) != 0));
        if in_order {
            sender.delivered = sender.next_seq;
        }
        self
    }

    fn record(&mut self, side: Side, flags: u8, payload: &[u8]) {
        let receiver = &self.endpoints[side.other() as usize];
        let (to, ack) = (receiver.address, if flags & ACK == 0 { 0 } else { receiver.delivered });
        let sender = &mut self.endpoints[side as usize];
        sender.ip_id = sender.ip_id.wrapping_add(1);
        self.capture.record(Frame {
            time: Duration::ZERO,
            from: sender.address,
            to,
            ip_id: sender.ip_id,
            ttl: sender.ttl,
            window: sender.window,
            seq: sender.next_seq,
            ack,
            flags,
            payload: payload.to_vec(),
            snaplen: usize::MAX,
        });
    }
}
