//! Reads CONNECT and CONNACK.

use super::properties::Owner;
use super::reader::{Observer, Read, Reader, Stop};
use crate::mqtt::{FaultKind, FieldName, Header, Property, Version, flags};

/// A bridge sets this bit in the protocol level, to tell the broker that it is one.
pub const BRIDGE: u8 = 0x80;

/// The version that a CONNECT names, read ahead because it decides how even the first byte is judged.
pub fn named_version(body: &[u8]) -> Option<Version> {
    let name_len = usize::from(u16::from_be_bytes(*body.first_chunk()?));
    let name = body.get(2..2 + name_len)?;
    match *body.get(2 + name_len)? & !BRIDGE {
        3 if name != b"MQTT" => Some(Version::V31),
        4 => Some(Version::V311),
        5 => Some(Version::V5),
        _ => None,
    }
}

/// Whether this is how a 3.1.1 broker turns down an MQTT 5 client.
pub fn is_old_refusal(header: &Header, body: &[u8]) -> bool {
    header.remaining == 2 && body.starts_with(&[0, 1])
}

impl<'a, O: Observer<'a>> Reader<'a, '_, O> {
    pub fn connect(&mut self) -> Read<()> {
        let version = self.packet.version;
        self.protocol()?;
        let flags = self.flags_field(FieldName::ConnectFlags, flags::of_connect(version))?;
        self.check_connect_flags(flags);
        self.number_field(FieldName::KeepAlive, 2)?;

        let start = self.at;
        let listed = self.properties(Owner::Packet)?.set;
        if listed.contains(Property::AuthenticationData)
            && !listed.contains(Property::AuthenticationMethod)
        {
            self.fault(
                FaultKind::NoAuthenticationMethod,
                FieldName::PropertyLength,
                start..start + 1,
                0,
            );
        }
        self.client_id(flags)?;
        if flags::WILL.is_set(flags) {
            self.will()?;
        }
        // MQTT 3.1 lets the packet's length overrule these two flags.
        let absent = |reader: &Self| version == Version::V31 && reader.is_done();
        if flags::USER_NAME.is_set(flags) && !absent(self) {
            self.text_field(FieldName::UserName)?;
        }
        if flags::PASSWORD.is_set(flags) && !absent(self) {
            self.binary_field(FieldName::Password)?;
        }
        Ok(())
    }

    fn protocol(&mut self) -> Read<()> {
        let known = named_version(self.rest()).is_some();
        let name = self.text_field(FieldName::ProtocolName)?;
        let expected: &[u8] = if self.packet.version == Version::V31 { b"MQIsdp" } else { b"MQTT" };
        if known && name != expected {
            self.fault_behind(
                FaultKind::WrongProtocolName,
                FieldName::ProtocolName,
                name.len() + 2,
                0,
            );
        }
        let level = self.number_field(FieldName::ProtocolLevel, 1)?;
        if !known {
            self.fault_behind(FaultKind::UnknownLevel, FieldName::ProtocolLevel, 1, level as usize);
            return Err(Stop);
        }
        Ok(())
    }

    fn check_connect_flags(&mut self, byte: u8) {
        let version = self.packet.version;
        let no_will = !flags::WILL.is_set(byte) && version != Version::V31;
        let lone_password = flags::PASSWORD.is_set(byte) && !flags::USER_NAME.is_set(byte);
        for (holds, kind) in [
            (byte & 1 != 0 && version != Version::V31, FaultKind::ReservedConnectFlag),
            (flags::WILL_QOS.of(byte) == 3, FaultKind::QosThree),
            (no_will && flags::WILL_QOS.is_set(byte), FaultKind::WillQosWithoutWill),
            (no_will && flags::WILL_RETAIN.is_set(byte), FaultKind::WillRetainWithoutWill),
            (lone_password && !version.has_properties(), FaultKind::PasswordWithoutUser),
        ] {
            if holds {
                self.fault_behind(kind, FieldName::ConnectFlags, 1, byte.into());
            }
        }
    }

    fn client_id(&mut self, connect_flags: u8) -> Read<()> {
        let id = self.text_field(FieldName::ClientId)?;
        let needs_id = match self.packet.version {
            Version::V31 => true,
            Version::V311 => !flags::CLEAN_SESSION.is_set(connect_flags),
            Version::V5 => false,
        };
        if needs_id && id.is_empty() {
            self.fault_behind(FaultKind::EmptyClientId, FieldName::ClientId, 2, 0);
        }
        if self.packet.version == Version::V31
            && let characters @ 24.. = String::from_utf8_lossy(id).chars().count()
        {
            self.fault_behind(FaultKind::LongClientId, FieldName::ClientId, id.len(), characters);
        }
        Ok(())
    }

    fn will(&mut self) -> Read<()> {
        let listed = self.properties(Owner::Will)?;
        if self.text_field(FieldName::WillTopic)?.is_empty() {
            self.fault_behind(FaultKind::EmptyTopic, FieldName::WillTopic, 2, 0);
        }
        let payload = self.binary_field(FieldName::WillPayload)?;
        if listed.payload_is_text {
            self.check_text_payload(FieldName::WillPayload, self.at - payload.len(), payload, true);
        }
        Ok(())
    }

    pub fn connack(&mut self) -> Read<()> {
        let (start, version) = (self.at, self.packet.version);
        let byte = self.flags_field(FieldName::AcknowledgeFlags, flags::of_connack(version))?;
        self.packet.code = self.code(FieldName::ReasonCode)?;
        let false_session = flags::SESSION_PRESENT.is_set(byte) && self.packet.code != 0;
        for (holds, kind) in [
            (byte > 1, FaultKind::ReservedConnackFlags),
            (false_session, FaultKind::SessionPresentOnRefusal),
        ] {
            if holds && version != Version::V31 {
                self.fault(kind, FieldName::AcknowledgeFlags, start..start + 1, byte.into());
            }
        }
        self.properties(Owner::Packet).map(drop)
    }
}
