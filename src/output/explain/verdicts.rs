//! The verdicts on a connection, in words.

use crate::sink::End;

/// What it says, and what usually lies behind it.
#[rustfmt::skip]
pub const fn words(end: End) -> (&'static str, &'static str) {
    match end {
        End::Disconnect => ("the client sent DISCONNECT",
            "This is the orderly way to leave. The broker drops the will, unless the reason code asks for it."),
        End::Refused => ("the broker turned the client down",
            "CONNACK's code says why, and `mqttscope explain CODE` what to do. The usual causes are credentials, \
             access rules and the client id."),
        End::Takeover => ("another connection took the client id",
            "A broker keeps one connection for each id. Once is normal for a device that replaces its own dead \
             socket. If it repeats, two devices or processes share the id."),
        End::KeepAliveTimeout => ("the broker gave up on a silent client",
            "Nothing came for one and a half keep-alive periods. If the client's TCP still answered, its program \
             was blocked or sends no PINGREQ. If not, the device or its link was gone, or a NAT forgot it."),
        End::ProtocolError => ("one side hung up over a malformed or forbidden packet",
            "`mqttscope check` names the packet, the bytes at fault and the fix."),
        End::ServerDisconnect => ("the broker sent DISCONNECT",
            "Its reason code says why, such as a shutdown, a quota or an administrator. \
             `mqttscope explain CODE` tells more."),
        End::ClientClosed => ("the client sent FIN or RST, with no MQTT reason",
            "Its program ended or crashed, or its library gave up waiting for an answer. The broker publishes \
             the will. Look at what came just before, and in the device's log."),
        End::ServerClosed => ("the broker sent FIN or RST, with no MQTT reason",
            "Before MQTT 5 this is a broker's only way to object, as to a forbidden topic or a packet that is too \
             large. A restart or a load balancer looks the same. Look at what came just before, and in its log."),
        End::LinkLost => ("a side's TCP stopped answering",
            "What was sent to it was never acknowledged. It lost power or signal, or the path forgot the connection."),
        End::ResetInTransit => ("something between the two ends reset the connection",
            "Look at the firewalls, NATs and load balancers on the path, and at their idle timeouts."),
        End::ConnectionFailed => ("TCP never came up",
            "Check the address, the port, the firewall, and that the broker listens. A port probe looks the same."),
        End::Open => ("still up when the capture ended",
            "The capture shows no end. An idle connection whose path has died looks the same until a side sends."),
    }
}
