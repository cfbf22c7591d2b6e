//! A PINGRESP that never reached the client.

use crate::fleet::{Closing, End, Ending, Fleet};
use crate::mqtt::PacketType;
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "reply-lost",
        family: Network,
        summary: "PINGRESP was sent and never got through",
        meaning: "The broker answered, and the client's TCP never acknowledged it before the connection was given up.",
        remedy: "Look at the path towards the client: radio coverage, power saving, a NAT or a firewall.",
        explains: &["keep-alive-exceeded"],
    }
    REPLY_LOST: [],
}

#[derive(Default)]
pub struct ReplyLost;

impl FleetRule for ReplyLost {
    type State = ();

    fn close(&mut self, _: &mut (), ending: &Ending, fleet: &mut Fleet, cx: &mut Context<'_>) {
        let Context { session, connection, evidence, .. } = *cx;
        let successor = fleet.successor_of(session).copied();
        let pong = Closing { session, connection, evidence, successor, rival: None }.lost_pong();
        if let Some(pong) = pong.filter(|_| ending.end != End::Disconnect) {
            let message = "PINGRESP was sent, and the client's TCP never acknowledged it";
            cx.raise(&REPLY_LOST, None, pong, message)
                .about(PacketType::Pingresp)
                .detail(format!("The connection ended {} later.", ending.time - pong.time));
        }
    }
}
