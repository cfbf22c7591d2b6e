//! Reads the chain in a Certificate message.

use std::sync::Arc;

use x509_cert::certificate::{CertificateInner, Raw};
use x509_cert::der::Decode;

use super::handshake::Fields;
use crate::limits::transport::CHAIN_CERTIFICATES;
use crate::model::{Certificate, ClientAuth, Elapsed, NoticeKind, Origin, Side, Time};
use crate::transport::outlet::Outlet;
use crate::transport::text::quote;

/// Takes the body of the Certificate message that `side` sent.
pub fn report(side: Side, body: Vec<u8>, tls13: bool, origin: Origin, out: &mut Outlet<'_>) {
    let is_empty = entries(&body, tls13).next().is_none();
    let latest = &mut out.context.latest_certificates[side];
    if latest.0 != body {
        let chain = entries(&body, tls13).take(CHAIN_CERTIFICATES).map_while(parse).collect();
        *latest = (body, chain);
    }
    let chain = Arc::clone(&latest.1);
    let text = match chain.first() {
        Some(certificate) => format!("TLS certificate: {certificate}"),
        None if is_empty => "TLS certificate: it has none".into(),
        None => "TLS certificate, in a form that is not X.509".into(),
    };
    out.describe_tls(|tls| match side {
        Side::Server => tls.server_certificates = chain,
        Side::Client => {
            tls.client_certificates = chain;
            tls.client_auth = Some(if is_empty { ClientAuth::Empty } else { ClientAuth::Sent });
        }
    });
    out.notice(NoticeKind::Step, side, origin, text);
}

/// Each certificate in DER. TLS 1.3 puts a context before the list, and extensions after each entry.
fn entries(body: &[u8], tls13: bool) -> impl Iterator<Item = &[u8]> {
    let mut body = Fields(body);
    if tls13 {
        body.vector(1);
    }
    let mut list = body.vector(3);
    std::iter::from_fn(move || {
        let list = list.as_mut()?;
        let der = list.vector(3)?.0;
        if tls13 {
            list.vector(2)?;
        }
        Some(der)
    })
}

fn parse(der: &[u8]) -> Option<Certificate> {
    let certificate = CertificateInner::<Raw>::from_der(der).ok()?;
    let fields = certificate.tbs_certificate();
    let time = |time: x509_cert::time::Time| {
        Time::default() + Elapsed::seconds(time.to_unix_duration().as_secs() as i64)
    };
    let common_name = fields.subject().common_name().ok().flatten();
    Some(Certificate {
        subject: quote(fields.subject().to_string().as_bytes()),
        common_name: common_name.map(|name| quote(name.value().as_bytes())),
        issuer: quote(fields.issuer().to_string().as_bytes()),
        not_before: time(fields.validity().not_before),
        not_after: time(fields.validity().not_after),
    })
}
