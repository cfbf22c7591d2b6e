//! Connections that die after the same idle time, as they do behind a NAT.

use std::collections::VecDeque;
use std::net::IpAddr;

use crate::model::{Elapsed, Origin};
use crate::rules::{Check, Finding};
use crate::session::Session;

/// A shorter silence is below any timeout that is in use.
pub const LEAST_IDLE: Elapsed = Elapsed::seconds(20);
/// How many deaths make a pattern.
const PATTERN: usize = 3;
/// How many of the latest deaths are compared.
const REMEMBERED: usize = 32;

#[derive(Clone, Copy)]
struct Death {
    broker: IpAddr,
    idle: Elapsed,
    session: u64,
    at: Origin,
    reported: bool,
}

#[derive(Default)]
pub struct IdleDeaths(VecDeque<Death>);

impl IdleDeaths {
    /// Takes a connection that failed at `at`, after being idle.
    pub fn add(&mut self, session: &Session, idle: Elapsed, at: Origin) -> Option<Finding> {
        let broker = session.server.ip();
        // Connections that die together were ended by one event, and not each by its own silence.
        let alike = |other: &&Death| {
            other.broker == broker && (other.idle.0 - idle.0).abs() <= idle.percent(10).0
        };
        let others: Vec<_> = self.0.iter().filter(alike).collect();
        let apart = others.iter().any(|other| at.time - other.at.time > Elapsed::seconds(2));
        let known = others.iter().any(|other| other.reported);
        let finding = (others.len() + 1 >= PATTERN && apart && !known).then(|| {
            let earlier: Vec<_> = others.iter().take(PATTERN).map(|other| format!("{} after {}", other.session, other.idle)).collect();
            Finding::new(Check::IdleDrop, None, at, format!("{} connections died after about {idle} of silence", others.len() + 1))
                .detail(format!("The others are session {}.", earlier.join(" and session ")))
                .detail("A NAT or firewall probably forgets idle connections: set the keep-alive well below that time.")
        });
        if self.0.len() >= REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(Death {
            broker,
            idle,
            session: session.number,
            at,
            reported: known || finding.is_some(),
        });
        finding
    }
}
