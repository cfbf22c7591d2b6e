//! How one log writes its bytes, learnt from the lines that are surely MQTT.

use super::frames::link_of;
use super::label::Label;
use super::line::Line;
use super::packets::{is_packet, may_open_packet, opens_connect, sole_sender};
use super::spelling::Spelling;
use crate::limits::capture::LOG_TAGS;
use crate::model::{BySide, Side};
use crate::mqtt::looks_like_mqtt;

const NO_DIRECTION: &str = "it holds a packet, and unlike other lines does not say who sent it";
const OTHER_LABEL: &str =
    "its label is not that of the lines with MQTT, and its bytes begin no packet";

#[derive(Default)]
pub struct Habits {
    /// Some line is a packet or a frame.
    pub has_packets: bool,
    /// Some count in a label was that of its bytes, so the others are too.
    pub counts_bytes: bool,
    /// Which directions have been named beside a packet.
    names: BySide<bool>,
    /// Packets without a label have been seen at the margin, and indented: Wireshark's way to show the two sides.
    indents: [bool; 2],
    /// The writer is the broker, or the modem. Unknown until a packet shows it.
    is_reversed: Option<bool>,
    /// The words in the labels of packets.
    tags: Vec<String>,
}

impl Habits {
    pub fn learn_indents(&mut self, line: &Line<'_>, spelling: &Spelling) {
        let is_first_row = spelling.address == Some(0) && link_of(&spelling.bytes).is_none();
        if is_bare(line)
            && (is_first_row
                || is_packet(&spelling.bytes)
                    && sole_sender(spelling.bytes[0])
                        .is_some_and(|side| (side == Side::Server) == line.is_indented))
        {
            self.indents[usize::from(line.is_indented)] = true;
        }
    }

    pub fn sender_by_indent(&self, line: &Line<'_>) -> Option<Side> {
        let side = if line.is_indented { Side::Server } else { Side::Client };
        (self.indents == [true; 2] && is_bare(line)).then_some(side)
    }

    /// Who a direction stands for in this log.
    pub fn in_fact(&self, stated: Side) -> Side {
        if self.is_reversed == Some(true) { stated.peer() } else { stated }
    }

    /// Who sent the first bytes under a label. Or that they are not MQTT, with the reason if that is worth telling.
    pub fn admit(
        &mut self,
        label: Label<'_>,
        stated: Option<Side>,
        bytes: &[u8],
    ) -> Result<Option<Side>, Option<&'static str>> {
        if link_of(bytes).is_some() {
            self.has_packets = true;
            return Ok(None);
        }
        let is_packet = is_packet(bytes);
        self.has_packets |= is_packet || looks_like_mqtt(bytes);
        let Some(stated) = stated else {
            return match self.names.0 {
                [false, false] => Ok(None),
                // Some libraries label only what they read.
                [false, true] if may_open_packet(bytes) && label.introduces_bytes() => {
                    self.admit_more(None)
                }
                _ => Err(is_packet.then_some(NO_DIRECTION)),
            };
        };
        if is_packet {
            self.learn(label, stated, bytes);
        } else if self.names.0.contains(&true)
            && !may_open_packet(bytes)
            && !label.tags().all(|tag| self.knows(tag))
        {
            return Err(Some(OTHER_LABEL));
        } else if may_open_packet(bytes) && label.tags().all(|tag| self.knows(tag)) {
            self.names[stated] = true;
        }
        Ok(Some(self.in_fact(stated)))
    }

    /// Who sent more bytes under a label that has been admitted.
    pub fn admit_more(&self, stated: Option<Side>) -> Result<Option<Side>, Option<&'static str>> {
        let unnamed = self.names[Side::Server].then_some(Side::Client);
        Ok(stated.or(unnamed).map(|side| self.in_fact(side)))
    }

    fn knows(&self, tag: &str) -> bool {
        self.tags.iter().any(|known| known == tag)
    }

    fn learn(&mut self, label: Label<'_>, stated: Side, packet: &[u8]) {
        self.names[stated] = true;
        if opens_connect(packet) || self.is_reversed.is_none() {
            self.is_reversed = sole_sender(packet[0]).map(|sender| sender != stated);
        }
        for tag in label.tags() {
            if self.tags.len() < LOG_TAGS && !self.knows(tag) {
                self.tags.push(tag.to_owned());
            }
        }
    }
}

fn is_bare(line: &Line<'_>) -> bool {
    line.time.is_none() && line.label.0.trim().is_empty()
}
