//! DNS look-ups of an address that failed: one reason why a device never connects.

use std::cmp::Reverse;
use std::fmt;
use std::net::IpAddr;

use hashbrown::HashMap;
use simple_dns::{OPCODE, Packet, PacketFlag, RCODE, header_buffer};

use super::frame::Frame;
use crate::limits::net::{COPY_WITHIN, DNS_WAIT, LOOKUPS};
use crate::model::Time;
use crate::model::digest;

const HEADER: usize = 12;
const LONGEST_NAME: usize = 255;

/// A name that a host asked for, and got no address for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedLookup {
    /// The name. It is captured text.
    pub name: String,
    /// The host that asked.
    pub asker: IpAddr,
    /// The server that it asked.
    pub resolver: IpAddr,
    /// What came of it.
    pub failure: LookupFailure,
    /// The frame of the first failing answer, or of the first question if there is no answer.
    pub frame: u64,
    /// The time of that frame.
    pub time: Time,
    /// How many questions the capture holds.
    pub questions: u64,
}

/// How a look-up failed, from the least to the most telling.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LookupFailure {
    /// The capture holds no answer.
    NoAnswer,
    /// The name exists, without an address of the kind asked for.
    NoAddress,
    /// SERVFAIL, or another error of the resolver.
    ServerFailure,
    /// REFUSED.
    Refused,
    /// NXDOMAIN.
    NoSuchName,
}

impl fmt::Display for FailedLookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, asker, resolver, frame, .. } = self;
        let result = match self.failure {
            LookupFailure::NoAnswer => "the capture holds no answer",
            LookupFailure::NoAddress => "the name has no address",
            LookupFailure::ServerFailure => "the resolver failed (SERVFAIL)",
            LookupFailure::Refused => "the resolver refused (REFUSED)",
            LookupFailure::NoSuchName => "there is no such name (NXDOMAIN)",
        };
        write!(f, "{asker} asked {resolver} for {name}, and {result}, frame {frame}")
    }
}

/// One host's questions about one name, for IPv4 and IPv6 addresses alike.
struct Lookup {
    /// The first message, to the end of its question. The name is decoded only if the look-up fails.
    message: Vec<u8>,
    resolver: IpAddr,
    /// Nothing once an address has come.
    failure: Option<LookupFailure>,
    /// The message that `failure` rests on.
    frame: u64,
    time: Time,
    questions: u64,
    last_question: Time,
}

#[derive(Default)]
pub struct Lookups {
    /// By asker and a digest of the name.
    lookups: HashMap<(IpAddr, u64), Lookup>,
    spare: Vec<Vec<u8>>,
}

impl Lookups {
    /// Takes a DNS message, with its source and destination.
    pub fn message(&mut self, bytes: &[u8], (from, to): (IpAddr, IpAddr), frame: &Frame<'_>) {
        let Some((question, name)) = address_question(bytes) else { return };
        let is_answer = header_buffer::has_flags_unchecked(bytes, PacketFlag::RESPONSE);
        let (asker, resolver) = if is_answer { (to, from) } else { (from, to) };
        let failure = if is_answer { failure_of(bytes) } else { Some(LookupFailure::NoAnswer) };
        if self.lookups.len() >= LOOKUPS {
            self.make_room();
        }
        let (time, number) = (frame.time, frame.number);
        let lookup = self.lookups.entry((asker, name)).or_insert_with(|| {
            let mut message = self.spare.pop().unwrap_or_default();
            question.clone_into(&mut message);
            Lookup {
                message,
                resolver,
                failure,
                frame: number,
                time,
                questions: 0,
                last_question: Time(0),
            }
        });
        let is_news = match (lookup.failure, failure) {
            (_, None) => true,
            // A host that has just got one kind of address does not need the other.
            (None, Some(_)) => time - lookup.time > DNS_WAIT,
            (Some(known), Some(new)) => new > known,
        };
        if is_news {
            (lookup.failure, lookup.resolver, lookup.frame, lookup.time) =
                (failure, resolver, number, time);
            lookup.questions *= u64::from(failure.is_some());
        }
        // Copies of a question, and the questions for both kinds of address, count once.
        if !is_answer
            && lookup.failure.is_some()
            && (lookup.questions == 0 || time - lookup.last_question > COPY_WITHIN)
        {
            (lookup.questions, lookup.last_question) = (lookup.questions + 1, time);
        }
    }

    /// Forgets half of the look-ups: those that succeeded, and then those that were tried least.
    #[cold]
    fn make_room(&mut self) {
        let worth = |it: &Lookup| (it.failure.is_some(), it.questions, it.frame);
        let mut all: Vec<_> = self.lookups.values().map(worth).collect();
        let median = *all.select_nth_unstable(LOOKUPS / 2).1;
        let forgotten = self.lookups.extract_if(|_, it| worth(it) <= median);
        self.spare.extend(forgotten.map(|(_, it)| it.message));
    }

    /// The look-ups that had failed by `end`, the most often tried first.
    pub fn failed(self, end: Time) -> Vec<FailedLookup> {
        let failed = self.lookups.into_iter().filter_map(|((asker, _), mut lookup)| {
            let Lookup { resolver, failure, frame, time, questions, .. } = lookup;
            let may_yet_come =
                failure? == LookupFailure::NoAnswer && questions < 2 && end - time < DNS_WAIT;
            // The counts of the sections that were cut off.
            lookup.message[6..HEADER].fill(0);
            let name = Packet::parse(&lookup.message)
                .ok()?
                .questions
                .first()?
                .qname
                .to_string()
                .replace('\n', "\\n");
            (!may_yet_come).then_some(FailedLookup {
                name,
                asker,
                resolver,
                failure: failure?,
                frame,
                time,
                questions,
            })
        });
        let mut failed: Vec<_> = failed.collect();
        failed.sort_by_key(|it| (Reverse(it.questions), it.frame));
        failed
    }
}

/// A message to the end of its question and a digest of its name, if it is about an address.
/// A full parse allocates for every record, which a capture full of DNS would pay for.
fn address_question(message: &[u8]) -> Option<(&[u8], u64)> {
    const A: u8 = 1;
    const AAAA: u8 = 28;
    let rest = message.get(HEADER..)?;
    let name = &rest[..memchr::memchr(0, rest)?];
    let question = message.get(..HEADER + name.len() + 5)?;
    let is_lookup = header_buffer::opcode_unchecked(message) == OPCODE::StandardQuery
        && header_buffer::questions_unchecked(message) == 1
        && matches!(question, [.., 0, A | AAAA, 0, 1]);
    // Some resolvers vary the case of each question.
    let mut buffer = [0; LONGEST_NAME];
    let lower = buffer.get_mut(..name.len())?;
    lower.copy_from_slice(name);
    lower.make_ascii_lowercase();
    is_lookup.then(|| (question, digest(lower)))
}

fn failure_of(answer: &[u8]) -> Option<LookupFailure> {
    // The asker goes on over TCP after a truncated answer.
    let has_records = header_buffer::answers_unchecked(answer) > 0
        || header_buffer::has_flags_unchecked(answer, PacketFlag::TRUNCATION);
    match header_buffer::rcode_unchecked(answer) {
        RCODE::NoError => (!has_records).then_some(LookupFailure::NoAddress),
        RCODE::NameError => Some(LookupFailure::NoSuchName),
        RCODE::Refused => Some(LookupFailure::Refused),
        _ => Some(LookupFailure::ServerFailure),
    }
}
