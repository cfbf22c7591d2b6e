//! Tells the sink about one session: in order, once it has a name, and each finding with the peer's reaction.

use super::{Event, Sent, Session, Sink, Traffic};
use crate::limits::session::{EARLY_EVENTS, HELD_FINDINGS, REACTION_WAIT};
use crate::model::{Elapsed, Gap, Goodbye, Link, Notice, Origin, Overhead, Side, Time};
use crate::mqtt::{PacketType, Version};
use crate::rules::{Check, Family, Finding, Problem, Severity};

/// A hang-up this long after a fault is no longer a reaction to it.
pub const REACTION: Elapsed = Elapsed::seconds(10);

/// An event that can wait for the session's first packet.
#[derive(Clone, Debug)]
pub enum Early {
    Traffic(Traffic),
    Overhead(Side, Overhead, u32, Time),
    Gap(Side, Gap),
    Skipped(Side, Origin, usize),
    Notice(Box<Notice>),
}

impl Early {
    #[inline(always)]
    fn event(&self) -> Event<'_> {
        match *self {
            Self::Traffic(traffic) => Event::Traffic(traffic),
            Self::Overhead(sender, kind, bytes, time) => {
                Event::Overhead { sender, kind, bytes, time }
            }
            Self::Gap(side, gap) => Event::Gap(side, gap),
            Self::Skipped(sender, origin, bytes) => Event::Skipped { sender, origin, bytes },
            Self::Notice(ref notice) => Event::Notice(notice),
        }
    }
}

/// A packet that the peer had every reason to hang up over.
#[derive(Clone, Debug)]
pub struct Offence {
    pub sender: Side,
    pub check: Check,
    pub packet: Option<PacketType>,
    pub frame: u64,
    pub time: Time,
}

#[derive(Default)]
struct Findings {
    /// Not yet told.
    held: Vec<Finding>,
    told: Vec<Problem>,
    offence: Option<Offence>,
}

pub struct Reporter {
    pub session: Session,
    /// Until the session is opened.
    early: Option<Vec<Early>>,
    findings: Option<Box<Findings>>,
}

impl Reporter {
    pub fn new(session: Session) -> Self {
        Self { session, early: Some(Vec::new()), findings: None }
    }

    pub fn is_recognised(&self) -> bool {
        self.session.number != 0
    }

    pub fn is_open(&self) -> bool {
        self.early.is_none()
    }

    /// Tells an event now, or once the session is opened.
    #[inline(always)]
    pub fn tell(&mut self, event: Early, sink: &mut dyn Sink) {
        match &mut self.early {
            None => sink.event(&self.session, event.event()),
            Some(early) if early.len() < EARLY_EVENTS => early.push(event),
            Some(_) => self.overflow(event, sink),
        }
    }

    /// Too much has happened before the first packet. Sums stay true, and their times become rough.
    #[cold]
    fn overflow(&mut self, event: Early, sink: &mut dyn Sink) {
        if self.is_recognised() {
            self.open(sink);
            return self.tell(event, sink);
        }
        let (Some(early), Early::Traffic(new)) = (&mut self.early, &event) else { return };
        let fits = |sum: &Traffic| {
            sum.sender == new.sender && sum.ip_bytes.checked_add(new.ip_bytes).is_some()
        };
        match early.iter_mut().rev().find_map(|event| {
            if let Early::Traffic(sum) = event { Some(sum).filter(|it| fits(it)) } else { None }
        }) {
            Some(sum) => {
                sum.ip_bytes += new.ip_bytes;
                sum.tcp_payload += new.tcp_payload;
                sum.retransmitted += new.retransmitted;
            }
            None => early.push(event),
        }
    }

    /// Opens a recognised session, if it is not open yet.
    #[inline]
    pub fn open(&mut self, sink: &mut dyn Sink) {
        if self.early.is_some() && self.is_recognised() {
            sink.event(&self.session, Event::Opened);
            self.early
                .take()
                .iter()
                .flatten()
                .for_each(|event| sink.event(&self.session, event.event()));
        }
    }

    pub fn version(&self) -> Version {
        self.session.version.unwrap_or(Version::V311)
    }

    /// Holds a finding until the event that it is about has been told.
    #[cold]
    pub fn raise(&mut self, mut finding: Finding) {
        finding.cite(finding.check, self.version(), None);
        self.raise_cited(finding);
    }

    /// The same, unless this side has had such a finding already.
    #[cold]
    pub fn raise_once(&mut self, finding: Finding) {
        if !self.has_raised(finding.check, finding.sender) {
            self.raise(finding);
        }
    }

    pub fn has_raised(&self, check: Check, sender: Option<Side>) -> bool {
        self.findings
            .iter()
            .flat_map(|findings| &findings.told)
            .any(|problem| (problem.1, problem.2) == (check, sender))
    }

    /// Whether any finding has blamed this side for its packets.
    pub fn has_blamed(&self, side: Side) -> bool {
        let mut told = self.findings.iter().flat_map(|findings| &findings.told);
        told.any(|problem| problem.2 == Some(side) && problem.1.rule().family() != Family::Story)
    }

    #[cold]
    pub fn raise_cited(&mut self, mut finding: Finding) {
        let findings = self.findings.get_or_insert_default();
        finding.repeat = findings.told.contains(&finding.problem());
        if !finding.repeat {
            findings.told.push(finding.problem());
        }
        if let Some(sender) = finding.sender.filter(|_| provokes(&finding)) {
            let Finding { check, packet, frame, time, .. } = finding;
            findings.offence = Some(Offence { sender, check, packet, frame, time });
        }
        findings.held.push(finding);
    }

    /// The latest packet that could have made the peer hang up.
    pub fn offence(&self) -> Option<&Offence> {
        self.findings.as_ref()?.offence.as_ref()
    }

    /// The peer has gone on past the offence, which therefore explains no later hang-up.
    pub fn pardon(&mut self) {
        if let Some(findings) = &mut self.findings {
            findings.offence = None;
        }
    }

    #[inline]
    pub fn holds_findings(&self) -> bool {
        self.findings.as_ref().is_some_and(|findings| !findings.held.is_empty())
    }

    /// When the held findings have waited long enough for a reaction.
    pub fn deadline(&self) -> Option<Time> {
        self.findings.as_ref()?.held.first().map(|finding| finding.time + REACTION_WAIT)
    }

    /// Tells the held findings, unless the peer may be about to react to one.
    #[inline]
    pub fn tell_unless_awaiting(&mut self, link: &Link, sink: &mut dyn Sink) {
        if self.holds_findings()
            && !self.findings.iter().flat_map(|findings| &findings.held).any(provokes)
        {
            self.tell_findings(None, link, sink);
        }
    }

    /// Tells the held findings if there are too many to wait with.
    pub fn make_room(&mut self, link: &Link, sink: &mut dyn Sink) {
        if self.findings.as_ref().is_some_and(|findings| findings.held.len() >= HELD_FINDINGS) {
            self.tell_findings(None, link, sink);
        }
    }

    /// Tells the held findings. `next` is the packet that comes after them.
    #[cold]
    pub fn tell_findings(&mut self, next: Option<&Sent<'_>>, link: &Link, sink: &mut dyn Sink) {
        if !self.is_recognised() {
            return;
        }
        self.open(sink);
        for mut finding in self.findings.iter_mut().flat_map(|findings| findings.held.drain(..)) {
            // The upgrade comes before the version is known, and MQTT 3.1 prescribes no subprotocol.
            if finding.check == Check::SubprotocolMissing
                && self.session.version > Some(Version::V31)
            {
                finding.severity = Severity::Error;
            } else if provokes(&finding) {
                finding.details.extend(reaction(&finding, next, link));
            }
            sink.finding(&self.session, &finding);
        }
    }

    /// Tells a packet, after the findings that came before it.
    #[inline]
    pub fn tell_packet(&mut self, sent: &Sent<'_>, sink: &mut dyn Sink) {
        self.open(sink);
        sink.event(&self.session, Event::Packet(sent));
    }
}

/// Whether a receiver might hang up over this.
fn provokes(finding: &Finding) -> bool {
    let family = finding.rule().family();
    let by_the_bytes =
        matches!(family, Family::Cause | Family::Packet) && finding.excerpt.is_some();
    finding.sender.is_some()
        && finding.check != Check::ViolationIgnored
        && (by_the_bytes || finding.severity == Severity::Error)
}

fn reaction(finding: &Finding, next: Option<&Sent<'_>>, link: &Link) -> Option<String> {
    let peer = finding.sender?.peer();
    if let Some(sent) = next {
        let (packet, delay) = (&sent.framed.packet, sent.framed.origin.time - finding.time);
        let refuses = sent.sender == peer && packet.reason().is_failure();
        return refuses.then(|| {
            format!(
                "The {} answered {delay} later with {}: {}.",
                peer.noun(),
                packet.kind,
                packet.reason().label()
            )
        });
    }
    let hangup =
        link.hangup.filter(|hangup| hangup.by == peer && hangup.origin.frame > finding.frame)?;
    let verb = if hangup.how == Goodbye::Reset { "reset" } else { "closed" };
    Some(format!(
        "The {} {verb} the connection {} later.",
        peer.noun(),
        hangup.origin.time - finding.time
    ))
}
