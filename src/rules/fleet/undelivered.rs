//! Messages that a subscriber should have received, and did not, or only late.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::connection::{PacketContext, SKEW, Transition};
use crate::fleet::{End, Ending, Fleet, Message, Missing};
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::FleetRule;

rule! {
    UNDELIVERED {
        name: "undelivered",
        summary: "A message is published and not forwarded",
        meaning: "The subscriber was connected to the same listener with a matching filter, the capture holds all that \
            was sent to it, and the broker is seen to forward other messages. Above QoS 0 the broker had acknowledged \
            the message. At QoS 0 it takes three or more on a topic that never arrives while others do. A message \
            that comes within 5 minutes after all, or live within 10 seconds, is not counted.",
        remedy: "Make the subscriber acknowledge promptly. Check the broker's queue limits, and its read and write \
            permissions for the topic.",
    }
    ACKNOWLEDGED: [cite("4.5.0-1", "4.5.0-1")],
    NEVER_ARRIVES: [],
}

rule! {
    LATE_DELIVERY {
        name: "late-delivery",
        severity: Note,
        impact: Degradation,
        summary: "A message is forwarded late",
        meaning: "The broker sent it to a connected subscriber more than 10 seconds after it was published.",
        remedy: "Make the subscriber read and acknowledge faster, or let it have more messages in flight.",
    }
    LATE: [],
}

/// A broker that takes longer to forward a message is late. Live, the message is then reported.
const PATIENCE: Elapsed = Elapsed::seconds(10);
/// In a file it is waited for, in case it comes after all.
const FILE_PATIENCE: Elapsed = Elapsed::seconds(300);
/// The wait when the subscriber leaves, and it cannot go on.
const LAST_PATIENCE: Elapsed = Elapsed::seconds(2);
/// How far a broker's threads may get ahead of each other.
const REORDERING: Elapsed = Elapsed::seconds(1);
/// A broker may drop any one message at QoS 0. This many on one topic are a pattern.
const PATTERN: usize = 3;
/// The smallest window that brokers use before MQTT 5, which does not announce one.
const USUAL_WINDOW: usize = 10;

#[derive(Default)]
pub struct Undelivered;

/// The messages that one subscriber got late.
pub struct Late {
    count: u64,
    latest: Rc<Message>,
    longest: Elapsed,
}

impl FleetRule for Undelivered {
    type State = Option<Box<Late>>;

    fn packet(
        &mut self,
        late: &mut Self::State,
        packet: &PacketContext<'_>,
        _: &Transition,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if (packet.kind(), packet.sender) == (PacketType::Publish, Side::Server)
            && let Some(message) = &fleet.deliveries.delivered
            && let delay = cx.evidence.elapsed(message.origin.time, packet.origin.time)
            && delay > PATIENCE
        {
            let (count, longest) =
                late.as_ref().map_or((0, delay), |it| (it.count, it.longest.max(delay)));
            *late = Some(Box::new(Late { count: count + 1, latest: message.clone(), longest }));
        }
    }

    fn tick(&mut self, _: &mut Self::State, fleet: &mut Fleet, cx: &mut Context<'_>) {
        if cx.evidence.link.hangup.is_none() {
            let patience = if cx.evidence.live { PATIENCE } else { FILE_PATIENCE };
            review(fleet, cx, |missing, until, progressed| {
                // One that only waits behind others is not lost.
                let is_passed_over =
                    missing.is_overtaken || progressed.is_none_or(|at| until - at >= patience);
                is_passed_over && until - owed_since(&missing.message) >= patience
            });
        }
        if fleet.deliveries.subscriber(cx.session.slot).is_some_and(|it| it.is_owed_anything()) {
            cx.wake_at(
                cx.evidence.now
                    + if cx.evidence.live { PATIENCE } else { FILE_PATIENCE.percent(20) },
            );
        }
    }

    fn close(
        &mut self,
        late: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if let Some(late) = late.take() {
            report_late(&late, cx);
        }
        let (link, disconnect) = (cx.evidence.link, cx.connection.handshake.first_disconnect());
        // The broker's last frame bounds the wait, whatever the tap does to the times of the client's.
        let left = (ending.end != End::Open).then(|| {
            let closed = link.ends[Side::Server].goodbye.map(|_| link.ends[Side::Server].last_time);
            let all = [
                closed,
                disconnect.map(|(_, it)| it.origin.time),
                fleet.successor_of(cx.session).map(|it| it.connect.time),
            ];
            all.into_iter().flatten().fold(ending.time, Time::min)
        });
        review(fleet, cx, |missing, until, progressed| {
            let waited = left.map_or(until, |left| left.min(until)) - owed_since(&missing.message);
            let is_idle = progressed.is_none_or(|at| until - at >= LAST_PATIENCE);
            // A broker keeps the order only within one topic and QoS.
            missing.is_skipped
                || (missing.is_overtaken && waited >= REORDERING)
                || (is_idle && waited >= LAST_PATIENCE)
        });
    }
}

fn owed_since(message: &Message) -> Time {
    message.acknowledged.get().unwrap_or(message.origin.time)
}

/// Reports the owed messages that are lost by `is_lost`. That is also told up to when the capture holds all that the
/// subscriber was sent, and when it was last sent an owed message.
fn review(
    fleet: &mut Fleet,
    cx: &mut Context<'_>,
    is_lost: impl Fn(&Missing, Time, Option<Time>) -> bool,
) {
    let (slot, evidence) = (cx.session.slot, cx.evidence);
    let Some(subscriber) = fleet.deliveries.subscriber(slot).filter(|it| it.is_owed_anything())
    else {
        return;
    };
    let (Some(until), progressed) = (evidence.confirmed_until(), subscriber.progressed) else {
        return;
    };
    let missing = fleet.deliveries.take_missing(slot, |it| is_lost(it, until, progressed));
    // Nothing can be sent over a link that takes nothing, and the verdict on the connection says so.
    let server = &evidence.link.ends[Side::Server];
    if server.has_bytes_in_flight()
        && until - evidence.link.ends[Side::Client].last_time >= LAST_PATIENCE + SKEW
    {
        return;
    }
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for Missing { message, .. } in &missing {
        if message.qos == 0 || message.acknowledged.get().is_some() {
            by_topic.entry((message.qos == 0, &message.topic)).or_default().push(&**message);
        }
    }
    let mut groups: Vec<_> = by_topic.into_values().collect();
    groups.sort_by_key(|messages| messages[0].origin.frame);
    groups.iter().for_each(|messages| _ = report(messages, fleet, cx));
}

/// Reports lost messages of one topic, all at QoS 0 or all above it.
fn report(messages: &[&Message], fleet: &Fleet, cx: &mut Context<'_>) -> Option<()> {
    let (first, count, session) = (messages[0], messages.len(), cx.session);
    let subscriber = fleet.deliveries.subscriber(session.slot)?;
    let (topic, filter) = (quoted(&first.topic), subscriber.filter_for(&first.topic)?);
    // Platforms take messages for themselves, on reserved topics and on those that the device listens to as well.
    let is_own = first.publisher == session.number;
    let is_routed = first.is_forwarded.get() || subscriber.has_had_topic_of(first);
    if (first.topic.starts_with(b"$") || (is_own && subscriber.progressed.is_none())) && !is_routed
    {
        return None;
    }
    let window = full_window(first, cx);
    let (check, message) = if first.qos > 0 {
        (
            &ACKNOWLEDGED,
            format!("a message to {topic} was acknowledged, and not forwarded to this subscriber"),
        )
    } else if (count >= PATTERN || cx.has_raised(&NEVER_ARRIVES, None))
        && subscriber.progressed > Some(first.origin.time)
        && !subscriber.has_had_topic_of(first)
    {
        (
            &NEVER_ARRIVES,
            format!(
                "no message to {topic} reaches this subscriber, while those on other topics do"
            ),
        )
    } else {
        return None;
    };
    let finding = cx.raise(check, None, first.origin, message);
    finding
        .about(PacketType::Publish)
        .times(count as u64)
        .on_topic(&first.topic)
        .fact("filter", &**filter)
        .fact("publisher_session", first.publisher)
        .detail(format!(
            "Session {} published it, and it matches the filter {}.",
            first.publisher,
            quoted(filter)
        ));
    match window.filter(|_| first.qos > 0) {
        Some(sentence) => finding.variant("window").detail(sentence),
        None if !fleet.deliveries.is_seen_to_forward(session.server) => finding
            .at_most(Severity::Note)
            .detail("This listener is not seen to forward anything, and some platforms do not."),
        None if subscriber.has_had_topic_of(first) => finding
            .variant("queue")
            .detail("Others on this topic arrive, so suspect a queue limit in the broker."),
        None if first.is_forwarded.get() => finding
            .variant("read")
            .detail("Another subscriber got it, so suspect an access rule that keeps this one from reading the topic."),
        None => finding.detail("Nothing on this topic arrives, so suspect an access rule in the broker."),
    };
    Some(())
}

/// Says so if the subscriber has left too many messages unacknowledged to be sent this one.
fn full_window(message: &Message, cx: &Context<'_>) -> Option<String> {
    let exchanges = &cx.connection.exchanges[Side::Server];
    let limits = cx.connection.handshake.limits_binding(Side::Server);
    let count = exchanges.messages();
    if limits.is_some_and(|(it, _)| count >= it.window.into()) {
        Some(format!(
            "The subscriber's window is full: it has left {count} unacknowledged, which is its Receive Maximum."
        ))
    } else {
        (count >= USUAL_WINDOW || exchanges.iter().any(|it| it.time < message.origin.time)).then(
            || {
                format!(
                    "The subscriber's window is probably full: it has left {count} unacknowledged."
                )
            },
        )
    }
}

fn report_late(late: &Late, cx: &mut Context<'_>) {
    let message =
        format!("messages reach this subscriber up to {} after they were published", late.longest);
    cx.raise(&LATE, None, late.latest.origin, message)
        .about(PacketType::Publish)
        .times(late.count)
        .on_topic(&late.latest.topic)
        .fact("delay_ms", late.longest);
}
