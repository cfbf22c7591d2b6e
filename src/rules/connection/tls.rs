//! TLS that fails, or that cannot be read.

use crate::model::{Notice, NoticeKind};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    ALERT {
        name: "tls-alert",
        family: Transport,
        summary: "TLS fails with an alert",
        meaning: "One side rejected the other's certificate, version, ciphers or records, and said so.",
        remedy: "For a certificate, check the CA, the host name and the device's clock.",
        explains: &["reconnect-loop"],
    }
    TLS_ALERT: [],
}

rule! {
    UNREADABLE {
        name: "tls-unreadable",
        family: Capture,
        severity: Note,
        summary: "TLS records cannot be opened",
        meaning: "There is no key for the connection, the key is wrong, or the capture lacks what decryption needs. \
            Bytes, timing and the end of the connection are still reported.",
        remedy: "Have the client or broker write a key log, capture from before the handshake, and pass `--keylog \
            FILE`.",
    }
    TLS_KEY_MISSING: [],
    TLS_KEY_WRONG: [],
    TLS_UNREADABLE: [],
}

#[derive(Default)]
pub struct Tls;

impl ConnectionRule for Tls {
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        let check = match notice.kind {
            NoticeKind::TlsAlert => &TLS_ALERT,
            NoticeKind::TlsKeyMissing => &TLS_KEY_MISSING,
            NoticeKind::TlsKeyWrong => &TLS_KEY_WRONG,
            NoticeKind::TlsUnreadable => &TLS_UNREADABLE,
            _ => return,
        };
        if !cx.has_raised(check, None) {
            cx.raise(check, None, notice.origin, &notice.text).code = notice.alert;
        }
    }
}
