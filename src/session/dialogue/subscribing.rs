//! What SUBSCRIBE, UNSUBSCRIBE and their answers change, in this connection and across the fleet.

use std::rc::Rc;

use super::Dialogue;
use crate::limits::session::{REMEMBERED_FILTERS, WATCHED_TOPIC_BYTES};
use crate::model::Side;
use crate::mqtt::flags;
use crate::session::subscriptions::Change;
use crate::session::turn::Turn;
use crate::session::{Answer, Scene, Session};

impl Dialogue {
    pub(super) fn ask_subscriptions(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        session: &Session,
        scene: &mut Scene<'_>,
    ) {
        let routing = &mut scene.fleet.routing;
        if routing.inbox(session.slot).is_some_and(|inbox| inbox.lost_since.is_some()) {
            routing.leave(session.slot);
        }
        routing.set_asking(session.slot, true);
        let fingerprint = turn.request_fingerprint();
        let id_was_free =
            self.flows[Side::Client].request(turn, id, fingerprint, &self.handshake, None);
        self.subscriptions.get_or_insert_default().request(turn, id, id_was_free);
    }

    pub(super) fn settle_subscriptions(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        session: &Session,
        scene: &mut Scene<'_>,
    ) -> Option<Answer> {
        let (handshake, routing) = (&self.handshake, &mut scene.fleet.routing);
        let answer = self.flows[Side::Client].acknowledge(turn, id, handshake)?;
        let Some(subscriptions) = &mut self.subscriptions else { return Some(answer) };
        let terms = |side| handshake.terms_binding(side).map(|(terms, _)| terms);
        let largest_packet =
            terms(Side::Server).map_or(usize::MAX, |it| it.largest_packet as usize);
        // Without CONNECT, the client's limits are unknown.
        let watched = turn.unbroken
            && (terms(Side::Server).is_some() || !turn.packet.version.has_properties());
        for change in subscriptions.answer(turn, id, terms(Side::Client).map(|it| it.highest_qos)) {
            match change {
                Change::Added(filter, options) if watched => {
                    let skips_own = handshake.is_bridge() || flags::NO_LOCAL.is_set(options);
                    routing.subscribe(session, &filter, skips_own, largest_packet);
                }
                Change::Added(..) => {}
                Change::Removed(filter) => routing.unsubscribe(session.slot, &filter),
                Change::Unknown => routing.leave(session.slot),
            }
        }
        routing.set_asking(session.slot, subscriptions.is_asking());
        routing.tell_overflow(turn);
        if session.own_id().is_some() {
            let is_kept = |filter: &&Rc<[u8]>| turn.unbroken && filter.len() <= WATCHED_TOPIC_BYTES;
            scene.fleet.clients.history(session).subscribed =
                subscriptions.held().filter(is_kept).take(REMEMBERED_FILTERS).cloned().collect();
        }
        Some(answer)
    }

    /// Takes a CONNACK. If it says that the client's earlier subscriptions are gone, watches whether they are made again.
    pub(super) fn watch_lost_subscriptions(
        &self,
        turn: &Turn<'_>,
        session: &Session,
        scene: &mut Scene<'_>,
    ) {
        let starts_empty =
            self.handshake.response.is_some_and(|it| it.reason.code == 0 && !it.session_present);
        if !starts_empty || !turn.unbroken || self.subscriptions.is_some() {
            return;
        }
        let Some(history) = scene.fleet.clients.known(session) else { return };
        for filter in &history.subscribed {
            if let Some(inbox) = scene.fleet.routing.subscribe(session, filter, false, usize::MAX) {
                inbox.lost_since = Some(turn.origin.time);
            }
        }
    }
}
