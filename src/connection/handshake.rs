//! How a connection opens and closes: what CONNECT, CONNACK and DISCONNECT said.

use super::evidence::Span;
use super::packet::PacketContext;
use super::peer_limits::PeerLimits;
use super::session::Session;
use crate::model::{BySide, Origin, Side};
use crate::mqtt::{BRIDGE, FieldName, Header, Property, Reason, Value, Version, flags};

/// What CONNECT asked for.
#[derive(Clone, Debug, Default)]
pub struct Connect {
    pub origin: Origin,
    pub span: Span,
    pub size: usize,
    pub flags: u8,
    pub is_bridge: bool,
    /// All of it was read, so what it lacks was not asked for.
    pub is_complete: bool,
    pub id: IdForm,
    pub wants_response_information: bool,
    /// The broker is to keep the session when the connection ends.
    pub session_outlives: bool,
    pub authentication_method: Option<Box<[u8]>>,
    pub limits: Option<PeerLimits>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IdForm {
    Empty,
    /// 1 to 23 letters and digits, which every broker must allow.
    Plain,
    #[default]
    Other,
}

/// What CONNACK answered.
#[derive(Clone, Copy, Debug)]
pub struct Connack {
    pub origin: Origin,
    pub reason: Reason,
    pub session_present: bool,
    pub limits: Option<PeerLimits>,
}

#[derive(Clone, Copy, Debug)]
pub struct Disconnect {
    pub origin: Origin,
    pub reason: Reason,
}

/// The first of each packet.
#[derive(Default)]
pub struct Handshake {
    pub connect: Option<Connect>,
    /// The client's writes up to the end of CONNECT: its segments, records or WebSocket messages.
    pub connect_writes: u8,
    pub connack: Option<Connack>,
    pub disconnects: BySide<Option<Disconnect>>,
}

impl Connect {
    /// Reads CONNECT, and gives the session its client id and keep-alive.
    pub fn read(context: &PacketContext<'_>, session: &mut Session) -> Self {
        let (packet, is_complete) = (context.packet, context.is_complete());
        let limits = (packet.version.has_properties() && is_complete)
            .then(|| PeerLimits::announced_in(packet));
        let (origin, span) = (context.origin, context.span);
        let mut connect =
            Self { origin, span, size: packet.size, is_complete, limits, ..Self::default() };
        packet.each_field(|field| match (field.name, field.value) {
            (FieldName::ProtocolLevel, Value::Number(level)) => {
                connect.is_bridge = level as u8 & BRIDGE != 0
            }
            (FieldName::ConnectFlags, Value::Flags(byte, _)) => connect.flags = byte,
            (FieldName::KeepAlive, Value::Number(seconds)) => {
                session.keep_alive = Some(seconds as u16)
            }
            (FieldName::UserName, Value::Text(name)) => session.user_name = Some(name.into()),
            (FieldName::ClientId, Value::Text(id)) => session.client_id = Some(id.into()),
            (FieldName::Property(property), value) => match (property, value) {
                (Property::RequestResponseInformation, Value::Number(1..)) => {
                    connect.wants_response_information = true
                }
                (Property::SessionExpiry, Value::Number(1..)) => connect.session_outlives = true,
                (Property::AuthenticationMethod, Value::Text(method)) => {
                    connect.authentication_method = Some(method.into())
                }
                _ => {}
            },
            _ => {}
        });
        connect.session_outlives |= !packet.version.has_properties() && !connect.is_clean();
        connect.id = match session.client_id.as_deref() {
            Some([]) => IdForm::Empty,
            Some(id) if id.len() <= 23 && id.iter().all(u8::is_ascii_alphanumeric) => IdForm::Plain,
            _ => IdForm::Other,
        };
        connect
    }

    pub const fn is_clean(&self) -> bool {
        flags::CLEAN_SESSION.is_set(self.flags)
    }

    /// Its will's QoS, if it has a will.
    pub fn will_qos(&self) -> Option<u8> {
        flags::WILL.is_set(self.flags).then(|| flags::WILL_QOS.of(self.flags))
    }

    pub fn retains_will(&self) -> bool {
        flags::WILL.is_set(self.flags) && flags::WILL_RETAIN.is_set(self.flags)
    }

    /// Whether it has neither a user name nor a password.
    pub fn is_anonymous(&self) -> bool {
        self.flags & (flags::USER_NAME.mask | flags::PASSWORD.mask) == 0
    }
}

impl Handshake {
    /// Takes the first CONNACK. Returns nothing if its code is not in the capture, since it then says nothing.
    pub fn take_connack(
        &mut self,
        context: &PacketContext<'_>,
        session: &mut Session,
    ) -> Option<()> {
        let packet = context.packet;
        if let Some(Value::Number(seconds)) = packet.property(Property::ServerKeepAlive) {
            session.keep_alive = Some(seconds as u16);
        } else if packet.version.has_properties() && !context.is_complete() {
            // An override may lie in what is missing.
            session.keep_alive = None;
        }
        let body = packet.bytes.get(Header::parse(packet.bytes).ok()?.len..)?;
        let &[acknowledge_flags, _code] = body.first_chunk()?;
        if let Some(Value::Text(id)) = packet.property(Property::AssignedClientId)
            && session.client_id.as_ref().is_none_or(|id| id.is_empty())
        {
            (session.client_id, session.id_was_assigned) = (Some(id.into()), true);
        }
        let session_present = if packet.version == Version::V31 {
            // MQTT 3.1 does not say, so a session may be there unless the client asked for a clean one.
            self.connect.as_ref().is_none_or(|connect| !connect.is_clean())
        } else {
            flags::SESSION_PRESENT.is_set(acknowledge_flags)
        };
        let limits = (packet.version.has_properties() && packet.code == 0 && context.is_complete())
            .then(|| PeerLimits::announced_in(packet));
        let (origin, reason) = (context.origin, packet.reason());
        self.connack = Some(Connack { origin, reason, session_present, limits });
        Some(())
    }

    /// Whether the broker accepted the client.
    pub fn is_accepted(&self) -> bool {
        self.connack.as_ref().is_some_and(|connack| connack.reason.code == 0)
    }

    /// The CONNACK that turned the client down.
    pub fn refusal(&self) -> Option<&Connack> {
        self.connack.as_ref().filter(|connack| connack.reason.is_failure())
    }

    /// Whether neither side can hold anything from an earlier connection.
    pub fn is_fresh(&self) -> bool {
        self.connect.as_ref().zip(self.connack.as_ref()).is_some_and(|(connect, connack)| {
            !connack.session_present
                && (connect.is_clean() || connack.reason.version.has_properties())
        })
    }

    /// Whether the sender of this packet can have no doubt about what became of its session.
    pub fn sender_knows_connack(&self, context: &PacketContext<'_>) -> bool {
        context.sender == Side::Server
            || self.connect.as_ref().is_none_or(Connect::is_clean)
            || self.connack.is_some_and(|it| context.origin.had_heard(&it.origin))
    }

    /// Whether the session is fresh, and the sender of this packet knows it.
    pub fn sender_starts_empty(&self, context: &PacketContext<'_>) -> bool {
        self.is_fresh() && self.sender_knows_connack(context)
    }

    /// Whether a frame lies between CONNECT and CONNACK.
    pub fn precedes_connack(&self, frame: u64) -> bool {
        self.connect.is_some() && self.connack.is_none_or(|it| frame < it.origin.frame)
    }

    /// Whether the client is one of Mosquitto's bridges.
    pub fn is_bridge(&self) -> bool {
        self.connect.as_ref().is_some_and(|connect| connect.is_bridge)
    }

    /// CONNECT, if all of it was read.
    pub fn complete_connect(&self) -> Option<&Connect> {
        self.connect.as_ref().filter(|connect| connect.is_complete)
    }

    /// The limits that bind `side`, and where they were announced.
    pub fn limits_binding(&self, side: Side) -> Option<(&PeerLimits, &Origin)> {
        match side {
            Side::Client => {
                self.connack.as_ref().and_then(|it| Some((it.limits.as_ref()?, &it.origin)))
            }
            Side::Server => {
                self.connect.as_ref().and_then(|it| Some((it.limits.as_ref()?, &it.origin)))
            }
        }
    }

    /// The DISCONNECT that came first, and its sender.
    pub fn first_disconnect(&self) -> Option<(Side, Disconnect)> {
        let all = Side::BOTH.into_iter().filter_map(|side| Some((side, self.disconnects[side]?)));
        all.min_by_key(|(_, disconnect)| disconnect.origin.frame)
    }
}
