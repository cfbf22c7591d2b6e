//! Strings, topics and text payloads that break their syntax.

rule! {
    INVALID_STRING {
        name: "invalid-string",
        family: Packet,
        severity: Error,
        summary: "A string is not valid text",
        meaning: "Strings are UTF-8, with no NUL and no surrogates. Control characters and noncharacters are a \
            warning: a receiver may hang up on them, and Mosquitto does.",
        remedy: "Convert from the local encoding to UTF-8, and trim terminators and line endings.",
    }
    pub NOT_UTF8: [
        cite("1.5.3-1", "1.5.4-1"),
        cite("3.1.3-4", "3.1.3-4").at(At::ClientId),
        cite("3.1.3-10", "3.1.3-11").at(At::WillTopic),
        cite("3.1.3-11", "3.1.3-12").at(At::UserName),
        cite("3.3.2-1", "3.3.2-1").at(At::Topic),
        cite("3.8.3-1", "3.8.3-1").at(At::Filter).of(Subscribe),
        cite("3.10.3-1", "3.10.3-1").at(At::Filter).of(Unsubscribe),
        cite("", "1.5.7-1").at(At::Property(Property::User)),
        cite("", "1.5.7-1").at(At::WillProperty(Property::User)),
        cite("", "3.3.2-13").at(At::Property(Property::ResponseTopic)),
        cite("", "3.3.2-19").at(At::Property(Property::ContentType)),
    ],
    pub NUL_CHARACTER: [
        cite("1.5.3-2", "1.5.4-2"),
        cite("4.7.3-2", "4.7.3-2").at(At::Topic),
        cite("4.7.3-2", "4.7.3-2").at(At::WillTopic),
        cite("4.7.3-2", "4.7.3-2").at(At::Filter),
    ],
    pub CONTROL_CHARACTER: [cite("§1.5.3", "§1.5.4")],
}

rule! {
    INVALID_TOPIC {
        name: "invalid-topic",
        family: Packet,
        severity: Error,
        summary: "A topic or filter breaks the syntax",
        meaning: "A topic is not empty and has no wildcard. In a filter, `+` is a whole level and `#` is the whole \
            last level. A shared filter is `$share/GROUP/FILTER`.",
        remedy: "Publish to one concrete topic. Check values that are pasted into topics for `+` and `#`.",
    }
    pub EMPTY_TOPIC: [cite("4.7.3-1", "4.7.3-1")],
    pub WILDCARD_IN_TOPIC: [
        cite("3.3.2-2", "3.3.2-2").at(At::Topic),
        cite("", "3.3.2-14").at(At::Property(Property::ResponseTopic)),
        cite("4.7.1-1", "4.7.0-1"),
    ],
    pub MISPLACED_HASH: [cite("4.7.1-2", "4.7.1-1")],
    pub MISPLACED_PLUS: [cite("4.7.1-3", "4.7.1-2")],
    pub EMPTY_SHARE_NAME: [cite("", "4.8.2-1")],
    pub BAD_SHARE: [cite("", "4.8.2-2")],
}

rule! {
    INVALID_PAYLOAD {
        name: "invalid-payload",
        family: Packet,
        severity: Error,
        summary: "A payload is declared to be UTF-8, and is not",
        meaning: "Payload Format Indicator 1 promises text, and a receiver may check it.",
        remedy: "Leave the indicator out for binary payloads.",
    }
    pub PAYLOAD_NOT_UTF8: [cite("", "§3.3.2.3.2")],
}
