//! How sessions are to be listed.

use std::net::IpAddr;

use super::tally::Tally;
use crate::output::units::place;
use crate::report::{client_key, subnet_of};
use crate::sink::{End, Ending, Session};

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub sort: Option<Sort>,
    pub by: Option<Grouping>,
    /// Text shows each session's display filter.
    pub display_filters: bool,
    /// Only sessions that end so, for a source that cannot be read ahead. Empty allows all.
    pub ends: Vec<End>,
}

/// Names go upwards, and amounts downwards.
#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Sort {
    Began,
    Ended,
    Lasted,
    Client,
    Address,
    User,
    Packets,
    Bytes,
    End,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Grouping {
    Client,
    Address,
    Subnet,
    User,
    Broker,
    End,
}

/// A name, a rank and the session's number, compared in that order.
pub type RowKey = (Box<[u8]>, (u64, u64));

impl Request {
    pub fn key(&self, session: &Session, tally: &Tally, ending: &Ending) -> RowKey {
        let upwards = |nanos: i64| nanos.abs_diff(i64::MIN);
        let name = |by: Grouping| (by.name(session, ending.end), 0);
        let rank = |rank| (Box::default(), rank);
        let (name, rank) = match self.sort {
            None => rank(0),
            Some(Sort::Began) => rank(upwards(session.started.0)),
            Some(Sort::Ended) => rank(upwards(ending.time.0)),
            Some(Sort::Lasted) => rank(!upwards((ending.time - session.started).0)),
            Some(Sort::Packets) => rank(!tally.packets),
            Some(Sort::Bytes) => rank(!tally.ip_bytes),
            Some(Sort::Client) => name(Grouping::Client),
            Some(Sort::User) => name(Grouping::User),
            Some(Sort::End) => name(Grouping::End),
            Some(Sort::Address) => match session.client.ip() {
                IpAddr::V4(address) => rank(address.to_bits().into()),
                IpAddr::V6(address) => (address.octets().into(), 0),
            },
        };
        (name, (rank, session.number))
    }
}

impl Grouping {
    /// The name of a session's group. It may be captured, so untrusted.
    pub fn name(self, session: &Session, end: End) -> Box<[u8]> {
        let text = |text: String| text.into_bytes().into();
        match self {
            Self::Client => client_key(session).text().into(),
            Self::Address => text(session.client.ip().to_string()),
            Self::Subnet => text(place(subnet_of(session.client.ip()))),
            Self::User => session.user_name.as_deref().unwrap_or_default().into(),
            Self::Broker => text(session.server.to_string()),
            Self::End => end.name().as_bytes().into(),
        }
    }

    pub const fn heading(self) -> &'static str {
        match self {
            Self::Client => "Client",
            Self::Address => "Address",
            Self::Subnet => "Subnet",
            Self::User => "User",
            Self::Broker => "Broker",
            Self::End => "End",
        }
    }
}
