//! How a conversation opens and closes: CONNECT, AUTH, CONNACK and DISCONNECT, and what may come when.

use super::terms::Terms;
use super::turn::Turn;
use crate::model::{BySide, Origin, Side};
use crate::mqtt::PacketType::*;
use crate::mqtt::{BRIDGE, FieldName, Health, Packet, Property, Reason, Value, Version, flags};
use crate::rules::Check;

/// What CONNECT asked for.
#[derive(Clone, Debug)]
pub struct Request {
    pub origin: Origin,
    flags: u8,
    pub is_bridge: bool,
    pub has_password: bool,
    id: IdForm,
    wants_response_information: bool,
    session_outlives: bool,
    method: Option<Box<Box<[u8]>>>,
    pub terms: Option<Terms>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum IdForm {
    Empty,
    /// 1 to 23 letters and digits, which every broker must allow.
    Plain,
    Other,
}

/// What CONNACK answered.
#[derive(Clone, Copy, Debug)]
pub struct Response {
    pub origin: Origin,
    pub reason: Reason,
    pub session_present: bool,
    pub terms: Option<Terms>,
}

/// A DISCONNECT.
#[derive(Clone, Copy, Debug)]
pub struct Farewell {
    pub origin: Origin,
    pub reason: Reason,
}

#[derive(Default)]
pub struct Handshake {
    pub request: Option<Request>,
    pub response: Option<Response>,
    pub farewells: BySide<Option<Farewell>>,
    /// Each side's first packet has been judged.
    begun: BySide<bool>,
}

impl Request {
    /// Reads CONNECT, and returns its client id and keep-alive too.
    pub fn read<'a>(connect: &Packet<'a>, origin: Origin) -> (Self, Option<&'a [u8]>, Option<u16>) {
        let terms = (connect.version.has_properties() && connect.health < Health::Broken)
            .then(|| Terms::announced_in(connect));
        let mut request = Self {
            origin,
            flags: 0,
            is_bridge: false,
            has_password: false,
            id: IdForm::Other,
            wants_response_information: false,
            session_outlives: false,
            method: None,
            terms,
        };
        let (mut client_id, mut keep_alive) = (None, None);
        connect.each_field(|field| match (field.name, field.value) {
            (FieldName::ProtocolLevel, Value::Number(level)) => {
                request.is_bridge = level as u8 & BRIDGE != 0
            }
            (FieldName::ConnectFlags, Value::Flags(byte, _)) => request.flags = byte,
            (FieldName::KeepAlive, Value::Number(seconds)) => keep_alive = Some(seconds as u16),
            (FieldName::ClientId, Value::Text(id)) => client_id = Some(id),
            (FieldName::Password, Value::Binary(password)) => {
                request.has_password = !password.is_empty()
            }
            (FieldName::Property(property), value) => match (property, value) {
                (Property::RequestResponseInformation, Value::Number(1..)) => {
                    request.wants_response_information = true
                }
                (Property::SessionExpiry, Value::Number(1..)) => request.session_outlives = true,
                (Property::AuthenticationMethod, Value::Text(method)) => {
                    request.method = Some(Box::new(method.into()))
                }
                _ => {}
            },
            _ => {}
        });
        request.id = match client_id {
            Some([]) => IdForm::Empty,
            Some(id) if id.len() <= 23 && id.iter().all(u8::is_ascii_alphanumeric) => IdForm::Plain,
            _ => IdForm::Other,
        };
        (request, client_id, keep_alive)
    }

    pub const fn is_clean(&self) -> bool {
        flags::CLEAN_SESSION.is_set(self.flags)
    }
}

impl Handshake {
    /// Whether the broker accepted the client.
    #[inline]
    pub fn is_accepted(&self) -> bool {
        self.response.as_ref().is_some_and(|response| response.reason.code == 0)
    }

    /// Whether neither side can hold anything from an earlier connection.
    pub fn is_fresh(&self) -> bool {
        self.request.as_ref().zip(self.response.as_ref()).is_some_and(|(request, response)| {
            !response.session_present
                && (request.is_clean() || response.reason.version.has_properties())
        })
    }

    /// The terms that bind `side`, and where they were announced.
    #[inline]
    pub fn terms_binding(&self, side: Side) -> Option<(&Terms, &Origin)> {
        match side {
            Side::Client => {
                self.response.as_ref().and_then(|it| Some((it.terms.as_ref()?, &it.origin)))
            }
            Side::Server => {
                self.request.as_ref().and_then(|it| Some((it.terms.as_ref()?, &it.origin)))
            }
        }
    }

    /// Checks that a packet may come at this point. CONNECT is judged before it is taken as the request.
    #[inline]
    pub fn check_order(&mut self, turn: &mut Turn<'_>, from_start: bool) {
        let settled =
            self.is_accepted() && self.begun[turn.sender] && self.farewells[turn.sender].is_none();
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
            _ if kind.only_sender(turn.packet.version) == Some(sender.peer()) => {}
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
        let accepted_in_5 = packet.version.has_properties()
            && reason.code == 0
            && packet.health < Health::Broken
            && turn.intact;
        let terms = accepted_in_5.then(|| Terms::announced_in(packet));
        self.response = Some(Response { origin: turn.origin, reason, session_present, terms });
        if reason.is_failure() {
            let finding = turn.refused(format!(
                "the broker refuses the connection: {} (0x{:02x})",
                reason.label(),
                reason.code
            ));
            finding.details.extend(
                advice(reason, self.request.as_ref())
                    .map(str::to_owned)
                    .into_iter()
                    .chain(reason_string(packet)),
            );
        }
        if let Some(request) =
            self.request.as_ref().filter(|_| turn.intact && packet.health < Health::Broken)
        {
            check_answer(request, session_present, terms, turn);
            if reason.code == 0 {
                self.check_method(turn);
            }
        }
    }

    pub fn auth(&self, turn: &mut Turn<'_>) {
        if self.request.is_none() || turn.packet.health == Health::Broken || !turn.intact {
            return;
        }
        self.check_method(turn);
        let code = turn.packet.code;
        if self.response.is_none()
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

    fn check_method(&self, turn: &mut Turn<'_>) {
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

    pub fn disconnect(&mut self, turn: &mut Turn<'_>) {
        self.farewells[turn.sender]
            .get_or_insert(Farewell { origin: turn.origin, reason: turn.packet.reason() });
        if turn.sender == Side::Client
            && self.request.as_ref().is_some_and(|request| !request.session_outlives)
            && let Some(Value::Number(seconds @ 1..)) =
                turn.packet.property(Property::SessionExpiry)
        {
            turn.blame(
                Check::ExpiryAfterZero,
                format!("DISCONNECT keeps the session for {seconds} s, though CONNECT asked for 0"),
            );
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

/// The sender's own words about a failure, as a sentence.
pub fn reason_string(packet: &Packet<'_>) -> Option<String> {
    let words = packet.property(Property::ReasonString)?.bytes()?;
    Some(format!("It says {}.", crate::mqtt::quoted(words)))
}
