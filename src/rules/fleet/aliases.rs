//! Topic aliases that are used before they are defined.

use super::memory::{A_DAY, remember};
use crate::connection::{PacketContext, Transition};
use crate::fleet::{ClientKey, ClientMap, Ending, Fleet};
use crate::model::Side;
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

rule! {
    RULE {
        name: "unknown-topic-alias",
        family: Conversation,
        severity: Error,
        summary: "A topic alias is used before it is defined",
        meaning: "An alias is defined by a PUBLISH that has both topic and alias. It holds in one direction, and ends \
            with the connection, even where the session goes on.",
        remedy: "Clear the table of aliases on every reconnect, and restore the full topic of queued messages.",
    }
    ALIAS_UNDEFINED: [cite("", "3.3.2-7 §3.3.4")],
}

/// The last session in which each client defined an alias.
#[derive(Default)]
pub struct Aliases(ClientMap<u64>);

impl FleetRule for Aliases {
    type State = ();

    #[inline(always)]
    fn packet(
        &mut self,
        _: &mut (),
        packet: &PacketContext<'_>,
        _: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        if let (Some(alias @ 1..), None) = (packet.packet.alias, packet.topic) {
            self.judge(packet, alias, cx);
        }
    }

    fn close(&mut self, _: &mut (), _: &Ending, _: &mut Fleet, cx: &mut Context<'_>) {
        if cx.connection.aliases[Side::Client].is_some() && cx.session.client_id.is_some() {
            remember(&mut self.0, ClientKey::of(cx.session), cx.session.number, A_DAY, cx);
        }
    }
}

impl Aliases {
    #[cold]
    fn judge(&self, packet: &PacketContext<'_>, alias: u16, cx: &mut Context<'_>) {
        let is_complete =
            cx.connection.aliases[packet.sender].as_ref().is_none_or(|it| !it.incomplete);
        if !is_complete || !cx.evidence.has_all_packets_of(packet.sender) {
            return;
        }
        let earlier = self.0.get(&ClientKey::of(cx.session), cx.evidence.now);
        let hint = earlier.filter(|_| packet.sender == Side::Client).map(|number| {
            format!("The client used aliases in session {number}, and they ended with it.")
        });
        let message =
            format!("PUBLISH has no topic, and alias {alias} is not defined on this connection");
        cx.blame(&ALIAS_UNDEFINED, packet, message).details(hint).fact("alias", alias);
    }
}
