//! What all connections together may take of the machine's memory, and which bounds have changed the result.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::limits::pipeline::{
    BACKLOG_BYTES, CONNECTION_BYTES, CONNECTIONS, CONNECTIONS_SHARE, HELD_SHARE, IDLE_CONNECTIONS,
    LEAST_MEMORY, LISTENERS, UNPROVEN_CONNECTIONS,
};

/// A bound on all connections together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Limit {
    Connections,
    Unproven,
    Idle,
    HeldBytes,
    Listeners,
    Backlog { port: u16 },
}

pub struct Budget {
    /// Asked for only when a capture needs more than any machine has, so a small one does not wait for it.
    memory: LazyCell<usize>,
    /// How many connections each bound has affected.
    reached: BTreeMap<Limit, u64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self {
            memory: LazyCell::new(|| usable_memory().unwrap_or(0).max(LEAST_MEMORY)),
            reached: BTreeMap::new(),
        }
    }
}

/// The machine's memory, or what this process's control group allows of it.
fn usable_memory() -> Option<usize> {
    let (mut system, pid) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing(),
    );
    let group = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    let bytes = group.map_or(system.total_memory(), |limits| limits.total_memory);
    Some(bytes.try_into().unwrap_or(usize::MAX))
}

fn connections_in(memory: usize) -> usize {
    CONNECTIONS.min(memory / CONNECTIONS_SHARE / CONNECTION_BYTES)
}

impl Budget {
    /// Whether one more connection fits beside `count`.
    pub fn has_room(&self, count: usize) -> bool {
        count < connections_in(LEAST_MEMORY) || count < connections_in(*self.memory)
    }

    /// The bytes that all connections together may hold.
    pub fn held_bytes(&self) -> usize {
        *self.memory / HELD_SHARE
    }

    /// Counts a connection that a bound has affected.
    pub fn reached(&mut self, limit: Limit) {
        *self.reached.entry(limit).or_default() += 1;
    }

    /// A sentence for each bound that was reached.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.reached.iter().map(|(limit, count)| {
            let split = format!("let go: {count}. Any that went on shows as a second session");
            let (bound, cost) = match limit {
                Limit::Connections => (format!("{} open connections", connections_in(*self.memory)), split),
                Limit::Unproven => (format!("{UNPROVEN_CONNECTIONS} connections that are not up yet"), split),
                Limit::Idle => (format!("{IDLE_CONNECTIONS} sessions that have long been silent"), split),
                Limit::HeldBytes => (
                    format!("{} MB held for all connections", self.held_bytes() >> 20),
                    format!("times that a session gave up waiting bytes or topic aliases: {count}"),
                ),
                Limit::Listeners => (
                    format!("{LISTENERS} brokers on other ports"),
                    "connections to further ones are missing if they began before the capture. Use --port".to_owned(),
                ),
                Limit::Backlog { port } => (
                    format!("what is kept of an unknown port ({} MB)", BACKLOG_BYTES >> 20),
                    format!("packets before the first CONNECT to port {port} are missing. Use --port {port}"),
                ),
            };
            format!("reached the limit of {bound}; {cost}")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(memory: fn() -> usize) -> Budget {
        Budget { memory: LazyCell::new(memory), reached: BTreeMap::new() }
    }

    #[test]
    fn the_bounds_follow_the_memory() {
        let (small, large) = (with(|| 512 << 20), with(|| usize::MAX));
        assert!(small.has_room(100_000) && !small.has_room(200_000));
        assert!(large.has_room(1_500_000) && !large.has_room(CONNECTIONS));
        assert_eq!(small.held_bytes(), 128 << 20);
    }

    #[test]
    fn a_small_capture_does_not_ask_the_system() {
        assert!(with(|| unreachable!()).has_room(10_000));
    }

    #[test]
    fn a_bound_is_told_once_with_its_count() {
        let mut budget = with(|| 512 << 20);
        (0..3).for_each(|_| budget.reached(Limit::HeldBytes));
        let warnings: Vec<_> = budget.warnings().collect();
        assert!(
            matches!(&warnings[..], [only] if only.contains("128 MB") && only.ends_with(": 3"))
        );
    }
}
