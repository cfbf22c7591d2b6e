//! Where each message went, as rows and as text.

use std::io::{self, Write};

use super::escape::visible;
use super::rows::row;
use super::table::{push_note, shortened};
use super::units::{grouped, push_number, push_padded, push_size};
use super::{Out, RowFormat, Screen, style};
use crate::model::{Elapsed, Time};
use crate::report::Latencies;
use crate::rules::Severity;
use crate::sink::{Clock, Event, Exchange, Fate, FilteredSink, Hop, Needs, Passage, Session, Sink};

/// The width of the first column, which holds a time of day or a frame's number.
const MARGIN: usize = 12;
/// The most that a line takes beside a topic or a client's name.
const BESIDE_TOPIC: usize = MARGIN + 25;
const BESIDE_CLIENT: usize = MARGIN + 44;

row! {
    struct HopRow<'a> {
        topic: Option<&'a [u8]>,
        session: Option<u64>,
        client_id: Option<&'a [u8]>,
        frame: Option<u64>,
        time: Option<Time>,
        qos: Option<u8>,
        retain: Option<bool>,
        payload_size: u64,
        to_session: Option<u64>,
        to_client_id: Option<&'a [u8]>,
        to_frame: Option<u64>,
        to_qos: Option<u8>,
        delay_ms: Option<Elapsed>,
        outcome: &'static str,
    }
}

impl<'a> From<&Hop<'a>> for HopRow<'a> {
    fn from(hop: &Hop<'a>) -> Self {
        Self {
            topic: hop.topic,
            session: hop.publisher.map(|it| it.number),
            client_id: hop.publisher.and_then(|it| it.client_id.as_deref()),
            frame: hop.published.map(|it| it.frame),
            time: hop.published.map(|it| it.time),
            qos: hop.published.map(|it| it.qos),
            retain: hop.published.map(|it| it.retain),
            payload_size: hop.payload_size as u64,
            to_session: hop.subscriber.map(|it| it.number),
            to_client_id: hop.subscriber.and_then(|it| it.client_id.as_deref()),
            to_frame: hop.delivered.map(|it| it.frame),
            to_qos: hop.delivered.map(|it| it.qos),
            delay_ms: hop.delay(),
            outcome: hop.fate.name(),
        }
    }
}

pub struct TraceOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    /// The message that text has last given a heading.
    message: Option<u64>,
    /// The latest heading's second, and how it reads.
    second: (i64, String),
    totals: Totals,
}

#[derive(Default)]
struct Totals {
    publications: u64,
    unheard: u64,
    deliveries: u64,
    missed: u64,
    unknown: u64,
    delays: Latencies,
}

impl TraceOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen) -> Self {
        format.into_iter().for_each(|format| format.push_header::<HopRow<'_>>(&mut out));
        Self {
            out,
            format,
            screen,
            message: None,
            second: (i64::MIN, String::new()),
            totals: Totals::default(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.format.is_none() {
            let (out, totals) = (&mut self.out.buffer, &self.totals);
            if self.message.is_some() {
                out.push(b'\n');
            }
            self.screen.paragraph(out, "", "", &totals.sentences());
            if totals.unknown > 0 {
                push_note(
                    out,
                    self.screen,
                    "\"Not seen\" may still have come: the capture does not prove it lost.",
                );
            }
        }
        self.out.flush()
    }

    fn push_title(&mut self, time: Time) {
        let zone = time.known().map(Time::zone).unwrap_or_default();
        let title = format!("{zone:MARGIN$}  Message, and the frames that carry it");
        _ = writeln!(self.out.buffer, "{}", self.screen.paint(style::HEADING, &title));
    }

    fn push_time(&mut self, time: Time) {
        let out = &mut self.out.buffer;
        if time == Time::UNKNOWN {
            return out.extend_from_slice(&[b' '; MARGIN]);
        }
        let millis = time.0.div_euclid(Elapsed::millis(1).0);
        if self.second.0 != millis.div_euclid(1000) {
            self.second = (millis.div_euclid(1000), time.zoned().strftime("%T.").to_string());
        }
        out.extend_from_slice(self.second.1.as_bytes());
        push_padded(out, millis.rem_euclid(1000).unsigned_abs(), 3, b'0');
    }

    fn push_heading(&mut self, hop: &Hop<'_>) {
        if self.message.is_none() {
            self.push_title(hop.time);
        }
        self.push_time(hop.time);
        let (out, screen) = (&mut self.out.buffer, self.screen);
        out.extend_from_slice(b"  ");
        let topic = hop.topic.unwrap_or(b"(unknown topic)");
        screen.styled(out, style::TOPIC, |out| {
            push_name(out, topic, screen.page_width() - BESIDE_TOPIC)
        });
        let Passage { qos, retain, .. } = hop.published.or(hop.delivered).unwrap_or_default();
        out.extend_from_slice(b"  QoS ");
        push_number(out, qos);
        out.extend_from_slice(b", ");
        push_size(out, hop.payload_size as u64);
        out.extend_from_slice(if retain { b", retain\n" } else { b"\n" });
        push_frame(out, hop.published);
        match hop.publisher {
            Some(publisher) => push_session(out, b"from ", publisher, screen),
            None => out.extend_from_slice(b"from a publisher that the capture does not show"),
        }
        out.push(b'\n');
    }

    fn push_subscriber(&mut self, hop: &Hop<'_>) {
        let (out, screen) = (&mut self.out.buffer, self.screen);
        push_frame(out, hop.delivered);
        match hop.subscriber {
            Some(subscriber) => push_session(out, b"to   ", subscriber, screen),
            None => out.extend_from_slice(b"to   no one"),
        }
        let warning = style::of_severity(Severity::Warning);
        match (hop.fate, hop.delay()) {
            (Fate::Delivered, Some(delay)) => _ = write!(out, " after {delay}"),
            (Fate::Replayed, Some(delay)) => _ = write!(out, ", retained {delay}"),
            (Fate::Replayed, None) => out.extend_from_slice(b", retained"),
            (Fate::Delivered, None) => {}
            (Fate::Missed, _) => {
                screen.styled(out, warning, |out| out.extend_from_slice(b": missed"))
            }
            (Fate::Refused, _) => {
                screen.styled(out, warning, |out| out.extend_from_slice(b": broker refused"))
            }
            (Fate::Unknown, _) => out.extend_from_slice(b": not seen"),
            (Fate::NoSubscriber, _) => out.extend_from_slice(b": no subscriber in the capture"),
        }
        out.push(b'\n');
    }
}

impl Sink for TraceOutput {
    fn event(&mut self, _: &Session, _: Event<'_>) {}

    fn hop(&mut self, hop: &Hop<'_>) {
        if let Some(format) = self.format {
            return format.push(&mut self.out, &HopRow::from(hop));
        }
        if self.message != Some(hop.message) {
            self.push_heading(hop);
            self.message = Some(hop.message);
            self.totals.publications +=
                u64::from(hop.published.is_some_and(|it| it.time == hop.time));
        }
        self.push_subscriber(hop);
        self.totals.count(hop);
        self.out.spill();
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.out.pause(clock.live)
    }

    fn needs(&self) -> Needs {
        Needs { hops: true, ..Needs::TOTALS }
    }
}

impl FilteredSink for TraceOutput {}

impl Totals {
    fn count(&mut self, hop: &Hop<'_>) {
        match hop.fate {
            Fate::Delivered | Fate::Replayed => self.deliveries += 1,
            Fate::Missed => self.missed += 1,
            Fate::Unknown => self.unknown += 1,
            Fate::NoSubscriber => self.unheard += 1,
            Fate::Refused => {}
        }
        if let Some(delay) = hop.delay().filter(|_| hop.fate == Fate::Delivered) {
            self.delays.record(Exchange::Forwarding, delay);
        }
    }

    fn sentences(&self) -> String {
        let mut text = format!(
            "{} published, {} delivered",
            grouped(self.publications),
            grouped(self.deliveries)
        );
        let others = [
            (self.missed, "missed"),
            (self.unknown, "not seen"),
            (self.unheard, "with no subscriber"),
        ];
        for (count, what) in others.into_iter().filter(|&(count, _)| count > 0) {
            text += &format!(", {} {what}", grouped(count));
        }
        if let Some(it) = self.delays.of(Exchange::Forwarding) {
            text += &format!(
                ".\nForwarding delay: median {}, p99 {}, max {}",
                it.median, it.p99, it.max
            );
        }
        text + "."
    }
}

fn push_frame(out: &mut Vec<u8>, passage: Option<Passage>) {
    match passage {
        Some(passage) => push_padded(out, passage.frame, MARGIN, b' '),
        None => out.extend_from_slice(&[b' '; MARGIN]),
    }
    out.extend_from_slice(b"  ");
}

fn push_session(out: &mut Vec<u8>, word: &[u8], session: &Session, screen: Screen) {
    out.extend_from_slice(word);
    let room = screen.page_width().saturating_sub(BESIDE_CLIENT).max(MARGIN);
    screen.styled(out, style::CLIENT, |out| match session.client_id.as_deref() {
        Some(id @ [_, ..]) => push_name(out, id, room),
        _ => push_name(out, session.client.ip().to_string().as_bytes(), room),
    });
    out.extend_from_slice(b" (session ");
    push_number(out, session.number);
    out.push(b')');
}

fn push_name(out: &mut Vec<u8>, name: &[u8], room: usize) {
    match visible(name) {
        name if name.len() <= room => out.extend_from_slice(name.as_bytes()),
        name => out.extend_from_slice(shortened(&name, room).as_bytes()),
    }
}
