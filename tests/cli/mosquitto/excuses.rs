//! Where we differ from Mosquitto 2.0 and the specification is on our side. Ids are those of MQTT 5.

use super::differential::Trial;
use crate::support::V5;

type Excuse = (&'static str, fn(&Trial) -> bool);

/// The broker hangs up on a packet that breaks no rule.
const STRICTER: &[Excuse] = &[
    (
        "control characters are only a SHOULD NOT, which a receiver may refuse (section 1.5.4)",
        |trial| {
            // A topic that lost bytes takes in the fields after it, and we name that cause instead.
            trial.said("invalid-string", "may reject")
                || trial.said("string-length-mismatch", "topic of PUBLISH")
        },
    ),
    ("no sentence forbids these twice in a PUBLISH (sections 3.3.2.3.2 and 3.3.2.3.3)", |trial| {
        ["Payload Format Indicator twice", "Message Expiry Interval twice"]
            .iter()
            .any(|words| trial.said("invalid-property", words))
    }),
];

/// The broker carries on after a breach.
const LAXER: &[Excuse] = &[
    ("reserved flags must have their listed value (MQTT-2.1.3-1)", |trial| {
        !matches!(trial.packet_type(), 3 | 6 | 8 | 10) && trial.packet[0] & 0x0f != 0
    }),
    ("SUBACK, UNSUBACK and PINGRESP flow only to the client (section 2.1.2)", |trial| {
        matches!(trial.packet_type(), 9 | 11 | 13)
    }),
    ("PINGREQ has no body (section 3.12)", |trial| {
        trial.packet_type() == 12 && trial.packet.len() > 2
    }),
    ("DUP must be 0 at QoS 0 (MQTT-3.3.1-2)", |trial| trial.packet[0] & 0xfe == 0x38),
    ("an acknowledgement has the identifier of its PUBLISH (MQTT-2.2.1-5)", |trial| {
        matches!(trial.packet_type(), 4 | 5 | 7)
            || trial.packet_type() == 6 && trial.packet[2..4] != [0, 9]
    }),
    ("PUBREL ends with its last field (section 3.6.3)", |trial| {
        let end = if trial.version == V5 {
            6 + trial.packet.get(5).map_or(0, |&length| usize::from(length))
        } else {
            4
        };
        trial.packet_type() == 6 && trial.packet.len() > end
    }),
    ("PUBREL has only the reason codes 0x00 and 0x92 (MQTT-3.6.2-1)", |trial| {
        trial.packet_type() == 6
            && trial.packet.get(4).is_some_and(|code| !matches!(code, 0x00 | 0x92))
    }),
    (
        "a payload marked as text must be UTF-8, though checking it is optional (section 3.3.2.3.2)",
        |trial| trial.said("invalid-payload", "UTF-8"),
    ),
    ("a filter has at least one character (MQTT-4.7.3-1)", |trial| {
        trial.said("invalid-topic", "is empty")
    }),
    ("a Response Topic has no wildcard (MQTT-3.3.2-14)", |trial| {
        trial.said("invalid-topic", "Response Topic")
    }),
    ("a shared subscription has a name and a filter (MQTT-4.8.2-1, MQTT-4.8.2-2)", |trial| {
        trial.said("invalid-topic", "$share")
    }),
    ("a shared subscription cannot have No Local (MQTT-3.8.3-4)", |trial| {
        trial.said("invalid-subscription", "No Local")
    }),
];

/// Why we are right to differ from the broker in this trial, if we are.
pub fn excuse(trial: &Trial) -> Option<&'static str> {
    let excuses = if trial.hung_up { STRICTER } else { LAXER };
    excuses.iter().find(|(_, applies)| applies(trial)).map(|&(reason, _)| reason)
}

impl Trial {
    fn packet_type(&self) -> u8 {
        self.packet[0] >> 4
    }

    /// Whether we made a finding of this rule with these words in it.
    fn said(&self, rule: &str, words: &str) -> bool {
        self.findings
            .iter()
            .any(|row| row["rule"] == rule && row["message"].as_str().unwrap().contains(words))
    }
}
