//! Requests that come again, or that take an identifier that is in use.

use super::{Flows, Pending};
use crate::limits::session::ORDERED_RETRIES;
use crate::model::Side;
use crate::mqtt::Health;
use crate::mqtt::PacketType::*;
use crate::rules::Check;
use crate::session::handshake::Handshake;
use crate::session::resends;
use crate::session::turn::Turn;

impl Flows {
    /// Judges a request whose identifier is taken. If it is a new one, the old one is dropped.
    #[cold]
    pub(super) fn is_retry(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u32,
        handshake: &Handshake,
    ) -> bool {
        let Some(mut earlier) = self.remove(id) else { return false };
        let (packet, kind) = (turn.packet, turn.kind());
        let same = earlier.fingerprint == fingerprint
            && (earlier.last == kind || (kind == Publish && earlier.is_message()));
        let is_retry = (same || earlier.started.is_none()) && (kind != Publish || packet.dup());
        if turn.unbroken && turn.intact && packet.health == Health::Clean && !earlier.doubtful {
            if is_retry {
                self.check_retry(turn, &earlier, handshake);
            } else {
                identifier_in_use(turn, &earlier, same);
            }
        }
        self.lenient = true;
        if is_retry {
            earlier.retried = true;
            self.insert(earlier);
        }
        is_retry
    }

    fn check_retry(&mut self, turn: &mut Turn<'_>, earlier: &Pending, handshake: &Handshake) {
        let (kind, id, frame) = (turn.kind(), earlier.id, earlier.frame);
        let (version, by_client) = (turn.packet.version, turn.sender == Side::Client);
        if kind == Publish && earlier.last == Pubrel {
            let message = format!("PUBLISH {id} is sent again after its PUBREL in frame {frame}");
            turn.blame(Check::RetryAfterRelease, message);
        } else if version.has_properties() {
            // CONNACK is the signal to resend, and some clients include what they sent ahead of it.
            let proven = !(by_client && handshake.precedes_connack(frame));
            let finding =
                turn.accuse(proven, Check::RetryWhileConnected, while_connected(turn, id));
            if kind != Publish {
                finding.cite(Check::IdInUse, version, None);
            }
        } else if self.pending.capacity() > ORDERED_RETRIES {
            if !std::mem::replace(&mut self.too_many_to_order, true) {
                turn.limit_reached(
                    "too many messages are in flight for the order of retries to be checked",
                );
            }
        } else if let Some(newer) = self.retried_ahead_of(earlier) {
            turn.accuse(by_client, Check::RetryOutOfOrder, resends::out_of_order(id, newer));
        }
    }

    /// A newer message that was sent again before this one's first retry.
    fn retried_ahead_of(&self, older: &Pending) -> Option<u16> {
        if older.last != Publish || older.retried {
            return None;
        }
        let ahead = |it: &&Pending| {
            it.last == Publish && it.qos == older.qos && it.retried && it.serial > older.serial
        };
        self.pending.iter().filter(ahead).min_by_key(|it| it.serial).map(|it| it.id)
    }

    /// Judges a PUBLISH with DUP set whose first copy is not in flight. Returns whether it is doubtful.
    #[cold]
    pub(super) fn lone_duplicate(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u32,
        handshake: &Handshake,
    ) -> bool {
        if turn.packet.version.has_properties() && self.refused == Some((id, fingerprint)) {
            turn.blame(
                Check::RetryAfterRefusal,
                format!("PUBLISH {id} is sent again after it was refused"),
            );
        } else if turn.whole && self.serial == 0 && handshake.sender_starts_empty(turn) {
            turn.warn(
                Check::DupOnFirstTry,
                "the first PUBLISH of a new session has DUP set".to_owned(),
            );
        }
        self.lenient = true;
        self.may_be_late_copy(turn, handshake)
    }

    /// Before MQTT 5, a retry may cross the answer that ends its exchange. In any version, a client may resend
    /// ahead of the CONNACK that tells it to forget its session.
    pub(super) fn may_be_late_copy(&self, turn: &Turn<'_>, handshake: &Handshake) -> bool {
        (!turn.packet.version.has_properties() && (self.serial > 0 || !turn.whole))
            || !handshake.sender_knows_connack(turn)
    }
}

pub(super) fn while_connected(turn: &Turn<'_>, id: u16) -> String {
    format!("{} {id} is sent again on the same connection, which MQTT 5 forbids", turn.kind())
}

fn identifier_in_use(turn: &mut Turn<'_>, earlier: &Pending, same: bool) {
    let (packet, kind) = (turn.packet, turn.kind());
    let (id, awaited, frame) = (earlier.id, earlier.awaits(), earlier.frame);
    let finding = if same {
        turn.blame(
            Check::RetryWithoutDup,
            format!("PUBLISH {id} is sent again before its {awaited}, without DUP"),
        )
    } else {
        let message = format!(
            "{kind} takes identifier {id}, which has awaited {awaited} since frame {frame}"
        );
        turn.blame(Check::IdInUse, message)
    };
    for (holds, check) in [
        (true, finding.check),
        (true, Check::IdInUse),
        (kind == Publish && packet.qos() == 1, Check::QosOneIdInUse),
        (kind == Publish && packet.qos() == 2, Check::QosTwoIdInUse),
        (same && awaited == Pubcomp, Check::RetryAfterRelease),
        (same, Check::RetryWhileConnected),
    ] {
        if holds {
            finding.cite(check, packet.version, None);
        }
    }
}
