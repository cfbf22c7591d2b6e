//! Changes in a connection's health, as the timeline shows them.

use std::fmt;

use super::{Elapsed, IcmpError};

/// A change in the health of one side.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TcpEvent {
    /// It sent a segment again.
    Retransmission {
        /// What the segment is.
        kind: SegmentKind,
        /// Its payload.
        size: u32,
    },
    /// Its receive window shut.
    WindowShut,
    /// Its receive window opened.
    WindowOpened {
        /// For how long it was shut.
        after: Elapsed,
    },
    /// An ICMP error came about one of its segments.
    Icmp(IcmpError),
}

/// Why a segment needs an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SegmentKind {
    /// It opens the connection.
    Syn,
    /// It has payload.
    Data,
    /// It only closes the connection.
    Fin,
    /// It asks whether the peer is still there, or whether its window has opened.
    Probe,
}

impl TcpEvent {
    /// The name in JSON and CSV.
    pub const fn name(&self) -> &'static str {
        match self {
            Self::Retransmission { .. } => "retransmission",
            Self::WindowShut => "window-shut",
            Self::WindowOpened { .. } => "window-opened",
            Self::Icmp(_) => "icmp",
        }
    }
}

impl fmt::Display for TcpEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Retransmission { kind, size } => match kind {
                SegmentKind::Syn => f.write_str("TCP sends SYN again"),
                SegmentKind::Fin => f.write_str("TCP sends FIN again"),
                SegmentKind::Data | SegmentKind::Probe => write!(f, "TCP sends {size} B again"),
            },
            Self::WindowShut => f.write_str("TCP's receive window shuts"),
            Self::WindowOpened { after } => write!(f, "TCP's receive window opens after {after}"),
            Self::Icmp(error) => write!(f, "{} answers with ICMP: {}", error.from, error.kind),
        }
    }
}
