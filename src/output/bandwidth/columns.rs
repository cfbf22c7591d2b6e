//! The columns of JSON and CSV. `docs/bandwidth.md` lists them.

use super::Grouping;
use super::table::Layout;
use crate::model::Side;
use crate::output::{Cell, RowFormat};
use crate::report::{Basis, Key, Row, Share};

/// Packets, payload, MQTT and IP bytes: both ways, up and down.
const MEASURES: [[&str; 4]; 3] = [
    ["packets", "payload_bytes", "mqtt_bytes", "ip_bytes"],
    ["up_packets", "up_payload_bytes", "up_mqtt_bytes", "up_ip_bytes"],
    ["down_packets", "down_payload_bytes", "down_mqtt_bytes", "down_ip_bytes"],
];

/// The columns after the measures, and how many of each way's measures there are.
fn shape(by: Grouping) -> (&'static [&'static str], usize) {
    match by {
        Grouping::Client => {
            (&["key_is_address", "sessions", "projected_day_bytes", "projected_month_bytes"], 4)
        }
        Grouping::Session => (&["client"], 4),
        Grouping::Time => (&["interval_ms"], 4),
        Grouping::Topic | Grouping::Type | Grouping::Part => (&[], 3),
    }
}

pub fn push_header(out: &mut Vec<u8>, format: RowFormat, layout: &Layout) {
    let (details, measures) = shape(layout.by);
    let names = MEASURES.iter().flat_map(|way| &way[..measures]).chain(details);
    format.header(out, ["key"].into_iter().chain(names.copied()));
}

pub fn push_row(out: &mut Vec<u8>, format: RowFormat, layout: &Layout, row: &Row<'_>) {
    let (names, measures) = shape(layout.by);
    let mut cells = [("key", Cell::Null); 17];
    let mut count = 1;
    for (way, counts) in
        MEASURES.iter().zip([row.volume.both(), row.volume[Side::Client], row.volume[Side::Server]])
    {
        let ip = (layout.basis == Basis::Ip).then_some(counts.ip);
        let values = [counts.packets.into(), counts.payload.into(), counts.mqtt.into(), ip.into()];
        for cell in way.iter().copied().zip(values).take(measures) {
            cells[count] = cell;
            count += 1;
        }
    }
    let only = |detail| [detail, Cell::Null, Cell::Null, Cell::Null];
    let (key, details) = match &row.key {
        Key::Client(client) => {
            let bytes = row.volume.both().bytes(layout.basis);
            let (day, month) = client.projection.map(|it| (it.day(bytes), it.month(bytes))).unzip();
            (
                Cell::Text(&client.name),
                [client.is_address.into(), client.sessions.into(), day.into(), month.into()],
            )
        }
        Key::Session { number, client } => (Cell::Count(*number), only(Cell::Text(client))),
        Key::Topic(topic) => (topic.as_deref().into(), only(Cell::Null)),
        Key::Type(kind) => (kind.name().into(), only(Cell::Null)),
        Key::Time(start) => (Cell::Time(*start), only(Cell::Signed(layout.step.0 / 1_000_000))),
    };
    cells[0].1 = key;
    format.row(out, cells[..count].iter().copied().chain(names.iter().copied().zip(details)));
}

/// Appends every part of the partition, under its header.
pub fn push_part_rows(out: &mut Vec<u8>, format: RowFormat, shares: &[Share]) {
    const NAMES: [&str; 4] = ["key", "bytes", "up_bytes", "down_bytes"];
    format.header(out, NAMES);
    for share in shares {
        let [up, down] = share.bytes.0.map(Cell::Signed);
        format.row(
            out,
            NAMES.into_iter().zip([share.part.names().0.into(), share.both().into(), up, down]),
        );
    }
}
