//! A broker that is gone for a time.

use hashbrown::HashSet;

use super::connect_dropped::dropped_at;
use crate::connection::Data;
use crate::fleet::{ClientKey, End, Ending, Fleet, ListenerId, Listeners};
use crate::limits::fleet::REMEMBERED_CLIENTS;
use crate::model::{Elapsed, Side, Time};
use crate::rules::context::{Context, Postponed};
use crate::rules::detector::{FleetRule, Review};
use crate::rules::incidents::Incidents;

rule! {
    RULE {
        name: "broker-outage",
        summary: "The broker is gone for a time",
        meaning: "A listener that serves clients before or after served no one meanwhile. It ended its connections \
            together, and then refused or dropped new ones.",
        thresholds: sentences![
            "Hang-ups within {AT_ONCE} are one event.",
            "With no failed attempt, it takes {RESTART_HANGUPS} hang-ups and {RESTART_PERCENT}% of the \
                connections.",
            "With no hang-up, it takes {REFUSALS} refused attempts.",
            "A broker that does not come back must be missed for {MISSED}.",
        ],
        remedy: "Look in the broker's log and its host's at that time: a crash, a restart, an upgrade, or the kernel \
            ending it for lack of memory.",
        explains: &[
            "connection-failed", "connect-dropped", "closed-on-packet", "poison-message", "reconnect-loop", "unanswered",
            "undelivered", "request-refused", "fixed-lifetime", "will-not-published", "keep-alive-exceeded",
        ],
    }
    OUTAGE: [],
}

/// A program that ends closes all its connections within this time.
const AT_ONCE: Elapsed = Elapsed::seconds(1);
/// Without a failed attempt, it takes this many hang-ups.
const RESTART_HANGUPS: u32 = 3;
/// They must be this share of the open connections.
const RESTART_PERCENT: u32 = 80;
/// Without a hang-up, it takes this many failed attempts.
const REFUSALS: u32 = 2;
/// A broker that is not back must be missed for this long, since a test often ends by stopping it.
const MISSED: Elapsed = Elapsed::seconds(5);
/// Effects this long before and after an outage belong to it.
const MARGIN: Elapsed = Elapsed::seconds(3);

#[derive(Default)]
pub struct Outages {
    listeners: Listeners<Listener>,
    /// How many of them may have an outage.
    suspected: usize,
    /// Those that are over, with when they began, until all listeners of their broker can be back.
    over: Vec<Outage>,
}

#[derive(Default)]
struct Listener {
    /// When it last sent a client anything.
    served: Option<Time>,
    /// The connections that it has served and that have not ended.
    open: u32,
    outage: Option<Box<Outage>>,
}

/// Hang-ups and failed attempts with no service between them. It may yet prove to be no outage.
struct Outage {
    began: Time,
    /// Its latest sign, and then when the listener was back.
    ended: Time,
    is_over: bool,
    is_told: bool,
    /// The connections that were up when it began, and how many of them were ended at once.
    were_open: u32,
    hangups: u32,
    possible_timeouts: u32,
    /// The earliest and the latest start of those, and the latest of their ends.
    started: (Time, Time),
    last_hangup: Time,
    refused: u32,
    dropped: u32,
    clients: HashSet<ClientKey>,
    /// The addresses of failed attempts, which have no client id.
    addresses: HashSet<ClientKey>,
    finding: Postponed,
}

#[derive(Default)]
pub struct Served {
    listener: ListenerId,
    is_counted: bool,
}

impl FleetRule for Outages {
    type State = Served;

    #[inline(always)]
    fn data(&mut self, state: &mut Served, data: &Data, _: &mut Fleet, cx: &mut Context<'_>) {
        if data.sender == Side::Client {
            return;
        }
        let Some(listener) = self.listeners.of(cx.session.server, &mut state.listener) else {
            return;
        };
        listener.open += u32::from(!std::mem::replace(&mut state.is_counted, true));
        listener.served = Some(data.at.time);
        let is_new = |outage: &Outage| cx.session.started > outage.began;
        // A broker on its way out says goodbye to one connection after another.
        let is_goodbye =
            |outage: &Outage| outage.hangups > 0 && data.at.time - outage.began < AT_ONCE;
        if let Some(mut outage) = listener.outage.take_if(|it| is_new(it) || !is_goodbye(it)) {
            self.suspected -= 1;
            // An older connection that is still served shows that the broker was never gone.
            if is_new(&outage) && outage.is_proven() {
                (outage.ended, outage.is_over) = (cx.session.started.max(outage.ended), true);
                outage.declare(cx.incidents);
                self.over.push(*outage);
            }
        }
    }

    fn close(&mut self, state: &mut Served, ending: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        let (session, link) = (cx.session, cx.evidence.link);
        let is_refused =
            ending.end == End::ConnectionFailed && ending.hung_up == Some(Side::Server);
        let is_dropped = !state.is_counted && dropped_at(ending, cx).is_some();
        // Without keys, a broker that shuts down looks to an idle client like one that has timed it out.
        let may_be_timeout = ending.inferred && ending.end == End::KeepAliveTimeout;
        // Without the client's frames, it may have asked to leave.
        let is_hangup = state.is_counted
            && link.is_two_way()
            && !ending.is_health_check
            && (may_be_timeout || matches!(ending.end, End::ServerClosed | End::ServerDisconnect));
        if !(state.is_counted || is_refused || is_dropped) {
            return;
        }
        let Some(listener) = self.listeners.of(session.server, &mut state.listener) else { return };
        let were_open = listener.open;
        listener.open -= u32::from(state.is_counted);
        if !(is_refused || is_dropped || is_hangup)
            || listener.served.is_some_and(|at| at - ending.time > AT_ONCE)
        {
            return;
        }
        // Hang-ups that are far apart, with no failed attempt between them, are not one event.
        if listener
            .outage
            .take_if(|it| {
                is_hangup
                    && it.refused + it.dropped == 0
                    && ending.time - it.began > AT_ONCE
                    && !it.is_proven()
            })
            .is_some()
        {
            self.suspected -= 1;
        }
        if listener.outage.is_none() {
            cx.raise(
                &OUTAGE,
                Some(Side::Server),
                link.hangup.map_or(link.latest(), |it| it.origin),
                "",
            );
            listener.outage = cx
                .postpone()
                .map(|finding| Box::new(Outage::new(finding, session.started, were_open)));
            self.suspected += 1;
        }
        let Some(outage) = &mut listener.outage else { return };
        outage.ended = outage.ended.max(ending.time);
        outage.refused += u32::from(is_refused);
        outage.dropped += u32::from(is_dropped);
        if is_hangup {
            outage.hangups += 1;
            outage.possible_timeouts += u32::from(may_be_timeout);
            outage.last_hangup = outage.last_hangup.max(ending.time);
            outage.started =
                (outage.started.0.min(session.started), outage.started.1.max(session.started));
        }
        if outage.clients.len() + outage.addresses.len() < REMEMBERED_CLIENTS {
            outage.clients.extend(is_hangup.then(|| ClientKey::of(session)));
            outage.addresses.insert(ClientKey::of_address(session));
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        for listener in self.listeners.values_mut().filter(|_| self.suspected > 0) {
            if let Some(outage) = listener.outage.as_deref_mut()
                && listener.served.is_some()
                && outage.is_proven()
                && review.capture_time - outage.began >= MISSED
            {
                outage.declare(review.incidents);
                // Someone who is watching hears of it before it is over.
                if (review.live || review.is_final())
                    && !std::mem::replace(&mut outage.is_told, true)
                {
                    review.findings.push(outage.to_finding());
                }
            }
        }
        while let Some(first) = self.over.first()
            && review.now - first.ended > review.patience()
        {
            let mut outage = self.over.remove(0);
            // The listeners of one broker go together.
            let (broker, began) = (outage.finding.session.server.ip(), outage.began);
            let is_same = |it: &mut Outage| {
                it.finding.session.server.ip() == broker && (it.began - began).0.abs() < MARGIN.0
            };
            self.over.extract_if(.., is_same).for_each(|other| outage.merge(other));
            review.findings.extend((!outage.is_told).then(|| outage.to_finding()));
        }
    }
}

impl Outage {
    fn new(finding: Postponed, started: Time, were_open: u32) -> Self {
        let began = finding.finding.time;
        Self {
            began,
            ended: began,
            is_over: false,
            is_told: false,
            were_open,
            hangups: 0,
            possible_timeouts: 0,
            started: (started, started),
            last_hangup: began,
            refused: 0,
            dropped: 0,
            clients: HashSet::new(),
            addresses: HashSet::new(),
            finding,
        }
    }

    fn is_proven(&self) -> bool {
        let has_ended_all = self.hangups * 100 >= self.were_open * RESTART_PERCENT;
        // Connections that each end at the same age end as far apart as they began.
        let is_one_event = self.last_hangup - self.began
            < (self.started.1 - self.started.0).percent(50).max(Elapsed::millis(2));
        match self.hangups {
            0 => self.refused >= REFUSALS && self.were_open == 0,
            _ if self.refused > 0 => true,
            // A broker at its limit drops new connections too, and keeps the ones it has.
            hangups => {
                has_ended_all
                    && (self.dropped >= REFUSALS
                        || (hangups >= RESTART_HANGUPS
                            && hangups > self.possible_timeouts
                            && is_one_event))
            }
        }
    }

    fn declare(&self, incidents: &mut Incidents) {
        let span = self.began + Elapsed(-MARGIN.0)..=self.ended + MARGIN;
        incidents.declare(&RULE, self.finding.session.server.ip(), span);
    }

    fn merge(&mut self, other: Self) {
        (self.began, self.ended) = (self.began.min(other.began), self.ended.min(other.ended));
        self.hangups += other.hangups;
        self.refused += other.refused;
        self.dropped += other.dropped;
        self.is_told |= other.is_told;
        self.clients.extend(other.clients);
        self.addresses.extend(other.addresses);
    }

    fn to_finding(&self) -> Postponed {
        let mut postponed = self.finding.clone();
        let (server, finding) = (postponed.session.server, &mut postponed.finding);
        let (length, start) = (self.ended - self.began, self.began.time_of_day());
        // Clients behind one address that cannot be read still had a connection each.
        let clients =
            self.clients.len().max(self.addresses.len()).max(self.hangups as usize) as u64;
        let who = if clients == 1 { "1 client".to_owned() } else { format!("{clients} clients") };
        finding.message = match (self.is_over, self.refused + self.dropped) {
            (true, 0) => {
                format!("the broker at {server} probably restarted at {start}, which cut off {who}")
            }
            (true, _) => format!(
                "the broker at {server} was gone for about {length} from {start}, which cut off {who}"
            ),
            (false, _) => format!(
                "the broker at {server} went away at {start}, which cut off {who}, and is not seen again"
            ),
        };
        finding.clients = clients;
        let counts = [
            (self.hangups, "Connections that it ended"),
            (self.refused, "Attempts that its host refused"),
            (self.dropped, "Attempts that were accepted and dropped, as by a proxy in front of it"),
        ];
        finding
            .inferred(self.refused + self.dropped == 0 && self.is_over)
            .details(
                counts
                    .into_iter()
                    .filter(|it| it.0 > 0)
                    .map(|(count, what)| format!("{what}: {count}.")),
            )
            .fact("start", self.began.to_string())
            .fact("duration_ms", self.is_over.then_some(length))
            .fact("clients", clients)
            .fact("hangups", self.hangups)
            .fact("failed_attempts", self.refused + self.dropped);
        postponed
    }
}
