//! What the capture can prove about a connection. Every rule and verdict asks here.
//!
//! - Order comes from TCP's acknowledgement numbers, since timestamps may be skewed or stepped.
//! - A packet can be the reason for a hang-up only if the other side had received it.
//! - A silence counts only up to a later segment whose numbers confirm it.
//! - Taking frames or bytes out of a capture may lose findings, and never adds one above a note.

use crate::model::{BySide, Elapsed, Goodbye, Hangup, Link, Origin, Seq, Side, Time};

/// How far the timestamps of the two directions may disagree, as they do on a tap with two clocks.
pub const SKEW: Elapsed = Elapsed::millis(2200);
/// Without a keep-alive to judge by, a longer time without any frame is a step of the clock.
const LONGEST_SLEEP: Elapsed = Elapsed::seconds(24 * 3600);

/// The segments of a sender's stream that hold a packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The end of the segment that completed the packet before it.
    pub after: Seq,
    /// The end of the segment with its last byte.
    pub end: Seq,
}

impl Span {
    /// Whether an acknowledgement number covers any of it.
    pub fn is_reached_by(self, ack: Seq) -> bool {
        ack - self.end >= 0 || ack - self.after > 0
    }
}

/// How much of a connection the capture holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Each side's stream was read from its first byte.
    pub from_start: bool,
    /// Something that this side sent is missing or misread.
    lossy: BySide<bool>,
    /// A packet came after one that had acknowledged it.
    disordered: bool,
    /// It has segments without payload, so no display filter has taken out the bare ACKs and FINs.
    has_bare_segments: bool,
    /// How far each side's packets have acknowledged the other's stream.
    heard: BySide<Option<Seq>>,
    latest_segment: Option<Time>,
    /// The clock has run without a step since then.
    steady_since: Time,
}

impl Coverage {
    pub fn new(from_start: bool) -> Self {
        Self { from_start, steady_since: Time(i64::MIN), ..Self::default() }
    }

    /// Takes a segment. `resumed` is the end of the latest long time without any frame in the capture.
    pub fn segment(
        &mut self,
        time: Time,
        has_payload: bool,
        resumed: Time,
        keep_alive: impl Fn() -> Option<Elapsed>,
    ) {
        self.has_bare_segments |= !has_payload;
        let Some(before) = self.latest_segment.replace(time) else { return };
        // A device may be the only one in its capture, and sleep for as long as its keep-alive allows.
        let longest = || keep_alive().map_or(LONGEST_SLEEP, |period| period.percent(200));
        if before - time > SKEW || (before < resumed && time - before > longest()) {
            std::hint::cold_path();
            self.steady_since = time;
        }
    }

    /// Whether nothing has been lost so far.
    pub fn lacks_nothing(&self) -> bool {
        !self.lossy.0.contains(&true)
    }

    /// Takes a packet, to see whether it comes in the order that TCP's numbers give.
    pub fn packet(&mut self, sender: Side, origin: &Origin) {
        self.disordered |= self.heard[sender.peer()].is_some_and(|heard| heard - origin.sent >= 0);
        self.heard[sender] = Some(origin.heard);
    }

    /// Some packets of `side` will never be known.
    pub fn lose(&mut self, side: Side) {
        self.lossy[side] = true;
    }
}

/// What the capture proves about one connection, at one moment.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub link: &'a Link,
    pub coverage: &'a Coverage,
    /// Whether each side is known to have sent bytes that have not come out as packets yet.
    pub unread: BySide<bool>,
    /// Capture time.
    pub now: Time,
    /// The rules take it that the capture has missed nothing since the connection's latest segment.
    pub is_presumed: bool,
    /// Frames arrive as they happen, and someone is waiting.
    pub live: bool,
}

impl Evidence<'_> {
    /// Whether something that `side` sent is missing or misread.
    pub fn lacks_packets_of(&self, side: Side) -> bool {
        self.coverage.lossy[side]
    }

    /// Whether every packet that `side` ever sent has been read.
    pub fn has_all_packets_of(&self, side: Side) -> bool {
        self.coverage.from_start && !self.coverage.lossy[side]
    }

    /// Whether every packet of both sides since the capture began has been read, in order.
    pub fn is_unbroken(&self) -> bool {
        self.coverage.lacks_nothing()
            && !self.coverage.disordered
            && !self.unread.0.contains(&true)
            && self.link.is_two_way()
    }

    /// That, and the capture began before the connection did.
    pub fn is_whole(&self) -> bool {
        self.coverage.from_start && self.is_unbroken()
    }

    /// Whether a FIN or a bare ACK would be in the capture if it had been sent.
    pub fn shows_bare_segments(&self) -> bool {
        self.coverage.has_bare_segments && self.link.is_two_way() && self.shows_network()
    }

    /// Whether the IP and TCP headers were captured, and not made up for a log or the relay.
    pub fn shows_network(&self) -> bool {
        self.link.provenance.shows_network()
    }

    /// Whether the frames' times are real. A log may have none.
    pub fn has_times(&self) -> bool {
        self.link.provenance.has_times()
    }

    /// Whether the peer's TCP took everything that `sender` wrote up to `origin`.
    pub fn got_through(&self, sender: Side, origin: &Origin) -> bool {
        self.link.ends[sender].got_through(origin.sent)
    }

    /// Whether the side that hung up had by then received some of its peer's packet.
    pub fn had_received(&self, hangup: &Hangup, packet: Span) -> bool {
        let acked = self.link.ends[hangup.by.peer()].acked;
        packet.is_reached_by(hangup.origin.heard)
            // After a FIN its sender still acknowledges. After a reset it does not.
            || (hangup.how == Goodbye::Reset && acked.is_some_and(|it| packet.is_reached_by(it)))
    }

    /// Whether a hang-up's number shows that the capture lacks none of its sender's bytes before it.
    pub fn lacks_nothing_from_sender(&self, hangup: &Hangup) -> bool {
        self.reaches(hangup.by, hangup.origin.sent)
    }

    /// Whether the capture has the stream of `side` up to `seq`. One byte more may be no more than a FIN.
    fn reaches(&self, side: Side, seq: Seq) -> bool {
        self.link.ends[side].sent.is_none_or(|sent| seq - sent <= 1)
    }

    /// The time from `since` to `until`, leaving out whatever lies before a step of the clock.
    pub fn elapsed(&self, since: Time, until: Time) -> Elapsed {
        (until - since.max(self.coverage.steady_since)).max(Elapsed::ZERO)
    }

    /// The latest time up to which sequence numbers confirm that the capture has every packet.
    ///
    /// It is the connection's latest segment and not the capture's clock, since a capture may pause.
    pub fn confirmed_until(&self) -> Option<Time> {
        let is_sound = self.link.hangup.is_none_or(|it| {
            self.lacks_nothing_from_sender(&it) && self.reaches(it.by.peer(), it.origin.heard)
        });
        (self.is_unbroken() && is_sound)
            .then(|| if self.is_presumed { self.now } else { self.link.latest().time })
    }

    /// How long the capture proves that nothing but the packets read has been sent since `since`.
    pub fn watched_for(&self, since: Time) -> Elapsed {
        self.confirmed_until().map_or(Elapsed::ZERO, |until| self.elapsed(since, until))
    }
}
