//! JSON that is cut off or ends in NUL, among whole JSON on its topic.

use std::collections::BTreeMap;

use crate::connection::{PacketContext, Transition};
use crate::fleet::{Ending, Fleet};
use crate::limits::mqtt::KEPT_BYTES;
use crate::limits::payload::{BROKEN_JSON_TOPICS, JSON_TOPICS};
use crate::model::{BySide, Side};
use crate::mqtt::{PacketType, byte_count, quoted};
use crate::payload::{Extent, Json};
use crate::rules::context::{Context, Postponed};
use crate::rules::detector::{FleetRule, Review};

rule! {
    RULE {
        name: "broken-json",
        impact: Degradation,
        summary: "JSON is cut off or ends in NUL",
        meaning: "Other messages on the topic are whole JSON. This one is legal MQTT, so the broker passes it on, \
            and the subscriber's parser fails.",
        thresholds: sentences![
            "Packets of up to {KEPT_BYTES} bytes are judged.",
        ],
        remedy: "Make the publisher's buffer large enough for its longest message, and publish the length of the \
                 text: `strlen`, not `sizeof`.",
    }
    BROKEN_JSON: [],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Defect {
    CutOff,
    EndsInNul,
}

#[derive(Debug, PartialEq, Eq)]
enum Shape {
    Whole,
    Broken(Defect),
    Other,
}

impl Shape {
    /// Only a payload whose brackets do not pair up is parsed, because this runs on every message.
    #[inline]
    fn of(payload: &[u8]) -> Self {
        let (open, close) = match payload {
            [b'{', ..] => (b'{', b'}'),
            [b'[', ..] => (b'[', b']'),
            _ => return Self::Other,
        };
        let step = |depth: u8, &byte: &u8| {
            depth.wrapping_add(u8::from(byte == open)).wrapping_sub(u8::from(byte == close))
        };
        if payload.trim_ascii_end().last() == Some(&close) && payload.iter().fold(0, step) == 0 {
            return Self::Whole;
        }
        Self::parse(payload)
    }

    #[cold]
    fn parse(payload: &[u8]) -> Self {
        // What follows the first NUL is the rest of the sender's buffer.
        let text = &payload[..memchr::memchr(0, payload).unwrap_or(payload.len())];
        // A binary payload may begin with a bracket by chance.
        let is_telling = text.contains(&b'"') || text.contains(&b',');
        match Json::extent(text) {
            Some(Extent::Whole) if text.len() == payload.len() => Self::Whole,
            Some(Extent::Whole) if payload.ends_with(&[0]) => Self::Broken(Defect::EndsInNul),
            Some(Extent::Start) if is_telling => Self::Broken(Defect::CutOff),
            _ => Self::Other,
        }
    }
}

/// The broken messages that are one finding.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    topic: u32,
    session: u64,
    defect: Defect,
}

pub struct Suspect {
    key: Key,
    sender: Side,
    first: Postponed,
}

pub struct BrokenJson {
    /// Topics with whole JSON, each at the place of its hash, and whether a publisher was seen to send that.
    whole: Box<[Option<(u32, Side)>]>,
    suspects: BTreeMap<Key, Suspect>,
}

impl Default for BrokenJson {
    fn default() -> Self {
        Self { whole: vec![None; JSON_TOPICS].into(), suspects: BTreeMap::new() }
    }
}

impl FleetRule for BrokenJson {
    /// Each side's latest message, if it was broken. The bytes after it may yet show that its length was wrong.
    type State = BySide<Option<Box<Suspect>>>;

    #[inline(always)]
    fn packet(
        &mut self,
        latest: &mut Self::State,
        packet: &PacketContext<'_>,
        _: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if let Some(suspect) = latest[packet.sender].take() {
            self.keep(*suspect, cx);
        }
        let (publish, hash) = (packet.packet, packet.fingerprint.topic);
        // More of a longer packet is held only for some outputs, and all must have the same findings.
        if publish.payload.is_empty() || publish.size > KEPT_BYTES || !packet.is_complete() {
            return;
        }
        let Some(topic) = packet.sound_topic() else { return };
        // A publisher's message only writes the table. Waiting to read it took 6% of the benchmark's fleet.
        let repeats_publisher =
            packet.sender == Side::Server && self.whole_from(hash) == Some(Side::Client);
        // Such a delivery is never reported, and there is nothing that it could acquit.
        if repeats_publisher && self.suspects.is_empty() {
            return;
        }
        match Shape::of(publish.payload) {
            Shape::Whole if !repeats_publisher => {
                self.whole[hash as usize % JSON_TOPICS] = Some((hash, packet.sender));
            }
            Shape::Broken(defect) if !publish.dup() => {
                latest[packet.sender] = suspect(packet, topic, defect, cx);
            }
            Shape::Other if !self.suspects.is_empty() => self.acquit(hash),
            _ => {}
        }
    }

    fn close(&mut self, latest: &mut Self::State, _: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let suspects = Side::BOTH.into_iter().filter_map(|side| latest[side].take());
        suspects.for_each(|suspect| self.keep(*suspect, cx));
    }

    fn review(&mut self, review: &mut Review<'_>) {
        for (key, suspect) in std::mem::take(&mut self.suspects) {
            let is_due = suspect.first.finding.time + review.patience() <= review.now;
            match self.whole_from(key.topic).filter(|_| is_due) {
                // Where the publisher is in the capture, the deliveries only repeat its mistake.
                Some(Side::Client) if suspect.sender == Side::Server => {}
                Some(_) => review.findings.push(suspect.first),
                None => _ = self.suspects.insert(key, suspect),
            }
        }
    }
}

impl BrokenJson {
    fn whole_from(&self, topic: u32) -> Option<Side> {
        let (known, sender) = self.whole[topic as usize % JSON_TOPICS]?;
        (known == topic).then_some(sender)
    }

    #[cold]
    fn keep(&mut self, suspect: Suspect, cx: &Context<'_>) {
        if cx.has_blamed(suspect.sender) {
            return;
        }
        if let Some(earlier) = self.suspects.get_mut(&suspect.key) {
            earlier.first.finding.count += 1;
        } else if self.suspects.len() < BROKEN_JSON_TOPICS {
            self.suspects.insert(suspect.key, suspect);
        }
    }

    /// The topic carries more than JSON, such as the next piece of a long document.
    #[cold]
    fn acquit(&mut self, topic: u32) {
        let first = Key { topic, session: 0, defect: Defect::CutOff };
        let last = Key { topic, session: u64::MAX, defect: Defect::EndsInNul };
        self.suspects
            .extract_if(first..=last, |key, _| key.defect == Defect::CutOff)
            .for_each(drop);
    }
}

/// The finding quotes no payload, because a command that shows none does not mask them.
#[cold]
fn suspect(
    packet: &PacketContext<'_>,
    topic: &[u8],
    defect: Defect,
    cx: &mut Context<'_>,
) -> Option<Box<Suspect>> {
    let (sender, size) = (packet.sender, packet.packet.payload.len());
    let (variant, what, why) = match defect {
        Defect::CutOff => (
            "cut off",
            format!("is cut off after {}", byte_count(size)),
            "The publisher probably wrote it into a buffer that is too small.",
        ),
        Defect::EndsInNul => (
            "ends in NUL",
            "ends in a NUL byte".to_owned(),
            "The publisher probably counted the end of its C string, or sent its whole buffer.",
        ),
    };
    // A broker only passes it on.
    let blamed = (sender == Side::Client).then_some(sender);
    cx.raise(&BROKEN_JSON, blamed, packet.origin, format!("the JSON on {} {what}", quoted(topic)))
        .about(PacketType::Publish)
        .on_topic(topic)
        .variant(variant)
        .fact("payload_size", size as u64)
        .detail("Other messages on that topic are whole JSON.")
        .detail(why);
    let key = Key { topic: packet.fingerprint.topic, session: cx.session.number, defect };
    Some(Box::new(Suspect { key, sender, first: cx.postpone()? }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_cut_off_wherever_it_ends_early() {
        let json =
            r#"{"a": [[1, -2.5e+3], {"b": "é\u00e9\"x"}], "c": {"d": true}, "e": null}"#.as_bytes();
        assert_eq!(Shape::of(json), Shape::Whole);
        for len in 2..json.len() {
            assert_eq!(Shape::of(&json[..len]), Shape::Broken(Defect::CutOff), "{len}");
        }
    }

    #[test]
    fn other_payloads_are_not_broken_json() {
        assert_eq!(Shape::of(br#"{"a":"{"}"#), Shape::Whole);
        assert_eq!(Shape::of(b"{}\0x\0"), Shape::Broken(Defect::EndsInNul));
        for other in [&b"[INFO] up"[..], b"{", b"[\0\x01", b"{'a': 1", b"21.5\0", b"{}\n{\"a\""] {
            assert_eq!(Shape::of(other), Shape::Other, "{other:?}");
        }
    }
}
