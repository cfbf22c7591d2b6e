//! A CONNECT or SUBSCRIBE that asks for something impossible.

rule! {
    INVALID_CONNECT {
        name: "invalid-connect",
        family: Packet,
        severity: Error,
        summary: "CONNECT contradicts itself or the specification",
        meaning: "The protocol name or level is unknown, or the reserved flag is set. Or one field lacks another \
            that it depends on: a will's QoS needs a will, and a kept session needs a client id.",
        remedy: "Send `MQTT` with level 4 or 5, and derive the flags from the fields that are really written.",
    }
    pub WRONG_PROTOCOL_NAME: [cite("3.1.2-1", "3.1.2-1")],
    pub UNKNOWN_LEVEL: [cite("3.1.2-2", "3.1.2-2")],
    pub RESERVED_CONNECT_FLAG: [cite("3.1.2-3", "3.1.2-3")],
    pub WILL_QOS_WITHOUT_WILL: [cite("3.1.2-13 3.1.2-11", "3.1.2-11")],
    pub WILL_RETAIN_WITHOUT_WILL: [cite("3.1.2-15 3.1.2-11", "3.1.2-13")],
    pub PASSWORD_WITHOUT_USER: [cite("3.1.2-22", "")],
    pub EMPTY_CLIENT_ID: [cite("3.1.3-7", "")],
    pub LONG_CLIENT_ID: [],
}

rule! {
    INVALID_SUBSCRIPTION {
        name: "invalid-subscription",
        family: Packet,
        severity: Error,
        summary: "SUBSCRIBE or UNSUBSCRIBE asks for something impossible",
        meaning: "It lists no filter, or its options set reserved bits, retain handling 3, or No Local on a shared \
            filter.",
        remedy: "List at least one filter, and follow each with one byte of options that is zero apart from what is \
            asked.",
    }
    pub NO_FILTERS: [cite("3.8.3-3", "3.8.3-2").of(Subscribe), cite("3.10.3-2", "3.10.3-2").of(Unsubscribe)],
    pub RESERVED_OPTION_BITS: [cite("3-8.3-4", "3.8.3-5")],
    pub RETAIN_HANDLING_THREE: [cite("", "§3.8.3.1")],
    pub NO_LOCAL_ON_SHARE: [cite("", "3.8.3-4")],
}
