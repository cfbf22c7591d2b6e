//! Adds up the events of an analysis in every grouping that is wanted.

use std::borrow::Cow;
use std::io;

use super::devices::{Devices, Presence};
use super::habits::Habits;
use super::listeners::Listeners;
use super::omissions::{Coverage, Omissions};
use super::partition::Partition;
use super::patterns::Parties;
use super::table::{Overflow, RowId, Table, Tally};
use super::usage::{Extent, Usage};
use super::{Basis, Client, Counts, Key, Part, Row, Series, Share, Tariff, Volume, client_key};
use crate::limits::report::TOPIC_MEMORY;
use crate::model::{Elapsed, Side, Time};
use crate::mqtt::PacketType;
use crate::sink::{
    Clock, End, Event, FilteredSink, InferredRecord, Likely, Needs, Sent, Session, Sink,
};

/// The aliases that a client is taken to get. Brokers commonly grant 8 or 10.
const ALIASES: usize = 8;

/// What to count, beyond the groupings that cost next to nothing.
#[derive(Clone, Copy, Debug)]
pub struct Scope {
    pub basis: Basis,
    pub clients: bool,
    pub topics: bool,
    /// Topics are cut to this many levels.
    pub depth: Option<usize>,
    /// The step of time, unless it is automatic.
    pub interval: Option<Elapsed>,
    pub tariff: Tariff,
}

/// The totals of an analysis.
pub struct Meter<O> {
    pub scope: Scope,
    pub series: Series<O>,
    /// Sessions that were released with something counted.
    pub sessions: u64,
    /// Their total.
    pub total: Volume,
    pub omissions: Omissions,
    pub listeners: Listeners,
    /// The row of the latest PUBLISH.
    pub latest_topic: RowId,
    partition: Partition,
    types: [Volume; PacketType::ALL.len()],
    topics: Table<TopicTotal, O>,
    unknown_topic: Volume,
    devices: Devices<O>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    volume: Volume,
    active: Extent,
    habits: Habits,
    coverage: Coverage,
    presence: Presence,
    /// Stands for its client.
    party: u32,
    /// The least and the most MQTT bytes that the client sent in TLS that no key opens.
    encrypted: [u64; 2],
    /// The first topics that the client published, which aliases would go to.
    aliased: [RowId; ALIASES],
}

#[derive(Clone, Copy, Default)]
struct TopicTotal {
    volume: Volume,
    parties: Parties,
}

impl Tally for TopicTotal {
    fn merge(&mut self, other: &Self) {
        self.volume.merge(&other.volume);
        self.parties.join(other.parties);
    }

    fn words(&mut self) -> impl Iterator<Item = &mut u64> {
        self.volume.words().chain(self.parties.0.iter_mut().map(|it| &mut it.0))
    }
}

impl Slot {
    #[inline]
    fn add(&mut self, time: Time, sender: Side, counts: Counts) {
        self.volume[sender] += counts;
        self.active.reach(time);
    }

    fn add_record(&mut self, record: &InferredRecord) {
        self.habits.add_record(record);
        if record.sender == Side::Client
            && (record.likely.packet().is_some() || record.likely == Likely::PacketStart)
        {
            self.encrypted[0] += u64::from(record.size.min);
            self.encrypted[1] += u64::from(record.size.max);
        }
    }
}

impl<O: Overflow> Meter<O> {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            series: Series::new(scope.interval),
            sessions: 0,
            total: Volume::default(),
            omissions: Omissions::default(),
            listeners: Listeners::default(),
            latest_topic: RowId::default(),
            partition: Partition::default(),
            types: Default::default(),
            topics: Table::new(TOPIC_MEMORY),
            unknown_topic: Volume::default(),
            devices: Devices::new(),
            slots: Vec::new(),
        }
    }

    #[inline]
    fn packet(&mut self, slot: usize, sent: &Sent<'_>) {
        let (slot, packet, mut counts) =
            (&mut self.slots[slot], &sent.framed.packet, Counts::of_packet(sent));
        if let Some(metering) = self.scope.tariff.meter() {
            counts.metered = metering.messages(sent);
        }
        self.types[packet.kind as usize - 1][sent.sender] += counts;
        let divided = self.partition.add_packet(sent.sender, sent.framed, self.scope.basis);
        slot.coverage.unread[sent.sender] -= divided as i64;
        self.omissions.guessed_publishes += u64::from(sent.framed.version_guessed);
        self.series.add(sent.framed.origin.time, sent.sender, counts);
        slot.add(sent.framed.origin.time, sent.sender, counts);
        slot.habits.add_packet(sent.sender, packet, counts.mqtt);
        if packet.kind != PacketType::Publish || !self.scope.topics {
            return;
        }
        let Some(topic) = sent.topic else {
            self.unknown_topic[sent.sender] += counts;
            self.latest_topic = RowId::default();
            return;
        };
        let (id, total) = self.topics.row(rolled_up(topic, self.scope.depth));
        total.volume[sent.sender] += counts;
        total.parties.insert(sent.sender, slot.party);
        self.latest_topic = id;

        // Under `--depth` a row holds many topics, so it cannot show that one was repeated.
        if sent.sender == Side::Client
            && packet.alias.is_none()
            && self.scope.depth.is_none()
            && let Some(alias) =
                slot.aliased.iter_mut().find(|it| **it == id || **it == RowId::default())
            && std::mem::replace(alias, id) == id
        {
            // An alias takes three bytes, and before MQTT 5 a property length is new too.
            let price = if packet.version.has_properties() { 3 } else { 4 };
            slot.habits.repeated_topic_bytes += topic.len().saturating_sub(price) as u64;
        }
    }

    fn release(&mut self, session: &Session) {
        let slot = std::mem::take(&mut self.slots[session.slot]);
        if slot.volume.is_empty() {
            return;
        }
        let ping_period = session.ping_period.map_or(0, |it| it.as_seconds().round() as u64);
        let keep_alive = session.keep_alive.map_or(ping_period, u64::from);
        let mut usage = Usage::of_session(slot.volume, slot.active, keep_alive);
        let datagrams = slot.habits.settle(&mut usage);
        self.omissions.add_session(
            session,
            &slot.coverage,
            datagrams,
            &mut usage,
            &mut self.partition,
        );
        self.sessions += 1;
        self.total.merge(&slot.volume);
        let [least, most] = slot.encrypted.map(|bytes| bytes + slot.volume[Side::Client].mqtt);
        self.listeners.add(session, &slot.volume, least..=most, slot.presence.spoke);
        if self.scope.clients {
            self.devices.add(session, slot.presence, &usage);
        }
    }

    /// The first failure of a temporary file since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.series.check().and(self.topics.check()).and(self.devices.check())
    }

    /// The total of all sessions, live ones too.
    pub fn so_far(&self) -> Volume {
        let mut total = self.total;
        self.slots.iter().for_each(|slot| total.merge(&slot.volume));
        total
    }

    /// What a session has sent so far. It is forgotten on release.
    pub fn volume_of(&self, session: &Session) -> Volume {
        self.slots.get(session.slot).map(|slot| slot.volume).unwrap_or_default()
    }

    /// The topic of a row, unless it has left memory.
    pub fn topic(&self, id: RowId) -> Option<&[u8]> {
        self.topics.name(id)
    }

    pub fn shares(&self) -> [Share; Part::ALL.len()] {
        self.partition.shares(&self.total, self.scope.basis)
    }

    pub fn unknown_bytes(&self) -> u64 {
        self.shares()[Part::Unknown as usize].both().unsigned_abs()
    }

    pub fn type_rows(&self) -> impl Iterator<Item = Row<'static>> + use<O> {
        let rows = PacketType::ALL.into_iter().zip(self.types);
        rows.map(|(kind, volume)| Row { key: Key::Type(kind), volume })
            .filter(|row| !row.volume.is_empty())
    }

    /// Visits every topic with the clients that use it, and keeps them.
    pub fn scan_topics(&mut self, mut visit: impl FnMut(Row<'_>, Parties)) -> io::Result<()> {
        self.unknown_topic_row().into_iter().for_each(|row| visit(row, Parties::default()));
        self.topics.scan(|topic, total| visit(topic_row(topic, total), total.parties))
    }

    /// The same, and forgets them.
    pub fn drain_topics(
        &mut self,
        mut visit: impl FnMut(Row<'_>, Parties) -> io::Result<()>,
    ) -> io::Result<()> {
        self.unknown_topic_row().map_or(Ok(()), |row| visit(row, Parties::default()))?;
        std::mem::replace(&mut self.topics, Table::new(TOPIC_MEMORY))
            .drain(|topic, total| visit(topic_row(topic, total), total.parties))
    }

    fn unknown_topic_row(&self) -> Option<Row<'static>> {
        (!self.unknown_topic.is_empty())
            .then_some(Row { key: Key::Topic(None), volume: self.unknown_topic })
    }

    /// Visits every client, and keeps them.
    pub(super) fn scan_clients(
        &mut self,
        mut visit: impl FnMut(Client<'_>, &Volume),
    ) -> io::Result<()> {
        self.devices.scan(&self.series.span(), |client, usage| visit(client, &usage.volume))
    }

    /// Visits every client, and forgets them.
    pub fn drain_clients(
        &mut self,
        mut visit: impl FnMut(Row<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.drain_usage(|client, usage| {
            visit(Row { key: Key::Client(client), volume: usage.volume })
        })
    }

    pub(super) fn drain_usage(
        &mut self,
        visit: impl FnMut(Client<'_>, &Usage) -> io::Result<()>,
    ) -> io::Result<()> {
        self.slots = Vec::new();
        self.devices.drain(&self.series.span(), visit)
    }
}

impl<O: Overflow> Sink for Meter<O> {
    #[inline]
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if session.slot >= self.slots.len() {
            self.slots.resize(session.slot + 1, Slot::default());
        }
        let slot = &mut self.slots[session.slot];
        match event {
            Event::Opened => {
                slot.party = client_key(session).party();
                self.listeners.open(session);
                // A log and the relay have no IP bytes.
                if !session.provenance.shows_network() && self.total.both().ip == 0 {
                    self.scope.basis = Basis::Mqtt;
                }
            }
            Event::Packet(sent) => self.packet(session.slot, sent),
            Event::Record(record) => slot.add_record(record),
            Event::Ended(ending) => {
                slot.presence.end(ending.end);
                if ending.inferred && ending.end == End::Refused {
                    slot.habits.refuse();
                }
            }
            Event::Traffic(traffic) => {
                let (sender, counts) = (traffic.sender, Counts::of_datagram(&traffic));
                let (part, headers) = (
                    Part::of_headers(&traffic),
                    traffic.ip_bytes.saturating_sub(traffic.tcp_payload),
                );
                self.series.add(traffic.time, sender, counts);
                self.partition.add(sender, part, headers);
                self.partition.add(sender, Part::Retransmissions, traffic.retransmitted);
                slot.coverage.unread[sender] +=
                    i64::from(traffic.tcp_payload) - i64::from(traffic.retransmitted);
                slot.add(traffic.time, sender, counts);
                slot.habits.add_datagram(&traffic, part, headers);
                slot.presence.add_datagram(&traffic);
            }
            Event::Overhead { sender, kind, bytes, .. } => {
                let part = Part::of_overhead(kind);
                self.partition.add(sender, part, bytes);
                slot.habits.add_overhead(sender, part, bytes);
                slot.coverage.unread[sender] +=
                    i64::from(bytes) * if part == Part::Compression { 1 } else { -1 };
            }
            Event::Gap(_, gap) => self.omissions.add_gap(&gap, &mut slot.coverage),
            Event::Released => self.release(session),
            _ => {}
        }
    }

    fn pause(&mut self, _: Clock) -> io::Result<()> {
        self.check()
    }

    fn needs(&self) -> Needs {
        Needs::TOTALS
    }
}

impl<O: Overflow> FilteredSink for Meter<O> {}

fn topic_row<'a>(topic: &'a [u8], total: &TopicTotal) -> Row<'a> {
    Row { key: Key::Topic(Some(Cow::Borrowed(topic))), volume: total.volume }
}

/// The first levels of a topic.
#[inline]
pub(super) fn rolled_up(topic: &[u8], depth: Option<usize>) -> &[u8] {
    let end =
        depth.and_then(|levels| memchr::memchr_iter(b'/', topic).nth(levels.saturating_sub(1)));
    &topic[..end.unwrap_or(topic.len())]
}
