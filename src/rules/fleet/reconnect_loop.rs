//! Clients that keep reconnecting. A loop is one finding, told when it is over.

use std::collections::BTreeMap;

use super::memory::remember;
use crate::fleet::{ClientKey, ClientMap, End, Ending, Fleet, HEALTH_CHECK};
use crate::model::{Elapsed, Handshake, Side, Time};
use crate::mqtt::PacketType;
use crate::rules::context::Context;
use crate::rules::context::Postponed;
use crate::rules::detector::FleetRule;
use crate::rules::detector::Review;

rule! {
    RULE {
        name: "reconnect-loop",
        rests_on: Times,
        summary: "A client keeps reconnecting",
        meaning: "Its connections are short, and end without DISCONNECT. The finding gives their count, period and \
            cost. In TLS without keys, a client is known by its address.",
        thresholds: sentences![
            "It takes {LOOP_LENGTH} connections in a row, of at most {SHORT_CONNECTION} each.",
            "Each begins within {LONGEST_PERIOD} of the one before.",
        ],
        remedy: "Fix what ends them, and back off between attempts.",
    }
    RECONNECT_LOOP: [],
}

/// This many short connections in a row are a loop.
const LOOP_LENGTH: u32 = 5;
/// A connection that lasts longer breaks a loop.
const SHORT_CONNECTION: Elapsed = Elapsed::seconds(60);
/// So does a longer pause between two. Back-offs commonly end at two minutes.
const LONGEST_PERIOD: Elapsed = Elapsed::seconds(180);
/// A loop is over this long after its latest connection began.
const OVER_AFTER: Elapsed = Elapsed(LONGEST_PERIOD.0 + SHORT_CONNECTION.0);

/// A run of short connections.
#[derive(Clone, Copy, Default)]
struct Streak {
    count: u32,
    /// How many of them have been reported.
    counted: u32,
    first: Time,
    /// When the latest began, and its number.
    latest: (Time, u64),
    /// When it ended.
    ended: Time,
    ip_bytes: u64,
}

#[derive(Default)]
pub struct Loops {
    streaks: ClientMap<Streak>,
    /// The finding about each loop that may go on, by its latest connection.
    running: BTreeMap<(Time, u64), Postponed>,
}

impl FleetRule for Loops {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let session = cx.session;
        let is_short = !matches!(ending.end, End::Disconnect | End::Open)
            && !may_have_said_goodbye(ending, cx)
            && ending.time - session.started <= SHORT_CONNECTION;
        // A CONNECT that the capture lacks may be anyone's. Under TLS, the address is all that there is to go by.
        let is_known = session.client_id.is_some()
            || session.tls().is_some_and(|it| it.handshake != Handshake::Unseen);
        if !is_known || (!is_short && self.streaks.is_empty()) {
            return;
        }
        let key = ClientKey::of(session);
        let earlier = self.streaks.take(&key, cx.evidence.now).filter(|it| {
            // Without an id, connections that overlap are different clients behind one address.
            (session.own_id().is_some() || session.started >= it.ended)
                && session.started - it.latest.0 <= LONGEST_PERIOD
        });
        if !is_short {
            return;
        }
        let mut streak = earlier.unwrap_or(Streak { first: session.started, ..Streak::default() });
        self.running.remove(&streak.latest);
        (streak.count, streak.ip_bytes) = (streak.count + 1, streak.ip_bytes + session.ip_bytes);
        (streak.latest, streak.ended) = ((session.started, session.number), ending.time);
        if streak.count >= LOOP_LENGTH {
            report(&streak, ending, cx);
            // Someone who is watching hears of a new loop at once.
            if cx.evidence.live && streak.counted == 0 {
                streak.counted = streak.count;
            } else {
                self.running.extend(cx.postpone().map(|finding| (streak.latest, finding)));
            }
        }
        remember(&mut self.streaks, key, streak, OVER_AFTER, cx);
    }

    fn review(&mut self, review: &mut Review<'_>) {
        while let Some(first) = self.running.first_entry()
            && review.now - first.key().0 > OVER_AFTER
        {
            review.findings.push(first.remove());
        }
    }
}

/// Whether the client may have sent a DISCONNECT that the capture does not show.
fn may_have_said_goodbye(ending: &Ending, cx: &Context<'_>) -> bool {
    let evidence = &cx.evidence;
    let may_be_unseen = match ending.end {
        End::ClientClosed => hides_packets(cx) || evidence.confirmed_until().is_none(),
        // A broker may be the first to close after it.
        End::ServerClosed => !evidence.link.ends[Side::Client].is_seen(),
        _ => return false,
    };
    cx.connection.offence.is_none() && (may_be_unseen || evidence.lacks_packets_of(Side::Client))
}

/// Whether the client may have sent a DISCONNECT in one record with another packet, or only checked the port.
fn hides_packets(cx: &Context<'_>) -> bool {
    let is_encrypted = cx.session.client_id.is_none() && cx.connection.layer_failure.is_none();
    let awaits_answer = cx.connection.inference.as_ref().is_some_and(|it| it.awaited().is_some());
    is_encrypted && !awaits_answer
}

fn report(streak: &Streak, ending: &Ending, cx: &mut Context<'_>) {
    let Streak { count, ip_bytes, .. } = *streak;
    let period = Elapsed((streak.latest.0 - streak.first).0 / i64::from(count - 1));
    let offence = cx.connection.offence.as_ref().filter(|_| ending.end == End::ProtocolError);
    let inferred = cx.session.client_id.is_none();
    let may_be_evicted = ending.end == End::ServerClosed
        && cx
            .connection
            .inference
            .as_ref()
            .is_some_and(|it| it.connack.is_some() && it.alerts[Side::Server].is_some());
    let may_be_health_check = ending.end == End::ClientClosed
        && cx.connection.handshake.is_accepted()
        && cx.connection.activity.latest[Side::Client]
            .is_some_and(|it| it.kind == PacketType::Connect)
        && ending.time - cx.session.started < HEALTH_CHECK;
    let who = match inferred {
        true => format!("what is probably one client at {}", cx.session.client.ip()),
        false => "the client".to_owned(),
    };
    let message = format!("{who} connected {count} times in a row, once every {period}");
    cx.raise(&RECONNECT_LOOP, None, cx.session.start(), message)
        .inferred(inferred)
        .in_sessions((count - streak.counted).into())
        .explain(offence.map(|it| it.rule))
        .fact("connections", count)
        .fact("period_ms", period)
        .fact("ip_bytes", ip_bytes)
        .detail(format!(
            "The attempts cost {ip_bytes} IP bytes, {} each.",
            ip_bytes / u64::from(count)
        ))
        .detail(format!("The last ended because {}.", ending.reason))
        .details(may_be_evicted.then_some(
            "The broker had accepted the client, and closed in good order. It does so when another client has the same id.",
        ))
        .details(may_be_health_check.then_some(
            "It sends nothing but CONNECT. If it is a balancer's health check, have it send DISCONNECT (`e0 00`) too.",
        ));
}
