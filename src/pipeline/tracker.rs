//! Finds the connection of each segment, and decides which new connections to follow.

use std::net::SocketAddr;

use super::backlog::Backlog;
use super::budget::Limit;
use super::connections::Connections;
use super::entry::Entry;
use super::feed::{Batch, Stored, Summary};
use super::lookahead::Lookahead;
use super::nat::{DOWNSTREAM, Original, Resemblance, Translations};
use super::ports::{Ports, is_tls};
use super::stages::Stages;
use super::wiring::Shared;
use crate::model::{BySide, Segment, Side, TcpFlags};
use crate::mqtt::{Reading, looks_like_mqtt};
use crate::net::{ConnectionKey, icmp_error};
use crate::sink::Session;
use crate::transport::Port;

/// Where a segment belongs. It fits a register: copying it through memory took 2% of the benchmark's fleet.
#[derive(Clone, Copy)]
struct Route {
    slot: u32,
    /// It travels in the direction that this connection's key lists first.
    forward: bool,
    /// The number of its leg, if it was captured on another side of a NAT than the connection. Otherwise 0.
    leg: u8,
}

impl Route {
    fn new(slot: usize, forward: bool, leg: u8) -> Self {
        Self { slot: slot as u32, forward, leg }
    }

    fn slot(self) -> usize {
        self.slot as usize
    }
}

pub struct Tracker<'s> {
    pub connections: Connections<'s>,
    ports: Ports,
    reading: Reading,
    translations: Translations,
    backlog: Backlog,
    lookahead: Lookahead,
}

impl<'s> Tracker<'s> {
    pub fn new(shared: Shared<'s>, ports: &[u16], reading: Reading) -> Self {
        Self {
            connections: Connections::new(shared),
            ports: Ports::new(ports),
            reading,
            translations: Translations::default(),
            backlog: Backlog::default(),
            lookahead: Lookahead::default(),
        }
    }

    /// Takes a batch's segments.
    pub fn take(&mut self, batch: &Batch) {
        for (index, stored) in batch.stored().iter().enumerate() {
            let guess = self.lookahead.step(batch, index, &self.connections.table);
            let segment = &stored.headers.segment(batch.payload(stored));
            self.connections.advance(segment.time);
            match stored.headers.is_quoted {
                false => self.segment(stored, segment, guess),
                true => self.icmp(stored, segment.payload),
            }
        }
    }

    /// `guess` is the slot that its connection probably has.
    #[inline(never)]
    fn segment(&mut self, stored: &Stored, segment: &Segment<'_>, guess: usize) {
        let (key, forward) = stored.headers.connection_key();
        let route = match self.connections.table.get_under(guess, &key) {
            Some(entry) if entry.goes_on_with(forward, segment) => Route::new(guess, forward, 0),
            _ => match self.route(stored, segment) {
                Some(route) => route,
                None => return,
            },
        };
        let (slot, Route { forward, leg, .. }) = (route.slot(), route);
        let Some(entry) = self.connections.table.get_mut(slot) else { return };
        let sender = entry.sender(forward);
        if let Some(tap) = &mut self.connections.shared.analysis.tap {
            tap.segment(slot, sender, &stored.headers);
        }
        let leg = if stored.headers.is_downstream { leg | DOWNSTREAM } else { leg };
        if !entry.leading.accepts(leg, sender, segment, &entry.stages.tcp) {
            return;
        }
        entry.stages.segment(sender, segment, &mut self.connections.shared);
        let listener = entry.on_unknown_port.then(|| entry.prove_port(segment.ip_len)).flatten();
        self.connections.after_frame(slot, segment.frame);
        listener.into_iter().for_each(|listener| self.learn(listener));
    }

    #[cold]
    fn icmp(&mut self, stored: &Stored, payload: &[u8]) {
        if let Some(error) = &icmp_error(&stored.headers, payload)
            && let Some(route) = self.find(stored)
            && let Some(entry) = self.connections.table.get_mut(route.slot())
        {
            if let Some(tap) = &mut self.connections.shared.analysis.tap {
                tap.segment(route.slot(), entry.sender(route.forward), &stored.headers);
            }
            entry.stages.icmp(entry.sender(route.forward), error, &mut self.connections.shared);
        }
    }

    /// The connection that is followed under these addresses, or under those of another leg.
    #[inline(always)]
    fn find(&mut self, stored: &Stored) -> Option<Route> {
        let (key, forward) = stored.headers.connection_key();
        if let Some(slot) = self.connections.table.find(&key, stored.hash) {
            return Some(Route::new(slot, forward, 0));
        }
        let leg = self.translations.leg(&key, self.connections.shared.analysis.now)?;
        let slot = self.slot_of(&leg.original)?;
        Some(Route::new(slot, forward != leg.original.is_flipped, leg.number))
    }

    fn slot_of(&self, original: &Original) -> Option<usize> {
        self.connections.table.find(&original.key, original.hash)
    }

    /// The segment's connection, which may be new.
    #[inline(never)]
    fn route(&mut self, stored: &Stored, segment: &Segment<'_>) -> Option<Route> {
        let route = self.find_or_admit(stored, segment)?;
        self.lookahead.correct(stored.hash, route.slot());
        if self.connections.table.get(route.slot())?.must_compare(route.forward, segment) {
            return self.first_payload(route, stored, segment);
        }
        Some(route)
    }

    fn find_or_admit(&mut self, stored: &Stored, segment: &Segment<'_>) -> Option<Route> {
        if let Some(route) = self.find(stored) {
            let entry = self.connections.table.get(route.slot())?;
            if !entry.stages.tcp.is_superseded_by(entry.sender(route.forward), segment) {
                return Some(route);
            }
            if route.leg == 0 {
                let why = match segment.provenance().is_log() {
                    true => "the log goes on with a new CONNECT",
                    false => "a new connection took its port",
                };
                self.connections.retire(route.slot(), Some(why));
            }
        }
        self.admit(stored, segment)
    }

    #[inline(never)]
    fn admit(&mut self, stored: &Stored, segment: &Segment<'_>) -> Option<Route> {
        let (key, forward) = stored.headers.connection_key();
        let Some((sender, port)) =
            self.ports.admit(stored.headers.addresses(), segment, &self.connections.shared.context)
        else {
            self.pass_over(key, stored, segment);
            return None;
        };
        self.translations.separate(&key);
        Some(Route::new(self.follow(stored, segment, sender, port), forward, 0))
    }

    /// Takes a segment of a connection that is not followed.
    fn pass_over(&mut self, key: ConnectionKey, stored: &Stored, segment: &Segment<'_>) {
        if self.translations.leg(&key, segment.time).is_some() {
            return;
        }
        if self.backlog.has(&key) {
            self.backlog.push(key, stored, segment.payload);
        } else if !segment.payload.is_empty() && looks_like_mqtt(segment.payload) {
            if let Some(original) = self.translations.same_payload(stored, segment) {
                return self.translations.join(key, original, segment.time);
            }
            self.translations.remember_payload(stored, segment);
            self.backlog.push(key, stored, segment.payload);
        }
        self.connections.other_tls.count(stored.headers.ports(), segment);
    }

    /// Finds out whether a connection is a leg of another, and keeps the leg whose port says more.
    #[inline(never)]
    fn first_payload(
        &mut self,
        route: Route,
        stored: &Stored,
        segment: &Segment<'_>,
    ) -> Option<Route> {
        let entry = self.connections.table.get(route.slot())?;
        let (on_unknown_port, is_first) = (entry.on_unknown_port, !entry.is_compared[Side::Server]);
        let key = stored.headers.connection_key().0;
        let other = match is_first {
            true => self.translations.same_payload(stored, segment),
            false => self.translations.copy_of(stored, segment),
        };
        if let Some(other) = other.filter(|_| route.leg == 0) {
            let slot = self.slot_of(&other);
            let entry = slot.and_then(|slot| self.connections.table.get(slot));
            if entry.map_or(on_unknown_port, |it| it.is_as_promising(on_unknown_port)) {
                self.connections.discard(route.slot());
                self.translations.join(key, other, segment.time);
                return self.find(stored);
            }
            slot.into_iter().for_each(|slot| self.connections.discard(slot));
            self.backlog.remove(&other.key);
            self.translations.join(
                other.key,
                Original { key, hash: stored.hash, ..other },
                segment.time,
            );
        }
        self.translations.remember_payload(stored, segment);
        let entry = self.connections.table.get_mut(route.slot())?;
        entry.is_compared = BySide([entry.sender(route.forward) == Side::Client, true]);
        entry.is_tls |= is_first && is_tls(segment);
        entry.stand_alone(&mut self.connections.shared);
        Some(route)
    }

    /// How far a connection that begins with this SYN seems to be a leg of another.
    fn resemblance(&mut self, stored: &Stored, syn: &Segment<'_>, port: Port) -> Resemblance {
        let Some((other, resemblance)) = self.translations.same_syn(stored, syn) else {
            return Resemblance::None;
        };
        let entry = self.slot_of(&other).and_then(|slot| self.connections.table.get(slot));
        match entry.is_some_and(|it| it.is_as_promising(port == Port::Other)) {
            true => resemblance,
            false => Resemblance::SameNumbers,
        }
    }

    #[inline(never)]
    fn follow(
        &mut self,
        stored: &Stored,
        segment: &Segment<'_>,
        sender: Side,
        port: Port,
    ) -> usize {
        self.connections.make_room();
        let (key, forward) = stored.headers.connection_key();
        let from_client = sender == Side::Client;
        let (source, destination) = stored.headers.addresses();
        let (client, server) =
            if from_client { (source, destination) } else { (destination, source) };
        let from_start = segment.flags.has(TcpFlags::SYN);
        let resemblance =
            if from_start { self.resemblance(stored, segment, port) } else { Resemblance::None };
        let (reading, shared) = (self.reading, &mut self.connections.shared);
        let slot = self.connections.table.insert(key, stored.hash, |slot| {
            let session =
                Session::new(slot, client, server, segment.frame, segment.time, from_start);
            let session = Session { provenance: segment.provenance(), ..session };
            let mut stages = Stages::new(session, port, reading);
            if from_start && port != Port::Other && resemblance == Resemblance::None {
                stages.recognise(shared);
            }
            Entry::new(stages, forward == from_client, port, resemblance)
        });
        self.connections.watch(slot, segment.frame);
        slot
    }

    /// Remembers a broker, and reads what older connections sent to it before.
    #[cold]
    fn learn(&mut self, listener: SocketAddr) {
        if !self.ports.learn(listener) {
            return self.connections.budget.reached(Limit::Listeners);
        }
        if self.backlog.has_dropped(listener.port()) {
            self.connections.budget.reached(Limit::Backlog { port: listener.port() });
        }
        let mut connections = self.backlog.take(listener);
        // A new connection may have taken the addresses since.
        connections
            .retain(|kept| kept.segments().take(1).all(|(first, _)| self.find(first).is_none()));
        let mut segments: Vec<_> = connections.iter().flat_map(|kept| kept.segments()).collect();
        segments.sort_by_key(|(_, segment)| segment.frame);
        segments.iter().for_each(|(stored, segment)| self.segment(stored, segment, usize::MAX));
    }

    /// Does what need only be done between batches.
    pub fn tidy(&mut self) {
        self.connections.tidy();
        let is_followed = |it: &Original| {
            self.backlog.has(&it.key) || self.connections.table.find(&it.key, it.hash).is_some()
        };
        self.translations.tidy(self.connections.shared.analysis.now, is_followed);
    }

    /// Adds what was left out to the summary of the input.
    pub fn account(&self, input: &mut Summary) {
        input
            .warnings
            .extend(input.census.limits_reached().chain(self.connections.budget.warnings()));
        input.census.other_tls = self.connections.other_tls.by_port();
    }
}
