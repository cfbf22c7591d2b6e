//! The individual things that are checked. Several share a rule, and each rests on its own statements.

use super::Rule;
use crate::mqtt::{Cause, FaultKind, Mistake};

macro_rules! checks {
    ($($rule:ident: $($check:ident)*;)*) => {
        /// One thing that is checked. Findings of one check are the same problem.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs, reason = "the finding's message words each")]
        pub enum Check {
            /// Found in the bytes of a packet.
            Bytes(Cause),
            $($($check,)*)*
        }

        impl Check {
            /// The rule that it is reported under.
            pub const fn rule(self) -> Rule {
                match self {
                    Self::Bytes(Cause::Fault(fault)) => rule_of_fault(fault),
                    Self::Bytes(Cause::Mistake(mistake)) => rule_of_mistake(mistake),
                    $($(Self::$check)|* => Rule::$rule,)*
                }
            }
        }
    };
}

checks! {
    UnexpectedPacket: NotOpenedByConnect SecondConnect NotOpenedByConnack SecondConnack AfterDisconnect AfterRefusal
        AfterFalseSession;
    InvalidConnack: SessionOutOfNothing EmptyIdNotRejected PlainIdRejected AssignedIdMissing ResponseInformationUnasked
        WillQosAccepted WillRetainAccepted LimitUnannounced;
    InvalidProperty: ProblemInformationUnwanted ExpiryAfterZero;
    InvalidReasonCode: AliasRejected;
    InvalidAuthentication: AuthWithoutMethod MethodChanged AuthCodeOutOfTurn SentDuringAuthentication;
    PacketIdInUse: IdInUse QosOneIdInUse QosTwoIdInUse;
    InvalidRetry: RetryWithoutDup RetryWhileConnected RetryAfterRelease RetryAfterRefusal RetryOutOfOrder DupOnFirstTry;
    UnexpectedAck: AckUnsolicited AckOfWrongType ReleaseTooEarly ReleaseFromOldSession AckOutOfOrder CodeCount
        GrantAboveRequest HeldFilterDenied;
    LimitExceeded: PacketTooLarge DiagnosticsTooLarge WindowExceeded AliasAboveMaximum AliasesNotAllowed
        QosAboveMaximum RetainUnavailable FeatureUnavailable;
    UnknownTopicAlias: AliasUndefined;
    UnexpectedDelivery: DeliveryUnsubscribed DeliveryAboveGrant DeliveryRetained DeliveryEmptyRetained
        DeliveryIdentifiers;
    ViolationIgnored: ViolationIgnored FlagsIgnored;
    Unanswered: Unanswered;
    LeftOpen: OpenAfterDisconnect OpenAfterRefusal KeepAliveNotEnforced;
    KeepAliveExceeded: KeepAliveExceeded;
    ReplyLost: ReplyLost;
    IdleDrop: IdleDrop;
    ClientIdConflict: ClientIdConflict;
    ConnectionReplaced: ConnectionReplaced;
    ReconnectLoop: ReconnectLoop;
    PoisonMessage: PoisonMessage;
    SubscriptionLost: SubscriptionLost;
    Undelivered: Undelivered;
    TopicNearMiss: TopicNearMiss;
    RequestRefused: Refused SubscriptionRefusedForQos;
    ConnectionFailed: ConnectionFailed;
    CleartextPassword: CleartextPassword;
    TlsAlert: TlsAlert;
    WebSocketError: TextFrame SubprotocolMissing UpgradeRefused WebSocketBroken;
    TlsUnreadable: TlsKeyMissing TlsKeyWrong TlsUnreadable;
    CaptureGap: FramesMissed FramesCut;
    LimitReached: LimitReached;
}

const fn rule_of_mistake(mistake: Mistake) -> Rule {
    match mistake {
        Mistake::LengthEncoding => Rule::RemainingLengthEncoding,
        Mistake::LengthIncludesHeader => Rule::RemainingLengthIncludesHeader,
        Mistake::LengthMismatch => Rule::RemainingLengthMismatch,
        Mistake::LengthInCharacters => Rule::LengthInCharacters,
        Mistake::StringLength => Rule::StringLengthMismatch,
        Mistake::MissingPacketId => Rule::MissingPacketId,
        Mistake::PacketIdOnQos0 => Rule::PacketIdOnQos0,
        Mistake::MissingPropertyLength => Rule::MissingPropertyLength,
        Mistake::UnexpectedPropertyLength => Rule::UnexpectedPropertyLength,
        Mistake::ShortWrite => Rule::ShortWrite,
        Mistake::InterleavedWrite => Rule::InterleavedWrite,
        Mistake::StrayBytes => Rule::StrayBytes,
        Mistake::Unfinished => Rule::UnfinishedPacket,
        Mistake::WrongProtocol => Rule::WrongProtocol,
    }
}

const fn rule_of_fault(fault: FaultKind) -> Rule {
    use FaultKind::*;
    match fault {
        ReservedType | FifthLengthByte | Truncated | Surplus => Rule::MalformedPacket,
        PaddedLength => Rule::PaddedLength,
        ReservedFlags => Rule::ReservedFlags,
        WrongSender => Rule::WrongSender,
        NotUtf8 | NulCharacter | ControlCharacter => Rule::InvalidString,
        QosThree | DupOnQosZero => Rule::InvalidQos,
        PacketIdZero => Rule::PacketIdZero,
        EmptyTopic | WildcardInTopic | MisplacedHash | MisplacedPlus | EmptyShareName
        | BadShare => Rule::InvalidTopic,
        NoFilters | ReservedOptionBits | RetainHandlingThree | NoLocalOnShare => {
            Rule::InvalidSubscription
        }
        WrongProtocolName
        | UnknownLevel
        | ReservedConnectFlag
        | WillQosWithoutWill
        | WillRetainWithoutWill
        | PasswordWithoutUser
        | EmptyClientId
        | LongClientId => Rule::InvalidConnect,
        ReservedConnackFlags | SessionPresentOnRefusal => Rule::InvalidConnack,
        UnknownReason | ReasonFromWrongSender => Rule::InvalidReasonCode,
        UnknownProperty
        | ForeignProperty
        | PropertyFromWrongSender
        | RepeatedProperty
        | PropertyOutOfRange
        | OddProperty => Rule::InvalidProperty,
        NoAuthenticationMethod => Rule::InvalidAuthentication,
        PayloadNotUtf8 => Rule::InvalidPayload,
    }
}
