//! The one place that masks secrets. Packets are masked before any other stage sees them.

use std::ops::Range;

use super::PacketType::{Auth, Connack, Connect};
use super::{
    Dialect, FaultKind, FieldName, Framed, Health, Packet, Property, Value, Version, decode, flags,
};

/// What a masked byte is replaced by.
const MASK: u8 = b'*';

/// Whether passwords and authentication data are shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Secrets {
    /// Replaced by asterisks.
    #[default]
    Masked,
    /// Left as they were sent.
    Shown,
}

/// Whether a secret may go on past the end of the last packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spill {
    No,
    /// The packet had a secret and was sound, so only more of the same write is in doubt.
    Possible,
    /// A CONNECT did not end where it said, and no sound packet has come since.
    Likely,
}

impl Spill {
    /// What holds after one more packet.
    #[inline]
    pub fn after(self, framed: &Framed<'_>, has_secret: bool) -> Self {
        let packet = &framed.packet;
        match packet.kind {
            Connect if packet.health == Health::Broken || framed.repaired => Self::Likely,
            // Only in MQTT 3.1 does this leave the packet sound.
            Connect if packet.version == Version::V31 && lacks_its_password(packet) => Self::Likely,
            _ if self == Self::Likely && packet.health > Health::Doubtful => Self::Likely,
            _ if has_secret => Self::Possible,
            _ => Self::No,
        }
    }
}

/// Bytes that are fit to show.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Redacted {
    /// The bytes, with an asterisk for each masked one.
    pub bytes: Vec<u8>,
    /// Which were masked.
    pub masked: Vec<Range<usize>>,
}

impl Redacted {
    fn new(bytes: &[u8], masked: Vec<Range<usize>>) -> Self {
        let mut bytes = bytes.to_vec();
        for span in &masked {
            bytes.iter_mut().take(span.end).skip(span.start).for_each(|byte| *byte = MASK);
        }
        Self { bytes, masked }
    }

    /// Whether the byte at `offset` was masked.
    pub fn is_masked(&self, offset: usize) -> bool {
        self.masked.iter().any(|span| span.contains(&offset))
    }
}

impl Secrets {
    /// A copy of the packet with its secrets masked, if it has any to mask.
    #[inline]
    pub(crate) fn mask_packet(self, packet: &Packet<'_>) -> Option<Redacted> {
        let may_hold_one = match packet.kind {
            Connect | Auth => true,
            Connack => packet.health != Health::Clean || !packet.properties.is_empty(),
            _ => packet.health > Health::Doubtful,
        };
        let spans =
            if self == Self::Masked && may_hold_one { secret_spans(packet) } else { return None };
        (!spans.is_empty()).then(|| Redacted::new(packet.bytes, spans))
    }

    /// Masks bytes that may be anything: a packet, a broken one, or several that run into each other.
    pub(crate) fn mask_bytes(self, bytes: &[u8], dialect: Dialect) -> Redacted {
        let mut spans = Vec::new();
        if self == Self::Masked {
            match decode(bytes, dialect) {
                Some(packet) if matches!(packet.kind, Connect | Connack | Auth) => {
                    spans = secret_spans(&packet);
                    // A length that is too short leaves the end of the password outside the packet.
                    let overflows = packet.kind == Connect && !ends_without_secret(&packet);
                    spans.extend(
                        (overflows || packet.kind == Auth)
                            .then_some(packet.bytes.len()..bytes.len()),
                    );
                    spans.extend(buried_connect(bytes, packet.bytes.len()));
                }
                _ => spans.extend(buried_connect(bytes, 0)),
            }
        }
        Redacted::new(bytes, spans)
    }

    /// Masks `sent` wherever it holds what is masked in its correction. The correction knows best where that is.
    pub(crate) fn mask_like(
        self,
        sent: &[u8],
        fix: &[u8],
        masked_fix: &Redacted,
        dialect: Dialect,
    ) -> Redacted {
        let secrets = masked_fix
            .masked
            .iter()
            .filter_map(|span| fix.get(span.start..span.end.min(fix.len())));
        let found =
            |secret: &[u8]| memchr::memmem::rfind(sent, secret).map(|at| at..at + secret.len());
        let spans: Option<Vec<_>> =
            secrets.filter(|secret| !secret.is_empty()).map(found).collect();
        spans.map_or_else(|| self.mask_bytes(sent, dialect), |spans| Redacted::new(sent, spans))
    }

    /// Masks all of `bytes`: they may be the end of a password.
    pub(crate) fn mask_all(self, bytes: &[u8]) -> Redacted {
        Redacted::new(bytes, (self == Self::Masked).then_some(0..bytes.len()).into_iter().collect())
    }
}

/// Whether this CONNECT was read whole, and has no password.
fn ends_without_secret(connect: &Packet<'_>) -> bool {
    connect.health < Health::Broken && connect.field(FieldName::Password).is_none()
}

/// Whether the flags promise a password that is not there.
fn lacks_its_password(packet: &Packet<'_>) -> bool {
    let flags = packet.field(FieldName::ConnectFlags).and_then(Value::number);
    flags.is_some_and(|byte| flags::PASSWORD.is_set(byte as u8))
        && packet.field(FieldName::Password).is_none()
}

fn secret_spans(packet: &Packet<'_>) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let guarded = matches!(packet.kind, Connect | Auth)
        || packet.properties.contains(Property::AuthenticationMethod);
    // A string with a NUL in it has probably swallowed the next field's length, and that field.
    let swallowed = packet.faults().into_iter().find(|fault| {
        guarded && matches!(fault.kind, FaultKind::NulCharacter | FaultKind::NotUtf8)
    });
    // Where the flags promise a field that is not there, the password is read as an earlier one.
    let may_omit_it = packet.version == Version::V31 && packet.bytes.len() == packet.size;
    let shifted = (packet.health == Health::Broken || may_omit_it) && lacks_its_password(packet);
    packet.each_field(|field| match field.value {
        Value::Text(content) | Value::Binary(content)
            if shifted
                && matches!(
                    field.name,
                    FieldName::WillTopic | FieldName::WillPayload | FieldName::UserName
                ) =>
        {
            spans.push(field.span.end - content.len()..field.span.end);
        }
        Value::Binary(secret) if field.name.is_secret() => {
            spans.push(field.span.end - secret.len()..field.span.end)
        }
        // The first two bytes are kept because they are most often the length at fault.
        Value::Rest(_) if guarded && field.name == FieldName::Unread => {
            let is_length = packet.bytes.get(field.span.start) == Some(&0);
            spans.push(field.span.start + if is_length { 2 } else { 0 }..field.span.end);
        }
        Value::Text(_)
            if swallowed.as_ref().is_some_and(|fault| field.span.contains(&fault.span.start)) =>
        {
            spans.extend(swallowed.as_ref().map(|fault| fault.span.end..field.span.end));
        }
        _ => {}
    });
    if !guarded && packet.health > Health::Doubtful {
        spans.extend(buried_connect(packet.bytes, 0));
    }
    spans.retain(|span| !span.is_empty());
    spans
}

/// Everything after the keep-alive of a CONNECT that begins at or after `from`.
fn buried_connect(bytes: &[u8], from: usize) -> Option<Range<usize>> {
    let names: [&[u8]; 2] = [b"\x04MQTT", b"\x06MQIsdp"];
    let after_name =
        |name: &[u8]| memchr::memmem::find(&bytes[from..], name).map(|at| from + at + name.len());
    names.into_iter().filter_map(after_name).min().map(|level| level + 4..bytes.len())
}
