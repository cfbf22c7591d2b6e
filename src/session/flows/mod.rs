//! The requests that one side has in flight, and the acknowledgements that move them on.

mod in_flight;
mod retries;
mod strays;

use std::rc::Rc;

use in_flight::InFlight;

use super::fleet::Message;
use super::handshake::{self, Handshake};
use super::resends::Unanswered;
use super::turn::Turn;
use super::{Answer, Exchange};
use crate::model::{Elapsed, Origin, Seq, Time};
use crate::mqtt::PacketType::{self, *};

/// One request, and the last packet of its exchange so far.
#[derive(Clone, Debug)]
pub struct Pending {
    pub id: u16,
    pub last: PacketType,
    qos: u8,
    retried: bool,
    /// It may be a late copy from an exchange that its sender regards as over.
    doubtful: bool,
    /// Its place among packets of the type `last`.
    serial: u32,
    pub fingerprint: u32,
    pub sent: Seq,
    pub frame: u64,
    pub time: Time,
    /// Absent where the capture lacks the first packet.
    started: Option<Time>,
    message: Option<Rc<Message>>,
}

impl Pending {
    /// The packet that should come next.
    pub const fn awaits(&self) -> PacketType {
        match (self.last, self.qos) {
            (Publish, 1) => Puback,
            (Publish, _) => Pubrec,
            (Pubrec, _) => Pubrel,
            (Pubrel, _) => Pubcomp,
            (Subscribe, _) => Suback,
            _ => Unsuback,
        }
    }

    pub const fn is_message(&self) -> bool {
        !matches!(self.last, Subscribe | Unsubscribe)
    }
}

/// The exchanges that one side began.
#[derive(Default)]
pub struct Flows {
    pending: InFlight,
    /// How many of them are messages.
    messages: u32,
    serial: u32,
    /// The latest serial that PUBACK, PUBREC and PUBREL have answered.
    answered: [u32; 3],
    /// The last message that was refused.
    refused: Option<(u16, u32)>,
    /// Retries earn extra acknowledgements, and forgotten requests late ones, so none is unexpected any more.
    lenient: bool,
    /// It has been said that the order of retries is not checked.
    too_many_to_order: bool,
    /// How many PUBRELs came from an earlier connection. Their messages take no place in this one's window.
    inherited: u16,
    /// A sketch of the identifiers whose PUBCOMP has come: see [`sketch_bit`].
    completed: u32,
}

/// Identifiers share these bits, so a set one only allows that an identifier was used.
const fn sketch_bit(id: u16) -> u32 {
    1 << (id % 31)
}

impl Flows {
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

    /// The request that has waited longest.
    pub fn oldest(&self) -> Option<&Pending> {
        self.pending.iter().min_by_key(|pending| pending.frame)
    }

    /// The first PUBLISH that has had no answer at all.
    pub fn oldest_unanswered(&self) -> Option<&Pending> {
        self.pending.iter().filter(|it| it.last == Publish).min_by_key(|it| it.serial)
    }

    /// The first `count` of them, in the order of sending.
    pub fn first_unanswered(&self, count: usize) -> Vec<Unanswered> {
        let mut all: Vec<_> = self.pending.iter().filter(|it| it.last == Publish).collect();
        all.sort_unstable_by_key(|it| it.serial);
        let brief = |&&Pending { id, qos, fingerprint, frame, .. }| Unanswered {
            id,
            qos,
            fingerprint,
            frame,
        };
        all.iter().take(count).map(brief).collect()
    }

    /// Forgets the requests whose last packet came before `time`.
    pub fn forget_before(&mut self, time: Time) {
        if self.pending.retain(|pending| pending.time >= time) {
            self.messages =
                self.pending.iter().filter(|pending| pending.is_message()).count() as u32;
            self.lenient = true;
        }
    }

    /// Takes a PUBLISH above QoS 0, a SUBSCRIBE or an UNSUBSCRIBE. Returns whether its identifier was free.
    #[inline]
    pub fn request(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u32,
        handshake: &Handshake,
        message: Option<Rc<Message>>,
    ) -> bool {
        let packet = turn.packet;
        let is_new = self.pending.get(id).is_none();
        if !is_new && self.is_retry(turn, id, fingerprint, handshake) {
            return false;
        }
        let is_lone_duplicate = packet.kind == Publish && packet.dup() && is_new;
        let doubtful = is_lone_duplicate && self.lone_duplicate(turn, id, fingerprint, handshake);
        self.serial = self.serial.saturating_add(1);
        let started = Some(turn.origin.time);
        self.insert(Pending {
            doubtful,
            fingerprint,
            started,
            message,
            ..self.pending_of(turn, id)
        });
        is_new
    }

    /// An exchange of which only this packet is known.
    #[inline]
    fn pending_of(&self, turn: &Turn<'_>, id: u16) -> Pending {
        let Origin { frame, time, sent, .. } = turn.origin;
        Pending {
            id,
            last: turn.kind(),
            qos: turn.packet.qos(),
            retried: false,
            doubtful: false,
            serial: self.serial,
            fingerprint: 0,
            sent,
            frame,
            time,
            started: None,
            message: None,
        }
    }

    #[inline]
    fn insert(&mut self, pending: Pending) {
        self.messages += u32::from(pending.is_message());
        self.pending.insert(pending);
    }

    #[inline]
    fn remove(&mut self, id: u16) -> Option<Pending> {
        let pending = self.pending.remove(id)?;
        self.messages -= u32::from(pending.is_message());
        Some(pending)
    }

    /// Takes an acknowledgement of one of these requests, or their own sender's PUBREL.
    #[inline]
    pub fn acknowledge(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        handshake: &Handshake,
    ) -> Option<Answer> {
        let (kind, now) = (turn.kind(), turn.origin.time);
        let Some(pending) = self.pending.get_mut(id).filter(|pending| pending.awaits() == kind)
        else {
            self.stray(turn, id, handshake);
            return None;
        };
        let failed = turn.packet.reason().is_failure();
        let (request, delay, serial, frame) =
            (pending.last, now - pending.time, pending.serial, pending.frame);
        let completes = if matches!(kind, Pubrec | Pubrel) && !(failed && kind == Pubrec) {
            self.serial = self.serial.saturating_add(1);
            (pending.last, pending.serial, pending.frame, pending.time) =
                (kind, self.serial, turn.origin.frame, now);
            pending.sent = turn.origin.sent;
            pending.message.take_if(|_| turn.packet.code != 0);
            None
        } else {
            self.finish(turn, id, failed)
        };
        if let Some(latest) = self.answered.get_mut((kind as usize).wrapping_sub(Puback as usize)) {
            if serial < *latest && turn.unbroken && !self.lenient {
                strays::out_of_order(turn, id, request, frame);
                self.lenient = true;
            }
            *latest = serial.max(*latest);
        }
        Some(Answer { request, delay, completes })
    }

    #[inline]
    fn finish(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        failed: bool,
    ) -> Option<(Exchange, Elapsed)> {
        let pending = self.remove(id)?;
        if let Some(message) = pending.message.filter(|_| turn.packet.code == 0) {
            message.acknowledged.set(Some(turn.origin.time));
        }
        if failed && pending.last == Publish {
            self.refused = Some((id, pending.fingerprint));
            refusal(turn, pending.frame);
        }
        let exchange = match turn.kind() {
            Puback => Exchange::Qos1,
            Pubcomp => {
                self.completed |= sketch_bit(id);
                Exchange::Qos2
            }
            Suback => Exchange::Subscribe,
            _ => return None,
        };
        Some((exchange, turn.origin.time - pending.started?))
    }
}

#[cold]
fn refusal(turn: &mut Turn<'_>, frame: u64) {
    let (packet, reason) = (turn.packet, turn.packet.reason());
    let message = format!(
        "the {} refuses the PUBLISH in frame {frame}: {} (0x{:02x})",
        turn.sender.noun(),
        reason.label(),
        reason.code
    );
    turn.refused(message).details.extend(handshake::reason_string(packet));
}
