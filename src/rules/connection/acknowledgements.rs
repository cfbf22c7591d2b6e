//! Acknowledgements that fit no request, come out of turn, or say the wrong thing.

use crate::connection::{
    Acknowledgement, Effect, PacketContext, Pending, SubscriptionAnswer, Transition,
};
use crate::model::Side;
use crate::mqtt::PacketType::*;
use crate::mqtt::{Health, Reason, flags, quoted};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "unexpected-ack",
        family: Conversation,
        severity: Error,
        impact: Degradation,
        summary: "An acknowledgement does not match a request",
        meaning: "An acknowledgement must have the identifier of a waiting request, and the type that fits its QoS. \
            It must keep the order, and have one code for each filter. It is judged only where the capture holds the \
            whole connection.",
        remedy: "Echo the request's identifier, high byte first: PUBACK for QoS 1, and PUBREC, PUBREL and PUBCOMP for \
            QoS 2, in the order received.",
        explains: &["unanswered"],
    }
    ACK_UNSOLICITED: [
        cite("2.3.1-6 4.3.2-2 3.3.4-1", "2.2.1-5 4.3.2-4 3.3.4-1").of(Puback),
        cite("2.3.1-6 4.3.3-2 3.3.4-1", "2.2.1-5 4.3.3-8 3.3.4-1").of(Pubrec),
        cite("2.3.1-6 4.3.3-1", "2.2.1-5 4.3.3-4").of(Pubrel),
        cite("4.3.3-2", "2.2.1-5 4.3.3-11").of(Pubcomp),
        cite("2.3.1-7 3.8.4-2 3.8.4-4", "2.2.1-6 3.8.4-2 3.8.4-5").of(Suback),
        cite("2.3.1-7 3.10.4-4 3.10.4-6", "2.2.1-6 3.10.4-5 3.10.4-6").of(Unsuback),
    ],
    ACK_OF_WRONG_TYPE: [cite("3.3.4-1 4.3.2-2 4.3.3-2", "3.3.4-1 4.3.2-4 4.3.3-8")],
    RELEASE_TOO_EARLY: [cite("4.3.3-1", "4.3.3-3 4.3.3-4")],
    RELEASE_FROM_OLD_SESSION: [cite("3.1.2-6", "3.1.2-4"), cite("", "3.2.2-5").by(Client)],
    ACK_OUT_OF_ORDER: [
        cite("4.6.0-2", "4.6.0-2").of(Puback),
        cite("4.6.0-3", "4.6.0-3").of(Pubrec),
        cite("4.6.0-4", "4.6.0-4").of(Pubrel),
    ],
    CODE_COUNT: [cite("3.8.4-5 3.9.3-1", "3.8.4-6 3.9.3-1").of(Suback), cite("", "3.11.3-1 3.11.3-2").of(Unsuback)],
    GRANT_ABOVE_REQUEST: [cite("3.9.3-1", "3.9.3-1")],
    HELD_FILTER_DENIED: [cite("", "3.10.4-1")],
}

#[derive(Default)]
pub struct Acknowledgements;

impl ConnectionRule for Acknowledgements {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        match transition.effect {
            Effect::Acknowledgement(Acknowledgement::Awaited { request, is_overtaken }) => {
                // The text orders only a client's acknowledgements.
                if is_overtaken && packet.sender == Side::Client && cx.evidence.is_unbroken() {
                    out_of_order(packet, &request, cx);
                }
                if let Some(answer) = &transition.subscriptions {
                    judge_codes(packet, answer, request.frame, cx);
                }
            }
            Effect::Acknowledgement(Acknowledgement::Unawaited {
                holder,
                is_excused: false,
                is_first,
            }) => judge_unawaited(packet, holder, is_first, cx),
            Effect::UnawaitedPong if cx.evidence.is_whole() => {
                cx.blame(&ACK_UNSOLICITED, packet, "PINGRESP answers no PINGREQ").proven(false);
            }
            _ => {}
        }
    }
}

#[cold]
fn out_of_order(packet: &PacketContext<'_>, request: &Pending, cx: &mut Context<'_>) {
    let (kind, Pending { id, last, frame, .. }) = (packet.kind(), *request);
    let message =
        format!("{kind} {id} answers the {last} in frame {frame} after a later one was answered");
    cx.blame(&ACK_OUT_OF_ORDER, packet, message).fact("packet_id", id);
}

#[cold]
fn judge_unawaited(
    context: &PacketContext<'_>,
    holder: Option<Pending>,
    is_first: bool,
    cx: &mut Context<'_>,
) {
    let (packet, kind, id) = (context.packet, context.kind(), context.id().unwrap_or(0));
    // A session that goes on from an earlier connection may owe acknowledgements, though never for a subscription.
    let knows_all = cx.evidence.is_whole()
        && (cx.connection.handshake.sender_starts_empty(context)
            || matches!(kind, Suback | Unsuback));
    if !knows_all || packet.health != Health::Clean || packet.code == Reason::ID_NOT_FOUND {
        return;
    }
    let finding = match (kind, holder.map(|it| (it.awaits(), it.frame))) {
        // No statement forbids a repeated PUBREC. A repeated PUBREL is a retry.
        (Pubrec, Some((Pubrel | Pubcomp, _))) | (Pubrel, Some((Pubcomp, _))) => return,
        (Pubrel, Some((Pubrec, frame))) => {
            let message =
                format!("PUBREL {id} comes before the PUBREC for the PUBLISH in frame {frame}");
            cx.blame(&RELEASE_TOO_EARLY, context, message)
        }
        (Puback | Pubrec | Pubcomp, Some((awaited @ (Puback | Pubrec), frame))) => {
            let message =
                format!("{kind} {id} answers the PUBLISH in frame {frame}, which needs {awaited}");
            let finding = cx.blame(&ACK_OF_WRONG_TYPE, context, message);
            if (kind, context.sender) == (Puback, Side::Server) {
                finding.advise("Publish at QoS 1. A broker that has no QoS 2 may answer so.");
            }
            finding.cite(&ACK_UNSOLICITED, packet.version)
        }
        _ => {
            let asker = if kind == Pubrel { context.sender } else { context.sender.peer() };
            let swapped = cx.connection.exchanges[asker].get(id.swap_bytes());
            let hint = swapped
                .filter(|it| it.awaits() == kind)
                .map(|it| format!("Identifier {} does: its two bytes are swapped.", it.id));
            let message = format!("{kind} has identifier {id}, and no request with it awaits one");
            let finding = cx.blame(&ACK_UNSOLICITED, context, message).details(hint);
            if kind == Pubrel {
                finding.advise(
                    "Send PUBREL only for a PUBREC that accepted the message, and forget the message when the \
                     session starts afresh.",
                );
            }
            if kind == Pubrel && is_first {
                finding.cite(&RELEASE_FROM_OLD_SESSION, packet.version);
            }
            finding
        }
    };
    finding.fact("packet_id", id);
}

/// Judges the codes of a SUBACK or UNSUBACK that answers the request in `frame`.
#[cold]
fn judge_codes(
    packet: &PacketContext<'_>,
    answer: &SubscriptionAnswer,
    frame: u64,
    cx: &mut Context<'_>,
) {
    let (kind, filters_asked, codes) = (packet.kind(), answer.filters_asked, answer.codes);
    if codes != filters_asked && answer.is_certain && cx.evidence.is_unbroken() {
        let message = format!(
            "{kind} must have a code for each of the {filters_asked} filters in frame {frame}, but has {codes}"
        );
        cx.blame(&CODE_COUNT, packet, message).fact("filters", filters_asked).fact("codes", codes);
    }
    for it in &answer.filters {
        let (code, asked, filter) = (it.reason.code, flags::MAXIMUM_QOS.of(it.options), &it.filter);
        let (check, message) = match kind {
            Suback if code > asked && code <= 2 => (
                &GRANT_ABOVE_REQUEST,
                format!("SUBACK grants QoS {code} for {}, where {asked} was asked", quoted(filter)),
            ),
            Unsuback
                if code == Reason::NO_SUBSCRIPTION_EXISTED
                    && it.was_held
                    && cx.evidence.is_unbroken() =>
            {
                (
                    &HELD_FILTER_DENIED,
                    format!(
                        "UNSUBACK knows no subscription to {}, which the broker granted",
                        quoted(filter)
                    ),
                )
            }
            _ => continue,
        };
        cx.blame(check, packet, message).proven(false).fact("filter", &**filter);
    }
}
