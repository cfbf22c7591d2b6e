//! Messages that a subscriber should have received, and did not, or only late.

use std::collections::BTreeMap;
use std::rc::Rc;

use hashbrown::HashMap;

use crate::connection::{PacketContext, SKEW, Transition};
use crate::fleet::{End, Ending, Fleet, Message, Missing};
use crate::limits::fleet::ARRIVED_TOPICS;
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::connection::capture::limit_reached;
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::FleetRule;

rule! {
    UNDELIVERED {
        name: "undelivered",
        summary: "A message is published and not forwarded",
        meaning: "A subscriber on the same listener had a matching filter, and did not get it. The capture holds all \
            that was sent to that subscriber, and shows the broker forwarding other messages. A message does not \
            count if it has an expiry or is too large for the subscriber. Nor do shared subscriptions, which include \
            `$queue/`.",
        thresholds: sentences![
            "At QoS 1 and 2, one message that the broker acknowledged is enough. At QoS 2, that takes PUBCOMP.",
            "At QoS 0, it takes {PATTERN} on a topic that never arrives while others do.",
            "A message is waited for up to {FILE_PATIENCE} in a file, and {PATIENCE} live.",
        ],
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
        meaning: "The broker held it back from a subscriber that was connected.",
        thresholds: sentences![
            "It is sent more than {PATIENCE} after it was published.",
        ],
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
const PATTERN: u64 = 3;
/// The smallest window that brokers use before MQTT 5, which does not announce one.
const USUAL_WINDOW: usize = 10;

#[derive(Default)]
pub struct Undelivered;

/// What has gone wrong for one subscriber.
#[derive(Default)]
pub struct Losses {
    late: Option<Late>,
    /// By the hash of a topic that has never arrived, its lost messages at QoS 0.
    unheard: HashMap<u32, Unheard>,
}

/// The messages that it got late.
struct Late {
    count: u64,
    latest: Rc<Message>,
    longest: Elapsed,
}

struct Unheard {
    first: Rc<Message>,
    count: u64,
    /// How many of them have been reported.
    counted: u64,
}

impl FleetRule for Undelivered {
    type State = Option<Box<Losses>>;

    #[inline(always)]
    fn packet(
        &mut self,
        losses: &mut Self::State,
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
            std::hint::cold_path();
            let late = &mut losses.get_or_insert_default().late;
            let (count, longest) =
                late.as_ref().map_or((0, delay), |it| (it.count, it.longest.max(delay)));
            *late = Some(Late { count: count + 1, latest: message.clone(), longest });
        }
    }

    fn tick(&mut self, losses: &mut Self::State, fleet: &mut Fleet, cx: &mut Context<'_>) {
        if cx.evidence.link.hangup.is_none() {
            let patience = if cx.evidence.live { PATIENCE } else { FILE_PATIENCE };
            review(losses, fleet, cx, |missing, until, progressed| {
                // One that only waits behind others is not lost.
                let is_passed_over =
                    missing.is_overtaken || progressed.is_none_or(|at| until - at >= patience);
                is_passed_over && until - owed_since(&missing.message) >= patience
            });
            // In a file, the topic may still come.
            if let Some(losses) = losses.as_mut().filter(|_| cx.evidence.live) {
                losses.report_unheard(fleet, cx);
            }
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
        losses: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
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
        settle(losses, left, fleet, cx);
        cx.presuming(|cx| settle(losses, left, fleet, cx));
        losses.take().and_then(|it| it.late).iter().for_each(|late| report_late(late, cx));
    }
}

/// Reports what is lost when the wait cannot go on. `left` is when the subscriber did, unless the capture ends first.
fn settle(
    losses: &mut Option<Box<Losses>>,
    left: Option<Time>,
    fleet: &mut Fleet,
    cx: &mut Context<'_>,
) {
    review(losses, fleet, cx, |missing, until, progressed| {
        let waited = left.map_or(until, |left| left.min(until)) - owed_since(&missing.message);
        let is_idle = progressed.is_none_or(|at| until - at >= LAST_PATIENCE);
        // A broker keeps the order only within one topic and QoS.
        missing.is_skipped
            || (missing.is_overtaken && (waited >= REORDERING || missing.message.qos == 0))
            || (is_idle && waited >= LAST_PATIENCE)
    });
    let Some(losses) = losses else { return };
    // The last ones on a topic have had no time to come, and share the fate of those before them.
    let last = fleet.deliveries.take_missing(cx.session.slot, |Missing { message, .. }| {
        message.qos == 0
            && left.is_none_or(|left| message.origin.time < left)
            && losses.unheard.get(&message.fingerprint.topic).is_some_and(|it| it.count > 1)
    });
    last.iter().for_each(|it| losses.count_unheard(&it.message, cx));
    losses.report_unheard(fleet, cx);
}

/// Where the broker's clock is behind the clients', the acknowledgement is stamped before its message.
fn owed_since(message: &Message) -> Time {
    message.acknowledged.get().map_or(message.origin.time, |at| at.max(message.origin.time))
}

/// Reports the owed messages that are lost by `is_lost`. That is also told up to when the capture holds all that the
/// subscriber was sent, and when it was last sent an owed message.
fn review(
    losses: &mut Option<Box<Losses>>,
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
    let window = evidence.link.health[Side::Client].trouble().map(|it| it.window);
    let is_quiet = subscriber.last_delivery.is_none_or(|at| until - at >= LAST_PATIENCE)
        && window.is_none_or(|it| it.since.is_none());
    let caught_up = subscriber.caught_up;
    let missing = fleet.deliveries.take_missing(slot, |it| {
        // At QoS 0 only a later message, or an idle link, shows that it does not wait in a backlog.
        let is_passed_over = it.message.qos == 0 && caught_up > Some(it.message.origin.time);
        let it = Missing {
            is_overtaken: it.is_overtaken || is_passed_over,
            message: it.message.clone(),
            ..*it
        };
        (it.message.qos > 0 || is_passed_over || is_quiet) && is_lost(&it, until, progressed)
    });
    // Nothing can be sent over a link that takes nothing, and the verdict on the connection says so.
    let server = &evidence.link.ends[Side::Server];
    if server.has_bytes_in_flight()
        && until - evidence.link.ends[Side::Client].last_time >= LAST_PATIENCE + SKEW
    {
        return;
    }
    let mut by_topic = BTreeMap::<_, Vec<_>>::new();
    for Missing { message, .. } in &missing {
        if message.qos == 0 {
            losses.get_or_insert_default().count_unheard(message, cx);
        } else if message.acknowledged.get().is_some() {
            by_topic.entry(&message.topic).or_default().push(&**message);
        }
    }
    let mut groups: Vec<_> = by_topic.into_values().collect();
    groups.sort_by_key(|messages| messages[0].origin.frame);
    groups.iter().for_each(|it| _ = report(it[0], it.len() as u64, fleet, cx));
}

impl Losses {
    fn count_unheard(&mut self, message: &Rc<Message>, cx: &mut Context<'_>) {
        let topic = message.fingerprint.topic;
        if let Some(unheard) = self.unheard.get_mut(&topic) {
            unheard.count += 1;
        } else if self.unheard.len() < ARRIVED_TOPICS {
            self.unheard.insert(topic, Unheard { first: message.clone(), count: 1, counted: 0 });
            if self.unheard.len() == ARRIVED_TOPICS {
                limit_reached("too many topics never reach the client for all to be counted", cx);
            }
        }
    }

    /// Reports the topics that have still not arrived, while others have.
    fn report_unheard(&mut self, fleet: &Fleet, cx: &mut Context<'_>) {
        let Some(subscriber) = fleet.deliveries.subscriber(cx.session.slot) else { return };
        self.unheard.retain(|_, it| !subscriber.has_had_topic_of(&it.first));
        let is_pattern = |it: &&mut Unheard| {
            it.count >= PATTERN.max(it.counted + 1)
                && subscriber.last_delivery.is_some()
                && cx.evidence.watched_for(it.first.origin.time) >= REORDERING
        };
        let mut topics: Vec<_> = self.unheard.values_mut().filter(is_pattern).collect();
        topics.sort_by_key(|it| (it.first.origin.frame, it.first.fingerprint.topic));
        for it in topics {
            report(&it.first, it.count - std::mem::replace(&mut it.counted, it.count), fleet, cx);
        }
    }
}

/// Reports `count` lost messages of one topic, all at QoS 0 or all above it.
fn report(first: &Message, count: u64, fleet: &Fleet, cx: &mut Context<'_>) -> Option<()> {
    let session = cx.session;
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
    } else {
        (
            &NEVER_ARRIVES,
            format!(
                "no message to {topic} reaches this subscriber, while those on other topics do"
            ),
        )
    };
    let finding = cx.raise(check, None, first.origin, message);
    finding
        .about(PacketType::Publish)
        .times(count)
        .on_topic(&first.topic)
        .fact("filter", &**filter)
        .fact("publisher_session", first.publisher)
        .detail(format!(
            "Session {} published it, and it matches the filter {}.",
            first.publisher,
            quoted(filter)
        ));
    match window.filter(|_| first.qos > 0) {
        Some(sentence) => finding
            .variant("window")
            .detail(sentence)
            .advise("Make the subscriber acknowledge each message promptly."),
        None if !fleet.deliveries.is_seen_to_forward(session.server) => finding
            .at_most(Severity::Note)
            .detail("This listener is not seen to forward anything, and some platforms do not."),
        None if subscriber.has_had_topic_of(first) => finding
            .variant("queue")
            .detail("Others on this topic arrive.")
            .advise("Check the broker's limits on queued messages and bytes."),
        None if first.is_forwarded.get() => finding
            .variant("read")
            .detail("Another subscriber got it.")
            .advise("Look for an access rule in the broker that keeps this subscriber from reading the topic."),
        None => finding.detail("Nothing on this topic arrives.").advise(
            "Look for an access rule in the broker: the publisher must be allowed to write to the topic, and the \
             subscriber to read it.",
        ),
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
