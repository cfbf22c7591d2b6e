//! Wills that were due, and did not reach a subscriber.

use std::cell::Cell;
use std::rc::Rc;

use hashbrown::HashMap;

use super::memory::remember;
use crate::connection::{Effect, Evidence, PacketContext, SKEW, Transition};
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, Subscriber};
use crate::limits::fleet::OWED_WILLS;
use crate::model::{Elapsed, Goodbye, Origin, Side, Time};
use crate::mqtt::{FieldName, Health, PacketType, Property, Value, quoted};
use crate::rules::connection::capture::limit_reached;
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "will-not-published",
        summary: "A will is due and does not arrive",
        meaning: "A connection ended without a normal DISCONNECT, and the client did not return within its Will \
            Delay Interval. A subscriber on the same listener had a matching filter, and got nothing on the will's \
            topic. Takeovers are left out, since brokers differ on them.",
        thresholds: sentences![
            "A will is waited for up to {FILE_PATIENCE} in a file, and {LIVE_PATIENCE} live.",
        ],
        remedy: "Check that the device may write to the will's topic, and that the subscriber may read it. Brokers \
            accept a CONNECT whose will they will not publish.",
    }
    WILL_NOT_PUBLISHED: [cite("3.1.2-8", "3.1.2-8")],
}

/// How long a will is waited for in a file.
const FILE_PATIENCE: Elapsed = Elapsed::seconds(60);
/// The same live, where someone waits for the finding.
const LIVE_PATIENCE: Elapsed = Elapsed::seconds(10);
/// The same when the subscriber leaves, and the wait cannot go on.
const LAST_PATIENCE: Elapsed = Elapsed::seconds(3);
/// MQTT 5's DISCONNECT that asks for the will.
const WITH_WILL: u8 = 0x04;

#[derive(Default)]
pub struct Wills {
    /// By the number of each subscriber's session.
    owed: HashMap<u64, Vec<Rc<Due>>>,
    count: usize,
    /// Those that a reconnect would cancel.
    delayed: ClientMap<Rc<Due>>,
}

pub struct Will {
    topic: Box<[u8]>,
    delay: Elapsed,
    /// That of its CONNECT, which is more than its own.
    size: usize,
}

/// A will whose connection has ended.
struct Due {
    will: Box<Will>,
    session: u64,
    address: ClientKey,
    ended: Origin,
    /// The broker cannot have published it before.
    earliest: Time,
    /// The code of the client's DISCONNECT.
    code: Option<u8>,
    is_cancelled: Cell<bool>,
}

impl Will {
    fn of(connect: &PacketContext<'_>) -> Option<Box<Self>> {
        let is_sound = connect.is_complete()
            && connect.packet.health == Health::Clean
            && connect.framed.login.is_some_and(|it| !it.malformed);
        let (mut topic, mut delay) = (None, Elapsed::ZERO);
        connect.packet.each_field(|field| match (field.name, field.value) {
            (FieldName::WillTopic, Value::Text(text)) => topic = Some(text),
            (FieldName::WillProperty(Property::WillDelay), Value::Number(seconds)) => {
                delay = Elapsed::seconds(seconds.into())
            }
            _ => {}
        });
        // Platforms keep messages on their reserved topics to themselves.
        let topic = topic.filter(|it| is_sound && !it.starts_with(b"$"))?.into();
        Some(Box::new(Self { topic, delay, size: connect.packet.size }))
    }
}

impl FleetRule for Wills {
    type State = Option<Box<Will>>;

    #[inline(always)]
    fn packet(
        &mut self,
        will: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if matches!(transition.effect, Effect::Connect) {
            if cx.connection.handshake.connect.as_ref().is_some_and(|it| it.will_qos().is_some()) {
                *will = Will::of(packet);
            }
            if !self.delayed.is_empty()
                && let Some(due) = self.delayed.take(&ClientKey::of(cx.session), cx.evidence.now)
            {
                due.is_cancelled.set(true);
            }
        }
    }

    fn tick(&mut self, _: &mut Self::State, fleet: &mut Fleet, cx: &mut Context<'_>) {
        if !self.owed.is_empty()
            && let Some(mut owed) = self.owed.remove(&cx.session.number)
        {
            self.count -= owed.len();
            let patience = if cx.evidence.live { LIVE_PATIENCE } else { FILE_PATIENCE };
            owed.retain(|due| due.judge(patience, fleet, cx));
            self.count += owed.len();
            self.owed.extend((!owed.is_empty()).then_some((cx.session.number, owed)));
        }
    }

    fn close(
        &mut self,
        will: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if !self.owed.is_empty() {
            for due in self.owed.remove(&cx.session.number).unwrap_or_default() {
                self.count -= 1;
                due.judge(LAST_PATIENCE, fleet, cx);
            }
        }
        if let Some(due) = will.take().and_then(|will| Due::at_end(will, ending, fleet, cx)) {
            self.owe(Rc::new(due), fleet, cx);
        }
    }
}

impl Wills {
    fn owe(&mut self, due: Rc<Due>, fleet: &Fleet, cx: &mut Context<'_>) {
        let (session, will) = (cx.session, &due.will);
        for subscriber in fleet.deliveries.subscribers_of(session.server, &will.topic) {
            if subscriber.number == session.number || !due.is_missed_by(subscriber) {
                continue;
            }
            if self.count >= OWED_WILLS {
                return limit_reached("too many wills are due at once to watch them all", cx);
            }
            let owed = self.owed.entry(subscriber.number).or_default();
            // It may have several filters that match.
            if owed.last().is_none_or(|last| !Rc::ptr_eq(last, &due)) {
                owed.push(due.clone());
                self.count += 1;
            }
        }
        if will.delay > Elapsed::ZERO && Rc::strong_count(&due) > 1 {
            let lifetime = will.delay + LAST_PATIENCE;
            remember(&mut self.delayed, ClientKey::of(session), due.clone(), lifetime, cx);
        }
    }
}

impl Due {
    /// The will, if the capture proves that the broker saw the connection end in a way that calls for it.
    fn at_end(will: Box<Will>, ending: &Ending, fleet: &Fleet, cx: &Context<'_>) -> Option<Self> {
        let (handshake, evidence) = (&cx.connection.handshake, &cx.evidence);
        let (hangup, server) = (evidence.link.hangup?, &evidence.link.ends[Side::Server]);
        let code = handshake.disconnects[Side::Client].map(|it| it.reason.code);
        let broker_knows = match ending.end {
            End::Takeover | End::ResetInTransit => false,
            End::ClientClosed if hangup.how == Goodbye::Reset => true,
            _ => server.goodbye.is_some(),
        };
        let is_due = broker_knows
            && code != Some(0)
            && handshake.is_accepted()
            && fleet.successor_of(cx.session).is_none()
            && evidence.is_whole()
            && evidence.confirmed_until().is_some();
        // A reset may come from a broker that gave the connection up long before.
        let gave_up =
            if server.goodbye == Some(Goodbye::Reset) { server.last_data } else { ending.time };
        is_due.then(|| Self {
            will,
            session: cx.session.number,
            address: ClientKey::of_address(cx.session),
            ended: hangup.origin,
            earliest: gave_up.min(ending.time),
            code,
            is_cancelled: Cell::new(false),
        })
    }

    fn is_missed_by(&self, subscriber: &Subscriber) -> bool {
        subscriber.has_awaited(&self.will.topic, self.will.size, self.earliest)
            && !subscriber.may_have_had(&self.will.topic, self.earliest + Elapsed(-SKEW.0))
    }

    /// Reports it if this subscriber has gone without it for `patience`. Returns whether it is still awaited.
    fn judge(&self, patience: Elapsed, fleet: &Fleet, cx: &mut Context<'_>) -> bool {
        let (topic, delay) = (&*self.will.topic, self.will.delay);
        let Some(subscriber) = fleet.deliveries.subscriber(cx.session.slot) else { return false };
        let may_be_back =
            delay > Elapsed::ZERO && fleet.may_have_connected(&self.address, self.earliest);
        if self.is_cancelled.get() || may_be_back || !self.is_missed_by(subscriber) {
            return false;
        }
        let waited = served_for(self.ended.time + delay, cx);
        if waited < patience {
            return true;
        }
        let message = format!("the will on {} did not reach this subscriber", quoted(topic));
        let is_served = subscriber.last_delivery.is_some()
            || fleet.deliveries.is_seen_to_forward(cx.session.server);
        let how = self.code.map_or("without DISCONNECT".to_owned(), |code| {
            format!("with a DISCONNECT of code 0x{code:02x}")
        });
        let finding = cx.raise(&WILL_NOT_PUBLISHED, None, self.ended, message);
        finding
            .about(PacketType::Publish)
            .on_topic(topic)
            .fact("will_session", self.session)
            .fact("will_delay_ms", delay)
            .fact("waited_ms", waited)
            .detail(format!(
                "Session {} ended {how}, and the subscriber was served for {waited} after the will was due.",
                self.session
            ));
        if self.code.is_some_and(|code| code != WITH_WILL) {
            finding.variant("code").detail(
                "Some brokers drop the will on any DISCONNECT but 0x04, so send that code.",
            );
        }
        if !is_served {
            finding.at_most(Severity::Note).detail(
                "This listener is not seen to forward anything, and some platforms do not.",
            );
        }
        false
    }
}

/// For how long after `since` the capture proves that the broker could have sent this subscriber a message.
fn served_for(since: Time, cx: &Context<'_>) -> Elapsed {
    let (evidence @ Evidence { link, .. }, connection) = (cx.evidence, cx.connection);
    let window = link.health[Side::Client].trouble().map(|it| it.window);
    let is_held_up = window.is_some_and(|it| it.since.is_some() || it.latest.until >= since)
        || connection.exchanges[Side::Server]
            .iter()
            .any(|it| evidence.now - it.time > LAST_PATIENCE);
    let limits = [
        evidence.confirmed_until(),
        link.hangup.map(|it| it.origin.time),
        connection.handshake.first_disconnect().map(|(_, it)| it.origin.time),
    ];
    // A reset does not show that its sender still had the connection.
    let spoke = link
        .ends
        .0
        .map(|end| if end.goodbye == Some(Goodbye::Reset) { end.last_data } else { end.last_time });
    match limits.into_iter().flatten().chain(spoke).min() {
        Some(until) if limits[0].is_some() && !is_held_up => evidence.elapsed(since, until),
        _ => Elapsed::ZERO,
    }
}
