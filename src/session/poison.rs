//! A message that ends one connection after another.

use super::dialogue::Dialogue;
use super::fleet::Fleet;
use super::reporter::REACTION;
use super::turn::Turn;
use super::verdict::{Evidence, PROMPT};
use super::{End, Ending};
use crate::model::{Origin, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::{Check, Finding};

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

/// The finding about a message that the receiver hangs up on once too often.
pub fn finding(evidence: &Evidence<'_>, ending: &Ending, fleet: &mut Fleet) -> Option<Finding> {
    let dialogue = evidence.dialogue.filter(|dialogue| dialogue.handshake.request.is_some())?;
    let Some(message) = fatal_message(dialogue, ending).filter(|_| evidence.coverage.is_unbroken())
    else {
        fleet.clients.known(evidence.session)?.fatal_run = None;
        return None;
    };
    let (straw, history) = (message.straw, fleet.clients.history(evidence.session));
    let earlier = history.fatal_run.filter(|run| run.straw == straw);
    let run = history.fatal_run.insert(earlier.unwrap_or(FatalRun {
        straw,
        first_frame: message.frame,
        count: 0,
    }));
    run.count = run.count.saturating_add(1);
    // At QoS 0 nothing is resent, so an equal message twice may be chance.
    if run.count < if message.is_qos_0 { 3 } else { 2 } {
        return None;
    }
    let known = dialogue
        .suspect
        .as_ref()
        .filter(|it| it.straw == straw)
        .and_then(|it| it.topic_and_size.clone());
    let which = known
        .as_ref()
        .map_or(String::new(), |(topic, size)| format!(" of {size} bytes to {}", quoted(topic)));
    let text = format!("the same PUBLISH{which} has ended {} connections in a row", run.count);
    let at = Origin { frame: message.frame, time: message.finished, ..Origin::default() };
    let finding = Finding::new(Check::PoisonMessage, Some(straw.sender), at, text)
        .about(PacketType::Publish)
        .detail(format!(
            "The {} hangs up {} after it. The first copy is in frame {}.",
            straw.sender.peer().noun(),
            ending.time - message.finished,
            run.first_frame
        ));
    Some(Finding { topic: known.map(|(topic, _)| topic), ..finding })
}

/// The message that the side that ended the connection had stopped at.
fn fatal_message(dialogue: &Dialogue, ending: &Ending) -> Option<LatestMessage> {
    if !matches!(
        ending.end,
        End::ServerClosed | End::ClientClosed | End::ServerDisconnect | End::ProtocolError
    ) {
        return None;
    }
    let said_goodbye = dialogue.handshake.first_farewell().map(|(side, _)| side);
    let sender = said_goodbye.or(ending.hung_up)?.peer();
    let latest = dialogue.latest_message.filter(|it| it.straw.sender == sender);
    // A receiver works in order, so what was sent behind the first unanswered message never had its turn.
    let Some(first) = dialogue.flows[sender].oldest_unanswered() else {
        return latest.filter(|it| it.is_qos_0 && ending.time - it.finished < PROMPT);
    };
    let straw = LastStraw { sender, fingerprint: first.fingerprint };
    let finished = latest.filter(|it| it.straw == straw).map_or(first.time, |it| it.finished);
    (ending.time - finished < REACTION).then_some(LatestMessage {
        straw,
        frame: first.frame,
        finished,
        is_qos_0: false,
    })
}
