//! The requests that one side has in flight, and the acknowledgements that move them on.

use super::evidence::Evidence;
use super::handshake::Handshake;
use super::health::Shares;
use super::in_flight::{InFlight, Pending};
use super::packet::PacketContext;
use crate::model::{Elapsed, Link, Side, Time};
use crate::mqtt::PacketType::{self, *};

/// How a packet relates to the one that it answers. Delays run from first byte to first byte.
#[derive(Clone, Copy, Debug)]
pub struct Answer {
    /// The type of the packet answered.
    pub request: PacketType,
    /// The time since that packet.
    pub delay: Elapsed,
    /// The exchange that this completes, and the time since its first packet.
    pub completes: Option<(Exchange, Elapsed)>,
    /// Where the time went, if this is the broker's only answer in its exchange and TCP has timed the path.
    pub shares: Option<Shares>,
}

impl Answer {
    /// The same with its shares, for a packet that `sender` sent at `time`.
    #[inline]
    pub(crate) fn with_shares(self, sender: Side, time: Time, link: &Link) -> Self {
        let is_only = self.completes.is_some_and(|(exchange, _)| exchange != Exchange::Qos2);
        let is_split = is_only && sender == Side::Server;
        Self { shares: is_split.then(|| Shares::of(self.delay, time, link)).flatten(), ..self }
    }
}

/// A request with its answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Exchange {
    /// CONNECT to CONNACK.
    Connect,
    /// SUBSCRIBE to SUBACK.
    Subscribe,
    /// PINGREQ to PINGRESP.
    Ping,
    /// PUBLISH to PUBACK.
    Qos1,
    /// PUBLISH to PUBCOMP.
    Qos2,
    /// A client's PUBLISH to the broker's PUBLISH of the same message, on the subscriber's connection.
    Forwarding,
}

/// What a PUBLISH above QoS 0, a SUBSCRIBE or an UNSUBSCRIBE is to the exchanges in flight.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// Its identifier was free.
    New { is_first: bool },
    /// It repeats this one, and is marked so where the protocol has a mark.
    Retry(Pending),
    /// It takes the identifier of this one, which is dropped.
    Replacing(Pending),
}

/// What an acknowledgement is to the exchanges in flight.
#[derive(Clone, Copy, Debug)]
pub enum Acknowledgement {
    /// It answers this packet. `is_overtaken` says that a later one of the same type was answered first.
    Awaited { request: Pending, is_overtaken: bool },
    /// Nothing awaits it. `holder` has its identifier, and `is_excused` says that a retry may have earned it.
    Unawaited { holder: Option<Pending>, is_excused: bool, is_first: bool },
}

/// The exchanges that one side began.
#[derive(Default)]
pub struct Exchanges {
    pending: InFlight,
    /// How many of them are messages.
    messages: u32,
    serial: u32,
    /// The latest serial that PUBACK, PUBREC and PUBREL have answered.
    answered: [u32; 3],
    /// Retries earn extra acknowledgements, and forgotten requests late ones.
    has_repeats: bool,
    /// How many PUBRELs came from an earlier connection. Their messages take no place in this one's window.
    inherited: u16,
    /// A sketch of the identifiers whose PUBCOMP has come: see [`sketch_bit`].
    completed: u32,
}

/// Identifiers share these bits, so a set one only allows that an identifier was used.
const fn sketch_bit(id: u16) -> u32 {
    1 << (id % 31)
}

impl Exchanges {
    /// The unfinished messages at QoS 1 and 2.
    pub fn messages(&self) -> usize {
        self.messages as usize
    }

    /// Those that count against the peer's Receive Maximum.
    pub fn in_window(&self) -> usize {
        self.messages().saturating_sub(self.inherited.into())
    }

    pub fn is_empty(&self) -> bool {
        self.pending.len() == 0
    }

    pub fn held_bytes(&self) -> usize {
        self.pending.capacity().saturating_sub(8) * size_of::<Pending>()
    }

    pub fn get(&self, id: u16) -> Option<&Pending> {
        self.pending.get(id)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter()
    }

    /// The first PUBLISH that has had no answer at all.
    pub fn oldest_unanswered(&self) -> Option<&Pending> {
        self.iter().filter(|it| it.last == Publish).min_by_key(|it| it.serial)
    }

    /// Forgets the requests whose last packet came before `time`.
    pub fn forget_before(&mut self, time: Time) {
        if self.pending.retain(|pending| pending.time >= time) {
            self.messages = self.iter().filter(|pending| pending.is_message()).count() as u32;
            self.has_repeats = true;
        }
    }

    /// Takes a PUBLISH above QoS 0, a SUBSCRIBE or an UNSUBSCRIBE.
    pub(super) fn request(
        &mut self,
        context: &PacketContext<'_>,
        id: u16,
        handshake: &Handshake,
        evidence: &Evidence<'_>,
    ) -> Request {
        let (kind, dup) = (context.kind(), context.kind() == Publish && context.packet.dup());
        let earlier = self.remove(id);
        self.has_repeats |= dup || earlier.is_some();
        if let Some(earlier) = earlier
            && (earlier.is_copied_by(context) || earlier.started.is_none())
            && (dup || kind != Publish)
        {
            self.insert(Pending { retried: true, ..earlier });
            return Request::Retry(earlier);
        }
        let doubtful =
            dup && earlier.is_none() && self.may_be_late_copy(context, handshake, evidence);
        self.serial = self.serial.saturating_add(1);
        let started = Some(context.origin.time);
        self.insert(Pending { doubtful, started, ..self.pending_of(context, id) });
        earlier.map_or(Request::New { is_first: self.serial == 1 }, Request::Replacing)
    }

    /// Before MQTT 5, a retry may cross the answer that ends its exchange. In any version, a client may resend
    /// ahead of the CONNACK that tells it to forget its session.
    fn may_be_late_copy(
        &self,
        context: &PacketContext<'_>,
        handshake: &Handshake,
        evidence: &Evidence<'_>,
    ) -> bool {
        (!context.packet.version.has_properties() && (self.serial > 0 || !evidence.is_whole()))
            || !handshake.sender_knows_connack(context)
    }

    /// An exchange of which only this packet is known.
    fn pending_of(&self, context: &PacketContext<'_>, id: u16) -> Pending {
        Pending {
            id,
            last: context.kind(),
            qos: context.packet.qos(),
            retried: false,
            doubtful: false,
            serial: self.serial,
            fingerprint: context.fingerprint,
            span: context.span,
            frame: context.origin.frame,
            time: context.origin.time,
            started: None,
        }
    }

    fn insert(&mut self, pending: Pending) {
        self.messages += u32::from(pending.is_message());
        self.pending.insert(pending);
    }

    fn remove(&mut self, id: u16) -> Option<Pending> {
        let pending = self.pending.remove(id)?;
        self.messages -= u32::from(pending.is_message());
        Some(pending)
    }

    /// Takes an acknowledgement of one of these requests, or their own sender's PUBREL.
    pub(super) fn acknowledge(
        &mut self,
        context: &PacketContext<'_>,
        id: u16,
        handshake: &Handshake,
        evidence: &Evidence<'_>,
    ) -> (Acknowledgement, Option<Answer>) {
        let (kind, now) = (context.kind(), context.origin.time);
        let Some(pending) = self.pending.get_mut(id).filter(|it| it.awaits() == kind) else {
            return (self.unawaited(context, id, handshake, evidence), None);
        };
        let request = *pending;
        if kind == Pubrel || (kind == Pubrec && !context.packet.reason().is_failure()) {
            self.serial = self.serial.saturating_add(1);
            (pending.last, pending.serial, pending.span) = (kind, self.serial, context.span);
            (pending.frame, pending.time) = (context.origin.frame, now);
        } else {
            self.remove(id);
        }
        let exchange = match kind {
            Puback => Some(Exchange::Qos1),
            Pubcomp => Some(Exchange::Qos2),
            Suback => Some(Exchange::Subscribe),
            _ => None,
        };
        if kind == Pubcomp {
            self.completed |= sketch_bit(id);
        }
        let mut is_overtaken = false;
        if let Some(latest) = self.answered.get_mut((kind as usize).wrapping_sub(Puback as usize)) {
            is_overtaken = request.serial < *latest && !self.has_repeats;
            *latest = request.serial.max(*latest);
        }
        let completes = exchange.zip(request.started.map(|started| now - started));
        let answer =
            Answer { request: request.last, delay: now - request.time, completes, shares: None };
        (Acknowledgement::Awaited { request, is_overtaken }, Some(answer))
    }

    #[cold]
    fn unawaited(
        &mut self,
        context: &PacketContext<'_>,
        id: u16,
        handshake: &Handshake,
        evidence: &Evidence<'_>,
    ) -> Acknowledgement {
        let (kind, holder) = (context.kind(), self.get(id).copied());
        // Before MQTT 5, a repeated PUBREC or PUBREL may cross the end of its exchange.
        self.has_repeats |= matches!(kind, Pubrec | Pubrel)
            && !context.packet.version.has_properties()
            && self.completed & sketch_bit(id) != 0;
        let (is_excused, is_first) = (self.has_repeats, self.serial == 0);
        self.has_repeats |= holder.is_some();
        match (kind, holder.map(|it| it.awaits())) {
            // A session that goes on may open with PUBREL.
            (Pubrel, None) => {
                let doubtful = self.may_be_late_copy(context, handshake, evidence);
                self.inherited = self.inherited.saturating_add(1);
                self.insert(Pending { doubtful, ..self.pending_of(context, id) });
            }
            // A sender that takes the wrong answer for the right one is not to blame for reusing the identifier.
            (Puback | Pubrec | Pubcomp, Some(Puback | Pubrec)) if !is_excused => {
                self.remove(id);
            }
            _ => {}
        }
        Acknowledgement::Unawaited { holder, is_excused, is_first }
    }
}
