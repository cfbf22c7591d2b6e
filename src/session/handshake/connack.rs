//! CONNACK, and whether it fits its CONNECT.

use super::{Handshake, IdForm, Request, Response, reason_string};
use crate::mqtt::{FieldName, Property, Reason, Value, Version, flags};
use crate::rules::Check;
use crate::session::terms::Terms;
use crate::session::turn::Turn;

impl Handshake {
    /// Takes the first CONNACK.
    pub fn connack(&mut self, turn: &mut Turn<'_>) {
        let packet = turn.packet;
        let reason = packet.reason();
        let present = packet
            .field(FieldName::AcknowledgeFlags)
            .and_then(Value::number)
            .is_some_and(|byte| byte & 1 != 0);
        // MQTT 3.1 does not say, so a session may be there unless the client asked for a clean one.
        let unsaid = self.request.as_ref().is_none_or(|request| !request.is_clean());
        let session_present = if packet.version == Version::V31 { unsaid } else { present };
        let accepted_in_5 =
            packet.version.has_properties() && reason.code == 0 && turn.is_complete();
        let false_session =
            accepted_in_5 && present && self.request.as_ref().is_some_and(Request::is_clean);
        self.proceeds = reason.code == 0 && !false_session;
        let terms = accepted_in_5.then(|| Terms::announced_in(packet));
        self.response = Some(Response { origin: turn.origin, reason, session_present, terms });
        if reason.is_failure() {
            let finding = turn.refused(format!(
                "the broker refuses the connection: {} (0x{:02x})",
                reason.label(),
                reason.code
            ));
            finding.details.extend(
                advice(reason, self.complete_request())
                    .map(str::to_owned)
                    .into_iter()
                    .chain(reason_string(packet)),
            );
        }
        if let Some(request) = self.complete_request().filter(|_| turn.is_complete()) {
            check_answer(request, session_present, terms, turn);
            if reason.code == 0 {
                self.check_method(turn);
            }
        }
    }
}

fn check_answer(
    request: &Request,
    session_present: bool,
    terms: Option<Terms>,
    turn: &mut Turn<'_>,
) {
    let (packet, will) = (turn.packet, flags::WILL.is_set(request.flags));
    let (accepted, version) = (packet.code == 0, packet.version);
    let id_rejected = packet.code == if version.has_properties() { 0x85 } else { 2 };
    let has = |property| packet.properties.contains(property);
    for (breach, check, message) in [
        (
            accepted && session_present && request.is_clean(),
            Check::SessionOutOfNothing,
            "CONNACK says that a session is present, though CONNECT asked for a clean one",
        ),
        (
            version == Version::V311
                && accepted
                && request.id == IdForm::Empty
                && !request.is_clean(),
            Check::EmptyIdNotRejected,
            "CONNACK accepts an empty client id without clean session, and must answer with code 2",
        ),
        (
            terms.is_some() && request.id == IdForm::Empty && !has(Property::AssignedClientId),
            Check::AssignedIdMissing,
            "CONNACK accepts an empty client id, and assigns none",
        ),
        (
            has(Property::ResponseInformation) && !request.wants_response_information,
            Check::ResponseInformationUnasked,
            "CONNACK has Response Information that CONNECT did not ask for",
        ),
        (
            will && terms.is_some_and(|it| flags::WILL_QOS.of(request.flags) > it.highest_qos),
            Check::WillQosAccepted,
            "CONNACK accepts a will above its own Maximum QoS",
        ),
        (
            will && terms.is_some_and(|it| flags::WILL_RETAIN.is_set(request.flags) && !it.retain),
            Check::WillRetainAccepted,
            "CONNACK accepts a retained will, and says that it retains nothing",
        ),
    ] {
        if breach {
            turn.blame(check, message.to_owned());
        }
    }
    if id_rejected && request.id == IdForm::Plain {
        turn.warn(
            Check::PlainIdRejected,
            "CONNACK rejects a client id of a form that every broker must allow".to_owned(),
        );
    }
}

/// What a refused client can do, in plain words.
fn advice(reason: Reason, request: Option<&Request>) -> Option<&'static str> {
    let anonymous = request
        .is_some_and(|request| request.flags & (flags::USER_NAME.mask | flags::PASSWORD.mask) == 0);
    Some(match reason.code {
        1 | 0x84 if request.is_some_and(|request| request.terms.is_some()) => {
            "It does not speak MQTT 5: connect with 3.1.1."
        }
        1 | 0x84 => "It does not speak this version of MQTT.",
        2 | 0x85 => "Try a client id of up to 23 letters and digits.",
        3 | 0x88 | 0x89 | 0x97 | 0x9f => {
            "The fault is not in the request: try again later, and back off."
        }
        4 | 5 | 0x86 | 0x87 if anonymous => {
            "CONNECT has no user name or password, and the broker wants them."
        }
        4 | 5 | 0x86 | 0x87 => {
            "Check the user name and password, and that this user may connect with this client id."
        }
        _ => return None,
    })
}
