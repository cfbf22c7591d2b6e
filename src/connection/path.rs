//! How the path under a connection failed, read from TCP alone.

use super::evidence::{Evidence, SKEW};
use super::session::Session;
use crate::model::{
    Elapsed, Goodbye, Hole, Link, Reset, SegmentKind, Side, Time, Trouble, Unanswered,
};

/// A segment is given up for lost after this many resends. A few in a row happen on any radio link.
pub const DEAD_RESENDS: u32 = 3;
/// Those resends take at least this long.
pub const DEAD_AFTER: Elapsed = Elapsed::seconds(3);
/// A stack with a slow timer resends less often, and so do keep-alive probes.
pub const SLOW_RESENDS: u32 = 2;
/// Those resends take at least this long.
pub const SLOW_DEAD_AFTER: Elapsed = Elapsed::seconds(8);
/// On a path that loses much anyway, a shorter run is bad luck.
pub const DEAD_DESPITE_LOSS: u32 = 7;
/// Every IPv4 path carries a segment of this size.
pub const ALWAYS_FITS: u32 = 536;
/// Tunnels leave at least this much of a full segment.
const FULL_SIZE: u32 = 1200;
/// A sender fills a hole well within this time.
pub const HOLE_PATIENCE: Elapsed = Elapsed::seconds(5);
/// No NAT or firewall forgets a connection sooner.
pub const LEAST_IDLE: Elapsed = Elapsed::seconds(8);
/// A TTL that is off by less may come from another route, or from the other side of a router.
pub const OTHER_TTL: u8 = 3;

/// Why segments stopped arriving.
#[derive(Clone, Copy, Debug)]
pub enum PathFailure {
    /// The large segments of `sender` never arrive.
    BlackHole { sender: Side, sign: LargeLoss },
    /// Nothing that `sender` repeats is acknowledged.
    Dead { sender: Side, run: Unanswered },
}

/// What a capture shows of large segments that are lost.
#[derive(Clone, Copy, Debug)]
pub enum LargeLoss {
    /// Before the place of the loss, they are sent again and again.
    Resent(Unanswered),
    /// Behind it, their bytes never come.
    Missing(Hole),
}

/// A RST that the side in whose name it came did not send.
#[derive(Clone, Copy, Debug)]
pub struct ForgedReset {
    pub claims: Side,
    pub reset: Reset,
    pub sign: Forgery,
}

/// What gives a forged RST away.
#[derive(Clone, Copy, Debug)]
pub enum Forgery {
    /// The side's own segments have this TTL.
    Ttl { usual: u8, is_certain: bool },
    /// It answered a segment in less time than the side can.
    TooSoon { after: Elapsed, round_trip: Elapsed },
}

/// Losses, out of how many segments.
#[derive(Clone, Copy, Debug, Default)]
pub struct Losses {
    pub count: u32,
    pub segments: u32,
    pub retransmissions: u32,
    /// How long it took to recover from them all.
    pub delay: Elapsed,
    pub longest: Elapsed,
}

impl Losses {
    /// Adds those of a connection.
    pub fn plus(mut self, link: &Link) -> Self {
        for health in &link.health.0 {
            self.segments = self.segments.saturating_add(health.segments);
            if let Some(Trouble { losses, retransmissions, .. }) = health.trouble() {
                self.count = self.count.saturating_add(losses.count);
                self.retransmissions = self.retransmissions.saturating_add(*retransmissions);
                self.delay = self.delay + losses.total;
                self.longest = self.longest.max(losses.longest);
            }
        }
        self
    }

    /// Whether there are at least `count`, and at least `percent` of the segments.
    pub fn reach(&self, count: u32, percent: u64) -> bool {
        self.count >= count && u64::from(self.count) * 100 >= u64::from(self.segments) * percent
    }
}

impl Evidence<'_> {
    fn troubles(&self) -> impl Iterator<Item = (Side, &Trouble)> {
        Side::BOTH.into_iter().filter_map(|side| Some((side, self.link.health[side].trouble()?)))
    }

    /// The failure that holds the connection up. `until` is how far the capture is trusted to show a recovery.
    pub fn path_failure(&self, until: Time) -> Option<PathFailure> {
        // Most connections have had no trouble at all.
        self.troubles().next()?;
        let runs = self.troubles().filter_map(|(side, it)| Some((side, it.unanswered?)));
        let dead = runs.filter(|(side, run)| self.is_dead(*side, run));
        if let Some((sender, run)) = dead.min_by_key(|(_, run)| run.first.at.frame) {
            return Some(if self.is_too_large(sender, &run) {
                PathFailure::BlackHole { sender, sign: LargeLoss::Resent(run) }
            } else {
                PathFailure::Dead { sender, run }
            });
        }
        self.troubles().find_map(|(sender, trouble)| {
            let (end, receiver) = (&self.link.ends[sender], &self.link.ends[sender.peer()]);
            let hole = trouble.hole.filter(|it| it.is_confirmed)?;
            // The receiver's first word on the hole may have crossed the bytes, and a filter may hide its next.
            if !self.shows_bare_segments() && receiver.last_time - hole.since.time <= SKEW {
                return None;
            }
            let delivered = u32::from(self.link.health[sender].largest_delivered);
            // Where the receiver gave up first, the sender's answer reveals the hole, and little follows it.
            let has_lasted = until - hole.since.time >= HOLE_PATIENCE
                || (hole.was_revealed_by_close && hole.since.time - end.last_data >= HOLE_PATIENCE);
            let is_first_large = hole.len > ALWAYS_FITS.max(delivered) && delivered < FULL_SIZE;
            // A new route may be narrower than the old. Then small segments go on arriving, and no resend does.
            let has_shrunk = hole.len >= FULL_SIZE
                && end.last_data >= hole.since.time
                && receiver.last_time - hole.since.time >= HOLE_PATIENCE
                && end.last_time - hole.since.time >= HOLE_PATIENCE.percent(200)
                && Losses::default().plus(self.link).count == 0;
            ((has_lasted && is_first_large) || has_shrunk)
                .then_some(PathFailure::BlackHole { sender, sign: LargeLoss::Missing(hole) })
        })
    }

    /// Whether a run of resends is too long to be chance.
    pub fn is_dead(&self, sender: Side, run: &Unanswered) -> bool {
        let reaches = |resends, time| run.resends >= resends && run.duration() >= time;
        let link = self.link;
        // A device may switch its radio off once it has closed.
        let peer_had_left = link.hangup.is_some_and(|it| {
            it.by == sender.peer() && it.how == Goodbye::Fin && it.origin.frame < run.first.at.frame
        });
        let is_observable = match run.first.kind {
            SegmentKind::Syn => false,
            SegmentKind::Probe => self.shows_bare_segments(),
            SegmentKind::Data | SegmentKind::Fin => true,
        };
        is_observable
            && !peer_had_left
            && (reaches(DEAD_RESENDS, DEAD_AFTER) || reaches(SLOW_RESENDS, SLOW_DEAD_AFTER))
            && (run.resends >= DEAD_DESPITE_LOSS || !Losses::default().plus(link).reach(3, 5))
    }

    /// Whether a segment's size is the likeliest reason that it is never acknowledged.
    fn is_too_large(&self, sender: Side, run: &Unanswered) -> bool {
        let health = &self.link.health[sender];
        // A stack joins small segments to resend them, and they were lost while they were still small.
        let size = u32::from(run.first.size).min((run.first.end - run.seq).unsigned_abs());
        let delivered = u32::from(health.largest_delivered);
        let is_overtaken = health.trouble().is_some_and(|it| it.is_overtaken);
        // Without a sign of life, it must be the first of its size, on a path that has just worked.
        let is_first_full = size >= FULL_SIZE
            && (1..size * 4 / 5).contains(&delivered)
            && !self.is_longest_silence(run.first.silence);
        // A peer that goes on sending and repeats nothing gets the sender's bare ACKs.
        let (peer, since) = (sender.peer(), run.first.at.time);
        let do_acks_pass = size >= FULL_SIZE
            && self.link.ends[peer].last_data - since >= DEAD_AFTER
            && self.link.health[peer].trouble().is_none_or(|it| it.last_retransmission < since);
        size > ALWAYS_FITS
            && (is_overtaken
                || do_acks_pass
                || (run.peer_spoke.is_some() && size > delivered)
                || is_first_full)
    }

    /// The longest silence after which the path still worked.
    pub fn survived_silence(&self) -> Elapsed {
        let [client, server] = &self.link.health.0;
        client.longest_silence.max(server.longest_silence)
    }

    /// Whether a silence is long enough for a NAT to forget, and clearly longer than any that the path has survived.
    pub fn is_longest_silence(&self, silence: Elapsed) -> bool {
        silence >= LEAST_IDLE
            && silence > self.survived_silence().percent(110) + Elapsed::seconds(1)
    }

    /// The first RST, and the side in whose name it came.
    pub fn first_reset(&self) -> Option<(Side, Reset)> {
        self.troubles().find_map(|(side, trouble)| Some((side, trouble.reset?)))
    }

    /// The first RST, if something on the way sent it.
    pub fn forged_reset(&self, session: &Session) -> Option<ForgedReset> {
        let (claims, reset) = self.first_reset()?;
        let health = &self.link.health[claims];
        let by_ttl = health.ttl.and_then(|(lowest, highest)| {
            let usual = reset.ttl.clamp(lowest, highest);
            let is_certain = usual.abs_diff(reset.ttl) >= OTHER_TTL;
            // Its acknowledgements show its TTL too.
            let samples = health.segments.max(self.link.health[claims.peer()].segments);
            // IPv6 routes by flow label, which a RST may lack.
            let is_nearer = reset.ttl > usual && samples >= 3 && session.client.is_ipv4();
            (is_certain || is_nearer).then_some(Forgery::Ttl { usual, is_certain })
        });
        let by_time = || {
            let (request, round_trip) = (reset.answers?, health.round_trip?);
            let after = reset.at.time - request.at.time;
            // After a silence nothing else is in flight that it could answer.
            let is_too_soon = request.silence > round_trip + SKEW
                && (Elapsed::ZERO..round_trip.percent(50) - Elapsed::millis(25)).contains(&after);
            is_too_soon.then_some(Forgery::TooSoon { after, round_trip })
        };
        Some(ForgedReset { claims, reset, sign: by_ttl.or_else(by_time)? })
    }
}

impl Forgery {
    pub const fn is_certain(self) -> bool {
        matches!(self, Self::Ttl { is_certain: true, .. })
    }
}
