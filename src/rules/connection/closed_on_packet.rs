//! A side that hangs up at once on a legal packet.

use crate::connection::{Data, LONGEST_DISCONNECT, PacketContext, Span, Transition};
use crate::fleet::{End, Ending, PROMPT};
use crate::model::{BySide, Elapsed, Hangup, Moment, Origin, Seq, Side, Time};
use crate::mqtt::{FieldName, Health, PacketType, Value, quoted, topic};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "closed-on-packet",
        summary: "A side hangs up at once on a legal packet",
        meaning: "It had received the packet, and closed in place of answering. Before MQTT 5 that is how a broker \
            refuses. The packet had something that none before it had, such as its size, RETAIN or a new topic. \
            Where packets cannot be read, only size counts.",
        thresholds: sentences![
            "The hang-up comes within {PROMPT}, beside the round trip.",
            "Over a new topic or filter, it comes within {AUTHORIZATION}.",
            "A packet is large from {LARGE} bytes, if it is {LARGER_BY} times the size of any before it.",
            "A SUBSCRIBE stands out with more than {MANY_FILTERS} filters.",
        ],
        remedy: "Check the broker's limits, and this client's permissions for the topic.",
        explains: &["reconnect-loop", "unanswered"],
    }
    CLOSED: [],
}

/// No common limit on a packet's size is below this.
const LARGE: usize = 1000;
/// A packet stands out if it is this many times as large as any before it.
const LARGER_BY: usize = 2;
/// AWS IoT takes this many filters in one SUBSCRIBE.
const MANY_FILTERS: usize = 8;
/// A broker that asks another service for permission takes about this long, beside the round trip.
const AUTHORIZATION: Elapsed = Elapsed::millis(500);
/// Segments closer together than this, beside the round trip, are one write.
const WRITE_PAUSE: Elapsed = Elapsed::millis(100);
/// A connection joined late must show this many requests before one can stand out.
const USUAL_AFTER: u8 = 3;

/// What a request has that none before it had, from the weakest clue to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Novelty {
    Topic,
    Subscription,
    Retain,
    Qos2,
    Filters(usize),
    Size(usize),
}

/// The request that would explain a hang-up now.
struct Suspect {
    sender: Side,
    kind: PacketType,
    id: Option<u16>,
    novelty: Novelty,
    origin: Origin,
    finished: Time,
    span: Span,
    topic: Option<Box<[u8]>>,
}

/// What one side has sent so far.
#[derive(Clone, Copy, Default)]
struct Habits {
    requests: u8,
    has_retained: bool,
    has_used_qos_2: bool,
    largest: u32,
    /// A bit for each topic, by its hash.
    topics: u64,
}

/// The client's latest write, where packets cannot be read.
#[derive(Clone, Copy, Default)]
struct Writes {
    count: u8,
    /// The largest before the latest.
    largest: u32,
    size: u32,
    began: Moment,
    ended: Time,
    span: Span,
    /// How much of the broker's stream its first segment had heard.
    heard: Seq,
    /// The end of its first segment that had heard more.
    reply_end: Option<Seq>,
}

#[derive(Default)]
pub struct ClosedOnPacket {
    habits: BySide<Habits>,
    suspect: Option<Box<Suspect>>,
    writes: Writes,
}

impl ConnectionRule for ClosedOnPacket {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        if let Some(answer) = transition.answer {
            // A receiver works in order, so it has got past whatever came before the request that it answers.
            let asked = packet.origin.time + Elapsed(-answer.delay.0);
            self.suspect.take_if(|it| {
                it.sender != packet.sender
                    && asked >= it.origin.time
                    && (asked > it.origin.time || it.id.is_none() || it.id == packet.id())
            });
        } else if let Some(novelty) =
            self.habits[packet.sender].take(packet, cx.evidence.coverage.from_start)
        {
            self.suspect(packet, novelty);
        }
    }

    #[inline(always)]
    fn data(&mut self, data: &Data, cx: &mut Context<'_>) {
        if data.sender == Side::Client && !cx.connection.is_readable() {
            self.writes.take(data, cx.evidence.link.round_trip().unwrap_or_default());
        }
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        let is_unexplained = matches!(ending.end, End::ServerClosed | End::ClientClosed)
            || (ending.end == End::ServerDisconnect && ending.inferred);
        let Some(hangup) = cx
            .evidence
            .link
            .hangup
            .filter(|it| is_unexplained && cx.evidence.lacks_nothing_from_sender(it))
        else {
            return;
        };
        if !cx.connection.is_readable() {
            cx.connection
                .hangup_of_broker(cx.evidence.link)
                .inspect(|it| self.writes.judge(it, cx));
        } else if let Some(suspect) = self.suspect.as_deref().filter(|it| it.is_behind(&hangup, cx))
        {
            suspect.report(&hangup, cx);
        }
    }
}

impl ClosedOnPacket {
    #[cold]
    fn suspect(&mut self, packet: &PacketContext<'_>, novelty: Novelty) {
        // Of requests that are under way together, the strongest clue stays.
        if self.suspect.as_ref().is_some_and(|it| {
            it.novelty >= novelty && packet.origin.time - it.finished < AUTHORIZATION
        }) {
            return;
        }
        let topic = packet.topic.or_else(|| packet.packet.field(FieldName::Filter)?.bytes());
        self.suspect = Some(Box::new(Suspect {
            sender: packet.sender,
            kind: packet.kind(),
            id: packet.id(),
            novelty,
            origin: packet.origin,
            finished: packet.framed.finished,
            span: packet.span,
            topic: topic.map(Box::from),
        }));
    }
}

impl Habits {
    /// Takes a packet. Returns what is new about it, if it is a request and anything is.
    #[inline(always)]
    fn take(&mut self, context: &PacketContext<'_>, from_start: bool) -> Option<Novelty> {
        let (packet, by_client) = (context.packet, context.sender == Side::Client);
        let mut novelty = None;
        match packet.kind {
            // A client that is simply stopped has often just received something, so only a size is a clue.
            PacketType::Publish if !by_client => {}
            PacketType::Publish => {
                let bit = 1 << (context.fingerprint.topic % u64::BITS);
                let is_new = |habit: &mut bool, has: bool| has && !std::mem::replace(habit, true);
                novelty = (self.topics & bit == 0).then_some(Novelty::Topic);
                novelty = is_new(&mut self.has_retained, packet.retain())
                    .then_some(Novelty::Retain)
                    .or(novelty);
                novelty = is_new(&mut self.has_used_qos_2, packet.qos() == 2)
                    .then_some(Novelty::Qos2)
                    .or(novelty);
                self.topics |= bit;
            }
            PacketType::Subscribe => {
                let mut filters = 0;
                packet.each_field(|field| {
                    filters += usize::from(matches!(
                        (field.name, field.value),
                        (FieldName::Filter, Value::Text(_))
                    ))
                });
                novelty = Some(if filters > MANY_FILTERS {
                    Novelty::Filters(filters)
                } else {
                    Novelty::Subscription
                });
            }
            _ => return None,
        }
        if packet.size >= LARGE
            && packet.size >= LARGER_BY * self.largest as usize
            && !matches!(novelty, Some(Novelty::Filters(_)))
        {
            novelty = Some(Novelty::Size(packet.size));
        }
        let is_known = from_start || self.requests >= USUAL_AFTER;
        (self.largest, self.requests) =
            (self.largest.max(packet.size as u32), self.requests.saturating_add(1));
        novelty.filter(|_| is_known && packet.health == Health::Clean)
    }
}

impl Suspect {
    fn is_behind(&self, hangup: &Hangup, cx: &Context<'_>) -> bool {
        let evidence = &cx.evidence;
        let round_trip = evidence.link.round_trip().unwrap_or_default();
        // Any request has a topic, so that is a clue only if the hang-up comes as soon as an answer would.
        let patience =
            round_trip + if self.novelty > Novelty::Subscription { PROMPT } else { AUTHORIZATION };
        hangup.by != self.sender
            // A client may leave without a word once it has the message that it came for.
            && (self.sender == Side::Client || self.id.is_some())
            && !evidence.lacks_packets_of(hangup.by)
            && cx.connection.handshake.is_accepted() | !evidence.coverage.from_start
            && evidence.had_received(hangup, self.span)
            && hangup.origin.time - self.finished < patience
    }

    fn report(&self, hangup: &Hangup, cx: &mut Context<'_>) {
        let (kind, name) = (self.kind, self.topic.as_deref().map_or("a topic".to_owned(), quoted));
        let has_wildcard = self.topic.as_deref().is_some_and(topic::has_wildcard);
        let (variant, clue, advice) = match self.novelty {
            Novelty::Size(size) if self.sender == Side::Server => (
                "size",
                format!("of {size} bytes to {name}"),
                "The client's buffer is probably too small. Raise it, or send less in one message.",
            ),
            Novelty::Size(size) => (
                "size",
                format!("of {size} bytes to {name}"),
                "Check the broker's limit on a packet's size, or send less in one message.",
            ),
            Novelty::Filters(count) => (
                "filters",
                format!("with {count} filters"),
                "Some brokers take only 8 filters in one SUBSCRIBE. Send several shorter ones.",
            ),
            Novelty::Qos2 => (
                "QoS 2",
                format!("at QoS 2 to {name}"),
                "Brokers without QoS 2 hang up on it. Try QoS 1.",
            ),
            Novelty::Retain => (
                "RETAIN",
                format!("with RETAIN set to {name}"),
                "Brokers that retain nothing, or do not let this client retain, hang up on it. Try without RETAIN.",
            ),
            Novelty::Subscription if has_wildcard => (
                "wildcard",
                format!("to {name}"),
                "Check that the broker allows wildcards, and that this client may subscribe to the filter.",
            ),
            Novelty::Subscription | Novelty::Topic => (
                "topic",
                format!("to {name}"),
                "Some brokers hang up on a topic that the client may not use. Check its permissions.",
            ),
        };
        let delay = hangup.origin.time - self.finished;
        let message = format!("the {} hung up {delay} after a {kind} {clue}", hangup.by.noun());
        let finding = cx.raise(&CLOSED, None, self.origin, message);
        finding
            .about(kind)
            .variant(variant)
            .advise(advice)
            .await_cause()
            .fact("delay_ms", delay)
            .fact("stands_out", variant);
        match self.novelty {
            Novelty::Size(size) => finding.fact("size", size),
            Novelty::Filters(count) => finding.fact("filters", count),
            _ => finding,
        }
        .detail(format!(
            "The packet is legal, and the hang-up in frame {} shows that it had arrived.",
            hangup.origin.frame
        ));
        self.topic.iter().for_each(|topic| _ = finding.on_topic(topic));
    }
}

impl Writes {
    /// The writes of a TLS handshake, which may hold a certificate, and CONNECT.
    const OPENING: u8 = 2;

    fn take(&mut self, data: &Data, round_trip: Elapsed) {
        // A short segment ends a write. The shortest may be DISCONNECT, on which a broker does hang up.
        let goes_on = self.size as usize >= LARGE / LARGER_BY
            && data.size > LONGEST_DISCONNECT
            && data.at.time - self.ended < WRITE_PAUSE + round_trip
            && self.count > Self::OPENING;
        if !goes_on {
            self.largest = if self.count > Self::OPENING { self.largest.max(self.size) } else { 0 };
            (self.count, self.size, self.began, self.span) =
                (self.count.saturating_add(1), 0, data.at, data.span);
            (self.heard, self.reply_end) = (data.heard, None);
        }
        self.reply_end = self.reply_end.or((data.heard != self.heard).then_some(data.span.end));
        (self.size, self.ended, self.span.end) =
            (self.size.saturating_add(data.size), data.at.time, data.span.end);
    }

    fn judge(&self, hangup: &Hangup, cx: &mut Context<'_>) {
        let (link, size) = (cx.evidence.link, self.size as usize);
        let (delay, round_trip) = (
            (hangup.origin.time - self.ended).max(Elapsed::ZERO),
            link.round_trip().unwrap_or_default(),
        );
        // All that the broker may have said since is its goodbye.
        let last_words = link.ends[Side::Server].last_data;
        let was_answered = last_words > self.began.time + round_trip
            && hangup.origin.time - last_words > WRITE_PAUSE;
        // What seemed its end was a reply to the broker, which read that too.
        let was_conversation = self.reply_end.is_some_and(|end| hangup.origin.heard - end >= 0);
        if self.count
                > Self::OPENING + if cx.evidence.coverage.from_start { 0 } else { USUAL_AFTER }
            && size >= LARGE.max(LARGER_BY * self.largest as usize)
            && delay < round_trip + AUTHORIZATION
            && !was_answered
            && !was_conversation
            // It has not acknowledged later bytes that the capture lacks, which may be a DISCONNECT.
            && hangup.origin.heard - self.span.end <= 1
            && cx.evidence.had_received(hangup, self.span)
        {
            let at = Origin { frame: self.began.frame, time: self.began.time, ..Origin::default() };
            let message = format!(
                "the broker hung up {delay} after a write of {size} bytes, probably over its size"
            );
            cx.raise(&CLOSED, None, at, message)
                .inferred(true)
                .variant("size")
                .await_cause()
                .detail(format!("The largest before it had {} bytes.", self.largest))
                .advise("Check the broker's limit on a packet's size, or send less in one message.")
                .fact("delay_ms", delay)
                .fact("stands_out", "size")
                .fact("size", size);
        }
    }
}
