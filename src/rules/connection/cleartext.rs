//! Credentials that cross the network unencrypted.

use crate::connection::{PacketContext, Transition};
use crate::model::{Notice, NoticeKind, Side};
use crate::mqtt::Diagnosis;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "cleartext-password",
        impact: Risk,
        rests_on: Segments,
        summary: "A password crosses the network unencrypted",
        meaning: "CONNECT, AUTH or the WebSocket upgrade carries a password or a token outside TLS. Anyone on the \
            path, or with this capture, can read it.",
        remedy: "Use TLS, and change the password if the capture leaves your hands.",
    }
    CLEARTEXT_PASSWORD: [],
    IN_A_LAYER: [],
}

#[derive(Default)]
pub struct Cleartext;

fn is_newly_exposed(sender: Side, cx: &Context<'_>) -> bool {
    !cx.session.wrapping.as_ref().is_some_and(|it| it.is_encrypted())
        && !cx.has_raised(&CLEARTEXT_PASSWORD, Some(sender))
}

impl ConnectionRule for Cleartext {
    #[inline(always)]
    fn packet(&mut self, packet: &PacketContext<'_>, _: &Transition, cx: &mut Context<'_>) {
        if let Some(credential) = packet.framed.login.and_then(|login| login.credential)
            && is_newly_exposed(packet.sender, cx)
        {
            std::hint::cold_path();
            let message = format!("{} carries {} without TLS", packet.kind(), credential.noun());
            cx.blame(&CLEARTEXT_PASSWORD, packet, message).variant(credential.noun());
        }
    }

    fn diagnosis(&mut self, sender: Side, diagnosis: &Diagnosis, cx: &mut Context<'_>) {
        if let Some(credential) = diagnosis.excerpt.credential
            && is_newly_exposed(sender, cx)
        {
            let message = format!("stray bytes carry {} without TLS", credential.noun());
            cx.raise(&CLEARTEXT_PASSWORD, Some(sender), diagnosis.origin, message)
                .variant(credential.noun());
        }
    }

    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        if notice.kind == NoticeKind::CleartextCredentials
            && !cx.has_raised(&IN_A_LAYER, Some(notice.sender))
        {
            cx.raise(&IN_A_LAYER, Some(notice.sender), notice.origin, &notice.text);
        }
    }
}
