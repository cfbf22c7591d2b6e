//! Which packets may come at which point of a conversation.

use super::Handshake;
use crate::model::Side;
use crate::mqtt::PacketType::*;
use crate::rules::Check;
use crate::session::turn::Turn;

impl Handshake {
    /// Checks that a packet may come at this point. CONNECT is judged before it is taken as the request.
    #[inline]
    pub fn check_order(&mut self, turn: &mut Turn<'_>, from_start: bool) {
        let settled =
            self.proceeds && self.begun[turn.sender] && self.farewells[turn.sender].is_none();
        if !settled || matches!(turn.kind(), Connect | Connack) {
            self.check_unusual_order(turn, from_start);
        }
    }

    fn check_unusual_order(&mut self, turn: &mut Turn<'_>, from_start: bool) {
        let (sender, kind) = (turn.sender, turn.kind());
        // CONNACK may follow AUTH, so that is not yet a beginning.
        let first = !self.begun[sender] && from_start;
        self.begun[sender] |= sender == Side::Client || kind != Auth;
        let refusal = self.response.filter(|response| response.reason.is_failure());
        let authenticating = self.response.is_none()
            && self.request.as_ref().is_some_and(|request| request.method.is_some());
        match (sender, kind) {
            _ if !first && kind.only_sender(turn.packet.version) == Some(sender.peer()) => {}
            _ if let Some(farewell) = self.farewells[sender] => {
                let message = format!(
                    "{kind} follows the {}'s own DISCONNECT in frame {}",
                    sender.noun(),
                    farewell.origin.frame
                );
                turn.blame(Check::AfterDisconnect, message);
            }
            (Side::Client, Connect) if let Some(request) = &self.request => {
                turn.blame(
                    Check::SecondConnect,
                    format!("a second CONNECT follows the one in frame {}", request.origin.frame),
                );
            }
            (Side::Client, Connect) => {}
            (Side::Client, _) if first => {
                _ = turn.blame(
                    Check::NotOpenedByConnect,
                    format!("the client opens with {kind}, not CONNECT"),
                )
            }
            (Side::Client, Auth | Disconnect) => {}
            (Side::Client, _) if authenticating && turn.unbroken => {
                turn.blame(
                    Check::SentDuringAuthentication,
                    format!("{kind} is sent before authentication has ended in CONNACK"),
                );
            }
            (Side::Client, _)
                if let Some(response) = self.response.filter(|it| it.reason.code == 0)
                    && !self.proceeds
                    && turn.origin.had_heard(&response.origin) =>
            {
                self.proceeds = true;
                let message =
                    format!("the client goes on with {kind} in a session that it asked to discard");
                turn.blame(Check::AfterFalseSession, message);
            }
            (Side::Server, Connack) if let Some(response) = &self.response => {
                turn.blame(
                    Check::SecondConnack,
                    format!("a second CONNACK follows the one in frame {}", response.origin.frame),
                );
            }
            (Side::Server, _) if let Some(refusal) = refusal => {
                turn.blame(
                    Check::AfterRefusal,
                    format!("{kind} follows the refusal in frame {}", refusal.origin.frame),
                );
            }
            (Side::Server, Connack | Auth) => {}
            (Side::Server, _) if first => {
                _ = turn.blame(
                    Check::NotOpenedByConnack,
                    format!("the broker opens with {kind}, not CONNACK"),
                )
            }
            _ => {}
        }
    }
}
