//! Certificates that are out of date.

use crate::fleet::Ending;
use crate::model::{Certificate, Notice, NoticeKind, Origin, Side, Time, Tls};
use crate::rules::context::Context;
use crate::rules::definition::Severity;
use crate::rules::detector::ConnectionRule;

rule! {
    RULE {
        name: "certificate-expired",
        family: Transport,
        summary: "A certificate is out of date",
        meaning: "By the capture's clock, a certificate had expired or was not valid yet. TLS 1.2 shows certificates \
            without keys. It is a note where the peer accepted it all the same.",
        remedy: "Renew the certificate. If its dates are right, the clock of the capturing machine is wrong.",
        explains: &["reconnect-loop", "connect-dropped"],
    }
    pub CERTIFICATE_EXPIRED: [],
}

/// The alert `certificate_expired`.
pub const EXPIRED: u8 = 45;

#[derive(Default)]
pub struct Certificates {
    is_judged: bool,
}

impl ConnectionRule for Certificates {
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {
        if notice.kind == NoticeKind::TlsAlert {
            self.judge(notice.alert, notice.origin, cx);
        }
    }

    fn close(&mut self, _: &Ending, cx: &mut Context<'_>) {
        self.judge(None, cx.session.start(), cx);
    }
}

impl Certificates {
    fn judge(&mut self, alert: Option<u8>, at: Origin, cx: &mut Context<'_>) {
        let (session, connection) = (cx.session, cx.connection);
        let Some(tls) = session.tls().filter(|_| !std::mem::replace(&mut self.is_judged, true))
        else {
            return;
        };
        let was_accepted = connection.activity.latest[Side::Server].is_some()
            || connection.inference.as_ref().is_some_and(|it| it.latest[Side::Server].is_some());
        let has_failed = !was_accepted
            && (alert.is_some() || cx.evidence.link.hangup.is_some() && cx.evidence.is_unbroken());
        for owner in Side::BOTH {
            // Chains often carry an expired issuer that no one needs, so one counts only if the peer complains.
            let chain = chain_of(tls, owner).iter().take(if alert == Some(EXPIRED) {
                usize::MAX
            } else {
                1
            });
            let mut outdated = chain.enumerate().filter(|(_, it)| !is_valid(it, session.started));
            let Some((place, certificate)) = outdated.next() else { continue };
            let what = if place == 0 { "certificate" } else { "issuer's certificate" };
            let (variant, state) = match session.started > certificate.not_after {
                true => (
                    "expired",
                    format!(
                        "expired {} before this connection",
                        session.started - certificate.not_after
                    ),
                ),
                false => (
                    "early",
                    format!(
                        "is not valid until {} after this connection",
                        certificate.not_before - session.started
                    ),
                ),
            };
            let finding = cx.raise(
                &CERTIFICATE_EXPIRED,
                Some(owner),
                at,
                format!("the {}'s {what} {state}", owner.noun()),
            );
            finding
                .variant(variant)
                .at_most(if has_failed { Severity::Warning } else { Severity::Note })
                .detail(format!("It is {certificate}."))
                .details(
                    was_accepted
                        .then(|| format!("The {} accepted it all the same.", owner.peer().noun())),
                )
                .fact("subject", &*certificate.subject)
                .fact("issuer", &*certificate.issuer)
                .fact("not_before_ms", certificate.not_before - Time::default())
                .fact("not_after_ms", certificate.not_after - Time::default());
        }
    }
}

pub fn chain_of(tls: &Tls, owner: Side) -> &[Certificate] {
    match owner {
        Side::Client => &tls.client_certificates,
        Side::Server => &tls.server_certificates,
    }
}

fn is_valid(certificate: &Certificate, time: Time) -> bool {
    (certificate.not_before..=certificate.not_after).contains(&time)
}
