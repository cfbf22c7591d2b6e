//! Follows a connection from its handshake to its end, and passes on the segments that come in order.

mod holes;

use super::consumer::Consumer;
use super::held::{Held, Piece};
use super::monitor::Monitor;
use crate::limits::tcp::WAIT_FOR_ANSWER_TO_FIN;
use crate::model::{
    BySide, Chunk, Elapsed, Gap, GapCause, Goodbye, Hangup, IcmpError, Link, Moment, Origin, Place,
    Segment, Seq, Side, TcpEvent, TcpFlags, TcpOptions,
};

/// No window is this large, so a segment this far from the rest belongs to another connection.
const FOREIGN_DISTANCE: u32 = 1 << 28;
/// A stack that never sets PSH has ended a write with a segment shorter than this.
const SHORT_SEGMENT: u32 = 512;
/// A SYN that repeats the first one later than this comes from a device that rebooted with the same numbers.
const SAME_HANDSHAKE: Elapsed = Elapsed::seconds(3);
/// No more bytes than this pass in the time by which a capture misplaces a SYN.
const FIRST_FLIGHT: i32 = 1 << 16;
/// The longest first retransmission timeout that stacks use. Each later one is twice the one before.
const FIRST_TIMEOUT: Elapsed = Elapsed::seconds(3);

/// One TCP connection.
#[derive(Default)]
pub struct Connection {
    link: Link,
    halves: BySide<Half>,
    monitor: Monitor,
}

#[derive(Default)]
struct Half {
    /// The first byte not yet passed on.
    next: Option<Seq>,
    /// The stream's first byte, if the handshake tells.
    start: Option<Seq>,
    /// Acknowledgements up to here are no longer waited for.
    waived: Option<Seq>,
    /// What the first segment acknowledged, in a stream that was joined late.
    first_heard: Seq,
    sets_push: bool,
    held: Option<Box<Held>>,
}

impl Half {
    /// Whether a SYN with this number after it is the stream's own. A capture may show it after the first bytes.
    fn may_start_at(&self, seq: Seq) -> bool {
        let is_just_before = |next| (0..FIRST_FLIGHT).contains(&(next - seq));
        self.start.map_or(self.next.is_some_and(is_just_before), |start| start == seq)
    }
}

impl Connection {
    pub fn link(&self) -> &Link {
        &self.link
    }

    /// Whether both sides have closed or one has reset, and all their bytes are passed on.
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        let goodbyes = self.link.ends.0.each_ref().map(|end| end.goodbye);
        // Where only one direction is cut, the peer's FIN arrives and acknowledges nothing.
        let is_resending =
            |side| self.link.health[side].trouble().is_some_and(|it| it.unanswered.is_some());
        self.link.hangup.is_some_and(|hangup| {
            !self.holds_segments()
                && (self.link.was_reset()
                    || (goodbyes.iter().all(Option::is_some) && !is_resending(hangup.by)))
        })
    }

    /// How long its next retransmission may take, while the first FIN is neither acknowledged nor given up for lost.
    pub fn resend_wait(&self) -> Elapsed {
        let link = &self.link;
        let is_unanswered = |fin: &Hangup| {
            !link.ends[fin.by].got_through(fin.origin.sent + 1) && link.ends[fin.by].acked.is_some()
        };
        let Some(fin) = link.hangup.filter(is_unanswered) else { return Elapsed::ZERO };
        let run = link.health[fin.by].trouble().and_then(|trouble| trouble.unanswered);
        match run.map_or(Elapsed::ZERO, |run| run.duration()) {
            so_far if so_far < WAIT_FOR_ANSWER_TO_FIN => so_far + FIRST_TIMEOUT,
            _ => Elapsed::ZERO,
        }
    }

    #[inline(always)]
    pub fn holds_segments(&self) -> bool {
        self.halves.0.iter().any(|half| half.held.is_some())
    }

    /// Whether a segment holds the next byte that is awaited from `side`.
    pub fn awaits(&self, side: Side, segment: &Segment<'_>) -> bool {
        let offset = self.halves[side].next.map(|next| (next - segment.seq).cast_unsigned());
        offset.is_some_and(|offset| offset < segment.payload_len)
    }

    /// Whether `side` is known to have sent bytes that are not passed on yet. One more may be only its FIN.
    pub fn lacks_bytes(&self, side: Side) -> bool {
        let (end, half) = (&self.link.ends[side], &self.halves[side]);
        half.held.is_some()
            || half.next.is_some_and(|next| {
                [end.sent, end.acked].into_iter().flatten().any(|seq| is_beyond(seq, next + 1))
            })
    }

    /// Says that `side` had sent nothing when its peer began, though the handshake was not captured.
    pub fn starts_as_acknowledged(&mut self, side: Side) {
        let first = self.link.ends[side].acked.map(|_| self.halves[side.peer()].first_heard);
        let half = &mut self.halves[side];
        half.next = half.next.or(first);
    }

    /// The heap in use.
    #[inline(always)]
    pub fn held_bytes(&self) -> usize {
        self.halves.0.iter().flat_map(|half| &half.held).map(|held| held.heap_size()).sum()
    }

    /// Whether this segment opens, or belongs to, a later connection between the same ports.
    #[inline(always)]
    pub fn is_superseded_by(&self, side: Side, segment: &Segment<'_>) -> bool {
        let half = &self.halves[side];
        let Some(next) = half.next else {
            return is_opening(segment) && self.link.established && side == Side::Client;
        };
        if !segment.flags.has(TcpFlags::SYN) {
            return segment.payload_len > 0
                && (segment.seq - next).unsigned_abs() > FOREIGN_DISTANCE;
        }
        let starts_over = is_opening(segment)
            && self.link.established
            && (self.link.hangup.is_some()
                || (half.start != Some(next)
                    && segment.time - self.link.ends[side].last_data > SAME_HANDSHAKE));
        // A server may pick new numbers for each SYN-ACK of one handshake.
        let renumbered =
            !half.may_start_at(segment.seq + 1) && (side == Side::Client || self.link.established);
        starts_over || renumbered
    }

    /// Takes a segment that `side` sent. Returns how much of its payload was seen before.
    ///
    /// This is header prediction, done by the compiler. Each side has copies of `process` for an expected segment,
    /// without the tests whose outcome is known.
    #[inline(always)]
    pub fn take(&mut self, side: Side, segment: &Segment<'_>, consumer: &mut impl Consumer) -> u32 {
        match side {
            Side::Client => self.take_from::<true>(segment, consumer),
            Side::Server => self.take_from::<false>(segment, consumer),
        }
    }

    #[inline(never)]
    fn take_from<const IS_CLIENT: bool>(
        &mut self,
        segment: &Segment<'_>,
        consumer: &mut impl Consumer,
    ) -> u32 {
        let side = if IS_CLIENT { Side::Client } else { Side::Server };
        match segment.payload_len {
            _ if !self.expects(side, segment) => self.process_any(side, segment, consumer),
            0 => self.process(side, segment, consumer),
            _ => self.process(side, segment, consumer),
        }
    }

    /// Whether a segment is plain, and the next of a connection that has had no trouble.
    #[inline(always)]
    fn expects(&self, side: Side, segment: &Segment<'_>) -> bool {
        segment.flags.0 & !TcpFlags::PSH.0 == TcpFlags::ACK.0
            && matches!(segment.options, TcpOptions::None)
            && !self.monitor.is_narrow(side, segment)
            && segment.payload.len() == segment.payload_len as usize
            && self.link.established
            && self.halves[side].held.is_none()
            && self.halves[side.peer()].held.is_none()
            && self.link.health[side].trouble().is_none()
            && self.link.health[side.peer()].trouble().is_none()
            && matches!(self.halves[side].next, Some(next) if next == segment.seq)
            && matches!(self.monitor.next(side), Some(next) if next == segment.seq)
            && matches!(self.halves[side.peer()].next, Some(next) if !is_beyond(segment.ack, next))
    }

    #[inline(never)]
    fn process_any(
        &mut self,
        side: Side,
        segment: &Segment<'_>,
        consumer: &mut impl Consumer,
    ) -> u32 {
        self.process(side, segment, consumer)
    }

    #[inline(always)]
    fn process(&mut self, side: Side, segment: &Segment<'_>, consumer: &mut impl Consumer) -> u32 {
        self.link.provenance = segment.provenance();
        if segment.flags.has(TcpFlags::RST) {
            self.reset(side, segment);
            return 0;
        }
        // Made-up headers say nothing of the connection's health.
        let (is_real, mut silence) = (self.link.provenance.shows_network(), Elapsed::ZERO);
        if is_real {
            silence = self.monitor.silence_before(side, segment, &self.link);
            if let Some(event) = self.monitor.read_header(side, segment, &mut self.link) {
                consumer.event(side, segment.moment(), event);
            }
        }
        let repeated = self.reassemble(side, segment, consumer);
        if is_real
            && let Some(event) =
                self.monitor.read_payload(side, segment, silence, repeated > 0, &mut self.link)
        {
            consumer.event(side, segment.moment(), event);
        }
        repeated
    }

    /// Takes an ICMP error about a segment that `sender` sent.
    pub fn icmp(&mut self, sender: Side, error: &IcmpError, consumer: &mut impl Consumer) {
        self.link.health[sender].trouble_mut().icmp = Some(*error);
        let at = Moment { frame: error.frame, time: error.time };
        consumer.event(sender, at, TcpEvent::Icmp(*error));
    }

    #[inline(always)]
    fn reassemble(
        &mut self,
        side: Side,
        segment: &Segment<'_>,
        consumer: &mut impl Consumer,
    ) -> u32 {
        let flags = segment.flags;
        let seq = segment.seq + u32::from(flags.has(TcpFlags::SYN));
        let end = &mut self.link.ends[side];
        (end.last_frame, end.last_time) = (segment.frame, segment.time);
        if flags.has(TcpFlags::SYN) || !self.link.established {
            self.shake_hands(side, segment, seq);
        }
        if flags.has(TcpFlags::ACK) {
            self.acknowledge(side.peer(), segment.ack, consumer);
        }
        if segment.payload_len == 0 && !flags.has(TcpFlags::FIN) {
            // Even a bare ACK shows how much its sender has sent.
            if self.halves[side].next.is_some_and(|next| is_beyond(seq, next + 1)) {
                self.link.ends[side].sent = Some(seq);
            }
            return 0;
        }

        let origin = self.origin(side, segment, seq + segment.payload_len);
        let half = &mut self.halves[side];
        half.sets_push |= flags.has(TcpFlags::PSH);
        let piece = Piece {
            seq,
            len: segment.payload_len,
            bytes: segment.payload,
            origin,
            ends_write: flags.has(TcpFlags::PSH)
                || (!half.sets_push && segment.payload_len < SHORT_SEGMENT),
            fin: flags.has(TcpFlags::FIN),
        };
        piece.len - self.receive(side, &piece, consumer)
    }

    #[inline(always)]
    fn origin(&self, side: Side, segment: &Segment<'_>, sent: Seq) -> Origin {
        let heard =
            if segment.flags.has(TcpFlags::ACK) { segment.ack } else { self.last_heard_by(side) };
        Origin { frame: segment.frame, time: segment.time, sent, heard }
    }

    /// The latest acknowledgement from `side`. Without one, a number before all that its peer has sent.
    #[cold]
    fn last_heard_by(&self, side: Side) -> Seq {
        let (end, half) = (&self.link.ends[side.peer()], &self.halves[side.peer()]);
        let long_ago = half.next.unwrap_or_default() + FOREIGN_DISTANCE.wrapping_neg();
        end.acked.or(half.start).unwrap_or(long_ago)
    }

    #[cold]
    fn shake_hands(&mut self, side: Side, segment: &Segment<'_>, seq: Seq) {
        let (syn, ack) = (segment.flags.has(TcpFlags::SYN), segment.flags.has(TcpFlags::ACK));
        let begin = |half: &mut Half, start| (half.start, half.next) = (Some(start), Some(start));
        if syn && !self.halves[side].may_start_at(seq) {
            begin(&mut self.halves[side], seq);
        }
        // The rest of the handshake tells where a stream starts whose own SYN was missed.
        let completes = syn || self.halves[side].start == Some(seq);
        if ack && completes && self.halves[side.peer()].next.is_none() {
            begin(&mut self.halves[side.peer()], segment.ack);
        }
        self.link.established |= !syn;
    }

    #[cold]
    fn reset(&mut self, side: Side, segment: &Segment<'_>) {
        if self.halves[side]
            .next
            .is_none_or(|next| (segment.seq - next).unsigned_abs() < FOREIGN_DISTANCE)
        {
            if self.link.provenance.shows_network() {
                self.monitor.reset(side, segment, &mut self.link);
            }
            self.hang_up(side, Goodbye::Reset, self.origin(side, segment, segment.seq));
        }
        let end = &mut self.link.ends[side];
        (end.last_frame, end.last_time) = (segment.frame, segment.time);
    }

    fn hang_up(&mut self, by: Side, how: Goodbye, origin: Origin) {
        self.link.hangup.get_or_insert(Hangup { by, how, origin });
        let goodbye = &mut self.link.ends[by].goodbye;
        *goodbye = if how == Goodbye::Reset { Some(how) } else { goodbye.or(Some(how)) };
    }

    #[inline(always)]
    fn acknowledge(&mut self, sender: Side, ack: Seq, consumer: &mut impl Consumer) {
        let acked = self.link.ends[sender].acked;
        if acked.is_none_or(|acked| ack - acked > 0) {
            self.link.ends[sender].acked = Some(ack);
            // Nothing waits for a sender that has no frame yet, though its frames may come later.
            let is_unseen = |next| is_beyond(ack, next) && !self.link.ends[sender].is_seen();
            if acked.is_some() && self.halves[sender].next.is_none_or(is_unseen) {
                consumer.unseen(sender, &self.link);
            }
        }
    }

    /// Returns how much of the piece is new.
    #[inline(always)]
    fn receive(&mut self, side: Side, piece: &Piece<&[u8]>, consumer: &mut impl Consumer) -> u32 {
        let next = match self.halves[side].next {
            Some(next) => next,
            None => self.anchor(side, piece.seq, piece.origin, consumer),
        };
        let old = (next - piece.seq).max(0).unsigned_abs();
        if old > piece.len || (old == piece.len && !piece.fin) {
            return 0;
        }
        let piece = piece.part(old, piece.len - old);
        let end = &mut self.link.ends[side];
        if piece.len > 0 && end.sent.is_none_or(|sent| piece.end() - sent > 0) {
            (end.sent, end.last_data) = (Some(piece.end()), piece.origin.time);
        }
        if piece.seq == next
            && !self.holds_segments()
            && !self.is_ahead_of_peer(side, &piece.origin)
        {
            self.pass_on(side, &piece, consumer);
            piece.len
        } else {
            self.hold(side, piece, consumer)
        }
    }

    #[cold]
    fn anchor(
        &mut self,
        side: Side,
        seq: Seq,
        origin: Origin,
        consumer: &mut impl Consumer,
    ) -> Seq {
        let peer = &self.halves[side.peer()];
        // Bytes that the peer's first segment had not heard of may hold the answer to it.
        let may_lack_answer = peer.next.is_some_and(|next| origin.heard - next >= 0)
            && is_beyond(seq, peer.first_heard);
        if peer.start.is_some() || may_lack_answer {
            consumer.gap(side, Gap { len: None, cause: GapCause::Missed, origin }, &self.link);
        }
        self.halves[side].first_heard = origin.heard;
        *self.halves[side].next.insert(seq)
    }

    /// Whether a segment acknowledges bytes that are not yet passed on, and are worth waiting for.
    #[inline(always)]
    fn is_ahead_of_peer(&self, side: Side, origin: &Origin) -> bool {
        let peer = &self.halves[side.peer()];
        let is_past = |seq| is_beyond(origin.heard, seq);
        peer.next.is_some_and(is_past)
            && peer.waived.is_none_or(is_past)
            && self.link.ends[side.peer()].is_seen()
    }

    #[inline(always)]
    fn pass_on(&mut self, side: Side, piece: &Piece<&[u8]>, consumer: &mut impl Consumer) {
        self.halves[side].next = Some(piece.end() + u32::from(piece.fin));
        let cut = piece.len - piece.bytes.len() as u32;
        if !piece.bytes.is_empty() {
            let chunk = Chunk {
                bytes: piece.bytes,
                origin: piece.origin,
                ends_write: piece.ends_write && cut == 0,
                place: Some(Place::plain(piece.seq + piece.bytes.len() as u32)),
            };
            consumer.data(side, chunk, &self.link);
        }
        if cut > 0 {
            consumer.gap(
                side,
                Gap { len: Some(cut), cause: GapCause::Cut, origin: piece.origin },
                &self.link,
            );
        }
        if piece.fin {
            self.hang_up(side, Goodbye::Fin, piece.origin);
        }
    }
}

/// Whether `seq` is later than `other`, and of the same connection.
#[inline(always)]
fn is_beyond(seq: Seq, other: Seq) -> bool {
    (1..FOREIGN_DISTANCE.cast_signed()).contains(&(seq - other))
}

/// Whether a segment is a SYN without ACK.
fn is_opening(segment: &Segment<'_>) -> bool {
    segment.flags.has(TcpFlags::SYN) && !segment.flags.has(TcpFlags::ACK)
}
