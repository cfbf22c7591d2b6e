//! Subscribers that miss messages while they are away, because their session ends with their connection.

use std::collections::VecDeque;
use std::rc::Rc;

use super::memory::{A_DAY, remember};
use crate::connection::{Acknowledgement, Effect, PacketContext, Transition, shared_filter};
use crate::fleet::{Absences, ClientKey, ClientMap, End, Ending, Fleet, Watch};
use crate::limits::fleet::{REMEMBERED_FILTERS, UNCONFIRMED_MISSES};
use crate::model::{Elapsed, Moment, Origin, Side};
use crate::mqtt::{PacketType, Property, Value, Version, quoted, topic};
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "session-not-kept",
        summary: "A subscriber misses messages while it is away",
        meaning: "It had subscribed at QoS 1 or 2, and found no session when it came back. The messages that the \
            broker acknowledged meanwhile are lost to it, unless they were retained. The finding says why the \
            session ended. Where the capture shows no such message, it is reported only for a client that asks to \
            resume.",
        remedy: "Connect with a fixed client id and without clean session. In MQTT 5 also set a Session Expiry \
            Interval longer than the longest absence.",
    }
    SESSION_NOT_KEPT: [],
}

#[derive(Default)]
pub struct SessionsNotKept {
    away: ClientMap<Absence>,
    absences: Absences,
}

#[derive(Default)]
pub struct State {
    /// The Session Expiry Interval in seconds, and who set it last.
    expiry: Option<(u32, Side)>,
    /// The absence that this connection ends, until the client has subscribed again.
    absence: Option<Box<Absence>>,
    unconfirmed: Option<Box<Unconfirmed>>,
}

/// A client's messages that absent subscribers miss if the broker takes them, by their identifiers.
type Unconfirmed = VecDeque<(u16, Rc<Watch>)>;

struct Absence {
    left: Moment,
    expiry: Option<(u32, Side)>,
    was_clean: bool,
    was_planned: bool,
    filters: Box<[Missed]>,
}

struct Missed {
    watch: Rc<Watch>,
    /// The watch's count when the client left.
    before: u64,
    /// How many messages had come since when it was back, and the latest of them.
    by_return: Option<(u64, Moment)>,
}

impl FleetRule for SessionsNotKept {
    type State = State;

    #[inline(always)]
    fn packet(
        &mut self,
        state: &mut State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        match &transition.effect {
            Effect::Request(_) if !self.absences.is_empty() => self.publication(state, packet, cx),
            Effect::Acknowledgement(Acknowledgement::Awaited { request, .. }) => {
                if transition.subscriptions.is_some() {
                    state.absence.take_if(|absence| absence.report(cx));
                } else if let Some(unconfirmed) = &mut state.unconfirmed
                    && (request.last, packet.sender) == (PacketType::Publish, Side::Server)
                {
                    while let Some(place) = unconfirmed.iter().position(|it| it.0 == request.id)
                        && let Some((_, watch)) = unconfirmed.remove(place)
                    {
                        if !packet.packet.reason().is_failure() {
                            watch.messages.update(|count| count + 1);
                            watch.latest.set(Moment { frame: request.frame, time: request.time });
                        }
                    }
                }
            }
            Effect::Connect | Effect::Connack | Effect::Disconnect => {
                if let Some(Value::Number(seconds)) =
                    packet.packet.property(Property::SessionExpiry)
                {
                    state.expiry = Some((seconds, packet.sender));
                }
                if packet.kind() == PacketType::Connack && !self.away.is_empty() {
                    state.absence = self.come_back(fleet, cx);
                }
            }
            _ => {}
        }
    }

    fn close(
        &mut self,
        state: &mut State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        let (session, connection, expiry) =
            (cx.session, cx.connection, std::mem::take(state).expiry);
        if session.own_id().is_none() || !connection.handshake.is_accepted() {
            return;
        }
        if !self.away.is_empty() {
            self.away.take(&ClientKey::of(session), cx.evidence.now);
        }
        let (Some(subscriptions), Some(connect)) =
            (&connection.subscriptions, connection.handshake.complete_connect())
        else {
            return;
        };
        if matches!(ending.end, End::Open | End::Takeover)
            || fleet.successor_of(session).is_some()
            || !cx.evidence.is_whole()
        {
            return;
        }
        // Nothing is queued at QoS 0, and the rest of a group takes what one member misses.
        let queued = subscriptions.held().filter(|it| it.1 > 0 && shared_filter(it.0).is_none());
        let mut filters: Vec<_> = queued.map(|it| it.0).collect();
        filters.sort_unstable();
        filters.truncate(REMEMBERED_FILTERS);
        // A message that matches two filters counts once.
        let is_covered = |it: &[u8]| filters.iter().any(|&wide| covers(wide, it));
        let watches = filters
            .iter()
            .filter(|it| !is_covered(it))
            .filter_map(|it| self.absences.watch(session.server, it));
        let filters: Box<[_]> = watches
            .map(|watch| Missed { before: watch.messages.get(), watch, by_return: None })
            .collect();
        if !filters.is_empty() {
            let absence = Absence {
                left: Moment { frame: cx.evidence.link.latest().frame, time: ending.time },
                expiry,
                was_clean: connect.is_clean(),
                was_planned: ending.end == End::Disconnect,
                filters,
            };
            remember(&mut self.away, ClientKey::of(session), absence, A_DAY, cx);
        }
    }
}

/// Whether another filter matches all that `narrow` does.
fn covers(wide: &[u8], narrow: &[u8]) -> bool {
    wide != narrow
        && topic::matches(wide, narrow)
        && (wide.ends_with(b"#") || !narrow.ends_with(b"#"))
}

impl SessionsNotKept {
    fn publication(&self, state: &mut State, context: &PacketContext<'_>, cx: &Context<'_>) {
        let packet = context.packet;
        // A retained message is sent on the next SUBSCRIBE, and one that expires need not wait.
        if let Some((topic, id)) = context.sound_topic().zip(context.id())
            && context.sender == Side::Client
            && !(packet.dup() || packet.retain())
            && !packet.properties.contains(Property::MessageExpiry)
        {
            self.absences.each_match(cx.session.server, topic, |watch| {
                let unconfirmed = state.unconfirmed.get_or_insert_default();
                if unconfirmed.len() >= UNCONFIRMED_MISSES {
                    unconfirmed.pop_front();
                }
                unconfirmed.push_back((id, watch.clone()));
            });
        }
    }

    /// Takes a CONNACK. Returns the absence that it ends, if the session is gone.
    fn come_back(&mut self, fleet: &Fleet, cx: &Context<'_>) -> Option<Box<Absence>> {
        let connack = cx.connection.handshake.connack.filter(|it| it.reason.code == 0)?;
        let mut absence = self.away.take(&ClientKey::of(cx.session), cx.evidence.now)?;
        let (left, address) = (absence.left, ClientKey::of_address(cx.session));
        if connack.session_present || fleet.may_have_connected(&address, left.time) {
            return None;
        }
        for it in &mut absence.filters {
            let (count, latest) = (it.watch.messages.get() - it.before, it.watch.latest.get());
            it.by_return = (count > 0 && latest.frame > left.frame).then_some((count, latest));
        }
        Some(Box::new(absence))
    }
}

impl Absence {
    /// Reports the filters that the client holds again, once it has had all its answers. Returns whether it did.
    fn report(&self, cx: &mut Context<'_>) -> bool {
        let (connection, handshake) = (cx.connection, &cx.connection.handshake);
        let (Some(subscriptions), Some(connect), Some(connack)) =
            (&connection.subscriptions, &handshake.connect, handshake.connack)
        else {
            return false;
        };
        let is_held = |it: &&Missed| subscriptions.matching(&it.watch.filter).any(|it| it.qos > 0);
        let missed = self.filters.iter().filter(is_held).filter_map(|it| Some((it, it.by_return?)));
        let count: u64 = missed.clone().map(|(_, (count, _))| count).sum();
        let worst = missed.max_by_key(|(_, (count, _))| *count);
        let awaits_others = self.filters.iter().any(|it| it.by_return.is_some());
        if subscriptions.is_asking() || (worst.is_none() && (awaits_others || connect.is_clean())) {
            return false;
        }
        let away = connack.origin.time - self.left.time;
        let (variant, sender, reason) = self.reason(connect.is_clean(), away, cx.version());
        let (at, message) = match worst {
            Some((it, (_, Moment { frame, time }))) => (
                Origin { frame, time, ..Origin::default() },
                format!(
                    "the client missed {count} {} to {} while it was away for {away}",
                    if count == 1 { "message" } else { "messages" },
                    quoted(&it.watch.filter)
                ),
            ),
            None => (
                connack.origin,
                format!("the client asks to resume after {away}, and its session is gone"),
            ),
        };
        let finding = cx.raise(&SESSION_NOT_KEPT, Some(sender), at, message);
        finding
            .variant(variant)
            .times(count.max(1))
            .fact("reason", variant)
            .fact("away_ms", away)
            .fact("missed", worst.map(|_| count))
            .fact("filter", worst.map(|(it, _)| &*it.watch.filter))
            .fact("session_expiry_s", self.expiry.map(|it| it.0))
            .detail(reason);
        if sender == Side::Server {
            finding.advise(
                "Turn on the broker's persistence, and raise its limit on how long sessions last.",
            );
        }
        // Libraries ask to resume after any lost link, whether or not their user wants a session.
        if worst.is_none() && (self.was_clean || !self.was_planned) {
            finding.at_most(Severity::Note);
        }
        true
    }

    /// Why the session ended: a word, whose doing it is, and a sentence.
    fn reason(
        &self,
        is_clean: bool,
        away: Elapsed,
        version: Version,
    ) -> (&'static str, Side, String) {
        let has_expiry = version.has_properties();
        let expiry = self.expiry.map(|(seconds, by)| (Elapsed::seconds(seconds.into()), by));
        match expiry {
            _ if is_clean && has_expiry => (
                "clean-session",
                Side::Client,
                "It connects with Clean Start, which discards the session and its queue.".to_owned(),
            ),
            _ if is_clean || (self.was_clean && !has_expiry) => (
                "clean-session",
                Side::Client,
                "It connects with a clean session, so the broker queues nothing for it.".to_owned(),
            ),
            None | Some((Elapsed::ZERO, Side::Client)) if has_expiry => (
                "no-expiry",
                Side::Client,
                "Its Session Expiry Interval is absent or 0, so in MQTT 5 the session ends with the connection."
                    .to_owned(),
            ),
            // Brokers count whole seconds.
            Some((expiry, by)) if expiry <= away + Elapsed::seconds(1) => (
                "short-expiry",
                by,
                format!("The {} set the Session Expiry Interval to only {expiry}.", by.noun()),
            ),
            _ => (
                "lost",
                Side::Server,
                "The broker was to keep the session. It may have restarted without persistence, limit how long \
                 sessions last, or be another node of a cluster."
                    .to_owned(),
            ),
        }
    }
}
