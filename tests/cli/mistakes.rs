//! Each mistake of a sender, in every version, payload and way of writing: one cause, and the stream goes on.

mod held_up;
mod legal;
mod maker;
mod slips;
mod told_apart;

use std::collections::BTreeMap;

use fastrand::Rng;
use mqttscope::{Event, Family, Finding, Options, Session, Severity, Sink, Source, analyze};

use self::maker::Content::*;
use self::maker::Course::{self, *};
use self::maker::{Maker, Writes};
use self::slips::{SLIPS, Slip};
use crate::random::scale;
use crate::support::*;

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
