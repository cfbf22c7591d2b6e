//! What an incomplete capture keeps out of the totals.

use super::Counts;
use super::partition::{Part, Partition};
use super::usage::{Counter, Usage};
use crate::model::{BySide, Gap, GapCause, Side};
use crate::sink::Session;

/// So many datagrams in one direction would have been answered or acknowledged.
const ONE_SIDED_DATAGRAMS: u64 = 3;

/// Over all sessions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Omissions {
    /// Sessions with a frame that the snap length cut.
    pub cut_sessions: u64,
    /// Where the capture missed frames, and their bytes as far as that is known.
    pub gaps: u64,
    pub missed_bytes: u64,
    pub one_sided_sessions: u64,
    /// Those whose payload size rests on a guess at the version.
    pub guessed_publishes: u64,
    /// Sessions in TLS that no key opens.
    pub encrypted_sessions: u64,
    /// Clients with too much unknown to be offered a saving. Counted only for an overview.
    pub unadvised_clients: u64,
}

/// How much of one session's streams is accounted for.
#[derive(Clone, Copy, Default)]
pub(super) struct Coverage {
    /// Bytes of TCP payload, less those that were given to a part.
    pub unread: BySide<i64>,
    missed_bytes: u64,
    is_cut: bool,
    has_gap: bool,
}

impl Omissions {
    pub(super) fn add_gap(&mut self, gap: &Gap, coverage: &mut Coverage) {
        match gap.cause {
            GapCause::Cut => coverage.is_cut = true,
            GapCause::Missed | GapCause::Lost => {
                let bytes = gap.len.map_or(0, u64::from);
                coverage.has_gap = true;
                self.gaps += 1;
                self.missed_bytes += bytes;
                coverage.missed_bytes += bytes;
            }
            GapCause::Unreadable => {}
        }
    }

    /// Takes a session that is over. If the capture damaged it, its unread bytes become unknown.
    pub(super) fn add_session(
        &mut self,
        session: &Session,
        coverage: &Coverage,
        datagrams: u64,
        usage: &mut Usage,
        partition: &mut Partition,
    ) {
        self.cut_sessions += u64::from(coverage.is_cut);
        usage[Counter::UnseenBytes] += coverage.missed_bytes;
        let is_encrypted = session.tls().is_some_and(|tls| !tls.decrypted);
        self.encrypted_sessions += u64::from(is_encrypted);
        // Without keys, a whole capture would have told no more.
        if (coverage.is_cut || coverage.has_gap) && !is_encrypted {
            for side in Side::BOTH {
                let unknown = coverage.unread[side].max(0).unsigned_abs();
                partition.add(side, Part::Unknown, unknown);
                usage[Counter::UnseenBytes] += unknown;
            }
        }
        if datagrams >= ONE_SIDED_DATAGRAMS && usage.volume.0.contains(&Counts::default()) {
            self.one_sided_sessions += 1;
            // Nothing tells the size of the other direction, so it is taken to be the same.
            usage[Counter::UnseenBytes] += usage.volume.both().ip;
        }
    }
}
