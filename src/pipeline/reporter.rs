//! Tells the sink about one session: in order, once it has a name, and each finding with the peer's reaction.

use crate::connection::{Evidence, Span};
use crate::limits::connection::{EARLY_EVENTS, HELD_FINDINGS, REACTION_WAIT};
use crate::model::{Gap, Goodbye, Moment, Notice, Origin, Overhead, Side, TcpEvent, Time};
use crate::rules::Finding;
use crate::sink::{Event, InferredRecord, Sent, Session, Sink, Traffic};

/// An event that can wait for the session's first packet. Every SYN is kept as one, so the large ones are boxed.
#[derive(Clone, Debug)]
pub enum Early {
    Traffic(Traffic),
    Tcp(Side, Moment, Box<TcpEvent>),
    Overhead(Side, Overhead, u32, Time),
    Gap(Side, Gap),
    Skipped(Side, Origin, usize),
    Notice(Box<Notice>),
    Record(Box<InferredRecord>),
}

impl Early {
    #[inline(always)]
    fn event(&self) -> Event<'_> {
        match *self {
            Self::Traffic(traffic) => Event::Traffic(traffic),
            Self::Tcp(sender, at, ref event) => {
                Event::Tcp { sender, origin: at.origin(), event: **event }
            }
            Self::Overhead(sender, kind, bytes, time) => {
                Event::Overhead { sender, kind, bytes, time }
            }
            Self::Gap(side, gap) => Event::Gap(side, gap),
            Self::Skipped(sender, origin, bytes) => Event::Skipped { sender, origin, bytes },
            Self::Record(ref record) => Event::Record(record),
            Self::Notice(ref notice) => Event::Notice(notice),
        }
    }
}

pub struct Reporter {
    pub session: Session,
    /// Until the session is opened.
    early: Option<Vec<Early>>,
    /// Findings that are not yet told.
    pub held: Vec<Finding>,
}

impl Reporter {
    pub fn new(session: Session) -> Self {
        Self { session, early: Some(Vec::new()), held: Vec::new() }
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
            self.tell_opening(sink);
        }
    }

    #[cold]
    fn tell_opening(&mut self, sink: &mut dyn Sink) {
        sink.event(&self.session, Event::Opened);
        for event in self.early.take().iter().flatten() {
            sink.event(&self.session, event.event());
        }
    }

    /// When the held findings have waited long enough for a reaction.
    pub fn deadline(&self) -> Option<Time> {
        self.held.first().map(|finding| finding.time + REACTION_WAIT)
    }

    /// Tells the held findings, unless the peer may be about to react to one and there is room to wait.
    pub fn tell_unless_awaiting(&mut self, evidence: &Evidence<'_>, sink: &mut dyn Sink) {
        let awaits = self.held.len() < HELD_FINDINGS && self.held.iter().any(Finding::provokes);
        if !self.held.is_empty() && !awaits {
            self.tell_findings(None, evidence, sink);
        }
    }

    /// Tells the held findings. `next` is the packet that comes after them.
    #[cold]
    pub fn tell_findings(
        &mut self,
        next: Option<&Sent<'_>>,
        evidence: &Evidence<'_>,
        sink: &mut dyn Sink,
    ) {
        if !self.is_recognised() {
            return;
        }
        self.open(sink);
        for mut finding in std::mem::take(&mut self.held) {
            if finding.provokes() {
                finding.details.extend(reaction(&finding, next, evidence));
            }
            sink.finding(&self.session, &finding);
        }
    }
}

fn reaction(finding: &Finding, next: Option<&Sent<'_>>, evidence: &Evidence<'_>) -> Option<String> {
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
    let fault = Span { after: finding.sent, end: finding.sent };
    let hangup =
        evidence.link.hangup.filter(|it| it.by == peer && evidence.had_received(it, fault))?;
    let verb = if hangup.how == Goodbye::Reset { "reset" } else { "closed" };
    Some(format!(
        "The {} {verb} the connection {} later.",
        peer.noun(),
        hangup.origin.time - finding.time
    ))
}
