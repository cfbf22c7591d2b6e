//! Follows every connection of a capture, within the limits on their number and their memory.

use std::collections::VecDeque;

use super::feed::{Batch, Stored};
use super::flow::Flow;
use super::ports::Ports;
use super::table::Table;
use super::timers::{Running, Timers};
use super::wiring::Shared;
use crate::limits::pipeline::{
    CLOSED_CONNECTIONS, CONNECTIONS, HELD_BYTES, LINGER, UNPROVEN_CONNECTIONS,
};
use crate::model::{Elapsed, Segment, Side, TcpFlags, Time, prefetch};
use crate::mqtt::Reading;
use crate::session::{FORWARD_PATIENCE, Session};
use crate::transport::Port;

/// How many connections are compared to find one that has long been idle.
const EVICTION_SAMPLE: usize = 16;
/// How many segments ahead a connection's state is loaded: first its slot, and half-way what that points to.
const LOOKAHEAD: usize = 8;
/// How often stories that span connections are looked at.
const REVIEW_INTERVAL: Elapsed = Elapsed::seconds(60);

struct Entry {
    /// The client's segments travel in the direction that the key lists first.
    client_is_forward: bool,
    /// Its port says nothing, and the listener is not yet known to be a broker.
    on_unknown_port: bool,
    closed: bool,
    /// Its share of the memory in use.
    held: u32,
    flow: Flow,
}

/// A connection in a queue. Its first frame tells it from a later one in the same slot.
type Ticket = (u32, u64);

pub struct Tracker<'s> {
    pub shared: Shared<'s>,
    table: Table<Entry>,
    timers: Timers,
    ports: Ports,
    reading: Reading,
    /// The latest connections, oldest first. Most have long been proven.
    newcomers: VecDeque<Ticket>,
    closed: VecDeque<(Running, Ticket)>,
    held: usize,
    /// Memory is freed when this much is held.
    shed_at: usize,
    eviction_hand: usize,
    next_review: Running,
    /// How many sessions the sink was told of.
    pub sessions: u64,
}

impl<'s> Tracker<'s> {
    pub fn new(shared: Shared<'s>, ports: &[u16], reading: Reading) -> Self {
        Self {
            shared,
            table: Table::new(),
            timers: Timers::default(),
            ports: Ports::new(ports),
            reading,
            newcomers: VecDeque::new(),
            closed: VecDeque::new(),
            held: 0,
            shed_at: HELD_BYTES,
            eviction_hand: 0,
            next_review: Elapsed::ZERO,
            sessions: 0,
        }
    }

    /// Takes a batch's segments.
    pub fn take(&mut self, batch: &Batch) {
        let (all, mut coming) = (batch.stored(), [0; LOOKAHEAD]);
        for (index, stored) in all.iter().enumerate() {
            let guess = coming[index % LOOKAHEAD];
            // The other core wrote these.
            all.get(index + 3 * LOOKAHEAD).into_iter().for_each(prefetch);
            if let Some(later) = all.get(index + LOOKAHEAD) {
                batch.prefetch(later);
                coming[index % LOOKAHEAD] = if later.hash == all[index + LOOKAHEAD - 1].hash {
                    coming[(index + LOOKAHEAD - 1) % LOOKAHEAD]
                } else {
                    self.table.prefetch(later.hash).unwrap_or(usize::MAX)
                };
                let half_way = index + LOOKAHEAD / 2;
                if all[half_way].has_payload()
                    && let Some(entry) = self.table.get(coming[half_way % LOOKAHEAD])
                {
                    entry.flow.conversation().prefetch();
                }
            }
            self.segment(stored, &batch.segment(stored), guess);
        }
    }

    /// `guess` is the slot that its connection probably has.
    #[inline]
    fn segment(&mut self, stored: &Stored, segment: &Segment<'_>, guess: usize) {
        self.advance(segment.time);
        let (key, forward) = stored.headers.flow_key();
        let side_in = |entry: &Entry| {
            if entry.client_is_forward == forward { Side::Client } else { Side::Server }
        };
        let mut known = self.table.find(&key, stored.hash, guess);
        if let Some(slot) = known
            && let Some(entry) = self.table.get(slot)
            && entry.flow.tcp.is_superseded_by(side_in(entry), segment)
        {
            self.retire(slot, Some("a new connection took its port"));
            known = None;
        }
        let Some(slot) = known.or_else(|| self.admit(stored, segment)) else { return };
        let Some(entry) = self.table.get_mut(slot) else { return };
        entry.flow.segment(side_in(entry), segment, &mut self.shared);

        let now = self.timers.now();
        let routine = !(entry.flow.is_waiting()
            || entry.flow.is_foreign()
            || entry.on_unknown_port
            || entry.held > 0);
        // Requests in flight grow slowly, so a look now and then is enough to count them.
        if routine && !segment.frame.is_multiple_of(64) {
            self.timers.set(slot, now + entry.flow.conversation().patrol_interval());
        } else {
            self.attend_to(slot, Time::NEVER);
        }
        while let Some(slot) = self.shared.around.fleet.next_to_wake() {
            self.timers.set(slot, now + FORWARD_PATIENCE + Elapsed::seconds(1));
        }
    }

    #[inline(never)]
    fn admit(&mut self, stored: &Stored, segment: &Segment<'_>) -> Option<usize> {
        let (sender, port) =
            self.ports.admit(stored.headers.addresses(), segment, &self.shared.context)?;
        Some(self.follow(stored, segment, sender, port))
    }

    #[inline(never)]
    fn follow(
        &mut self,
        stored: &Stored,
        segment: &Segment<'_>,
        sender: Side,
        port: Port,
    ) -> usize {
        self.make_room();
        let (key, forward) = stored.headers.flow_key();
        let from_client = sender == Side::Client;
        let (source, destination) = stored.headers.addresses();
        let (client, server) =
            if from_client { (source, destination) } else { (destination, source) };
        let from_start = segment.flags.has(TcpFlags::SYN);
        let (reading, shared) = (self.reading, &mut self.shared);
        let slot = self.table.insert(key, stored.hash, |slot| {
            let session =
                Session::new(slot, client, server, segment.frame, segment.time, from_start);
            let mut flow = Flow::new(session, port, reading);
            if from_start && port != Port::Other {
                flow.recognise(shared);
            }
            Entry {
                client_is_forward: forward == from_client,
                on_unknown_port: port == Port::Other,
                closed: false,
                held: 0,
                flow,
            }
        });
        self.timers.unset(slot);
        self.newcomers.push_back((slot as u32, segment.frame));
        slot
    }

    fn make_room(&mut self) {
        if self.newcomers.len() >= UNPROVEN_CONNECTIONS
            && let Some(ticket) = self.newcomers.pop_front()
            && self.holder_of(ticket).is_some_and(|entry| !entry.flow.is_proven())
        {
            self.retire(ticket.0 as usize, None);
        }
        if self.table.len() >= CONNECTIONS {
            let hand = self.eviction_hand % self.table.slot_count();
            self.eviction_hand = hand + EVICTION_SAMPLE;
            let sample = (hand..self.eviction_hand).filter_map(|slot| {
                Some((self.table.get(slot)?.flow.tcp.link().latest().frame, slot))
            });
            if let Some((_, slot)) = sample.min() {
                let why = "there were too many connections to follow this one further";
                self.table
                    .get_mut(slot)
                    .into_iter()
                    .for_each(|entry| entry.flow.limit_reached(why, &mut self.shared));
                self.retire(slot, Some(why));
            }
        }
    }

    fn holder_of(&self, (slot, first_frame): Ticket) -> Option<&Entry> {
        self.table
            .get(slot as usize)
            .filter(|entry| entry.flow.conversation().session().first_frame == first_frame)
    }

    /// Deals with whatever a segment or a wake-up has changed, and sets the next wake-up no later than `wake`.
    #[inline(never)]
    fn attend_to(&mut self, slot: usize, wake: Time) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        let (flow, now) = (&mut entry.flow, self.shared.around.now);
        if flow.is_foreign() {
            return self.retire(slot, None);
        }
        if entry.on_unknown_port && flow.conversation().is_accepted() {
            entry.on_unknown_port = false;
            let session = flow.conversation().session();
            // A port with TLS or WebSocket may serve other things too.
            if session.transport() == "tcp" {
                self.ports.learn(session.server);
            }
        }
        if !entry.closed && flow.tcp.is_over() {
            return self.close(slot);
        }
        let held = flow.charge(self.shared.around.settings);
        self.held = self.held + held - std::mem::replace(&mut entry.held, held as u32) as usize;
        let routine = if wake == Time::NEVER && !entry.closed {
            now + flow.conversation().patrol_interval()
        } else {
            wake
        };
        self.timers.set(slot, routine.min(flow.deadline(now, self.shared.around.live)));
        if self.held > self.shed_at {
            self.shed();
        }
    }

    /// Ends a connection, and keeps it for its last frames.
    fn close(&mut self, slot: usize) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        entry.flow.end(None, &mut self.shared);
        if !entry.flow.conversation().is_open() {
            return self.retire(slot, None);
        }
        entry.closed = true;
        self.timers.unset(slot);
        self.closed.push_back((
            self.timers.running() + LINGER,
            (slot as u32, entry.flow.conversation().session().first_frame),
        ));
        self.release_closed();
    }

    fn release_closed(&mut self) {
        while let Some(&(until, ticket)) = self.closed.front()
            && (until <= self.timers.running() || self.closed.len() > CLOSED_CONNECTIONS)
        {
            self.closed.pop_front();
            self.prefetch_closed();
            // One side may go on sending long after the other has closed.
            match self.holder_of(ticket).map(|entry| entry.flow.tcp.link().latest().time) {
                Some(latest)
                    if until <= self.timers.running()
                        && (Elapsed::ZERO..LINGER.percent(50))
                            .contains(&(self.timers.now() - latest)) =>
                {
                    self.closed.push_back((self.timers.running() + LINGER, ticket));
                }
                Some(_) => self.retire(ticket.0 as usize, None),
                None => {}
            }
        }
    }

    /// Starts to load the next connections to be released, which have long left the cache.
    fn prefetch_closed(&self) {
        let entry = |place: usize| self.table.get(self.closed.get(place)?.1.0 as usize);
        self.closed
            .get(1)
            .into_iter()
            .for_each(|(_, (slot, _))| self.table.prefetch_slot(*slot as usize));
        entry(0).into_iter().for_each(|entry| entry.flow.conversation().prefetch());
    }

    /// Ends a connection if it has not ended, and forgets it.
    #[inline(never)]
    fn retire(&mut self, slot: usize, given_up: Option<&str>) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        if !entry.closed {
            entry.flow.end(given_up, &mut self.shared);
        }
        entry.flow.release(&mut self.shared);
        self.sessions += u64::from(entry.flow.conversation().is_open());
        self.held -= entry.held as usize;
        self.table.remove(slot);
        self.timers.unset(slot);
    }

    /// Frees a quarter of the budget, from the connections that hold the most.
    #[cold]
    fn shed(&mut self) {
        let mut holders: Vec<_> = self
            .table
            .iter()
            .filter(|(_, entry)| entry.held > 0)
            .map(|(slot, entry)| (entry.held, slot))
            .collect();
        holders.sort_unstable();
        while self.held > HELD_BYTES / 4 * 3
            && let Some((before, slot)) = holders.pop()
            && let Some(entry) = self.table.get_mut(slot)
        {
            entry.flow.shed(&mut self.shared);
            entry.held = entry.flow.charge(self.shared.around.settings) as u32;
            self.held = self.held + entry.held as usize - before as usize;
        }
        // What cannot be freed, such as the keys of TLS connections, must not set this off again at once.
        self.shed_at = HELD_BYTES.max(self.held + HELD_BYTES / 4);
    }

    /// Lets capture time pass.
    #[inline]
    pub fn advance(&mut self, time: Time) {
        if self.timers.advance(time) {
            self.shared.around.watched_since = time;
        }
        while let Some((slot, due, at)) = self.timers.pop_due() {
            self.wake(slot, due, at);
        }
        self.shared.around.now = self.timers.now();
    }

    #[inline(never)]
    fn wake(&mut self, slot: usize, due: Running, at: Time) {
        let Some(entry) = self.table.get_mut(slot) else { return };
        self.shared.around.now = at;
        let Some(next) = entry.flow.wake(&mut self.shared) else { return self.close(slot) };
        let idle_until = entry.flow.idle_until(self.shared.around.watched_since);
        if idle_until <= at {
            return self.retire(slot, Some("it stayed idle, and was not followed further"));
        }
        // The next segment of a busy connection would ask for this anyway, and alarms in order cost least.
        let interval = entry.flow.conversation().patrol_interval();
        let is_busy =
            (Elapsed::ZERO..interval).contains(&(at - entry.flow.tcp.link().latest().time));
        let next = next.min(if is_busy { at + interval } else { idle_until });
        // Whatever was due has been done. What still seems due is looked at again once time has passed.
        let later = self.timers.now() + Elapsed::millis(1);
        self.attend_to(slot, if next > at { next } else { later });
        if self.timers.is_due_by(slot, due) {
            self.timers.unset(slot);
            self.timers.set(slot, later);
        }
    }

    /// Does what need only be done between batches.
    pub fn tidy(&mut self) {
        self.release_closed();
        self.timers.tidy(self.table.len());
        if self.timers.running() >= self.next_review {
            self.next_review = self.timers.running() + REVIEW_INTERVAL;
            let around = &mut self.shared.around;
            around.fleet.review(around.now, around.sink);
        }
    }

    /// Ends every connection, in the order in which they began.
    pub fn finish(&mut self) {
        let mut slots: Vec<_> = self
            .table
            .iter()
            .map(|(slot, entry)| (entry.flow.conversation().session().first_frame, slot))
            .collect();
        slots.sort_unstable();
        slots.into_iter().for_each(|(_, slot)| self.retire(slot, None));
        let around = &mut self.shared.around;
        around.fleet.review(Time::NEVER, around.sink);
    }
}
