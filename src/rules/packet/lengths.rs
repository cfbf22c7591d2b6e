//! Lengths that are miscounted or written in the wrong form.

rule! {
    ENCODING {
        name: "remaining-length-encoding",
        family: Cause,
        severity: Error,
        summary: "Remaining Length is written as a plain integer",
        meaning: "Remaining Length holds seven bits in each byte, lowest first, and the top bit says that another byte \
            follows. A plain byte works up to 127 and fails above it. A 16-bit integer never works, and \
            loses the top of a longer length. MQTT 5's property length has the same form.",
        remedy: "Write `length % 128`, with 0x80 added if `length / 128` is not zero, and repeat with `length / 128`. \
            321 is `c1 02`.",
    }
    pub LENGTH_ENCODING: [cite("§2.2.3", "§2.1.4")],
}

rule! {
    INCLUDES_HEADER {
        name: "remaining-length-includes-header",
        family: Cause,
        severity: Error,
        summary: "Remaining Length counts the fixed header",
        meaning: "Remaining Length counts only the bytes after itself. When it counts the whole packet, the receiver \
            waits for bytes that never come, or takes them from the next packet.",
        remedy: "Leave out the first byte and the length bytes.",
    }
    pub LENGTH_INCLUDES_HEADER: [cite("§2.2.3", "§2.1.4")],
}

rule! {
    MISMATCH {
        name: "remaining-length-mismatch",
        family: Cause,
        severity: Error,
        summary: "Remaining Length does not match the packet",
        meaning: "The packet really ends earlier or later than its header says. The receiver cuts it short or swallows \
            the start of the next, and then complains about a packet that was never sent.",
        remedy: "Build the variable header and the payload first, and measure them. Count each string's two length \
            bytes, the packet identifier and the property length.",
    }
    pub LENGTH_MISMATCH: [cite("§2.2.3", "§2.1.4")],
}

rule! {
    IN_CHARACTERS {
        name: "length-in-characters",
        family: Cause,
        severity: Error,
        summary: "A length counts characters, not bytes",
        meaning: "Every length in MQTT counts bytes of UTF-8. `é` is two bytes and `€` is three, so a count of \
            characters works until the first text that is not ASCII.",
        remedy: "Encode the text as UTF-8, then measure the result.",
    }
    pub LENGTH_IN_CHARACTERS: [cite("§1.5.3", "§1.5.4")],
}

rule! {
    STRING_MISMATCH {
        name: "string-length-mismatch",
        family: Cause,
        severity: Error,
        summary: "A string's length is wrong",
        meaning: "A string is two bytes of length, high byte first, and then exactly that many bytes with no \
            terminator. A wrong or missing length shifts every later field.",
        remedy: "Write the high byte first, and count neither the length bytes nor a closing NUL.",
    }
    pub STRING_LENGTH: [cite("§1.5.3", "§1.5.4")],
}
