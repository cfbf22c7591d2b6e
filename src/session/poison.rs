//! A message that ends one connection after another.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::dialogue::Dialogue;
use super::fleet::Fleet;
use super::reporter::REACTION;
use super::turn::Turn;
use super::verdict::{Evidence, PROMPT};
use super::{End, Ending, Session, takeover};
use crate::limits::session::REMEMBERED_ADDRESSES;
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::{Check, Finding};

/// A client that comes back within this time is trying again, and not keeping a schedule.
const RETRY: Elapsed = Elapsed::seconds(15);

/// A message, as it is known again on another connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LastStraw {
    pub sender: Side,
    pub fingerprint: u32,
}

/// The latest PUBLISH of a connection.
#[derive(Clone, Copy, Debug)]
pub struct LatestMessage {
    pub straw: LastStraw,
    pub frame: u64,
    pub finished: Time,
    pub is_qos_0: bool,
}

/// The connections in a row that ended on one message.
#[derive(Clone, Copy, Debug)]
pub struct FatalRun {
    pub straw: LastStraw,
    first_frame: u64,
    count: u32,
    /// When the latest of them ended.
    ended: Time,
}

/// The message that ended the client's last connection. Only of this one are topic and size kept.
pub struct Suspect {
    straw: LastStraw,
    topic_and_size: Option<(Vec<u8>, usize)>,
}

impl Suspect {
    pub fn new(straw: LastStraw) -> Self {
        Self { straw, topic_and_size: None }
    }

    /// Takes a PUBLISH, which may be the suspect again.
    pub fn compare(&mut self, straw: LastStraw, turn: &Turn<'_>) {
        if straw == self.straw && self.topic_and_size.is_none() {
            self.topic_and_size = turn.topic.map(|topic| (topic.to_vec(), turn.packet.size));
        }
    }
}

/// The latest runs by address, for clients that make up a new id for every attempt.
#[derive(Default)]
pub struct RunsByAddress(VecDeque<([IpAddr; 2], FatalRun)>);

impl RunsByAddress {
    pub fn get(&self, session: &Session) -> Option<FatalRun> {
        self.place(session).map(|place| self.0[place].1)
    }

    fn place(&self, session: &Session) -> Option<usize> {
        self.0.iter().position(|(hosts, _)| *hosts == hosts_of(session))
    }

    fn take(&mut self, session: &Session) -> Option<FatalRun> {
        self.0.remove(self.place(session)?).map(|(_, run)| run)
    }

    fn put(&mut self, session: &Session, run: FatalRun) {
        if self.0.len() >= REMEMBERED_ADDRESSES {
            self.0.pop_front();
        }
        self.0.push_back((hosts_of(session), run));
    }
}

fn hosts_of(session: &Session) -> [IpAddr; 2] {
    [session.client.ip(), session.server.ip()]
}

/// The finding about a message that ends a connection once too often.
pub fn finding(evidence: &Evidence<'_>, ending: &Ending, fleet: &mut Fleet) -> Option<Finding> {
    let dialogue = evidence.dialogue.filter(|dialogue| dialogue.handshake.request.is_some())?;
    let session = evidence.session;
    let of_address = fleet.fatal_runs.take(session);
    let froze = matches!(ending.end, End::Takeover | End::KeepAliveTimeout);
    let message = if froze { frozen_at(evidence, dialogue) } else { hung_up_at(dialogue, ending) };
    let Some(message) = message.filter(|_| evidence.coverage.is_unbroken()) else {
        fleet.clients.known(session)?.fatal_run = None;
        return None;
    };
    let straw = message.straw;
    let extend = |earlier: Option<FatalRun>| {
        let earlier = earlier.filter(|run| run.straw == straw);
        FatalRun {
            straw,
            first_frame: earlier.map_or(message.frame, |run| run.first_frame),
            count: earlier.map_or(1, |run| run.count.saturating_add(1)),
            ended: ending.time,
        }
    };
    let is_retried = |run: &FatalRun| session.started - run.ended < RETRY;
    // A device may read a retained message and go back to sleep, but then it is in no hurry to return.
    let may_be_routine = message.is_qos_0 && straw.sender == Side::Server;
    let history = fleet.clients.history(session);
    let own = extend(history.fatal_run.filter(|run| !may_be_routine || is_retried(run)));
    history.fatal_run = Some(own);
    // Connections that overlap are different clients behind one address.
    let shared = extend(of_address.filter(|run| session.started >= run.ended && is_retried(run)));
    fleet.fatal_runs.put(session, shared);
    // At QoS 0 nothing is resent, so an equal message twice may be chance. So may a link that fails twice.
    let run = if own.count >= if message.is_qos_0 || froze { 3 } else { 2 } {
        own
    } else {
        Some(shared).filter(|run| run.count >= 3)?
    };
    let known = dialogue
        .suspect
        .as_ref()
        .filter(|it| it.straw == straw)
        .and_then(|it| it.topic_and_size.clone());
    let which = known
        .as_ref()
        .map_or(String::new(), |(topic, size)| format!(" of {size} bytes to {}", quoted(topic)));
    let text = format!("the same PUBLISH{which} has ended {} connections in a row", run.count);
    let reaction = if froze {
        "stops answering at it, as if it had crashed".to_owned()
    } else {
        format!("hangs up {} after it", ending.time - message.finished)
    };
    let at = Origin { frame: message.frame, time: message.finished, ..Origin::default() };
    let finding = Finding::new(Check::PoisonMessage, Some(straw.sender), at, text)
        .about(PacketType::Publish)
        .detail(format!(
            "The {} {reaction}. The first copy is in frame {}.",
            straw.sender.peer().noun(),
            run.first_frame
        ));
    Some(Finding { topic: known.map(|(topic, _)| topic), ..finding })
}

/// The message that the side that ended the connection had stopped at.
fn hung_up_at(dialogue: &Dialogue, ending: &Ending) -> Option<LatestMessage> {
    if !matches!(
        ending.end,
        End::ServerClosed | End::ClientClosed | End::ServerDisconnect | End::ProtocolError
    ) {
        return None;
    }
    let said_goodbye = dialogue.handshake.first_farewell().map(|(side, _)| side);
    let message = stopped_at(dialogue, said_goodbye.or(ending.hung_up)?.peer())?;
    (ending.time - message.finished < if message.is_qos_0 { PROMPT } else { REACTION })
        .then_some(message)
}

/// The message that reached a client, after which neither it nor its TCP went on.
fn frozen_at(evidence: &Evidence<'_>, dialogue: &Dialogue) -> Option<LatestMessage> {
    let message = stopped_at(dialogue, Side::Server)?;
    let given_up = evidence.successor.map(|it| it.origin).or(evidence.dropped_at())?;
    let arrived = evidence.link.ends[Side::Client].last_frame > message.frame;
    (arrived
        && dialogue.liveness.client_spoke.0 < message.frame
        && !takeover::was_alive(evidence, given_up))
    .then_some(message)
}

/// The message from `sender` that its receiver was busy with last.
fn stopped_at(dialogue: &Dialogue, sender: Side) -> Option<LatestMessage> {
    let latest = dialogue.latest_message.filter(|it| it.straw.sender == sender);
    // A receiver works in order, so what was sent behind the first unanswered message never had its turn.
    let Some(first) = dialogue.flows[sender].oldest_unanswered() else {
        // Of the broker's messages at QoS 0 only retained ones are noted, so others may have followed.
        let is_last =
            |it: &LatestMessage| sender == Side::Client || it.finished == dialogue.liveness.latest;
        return latest.filter(|it| it.is_qos_0 && is_last(it));
    };
    let straw = LastStraw { sender, fingerprint: first.fingerprint };
    let finished = latest.filter(|it| it.straw == straw).map_or(first.time, |it| it.finished);
    Some(LatestMessage { straw, frame: first.frame, finished, is_qos_0: false })
}
