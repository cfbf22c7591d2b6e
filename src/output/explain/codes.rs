//! What lies behind each return code and reason code, and what to try.

use crate::mqtt::{PacketType, Reason};

/// In whole sentences, for a code that has a name.
#[rustfmt::skip]
pub const fn meaning(reason: Reason) -> &'static str {
    use PacketType::*;
    match (reason.kind, reason.code) {
        (Suback, 0..=2) => "The subscription holds. Its messages come at this QoS at most, whatever was asked for.",
        (_, 0) => "All is well.",
        (Connack, 1 | 0x84) => "The broker does not speak the version in CONNECT. Choose another in the client.",
        (Connack, 2 | 0x85) => "The broker will not take this client id. It may be too long, have characters that \
            the broker forbids, or be empty without a clean session.",
        (Connack, 3 | 0x88) => "The listener is up, and the service behind it is not. Try later, and read the broker's log.",
        (Connack, 4 | 0x86) => "Check both, and whether a token has expired.",
        (Connack, 5) => "Check the user name and the password, which some brokers refuse with this code, and \
            that this user may connect with this client id.",
        (Suback, 0x80) => "The broker refuses this filter, most often by an access rule.",
        (_, 0x04) => "The client leaves in good order, and wants its will published all the same.",
        (_, 0x10) => "The broker took the message, and nobody subscribes to it. Compare the topic with the filters.",
        (_, 0x11) => "The filter is not among the client's subscriptions. It must be spelled as in SUBSCRIBE.",
        (_, 0x18) => "The authentication method needs another step.",
        (_, 0x19) => "The client begins to authenticate again, as when its token is about to expire.",
        (_, 0x80) => "The sender gives no reason. Look for a reason string in the packet, and in the sender's log.",
        (_, 0x81) => "The sender could not parse a packet. `mqttscope check` shows the bytes at fault.",
        (_, 0x82) => "A packet was well formed, and not allowed there. `mqttscope check` names it.",
        (_, 0x83) => "The packet is legal, and this receiver does not take it. Look for a reason string, and in its log.",
        (_, 0x87) => "The credentials or an access rule forbid it. Check what this user may do with this client id and topic.",
        (_, 0x89) => "The broker is overloaded. Wait longer before each new attempt.",
        (_, 0x8a) => "An administrator, or a guard against clients that reconnect too often, has blocked this client.",
        (_, 0x8b) => "The broker is stopping. Connect again after a random delay.",
        (_, 0x8c) => "The broker lacks the authentication method, or it differs from the one in CONNECT.",
        (_, 0x8d) => "Nothing came for one and a half keep-alive periods. Send PINGREQ in time, and check the link.",
        (_, 0x8e) => "Another connection took the client id. Give every device and process one of its own.",
        (_, 0x8f) => "The broker does not take this filter. Check its wildcards, and the limits on length and levels.",
        (_, 0x90) => "The receiver does not take this topic, or in CONNACK the will's. Check its limits on topics.",
        (_, 0x91) => "An exchange with this identifier is still open. The two sides may disagree about the session.",
        (_, 0x92) => "The sender has no exchange with this identifier. That is normal just after a reconnect.",
        (_, 0x93) => "More QoS 1 and 2 messages were in flight than Receive Maximum allows. Wait for acknowledgements.",
        (_, 0x94) => "An alias was 0, or above Topic Alias Maximum. Aliases also end with their connection.",
        (_, 0x95) => "A packet was above the receiver's Maximum Packet Size. Send less, or raise the limit.",
        (_, 0x96) => "Publish less often, or raise the receiver's limit.",
        (_, 0x97) => "A limit on the account or the broker is reached, such as on connections or queued messages.",
        (_, 0x98) => "An administrator or a management program closed the connection.",
        (_, 0x99) => "The payload is marked as UTF-8, and is not. Mend it, or leave out the format indicator.",
        (_, 0x9a) => "The broker keeps no retained messages. Clear RETAIN, in the will too.",
        (_, 0x9b) => "The QoS is above the broker's Maximum QoS. Lower it, in the will too.",
        (_, 0x9c) => "Connect to another broker for now. The Server Reference property may name it.",
        (_, 0x9d) => "Connect to another broker from now on. The Server Reference property may name it.",
        (_, 0x9e) => "The broker takes no filter that begins with $share/.",
        (_, 0x9f) => "Clients connect too often. Wait longer before each new attempt, and for a random time.",
        (_, 0xa0) => "The connection reached the age that the broker or its token allows. Connect again.",
        (_, 0xa1) => "Leave the Subscription Identifier out of SUBSCRIBE.",
        (_, 0xa2) => "The broker takes no + or # in a filter. Subscribe to each topic.",
        _ => "",
    }
}
