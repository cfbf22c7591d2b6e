//! Makes frames of a log's bytes: a connection for each CONNECT, numbered by line.

use std::net::{Ipv4Addr, SocketAddr};

use super::frames::{DumpedFrame, Frames};
use super::packets::{Boundaries, is_packet, opens_connect, sole_sender};
use super::transfer::{Listener, Transfer, Unreadable};
use crate::capture::block::{Block, Content};
use crate::capture::error::Notes;
use crate::capture::wire::Wire;
use crate::model::{BySide, Provenance, Side, Time};
use crate::mqtt::{PLAIN_PORT, PacketType};

/// A log names no addresses. These are reserved for examples.
const CLIENT: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const SERVER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const FIRST_PORT: u16 = 49152;
const CONNECT: u8 = 0x10;

#[derive(Default)]
pub struct Conversation {
    /// Tells this log from others that are read with it.
    place: u16,
    connections: u32,
    wire: Option<Wire>,
    boundaries: BySide<Boundaries>,
    /// Who has spoken on this connection, and who did last.
    has_spoken: BySide<bool>,
    speaker: Option<Side>,
    packets: u64,
    time: Time,
    frames: Frames,
    has_guessed: bool,
}

/// A conversation, with somewhere to put its frames and warnings.
pub struct Framer<'a> {
    pub conversation: &'a mut Conversation,
    pub name: &'a str,
    pub block: &'a mut Block,
    pub notes: &'a mut Notes,
}

impl Conversation {
    pub fn new(place: u16) -> Self {
        Self { place, time: Time::UNKNOWN, ..Self::default() }
    }

    /// Begins a connection. It takes the addresses of the one before, which ends that.
    fn reconnect(&mut self, has_times: bool) -> &mut Wire {
        self.connections = self.connections.wrapping_add(1);
        (self.boundaries, self.has_spoken, self.packets) = Default::default();
        let provenance = if has_times { Provenance::Log } else { Provenance::UntimedLog };
        let client = SocketAddr::from((CLIENT, FIRST_PORT.wrapping_add(self.place)));
        let number = self.connections.wrapping_add(u32::from(self.place) << 16);
        self.wire.insert(Wire::new(number, client, (SERVER, PLAIN_PORT).into(), provenance))
    }

    /// Who probably sent the packet that begins with `first`, where the log does not say.
    fn guess_sender(&self, first: u8, opens_line: bool) -> Side {
        let speaker = self.speaker.unwrap_or(Side::Client);
        // A log of both sides shows an answer early. If none came, a packet inside a line has the same sender.
        if !opens_line && self.packets > 1 && self.has_spoken.0.contains(&false) {
            return speaker;
        }
        let is_two_way = !self.has_spoken.0.contains(&false);
        match PacketType::of(first) {
            Some(PacketType::Connack) if self.has_spoken[Side::Server] && !opens_line => speaker,
            Some(
                PacketType::Puback | PacketType::Pubrec | PacketType::Pubrel | PacketType::Pubcomp,
            ) if is_two_way => speaker.peer(),
            Some(PacketType::Publish | PacketType::Disconnect) if is_two_way => Side::Client,
            _ => sole_sender(first).unwrap_or(speaker),
        }
    }
}

impl Framer<'_> {
    /// Hands over a dumped frame that waits for more rows.
    pub fn flush(&mut self) {
        let frame = self.conversation.frames.finish();
        self.push_dumped(frame);
    }

    fn push_dumped(&mut self, frame: Option<DumpedFrame>) {
        let Some(DumpedFrame { line, time, link, bytes }) = frame else { return };
        let time = time.unwrap_or(self.conversation.time);
        self.block.push(time, Content::Number(line), &[]);
        self.block.push(
            time,
            Content::Frame { link, interface: 0, wire_len: bytes.len() as u32 },
            &bytes,
        );
    }

    /// The sender of the bytes at the front of `bytes`, and whether they begin a connection.
    fn turn(&mut self, transfer: &Transfer<'_>, bytes: &[u8], is_first: bool) -> (Side, bool) {
        let this = &mut *self.conversation;
        let speaker = transfer.sender.or(this.speaker).unwrap_or(Side::Client);
        // A line that is a whole packet begins one, even if an earlier length says otherwise.
        if is_first
            && (opens_connect(bytes) || !transfer.continues && is_packet(bytes) && bytes.len() > 2)
        {
            this.boundaries[speaker] = Boundaries::default();
        }
        if !this.boundaries[speaker].is_between_packets() {
            return (speaker, false);
        }
        // A CONNECT that is printed in pieces shows no name yet.
        let connects = transfer.sender != Some(Side::Server)
            && (opens_connect(bytes)
                || bytes[0] == CONNECT && (is_first && bytes.len() < 8 || this.wire.is_none()));
        let sender = match transfer.sender {
            Some(sender) => sender,
            None if connects => Side::Client,
            None => this.guess_sender(bytes[0], is_first && is_packet(bytes)),
        };
        let is_guess = transfer.sender.is_none()
            && PacketType::of(bytes[0]) == Some(PacketType::Publish)
            && !this.has_spoken.0.contains(&false);
        if is_guess && !std::mem::replace(&mut this.has_guessed, true) {
            self.notes.warn(format!(
                "{}, line {}: nothing says who sent this PUBLISH, so it and those after it count as the client's. \
                 Print TX or RX before the bytes",
                self.name, transfer.line
            ));
        }
        (sender, connects)
    }

    fn send(
        &mut self,
        transfer: &Transfer<'_>,
        (sender, connects): (Side, bool),
        bytes: &[u8],
        ends_write: bool,
    ) {
        let (this, first) = (&mut *self.conversation, self.block.records.len());
        if let Some(wire) = &mut this.wire {
            if connects {
                wire.open(Side::Client, this.time, self.block);
            }
            wire.send(sender, bytes, ends_write, this.time, self.block);
        }
        self.block.number_from(first, transfer.line);
    }
}

impl Listener for Framer<'_> {
    fn bytes(&mut self, transfer: Transfer<'_>) {
        let (is_dumped, complete) = self.conversation.frames.take(&transfer);
        self.push_dumped(complete);
        let time = transfer.time.unwrap_or(self.conversation.time);
        // The device has restarted, perhaps inside a packet.
        if time < std::mem::replace(&mut self.conversation.time, time) {
            self.conversation.boundaries = BySide::default();
        }
        if is_dumped {
            return;
        }
        // A line stays one segment, unless another sender or another connection begins in it.
        let (bytes, mut start, mut at) = (transfer.bytes, 0, 0);
        let mut current = None;
        while at < bytes.len() {
            let turn @ (sender, connects) = self.turn(&transfer, &bytes[at..], at == 0);
            if let Some(ended) = current.take_if(|(before, _)| connects || *before != sender) {
                self.send(&transfer, ended, &bytes[start..at], true);
                start = at;
            }
            current.get_or_insert(turn);
            let this = &mut *self.conversation;
            if connects || this.wire.is_none() {
                this.reconnect(transfer.time.is_some());
            }
            this.packets += u64::from(this.boundaries[sender].is_between_packets());
            (this.has_spoken[sender], this.speaker) = (true, Some(sender));
            at += this.boundaries[sender].take(&bytes[at..]);
        }
        if let Some(turn) = current {
            self.send(&transfer, turn, &bytes[start..], transfer.ends_write);
        }
    }

    fn unreadable(&mut self, sender: Option<Side>, unreadable: Unreadable) {
        self.notes.warn(format!("{}, {unreadable}", self.name));
        let (this, first) = (&mut *self.conversation, self.block.records.len());
        let sender = sender.or(this.speaker).unwrap_or(Side::Client);
        let len = unreadable.doubt.len.unwrap_or(this.boundaries[sender].remaining());
        this.boundaries[sender].skip(len);
        if let Some(wire) = this.wire.as_mut().filter(|_| len > 0) {
            wire.lose(sender, len, this.time, self.block);
            self.block.number_from(first, unreadable.line);
        }
    }

    fn skipped(&mut self, line: u64, why: &'static str) {
        self.notes.warn(format!("{}, line {line} is skipped: {why}", self.name));
    }
}
