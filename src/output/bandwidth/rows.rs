//! The rows of JSON and CSV. `docs/bandwidth.md` describes them.

use super::request::Grouping;
use super::table::Layout;
use crate::model::{Side, Time};
use crate::output::rows::{Prefixed, RowFormat, row};
use crate::report::{Basis, Counts, Key, Row, Share, Volume};

row! {
    struct MqttMeasures {
        packets: u64,
        payload_bytes: u64,
        mqtt_bytes: u64,
    }

    struct IpMeasures {
        mqtt: MqttMeasures,
        /// Absent where a filter passes packets without their datagrams.
        ip_bytes: Option<u64>,
    }

    struct Directions<M> {
        both: M,
        up: Prefixed<M>,
        down: Prefixed<M>,
    }

    struct ClientRow<'a> {
        key: &'a [u8],
        totals: Directions<IpMeasures>,
        key_is_address: bool,
        sessions: u64,
        projected_day_bytes: Option<u64>,
        projected_month_bytes: Option<u64>,
    }

    struct SessionRow<'a> {
        key: u64,
        totals: Directions<IpMeasures>,
        client: &'a [u8],
    }

    struct TimeRow {
        key: Time,
        totals: Directions<IpMeasures>,
        interval_ms: i64,
    }

    /// A topic, or a type of packet.
    struct NameRow<'a> {
        key: Option<&'a [u8]>,
        totals: Directions<MqttMeasures>,
    }

    struct PartRow {
        key: &'static str,
        bytes: i64,
        up_bytes: i64,
        down_bytes: i64,
    }
}

impl<M> Directions<M> {
    fn of(volume: &Volume, measures: impl Fn(Counts) -> M) -> Self {
        let [up, down] = Side::BOTH.map(|side| Prefixed(measures(volume[side])));
        Self { both: measures(volume.both()), up, down }
    }
}

fn mqtt_measures(counts: Counts) -> MqttMeasures {
    MqttMeasures { packets: counts.packets, payload_bytes: counts.payload, mqtt_bytes: counts.mqtt }
}

pub fn push_header(out: &mut Vec<u8>, format: RowFormat, by: Grouping) {
    match by {
        Grouping::Client => format.push_header::<ClientRow<'_>>(out),
        Grouping::Session => format.push_header::<SessionRow<'_>>(out),
        Grouping::Time => format.push_header::<TimeRow>(out),
        Grouping::Topic | Grouping::Type => format.push_header::<NameRow<'_>>(out),
        Grouping::Part => format.push_header::<PartRow>(out),
    }
}

pub fn push_row(out: &mut Vec<u8>, format: RowFormat, layout: &Layout, row: &Row<'_>) {
    let totals = Directions::of(&row.volume, |counts| IpMeasures {
        mqtt: mqtt_measures(counts),
        ip_bytes: (layout.basis == Basis::Ip).then_some(counts.ip),
    });
    let named = |key| NameRow { key, totals: Directions::of(&row.volume, mqtt_measures) };
    match &row.key {
        Key::Client(client) => {
            let bytes = row.volume.both().bytes(layout.basis);
            let row = ClientRow {
                key: &client.name,
                totals,
                key_is_address: client.is_address,
                sessions: client.sessions,
                projected_day_bytes: client.projection.map(|it| it.day(bytes)),
                projected_month_bytes: client.projection.map(|it| it.month(bytes)),
            };
            format.push(out, &row);
        }
        Key::Session { number, client } => {
            format.push(out, &SessionRow { key: *number, totals, client });
        }
        Key::Time(start) => {
            format.push(
                out,
                &TimeRow { key: *start, totals, interval_ms: layout.step.0 / 1_000_000 },
            );
        }
        Key::Topic(topic) => format.push(out, &named(topic.as_deref())),
        Key::Type(kind) => format.push(out, &named(Some(kind.name().as_bytes()))),
    }
}

/// Appends every part of the partition, under its header.
pub fn push_part_rows(out: &mut Vec<u8>, format: RowFormat, shares: &[Share]) {
    push_header(out, format, Grouping::Part);
    for share in shares {
        let [up_bytes, down_bytes] = share.bytes.0;
        let key = share.part.names().0;
        format.push(out, &PartRow { key, bytes: share.both(), up_bytes, down_bytes });
    }
}
