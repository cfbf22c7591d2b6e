//! How a connection ended.

use super::arrivals::Rival;
use crate::connection::TcpHealth;
use crate::model::{Origin, Side, Time};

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
    /// What TCP showed of the client.
    pub client_tcp: TcpHealth,
    /// What TCP showed of the broker.
    pub server_tcp: TcpHealth,
    /// The frames that prove the verdict, in order.
    pub frames: Vec<u64>,
    /// The verdict rests on sizes and timing, and not on readable bytes.
    pub inferred: bool,
    /// The capture holds all that both sides sent since it began.
    pub is_complete: bool,
    /// It ended at once and without a packet, as when a balancer tests the port.
    pub is_health_check: bool,
    /// The connection that probably evicted it, where no client id can be read.
    pub(crate) rival: Option<Rival>,
    /// The CONNECT of a later connection from the same address, which has or probably has its client id.
    pub(crate) comeback: Option<Origin>,
}

impl Ending {
    /// Whether a client's connection ended, and not in good order.
    pub const fn is_drop(&self) -> bool {
        self.end.is_drop() && !self.is_health_check
    }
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
    /// A side's TCP stopped answering, and no other word fits.
    LinkLost,
    /// Something between the two ends reset it.
    ResetInTransit,
    /// TCP never came up.
    ConnectionFailed,
    /// Still up when the capture ended.
    Open,
}

impl End {
    /// Every verdict, in order.
    pub const ALL: [Self; 12] = [
        Self::Disconnect,
        Self::Refused,
        Self::Takeover,
        Self::KeepAliveTimeout,
        Self::ProtocolError,
        Self::ServerDisconnect,
        Self::ClientClosed,
        Self::ServerClosed,
        Self::LinkLost,
        Self::ResetInTransit,
        Self::ConnectionFailed,
        Self::Open,
    ];

    /// Whether the connection ended, and not in good order.
    pub const fn is_drop(self) -> bool {
        !matches!(self, Self::Disconnect | Self::Open)
    }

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
            Self::LinkLost => "link-lost",
            Self::ResetInTransit => "reset-in-transit",
            Self::ConnectionFailed => "connection-failed",
            Self::Open => "open",
        }
    }
}

/// An [`Ending`] before the hang-up is added to it.
pub(super) struct Verdict {
    pub end: End,
    pub reason: String,
    pub frames: Vec<u64>,
    pub inferred: bool,
}

impl Verdict {
    pub fn new(end: End, reason: impl Into<String>, frames: impl IntoIterator<Item = u64>) -> Self {
        Self { end, reason: reason.into(), frames: frames.into_iter().collect(), inferred: false }
    }
}
