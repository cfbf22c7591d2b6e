//! Every rule, a line each. This feeds the analysis, `explain` and the page of rules.

use super::context::Context;
use super::definition::{Definition, Family, Severity};
use super::detector::{ConnectionRule, FleetRule, Input, Review};
use super::finding::Finding;
use super::statement::Statement;
use super::{connection as c, fleet as f, network as n, packet as p};
use crate::fleet::Fleet;
use crate::mqtt::Version;

/// Each line has a rule's name in [`Rule`], its definition, and what detects it, unless the decoder does or an
/// earlier line's detector does. Detectors run in this order, those of one connection first.
macro_rules! registry {
    ($($rule:ident: $definition:path $(, connection $local:ty)? $(, fleet $shared:ty)?;)*) => {
        /// A named kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, reason = "`Rule::summary` words each")]
        pub enum Rule { $($rule,)* }

        impl Rule {
            /// Every rule, family by family.
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            pub(crate) const fn definition(self) -> &'static Definition {
                match self { $(Self::$rule => &$definition,)* }
            }
        }

        /// Each rule's state for one connection.
        #[derive(Default)]
        #[allow(non_snake_case)]
        pub struct RuleStates {
            $($($rule: $local,)? $($rule: <$shared as FleetRule>::State,)?)*
        }

        /// Each rule's state for the whole capture.
        #[derive(Default)]
        #[allow(non_snake_case)]
        pub struct Detectors { $($($rule: $shared,)?)* }

        impl RuleStates {
            /// Shows `input` to the rules that see one connection.
            #[inline(always)]
            pub fn take(&mut self, input: Input<'_>, cx: &mut Context<'_>) {
                $($(<$local>::take(&mut self.$rule, input, cx);)?)*
            }
        }

        impl Detectors {
            /// Shows `input` to the rules that see every connection.
            #[inline(always)]
            pub fn take(&mut self, states: &mut RuleStates, input: Input<'_>, fleet: &mut Fleet, cx: &mut Context<'_>) {
                $($(<$shared>::take(&mut self.$rule, &mut states.$rule, input, fleet, cx);)?)*
            }

            pub fn review(&mut self, review: &mut Review<'_>) {
                $($(<$shared>::review(&mut self.$rule, review);)?)*
            }
        }
    };
}

registry! {
    RemainingLengthEncoding: p::lengths::ENCODING;
    RemainingLengthIncludesHeader: p::lengths::INCLUDES_HEADER;
    RemainingLengthMismatch: p::lengths::MISMATCH;
    LengthInCharacters: p::lengths::IN_CHARACTERS;
    StringLengthMismatch: p::lengths::STRING_MISMATCH;
    MissingPacketId: p::layout::MISSING_ID;
    PacketIdOnQos0: p::layout::SURPLUS_ID;
    ReservedFlags: p::header::FLAGS;
    MissingPropertyLength: p::layout::MISSING_PROPERTIES;
    UnexpectedPropertyLength: p::layout::SURPLUS_PROPERTIES;
    ShortWrite: p::writes::SHORT;
    InterleavedWrite: p::writes::INTERLEAVED;
    StrayBytes: p::writes::STRAY;
    UnfinishedPacket: p::writes::UNFINISHED_PACKET;
    WrongProtocol: p::writes::OTHER_PROTOCOL;

    MalformedPacket: p::header::MALFORMED;
    PaddedLength: p::header::PADDED;
    InvalidString: p::text::INVALID_STRING;
    InvalidTopic: p::text::INVALID_TOPIC;
    InvalidSubscription: p::requests::INVALID_SUBSCRIPTION;
    InvalidQos: p::header::INVALID_QOS;
    PacketIdZero: p::header::ID_ZERO;
    InvalidConnect: p::requests::INVALID_CONNECT;
    InvalidConnack: c::connack::RULE, connection c::connack::Connack;
    InvalidProperty: c::properties::RULE, connection c::properties::Properties;
    InvalidReasonCode: c::reason_codes::RULE, connection c::reason_codes::ReasonCodes;
    InvalidPayload: p::text::INVALID_PAYLOAD;
    WrongSender: p::header::OTHER_SIDE;

    UnexpectedPacket: c::order::RULE, connection c::order::Order;
    PacketIdInUse: c::retries::ID_REUSED, connection c::retries::Retries;
    InvalidRetry: c::retries::INVALID_RETRY, fleet f::resends::Resends;
    UnexpectedAck: c::acknowledgements::RULE, connection c::acknowledgements::Acknowledgements;
    LimitExceeded: c::peer_limits::RULE, connection c::peer_limits::Limits;
    UnknownTopicAlias: f::aliases::RULE, fleet f::aliases::Aliases;
    InvalidAuthentication: c::authentication::RULE, connection c::authentication::Authentication;
    UnexpectedDelivery: c::deliveries::RULE, connection c::deliveries::Deliveries;
    ViolationIgnored: c::violation_ignored::RULE, connection c::violation_ignored::ViolationIgnored;
    EarlyResend: c::early_resend::RULE, connection c::early_resend::EarlyResends;
    OnePacketPerRead: c::one_packet_per_read::RULE, connection c::one_packet_per_read::OnePacketPerRead;
    Unanswered: c::unanswered::RULE, connection c::unanswered::Unanswered;
    LeftOpen: c::left_open::RULE, connection c::left_open::LeftOpen;

    ConnectionFailed: n::connection_failed::RULE, connection n::connection_failed::ConnectionFailed;
    LinkLost: n::link_lost::RULE, connection n::link_lost::LinkLost;
    MtuBlackHole: n::mtu_black_hole::RULE, connection n::mtu_black_hole::BlackHole;
    ResetInTransit: n::reset_in_transit::RULE, connection n::reset_in_transit::ResetInTransit;
    PacketLoss: n::packet_loss::RULE, fleet n::packet_loss::PacketLoss;
    SlowReader: n::slow_reader::RULE, connection n::slow_reader::SlowReader;
    NagleDelay: n::nagle_delay::RULE, connection n::nagle_delay::NagleDelay;
    IdleDrop: n::idle_drop::RULE, fleet n::idle_drop::IdleDrop;
    ReplyLost: n::reply_lost::RULE, fleet n::reply_lost::ReplyLost;

    BrokerOutage: f::broker_outage::RULE, fleet f::broker_outage::Outages;
    BrokerStall: f::broker_stall::RULE, fleet f::broker_stall::Stalls;
    ConnectDropped: f::connect_dropped::RULE, fleet f::connect_dropped::ConnectDropped;
    RequestRefused: c::refusals::RULE, connection c::refusals::Refusals;
    PasswordGuessing: f::password_guessing::RULE, fleet f::password_guessing::PasswordGuessing;
    ClientIdConflict: f::takeover::CONFLICT, fleet f::takeover::Takeovers;
    ConnectionReplaced: f::takeover::REPLACED;
    PoisonMessage: f::poison_message::RULE, fleet f::poison_message::PoisonMessages;
    ClosedOnPacket: c::closed_on_packet::RULE, connection c::closed_on_packet::ClosedOnPacket;
    FixedLifetime: f::fixed_lifetime::RULE, fleet f::fixed_lifetime::FixedLifetimes;
    KeepAliveExceeded: c::keep_alive::RULE, connection c::keep_alive::KeepAlive;
    SubscriptionLost: f::subscription_lost::RULE, fleet f::subscription_lost::LostSubscriptions;
    Undelivered: f::undelivered::UNDELIVERED, fleet f::undelivered::Undelivered;
    LateDelivery: f::undelivered::LATE_DELIVERY;
    SessionNotKept: f::session_not_kept::RULE, fleet f::session_not_kept::SessionsNotKept;
    WillNotPublished: f::will_not_published::RULE, fleet f::will_not_published::Wills;
    SparkplugState: f::sparkplug_state::RULE, fleet f::sparkplug_state::SparkplugState;
    TopicNearMiss: f::near_miss::RULE, fleet f::near_miss::NearMisses;
    BrokenJson: f::broken_json::RULE, fleet f::broken_json::BrokenJson;
    ReconnectLoop: f::reconnect_loop::RULE, fleet f::reconnect_loop::Loops;
    HealthCheck: f::health_check::RULE, fleet f::health_check::HealthChecks;
    CleartextPassword: c::cleartext::RULE, connection c::cleartext::Cleartext;

    CertificateExpired: c::certificates::RULE, connection c::certificates::Certificates;
    TlsAlert: c::tls::ALERT, connection c::tls::Tls;
    TlsAbandoned: c::tls::ABANDONED;
    ProxyRefused: c::proxy::RULE, connection c::proxy::Proxy;
    WebSocketError: c::websocket::RULE, connection c::websocket::WebSocket;

    TlsUnreadable: c::tls::UNREADABLE;
    CaptureGap: c::capture::GAP, connection c::capture::Capture;
    LimitReached: c::capture::LIMIT;
}

impl Rule {
    /// The name in every output, such as `reserved-flags`.
    pub const fn name(self) -> &'static str {
        self.definition().name
    }

    /// Its group.
    pub const fn family(self) -> Family {
        self.definition().family
    }

    /// The most that it can be. A finding is less where an innocent explanation survives.
    pub const fn severity(self) -> Severity {
        self.definition().severity
    }

    /// One line.
    pub const fn summary(self) -> &'static str {
        self.definition().summary
    }

    /// What it means, and on what evidence it is reported.
    pub const fn meaning(self) -> &'static str {
        self.definition().meaning
    }

    /// The counts and times from which it is reported, a sentence each.
    pub fn thresholds(self) -> Vec<String> {
        (self.definition().thresholds)()
    }

    /// What to do about it.
    pub const fn remedy(self) -> &'static str {
        self.definition().remedy
    }

    /// Every statement that it can cite, in the order of the text.
    pub(crate) fn statements(self, version: Version) -> Vec<Statement> {
        let citations = self.definition().checks.iter().flat_map(|check| check.citations);
        let mut all: Vec<_> = citations.flat_map(|it| it.statements(version)).collect();
        all.sort_by_cached_key(|statement| statement.place());
        all.dedup();
        all
    }
}

impl Finding {
    /// The rule that names it.
    pub fn rule(&self) -> Rule {
        let is_own = |rule: &&Rule| std::ptr::eq(rule.definition(), self.definition());
        // A rule's detector runs only from its line in the registry, so the line is there.
        *Rule::ALL.iter().find(is_own).expect("the rule is registered")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_stand_together() {
        assert!(Rule::ALL.is_sorted_by_key(|rule| rule.family()));
    }

    #[test]
    fn rules_explain_known_rules_and_never_each_other() {
        fn depth(rule: &Definition, limit: usize) -> usize {
            assert!(limit > 0, "{} explains itself in the end", rule.name);
            let effect = |name: &&str| {
                let found = Rule::ALL.iter().find(|it| it.name() == *name);
                depth(found.unwrap_or_else(|| panic!("no rule {name}")).definition(), limit - 1)
            };
            1 + rule.explains.iter().map(effect).max().unwrap_or(0)
        }
        assert!(Rule::ALL.iter().any(|rule| depth(rule.definition(), 12) > 1));
        Rule::ALL.iter().for_each(|rule| _ = depth(rule.definition(), 12));
    }
}
