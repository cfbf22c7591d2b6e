//! Clients that lose their session, and do not subscribe again.

use std::rc::Rc;

use hashbrown::HashMap;

use super::memory::{A_DAY, remember};
use crate::connection::{Effect, PacketContext, Transition, shared_filter};
use crate::fleet::{ClientKey, ClientMap, End, Ending, FilterIndex, Fleet};
use crate::limits::fleet::REMEMBERED_FILTERS;
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::{PacketType, quoted, topic};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "subscription-lost",
        summary: "A client does not subscribe again after losing its session",
        meaning: "It had subscriptions, reconnected, and was told that no session is present. It sent no SUBSCRIBE, \
            so it looks healthy and receives nothing.",
        thresholds: sentences![
            "It has {PATIENCE} to subscribe, or {PATIENCE_AFTER_A_MISS} once a matching message has passed it by.",
        ],
        remedy: "Subscribe in the handler for CONNACK, whenever session present is 0.",
    }
    SUBSCRIPTION_LOST: [],
}

/// A client that has not subscribed again after this long is not going to.
const PATIENCE: Elapsed = Elapsed::seconds(60);
/// The same once a message has passed it by.
const PATIENCE_AFTER_A_MISS: Elapsed = Elapsed::seconds(10);
/// A client has had the time to subscribe this long after CONNACK.
const TIME_TO_SUBSCRIBE: Elapsed = Elapsed::seconds(2);

type Filters = Box<[Rc<[u8]>]>;

#[derive(Default)]
pub struct LostSubscriptions {
    /// Some of the filters that each client last held.
    held: ClientMap<Filters>,
    /// The lost filters of the connections that have missed nothing yet, by slot.
    lost: FilterIndex,
    /// By slot, the first message that such a connection has missed, and its topic.
    missed: HashMap<u32, (Origin, Box<[u8]>)>,
}

impl FleetRule for LostSubscriptions {
    /// The filters that this connection has lost and not made again.
    type State = Option<Filters>;

    #[inline(always)]
    fn packet(
        &mut self,
        lost: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        match (packet.kind(), packet.sender) {
            (PacketType::Connack, _)
                if matches!(transition.effect, Effect::Connack) && !self.held.is_empty() =>
            {
                *lost = self.watch(cx)
            }
            (PacketType::Publish, Side::Client) if !self.lost.is_empty() => {
                self.publication(packet, cx)
            }
            (PacketType::Publish, Side::Server)
            | (PacketType::Subscribe | PacketType::Unsubscribe, _)
                if lost.is_some() =>
            {
                self.stop_watching(lost, cx)
            }
            _ if transition.subscriptions.is_some() => self.note_filters(cx),
            _ => {}
        }
    }

    fn tick(&mut self, lost: &mut Self::State, _: &mut Fleet, cx: &mut Context<'_>) {
        if let Some(connack) = cx.connection.handshake.connack.filter(|_| lost.is_some()) {
            let missed = self.missed.get(&(cx.session.slot as u32)).map(|(origin, _)| origin.time);
            if missed.is_some_and(|at| cx.has_waited(at, PATIENCE_AFTER_A_MISS))
                || cx.has_waited(connack.origin.time, PATIENCE)
            {
                self.report(lost, connack.origin, cx);
            }
        }
    }

    fn close(
        &mut self,
        lost: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if !cx.evidence.is_unbroken() && !self.held.is_empty() {
            // It may have unsubscribed unseen.
            self.held.take(&ClientKey::of(cx.session), Time::NEVER);
        }
        let Some(connack) = cx.connection.handshake.connack.filter(|_| lost.is_some()) else {
            return;
        };
        // Under a shared id, the subscriptions were another client's.
        if fleet.successor_of(cx.session).is_none() {
            self.settle(lost, connack.origin, ending, cx);
            cx.presuming(|cx| self.settle(lost, connack.origin, ending, cx));
        }
        self.stop_watching(lost, cx);
    }
}

impl LostSubscriptions {
    /// Judges a connection when the wait cannot go on.
    fn settle(
        &mut self,
        lost: &mut Option<Filters>,
        connack: Origin,
        ending: &Ending,
        cx: &mut Context<'_>,
    ) {
        let (began, missed) = (connack.time, self.missed.get(&(cx.session.slot as u32)));
        let watched = cx.evidence.watched_for(began);
        // The client had had the time to subscribe when the message came, or has had it since.
        let has_missed = missed.is_some_and(|(origin, _)| {
            let was_up = ending.end == End::Open || origin.time <= ending.time;
            was_up && watched >= TIME_TO_SUBSCRIBE && origin.time - began >= TIME_TO_SUBSCRIBE
                || watched >= origin.time - began + TIME_TO_SUBSCRIBE
        });
        if has_missed || watched >= PATIENCE_AFTER_A_MISS {
            self.report(lost, connack, cx);
        }
    }

    #[cold]
    fn note_filters(&mut self, cx: &mut Context<'_>) {
        if let Some(subscriptions) = &cx.connection.subscriptions
            && cx.session.own_id().is_some()
        {
            let held = subscriptions.held().filter(|_| cx.evidence.is_unbroken());
            let inner = |(filter, _): (&Rc<[u8]>, u8)| {
                shared_filter(filter).map_or(filter.clone(), Rc::from)
            };
            let filters = held.take(REMEMBERED_FILTERS).map(inner).collect();
            remember(&mut self.held, ClientKey::of(cx.session), filters, A_DAY, cx);
        }
    }

    /// Takes a CONNACK. Returns the filters that it says are gone.
    #[cold]
    fn watch(&mut self, cx: &Context<'_>) -> Option<Filters> {
        let (session, connection) = (cx.session, cx.connection);
        let connack = connection.handshake.connack?;
        let starts_empty = connack.reason.code == 0 && !connack.session_present;
        if !starts_empty || !cx.evidence.is_unbroken() || connection.subscriptions.is_some() {
            return None;
        }
        let filters =
            self.held.get(&ClientKey::of(session), cx.evidence.now).filter(|it| !it.is_empty())?;
        filters
            .iter()
            .for_each(|filter| _ = self.lost.insert(session.server, filter, session.slot as u32));
        Some(filters.clone())
    }

    fn publication(&mut self, packet: &PacketContext<'_>, cx: &Context<'_>) {
        let (Some(topic), broker) = (packet.sound_topic(), cx.session.server) else { return };
        let groups = self.lost.matching(broker, topic);
        let all: Vec<_> = groups
            .flat_map(|it| it.members.iter().map(|&slot| (it.filter.clone(), slot)))
            .collect();
        for (filter, slot) in all {
            self.lost.remove(broker, &filter, slot);
            self.missed.entry(slot).or_insert_with(|| (packet.origin, topic.into()));
        }
    }

    #[cold]
    fn stop_watching(&mut self, lost: &mut Option<Filters>, cx: &Context<'_>) {
        let slot = cx.session.slot as u32;
        lost.take()
            .iter()
            .flatten()
            .for_each(|filter| self.lost.remove(cx.session.server, filter, slot));
        self.missed.remove(&slot);
    }

    fn report(&mut self, lost: &mut Option<Filters>, connack: Origin, cx: &mut Context<'_>) {
        let missed = self.missed.get(&(cx.session.slot as u32));
        let is_missed =
            |filter: &&Rc<[u8]>| missed.is_none_or(|(_, topic)| topic::matches(filter, topic));
        if let Some(filter) = lost.iter().flatten().filter(is_missed).min() {
            let message = format!(
                "the client's session is new, and it has not subscribed to {} again",
                quoted(filter)
            );
            let finding = cx.raise(&SUBSCRIPTION_LOST, Some(Side::Client), connack, message);
            finding.fact("filter", &**filter);
            if let Some((Origin { frame, .. }, topic)) = missed {
                finding.on_topic(topic).detail(format!(
                    "It misses the message to {} in frame {frame}.",
                    quoted(topic)
                ));
            }
        }
        self.stop_watching(lost, cx);
    }
}
