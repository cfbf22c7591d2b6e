//! Every rule: its name, its severity, and what `explain` teaches.

use super::Severity;

/// The groups of rules, from the most specific to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    /// The sender's mistake, in place of the errors that follow from it.
    Cause,
    /// One packet breaks the specification.
    Packet,
    /// Packets break it by their order, or against what was agreed.
    Conversation,
    /// Why connections drop and messages go missing.
    Story,
    /// The layers around MQTT.
    Transport,
    /// What the capture or the analysis lacks.
    Capture,
}

impl Family {
    /// The heading over its rules.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Cause => "The sender's mistake",
            Self::Packet => "A forbidden packet",
            Self::Conversation => "A broken conversation",
            Self::Story => "Drops and lost messages",
            Self::Transport => "TLS and WebSocket",
            Self::Capture => "The capture itself",
        }
    }
}

struct Entry {
    name: &'static str,
    family: Family,
    severity: Severity,
    summary: &'static str,
    meaning: &'static str,
    remedy: &'static str,
}

macro_rules! catalogue {
    ($($family:ident { $($rule:ident $name:literal $severity:ident $summary:literal $meaning:literal $remedy:literal)* })*) => {
        /// A named kind of finding.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule { $($(#[doc = $summary] $rule,)*)* }

        impl Rule {
            /// Every rule, family by family.
            pub const ALL: &[Self] = &[$($(Self::$rule,)*)*];

            const fn entry(self) -> &'static Entry {
                match self {
                    $($(Self::$rule => &Entry {
                        name: $name,
                        family: Family::$family,
                        severity: Severity::$severity,
                        summary: $summary,
                        meaning: $meaning,
                        remedy: $remedy,
                    },)*)*
                }
            }
        }
    };
}

impl Rule {
    /// The name in every output, such as `reserved-flags`.
    pub const fn name(self) -> &'static str {
        self.entry().name
    }

    /// Its group.
    pub const fn family(self) -> Family {
        self.entry().family
    }

    /// The most that it can be. A finding is less where an innocent explanation survives.
    pub const fn severity(self) -> Severity {
        self.entry().severity
    }

    /// One line.
    pub const fn summary(self) -> &'static str {
        self.entry().summary
    }

    /// What it means, and on what evidence it is reported.
    pub const fn meaning(self) -> &'static str {
        self.entry().meaning
    }

    /// What to do about it.
    pub const fn remedy(self) -> &'static str {
        self.entry().remedy
    }
}

catalogue! {
    Cause {
        RemainingLengthEncoding "remaining-length-encoding" Error
        "Remaining Length is written as a plain integer"
        "Remaining Length holds seven bits in each byte, lowest first, and the top bit says that another byte \
         follows. A plain byte works up to 127 and fails above it. A 16-bit integer never works."
        "Write `length % 128`, with 0x80 added if `length / 128` is not zero, and repeat with `length / 128`. \
         321 is `c1 02`."

        RemainingLengthIncludesHeader "remaining-length-includes-header" Error
        "Remaining Length counts the fixed header"
        "Remaining Length counts only the bytes after itself. When it counts the whole packet, the receiver waits \
         for bytes that never come, or takes them from the next packet."
        "Leave out the first byte and the length bytes."

        RemainingLengthMismatch "remaining-length-mismatch" Error
        "Remaining Length does not match the packet"
        "The packet really ends earlier or later than its header says. The receiver cuts it short or swallows the \
         start of the next, and then complains about a packet that was never sent."
        "Build the variable header and the payload first, and measure them. Count each string's two length bytes, \
         the packet identifier and the property length."

        LengthInCharacters "length-in-characters" Error
        "A length counts characters, not bytes"
        "Every length in MQTT counts bytes of UTF-8. `é` is two bytes and `€` is three, so a count of characters \
         works until the first text that is not ASCII."
        "Encode the text as UTF-8, then measure the result."

        StringLengthMismatch "string-length-mismatch" Error
        "A string's length is wrong"
        "A string is two bytes of length, high byte first, and then exactly that many bytes with no terminator. \
         A wrong length shifts every later field."
        "Write the high byte first, and count neither the length bytes nor a closing NUL."

        MissingPacketId "missing-packet-id" Error
        "The packet identifier is left out"
        "PUBLISH at QoS 1 or 2, SUBSCRIBE and UNSUBSCRIBE carry a two-byte identifier. A PUBLISH without one often \
         stays legal: the receiver takes two bytes of payload for the identifier, acknowledges them, and forwards \
         the rest. That is a warning, given when those bytes complete the payload and no counter explains them."
        "Write a non-zero identifier after the topic, and add 2 to Remaining Length."

        PacketIdOnQos0 "packet-id-on-qos0" Error
        "A packet identifier is written at QoS 0"
        "At QoS 0 there is no identifier, so subscribers get its two bytes at the start of the payload. That is \
         legal, so it is a warning, given when a counter precedes text in several messages in a row."
        "Write the identifier only at QoS 1 and 2."

        ReservedFlags "reserved-flags" Error
        "The fixed header's reserved flags are wrong"
        "The lower half of the first byte is fixed for every type but PUBLISH: 0010 for SUBSCRIBE, UNSUBSCRIBE and \
         PUBREL, and 0000 for the rest. A receiver must hang up on anything else."
        "Send `82` for SUBSCRIBE, `a2` for UNSUBSCRIBE and `62` for PUBREL."

        MissingPropertyLength "missing-property-length" Error
        "An MQTT 5 packet has the 3.1.1 layout"
        "In MQTT 5 a property length ends the variable header, even with no properties, and another precedes a \
         will. Without it the receiver reads the next field as properties."
        "Write `00` there and add 1 to Remaining Length, or connect with protocol level 4."

        UnexpectedPropertyLength "unexpected-property-length" Error
        "A 3.1.1 packet has the MQTT 5 layout"
        "MQTT 3.1.1 has no properties. A property length in PUBLISH reaches subscribers as the start of the \
         payload. That is legal, so it is a warning, given when it precedes text in several messages in a row."
        "Leave the property length out, or connect with protocol level 5."

        ShortWrite "short-write" Error
        "The rest of a packet was dropped, and another begun"
        "TCP shows no gap, so the bytes never left the sender. The receiver fills the packet up with the ones that \
         follow, and loses them."
        "`send` and `write` may take fewer bytes than they are given: loop until all are taken, and reconnect if \
         that fails. Check the size of a modem's or library's buffer, and do not measure binary data with `strlen`."

        InterleavedWrite "interleaved-write" Error
        "One packet was written into the middle of another"
        "Two threads, tasks or interrupts share the socket, and one packet takes several writes. Most often the \
         intruder is the keep-alive timer's PINGREQ."
        "Hold a lock for the whole packet, or give the socket to one writer with a queue."

        StrayBytes "stray-bytes" Error
        "Foreign bytes lie between packets"
        "The receiver reads them as the start of a packet. Line endings from `println`, a string's closing NUL, \
         modem commands and debug output are the usual ones."
        "Write exactly the packet's bytes, with a call that takes a length. Keep logs and AT commands off the \
         data channel."

        UnfinishedPacket "unfinished-packet" Warning
        "The sender stopped inside a packet for good"
        "The sender ended a write inside a packet, and then closed the connection or stayed silent. The receiver \
         waits for the rest, and acts on none of it. A crash or a dead link looks the same."
        "Check that every byte is written and flushed, and that Remaining Length is not too large."

        WrongProtocol "wrong-protocol" Error
        "One side does not speak plain MQTT"
        "TLS, HTTP or hexadecimal text was sent where the other side expects the bytes of MQTT."
        "Use the listener that matches: usually 1883 for plain MQTT, 8883 for TLS and a port of its own for \
         WebSocket. Send bytes, not their hex digits: check a modem's data mode."
    }
    Packet {
        MalformedPacket "malformed-packet" Error
        "A packet's fields do not fit it"
        "A field is missing or runs past the end, bytes are left over, or the type is reserved, and no single \
         known mistake explains it. The finding names the first field that fails."
        "Take the packet apart with `timeline --hex` or `decode`, and compare each field with what was meant."

        PaddedLength "padded-length" Error
        "A variable-length integer is longer than it need be"
        "MQTT 5 demands the shortest form. In 3.1.1 it is a warning, because some brokers reject it too."
        "Stop writing length bytes when the rest of the value is zero."

        InvalidString "invalid-string" Error
        "A string is not valid text"
        "Strings are UTF-8, with no NUL and no surrogates. Control characters and noncharacters are a warning: a \
         receiver may hang up on them, and Mosquitto does."
        "Convert from the local encoding to UTF-8, and trim terminators and line endings."

        InvalidTopic "invalid-topic" Error
        "A topic or filter breaks the syntax"
        "A topic is not empty and has no wildcard. In a filter, `+` is a whole level and `#` is the whole last \
         level. A shared filter is `$share/GROUP/FILTER`."
        "Publish to one concrete topic. Check values that are pasted into topics for `+` and `#`."

        InvalidSubscription "invalid-subscription" Error
        "SUBSCRIBE or UNSUBSCRIBE asks for something impossible"
        "It lists no filter, or its options set reserved bits, retain handling 3, or No Local on a shared filter."
        "List at least one filter, and follow each with one byte of options that is zero apart from what is asked."

        InvalidQos "invalid-qos" Error
        "QoS is 3, or DUP is set at QoS 0"
        "QoS is 0, 1 or 2. In PUBLISH it takes bits 2 and 1 of the first byte, so a missing shift sets RETAIN or \
         both QoS bits."
        "Build the first byte as `0x30 | dup << 3 | qos << 1 | retain`."

        PacketIdZero "packet-id-zero" Error
        "The packet identifier is 0"
        "Identifiers run from 1 to 65,535. A counter that starts at 0 fails at once, and one that wraps fails \
         after 65,535 messages."
        "Start at 1, and skip 0 when the counter wraps."

        InvalidConnect "invalid-connect" Error
        "CONNECT contradicts itself or the specification"
        "The protocol name or level is unknown, the reserved flag is set, will or password flags lack what they \
         depend on, or an empty client id asks to keep a session."
        "Send `MQTT` with level 4 or 5, and derive the flags from the fields that are really written."

        InvalidConnack "invalid-connack" Error
        "CONNACK does not fit itself or its CONNECT"
        "It sets reserved flags, claims a session that cannot exist, accepts what it must refuse, or lacks or \
         adds a property against the client's request."
        "Report it to the broker's maker, with the CONNECT that provoked it."

        InvalidProperty "invalid-property" Error
        "A property is unknown, misplaced, repeated or out of range"
        "Each MQTT 5 property belongs to certain packet types, and has a range. Only User Property, and \
         Subscription Identifier in a broker's PUBLISH, may repeat."
        "Keep a separate list of properties for each packet, and leave out those that have no value."

        InvalidReasonCode "invalid-reason-code" Error
        "A code is not allowed in this packet, or from this side"
        "Each packet type has its own list of codes, and the lists of 3.1.1 and 5 differ. Nor may DISCONNECT reject \
         a topic alias that its sender allowed."
        "Pick from the list for this packet and version. In MQTT 5, 0x80 fits any failure but AUTH's and PUBREL's."

        InvalidPayload "invalid-payload" Error
        "A payload is declared to be UTF-8, and is not"
        "Payload Format Indicator 1 promises text, and a receiver may check it."
        "Leave the indicator out for binary payloads."

        WrongSender "wrong-sender" Error
        "A packet comes from the wrong side"
        "Only clients send CONNECT, SUBSCRIBE, UNSUBSCRIBE and PINGREQ, and only brokers answer them. Before \
         MQTT 5, only clients send DISCONNECT."
        "Check the type's number, and that a modem or proxy does not echo what it receives."
    }
    Conversation {
        UnexpectedPacket "unexpected-packet" Error
        "A packet comes at the wrong point"
        "A conversation opens with one CONNECT and one CONNACK, and nothing follows a side's own DISCONNECT or \
         a refusal. An MQTT 5 client that asked for a clean start must hang up if it is told of a session."
        "Open a new TCP connection for each CONNECT, and empty the send queue of the old one first."

        PacketIdInUse "packet-id-in-use" Error
        "A packet identifier is reused before it is free"
        "An identifier belongs to its request until the last acknowledgement. At QoS 2 the receiver takes a second \
         message under it for a duplicate, and drops it."
        "Draw the identifiers of PUBLISH, SUBSCRIBE and UNSUBSCRIBE from one counter."

        InvalidRetry "invalid-retry" Error
        "A message is sent again against the rules"
        "A repeated PUBLISH has DUP set, keeps its order, and never follows its own PUBREL or a refusal. MQTT 5 \
         repeats only after a reconnect."
        "Leave retransmission to TCP while the connection lasts, and set DUP only when resending."

        UnexpectedAck "unexpected-ack" Error
        "An acknowledgement does not match a request"
        "Nothing with this identifier is waiting, the type is wrong for the QoS, it overtakes an earlier one, or \
         it has the wrong number of codes. It is judged only where the capture holds the whole conversation."
        "Echo the request's identifier, high byte first: PUBACK for QoS 1, and PUBREC, PUBREL and PUBCOMP for \
         QoS 2, in the order received."

        LimitExceeded "limit-exceeded" Error
        "A side ignores a limit that the other announced"
        "In MQTT 5, CONNECT and CONNACK announce the largest packet, the most messages in flight, the highest \
         topic alias, and which features exist. It is a warning while the sender may not have heard them yet."
        "Read the peer's properties, and apply them to each connection afresh."

        UnknownTopicAlias "unknown-topic-alias" Error
        "A topic alias is used before it is defined"
        "An alias is defined by a PUBLISH that has both topic and alias. It holds in one direction, and ends with \
         the connection, even where the session goes on."
        "Clear the table of aliases on every reconnect, and restore the full topic of queued messages."

        InvalidAuthentication "invalid-authentication" Error
        "Enhanced authentication goes against its rules"
        "AUTH needs an Authentication Method in CONNECT, and every AUTH and the accepting CONNACK repeat that \
         method. Until CONNACK, only AUTH and DISCONNECT may be sent."
        "Name one method throughout, and wait for CONNACK before anything else."

        UnexpectedDelivery "unexpected-delivery" Error
        "A delivery does not fit the client's subscriptions"
        "Its QoS is above the grant, or its RETAIN flag or subscription identifiers are wrong. A topic that \
         matches no filter is a warning, because brokers may subscribe clients on their own."
        "Look for a plug-in, bridge or rewrite rule in the broker, then report it to the broker's maker."

        ViolationIgnored "violation-ignored" Error
        "A forbidden packet is accepted"
        "The receiver of a malformed packet must hang up, and this one answered it or a later one. The sender's bug \
         will show with a stricter peer. In MQTT 5 it is a warning, except for CONNECT."
        "Fix the sender first."

        Unanswered "unanswered" Warning
        "A request gets no answer"
        "The peer's TCP took the request, and 30 seconds passed with no acknowledgement. The specification sets \
         no deadline."
        "Check that the peer's network loop runs, and is not blocked by a callback or a full queue."

        LeftOpen "left-open" Warning
        "A connection stays open when it should close"
        "Whoever sends DISCONNECT or a refusal must close, and a broker must drop a client that is silent for one \
         and a half keep-alive periods."
        "Close the socket after the last packet. Look for a proxy that holds connections open."
    }
    Story {
        KeepAliveExceeded "keep-alive-exceeded" Warning
        "The client stays silent past its keep-alive"
        "The client must send some packet within every keep-alive period. Receiving does not count. The finding \
         says whether the client's TCP still answered, which tells a stuck program from a dead link."
        "Send PINGREQ when nothing else was sent, from a loop that never blocks. A device that sleeps needs a \
         longer keep-alive, or DISCONNECT first."

        ReplyLost "reply-lost" Warning
        "PINGRESP was sent and never got through"
        "The broker answered, and the client's TCP never acknowledged it before the connection was given up."
        "Look at the path towards the client: radio coverage, power saving, a NAT or a firewall."

        IdleDrop "idle-drop" Warning
        "Connections die after the same idle time"
        "Three or more connections failed after about the same silence. A NAT, firewall or load balancer has \
         probably forgotten them."
        "Set the keep-alive below that time, or raise the timeout of the device in between."

        ClientIdConflict "client-id-conflict" Warning
        "Two clients share one client id"
        "A broker keeps one connection for each id, so each CONNECT evicts the other client, which reconnects. \
         The evicted connections were alive, so this is not one device replacing a dead socket."
        "Give every device and process an id of its own, such as one made from a serial number."

        ConnectionReplaced "connection-replaced" Note
        "A client replaced its own earlier connection"
        "The broker still held a connection with this client id, and closed it. That is normal after a reboot or \
         a lost link."
        "Nothing, unless it is frequent: then find out why the device gives up its connections."

        ReconnectLoop "reconnect-loop" Warning
        "A client keeps reconnecting"
        "Five or more connections in a row each ended within a minute, without DISCONNECT. The finding gives \
         their count, period and cost."
        "Fix what ends them, and back off between attempts."

        PoisonMessage "poison-message" Warning
        "The same message ends each connection"
        "The receiver hangs up on a message without acknowledging it, so it is sent again after the reconnect. It \
         is often too large, or on a forbidden topic."
        "Drop the message after a few attempts, or connect once with a clean session. Check the broker's size \
         limit and access rules."

        SubscriptionLost "subscription-lost" Warning
        "A client does not subscribe again after losing its session"
        "It had subscriptions, reconnected, was told that no session is present, and sent no SUBSCRIBE. It looks \
         healthy and receives nothing."
        "Subscribe in the handler for CONNACK, whenever session present is 0."

        Undelivered "undelivered" Warning
        "A message is acknowledged and not forwarded"
        "The subscriber was connected to the same broker with a matching filter, and the capture holds all that \
         was sent to it. A full window, a full queue or an access rule is the usual reason."
        "Make the subscriber acknowledge promptly. Check the broker's queue limits and read permissions."

        TopicNearMiss "topic-near-miss" Warning
        "A topic misses a filter by case or a slash"
        "Topics match byte for byte. `/plant/kw`, `plant/kw/` and `Plant/kw` all miss `plant/kw`."
        "Spell the topic the same way on both sides."

        RequestRefused "request-refused" Warning
        "A connect, subscribe or publish is turned down"
        "The answer carries a failure code, or the broker ends the connection with one. Many clients do not look \
         at it, and carry on."
        "Act on the code that the finding names: most often the credentials or the access rules."

        ConnectionFailed "connection-failed" Warning
        "TCP never came up"
        "A reset in answer to SYN means that nothing listens on the port. Silence means that a firewall drops it, \
         or that the host is away."
        "Check the address and port, and that the broker listens on more than loopback."

        CleartextPassword "cleartext-password" Warning
        "A password crosses the network unencrypted"
        "CONNECT or the WebSocket upgrade carries credentials outside TLS. Anyone on the path, or with this \
         capture, can read them."
        "Use TLS, and change the password if the capture leaves your hands."
    }
    Transport {
        TlsAlert "tls-alert" Warning
        "TLS fails with an alert"
        "One side rejected the other's certificate, version, ciphers or records, and said so."
        "For a certificate, check the CA, the host name and the device's clock."

        WebSocketError "websocket-error" Error
        "The WebSocket layer is wrong for MQTT"
        "MQTT travels in binary frames, under the subprotocol `mqtt`. A refused upgrade and broken framing \
         are warnings, and so is a missing subprotocol in MQTT 3.1."
        "Ask for the subprotocol `mqtt` on the broker's path, often `/mqtt`, and send binary frames."
    }
    Capture {
        TlsUnreadable "tls-unreadable" Note
        "TLS records cannot be opened"
        "There is no key for the connection, the key is wrong, or the capture lacks what decryption needs. Bytes, \
         timing and the end of the connection are still reported."
        "Have the client or broker write a key log, capture from before the handshake, and pass `--keylog FILE`."

        CaptureGap "capture-gap" Note
        "The capture lacks some of a session's bytes"
        "Frames were dropped or cut by the capture, not by the devices. Packets that lay wholly inside a gap are \
         not counted, and checks that depend on them are off for the rest of the session."
        "Capture whole frames (`-s 0`) with a larger buffer (`-B`) and a narrow filter."

        LimitReached "limit-reached" Note
        "The analysis reached one of its limits"
        "Memory is bounded, so past a stated limit something is forgotten or no longer checked. The finding says \
         what."
        "Split the capture, or capture fewer hosts."
    }
}
