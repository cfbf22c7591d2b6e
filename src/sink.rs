//! What the analysis tells its listener.

use std::ops::RangeInclusive;

use crate::capture::KernelCounts;
pub use crate::connection::{
    Answer, Exchange, InferredRecord, Likely, Session, Shares, TcpHealth, Traffic,
};
pub use crate::fleet::{End, Ending, Fate, Hop, Passage};
use crate::model::{Elapsed, Gap, Notice, Origin, Overhead, Side, TcpEvent, Time};
use crate::mqtt::{Framed, Payloads};
use crate::payload::sparkplug::Sparkplug;
use crate::payload::{Decoded, Decoder, LazyPayload};
use crate::rules::Finding;

/// Listens to an analysis.
pub trait Sink {
    /// Is told the time of the capture's first frame, before anything else.
    fn begin(&mut self, _first: Time) {}

    /// Takes one event. A session's first is [`Event::Opened`] and its last is [`Event::Released`].
    fn event(&mut self, session: &Session, event: Event<'_>);

    /// Takes a finding. One that has waited for its cause, or sums up several connections, may come after its
    /// session was released.
    fn finding(&mut self, _session: &Session, _finding: &Finding) {}

    /// Takes a message's way to one subscriber, if it [needs](Needs::hops) that. Hops come in the order of their
    /// messages, some time after them, so their sessions may have been released.
    fn hop(&mut self, _hop: &Hop<'_>) {}

    /// Is called between batches of frames, and every tenth of a second on a live source.
    ///
    /// This is where to flush, and to report a failed write: an error ends the analysis.
    fn pause(&mut self, _clock: Clock) -> std::io::Result<()> {
        Ok(())
    }

    /// What this sink reads. The rest is not computed.
    fn needs(&self) -> Needs {
        Needs::default()
    }
}

/// A [`Sink`] behind the command line's filters.
pub trait FilteredSink: Sink {
    /// Is told the times that they let through. A session's opening and end come even from outside them.
    fn window(&mut self, _window: RangeInclusive<Time>) {}

    /// Takes an event that they hold back.
    fn filtered_out(&mut self, _session: &Session, _event: Event<'_>) {}
}

/// What a [`Sink`] reads, beside its events.
#[derive(Clone, Copy, Debug)]
pub struct Needs {
    /// How much of each payload.
    pub payloads: Payloads,
    /// [`Sent::decoded`]. Unless `payloads` makes its own choice, the payloads for it are held too.
    pub decoded: bool,
    /// Findings. Without them it is still told of malformed packets, and a verdict may not name its cause.
    pub findings: bool,
    /// [`Sink::hop`] and [`Sent::forwarded_after`].
    pub hops: bool,
    /// [`Event::Traffic`].
    pub traffic: bool,
}

impl Default for Needs {
    fn default() -> Self {
        Self {
            payloads: Payloads::Start,
            decoded: false,
            findings: true,
            hops: false,
            traffic: true,
        }
    }
}

impl Needs {
    /// The payloads that rules read.
    pub(crate) fn judged_payloads(self) -> Payloads {
        if self.findings { Sparkplug::PAYLOADS } else { Payloads::Unread }
    }

    /// For a sink that only counts.
    pub(crate) const TOTALS: Self = Self {
        payloads: Payloads::Unread,
        decoded: false,
        findings: false,
        hops: false,
        traffic: true,
    };

    pub(crate) fn held_payloads(self) -> Payloads {
        match self.payloads {
            Payloads::Unread | Payloads::Start if self.decoded => Decoder::PAYLOADS,
            payloads => payloads,
        }
    }
}

/// How far an analysis has come.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// Capture time.
    pub now: Time,
    /// Frames arrive as they happen, and someone is waiting for the output.
    pub live: bool,
    /// How much of the files has been read.
    pub bytes_read: u64,
    /// Their size. A pipe or an interface has none.
    pub bytes_in_all: Option<u64>,
    /// The kernel's account so far, for an interface.
    pub kernel: Option<KernelCounts>,
}

/// Something that happened in a session.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The session exists. This waits for its first packet, so that it has a client id.
    Opened,
    /// An IP datagram.
    Traffic(Traffic),
    /// A retransmission, a change of a receive window, or an ICMP error.
    Tcp {
        /// Whose segment or window it is.
        sender: Side,
        /// The frame that shows it.
        origin: Origin,
        /// What happened.
        event: TcpEvent,
    },
    /// Bytes of the stream that belong to a layer around MQTT.
    Overhead {
        /// Who sent them.
        sender: Side,
        /// Which layer.
        kind: Overhead,
        /// How many.
        bytes: u32,
        /// When.
        time: Time,
    },
    /// An MQTT packet. Each sender's are in stream order.
    Packet(&'a Sent<'a>),
    /// A TLS record that no key opens, and what it probably holds.
    Record(&'a InferredRecord),
    /// Bytes that the capture lacks.
    Gap(Side, Gap),
    /// Captured bytes that belong to no packet that could be found.
    Skipped {
        /// Who sent them.
        sender: Side,
        /// The first of them.
        origin: Origin,
        /// How many.
        bytes: usize,
    },
    /// A step or a failure in a layer around MQTT.
    Notice(&'a Notice),
    /// The connection is over, or the capture is. Late datagrams and packets may still follow.
    Ended(&'a Ending),
    /// Nothing more will follow.
    Released,
}

/// A packet in its session.
#[derive(Clone, Copy, Debug)]
pub struct Sent<'a> {
    /// Who sent it.
    pub sender: Side,
    /// The packet, and where it was found.
    pub framed: &'a Framed<'a>,
    /// PUBLISH's topic, with an alias resolved. Absent where the capture does not tell.
    pub topic: Option<&'a [u8]>,
    pub(crate) payload: Option<&'a LazyPayload<'a>>,
    /// The request that this packet answers.
    pub answers: Option<Answer>,
    /// How long after its publication the broker sent this PUBLISH on, if the sink [needs](Needs::hops) that.
    pub forwarded_after: Option<Elapsed>,
}

impl<'a> Sent<'a> {
    /// PUBLISH's payload, if it is in a known format and the sink [needs](Needs::decoded) that.
    pub fn decoded(&self) -> Option<&'a Decoded> {
        self.payload?.decoded()
    }
}
