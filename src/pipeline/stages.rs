//! One connection through all its stages, and what time does to it.

use super::analysis::Below;
use super::analyzer::Analyzer;
use super::wiring::{FromTcp, Shared, Unwrapped, Upper};
use crate::limits::pipeline::{
    ABANDONED, EVIDENCE_WAIT, IDLE_WITH_KEEP_ALIVE, IDLE_WITHOUT_KEEP_ALIVE, STALL, UNPROVEN_IDLE,
};
use crate::model::{BySide, Elapsed, Goodbye, Hangup, IcmpError, Link, Segment, Side, Time};
use crate::mqtt::{Framer, Reading, Urgency};
use crate::sink::{Session, Traffic};
use crate::tcp::Connection;
use crate::transport::{Port, Transport};

/// How often a transport that waits for keys or for an answer is asked again.
const TRANSPORT_POLL: Elapsed = Elapsed::millis(200);
/// A connection that one side has closed is over after this long without a frame.
const HALF_CLOSED: Elapsed = Elapsed::seconds(2);

pub struct Stages {
    pub tcp: Connection,
    transport: Transport,
    upper: Upper,
}

impl Stages {
    pub fn new(session: Session, port: Port, reading: Reading) -> Self {
        let from_start = session.from_start;
        let framers = BySide([Framer::new(from_start), Framer::new(from_start)]);
        let upper = Upper {
            framers,
            pressed: BySide([Urgency::Open; 2]),
            reading,
            analyzer: Analyzer::new(session),
        };
        Self { tcp: Connection::default(), transport: Transport::new(port, from_start), upper }
    }

    #[inline]
    pub fn analyzer(&self) -> &Analyzer {
        &self.upper.analyzer
    }

    /// Starts to load what lies `depth` pointers away.
    #[inline(always)]
    pub fn prefetch(&self, depth: usize) {
        self.transport.prefetch(depth);
        self.upper.analyzer.prefetch(depth);
    }

    pub fn recognise(&mut self, shared: &mut Shared<'_>) {
        self.upper.analyzer.recognise(&mut shared.analysis);
    }

    #[inline]
    pub fn is_foreign(&self) -> bool {
        self.transport.is_foreign()
    }

    /// Whether it is a session whose TCP came up.
    pub fn is_proven(&self) -> bool {
        self.analyzer().is_recognised() && self.tcp.link().established
    }

    #[inline(always)]
    pub fn segment(&mut self, sender: Side, segment: &Segment<'_>, shared: &mut Shared<'_>) {
        let began_late = !self.analyzer().session().from_start;
        self.upper.analyzer.segment(sender, segment, self.tcp.link(), &mut shared.analysis);
        let retransmitted = self.tcp.take(
            sender,
            segment,
            &mut FromTcp { transport: &mut self.transport, upper: &mut self.upper, shared },
        );
        let traffic = Traffic {
            sender,
            time: segment.time,
            flags: segment.flags,
            ip_bytes: if segment.provenance().shows_network() { segment.ip_len } else { 0 },
            tcp_payload: segment.payload_len,
            retransmitted,
        };
        self.upper.analyzer.traffic(traffic, &mut shared.analysis);
        // The capture began with CONNECT, so the broker had said nothing yet.
        if began_late
            && self.analyzer().session().from_start
            && self.upper.framers[Side::Server].trust_start()
        {
            self.tcp.starts_as_acknowledged(Side::Server);
        }
    }

    /// Takes an ICMP error about a segment that `sender` sent.
    pub fn icmp(&mut self, sender: Side, error: &IcmpError, shared: &mut Shared<'_>) {
        let above = &mut FromTcp { transport: &mut self.transport, upper: &mut self.upper, shared };
        self.tcp.icmp(sender, error, above);
    }

    /// Whether it holds something that must be looked at soon.
    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.tcp.holds_segments()
            || self.tcp.link().hangup.is_some()
            || self.upper.framers.0.iter().any(Framer::holds_bytes)
            || self.transport.is_waiting()
            || self.analyzer().deadline().is_some()
    }

    /// When what it holds must be looked at.
    pub fn deadline(&self, now: Time, live: bool) -> Time {
        let or_never = |time: Option<Time>| time.unwrap_or(Time::NEVER);
        let next_step = |side| or_never(self.next_stall_step(side, live));
        next_step(Side::Client)
            .min(next_step(Side::Server))
            .min(or_never(self.tcp.deadline()))
            .min(or_never(self.transport.is_waiting().then_some(now + TRANSPORT_POLL)))
            .min(or_never(self.analyzer().deadline()))
            .min(or_never(self.half_closed_until()))
    }

    /// When a framer that gets no more bytes is next pressed.
    fn next_stall_step(&self, side: Side, live: bool) -> Option<Time> {
        let since = self.upper.framers[side].waiting_since()?;
        self.stall_steps(side, since, live).next().map(|(_, time)| time)
    }

    /// How hard such a framer is to be pressed `now`, if harder than it has been.
    fn due_stall_step(&self, side: Side, now: Time, live: bool) -> Option<Urgency> {
        let since = self.upper.framers[side].waiting_since()?;
        let due = self.stall_steps(side, since, live).filter(|&(_, time)| time <= now);
        due.map(|(urgency, _)| urgency).max()
    }

    /// The steps still to come for a framer that has had no bytes `since`: how hard it is pressed, and when.
    fn stall_steps(
        &self,
        side: Side,
        since: Time,
        live: bool,
    ) -> impl Iterator<Item = (Urgency, Time)> {
        // The sender has not paused if it cannot send, or if only the capture lacks what it sent next.
        let paused = !self.tcp.lacks_bytes(side) && !is_held_up(self.tcp.link(), side, since);
        let steps = [
            (Urgency::Paused, true, EVIDENCE_WAIT),
            (Urgency::Stalled, paused, STALL.of(live)),
            (Urgency::Abandoned, paused && live, ABANDONED.live),
        ];
        steps
            .into_iter()
            .filter(move |&(urgency, applies, _)| applies && urgency > self.upper.pressed[side])
            .map(move |(urgency, _, wait)| (urgency, since + wait))
    }

    fn half_closed_until(&self) -> Option<Time> {
        let link = self.tcp.link();
        (link.hangup.is_some() && !self.analyzer().has_ended() && !self.tcp.holds_segments())
            .then(|| link.latest().time + HALF_CLOSED + self.tcp.resend_wait())
    }

    /// When it has been idle for so long that it is let go.
    pub fn idle_until(&self, watched_since: Time) -> Time {
        let limit = match self.analyzer().session().keep_alive {
            _ if !self.is_proven() => UNPROVEN_IDLE,
            Some(seconds @ 1..) => {
                IDLE_WITH_KEEP_ALIVE.max(Elapsed::seconds(4 * i64::from(seconds)))
            }
            _ => IDLE_WITHOUT_KEEP_ALIVE,
        };
        self.tcp.link().latest().time.max(watched_since) + limit
    }

    fn analyzer_and_below(&mut self) -> (&mut Analyzer, Below<'_>) {
        let is_unread = |side| {
            self.tcp.lacks_bytes(side)
                || self.upper.framers[side].holds_bytes()
                || self.transport.is_waiting()
        };
        let unread = BySide(Side::BOTH.map(is_unread));
        (&mut self.upper.analyzer, Below { link: self.tcp.link(), unread })
    }

    fn above_tcp(
        &mut self,
        shared: &mut Shared<'_>,
        act: impl FnOnce(&mut Transport, &mut crate::transport::Context, &mut Unwrapped<'_, '_>),
    ) {
        FromTcp { transport: &mut self.transport, upper: &mut self.upper, shared }
            .through(self.tcp.link(), act);
    }

    /// Does what is due. Returns when to call again, or nothing if the connection is over.
    pub fn wake(&mut self, shared: &mut Shared<'_>) -> Option<Time> {
        let (now, live) = (shared.analysis.now, shared.analysis.live);
        self.tcp.wake(
            now,
            &mut FromTcp { transport: &mut self.transport, upper: &mut self.upper, shared },
        );
        self.above_tcp(shared, |transport, context, out| transport.wake(now, context, out));
        for side in Side::BOTH {
            if let Some(urgency) = self.due_stall_step(side, now, live) {
                self.above_tcp(shared, |_, _, out| out.press(side, urgency));
            }
        }
        let over = self.tcp.is_over() || self.half_closed_until().is_some_and(|time| time <= now);
        if over && !self.analyzer().has_ended() {
            return None;
        }
        let (analyzer, below) = self.analyzer_and_below();
        let routine = analyzer.tick(below, &mut shared.analysis);
        Some(routine.min(self.deadline(now, live)))
    }

    /// Passes on whatever is still held.
    fn flush(&mut self, shared: &mut Shared<'_>) {
        self.tcp.flush(&mut FromTcp {
            transport: &mut self.transport,
            upper: &mut self.upper,
            shared,
        });
        self.above_tcp(shared, |transport, context, out| transport.finish(context, out));
        let holds_bytes = BySide(self.upper.framers.0.each_ref().map(Framer::holds_bytes));
        for side in Side::BOTH.into_iter().filter(|&side| holds_bytes[side]) {
            let urgencies = self.last_urgencies(side, self.tcp.link(), shared.analysis.now);
            self.above_tcp(shared, |_, _, out| {
                urgencies.into_iter().flatten().for_each(|urgency| out.press(side, urgency))
            });
        }
    }

    /// What the end of the connection, or of the capture, says about the bytes that `side` left unfinished.
    fn last_urgencies(&self, side: Side, link: &Link, now: Time) -> [Option<Urgency>; 2] {
        let since = self.upper.framers[side].waiting_since().unwrap_or(now);
        let last = match link.hangup {
            _ if self.tcp.lacks_bytes(side) => Urgency::Interrupted,
            Some(_) if is_held_up(link, side, since) => Urgency::Dropped,
            // A sender that does not answer the hang-up may be behind a dead link.
            Some(hangup)
                if hangup.origin.time - since >= ABANDONED.live
                    && link.ends[side].last_frame >= hangup.origin.frame =>
            {
                Urgency::Finished
            }
            Some(hangup)
                if hangup.by == side
                    && hangup.how == Goodbye::Fin
                    && !self.analyzer().has_disconnected(side.peer())
                    && !may_answer_goodbye(link, &hangup) =>
            {
                Urgency::Finished
            }
            Some(_) => Urgency::Dropped,
            // The peer may have reset it unseen.
            None if link.provenance.shows_network() && !link.is_two_way() => Urgency::Interrupted,
            None if now - since >= ABANDONED.in_file && !is_held_up(link, side, since) => {
                Urgency::Finished
            }
            None => Urgency::Interrupted,
        };
        [(last == Urgency::Interrupted).then_some(Urgency::Paused), Some(last)]
    }

    /// Gives the verdict. `given_up` is why, if the connection is not over and neither is the capture.
    pub fn end(&mut self, given_up: Option<&str>, shared: &mut Shared<'_>) {
        self.flush(shared);
        if !self.is_foreign() || self.analyzer().is_open() {
            let (analyzer, below) = self.analyzer_and_below();
            analyzer.end(given_up, below, &mut shared.analysis);
        }
    }

    /// The last call, after [`end`](Self::end).
    pub fn release(&mut self, shared: &mut Shared<'_>) {
        if self.tcp.holds_segments() || self.upper.framers.0.iter().any(Framer::holds_bytes) {
            self.flush(shared);
        }
        let (analyzer, below) = self.analyzer_and_below();
        analyzer.release(below, &mut shared.analysis);
    }

    /// Says that a limit was reached.
    pub fn limit_reached(&mut self, message: &str, shared: &mut Shared<'_>) {
        let (analyzer, below) = self.analyzer_and_below();
        analyzer.limit_reached(message, below, &mut shared.analysis);
    }

    /// Lets go of what it holds, for lack of memory.
    pub fn shed(&mut self, shared: &mut Shared<'_>) {
        let before = self.charge();
        self.tcp.wake(
            Time::NEVER,
            &mut FromTcp { transport: &mut self.transport, upper: &mut self.upper, shared },
        );
        self.above_tcp(shared, |transport, context, out| {
            transport.finish(context, out);
            Side::BOTH.into_iter().for_each(|side| out.frame(side, Framer::shed));
            out.upper.analyzer.shed(out.analysis);
        });
        if self.charge() < before {
            self.limit_reached(
                "memory was short, so bytes held for this session were given up early",
                shared,
            );
        }
    }

    /// What it takes of the budget: the heap in use that traffic can make large.
    #[inline]
    pub fn charge(&self) -> usize {
        let framers: usize = self.upper.framers.0.iter().map(Framer::held_bytes).sum();
        self.tcp.held_bytes() + self.transport.held_bytes() + framers + self.analyzer().held_bytes()
    }
}

/// Whether the peer or the path kept `side` from sending more after `since`.
fn is_held_up(link: &Link, side: Side, since: Time) -> bool {
    let end = &link.ends[side];
    let is_unanswered =
        link.is_two_way() && end.has_bytes_in_flight() && end.goodbye != Some(Goodbye::Fin);
    // A sender that gave up at a shut window still sends what it had queued once the window opens.
    let was_shut = link.health[side.peer()].trouble().is_some_and(|trouble| {
        trouble.window.since.is_some()
            || (trouble.window.count > 0 && since - trouble.window.latest.until < STALL.in_file)
    });
    is_unanswered || was_shut
}

/// Whether its sender had heard more than the peer's captured bytes, such as a FIN that the capture shows later.
fn may_answer_goodbye(link: &Link, hangup: &Hangup) -> bool {
    let sent = link.ends[hangup.by.peer()].sent;
    !link.is_two_way() || sent.is_some_and(|sent| hangup.origin.heard - sent > 0)
}
