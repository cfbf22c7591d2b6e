//! Adds up the events of an analysis in every grouping that is wanted.

use std::borrow::Cow;
use std::io;

use super::omissions::{Coverage, Omissions};
use super::partition::Partition;
use super::table::{Overflow, RowId, Table, Tally};
use super::usage::{Counter, Usage};
use super::{Basis, Client, Counts, Key, Part, Projection, Row, Series, Share, Volume, client_key};
use crate::limits::report::{CLIENT_MEMORY, TOPIC_MEMORY};
use crate::model::{Elapsed, Side};
use crate::mqtt::PacketType;
use crate::sink::{End, Event, Sent, Session};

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
    /// The row of the latest PUBLISH.
    pub latest_topic: RowId,
    partition: Partition,
    types: [Volume; PacketType::ALL.len()],
    topics: Table<Volume, O>,
    unknown_topic: Volume,
    /// Named by a byte that tells an address from an id, and then its text.
    clients: Table<Usage, O>,
    client_name: Vec<u8>,
    slots: Vec<Slot>,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    usage: Usage,
    coverage: Coverage,
    /// The first topics that the client published, which aliases would go to.
    aliased: [RowId; ALIASES],
}

impl<O: Overflow> Meter<O> {
    pub fn new(scope: Scope) -> Self {
        Self {
            scope,
            series: Series::new(scope.interval),
            sessions: 0,
            total: Volume::default(),
            omissions: Omissions::default(),
            latest_topic: RowId::default(),
            partition: Partition::default(),
            types: Default::default(),
            topics: Table::new(TOPIC_MEMORY),
            unknown_topic: Volume::default(),
            clients: Table::new(CLIENT_MEMORY),
            client_name: Vec::new(),
            slots: Vec::new(),
        }
    }

    #[inline]
    pub fn event(&mut self, session: &Session, event: Event<'_>) {
        if session.slot >= self.slots.len() {
            self.slots.resize(session.slot + 1, Slot::default());
        }
        let Slot { usage, coverage, .. } = &mut self.slots[session.slot];
        match event {
            // A log and the relay have no IP bytes.
            Event::Opened if !session.provenance.shows_network() && self.total.both().ip == 0 => {
                self.scope.basis = Basis::Mqtt;
            }
            Event::Packet(sent) => self.packet(session.slot, sent),
            Event::Record(record) => usage.add_record(record),
            // Without keys, only the hang-up shows that a CONNACK was a refusal.
            Event::Ended(ending) if ending.inferred && ending.end == End::Refused => {
                usage[Counter::Accepted] = 0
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
                coverage.unread[sender] +=
                    i64::from(traffic.tcp_payload) - i64::from(traffic.retransmitted);
                usage.add(traffic.time, sender, counts);
                usage.add_overhead(part, headers);
                if part == Part::Headers {
                    usage.add_datagram(&traffic);
                }
            }
            Event::Overhead { sender, kind, bytes, .. } => {
                let part = Part::of_overhead(kind);
                self.partition.add(sender, part, bytes);
                usage.add_overhead(part, bytes);
                coverage.unread[sender] +=
                    i64::from(bytes) * if part == Part::Compression { 1 } else { -1 };
            }
            Event::Gap(_, gap) => self.omissions.add_gap(&gap, coverage, usage),
            Event::Released => self.release(session),
            _ => {}
        }
    }

    #[inline]
    fn packet(&mut self, slot: usize, sent: &Sent<'_>) {
        let (slot, packet, counts) =
            (&mut self.slots[slot], &sent.framed.packet, Counts::of_packet(sent));
        self.types[packet.kind as usize - 1][sent.sender] += counts;
        let divided = self.partition.add_packet(sent.sender, sent.framed, self.scope.basis);
        slot.coverage.unread[sent.sender] -= divided as i64;
        self.omissions.guessed_publishes += u64::from(sent.framed.version_guessed);
        self.series.add(sent.framed.origin.time, sent.sender, counts);
        slot.usage.add(sent.framed.origin.time, sent.sender, counts);
        slot.usage.add_packet(packet, counts);
        if packet.kind != PacketType::Publish || !self.scope.topics {
            return;
        }
        let Some(topic) = sent.topic else {
            self.unknown_topic[sent.sender] += counts;
            self.latest_topic = RowId::default();
            return;
        };
        let (id, volume) = self.topics.row(rolled_up(topic, self.scope.depth));
        volume[sent.sender] += counts;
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
            slot.usage[Counter::RepeatedTopicBytes] += topic.len().saturating_sub(price) as u64;
        }
    }

    fn release(&mut self, session: &Session) {
        let Slot { mut usage, coverage, .. } = std::mem::take(&mut self.slots[session.slot]);
        if usage.volume.is_empty() {
            return;
        }
        self.omissions.add_session(session, &coverage, &mut usage, &mut self.partition);
        self.sessions += 1;
        self.total.merge(&usage.volume);
        if self.scope.clients {
            usage[Counter::Sessions] = 1;
            usage[Counter::Online] = usage.active().0.unsigned_abs() / 1_000_000;
            let ping_period = session.ping_period.map_or(0, |it| it.as_seconds().round() as u64);
            usage.keep_alive = session.keep_alive.map_or(ping_period, u64::from);
            let key = client_key(session);
            self.client_name.clear();
            self.client_name.push(key.is_address().into());
            self.client_name.extend_from_slice(&key.text());
            self.clients.row(&self.client_name).1.merge(&usage);
        }
    }

    /// The first failure of a temporary file since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.series.check().and(self.topics.check()).and(self.clients.check())
    }

    /// The total of all sessions, live ones too.
    pub fn so_far(&self) -> Volume {
        let mut total = self.total;
        self.slots.iter().for_each(|slot| total.merge(&slot.usage.volume));
        total
    }

    /// What a session has sent so far. It is forgotten on release.
    pub fn volume_of(&self, session: &Session) -> Volume {
        self.slots.get(session.slot).map(|slot| slot.usage.volume).unwrap_or_default()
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

    /// Visits every topic, and keeps them.
    pub fn scan_topics(&mut self, mut visit: impl FnMut(Row<'_>)) -> io::Result<()> {
        self.unknown_topic_row().into_iter().for_each(&mut visit);
        self.topics.scan(|topic, volume| visit(topic_row(topic, volume)))
    }

    /// Visits every topic, and forgets them.
    pub fn drain_topics(
        &mut self,
        mut visit: impl FnMut(Row<'_>) -> io::Result<()>,
    ) -> io::Result<()> {
        self.unknown_topic_row().map_or(Ok(()), &mut visit)?;
        std::mem::replace(&mut self.topics, Table::new(TOPIC_MEMORY))
            .drain(|topic, volume| visit(topic_row(topic, volume)))
    }

    fn unknown_topic_row(&self) -> Option<Row<'static>> {
        (!self.unknown_topic.is_empty())
            .then_some(Row { key: Key::Topic(None), volume: self.unknown_topic })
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
        mut visit: impl FnMut(Client<'_>, &Usage) -> io::Result<()>,
    ) -> io::Result<()> {
        let span = self.series.span();
        self.slots = Vec::new();
        std::mem::replace(&mut self.clients, Table::new(CLIENT_MEMORY)).drain(|name, usage| {
            let client = Client {
                name: Cow::Borrowed(&name[1..]),
                is_address: name[0] != 0,
                sessions: usage[Counter::Sessions],
                projection: Projection::of(usage, &span),
            };
            visit(client, usage)
        })
    }
}

fn topic_row<'a>(topic: &'a [u8], volume: &Volume) -> Row<'a> {
    Row { key: Key::Topic(Some(Cow::Borrowed(topic))), volume: *volume }
}

/// The first levels of a topic.
#[inline]
pub(super) fn rolled_up(topic: &[u8], depth: Option<usize>) -> &[u8] {
    let end =
        depth.and_then(|levels| memchr::memchr_iter(b'/', topic).nth(levels.saturating_sub(1)));
    &topic[..end.unwrap_or(topic.len())]
}
