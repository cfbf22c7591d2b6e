//! The mistakes that are tried, each with the rule that names it.

use super::maker::Content::{self, *};
use super::maker::Course::{self, *};
use super::maker::{Maker, Writes};
use crate::support::*;

pub struct Slip {
    pub name: &'static str,
    pub rule: &'static str,
    pub make: fn(&mut Maker) -> Writes,
    /// Whether the capture holds the evidence.
    pub provable: fn(Version, Content, Course) -> bool,
}

const fn slip(
    name: &'static str,
    rule: &'static str,
    provable: fn(Version, Content, Course) -> bool,
    make: fn(&mut Maker) -> Writes,
) -> Slip {
    Slip { name, rule, make, provable }
}

const ALWAYS: fn(Version, Content, Course) -> bool = |_, _, _| true;
/// Among many binary payloads, one ends in a line feed.
const ONCE_IF_BINARY: fn(Version, Content, Course) -> bool =
    |_, content, course| content != Binary || course != Always;
const WITH_JSON: fn(Version, Content, Course) -> bool = |_, content, _| content == Json;
const WITH_TEXT: fn(Version, Content, Course) -> bool = |_, content, _| content != Binary;

pub const SLIPS: &[Slip] = &[
    slip("plain byte", "remaining-length-encoding", ALWAYS, |m| {
        m.miscounted(126..180, |len| vec![len as u8])
    }),
    slip("16 bits", "remaining-length-encoding", ALWAYS, |m| {
        m.miscounted(0..4000, |len| (len as u16).to_be_bytes().into())
    }),
    slip("16 bits, low first", "remaining-length-encoding", ALWAYS, |m| {
        m.miscounted(300..900, |len| (len as u16).to_le_bytes().into())
    }),
    slip(
        "with header",
        "remaining-length-includes-header",
        |_, content, course| content != Binary || course != Closed,
        |m| m.miscounted(0..1, |len| varint(len + 2)),
    ),
    slip(
        "long, with header",
        "remaining-length-includes-header",
        |_, content, course| content != Binary || course != Closed,
        |m| m.miscounted(200..9000, |len| varint(len + 3)),
    ),
    slip("one short", "remaining-length-mismatch", ONCE_IF_BINARY, |m| {
        m.miscounted(0..1, |len| varint(len - 1))
    }),
    slip("two short", "remaining-length-mismatch", ONCE_IF_BINARY, |m| {
        m.miscounted(0..3000, |len| varint(len - 2))
    }),
    slip(
        "one long",
        "remaining-length-mismatch",
        |_, content, course| content == Json || course != Closed,
        |m| m.miscounted(150..400, |len| varint(len + 1)),
    ),
    slip("topic in characters", "length-in-characters", WITH_JSON, |m| {
        let ((topic, surplus), payload) = (m.foreign_topic(), m.payload(0));
        let (first, mut body) = m.publish_of(&topic, &payload);
        body[1] -= surplus as u8;
        vec![raw_packet(first, body)]
    }),
    slip("all in characters", "length-in-characters", ALWAYS, |m| {
        let ((topic, surplus), payload) = (m.foreign_topic(), m.payload(0));
        let (first, mut body) = m.publish_of(&topic, &payload);
        body[1] -= surplus as u8;
        vec![[vec![first], varint(body.len() - surplus), body].concat()]
    }),
    slip("payload in characters", "length-in-characters", ALWAYS, |m| {
        let texts: &[&str] = if m.content == Json {
            &[r#"{"t":"21°C"}"#, r#"{"room":"Küche"}"#]
        } else {
            &["35°C", "naïve", "温度", "21 €"]
        };
        let (topic, text) = (m.topic(), texts[m.rng.usize(..texts.len())]);
        let (first, body) = m.publish_of(&topic, text.as_bytes());
        vec![[vec![first], varint(body.len() - text.len() + text.chars().count()), body].concat()]
    }),
    slip("topic one long", "string-length-mismatch", WITH_TEXT, |m| {
        m.topic_length(1, |len| len + 1)
    }),
    slip(
        "topic one long at QoS 0",
        "string-length-mismatch",
        |version, content, _| content == Json || (version == V5 && content != Binary),
        |m| m.topic_length(0, |len| len + 1),
    ),
    slip(
        "topic one short",
        "string-length-mismatch",
        |_, content, _| content <= Number,
        |m| m.topic_length(1, |len| len - 1),
    ),
    slip("topic low byte first", "string-length-mismatch", ALWAYS, |m| {
        m.topic_length(0, u16::swap_bytes)
    }),
    slip(
        "no id",
        "missing-packet-id",
        |version, content, _| content <= Number || (version == V5 && content == Words),
        |m| m.thrice(0x32, |m| m.properties()),
    ),
    slip("no id, no payload", "missing-packet-id", ALWAYS, |m| {
        vec![raw_packet(0x32, [string(m.topic()), m.properties()].concat())]
    }),
    slip("no id in SUBSCRIBE", "missing-packet-id", ALWAYS, |m| {
        vec![raw_packet(0x82, &m.subscribe_body()[2..])]
    }),
    slip("id at QoS 0", "packet-id-on-qos0", WITH_TEXT, |m| {
        m.thrice(0x30, |m| [m.next_id().to_vec(), m.properties()].concat())
    }),
    slip("SUBSCRIBE as 80", "reserved-flags", ALWAYS, |m| {
        vec![raw_packet(0x80, m.subscribe_body())]
    }),
    slip(
        "PINGREQ as c1",
        "reserved-flags",
        |version, _, _| version != V31,
        |_| vec![vec![0xc1, 0]],
    ),
    slip(
        "no property length",
        "missing-property-length",
        |version, content, _| version == V5 && content != Binary,
        |m| m.thrice(0x30, |_| Vec::new()),
    ),
    slip(
        "no property length at QoS 1",
        "missing-property-length",
        |version, content, _| version == V5 && content != Binary,
        |m| m.thrice(0x32, |m| m.next_id().into()),
    ),
    slip(
        "no property length in SUBSCRIBE",
        "missing-property-length",
        |version, _, _| version == V5,
        |m| vec![raw_packet(0x82, [m.next_id().to_vec(), string(m.topic()), vec![0]].concat())],
    ),
    slip(
        "property length",
        "unexpected-property-length",
        |version, content, _| version != V5 && content != Binary,
        |m| m.thrice(0x30, |_| vec![0]),
    ),
    slip(
        "property length in SUBSCRIBE",
        "unexpected-property-length",
        |version, _, _| version != V5,
        |m| {
            vec![raw_packet(
                0x82,
                [m.next_id().to_vec(), vec![0], string(m.topic()), vec![0]].concat(),
            )]
        },
    ),
    slip(
        "short write",
        "short-write",
        |_, _, course| !matches!(course, Closed | Coalesced),
        |m| {
            let mut packet = m.sound(30..6000);
            packet.truncate(packet.len() - m.rng.usize(5..28));
            vec![packet]
        },
    ),
    slip(
        "most of a write lost",
        "short-write",
        |_, _, course| !matches!(course, Closed | Always | Coalesced),
        |m| vec![m.sound(3000..9000)[..m.rng.usize(60..2900)].to_vec()],
    ),
    slip("ping inside", "interleaved-write", ALWAYS, |m| {
        let packet = m.sound(0..1);
        let (head, tail) = packet.split_at(m.rng.usize(1..packet.len()));
        vec![head.to_vec(), PINGREQ.to_vec(), tail.to_vec()]
    }),
    slip("message inside", "interleaved-write", ALWAYS, |m| {
        let packet = m.sound(0..300);
        let (head, tail) = packet.split_at(m.rng.usize(1..packet.len()));
        vec![head.to_vec(), m.sound(0..1), tail.to_vec()]
    }),
    slip("println", "stray-bytes", ALWAYS, |m| vec![[m.sound(0..1), b"\r\n".to_vec()].concat()]),
    slip("line feed", "stray-bytes", ALWAYS, |_| vec![vec![b'\n', 0xc0, 0]]),
    slip("terminator", "stray-bytes", ALWAYS, |m| vec![[m.sound(0..1), vec![0]].concat()]),
    slip(
        "short write, joined to the next",
        "short-write",
        |_, content, course| content == Json && course == Coalesced,
        |m| {
            let packet = m.sound(30..300);
            vec![packet[..packet.len() - m.rng.usize(5..28)].to_vec()]
        },
    ),
    slip(
        "modem",
        "stray-bytes",
        |_, content, course| course != Coalesced || content == Json,
        |m| {
            let chatter = [
                "AT+CIPSEND=24\r\n",
                "+++",
                "\r\nOK\r\n",
                "\x1a",
                "SEND OK\r\n",
                "AT\r",
                "> ",
                "[dbg] sent 24 bytes\n",
            ];
            vec![m.sound(0..1), chatter[m.rng.usize(..chatter.len())].into()]
        },
    ),
];
