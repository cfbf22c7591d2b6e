//! What the hellos say, and whether it allows decryption.

use super::cipher::Protection;
use super::decryptor::Decryptor;
use super::handshake::{ClientHello, Extensions, ServerHello, TLS_1_2, TLS_1_3};
use super::records::LONGEST_PLAINTEXT;
use super::schedule::SecurityParameters;
use super::suites::{Mode, Suite};
use crate::model::{BySide, LayerPart, NoticeKind, Origin, Side};
use crate::transport::keylog::{KeyLog, Label, Random, Secret, SessionKey};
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
    /// The master secret of the session that the client asks to resume, until the server declines.
    resumed_master: Option<Box<Secret>>,
    /// The names under which this session can be resumed in its turn.
    session_id: Option<SessionKey>,
    ticket: Option<SessionKey>,
}

impl Negotiation {
    pub fn client_random(&self) -> Option<&Random> {
        self.client_random.as_ref()
    }

    pub fn is_before_tls13(&self) -> bool {
        self.choice.is_some_and(|choice| choice.version < TLS_1_3)
    }

    /// Whether the server chose TLS 1.3, if its hello could be read.
    pub fn is_tls13(&self) -> Option<bool> {
        self.choice.map(|choice| choice.version == TLS_1_3)
    }

    pub fn protection(&self) -> Option<Protection> {
        self.choice?.protection.ok()
    }

    /// The server makes a new session, and resumes none.
    pub fn full_handshake(&mut self) {
        self.resumed_master = None;
    }

    pub fn new_ticket(&mut self, ticket: Option<SessionKey>) {
        self.ticket = ticket;
    }

    /// Keeps the master secret for connections that resume this TLS 1.2 session.
    pub fn remember_session(&self, log: &mut KeyLog) {
        if let Some((master, random)) = self.master(log).zip(self.client_random) {
            log.remember_master(random, master);
            for session in [self.session_id, self.ticket].into_iter().flatten() {
                log.remember_session(session, master);
            }
        }
    }

    fn master(&self, log: &KeyLog) -> Option<Secret> {
        log.get(self.client_random()?, Label::Master).or(self.resumed_master.as_deref().copied())
    }

    /// A record this long was probably cut from a longer write.
    pub fn full_record_len(&self) -> usize {
        self.fragment_len.unwrap_or(LONGEST_PLAINTEXT)
    }

    pub fn client_hello(&mut self, hello: ClientHello, origin: Origin, out: &mut Outlet<'_>) {
        let repeated = self.client_random.replace(hello.random).is_some();
        out.layer(Side::Client, LayerPart::ClientRandom(hello.random));
        let readable = hello.may_be_readable(out.context);
        self.resumed_master = hello.resumed_master(&out.context.keys).map(Box::new);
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
            out.describe_tls(|tls| {
                (tls.server_name, tls.alpn) = (extensions.server_name, extensions.alpn);
            });
        }
        out.notice(NoticeKind::Step, Side::Client, origin, text);
        if names_mqtt {
            out.recognise();
        } else if !readable {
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
        self.session_id = hello.session_id;
        let cipher = suite.map(|suite| suite.name);
        out.describe_tls(|tls| {
            (tls.version, tls.cipher) = (version, cipher);
            tls.null_cipher = suite.is_some_and(|suite| suite.mode == Mode::Null);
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
            out.describe_tls(|tls| tls.alpn = Some(alpn));
        }
        if names_mqtt {
            out.recognise();
        }
    }

    /// A decryptor for the first records that `side` encrypts under the latest hellos.
    pub fn decryptor(&self, side: Side, early_data: bool, log: &KeyLog) -> Option<Decryptor> {
        let choice = self.choice?;
        let protection = choice.protection.ok()?;
        let label = match side {
            _ if !protection.tls13 => Label::Master,
            Side::Client if early_data => Label::ClientEarly,
            Side::Client => Label::ClientHandshake,
            Side::Server => Label::ServerHandshake,
        };
        let randoms = BySide([self.client_random?, choice.random]);
        let mut decryptor = Decryptor::new(side, SecurityParameters { protection, randoms }, label);
        if label == Label::Master && self.resumed_master.is_some() {
            decryptor.resume(self.master(log)?);
        }
        Some(decryptor)
    }

    /// Why there is no [`decryptor`](Self::decryptor).
    pub fn why_unreadable(&self) -> String {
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
