//! One connection's side of the analysis, from its first frame to its release.

use super::deliveries::Review;
use super::dialogue::{Coverage, Dialogue};
use super::liveness::{self, ANSWER_PATIENCE, CLOSE_PATIENCE};
use super::reporter::{Early, Reporter};
use super::verdict::Evidence;
use super::{End, Event, Scene, Session, Sink, Traffic, aftermath, layers};
use crate::model::{Elapsed, Gap, Notice, Origin, Overhead, Side, Time, Wrapping};
use crate::mqtt::{Cause, Diagnosis, Framed, Mistake, PLAIN_PORT, PacketType};
use crate::rules::{Check, Finding};

pub struct Conversation {
    reporter: Reporter,
    coverage: Coverage,
    /// From the first packet on.
    dialogue: Option<Box<Dialogue>>,
    ip_bytes: u64,
    layer_failure: Option<Box<(Origin, String)>>,
    ended: bool,
}

impl Conversation {
    /// `session` has number 0 until it is recognised.
    pub fn new(session: Session) -> Self {
        let coverage = Coverage { from_start: session.from_start, ..Coverage::default() };
        Self {
            reporter: Reporter::new(session),
            coverage,
            dialogue: None,
            ip_bytes: 0,
            layer_failure: None,
            ended: false,
        }
    }

    pub fn session(&self) -> &Session {
        &self.reporter.session
    }

    /// Starts to load what the next packet will need.
    #[inline]
    pub fn prefetch(&self) {
        self.dialogue.as_deref().into_iter().for_each(crate::model::prefetch);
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
        self.dialogue.as_ref().is_some_and(|dialogue| dialogue.handshake.is_accepted())
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether `side` has said that it is leaving, so that its peer need not finish anything.
    pub fn has_said_goodbye(&self, side: Side) -> bool {
        self.dialogue.as_ref().is_some_and(|dialogue| dialogue.handshake.farewells[side].is_some())
    }

    /// Makes it a session.
    #[inline]
    pub fn recognise(&mut self, scene: &mut Scene<'_>) {
        if !self.is_recognised() {
            self.reporter.session.number = scene.fleet.next_number();
        }
    }

    /// The capture lacks the TCP handshake, and holds the conversation from its first byte all the same.
    pub fn starts_here(&mut self) {
        self.coverage.from_start = true;
        self.reporter.session.from_start = true;
    }

    pub fn wrapping(&mut self, wrapping: &Wrapping) {
        let session = &mut self.reporter.session;
        session.client = wrapping.proxied_client.unwrap_or(session.client);
        session.wrapping = Some(Box::new(wrapping.clone()));
    }

    #[inline]
    pub fn traffic(&mut self, traffic: Traffic, sink: &mut dyn Sink) {
        self.ip_bytes += u64::from(traffic.ip_bytes);
        self.reporter.tell(Early::Traffic(traffic), sink);
    }

    pub fn overhead(&mut self, sender: Side, kind: Overhead, bytes: u32, scene: &mut Scene<'_>) {
        self.reporter
            .tell(Early::Overhead(sender, kind, bytes, scene.link.latest().time), scene.sink);
    }

    pub fn notice(&mut self, notice: Notice, scene: &mut Scene<'_>) {
        let finding = layers::of_notice(&notice);
        if layers::is_failure(&notice) {
            self.layer_failure = Some(Box::new((notice.origin, notice.text.clone())));
        }
        match finding {
            Some(finding) => {
                self.reporter.raise_once(finding);
                // Credentials come before CONNECT, and can wait for the session to have a name.
                if self.is_open() || layers::ends_hope(&notice) {
                    self.reporter.tell_unless_awaiting(scene.link, scene.sink);
                }
            }
            None => self.reporter.tell(Early::Notice(Box::new(notice)), scene.sink),
        }
    }

    /// Takes a packet. `peer_undecided` says that the peer's framer holds bytes.
    #[inline]
    pub fn packet(
        &mut self,
        sender: Side,
        framed: &Framed<'_>,
        peer_undecided: bool,
        scene: &mut Scene<'_>,
    ) {
        if self.dialogue.is_none() {
            self.recognise(scene);
            if framed.packet.kind == PacketType::Connect
                && sender == Side::Client
                && self.coverage.is_unbroken()
            {
                self.starts_here();
            }
        }
        self.reporter.session.version = framed.version;
        let dialogue = self.dialogue.get_or_insert_default();
        dialogue.packet(sender, framed, self.coverage, peer_undecided, &mut self.reporter, scene);
    }

    pub fn diagnosis(&mut self, sender: Side, diagnosis: Diagnosis, scene: &mut Scene<'_>) {
        self.recognise(scene);
        let wrong_protocol = Check::Bytes(Cause::Mistake(Mistake::WrongProtocol));
        let told =
            |check| Side::BOTH.into_iter().any(|side| self.reporter.has_raised(check, Some(side)));
        // A listener's answer to another protocol is no fault, and a live stall is reported before it is final.
        if told(wrong_protocol)
            || (diagnosis.cause == Cause::Mistake(Mistake::Unfinished)
                && told(Check::Bytes(diagnosis.cause)))
        {
            return;
        }
        if layers::muddles_stream(&diagnosis) {
            self.lose_packets(sender, scene);
        }
        let in_tls = self.session().wrapping.as_ref().is_some_and(|it| it.tls.is_some());
        // Only MQTT's own port says that the listener is a plain one.
        if sender == Side::Client
            && self.session().server.port() != PLAIN_PORT
            && layers::awaits_answer(&diagnosis, in_tls, scene.link, scene.now)
        {
            return;
        }
        // What a text frame holds is foreign for that one reason.
        if diagnosis.cause == Cause::Mistake(Mistake::StrayBytes)
            && self.reporter.has_raised(Check::TextFrame, Some(sender))
        {
            return;
        }
        self.reporter.make_room(scene.link, scene.sink);
        self.reporter.raise_cited(Finding::of_diagnosis(Some(sender), diagnosis));
    }

    pub fn gap(&mut self, sender: Side, gap: Gap, scene: &mut Scene<'_>) {
        self.lose_track(sender, scene);
        self.reporter.tell(Early::Gap(sender, gap), scene.sink);
        if let Some(finding) =
            layers::of_gap(sender, &gap).filter(|it| !self.reporter.has_raised(it.check, None))
        {
            self.reporter.raise(finding);
            if self.is_open() {
                self.reporter.tell_unless_awaiting(scene.link, scene.sink);
            }
        }
    }

    pub fn skipped(&mut self, sender: Side, origin: Origin, bytes: usize, scene: &mut Scene<'_>) {
        self.lose_packets(sender, scene);
        self.reporter.tell(Early::Skipped(sender, origin, bytes), scene.sink);
    }

    /// The capture lacks some of what `side` sent, and even when it did.
    pub fn lose_track(&mut self, side: Side, scene: &mut Scene<'_>) {
        if let Some(dialogue) = self.dialogue.as_mut().filter(|_| side == Side::Client) {
            dialogue.liveness.client_spoke.0 = 0;
        }
        self.lose_packets(side, scene);
    }

    /// Some packets of `side` will never be known, so rules about absent packets go quiet.
    fn lose_packets(&mut self, side: Side, scene: &mut Scene<'_>) {
        self.coverage.lossy[side] = true;
        if let Some(dialogue) = &mut self.dialogue {
            dialogue.liveness.lose_track();
            dialogue.latest_message = None;
            // It may have unsubscribed unseen.
            if let Some(history) = scene.fleet.clients.known(&self.reporter.session) {
                history.subscribed.clear();
            }
            scene.fleet.routing.leave(self.reporter.session.slot);
        }
    }

    /// Says that a limit was reached, and what that costs.
    pub fn limit_reached(&mut self, message: &str, scene: &mut Scene<'_>) {
        self.reporter.raise_once(Finding::new(
            Check::LimitReached,
            None,
            scene.link.latest(),
            message.to_owned(),
        ));
    }

    /// Forgets what it can, for lack of memory.
    pub fn shed(&mut self, scene: &mut Scene<'_>) {
        if let Some(dialogue) = self.dialogue.as_mut().filter(|dialogue| dialogue.held_bytes() > 0)
        {
            dialogue.flows.0.iter_mut().for_each(|flows| flows.forget_before(Time::NEVER));
            (dialogue.aliases, dialogue.subscriptions) = Default::default();
            Side::BOTH.into_iter().for_each(|side| self.lose_packets(side, scene));
        }
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.dialogue.as_ref().map_or(0, |dialogue| dialogue.held_bytes())
    }

    /// Whether it has something to tell soon.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.reporter.holds_findings() && self.is_recognised()
    }

    /// When held findings must be told.
    pub fn deadline(&self) -> Option<Time> {
        self.reporter.deadline().filter(|_| self.is_recognised())
    }

    /// How soon after any activity [`wake`](Self::wake) should be called.
    #[inline]
    pub fn patrol_interval(&self) -> Elapsed {
        if self.dialogue.as_ref().is_some_and(|dialogue| dialogue.handshake.is_closing()) {
            return CLOSE_PATIENCE;
        }
        liveness::period(self.session())
            .map_or(ANSWER_PATIENCE, |period| period.min(ANSWER_PATIENCE))
    }

    /// Tells what has waited long enough, and looks for what should have happened. Returns when to call again.
    pub fn wake(&mut self, scene: &mut Scene<'_>) -> Time {
        let mut next = Time::NEVER;
        let told_before = self.reporter.holds_findings();
        if let Some(dialogue) = self.dialogue.as_mut().filter(|_| !self.ended) {
            next = dialogue.patrol(self.coverage, &mut self.reporter, scene);
            if scene.link.hangup.is_none() {
                next = next.min(dialogue.review_deliveries(
                    scene.now,
                    Review::Routine,
                    &mut self.reporter,
                    scene,
                ));
            }
        }
        if self.reporter.holds_findings()
            && (!told_before || self.deadline().is_some_and(|due| due <= scene.now))
        {
            self.reporter.tell_findings(None, scene.link, scene.sink);
        }
        next
    }

    /// Gives the verdict. `given_up` is why, if the connection is not over and neither is the capture.
    pub fn end(&mut self, given_up: Option<&str>, scene: &mut Scene<'_>) {
        if std::mem::replace(&mut self.ended, true) || !self.is_recognised() {
            return;
        }
        let link = scene.link;
        let mut successor = None;
        if let Some(dialogue) = &mut self.dialogue {
            let farewell = dialogue.handshake.first_farewell().map(|(_, it)| it.origin.time);
            let until =
                farewell.or(link.hangup.map(|hangup| hangup.origin.time)).unwrap_or(scene.now);
            dialogue.review_deliveries(until, Review::Last, &mut self.reporter, scene);
            scene.fleet.routing.leave(self.reporter.session.slot);
            if link.hangup.is_none() {
                // No hang-up is coming that could say more about a silence.
                let at_end =
                    &mut Scene { live: true, fleet: scene.fleet, sink: scene.sink, ..*scene };
                dialogue.patrol(self.coverage, &mut self.reporter, at_end);
            }
            // A broker may refuse by closing, and the earlier connection then keeps the client id.
            if let Some(earlier) = dialogue.evicts
                && dialogue.handshake.response.is_none()
                && !self.coverage.lossy[Side::Server]
                && link.hangup.is_some_and(|hangup| hangup.by == Side::Server)
            {
                scene.fleet.clients.answer(&self.reporter.session, earlier, false);
            }
            if std::mem::take(&mut dialogue.holds_id) {
                successor = scene.fleet.clients.leave(&self.reporter.session);
            }
        }
        let evidence = Evidence {
            session: &self.reporter.session,
            link,
            dialogue: self.dialogue.as_deref(),
            coverage: self.coverage,
            offence: self.reporter.offence(),
            successor,
            layer_failure: self.layer_failure.as_deref(),
            now: scene.now,
        };
        let mut ending = evidence.ending();
        if let Some(why) = given_up.filter(|_| ending.end == End::Open) {
            why.clone_into(&mut ending.reason);
        }
        let findings = aftermath::findings(&evidence, &ending, scene.fleet);
        aftermath::remember_unanswered(&evidence, scene.fleet);
        let streak = aftermath::streak(&evidence, &ending, self.ip_bytes, scene.fleet);
        findings.into_iter().for_each(|finding| self.reporter.raise(finding));
        self.reporter.tell_findings(None, link, scene.sink);
        scene.sink.event(&self.reporter.session, Event::Ended(&ending));
        if let Some(streak) = streak {
            scene.fleet.loops.extend(
                &self.reporter.session,
                &ending,
                streak,
                scene.live,
                scene.sink,
            );
        }
    }

    /// The last call.
    pub fn release(&mut self, scene: &mut Scene<'_>) {
        if self.is_open() {
            self.reporter.tell_findings(None, scene.link, scene.sink);
            scene.fleet.routing.leave(self.reporter.session.slot);
            // Its CONNECT came after its end.
            if self.dialogue.as_ref().is_some_and(|dialogue| dialogue.holds_id) {
                scene.fleet.clients.leave(&self.reporter.session);
            }
            scene.sink.event(&self.reporter.session, Event::Released);
        }
    }
}
