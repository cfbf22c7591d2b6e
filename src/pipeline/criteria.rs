//! The values that filters take: hosts, client ids and instants.

use std::net::SocketAddr;

use ipnet::IpNet;
use wildmatch::WildMatch;

use crate::model::{Elapsed, Time};
use crate::sink::Session;

/// A time of day that is given in minutes still means a capture's first minute.
const MINUTE: Elapsed = Elapsed::seconds(60);

/// An address or a subnet, at either end of a connection.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub addresses: IpNet,
    pub port: Option<u16>,
}

impl Host {
    pub(super) fn is_in(&self, session: &Session) -> bool {
        let fits = |end: SocketAddr| {
            self.addresses.contains(&end.ip()) && self.port.is_none_or(|port| port == end.port())
        };
        fits(session.client) || fits(session.server)
    }
}

/// A client id, in which `*` stands for any text and `?` for one character.
#[derive(Clone, Debug)]
pub enum ClientId {
    Exact(String),
    Pattern(WildMatch),
}

impl From<&str> for ClientId {
    fn from(text: &str) -> Self {
        if text.contains(['*', '?']) {
            Self::Pattern(WildMatch::new(text))
        } else {
            Self::Exact(text.to_owned())
        }
    }
}

impl ClientId {
    pub(super) fn is_in(&self, session: &Session) -> bool {
        let name = session.client_name().or(session.client_id.as_deref());
        name.is_some_and(|name| match self {
            Self::Exact(id) => name == id.as_bytes(),
            Self::Pattern(pattern) => pattern.matches(&String::from_utf8_lossy(name)),
        })
    }
}

/// An instant, as the user gives it.
#[derive(Clone, Copy, Debug)]
pub enum Moment {
    At(Time),
    /// After the first frame.
    After(Elapsed),
    /// In the zone of text.
    DateTime(jiff::civil::DateTime),
    /// The first that the capture holds, or else the nearest to it.
    TimeOfDay(jiff::civil::Time),
}

impl Moment {
    /// The instant in a capture that runs from `first` to `last`. A time of day is sought from `from` on.
    pub(super) fn resolve(self, first: Time, from: Time, last: Time) -> Time {
        match self {
            Self::At(time) => time,
            Self::After(elapsed) => first + elapsed,
            Self::DateTime(civil) => Time::in_zone(civil),
            Self::TimeOfDay(time) => {
                let date = from.zoned().date();
                let [today, tomorrow] = [date, date.tomorrow().unwrap_or(date)]
                    .map(|date| Time::in_zone(date.to_datetime(time)));
                let is_past = today + MINUTE <= from;
                if is_past && tomorrow - last < from - today { tomorrow } else { today }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_the_one_in_the_capture_or_nearest_to_it() {
        let at = |hours: i64| Time(0) + Elapsed::seconds(hours * 3600);
        let resolved = |hour, first, last| {
            Moment::TimeOfDay(jiff::civil::time(hour, 0, 0, 0)).resolve(
                at(first),
                at(first),
                at(last),
            )
        };
        assert_eq!(resolved(15, 14, 16), at(15));
        assert_eq!(resolved(9, 14, 16), at(9));
        assert_eq!(resolved(9, 14, 38), at(33));
        assert_eq!(resolved(1, 23, 23), at(25));
    }
}
