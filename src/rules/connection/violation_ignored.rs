//! Receivers that carry on after a packet that they must hang up over.

use crate::connection::{Answer, Offence, PacketContext, Transition};
use crate::mqtt::{Cause, FaultKind, Health, PacketType, Version};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "violation-ignored",
        family: Conversation,
        severity: Error,
        impact: Risk,
        summary: "A forbidden packet is accepted",
        meaning: "The receiver of a malformed packet must hang up, and this one answered it or a later one. The \
            sender's bug will show with a stricter peer. In MQTT 5 it is a warning, except for CONNECT.",
        remedy: "Fix the sender first.",
    }
    VIOLATION_IGNORED: [cite("3.1.4-1", "3.1.4-1").of(Connect), cite("4.8.0-1", "4.13.1-1")],
    FLAGS_IGNORED: [cite("2.2.2-2", "")],
    OTHER_NAME_ACCEPTED: [cite("3.1.2-1", "3.1.2-1")],
    OTHER_LEVEL_ACCEPTED: [cite("3.1.2-2", "3.1.2-2")],
}

#[derive(Default)]
pub struct ViolationIgnored;

impl ConnectionRule for ViolationIgnored {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        if let Some(offence) = cx.connection.offence.as_deref()
            && let Some(answer) = transition.answer
            && offence.sender != packet.sender
            && !cx.has_raised(&VIOLATION_IGNORED, Some(packet.sender))
        {
            judge(packet, answer, transition, offence, cx);
        }
    }
}

#[cold]
fn judge(
    context: &PacketContext<'_>,
    answer: Answer,
    transition: &Transition,
    offence: &Offence,
    cx: &mut Context<'_>,
) {
    use FaultKind::*;
    let (Some(Cause::Fault(fault)), Some(faulty)) = (offence.cause, offence.packet) else { return };
    let (packet, kind, frame) = (context.packet, context.kind(), offence.frame);
    let (version, age) = (packet.version, context.origin.time - offence.time);
    let answers_it =
        answer.delay == age && faulty == answer.request && packet.id == cx.connection.faulty_id;
    if !(answers_it || answer.delay < age)
        || version == Version::V31
        || fault.health(version) <= Health::Doubtful
        || matches!(fault, PayloadNotUtf8 | EmptyClientId)
    {
        return;
    }
    // A broker may speak other protocols and levels too, and in MQTT 5 need notice only the faults of CONNECT.
    let names_another_protocol = matches!(fault, WrongProtocolName | UnknownLevel);
    let proven =
        !names_another_protocol && (version == Version::V311 || faulty == PacketType::Connect);
    let mut filters = transition.subscriptions.iter().flat_map(|it| &it.filters);
    let refuses = packet.reason().is_failure() || filters.any(|it| it.reason.is_failure());
    let message = match (refuses, answers_it) {
        (false, true) => format!("{kind} accepts the faulty {faulty} in frame {frame}"),
        (false, false) => {
            let noun = context.sender.noun();
            format!("the {noun} carries on after the faulty {faulty} in frame {frame}")
        }
        // Codes 1 and 2 are the answers that 3.1.1 prescribes for a bad level and a bad client id.
        (true, true)
            if proven
                && version == Version::V311
                && kind == PacketType::Connack
                && packet.code > 2 =>
        {
            format!(
                "the faulty CONNECT in frame {frame} gets a CONNACK, where the broker must only hang up"
            )
        }
        (true, _) => return,
    };
    let finding = cx.raise(&VIOLATION_IGNORED, Some(context.sender), context.origin, message);
    finding.proven(proven).about(faulty).fact("faulty_frame", frame).is_tolerated = true;
    if fault == ReservedFlags {
        finding.cite(&FLAGS_IGNORED, version);
    } else if fault == WrongProtocolName {
        finding.cite(&OTHER_NAME_ACCEPTED, version);
    } else if fault == UnknownLevel {
        finding.cite(&OTHER_LEVEL_ACCEPTED, version);
    }
}
