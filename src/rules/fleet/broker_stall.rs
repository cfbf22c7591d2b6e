//! A broker that answers no one for a time, while its TCP goes on acknowledging.

use std::net::IpAddr;

use crate::connection::{Data, Likely, PacketContext, Span, Transition};
use crate::fleet::{Ending, Fleet, ListenerId, Listeners};
use crate::model::{BySide, Elapsed, Handshake, Moment, Origin, Seq, Side, Time};
use crate::mqtt::PacketType;
use crate::rules::connection::unanswered::UNANSWERED;
use crate::rules::context::{Context, Postponed};
use crate::rules::detector::{FleetRule, Review};

rule! {
    RULE {
        name: "broker-stall",
        rests_on: Segments,
        summary: "The broker answers no one for a time",
        meaning: "It sent nothing to any client, while its TCP acknowledged their requests. So the host and the \
            network were up, and the program was not running.",
        thresholds: sentences![
            "The stall lasts {LEAST} or more, or {LEAST_UNANSWERED} if no answer ever comes.",
            "Several clients wait, or one that had {HABIT} prompt answers in a row.",
            "In TLS without keys, answers that closely follow a message count only if each waiting message gets one.",
        ],
        remedy: "Look in the broker's log and its host's at that time: saving to disk, garbage collection, swapping, \
            a blocking plug-in, or a paused virtual machine.",
        explains: &[
            "unanswered", "undelivered", "late-delivery", "reconnect-loop", "connect-dropped", "closed-on-packet",
            "connection-failed", "poison-message", "keep-alive-exceeded",
        ],
    }
    STALL: [],
}

/// The shortest stall. It is above what a tap's two clocks can make up.
const LEAST: Elapsed = Elapsed::seconds(3);
/// The same where no answer comes in the end to prove that one was due.
const LEAST_UNANSWERED: Elapsed = Elapsed::seconds(5);
/// A healthy broker answers within this time, beside the round trip.
const HEALTHY_DELAY: Elapsed = Elapsed::millis(500);
/// A broker that comes back has answered all who wait within this time.
const CATCHING_UP: Elapsed = Elapsed::seconds(2);
/// Prompt answers in a row that show a client is used to them.
const HABIT: u8 = 5;
/// The prompt answers that opening a TLS connection gives.
const OPENING: u8 = 3;
/// So many answers in a row are a backlog.
const BACKLOG: u32 = 3;
/// PINGRESP and the acknowledgements differ in size by less than this.
const ANSWER_SIZES: u32 = 4;

#[derive(Default)]
pub struct Stalls {
    listeners: Listeners<Listener>,
    /// Those that are not told yet.
    stalls: Vec<Stall>,
    /// How many there have been.
    serial: u32,
}

/// When a listener sent its latest bytes, and its latest long silence.
#[derive(Default)]
struct Listener {
    spoke: Option<Time>,
    silence: Option<(Time, Time)>,
}

struct Stall {
    serial: u32,
    brokers: Vec<IpAddr>,
    /// From the first request that waited.
    began: Time,
    /// To the first answer, or else as far as the capture shows.
    ended: Time,
    is_over: bool,
    clients: u64,
    /// One of them is otherwise answered at once.
    breaks_habit: bool,
    inferred: bool,
    finding: Postponed,
}

/// How one client is answered.
#[derive(Default)]
pub struct Waiting {
    listener: ListenerId,
    /// Its first segment since the broker's last.
    asked: Option<(Moment, Span)>,
    /// The retransmissions of both sides by then.
    retransmissions: u32,
    /// The broker's TCP had acknowledged those bytes, sent only once, before its latest answer.
    was_acknowledged: bool,
    /// Where each side's latest bytes end.
    ends: BySide<Option<Seq>>,
    prompt_answers: u8,
    /// The size of the shortest of them since the opening. Longer ones are several, or messages.
    answer_size: u32,
    /// `asked` was answered late, and perhaps only as a later request was.
    doubt: Option<Box<Doubt>>,
    /// The serial of the stall in which it has been counted.
    counted_in: u32,
}

/// Answers that may all be for the latest messages. The first one waited only if each gets an answer.
#[derive(Default)]
struct Doubt {
    first_message: Time,
    first_answer: Time,
    /// How much the broker had heard by then.
    heard: Seq,
    messages: u32,
    has_ping: bool,
    answers: u32,
}

impl FleetRule for Stalls {
    type State = Waiting;

    #[inline(always)]
    fn data(&mut self, state: &mut Waiting, data: &Data, _: &mut Fleet, cx: &mut Context<'_>) {
        let follows =
            state.ends[data.sender].replace(data.span.end).is_none_or(|end| end == data.span.after);
        let has_heard_more = state.ends[data.sender.peer()].is_some_and(|end| data.heard - end > 0);
        // The capture lacks bytes, and they may be the answer, or what the next one is for.
        if !follows || has_heard_more {
            (state.asked, state.prompt_answers, state.was_acknowledged) = (None, 0, false);
            state.doubt = None;
        }
        if data.sender == Side::Server {
            return self.broker_speaks(state, data, cx);
        }
        // Bytes that are acknowledged already were stamped late, and may have been answered.
        if state.asked.is_none() && !cx.evidence.link.ends[Side::Client].got_through(data.span.end)
        {
            (state.asked, state.retransmissions) =
                (Some((data.at, data.span)), retransmissions(cx));
        }
    }

    #[inline(always)]
    fn packet(
        &mut self,
        state: &mut Waiting,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if let Some(answer) = transition.answer.filter(|it| it.delay > HEALTHY_DELAY)
            && packet.sender == Side::Server
            && (cx.evidence.is_unbroken() || is_unprompted(packet.origin.time, cx))
        {
            self.late_answer(
                state,
                packet.origin.time + Elapsed(-answer.delay.0),
                packet.origin,
                cx,
            );
        }
    }

    fn tick(&mut self, state: &mut Waiting, _: &mut Fleet, cx: &mut Context<'_>) {
        if let Some((asked, span)) = state.asked
            && let Some(Listener { spoke: Some(spoke), .. }) =
                self.listeners.of(cx.session.server, &mut state.listener)
            && let Some(asked) = awaits_answer_since(state, asked.time, *spoke, cx)
            && let latest = cx.evidence.link.latest()
            && cx.evidence.elapsed(asked, latest.time) >= LEAST_UNANSWERED
            && is_acknowledged(state, span.end, cx)
        {
            self.count(state, asked, latest, None, cx);
        }
    }

    fn close(
        &mut self,
        state: &mut Waiting,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        // A broker that hangs up is running.
        if ending.hung_up != Some(Side::Server) {
            self.tick(state, fleet, cx);
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let is_due = |stall: &mut Stall| {
            review.is_final()
                || review.now - stall.ended
                    > if stall.is_over { CATCHING_UP } else { review.patience() }
        };
        let due = self.stalls.extract_if(.., is_due).filter(Stall::is_proven);
        let findings: Vec<_> = due.map(Stall::into_finding).collect();
        review.findings.extend(findings);
    }
}

fn retransmissions(cx: &Context<'_>) -> u32 {
    let each = cx.evidence.link.health.0.iter().filter_map(|health| health.trouble());
    each.fold(0, |sum, trouble| sum.wrapping_add(trouble.retransmissions))
}

/// Whether the broker's TCP has taken the client's bytes up to `end` with nothing sent again, which clears the network.
fn is_acknowledged(state: &Waiting, end: Seq, cx: &Context<'_>) -> bool {
    cx.evidence.link.ends[Side::Client].got_through(end)
        && retransmissions(cx) == state.retransmissions
}

/// Whether what the broker sends `now` is too late to be a prompt answer to the client's latest bytes.
#[cold]
fn is_unprompted(now: Time, cx: &Context<'_>) -> bool {
    let link = cx.evidence.link;
    let to_broker = link.health[Side::Server].round_trip.unwrap_or(HEALTHY_DELAY);
    now - link.ends[Side::Client].last_data > HEALTHY_DELAY + to_broker
}

/// Whether the client's TLS hello awaits the broker's.
fn is_greeting(cx: &Context<'_>) -> bool {
    cx.session.tls().is_some_and(|it| it.handshake == Handshake::HelloSent)
}

/// Whether the client hung up while an answer was surely due. One that waits for longer has a finding of its own.
fn has_given_up(cx: &Context<'_>) -> bool {
    cx.evidence.link.hangup.is_some()
        && cx.connection.inference.as_ref().is_none_or(|it| it.awaited().is_some())
        && !cx.has_raised(&UNANSWERED, Some(Side::Server))
}

/// Since when a client has awaited an answer, counting only requests after the broker last `spoke` to anyone.
fn awaits_answer_since(
    state: &Waiting,
    asked: Time,
    spoke: Time,
    cx: &Context<'_>,
) -> Option<Time> {
    let (connection, server) = (cx.connection, &cx.evidence.link.ends[Side::Server]);
    if !connection.is_readable() {
        let lacks_answer = server.acked_unseen() > 1;
        let surely_awaited =
            connection.inference.as_ref().and_then(|it| it.awaited()).map(|it| it.time);
        let since =
            surely_awaited.or((is_greeting(cx) || state.prompt_answers >= HABIT).then_some(asked));
        return since
            .filter(|&since| since >= spoke && !lacks_answer && !cx.evidence.unread[Side::Server]);
    }
    cx.evidence.confirmed_until().filter(|_| {
        connection.offence.is_none() && connection.handshake.first_disconnect().is_none()
    })?;
    let connect =
        connection.handshake.connect.as_ref().filter(|_| connection.handshake.connack.is_none());
    let control =
        connect.map(|it| it.origin).into_iter().chain(connection.activity.unanswered_ping());
    let requests =
        connection.exchanges[Side::Client].iter().filter(|it| it.last != PacketType::Pubrec);
    control.map(|it| it.time).chain(requests.map(|it| it.time)).filter(|&time| time >= spoke).min()
}

impl Waiting {
    /// How many answers a segment that cannot be read seems to hold. None, if it is a message that happens to come.
    fn answers_in(&self, data: &Data, asked: Span, cx: &Context<'_>) -> u32 {
        let (connection, size) = (cx.connection, data.size);
        // No answer is longer than its request. So what follows the client's own PUBACK is the next message.
        let fits_request = size <= (data.heard - asked.after).unsigned_abs() + ANSWER_SIZES;
        let latest = connection.inference.as_ref().and_then(|it| it.latest[Side::Server]);
        // What came promptly before may have been messages too.
        let knows_size = self.prompt_answers > 0
            && connection.activity.latest[Side::Server].is_none()
            && latest.is_none_or(|it| it.likely != Likely::Message);
        // A backlog may hold PINGRESP, which is two bytes shorter than the acknowledgements.
        let is_backlog = || {
            size.is_multiple_of(self.answer_size)
                || (self.doubt.is_some() && size.saturating_add(2).is_multiple_of(self.answer_size))
        };
        match size {
            _ if is_greeting(cx) => 1,
            _ if !knows_size => 0,
            _ if size.abs_diff(self.answer_size) <= ANSWER_SIZES => fits_request.into(),
            // Outside TLS, answers are so short that any size may be a multiple.
            _ if cx.session.tls().is_some() && is_backlog() => size.div_ceil(self.answer_size),
            _ => 0,
        }
    }
}

impl Doubt {
    /// Counts the `answers` in a segment, and the requests before it. Nothing if they cannot be compared.
    #[cold]
    fn after(
        earlier: Option<Box<Self>>,
        answers: u32,
        data: &Data,
        cx: &Context<'_>,
    ) -> Option<Box<Self>> {
        let inference = cx.connection.inference.as_ref().filter(|_| answers > 0)?;
        let waiting = inference.unacknowledged_messages();
        let mut doubt = earlier.or_else(|| {
            let (first_message, first_answer) = (waiting?.0.time, data.at.time);
            Some(Box::new(Self {
                first_message,
                first_answer,
                heard: data.heard,
                ..Self::default()
            }))
        })?;
        if let Some((first, count)) = waiting {
            // The first ones stay unacknowledged after PINGRESP, and while the answers are held behind a ping.
            let counted = if first.time == doubt.first_message { 0 } else { doubt.messages };
            doubt.messages = counted.saturating_add(count);
        }
        doubt.has_ping |= inference.may_await_pingresp();
        doubt.answers = doubt.answers.saturating_add(answers);
        // What the broker has heard since may be PUBREL, which gets an answer of its own.
        let is_countable = data.heard == doubt.heard || !inference.has_acknowledged;
        // More than are due are a message whose size happens to fit.
        (is_countable
            && doubt.answers <= doubt.due()
            && data.at.time - doubt.first_answer <= CATCHING_UP)
            .then_some(doubt)
    }

    fn due(&self) -> u32 {
        self.messages.saturating_add(self.has_ping.into())
    }
}

impl Stalls {
    fn broker_speaks(&mut self, state: &mut Waiting, data: &Data, cx: &mut Context<'_>) {
        let (link, now) = (cx.evidence.link, data.at.time);
        // A kernel goes on sending what the program had written to a slow reader.
        let is_backlog = link.health[Side::Client].trouble().is_some_and(|it| it.window.count > 0);
        if let Some(listener) =
            self.listeners.of(cx.session.server, &mut state.listener).filter(|_| !is_backlog)
            && let Some(spoke) = listener.spoke.replace(now).filter(|&spoke| now - spoke >= LEAST)
        {
            listener.silence = Some((spoke, now));
            let broker = cx.session.server.ip();
            for stall in
                self.stalls.iter_mut().filter(|it| !it.is_over && it.brokers.contains(&broker))
            {
                (stall.ended, stall.is_over) = (now, true);
            }
        }
        let Some((asked, span)) = state.asked.take() else { return };
        if now - asked.time <= HEALTHY_DELAY + link.round_trip().unwrap_or_default() {
            let shortest =
                if state.prompt_answers < OPENING { u32::MAX } else { state.answer_size };
            (state.prompt_answers, state.answer_size) =
                (state.prompt_answers.saturating_add(1), shortest.min(data.size));
            state.was_acknowledged = false;
            return;
        }
        state.was_acknowledged = is_acknowledged(state, span.end, cx);
        if cx.connection.is_readable() {
            return;
        }
        let (answers, earlier) = (state.answers_in(data, span, cx), state.doubt.take());
        if answers == 1 && earlier.is_none() && is_unprompted(now, cx) {
            self.late_answer(state, asked.time, data.at.origin(), cx);
        } else if let Some(doubt) = Doubt::after(earlier, answers, data, cx) {
            if doubt.answers >= doubt.due().max(BACKLOG) {
                self.late_answer(state, asked.time.max(doubt.first_message), data.at.origin(), cx);
            } else {
                (state.asked, state.doubt) = (Some((asked, span)), Some(doubt));
            }
        } else {
            // What waited was a message at QoS 0, which gets no answer.
            state.prompt_answers = 0;
        }
    }

    /// Takes an answer, `at` this place, to what was `asked` well before.
    #[cold]
    fn late_answer(&mut self, state: &mut Waiting, asked: Time, at: Origin, cx: &mut Context<'_>) {
        if let Some(Listener { silence: Some((from, until)), .. }) =
            self.listeners.of(cx.session.server, &mut state.listener)
            && let (asked, until) = (asked.max(*from), *until)
            && at.time - until <= CATCHING_UP
            && cx.evidence.elapsed(asked, until) > HEALTHY_DELAY
            && state.was_acknowledged
        {
            self.count(state, asked, at, Some(until), cx);
        }
    }

    /// Counts a client that has waited since `asked`, as the frame `at` shows, until the broker `resumed`.
    fn count(
        &mut self,
        state: &mut Waiting,
        asked: Time,
        at: Origin,
        resumed: Option<Time>,
        cx: &mut Context<'_>,
    ) -> Option<()> {
        let (broker, ended) = (cx.session.server.ip(), resumed.unwrap_or(at.time));
        // Listeners that resume together, such as a balancer and the broker behind it, share one stall.
        let is_same = |it: &Stall| match resumed {
            Some(resumed) if it.is_over => (resumed - it.ended).0.abs() <= CATCHING_UP.0,
            _ => !it.is_over && it.brokers.contains(&broker),
        };
        if !self.stalls.iter().any(is_same) {
            self.serial += 1;
            cx.raise(&STALL, Some(Side::Server), at, "");
            let finding = cx.postpone()?;
            let (serial, is_over) = (self.serial, resumed.is_some());
            self.stalls.push(Stall {
                serial,
                brokers: vec![broker],
                began: asked,
                ended,
                is_over,
                clients: 0,
                breaks_habit: false,
                inferred: true,
                finding,
            });
        }
        let stall = self.stalls.iter_mut().find(|it| is_same(it))?;
        stall.brokers.extend((!stall.brokers.contains(&broker)).then_some(broker));
        stall.clients +=
            u64::from(std::mem::replace(&mut state.counted_in, stall.serial) != stall.serial);
        (stall.began, stall.ended) = (stall.began.min(asked), stall.ended.max(ended));
        // In a cut capture, one client's sizes alone may fit by chance.
        let is_cut = !cx.connection.is_readable() && cx.session.tls().is_none();
        stall.breaks_habit |= (resumed.is_some() || has_given_up(cx))
            && state.prompt_answers >= HABIT
            && retransmissions(cx) == 0
            && !is_cut;
        stall.inferred &= !cx.connection.is_readable();
        if stall.is_proven() {
            cx.incidents.declare(
                &RULE,
                broker,
                stall.began + Elapsed(-HEALTHY_DELAY.0)..=stall.ended + CATCHING_UP,
            );
        }
        Some(())
    }
}

impl Stall {
    fn is_proven(&self) -> bool {
        self.ended - self.began >= LEAST && (self.clients > 1 || self.breaks_habit)
    }

    fn into_finding(mut self) -> Postponed {
        let (length, clients, finding) =
            (self.ended - self.began, self.clients, &mut self.finding.finding);
        let (probably, at_least) = (
            if self.inferred { "probably " } else { "" },
            if self.is_over { "" } else { "at least " },
        );
        let who = if clients == 1 { "1 client".to_owned() } else { format!("{clients} clients") };
        finding.message = format!(
            "the broker {probably}stalled for {at_least}{length} from {}, and kept {who} waiting",
            self.began.time_of_day()
        );
        (finding.clients, finding.time) = (clients, self.began);
        finding
            .inferred(self.inferred)
            .detail("Its TCP went on acknowledging their requests, so its host and the network were up.")
            .fact("start", self.began.to_string())
            .fact("duration_ms", length)
            .fact("clients", clients);
        self.finding
    }
}
