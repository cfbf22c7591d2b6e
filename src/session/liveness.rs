//! Silence: the keep-alive, pings, and answers that never come.

use super::dialogue::{Coverage, Dialogue};
use super::reporter::Reporter;
use super::turn::Turn;
use super::{Answer, Exchange, Scene, Session};
use crate::model::{BySide, Elapsed, Goodbye, Link, Origin, Seq, Side, Time};
use crate::mqtt::{Framed, PacketType, Version};
use crate::rules::{Check, Finding};

/// How long an answer may take before it is missed.
pub const ANSWER_PATIENCE: Elapsed = Elapsed::seconds(30);
/// After this a request is forgotten, so that a side that never answers costs no memory.
const FORGET_AFTER: Elapsed = Elapsed::seconds(600);
/// How long a side may take to close after its last packet.
pub const CLOSE_PATIENCE: Elapsed = Elapsed::seconds(10);
/// Timers and networks are not exact.
const SLACK: Elapsed = Elapsed::seconds(1);

#[derive(Default)]
pub struct Liveness {
    /// The client's latest packet: its frame, and when it ended. Frame 0 says that the capture may lack it.
    pub client_spoke: (u64, Time),
    /// The latest packet of either side.
    pub latest: Time,
    /// The silence before the latest packets, if one side sent them all.
    pub broke_silence: Option<(Side, Elapsed)>,
    /// The latest PINGREQ, and how many are unanswered.
    ping: (Origin, u8),
    /// The start of the latest silence that was reported.
    pub silence_told: Option<Time>,
    /// The latest PINGRESP.
    pub pong: Option<Origin>,
    /// The broker has sent DISCONNECT.
    pub is_dismissed: bool,
    /// How far each side's stream has been read as packets.
    read_to: BySide<Seq>,
}

/// The keep-alive period, unless it is off or unknown.
pub fn period(session: &Session) -> Option<Elapsed> {
    session
        .keep_alive
        .filter(|&seconds| seconds > 0)
        .map(|seconds| Elapsed::seconds(seconds.into()))
}

/// The silence that is surely too long.
fn excessive(period: Elapsed) -> Elapsed {
    period.percent(150) + SLACK
}

impl Liveness {
    #[inline]
    pub fn packet(
        &mut self,
        turn: &mut Turn<'_>,
        framed: &Framed<'_>,
        period: Option<Elapsed>,
        coverage: Coverage,
        scene: &Scene<'_>,
    ) {
        let (began, first) = (framed.origin.time, self.latest == Time(0));
        if self
            .broke_silence
            .is_none_or(|(side, idle)| side != turn.sender || began - self.latest > idle)
        {
            self.broke_silence = (!first).then_some((turn.sender, began - self.latest));
        }
        self.latest = framed.finished;
        self.read_to[turn.sender] = framed.origin.sent;
        if first {
            self.read_to[turn.sender.peer()] = framed.origin.heard;
        }
        let is_dropped =
            self.is_dismissed || scene.link.hangup.is_some_and(|it| it.by == Side::Server);
        // What comes after the broker has given up does not shorten the silence that it gave up on.
        if turn.sender == Side::Client && !is_dropped {
            let (frame, since) =
                std::mem::replace(&mut self.client_spoke, (framed.origin.frame, framed.finished));
            if frame != 0
                && let Some(period) = period
                && let silence = began - since.max(scene.watched_since)
                && silence > excessive(period)
                && !coverage.lossy[Side::Client]
                && self.silence_told.is_none_or(|told| told < since)
            {
                turn.blame(Check::KeepAliveExceeded, silence_message(silence, period)).packet =
                    None;
            }
        }
    }

    pub fn ping(&mut self, origin: Origin) {
        self.ping = (origin, self.ping.1.saturating_add(1));
    }

    pub fn pong(&mut self, turn: &mut Turn<'_>) -> Option<Answer> {
        self.pong = Some(turn.origin);
        let (ping, unanswered) = self.ping;
        self.ping.1 = unanswered.saturating_sub(1);
        if unanswered == 0 && turn.whole {
            turn.warn(Check::AckUnsolicited, "PINGRESP answers no PINGREQ".to_owned());
        }
        // With several unanswered, nothing tells which one this is for.
        let delay = (unanswered == 1).then(|| turn.origin.time - ping.time)?;
        Some(Answer {
            request: PacketType::Pingreq,
            delay,
            completes: Some((Exchange::Ping, delay)),
        })
    }

    /// The PINGREQ that awaits an answer.
    pub fn unanswered_ping(&self) -> Option<Origin> {
        (self.ping.1 > 0).then_some(self.ping.0)
    }

    /// Whether TCP shows bytes that have not come out as packets: a frame that the tap missed is noticed only later.
    pub fn lags_behind(&self, link: &Link) -> bool {
        Side::BOTH.into_iter().any(|side| {
            let end = &link.ends[side];
            // One byte more may be no more than a FIN.
            [end.sent, end.acked].into_iter().flatten().any(|seq| seq - self.read_to[side] > 1)
        })
    }

    pub fn lose_track(&mut self) {
        (self.ping.1, self.broke_silence) = (0, None);
    }
}

fn silence_message(silence: Elapsed, period: Elapsed) -> String {
    format!("the client sent nothing for {silence}, and its keep-alive is {period}")
}

impl Dialogue {
    /// The keep-alive period that binds the client. In MQTT 5 only CONNACK settles it.
    #[inline]
    pub fn agreed_period(&self, session: &Session) -> Option<Elapsed> {
        period(session)
            .filter(|_| self.handshake.response.is_some() || session.version != Some(Version::V5))
    }

    /// Since when the client has sent no bytes, if the capture would show any and the client could send them.
    pub fn silent_since(&self, link: &Link) -> Option<Time> {
        let client = &link.ends[Side::Client];
        let too_late = self.dropped_at(link).is_some_and(|it| it.time < client.last_data);
        let held_up = link.is_two_way() && client.has_bytes_in_flight() && !too_late;
        let spoke_unseen =
            client.acked.zip(client.sent).is_some_and(|(acked, sent)| acked - sent > 1);
        let ended = self.handshake.first_farewell().is_some_and(|(side, _)| side == Side::Client)
            || self.handshake.response.is_some_and(|it| it.reason.is_failure());
        let (frame, spoke) = self.liveness.client_spoke;
        (frame != 0 && !held_up && !spoke_unseen && !ended)
            .then(|| if too_late { spoke } else { client.last_data.max(spoke) })
    }

    /// Where the broker ended the connection, by DISCONNECT or by hanging up.
    pub fn dropped_at(&self, link: &Link) -> Option<Origin> {
        let hangup = link.hangup.filter(|it| it.by == Side::Server).map(|it| it.origin);
        self.handshake.farewells[Side::Server].map(|it| it.origin).or(hangup)
    }

    /// The finding about a silence that has lasted until `at`.
    pub fn silence_finding(
        &self,
        since: Time,
        period: Elapsed,
        at: Origin,
        link: &Link,
    ) -> Finding {
        let client = &link.ends[Side::Client];
        let state = if client.last_time - since > period && client.goodbye != Some(Goodbye::Reset) {
            format!(
                "Its TCP still answered in frame {}, so the link was up and the program did not send PINGREQ.",
                client.last_frame
            )
        } else if link.ends[Side::Server].has_bytes_in_flight() || link.hangup.is_some() {
            "Its TCP no longer answered either, so the device or its link was gone.".to_owned()
        } else {
            "Nothing shows whether its link was still up.".to_owned()
        };
        Finding::new(
            Check::KeepAliveExceeded,
            Some(Side::Client),
            at,
            silence_message(at.time - since, period),
        )
        .detail(format!("Its last packet is in frame {}.", self.liveness.client_spoke.0))
        .detail(state)
    }

    /// Looks for what should have happened by now. Returns when to look again.
    pub fn patrol(
        &mut self,
        coverage: Coverage,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Time {
        let mut alarm =
            Alarm { now: scene.now, watched_since: scene.watched_since, next: Time::NEVER };
        let (link, here) = (scene.link, Origin { time: scene.now, ..scene.link.latest() });
        // The broker drops a connection that has lost its client id, even if the capture does not show it.
        let is_up = link.hangup.is_none() && !scene.fleet.clients.is_superseded(&reporter.session);
        let sees_all = is_up && coverage.is_unbroken() && link.is_two_way();
        if let Some((since, period)) =
            self.silent_since(link).zip(self.agreed_period(&reporter.session))
            && !coverage.is_muddled_by_client(reporter.offence())
            && is_up
        {
            // In a file, the broker's hang-up is soon to come, and shows whether the link was up.
            let patience =
                if scene.live { excessive(period) } else { period.percent(200) + CLOSE_PATIENCE };
            if self.liveness.silence_told != Some(since) && alarm.rings(since, patience) {
                self.liveness.silence_told = Some(since);
                reporter.raise(self.silence_finding(since, period, here, link));
            }
            let server_spoke =
                link.ends[Side::Server].last_data - since > period.percent(200) + CLOSE_PATIENCE;
            if sees_all && server_spoke && alarm.rings(since, period.percent(200) + CLOSE_PATIENCE)
            {
                let message = format!(
                    "the broker still serves a client that has been silent for {}",
                    scene.now - since
                );
                reporter.raise_once(Finding::new(
                    Check::KeepAliveNotEnforced,
                    Some(Side::Server),
                    here,
                    message,
                ));
            }
        }
        if sees_all {
            self.look_for_close(&mut alarm, reporter);
            if reporter.offence().is_none()
                && !self.liveness.lags_behind(link)
                && self.handshake.farewells.0.iter().all(Option::is_none)
            {
                self.look_for_answers(&mut alarm, link, reporter);
            }
        }
        for flows in &mut self.flows.0 {
            flows.forget_before(scene.now + Elapsed(-FORGET_AFTER.0));
            if !flows.is_empty() {
                alarm.next = alarm.next.min(scene.now + FORGET_AFTER);
            }
        }
        alarm.next
    }

    fn look_for_close(&self, alarm: &mut Alarm, reporter: &mut Reporter) {
        let mut expect = |check, side: Side, after: Origin, what: &str| {
            if alarm.rings(after.time, CLOSE_PATIENCE) {
                let message = format!(
                    "the {} has not closed the connection {CLOSE_PATIENCE} after {what}",
                    side.noun()
                );
                reporter.raise_once(Finding::new(check, Some(side), after, message));
            }
        };
        for side in Side::BOTH {
            if let Some(farewell) = self.handshake.farewells[side] {
                expect(Check::OpenAfterDisconnect, side, farewell.origin, "its DISCONNECT");
            }
        }
        if let Some(refusal) = self.handshake.response.filter(|it| it.reason.is_failure()) {
            expect(Check::OpenAfterRefusal, Side::Server, refusal.origin, "its refusal");
        }
    }

    fn look_for_answers(&self, alarm: &mut Alarm, link: &Link, reporter: &mut Reporter) {
        let mut expect =
            |asker: Side, request: PacketType, id: Option<u16>, awaited: PacketType, at: Origin| {
                let told = reporter.has_raised(Check::Unanswered, Some(asker.peer()));
                if !told
                    && alarm.rings(at.time, ANSWER_PATIENCE)
                    && link.ends[asker].got_through(at.sent)
                {
                    let named = id.map_or(request.to_string(), |id| format!("{request} {id}"));
                    let message = format!("{named} has had no {awaited} for {ANSWER_PATIENCE}");
                    let finding = Finding::new(Check::Unanswered, Some(asker.peer()), at, message)
                        .about(request);
                    reporter.raise(
                        finding
                            .detail(format!("The {}'s TCP acknowledged it.", asker.peer().noun())),
                    );
                }
            };
        if let Some(request) =
            self.handshake.request.as_ref().filter(|_| self.handshake.response.is_none())
        {
            return expect(
                Side::Client,
                PacketType::Connect,
                None,
                PacketType::Connack,
                request.origin,
            );
        }
        if let Some(ping) = self.liveness.unanswered_ping() {
            expect(Side::Client, PacketType::Pingreq, None, PacketType::Pingresp, ping);
        }
        for owner in Side::BOTH {
            if let Some(it) = self.flows[owner].oldest() {
                let asker = if it.last == PacketType::Pubrec { owner.peer() } else { owner };
                expect(
                    asker,
                    it.last,
                    Some(it.id),
                    it.awaits(),
                    Origin { frame: it.frame, time: it.time, sent: it.sent, heard: it.sent },
                );
            }
        }
    }
}

/// Tells whether a wait is over, and remembers the earliest that is not.
struct Alarm {
    now: Time,
    watched_since: Time,
    next: Time,
}

impl Alarm {
    fn rings(&mut self, since: Time, patience: Elapsed) -> bool {
        let due = since.max(self.watched_since) + patience;
        if due > self.now {
            self.next = self.next.min(due);
        }
        due <= self.now
    }
}
