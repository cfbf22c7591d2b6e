//! Searches messages by their topics and payloads.

use std::collections::BTreeSet;

use regex::bytes::Regex;

use crate::connection::Fingerprint;
use crate::limits::payload::GREP_MATCHES;
use crate::rules::Finding;
use crate::sink::{Event, Hop};

/// Lets through the messages that match any pattern, and everything if there is none.
pub struct Grep<'a> {
    patterns: &'a [Regex],
    /// The latest matches, by frame and then by [`mark`]. Their findings and hops come later, with no payload.
    matches: BTreeSet<(u64, u64)>,
}

/// Tells apart the messages of one frame.
fn mark(topic: Option<&[u8]>, payload_size: usize) -> u64 {
    let Fingerprint { topic, content } =
        Fingerprint::of_message(topic.unwrap_or_default(), &[], payload_size);
    u64::from(topic) << 32 | u64::from(content)
}

impl<'a> Grep<'a> {
    pub const fn new(patterns: &'a [Regex]) -> Self {
        Self { patterns, matches: BTreeSet::new() }
    }

    fn finds(&self, text: &[u8]) -> bool {
        self.patterns.iter().any(|pattern| pattern.is_match(text))
    }

    pub fn allows(&mut self, event: Event<'_>) -> bool {
        let (Event::Packet(sent), [_, ..]) = (event, self.patterns) else {
            return self.patterns.is_empty();
        };
        let (framed, packet) = (sent.framed, &sent.framed.packet);
        let is_found = sent.topic.is_some_and(|topic| self.finds(topic))
            || (packet.payload_size.is_some() && self.finds(packet.payload))
            || sent.decoded().is_some_and(|decoded| self.finds(decoded.to_string().as_bytes()));
        if is_found {
            self.matches.insert((framed.origin.frame, mark(sent.topic, framed.payload_size())));
            if self.matches.len() > GREP_MATCHES {
                self.matches.pop_first();
            }
        }
        is_found
    }

    pub fn allows_finding(&self, finding: &Finding) -> bool {
        self.patterns.is_empty()
            || finding.topic.as_deref().is_some_and(|topic| self.finds(topic))
            || self.matches.range((finding.frame, 0)..=(finding.frame, u64::MAX)).next().is_some()
    }

    pub fn allows_hop(&self, hop: &Hop<'_>) -> bool {
        let mut frames = hop.published.into_iter().chain(hop.delivered).map(|it| it.frame);
        self.patterns.is_empty()
            || frames
                .any(|frame| self.matches.contains(&(frame, mark(hop.topic, hop.payload_size))))
    }
}
