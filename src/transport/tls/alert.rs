//! Alerts in plain words.

use crate::model::NoticeKind;

/// What the body of an alert record says.
pub fn describe(alert: &[u8]) -> (NoticeKind, String) {
    const WARNING: u8 = 1;
    match *alert {
        [_, 0] => (NoticeKind::Goodbye, "TLS close_notify: it has nothing more to send".into()),
        [level, code] => {
            let level = if level == WARNING { "warning" } else { "alert" };
            let text = match ALERTS.iter().find(|(known, ..)| *known == code) {
                Some((_, name, meaning)) => format!("TLS {level} {name}: {meaning}"),
                None => format!("TLS {level} number {code}"),
            };
            (NoticeKind::TlsAlert, text)
        }
        // A goodbye looks the same as a complaint, so this is no ground for a finding.
        _ => (NoticeKind::Step, "an encrypted TLS alert, most often the goodbye".into()),
    }
}

/// Each meaning is about the sender of the alert.
const ALERTS: &[(u8, &str, &str)] = &[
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
    (90, "user_canceled", "it is giving the connection up, with no fault found"),
    (100, "no_renegotiation", "it will not repeat the handshake"),
    (109, "missing_extension", "the peer's hello lacks an extension that it needs"),
    (110, "unsupported_extension", "the peer answered with an extension that was not offered"),
    (112, "unrecognized_name", "it does not serve the name that the client asked for"),
    (113, "bad_certificate_status_response", "it rejects the certificate's OCSP status"),
    (115, "unknown_psk_identity", "it has no pre-shared key for that identity"),
    (116, "certificate_required", "it wants a client certificate and got none"),
    (120, "no_application_protocol", "it speaks none of the protocols offered in ALPN"),
];
