//! What the analysis tells its listener.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::model::{Elapsed, Gap, Notice, Origin, Overhead, Side, TcpFlags, Time, Wrapping};
use crate::mqtt::{Framed, PacketType, Payloads, Version};
use crate::rules::Finding;

/// Listens to an analysis.
pub trait Sink {
    /// Is told the time of the capture's first frame, before anything else.
    fn begin(&mut self, _first: Time) {}

    /// Is told the times that a filter lets through. A session's opening and end come even from outside them.
    fn window(&mut self, _window: RangeInclusive<Time>) {}

    /// Takes one event. A session's first is [`Event::Opened`] and its last is [`Event::Released`].
    fn event(&mut self, session: &Session, event: Event<'_>);

    /// Hints that the session in this [slot](Session::slot) will soon have a packet, so its state may be loaded into the cache.
    fn prefetch(&self, _slot: usize) {}

    /// Is shown a packet that a filter leaves out, in case later ones depend on it.
    fn passed_over(&mut self, _sent: &Sent<'_>) {}

    /// Takes a finding. One that sums up several connections comes after the last of them was released.
    fn finding(&mut self, _session: &Session, _finding: &Finding) {}

    /// Is called between batches of frames, and every tenth of a second on a live source.
    ///
    /// This is where to flush, and to report a failed write: an error ends the analysis.
    fn pause(&mut self, _clock: Clock) -> std::io::Result<()> {
        Ok(())
    }

    /// The payloads that this sink reads.
    fn payloads(&self) -> Payloads {
        Payloads::Start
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
}

/// One TCP connection that carries MQTT, as far as it is known. Its text is captured, so untrusted.
#[derive(Clone, Debug)]
pub struct Session {
    /// From 1, in the order recognised.
    pub number: u64,
    /// A small index that no other session has until this one is released: a place for a sink's own state.
    pub slot: usize,
    /// The client, or the one that a PROXY header names.
    pub client: SocketAddr,
    /// The broker.
    pub server: SocketAddr,
    /// From CONNECT, where it may be empty; or as the broker assigned it.
    pub client_id: Option<Rc<[u8]>>,
    /// The client sent an empty id, and `client_id` is the broker's choice.
    pub id_was_assigned: bool,
    /// As CONNECT named it, or else as the packets suggest.
    pub version: Option<Version>,
    /// In seconds, as the broker overrode it or else as CONNECT asked.
    pub keep_alive: Option<u16>,
    /// The connection's first frame in the capture.
    pub first_frame: u64,
    /// That frame's time.
    pub started: Time,
    /// The capture holds the start of the conversation.
    pub from_start: bool,
    /// The layers around MQTT, if there are any.
    pub wrapping: Option<Box<Wrapping>>,
}

impl Session {
    /// A connection of which only the first frame is known.
    pub(crate) fn new(
        slot: usize,
        client: SocketAddr,
        server: SocketAddr,
        first_frame: u64,
        started: Time,
        from_start: bool,
    ) -> Self {
        Self {
            number: 0,
            slot,
            client,
            server,
            client_id: None,
            id_was_assigned: false,
            version: None,
            keep_alive: None,
            first_frame,
            started,
            from_start,
            wrapping: None,
        }
    }

    /// The client id, if the client chose one.
    pub(super) fn own_id(&self) -> Option<&Rc<[u8]>> {
        self.client_id.as_ref().filter(|id| !id.is_empty() && !self.id_was_assigned)
    }

    /// `tcp`, `tls`, `ws` or `wss`.
    pub fn transport(&self) -> &'static str {
        match self
            .wrapping
            .as_deref()
            .map(|layers| (layers.tls.is_some(), layers.websocket.is_some()))
        {
            None | Some((false, false)) => "tcp",
            Some((true, false)) => "tls",
            Some((false, true)) => "ws",
            Some((true, true)) => "wss",
        }
    }
}

/// Something that happened in a session.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The session exists. This waits for its first packet, so that it has a client id.
    Opened,
    /// An IP datagram.
    Traffic(Traffic),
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

/// One IP datagram of a session. A frame that was captured twice is told once.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    /// Who sent it.
    pub sender: Side,
    /// When.
    pub time: Time,
    /// Its TCP flags.
    pub flags: TcpFlags,
    /// Its length with the IP and TCP headers.
    pub ip_bytes: u32,
    /// The length of its TCP payload.
    pub tcp_payload: u32,
    /// How much of that payload the capture has shown before.
    pub retransmitted: u32,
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
    /// The request that this packet answers.
    pub answers: Option<Answer>,
}

/// How a packet relates to the one that it answers. Delays run from first byte to first byte.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// The type of the packet answered.
    pub request: PacketType,
    /// The time since that packet.
    pub delay: Elapsed,
    /// The exchange that this completes, and the time since its first packet.
    pub completes: Option<(Exchange, Elapsed)>,
}

/// A request with its answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exchange {
    /// CONNECT to CONNACK.
    Connect,
    /// SUBSCRIBE to SUBACK.
    Subscribe,
    /// PINGREQ to PINGRESP.
    Ping,
    /// PUBLISH to PUBACK.
    Qos1,
    /// PUBLISH to PUBCOMP.
    Qos2,
}

/// Why a connection ended.
#[derive(Clone, Debug)]
pub struct Ending {
    /// The verdict.
    pub end: End,
    /// One clause in plain words. It may quote the capture.
    pub reason: String,
    /// Who sent the first FIN or RST.
    pub hung_up: Option<Side>,
    /// When it ended; for an open connection, its last frame.
    pub time: Time,
    /// The frames that prove the verdict, in order.
    pub frames: Vec<u64>,
}

/// The verdicts on a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum End {
    /// The client sent DISCONNECT.
    Disconnect,
    /// CONNACK turned the client down.
    Refused,
    /// Another connection took the client id.
    Takeover,
    /// The server gave up on a silent client.
    KeepAliveTimeout,
    /// One side hung up over a malformed or forbidden packet.
    ProtocolError,
    /// The server sent DISCONNECT for another reason.
    ServerDisconnect,
    /// The client sent FIN or RST, with no MQTT reason.
    ClientClosed,
    /// The server sent FIN or RST, with no MQTT reason.
    ServerClosed,
    /// TCP never came up.
    ConnectionFailed,
    /// Still up when the capture ended.
    Open,
}

impl End {
    /// The name in every output.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Disconnect => "disconnect",
            Self::Refused => "refused",
            Self::Takeover => "takeover",
            Self::KeepAliveTimeout => "keep-alive-timeout",
            Self::ProtocolError => "protocol-error",
            Self::ServerDisconnect => "server-disconnect",
            Self::ClientClosed => "client-closed",
            Self::ServerClosed => "server-closed",
            Self::ConnectionFailed => "connection-failed",
            Self::Open => "open",
        }
    }
}
