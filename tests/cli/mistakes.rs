//! Each mistake of a sender, in every version, payload and way of writing: one cause, and the stream goes on.

mod held_up;
mod legal;
mod told_apart;

use std::collections::BTreeMap;

use fastrand::Rng;
use mqttscope::{Event, Family, Finding, Options, Session, Severity, Sink, Source, analyze};

use crate::random::scale;
use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Json,
    Number,
    Words,
    Binary,
}

/// How the faulty bytes, and those after them, reach the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Course {
    GoesOn,
    /// The broker hangs up at once.
    Closed,
    /// Every packet has the mistake.
    Always,
    /// The packets that follow share its write.
    Coalesced,
    /// TCP cuts every write into segments of a few bytes.
    Chopped,
}

use {Content::*, Course::*};

struct Maker {
    rng: Rng,
    version: Version,
    content: Content,
    id: u16,
}

impl Maker {
    fn topic(&mut self) -> String {
        let levels = ["plant", "roof", "node7", "temp", "Boiler", "a", "state"];
        let depth = self.rng.usize(2..5);
        (0..depth).map(|_| levels[self.rng.usize(..levels.len())]).collect::<Vec<_>>().join("/")
    }

    fn payload(&mut self, least: usize) -> Vec<u8> {
        let value = format!("{}.{}", self.rng.u8(10..100), self.rng.u8(..10));
        match self.content {
            Json if least == 0 => format!(r#"{{"temp":{value}}}"#).into(),
            Json => format!(r#"{{"temp":{value},"log":"{}"}}"#, "x".repeat(least)).into(),
            Number => (value + &"0".repeat(least)).into(),
            Words => format!(
                "{} {}",
                ["door is open", "pump running", "level low"][self.rng.usize(..3)],
                "z".repeat(least + 1)
            )
            .into(),
            Binary => std::iter::repeat_with(|| self.rng.u8(..)).take(least + 24).collect(),
        }
    }

    fn next_id(&mut self) -> [u8; 2] {
        self.id += 1;
        self.id.to_be_bytes()
    }

    fn properties(&self) -> Vec<u8> {
        if self.version == V5 { vec![0] } else { Vec::new() }
    }

    /// The first byte and the body of a sound PUBLISH.
    fn publish_of(&mut self, topic: &str, payload: &[u8]) -> (u8, Vec<u8>) {
        let qos = self.rng.u8(..2);
        let id = if qos > 0 { self.next_id().to_vec() } else { Vec::new() };
        (0x30 | qos << 1, [string(topic), id, self.properties(), payload.to_vec()].concat())
    }

    fn publish(&mut self, least: std::ops::Range<usize>) -> (u8, Vec<u8>) {
        let least = self.rng.usize(least);
        let (topic, payload) = (self.topic(), self.payload(least));
        self.publish_of(&topic, &payload)
    }

    fn sound(&mut self, least: std::ops::Range<usize>) -> Vec<u8> {
        let (first, body) = self.publish(least);
        raw_packet(first, body)
    }

    /// A PUBLISH whose Remaining Length is what `length` makes of the true one.
    fn miscounted(
        &mut self,
        least: std::ops::Range<usize>,
        length: fn(usize) -> Vec<u8>,
    ) -> Writes {
        let (first, body) = self.publish(least);
        vec![[vec![first], length(body.len()), body].concat()]
    }

    fn foreign_topic(&mut self) -> (String, usize) {
        let word = ["café", "Küche", "датчик", "温度", "salón"][self.rng.usize(..5)];
        let topic = if self.rng.bool() {
            format!("{word}/{}", self.topic())
        } else {
            format!("{}/{word}", self.topic())
        };
        let surplus = topic.len() - topic.chars().count();
        (topic, surplus)
    }

    fn topic_length(&mut self, qos: u8, length: fn(u16) -> u16) -> Writes {
        let (topic, payload) = (self.topic(), self.payload(0));
        let id = if qos > 0 { self.next_id().to_vec() } else { Vec::new() };
        let body = [
            &length(topic.len() as u16).to_be_bytes()[..],
            topic.as_bytes(),
            &id,
            &self.properties(),
            &payload,
        ]
        .concat();
        vec![raw_packet(0x30 | qos << 1, body)]
    }

    fn subscribe_body(&mut self) -> Vec<u8> {
        [self.next_id().to_vec(), self.properties(), string(self.topic()), vec![self.rng.u8(..3)]]
            .concat()
    }

    /// A PUBLISH with chosen bytes between its topic and its payload, three times over.
    fn thrice(&mut self, first: u8, between: fn(&mut Self) -> Vec<u8>) -> Writes {
        (0..3)
            .map(|_| {
                raw_packet(first, [string(self.topic()), between(self), self.payload(0)].concat())
            })
            .collect()
    }
}

type Writes = Vec<Vec<u8>>;

struct Slip {
    name: &'static str,
    rule: &'static str,
    make: fn(&mut Maker) -> Writes,
    /// Whether the capture holds the evidence.
    provable: fn(Version, Content, Course) -> bool,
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

const SLIPS: &[Slip] = &[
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
    slip(
        "ping inside",
        "interleaved-write",
        |_, content, course| course != Coalesced || content <= Number,
        |m| {
            let packet = m.sound(0..1);
            let (head, tail) = packet.split_at(m.rng.usize(1..packet.len()));
            vec![head.to_vec(), PINGREQ.to_vec(), tail.to_vec()]
        },
    ),
    slip(
        "message inside",
        "interleaved-write",
        |_, _, course| course != Coalesced,
        |m| {
            let packet = m.sound(0..300);
            let (head, tail) = packet.split_at(m.rng.usize(1..packet.len()));
            vec![head.to_vec(), m.sound(0..1), tail.to_vec()]
        },
    ),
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

#[derive(Default)]
struct Heard {
    topics: Vec<Vec<u8>>,
    findings: Vec<Finding>,
}

/// By session.
#[derive(Default)]
struct Listener(BTreeMap<u64, Heard>);

impl Sink for Listener {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        let heard = self.0.entry(session.number).or_default();
        if let Event::Packet(sent) = event {
            heard.topics.extend(sent.topic.map(<[u8]>::to_vec));
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.0.entry(session.number).or_default().findings.push(finding.clone());
    }
}

const AFTER: [&str; 3] = ["after/0", "after/1", "after/2"];

fn converse(capture: &Capture, slip: &Slip, course: Course, mut maker: Maker) {
    let version = maker.version;
    let mut device = capture.connect();
    device.client(version.connect(device.address(Client).to_string())).server(version.connack(0));
    device.client(version.publish("before", "{}"));
    let mut writes: Writes =
        (0..if course == Always { 3 } else { 1 }).flat_map(|_| (slip.make)(&mut maker)).collect();
    if course != Closed {
        writes.extend(AFTER.map(|topic| version.publish(topic, maker.payload(0)).bytes()));
        writes.push(version.disconnect().bytes());
    }
    for write in if course == Coalesced { vec![writes.concat()] } else { writes } {
        device.wait(0.01).client(write);
    }
    device.close(if course == Closed { Server } else { Client });
}

/// What is wrong with our account of one conversation. Without the evidence, it need only name no other mistake.
fn shortcoming(heard: &Heard, slip: &Slip, course: Course, provable: bool) -> Option<String> {
    let (causes, others): (Vec<_>, Vec<_>) =
        heard.findings.iter().partition(|it| it.rule().family() == Family::Cause);
    let mut causes: Vec<_> = causes.iter().map(|finding| finding.rule().name()).collect();
    causes.dedup();
    if !provable {
        return causes.iter().any(|&cause| cause != slip.rule).then(|| format!("{causes:?}"));
    }
    let effects: Vec<_> = others
        .iter()
        .filter(|it| it.severity == Severity::Error)
        .map(|it| it.rule().name())
        .collect();
    let goes_on = course == Closed
        || AFTER.iter().all(|topic| heard.topics.iter().any(|seen| seen == topic.as_bytes()));
    (causes != [slip.rule] || !effects.is_empty() || !goes_on)
        .then(|| format!("{causes:?}, then {effects:?}, goes on: {goes_on}"))
}

#[test]
fn each_mistake_is_named_once_and_decoding_goes_on() {
    let seeds = scale();
    let mut failures = Vec::new();
    for (slip, course) in SLIPS
        .iter()
        .flat_map(|slip| [GoesOn, Closed, Always, Coalesced, Chopped].map(|course| (slip, course)))
    {
        let kinds = [V31, V311, V5]
            .into_iter()
            .flat_map(|version| [Json, Number, Words, Binary].map(|content| (version, content)));
        let kinds: Vec<_> = kinds.collect();
        let cases: Vec<_> = (0..seeds).flat_map(|_| &kinds).collect();
        let capture = Capture::new();
        for (seed, &&(version, content)) in cases.iter().enumerate() {
            converse(
                &capture,
                slip,
                course,
                Maker { rng: Rng::with_seed(seed as u64), version, content, id: 0 },
            );
        }
        let pcap = if course == Chopped { capture.frames().resplit(7) } else { capture.frames() }
            .to_pcap();
        let mut listener = Listener::default();
        analyze(Source::Bytes(pcap.clone()), Options::default(), &mut listener).unwrap();
        assert_eq!(listener.0.len(), cases.len());
        let mut problems = listener.0.iter().zip(cases).filter_map(|((number, heard), case)| {
            let provable = (slip.provable)(case.0, case.1, course);
            Some((number, case, shortcoming(heard, slip, course, provable)?))
        });
        if let Some((number, case, problem)) = problems.next() {
            let path = std::env::temp_dir()
                .join(format!("{}-{course:?}.pcap", slip.name.replace([' ', ','], "-")));
            std::fs::write(&path, pcap).unwrap();
            failures.push(format!(
                "{} --session {number}: {case:?} and {} more: {problem}",
                path.display(),
                problems.count()
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
