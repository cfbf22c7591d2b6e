//! Why a connection ended: a word, a sentence, who hung up, and the frames that prove it.

use super::arrivals::Rival;
use super::client_ids::Successor;
use super::ending::{End, Ending, Verdict};
use super::network_verdict::{link_lost, never_came_up, reset_in_transit};
use super::{health_check, inferred};
use crate::connection::{Connection, Disconnect, Evidence, Offence, REACTION, Session, TcpHealth};
use crate::model::{Elapsed, Goodbye, Hangup, Origin, Side};
use crate::mqtt::{PacketType, Reason};

/// A hang-up this soon after a packet may be over that packet.
pub const PROMPT: Elapsed = Elapsed::seconds(2);
/// A broker closes the old connection within this time of the new CONNECT.
const EVICTION: Elapsed = Elapsed::seconds(5);

/// A connection that is over, or whose capture is, with everything that bears on why.
pub struct Closing<'a> {
    pub session: &'a Session,
    pub connection: &'a Connection,
    pub evidence: Evidence<'a>,
    pub successor: Option<Successor>,
    pub rival: Option<Rival>,
}

impl Closing<'_> {
    pub fn ending(&self) -> Ending {
        let health_check = health_check::verdict(self.session, self.connection, &self.evidence);
        let is_health_check = health_check.is_some();
        let Verdict { end, reason, mut frames, inferred } = health_check
            .or_else(|| never_came_up(self.session, &self.evidence))
            .or_else(|| self.stated_by_a_packet())
            .or_else(|| reset_in_transit(self.session, &self.evidence))
            .or_else(|| self.shown_by_what_came_before())
            .or_else(|| {
                inferred::verdict(
                    self.session,
                    self.connection.inference.as_deref()?,
                    self.rival,
                    &self.evidence,
                )
            })
            .or_else(|| link_lost(&self.evidence))
            .unwrap_or_else(|| self.unexplained());
        let (link, hangup) = (self.evidence.link, self.evidence.link.hangup);
        frames.extend(hangup.map(|hangup| hangup.origin.frame));
        frames.sort_unstable();
        frames.dedup();
        let time = hangup.map_or(link.latest().time, |hangup| hangup.origin.time);
        let [client_tcp, server_tcp] = link.health.0.each_ref().map(TcpHealth::of);
        let (hung_up, is_complete) = (hangup.map(|hangup| hangup.by), self.evidence.is_unbroken());
        Ending {
            end,
            reason,
            hung_up,
            time,
            frames,
            inferred,
            is_complete,
            is_health_check,
            client_tcp,
            server_tcp,
            rival: self.rival,
            comeback: self.comeback(),
        }
    }

    fn comeback(&self) -> Option<Origin> {
        let successor = self.successor.map(|it| (it.address, it.connect));
        let (address, connect) = successor.or(self.rival.map(|it| (it.address, it.connect)))?;
        (address == self.session.client.ip()).then_some(connect)
    }

    fn stated_by_a_packet(&self) -> Option<Verdict> {
        let (handshake, hangup) = (&self.connection.handshake, self.evidence.link.hangup);
        if let Some(connack) = handshake.refusal() {
            let reason = format!("the broker refused the client: {}", connack.reason.label());
            return Some(Verdict::new(End::Refused, reason, [connack.origin.frame]));
        }
        let (side, Disconnect { origin, reason }) = handshake.first_disconnect()?;
        let offence = self.connection.offence.as_deref();
        // A DISCONNECT that crosses the peer's hang-up, or that the peer hangs up over, is not what ended it.
        let is_moot = hangup.filter(|hangup| hangup.by != side).is_some_and(|hangup| {
            !hangup.origin.had_heard(&origin)
                || offence.is_some_and(|it| it.frame == origin.frame && it.sender == side)
        });
        if is_moot && self.shown_by_what_came_before().is_some() {
            return None;
        }
        let provoked = offence.filter(|it| it.sender != side && origin.time - it.time < REACTION);
        let (mut frames, label) = (vec![origin.frame], reason.label());
        let (end, sentence) = match (side, reason.code) {
            (Side::Server, Reason::SESSION_TAKEN_OVER) => {
                frames.extend(self.successor.map(|successor| successor.connect.frame));
                (End::Takeover, self.takeover_sentence())
            }
            (Side::Server, Reason::KEEP_ALIVE_TIMEOUT) => (
                End::KeepAliveTimeout,
                "the broker gave up on a silent client, and said so".to_owned(),
            ),
            _ if reason.blames_a_packet()
                || (side == Side::Server && reason.is_failure() && provoked.is_some()) =>
            {
                frames.extend(provoked.map(|offence| offence.frame));
                let over = provoked.map_or(String::new(), |it| format!(" over {}", offending(it)));
                (End::ProtocolError, format!("the {} disconnected{over}: {label}", side.noun()))
            }
            (Side::Client, 0) => (End::Disconnect, "the client disconnected".to_owned()),
            (Side::Client, _) => (End::Disconnect, format!("the client disconnected: {label}")),
            (Side::Server, _) => {
                (End::ServerDisconnect, format!("the broker disconnected: {label}"))
            }
        };
        Some(Verdict::new(end, sentence, frames))
    }

    fn shown_by_what_came_before(&self) -> Option<Verdict> {
        let hangup = self.evidence.link.hangup?;
        let offence = self.connection.offence_behind(&hangup, &self.evidence);
        let timed_out = self.connection.timed_out(self.session, &self.evidence);
        // Of two reasons, the later one is what the hang-up answers.
        if let Some(successor) = self.successor
            && self.was_evicted_by(&successor, &hangup, timed_out.is_some())
            && offence.is_none_or(|offence| offence.frame < successor.connect.frame)
        {
            let frames = [successor.connect.frame];
            return Some(Verdict::new(End::Takeover, self.takeover_sentence(), frames));
        }
        if let Some(offence) = offence {
            let sentence = format!("the {} hung up over {}", hangup.by.noun(), offending(offence));
            return Some(Verdict::new(End::ProtocolError, sentence, [offence.frame]));
        }
        let (silence, period) = timed_out?;
        let sentence =
            format!("the broker hung up after {silence} of silence, with a keep-alive of {period}");
        let spoke = self.connection.activity.client_spoke.map(|(frame, _)| frame);
        Some(Verdict::new(End::KeepAliveTimeout, sentence, spoke))
    }

    /// A takeover needs the broker to end this connection, and to serve it no more once it has accepted the other.
    fn was_evicted_by(&self, successor: &Successor, hangup: &Hangup, timed_out: bool) -> bool {
        let (ends, asked) = (&self.evidence.link.ends, successor.connect);
        let was_served = successor.accepted.is_some_and(|connack| {
            self.connection.activity.latest[Side::Server]
                .is_some_and(|it| it.finished - connack.time > PROMPT.percent(50))
        });
        let delay = hangup.origin.time - asked.time;
        // The hang-up of a dead connection may be long in coming.
        let was_dead = ends[Side::Client].last_data <= asked.time && successor.accepted.is_some();
        hangup.by == Side::Server
            && !was_served
            && hangup.origin.frame > asked.frame
            && (delay < EVICTION || (was_dead && !timed_out))
    }

    fn takeover_sentence(&self) -> String {
        match self.successor {
            Some(it) => format!("session {}, from {}, took the client id", it.number, it.address),
            None => "another connection took the client id".to_owned(),
        }
    }

    fn unexplained(&self) -> Verdict {
        let Some(hangup) = self.evidence.link.hangup else {
            let reason = match self.evidence.link.provenance.is_log() {
                true => "the log shows no end",
                false => "the connection was still up",
            };
            return Verdict::new(End::Open, reason, []);
        };
        let end = if hangup.by == Side::Client { End::ClientClosed } else { End::ServerClosed };
        let verb = if hangup.how == Goodbye::Reset { "reset" } else { "closed" };
        let (circumstance, frame) = self.circumstance(&hangup);
        let sentence = format!("the {} {verb} the connection{circumstance}", hangup.by.noun());
        Verdict::new(end, sentence, frame)
    }

    /// What was going on at a hang-up that has no MQTT reason.
    fn circumstance(&self, hangup: &Hangup) -> (String, Option<u64>) {
        let (connection, evidence, at) = (self.connection, &self.evidence, hangup.origin.time);
        if let Some((origin, failure)) = connection.layer_failure.as_deref()
            && origin.frame <= hangup.origin.frame
        {
            return (format!(" after {failure}"), Some(origin.frame));
        }
        if let Some(found) =
            inferred::circumstance(self.session, connection.inference.as_deref(), hangup, evidence)
        {
            return found;
        }
        let (handshake, activity) = (&connection.handshake, &connection.activity);
        if let Some(connect) = &handshake.connect
            && handshake.connack.is_none()
            && evidence.is_unbroken()
        {
            return (" before CONNACK".to_owned(), Some(connect.origin.frame));
        }
        if let Some(pong) = self.lost_pong() {
            let words = ", and the last PINGRESP never reached the client";
            return (words.to_owned(), Some(pong.frame));
        }
        if let Some(ping) = activity.unanswered_ping().filter(|_| evidence.is_unbroken()) {
            let words = format!(" {} after a PINGREQ that had no answer", at - ping.time);
            return (words, Some(ping.frame));
        }
        let request = activity.latest[hangup.by.peer()].filter(|it| {
            matches!(it.kind, PacketType::Publish | PacketType::Subscribe | PacketType::Unsubscribe)
                && at - it.finished < PROMPT
                && evidence.had_received(hangup, it.span)
        });
        match request {
            Some(it) => (format!(" {} after a {}", at - it.finished, it.kind), Some(it.frame)),
            None if hangup.by == Side::Client
                && activity.latest[Side::Client].is_some()
                && !evidence.lacks_packets_of(Side::Client) =>
            {
                (" without DISCONNECT".to_owned(), None)
            }
            None => (String::new(), None),
        }
    }

    /// The PINGRESP that the client's TCP never acknowledged, though it had the time.
    pub fn lost_pong(&self) -> Option<Origin> {
        let evidence = &self.evidence;
        let pong = self.connection.activity.pong?;
        let hangup = evidence.link.hangup.map(|hangup| hangup.origin.time);
        let given_up = hangup.into_iter().chain(self.successor.map(|it| it.connect.time)).min()?;
        let is_lost = evidence.is_unbroken()
            && evidence.shows_bare_segments()
            && !evidence.got_through(Side::Server, &pong);
        (is_lost && given_up - pong.time > PROMPT).then_some(pong)
    }
}

fn offending(offence: &Offence) -> String {
    let what = offence.packet.map_or("bytes".to_owned(), |kind| kind.to_string());
    format!("the {what} in frame {} ({})", offence.frame, offence.rule)
}
