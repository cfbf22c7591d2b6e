//! Who talks to whom on a connection, and the datagrams that they send.

use std::net::SocketAddr;
use std::rc::Rc;

use crate::model::{Elapsed, Origin, Provenance, Side, TcpFlags, Time, Tls, Wrapping};
use crate::mqtt::Version;

/// One TCP connection that carries MQTT, as far as it is known. Its text is captured, so untrusted.
#[derive(Clone, Debug)]
pub struct Session {
    /// From 1, in the order recognised.
    pub number: u64,
    /// A small index that no other session has until this one is released: a place for a sink's own state.
    pub slot: usize,
    /// The client, or the one that a PROXY header names.
    pub client: SocketAddr,
    /// The proxy whose header names the client. The frames carry its address.
    pub proxy: Option<Box<SocketAddr>>,
    /// The broker.
    pub server: SocketAddr,
    /// From CONNECT, where it may be empty; or as the broker assigned it.
    pub client_id: Option<Rc<[u8]>>,
    /// The client sent an empty id, and `client_id` is the broker's choice.
    pub id_was_assigned: bool,
    /// From CONNECT, masked where it may be a secret.
    pub user_name: Option<Rc<[u8]>>,
    /// As CONNECT named it, or else as the packets suggest.
    pub version: Option<Version>,
    /// In seconds, as the broker overrode it or else as CONNECT asked.
    pub keep_alive: Option<u16>,
    /// In TLS that no key opens, the shortest time between two records that were probably pings.
    pub ping_period: Option<Elapsed>,
    /// The connection's first frame in the capture.
    pub first_frame: u64,
    /// That frame's time.
    pub started: Time,
    /// The capture holds the start of the connection.
    pub from_start: bool,
    /// Whether its frames were captured or made up.
    pub provenance: Provenance,
    /// The layers around MQTT, if there are any.
    pub wrapping: Option<Box<Wrapping>>,
    /// The length of its datagrams so far.
    pub(crate) ip_bytes: u64,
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
            proxy: None,
            server,
            client_id: None,
            id_was_assigned: false,
            user_name: None,
            version: None,
            keep_alive: None,
            ping_period: None,
            first_frame,
            started,
            from_start,
            provenance: Provenance::Captured,
            wrapping: None,
            ip_bytes: 0,
        }
    }

    /// The client id, if the client chose one.
    pub(crate) fn own_id(&self) -> Option<&Rc<[u8]>> {
        self.client_id.as_ref().filter(|id| !id.is_empty() && !self.id_was_assigned)
    }

    /// What to call the client: its id, or else the common name in its certificate.
    pub fn client_name(&self) -> Option<&[u8]> {
        let id = self.client_id.as_deref().filter(|id| !id.is_empty());
        id.or_else(|| {
            Some(self.tls()?.client_certificates.first()?.common_name.as_ref()?.as_bytes())
        })
    }

    pub(crate) fn address(&self, side: Side) -> SocketAddr {
        if side == Side::Client { self.client } else { self.server }
    }

    /// The keep-alive period, unless it is off or unknown.
    pub(crate) fn keep_alive_period(&self) -> Option<Elapsed> {
        let seconds = self.keep_alive.filter(|&seconds| seconds > 0)?;
        Some(Elapsed::seconds(seconds.into()))
    }

    /// The TLS layer, if there is one.
    pub(crate) fn tls(&self) -> Option<&Tls> {
        self.wrapping.as_ref()?.tls.as_ref()
    }

    /// Its first frame.
    pub(crate) fn start(&self) -> Origin {
        Origin { frame: self.first_frame, time: self.started, ..Origin::default() }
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
