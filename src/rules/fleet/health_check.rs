//! Health checks, summed up for each address that makes them.

use std::collections::BTreeMap;
use std::mem;
use std::net::{IpAddr, SocketAddr};

use crate::fleet::{Ending, Fleet, HEALTH_CHECK};
use crate::limits::fleet::HEALTH_CHECKERS;
use crate::model::{Elapsed, Goodbye, Side, Time};
use crate::rules::connection::tls::{ATTEMPTS, TLS_ABANDONED};
use crate::rules::context::{Context, Postponed};
use crate::rules::detector::{FleetRule, Review};
use crate::rules::finding::Finding;

rule! {
    RULE {
        name: "health-check",
        severity: Note,
        impact: Risk,
        rests_on: Times,
        summary: "Connections end before any packet, as health checks do",
        meaning: "A balancer or a monitor tests the port: it connects, perhaps sends a PROXY header or finishes a TLS \
            handshake, and leaves. These connections are not counted as drops. A port scan looks the same, and so \
            does a device that gives up before CONNECT.",
        thresholds: sentences![
            "The connection ends within {HEALTH_CHECK}.",
            "A live capture sums them up every {LIVE_INTERVAL}.",
        ],
        remedy: "Nothing, if the address is a balancer's: `--exclude-host` leaves it out. If it is a device's, read its log.",
    }
    PLAIN: [],
    IN_TLS: [],
}

const LIVE_INTERVAL: Elapsed = Elapsed::seconds(60);

/// The checks of one address on one listener, since they were last told.
struct Checks {
    first: Postponed,
    count: u64,
    latest: Time,
}

#[derive(Default)]
pub struct HealthChecks {
    untold: BTreeMap<(IpAddr, SocketAddr), Checks>,
    told: Option<Time>,
    /// Some connection was other than a TLS handshake and a bare FIN, so the capture may be of a broker at work.
    has_others: bool,
}

impl FleetRule for HealthChecks {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        self.has_others = self.has_others || !(ending.is_health_check && ends_tls_abruptly(cx));
        if !ending.is_health_check {
            return;
        }
        let (session, latest) = (cx.session, cx.session.started);
        let key = (session.client.ip(), session.server);
        if let Some(checks) = self.untold.get_mut(&key) {
            return (checks.count, checks.latest) = (checks.count + 1, checks.latest.max(latest));
        }
        let (check, when, doubt) = match session.tls() {
            None => (&PLAIN, "before any packet", "it gives up before CONNECT"),
            Some(_) => {
                (&IN_TLS, "after the TLS handshake", "it may reject the broker's certificate")
            }
        };
        let message =
            format!("{} connects to {} and leaves {when}, as a health check does", key.0, key.1);
        cx.raise(check, None, session.start(), message)
            .detail(format!("If that is a device, {doubt}."));
        if self.untold.len() < HEALTH_CHECKERS {
            self.untold
                .extend(cx.postpone().map(|first| (key, Checks { first, count: 1, latest })));
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let is_due = review.live && self.told.is_none_or(|at| review.now - at >= LIVE_INTERVAL);
        if self.untold.is_empty() || !(is_due || review.is_final()) {
            return;
        }
        self.told = Some(review.now);
        let is_alone = !self.has_others && !review.live;
        let tell = |it: Checks| {
            if is_alone && it.count >= ATTEMPTS { it.into_rejection() } else { it.sum() }
        };
        let mut sums: Vec<_> = mem::take(&mut self.untold).into_values().map(tell).collect();
        sums.sort_by_key(|it| it.finding.frame);
        review.findings.extend(sums);
    }
}

/// A monitor says goodbye in TLS, and a balancer that spares itself that sends a RST.
fn ends_tls_abruptly(cx: &Context<'_>) -> bool {
    cx.evidence.link.hangup.is_some_and(|it| it.how == Goodbye::Fin)
        && cx.connection.inference.as_ref().is_some_and(|it| it.alerts[Side::Client].is_none())
}

impl Checks {
    /// Where no one else connects, there is no service to check.
    fn into_rejection(self) -> Postponed {
        let Self { first: Postponed { session, .. }, count, .. } = self;
        let message = "the client hangs up after each TLS handshake, before CONNECT: it probably rejects the broker's certificate";
        let certificate = session.tls().and_then(|it| it.server_certificates.first());
        let mut finding = Finding::new(&TLS_ABANDONED, None, session.start(), message);
        finding
            .inferred(true)
            .in_sessions(count)
            .variant("finished")
            .details(certificate.map(|it| format!("The broker's certificate is {it}.")))
            .detail("A monitor that only tests the port would look the same.")
            .fact("closed_by", Side::Client.name());
        Postponed { session, finding }
    }

    fn sum(self) -> Postponed {
        let Self { mut first, count, latest } = self;
        let span = latest - first.session.started;
        let period = span.0.checked_div(count as i64 - 1).map(Elapsed);
        first.finding.details.splice(..0, period.map(|it| format!("It does so about every {it}.")));
        first.finding.in_sessions(count).fact("connections", count).fact("period_ms", period);
        first
    }
}
