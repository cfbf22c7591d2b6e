//! Totals by device: by client id, or else by address, where connections that overlap are different devices.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;
use std::net::{IpAddr, SocketAddr};

use super::table::{Overflow, Table, Tally, push_word, take_word};
use super::usage::{Counter, Usage};
use super::{Client, ClientKey, Identity, Projection, Span, client_key};
use crate::limits::report::{CLIENT_MEMORY, PROJECTED_CLIENT};
use crate::model::{Elapsed, Side, TcpFlags, Time, digest};
use crate::sink::{End, Session, Traffic};

/// How long a silent client is taken to hold its connection, where its keep-alive is unknown or off.
const PATIENCE: Elapsed = Elapsed::seconds(300);

/// Until when a client is known to have held its connection.
///
/// A device that has lost one connection and made the next may still resend on the first, but says nothing new there.
#[derive(Clone, Copy, Default)]
pub(super) struct Presence {
    /// When it last sent new data.
    pub spoke: Option<Time>,
    /// Its first FIN.
    closed: Option<Time>,
    is_open: bool,
}

impl Presence {
    #[inline]
    pub fn add_datagram(&mut self, traffic: &Traffic) {
        if traffic.sender == Side::Client && self.closed.is_none() {
            if traffic.tcp_payload > traffic.retransmitted {
                self.spoke = Some(traffic.time);
            }
            if traffic.flags.has(TcpFlags::FIN) {
                self.closed = Some(traffic.time);
            }
        }
    }

    pub fn end(&mut self, end: End) {
        self.is_open = end == End::Open;
    }

    /// Nothing for an attempt to connect, which proves no further device.
    fn times(self, session: &Session, keep_alive: u64) -> Option<(Time, Time)> {
        let is_old = !session.from_start && session.client_id.is_none();
        let from = if is_old { Time(i64::MIN) } else { session.started };
        let silence = match keep_alive {
            _ if !self.is_open => Elapsed::ZERO,
            0 => PATIENCE,
            seconds => Elapsed::millis(1500 * seconds.cast_signed()),
        };
        (self.spoke.is_some() || (is_old && self.is_open))
            .then(|| (from, self.closed.or(self.spoke).unwrap_or(session.started) + silence))
    }
}

pub(super) struct Devices<O> {
    /// Named by an [`Identity`] in one byte, and then the text.
    table: Table<Usage, O>,
    name: Vec<u8>,
    /// The sessions without a client id, by address and then by number.
    unidentified: O,
}

/// A session without a client id.
struct Visit {
    client: SocketAddr,
    times: Option<(Time, Time)>,
    usage: Usage,
}

/// The fewest devices that explain the sessions of one address, each with the port of its first session.
///
/// They are ordered by when each is free to connect again, and then as they appeared.
#[derive(Default)]
struct Household(BTreeMap<(Time, usize), (u16, Usage)>);

impl<O: Overflow> Devices<O> {
    pub fn new() -> Self {
        Self { table: Table::new(CLIENT_MEMORY), name: Vec::new(), unidentified: O::default() }
    }

    pub fn add(&mut self, session: &Session, presence: Presence, usage: &Usage) {
        match client_key(session) {
            ClientKey::Id(id) => self.count(Identity::Id, &id, usage),
            ClientKey::Address(address) => {
                let key = digest(address) << 32 | u64::from(session.number as u32);
                let times = presence.times(session, usage.keep_alive);
                let visit = Visit { client: session.client, times, usage: *usage };
                self.unidentified.add(key, |out| visit.save(out));
            }
        }
    }

    fn count(&mut self, identity: Identity, name: &[u8], usage: &Usage) {
        self.name.clear();
        self.name.push(identity as u8);
        self.name.extend_from_slice(name);
        self.table.row(&self.name).1.merge(usage);
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.table.check().and(self.unidentified.check())
    }

    /// Gives each session without a client id to a device.
    fn identify(&mut self) -> io::Result<()> {
        // Those of the addresses that share one hash: nearly always one.
        let (mut households, mut hash) = (BTreeMap::<IpAddr, Household>::new(), 0);
        std::mem::take(&mut self.unidentified).drain(|key, record| {
            if std::mem::replace(&mut hash, key >> 32) != hash {
                self.count_households(&mut households);
            }
            let visit = Visit::load(record)?;
            households.entry(visit.client.ip()).or_default().add(&visit);
            Ok(())
        })?;
        self.count_households(&mut households);
        Ok(())
    }

    fn count_households(&mut self, households: &mut BTreeMap<IpAddr, Household>) {
        while let Some((address, Household(devices))) = households.pop_first() {
            let is_shared = devices.len() > 1;
            for (port, usage) in devices.into_values() {
                // Devices that connect briefly take turns, so one run of connections may be those of hundreds.
                let (sessions, online) = (usage[Counter::Sessions], usage[Counter::Online]);
                let is_brief = sessions > 1
                    && Elapsed::millis((online / sessions).cast_signed()) < PROJECTED_CLIENT;
                let (identity, name) = match (is_shared, is_brief) {
                    (true, true) => (Identity::Crowd, address.to_string()),
                    (true, false) => {
                        (Identity::SharedAddress, SocketAddr::new(address, port).to_string())
                    }
                    (false, _) => (Identity::Address, address.to_string()),
                };
                self.count(identity, name.as_bytes(), &usage);
            }
        }
    }

    /// Visits every device, and keeps them.
    pub fn scan(
        &mut self,
        span: &Span,
        mut visit: impl FnMut(Client<'_>, &Usage),
    ) -> io::Result<()> {
        self.identify()?;
        self.table.scan(|name, usage| visit(client(name, usage, span), usage))
    }

    /// Visits every device, and forgets them.
    pub fn drain(
        &mut self,
        span: &Span,
        mut visit: impl FnMut(Client<'_>, &Usage) -> io::Result<()>,
    ) -> io::Result<()> {
        self.identify()?;
        let table = std::mem::replace(&mut self.table, Table::new(CLIENT_MEMORY));
        table.drain(|name, usage| visit(client(name, usage, span), usage))
    }
}

fn client<'a>(name: &'a [u8], usage: &Usage, span: &Span) -> Client<'a> {
    let identity = Identity::ALL[usize::from(name[0])];
    Client {
        name: Cow::Borrowed(&name[1..]),
        identity,
        sessions: usage[Counter::Sessions],
        projection: Projection::of(usage, span).filter(|_| identity != Identity::Crowd),
    }
}

impl Household {
    /// The device that has been free the longest takes a session, which spreads them evenly.
    fn add(&mut self, visit: &Visit) {
        let is_free = |since: Time| visit.times.is_none_or(|(from, _)| since <= from);
        let next = self.0.len();
        let free = self.0.first_entry().filter(|first| is_free(first.key().0));
        let ((since, number), (port, mut usage)) = match free {
            Some(device) => device.remove_entry(),
            None => ((Time(i64::MIN), next), (visit.client.port(), Usage::default())),
        };
        usage.merge(&visit.usage);
        self.0.insert((visit.times.map_or(since, |(_, until)| until), number), (port, usage));
    }
}

impl Visit {
    fn save(&self, out: &mut Vec<u8>) {
        let (from, until) = self.times.unwrap_or_default();
        let words = [self.client.port().into(), self.times.is_some().into(), from.0, until.0];
        words.into_iter().for_each(|word: i64| push_word(out, word.cast_unsigned()));
        self.usage.save(out);
        match self.client.ip() {
            IpAddr::V4(address) => out.extend(address.octets()),
            IpAddr::V6(address) => out.extend(address.octets()),
        }
    }

    fn load(mut record: &[u8]) -> io::Result<Self> {
        let mut word = || take_word(&mut record).map(u64::cast_signed);
        let (port, has_times, times) = (word()?, word()? == 1, (Time(word()?), Time(word()?)));
        let usage = Usage::load(&mut record)?;
        let address = <[u8; 4]>::try_from(record).map(IpAddr::from);
        let address =
            address.or(<[u8; 16]>::try_from(record).map(IpAddr::from)).map_err(io::Error::other)?;
        Ok(Self {
            client: SocketAddr::new(address, port as u16),
            times: has_times.then_some(times),
            usage,
        })
    }
}
