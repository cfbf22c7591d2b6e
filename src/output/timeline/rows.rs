//! The timeline in JSON and CSV: a row for each packet, and for what happens between packets.

use std::io;
use std::ops::RangeInclusive;

use super::{describe_gap, describe_skipped, payload};
use crate::model::{Origin, Side, Time};
use crate::mqtt::{PacketType, Payloads};
use crate::output::cell::push_serialized;
use crate::output::summary::push_summary;
use crate::output::{Cell, Object, Out, RowFormat, Screen, check, fields};
use crate::rules::Finding;
use crate::session::{Clock, End, Event, Sent, Session, Sink};
use crate::sparkplug;

const COLUMNS: [&str; 17] = [
    "kind",
    "session",
    "client_id",
    "frame",
    "time",
    "sender",
    "type",
    "size",
    "topic",
    "qos",
    "packet_id",
    "retain",
    "delay_ms",
    "payload_size",
    "payload",
    "payload_base64",
    "detail",
];

pub struct TimelineRows {
    out: Out,
    format: RowFormat,
    window: RangeInclusive<Time>,
    sparkplug: sparkplug::Decoder,
    detail: Vec<u8>,
}

/// What every row begins with.
#[derive(Clone, Copy)]
struct Lead<'a> {
    kind: &'static str,
    session: &'a Session,
    frame: Option<u64>,
    time: Time,
    sender: Option<Side>,
}

impl<'a> Lead<'a> {
    fn new(kind: &'static str, session: &'a Session, origin: Origin, sender: Side) -> Self {
        Self { kind, session, frame: Some(origin.frame), time: origin.time, sender: Some(sender) }
    }

    #[inline(always)]
    fn json<'o>(self, out: &'o mut Vec<u8>) -> Object<'o> {
        let mut object = Object::open(out);
        object.put("kind", self.kind);
        object.put("session", self.session.number);
        object.put("frame", self.frame);
        object.put("time", self.time);
        object.put("sender", self.sender.map(Side::name));
        object
    }

    #[inline(always)]
    fn csv(self, out: &mut Vec<u8>) {
        let client_id = self.session.client_id.as_deref();
        push_cells(
            out,
            [
                self.kind.into(),
                self.session.number.into(),
                client_id.into(),
                self.frame.into(),
                self.time.into(),
            ],
        );
        push_cells(out, [self.sender.map(Side::name).into()]);
    }
}

#[inline(always)]
fn push_cells<const N: usize>(out: &mut Vec<u8>, cells: [Cell<'_>; N]) {
    for cell in cells {
        cell.push_csv(out);
        out.push(b',');
    }
}

impl TimelineRows {
    pub fn new(mut out: Out, format: RowFormat) -> Self {
        format.header(&mut out.buffer, COLUMNS);
        Self {
            out,
            format,
            window: Time(i64::MIN)..=Time::NEVER,
            sparkplug: sparkplug::Decoder::default(),
            detail: Vec::new(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// A row that is no packet: with `cells` in JSON, and with `detail` in their place in CSV.
    fn other<'a>(
        &mut self,
        lead: Lead<'_>,
        cells: impl IntoIterator<Item = (&'a str, Cell<'a>)>,
        detail: impl FnOnce() -> String,
    ) {
        if !self.window.contains(&lead.time) {
            return;
        }
        let out = &mut self.out.buffer;
        if self.format == RowFormat::Json {
            let mut object = lead.json(out);
            cells.into_iter().for_each(|(key, cell)| object.put(key, cell));
            object.close();
        } else {
            lead.csv(out);
            out.extend_from_slice(b",,,,,,,,,,");
            Cell::from(&detail()).push_csv(out);
        }
        self.out.push("\n");
    }

    fn json_packet(
        &mut self,
        lead: Lead<'_>,
        sent: &Sent<'_>,
        metrics: Option<sparkplug::Message>,
    ) {
        let packet = &sent.framed.packet;
        let mut object = lead.json(&mut self.out.buffer);
        fields::put_packet(&mut object, sent.framed, sent.topic);
        object.put_some("delay_ms", sent.answers.map(|answer| answer.delay));
        if let Some(metrics) = metrics {
            push_serialized(object.key("sparkplug"), &metrics);
        }
        if packet.payload_size.is_some() {
            let text = simdutf8::basic::from_utf8(packet.payload);
            object.key(match (packet.has_whole_payload(), text.is_ok()) {
                (true, true) => "payload",
                (true, false) => "payload_base64",
                (false, true) => "payload_start",
                (false, false) => "payload_start_base64",
            });
            match text {
                Ok(text) => payload::push_text(&mut self.out, RowFormat::Json, text),
                Err(_) => payload::push_base64(&mut self.out, RowFormat::Json, packet.payload),
            }
        }
        self.out.push("}\n");
    }

    fn csv_packet(&mut self, lead: Lead<'_>, sent: &Sent<'_>, metrics: Option<sparkplug::Message>) {
        let (framed, out) = (sent.framed, &mut self.out.buffer);
        let publish = Some(&framed.packet).filter(|packet| packet.kind == PacketType::Publish);
        lead.csv(out);
        push_cells(
            out,
            [
                framed.packet.kind.name().into(),
                framed.size.into(),
                sent.topic.into(),
                publish.map(|it| it.qos()).into(),
            ],
        );
        push_cells(out, [framed.packet.id.into(), publish.map(|it| it.retain()).into()]);
        push_cells(
            out,
            [sent.answers.map(|answer| answer.delay).into(), framed.packet.payload_size.into()],
        );
        match publish
            .filter(|packet| packet.has_whole_payload())
            .map(|it| simdutf8::basic::from_utf8(it.payload))
        {
            Some(Ok(text)) => {
                payload::push_text(&mut self.out, RowFormat::Csv, text);
                self.out.push(",");
            }
            Some(Err(_)) => {
                self.out.push(",");
                payload::push_base64(&mut self.out, RowFormat::Csv, framed.packet.payload);
            }
            None => self.out.push(","),
        }
        self.detail.clear();
        let packet = &framed.packet;
        let has_columns = publish.is_some()
            || matches!(
                packet.kind,
                PacketType::Puback | PacketType::Pubrec | PacketType::Pubrel | PacketType::Pubcomp
            );
        let says_more = packet.dup()
            || packet.code != 0
            || !packet.properties.is_empty()
            || framed.partial
            || framed.repaired;
        if let Some(metrics) = metrics {
            self.detail.extend(metrics.to_string().bytes());
        } else if !has_columns || says_more {
            push_summary(&mut self.detail, &Sent { answers: None, ..*sent }, Screen::default());
        }
        self.out.buffer.push(b',');
        Cell::Text(&self.detail).push_csv(&mut self.out.buffer);
        self.out.push("\n");
    }
}

impl Sink for TimelineRows {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(sent) => {
                let lead = Lead::new("packet", session, sent.framed.origin, sent.sender);
                let metrics = super::metrics(&mut self.sparkplug, sent);
                if self.format == RowFormat::Json {
                    self.json_packet(lead, sent, metrics)
                } else {
                    self.csv_packet(lead, sent, metrics)
                }
            }
            Event::Opened => {
                let lead = Lead {
                    kind: "open",
                    session,
                    frame: Some(session.first_frame),
                    time: session.started,
                    sender: None,
                };
                let ends = [("client", session.client.into()), ("server", session.server.into())];
                let rest = [
                    ("client_id", session.client_id.as_deref().into()),
                    ("transport", session.transport().into()),
                ];
                self.other(lead, ends.into_iter().chain(rest), || {
                    format!("{} → {}", session.client, session.server)
                });
            }
            Event::Ended(ending) if ending.end != End::Open => {
                let lead = Lead {
                    kind: "close",
                    session,
                    frame: ending.frames.last().copied(),
                    time: ending.time,
                    sender: ending.hung_up,
                };
                let cells =
                    [("end", ending.end.name().into()), ("reason", (&ending.reason).into())];
                self.other(lead, cells, || [ending.end.name(), &ending.reason].join(": "));
            }
            Event::Gap(sender, gap) => {
                let text = describe_gap(&gap);
                self.other(
                    Lead::new("gap", session, gap.origin, sender),
                    [("bytes", gap.len.into()), ("message", (&text).into())],
                    || text.clone(),
                );
            }
            Event::Skipped { sender, origin, bytes } => {
                self.other(
                    Lead::new("skipped", session, origin, sender),
                    [("bytes", bytes.into())],
                    || describe_skipped(bytes),
                );
            }
            Event::Notice(notice) => {
                self.other(
                    Lead::new("transport", session, notice.origin, notice.sender),
                    [("message", (&notice.text).into())],
                    || notice.text.clone(),
                );
            }
            _ => {}
        }
    }

    fn passed_over(&mut self, sent: &Sent<'_>) {
        super::metrics(&mut self.sparkplug, sent);
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let lead = Lead {
            kind: "finding",
            session,
            frame: Some(finding.frame),
            time: finding.time,
            sender: finding.sender,
        };
        let detail = || {
            format!("{}[{}]: {}", finding.severity.name(), finding.rule().name(), finding.message)
        };
        check::with_cells(finding, |cells| self.other(lead, cells, detail));
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.out.pause(clock.live)
    }

    fn payloads(&self) -> Payloads {
        Payloads::Whole
    }
}
