//! Mistakes in the code that writes to the socket: bytes dropped, mixed, added, or of another protocol.

use crate::limits::transport::ANSWER_WAIT;
use crate::model::Side;
use crate::mqtt::{Cause, Diagnosis, Mistake, PLAIN_PORT};
use crate::rules::connection::websocket::TEXT_FRAME;
use crate::rules::context::Context;

rule! {
    SHORT {
        name: "short-write",
        family: Cause,
        severity: Error,
        summary: "The rest of a packet was dropped, and another begun",
        meaning: "TCP shows no gap, so the bytes never left the sender. The receiver fills the packet up with the ones \
            that follow, and loses them.",
        remedy: "`send` and `write` may take fewer bytes than they are given: loop until all are taken, and reconnect \
            if that fails. Check the size of a modem's or library's buffer, and do not measure binary data with \
            `strlen`.",
        explains: &["keep-alive-exceeded"],
    }
    pub SHORT_WRITE: [],
}

rule! {
    INTERLEAVED {
        name: "interleaved-write",
        family: Cause,
        severity: Error,
        summary: "One packet was written into the middle of another",
        meaning: "Two threads, tasks or interrupts share the socket, and one packet takes several writes. Most often \
            the intruder is the keep-alive timer's PINGREQ.",
        remedy: "Hold a lock for the whole packet, or give the socket to one writer with a queue.",
    }
    pub INTERLEAVED_WRITE: [],
}

rule! {
    STRAY {
        name: "stray-bytes",
        family: Cause,
        severity: Error,
        summary: "Foreign bytes lie between packets",
        meaning: "The receiver reads them as the start of a packet. Line endings from `println`, a string's closing \
            NUL, modem commands and debug output are the usual ones.",
        remedy: "Write exactly the packet's bytes, with a call that takes a length. Keep logs and AT commands off the \
            data channel.",
    }
    pub STRAY_BYTES: [],
}

rule! {
    UNFINISHED_PACKET {
        name: "unfinished-packet",
        family: Cause,
        summary: "The sender stopped inside a packet for good",
        meaning: "The sender ended a write inside a packet, and then closed the connection or stayed silent. The \
            receiver waits for the rest, and acts on none of it. A crash or a dead link looks the same.",
        remedy: "Check that every byte is written and flushed, and that Remaining Length is not too large.",
        explains: &["keep-alive-exceeded"],
    }
    pub UNFINISHED: [],
}

rule! {
    OTHER_PROTOCOL {
        name: "wrong-protocol",
        family: Cause,
        severity: Error,
        summary: "One side does not speak plain MQTT",
        meaning: "TLS, HTTP or hexadecimal text was sent where the other side expects the bytes of MQTT.",
        remedy: "Use the listener that matches: usually 1883 for plain MQTT, 8883 for TLS and a port of its own for \
            WebSocket. Send bytes, not their hex digits: check a modem's data mode.",
    }
    pub WRONG_PROTOCOL: [],
}

/// Whether wrong bytes are no further fault of their sender.
pub fn is_excused(sender: Side, diagnosis: &Diagnosis, cx: &Context<'_>) -> bool {
    let on_either_side =
        |check| Side::BOTH.into_iter().any(|side| cx.has_raised(check, Some(side)));
    // A listener's answer to another protocol is no fault.
    on_either_side(&WRONG_PROTOCOL)
        || match diagnosis.cause {
            // A live stall is reported before it is final.
            Cause::Mistake(Mistake::Unfinished) => on_either_side(&UNFINISHED),
            // What a text frame holds is foreign for that one reason.
            Cause::Mistake(Mistake::StrayBytes) => cx.has_raised(&TEXT_FRAME, Some(sender)),
            Cause::Mistake(Mistake::WrongProtocol) => {
                sender == Side::Client && may_suit_listener(diagnosis, cx)
            }
            _ => false,
        }
}

/// Whether this is a TLS hello or an upgrade that the capture ended on, before the listener could answer it.
fn may_suit_listener(diagnosis: &Diagnosis, cx: &Context<'_>) -> bool {
    let (link, sent) = (cx.evidence.link, diagnosis.origin.time);
    // Only MQTT's own port says that the listener is a plain one.
    cx.session.server.port() != PLAIN_PORT
        && matches!(diagnosis.excerpt.sent.bytes[..], [0x16, ..] | [b'G', b'E', b'T', ..])
        && link.hangup.is_none()
        // Session tickets come at about this time, and are no answer.
        && (cx.session.tls().is_some() || link.ends[Side::Server].last_data < sent)
        && cx.evidence.now - sent < ANSWER_WAIT
}
