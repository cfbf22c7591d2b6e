//! A retained message that precedes every drop of a client, such as a command to restart. It is a `poison-message`.

use super::memory::remember;
use super::takeover::was_alive;
use crate::connection::{Fingerprint, PacketContext};
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, PROMPT};
use crate::limits::fleet::RETAINED_SUSPECTS;
use crate::model::{Elapsed, Origin, Side, Time};
use crate::mqtt::{PacketType, quoted};
use crate::rules::context::Context;
use crate::rules::definition::Check;

/// A device acts on a command within this time.
pub const OBEYS_WITHIN: Elapsed = Elapsed::seconds(30);
/// It has restarted within this time. One that is away for longer may have gone to sleep.
const RESTART: Elapsed = Elapsed::seconds(45);
/// Two drops in a row may be chance.
pub const DROPS: u32 = 3;

#[derive(Default)]
pub struct RetainedCommands(ClientMap<Run>);

/// The retained messages that one connection was sent, up to one more than are compared.
pub type Received = Vec<Retained>;

pub struct Retained {
    pub fingerprint: Fingerprint,
    topic: Box<[u8]>,
    origin: Origin,
}

/// The connections in a row that dropped after the same messages.
struct Run {
    suspects: Vec<Fingerprint>,
    count: u32,
    /// How many of them have been reported.
    counted: u32,
    /// The latest drop, and how long after the message it came.
    dropped: Time,
    delay: Elapsed,
    /// It began when the message was published to a client that had long been connected.
    has_onset: bool,
}

impl Retained {
    pub fn how_to_clear(&self) -> String {
        format!(
            "Clear it by publishing an empty retained message to {} (`mosquitto_pub -r -n -t TOPIC`), since every \
             SUBSCRIBE brings it again. Send commands without RETAIN.",
            quoted(&self.topic)
        )
    }
}

/// Takes a delivery with RETAIN set.
pub fn receive(received: &mut Received, packet: &PacketContext<'_>) {
    if let Some(topic) = packet.topic.filter(|_| received.len() <= RETAINED_SUSPECTS) {
        let (fingerprint, origin) = (packet.fingerprint, packet.origin);
        received.push(Retained { fingerprint, topic: topic.into(), origin });
    }
}

impl RetainedCommands {
    /// Takes the end of a connection. `check` is absent if the message has been reported another way.
    pub fn close(
        &mut self,
        received: &[Retained],
        check: Option<&'static Check>,
        (ending, fleet): (&Ending, &Fleet),
        cx: &mut Context<'_>,
    ) -> Option<()> {
        let session = cx.session;
        let key = || ClientKey::of(session);
        let earlier = (!self.0.is_empty()).then(|| self.0.take(&key(), Time(i64::MIN))).flatten();
        let dropped = dropped_at(ending, fleet, cx)?;
        let run = match received.last() {
            Some(last) if received.len() <= RETAINED_SUSPECTS => {
                Run::extend(earlier, received, dropped - last.origin.time, (dropped, ending), cx)
            }
            _ => None,
        };
        let mut run = run.or_else(|| Run::onset(dropped, cx))?;
        if run.count >= DROPS {
            check.into_iter().for_each(|check| _ = run.report(check, received, cx));
            run.counted = run.count;
        }
        remember(&mut self.0, key(), run, RESTART + OBEYS_WITHIN + RESTART, cx);
        Some(())
    }
}

/// When the client left or died, if nothing on its connection gave it a reason to.
fn dropped_at(ending: &Ending, fleet: &Fleet, cx: &Context<'_>) -> Option<Time> {
    let (connection, evidence) = (cx.connection, &cx.evidence);
    connection.subscriptions.as_ref()?;
    let is_sound = evidence.confirmed_until().is_some()
        && connection.offence.is_none()
        && connection.activity.unanswered_ping().is_none()
        && evidence.link.health[Side::Client].trouble().is_none_or(|it| it.retransmissions == 0);
    match ending.end {
        _ if !is_sound => None,
        End::ClientClosed | End::Disconnect => Some(ending.time),
        // A device that restarts says nothing, and then takes over from itself.
        End::Takeover => {
            let successor = fleet.successor_of(cx.session)?;
            let is_itself = successor.address == cx.session.client.ip()
                && !was_alive(evidence, successor.connect);
            is_itself.then_some(successor.connect.time)
        }
        _ => None,
    }
}

impl Run {
    /// The run that a connection begins by dropping after a message that was published while it was up.
    fn onset(dropped: Time, cx: &Context<'_>) -> Option<Self> {
        let message = cx.connection.activity.latest[Side::Server]?;
        let delay = dropped - message.finished;
        let is_onset = message.kind == PacketType::Publish
            && delay <= OBEYS_WITHIN
            && message.finished - cx.session.started > OBEYS_WITHIN;
        is_onset.then(|| Self {
            suspects: vec![message.fingerprint],
            count: 1,
            counted: 0,
            dropped,
            delay,
            has_onset: true,
        })
    }

    fn extend(
        earlier: Option<Self>,
        received: &[Retained],
        delay: Elapsed,
        (dropped, ending): (Time, &Ending),
        cx: &Context<'_>,
    ) -> Option<Self> {
        let is_after_other = cx.connection.activity.latest[Side::Server].is_some_and(|it| {
            it.kind == PacketType::Publish
                && dropped - it.finished < PROMPT
                && received.iter().all(|retained| retained.fingerprint != it.fingerprint)
        });
        if delay > OBEYS_WITHIN || is_after_other {
            return None;
        }
        let earlier = earlier.and_then(|mut run| {
            run.suspects.retain(|it| received.iter().any(|retained| retained.fingerprint == *it));
            let is_alike = delay.max(run.delay) <= delay.min(run.delay).percent(150) + PROMPT;
            (!run.suspects.is_empty() && is_alike && cx.session.started - run.dropped <= RESTART)
                .then_some(run)
        });
        // A device that reads its settings and says goodbye is going to sleep, unless it used to stay.
        if ending.end == End::Disconnect && !earlier.as_ref().is_some_and(|run| run.has_onset) {
            return None;
        }
        Some(match earlier {
            Some(run) => Self { count: run.count.saturating_add(1), dropped, delay, ..run },
            None => {
                let suspects = received.iter().map(|it| it.fingerprint).collect();
                Self { suspects, count: 1, counted: 0, dropped, delay, has_onset: false }
            }
        })
    }

    fn report(
        &self,
        check: &'static Check,
        received: &[Retained],
        cx: &mut Context<'_>,
    ) -> Option<()> {
        let mut suspects = received.iter().filter(|it| self.suspects.contains(&it.fingerprint));
        let (last, Self { count, delay, .. }) = (suspects.next_back()?, self);
        let others: Vec<_> = suspects.map(|it| quoted(&it.topic)).collect();
        let message = format!(
            "the retained message on {} probably makes the client drop: it came before each of {count} drops in a row",
            quoted(&last.topic)
        );
        cx.raise(check, Some(Side::Server), last.origin, message)
            .about(PacketType::Publish)
            .variant("retained")
            .inferred(true)
            .in_sessions((count - self.counted).into())
            .on_topic(&last.topic)
            .fact("connections", *count)
            .fact("delay_ms", *delay)
            .detail(format!("The client drops or restarts {delay} after it."))
            .advise(last.how_to_clear())
            .details((!others.is_empty()).then(|| {
                format!("It may also be another that came each time: {}.", others.join(", "))
            }))
            .await_cause();
        Some(())
    }
}
