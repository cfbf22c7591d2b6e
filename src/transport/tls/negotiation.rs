//! What the hellos say, and whether it allows decryption.

use super::cipher::Protection;
use super::handshake::{ClientHello, Extensions, ServerHello, TLS_1_2, TLS_1_3};
use super::keylog::{Label, Random};
use super::opener::Opener;
use super::records::LONGEST_PLAINTEXT;
use super::schedule::Agreement;
use super::suites::Suite;
use crate::model::{BySide, NoticeKind, Origin, Side};
use crate::transport::outlet::Outlet;

/// What a server chose that cannot be decrypted.
#[derive(Clone, Copy)]
enum Unsupported {
    Version,
    Compression,
    Suite(u16),
}

#[derive(Clone, Copy)]
struct Choice {
    random: Random,
    version: u16,
    protection: Result<Protection, Unsupported>,
}

#[derive(Default)]
pub struct Negotiation {
    client_random: Option<Random>,
    choice: Option<Choice>,
    offered_fragment_len: Option<usize>,
    fragment_len: Option<usize>,
}

impl Negotiation {
    pub fn client_random(&self) -> Option<&Random> {
        self.client_random.as_ref()
    }

    pub fn is_before_tls13(&self) -> bool {
        self.choice.is_some_and(|choice| choice.version < TLS_1_3)
    }

    /// A record this long was probably cut from a longer write.
    pub fn full_record_len(&self) -> usize {
        self.fragment_len.unwrap_or(LONGEST_PLAINTEXT)
    }

    pub fn client_hello(&mut self, hello: ClientHello, origin: Origin, out: &mut Outlet<'_>) {
        let repeated = self.client_random.replace(hello.random).is_some();
        let (names_mqtt, extensions) = (hello.extensions.names_mqtt(), hello.extensions);
        self.offered_fragment_len = extensions.fragment_len;
        let mut text = String::from("TLS hello");
        if let Some(name) = &extensions.server_name {
            text += &format!(" for {name}");
        }
        if let Some(alpn) = &extensions.alpn {
            text += &format!(", ALPN {alpn}");
        }
        if repeated && self.choice.is_some() {
            text += ", to renegotiate";
        }
        if !repeated {
            out.describe(|wrapping| {
                let tls = wrapping.tls.get_or_insert_default();
                (tls.server_name, tls.alpn) = (extensions.server_name, extensions.alpn);
            });
        }
        out.notice(NoticeKind::Step, Side::Client, origin, text);
        if names_mqtt {
            out.recognise();
        } else if !out.context.may_have_keys(&hello.random) {
            out.reject();
        }
    }

    pub fn server_hello(&mut self, hello: ServerHello, origin: Origin, out: &mut Outlet<'_>) {
        let (version, suite) = (hello.version_name(), Suite::find(hello.suite));
        let protection = match suite {
            _ if !matches!(hello.version, TLS_1_2 | TLS_1_3) => Err(Unsupported::Version),
            _ if hello.compressed => Err(Unsupported::Compression),
            None => Err(Unsupported::Suite(hello.suite)),
            Some(suite) => Ok(Protection {
                suite,
                tls13: hello.version == TLS_1_3,
                encrypt_then_mac: hello.extensions.encrypt_then_mac,
            }),
        };
        self.choice = Some(Choice { random: hello.random, version: hello.version, protection });
        let cipher = suite.map(|suite| suite.name);
        out.describe(|wrapping| {
            let tls = wrapping.tls.get_or_insert_default();
            (tls.version, tls.cipher) = (version, cipher);
        });
        let cipher =
            cipher.map_or_else(|| format!("cipher suite {:#06x}", hello.suite), String::from);
        let text = format!("TLS {} with {cipher}", version.unwrap_or("of an unknown version"));
        out.notice(NoticeKind::Step, Side::Server, origin, text);
        self.server_extensions(hello.extensions, out);
    }

    /// From the server's hello, or in TLS 1.3 from the message after it.
    pub fn server_extensions(&mut self, extensions: Extensions, out: &mut Outlet<'_>) {
        self.fragment_len = extensions.fragment_len.min(self.offered_fragment_len);
        let names_mqtt = extensions.names_mqtt();
        if let Some(alpn) = extensions.alpn {
            out.describe(|wrapping| wrapping.tls.get_or_insert_default().alpn = Some(alpn));
        }
        if names_mqtt {
            out.recognise();
        }
    }

    /// An opener for the first records that `side` encrypts under the latest hellos.
    pub fn opener(&self, side: Side, early_data: bool) -> Option<Opener> {
        let choice = self.choice?;
        let protection = choice.protection.ok()?;
        let label = match side {
            _ if !protection.tls13 => Label::Master,
            Side::Client if early_data => Label::ClientEarly,
            Side::Client => Label::ClientHandshake,
            Side::Server => Label::ServerHandshake,
        };
        let randoms = BySide([self.client_random?, choice.random]);
        Some(Opener::new(side, Agreement { protection, randoms }, label))
    }

    /// Why there is no [`opener`](Self::opener).
    pub fn obstacle(&self) -> String {
        match self.choice.and_then(|choice| choice.protection.err()) {
            Some(Unsupported::Version) => "only TLS 1.2 and 1.3 can be decrypted".into(),
            Some(Unsupported::Compression) => "TLS with compression cannot be decrypted".into(),
            Some(Unsupported::Suite(id)) => {
                format!("cipher suite {id:#06x} cannot be decrypted; AES and ChaCha20 suites can")
            }
            None => "the capture lacks a whole TLS handshake; to see inside, capture from before the client \
                     connects and give --keylog FILE"
                .into(),
        }
    }
}
