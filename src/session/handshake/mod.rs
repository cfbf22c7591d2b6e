//! How a conversation opens and closes: CONNECT, AUTH, CONNACK and DISCONNECT, and what may come when.

mod authentication;
mod connack;
mod order;

use super::terms::Terms;
use super::turn::Turn;
use crate::model::{BySide, Origin, Side};
use crate::mqtt::{BRIDGE, FieldName, Packet, Property, Reason, Value, flags, quoted};
use crate::rules::Check;

/// What CONNECT asked for.
#[derive(Clone, Debug)]
pub struct Request {
    pub origin: Origin,
    flags: u8,
    is_bridge: bool,
    pub has_password: bool,
    /// All of it was read, so what it lacks was not asked for.
    is_complete: bool,
    id: IdForm,
    wants_response_information: bool,
    /// The broker is to keep the session when the connection ends.
    pub session_outlives: bool,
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
    /// CONNACK lets the conversation go on.
    proceeds: bool,
}

impl Request {
    /// Reads CONNECT, and returns its client id and keep-alive too.
    pub fn read<'a>(turn: &Turn<'a>) -> (Self, Option<&'a [u8]>, Option<u16>) {
        let (connect, origin, is_complete) = (turn.packet, turn.origin, turn.is_complete());
        let terms =
            (connect.version.has_properties() && is_complete).then(|| Terms::announced_in(connect));
        let mut request = Self {
            origin,
            flags: 0,
            is_bridge: false,
            has_password: false,
            is_complete,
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
        request.session_outlives |= !connect.version.has_properties() && !request.is_clean();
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

    /// Whether a side has said its last, and should now close.
    #[inline]
    pub fn is_closing(&self) -> bool {
        self.farewells.0.iter().any(Option::is_some)
            || self.response.as_ref().is_some_and(|response| response.reason.code != 0)
    }

    /// Whether neither side can hold anything from an earlier connection.
    pub fn is_fresh(&self) -> bool {
        self.request.as_ref().zip(self.response.as_ref()).is_some_and(|(request, response)| {
            !response.session_present
                && (request.is_clean() || response.reason.version.has_properties())
        })
    }

    /// Whether the sender of this packet can have no doubt about CONNACK's verdict on its session.
    pub fn sender_knows_connack(&self, turn: &Turn<'_>) -> bool {
        turn.sender == Side::Server
            || self.request.as_ref().is_none_or(Request::is_clean)
            || self.response.is_some_and(|it| turn.origin.had_heard(&it.origin))
    }

    /// Whether the session is fresh, and the sender of this packet knows it.
    pub fn sender_starts_empty(&self, turn: &Turn<'_>) -> bool {
        self.is_fresh() && self.sender_knows_connack(turn)
    }

    /// Whether a frame lies between CONNECT and CONNACK.
    pub fn precedes_connack(&self, frame: u64) -> bool {
        self.request.is_some() && self.response.is_none_or(|it| frame < it.origin.frame)
    }

    /// Whether the client is one of Mosquitto's bridges.
    pub fn is_bridge(&self) -> bool {
        self.request.as_ref().is_some_and(|request| request.is_bridge)
    }

    /// CONNECT, if all of it was read.
    pub fn complete_request(&self) -> Option<&Request> {
        self.request.as_ref().filter(|request| request.is_complete)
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

    /// The DISCONNECT that came first, and its sender.
    pub fn first_farewell(&self) -> Option<(Side, Farewell)> {
        let farewells =
            Side::BOTH.into_iter().filter_map(|side| Some((side, self.farewells[side]?)));
        farewells.min_by_key(|(_, farewell)| farewell.origin.frame)
    }

    pub fn disconnect(&mut self, turn: &mut Turn<'_>) {
        self.farewells[turn.sender]
            .get_or_insert(Farewell { origin: turn.origin, reason: turn.packet.reason() });
        if turn.sender == Side::Client
            && self.complete_request().is_some_and(|request| !request.session_outlives)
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

/// The sender's own words about a failure, as a sentence.
pub fn reason_string(packet: &Packet<'_>) -> Option<String> {
    let words = packet.property(Property::ReasonString)?.bytes()?;
    Some(format!("It says {}.", quoted(words)))
}
