//! Authenticates and decrypts one record.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::{BlockModeDecrypt, InOutBuf, KeyIvInit};
use aes::{Aes128, Aes256};
use aes_gcm::{AeadInOut, Aes128Gcm, Aes256Gcm, KeyInit};
use ccm::Ccm;
use ccm::consts::{U8, U12, U16};
use chacha20poly1305::ChaCha20Poly1305;
use hmac::{EagerHash, Hmac, Mac};
use sha1::Sha1;
use sha2::{Sha256, Sha384};

use super::records::{Content, HEADER_LEN, Header, Record};
use super::suites::{Hash, Mode, Suite};

pub const BLOCK_LEN: usize = 16;

/// How the records of a connection are protected.
#[derive(Clone, Copy)]
pub struct Protection {
    pub suite: Suite,
    pub tls13: bool,
    pub encrypt_then_mac: bool,
}

impl Protection {
    /// How much of the nonce each record carries.
    pub fn explicit_nonce_len(self) -> usize {
        if self.tls13 || matches!(self.suite.mode, Mode::ChaCha | Mode::Null) { 0 } else { 8 }
    }

    /// The length of the tag or MAC that authenticates a record.
    pub fn tag_len(self) -> usize {
        match self.suite.mode {
            Mode::Cbc | Mode::Null => self.suite.hash.output_len(),
            Mode::Ccm8 => 8,
            Mode::Gcm | Mode::Ccm | Mode::ChaCha => 16,
        }
    }

    /// The length of a record's plaintext, if it has no padding. CBC always has some.
    pub fn unpadded_len(self, header: Header) -> Option<usize> {
        header.len.checked_sub(match self.suite.mode {
            Mode::Cbc => return None,
            _ => self.explicit_nonce_len() + self.tag_len() + usize::from(self.tls13),
        })
    }

    /// Reads a record that is not encrypted, and leaves its MAC unchecked.
    pub fn open_unverified(self, record: Record<'_>, plaintext: &mut [u8]) -> Option<Opened> {
        let text = &record.body()[..record.header.len.checked_sub(self.tag_len())?];
        plaintext.get_mut(..text.len())?.copy_from_slice(text);
        self.opened(record, text)
    }

    fn opened(self, record: Record<'_>, plaintext: &[u8]) -> Option<Opened> {
        if !self.tls13 {
            return Some(Opened { content: record.header.content, len: plaintext.len() });
        }
        // TLS 1.3 puts the true type after the text, and may pad it with zeros.
        let len = plaintext.iter().rposition(|&byte| byte != 0)?;
        Some(Opened { content: Content::from_byte(plaintext[len])?, len })
    }
}

/// One direction's key. It is expanded anew for each record, which takes little time and saves an idle connection 2 kB.
#[derive(Clone, Copy)]
pub struct Key {
    pub cipher: [u8; 32],
    pub iv: [u8; 12],
    pub mac: [u8; 48],
}

/// An authentic record, whose plaintext is now at the start of the buffer.
#[derive(Clone, Copy)]
pub struct Opened {
    pub content: Content,
    pub len: usize,
}

impl Key {
    pub fn open(
        &self,
        protection: Protection,
        sequence: u64,
        record: Record<'_>,
        plaintext: &mut [u8],
    ) -> Option<Opened> {
        let attempt = Attempt { key: self, protection, sequence, record };
        let len = match protection.suite.mode {
            Mode::Gcm if attempt.short_key() => attempt.aead::<Aes128Gcm>(plaintext),
            Mode::Gcm => attempt.aead::<Aes256Gcm>(plaintext),
            Mode::Ccm if attempt.short_key() => attempt.aead::<Ccm<Aes128, U16, U12>>(plaintext),
            Mode::Ccm => attempt.aead::<Ccm<Aes256, U16, U12>>(plaintext),
            Mode::Ccm8 if attempt.short_key() => attempt.aead::<Ccm<Aes128, U8, U12>>(plaintext),
            Mode::Ccm8 => attempt.aead::<Ccm<Aes256, U8, U12>>(plaintext),
            Mode::ChaCha => attempt.aead::<ChaCha20Poly1305>(plaintext),
            Mode::Cbc if protection.encrypt_then_mac => {
                attempt.cbc(attempt.without_mac(record.body())?, plaintext)
            }
            Mode::Cbc => {
                let len = attempt.cbc(record.body(), plaintext)?;
                attempt.without_mac(&plaintext[..len]).map(<[u8]>::len)
            }
            Mode::Null => {
                let text = attempt.without_mac(record.body())?;
                plaintext.get_mut(..text.len())?.copy_from_slice(text);
                Some(text.len())
            }
        }?;
        protection.opened(record, &plaintext[..len])
    }
}

struct Attempt<'a> {
    key: &'a Key,
    protection: Protection,
    sequence: u64,
    record: Record<'a>,
}

impl Attempt<'_> {
    fn cipher_key(&self) -> &[u8] {
        &self.key.cipher[..self.protection.suite.key_len.into()]
    }

    fn short_key(&self) -> bool {
        self.protection.suite.key_len == 16
    }

    /// What TLS 1.2 authenticates beside a text of `len` bytes.
    fn tls12_preamble(&self, len: usize) -> [u8; 13] {
        let mut preamble = [0; 13];
        preamble[..8].copy_from_slice(&self.sequence.to_be_bytes());
        preamble[8..11].copy_from_slice(&self.record.bytes[..3]);
        preamble[11..].copy_from_slice(&(len as u16).to_be_bytes());
        preamble
    }

    fn aead<A: AeadInOut<NonceSize = U12> + KeyInit>(&self, plaintext: &mut [u8]) -> Option<usize> {
        let (explicit, rest) =
            self.record.body().split_at_checked(self.protection.explicit_nonce_len())?;
        let (text, tag) = rest.split_at(rest.len().checked_sub(self.protection.tag_len())?);
        let counter = explicit.try_into().unwrap_or(self.sequence.to_be_bytes());
        let mut nonce = self.key.iv;
        nonce[4..].iter_mut().zip(counter).for_each(|(byte, count)| *byte ^= count);
        let preamble = self.tls12_preamble(text.len());
        let associated =
            if self.protection.tls13 { &self.record.bytes[..HEADER_LEN] } else { &preamble };
        let buffer = InOutBuf::new(text, plaintext.get_mut(..text.len())?).ok()?;
        let cipher = A::new_from_slice(self.cipher_key()).ok()?;
        cipher
            .decrypt_inout_detached(&nonce.into(), associated, buffer, tag.try_into().ok()?)
            .ok()?;
        Some(text.len())
    }

    /// Decrypts an IV and its blocks, and gives the length without padding.
    fn cbc(&self, body: &[u8], plaintext: &mut [u8]) -> Option<usize> {
        fn decrypt<'a, D: KeyIvInit + BlockModeDecrypt>(
            key: &[u8],
            body: &[u8],
            plaintext: &'a mut [u8],
        ) -> Option<&'a [u8]> {
            let (iv, blocks) = body.split_at_checked(BLOCK_LEN)?;
            D::new_from_slices(key, iv)
                .ok()?
                .decrypt_padded_b2b::<NoPadding>(blocks, plaintext)
                .ok()
        }
        let padded = if self.short_key() {
            decrypt::<cbc::Decryptor<Aes128>>(self.cipher_key(), body, plaintext)
        } else {
            decrypt::<cbc::Decryptor<Aes256>>(self.cipher_key(), body, plaintext)
        }?;
        let (&count, rest) = padded.split_last()?;
        let (text, padding) = rest.split_at(rest.len().checked_sub(count.into())?);
        padding.iter().all(|&byte| byte == count).then_some(text.len())
    }

    /// The bytes before the MAC, if the MAC is right.
    fn without_mac<'t>(&self, signed: &'t [u8]) -> Option<&'t [u8]> {
        fn verify<H: EagerHash>(
            key: &[u8],
            preamble: &[u8],
            text: &[u8],
            mac: &[u8],
        ) -> Option<()> {
            let hmac = Hmac::<H>::new_from_slice(key).ok()?;
            hmac.chain_update(preamble).chain_update(text).verify_slice(mac).ok()
        }
        let hash = self.protection.suite.hash;
        let (text, mac) = signed.split_at(signed.len().checked_sub(hash.output_len())?);
        let verify = match hash {
            Hash::Md5 => return Some(text),
            Hash::Sha1 => verify::<Sha1>,
            Hash::Sha256 => verify::<Sha256>,
            Hash::Sha384 => verify::<Sha384>,
        };
        verify(&self.key.mac[..mac.len()], &self.tls12_preamble(text.len()), text, mac)
            .map(|()| text)
    }
}
