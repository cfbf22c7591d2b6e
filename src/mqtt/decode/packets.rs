//! Reads the fixed header, and the body of each packet type.

use super::connect;
use super::properties::Owner;
use super::reader::{Observer, Read, Reader, Stop};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::PacketType::*;
use crate::mqtt::{
    Dialect, FaultKind, FieldName, Header, Health, Packet, Property, Value, Version, flags, topic,
};

/// Decodes the packet that opens `bytes`, which may stop short of its end or run past it.
///
/// There is no packet only where the fixed header cannot be read.
pub fn decode(bytes: &[u8], dialect: Dialect) -> Option<Packet<'_>> {
    let mut packet = Packet::BLANK;
    decode_into(&mut packet, bytes, dialect).then_some(packet)
}

/// [`decode`] in place, since moving a packet costs a third as much as decoding it. Says whether there is one.
#[inline]
pub fn decode_into<'a>(packet: &mut Packet<'a>, bytes: &'a [u8], dialect: Dialect) -> bool {
    observe(packet, bytes, dialect, &mut ())
}

#[inline]
pub fn observe<'a>(
    packet: &mut Packet<'a>,
    bytes: &'a [u8],
    dialect: Dialect,
    observer: &mut impl Observer<'a>,
) -> bool {
    let Ok(header) = Header::parse(bytes) else { return false };
    let bytes = &bytes[..bytes.len().min(header.size())];
    let body = &bytes[header.len..];
    let version = match header.kind {
        Connect => connect::named_version(body).unwrap_or(dialect.version),
        Connack if connect::is_old_refusal(&header, body) => dialect.version.min(Version::V311),
        _ => dialect.version,
    };
    *packet = Packet {
        bytes,
        kind: header.kind,
        flags: header.flags,
        version,
        sender: dialect.sender,
        size: header.size(),
        ..Packet::BLANK
    };
    let mut reader = Reader { packet, at: 0, end: header.size(), observer };
    reader.fixed_header(&header);
    if reader.body().is_ok() && !reader.is_done() {
        reader.fault(
            FaultKind::Surplus,
            FieldName::Unread,
            reader.at..reader.end,
            reader.end - reader.at,
        );
    }
    reader.rest_field(FieldName::Unread);
    true
}

impl<'a, O: Observer<'a>> Reader<'a, '_, O> {
    #[inline(always)]
    fn fixed_header(&mut self, header: &Header) {
        let Packet { kind, version, sender, bytes, .. } = *self.packet;
        self.at = 1;
        self.report(FieldName::FirstByte, 0, Value::Flags(bytes[0], flags::of_first_byte(kind)));
        if let Some(fixed) = kind.fixed_flags() {
            // MQTT 3.1 reads only the QoS bits, and only where it asks for QoS 1.
            let judged = if version != Version::V31 { 0x0f } else { fixed | fixed << 1 };
            if header.flags & judged != fixed {
                self.fault_behind(
                    FaultKind::ReservedFlags,
                    FieldName::FirstByte,
                    1,
                    header.flags.into(),
                );
            }
            if kind.only_sender(version).zip(sender).is_some_and(|(only, sender)| only != sender) {
                self.fault_behind(FaultKind::WrongSender, FieldName::FirstByte, 1, 0);
            }
        }
        self.at = header.len;
        self.report(FieldName::RemainingLength, 1, Value::Number(header.remaining as u32));
        self.check_padding(FieldName::RemainingLength, header.len - 1, header.remaining);
    }

    #[inline(always)]
    fn body(&mut self) -> Read<()> {
        let version_5 = self.packet.version.has_properties();
        match self.packet.kind {
            Publish => self.publish(),
            Puback | Pubrec | Pubrel | Pubcomp => {
                self.packet_id().and_then(|()| self.optional_reason())
            }
            Pingreq | Pingresp => Ok(()),
            Connect => self.connect(),
            Connack => self.connack(),
            Subscribe | Unsubscribe => self.filters(),
            Unsuback if !version_5 => self.packet_id(),
            Suback | Unsuback => self.filter_codes(),
            Disconnect => self.optional_reason(),
            Auth if version_5 => self.auth(),
            Auth => {
                self.fault(FaultKind::ReservedType, FieldName::FirstByte, 0..1, Auth as usize);
                Err(Stop)
            }
        }
    }

    #[inline(always)]
    fn publish(&mut self) -> Read<()> {
        match self.packet.qos() {
            3 => self.fault(FaultKind::QosThree, FieldName::FirstByte, 0..1, 3),
            0 if self.packet.dup() && self.packet.version != Version::V31 => {
                self.fault(FaultKind::DupOnQosZero, FieldName::FirstByte, 0..1, 0);
            }
            _ => {}
        }
        let start = self.at;
        let topic = self.text_field(FieldName::Topic)?;
        self.packet.topic = Some(topic);
        if self.packet.qos() > 0 {
            self.packet_id()?;
        }
        let listed = self.properties(Owner::Packet)?;
        if topic.is_empty() && self.packet.alias.is_none() {
            self.fault(FaultKind::EmptyTopic, FieldName::Topic, start..start + 2, 0);
        }
        let (payload, size) = (self.rest(), self.end - self.at);
        self.packet.payload = payload;
        self.packet.payload_size = Some(size);
        if listed.payload_is_text {
            // Every command keeps this much, so all of them judge alike.
            let judged = &payload[..payload.len().min(KEPT_BYTES.saturating_sub(self.at))];
            self.check_text_payload(FieldName::Payload, self.at, judged, judged.len() == size);
        }
        self.rest_field(FieldName::Payload);
        Ok(())
    }

    #[inline]
    fn packet_id(&mut self) -> Read<()> {
        let id = self.number_field(FieldName::PacketId, 2)? as u16;
        self.packet.id = Some(id);
        if id == 0 {
            self.fault_behind(FaultKind::PacketIdZero, FieldName::PacketId, 2, 0);
        }
        Ok(())
    }

    /// MQTT 5's ending, which may stop before the code or before the properties.
    fn optional_reason(&mut self) -> Read<()> {
        if self.is_done() || !self.packet.version.has_properties() {
            return Ok(());
        }
        self.packet.code = self.code(FieldName::ReasonCode)?;
        if self.is_done() { Ok(()) } else { self.properties(Owner::Packet).map(drop) }
    }

    #[inline(never)]
    fn auth(&mut self) -> Read<()> {
        if self.is_done() {
            return Ok(());
        }
        self.packet.code = self.code(FieldName::ReasonCode)?;
        let start = self.at;
        if !self.properties(Owner::Packet)?.set.contains(Property::AuthenticationMethod) {
            self.fault(
                FaultKind::NoAuthenticationMethod,
                FieldName::PropertyLength,
                start..start + 1,
                0,
            );
        }
        Ok(())
    }

    #[inline(never)]
    fn filters(&mut self) -> Read<()> {
        self.packet_id()?;
        self.properties(Owner::Packet)?;
        if self.is_done() {
            self.fault(FaultKind::NoFilters, FieldName::Filter, self.at..self.at, 0);
        }
        while !self.is_done() {
            let filter = self.filter()?;
            if self.packet.kind == Subscribe {
                self.options(filter)?;
            }
        }
        Ok(())
    }

    fn filter(&mut self) -> Read<&'a [u8]> {
        let filter = self.text_field(FieldName::Filter)?;
        if filter.is_empty() {
            self.fault_behind(FaultKind::EmptyTopic, FieldName::Filter, 2, 0);
        }
        let share_fault =
            topic::share_fault(filter).filter(|_| self.packet.version.has_properties());
        if let Some((kind, offset)) = share_fault.or_else(|| topic::wildcard_fault(filter)) {
            let at = self.at - filter.len() + offset;
            self.fault(kind, FieldName::Filter, at..at + 1, 0);
        }
        Ok(filter)
    }

    fn options(&mut self, filter: &[u8]) -> Read<()> {
        let version = self.packet.version;
        let layout = flags::of_subscription(version);
        let byte = self.flags_field(FieldName::Options, layout)?;
        let local_share = flags::NO_LOCAL.is_set(byte) && topic::shared_filter(filter).is_some();
        for (holds, kind) in [
            (layout[0].is_set(byte) && version != Version::V31, FaultKind::ReservedOptionBits),
            (flags::MAXIMUM_QOS.of(byte) == 3, FaultKind::QosThree),
            (
                version.has_properties() && flags::RETAIN_HANDLING.of(byte) == 3,
                FaultKind::RetainHandlingThree,
            ),
            (version.has_properties() && local_share, FaultKind::NoLocalOnShare),
        ] {
            if holds {
                self.fault_behind(kind, FieldName::Options, 1, byte.into());
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn filter_codes(&mut self) -> Read<()> {
        self.packet_id()?;
        self.properties(Owner::Packet)?;
        self.code(FieldName::FilterCode)?;
        while !self.is_done() {
            // The search for a packet boundary tries random bytes, which would be read to their end.
            if !O::LISTENS && self.packet.health > Health::Doubtful {
                return Err(Stop);
            }
            self.code(FieldName::FilterCode)?;
        }
        Ok(())
    }
}
