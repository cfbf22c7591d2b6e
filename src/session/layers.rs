//! Turns what the lower stages report into findings.

use crate::limits::transport::ANSWER_WAIT;
use crate::model::{Gap, GapCause, Link, Notice, NoticeKind, Side, Time};
use crate::mqtt::{Cause, Diagnosis, Health, Mistake, byte_count};
use crate::rules::{Check, Finding, Severity};

/// Whether the receiver reads the stream differently from its sender after this.
pub fn muddles_stream(diagnosis: &Diagnosis) -> bool {
    match diagnosis.cause {
        Cause::Mistake(Mistake::PacketIdOnQos0 | Mistake::UnexpectedPropertyLength) => {
            diagnosis.proven
        }
        Cause::Mistake(_) => true,
        Cause::Fault(fault) => fault.health(diagnosis.version) == Health::Broken,
    }
}

/// Whether this is about a TLS hello or an upgrade that the capture ended on, before a listener could answer it.
pub fn awaits_answer(diagnosis: &Diagnosis, in_tls: bool, link: &Link, now: Time) -> bool {
    let sent = diagnosis.origin.time;
    diagnosis.cause == Cause::Mistake(Mistake::WrongProtocol)
        && matches!(diagnosis.excerpt.sent.bytes[..], [0x16, ..] | [b'G', b'E', b'T', ..])
        && link.hangup.is_none()
        // Session tickets come at about this time, and are no answer.
        && (in_tls || link.ends[Side::Server].last_data < sent)
        && now - sent < ANSWER_WAIT
}

pub fn of_notice(notice: &Notice) -> Option<Finding> {
    let sender = Some(notice.sender);
    let (check, blamed, most) = match notice.kind {
        NoticeKind::Step | NoticeKind::Goodbye => return None,
        NoticeKind::TlsAlert => (Check::TlsAlert, None, Severity::Warning),
        NoticeKind::TlsKeyMissing => (Check::TlsKeyMissing, None, Severity::Note),
        NoticeKind::TlsKeyWrong => (Check::TlsKeyWrong, None, Severity::Note),
        NoticeKind::TlsUnreadable => (Check::TlsUnreadable, None, Severity::Note),
        NoticeKind::UpgradeRefused => (Check::UpgradeRefused, None, Severity::Warning),
        NoticeKind::SubprotocolMissing => (Check::SubprotocolMissing, sender, Severity::Warning),
        NoticeKind::TextFrame => (Check::TextFrame, sender, Severity::Error),
        NoticeKind::WebSocketBroken => (Check::WebSocketBroken, sender, Severity::Warning),
        NoticeKind::CleartextCredentials => (Check::CleartextPassword, sender, Severity::Warning),
        NoticeKind::LimitReached => (Check::LimitReached, None, Severity::Note),
    };
    Some(Finding::new(check, blamed, notice.origin, notice.text.clone()).at_most(most))
}

/// Whether a hang-up after this is explained by it.
pub const fn is_failure(notice: &Notice) -> bool {
    matches!(
        notice.kind,
        NoticeKind::TlsAlert | NoticeKind::UpgradeRefused | NoticeKind::WebSocketBroken
    )
}

/// Whether no packet, and so no client id, is to be expected after this.
pub const fn ends_hope(notice: &Notice) -> bool {
    use NoticeKind::*;
    matches!(notice.kind, TlsAlert | TlsKeyMissing | TlsKeyWrong | TlsUnreadable | UpgradeRefused)
}

pub fn of_gap(sender: Side, gap: &Gap) -> Option<Finding> {
    let amount = gap.len.map_or("some bytes".to_owned(), |len| byte_count(len as usize));
    let (check, message) = match gap.cause {
        GapCause::Missed => {
            (Check::FramesMissed, format!("the capture missed {amount} from the {}", sender.noun()))
        }
        GapCause::Cut => (
            Check::FramesCut,
            format!("the capture cut {amount} off a frame from the {}", sender.noun()),
        ),
        GapCause::Unreadable => return None,
    };
    Some(
        Finding::new(check, None, gap.origin, message)
            .detail("That is no fault of the devices. Counts in this session may be too low."),
    )
}
