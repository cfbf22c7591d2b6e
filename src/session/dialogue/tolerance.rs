//! Receivers that carry on after a packet that they must hang up over.

use crate::mqtt::{Cause, FaultKind, Health, PacketType, Version};
use crate::rules::Check;
use crate::session::Answer;
use crate::session::reporter::{Offence, Reporter};
use crate::session::turn::Turn;

/// Takes an answer that comes after an offence. `faulty_id` is the identifier in the offending packet.
#[cold]
pub(super) fn judge_answer(
    turn: &mut Turn<'_>,
    answer: Answer,
    faulty_id: Option<u16>,
    reporter: &mut Reporter,
) {
    let Some(offence) = reporter.offence().filter(|it| it.sender != turn.sender).cloned() else {
        return;
    };
    let age = turn.origin.time - offence.time;
    let answers_it = answer.delay == age
        && offence.packet == Some(answer.request)
        && turn.packet.id == faulty_id;
    let answers_a_later_one = answer.delay < age;
    let refuses = turn.packet.reason().is_failure()
        || turn.findings.iter().any(|it| it.check == Check::Refused);
    if answers_a_later_one && !refuses {
        reporter.pardon();
    }
    if (answers_it || answers_a_later_one)
        && !reporter.has_raised(Check::ViolationIgnored, Some(turn.sender))
    {
        blame(turn, &offence, answers_it, refuses);
    }
}

fn blame(turn: &mut Turn<'_>, offence: &Offence, answers_it: bool, refuses: bool) {
    use FaultKind::*;
    let (kind, version, frame) = (turn.kind(), turn.packet.version, offence.frame);
    let (Check::Bytes(Cause::Fault(fault)), Some(faulty)) = (offence.check, offence.packet) else {
        return;
    };
    if version == Version::V31
        || fault.health(version) <= Health::Doubtful
        || matches!(fault, PayloadNotUtf8 | EmptyClientId)
    {
        return;
    }
    // A broker may speak other protocols and levels too, and in MQTT 5 need notice only the faults of CONNECT.
    let names_another_protocol = matches!(fault, WrongProtocolName | UnknownLevel);
    let proven =
        !names_another_protocol && (version == Version::V311 || faulty == PacketType::Connect);
    let message = match (refuses, answers_it) {
        (false, true) => format!("{kind} accepts the faulty {faulty} in frame {frame}"),
        (false, false) => format!(
            "the {} carries on after the faulty {faulty} in frame {frame}",
            turn.sender.noun()
        ),
        // Codes 1 and 2 are the answers that 3.1.1 prescribes for a bad level and a bad client id.
        (true, true)
            if proven
                && version == Version::V311
                && kind == PacketType::Connack
                && turn.packet.code > 2 =>
        {
            format!(
                "the faulty CONNECT in frame {frame} gets a CONNACK, where the broker must only hang up"
            )
        }
        (true, _) => return,
    };
    let finding = turn.accuse(proven, Check::ViolationIgnored, message);
    (finding.packet, finding.topic) = (Some(faulty), None);
    if fault == ReservedFlags {
        finding.cite(Check::FlagsIgnored, version, None);
    } else if names_another_protocol {
        finding.cite(offence.check, version, None);
    }
}
