//! A finding: what is wrong, where, whose fault it is, and the bytes and figures that show it.

use super::definition::{Check, Definition, Severity};
use super::statement::{Citation, Statement};
use crate::connection::{Connection, Offence, Span};
use crate::model::{Elapsed, Origin, Seq, Side, Time};
use crate::mqtt::{Cause, Excerpt, FieldName, PacketType, Version};

/// Something wrong, or worth knowing, in a session. Its text may quote the capture, so is untrusted.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(crate) check: &'static Check,
    /// How sure and how grave.
    pub severity: Severity,
    /// The side at fault, if one is.
    pub sender: Option<Side>,
    /// The frame that holds the fault.
    pub frame: u64,
    /// That frame's time.
    pub time: Time,
    /// The type of the packet concerned.
    pub packet: Option<PacketType>,
    /// The field at fault.
    pub field: Option<FieldName>,
    /// The reason code of a refusal, or the number of a TLS alert.
    pub code: Option<u8>,
    /// The topic of the message concerned.
    pub topic: Option<Vec<u8>>,
    /// One clause, with no full stop.
    pub message: String,
    /// Whole sentences: what the receiver saw, and how it reacted.
    pub details: Vec<String>,
    /// The statements that it rests on, for the session's version.
    pub spec: Vec<Statement>,
    /// How many occurrences it stands for.
    pub count: u64,
    /// The figures that its words give, by name.
    pub facts: Vec<(&'static str, Fact)>,
    /// It rests on sizes and timing, and not on readable bytes.
    pub inferred: bool,
    /// The name of the rule whose finding this one is an effect of. It is then only a note.
    pub explained_by: Option<&'static str>,
    /// The name of the rule that it is a case of, if that is found for the same addresses.
    pub(crate) suspected: Option<&'static str>,
    /// The name of the rule whose earlier guess about the same address it corrects.
    pub(crate) corrects: Option<&'static str>,
    /// What to try next, where its facts say more than its rule's remedy.
    pub(crate) advice: Option<String>,
    /// How many clients it has hurt, where it sums up many.
    pub(crate) clients: u64,
    /// How many sessions it stands for: its own, and earlier ones that were not yet a pattern.
    pub(crate) sessions: u64,
    /// What sets its cause apart from that of other findings of its check, so that they are not folded together.
    pub(crate) variant: &'static str,
    /// The bytes at fault, and their correction.
    pub(crate) excerpt: Option<Excerpt>,
    /// What is wrong with those bytes.
    pub(crate) cause: Option<Cause>,
    /// The end of the segment that holds the fault.
    pub(crate) sent: Seq,
    /// The same side has had this finding before in this session.
    pub(crate) repeat: bool,
    /// It is a breach that gives the peer no reason to hang up.
    pub(crate) is_tolerated: bool,
    /// It waits, in case a wider cause comes to light.
    pub(crate) awaits_cause: bool,
}

/// One figure of a finding.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(untagged)]
pub enum Fact {
    /// A count, a size in bytes or a time in milliseconds, as its name says.
    Number(i64),
    /// It may be captured, so untrusted.
    Text(String),
    /// Yes or no.
    Flag(bool),
    /// The capture cannot tell.
    Unknown,
}

macro_rules! facts_from {
    ($($type:ty: |$value:ident| $fact:expr;)*) => {$(
        impl From<$type> for Fact {
            fn from($value: $type) -> Self {
                $fact
            }
        }
    )*};
}

facts_from! {
    u8: |number| Self::Number(number.into());
    u16: |number| Self::Number(number.into());
    u32: |number| Self::Number(number.into());
    u64: |number| Self::Number(number.try_into().unwrap_or(i64::MAX));
    usize: |number| Self::Number(number.try_into().unwrap_or(i64::MAX));
    Elapsed: |time| Self::Number(time.0 / Elapsed::millis(1).0);
    bool: |flag| Self::Flag(flag);
    String: |text| Self::Text(text);
    &str: |text| Self::Text(text.to_owned());
    &[u8]: |text| Self::Text(String::from_utf8_lossy(text).into_owned());
    std::net::IpAddr: |address| Self::Text(address.to_string());
}

impl<T: Into<Self>> From<Option<T>> for Fact {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

/// Findings with the same cause are one problem, and are shown once with a count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Problem {
    pub check: &'static Check,
    pub severity: Severity,
    pub sender: Option<Side>,
    pub explained_by: Option<&'static str>,
    packet: Option<PacketType>,
    field: Option<FieldName>,
    code: Option<u8>,
    variant: &'static str,
}

impl Finding {
    /// A finding at its rule's own severity.
    pub(crate) fn new(
        check: &'static Check,
        sender: Option<Side>,
        at: Origin,
        message: impl Into<String>,
    ) -> Self {
        Self {
            check,
            severity: check.rule.severity,
            sender,
            frame: at.frame,
            time: at.time,
            packet: None,
            field: None,
            code: None,
            topic: None,
            message: message.into(),
            details: Vec::new(),
            spec: Vec::new(),
            count: 1,
            facts: Vec::new(),
            inferred: false,
            explained_by: None,
            suspected: None,
            corrects: None,
            advice: None,
            clients: 1,
            sessions: 1,
            variant: "",
            excerpt: None,
            cause: None,
            sent: at.sent,
            repeat: false,
            is_tolerated: false,
            awaits_cause: false,
        }
    }

    /// The corrected bytes, with secrets masked.
    pub fn fix(&self) -> Option<&[u8]> {
        Some(&self.excerpt.as_ref()?.fix.as_ref()?.bytes)
    }

    /// What to try next, in whole sentences.
    pub fn advice(&self) -> &str {
        self.advice.as_deref().unwrap_or(self.check.rule.remedy)
    }

    pub(crate) fn definition(&self) -> &'static Definition {
        self.check.rule
    }

    /// What it has in common with its repeats, in this session and in others.
    pub(crate) fn problem(&self) -> Problem {
        let Self { check, severity, sender, explained_by, packet, field, code, variant, .. } =
            *self;
        Problem { check, severity, sender, explained_by, packet, field, code, variant }
    }

    /// Whether a receiver might hang up over this.
    pub(crate) fn provokes(&self) -> bool {
        self.sender.is_some()
            && !self.is_tolerated
            && (self.cause.is_some() || self.severity == Severity::Error)
    }

    /// The finding as a reason for the peer to hang up, if it is one.
    pub(crate) fn offence(&self, connection: &Connection) -> Option<Offence> {
        let Self { cause, packet, frame, time, sent, .. } = *self;
        let sender = self.sender.filter(|_| self.provokes())?;
        // The fault lies in the sender's latest packet, or behind it.
        let after = connection.activity.latest[sender]
            .map_or(sent, |it| if it.span.end - sent >= 0 { it.span.after } else { it.span.end });
        let (rule, is_proven) = (self.definition().name, self.severity == Severity::Error);
        let span = Span { after, end: sent };
        Some(Offence { sender, rule, cause, is_proven, packet, span, frame, time })
    }

    pub(crate) fn at_most(&mut self, severity: Severity) -> &mut Self {
        self.severity = self.severity.min(severity);
        self
    }

    /// Makes it no more than a warning unless it is `proven`, since an innocent explanation survives.
    pub(crate) fn proven(&mut self, proven: bool) -> &mut Self {
        self.at_most(if proven { Severity::Error } else { Severity::Warning })
    }

    /// Says whether it rests on sizes and timing. Its message must then say "probably".
    pub(crate) fn inferred(&mut self, inferred: bool) -> &mut Self {
        self.inferred = inferred;
        self.proven(!inferred)
    }

    /// Makes it a note about an effect of the rule named `cause`. A proven breach stays what it is.
    pub(crate) fn explain(&mut self, cause: Option<&'static str>) -> &mut Self {
        if cause.is_some() && self.severity == Severity::Warning {
            (self.severity, self.explained_by) = (Severity::Note, cause);
        }
        self
    }

    /// Holds it back for a short time, so that an outage that comes to light meanwhile can explain it.
    pub(crate) fn await_cause(&mut self) -> &mut Self {
        self.awaits_cause = true;
        self
    }

    pub(crate) fn about(&mut self, packet: PacketType) -> &mut Self {
        self.packet = Some(packet);
        self
    }

    pub(crate) fn on_topic(&mut self, topic: &[u8]) -> &mut Self {
        self.topic = Some(topic.to_vec());
        self.fact("topic", topic)
    }

    pub(crate) fn variant(&mut self, variant: &'static str) -> &mut Self {
        self.variant = variant;
        self
    }

    pub(crate) fn times(&mut self, count: u64) -> &mut Self {
        self.count = count;
        self
    }

    /// Makes it stand for one occurrence in each of `count` sessions.
    pub(crate) fn in_sessions(&mut self, count: u64) -> &mut Self {
        self.sessions = count;
        self.times(count)
    }

    pub(crate) fn detail(&mut self, sentence: impl Into<String>) -> &mut Self {
        self.details.push(sentence.into());
        self
    }

    pub(crate) fn details(&mut self, all: impl IntoIterator<Item: Into<String>>) -> &mut Self {
        self.details.extend(all.into_iter().map(Into::into));
        self
    }

    pub(crate) fn advise(&mut self, sentences: impl Into<String>) -> &mut Self {
        self.advice = Some(sentences.into());
        self
    }

    pub(crate) fn fact(&mut self, name: &'static str, value: impl Into<Fact>) -> &mut Self {
        self.facts.push((name, value.into()));
        self
    }

    /// Adds the statements of another check that this finding breaks too.
    pub(crate) fn cite(&mut self, check: &Check, version: Version) -> &mut Self {
        self.cite_at(check.citations, version, None)
    }

    /// Adds those of the citations that hold for `field` of this finding's packet.
    pub(super) fn cite_at<'a>(
        &mut self,
        citations: impl IntoIterator<Item = &'a Citation>,
        version: Version,
        field: Option<FieldName>,
    ) -> &mut Self {
        for citation in citations {
            if citation.applies(self.sender, self.packet, field) {
                let new = citation.statements(version).filter(|it| !self.spec.contains(it));
                self.spec.extend(new.collect::<Vec<_>>());
            }
        }
        self
    }

    /// Puts its own check's statements ahead of any others.
    pub(super) fn cite_own(&mut self, version: Version) {
        let others = std::mem::take(&mut self.spec);
        self.cite_at(self.check.citations, version, self.field);
        let others = others.into_iter().filter(|it| !self.spec.contains(it));
        self.spec.extend(others.collect::<Vec<_>>());
    }
}
