//! One row of a grouping.

use std::borrow::Cow;
use std::cmp::{Ordering, Reverse};
use std::io;

use super::table::{push_word, take_word};
use super::{Basis, Projection, Tally, Volume};
use crate::model::Time;
use crate::mqtt::PacketType;

/// Totals, and what they are the totals of.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    pub key: Key<'a>,
    pub volume: Volume,
}

/// What a row is about. Text in it is captured, so untrusted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key<'a> {
    Client(Client<'a>),
    /// `client` is its client id, or else its address.
    Session {
        number: u64,
        client: Cow<'a, [u8]>,
    },
    /// Absent where the capture does not tell.
    Topic(Option<Cow<'a, [u8]>>),
    /// A topic filter, and how many topics it stands for.
    Pattern {
        filter: Cow<'a, [u8]>,
        topics: u64,
    },
    /// `repeats` is the listener whose sessions go on to this one.
    Listener {
        address: Cow<'a, [u8]>,
        sessions: u64,
        repeats: Option<Cow<'a, [u8]>>,
    },
    Type(PacketType),
    /// The start of an interval.
    Time(Time),
}

/// A client across its sessions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Client<'a> {
    pub name: Cow<'a, [u8]>,
    pub identity: Identity,
    pub sessions: u64,
    pub projection: Option<Projection>,
}

/// What the name of a client is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    Id,
    /// It has no id of its own.
    Address,
    /// Nor has it an address of its own, so the name also has the port of its first connection.
    SharedAddress,
    /// It is an address, and stands for any number of devices whose connections are too brief to tell them apart.
    Crowd,
}

impl Identity {
    pub(super) const ALL: [Self; 4] = [Self::Id, Self::Address, Self::SharedAddress, Self::Crowd];

    /// Whether several devices have its address, so that it is a guess which connections belong together.
    pub fn is_shared(self) -> bool {
        matches!(self, Self::SharedAddress | Self::Crowd)
    }
}

/// The order of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The most first.
    Bytes(Basis),
    Packets,
    Payload,
    /// By name, number or time.
    Key,
}

impl Order {
    /// What rows are ranked by before their keys.
    pub fn weight(self, volume: &Volume) -> u64 {
        match self {
            Self::Bytes(basis) => volume.both().bytes(basis),
            Self::Packets => volume.both().packets,
            Self::Payload => volume.both().payload,
            Self::Key => 0,
        }
    }

    pub fn compare(self, first: &Row<'_>, second: &Row<'_>) -> Ordering {
        let rank = |row: &Row<'_>| Reverse(self.weight(&row.volume));
        rank(first).cmp(&rank(second)).then_with(|| first.key.cmp(&second.key))
    }
}

impl Key<'_> {
    /// The captured text in it.
    pub fn text(&self) -> &[u8] {
        match self {
            Self::Client(Client { name: text, .. })
            | Self::Session { client: text, .. }
            | Self::Pattern { filter: text, .. }
            | Self::Listener { address: text, .. }
            | Self::Topic(Some(text)) => text,
            _ => &[],
        }
    }
}

impl<'a> Row<'a> {
    /// Appends the row in a tenth of the bytes that JSON takes, to wait in a temporary file.
    pub fn save(&self, out: &mut Vec<u8>) {
        let words = match &self.key {
            Key::Client(client) => [
                client.identity as u64,
                client.sessions,
                client.projection.map_or(0, |it| it.captured_millis),
            ],
            Key::Session { number, .. } => [4, *number, 0],
            Key::Topic(topic) => [5, topic.is_some().into(), 0],
            Key::Type(kind) => [6, *kind as u64, 0],
            Key::Pattern { topics, .. } => [7, *topics, 0],
            Key::Listener { address, sessions, .. } => [8, *sessions, address.len() as u64],
            Key::Time(time) => [9, time.0.cast_unsigned(), 0],
        };
        words.into_iter().for_each(|word| push_word(out, word));
        self.volume.save(out);
        out.extend_from_slice(self.key.text());
        if let Key::Listener { repeats: Some(front), .. } = &self.key {
            out.extend_from_slice(front);
        }
    }

    /// Reads what [`Row::save`] wrote.
    pub fn load(mut bytes: &'a [u8]) -> io::Result<Self> {
        let (kind, number, more) =
            (take_word(&mut bytes)?, take_word(&mut bytes)?, take_word(&mut bytes)?);
        let volume = Volume::load(&mut bytes)?;
        let text = Cow::Borrowed(bytes);
        let key = match kind {
            0..=3 => {
                let projection = (more > 0).then_some(Projection { captured_millis: more });
                Key::Client(Client {
                    name: text,
                    identity: Identity::ALL[kind as usize],
                    sessions: number,
                    projection,
                })
            }
            4 => Key::Session { number, client: text },
            5 => Key::Topic((number == 1).then_some(text)),
            6 => Key::Type(PacketType::of((number as u8) << 4).ok_or(io::ErrorKind::InvalidData)?),
            7 => Key::Pattern { filter: text, topics: number },
            8 => {
                let (address, front) =
                    bytes.split_at_checked(more as usize).ok_or(io::ErrorKind::InvalidData)?;
                let repeats = (!front.is_empty()).then_some(front.into());
                Key::Listener { address: address.into(), sessions: number, repeats }
            }
            _ => Key::Time(Time(number.cast_signed())),
        };
        Ok(Self { key, volume })
    }

    pub fn into_owned(self) -> Row<'static> {
        let key = match self.key {
            Key::Client(client) => Key::Client(client.into_owned()),
            Key::Session { number, client } => Key::Session { number, client: owned(client) },
            Key::Topic(topic) => Key::Topic(topic.map(owned)),
            Key::Pattern { filter, topics } => Key::Pattern { filter: owned(filter), topics },
            Key::Listener { address, sessions, repeats } => {
                Key::Listener { address: owned(address), sessions, repeats: repeats.map(owned) }
            }
            Key::Type(kind) => Key::Type(kind),
            Key::Time(time) => Key::Time(time),
        };
        Row { key, volume: self.volume }
    }
}

impl Client<'_> {
    pub fn into_owned(self) -> Client<'static> {
        Client { name: owned(self.name), ..self }
    }
}

fn owned(text: Cow<'_, [u8]>) -> Cow<'static, [u8]> {
    Cow::Owned(text.into_owned())
}
