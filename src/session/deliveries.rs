//! Messages that a subscriber should have received, and did not.

use super::Scene;
use super::dialogue::Dialogue;
use super::fleet::Message;
use super::reporter::Reporter;
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::{Check, Finding};

/// How long a broker may take to forward a message.
pub const FORWARD_PATIENCE: Elapsed = Elapsed::seconds(10);
/// The same when the subscriber leaves, and the wait cannot go on.
const LAST_PATIENCE: Elapsed = Elapsed::seconds(2);
/// A client that has not subscribed again after this long is not going to.
const RESUBSCRIBE_PATIENCE: Elapsed = Elapsed::seconds(60);
/// After this many, a subscriber is no longer watched: the rest would have the same reason.
const UNDELIVERED_REPORTED: u8 = 10;
/// The smallest window that brokers use before MQTT 5, which does not announce one.
const USUAL_WINDOW: usize = 10;

/// Whether the subscriber's connection goes on after a review.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Review {
    Routine,
    Last,
}

impl Dialogue {
    /// Reports what is overdue at `until`. Returns when to look again.
    pub fn review_deliveries(
        &mut self,
        until: Time,
        review: Review,
        reporter: &mut Reporter,
        scene: &mut Scene<'_>,
    ) -> Time {
        let (slot, routing) = (reporter.session.slot, &mut scene.fleet.routing);
        if routing.inbox(slot).is_none() {
            return Time::NEVER;
        }
        let patience = if review == Review::Last { LAST_PATIENCE } else { FORWARD_PATIENCE };
        // The delivery, or an UNSUBSCRIBE, may lie in what is not read yet.
        if review == Review::Routine && self.liveness.lags_behind(scene.link) {
            return until + patience;
        }
        // Nothing can be sent over a link that takes nothing, and the verdict on the connection says so.
        let stalled = scene.link.ends[Side::Server].has_bytes_in_flight()
            && until - scene.link.ends[Side::Client].last_time >= patience;
        let mut overdue = routing.overdue(slot, until, patience);
        if review == Review::Last {
            overdue.extend(routing.overtaken(slot, until));
        }
        overdue.retain(|message| {
            !stalled
                && message.origin.time >= scene.watched_since
                && !scene.fleet.clients.is_superseded(&reporter.session)
        });
        let Some(inbox) = routing.inbox(slot) else { return Time::NEVER };

        let mut next = if inbox.is_expecting() { until + patience } else { Time::NEVER };
        let finished = if let Some((since, response)) =
            inbox.lost_since.zip(self.handshake.response)
        {
            let wait = if review == Review::Last { FORWARD_PATIENCE } else { RESUBSCRIBE_PATIENCE };
            let due = since.max(scene.watched_since) + wait;
            // The wait cannot go on, and the client had had the time to subscribe when the message came.
            let passing = inbox.first_expected().filter(|it| {
                review == Review::Last
                    && it.origin.time - since.max(scene.watched_since) >= LAST_PATIENCE
                    && it.origin.time <= until
                    && !self.liveness.lags_behind(scene.link)
            });
            let missed = overdue.first().or(passing);
            next = next.min(due);
            let lost = missed.is_some()
                || scene.link.ends[Side::Client].last_time >= due
                || (review == Review::Last && inbox.is_expecting() && until >= due);
            // Under a shared id, the subscriptions were another client's.
            let is_shared = scene
                .fleet
                .clients
                .known(&reporter.session)
                .is_some_and(|it| it.evictions.is_conflict);
            if lost && !is_shared {
                let filter = quoted(inbox.filter_for(missed.map(|message| &*message.topic)));
                let message = format!(
                    "the client's session is new, and it has not subscribed to {filter} again"
                );
                let mut finding = Finding::new(
                    Check::SubscriptionLost,
                    Some(Side::Client),
                    response.origin,
                    message,
                );
                finding.details.extend(missed.map(|it| {
                    format!(
                        "It misses the message to {} in frame {}.",
                        quoted(&it.topic),
                        it.origin.frame
                    )
                }));
                finding.topic = missed.map(|message| message.topic.to_vec());
                reporter.raise(finding);
            }
            next = if next <= until { until + RESUBSCRIBE_PATIENCE } else { next };
            lost
        } else {
            for message in overdue.iter().take((UNDELIVERED_REPORTED - self.undelivered).into()) {
                self.undelivered += 1;
                reporter.raise(
                    self.undelivered_finding(message, inbox.filter_for(Some(&message.topic))),
                );
            }
            self.undelivered >= UNDELIVERED_REPORTED
        };
        if finished {
            routing.leave(slot);
        }
        next
    }

    fn undelivered_finding(&self, message: &Message, filter: &[u8]) -> Finding {
        let in_flight = self.flows[Side::Server].messages();
        let window =
            self.handshake.terms_binding(Side::Server).map(|(terms, _)| usize::from(terms.window));
        let reason = match window {
            Some(window) if in_flight >= window => format!(
                "The subscriber's window is full: it has left {in_flight} unacknowledged, which is its Receive Maximum."
            ),
            _ if in_flight >= USUAL_WINDOW
                || (in_flight > 0
                    && self.flows[Side::Server]
                        .oldest()
                        .is_some_and(|it| it.time < message.origin.time)) =>
            {
                format!(
                    "The subscriber's window is probably full: it has left {in_flight} unacknowledged."
                )
            }
            _ => {
                "Its window is not full, so suspect an access rule or a queue limit in the broker."
                    .to_owned()
            }
        };
        let text = format!(
            "a message to {} was acknowledged, and not forwarded to this subscriber",
            quoted(&message.topic)
        );
        let mut finding = Finding::new(Check::Undelivered, None, message.origin, text)
            .about(PacketType::Publish)
            .detail(format!(
                "Session {} published it, and it matches the filter {}.",
                message.publisher,
                quoted(filter)
            ))
            .detail(reason);
        if self.undelivered == UNDELIVERED_REPORTED {
            finding.details.push("No more are reported for this subscriber.".to_owned());
        }
        finding.topic = Some(message.topic.to_vec());
        finding
    }
}
