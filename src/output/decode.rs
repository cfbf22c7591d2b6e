//! Pasted bytes, taken apart packet by packet.

use std::io;

use super::anatomy::Anatomy;
use super::finding::push_finding;
use super::style::{self, Screen};
use super::summary::push_summary;
use super::{Object, Out, RowFormat, check, fields};
use crate::model::{Origin, Side};
use crate::mqtt::{
    self, Cause, Diagnosis, Dialect, Framed, Listener, Mistake, PacketType, byte_count,
};
use crate::rules::{Finding, Severity};
use crate::session::Sent;

const COLUMNS: [&str; 7] = ["kind", "type", "size", "detail", "rule", "severity", "fix"];

pub struct DecodeOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    /// The last thing shown was a packet, or a finding about one.
    packet_shown: bool,
    any_shown: bool,
    worst: Option<Severity>,
}

impl DecodeOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen) -> Self {
        format.into_iter().for_each(|format| format.header(&mut out.buffer, COLUMNS));
        Self { out, format, screen, packet_shown: false, any_shown: false, worst: None }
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
            Some(format) => format.row(
                &mut self.out.buffer,
                COLUMNS.into_iter().zip([
                    "length".into(),
                    None::<u8>.into(),
                    value.into(),
                    (&text).into(),
                    None::<u8>.into(),
                    None::<u8>.into(),
                    None::<u8>.into(),
                ]),
            ),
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
        match self.format {
            None => self.take_apart(
                packet,
                framed.masked,
                if framed.repaired { ", with the correction below" } else { "" },
            ),
            Some(RowFormat::Json) => {
                let mut object = Object::open(&mut self.out.buffer);
                object.put("kind", "packet");
                fields::put_packet(&mut object, framed, packet.topic);
                if packet.kind == PacketType::Publish && packet.has_whole_payload() {
                    fields::put_data(&mut object, "payload", packet.payload);
                }
                object.close();
                self.out.push("\n");
            }
            Some(format) => {
                let mut detail = Vec::new();
                push_summary(
                    &mut detail,
                    &Sent { sender: Side::Client, framed, topic: packet.topic, answers: None },
                    Screen::default(),
                );
                let cells = [
                    "packet".into(),
                    packet.kind.name().into(),
                    framed.size.into(),
                    detail.as_slice().into(),
                ];
                format.row(
                    &mut self.out.buffer,
                    COLUMNS.into_iter().zip(cells.into_iter().chain([super::Cell::Null; 3])),
                );
            }
        }
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        let (cause, dialect) =
            (diagnosis.cause, Dialect { version: diagnosis.version, sender: None });
        let mut finding = Finding::of_diagnosis(None, diagnosis);
        // Nothing more can come, so the bytes prove it.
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
            Some(format) => check::with_cells(
                &finding,
                |[rule, severity, message, details, spec, sections, fix]| {
                    let kind = ("kind", "finding".into());
                    match format {
                        RowFormat::Json => format.row(
                            &mut self.out.buffer,
                            [kind, rule, severity, message, details, spec, sections, fix],
                        ),
                        RowFormat::Csv => format.row(
                            &mut self.out.buffer,
                            [
                                kind,
                                ("type", super::Cell::Null),
                                ("size", super::Cell::Null),
                                message,
                                rule,
                                severity,
                                fix,
                            ],
                        ),
                    }
                },
            ),
        }
    }

    fn skipped(&mut self, _: Origin, _: usize) {
        self.packet_shown = false;
    }
}
