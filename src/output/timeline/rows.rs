//! The timeline in JSON and CSV: a row for each packet, and for what happens between packets.

use std::io;
use std::ops::RangeInclusive;

use super::queue::{Label, Printer, Queue};
use super::schema::{
    Client, Closed, CsvPacket, CsvRow, JsonPacket, Missing, Opened, Record, RowStart, Skipped, Tcp,
    Transport,
};
use super::wording::{describe_gap, describe_record, describe_skipped};
use crate::model::Time;
use crate::mqtt::{PacketType, Payloads};
use crate::output::packet_line::push_summary;
use crate::output::rows::{Field, FindingRow, IfSome};
use crate::output::{Buffer, Out, RowFormat, Screen};
use crate::rules::Finding;
use crate::sink::{Clock, End, Event, FilteredSink, Needs, Sent, Session, Sink};

pub struct TimelineRows {
    queue: Queue<RowPrinter>,
    packets: PacketRows,
    window: RangeInclusive<Time>,
}

struct RowPrinter {
    out: Out,
    packets: PacketRows,
}

/// Writes the rows of packets.
struct PacketRows {
    format: RowFormat,
    /// Room for CSV's last column.
    detail: Vec<u8>,
}

impl Printer for RowPrinter {
    #[inline]
    fn packet(&mut self, label: Label<'_>, sent: &Sent<'_>) {
        self.packets.push(&mut self.out, label, sent);
    }

    fn text(&mut self, _: u64, text: &[u8]) {
        self.out.push(text);
    }

    fn check(&mut self) -> io::Result<()> {
        self.out.check()
    }
}

impl TimelineRows {
    pub fn new(mut out: Out, format: RowFormat) -> Self {
        format.push_header::<CsvRow<'_>>(&mut out);
        let packets = || PacketRows { format, detail: Vec::new() };
        let queue = Queue::new(RowPrinter { out, packets: packets() });
        Self { queue, packets: packets(), window: Time(i64::MIN)..=Time::NEVER }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()
    }

    fn flush(&mut self) -> io::Result<()> {
        self.queue.drain(|printer| printer.out.flush())
    }

    /// A row that is no packet. JSON has `fields`, and CSV has `detail` in their place.
    fn push_other(
        &mut self,
        session: Label<'_>,
        start: RowStart<'_>,
        fields: impl Field,
        detail: impl FnOnce() -> String,
    ) {
        if !self.window.contains(&start.time) {
            return;
        }
        self.queue.text(0, |out| match self.packets.format {
            RowFormat::Json => {
                RowFormat::Json.push(out, &(start, (Client::new(session, None), fields)))
            }
            RowFormat::Csv => push_csv(out, start, None, detail().as_bytes()),
        });
    }
}

impl PacketRows {
    fn push(&mut self, out: &mut impl Buffer, session: Label<'_>, sent: &Sent<'_>) {
        let start = RowStart::at("packet", session, sent.framed.origin, sent.sender);
        if self.format == RowFormat::Json {
            let row =
                (start, (Client::new(session, Some(&sent.framed.packet)), JsonPacket::new(sent)));
            return RowFormat::Json.push(out, &row);
        }
        let detail = &mut self.detail;
        detail.clear();
        if let Some(decoded) = sent.decoded() {
            detail.extend(decoded.to_string().bytes());
        } else if !fits_columns(sent) {
            push_summary(detail, &Sent { answers: None, ..*sent }, Screen::default());
        }
        if sent.framed.version_guessed {
            detail.extend_from_slice(if detail.is_empty() { b"" } else { b"  " });
            detail.extend_from_slice(b"[version guessed]");
        }
        push_csv(out, start, Some(CsvPacket::new(sent)), detail);
    }
}

fn push_csv(
    out: &mut impl Buffer,
    start: RowStart<'_>,
    packet: Option<CsvPacket<'_>>,
    detail: &[u8],
) {
    RowFormat::Csv.push(out, &CsvRow { start, packet: IfSome(packet), detail });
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
    fn event(&mut self, session: &Session, event: Event<'_>) {
        let label = Label::of(session);
        match event {
            Event::Packet(sent) => {
                self.queue.packet(session, sent, 0, |out| self.packets.push(out, label, sent))
            }
            Event::Opened => self.push_other(
                label,
                RowStart::new("open", label, Some(session.first_frame), session.started, None),
                Opened::new(session),
                || format!("{} → {}", session.client, session.server),
            ),
            Event::Ended(ending) if ending.end != End::Open => {
                let frame = ending.frames.last().copied();
                self.push_other(
                    label,
                    RowStart::new("close", label, frame, ending.time, ending.hung_up),
                    Closed { end: ending.end.name(), reason: ending.reason.as_bytes() },
                    || [ending.end.name(), &ending.reason].join(": "),
                );
            }
            Event::Gap(sender, gap) => {
                let message = describe_gap(&gap);
                self.push_other(
                    label,
                    RowStart::at("gap", label, gap.origin, sender),
                    Missing { bytes: gap.len, message: message.as_bytes() },
                    || message.clone(),
                );
            }
            Event::Tcp { sender, origin, event } => {
                let message = event.to_string();
                self.push_other(
                    label,
                    RowStart::at("tcp", label, origin, sender),
                    Tcp { event: event.name(), message: message.as_bytes() },
                    || message.clone(),
                );
            }
            Event::Skipped { sender, origin, bytes } => self.push_other(
                label,
                RowStart::at("skipped", label, origin, sender),
                Skipped { bytes },
                || describe_skipped(bytes),
            ),
            Event::Record(record) => self.push_other(
                label,
                RowStart::at("record", label, record.origin, record.sender),
                Record::new(record),
                || describe_record(record),
            ),
            Event::Notice(notice) => self.push_other(
                label,
                RowStart::at("transport", label, notice.origin, notice.sender),
                Transport { message: notice.text.as_bytes() },
                || notice.text.clone(),
            ),
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let label = Label::of(session);
        self.push_other(
            label,
            RowStart::new("finding", label, Some(finding.frame), finding.time, finding.sender),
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
        if clock.live { self.flush() } else { self.queue.check() }
    }

    fn needs(&self) -> Needs {
        Needs { payloads: Payloads::Whole, decoded: true, traffic: false, ..Needs::default() }
    }
}

impl FilteredSink for TimelineRows {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }
}
