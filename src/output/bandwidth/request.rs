//! What the user asked `bandwidth` for.

use crate::model::Elapsed;
use crate::output::{RowFormat, Screen};
use crate::report::{Basis, Order, Scope, Tariff};

/// What the rows of a table are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    Client,
    Session,
    Topic,
    Pattern,
    Type,
    Time,
    Part,
    Listener,
    Fleet,
}

/// What rows are sorted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    Bytes,
    Packets,
    Payload,
    #[value(alias = "name", alias = "time")]
    Key,
}

/// What the user asked for.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// Absent for the overview, which is text.
    pub by: Option<Grouping>,
    /// Absent for text.
    pub format: Option<RowFormat>,
    /// [`Basis::Mqtt`] where a filter passes packets without their datagrams.
    pub basis: Basis,
    pub depth: Option<usize>,
    pub interval: Option<Elapsed>,
    pub top: Option<usize>,
    pub sort: Option<Sort>,
    pub tariff: Tariff,
    pub screen: Screen,
    pub may_be_live: bool,
}

impl Request {
    /// What must be counted for it.
    pub fn scope(&self) -> Scope {
        let shows = |all: [Grouping; 2]| self.by.is_none_or(|by| all.contains(&by));
        Scope {
            basis: self.basis,
            clients: shows([Grouping::Client, Grouping::Fleet]),
            topics: shows([Grouping::Topic, Grouping::Pattern]),
            depth: self.depth,
            interval: self.interval.filter(|_| self.by == Some(Grouping::Time)),
            tariff: self.tariff,
        }
    }

    /// The bytes that the rows of a grouping are measured in.
    pub(super) fn basis_of(&self, by: Grouping) -> Basis {
        if matches!(by, Grouping::Topic | Grouping::Pattern | Grouping::Type) {
            Basis::Mqtt
        } else {
            self.basis
        }
    }

    pub(super) fn order_of(&self, by: Grouping) -> Order {
        let in_time = by == Grouping::Time && self.top.is_none();
        match self.sort.unwrap_or(if in_time { Sort::Key } else { Sort::Bytes }) {
            Sort::Bytes => Order::Bytes(self.basis_of(by)),
            Sort::Packets => Order::Packets,
            Sort::Payload => Order::Payload,
            Sort::Key => Order::Key,
        }
    }
}
