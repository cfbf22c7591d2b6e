//! A WebSocket layer that is wrong for MQTT.

use crate::connection::{PacketContext, Transition};
use crate::fleet::Ending;
use crate::model::{Notice, NoticeKind};
use crate::mqtt::Version;
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "websocket-error",
        family: Transport,
        severity: Error,
        summary: "The WebSocket layer is wrong for MQTT",
        meaning: "MQTT travels in binary frames, under the subprotocol `mqtt`. A refused upgrade and broken framing \
            are warnings, and so is a missing subprotocol in MQTT 3.1.",
        remedy: "Ask for the subprotocol `mqtt` on the broker's path, often `/mqtt`, and send binary frames.",
        explains: &["reconnect-loop", "fixed-lifetime"],
    }
    pub TEXT_FRAME: [cite("6.0.0-1", "6.0.0-1")],
    SUBPROTOCOL_MISSING: [cite("6.0.0-3", "6.0.0-3").by(Client), cite("6.0.0-4", "6.0.0-4").by(Server)],
    UPGRADE_REFUSED: [],
    WEB_SOCKET_BROKEN: [],
}

#[derive(Default)]
pub struct WebSocket {
    /// The upgrade comes before the version is known, and MQTT 3.1 prescribes no subprotocol.
    without_subprotocol: Vec<Notice>,
}

impl ConnectionRule for WebSocket {
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        let (check, sender, proven) = match notice.kind {
            NoticeKind::SubprotocolMissing => {
                return self.without_subprotocol.push(notice.clone());
            }
            NoticeKind::UpgradeRefused => (&UPGRADE_REFUSED, None, false),
            NoticeKind::TextFrame => (&TEXT_FRAME, Some(notice.sender), true),
            NoticeKind::WebSocketBroken => (&WEB_SOCKET_BROKEN, Some(notice.sender), false),
            _ => return,
        };
        if !cx.has_raised(check, sender) {
            let finding = cx.raise(check, sender, notice.origin, &notice.text).proven(proven);
            if notice.kind == NoticeKind::WebSocketBroken {
                finding.advise("Update the sender's WebSocket library, and check how it frames its answer to a ping.");
            }
        }
    }

    #[inline(always)]
    fn packet(&mut self, _: &PacketContext<'_>, _: &Transition, cx: &mut Context<'_>) {
        if !self.without_subprotocol.is_empty() {
            self.report_subprotocol(cx);
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.report_subprotocol(cx);
    }
}

impl WebSocket {
    #[cold]
    fn report_subprotocol(&mut self, cx: &mut Context<'_>) {
        let is_prescribed = cx.session.version > Some(Version::V31);
        for notice in self.without_subprotocol.drain(..) {
            let finding =
                cx.raise(&SUBPROTOCOL_MISSING, Some(notice.sender), notice.origin, notice.text);
            // The peer has accepted the upgrade, so this explains no later hang-up.
            finding.proven(is_prescribed).is_tolerated = true;
        }
    }
}
