//! The requests that one side has in flight, and the acknowledgements that move them on.

use std::rc::Rc;

use hashbrown::HashTable;

use super::fleet::Message;
use super::turn::Turn;
use super::{Answer, Exchange, handshake};
use crate::model::{Elapsed, Origin, Seq, Time};
use crate::mqtt::PacketType::{self, *};
use crate::mqtt::{Health, Reason};
use crate::rules::Check;

/// Retries are checked for their order only among this many messages, since that takes a search.
const ORDERED_RETRIES: usize = 64;

/// One request, and the last packet of its exchange so far.
#[derive(Clone, Debug)]
pub struct Pending {
    pub id: u16,
    pub last: PacketType,
    qos: u8,
    retried: bool,
    /// Its place among packets of the type `last`.
    serial: u32,
    fingerprint: u32,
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
    pending: HashTable<Pending>,
    /// How many of them are messages.
    messages: u32,
    serial: u32,
    /// The latest serial that PUBACK, PUBREC and PUBREL have answered.
    answered: [u32; 3],
    /// The last message that was refused.
    refused: Option<(u16, u32)>,
    /// Retries earn extra acknowledgements, and forgotten requests late ones, so none is unexpected any more.
    lenient: bool,
}

/// Spreads consecutive identifiers over the table. There are too few of them for collisions to matter.
const fn hash(id: u16) -> u64 {
    (id as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Flows {
    /// The unfinished messages at QoS 1 and 2.
    pub fn messages(&self) -> usize {
        self.messages as usize
    }

    pub fn is_empty(&self) -> bool {
        self.pending.is_empty()
    }

    pub fn held_bytes(&self) -> usize {
        self.pending.capacity().saturating_sub(8) * size_of::<Pending>()
    }

    /// The request that has waited longest.
    pub fn oldest(&self) -> Option<&Pending> {
        self.pending.iter().min_by_key(|pending| pending.frame)
    }

    pub fn is_awaiting_first_answer(&self, id: u16) -> bool {
        self.pending.find(hash(id), |it| it.id == id).is_some_and(|pending| pending.last == Publish)
    }

    /// Forgets the requests whose last packet came before `time`.
    pub fn forget_before(&mut self, time: Time) {
        let before = self.pending.len();
        self.pending.retain(|pending| pending.time >= time);
        if self.pending.len() < before {
            self.messages =
                self.pending.iter().filter(|pending| pending.is_message()).count() as u32;
            self.pending.shrink_to_fit(|pending| hash(pending.id));
            self.lenient = true;
        }
    }

    /// Takes a PUBLISH above QoS 0, a SUBSCRIBE or an UNSUBSCRIBE. Returns whether it is a new request.
    #[inline]
    pub fn request(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u64,
        fresh: bool,
        message: Option<Rc<Message>>,
    ) -> bool {
        let (packet, fingerprint) = (turn.packet, fingerprint as u32);
        let is_new = self.pending.find(hash(id), |it| it.id == id).is_none();
        if !is_new && self.is_retry(turn, id, fingerprint) {
            return false;
        }
        if packet.kind == Publish && packet.dup() && is_new {
            self.check_lone_duplicate(turn, id, fingerprint, fresh);
        }
        self.serial += 1;
        let Origin { frame, time, sent, .. } = turn.origin;
        let qos = if packet.kind == Publish { packet.qos() } else { 0 };
        let (last, serial, started) = (packet.kind, self.serial, Some(time));
        self.insert(Pending {
            id,
            last,
            qos,
            retried: false,
            serial,
            fingerprint,
            sent,
            frame,
            time,
            started,
            message,
        });
        is_new
    }

    #[inline]
    fn insert(&mut self, pending: Pending) {
        self.messages += u32::from(pending.is_message());
        self.pending.insert_unique(hash(pending.id), pending, |it| hash(it.id));
    }

    #[inline]
    fn remove(&mut self, id: u16) -> Option<Pending> {
        let (pending, _) = self.pending.find_entry(hash(id), |it| it.id == id).ok()?.remove();
        self.messages -= u32::from(pending.is_message());
        Some(pending)
    }

    /// Judges a request whose identifier is taken. If it is a new one, the old one is dropped.
    #[cold]
    fn is_retry(&mut self, turn: &mut Turn<'_>, id: u16, fingerprint: u32) -> bool {
        let Some(mut earlier) = self.remove(id) else { return false };
        let (packet, kind, frame) = (turn.packet, turn.kind(), earlier.frame);
        let same = earlier.fingerprint == fingerprint
            && (earlier.last == kind || (kind == Publish && earlier.is_message()));
        let is_retry = (same || earlier.started.is_none()) && (kind != Publish || packet.dup());
        let provable = turn.unbroken && turn.intact && packet.health == Health::Clean;
        if provable && is_retry {
            self.check_retry(turn, &earlier);
        } else if provable {
            let awaited = earlier.awaits();
            let finding = if same {
                turn.blame(
                    Check::RetryWithoutDup,
                    format!("PUBLISH {id} is sent again before its {awaited}, without DUP"),
                )
            } else {
                turn.blame(Check::IdInUse, format!("{kind} takes identifier {id}, which still waits for {awaited} since frame {frame}"))
            };
            finding.cite(Check::IdInUse, packet.version, None);
            if kind == Publish {
                finding.cite(
                    if packet.qos() == 1 { Check::QosOneIdInUse } else { Check::QosTwoIdInUse },
                    packet.version,
                    None,
                );
            }
        }
        self.lenient = true;
        if is_retry {
            earlier.retried = true;
            self.insert(earlier);
        }
        is_retry
    }

    fn check_retry(&self, turn: &mut Turn<'_>, earlier: &Pending) {
        let (kind, id, frame) = (turn.kind(), earlier.id, earlier.frame);
        let overtaken = |other: &&Pending| {
            other.last == Publish
                && other.qos == earlier.qos
                && !other.retried
                && other.serial < earlier.serial
        };
        if kind == Publish && earlier.last == Pubrel {
            turn.blame(
                Check::RetryAfterRelease,
                format!("PUBLISH {id} is sent again after its PUBREL in frame {frame}"),
            );
        } else if turn.packet.version.has_properties() {
            turn.blame(
                Check::RetryWhileConnected,
                format!("{kind} {id} is sent again on the same connection, which MQTT 5 forbids"),
            );
        } else if earlier.last == Publish
            && self.pending.len() <= ORDERED_RETRIES
            && let Some(other) =
                self.pending.iter().filter(overtaken).min_by_key(|other| other.serial)
        {
            turn.warn(
                Check::RetryOutOfOrder,
                format!("PUBLISH {id} is sent again before the older PUBLISH {}", other.id),
            );
        }
    }

    /// Judges a PUBLISH with DUP set whose first copy is not in flight.
    #[cold]
    fn check_lone_duplicate(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u32,
        fresh: bool,
    ) {
        if turn.packet.version.has_properties() && self.refused == Some((id, fingerprint)) {
            turn.blame(
                Check::RetryAfterRefusal,
                format!("PUBLISH {id} is sent again after it was refused"),
            );
        } else if fresh && turn.whole && self.serial == 0 {
            turn.warn(
                Check::DupOnFirstTry,
                "the first PUBLISH of a new session has DUP set".to_owned(),
            );
        }
        self.lenient = true;
    }

    /// Takes an acknowledgement of one of these requests, or their own sender's PUBREL.
    #[inline]
    pub fn acknowledge(&mut self, turn: &mut Turn<'_>, id: u16, fresh: bool) -> Option<Answer> {
        let (kind, now) = (turn.kind(), turn.origin.time);
        let Some(pending) = self
            .pending
            .find_mut(hash(id), |it| it.id == id)
            .filter(|pending| pending.awaits() == kind)
        else {
            self.unexpected(turn, id, fresh);
            return None;
        };
        let failed = turn.packet.reason().is_failure();
        let (request, delay, serial, frame) =
            (pending.last, now - pending.time, pending.serial, pending.frame);
        let completes = if matches!(kind, Pubrec | Pubrel) && !(failed && kind == Pubrec) {
            self.serial += 1;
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
                out_of_order(turn, id, request, frame);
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
            Pubcomp => Exchange::Qos2,
            Suback => Exchange::Subscribe,
            _ => return None,
        };
        Some((exchange, turn.origin.time - pending.started?))
    }

    #[cold]
    fn unexpected(&mut self, turn: &mut Turn<'_>, id: u16, fresh: bool) {
        let (kind, version) = (turn.kind(), turn.packet.version);
        let pending =
            self.pending.find(hash(id), |it| it.id == id).map(|it| (it.awaits(), it.frame));
        let provable =
            turn.packet.health == Health::Clean && turn.packet.code != Reason::ID_NOT_FOUND;
        // A session that goes on from an earlier connection may owe acknowledgements, though never for a subscription.
        let knows_all = turn.whole && (fresh || matches!(kind, Suback | Unsuback));
        match (kind, pending) {
            _ if !provable => {}
            (Pubrel, Some((Pubcomp, _)))
                if version.has_properties() && turn.unbroken && !self.lenient =>
            {
                turn.blame(
                    Check::RetryWhileConnected,
                    format!(
                        "PUBREL {id} is sent again on the same connection, which MQTT 5 forbids"
                    ),
                );
            }
            _ if self.lenient || !knows_all => {}
            (Pubrel, Some((Pubcomp, _))) => {}
            (Pubrel, Some((Pubrec, frame))) => {
                turn.blame(
                    Check::ReleaseTooEarly,
                    format!("PUBREL {id} comes before the PUBREC for the PUBLISH in frame {frame}"),
                );
            }
            (_, Some((awaited @ (Puback | Pubrec), frame)))
                if matches!(kind, Puback | Pubrec | Pubcomp) =>
            {
                let finding = turn.blame(
                    Check::AckOfWrongType,
                    format!(
                        "{kind} {id} answers the PUBLISH in frame {frame}, which needs {awaited}"
                    ),
                );
                finding.cite(Check::AckUnsolicited, version, None);
            }
            _ => {
                let swapped = self
                    .pending
                    .find(hash(id.swap_bytes()), |it| it.id == id.swap_bytes())
                    .is_some();
                let finding = turn.blame(
                    Check::AckUnsolicited,
                    format!("{kind} has identifier {id}, and nothing with it waits for one"),
                );
                finding.details.extend(swapped.then(|| {
                    format!("Identifier {} does: its two bytes are swapped.", id.swap_bytes())
                }));
            }
        }
        // A session that goes on may open with PUBREL, which is no retry within this connection.
        self.lenient |= pending.is_some() || !turn.findings.is_empty();
        if kind == Pubrel && pending.is_none() {
            let Origin { frame, time, sent, .. } = turn.origin;
            let (serial, started) = (self.serial, None);
            self.insert(Pending {
                id,
                last: Pubrel,
                qos: 2,
                retried: false,
                serial,
                fingerprint: 0,
                sent,
                frame,
                time,
                started,
                message: None,
            });
        }
    }
}

#[cold]
fn out_of_order(turn: &mut Turn<'_>, id: u16, request: PacketType, frame: u64) {
    let message = format!(
        "{} {id} answers the {request} in frame {frame} after a later one was answered",
        turn.kind()
    );
    // The text orders only a client's acknowledgements outright.
    _ = if turn.sender == crate::model::Side::Client {
        turn.blame(Check::AckOutOfOrder, message)
    } else {
        turn.warn(Check::AckOutOfOrder, message)
    };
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
