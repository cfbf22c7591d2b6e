//! The limits that one side announces in CONNECT or CONNACK, and that bind the other.

use crate::mqtt::{FieldName, Packet, Property, Value};

#[derive(Clone, Copy, Debug)]
pub struct PeerLimits {
    pub largest_packet: u32,
    pub window: u16,
    pub highest_alias: u16,
    pub highest_qos: u8,
    pub retain: bool,
    pub wildcards: bool,
    pub subscription_ids: bool,
    pub shared: bool,
    pub wants_problem_information: bool,
}

impl PeerLimits {
    /// What an MQTT 5 CONNECT or CONNACK announces, by its properties or by their absence.
    pub fn announced_in(packet: &Packet<'_>) -> Self {
        let mut limits = Self {
            largest_packet: u32::MAX,
            window: u16::MAX,
            highest_alias: 0,
            highest_qos: 2,
            retain: true,
            wildcards: true,
            subscription_ids: true,
            shared: true,
            wants_problem_information: true,
        };
        if !packet.properties.is_empty() {
            packet.each_field(|field| {
                if let (FieldName::Property(property), Value::Number(number)) =
                    (field.name, field.value)
                {
                    limits.set(property, number);
                }
            });
        }
        limits
    }

    fn set(&mut self, property: Property, number: u32) {
        match property {
            // Zero is a fault of the side that announces it, and binds no one.
            Property::MaximumPacketSize if number > 0 => self.largest_packet = number,
            Property::ReceiveMaximum if number > 0 => self.window = number as u16,
            Property::TopicAliasMaximum => self.highest_alias = number as u16,
            Property::MaximumQos => self.highest_qos = number as u8,
            Property::RetainAvailable => self.retain = number != 0,
            Property::WildcardsAvailable => self.wildcards = number != 0,
            Property::SubscriptionIdsAvailable => self.subscription_ids = number != 0,
            Property::SharedAvailable => self.shared = number != 0,
            Property::RequestProblemInformation => self.wants_problem_information = number != 0,
            _ => {}
        }
    }
}
