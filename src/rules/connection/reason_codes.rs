//! Reason codes that may not be where they are.

use crate::connection::{Effect, PacketContext, Transition};
use crate::mqtt::Reason;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "invalid-reason-code",
        family: Packet,
        severity: Error,
        summary: "A code is not allowed in this packet, or from this side",
        meaning: "Each packet type has its own list of codes, and the lists of 3.1.1 and 5 differ. Nor may DISCONNECT \
            reject a topic alias that its sender allowed.",
        remedy: "Pick from the list for this packet and version. In MQTT 5, 0x80 fits any failure but AUTH's and \
            PUBREL's.",
    }
    pub UNKNOWN_REASON: [
        cite("3.2.2-6", "3.2.2-8").of(Connack),
        cite("", "3.4.2-1").of(Puback),
        cite("", "3.5.2-1").of(Pubrec),
        cite("", "3.6.2-1").of(Pubrel),
        cite("", "3.7.2-1").of(Pubcomp),
        cite("3.9.3-2", "3.9.3-2 3.8.4-7").of(Suback),
        cite("", "3.11.3-2").of(Unsuback),
        cite("", "3.14.2-1").of(Disconnect),
        cite("", "3.15.2-1").of(Auth),
    ],
    pub REASON_FROM_WRONG_SENDER: [
        cite("", "3.14.2-1").of(Disconnect),
        cite("", "3.15.2-1 4.12.0-3").of(Auth).by(Client),
        cite("", "3.15.2-1 4.12.0-2").of(Auth).by(Server),
    ],
    ALIAS_REJECTED: [cite("", "3.3.2-10").by(Client), cite("", "3.3.2-12").by(Server)],
}

#[derive(Default)]
pub struct ReasonCodes;

impl ConnectionRule for ReasonCodes {
    #[inline(always)]
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
        let (connection, peer) = (cx.connection, packet.sender.peer());
        if matches!(transition.effect, Effect::Disconnect)
            && packet.packet.code == Reason::TOPIC_ALIAS_INVALID
            && let Some((limits, _)) = connection.handshake.limits_binding(peer)
            && connection.aliases[peer]
                .as_ref()
                .is_some_and(|it| it.all_within(limits.highest_alias))
            && cx.evidence.is_whole()
            && !cx.has_blamed(peer)
        {
            let message = "DISCONNECT rejects a topic alias within the sender's own limit";
            cx.blame(&ALIAS_REJECTED, packet, message);
        }
    }
}
