//! Finds the secrets in the bytes that a diagnosis shows.

use super::fields::{self, Search};
use super::loose;
use crate::mqtt::PacketType::Connect;
use crate::mqtt::login::Login;
use crate::mqtt::redacted::Spans;
use crate::mqtt::{Dialect, FieldName, Packet, decode};

/// The secrets of an excerpt, which may begin with a packet and run past its end.
pub fn secrets_in(bytes: &[u8], dialect: Dialect, malformed: bool) -> Spans {
    let packet = decode(bytes, dialect);
    let login = packet.and_then(|packet| Login::of(&packet, malformed));
    let search = Search { malformed: login.map_or(malformed, |it| it.malformed), payload: false };
    let mut spans = packet.map(|packet| fields::secrets(&packet, search)).unwrap_or_default();
    spans.add_jwts(bytes, 0);
    loose::add_secrets(&mut spans, bytes);
    spans.add(loose::leading_token(bytes));
    let mut searched = 0;
    if let Some(packet) = packet.filter(|_| login.is_some()) {
        // A length that is too short leaves the end of the secret outside the packet.
        let header = loose::buried_connect(bytes, 0).map_or(0, |rest| rest.start);
        searched = packet.bytes.len();
        spans.push(searched.max(header)..bytes.len());
    }
    spans.add(loose::buried_connect(bytes, searched));
    spans
}

/// The same for the bytes as they were sent. A malformed CONNECT loses all that follows its client id,
/// because even what stands for a length may be a piece of the password.
pub fn secrets_as_sent(
    sent: &[u8],
    meant: Option<&Packet<'_>>,
    dialect: Dialect,
    malformed: bool,
) -> Spans {
    let mut spans = secrets_in(sent, dialect, malformed);
    if !malformed {
        return spans;
    }
    let literal = decode(sent, dialect).filter(|packet| packet.kind == Connect);
    // The corrected packet shows where the client id is, unless it lacks a field that its flags promise.
    let meant = meant.filter(|meant| Login::of(meant, false).is_some_and(|it| !it.malformed));
    if let Some(id) = meant.and_then(|meant| meant.field(FieldName::ClientId)?.bytes())
        && let Some(rest) = loose::buried_connect(sent, 0).filter(|_| !id.is_empty())
        && let Some(at) = sent.get(rest.clone()).and_then(|rest| memchr::memmem::find(rest, id))
    {
        spans.truncate(rest.start + at.saturating_sub(2));
        spans.push(rest.start + at + id.len()..sent.len());
    } else if let Some(connect) = literal {
        let id = connect.fields().into_iter().find(|field| field.name == FieldName::ClientId);
        spans.add(id.map(|id| id.span.end..sent.len()));
    }
    spans
}
