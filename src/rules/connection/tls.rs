//! TLS that fails, or that cannot be read.

use super::certificates::{self, CERTIFICATE_EXPIRED, EXPIRED, chain_of};
use crate::connection::{InferredRecord, Likely, Losses};
use crate::fleet::{End, Ending, PROMPT};
use crate::model::{ClientAuth, Elapsed, Handshake, Notice, NoticeKind, Side};
use crate::rules::context::Context;
use crate::rules::detector::ConnectionRule;

rule! {
    ALERT {
        name: "tls-alert",
        family: Transport,
        summary: "TLS fails with an alert",
        meaning: "One side rejected the other's certificate, version, ciphers or records, and said so. TLS 1.3 \
            encrypts most alerts, and one that comes in place of the handshake's next step is then inferred from its size.",
        remedy: "For a certificate, check the CA, the host name and the device's clock.",
        explains: &["reconnect-loop", "connect-dropped"],
    }
    TLS_ALERT: [],
}

rule! {
    ABANDONED {
        name: "tls-abandoned",
        family: Transport,
        summary: "A side hangs up in the TLS handshake, with no alert",
        meaning: "It had received its peer's part of the handshake, and closed in place of answering. Many small TLS \
            stacks do that when they reject a certificate or run out of memory. Node.js and others finish the \
            handshake first, and leave before CONNECT.",
        thresholds: sentences![
            "The hang-up comes within {PROMPT}, less the time that lost segments have cost.",
            "After the handshake it takes {ATTEMPTS} attempts, in a file that holds nothing but such connections.",
        ],
        remedy: "Read that side's TLS error. Check its CA, its clock, the host name, and the memory for its buffers.",
        explains: &["reconnect-loop"],
    }
    pub TLS_ABANDONED: [],
}

rule! {
    UNREADABLE {
        name: "tls-unreadable",
        family: Capture,
        severity: Note,
        summary: "TLS records cannot be opened",
        meaning: "There is no key for the connection, the key is wrong, or the capture lacks what decryption needs. \
            Packets and the end of the connection are then inferred from sizes and timing.",
        remedy: "Have the client or broker write a key log, capture from before the handshake, and pass `--keylog \
            FILE`.",
    }
    TLS_KEY_MISSING: [],
    TLS_KEY_WRONG: [],
    TLS_UNREADABLE: [],
}

/// So many finished handshakes that lead to nothing are a device that keeps trying.
pub const ATTEMPTS: u64 = 3;
/// From `bad_certificate` to `certificate_unknown`, and `unknown_ca`.
const ABOUT_CERTIFICATE: [u8; 6] = [42, 43, 44, 45, 46, 48];
/// The alerts that say no more than that a certificate is bad.
const VAGUE: [u8; 2] = [42, 46];
const CLIENT_CERTIFICATE: &str =
    "Give the client a certificate that is in date, from a CA that the broker trusts.";
/// The record of an encrypted alert in TLS 1.3.
const ALERT_LEN: i32 = 24;

#[derive(Default)]
pub struct Tls;

impl ConnectionRule for Tls {
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        let check = match notice.kind {
            NoticeKind::TlsAlert if answers_hangup(notice, cx) => return,
            NoticeKind::TlsAlert if !cx.has_raised(&TLS_ALERT, None) => return alert(notice, cx),
            NoticeKind::TlsKeyMissing => &TLS_KEY_MISSING,
            NoticeKind::TlsKeyWrong => &TLS_KEY_WRONG,
            NoticeKind::TlsUnreadable => &TLS_UNREADABLE,
            _ => return,
        };
        if !cx.has_raised(check, None) {
            cx.raise(check, None, notice.origin, &notice.text);
        }
    }

    fn record(&mut self, record: &InferredRecord, cx: &mut Context<'_>) {
        if record.likely == Likely::Alert
            && cx.evidence.is_unbroken()
            && !cx.has_raised(&TLS_ALERT, None)
        {
            encrypted_alert(record, cx);
        }
    }

    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {
        if matches!(ending.end, End::ClientClosed | End::ServerClosed)
            && !cx.has_raised(&TLS_ALERT, None)
        {
            abandoned(cx);
        }
    }
}

/// OpenSSL complains of a handshake that its peer has broken off.
fn answers_hangup(alert: &Notice, cx: &Context<'_>) -> bool {
    cx.session.tls().is_some_and(|it| it.handshake == Handshake::Answered)
        && cx
            .evidence
            .link
            .hangup
            .is_some_and(|it| it.by != alert.sender && alert.origin.heard - it.origin.sent > 0)
}

fn alert(notice: &Notice, cx: &mut Context<'_>) {
    let (Some(tls), Some(code)) = (cx.session.tls(), notice.alert) else { return };
    let (sender, owner) = (notice.sender, notice.sender.peer());
    let certificate = chain_of(tls, owner).first().filter(|_| ABOUT_CERTIFICATE.contains(&code));
    let is_outdated = cx.has_raised(&CERTIFICATE_EXPIRED, Some(owner));
    let is_about_client = sender == Side::Server
        && (certificate.is_some() || tls.client_auth == Some(ClientAuth::Empty));
    let finding = cx.raise(&TLS_ALERT, None, notice.origin, &notice.text);
    finding.advice = is_about_client.then(|| CLIENT_CERTIFICATE.to_owned());
    finding.code = Some(code);
    finding
        .variant(sender.name())
        .fact("alert", code)
        .fact("sent_by", sender.name())
        .details(certificate.map(|it| format!("The {}'s certificate is {it}.", owner.noun())));
    if is_outdated && (code == EXPIRED || VAGUE.contains(&code)) {
        finding.explain(Some(certificates::RULE.name));
    } else if code == EXPIRED && certificate.is_some() {
        finding.detail(format!(
            "It is valid at the capture's time, so the {}'s clock is probably wrong.",
            sender.noun()
        ));
    } else if let Some(name) =
        tls.server_name.as_ref().filter(|_| sender == Side::Client && VAGUE.contains(&code))
    {
        finding.detail(format!("The client asked for the name {name}."));
    }
}

/// An alert that comes before the handshake is accepted is no goodbye.
fn encrypted_alert(record: &InferredRecord, cx: &mut Context<'_>) -> Option<()> {
    let (tls, inference) = (cx.session.tls()?, cx.connection.inference.as_ref()?);
    let is_first_word = inference.latest[Side::Server].is_none()
        && !inference.has_ticket
        && inference.alerts[record.sender.peer()].is_none();
    // Before TLS 1.3 the handshake's own alerts are in the clear.
    if tls.version != Some("1.3") || !is_first_word {
        return None;
    }
    let (variant, why) = match (record.sender, tls.handshake, tls.client_auth) {
        (Side::Client, Handshake::Answered, None) => {
            ("broker's certificate", "rejects the broker's certificate")
        }
        (Side::Server, _, Some(ClientAuth::Empty)) => {
            ("no certificate", "wants a client certificate, and got none")
        }
        (Side::Server, _, Some(ClientAuth::Sent)) => {
            ("client's certificate", "rejects the client's certificate")
        }
        _ => return None,
    };
    let message = format!(
        "the {} ended the TLS handshake with an encrypted alert: it probably {why}",
        record.sender.noun()
    );
    let advice = if record.sender == Side::Server { CLIENT_CERTIFICATE } else { ALERT.remedy };
    cx.raise(&TLS_ALERT, None, record.origin, message)
        .advise(advice)
        .inferred(true)
        .variant(variant)
        .fact("sent_by", record.sender.name());
    Some(())
}

fn abandoned(cx: &mut Context<'_>) -> Option<()> {
    let (tls, evidence) =
        (cx.session.tls().filter(|it| it.handshake == Handshake::Answered)?, cx.evidence);
    let hangup = evidence
        .link
        .hangup
        .filter(|it| evidence.is_unbroken() && evidence.lacks_nothing_from_sender(it))?;
    let (side, peer) = (hangup.by, &evidence.link.ends[hangup.by.peer()]);
    // A peer may answer the hang-up with an alert. Its part of the handshake then ended two round trips in.
    let (spoke, alert_len) = match peer.last_data > hangup.origin.time {
        true => (cx.session.started + evidence.link.round_trip()?.percent(200), ALERT_LEN),
        false => (peer.last_data, 0),
    };
    let delay = (hangup.origin.time - spoke).max(Elapsed::ZERO);
    // A handshake that losses have held up may have run out of time.
    let held_up = Losses::default().plus(evidence.link).delay;
    if peer.sent? - hangup.origin.heard > alert_len || delay + held_up >= PROMPT {
        return None;
    }
    let (variant, why) = match (side, tls.client_auth) {
        (Side::Server, Some(ClientAuth::Empty)) => {
            ("no certificate", "wants a client certificate, and got none")
        }
        (Side::Client, Some(ClientAuth::Wanted)) => {
            ("wanted", "rejects the broker's certificate, or has none of its own to send")
        }
        (Side::Client, _) => ("broker's certificate", "rejects the broker's certificate"),
        (Side::Server, Some(ClientAuth::Sent)) => {
            ("client's certificate", "rejects the client's certificate")
        }
        (Side::Server, _) => return None,
    };
    let owner = side.peer();
    let is_outdated = cx.has_raised(&CERTIFICATE_EXPIRED, Some(owner));
    let message = format!(
        "the {} hung up in the TLS handshake, with no alert: it probably {why}",
        side.noun()
    );
    cx.raise(&TLS_ABANDONED, None, hangup.origin, message)
        .inferred(true)
        .variant(variant)
        .explain(is_outdated.then_some(certificates::RULE.name))
        .details(
            chain_of(tls, owner)
                .first()
                .map(|it| format!("The {}'s certificate is {it}.", owner.noun())),
        )
        .fact("closed_by", side.name())
        .fact("delay_ms", delay);
    Some(())
}
