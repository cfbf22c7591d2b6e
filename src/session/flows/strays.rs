//! Acknowledgements that fit no request, or that come out of turn.

use super::{Flows, Pending, retries, sketch_bit};
use crate::model::Side;
use crate::mqtt::PacketType::{self, *};
use crate::mqtt::{Health, Reason};
use crate::rules::Check;
use crate::session::handshake::Handshake;
use crate::session::turn::Turn;

impl Flows {
    /// Takes an acknowledgement that no request awaits.
    #[cold]
    pub(super) fn stray(&mut self, turn: &mut Turn<'_>, id: u16, handshake: &Handshake) {
        let kind = turn.kind();
        let pending = self.pending.get(id).map(|it| (it.awaits(), it.frame));
        let findings_before = turn.findings.len();
        // Before MQTT 5, a repeated PUBREL may cross the PUBCOMP for the first, and earns a second.
        self.lenient |= kind == Pubrel
            && !turn.packet.version.has_properties()
            && self.completed & sketch_bit(id) != 0;
        if turn.packet.health == Health::Clean
            && turn.packet.code != Reason::ID_NOT_FOUND
            && !self.lenient
        {
            self.judge_stray(turn, id, pending, handshake);
        }
        self.lenient |= pending.is_some() || turn.findings.len() > findings_before;
        match (kind, pending) {
            // A session that goes on may open with PUBREL.
            (Pubrel, None) => {
                let doubtful = self.may_be_late_copy(turn, handshake);
                self.inherited = self.inherited.saturating_add(1);
                self.insert(Pending { doubtful, ..self.pending_of(turn, id) });
            }
            // A sender that takes the wrong answer for the right one is not to blame for reusing the identifier.
            _ if turn.findings.last().is_some_and(|it| it.check == Check::AckOfWrongType) => {
                _ = self.remove(id)
            }
            _ => {}
        }
    }

    fn judge_stray(
        &self,
        turn: &mut Turn<'_>,
        id: u16,
        pending: Option<(PacketType, u64)>,
        handshake: &Handshake,
    ) {
        let (kind, version) = (turn.kind(), turn.packet.version);
        // A session that goes on from an earlier connection may owe acknowledgements, though never for a subscription.
        let knows_all = turn.whole
            && (handshake.sender_starts_empty(turn) || matches!(kind, Suback | Unsuback));
        match (kind, pending) {
            (Pubrel, Some((Pubcomp, frame))) => {
                if version.has_properties() && turn.unbroken {
                    let proven = !handshake.precedes_connack(frame);
                    turn.accuse(
                        proven,
                        Check::RetryWhileConnected,
                        retries::while_connected(turn, id),
                    );
                }
            }
            _ if !knows_all => {}
            (Pubrel, Some((Pubrec, frame))) => {
                let message =
                    format!("PUBREL {id} comes before the PUBREC for the PUBLISH in frame {frame}");
                turn.blame(Check::ReleaseTooEarly, message);
            }
            (Puback | Pubrec | Pubcomp, Some((awaited @ (Puback | Pubrec), frame))) => {
                let message = format!(
                    "{kind} {id} answers the PUBLISH in frame {frame}, which needs {awaited}"
                );
                turn.blame(Check::AckOfWrongType, message).cite(
                    Check::AckUnsolicited,
                    version,
                    None,
                );
            }
            _ => {
                let message =
                    format!("{kind} has identifier {id}, and no request with it awaits one");
                let swapped = self.pending.get(id.swap_bytes()).filter(|it| it.awaits() == kind);
                let hint = swapped
                    .map(|it| format!("Identifier {} does: its two bytes are swapped.", it.id));
                let finding = turn.blame(Check::AckUnsolicited, message);
                finding.details.extend(hint);
                if kind == Pubrel && self.serial == 0 {
                    finding.cite(Check::ReleaseFromOldSession, version, None);
                }
            }
        }
    }
}

#[cold]
pub(super) fn out_of_order(turn: &mut Turn<'_>, id: u16, request: PacketType, frame: u64) {
    let message = format!(
        "{} {id} answers the {request} in frame {frame} after a later one was answered",
        turn.kind()
    );
    // The text orders only a client's acknowledgements outright.
    turn.accuse(turn.sender == Side::Client, Check::AckOutOfOrder, message);
}
