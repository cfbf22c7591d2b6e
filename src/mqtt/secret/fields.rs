//! Finds the secrets among the fields of a packet. Lengths stay, so the masked packet reads as the same fields.

use std::ops::Range;

use crate::model::credential::{looks_like_token, parameters};
use crate::mqtt::PacketType::{Auth, Connack, Connect, Disconnect};
use crate::mqtt::redacted::Spans;
use crate::mqtt::{Field, FieldName, Packet, Property, Value, flags};

/// How much of a packet to search.
#[derive(Clone, Copy)]
pub struct Search {
    /// Its fields may not be what they seem.
    pub malformed: bool,
    /// Someone may read PUBLISH's payload.
    pub payload: bool,
}

pub fn secrets(packet: &Packet<'_>, search: Search) -> Spans {
    let mut walk = Walk {
        packet,
        search,
        is_login: matches!(packet.kind, Connect | Auth),
        spans: Spans::default(),
        past_client_id: false,
        properties_end: 0,
        lone_user_name: None,
    };
    packet.each_field(|field| walk.field(&field));
    walk.spans.add(walk.lone_user_name);
    walk.spans
}

struct Walk<'p, 'a> {
    packet: &'p Packet<'a>,
    search: Search,
    is_login: bool,
    spans: Spans,
    past_client_id: bool,
    /// Where the latest list of properties ends.
    properties_end: usize,
    /// The user name, until a password follows it. Without one it is often an access token.
    lone_user_name: Option<Range<usize>>,
}

impl Walk<'_, '_> {
    fn field(&mut self, field: &Field<'_>) {
        let Field { name, ref span, value } = *field;
        match (name, value) {
            (FieldName::PropertyLength | FieldName::WillPropertyLength, Value::Number(len)) => {
                self.properties_end = span.end + len as usize
            }
            (FieldName::Unread, Value::Rest(bytes)) => self.unread(bytes, span.start),
            (FieldName::Payload, Value::Rest(bytes)) if self.search.payload => {
                self.spans.add_jwts(bytes, span.start)
            }
            (_, Value::Text(text) | Value::Binary(text)) => self.string(name, text, span.end),
            (_, Value::Pair(key, text)) => {
                self.string(name, key, span.end - text.len() - 2);
                self.string(name, text, span.end);
                self.spans.add(self.is_login.then_some(span.end - text.len()..span.end));
            }
            _ => {}
        }
        self.past_client_id |= name == FieldName::ClientId;
    }

    fn string(&mut self, name: FieldName, text: &[u8], end: usize) {
        let start = end - text.len();
        if name == FieldName::Password && !text.is_empty() {
            self.lone_user_name = None;
        }
        if name.is_secret() || (self.search.malformed && self.past_client_id) {
            return self.spans.push(start..end);
        }
        self.spans.add_jwts(text, start);
        // Where the client id was left out, the user name is read in its place.
        let may_be_user_name = name == FieldName::ClientId && self.search.malformed;
        if may_be_user_name && self.lacks_user_name() && is_opaque(text) {
            self.spans.add_labelled(start..end);
        }
        if name == FieldName::UserName {
            self.lone_user_name = Some(start..end);
        }
        if (name == FieldName::UserName || may_be_user_name)
            && let Some(at) = memchr::memchr(b'?', text)
        {
            let values = parameters(text, at + 1, b'&').map(|parameter| parameter.value);
            self.spans.add(values.map(|value| start + value.start..start + value.end));
        }
        // A control character is probably the length of a field that this one has swallowed.
        if self.search.malformed
            && self.authenticates()
            && let Some(at) = text.iter().position(u8::is_ascii_control)
        {
            self.spans.push(start + at + 1..end);
        }
    }

    fn unread(&mut self, bytes: &[u8], start: usize) {
        self.spans.add_jwts(bytes, start);
        // A length is most often what is at fault, and no text begins with a NUL.
        let after_length = |at: usize| if bytes.get(at) == Some(&0) { at + 2 } else { at };
        let shown = if !self.authenticates() {
            let data = memchr::memchr(Property::AuthenticationData as u8, bytes);
            data.filter(|_| matches!(self.packet.kind, Connack | Disconnect))
                .map_or(bytes.len(), |at| after_length(at + 1))
        } else if start < self.properties_end && bytes.first() != Some(&0) {
            // The identifier stays, because an asterisk would read as another property's.
            after_length(1)
        } else {
            after_length(0)
        };
        self.spans.push(start + shown..start + bytes.len());
    }

    /// Whether the packet ends where its flags promise a user name.
    fn lacks_user_name(&self) -> bool {
        let flags = self.packet.field(FieldName::ConnectFlags).and_then(Value::number);
        self.packet.bytes.len() == self.packet.size
            && flags.is_some_and(|byte| flags::USER_NAME.is_set(byte as u8))
            && self.packet.field(FieldName::UserName).is_none()
    }

    fn authenticates(&self) -> bool {
        self.is_login || self.packet.properties.contains(Property::AuthenticationMethod)
    }
}

/// Whether a string looks like an access token rather than a name, which has separators.
fn is_opaque(text: &[u8]) -> bool {
    looks_like_token(text) && text.iter().all(u8::is_ascii_alphanumeric)
}
