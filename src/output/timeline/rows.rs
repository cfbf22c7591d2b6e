//! The timeline in JSON and CSV: a row for each packet, and for what happens between packets.

use std::io;
use std::ops::RangeInclusive;

use super::schema::{
    Client, Closed, CsvPacket, CsvRow, JsonPacket, Missing, Opened, Record, RowStart, Skipped, Tcp,
    Transport,
};
use super::wording::{describe_gap, describe_record, describe_skipped};
use crate::model::Time;
use crate::mqtt::{PacketType, Payloads};
use crate::output::rows::{Field, FindingRow, IfSome};
use crate::output::summary::push_summary;
use crate::output::{Out, RowFormat, Screen};
use crate::rules::Finding;
use crate::sink::{Clock, End, Event, Needs, Sent, Session, Sink};

pub struct TimelineRows {
    out: Out,
    format: RowFormat,
    window: RangeInclusive<Time>,
    detail: Vec<u8>,
}

impl TimelineRows {
    pub fn new(mut out: Out, format: RowFormat) -> Self {
        format.push_header::<CsvRow<'_>>(&mut out);
        Self { out, format, window: Time(i64::MIN)..=Time::NEVER, detail: Vec::new() }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// A row that is no packet. JSON has `fields`, and CSV has `detail` in their place.
    fn push_other(
        &mut self,
        session: &Session,
        start: RowStart<'_>,
        fields: impl Field,
        detail: impl FnOnce() -> String,
    ) {
        if !self.window.contains(&start.time) {
            return;
        }
        match self.format {
            RowFormat::Json => {
                RowFormat::Json.push(&mut self.out, &(start, (Client::new(session, None), fields)))
            }
            RowFormat::Csv => self.push_csv(start, None, detail().as_bytes()),
        }
    }

    fn push_packet(&mut self, session: &Session, sent: &Sent<'_>) {
        let start = RowStart::at("packet", session, sent.framed.origin, sent.sender);
        if self.format == RowFormat::Json {
            let row =
                (start, (Client::new(session, Some(&sent.framed.packet)), JsonPacket::new(sent)));
            return RowFormat::Json.push(&mut self.out, &row);
        }
        let mut detail = std::mem::take(&mut self.detail);
        detail.clear();
        if let Some(decoded) = sent.decoded() {
            detail.extend(decoded.to_string().bytes());
        } else if !fits_columns(sent) {
            push_summary(&mut detail, &Sent { answers: None, ..*sent }, Screen::default());
        }
        if sent.framed.version_guessed {
            detail.extend_from_slice(if detail.is_empty() { b"" } else { b"  " });
            detail.extend_from_slice(b"[version guessed]");
        }
        self.push_csv(start, Some(CsvPacket::new(sent)), &detail);
        self.detail = detail;
    }

    fn push_csv(&mut self, start: RowStart<'_>, packet: Option<CsvPacket<'_>>, detail: &[u8]) {
        RowFormat::Csv.push(&mut self.out, &CsvRow { start, packet: IfSome(packet), detail });
    }
}

/// Whether CSV's columns hold all that there is to say about a packet.
fn fits_columns(sent: &Sent<'_>) -> bool {
    use PacketType::*;
    let (framed, packet) = (sent.framed, &sent.framed.packet);
    matches!(packet.kind, Publish | Puback | Pubrec | Pubrel | Pubcomp)
        && !packet.dup()
        && packet.code == 0
        && packet.properties.is_empty()
        && !framed.partial
        && !framed.repaired
}

impl Sink for TimelineRows {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(sent) => self.push_packet(session, sent),
            Event::Opened => self.push_other(
                session,
                RowStart::new("open", session, Some(session.first_frame), session.started, None),
                Opened::new(session),
                || format!("{} → {}", session.client, session.server),
            ),
            Event::Ended(ending) if ending.end != End::Open => {
                let frame = ending.frames.last().copied();
                self.push_other(
                    session,
                    RowStart::new("close", session, frame, ending.time, ending.hung_up),
                    Closed { end: ending.end.name(), reason: ending.reason.as_bytes() },
                    || [ending.end.name(), &ending.reason].join(": "),
                );
            }
            Event::Gap(sender, gap) => {
                let message = describe_gap(&gap);
                self.push_other(
                    session,
                    RowStart::at("gap", session, gap.origin, sender),
                    Missing { bytes: gap.len, message: message.as_bytes() },
                    || message.clone(),
                );
            }
            Event::Tcp { sender, origin, event } => {
                let message = event.to_string();
                self.push_other(
                    session,
                    RowStart::at("tcp", session, origin, sender),
                    Tcp { event: event.name(), message: message.as_bytes() },
                    || message.clone(),
                );
            }
            Event::Skipped { sender, origin, bytes } => self.push_other(
                session,
                RowStart::at("skipped", session, origin, sender),
                Skipped { bytes },
                || describe_skipped(bytes),
            ),
            Event::Record(record) => self.push_other(
                session,
                RowStart::at("record", session, record.origin, record.sender),
                Record::new(record),
                || describe_record(record),
            ),
            Event::Notice(notice) => self.push_other(
                session,
                RowStart::at("transport", session, notice.origin, notice.sender),
                Transport { message: notice.text.as_bytes() },
                || notice.text.clone(),
            ),
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.push_other(
            session,
            RowStart::new("finding", session, Some(finding.frame), finding.time, finding.sender),
            FindingRow::new(finding),
            || {
                format!(
                    "{}[{}]: {}",
                    finding.severity.name(),
                    finding.rule().name(),
                    finding.message
                )
            },
        );
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        self.out.pause(clock.live)
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Whole, decoded: true, traffic: false, ..Needs::default() }
    }
}
