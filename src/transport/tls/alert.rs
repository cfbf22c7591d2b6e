//! Alerts in plain words.

use crate::model::{ClientAuth, Notice, NoticeKind, Origin, Side, Tls};

const WARNING: u8 = 1;
const CLOSE_NOTIFY: u8 = 0;
const HANDSHAKE_FAILURE: u8 = 40;
const USER_CANCELED: u8 = 90;

/// What an alert from `sender` says, on a connection of which `tls` is known.
pub fn describe([level, code]: [u8; 2], sender: Side, origin: Origin, tls: &Tls) -> Notice {
    let (name, meaning) = match ALERTS.iter().find(|(known, ..)| *known == code) {
        Some(&(_, name, meaning)) => (name.to_owned(), meaning),
        None => (format!("number {code}"), "it has no standard meaning"),
    };
    let meaning = match code {
        HANDSHAKE_FAILURE
            if sender == Side::Server && tls.client_auth == Some(ClientAuth::Empty) =>
        {
            "it wants a client certificate and got none".to_owned()
        }
        _ => meaning.replace("the peer", &format!("the {}", sender.peer().noun())),
    };
    let (kind, text) = match code {
        CLOSE_NOTIFY | USER_CANCELED => (NoticeKind::Goodbye, format!("TLS {name}: {meaning}")),
        // The connection goes on after a warning, except in TLS 1.3, which ignores the level.
        _ if level == WARNING && tls.version != Some("1.3") => {
            (NoticeKind::Step, format!("TLS warning {name}: {meaning}"))
        }
        _ => (
            NoticeKind::TlsAlert,
            format!("the {} sent TLS alert {name}: {meaning}", sender.noun()),
        ),
    };
    Notice { kind, sender, origin, alert: Some(code), text }
}

/// In each meaning, "it" is the sender of the alert.
const ALERTS: &[(u8, &str, &str)] = &[
    (0, "close_notify", "it has nothing more to send"),
    (10, "unexpected_message", "it got a message that does not belong at this point"),
    (
        20,
        "bad_record_mac",
        "it could not decrypt a record; the keys differ or the bytes were damaged",
    ),
    (21, "decryption_failed", "it could not decrypt a record"),
    (22, "record_overflow", "it got a record longer than it allows"),
    (
        40,
        "handshake_failure",
        "the two share no cipher or group, or a client certificate is required",
    ),
    (41, "no_certificate", "it has no certificate to present"),
    (42, "bad_certificate", "it rejects the peer's certificate, often for its name or signature"),
    (43, "unsupported_certificate", "it cannot use the peer's kind of certificate"),
    (44, "certificate_revoked", "the peer's certificate has been revoked"),
    (
        45,
        "certificate_expired",
        "by its clock, the peer's certificate has expired or is not valid yet",
    ),
    (46, "certificate_unknown", "it rejects the peer's certificate and does not say why"),
    (47, "illegal_parameter", "a field of the handshake is out of range or contradicts another"),
    (48, "unknown_ca", "it does not trust the authority that signed the peer's certificate"),
    (49, "access_denied", "it knows the peer and will not let it in"),
    (50, "decode_error", "it could not parse a message, or the connection ended without a goodbye"),
    (51, "decrypt_error", "a signature or a pre-shared key did not check out"),
    (70, "protocol_version", "the two share no version of TLS"),
    (71, "insufficient_security", "it wants stronger ciphers than were offered"),
    (80, "internal_error", "it failed for a reason of its own, such as a lack of memory"),
    (86, "inappropriate_fallback", "the client retried with an older version than both support"),
    (90, "user_canceled", "it is closing the connection, and has found no fault"),
    (100, "no_renegotiation", "it will not repeat the handshake"),
    (109, "missing_extension", "the peer's hello lacks an extension that it needs"),
    (110, "unsupported_extension", "the peer answered with an extension that was not offered"),
    (112, "unrecognized_name", "it does not serve the name that the client asked for"),
    (113, "bad_certificate_status_response", "it rejects the certificate's OCSP status"),
    (115, "unknown_psk_identity", "it has no pre-shared key for that identity"),
    (116, "certificate_required", "it wants a client certificate and got none"),
    (120, "no_application_protocol", "it speaks none of the protocols offered in ALPN"),
];
