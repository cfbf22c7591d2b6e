//! Reads a list of MQTT 5 properties, and checks each against its packet.

use super::reader::{Observer, Read, Reader, Stop};
use crate::model::Side;
use crate::mqtt::property::Encoding;
use crate::mqtt::{FaultKind, FieldName, PacketType, Property, PropertySet, Value};

/// Whose properties they are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Packet,
    Will,
}

/// What later fields need to know of a list.
#[derive(Default)]
pub struct Listed {
    pub set: PropertySet,
    pub payload_is_text: bool,
}

impl<'a, O: Observer<'a>> Reader<'a, '_, O> {
    /// Reads the property length and the properties, in MQTT 5.
    #[inline(always)]
    pub fn properties(&mut self, owner: Owner) -> Read<Listed> {
        if !self.packet.version.has_properties() {
            return Ok(Listed::default());
        }
        let name = if owner == Owner::Will {
            FieldName::WillPropertyLength
        } else {
            FieldName::PropertyLength
        };
        let start = self.at;
        let len = self.varint(name)?;
        self.report(name, start, Value::Number(len as u32));
        self.make_room(len, name, Some(start..self.at))?;
        if len == 0 { Ok(Listed::default()) } else { self.property_list(owner, name, len) }
    }

    #[inline(never)]
    fn property_list(&mut self, owner: Owner, list: FieldName, len: usize) -> Read<Listed> {
        let packet_end = std::mem::replace(&mut self.end, self.at + len);
        let mut listed = Listed::default();
        let mut outcome = Ok(());
        while outcome.is_ok() && !self.is_done() {
            let start = self.at;
            outcome = self.property(owner, list, &mut listed);
            // The list's own length still says where the next field begins.
            if outcome.is_err() && self.end <= self.packet.bytes.len() {
                self.at = start;
                self.rest_field(FieldName::Unread);
                outcome = Ok(());
            }
        }
        self.end = packet_end;
        if owner == Owner::Packet {
            self.packet.properties = listed.set;
            self.packet.properties_size = len;
        }
        outcome.map(|()| listed)
    }

    fn property(&mut self, owner: Owner, list: FieldName, listed: &mut Listed) -> Read<()> {
        let start = self.at;
        let id = self.byte(list)?;
        let Some(property) = Property::from_id(id) else {
            self.fault_behind(FaultKind::UnknownProperty, list, 1, id.into());
            return Err(Stop);
        };
        let name = if owner == Owner::Will {
            FieldName::WillProperty(property)
        } else {
            FieldName::Property(property)
        };
        let value = match property.encoding() {
            Encoding::Switch => Value::Number(self.integer(1, name)?),
            Encoding::TwoBytes | Encoding::NonZeroTwoBytes => Value::Number(self.integer(2, name)?),
            Encoding::FourBytes | Encoding::NonZeroFourBytes => {
                Value::Number(self.integer(4, name)?)
            }
            Encoding::NonZeroVarint => Value::Number(self.varint(name)? as u32),
            Encoding::Text => Value::Text(self.text(name)?),
            Encoding::Binary => Value::Binary(self.binary(name)?),
            Encoding::Pair => Value::Pair(self.text(name)?, self.text(name)?),
        };
        self.report(name, start, value);

        let number = value.number().unwrap_or(0);
        if let Some(kind) = self.misuse(owner, property, value, listed.set) {
            self.fault(kind, name, start..self.at, number as usize);
        }
        listed.set.insert(property);
        match property {
            Property::PayloadFormat => listed.payload_is_text = number == 1,
            Property::TopicAlias if owner == Owner::Packet => {
                self.packet.alias = Some(number as u16)
            }
            _ => {}
        }
        Ok(())
    }

    fn misuse(
        &self,
        owner: Owner,
        property: Property,
        value: Value<'_>,
        earlier: PropertySet,
    ) -> Option<FaultKind> {
        use {PacketType::*, Property::*};
        let kind = self.packet.kind;
        let at_home = if owner == Owner::Will {
            property.belongs_in_will()
        } else {
            property.belongs_in(kind)
        };
        if !at_home {
            return Some(FaultKind::ForeignProperty);
        }
        if let (SubscriptionId, Publish, Some(Side::Client))
        | (SessionExpiry, Disconnect, Some(Side::Server)) = (property, kind, self.packet.sender)
        {
            return Some(FaultKind::PropertyFromWrongSender);
        }
        match (property, kind) {
            _ if !earlier.contains(property) => {}
            (User, _) | (SubscriptionId, Publish) => {}
            (PayloadFormat | MessageExpiry, Publish) => return Some(FaultKind::OddProperty),
            _ => return Some(FaultKind::RepeatedProperty),
        }
        match (property.encoding(), value) {
            (_, Value::Number(2..)) if property == PayloadFormat => Some(FaultKind::OddProperty),
            (_, Value::Text([])) if property == ResponseTopic => Some(FaultKind::EmptyTopic),
            (Encoding::Switch, Value::Number(2..))
            | (
                Encoding::NonZeroTwoBytes | Encoding::NonZeroFourBytes | Encoding::NonZeroVarint,
                Value::Number(0),
            ) => Some(FaultKind::PropertyOutOfRange),
            _ => None,
        }
    }
}
