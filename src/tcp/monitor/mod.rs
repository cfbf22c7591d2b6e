//! Reads a connection's health from its headers.
//!
//! ```text
//! sender ----- A ----- capture point ----- B ----- receiver
//! ```
//!
//! A segment lost at B is seen twice. One lost at A leaves a hole that fills late. One that only the capture missed
//! leaves a hole that the receiver acknowledges.

mod loss;
mod nagle;
mod window;

use nagle::Nagle;

use crate::model::{
    BySide, Elapsed, Link, Moment, Reset, Segment, SegmentKind, Sending, Seq, Side, TcpEvent,
    TcpFlags, TcpOptions, Time,
};

/// The largest payload of an Ethernet frame. Where the handshake does not say more, larger segments come from offload.
const ETHERNET_MSS: u16 = 1460;
/// What that option takes from a full segment.
const TIMESTAMPS: u16 = 12;

/// The working state behind [`Link::health`].
#[derive(Default)]
pub struct Monitor {
    senders: BySide<Sender>,
}

#[derive(Default)]
struct Sender {
    /// The sequence number after all that it was seen to send, SYN and FIN included.
    next: Option<Seq>,
    /// One segment at a time is timed until its acknowledgement.
    timed: Option<Sending>,
    /// Something was sent again meanwhile, so the acknowledgement measures no round trip.
    is_ambiguous: bool,
    /// The segment size that its peer accepts.
    mss: Option<u16>,
    /// Its largest segment since the latest retransmission.
    largest: u16,
    nagle: Nagle,
    /// The largest window, as written, that its peer does not send into.
    narrow_window: u16,
}

impl Monitor {
    /// The sequence number after all that `side` was seen to send.
    #[inline(always)]
    pub fn next(&self, side: Side) -> Option<Seq> {
        self.senders[side].next
    }

    /// Whether a segment's window is shut, or too small for the peer to send into.
    #[inline(always)]
    pub fn is_narrow(&self, side: Side, segment: &Segment<'_>) -> bool {
        segment.window <= self.senders[side].narrow_window
    }

    /// Reads what a segment says of its sender and acknowledges of the peer, before `link` has taken it in.
    #[inline(always)]
    pub fn read_header(
        &mut self,
        side: Side,
        segment: &Segment<'_>,
        link: &mut Link,
    ) -> Option<TcpEvent> {
        let ttl = &mut link.health[side].ttl;
        let (lowest, highest) = ttl.unwrap_or((u8::MAX, 0));
        *ttl = Some((lowest.min(segment.ttl), highest.max(segment.ttl)));
        if let TcpOptions::Syn { mss, window_scale } = segment.options {
            self.read_syn(side, segment.window, mss, window_scale);
        }
        if segment.flags.has(TcpFlags::ACK) {
            self.acknowledge(side.peer(), segment, link);
        }
        let is_narrow = self.is_narrow(side, segment);
        let concerns_window = is_narrow || window::was_narrow(&link.health[side]);
        if concerns_window { window::advertise(side, segment, is_narrow, link) } else { None }
    }

    #[cold]
    fn read_syn(&mut self, side: Side, window: u16, mss: Option<u16>, scale: Option<u8>) {
        self.senders[side.peer()].mss = mss;
        // A sender waits for room for a whole segment, or for half of the largest window (RFC 9293, 3.8.6.2.1).
        let room = mss.unwrap_or(0).min(ETHERNET_MSS).min(window / 2);
        self.senders[side].narrow_window =
            room.saturating_sub(TIMESTAMPS + 1).unbounded_shr(scale.unwrap_or(0).into());
    }

    /// How long neither side had sent anything. Zero unless the sequence numbers confirm that the capture missed nothing meanwhile.
    #[inline(always)]
    pub fn silence_before(&self, side: Side, segment: &Segment<'_>, link: &Link) -> Elapsed {
        let skips = |side: Side, seq: Seq| self.senders[side].next.is_some_and(|it| seq - it > 0);
        let latest = link.latest();
        let is_unknown = latest.frame == 0
            || skips(side, segment.seq)
            || (segment.flags.has(TcpFlags::ACK) && skips(side.peer(), segment.ack));
        if is_unknown { Elapsed::ZERO } else { segment.time - latest.time }
    }

    /// Takes a RST, before `link` has.
    pub fn reset(&self, side: Side, segment: &Segment<'_>, link: &mut Link) {
        if link.was_reset() {
            return;
        }
        let silence = self.silence_before(side, segment, link);
        let has_ack = segment.flags.has(TcpFlags::ACK);
        let answers = self.senders[side.peer()]
            .timed
            .filter(|timed| !has_ack || segment.ack - timed.end >= 0);
        link.health[side].trouble_mut().reset =
            Some(Reset { at: segment.moment(), ttl: segment.ttl, has_ack, silence, answers });
    }

    /// Takes the peer's acknowledgement of what `side` sent.
    #[inline(always)]
    fn acknowledge(&mut self, side: Side, ack: &Segment<'_>, link: &mut Link) {
        if link.health[side].trouble().is_some() || loss::is_selective(ack) {
            loss::acknowledge(side, ack, link);
        }
        let sender = &mut self.senders[side];
        sender.nagle.forget_ack();
        let is_answered = |it: &mut Sending| ack.ack - it.end >= 0 || it.kind == SegmentKind::Probe;
        let Some(timed) = sender.timed.take_if(is_answered) else { return };
        let health = &mut link.health[side];
        // A connection that is closed after a silence has not survived it.
        if link.hangup.is_none() {
            health.longest_silence = health.longest_silence.max(timed.silence);
        }
        let is_all = sender.next == Some(ack.ack);
        let size = if is_all { sender.largest.max(timed.size) } else { timed.size };
        health.largest_delivered =
            health.largest_delivered.max(size.min(sender.mss.unwrap_or(ETHERNET_MSS)));

        let taken = ack.time - timed.at.time;
        if sender.is_ambiguous || taken < Elapsed::ZERO {
            return;
        }
        let is_bare = ack.payload_len == 0 && !ack.flags.has(TcpFlags::FIN);
        let round_trip = &mut link.health[side.peer()].round_trip;
        match *round_trip {
            Some(least) if taken < least => *round_trip = Some(taken),
            Some(least) if is_bare && is_all => sender.nagle.acknowledged(&timed, taken - least),
            // In a capture without bare ACKs, the peer's next data would time its application.
            None if is_bare => *round_trip = Some(taken),
            _ => {}
        }
    }

    /// Reads what a segment sends. `is_repeat` says that reassembly has seen some of its payload before.
    #[inline(always)]
    pub fn read_payload(
        &mut self,
        side: Side,
        segment: &Segment<'_>,
        silence: Elapsed,
        is_repeat: bool,
        link: &mut Link,
    ) -> Option<TcpEvent> {
        let sender = &mut self.senders[side];
        let ahead = sender.next.map_or(0, |next| segment.seq - next);
        // One sequence number may be no more than a FIN.
        if ahead > 1 {
            loss::open_hole(side, segment, ahead.unsigned_abs(), link);
        }
        let kind = kind_of(side, segment, ahead, link)?;
        let [syn, fin] = [TcpFlags::SYN, TcpFlags::FIN].map(|it| u32::from(segment.flags.has(it)));
        let sending = Sending {
            kind,
            at: segment.moment(),
            end: segment.seq + segment.payload_len + syn + fin,
            size: u16::try_from(segment.payload_len).unwrap_or(u16::MAX),
            silence,
        };
        if kind == SegmentKind::Probe {
            sender.probe(side, segment.seq, sending, link);
            return None;
        }
        let health = &mut link.health[side];
        health.segments = health.segments.saturating_add(u32::from(segment.payload_len > 0));
        let is_new = sender.next.is_none_or(|next| sending.end - next > 0);
        if is_new || kind == SegmentKind::Syn {
            sender.next = Some(sending.end);
        }
        let is_resent = if is_repeat || (!is_new && segment.payload_len == 0) {
            // Bytes from before the capture's first have no earlier time.
            let last_data = Some(link.ends[side].last_data).filter(|&it| it != Time::default());
            let first = sender.timed.filter(|it| it.end - segment.seq > 0).unwrap_or(Sending {
                at: Moment { time: last_data.unwrap_or(segment.time), ..sending.at },
                silence: Elapsed::ZERO,
                ..sending
            });
            loss::repeat(side, segment.seq, sending, first, link);
            true
        } else {
            health.trouble().is_some() && loss::first_sighting(side, segment, link)
        };
        if is_resent {
            (sender.is_ambiguous, sender.largest) = (true, 0);
            let trouble = link.health[side].trouble_mut();
            trouble.retransmissions = trouble.retransmissions.saturating_add(1);
            trouble.last_retransmission = segment.time;
            return Some(TcpEvent::Retransmission { kind, size: segment.payload_len });
        }
        sender.largest = sender.largest.max(sending.size);
        if is_new && sender.timed.is_none() && !link.ends[side].got_through(sending.end) {
            (sender.timed, sender.is_ambiguous) = (Some(sending), ahead > 0);
            sender.nagle.send(side, &sending, link);
        }
        None
    }
}

impl Sender {
    #[cold]
    fn probe(&mut self, side: Side, seq: Seq, probe: Sending, link: &mut Link) {
        let probes = &mut link.health[side].probes;
        *probes = probes.saturating_add(1);
        match self.timed {
            Some(first) if first.kind == SegmentKind::Probe => {
                loss::repeat(side, seq, probe, first, link);
            }
            // A stack may limit how often it answers probes, so they measure no round trip.
            _ => (self.timed, self.is_ambiguous) = (Some(probe), true),
        }
    }
}

/// Why a segment needs an answer. Nothing for a bare ACK.
#[inline(always)]
fn kind_of(side: Side, segment: &Segment<'_>, ahead: i32, link: &Link) -> Option<SegmentKind> {
    let end = &link.ends[side];
    let repeats_last_byte = || end.acked == Some(segment.seq + 1) && end.goodbye.is_none();
    match segment.payload_len {
        _ if segment.flags.has(TcpFlags::SYN) => Some(SegmentKind::Syn),
        0 if segment.flags.has(TcpFlags::FIN) => Some(SegmentKind::Fin),
        0 => (ahead >= -1 && repeats_last_byte()).then_some(SegmentKind::Probe),
        1 if ahead == -1 && repeats_last_byte() => Some(SegmentKind::Probe),
        _ if ahead < 0 && window::is_shut(&link.health[side.peer()]) => Some(SegmentKind::Probe),
        _ => Some(SegmentKind::Data),
    }
}
