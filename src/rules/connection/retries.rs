//! Requests that come again on their connection, or that take an identifier that is in use.

use crate::connection::{
    Acknowledgement, Effect, Fingerprint, PacketContext, Pending, Request, Transition,
};
use crate::model::Side;
use crate::mqtt::Health;
use crate::mqtt::PacketType::*;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    ID_REUSED {
        name: "packet-id-in-use",
        family: Conversation,
        severity: Error,
        summary: "A packet identifier is reused before it is free",
        meaning: "An identifier belongs to its request until the last acknowledgement. At QoS 2 the receiver takes a \
            second message under it for a duplicate, and drops it.",
        remedy: "Draw the identifiers of PUBLISH, SUBSCRIBE and UNSUBSCRIBE from one counter.",
    }
    ID_IN_USE: [cite("2.3.1-2 2.3.1-3", "2.2.1-3").by(Client), cite("2.3.1-4", "2.2.1-4").by(Server)],
    QOS_ONE_ID_IN_USE: [cite("4.3.2-1", "4.3.2-1 4.3.2-3")],
    QOS_TWO_ID_IN_USE: [cite("4.3.3-1", "4.3.3-1 4.3.3-3 4.3.3-5")],
}

rule! {
    INVALID_RETRY {
        name: "invalid-retry",
        family: Conversation,
        severity: Error,
        impact: Degradation,
        summary: "A message is sent again against the rules",
        meaning: "A repeated PUBLISH has DUP set, keeps its order, and never follows its own PUBREL or a refusal. MQTT \
            5 repeats only after a reconnect.",
        remedy: "Leave retransmission to TCP while the connection lasts, and set DUP only when resending.",
    }
    pub RETRY_WITHOUT_DUP: [cite("3.3.1-1", "3.3.1-1")],
    RETRY_WHILE_CONNECTED: [cite("", "4.4.0-1")],
    RETRY_AFTER_RELEASE: [cite("4.3.3-1", "4.3.3-6")],
    RETRY_AFTER_REFUSAL: [cite("", "4.4.0-2")],
    RETRY_OUT_OF_ORDER: [cite("4.6.0-1", "4.6.0-1")],
    DUP_ON_FIRST_TRY: [
        cite("3.3.1-3", "3.3.1-3").by(Server),
        cite("4.3.2-1 4.3.3-1 3.1.2-6", "4.3.2-2 4.3.3-2"),
        cite("", "3.2.2-5").by(Client),
    ],
}

#[derive(Default)]
pub struct Retries {
    /// The last message that was refused, and who had sent it.
    refused: Option<(Side, u16, Fingerprint)>,
    /// For QoS 1 and 2, the newest message that the client has sent again: its serial and its identifier.
    newest_retry: [(u32, u16); 2],
}

impl ConnectionRule for Retries {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        match transition.effect {
            Effect::Request(Request::New { is_first })
                if packet.kind() == Publish && packet.packet.dup() =>
            {
                self.judge_lone_duplicate(packet, is_first, cx)
            }
            Effect::Request(Request::Retry(earlier)) if is_certain(packet, &earlier, cx) => {
                self.judge_retry(packet, &earlier, cx)
            }
            Effect::Request(Request::Replacing(earlier)) if is_certain(packet, &earlier, cx) => {
                identifier_in_use(packet, &earlier, cx)
            }
            Effect::Acknowledgement(Acknowledgement::Awaited { request, .. })
                if packet.packet.code != 0
                    && packet.packet.reason().is_failure()
                    && request.last == Publish =>
            {
                self.refused = Some((packet.sender.peer(), request.id, request.fingerprint))
            }
            Effect::Acknowledgement(Acknowledgement::Unawaited {
                holder: Some(earlier @ Pending { last: Pubrel, .. }),
                is_excused: false,
                ..
            }) if packet.kind() == Pubrel
                && packet.packet.version.has_properties()
                && cx.evidence.is_unbroken() =>
            {
                retry_while_connected(packet, &earlier, cx)
            }
            _ => {}
        }
    }
}

/// Whether the capture proves that `earlier` was still in flight for the sender of this packet.
#[cold]
fn is_certain(packet: &PacketContext<'_>, earlier: &Pending, cx: &Context<'_>) -> bool {
    cx.evidence.is_unbroken()
        && packet.is_intact()
        && packet.packet.health == Health::Clean
        && !earlier.doubtful
}

impl Retries {
    #[cold]
    fn judge_retry(&mut self, packet: &PacketContext<'_>, earlier: &Pending, cx: &mut Context<'_>) {
        let Pending { id, frame, serial, .. } = *earlier;
        if packet.kind() == Publish && earlier.last == Pubrel {
            let message = format!("PUBLISH {id} is sent again after its PUBREL in frame {frame}");
            cx.blame(&RETRY_AFTER_RELEASE, packet, message).fact("packet_id", id);
        } else if packet.packet.version.has_properties() {
            retry_while_connected(packet, earlier, cx);
        // The text orders only a client's retries.
        } else if earlier.last == Publish && packet.sender == Side::Client {
            let newest = &mut self.newest_retry[usize::from(earlier.qos == 2)];
            let is_in_flight = cx.connection.exchanges[Side::Client].get(newest.1).is_some();
            if !earlier.retried && newest.0 > serial && is_in_flight {
                retry_out_of_order(packet, id, newest.1, cx);
            }
            *newest = (serial, id).max(*newest);
        }
    }

    /// Judges a PUBLISH with DUP set whose first copy is not in flight.
    #[cold]
    fn judge_lone_duplicate(
        &self,
        packet: &PacketContext<'_>,
        is_first: bool,
        cx: &mut Context<'_>,
    ) {
        let id = packet.id().unwrap_or(0);
        if packet.packet.version.has_properties()
            && self.refused == Some((packet.sender, id, packet.fingerprint))
        {
            let message = format!("PUBLISH {id} is sent again after it was refused");
            cx.blame(&RETRY_AFTER_REFUSAL, packet, message).fact("packet_id", id);
        } else if is_first
            && cx.evidence.is_whole()
            && cx.connection.handshake.sender_starts_empty(packet)
        {
            let message = "the first PUBLISH of a new session has DUP set";
            cx.blame(&DUP_ON_FIRST_TRY, packet, message).proven(false);
        }
    }
}

pub fn retry_out_of_order(packet: &PacketContext<'_>, id: u16, newer: u16, cx: &mut Context<'_>) {
    let message = format!("PUBLISH {id} is sent again only after the newer PUBLISH {newer}");
    cx.blame(&RETRY_OUT_OF_ORDER, packet, message).fact("packet_id", id);
}

#[cold]
fn retry_while_connected(packet: &PacketContext<'_>, earlier: &Pending, cx: &mut Context<'_>) {
    let (kind, id) = (packet.kind(), earlier.id);
    // CONNACK is the signal to resend, and some clients include what they sent ahead of it.
    let was_early =
        packet.sender == Side::Client && cx.connection.handshake.precedes_connack(earlier.frame);
    let message = format!("{kind} {id} is sent again on the same connection, which MQTT 5 forbids");
    let finding = cx.blame(&RETRY_WHILE_CONNECTED, packet, message);
    finding.proven(!was_early).fact("packet_id", id);
    if matches!(kind, Subscribe | Unsubscribe) {
        finding.cite(&ID_IN_USE, packet.packet.version);
    }
}

#[cold]
fn identifier_in_use(context: &PacketContext<'_>, earlier: &Pending, cx: &mut Context<'_>) {
    let (packet, kind, is_copy) = (context.packet, context.kind(), earlier.is_copied_by(context));
    let (id, awaited, frame) = (earlier.id, earlier.awaits(), earlier.frame);
    let finding = if is_copy {
        let message = format!("PUBLISH {id} is sent again before its {awaited}, without DUP");
        cx.blame(&RETRY_WITHOUT_DUP, context, message)
    } else {
        let message = format!(
            "{kind} takes identifier {id}, which has awaited {awaited} since frame {frame}"
        );
        cx.blame(&ID_IN_USE, context, message)
    };
    finding.fact("packet_id", id);
    for (holds, check) in [
        (true, &ID_IN_USE),
        (kind == Publish && packet.qos() == 1, &QOS_ONE_ID_IN_USE),
        (kind == Publish && packet.qos() == 2, &QOS_TWO_ID_IN_USE),
        (is_copy && awaited == Pubcomp, &RETRY_AFTER_RELEASE),
        (is_copy, &RETRY_WHILE_CONNECTED),
    ] {
        if holds {
            finding.cite(check, packet.version);
        }
    }
}
