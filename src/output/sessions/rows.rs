//! A session in JSON and CSV.

use std::net::SocketAddr;

use super::encryption::TlsColumns;
use super::tally::Tally;
use crate::model::{Elapsed, Side, Time};
use crate::output::latency::LatencyColumns;
use crate::output::rows::{IfSome, List, Prefixed, row};
use crate::report::Latencies;
use crate::sink::{Ending, Session, TcpHealth};

row! {
    pub struct SessionRow<'a> {
        session: u64,
        client: SocketAddr,
        server: SocketAddr,
        client_id: Option<&'a [u8]>,
        version: Option<&'static str>,
        transport: &'static str,
        keep_alive: Option<u16>,
        start: Time,
        duration_ms: Option<Elapsed>,
        from_start: bool,
        packets: u64,
        mqtt_bytes: u64,
        ip_bytes: Option<u64>,
        end: &'static str,
        reason: &'a [u8],
        hung_up: Option<&'static str>,
        frames: List<u64>,
        inferred: bool,
        tunnel_to: IfSome<&'a String>,
        tls: IfSome<TlsColumns<'a>>,
        latency: LatencyColumns,
        client_tcp: Prefixed<TcpColumns>,
        server_tcp: Prefixed<TcpColumns>,
        user_name: Option<&'a [u8]>,
        display_filter: &'a [u8],
    }

    struct TcpColumns {
        rtt_ms: Option<Elapsed>,
        segments: u32,
        retransmissions: u32,
        window_shut_ms: Elapsed,
        probes: u32,
        ttl: Option<u8>,
    }
}

impl<'a> SessionRow<'a> {
    pub fn new(
        session: &'a Session,
        tally: &Tally,
        ending: &'a Ending,
        display_filter: &'a [u8],
    ) -> Self {
        Self {
            session: session.number,
            client: session.client,
            server: session.server,
            client_id: session.client_id.as_deref(),
            version: session.version.map(|version| version.name()),
            transport: session.transport(),
            keep_alive: session.keep_alive,
            start: session.started,
            duration_ms: session.started.known().map(|started| ending.time - started),
            from_start: session.from_start,
            packets: tally.packets,
            mqtt_bytes: tally.mqtt_bytes,
            ip_bytes: session.provenance.shows_network().then_some(tally.ip_bytes),
            end: ending.end.name(),
            reason: ending.reason.as_bytes(),
            hung_up: ending.hung_up.map(Side::name),
            frames: List(ending.frames.clone()),
            inferred: ending.inferred,
            tunnel_to: IfSome(
                session.wrapping.as_ref().and_then(|it| it.tunnel.as_ref()).map(|it| &it.target),
            ),
            tls: IfSome(TlsColumns::new(session)),
            latency: tally.latencies.as_deref().unwrap_or(&Latencies::default()).into(),
            client_tcp: Prefixed(ending.client_tcp.into()),
            server_tcp: Prefixed(ending.server_tcp.into()),
            user_name: session.user_name.as_deref(),
            display_filter,
        }
    }
}

impl From<TcpHealth> for TcpColumns {
    fn from(health: TcpHealth) -> Self {
        let TcpHealth { round_trip, segments, retransmissions, window_shut, probes, ttl } = health;
        Self {
            rtt_ms: round_trip,
            segments,
            retransmissions,
            window_shut_ms: window_shut,
            probes,
            ttl,
        }
    }
}
