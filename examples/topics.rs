//! Counts the messages on each topic, and prints what is wrong.

use std::collections::BTreeMap;

use mqttscope::{Event, Finding, Options, Session, Sink, Source, analyze, visible};

#[derive(Default)]
struct Topics(BTreeMap<Vec<u8>, u64>);

impl Sink for Topics {
    fn event(&mut self, _session: &Session, event: Event<'_>) {
        if let Event::Packet(sent) = event
            && let Some(topic) = sent.topic
        {
            *self.0.entry(topic.to_vec()).or_default() += 1;
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        let (rule, message) = (finding.rule().name(), visible(finding.message.as_bytes()));
        println!("session {}, frame {}: {rule}: {message}", session.number, finding.frame);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = std::env::args_os().skip(1).map(Into::into).collect();
    let mut topics = Topics::default();
    let outcome = analyze(Source::Files(files), Options::default(), &mut topics)?;
    for (topic, count) in &topics.0 {
        println!("{count:>8}  {}", visible(topic));
    }
    // Everything before a corrupt record has been counted.
    outcome.input.error.map_or(Ok(()), |error| Err(error.into()))
}
