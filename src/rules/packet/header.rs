//! Faults in a packet's type, flags, length and identifier.

rule! {
    FLAGS {
        name: "reserved-flags",
        family: Cause,
        severity: Error,
        summary: "The fixed header's reserved flags are wrong",
        meaning: "The lower half of the first byte is fixed for every type but PUBLISH: 0010 for SUBSCRIBE, \
            UNSUBSCRIBE and PUBREL, and 0000 for the rest. A receiver must hang up on anything else.",
        remedy: "Send `82` for SUBSCRIBE, `a2` for UNSUBSCRIBE and `62` for PUBREL.",
    }
    pub RESERVED_FLAGS: [
        cite("3.6.1-1", "3.6.1-1").of(Pubrel),
        cite("3.8.1-1", "3.8.1-1").of(Subscribe),
        cite("3.10.1-1", "3.10.1-1").of(Unsubscribe),
        cite("3.14.1-1", "3.14.1-1").of(Disconnect),
        cite("", "3.15.1-1").of(Auth),
        cite("2.2.2-1", "2.1.3-1"),
    ],
}

rule! {
    MALFORMED {
        name: "malformed-packet",
        family: Packet,
        severity: Error,
        summary: "A packet's fields do not fit it",
        meaning: "A field is missing or runs past the end, bytes are left over, or the type is reserved, and no single \
            known mistake explains it. The finding names the first field that fails.",
        remedy: "Take the packet apart with `timeline --hex` or `decode`, and compare each field with what was meant.",
    }
    pub RESERVED_TYPE: [cite("§2.2.1", "§2.1.2")],
    pub FIFTH_LENGTH_BYTE: [cite("§2.2.3", "§1.5.5")],
    pub TRUNCATED: [
        cite("3.1.3-3 3.1.3-1", "3.1.3-3 3.1.3-1").at(At::ClientId),
        cite("", "3.1.2-9").at(At::WillPropertyLength),
        cite("3.1.2-9 3.1.3-1", "3.1.2-9 3.1.3-1").at(At::WillTopic),
        cite("3.1.2-9 3.1.3-1", "3.1.2-9 3.1.3-1").at(At::WillPayload),
        cite("3.1.2-19", "3.1.2-17").at(At::UserName),
        cite("3.1.2-21", "3.1.2-19").at(At::Password),
        cite("3.3.2-1", "3.3.2-1").at(At::Topic),
        cite("2.3.1-1", "2.2.1-3").at(At::PacketId).of(Publish).by(Client),
        cite("2.3.1-1", "2.2.1-4").at(At::PacketId).of(Publish).by(Server),
        cite("2.3.1-1", "2.2.1-3").at(At::PacketId).of(Subscribe),
        cite("2.3.1-1", "2.2.1-3").at(At::PacketId).of(Unsubscribe),
        cite("", "2.2.2-1").at(At::PropertyLength),
        cite("3.8.3-1", "3.8.3-1").at(At::Filter).of(Subscribe),
        cite("3.10.3-1", "3.10.3-1").at(At::Filter).of(Unsubscribe),
        cite("3.8.3-3", "3.8.3-2").at(At::Options),
        cite("3.8.4-5", "3.8.4-6").at(At::FilterCode).of(Suback),
        cite("", "3.11.3-1").at(At::FilterCode).of(Unsuback),
        cite("", "1.5.7-1").at(At::Property(Property::User)),
    ],
    pub SURPLUS: [cite("3.1.2-11 3.1.2-18 3.1.2-20", "3.1.2-16 3.1.2-18").of(Connect)],
}

rule! {
    PADDED {
        name: "padded-length",
        family: Packet,
        severity: Error,
        summary: "A variable-length integer is longer than it need be",
        meaning: "MQTT 5 demands the shortest form. In 3.1.1 it is a warning, because some brokers reject it too.",
        remedy: "Stop writing length bytes when the rest of the value is zero.",
    }
    pub PADDED_LENGTH: [cite("", "1.5.5-1")],
}

rule! {
    INVALID_QOS {
        name: "invalid-qos",
        family: Packet,
        severity: Error,
        summary: "QoS is 3, or DUP is set at QoS 0",
        meaning: "QoS is 0, 1 or 2. In PUBLISH it takes bits 2 and 1 of the first byte, so a missing shift sets RETAIN \
            or both QoS bits.",
        remedy: "Build the first byte as `0x30 | dup << 3 | qos << 1 | retain`.",
    }
    pub QOS_THREE: [
        cite("3.3.1-4", "3.3.1-4").of(Publish),
        cite("3.1.2-14", "3.1.2-12").of(Connect),
        cite("3-8.3-4", "§3.8.3.1").of(Subscribe),
    ],
    pub DUP_ON_QOS_ZERO: [cite("3.3.1-2 4.3.1-1", "3.3.1-2 4.3.1-1")],
}

rule! {
    ID_ZERO {
        name: "packet-id-zero",
        family: Packet,
        severity: Error,
        summary: "The packet identifier is 0",
        meaning: "Identifiers run from 1 to 65,535. A counter that starts at 0 fails at once, and one that wraps fails \
            after 65,535 messages.",
        remedy: "Start at 1, and skip 0 when the counter wraps.",
    }
    pub PACKET_ID_ZERO: [
        cite("2.3.1-6", "2.2.1-5").of(Puback),
        cite("2.3.1-6", "2.2.1-5").of(Pubrec),
        cite("2.3.1-6", "2.2.1-5").of(Pubrel),
        cite("4.3.3-2", "2.2.1-5").of(Pubcomp),
        cite("2.3.1-7", "2.2.1-6").of(Suback),
        cite("2.3.1-7", "2.2.1-6").of(Unsuback),
        cite("2.3.1-1", "2.2.1-3").of(Publish).by(Client),
        cite("2.3.1-1", "2.2.1-4").of(Publish).by(Server),
        cite("2.3.1-1", "2.2.1-3").of(Subscribe),
        cite("2.3.1-1", "2.2.1-3").of(Unsubscribe),
    ],
}

rule! {
    OTHER_SIDE {
        name: "wrong-sender",
        family: Packet,
        severity: Error,
        summary: "A packet comes from the wrong side",
        meaning: "Only clients send CONNECT, SUBSCRIBE, UNSUBSCRIBE and PINGREQ, and only brokers answer them. Before \
            MQTT 5, only clients send DISCONNECT.",
        remedy: "Check the type's number, and that a modem or proxy does not echo what it receives.",
    }
    pub WRONG_SENDER: [cite("§2.2.1", "§2.1.2")],
}
