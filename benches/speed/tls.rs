//! The sending half of TLS 1.3 (RFC 8446) with AES-128-GCM. The secrets are random rather than agreed,
//! and nothing is signed: a passive reader with the key log checks neither.

use aes_gcm::Aes128Gcm;
use aes_gcm::aead::{Aead, KeyInit, Payload};
use fastrand::Rng;
use hkdf::Hkdf;
use sha2::Sha256;

use crate::support::{Encode, Side, hex, string};

const HANDSHAKE: u8 = 22;
const APPLICATION_DATA: u8 = 23;
const LEGACY_VERSION: [u8; 2] = [3, 3];
const TLS_AES_128_GCM_SHA256: [u8; 2] = [0x13, 0x01];
const MOST_PLAINTEXT: usize = 1 << 14;
const TAG_SIZE: usize = 16;

/// The application keys of the client and the server.
pub struct Tls([Keys; 2]);

pub struct Handshake {
    /// What the client, the server and the client again send.
    pub flights: [Vec<u8>; 3],
    pub keylog: String,
}

impl Tls {
    pub fn handshake(random: &mut Rng, protocol: &str) -> (Self, Handshake) {
        let mut block = || -> [u8; 32] { std::array::from_fn(|_| random.u8(..)) };
        let client_random = block();
        let mut keylog = String::new();
        let [mut client_handshake, mut server_handshake, client, server] = [
            "CLIENT_HANDSHAKE_TRAFFIC_SECRET",
            "SERVER_HANDSHAKE_TRAFFIC_SECRET",
            "CLIENT_TRAFFIC_SECRET_0",
            "SERVER_TRAFFIC_SECRET_0",
        ]
        .map(|label| {
            let secret = block();
            keylog += &format!("{label} {} {}\n", hex::encode(client_random), hex::encode(secret));
            Keys::new(&secret)
        });

        let alpn = extension(16, string([protocol.len() as u8].and(protocol)));
        let x25519_share = [0, 0x1d].and(string(block()));
        let server_name = extension(0, string([0].and(string("server.example"))));
        let offered = server_name
            .and(&alpn)
            .and(extension(43, hex("02 0304")))
            .and(extension(51, string(&x25519_share)));
        let chosen = extension(43, hex("0304")).and(extension(51, &x25519_share));
        let client_hello =
            hello(1, client_random, string(TLS_AES_128_GCM_SHA256).and([1, 0]), offered);
        let server_hello = hello(2, block(), TLS_AES_128_GCM_SHA256.and([0]), chosen);
        let (encrypted_extensions, finished) = (message(8, string(alpn)), message(20, block()));
        let flights = [
            client_hello,
            server_hello
                .and(server_handshake.record(HANDSHAKE, &encrypted_extensions.and(&finished))),
            client_handshake.record(HANDSHAKE, &finished),
        ];
        (Self([client, server]), Handshake { flights, keylog })
    }

    pub fn records(&mut self, sender: Side, plaintext: &[u8]) -> Vec<u8> {
        let keys = &mut self.0[sender as usize];
        plaintext
            .chunks(MOST_PLAINTEXT)
            .map(|chunk| keys.record(APPLICATION_DATA, chunk))
            .collect::<Vec<_>>()
            .concat()
    }
}

fn extension(kind: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    [0, kind].and(string(body))
}

fn message(kind: u8, body: impl AsRef<[u8]>) -> Vec<u8> {
    [kind, 0].and(string(body))
}

/// A plaintext record with a hello that has no session id.
fn hello(
    kind: u8,
    random: [u8; 32],
    suites_and_compression: Vec<u8>,
    extensions: Vec<u8>,
) -> Vec<u8> {
    let body =
        LEGACY_VERSION.and(random).and([0]).and(suites_and_compression).and(string(extensions));
    [HANDSHAKE].and(LEGACY_VERSION).and(string(message(kind, body)))
}

struct Keys {
    cipher: Aes128Gcm,
    iv: [u8; 12],
    sequence: u64,
}

impl Keys {
    fn new(secret: &[u8]) -> Self {
        Self {
            cipher: Aes128Gcm::new(&expand::<16>(secret, "key").into()),
            iv: expand(secret, "iv"),
            sequence: 0,
        }
    }

    fn record(&mut self, content_type: u8, content: &[u8]) -> Vec<u8> {
        let mut nonce = self.iv;
        nonce[4..]
            .iter_mut()
            .zip(self.sequence.to_be_bytes())
            .for_each(|(byte, count)| *byte ^= count);
        self.sequence += 1;
        let inner = content.and([content_type]);
        let header = [APPLICATION_DATA]
            .and(LEGACY_VERSION)
            .and(((inner.len() + TAG_SIZE) as u16).to_be_bytes());
        header
            .and(self.cipher.encrypt(&nonce.into(), Payload { msg: &inner, aad: &header }).unwrap())
    }
}

/// HKDF-Expand-Label with an empty context.
fn expand<const N: usize>(secret: &[u8], label: &str) -> [u8; N] {
    let label = format!("tls13 {label}");
    let mut output = [0; N];
    let info = [0, N as u8, label.len() as u8].and(label).and([0]);
    Hkdf::<Sha256>::from_prk(secret).unwrap().expand(&info, &mut output).unwrap();
    output
}
