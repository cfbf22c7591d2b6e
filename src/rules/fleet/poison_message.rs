//! A message that ends one connection after another.

use super::memory::{A_DAY, remember};
use super::retained_command::{self, DROPS, OBEYS_WITHIN, Received, RetainedCommands};
use super::takeover::was_alive;
use crate::connection::{Effect, Fingerprint, PacketContext, REACTION, Span, Transition};
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, PROMPT};
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::{PacketType, flags, quoted};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "poison-message",
        summary: "The same message ends each connection",
        meaning: "The receiver hangs up on a message without acknowledging it, so it is sent again after the \
            reconnect. It is often too large, or on a forbidden topic. A retained message can do the same, such as a \
            command to restart.",
        thresholds: sentences![
            "It takes {PATTERN} connections in a row, or {WEAK_PATTERN} at QoS 0.",
            "The hang-up comes within {REACTION} of the message, or within {PROMPT} at QoS 0.",
            "A retained message counts after {DROPS} drops in a row, each within {OBEYS_WITHIN} of it.",
        ],
        remedy: "Drop the message after a few attempts, or connect once with a clean session. Check the broker's size \
            limit and the client's permissions.",
        explains: &["closed-on-packet", "reconnect-loop", "keep-alive-exceeded", "unanswered", "session-not-kept", "fixed-lifetime"],
    }
    POISON_MESSAGE: [],
}

/// This many connections in a row that end on one message are no chance.
const PATTERN: u32 = 2;
/// The same at QoS 0, where nothing is resent, and where the receiver froze or only its address is known.
const WEAK_PATTERN: u32 = 3;
/// A client that comes back within this time is trying again, and not keeping a schedule.
const RETRY: Elapsed = Elapsed::seconds(15);

/// A message, as it is known again on another connection.
type Identity = (Side, Fingerprint);

/// The message that its receiver was busy with last.
#[derive(Clone, Copy)]
struct LastMessage {
    identity: Identity,
    span: Span,
    frame: u64,
    finished: Time,
    is_qos_0: bool,
}

/// The connections in a row that ended on one message.
#[derive(Clone, Copy)]
struct Run {
    identity: Identity,
    first_frame: u64,
    count: u32,
    /// How many of them have been reported.
    counted: u32,
    /// When the latest of them ended.
    ended: Time,
}

#[derive(Default)]
pub struct PoisonMessages {
    by_client: ClientMap<Run>,
    /// For clients that make up a new id for every attempt.
    by_address: ClientMap<Run>,
    commands: RetainedCommands,
}

#[derive(Default)]
pub struct State {
    suspect: Option<Box<Suspect>>,
    retained: Option<Box<Received>>,
}

/// The message that ended the client's last connection. Only of this one are topic and size kept.
struct Suspect {
    identity: Identity,
    topic_and_size: Option<(Vec<u8>, usize)>,
}

impl FleetRule for PoisonMessages {
    type State = State;

    #[inline(always)]
    fn packet(
        &mut self,
        State { suspect, retained }: &mut State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if (packet.kind(), packet.sender) == (PacketType::Publish, Side::Server)
            && packet.packet.retain()
        {
            retained_command::receive(retained.get_or_insert_default(), packet);
        }
        if matches!(transition.effect, Effect::Connect) && !self.by_client.is_empty() {
            let (session, now) = (cx.session, cx.evidence.now);
            let run = self.by_client.get(&ClientKey::of(session), now);
            let run = run.or_else(|| self.by_address.get(&ClientKey::of_address(session), now));
            *suspect =
                run.map(|run| Box::new(Suspect { identity: run.identity, topic_and_size: None }));
        } else if let Some(suspect) = suspect
            && suspect.identity == (packet.sender, packet.fingerprint)
        {
            suspect.topic_and_size = packet.topic.map(|topic| (topic.to_vec(), packet.packet.size));
        }
    }

    fn close(
        &mut self,
        state: &mut State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        let retained = state.retained.take().map(|it| *it).unwrap_or_default();
        self.judge_last_message(&mut state.suspect, &retained, ending, fleet, cx);
        let is_told = cx.has_raised(&POISON_MESSAGE, Some(Side::Server));
        self.commands.close(&retained, (!is_told).then_some(&POISON_MESSAGE), (ending, fleet), cx);
    }
}

impl PoisonMessages {
    fn judge_last_message(
        &mut self,
        suspect: &mut Option<Box<Suspect>>,
        retained: &Received,
        ending: &Ending,
        fleet: &Fleet,
        cx: &mut Context<'_>,
    ) {
        let (session, now) = (cx.session, cx.evidence.now);
        let froze = matches!(ending.end, End::Takeover | End::KeepAliveTimeout);
        let message = if froze { frozen_at(fleet, cx) } else { hung_up_at(ending, cx) };
        let message = message.filter(|_| cx.evidence.is_unbroken());
        if cx.connection.handshake.connect.is_none()
            || (message.is_none() && self.by_client.is_empty())
        {
            return;
        }
        let (client, address) = (ClientKey::of(session), ClientKey::of_address(session));
        let (of_client, of_address) =
            (self.by_client.take(&client, now), self.by_address.take(&address, now));
        let Some(message) = message else { return };
        let extend =
            |earlier: Option<Run>| match earlier.filter(|run| run.identity == message.identity) {
                Some(run) => Run { count: run.count.saturating_add(1), ended: ending.time, ..run },
                None => Run {
                    identity: message.identity,
                    first_frame: message.frame,
                    count: 1,
                    counted: 0,
                    ended: ending.time,
                },
            };
        let is_retried = |run: &Run| session.started - run.ended < RETRY;
        // A device may read a retained message and go back to sleep, but then it is in no hurry to return.
        let may_be_routine = message.is_qos_0 && message.identity.0 == Side::Server;
        let mut own = extend(of_client.filter(|run| !may_be_routine || is_retried(run)));
        // Connections that overlap are different clients behind one address.
        let mut shared =
            extend(of_address.filter(|run| session.started >= run.ended && is_retried(run)));
        let needed = if message.is_qos_0 || froze { WEAK_PATTERN } else { PATTERN };
        if let Some(run) = [(own, needed), (shared, WEAK_PATTERN)]
            .into_iter()
            .find(|(run, needed)| run.count >= *needed)
        {
            let known = suspect
                .take()
                .filter(|it| it.identity == message.identity)
                .and_then(|it| it.topic_and_size);
            report(&run.0, &message, known, (!froze).then(|| ending.time - message.finished), cx);
            let command =
                retained.iter().find(|it| (Side::Server, it.fingerprint) == message.identity);
            if let Some((command, finding)) = command.zip(cx.findings.last_mut()) {
                finding.advise(command.how_to_clear());
            }
            (own.counted, shared.counted) = (own.count, shared.count);
        }
        remember(&mut self.by_client, client, own, A_DAY, cx);
        remember(&mut self.by_address, address, shared, RETRY + REACTION + REACTION, cx);
    }
}

/// `delay` is how soon the receiver hung up, if it did.
fn report(
    run: &Run,
    message: &LastMessage,
    topic_and_size: Option<(Vec<u8>, usize)>,
    delay: Option<Elapsed>,
    cx: &mut Context<'_>,
) {
    let (sender, Run { count, first_frame, .. }) = (run.identity.0, *run);
    let which = topic_and_size
        .as_ref()
        .map_or(String::new(), |(topic, size)| format!(" of {size} bytes to {}", quoted(topic)));
    let reaction = delay
        .map_or("stops answering at it, as if it had crashed".to_owned(), |delay| {
            format!("hangs up {delay} after it")
        });
    let at = Origin { frame: message.frame, time: message.finished, ..Origin::default() };
    let text = format!("the same PUBLISH{which} has ended {count} connections in a row");
    let finding = cx.raise(&POISON_MESSAGE, Some(sender), at, text);
    finding
        .about(PacketType::Publish)
        .in_sessions((count - run.counted).into())
        .fact("connections", count)
        .detail(format!(
            "The {} {reaction}. The first copy is in frame {first_frame}.",
            sender.peer().noun()
        ))
        .await_cause();
    if let Some((topic, size)) = topic_and_size {
        finding.on_topic(&topic).fact("size", size);
    }
}

/// The message that the side that ended the connection had stopped at.
fn hung_up_at(ending: &Ending, cx: &Context<'_>) -> Option<LastMessage> {
    if !matches!(
        ending.end,
        End::ServerClosed | End::ClientClosed | End::ServerDisconnect | End::ProtocolError
    ) {
        return None;
    }
    let (disconnect, hangup) =
        (cx.connection.handshake.first_disconnect(), cx.evidence.link.hangup);
    let message = stopped_at(disconnect.map(|it| it.0).or(ending.hung_up)?.peer(), cx)?;
    let had_received = match disconnect {
        Some((_, disconnect)) => message.span.is_reached_by(disconnect.origin.heard),
        None => cx.evidence.had_received(&hangup?, message.span),
    };
    let patience = if message.is_qos_0 { PROMPT } else { REACTION };
    (had_received && ending.time - message.finished < patience).then_some(message)
}

/// The message that reached a client, after which neither it nor its TCP went on.
fn frozen_at(fleet: &Fleet, cx: &Context<'_>) -> Option<LastMessage> {
    let (message, evidence) = (stopped_at(Side::Server, cx)?, &cx.evidence);
    let successor = fleet.successor_of(cx.session).map(|it| it.connect);
    let given_up = successor.or(cx.connection.dropped_at(evidence))?;
    let has_arrived = evidence.link.ends[Side::Server].got_through(message.span.end);
    let has_spoken =
        cx.connection.activity.client_spoke.is_none_or(|(frame, _)| frame > message.frame);
    (has_arrived && !has_spoken && !was_alive(evidence, given_up)).then_some(message)
}

/// The message from `sender` that its receiver was busy with last.
fn stopped_at(sender: Side, cx: &Context<'_>) -> Option<LastMessage> {
    let activity = &cx.connection.activity;
    let latest = activity.latest[sender].filter(|it| it.kind == PacketType::Publish);
    // A receiver works in order, so what was sent behind the first unanswered message never had its turn.
    if let Some(first) = cx.connection.exchanges[sender].oldest_unanswered() {
        let finished = latest
            .filter(|it| it.fingerprint == first.fingerprint)
            .map_or(first.time, |it| it.finished);
        let identity = (sender, first.fingerprint);
        return Some(LastMessage {
            identity,
            span: first.span,
            frame: first.frame,
            finished,
            is_qos_0: false,
        });
    }
    // Of the broker's messages at QoS 0, only a retained one comes again, and only a client that says no more stops at it.
    let it = latest.filter(|it| {
        let is_last = activity.latest[Side::Client].is_none_or(|other| other.frame < it.frame);
        flags::QOS.of(it.flags) == 0
            && (sender == Side::Client || (flags::RETAIN.is_set(it.flags) && is_last))
    })?;
    Some(LastMessage {
        identity: (sender, it.fingerprint),
        span: it.span,
        frame: it.frame,
        finished: it.finished,
        is_qos_0: true,
    })
}
