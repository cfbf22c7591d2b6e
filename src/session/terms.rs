//! The limits that one side announces in CONNECT or CONNACK, and that bind the other.

use super::turn::Turn;
use crate::model::Origin;
use crate::mqtt::{FieldName, Packet, PacketType, Property, Value, topic};
use crate::rules::{Check, Severity};

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub largest_packet: u32,
    pub window: u16,
    pub highest_alias: u16,
    pub highest_qos: u8,
    pub retain: bool,
    wildcards: bool,
    subscription_ids: bool,
    shared: bool,
    wants_problem_information: bool,
}

impl Terms {
    /// What an MQTT 5 CONNECT or CONNACK announces, by its properties or by their absence.
    pub fn announced_in(packet: &Packet<'_>) -> Self {
        let mut terms = Self {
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
                    terms.set(property, number);
                }
            });
        }
        terms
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

    /// Checks a packet against the terms, which were announced at `announced`.
    /// `in_flight` counts the sender's unfinished messages, if this packet has just added one.
    #[inline]
    pub fn enforce(&self, turn: &mut Turn<'_>, announced: &Origin, in_flight: Option<usize>) {
        let (packet, earlier) = (turn.packet, turn.findings.len());
        if packet.size > self.largest_packet as usize {
            self.too_large(turn);
        }
        if packet.kind == PacketType::Publish {
            self.enforce_on_publish(turn, in_flight);
        } else if packet.kind == PacketType::Subscribe {
            self.enforce_on_subscribe(turn);
        }
        if !self.wants_problem_information
            && has_diagnostics(packet)
            && !matches!(
                packet.kind,
                PacketType::Publish | PacketType::Connack | PacketType::Disconnect
            )
        {
            let message = format!(
                "{} has a reason string or user properties, though CONNECT asked for none",
                packet.kind
            );
            turn.blame(Check::ProblemInformationUnwanted, message);
        }
        let heard = turn.origin.had_heard(announced);
        for finding in &mut turn.findings[earlier..] {
            finding.details.push(format!("The limit was announced in frame {}.", announced.frame));
            if !heard {
                finding.severity = Severity::Warning;
                finding.details.push(
                    "The two crossed on the way, so the sender could not know yet.".to_owned(),
                );
            }
        }
    }

    #[cold]
    fn too_large(&self, turn: &mut Turn<'_>) {
        let (packet, peer) = (turn.packet, turn.sender.peer().noun());
        let message = format!(
            "{} has {} bytes, and the {peer} takes at most {}",
            packet.kind, packet.size, self.largest_packet
        );
        let finding = turn.blame(Check::PacketTooLarge, message);
        if has_diagnostics(packet) {
            finding.cite(Check::DiagnosticsTooLarge, packet.version, None);
        }
    }

    #[inline]
    fn enforce_on_publish(&self, turn: &mut Turn<'_>, in_flight: Option<usize>) {
        let (packet, peer) = (turn.packet, turn.sender.peer().noun());
        if let Some(alias) = packet.alias.filter(|&alias| alias > self.highest_alias) {
            let allowed = if self.highest_alias == 0 {
                "none".to_owned()
            } else {
                format!("1 to {}", self.highest_alias)
            };
            let finding = turn.blame(
                Check::AliasAboveMaximum,
                format!("PUBLISH has topic alias {alias}, and the {peer} allows {allowed}"),
            );
            if self.highest_alias == 0 {
                finding.cite(Check::AliasesNotAllowed, packet.version, None);
            }
        }
        if packet.qos() > self.highest_qos && packet.qos() < 3 {
            turn.blame(
                Check::QosAboveMaximum,
                format!(
                    "PUBLISH has QoS {}, and the {peer} allows at most {}",
                    packet.qos(),
                    self.highest_qos
                ),
            );
        }
        if packet.retain() && !self.retain {
            turn.blame(
                Check::RetainUnavailable,
                format!("PUBLISH has RETAIN set, and the {peer} retains nothing"),
            );
        }
        if let Some(count) = in_flight.filter(|&count| count > self.window.into() && turn.unbroken)
        {
            turn.blame(
                Check::WindowExceeded,
                format!(
                    "{count} messages are in flight, and the {peer}'s Receive Maximum is {}",
                    self.window
                ),
            );
        }
    }

    fn enforce_on_subscribe(&self, turn: &mut Turn<'_>) {
        let (mut wildcard, mut shared) = (false, false);
        if !(self.wildcards && self.shared) {
            turn.packet.each_field(|field| {
                if let (FieldName::Filter, Value::Text(filter)) = (field.name, field.value) {
                    wildcard |= topic::has_wildcard(filter);
                    shared |= topic::shared_filter(filter).is_some();
                }
            });
        }
        for (breach, feature) in [
            (wildcard && !self.wildcards, "a wildcard"),
            (shared && !self.shared, "a shared subscription"),
            (
                turn.packet.properties.contains(Property::SubscriptionId) && !self.subscription_ids,
                "a Subscription Identifier",
            ),
        ] {
            if breach {
                turn.blame(
                    Check::FeatureUnavailable,
                    format!("SUBSCRIBE uses {feature}, which the broker does not offer"),
                );
            }
        }
    }
}

fn has_diagnostics(packet: &Packet<'_>) -> bool {
    packet.properties.contains(Property::ReasonString) || packet.properties.contains(Property::User)
}
