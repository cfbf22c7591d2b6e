//! MQTT 5's enhanced authentication.

use super::Handshake;
use crate::mqtt::PacketType::*;
use crate::mqtt::{Property, Reason, Value};
use crate::rules::Check;
use crate::session::turn::Turn;

impl Handshake {
    pub fn auth(&self, turn: &mut Turn<'_>) {
        if self.complete_request().is_none() || !turn.is_complete() {
            return;
        }
        self.check_method(turn);
        let code = turn.packet.code;
        // The short form has no code to be wrong.
        if self.response.is_none()
            && turn.packet.size > 2
            && turn.unbroken
            && code != Reason::CONTINUE_AUTHENTICATION
            && turn.packet.reason().name().is_some()
        {
            turn.blame(
                Check::AuthCodeOutOfTurn,
                format!("AUTH before CONNACK must have code 0x18, but has 0x{code:02x}"),
            );
        }
    }

    pub(super) fn check_method(&self, turn: &mut Turn<'_>) {
        let (kind, agreed) =
            (turn.kind(), self.request.as_ref().and_then(|request| request.method.as_deref()));
        match (agreed, turn.packet.property(Property::AuthenticationMethod).and_then(Value::bytes))
        {
            (None, named) if kind == Auth || named.is_some() => {
                turn.blame(
                    Check::AuthWithoutMethod,
                    format!("{kind} authenticates, though CONNECT named no Authentication Method"),
                );
            }
            // AUTH's own lack of a method is a fault of the packet, or its legal short form.
            (Some(agreed), named) if named.map_or(kind == Connack, |named| named != &**agreed) => {
                turn.blame(
                    Check::MethodChanged,
                    format!("{kind} does not repeat the Authentication Method of CONNECT"),
                );
            }
            _ => {}
        }
    }
}
