//! The rows of JSON and CSV. `docs/bandwidth.md` describes them.

use super::request::Grouping;
use super::table::Layout;
use crate::model::{Side, Time};
use crate::output::rows::{IfSome, Json, List, Prefixed, RowFormat, row};
use crate::report::{
    Basis, Charge, Counts, Identity, Key, Overview, Projection, Row, Share, Volume,
};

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

    /// Each is there only under a tariff that gives it.
    struct Billed {
        metered_messages: IfSome<u64>,
        cost: IfSome<Json<f64>>,
    }

    struct Month {
        projected_month_messages: IfSome<Option<u64>>,
        projected_month_cost: IfSome<Option<Json<f64>>>,
    }

    struct ClientRow<'a> {
        key: &'a [u8],
        totals: Directions<IpMeasures>,
        key_is_address: bool,
        sessions: u64,
        projected_day_bytes: Option<u64>,
        projected_month_bytes: Option<u64>,
        shares_address: bool,
        billed: Billed,
        month: Month,
    }

    struct SessionRow<'a> {
        key: u64,
        totals: Directions<IpMeasures>,
        client: &'a [u8],
        billed: Billed,
    }

    struct TimeRow {
        key: Time,
        totals: Directions<IpMeasures>,
        interval_ms: Option<i64>,
        billed: Billed,
    }

    /// A topic, or a type of packet.
    struct NameRow<'a> {
        key: Option<&'a [u8]>,
        totals: Directions<MqttMeasures>,
        billed: Billed,
    }

    struct PatternRow<'a> {
        named: NameRow<'a>,
        topics: Option<u64>,
    }

    struct ListenerRow<'a> {
        key: &'a [u8],
        totals: Directions<IpMeasures>,
        sessions: u64,
        repeats: Option<&'a [u8]>,
        billed: Billed,
    }

    struct Spent {
        bytes: u64,
        projected_month_bytes: Option<u64>,
        billed: Billed,
        month: Month,
    }

    struct FleetRow<'a> {
        key: &'static str,
        totals: Directions<IpMeasures>,
        devices: u64,
        all: Spent,
        median: IfSome<Prefixed<Spent>>,
        p95: IfSome<Prefixed<Spent>>,
        outliers: u64,
        outlier_above_bytes: Option<u64>,
        top_outliers: List<&'a [u8]>,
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

impl Billed {
    fn of(charge: Charge) -> Self {
        Self {
            metered_messages: IfSome(charge.messages.map(|it| it as u64)),
            cost: IfSome(charge.cost.map(cost)),
        }
    }
}

impl Month {
    fn of(charge: Charge, projection: Option<Projection>) -> Self {
        let month = |amount: f64| projection.map(|it| amount * it.factor(Projection::MONTH));
        Self {
            projected_month_messages: IfSome(
                charge.messages.map(|it| month(it).map(|it| it.round() as u64)),
            ),
            projected_month_cost: IfSome(charge.cost.map(|it| month(it).map(cost))),
        }
    }
}

impl Spent {
    fn of(charge: Charge, projection: Option<Projection>) -> Self {
        let bytes = charge.bytes as u64;
        let projected_month_bytes = projection.map(|it| it.month(bytes));
        Self {
            bytes,
            projected_month_bytes,
            billed: Billed::of(charge),
            month: Month::of(charge, projection),
        }
    }
}

/// Without the last digits, which are the noise of binary fractions.
fn cost(amount: f64) -> Json<f64> {
    Json((amount * 1e12).round() / 1e12)
}

fn ip_measures(volume: &Volume, basis: Basis) -> Directions<IpMeasures> {
    Directions::of(volume, |counts| IpMeasures {
        mqtt: mqtt_measures(counts),
        ip_bytes: (basis == Basis::Ip).then_some(counts.ip),
    })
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
        Grouping::Pattern => format.push_header::<PatternRow<'_>>(out),
        Grouping::Listener => format.push_header::<ListenerRow<'_>>(out),
        Grouping::Fleet => format.push_header::<FleetRow<'_>>(out),
        Grouping::Part => format.push_header::<PartRow>(out),
    }
}

pub fn push_row(out: &mut Vec<u8>, format: RowFormat, layout: &Layout, row: &Row<'_>) {
    let totals = ip_measures(&row.volume, layout.basis);
    let charge = layout.tariff.charge(row.volume.both(), layout.basis);
    let billed = Billed::of(charge);
    let named =
        |key, billed| NameRow { key, totals: Directions::of(&row.volume, mqtt_measures), billed };
    match &row.key {
        Key::Client(client) => {
            let bytes = row.volume.both().bytes(layout.basis);
            let row = ClientRow {
                key: &client.name,
                totals,
                key_is_address: client.identity != Identity::Id,
                sessions: client.sessions,
                projected_day_bytes: client.projection.map(|it| it.day(bytes)),
                projected_month_bytes: client.projection.map(|it| it.month(bytes)),
                shares_address: client.identity.is_shared(),
                billed,
                month: Month::of(charge, client.projection),
            };
            format.push(out, &row);
        }
        Key::Session { number, client } => {
            format.push(out, &SessionRow { key: *number, totals, client, billed });
        }
        Key::Time(start) => {
            let interval_ms = start.known().map(|_| layout.step.0 / 1_000_000);
            format.push(out, &TimeRow { key: *start, totals, interval_ms, billed });
        }
        Key::Topic(None) if layout.by == Grouping::Pattern => {
            format.push(out, &PatternRow { named: named(None, billed), topics: None })
        }
        Key::Pattern { filter, topics } => format
            .push(out, &PatternRow { named: named(Some(filter), billed), topics: Some(*topics) }),
        Key::Listener { address, sessions, repeats } => {
            let (sessions, repeats) = (*sessions, repeats.as_deref());
            format.push(out, &ListenerRow { key: address, totals, sessions, repeats, billed });
        }
        Key::Topic(topic) => format.push(out, &named(topic.as_deref(), billed)),
        Key::Type(kind) => format.push(out, &named(Some(kind.name().as_bytes()), billed)),
    }
}

/// Appends the one row of `--by fleet` under its header, unless there was no traffic.
pub fn push_fleet_row(out: &mut Vec<u8>, format: RowFormat, overview: &Overview) {
    let (bill, typical) = (&overview.bill, &overview.bill.typical);
    push_header(out, format, Grouping::Fleet);
    let spent = |charge| {
        IfSome((typical.devices > 0).then(|| Prefixed(Spent::of(charge, typical.projection))))
    };
    let row = FleetRow {
        key: "fleet",
        totals: ip_measures(&overview.total, overview.basis),
        devices: bill.devices,
        all: Spent::of(bill.total, bill.projection),
        median: spent(typical.median),
        p95: spent(typical.p95),
        outliers: bill.outliers.count(),
        outlier_above_bytes: bill.outlier_bytes.map(|bytes| bytes as u64),
        top_outliers: bill.outliers.rows.iter().map(|row| row.key.text()).collect(),
    };
    if !overview.total.is_empty() {
        format.push(out, &row);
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
