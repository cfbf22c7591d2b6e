//! The life of the connections that are followed: wake-ups, their end, and the bounds on their number and memory.

use std::collections::VecDeque;

use super::budget::{Budget, Limit};
use super::entry::Entry;
use super::lookahead::Loader;
use super::ports::OtherTls;
use super::table::Table;
use super::timers::{Running, Timers};
use super::wiring::Shared;
use crate::limits::pipeline::{
    CLOCK_JUMP, CLOSED_CONNECTIONS, CLOSING_WAIT, HELD_SHARE, IDLE_CONNECTIONS, LEAST_MEMORY,
    LINGER, OWED_TICK, PAUSE, UNPROVEN_CONNECTIONS,
};
use crate::model::{Elapsed, Goodbye, Link, Time};

/// Connections that begin between two looks at which of them are still unproven, at least.
const NEWCOMERS_REVIEWED: usize = 1024;
/// How many connections are compared to find one that has long been idle.
const EVICTION_SAMPLE: usize = 16;
/// How often the rules that span connections look at them all.
const REVIEW_INTERVAL: Elapsed = Elapsed::seconds(1);

/// A connection in a queue. Its first frame tells it from a later one in the same slot.
type Ticket = (u32, u64);

pub struct Connections<'s> {
    pub shared: Shared<'s>,
    pub table: Table<Entry>,
    timers: Timers,
    /// For the connections that are woken next.
    loader: Loader,
    pub other_tls: OtherTls,
    pub budget: Budget,
    /// Connections that may still be unproven, oldest first.
    newcomers: VecDeque<Ticket>,
    review_newcomers_at: usize,
    /// Sessions that have long been silent, each with its last frame, oldest first.
    idle: VecDeque<(Ticket, u64)>,
    /// When the latest pause of the capture, or jump of its clock, ended.
    resumed: Time,
    /// With the time at which each closed.
    closed: VecDeque<(Running, Ticket)>,
    held: usize,
    /// Memory is freed when this much is held.
    shed_at: usize,
    eviction_hand: usize,
    next_review: Running,
    /// How many sessions the sink was told of.
    pub sessions: u64,
}

impl<'s> Connections<'s> {
    pub fn new(shared: Shared<'s>) -> Self {
        Self {
            shared,
            table: Table::new(),
            timers: Timers::default(),
            loader: Loader::default(),
            other_tls: OtherTls::default(),
            budget: Budget::default(),
            newcomers: VecDeque::new(),
            review_newcomers_at: NEWCOMERS_REVIEWED,
            idle: VecDeque::new(),
            resumed: Time(0),
            closed: VecDeque::new(),
            held: 0,
            shed_at: LEAST_MEMORY / HELD_SHARE,
            eviction_hand: 0,
            next_review: Elapsed::ZERO,
            sessions: 0,
        }
    }

    /// Starts to watch a connection that has just been put into the table.
    pub fn watch(&mut self, slot: usize, first_frame: u64) {
        self.timers.unset(slot);
        self.newcomers.push_back((slot as u32, first_frame));
    }

    /// Deals with what a frame has changed in its connection.
    #[inline(always)]
    pub fn after_frame(&mut self, slot: usize, frame: u64) {
        let Some(entry) = self.table.get(slot) else { return };
        let routine = !(entry.stages.is_waiting() || entry.stages.is_foreign() || entry.held > 0);
        // Requests in flight grow slowly, so a look now and then is enough to count them.
        if routine && !frame.is_multiple_of(64) {
            let analyzer = entry.stages.analyzer();
            let is_at_rest = analyzer.is_at_rest(entry.stages.tcp.link(), &self.shared.analysis);
            self.timers.set_tick(slot, analyzer.tick_interval(), is_at_rest);
        } else {
            self.attend_to(slot, Time::NEVER);
        }
        while let Some(slot) = self.shared.analysis.fleet.next_to_wake() {
            self.timers.set_tick(slot, OWED_TICK, false);
        }
    }

    pub fn make_room(&mut self) {
        if self.newcomers.len() >= self.review_newcomers_at {
            self.review_newcomers();
        }
        if !self.budget.has_room(self.table.len()) {
            let hand = self.eviction_hand % self.table.slot_count();
            self.eviction_hand = hand + EVICTION_SAMPLE;
            let sample = (hand..self.eviction_hand).filter_map(|slot| {
                Some((self.table.get(slot)?.stages.tcp.link().latest().frame, slot))
            });
            if let Some((_, slot)) = sample.min() {
                self.let_go(slot, Limit::Connections);
            }
        }
    }

    /// Lets go of the oldest connections that are still unproven, if they are too many.
    #[cold]
    fn review_newcomers(&mut self) {
        let mut newcomers = std::mem::take(&mut self.newcomers);
        newcomers.retain(|&ticket| {
            self.holder_of(ticket).is_some_and(|it| !it.closed && !it.stages.is_proven())
        });
        for (slot, _) in newcomers.drain(..newcomers.len().saturating_sub(UNPROVEN_CONNECTIONS)) {
            self.let_go(slot as usize, Limit::Unproven);
        }
        self.review_newcomers_at = newcomers.len() + NEWCOMERS_REVIEWED.max(newcomers.len() / 4);
        self.newcomers = newcomers;
    }

    /// Retires a connection because of a bound.
    fn let_go(&mut self, slot: usize, limit: Limit) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        let why = "there were too many connections to follow this one further";
        if entry.stages.analyzer().is_recognised() && !entry.closed {
            self.budget.reached(limit);
        }
        if limit == Limit::Connections {
            entry.stages.limit_reached(why, &mut self.shared);
        }
        self.retire(slot, Some(why));
    }

    fn holder_of(&self, (slot, first_frame): Ticket) -> Option<&Entry> {
        self.table
            .get(slot as usize)
            .filter(|entry| entry.stages.analyzer().session().first_frame == first_frame)
    }

    /// Deals with whatever a segment or a wake-up has changed, and sets the next wake-up no later than `wake`.
    #[inline(never)]
    fn attend_to(&mut self, slot: usize, wake: Time) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        let (stages, now) = (&mut entry.stages, self.shared.analysis.now);
        if stages.is_foreign() {
            return self.retire(slot, None);
        }
        if !entry.closed && stages.tcp.is_over() {
            return self.close(slot);
        }
        let held = stages.charge();
        self.held = self.held + held - std::mem::replace(&mut entry.held, held as u32) as usize;
        let routine = if wake == Time::NEVER && !entry.closed {
            now + stages.analyzer().tick_interval()
        } else {
            wake
        };
        self.timers.set(slot, routine.min(stages.deadline(now, self.shared.analysis.live)));
        if self.held > self.shed_at {
            self.shed();
        }
    }

    /// Ends a connection, and keeps it for its last frames.
    fn close(&mut self, slot: usize) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        entry.end(None, &mut self.shared);
        if !entry.stages.analyzer().is_open() {
            return self.retire(slot, None);
        }
        entry.closed = true;
        self.timers.unset(slot);
        self.closed.push_back((
            self.timers.running(),
            (slot as u32, entry.stages.analyzer().session().first_frame),
        ));
        self.release_closed();
    }

    fn release_closed(&mut self) {
        while let Some(&(since, ticket)) = self.closed.front() {
            let age = self.timers.running() - since;
            if age < LINGER && self.closed.len() <= CLOSED_CONNECTIONS {
                break;
            }
            let link = self.holder_of(ticket).map(|entry| entry.stages.tcp.link());
            if age < CLOSING_WAIT && link.is_some_and(awaits_last_frames) {
                break;
            }
            let silence = link.map(|link| self.timers.now() - link.latest().time);
            self.closed.pop_front();
            self.closed
                .get(1)
                .into_iter()
                .for_each(|(_, next)| self.table.prefetch(next.0 as usize));
            match silence {
                // One side may go on sending long after the other has closed.
                Some(silence)
                    if age >= LINGER && (Elapsed::ZERO..LINGER.percent(50)).contains(&silence) =>
                {
                    self.closed.push_back((self.timers.running(), ticket));
                }
                Some(_) => self.retire(ticket.0 as usize, None),
                None => {}
            }
        }
    }

    /// Ends a connection if it has not ended, and forgets it.
    #[inline(never)]
    pub fn retire(&mut self, slot: usize, given_up: Option<&str>) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        if !entry.closed {
            entry.end(given_up, &mut self.shared);
        }
        entry.stages.release(&mut self.shared);
        let analyzer = entry.stages.analyzer();
        if let Some(tap) = &mut self.shared.analysis.tap {
            tap.release(analyzer.session(), analyzer.is_open());
        }
        if analyzer.is_open() {
            self.sessions += 1;
        } else if entry.is_tls && entry.on_unknown_port {
            self.other_tls.add(analyzer.session().server.port(), entry.ip_bytes.into());
        }
        self.remove(slot);
    }

    /// Forgets a connection that is a leg of another. The sink has not heard of it, as a rule.
    pub fn discard(&mut self, slot: usize) {
        match self.table.get(slot) {
            Some(entry) if entry.stages.analyzer().is_open() => self.retire(slot, None),
            _ => {
                self.shared.analysis.tap.iter_mut().for_each(|tap| tap.merge(slot));
                self.remove(slot);
            }
        }
    }

    fn remove(&mut self, slot: usize) {
        self.held -= self.table.get(slot).map_or(0, |entry| entry.held as usize);
        self.table.remove(slot);
        self.timers.unset(slot);
    }

    /// Frees a quarter of the budget, from the connections that hold the most.
    #[cold]
    fn shed(&mut self) {
        let budget = self.budget.held_bytes();
        if self.held <= budget {
            self.shed_at = budget;
            return;
        }
        let mut holders: Vec<_> = self
            .table
            .iter()
            .filter(|(_, entry)| entry.held > 0)
            .map(|(slot, entry)| (entry.held, slot))
            .collect();
        holders.sort_unstable();
        while self.held > budget / 4 * 3
            && let Some((before, slot)) = holders.pop()
            && let Some(entry) = self.table.get_mut(slot)
        {
            entry.stages.shed(&mut self.shared);
            entry.held = entry.stages.charge() as u32;
            if entry.held < before {
                self.budget.reached(Limit::HeldBytes);
            }
            self.held = self.held + entry.held as usize - before as usize;
        }
        // What cannot be freed, such as the keys of TLS connections, must not cause another round at once.
        self.shed_at = budget.max(self.held + budget / 4);
    }

    /// Lets capture time pass.
    #[inline(always)]
    pub fn advance(&mut self, time: Time) {
        if (-PAUSE..=PAUSE).contains(&(time - self.timers.now())) {
            self.timers.advance(time);
        } else {
            self.resume(time);
        }
        while let Some((slot, due, at)) = self.timers.pop_due() {
            self.wake(slot, due, at);
        }
        self.shared.analysis.now = self.timers.now();
    }

    /// Goes on after a pause of the capture, or a jump of its clock.
    #[cold]
    fn resume(&mut self, time: Time) {
        self.resumed = time;
        if (-CLOCK_JUMP..=CLOCK_JUMP).contains(&(time - self.timers.now())) {
            self.timers.advance(time);
        } else {
            self.timers.jump(time);
            self.shared.analysis.watched_since = time;
        }
    }

    #[inline(never)]
    fn wake(&mut self, slot: usize, due: Running, at: Time) {
        self.timers.upcoming().into_iter().for_each(|later| self.loader.push(later, &self.table));
        let Some(entry) = self.table.get_mut(slot) else { return };
        self.shared.analysis.now = at;
        let Some(next) = entry.stages.wake(&mut self.shared) else { return self.close(slot) };
        let since = if entry.stages.is_proven() {
            self.resumed
        } else {
            self.shared.analysis.watched_since
        };
        let idle_until = entry.stages.idle_until(since);
        if idle_until <= at {
            return self.set_aside(slot);
        }
        // A busy connection's next segment would set this timer anyway, and timers that are set in order cost least.
        let interval = entry.stages.analyzer().tick_interval();
        let is_busy =
            (Elapsed::ZERO..interval).contains(&(at - entry.stages.tcp.link().latest().time));
        let next = next.min(if is_busy { at + interval } else { idle_until });
        // Whatever was due has been done. What still seems due is looked at again once time has passed.
        let later = self.timers.now() + Elapsed::millis(1);
        self.attend_to(slot, if next > at { next } else { later });
        if self.timers.is_due_by(slot, due) {
            self.timers.unset(slot);
            self.timers.set(slot, later);
        }
    }

    /// Stops waking a connection that has long been silent. A session is kept, since it may go on.
    fn set_aside(&mut self, slot: usize) {
        let Some(Entry { stages, closed, .. }) = self.table.get(slot) else { return };
        if *closed || !stages.is_proven() {
            return self.retire(slot, Some("it stayed idle, and was not followed further"));
        }
        let ticket = (slot as u32, stages.analyzer().session().first_frame);
        self.idle.push_back((ticket, stages.tcp.link().latest().frame));
        if self.idle.len() > IDLE_CONNECTIONS
            && let Some((oldest, last_frame)) = self.idle.pop_front()
            && self
                .holder_of(oldest)
                .is_some_and(|it| it.stages.tcp.link().latest().frame == last_frame)
        {
            self.let_go(oldest.0 as usize, Limit::Idle);
        }
    }

    /// Does what need only be done between batches.
    pub fn tidy(&mut self) {
        self.release_closed();
        self.timers.tidy(self.table.len());
        if self.timers.running() >= self.next_review {
            self.next_review = self.timers.running() + REVIEW_INTERVAL;
            self.shared.analysis.review(self.shared.analysis.now);
        }
    }

    /// Ends every connection, in the order in which they began.
    pub fn finish(&mut self) {
        let mut slots: Vec<_> = self
            .table
            .iter()
            .map(|(slot, entry)| (entry.stages.analyzer().session().first_frame, slot))
            .collect();
        slots.sort_unstable();
        slots.into_iter().for_each(|(_, slot)| self.retire(slot, None));
        self.shared.analysis.review(Time::NEVER);
    }
}

/// Whether a closed connection has a FIN that is not acknowledged yet, or was reset while frames may be under way.
fn awaits_last_frames(link: &Link) -> bool {
    link.ends.0.iter().any(|end| {
        end.goodbye != Some(Goodbye::Fin) || end.sent.is_some_and(|sent| !end.got_through(sent + 1))
    })
}
