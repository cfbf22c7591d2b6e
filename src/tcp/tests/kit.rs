//! A connection that is fed segments by hand. Sequence numbers count from each stream's first byte.

use crate::model::{
    BySide, Chunk, Elapsed, Gap, GapCause, Link, Moment, Segment, Seq, Side, TcpEvent, TcpFlags,
    TcpOptions, Time, Trouble,
};
use crate::tcp::{Connection, Consumer};

pub const ACK: u8 = TcpFlags::ACK.0;
pub const FIN: u8 = TcpFlags::FIN.0;
pub const RST: u8 = TcpFlags::RST.0;
pub const SYN: u8 = TcpFlags::SYN.0;

/// The client's numbers wrap after a few bytes.
const FIRST: BySide<Seq> = BySide([Seq(u32::MAX - 20), Seq(7_000_000)]);

#[derive(Default)]
pub struct Output {
    pub bytes: BySide<Vec<u8>>,
    /// The sender of each chunk.
    pub order: Vec<Side>,
    pub gaps: Vec<(Side, Option<u32>, GapCause)>,
    pub events: Vec<TcpEvent>,
}

impl Consumer for Output {
    fn data(&mut self, side: Side, chunk: Chunk<'_>, _: &Link) {
        self.bytes[side].extend(chunk.bytes);
        self.order.push(side);
    }

    fn gap(&mut self, side: Side, gap: Gap, _: &Link) {
        self.gaps.push((side, gap.len, gap.cause));
    }

    fn unseen(&mut self, _: Side, _: &Link) {}

    fn event(&mut self, _: Side, _: Moment, event: TcpEvent) {
        self.events.push(event);
    }
}

#[derive(Default)]
pub struct Tap {
    pub tcp: Connection,
    pub out: Output,
    /// A segment has looked like one of a later connection.
    pub was_superseded: bool,
    frame: u64,
    time: Time,
}

/// The bytes of a stream at these offsets.
pub fn stream(offsets: std::ops::Range<i32>) -> Vec<u8> {
    offsets.map(|offset| (offset % 251) as u8).collect()
}

pub fn seq(side: Side, offset: i32) -> Seq {
    FIRST[side] + offset.cast_unsigned()
}

impl Tap {
    /// After a handshake with these round trips to the client and to the server, in milliseconds.
    pub fn connected(client: i64, server: i64) -> Self {
        let mut tap = Self::default();
        tap.send(Side::Client, SYN, -1..-1, 0).wait(server);
        tap.send(Side::Server, SYN | ACK, -1..-1, 0).wait(client).ack(Side::Client, 0, 0);
        tap
    }

    pub fn wait(&mut self, millis: i64) -> &mut Self {
        self.time = self.time + Elapsed::millis(millis);
        self.tcp.wake(self.time, &mut self.out);
        self
    }

    pub fn data(&mut self, side: Side, offsets: std::ops::Range<i32>, ack: i32) -> &mut Self {
        self.send(side, ACK, offsets, ack)
    }

    pub fn ack(&mut self, side: Side, at: i32, ack: i32) -> &mut Self {
        self.send(side, ACK, at..at, ack)
    }

    pub fn send(
        &mut self,
        side: Side,
        flags: u8,
        offsets: std::ops::Range<i32>,
        ack: i32,
    ) -> &mut Self {
        self.send_with(side, flags, offsets, ack, |_| {})
    }

    pub fn send_with(
        &mut self,
        side: Side,
        flags: u8,
        offsets: std::ops::Range<i32>,
        ack: i32,
        change: impl FnOnce(&mut Segment<'_>),
    ) -> &mut Self {
        self.frame += 1;
        let payload = stream(offsets.clone());
        let mut segment = Segment {
            frame: self.frame,
            time: self.time,
            seq: seq(side, offsets.start),
            ack: if flags & ACK == 0 { Seq(0) } else { seq(side.peer(), ack) },
            flags: TcpFlags(flags),
            window: 1000,
            options: TcpOptions::None,
            ttl: 64,
            ip_id: 0,
            ip_len: 40 + payload.len() as u32,
            payload_len: payload.len() as u32,
            payload: &payload,
        };
        change(&mut segment);
        self.was_superseded |= self.tcp.is_superseded_by(side, &segment);
        self.tcp.take(side, &segment, &mut self.out);
        self
    }

    pub fn flush(&mut self) -> &mut Self {
        self.tcp.flush(&mut self.out);
        self
    }

    pub fn link(&self) -> &Link {
        self.tcp.link()
    }

    pub fn trouble(&self, side: Side) -> Trouble {
        self.link().health[side].trouble().cloned().unwrap_or_default()
    }
}
