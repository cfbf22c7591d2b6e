//! Derives keys from logged secrets.

use hkdf::Hkdf;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use sha2::{Sha256, Sha384};

use super::cipher::{Key, Protection};
use super::suites::{Hash, Mode};
use crate::model::{BySide, Side};
use crate::transport::keylog::{Random, Secret};

/// What the two hellos settled.
#[derive(Clone, Copy)]
pub struct SecurityParameters {
    pub protection: Protection,
    pub randoms: BySide<Random>,
}

impl SecurityParameters {
    /// The key with which `side` writes. A secret that does not suit the hash gives one that opens nothing.
    pub fn key(&self, side: Side, secret: &Secret) -> Key {
        let mut key = Key { cipher: [0; 32], iv: [0; 12], mac: [0; 48] };
        let suite = self.protection.suite;
        let key_len = usize::from(suite.key_len);
        if self.protection.tls13 {
            expand_label(secret, b"key", &mut key.cipher[..key_len]);
            expand_label(secret, b"iv", &mut key.iv);
            return key;
        }
        let (mac_len, iv_len) = match suite.mode {
            Mode::Cbc | Mode::Null => (suite.hash.output_len(), 0),
            _ => (0, key.iv.len() - self.protection.explicit_nonce_len()),
        };
        let block = match suite.hash {
            Hash::Sha384 => self.key_block::<Sha384>(secret),
            Hash::Md5 | Hash::Sha1 | Hash::Sha256 => self.key_block::<Sha256>(secret),
        };
        // The block holds each part twice: the client's, then the server's.
        let mut at = 0;
        for part in [&mut key.mac[..mac_len], &mut key.cipher[..key_len], &mut key.iv[..iv_len]] {
            part.copy_from_slice(&block[at + side as usize * part.len()..][..part.len()]);
            at += 2 * part.len();
        }
        key
    }

    /// The pseudorandom function of RFC 5246, section 5, for as many bytes as any suite needs.
    fn key_block<H: EagerHash>(&self, master: &Secret) -> [u8; 160] {
        let keyed =
            || Hmac::<H>::new_from_slice(master.bytes()).expect("HMAC takes a key of any length");
        let seed =
            [&b"key expansion"[..], &self.randoms[Side::Server], &self.randoms[Side::Client]]
                .concat();
        let mut chain = keyed().chain_update(&seed).finalize().into_bytes();
        let mut block = [0; 160];
        for piece in block.chunks_mut(chain.len()) {
            let output = keyed().chain_update(&chain).chain_update(&seed).finalize().into_bytes();
            piece.copy_from_slice(&output[..piece.len()]);
            chain = keyed().chain_update(&chain).finalize().into_bytes();
        }
        block
    }
}

/// The TLS 1.3 secret that follows a key update.
pub fn updated(secret: &Secret) -> Secret {
    let mut next = *secret;
    match &mut next {
        Secret::Short(bytes) => expand_label(secret, b"traffic upd", bytes),
        Secret::Long(bytes) => expand_label(secret, b"traffic upd", bytes),
    }
    next
}

/// HKDF-Expand-Label of RFC 8446, section 7.1, with no context. The secret's length tells the hash.
fn expand_label(secret: &Secret, label: &[u8], output: &mut [u8]) {
    fn expand<H: EagerHash>(secret: &[u8], info: &[&[u8]], output: &mut [u8]) {
        let hkdf = Hkdf::<H>::from_prk(secret).expect("the secret is as long as the hash");
        hkdf.expand_multi_info(info, output).expect("the output is no longer than the hash");
    }
    const PREFIX: &[u8] = b"tls13 ";
    let info = [&[0, output.len() as u8, (PREFIX.len() + label.len()) as u8], PREFIX, label, &[0]];
    match secret {
        Secret::Short(bytes) => expand::<Sha256>(bytes, &info, output),
        Secret::Long(bytes) => expand::<Sha384>(bytes, &info, output),
    }
}
