//! What a session's row says of its TLS.

use crate::model::{ClientAuth, Elapsed, Handshake, Time};
use crate::output::rows::{IfSome, row};
use crate::sink::Session;

row! {
    pub struct TlsColumns<'a> {
        tls_version: IfSome<&'static str>,
        tls_cipher: IfSome<&'static str>,
        server_name: IfSome<&'a String>,
        decrypted: bool,
        ping_period_ms: IfSome<Elapsed>,
        client_auth: IfSome<&'static str>,
        client_subject: IfSome<&'a String>,
        client_not_after: IfSome<Time>,
        server_subject: IfSome<&'a String>,
        server_issuer: IfSome<&'a String>,
        server_not_after: IfSome<Time>,
    }
}

impl<'a> TlsColumns<'a> {
    pub fn new(session: &'a Session) -> Option<Self> {
        let tls = session.tls()?;
        let (client, server) = (tls.client_certificates.first(), tls.server_certificates.first());
        Some(Self {
            tls_version: IfSome(tls.version),
            tls_cipher: IfSome(tls.cipher),
            server_name: IfSome(tls.server_name.as_ref()),
            decrypted: tls.decrypted,
            ping_period_ms: IfSome(session.ping_period),
            client_auth: IfSome(tls.client_auth.map(|auth| match auth {
                ClientAuth::Wanted => "wanted",
                ClientAuth::Empty => "empty",
                ClientAuth::Sent => "sent",
            })),
            client_subject: IfSome(client.map(|it| &it.subject)),
            client_not_after: IfSome(client.map(|it| it.not_after)),
            server_subject: IfSome(server.map(|it| &it.subject)),
            server_issuer: IfSome(server.map(|it| &it.issuer)),
            server_not_after: IfSome(server.map(|it| it.not_after)),
        })
    }
}

/// A clause about TLS that was not decrypted.
pub fn describe_encryption(session: &Session) -> Option<String> {
    let tls = session.tls().filter(|tls| !tls.decrypted)?;
    let name = tls.server_name.as_ref().map_or(String::new(), |name| format!(" to {name}"));
    let pings = session
        .ping_period
        .map_or(String::new(), |period| format!(", probably with a ping every {period}"));
    let state = match tls.handshake {
        Handshake::HelloSent => "no hello from the broker",
        Handshake::Answered => "the handshake is unfinished",
        Handshake::Unseen | Handshake::Finished => {
            "not decrypted, so inferred from sizes and timing"
        }
    };
    Some(format!("TLS {}{name}{pings}: {state}", tls.version.unwrap_or("session")))
}
