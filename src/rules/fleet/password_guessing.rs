//! One address that is refused with one credential after another.

use std::collections::VecDeque;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use super::memory::{A_DAY, remember};
use crate::connection::{Effect, PacketContext, Session, Transition};
use crate::fleet::{ClientKey, ClientMap, Fleet};
use crate::limits::fleet::{GUESSED_LOGINS, HELD_REFUSALS};
use crate::model::{Elapsed, Origin, Side, Time, Wait};
use crate::mqtt::{FieldName, PacketType, Value};
use crate::rules::connection::refusals::{REFUSED, is_about_login};
use crate::rules::context::{Context, Postponed};
use crate::rules::detector::{FleetRule, Review};

rule! {
    RULE {
        name: "password-guessing",
        summary: "One address tries one password after another",
        meaning: "It was refused again and again under one user name or one client id. The finding says whether it \
            then got in. Devices that each repeat a wrong password of their own are not guessing. Nor is one that \
            makes a new token for every attempt.",
        thresholds: sentences![
            "It takes {MANY} different credentials.",
            "A password of {TOKEN_BYTES} bytes or more is taken for a token.",
        ],
        remedy: "Block the address and limit the rate of attempts. If it got in, change that password and look at \
            what the session did.",
        explains: &["request-refused", "reconnect-loop"],
    }
    PASSWORD_GUESSING: [],
}

/// More different credentials than anyone mistypes.
const MANY: u32 = 8;
/// A password of this length is a signed token, which differs each time that it is made.
const TOKEN_BYTES: usize = 40;
/// Attempts are summed up when they pause for this long. Live, they are summed up at that interval.
const PAUSE: Wait = Wait { in_file: Elapsed::seconds(600), live: Elapsed::seconds(10) };

#[derive(Default)]
pub struct PasswordGuessing {
    by_address: ClientMap<Box<Attempts>>,
    /// The addresses that have findings to tell, each with when to look at it.
    waiting: VecDeque<(Time, ClientKey)>,
    is_live: bool,
}

/// The hashes of what a CONNECT offered.
#[derive(Clone, Copy)]
pub struct Offer {
    user: u64,
    fingerprint: u64,
}

/// What stays the same while the credentials change.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Target {
    /// A client id. Clients without one are told apart by their user name.
    Client(Result<Rc<[u8]>, u64>),
    User(u64),
}

#[derive(Clone, Copy, Default)]
struct Tally {
    refusals: u32,
    different: u32,
}

/// The refused logins of one address.
#[derive(Default)]
struct Attempts {
    tried: HashSet<u64>,
    /// Logins that worked before the guessing did, and so are a neighbour's.
    accepted: HashSet<u64>,
    targets: HashMap<Target, Tally>,
    /// The refusals that may be guesses, and how many different credentials they had.
    suspect: Tally,
    /// How many of them have been reported.
    counted: u32,
    /// No later attempt can clear it.
    is_certain: bool,
    first: Time,
    latest: Time,
    /// Refusals that wait for the verdict.
    held: Vec<Postponed>,
    /// The finding, while the attempts look like guesses.
    summary: Option<Box<Postponed>>,
    has_got_in: bool,
    is_waiting: bool,
}

impl Offer {
    fn of(connect: &PacketContext<'_>) -> Option<Self> {
        let login = connect.framed.login.filter(|it| !it.malformed && connect.is_complete())?;
        Some(Self { user: login.user?, fingerprint: login.fingerprint }).filter(|_| {
            let password = || connect.packet.field(FieldName::Password).and_then(Value::bytes);
            connect.packet.size < TOKEN_BYTES || password().is_none_or(|it| it.len() < TOKEN_BYTES)
        })
    }

    fn targets(self, session: &Session) -> [Target; 2] {
        [Target::Client(session.own_id().cloned().ok_or(self.user)), Target::User(self.user)]
    }
}

impl FleetRule for PasswordGuessing {
    type State = Option<Offer>;

    #[inline(always)]
    fn packet(
        &mut self,
        offer: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        match transition.effect {
            Effect::Connect => *offer = Offer::of(packet),
            Effect::Connack if let Some(offer) = offer.take() => self.answer(offer, packet, cx),
            _ => {}
        }
    }

    fn review(&mut self, review: &mut Review<'_>) {
        let (now, pause) = (review.now, PAUSE.of(self.is_live));
        while let Some((due, key)) = self.waiting.pop_front_if(|(due, _)| *due <= now) {
            let Some(mut attempts) = self.by_address.take(&key, Time(i64::MIN)) else { continue };
            if !self.is_live && attempts.latest + pause > now {
                self.waiting.push_back((now.max(due) + pause, key.clone()));
            } else {
                attempts.tell(&mut review.findings);
            }
            let latest = attempts.latest;
            self.by_address.insert(key, attempts, latest, A_DAY);
        }
    }
}

impl PasswordGuessing {
    fn answer(&mut self, offer: Offer, connack: &PacketContext<'_>, cx: &mut Context<'_>) {
        let (reason, now) = (connack.packet.reason(), cx.evidence.now);
        let is_refused = is_about_login(reason);
        if !is_refused && (reason.code != 0 || self.by_address.is_empty()) {
            return;
        }
        let key = ClientKey::of_address(cx.session);
        let new = || is_refused.then(|| Box::new(Attempts { first: now, ..Attempts::default() }));
        let Some(mut attempts) = self.by_address.take(&key, now).or_else(new) else { return };
        if is_refused {
            attempts.refuse(offer, connack.origin, cx);
        } else {
            attempts.accept(offer, connack.origin, cx);
        }
        self.is_live = cx.evidence.live;
        if !attempts.is_waiting && (attempts.summary.is_some() || !attempts.held.is_empty()) {
            attempts.is_waiting = true;
            self.waiting.push_back((now + PAUSE.of(self.is_live), key.clone()));
        }
        remember(&mut self.by_address, key, attempts, A_DAY, cx);
    }
}

impl Tally {
    fn add(&mut self, is_new: bool) -> Self {
        self.refusals = self.refusals.saturating_add(1);
        self.different = self.different.saturating_add(is_new.into());
        *self
    }

    /// Devices that share a user name try their own password again, and a guesser moves on.
    fn moves_on(self) -> bool {
        self.different >= MANY && self.refusals - self.different <= self.different / 4
    }
}

impl Attempts {
    fn refuse(&mut self, offer: Offer, at: Origin, cx: &mut Context<'_>) {
        if self.tried.len() >= GUESSED_LOGINS {
            self.tried.clear();
        }
        if self.targets.len() >= GUESSED_LOGINS {
            self.targets.retain(|_, it| it.different >= MANY);
        }
        let is_new = self.tried.insert(offer.fingerprint);
        let [client, user] =
            offer.targets(cx.session).map(|it| self.targets.entry(it).or_default().add(is_new));
        if client.different.max(user.different) < 2 {
            return;
        }
        self.latest = at.time;
        // The first attempt on a target looked innocent when it was made.
        if is_new && client.different.max(user.different) == 2 {
            self.suspect.add(true);
        }
        self.suspect.add(is_new);
        let is_guess = client.different >= MANY || user.moves_on();
        self.is_certain |=
            client.different >= MANY || (is_guess && self.held.len() >= HELD_REFUSALS);
        if let Some(place) = cx.findings.iter().position(|it| *it.check == REFUSED) {
            if self.is_certain && is_guess {
                cx.findings[place].explain(Some(RULE.name));
            } else if is_new && self.held.len() < HELD_REFUSALS {
                cx.findings[place..].rotate_left(1);
                self.held.extend(cx.postpone());
            }
        }
        if is_guess && !self.has_got_in {
            self.sum_up(at, cx);
        } else if let Some(summary) = self.summary.as_mut().filter(|_| is_guess) {
            summary.finding.in_sessions((self.suspect.refusals - self.counted).into());
        } else if user.different >= MANY && !self.is_certain {
            self.summary = None;
        }
    }

    fn accept(&mut self, offer: Offer, at: Origin, cx: &mut Context<'_>) {
        let [client, user] =
            offer.targets(cx.session).map(|it| self.targets.get(&it).copied().unwrap_or_default());
        if self.accepted.len() >= GUESSED_LOGINS {
            self.accepted.clear();
        }
        let is_attacked = client.different >= MANY || user.moves_on();
        if self.accepted.insert(offer.fingerprint) && is_attacked {
            (self.has_got_in, self.is_certain, self.latest) = (true, true, at.time);
            self.sum_up(at, cx);
        }
    }

    fn sum_up(&mut self, at: Origin, cx: &mut Context<'_>) {
        let (Tally { refusals, different }, address) = (self.suspect, cx.session.client.ip());
        let (outcome, variant) = if self.has_got_in {
            (format!("and then got in, in session {}", cx.session.number), "got in")
        } else {
            ("and did not get in".to_owned(), "")
        };
        let message =
            format!("{address} was refused with {different} different credentials, {outcome}");
        let duration = at.time - self.first;
        cx.raise(&PASSWORD_GUESSING, Some(Side::Client), at, message)
            .about(PacketType::Connect)
            .variant(variant)
            .in_sessions((refusals - self.counted).max(1).into())
            .fact("address", address)
            .fact("refusals", refusals)
            .fact("credentials", different)
            .fact("duration_ms", duration)
            .fact("got_in", self.has_got_in)
            .detail(format!("It made {refusals} attempts in {duration}."));
        self.summary = cx.postpone().map(Box::new);
    }

    fn tell(&mut self, findings: &mut Vec<Postponed>) {
        let cause = (self.summary.is_some() || self.is_certain).then_some(RULE.name);
        for mut refusal in std::mem::take(&mut self.held) {
            refusal.finding.explain(cause);
            findings.push(refusal);
        }
        if let Some(summary) = self.summary.take() {
            (self.counted, self.is_certain) = (self.suspect.refusals, true);
            findings.push(*summary);
        }
        (self.is_waiting, self.has_got_in) = (false, false);
    }
}
