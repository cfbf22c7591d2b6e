//! The statements that each check rests on, in MQTT 3.1.1 and in 5.0.

use crate::model::Side::{self, Client, Server};
use crate::mqtt::PacketType::{self, *};
use crate::mqtt::{Cause, FaultKind as F, FieldName, FieldName as At, Mistake as M, Property};
use crate::rules::Check::{self, *};

/// The statements that a check breaks, perhaps only from one side, in one packet type or in one field.
pub struct Row {
    pub check: Check,
    pub sender: Option<Side>,
    pub packet: Option<PacketType>,
    pub field: Option<FieldName>,
    pub ids: [&'static str; 2],
}

const fn row(check: Check, in_311: &'static str, in_5: &'static str) -> Row {
    Row { check, sender: None, packet: None, field: None, ids: [in_311, in_5] }
}

const fn fault(kind: F, in_311: &'static str, in_5: &'static str) -> Row {
    row(Bytes(Cause::Fault(kind)), in_311, in_5)
}

const fn mistake(kind: M, in_311: &'static str, in_5: &'static str) -> Row {
    row(Bytes(Cause::Mistake(kind)), in_311, in_5)
}

impl Row {
    const fn by(self, sender: Side) -> Self {
        Self { sender: Some(sender), ..self }
    }

    const fn of(self, packet: PacketType) -> Self {
        Self { packet: Some(packet), ..self }
    }

    const fn at(self, field: FieldName) -> Self {
        Self { field: Some(field), ..self }
    }
}

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    mistake(M::LengthEncoding, "§2.2.3", "§2.1.4"),
    mistake(M::LengthIncludesHeader, "§2.2.3", "§2.1.4"),
    mistake(M::LengthMismatch, "§2.2.3", "§2.1.4"),
    mistake(M::LengthInCharacters, "§1.5.3", "§1.5.4"),
    mistake(M::StringLength, "§1.5.3", "§1.5.4"),
    mistake(M::MissingPacketId, "2.3.1-1", "2.2.1-3").by(Client),
    mistake(M::MissingPacketId, "2.3.1-1", "2.2.1-4").by(Server),
    mistake(M::PacketIdOnQos0, "2.3.1-5", "2.2.1-2"),
    mistake(M::MissingPropertyLength, "", "2.2.2-1"),

    fault(F::ReservedType, "§2.2.1", "§2.1.2"),
    fault(F::FifthLengthByte, "§2.2.3", "§1.5.5"),
    fault(F::PaddedLength, "", "1.5.5-1"),
    fault(F::ReservedFlags, "3.6.1-1", "3.6.1-1").of(Pubrel),
    fault(F::ReservedFlags, "3.8.1-1", "3.8.1-1").of(Subscribe),
    fault(F::ReservedFlags, "3.10.1-1", "3.10.1-1").of(Unsubscribe),
    fault(F::ReservedFlags, "3.14.1-1", "3.14.1-1").of(Disconnect),
    fault(F::ReservedFlags, "", "3.15.1-1").of(Auth),
    fault(F::ReservedFlags, "2.2.2-1", "2.1.3-1"),
    fault(F::WrongSender, "§2.2.1", "§2.1.2"),

    fault(F::Truncated, "3.1.3-3 3.1.3-1", "3.1.3-3 3.1.3-1").at(At::ClientId),
    fault(F::Truncated, "", "3.1.2-9").at(At::WillPropertyLength),
    fault(F::Truncated, "3.1.2-9 3.1.3-1", "3.1.2-9 3.1.3-1").at(At::WillTopic),
    fault(F::Truncated, "3.1.2-9 3.1.3-1", "3.1.2-9 3.1.3-1").at(At::WillPayload),
    fault(F::Truncated, "3.1.2-19", "3.1.2-17").at(At::UserName),
    fault(F::Truncated, "3.1.2-21", "3.1.2-19").at(At::Password),
    fault(F::Truncated, "3.3.2-1", "3.3.2-1").at(At::Topic),
    fault(F::Truncated, "2.3.1-1", "2.2.1-3").at(At::PacketId).by(Client),
    fault(F::Truncated, "2.3.1-1", "2.2.1-4").at(At::PacketId).by(Server),
    fault(F::Truncated, "", "2.2.2-1").at(At::PropertyLength),
    fault(F::Truncated, "3.8.3-1", "3.8.3-1").at(At::Filter).of(Subscribe),
    fault(F::Truncated, "3.10.3-1", "3.10.3-1").at(At::Filter).of(Unsubscribe),
    fault(F::Truncated, "3.8.3-3", "3.8.3-2").at(At::Options),
    fault(F::Truncated, "3.8.4-5", "3.8.4-6").at(At::FilterCode).of(Suback),
    fault(F::Truncated, "", "3.11.3-1").at(At::FilterCode).of(Unsuback),
    fault(F::Truncated, "", "1.5.7-1").at(At::Property(Property::User)),
    fault(F::Surplus, "3.1.2-11 3.1.2-18 3.1.2-20", "3.1.2-16 3.1.2-18").of(Connect),

    fault(F::NotUtf8, "1.5.3-1", "1.5.4-1"),
    fault(F::NulCharacter, "1.5.3-2", "1.5.4-2"),
    fault(F::NulCharacter, "4.7.3-2", "4.7.3-2").at(At::Topic),
    fault(F::NulCharacter, "4.7.3-2", "4.7.3-2").at(At::WillTopic),
    fault(F::NulCharacter, "4.7.3-2", "4.7.3-2").at(At::Filter),
    fault(F::NotUtf8, "3.1.3-4", "3.1.3-4").at(At::ClientId),
    fault(F::NotUtf8, "3.1.3-10", "3.1.3-11").at(At::WillTopic),
    fault(F::NotUtf8, "3.1.3-11", "3.1.3-12").at(At::UserName),
    fault(F::NotUtf8, "3.3.2-1", "3.3.2-1").at(At::Topic),
    fault(F::NotUtf8, "3.8.3-1", "3.8.3-1").at(At::Filter).of(Subscribe),
    fault(F::NotUtf8, "3.10.3-1", "3.10.3-1").at(At::Filter).of(Unsubscribe),
    fault(F::NotUtf8, "", "1.5.7-1").at(At::Property(Property::User)),
    fault(F::NotUtf8, "", "1.5.7-1").at(At::WillProperty(Property::User)),
    fault(F::NotUtf8, "", "3.3.2-13").at(At::Property(Property::ResponseTopic)),
    fault(F::NotUtf8, "", "3.3.2-19").at(At::Property(Property::ContentType)),
    fault(F::ControlCharacter, "§1.5.3", "§1.5.4"),

    fault(F::QosThree, "3.3.1-4", "3.3.1-4").of(Publish),
    fault(F::QosThree, "3.1.2-14", "3.1.2-12").of(Connect),
    fault(F::QosThree, "3-8.3-4", "§3.8.3.1").of(Subscribe),
    fault(F::DupOnQosZero, "3.3.1-2 4.3.1-1", "3.3.1-2 4.3.1-1"),
    fault(F::PacketIdZero, "2.3.1-6", "2.2.1-5").of(Puback),
    fault(F::PacketIdZero, "2.3.1-6", "2.2.1-5").of(Pubrec),
    fault(F::PacketIdZero, "2.3.1-6", "2.2.1-5").of(Pubrel),
    fault(F::PacketIdZero, "", "2.2.1-5").of(Pubcomp),
    fault(F::PacketIdZero, "2.3.1-7", "2.2.1-6").of(Suback),
    fault(F::PacketIdZero, "2.3.1-7", "2.2.1-6").of(Unsuback),
    fault(F::PacketIdZero, "2.3.1-1", "2.2.1-3").by(Client),
    fault(F::PacketIdZero, "2.3.1-1", "2.2.1-4").by(Server),

    fault(F::EmptyTopic, "4.7.3-1", "4.7.3-1"),
    fault(F::WildcardInTopic, "3.3.2-2", "3.3.2-2").at(At::Topic),
    fault(F::WildcardInTopic, "", "3.3.2-14").at(At::Property(Property::ResponseTopic)),
    fault(F::WildcardInTopic, "4.7.1-1", "4.7.0-1"),
    fault(F::MisplacedHash, "4.7.1-2", "4.7.1-1"),
    fault(F::MisplacedPlus, "4.7.1-3", "4.7.1-2"),
    fault(F::EmptyShareName, "", "4.8.2-1"),
    fault(F::BadShare, "", "4.8.2-2"),
    fault(F::NoFilters, "3.8.3-3", "3.8.3-2").of(Subscribe),
    fault(F::NoFilters, "3.10.3-2", "3.10.3-2").of(Unsubscribe),
    fault(F::ReservedOptionBits, "3-8.3-4", "3.8.3-5"),
    fault(F::RetainHandlingThree, "", "§3.8.3.1"),
    fault(F::NoLocalOnShare, "", "3.8.3-4"),

    fault(F::WrongProtocolName, "3.1.2-1", "3.1.2-1"),
    fault(F::UnknownLevel, "3.1.2-2", "3.1.2-2"),
    fault(F::ReservedConnectFlag, "3.1.2-3", "3.1.2-3"),
    fault(F::WillQosWithoutWill, "3.1.2-13 3.1.2-11", "3.1.2-11"),
    fault(F::WillRetainWithoutWill, "3.1.2-15 3.1.2-11", "3.1.2-13"),
    fault(F::PasswordWithoutUser, "3.1.2-22", ""),
    fault(F::EmptyClientId, "3.1.3-7", ""),
    fault(F::ReservedConnackFlags, "§3.2.2.1", "3.2.2-1"),
    fault(F::SessionPresentOnRefusal, "3.2.2-4", "3.2.2-6"),

    fault(F::UnknownReason, "3.2.2-6", "3.2.2-8").of(Connack),
    fault(F::UnknownReason, "", "3.4.2-1").of(Puback),
    fault(F::UnknownReason, "", "3.5.2-1").of(Pubrec),
    fault(F::UnknownReason, "", "3.6.2-1").of(Pubrel),
    fault(F::UnknownReason, "", "3.7.2-1").of(Pubcomp),
    fault(F::UnknownReason, "3.9.3-2", "3.9.3-2 3.8.4-7").of(Suback),
    fault(F::UnknownReason, "", "3.11.3-2").of(Unsuback),
    fault(F::UnknownReason, "", "3.14.2-1").of(Disconnect),
    fault(F::UnknownReason, "", "3.15.2-1").of(Auth),
    fault(F::ReasonFromWrongSender, "", "3.14.2-1").of(Disconnect),
    fault(F::ReasonFromWrongSender, "", "3.15.2-1 4.12.0-3").of(Auth).by(Client),
    fault(F::ReasonFromWrongSender, "", "3.15.2-1 4.12.0-2").of(Auth).by(Server),

    fault(F::UnknownProperty, "", "§2.2.2.2"),
    fault(F::ForeignProperty, "", "§2.2.2.2"),
    fault(F::PropertyFromWrongSender, "", "3.3.4-6").of(Publish),
    fault(F::PropertyFromWrongSender, "", "3.14.2-2").of(Disconnect),
    fault(F::PropertyOutOfRange, "", "3.3.2-8").at(At::Property(Property::TopicAlias)),
    fault(F::PropertyOutOfRange, "", "4.9.0-1").at(At::Property(Property::ReceiveMaximum)),
    fault(F::PropertyOutOfRange, "", "§3.1.2.11").of(Connect),
    fault(F::PropertyOutOfRange, "", "§3.2.2.3").of(Connack),
    fault(F::PropertyOutOfRange, "", "§3.3.2.3").of(Publish),
    fault(F::PropertyOutOfRange, "", "§3.8.2.1").of(Subscribe),
    fault(F::RepeatedProperty, "", "§3.1.2.11").of(Connect),
    fault(F::RepeatedProperty, "", "§3.2.2.3").of(Connack),
    fault(F::RepeatedProperty, "", "§3.3.2.3").of(Publish),
    fault(F::RepeatedProperty, "", "§3.8.2.1").of(Subscribe),
    fault(F::RepeatedProperty, "", "§3.14.2.2").of(Disconnect),
    fault(F::NoAuthenticationMethod, "", "§3.1.2.11.10").of(Connect),
    fault(F::NoAuthenticationMethod, "", "4.12.0-5").of(Auth),
    fault(F::PayloadNotUtf8, "", "§3.3.2.3.2"),

    row(NotOpenedByConnect, "3.1.0-1", "3.1.0-1"),
    row(SecondConnect, "3.1.0-2", "3.1.0-2"),
    row(NotOpenedByConnack, "", "3.14.0-1").of(Disconnect),
    row(NotOpenedByConnack, "3.2.0-1 3.1.4-4", "3.2.0-1 3.1.4-5"),
    row(SecondConnack, "§3.2", "3.2.0-2"),
    row(AfterDisconnect, "3.14.4-2 3.14.4-1", "3.14.4-1 3.14.4-2"),
    row(AfterRefusal, "", "3.14.0-1").of(Disconnect),
    row(AfterRefusal, "3.1.4-5 3.2.2-5", "3.1.4-6 3.2.2-7 3.2.0-1"),

    row(AfterFalseSession, "", "3.2.2-4"),
    row(SessionOutOfNothing, "3.2.2-1 3.1.2-6 3.1.4-3", "3.2.2-2 3.1.2-4 3.1.4-4"),
    row(EmptyIdNotRejected, "3.1.3-8", ""),
    row(PlainIdRejected, "3.1.3-5", "3.1.3-5"),
    row(AssignedIdMissing, "", "3.2.2-16 3.1.3-7"),
    row(ResponseInformationUnasked, "", "3.1.2-28"),
    row(WillQosAccepted, "", "3.2.2-12"),
    row(WillRetainAccepted, "", "3.2.2-13"),
    row(LimitUnannounced, "", "3.2.2-9"),
    row(ProblemInformationUnwanted, "", "3.1.2-29"),
    row(ExpiryAfterZero, "", "§3.14.2.2.2"),

    row(AuthWithoutMethod, "", "4.12.0-7").by(Client),
    row(AuthWithoutMethod, "", "4.12.0-6").by(Server),
    row(MethodChanged, "", "4.12.0-5"),
    row(MethodChanged, "", "4.12.1-1").by(Client),
    row(AuthCodeOutOfTurn, "", "4.12.0-3").by(Client),
    row(AuthCodeOutOfTurn, "", "4.12.0-2").by(Server),
    row(SentDuringAuthentication, "", "3.1.2-30"),

    row(IdInUse, "2.3.1-2 2.3.1-3", "2.2.1-3").by(Client),
    row(IdInUse, "2.3.1-4", "2.2.1-4").by(Server),
    row(QosOneIdInUse, "4.3.2-1", "4.3.2-1 4.3.2-3"),
    row(QosTwoIdInUse, "4.3.3-1", "4.3.3-1 4.3.3-3 4.3.3-5"),
    row(RetryWithoutDup, "3.3.1-1", "3.3.1-1"),
    row(RetryWhileConnected, "", "4.4.0-1"),
    row(RetryAfterRelease, "4.3.3-1", "4.3.3-6"),
    row(RetryAfterRefusal, "", "4.4.0-2"),
    row(RetryOutOfOrder, "4.6.0-1", "4.6.0-1"),
    row(DupOnFirstTry, "3.3.1-3", "3.3.1-3").by(Server),
    row(DupOnFirstTry, "4.3.2-1 4.3.3-1 3.1.2-6", "4.3.2-2 4.3.3-2 3.2.2-5"),

    row(AckUnsolicited, "2.3.1-6 4.3.2-2 3.3.4-1", "2.2.1-5 4.3.2-4 3.3.4-1").of(Puback),
    row(AckUnsolicited, "2.3.1-6 4.3.3-2 3.3.4-1", "2.2.1-5 4.3.3-8 3.3.4-1").of(Pubrec),
    row(AckUnsolicited, "2.3.1-6 4.3.3-1", "2.2.1-5 4.3.3-4").of(Pubrel),
    row(AckUnsolicited, "4.3.3-2", "2.2.1-5 4.3.3-11").of(Pubcomp),
    row(AckUnsolicited, "2.3.1-7 3.8.4-2 3.8.4-4", "2.2.1-6 3.8.4-2 3.8.4-5").of(Suback),
    row(AckUnsolicited, "2.3.1-7 3.10.4-4 3.10.4-6", "2.2.1-6 3.10.4-5 3.10.4-6").of(Unsuback),
    row(AckOfWrongType, "3.3.4-1 4.3.2-2 4.3.3-2", "3.3.4-1 4.3.2-4 4.3.3-8"),
    row(ReleaseTooEarly, "4.3.3-1", "4.3.3-3 4.3.3-4"),
    row(ReleaseFromOldSession, "3.1.2-6", "3.1.2-4"),
    row(ReleaseFromOldSession, "", "3.2.2-5").by(Client),
    row(AckOutOfOrder, "4.6.0-2", "4.6.0-2").of(Puback),
    row(AckOutOfOrder, "4.6.0-3", "4.6.0-3").of(Pubrec),
    row(AckOutOfOrder, "4.6.0-4", "4.6.0-4").of(Pubrel),
    row(CodeCount, "3.8.4-5 3.9.3-1", "3.8.4-6 3.9.3-1").of(Suback),
    row(CodeCount, "", "3.11.3-1 3.11.3-2").of(Unsuback),
    row(GrantAboveRequest, "3.9.3-1", "3.9.3-1"),
    row(HeldFilterDenied, "", "3.10.4-1"),

    row(PacketTooLarge, "", "3.2.2-15").by(Client),
    row(PacketTooLarge, "", "3.1.2-24").by(Server),
    row(DiagnosticsTooLarge, "", "3.2.2-19 3.2.2-20").of(Connack),
    row(DiagnosticsTooLarge, "", "3.4.2-2 3.4.2-3").of(Puback),
    row(DiagnosticsTooLarge, "", "3.5.2-2 3.5.2-3").of(Pubrec),
    row(DiagnosticsTooLarge, "", "3.6.2-2 3.6.2-3").of(Pubrel),
    row(DiagnosticsTooLarge, "", "3.7.2-2 3.7.2-3").of(Pubcomp),
    row(DiagnosticsTooLarge, "", "3.9.2-1 3.9.2-2").of(Suback),
    row(DiagnosticsTooLarge, "", "3.11.2-1 3.11.2-2").of(Unsuback),
    row(DiagnosticsTooLarge, "", "3.14.2-3 3.14.2-4").of(Disconnect),
    row(DiagnosticsTooLarge, "", "3.15.2-2 3.15.2-3").of(Auth),
    row(WindowExceeded, "", "3.3.4-7").by(Client),
    row(WindowExceeded, "", "3.3.4-9").by(Server),
    row(WindowExceeded, "", "4.9.0-2 4.9.0-1"),
    row(AliasAboveMaximum, "", "3.3.2-9 3.2.2-17").by(Client),
    row(AliasAboveMaximum, "", "3.3.2-11 3.1.2-26").by(Server),
    row(AliasesNotAllowed, "", "3.2.2-18").by(Client),
    row(AliasesNotAllowed, "", "3.1.2-27").by(Server),
    row(QosAboveMaximum, "", "3.2.2-11"),
    row(RetainUnavailable, "", "3.2.2-14"),
    row(FeatureUnavailable, "", "§3.2.2.3"),
    row(AliasUndefined, "", "3.3.2-7 §3.3.4"),

    row(DeliveryUnsubscribed, "3.3.2-3 4.7.2-1 4.7.3-4", "3.3.2-3 4.7.2-1 4.7.3-4"),
    row(DeliveryAboveGrant, "3.8.4-6 3.8.4-3", "3.8.4-8 3.8.4-3 4.8.2-3"),
    row(DeliveryRetained, "3.3.1-9", "3.3.1-12 3.3.1-10 3.3.1-11"),
    row(DeliveryEmptyRetained, "3.3.1-11 3.3.1-9", "3.3.1-7 3.3.1-12"),
    row(DeliveryIdentifiers, "", "3.3.4-3 3.3.4-4 3.3.4-5"),

    row(ViolationIgnored, "3.1.4-1", "3.1.4-1").of(Connect),
    row(ViolationIgnored, "4.8.0-1", "4.13.1-1"),
    row(FlagsIgnored, "2.2.2-2", ""),
    row(Unanswered, "3.1.4-4", "3.1.4-5").of(Connect),
    row(Unanswered, "3.8.4-1", "3.8.4-1 4.9.0-3").of(Subscribe),
    row(Unanswered, "3.10.4-4 3.10.4-5", "3.10.4-4 3.10.4-5").of(Unsubscribe),
    row(Unanswered, "3.12.4-1", "3.12.4-1 3.3.4-10").of(Pingreq),
    row(Unanswered, "3.3.4-1 3.3.5-2", "3.3.4-1").of(Publish).by(Server),
    row(Unanswered, "3.3.4-1 4.5.0-2", "3.3.4-1 4.5.0-2 3.3.4-8").of(Publish).by(Client),
    row(Unanswered, "4.3.2-2 4.3.3-2", "4.3.2-5 4.3.3-9 4.3.3-10 4.3.3-12").of(Publish),
    row(Unanswered, "4.3.3-1 3.10.4-3", "4.3.3-4 3.10.4-3").of(Pubrec),
    row(Unanswered, "4.3.3-2", "4.3.3-11 4.3.3-13").of(Pubrel),
    row(OpenAfterDisconnect, "3.14.4-1", "3.14.4-2 4.13.2-1 4.12.1-2"),
    row(OpenAfterRefusal, "3.2.2-5 3.1.3-9", "3.2.2-7 3.1.4-2 3.1.3-8 3.1.2-2 4.12.0-1 4.12.0-4 4.13.2-1"),
    row(KeepAliveNotEnforced, "3.1.2-24", "3.1.2-22 3.2.2-22"),
    row(KeepAliveExceeded, "3.1.2-23", "3.1.2-20 3.1.2-21 3.2.2-21"),
    row(ClientIdConflict, "3.1.4-2", "3.1.4-3"),
    row(Undelivered, "4.5.0-1", "4.5.0-1"),
    row(AliasRejected, "", "3.3.2-10").by(Client),
    row(AliasRejected, "", "3.3.2-12").by(Server),
    row(SubscriptionRefusedForQos, "", "3.2.2-10"),
    row(TextFrame, "6.0.0-1", "6.0.0-1"),
    row(SubprotocolMissing, "6.0.0-3", "6.0.0-3").by(Client),
    row(SubprotocolMissing, "6.0.0-4", "6.0.0-4").by(Server),
];
