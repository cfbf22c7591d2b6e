//! A session in JSON and CSV.

use super::Tally;
use crate::model::Side;
use crate::output::{Cell, RowFormat, latency};
use crate::session::{Ending, Session};

const COLUMNS: [&str; 21] = [
    "session",
    "client",
    "server",
    "client_id",
    "version",
    "transport",
    "keep_alive",
    "start",
    "duration_ms",
    "from_start",
    "packets",
    "mqtt_bytes",
    "ip_bytes",
    "end",
    "reason",
    "hung_up",
    "frames",
    "tls_version",
    "tls_cipher",
    "server_name",
    "decrypted",
];

pub fn push_header(out: &mut Vec<u8>, format: RowFormat) {
    format.header(out, COLUMNS.into_iter().chain(latency::columns()));
}

pub fn push_row(
    out: &mut Vec<u8>,
    format: RowFormat,
    session: &Session,
    tally: &Tally,
    ending: &Ending,
) {
    let tls = session.wrapping.as_ref().and_then(|layers| layers.tls.as_ref());
    let frames: Vec<_> = ending.frames.iter().map(|&frame| Cell::from(frame)).collect();
    let cells: [Cell<'_>; COLUMNS.len()] = [
        session.number.into(),
        session.client.into(),
        session.server.into(),
        session.client_id.as_deref().into(),
        session.version.map(|version| version.name()).into(),
        session.transport().into(),
        session.keep_alive.into(),
        session.started.into(),
        (ending.time - session.started).into(),
        session.from_start.into(),
        tally.packets.into(),
        tally.mqtt_bytes.into(),
        tally.ip_bytes.into(),
        ending.end.name().into(),
        (&ending.reason).into(),
        ending.hung_up.map(Side::name).into(),
        Cell::List(&frames),
        tls.and_then(|tls| tls.version).into(),
        tls.and_then(|tls| tls.cipher).into(),
        tls.and_then(|tls| tls.server_name.as_ref()).into(),
        tls.map(|tls| tls.decrypted).into(),
    ];
    // JSON leaves out what a session has none of, apart from what every session has.
    let optional = COLUMNS.into_iter().zip(cells).skip(17).chain(latency::cells(&tally.latencies));
    let optional =
        optional.filter(|(_, cell)| format == RowFormat::Csv || !matches!(cell, Cell::Null));
    format.row(out, COLUMNS.into_iter().zip(cells).take(17).chain(optional));
}
