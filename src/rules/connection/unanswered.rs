//! Requests that the peer's TCP took, and that get no answer.

use std::collections::BTreeMap;

use crate::connection::{Acknowledgement, Effect, PacketContext, Pending, Transition};
use crate::fleet::Ending;
use crate::model::{BySide, Elapsed, Origin, Side, Time};
use crate::mqtt::PacketType::{self, *};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "unanswered",
        family: Conversation,
        summary: "A request gets no answer",
        meaning: "The peer's TCP took the request, and no answer came. The specification sets no deadline.",
        thresholds: sentences![
            "An answer is missed after {PATIENCE}.",
        ],
        remedy: "Check that the peer's network loop runs, and is not blocked by a callback or a full queue.",
        explains: &["undelivered", "late-delivery", "reconnect-loop"],
    }
    pub UNANSWERED: [
        cite("3.1.4-4", "3.1.4-5").of(Connect),
        cite("3.8.4-1", "3.8.4-1").of(Subscribe),
        cite("3.10.4-4 3.10.4-5", "3.10.4-4 3.10.4-5").of(Unsubscribe),
        cite("3.12.4-1", "3.12.4-1").of(Pingreq),
        cite("3.3.4-1 3.3.5-2", "3.3.4-1").of(Publish).by(Server),
        cite("3.3.4-1 4.5.0-2", "3.3.4-1 4.5.0-2").of(Publish).by(Client),
        cite("4.3.2-2 4.3.3-2", "4.3.2-4 4.3.3-8").of(Publish),
        cite("4.3.3-1", "4.3.3-4").of(Pubrec),
        cite("4.3.3-2", "4.3.3-11").of(Pubrel),
    ],
}

/// How long an answer may take before it is missed.
const PATIENCE: Elapsed = Elapsed::seconds(30);
/// The same at the end of a connection whose peer has already left some unanswered.
const LAST_PATIENCE: Elapsed = Elapsed::seconds(3);

#[derive(Default)]
pub struct Unanswered {
    /// Requests up to this time have been counted.
    counted_until: Option<Time>,
    /// For each side, whether it has answered a PUBLISH at QoS 1 and at QoS 2.
    has_answered: BySide<[bool; 2]>,
}

/// A packet that awaits an answer.
#[derive(Clone, Copy)]
struct Open {
    asker: Side,
    kind: PacketType,
    id: Option<u16>,
    awaited: PacketType,
    origin: Origin,
}

impl Open {
    /// The latest packet of an exchange that `owner` began.
    fn of(pending: &Pending, owner: Side) -> Self {
        let asker = if pending.last == Pubrec { owner.peer() } else { owner };
        let (kind, awaited) = (pending.last, pending.awaits());
        Self { asker, kind, id: Some(pending.id), awaited, origin: pending.origin() }
    }
}

impl ConnectionRule for Unanswered {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let Some(answer) = transition.answer else { return };
        if answer.request == Publish {
            self.has_answered[packet.sender][usize::from(packet.kind() == Pubrec)] = true;
        }
        if answer.delay >= PATIENCE {
            self.late_answer(packet, transition.effect, answer.request, answer.delay, cx);
        }
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        self.count(PATIENCE, cx);
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.count(PATIENCE, cx);
        if self.counted_until.is_some() {
            self.count(LAST_PATIENCE, cx);
        }
        cx.presuming(|cx| self.count(PATIENCE, cx));
    }
}

impl Unanswered {
    #[cold]
    fn late_answer(
        &self,
        answer: &PacketContext<'_>,
        effect: Effect,
        kind: PacketType,
        delay: Elapsed,
        cx: &mut Context<'_>,
    ) {
        let origin = match effect {
            Effect::Acknowledgement(Acknowledgement::Awaited { request, .. }) => request.origin(),
            Effect::Connack if let Some(connect) = &cx.connection.handshake.connect => {
                connect.origin
            }
            _ => cx.connection.activity.latest_ping(),
        };
        if self.counted_until < Some(origin.time)
            && cx.evidence.is_unbroken()
            && cx.evidence.elapsed(origin.time, answer.origin.time) == delay
            && cx.connection.offence.is_none()
        {
            let (asker, id, awaited) = (answer.sender.peer(), answer.id(), answer.kind());
            self.report(Open { asker, kind, id, awaited, origin }, 1, delay, cx);
        }
    }

    /// Reports the requests that have newly waited for `patience`, those of one kind together.
    fn count(&mut self, patience: Elapsed, cx: &mut Context<'_>) {
        let (connection, handshake) = (cx.connection, &cx.connection.handshake);
        let awaits_any = connection.has_requests()
            || handshake.connack.is_none()
            || connection.activity.unanswered_ping().is_some();
        // After a fault the peer owes nothing.
        if !awaits_any || connection.offence.is_some() {
            return;
        }
        // Nor does it after a DISCONNECT or a hang-up.
        let ended = [
            handshake.first_disconnect().map(|(_, it)| it.origin.time),
            cx.evidence.link.hangup.map(|it| it.origin.time),
        ];
        let ended = ended.into_iter().flatten().min().unwrap_or(Time::NEVER);
        let control =
            |kind, awaited, origin| Open { asker: Side::Client, kind, id: None, awaited, origin };
        let connect = handshake.connect.as_ref().filter(|_| handshake.connack.is_none());
        let ping = connection.activity.unanswered_ping().map(|it| control(Pingreq, Pingresp, it));
        let exchanges = Side::BOTH.into_iter().flat_map(|owner| {
            connection.exchanges[owner].iter().map(move |pending| Open::of(pending, owner))
        });
        // Nothing else is answered before CONNECT is.
        let others = ping.into_iter().chain(exchanges).filter(|_| connect.is_none());
        let mut overdue = BTreeMap::new();
        let counted_until = self.counted_until;
        for open in connect.map(|it| control(Connect, Connack, it.origin)).into_iter().chain(others)
        {
            let asked = open.origin.time;
            if counted_until < Some(asked)
                && ended - asked >= patience
                && cx.has_waited(asked, patience)
                && cx.evidence.got_through(open.asker, &open.origin)
            {
                let (first, count) =
                    overdue.entry((open.asker, open.awaited as u8)).or_insert((open, 0));
                *count += 1;
                if (open.origin.frame, open.id) < (first.origin.frame, first.id) {
                    *first = open;
                }
                self.counted_until = self.counted_until.max(Some(asked));
            }
        }
        for (first, count) in overdue.into_values() {
            let waited = cx.evidence.watched_for(first.origin.time).min(ended - first.origin.time);
            self.report(first, count, waited, cx);
        }
    }

    fn report(&self, first: Open, count: u64, waited: Elapsed, cx: &mut Context<'_>) {
        let Open { kind, awaited, id, origin, .. } = first;
        let peer = first.asker.peer();
        let named = id.map_or(kind.to_string(), |id| format!("{kind} {id}"));
        let qos = (kind == Publish).then_some(if awaited == Puback { 1u8 } else { 2 });
        let at_qos = qos.map_or(String::new(), |qos| format!(" at QoS {qos}"));
        let message = format!("{named}{at_qos} has had no {awaited} for {waited}");
        let finding = cx.raise(&UNANSWERED, Some(peer), origin, message);
        finding.about(kind).times(count).fact("waited_ms", waited).fact("qos", qos);
        finding.detail(format!("The {}'s TCP acknowledged it.", peer.noun()));
        if qos == Some(2) && self.has_answered[peer] == [true, false] {
            finding.variant("QoS 2").detail(format!(
                "The {} answers QoS 1 and never QoS 2, which it may not support. Try QoS 1.",
                peer.noun()
            ));
        }
    }
}
