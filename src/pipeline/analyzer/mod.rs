//! Takes what one connection's layers yield through its state, the fleet and the rules, to the sink.

mod packets;
mod records;
mod rules;

use super::analysis::{Analysis, Below};
use super::reporter::{Early, Reporter};
use crate::connection::{Connection, Coverage, Data};
use crate::fleet::{Closing, Member};
use crate::limits::connection::HELD_RECORDS;
use crate::limits::pipeline::{LONGEST_REST, TICK};
use crate::model::{
    BySide, Elapsed, Gap, Goodbye, Link, Moment, Notice, NoticeKind, Origin, Overhead, Segment,
    Side, TcpEvent, Time, Wrapping, prefetch,
};
use crate::rules::{Input, Raised, RuleStates};
use crate::sink::{End, Event, Session, Traffic};

/// A TLS alert.
const DECODE_ERROR: u8 = 50;

pub struct Analyzer {
    reporter: Reporter,
    coverage: Coverage,
    /// Connections that never turn out to be MQTT need none.
    state: Option<Box<State>>,
    /// Nor does a sink without findings need this. Apart, each is under 1 kB, which `malloc` serves from a cache.
    judgement: Option<Box<Judgement>>,
    has_ended: bool,
    /// No rule has asked for a tick before then.
    rests_until: Time,
}

/// What the rules keep.
#[derive(Default)]
struct Judgement {
    rules: RuleStates,
    raised: Raised,
}

#[derive(Default)]
struct State {
    connection: Connection,
    member: Member,
}

/// Out of line, so that each use of a state that is made on demand is a test and not a call.
#[cold]
#[inline(never)]
fn boxed<T: Default>() -> Box<T> {
    Box::default()
}

impl Analyzer {
    /// `session` has number 0 until it is recognised.
    pub fn new(session: Session) -> Self {
        let coverage = Coverage::new(session.from_start);
        Self {
            reporter: Reporter::new(session),
            coverage,
            state: None,
            judgement: None,
            has_ended: false,
            rests_until: Time(i64::MIN),
        }
    }

    pub fn session(&self) -> &Session {
        &self.reporter.session
    }

    fn connection(&self) -> Option<&Connection> {
        self.state.as_deref().map(|state| &state.connection)
    }

    /// Starts to load what lies `depth` pointers away.
    #[inline(always)]
    pub fn prefetch(&self, depth: usize) {
        if depth == 1 {
            self.state.as_deref().into_iter().for_each(prefetch);
            self.judgement.as_deref().into_iter().for_each(prefetch);
            self.session().wrapping.as_deref().into_iter().for_each(prefetch);
        } else if self.session().wrapping.is_some()
            && let Some(inference) = self.connection().and_then(|it| it.inference.as_deref())
        {
            if depth == 2 { prefetch(inference) } else { inference.prefetch_records() }
        }
    }

    pub fn is_recognised(&self) -> bool {
        self.reporter.is_recognised()
    }

    /// Whether the sink has heard of it.
    pub fn is_open(&self) -> bool {
        self.reporter.is_open()
    }

    /// Whether the broker has accepted the client.
    pub fn is_accepted(&self) -> bool {
        self.connection().is_some_and(|it| it.handshake.is_accepted())
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// Whether `side` has said that it is leaving, so that its peer need not finish anything.
    pub fn has_disconnected(&self, side: Side) -> bool {
        self.connection().is_some_and(|it| it.handshake.disconnects[side].is_some())
    }

    /// Makes it a session.
    pub fn recognise(&mut self, analysis: &mut Analysis<'_>) {
        if !self.is_recognised() {
            self.reporter.session.number = analysis.fleet.next_number();
        }
    }

    /// The capture lacks the TCP handshake, and holds the connection from its first byte all the same.
    pub fn starts_here(&mut self) {
        (self.coverage.from_start, self.reporter.session.from_start) = (true, true);
    }

    pub fn wrapping(&mut self, wrapping: &Wrapping) {
        let session = &mut self.reporter.session;
        if let Some(client) = wrapping.proxied_client {
            session.proxy.get_or_insert_with(|| Box::new(session.client));
            session.client = client;
        }
        session.wrapping = Some(Box::new(wrapping.clone()));
    }

    /// Is told of a segment before its bytes are read.
    #[inline(always)]
    pub fn segment(
        &mut self,
        sender: Side,
        segment: &Segment<'_>,
        link: &Link,
        analysis: &mut Analysis<'_>,
    ) {
        let keep_alive = || self.reporter.session.keep_alive_period();
        self.coverage.segment(
            segment.time,
            segment.payload_len > 0,
            analysis.watched_since,
            keep_alive,
        );
        if analysis.needs.findings
            && self.is_recognised()
            && let Some(data) = Data::of(sender, segment, link)
        {
            self.show(Input::Data(&data), Below { link, unread: BySide::default() }, analysis);
        }
    }

    /// Is told that the client's next bytes end a write.
    pub fn client_write_ends(&mut self) {
        let handshake = &mut self.state.get_or_insert_with(boxed).connection.handshake;
        if handshake.connect.is_none() {
            handshake.connect_writes = handshake.connect_writes.saturating_add(1);
        }
    }

    #[inline(always)]
    pub fn traffic(&mut self, traffic: Traffic, analysis: &mut Analysis<'_>) {
        self.reporter.session.ip_bytes += u64::from(traffic.ip_bytes);
        if analysis.needs.traffic {
            self.reporter.tell(Early::Traffic(traffic), analysis.sink);
        }
    }

    pub fn tcp_event(
        &mut self,
        sender: Side,
        at: Moment,
        event: TcpEvent,
        analysis: &mut Analysis<'_>,
    ) {
        match self.inference().filter(|it| it.deadline().is_some()) {
            Some(it) if it.tcp_events.len() < HELD_RECORDS => {
                it.tcp_events.push_back((sender, at, event))
            }
            _ => self.reporter.tell(Early::Tcp(sender, at, Box::new(event)), analysis.sink),
        }
    }

    pub fn overhead(
        &mut self,
        sender: Side,
        kind: Overhead,
        bytes: u32,
        link: &Link,
        analysis: &mut Analysis<'_>,
    ) {
        self.reporter.tell(Early::Overhead(sender, kind, bytes, link.latest().time), analysis.sink);
    }

    pub fn notice(&mut self, notice: Notice, below: Below<'_>, analysis: &mut Analysis<'_>) {
        use NoticeKind::*;
        // OpenSSL answers a FIN that comes without a goodbye with `decode_error`, which causes nothing.
        let answers_hangup = notice.alert == Some(DECODE_ERROR)
            && below.link.hangup.is_some_and(|it| it.by != notice.sender);
        if matches!(notice.kind, Step | Goodbye) || answers_hangup {
            return self.reporter.tell(Early::Notice(Box::new(notice)), analysis.sink);
        }
        if matches!(notice.kind, TlsAlert | TunnelRefused | UpgradeRefused | WebSocketBroken) {
            let failure = Box::new((notice.origin, notice.text.clone()));
            self.state.get_or_insert_with(boxed).connection.layer_failure = Some(failure);
        }
        self.show(Input::Notice(&notice), below, analysis);
        // After these no packet is to be expected. The others can wait for the session to have a client id.
        let is_final = matches!(
            notice.kind,
            TlsAlert | TlsKeyMissing | TlsKeyWrong | TlsUnreadable | UpgradeRefused
        );
        if self.is_open() || is_final {
            self.tell_unless_awaiting(below, analysis);
        }
    }

    pub fn gap(&mut self, sender: Side, gap: Gap, below: Below<'_>, analysis: &mut Analysis<'_>) {
        self.lose_track(sender, analysis);
        self.reporter.tell(Early::Gap(sender, gap), analysis.sink);
        self.show(Input::Gap(sender, &gap), below, analysis);
        if self.is_open() {
            self.tell_unless_awaiting(below, analysis);
        }
    }

    pub fn skipped(
        &mut self,
        sender: Side,
        origin: Origin,
        bytes: usize,
        analysis: &mut Analysis<'_>,
    ) {
        self.lose_packets(sender, analysis);
        self.reporter.tell(Early::Skipped(sender, origin, bytes), analysis.sink);
    }

    /// The capture lacks some of what `side` sent, and even when it did.
    pub fn lose_track(&mut self, side: Side, analysis: &mut Analysis<'_>) {
        if let Some(state) = self.state.as_mut().filter(|_| side == Side::Client) {
            state.connection.activity.client_spoke = None;
        }
        self.lose_packets(side, analysis);
    }

    /// Some packets of `side` will never be known, so rules about absent packets go quiet.
    fn lose_packets(&mut self, side: Side, analysis: &mut Analysis<'_>) {
        self.coverage.lose(side);
        if let Some(state) = &mut self.state {
            state.connection.activity.lose_packets(side);
            analysis.fleet.lose_packets(&self.reporter.session);
        }
    }

    /// Says what a bound has cost this connection.
    #[cold]
    pub fn limit_reached(&mut self, cost: &str, below: Below<'_>, analysis: &mut Analysis<'_>) {
        self.run_rules(below, analysis, |_, _, _, cx| crate::rules::limit_reached(cost, cx));
    }

    /// Forgets what it can, for lack of memory.
    pub fn shed(&mut self, analysis: &mut Analysis<'_>) {
        if let Some(state) = self.state.as_mut().filter(|it| it.connection.held_bytes() > 0) {
            state.connection.shed();
            Side::BOTH.into_iter().for_each(|side| self.lose_packets(side, analysis));
        }
    }

    pub fn held_bytes(&self) -> usize {
        self.connection().map_or(0, Connection::held_bytes)
    }

    /// When held findings or records must be told.
    pub fn deadline(&self) -> Option<Time> {
        self.reporter
            .deadline()
            .into_iter()
            .chain(self.record_deadline())
            .min()
            .filter(|_| self.is_recognised())
    }

    /// How soon after any segment [`tick`](Self::tick) should be called.
    pub fn tick_interval(&self) -> Elapsed {
        self.session().keep_alive_period().map_or(TICK, |period| period.min(TICK))
    }

    /// Whether its next tick can be put off, because the client is busy and nothing is awaited or wrong.
    #[inline(always)]
    pub fn is_at_rest(&self, link: &Link, analysis: &Analysis<'_>) -> bool {
        let interval = self.tick_interval();
        analysis.now + interval <= self.rests_until
            && analysis.now - link.ends[Side::Client].last_data < interval
            && link.health.0.iter().all(|health| health.trouble().is_none())
            && self.connection().is_some_and(Connection::is_at_rest)
            && analysis.fleet.deliveries.subscriber(self.session().slot).is_none()
            && !analysis.live
    }

    /// Tells what has waited long enough, and looks for what should have happened. Returns when to call again.
    pub fn tick(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) -> Time {
        let (mut next, was_waiting) = (Time::NEVER, !self.reporter.held.is_empty());
        if self.record_deadline().is_some_and(|due| due <= analysis.now) {
            self.settle_records(below, analysis);
        }
        if self.is_recognised() && !self.has_ended {
            next = self.show(Input::Tick, below, analysis);
            let connection = &mut self.state.get_or_insert_with(boxed).connection;
            next = next.min(connection.forget_old_requests(analysis.now));
            self.rests_until = next.min(analysis.now + LONGEST_REST);
        }
        if self.reporter.deadline().is_some_and(|due| !was_waiting || due <= analysis.now) {
            self.tell_findings(below, analysis);
        }
        next
    }

    /// Gives the verdict. `given_up` is why, if the connection is not over and neither is the capture.
    pub fn end(&mut self, given_up: Option<&str>, below: Below<'_>, analysis: &mut Analysis<'_>) {
        if std::mem::replace(&mut self.has_ended, true) || !self.is_recognised() {
            return;
        }
        self.settle_records(below, analysis);
        let (session, evidence) =
            (&self.reporter.session, below.evidence(&self.coverage, analysis));
        let connection = &self.state.get_or_insert_with(boxed).connection;
        analysis.tracer.iter_mut().for_each(|tracer| tracer.end(session, &evidence));
        let successor = analysis.fleet.successor_of(session).copied();
        let rival = connection
            .inference
            .as_ref()
            .and_then(|it| analysis.fleet.arrivals.leave(session, it, &evidence));
        let mut ending = Closing { session, connection, evidence, successor, rival }.ending();
        if let Some(why) = given_up.filter(|_| ending.end == End::Open) {
            why.clone_into(&mut ending.reason);
        }
        // A broker may refuse by closing, and an earlier connection then keeps the client id.
        let was_dropped = connection.handshake.connack.is_none()
            && ending.hung_up == Some(Side::Server)
            && !evidence.lacks_packets_of(Side::Server);
        self.show(Input::Close(&ending), below, analysis);
        self.leave_fleet(was_dropped, analysis);
        self.tell_findings(below, analysis);
        analysis.sink.event(&self.reporter.session, Event::Ended(&ending));
        // No byte can follow two FINs. Freed now, the memory serves the next connection while it is in the cache.
        if below.link.ends.0.iter().all(|end| end.goodbye == Some(Goodbye::Fin)) {
            (self.state, self.judgement) = (None, None);
        }
    }

    /// The last call.
    pub fn release(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) {
        if self.is_open() {
            self.settle_records(below, analysis);
            self.tell_findings(below, analysis);
            // Packets may have come after its end.
            self.leave_fleet(false, analysis);
            analysis.sink.event(&self.reporter.session, Event::Released);
        }
    }

    fn leave_fleet(&mut self, was_dropped: bool, analysis: &mut Analysis<'_>) {
        if let Some(state) = &mut self.state {
            analysis.fleet.leave(&mut state.member, &self.reporter.session, was_dropped);
        }
    }

    fn tell_findings(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) {
        self.reporter.tell_findings(None, &below.evidence(&self.coverage, analysis), analysis.sink);
    }

    fn tell_unless_awaiting(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) {
        self.reporter
            .tell_unless_awaiting(&below.evidence(&self.coverage, analysis), analysis.sink);
    }
}
