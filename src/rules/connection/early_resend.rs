//! Messages that are sent again while their answer is on its way.

use hashbrown::HashMap;

use crate::connection::{Acknowledgement, Effect, PacketContext, Request, Transition};
use crate::fleet::Ending;
use crate::limits::connection::RESENT_MESSAGES;
use crate::model::{BySide, Elapsed, Origin, Side};
use crate::mqtt::PacketType::{Puback, Publish, Pubrec};
use crate::mqtt::Version;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "early-resend",
        family: Conversation,
        severity: Error,
        impact: Degradation,
        rests_on: Times,
        summary: "Messages are sent again sooner than their answers can come",
        meaning: "The copies were needless: the first sending was answered too, or its answer crossed the copy. \
            Copies load a link that is slow already, and at QoS 1 each one is delivered. It is an error only in MQTT \
            5, which forbids resending while connected.",
        thresholds: sentences![
            "It takes {HABIT} needless copies.",
        ],
        remedy: "Resend only after a reconnect, since TCP loses nothing. If the library must retry, set its timeout \
            well above the slowest answer.",
        explains: &["invalid-retry"],
    }
    EARLY_RESEND: [cite("", "4.4.0-1")],
}

/// Any timeout fires early now and then. This many copies are a habit.
const HABIT: u64 = 3;
/// How long a peer takes over a copy that it answers at once.
const HANDLING: Elapsed = Elapsed::millis(50);

#[derive(Default)]
pub struct EarlyResends {
    /// Whether each side has sent a new message. The resends of a resumed session come before that.
    has_begun: BySide<bool>,
    copies: Option<Box<BySide<Copies>>>,
}

/// What one side has sent again.
#[derive(Default)]
struct Copies {
    /// By identifier, those that are not known to be needless.
    open: HashMap<u16, Resent>,
    needless: u64,
    /// How many of those have been reported.
    counted: u64,
    /// The latest of them.
    example: Resent,
}

#[derive(Clone, Copy, Default)]
struct Resent {
    copies: u64,
    latest: Origin,
    /// From the first sending to the first copy.
    timeout: Option<Elapsed>,
    /// From the first sending to the first answer.
    answered_after: Option<Elapsed>,
}

impl ConnectionRule for EarlyResends {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let sender = packet.sender;
        match (packet.kind(), &transition.effect, &mut self.copies) {
            (Publish, Effect::Request(_), copies) if !packet.packet.dup() => {
                self.has_begun[sender] = true;
                if let Some((copies, id)) = copies.as_mut().zip(packet.id()) {
                    copies[sender].open.remove(&id);
                }
            }
            (Publish, Effect::Request(request), copies) if self.has_begun[sender] => {
                copies.get_or_insert_default()[sender].copy(packet, request, cx);
                // A tick reports the copies, and would be put off on a connection at rest.
                cx.wake_at(cx.evidence.now + HANDLING);
            }
            (Puback | Pubrec, Effect::Acknowledgement(answer), Some(copies)) => {
                copies[sender.peer()].answer(packet, answer, cx)
            }
            _ => {}
        }
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        if let Some(copies) = &mut self.copies {
            Side::BOTH.into_iter().for_each(|side| copies[side].report(side, cx));
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.tick(cx);
    }
}

impl Copies {
    #[cold]
    fn copy(&mut self, packet: &PacketContext<'_>, request: &Request, cx: &Context<'_>) {
        let latest = packet.origin;
        let peer_sent = cx.evidence.link.ends[packet.sender.peer()].sent;
        match request {
            _ if !cx.evidence.is_unbroken() => {}
            Request::Retry(first) if !first.doubtful => {
                if self.open.len() >= RESENT_MESSAGES {
                    self.open.clear();
                }
                let timeout = Some(latest.time - first.time);
                let resent =
                    self.open.entry(first.id).or_insert(Resent { timeout, ..Resent::default() });
                (resent.copies, resent.latest) = (resent.copies + 1, latest);
            }
            // Seen from the receiver's end, the answer has left already, and the sender has not heard it.
            Request::New { .. } | Request::Retry(_)
                if peer_sent.is_some_and(|sent| sent - latest.heard > 0) =>
            {
                self.needless += 1;
                self.example.latest = latest;
            }
            _ => {}
        }
    }

    #[cold]
    fn answer(&mut self, packet: &PacketContext<'_>, answer: &Acknowledgement, cx: &Context<'_>) {
        let (id, origin) = (packet.id().unwrap_or(0), packet.origin);
        let Some(resent) = self.open.get_mut(&id) else { return };
        let is_needless = match answer {
            Acknowledgement::Awaited { request, .. } if resent.answered_after.is_none() => {
                resent.answered_after = Some(origin.time - request.time);
                // A peer that had ignored the earlier sendings would answer the latest at once.
                let at_once = cx.evidence.link.round_trip().unwrap_or_default().percent(200);
                !origin.had_heard(&resent.latest)
                    || (resent.copies > 1 && origin.time - resent.latest.time > at_once + HANDLING)
            }
            // A second answer shows that the first sending had arrived.
            _ => resent.answered_after.is_some(),
        };
        if is_needless {
            (self.needless, self.example) = (self.needless + resent.copies, *resent);
            self.open.remove(&id);
        }
    }

    fn report(&mut self, sender: Side, cx: &mut Context<'_>) {
        if self.needless < HABIT || self.needless == self.counted {
            return;
        }
        let (Resent { latest, timeout, answered_after, .. }, noun) = (self.example, sender.noun());
        let message = match timeout.zip(answered_after) {
            Some((timeout, delay)) => format!(
                "the {noun} sends a PUBLISH again after {timeout}, and its answer takes {delay}"
            ),
            None => format!("the {noun} sends a PUBLISH again while its answer is on the way"),
        };
        let (is_forbidden, round_trip) =
            (cx.version() == Version::V5, cx.evidence.link.round_trip());
        let finding = cx.raise(&EARLY_RESEND, Some(sender), latest, message);
        // `invalid-retry` has named each copy as a reason to hang up.
        finding.is_tolerated = true;
        finding
            .proven(is_forbidden)
            .about(Publish)
            .times(self.needless - self.counted)
            .fact("timeout_ms", timeout)
            .fact("answer_ms", answered_after)
            .fact("round_trip_ms", round_trip)
            .details(
                round_trip
                    .filter(|_| timeout.is_none())
                    .map(|it| format!("The round trip alone takes {it}.")),
            )
            .details(is_forbidden.then_some("MQTT 5 allows resending only after a reconnect."));
        self.counted = self.needless;
    }
}
