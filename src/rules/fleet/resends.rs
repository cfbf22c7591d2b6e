//! The messages that a client sends again when it resumes its session. They belong to `invalid-retry`.

use super::memory::{A_DAY, remember};
use crate::connection::{Effect, PacketContext, Pending, Transition};
use crate::fleet::{ClientKey, ClientMap, Ending, Fleet};
use crate::limits::fleet::REMEMBERED_MESSAGES;
use crate::model::Side;
use crate::mqtt::PacketType;
use crate::rules::connection::retries::{RETRY_WITHOUT_DUP, retry_out_of_order};
use crate::rules::context::Context;
use crate::rules::detector::FleetRule;

/// The first messages that a connection left unanswered, in the order of sending.
type Unanswered = Box<[Pending]>;

#[derive(Default)]
pub struct Resends(ClientMap<Unanswered>);

impl FleetRule for Resends {
    /// What the client is expected to send again. Each is marked as retried once it has come.
    type State = Option<Unanswered>;

    #[inline(always)]
    fn packet(
        &mut self,
        owed: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        _: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        match transition.effect {
            Effect::Connect if !self.0.is_empty() => {
                let resumes =
                    cx.connection.handshake.connect.as_ref().is_some_and(|it| !it.is_clean());
                *owed =
                    self.0.take(&ClientKey::of(cx.session), cx.evidence.now).filter(|_| resumes);
            }
            Effect::Request(_)
                if owed.is_some()
                    && (packet.kind(), packet.sender) == (PacketType::Publish, Side::Client) =>
            {
                owed.take_if(|owed| !judge(owed, packet, cx));
            }
            _ => {}
        }
    }

    fn close(
        &mut self,
        _: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        let (connection, session) = (cx.connection, cx.session);
        // A successor has begun already, and would leave these to the connection after it.
        if connection.exchanges[Side::Client].messages() > 0
            && connection.handshake.connect.as_ref().is_some_and(|it| it.session_outlives)
            && session.own_id().is_some()
            && ending.hung_up.is_some()
            && cx.evidence.confirmed_until().is_some()
            && fleet.successor_of(session).is_none()
        {
            let messages = connection.exchanges[Side::Client]
                .iter()
                .filter(|it| it.last == PacketType::Publish);
            let mut unanswered: Vec<_> =
                messages.map(|&it| Pending { retried: false, ..it }).collect();
            unanswered.sort_unstable_by_key(|it| it.serial);
            unanswered.truncate(REMEMBERED_MESSAGES);
            remember(&mut self.0, ClientKey::of(session), unanswered.into(), A_DAY, cx);
        }
    }
}

/// Takes a client's PUBLISH above QoS 0. Returns whether more resends are to be expected.
#[cold]
fn judge(owed: &mut [Pending], packet: &PacketContext<'_>, cx: &mut Context<'_>) -> bool {
    let is_it = |it: &Pending| {
        !it.retried
            && (Some(it.id), it.qos) == (packet.id(), packet.packet.qos())
            && it.is_copied_by(packet)
    };
    // Resends come first, so a new message ends them.
    let Some(place) = owed.iter().position(is_it).filter(|_| cx.evidence.is_whole()) else {
        return false;
    };
    owed[place].retried = true;
    let Pending { id, qos, frame, .. } = owed[place];
    if !packet.packet.dup() {
        if cx.connection.handshake.connack.is_some_and(|it| it.session_present) {
            let message = format!("PUBLISH {id} repeats the one in frame {frame}, without DUP");
            // A device that lost its store may have made an equal message anew.
            cx.blame(&RETRY_WITHOUT_DUP, packet, message).proven(false).fact("packet_id", id);
        }
        return false;
    }
    if let Some(newer) = owed[place + 1..].iter().find(|it| it.retried && it.qos == qos) {
        retry_out_of_order(packet, id, newer.id, cx);
    }
    true
}
