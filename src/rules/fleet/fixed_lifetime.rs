//! Connections that keep ending at the same age.

use std::collections::VecDeque;

use super::memory::{A_DAY, remember};
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, ListenerId, Listeners, PROMPT};
use crate::model::{Elapsed, Side, Time};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "fixed-lifetime",
        summary: "Connections keep ending at the same age",
        meaning: "They ended with no reason given, and not through idleness. Either the broker's side ended them, or \
            one client gave up its own and came straight back.",
        thresholds: sentences![
            "It takes {PATTERN} connections with the same age of {LEAST_AGE} or more.",
            "A client that ends them is back within {STRAIGHT_BACK}.",
        ],
        remedy: "Look for a timer of that length: a token's expiry, a balancer's or a proxy's limit on a connection, or \
            a watchdog in the device.",
        explains: &["reconnect-loop", "closed-on-packet"],
    }
    SAME_AGE: [],
}

/// Connections that end sooner are a plain loop.
const LEAST_AGE: Elapsed = Elapsed::seconds(10);
/// How many endings make a pattern.
const PATTERN: usize = 3;
/// The latest endings on a listener that are compared. Most of them must agree.
const COMPARED: usize = 8;
/// A client that is back within this time did not mean to leave.
const STRAIGHT_BACK: Elapsed = Elapsed::seconds(30);

#[derive(Clone, Copy)]
struct Lifetime {
    age: Elapsed,
    ended: Time,
    by: Side,
    is_counted: bool,
}

/// The latest lifetimes, the oldest first.
#[derive(Default)]
struct Lifetimes(VecDeque<Lifetime>);

#[derive(Default)]
pub struct FixedLifetimes {
    by_client: ClientMap<Lifetimes>,
    /// Of connections that the server ended, for clients that cannot be told apart or that end only once each.
    by_listener: Listeners<Lifetimes>,
}

impl FleetRule for FixedLifetimes {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let (session, age) = (cx.session, cx.evidence.elapsed(cx.session.started, ending.time));
        let by = ender(ending, age, cx);
        if by.is_none() && self.by_client.is_empty() {
            return;
        }
        let key = ClientKey::of(session);
        let mut own = self.by_client.take(&key, cx.evidence.now).unwrap_or_default();
        let Some(by) = by else { return };
        if by == Side::Client
            && own.0.back().is_some_and(|it| {
                !(Elapsed::ZERO..STRAIGHT_BACK).contains(&(session.started - it.ended))
            })
        {
            own.0.clear();
        }
        let mut lifetime = Lifetime { age, ended: ending.time, by, is_counted: false };
        let shared = self
            .by_listener
            .of(session.server, &mut ListenerId::default())
            .filter(|_| by == Side::Server);
        let count = [Some(&mut own), shared].into_iter().flatten().fold(0, |most, lifetimes| {
            let count = lifetimes.add(lifetime);
            lifetime.is_counted |= count > 0;
            most.max(count)
        });
        if count > 0 {
            report(lifetime, count, cx);
        }
        remember(&mut self.by_client, key, own, A_DAY, cx);
    }
}

/// Who ended a connection that was old enough and in good health, and gave no reason.
fn ender(ending: &Ending, age: Elapsed, cx: &Context<'_>) -> Option<Side> {
    let (connection, link) = (cx.connection, cx.evidence.link);
    let spoke = connection.last_spoke(Side::Client).unwrap_or(link.ends[Side::Client].last_data);
    // Bytes that the capture has cut off may be a DISCONNECT.
    let may_have_left = connection.last_spoke(Side::Client).is_none()
        && ending.time - spoke < link.round_trip().unwrap_or_default() + PROMPT;
    let by = match ending.end {
        _ if may_have_left => return None,
        _ if age < LEAST_AGE || !cx.session.from_start || !link.is_two_way() => return None,
        // One that is idle for most of its life dies of that.
        End::ServerClosed | End::ServerDisconnect if ending.time - spoke < age.percent(50) => {
            Side::Server
        }
        // One that waits for an answer has a reason to give up.
        End::ClientClosed
            if connection.handshake.is_accepted()
                && cx.evidence.confirmed_until().is_some()
                && connection.activity.unanswered_ping().is_none()
                && connection.exchanges[Side::Client]
                    .iter()
                    .all(|it| ending.time - it.time < PROMPT) =>
        {
            Side::Client
        }
        _ => return None,
    };
    Some(by)
}

fn are_alike(age: Elapsed, other: Elapsed) -> bool {
    // Timers are checked about once a second.
    (age.0 - other.0).abs() <= (age.percent(1) + age.percent(5).min(Elapsed::seconds(1))).0
}

impl Lifetimes {
    /// Takes one more. If it is part of a pattern, returns how many of that pattern are not yet counted.
    fn add(&mut self, new: Lifetime) -> u64 {
        if self.0.len() >= COMPARED {
            self.0.pop_front();
        }
        self.0.push_back(new);
        let fits = |it: &Lifetime| it.by == new.by && are_alike(new.age, it.age);
        let alike = || self.0.iter().filter(|it| fits(it));
        // Connections that end together were ended by one event.
        let are_apart = alike().any(|it| new.ended - it.ended > PROMPT);
        if alike().count() < PATTERN.max(self.0.len() / 2 + 1) || !are_apart {
            return 0;
        }
        let uncounted = self.0.iter_mut().filter(|it| fits(it) && !it.is_counted);
        uncounted.map(|it| it.is_counted = true).count() as u64
    }
}

fn report(Lifetime { age, by, .. }: Lifetime, count: u64, cx: &mut Context<'_>) {
    let (link, keep_alive) = (cx.evidence.link, cx.session.keep_alive_period());
    let has_pinged = cx.connection.activity.pong.is_some();
    let at = link.hangup.map_or(link.latest(), |hangup| hangup.origin);
    let message = format!("the {} ends connection after connection at an age of {age}", by.noun());
    let finding = cx.raise(&SAME_AGE, Some(by), at, message);
    finding.in_sessions(count).await_cause().fact("age_ms", age).fact("keep_alive_ms", keep_alive);
    let multiples = [
        (100, "one keep-alive period"),
        (150, "one and a half keep-alive periods"),
        (200, "two keep-alive periods"),
    ];
    let multiple = multiples
        .into_iter()
        .find(|(percent, _)| keep_alive.is_some_and(|it| are_alike(age, it.percent(*percent))));
    match (by, multiple) {
        (Side::Client, Some((_, words))) if !has_pinged => finding
            .variant("ping")
            .detail(format!("That is {words}, and it never sent PINGREQ."))
            .advise("The client's ping logic gives up where it should ping. Check its timer, and that its network loop runs."),
        (_, Some((_, words))) => finding.detail(format!("That is {words}.")),
        (Side::Server, None) => finding.detail("They were in use until then."),
        (Side::Client, None) => finding.detail("It sends no DISCONNECT, and connects again."),
    };
}
