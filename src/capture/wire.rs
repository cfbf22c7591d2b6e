//! Makes up the frames of a TCP connection, for bytes that come without any.

use std::net::{IpAddr, Ipv6Addr, SocketAddr};

use etherparse::{PacketBuilder, TcpHeader};

use super::block::{Block, Content};
use crate::limits::capture::MADE_UP_SEGMENT;
use crate::model::{BySide, Goodbye, Provenance, Seq, Side, TcpFlags, Time};

/// The link type of the frames: raw IP.
pub const LINK: u16 = 101;
const TTL: u8 = 64;
/// Keeps the sequence numbers of successive connections far apart, so that none is taken for another.
const SEQ_STRIDE: u32 = 0x9e37_79b9;

/// One connection. Each segment acknowledges all that the other side has sent so far.
pub struct Wire {
    ends: BySide<SocketAddr>,
    next: BySide<Seq>,
    provenance: Provenance,
}

impl Wire {
    /// `number` tells it from the other connections of its source.
    pub fn new(
        number: u32,
        client: SocketAddr,
        server: SocketAddr,
        provenance: Provenance,
    ) -> Self {
        let first = Seq(number.wrapping_mul(SEQ_STRIDE));
        Self { ends: BySide([client, server]), next: BySide([first; 2]), provenance }
    }

    /// The SYN of `side`.
    pub fn open(&mut self, side: Side, time: Time, block: &mut Block) {
        self.segment(side, TcpFlags::SYN, &[], 0, time, block);
    }

    /// Bytes that `side` sent.
    pub fn send(
        &mut self,
        side: Side,
        bytes: &[u8],
        ends_write: bool,
        time: Time,
        block: &mut Block,
    ) {
        let mut parts = bytes.chunks(MADE_UP_SEGMENT).peekable();
        while let Some(part) = parts.next() {
            let is_pushed = ends_write && parts.peek().is_none();
            let flags = if is_pushed { TcpFlags::PSH } else { TcpFlags::default() };
            self.segment(side, flags, part, 0, time, block);
        }
    }

    /// Bytes that `side` sent and that are not known, as a frame that is cut behind its headers.
    pub fn lose(&mut self, side: Side, len: usize, time: Time, block: &mut Block) {
        let len = len.min(MADE_UP_SEGMENT);
        self.segment(side, TcpFlags::PSH, &vec![0; len], len, time, block);
    }

    /// Bytes that `side` sent and that get no frame.
    pub fn skip(&mut self, side: Side, len: usize) {
        self.next[side] = self.next[side] + len as u32;
    }

    /// The FIN or RST of `side`.
    pub fn close(&mut self, side: Side, how: Goodbye, time: Time, block: &mut Block) {
        let flags = if how == Goodbye::Fin { TcpFlags::FIN } else { TcpFlags::RST };
        self.segment(side, flags, &[], 0, time, block);
    }

    fn segment(
        &mut self,
        side: Side,
        flags: TcpFlags,
        payload: &[u8],
        cut: usize,
        time: Time,
        block: &mut Block,
    ) {
        let (from, to) = (self.ends[side], self.ends[side.peer()]);
        let ip = match (from.ip().to_canonical(), to.ip().to_canonical()) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                PacketBuilder::ipv4(from.octets(), to.octets(), TTL)
            }
            (from, to) => PacketBuilder::ipv6(as_v6(from).octets(), as_v6(to).octets(), TTL),
        };
        let mut tcp = TcpHeader::new(from.port(), to.port(), self.next[side].0, u16::MAX);
        [tcp.syn, tcp.psh, tcp.fin, tcp.rst] =
            [TcpFlags::SYN, TcpFlags::PSH, TcpFlags::FIN, TcpFlags::RST].map(|it| flags.has(it));
        if !tcp.syn || side == Side::Server {
            (tcp.ack, tcp.acknowledgment_number) = (true, self.next[side.peer()].0);
        }
        tcp.options = self.provenance.option(side).into();
        self.next[side] = self.next[side] + payload.len() as u32 + u32::from(tcp.syn || tcp.fin);

        let builder = ip.tcp_header(tcp);
        let len = builder.size(payload.len());
        let content = Content::Frame { link: LINK, interface: 0, wire_len: len as u32 };
        let mut frame = block.push_blank(time, content, len, len - cut);
        builder.write(&mut frame, payload).expect("the frame has its room, and fits a datagram");
    }
}

fn as_v6(address: IpAddr) -> Ipv6Addr {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped(),
        IpAddr::V6(address) => address,
    }
}
