//! Why a connection ended: a word, a sentence, who hung up, and the frames that prove it.

use super::dialogue::{Coverage, Dialogue};
use super::fleet::clients::Successor;
use super::handshake::Farewell;
use super::reporter::{Offence, REACTION};
use super::{End, Ending, Session};
use crate::model::{Elapsed, Goodbye, Hangup, Link, Origin, Side, Time};
use crate::mqtt::Reason;

/// A hang-up this soon after a packet may be over that packet.
pub const PROMPT: Elapsed = Elapsed::seconds(2);
/// A broker closes the old connection within this time of the new CONNECT.
const EVICTION: Elapsed = Elapsed::seconds(5);

/// Everything that bears on how a connection ended.
pub struct Evidence<'a> {
    pub session: &'a Session,
    pub link: &'a Link,
    pub dialogue: Option<&'a Dialogue>,
    pub coverage: Coverage,
    pub offence: Option<&'a Offence>,
    pub successor: Option<Successor>,
    /// The last failure in a layer around MQTT.
    pub layer_failure: Option<&'a (Origin, String)>,
    pub now: Time,
}

type Verdict = (End, String, Vec<u64>);

impl Evidence<'_> {
    pub fn ending(&self) -> Ending {
        let (end, reason, mut frames) = self
            .by_tcp()
            .or_else(|| self.by_packets())
            .or_else(|| self.by_circumstances())
            .unwrap_or_else(|| self.by_default());
        frames.extend(self.link.hangup.map(|hangup| hangup.origin.frame));
        frames.sort_unstable();
        frames.dedup();
        let time = self.link.hangup.map_or(self.link.latest().time, |hangup| hangup.origin.time);
        Ending { end, reason, hung_up: self.link.hangup.map(|hangup| hangup.by), time, frames }
    }

    fn by_tcp(&self) -> Option<Verdict> {
        let reason = match self.link.hangup {
            // A capture of one direction shows no third step, and the server's bytes would have counted as one.
            _ if self.link.established => return None,
            Some(Hangup { by: Side::Server, .. }) => {
                "the server reset the SYN, so nothing listens on this port"
            }
            Some(_) => "the client gave up during the TCP handshake",
            None if self.link.ends[Side::Server].is_seen() => {
                "the client never completed the TCP handshake"
            }
            None => "the SYN got no answer",
        };
        Some((End::ConnectionFailed, reason.to_owned(), vec![self.session.first_frame]))
    }

    /// The verdicts that a packet states.
    fn by_packets(&self) -> Option<Verdict> {
        let handshake = &self.dialogue?.handshake;
        if let Some(response) = handshake.response.filter(|response| response.reason.is_failure()) {
            return Some((
                End::Refused,
                format!("the broker refused the client: {}", response.reason.label()),
                vec![response.origin.frame],
            ));
        }
        let (side, Farewell { origin, reason }) = handshake.first_farewell()?;
        let mut frames = vec![origin.frame];
        // A DISCONNECT that crosses the peer's hang-up, or that the peer hangs up over, is not what ended it.
        let too_late = self
            .link
            .hangup
            .is_some_and(|hangup| hangup.by != side && hangup.origin.frame < origin.frame);
        let is_faulty = self
            .offence
            .is_some_and(|offence| offence.frame == origin.frame && offence.sender == side);
        if (too_late || (is_faulty && self.link.hangup.is_some_and(|hangup| hangup.by != side)))
            && self.by_circumstances().is_some()
        {
            return None;
        }
        let provoked = self
            .offence
            .filter(|offence| offence.sender != side && origin.time - offence.time < REACTION);
        let (end, sentence) = match (side, reason.code) {
            (Side::Server, Reason::SESSION_TAKEN_OVER) => {
                frames.extend(self.successor.map(|successor| successor.origin.frame));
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
                let over = provoked
                    .map_or(String::new(), |offence| format!(" over {}", offending(offence)));
                (
                    End::ProtocolError,
                    format!("the {} disconnected{over}: {}", side.noun(), reason.label()),
                )
            }
            (Side::Client, 0) => (End::Disconnect, "the client disconnected".to_owned()),
            (Side::Client, _) => {
                (End::Disconnect, format!("the client disconnected: {}", reason.label()))
            }
            (Side::Server, _) => {
                (End::ServerDisconnect, format!("the broker disconnected: {}", reason.label()))
            }
        };
        Some((end, sentence, frames))
    }

    /// The verdicts that follow from what came before the hang-up.
    fn by_circumstances(&self) -> Option<Verdict> {
        let hangup = self.link.hangup;
        let offence = self.offence.filter(|offence| {
            hangup.is_some_and(|it| {
                it.by != offence.sender
                    && it.origin.frame > offence.frame
                    && it.origin.time - offence.time < REACTION
            })
        });
        let successor = self.successor.filter(|successor| self.was_evicted_by(successor));
        // Of two reasons, the later one is what the hang-up answers.
        if let Some(successor) = successor.filter(|successor| {
            offence.is_none_or(|offence| offence.frame < successor.origin.frame)
        }) {
            return Some((End::Takeover, self.takeover_sentence(), vec![successor.origin.frame]));
        }
        if let Some(offence) = offence {
            let sentence =
                format!("the {} hung up over {}", offence.sender.peer().noun(), offending(offence));
            return Some((End::ProtocolError, sentence, vec![offence.frame]));
        }
        let (since, period) = self.timed_out()?;
        let sentence = format!(
            "the broker hung up after {} of silence, with a keep-alive of {period}",
            hangup?.origin.time - since
        );
        Some((End::KeepAliveTimeout, sentence, vec![self.dialogue?.liveness.client_spoke.0]))
    }

    fn was_evicted_by(&self, successor: &Successor) -> bool {
        let silent_since = self.link.ends[Side::Client].last_data <= successor.origin.time;
        match self.link.hangup {
            Some(Hangup { by: Side::Server, origin, .. }) => {
                origin.frame > successor.origin.frame
                    && (origin.time - successor.origin.time < EVICTION
                        || (silent_since
                            && successor.accepted.is_some()
                            && self.timed_out().is_none()))
            }
            Some(_) => false,
            // The capture may lack the hang-up, but a broker keeps only one of the two.
            None => {
                successor.accepted == Some(true)
                    && successor.listener == self.session.server.port()
                    && self.link.latest().time <= successor.origin.time + EVICTION
                    && self.now - successor.origin.time > EVICTION
            }
        }
    }

    /// Where the server ended the connection, by DISCONNECT or by hanging up.
    pub fn dropped_at(&self) -> Option<Origin> {
        self.dialogue?.dropped_at(self.link)
    }

    /// Since when the client was silent, and its keep-alive, if that is why the server ended the connection.
    pub fn timed_out(&self) -> Option<(Time, Elapsed)> {
        let (dropped, period) = (self.dropped_at()?, self.dialogue?.agreed_period(self.session)?);
        let since = self.dialogue?.silent_since(self.link)?;
        // Brokers count whole seconds, and some allow less than one and a half periods.
        let least = period.percent(125).min(period.percent(150) + Elapsed::seconds(-1)).max(period);
        (dropped.time - since >= least).then_some((since, period))
    }

    fn takeover_sentence(&self) -> String {
        match self.successor {
            Some(it) => format!("session {}, from {}, took the client id", it.number, it.address),
            None => "another connection took the client id".to_owned(),
        }
    }

    fn by_default(&self) -> Verdict {
        let Some(hangup) = self.link.hangup else {
            return (End::Open, "the connection was still up".to_owned(), Vec::new());
        };
        let end = if hangup.by == Side::Client { End::ClientClosed } else { End::ServerClosed };
        let verb = if hangup.how == Goodbye::Reset { "reset" } else { "closed" };
        let (circumstance, frame) = self.circumstance(hangup);
        (
            end,
            format!("the {} {verb} the connection{circumstance}", hangup.by.noun()),
            frame.into_iter().collect(),
        )
    }

    /// What was going on at a hang-up that has no MQTT reason.
    fn circumstance(&self, hangup: Hangup) -> (String, Option<u64>) {
        if let Some((origin, failure)) = self.layer_failure {
            return (format!(" after {failure}"), Some(origin.frame));
        }
        let Some(dialogue) = self.dialogue else { return (String::new(), None) };
        let sees_all = self.coverage.is_unbroken() && self.link.is_two_way();
        if let Some(request) = dialogue
            .handshake
            .request
            .as_ref()
            .filter(|_| dialogue.handshake.response.is_none() && sees_all)
        {
            return (" before CONNACK".to_owned(), Some(request.origin.frame));
        }
        if let Some(pong) = self.lost_pong() {
            return (
                ", and the last PINGRESP never reached the client".to_owned(),
                Some(pong.frame),
            );
        }
        if let Some(ping) = dialogue.liveness.unanswered_ping().filter(|_| sees_all) {
            return (
                format!(" {} after a PINGREQ that had no answer", hangup.origin.time - ping.time),
                Some(ping.frame),
            );
        }
        match dialogue
            .latest_message
            .filter(|it| it.straw.sender != hangup.by && hangup.origin.time - it.finished < PROMPT)
        {
            Some(message) => (
                format!(" {} after a PUBLISH", hangup.origin.time - message.finished),
                Some(message.frame),
            ),
            None if hangup.by == Side::Client && !self.coverage.lossy[Side::Client] => {
                (" without DISCONNECT".to_owned(), None)
            }
            None => (String::new(), None),
        }
    }

    /// The PINGRESP that the client's TCP never acknowledged, though it had the time.
    pub fn lost_pong(&self) -> Option<Origin> {
        let pong = self
            .dialogue?
            .liveness
            .pong
            .filter(|_| self.link.is_two_way() && self.coverage.is_unbroken())?;
        let given_up = self
            .link
            .hangup
            .map(|hangup| hangup.origin.time)
            .into_iter()
            .chain(self.successor.map(|it| it.origin.time))
            .min()?;
        (!self.link.ends[Side::Server].got_through(pong.sent) && given_up - pong.time > PROMPT)
            .then_some(pong)
    }
}

fn offending(offence: &Offence) -> String {
    let rule = offence.check.rule();
    let what = offence.packet.map_or("bytes".to_owned(), |kind| kind.to_string());
    format!("the {what} in frame {} ({})", offence.frame, rule.name())
}
