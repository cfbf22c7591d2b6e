//! A session in JSON and CSV.

use std::net::SocketAddr;

use super::tally::Tally;
use crate::model::{Elapsed, Side, Time};
use crate::output::latency::LatencyColumns;
use crate::output::rows::{IfSome, List, row};
use crate::sink::{Ending, Session};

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
        duration_ms: Elapsed,
        from_start: bool,
        packets: u64,
        mqtt_bytes: u64,
        ip_bytes: u64,
        end: &'static str,
        reason: &'a [u8],
        hung_up: Option<&'static str>,
        frames: List<u64>,
        tls: IfSome<TlsColumns<'a>>,
        latency: LatencyColumns,
    }

    struct TlsColumns<'a> {
        tls_version: IfSome<&'static str>,
        tls_cipher: IfSome<&'static str>,
        server_name: IfSome<&'a String>,
        decrypted: bool,
    }
}

impl<'a> SessionRow<'a> {
    pub fn new(session: &'a Session, tally: &Tally, ending: &'a Ending) -> Self {
        let tls = session.wrapping.as_ref().and_then(|layers| layers.tls.as_ref());
        Self {
            session: session.number,
            client: session.client,
            server: session.server,
            client_id: session.client_id.as_deref(),
            version: session.version.map(|version| version.name()),
            transport: session.transport(),
            keep_alive: session.keep_alive,
            start: session.started,
            duration_ms: ending.time - session.started,
            from_start: session.from_start,
            packets: tally.packets,
            mqtt_bytes: tally.mqtt_bytes,
            ip_bytes: tally.ip_bytes,
            end: ending.end.name(),
            reason: ending.reason.as_bytes(),
            hung_up: ending.hung_up.map(Side::name),
            frames: List(ending.frames.clone()),
            tls: IfSome(tls.map(|tls| TlsColumns {
                tls_version: IfSome(tls.version),
                tls_cipher: IfSome(tls.cipher),
                server_name: IfSome(tls.server_name.as_ref()),
                decrypted: tls.decrypted,
            })),
            latency: (&tally.latencies).into(),
        }
    }
}
