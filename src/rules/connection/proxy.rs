//! A proxy that does not open the tunnel to the broker.

use crate::model::{Notice, NoticeKind};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "proxy-refused",
        family: Transport,
        summary: "A proxy does not open the tunnel",
        meaning: "The client asked a SOCKS or HTTP proxy for a tunnel to an MQTT port, and the proxy said no.",
        remedy: "Check the login to the proxy, that its rules allow the broker's port, and that it can reach the broker.",
        explains: &["reconnect-loop"],
    }
    TUNNEL_REFUSED: [],
}

#[derive(Default)]
pub struct Proxy;

impl ConnectionRule for Proxy {
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        if notice.kind == NoticeKind::TunnelRefused {
            let target = cx
                .session
                .wrapping
                .as_ref()
                .and_then(|it| it.tunnel.as_ref())
                .map(|it| &*it.target);
            cx.raise(&TUNNEL_REFUSED, None, notice.origin, &notice.text)
                .details(target.map(|it| format!("The client asked for {it}.")))
                .fact("target", target);
        }
    }
}
