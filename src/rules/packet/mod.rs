//! Rules about the bytes of one packet. The decoder and its repairs find these, and this names them.

pub mod header;
pub mod layout;
pub mod lengths;
pub mod requests;
pub mod text;
pub mod writes;

use super::connection::{authentication, connack, properties, reason_codes};
use super::context::Context;
use super::definition::Check;
use super::finding::Finding;
use crate::model::Side;
use crate::mqtt::{Cause, Diagnosis, FaultKind, FieldName, Health, Mistake, Version};

/// Reports what the framer found in the bytes of `sender`.
pub fn report_diagnosis(sender: Side, diagnosis: Diagnosis, cx: &mut Context<'_>) {
    if !writes::is_excused(sender, &diagnosis, cx) {
        cx.findings.push(Finding::of_diagnosis(Some(sender), diagnosis));
    }
}

/// Whether the receiver reads the stream differently from its sender after this.
pub fn misleads_receiver(diagnosis: &Diagnosis) -> bool {
    match diagnosis.cause {
        Cause::Mistake(Mistake::PacketIdOnQos0 | Mistake::UnexpectedPropertyLength) => {
            diagnosis.proven
        }
        Cause::Mistake(_) => true,
        Cause::Fault(fault) => fault.health(diagnosis.version) == Health::Broken,
    }
}

impl Finding {
    pub(crate) fn of_diagnosis(sender: Option<Side>, diagnosis: Diagnosis) -> Self {
        let Diagnosis { cause, version, field, .. } = diagnosis;
        let blamed = sender.map(|side| if diagnosis.blames_peer { side.peer() } else { side });
        let mut finding = Self {
            packet: diagnosis.packet,
            topic: diagnosis.topic,
            details: diagnosis.details,
            excerpt: Some(diagnosis.excerpt),
            cause: Some(cause),
            field,
            sent: if diagnosis.blames_peer {
                diagnosis.origin.heard
            } else {
                diagnosis.origin.sent
            },
            ..Self::new(check_of(cause), blamed, diagnosis.origin, diagnosis.message)
        };
        finding.proven(diagnosis.proven).cite_cause(cause, version, field);
        for (fault, field) in diagnosis.symptoms {
            finding.cite_cause(Cause::Fault(fault), version, Some(field));
        }
        finding
    }

    fn cite_cause(&mut self, cause: Cause, version: Version, field: Option<FieldName>) {
        self.cite_at(check_of(cause).citations, version, field);
        // Every statement that wants a field to be a string holds against NUL too.
        if cause == Cause::Fault(FaultKind::NulCharacter) {
            let of_fields = text::NOT_UTF8.citations.iter().filter(|it| it.is_for_one_field());
            self.cite_at(of_fields, version, field);
        }
    }
}

fn check_of(cause: Cause) -> &'static Check {
    match cause {
        Cause::Mistake(Mistake::MissingPacketId) => &layout::MISSING_PACKET_ID,
        Cause::Mistake(Mistake::PacketIdOnQos0) => &layout::PACKET_ID_ON_QOS0,
        Cause::Mistake(Mistake::MissingPropertyLength) => &layout::MISSING_PROPERTY_LENGTH,
        Cause::Mistake(Mistake::UnexpectedPropertyLength) => &layout::UNEXPECTED_PROPERTY_LENGTH,
        Cause::Mistake(Mistake::LengthEncoding) => &lengths::LENGTH_ENCODING,
        Cause::Mistake(Mistake::LengthIncludesHeader) => &lengths::LENGTH_INCLUDES_HEADER,
        Cause::Mistake(Mistake::LengthMismatch) => &lengths::LENGTH_MISMATCH,
        Cause::Mistake(Mistake::LengthInCharacters) => &lengths::LENGTH_IN_CHARACTERS,
        Cause::Mistake(Mistake::StringLength) => &lengths::STRING_LENGTH,
        Cause::Mistake(Mistake::ShortWrite) => &writes::SHORT_WRITE,
        Cause::Mistake(Mistake::InterleavedWrite) => &writes::INTERLEAVED_WRITE,
        Cause::Mistake(Mistake::StrayBytes) => &writes::STRAY_BYTES,
        Cause::Mistake(Mistake::Unfinished) => &writes::UNFINISHED,
        Cause::Mistake(Mistake::WrongProtocol) => &writes::WRONG_PROTOCOL,
        Cause::Fault(FaultKind::NoAuthenticationMethod) => {
            &authentication::NO_AUTHENTICATION_METHOD
        }
        Cause::Fault(FaultKind::ReservedConnackFlags) => &connack::RESERVED_CONNACK_FLAGS,
        Cause::Fault(FaultKind::SessionPresentOnRefusal) => &connack::SESSION_PRESENT_ON_REFUSAL,
        Cause::Fault(FaultKind::UnknownProperty) => &properties::UNKNOWN_PROPERTY,
        Cause::Fault(FaultKind::ForeignProperty) => &properties::FOREIGN_PROPERTY,
        Cause::Fault(FaultKind::PropertyFromWrongSender) => &properties::PROPERTY_FROM_WRONG_SENDER,
        Cause::Fault(FaultKind::RepeatedProperty) => &properties::REPEATED_PROPERTY,
        Cause::Fault(FaultKind::PropertyOutOfRange) => &properties::PROPERTY_OUT_OF_RANGE,
        Cause::Fault(FaultKind::OddProperty) => &properties::ODD_PROPERTY,
        Cause::Fault(FaultKind::UnknownReason) => &reason_codes::UNKNOWN_REASON,
        Cause::Fault(FaultKind::ReasonFromWrongSender) => &reason_codes::REASON_FROM_WRONG_SENDER,
        Cause::Fault(FaultKind::ReservedFlags) => &header::RESERVED_FLAGS,
        Cause::Fault(FaultKind::ReservedType) => &header::RESERVED_TYPE,
        Cause::Fault(FaultKind::FifthLengthByte) => &header::FIFTH_LENGTH_BYTE,
        Cause::Fault(FaultKind::Truncated) => &header::TRUNCATED,
        Cause::Fault(FaultKind::Surplus) => &header::SURPLUS,
        Cause::Fault(FaultKind::PaddedLength) => &header::PADDED_LENGTH,
        Cause::Fault(FaultKind::QosThree) => &header::QOS_THREE,
        Cause::Fault(FaultKind::DupOnQosZero) => &header::DUP_ON_QOS_ZERO,
        Cause::Fault(FaultKind::PacketIdZero) => &header::PACKET_ID_ZERO,
        Cause::Fault(FaultKind::WrongSender) => &header::WRONG_SENDER,
        Cause::Fault(FaultKind::WrongProtocolName) => &requests::WRONG_PROTOCOL_NAME,
        Cause::Fault(FaultKind::UnknownLevel) => &requests::UNKNOWN_LEVEL,
        Cause::Fault(FaultKind::ReservedConnectFlag) => &requests::RESERVED_CONNECT_FLAG,
        Cause::Fault(FaultKind::WillQosWithoutWill) => &requests::WILL_QOS_WITHOUT_WILL,
        Cause::Fault(FaultKind::WillRetainWithoutWill) => &requests::WILL_RETAIN_WITHOUT_WILL,
        Cause::Fault(FaultKind::PasswordWithoutUser) => &requests::PASSWORD_WITHOUT_USER,
        Cause::Fault(FaultKind::EmptyClientId) => &requests::EMPTY_CLIENT_ID,
        Cause::Fault(FaultKind::LongClientId) => &requests::LONG_CLIENT_ID,
        Cause::Fault(FaultKind::NoFilters) => &requests::NO_FILTERS,
        Cause::Fault(FaultKind::ReservedOptionBits) => &requests::RESERVED_OPTION_BITS,
        Cause::Fault(FaultKind::RetainHandlingThree) => &requests::RETAIN_HANDLING_THREE,
        Cause::Fault(FaultKind::NoLocalOnShare) => &requests::NO_LOCAL_ON_SHARE,
        Cause::Fault(FaultKind::NotUtf8) => &text::NOT_UTF8,
        Cause::Fault(FaultKind::NulCharacter) => &text::NUL_CHARACTER,
        Cause::Fault(FaultKind::ControlCharacter) => &text::CONTROL_CHARACTER,
        Cause::Fault(FaultKind::EmptyTopic) => &text::EMPTY_TOPIC,
        Cause::Fault(FaultKind::WildcardInTopic) => &text::WILDCARD_IN_TOPIC,
        Cause::Fault(FaultKind::MisplacedHash) => &text::MISPLACED_HASH,
        Cause::Fault(FaultKind::MisplacedPlus) => &text::MISPLACED_PLUS,
        Cause::Fault(FaultKind::EmptyShareName) => &text::EMPTY_SHARE_NAME,
        Cause::Fault(FaultKind::BadShare) => &text::BAD_SHARE,
        Cause::Fault(FaultKind::PayloadNotUtf8) => &text::PAYLOAD_NOT_UTF8,
    }
}
