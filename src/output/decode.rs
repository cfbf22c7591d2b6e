//! Pasted bytes, taken apart packet by packet.

use std::io;
use std::net::Ipv4Addr;

use super::anatomy::Anatomy;
use super::finding::push_finding;
use super::packet_line::push_summary;
use super::payload::Payload;
use super::rows::{Data, FindingRow, IfSome, PacketDecoded, PacketRow, row};
use super::style::{self, Screen};
use super::{Out, RowFormat};
use crate::model::{Origin, Side};
use crate::mqtt::{
    self, Cause, Diagnosis, Dialect, Framed, Listener, Mistake, PacketType, byte_count,
};
use crate::payload::{Decoder, LazyPayload};
use crate::rules::{Finding, Severity};
use crate::sink::Sent;

row! {
    /// Every row of CSV, and a lone Remaining Length in JSON.
    #[derive(Default)]
    struct BriefRow<'a> {
        kind: &'static str,
        r#type: Option<&'static str>,
        size: Option<usize>,
        detail: &'a [u8],
        rule: Option<&'static str>,
        severity: Option<&'static str>,
        fix: Option<String>,
    }

    struct JsonPacket<'a> {
        kind: &'static str,
        packet: PacketRow<'a>,
        decoded: IfSome<PacketDecoded<'a>>,
        payload: IfSome<Data<'a>>,
    }

    struct JsonFinding<'a> {
        kind: &'static str,
        finding: FindingRow<'a>,
    }
}

pub struct DecodeOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    decoder: Decoder,
    /// The last thing shown was a packet, or a finding about one.
    packet_shown: bool,
    any_shown: bool,
    worst: Option<Severity>,
}

impl DecodeOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen, decoder: Decoder) -> Self {
        format.into_iter().for_each(|format| format.push_header::<BriefRow<'_>>(&mut out));
        Self { out, format, screen, decoder, packet_shown: false, any_shown: false, worst: None }
    }

    /// The gravest finding.
    pub const fn worst(&self) -> Option<Severity> {
        self.worst
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.out.flush()
    }

    /// Shows bytes that are a Remaining Length and nothing more.
    pub fn length(&mut self, bytes: &[u8], value: usize) {
        let text = format!("Remaining Length {} is {value}", mqtt::hex(bytes));
        match self.format {
            Some(format) => {
                let (size, detail) = (Some(value), text.as_bytes());
                format.push(
                    &mut self.out,
                    &BriefRow { kind: "length", size, detail, ..BriefRow::default() },
                );
            }
            None => self.out.push(text + "\n"),
        }
    }

    fn begin_paragraph(&mut self) {
        if std::mem::replace(&mut self.any_shown, true) {
            self.out.push("\n");
        }
    }

    fn take_apart(
        &mut self,
        packet: &mqtt::Packet<'_>,
        masked: &[std::ops::Range<usize>],
        remark: &str,
    ) {
        self.begin_paragraph();
        let title = format!(
            "{}, {}, MQTT {}{remark}",
            packet.kind,
            byte_count(packet.size),
            packet.version.name()
        );
        self.out.push(self.screen.paint(style::HEADING, &title) + "\n");
        Anatomy { indent: "  ", screen: self.screen, most_bytes: usize::MAX }.push(
            &mut self.out.buffer,
            packet,
            masked,
        );
    }
}

impl Listener for DecodeOutput {
    fn packet(&mut self, framed: &Framed<'_>) {
        let packet = &framed.packet;
        self.packet_shown = true;
        if self.format.is_none() {
            self.take_apart(
                packet,
                framed.masked,
                if framed.repaired { ", with the correction below" } else { "" },
            );
        }
        let (sender, topic) = (Side::Client, packet.topic);
        let payload =
            LazyPayload::new(&mut self.decoder, Ipv4Addr::UNSPECIFIED.into(), framed, topic);
        let sent = Sent {
            sender,
            framed,
            topic,
            payload: payload.as_ref(),
            answers: None,
            forwarded_after: None,
        };
        match self.format {
            None if sent.decoded().is_some() => {
                self.out.push(format!("  {}", self.screen.paint(style::FAINT, "decoded: ")));
                Payload::of(&sent).push_whole(&mut self.out.buffer, "    ");
                self.out.push("\n");
            }
            None => {}
            Some(RowFormat::Json) => {
                let has_payload = packet.kind == PacketType::Publish && packet.has_whole_payload();
                let row = JsonPacket {
                    kind: "packet",
                    packet: PacketRow::new(framed, packet.topic),
                    decoded: IfSome(sent.decoded().map(PacketDecoded::new)),
                    payload: IfSome(has_payload.then_some(Data(packet.payload))),
                };
                RowFormat::Json.push(&mut self.out, &row);
            }
            Some(RowFormat::Csv) => {
                let mut detail = Vec::new();
                push_summary(&mut detail, &sent, Screen::default());
                if sent.decoded().is_some() {
                    detail.extend_from_slice(b"  ");
                    Payload::of(&sent).push_line(&mut detail, usize::MAX);
                }
                let row = BriefRow {
                    kind: "packet",
                    r#type: Some(packet.kind.name()),
                    size: Some(framed.size),
                    detail: &detail,
                    ..BriefRow::default()
                };
                RowFormat::Csv.push(&mut self.out, &row);
            }
        }
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        let (cause, dialect) =
            (diagnosis.cause, Dialect { version: diagnosis.version, sender: None });
        let mut finding = Finding::of_diagnosis(None, diagnosis);
        // Pasted bytes are all there is, so an unfinished packet is a proven error.
        if cause == Cause::Mistake(Mistake::Unfinished) {
            finding.severity = Severity::Error;
        }
        self.worst = self.worst.max(Some(finding.severity));
        match self.format {
            None => {
                let sent = finding
                    .excerpt
                    .as_ref()
                    .map(|excerpt| &excerpt.sent)
                    .filter(|_| !self.packet_shown && finding.packet.is_some());
                if let Some((sent, packet)) =
                    sent.and_then(|sent| Some((sent, mqtt::decode(&sent.bytes, dialect)?)))
                {
                    self.take_apart(&packet, &sent.masked, ", as far as it can be read");
                }
                self.begin_paragraph();
                push_finding(&mut self.out.buffer, &finding, None, "", self.screen);
            }
            Some(RowFormat::Json) => {
                let row = JsonFinding { kind: "finding", finding: FindingRow::new(&finding) };
                RowFormat::Json.push(&mut self.out, &row);
            }
            Some(RowFormat::Csv) => {
                let FindingRow { rule, severity, message, fix, .. } = FindingRow::new(&finding);
                let row = BriefRow {
                    kind: "finding",
                    detail: message,
                    rule: Some(rule),
                    severity: Some(severity),
                    fix,
                    ..BriefRow::default()
                };
                RowFormat::Csv.push(&mut self.out, &row);
            }
        }
    }

    fn skipped(&mut self, _: Origin, _: usize) {
        self.packet_shown = false;
    }
}
