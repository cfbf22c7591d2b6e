//! A receiver that handles the first packet of each segment, and drops the rest or leaves it in its buffer.

use crate::connection::{Acknowledgement, Effect, PacketContext, Pending, Transition};
use crate::fleet::Ending;
use crate::model::{BySide, Elapsed, Origin, Side, Time};
use crate::mqtt::PacketType;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "one-packet-per-read",
        family: Conversation,
        rests_on: Segments,
        summary: "A receiver handles only the first packet of each segment",
        meaning: "It promptly answers a packet that opens a TCP segment. Those behind another are never answered, or \
            only when more bytes arrive. Messages at QoS 0 are lost or held up in the same way, unseen.",
        thresholds: sentences![
            "It takes {PATTERN} requests that are stuck for {STUCK} or more, and none answered in time.",
        ],
        remedy: "After each read, parse packets until the buffer holds no whole one, and keep the rest for the next \
            read. With TLS, also read until the library has no bytes pending.",
        explains: &["unanswered", "undelivered", "late-delivery", "early-resend"],
    }
    ONE_PACKET_PER_READ: [],
}

/// A request that waits this long, and ten times as long as one that opens its segment, is stuck.
const STUCK: Elapsed = Elapsed::seconds(1);
/// How much the time for an answer may vary.
const JITTER: Elapsed = Elapsed::millis(50);
/// One stuck request may have a reason of its own.
const PATTERN: u64 = 2;

#[derive(Default)]
pub struct OnePacketPerRead(BySide<Reader>);

/// How one side treats what it receives.
#[derive(Default)]
struct Reader {
    /// It has answered a packet from behind another by itself.
    reads_on: bool,
    /// A bit for each type of answer that it has promptly given to a packet that opened its segment.
    answers: u16,
    /// How long the latest of those took.
    usual_delay: Elapsed,
    stuck: Option<Box<Stuck>>,
}

/// The requests that a reader has left behind others.
struct Stuck {
    first: (Origin, PacketType),
    count: u64,
    /// How many of them have been reported.
    counted: u64,
    /// Those up to this time were counted while they had no answer.
    overdue_until: Option<Time>,
    /// The frame that last made it answer one.
    nudged_by: Option<u64>,
}

/// Whether the packet before this one ended in the same segment.
fn is_behind_another(request: &Pending) -> bool {
    request.span.after == request.span.end
}

impl ConnectionRule for OnePacketPerRead {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        if let Effect::Acknowledgement(Acknowledgement::Awaited { request, .. }) =
            &transition.effect
            && let reader = &mut self.0[packet.sender]
            && !reader.reads_on
        {
            let delay = packet.origin.time - request.time;
            if is_behind_another(request) {
                reader.answer_from_behind(packet, request, cx);
            } else if delay < STUCK + cx.evidence.link.round_trip().unwrap_or_default() {
                reader.answers |= 1 << packet.kind() as u8;
                reader.usual_delay = delay;
            }
        }
    }

    fn tick(&mut self, cx: &mut Context<'_>) {
        for side in Side::BOTH {
            let reader = &mut self.0[side];
            if !reader.reads_on && reader.answers != 0 && cx.evidence.is_unbroken() {
                if !cx.connection.exchanges[side.peer()].is_empty() {
                    reader.count_overdue(side, cx);
                }
                reader.report(side, cx);
            }
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.tick(cx);
    }
}

impl Reader {
    fn patience(&self) -> Elapsed {
        STUCK.max(self.usual_delay.percent(1000))
    }

    fn stuck_at(&mut self, request: &Pending) -> &mut Stuck {
        let first = (request.origin(), request.last);
        self.stuck.get_or_insert_with(|| {
            Box::new(Stuck { first, count: 0, counted: 0, overdue_until: None, nudged_by: None })
        })
    }

    #[inline(never)]
    fn answer_from_behind(
        &mut self,
        answer: &PacketContext<'_>,
        request: &Pending,
        cx: &Context<'_>,
    ) {
        let (now, at_once) = (answer.origin.time, self.usual_delay.percent(300) + JITTER);
        let nudged_before = self.stuck.as_ref().and_then(|it| it.nudged_by);
        let nudge = cx.connection.activity.latest[answer.sender.peer()].filter(|it| {
            it.frame > request.frame
                && now - it.finished <= at_once
                && nudged_before != Some(it.frame)
        });
        match nudge.filter(|_| now - request.time >= self.patience()) {
            Some(nudge) => {
                let stuck = self.stuck_at(request);
                stuck.count += u64::from(stuck.overdue_until < Some(request.time));
                stuck.nudged_by = Some(nudge.frame);
            }
            None => self.reads_on = true,
        }
    }

    /// Counts the requests that have had no answer, though the reader has gone on to send other packets.
    fn count_overdue(&mut self, side: Side, cx: &Context<'_>) {
        let Some(latest) = cx.connection.activity.latest[side] else { return };
        let (patience, answers) = (self.patience(), self.answers);
        let overdue = || {
            cx.connection.exchanges[side.peer()].iter().filter(move |it| {
                it.last != PacketType::Pubrec
                    && !it.doubtful
                    && answers & 1 << it.awaits() as u8 != 0
                    && cx.evidence.elapsed(it.time, latest.finished) >= patience
                    && cx.evidence.got_through(side.peer(), &it.origin())
            })
        };
        if !overdue().all(is_behind_another) {
            return;
        }
        let Some(first) = overdue().min_by_key(|it| it.serial) else { return };
        let stuck = self.stuck_at(first);
        stuck.count += overdue().filter(|it| stuck.overdue_until < Some(it.time)).count() as u64;
        stuck.overdue_until = stuck.overdue_until.max(overdue().map(|it| it.time).max());
    }

    fn report(&mut self, side: Side, cx: &mut Context<'_>) {
        let Some(stuck) =
            self.stuck.as_mut().filter(|it| it.count >= PATTERN && it.count > it.counted)
        else {
            return;
        };
        let ((at, kind), delay) = (stuck.first, self.usual_delay);
        let message =
            format!("the {} handles only the first packet of each TCP segment", side.noun());
        let fate = if stuck.nudged_by.is_some() {
            "is answered only when more bytes arrive"
        } else {
            "is never answered"
        };
        cx.raise(&ONE_PACKET_PER_READ, Some(side), at, message)
            .times(stuck.count - stuck.counted)
            .fact("answer_ms", delay)
            .detail(format!(
                "A packet that opens a segment is answered in {delay}. A {kind} behind another packet {fate}."
            ));
        stuck.counted = stuck.count;
    }
}
