//! Fields that are left out, or written where this version and QoS have none.

rule! {
    MISSING_ID {
        name: "missing-packet-id",
        family: Cause,
        severity: Error,
        summary: "The packet identifier is left out",
        meaning: "PUBLISH at QoS 1 or 2, SUBSCRIBE and UNSUBSCRIBE carry a two-byte identifier. A PUBLISH without one \
            often stays legal: the receiver takes two bytes of payload for the identifier, acknowledges them, and \
            forwards the rest. That is a warning, given when those bytes complete the payload and no counter explains \
            them.",
        remedy: "Write a non-zero identifier after the topic, and add 2 to Remaining Length.",
    }
    pub MISSING_PACKET_ID: [cite("2.3.1-1", "2.2.1-3").by(Client), cite("2.3.1-1", "2.2.1-4").by(Server)],
}

rule! {
    SURPLUS_ID {
        name: "packet-id-on-qos0",
        family: Cause,
        severity: Error,
        summary: "A packet identifier is written at QoS 0",
        meaning: "At QoS 0 there is no identifier, so subscribers get its two bytes at the start of the payload. That \
            is legal, so it is a warning, given when a counter precedes text in several messages in a row.",
        remedy: "Write the identifier only at QoS 1 and 2.",
    }
    pub PACKET_ID_ON_QOS0: [cite("2.3.1-5", "2.2.1-2")],
}

rule! {
    MISSING_PROPERTIES {
        name: "missing-property-length",
        family: Cause,
        severity: Error,
        summary: "An MQTT 5 packet has the 3.1.1 layout",
        meaning: "In MQTT 5 a property length ends the variable header, even with no properties, and another precedes \
            a will. Without it the receiver reads the next field as properties.",
        remedy: "Write `00` there and add 1 to Remaining Length, or connect with protocol level 4.",
    }
    pub MISSING_PROPERTY_LENGTH: [cite("", "2.2.2-1")],
}

rule! {
    SURPLUS_PROPERTIES {
        name: "unexpected-property-length",
        family: Cause,
        severity: Error,
        summary: "A 3.1.1 packet has the MQTT 5 layout",
        meaning: "MQTT 3.1.1 has no properties. A property length in PUBLISH reaches subscribers as the start of the \
            payload. That is legal, so it is a warning, given when it precedes text in several messages in a row.",
        remedy: "Leave the property length out, or connect with protocol level 5.",
    }
    pub UNEXPECTED_PROPERTY_LENGTH: [],
}
