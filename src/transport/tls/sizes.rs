//! Takes a cipher's overhead off the length of a record that cannot be opened.

use super::cipher::{BLOCK_LEN, Protection};
use super::suites::Mode;
use crate::model::{BySide, Side, SizeRange};

const BLOCK: u32 = BLOCK_LEN as u32;
/// The tag of nearly every cipher that has one.
const TAG: u32 = 16;
/// The tag of AES-CCM-8.
const SHORT_TAG: u32 = 8;
/// The part of the nonce that TLS 1.2 sends in each record, with AES-GCM and AES-CCM.
const EXPLICIT_NONCE: u32 = 8;
const SHORTEST_MAC: u32 = 20;
const LONGEST_MAC: u32 = 48;
/// Mbed TLS pads TLS 1.3 to multiples of this, and OpenSSL to larger ones if asked.
const SMALLEST_PADDING_BLOCK: u32 = 16;
const LARGEST_PADDING_BLOCK: u32 = 256;
/// The JDK adds this to every record of TLS 1.3.
pub const JDK_PADDING: u32 = 16;

/// What the lengths so far say about the cipher and the padding.
pub struct Sizes {
    /// The largest power of two that divides all of a side's padded TLS 1.3 texts.
    padding_block: BySide<u32>,
    fixed_padding: BySide<u32>,
    shortest: BySide<u32>,
    /// Every length fits CBC.
    fits_blocks: bool,
    latest_nonce: BySide<Option<u64>>,
    /// Whether records begin with a counter, once two have shown it.
    has_explicit_nonce: Option<bool>,
}

impl Default for Sizes {
    fn default() -> Self {
        Self {
            padding_block: BySide([LARGEST_PADDING_BLOCK; 2]),
            fixed_padding: BySide::default(),
            shortest: BySide([u32::MAX; 2]),
            fits_blocks: true,
            latest_nonce: BySide::default(),
            has_explicit_nonce: None,
        }
    }
}

impl Sizes {
    /// The plaintext of a record whose body is `len` long and begins with `body`.
    pub fn plaintext(
        &mut self,
        side: Side,
        len: u32,
        body: &[u8],
        protection: Option<Protection>,
        tls13: Option<bool>,
    ) -> SizeRange {
        self.shortest[side] = self.shortest[side].min(len);
        let (least, most) = match protection.map(|it| (it, it.tag_len() as u32)) {
            known if tls13 == Some(true) => {
                self.tls13_overhead(side, len, known.map_or(TAG, |(_, tag)| tag))
            }
            Some((it, mac)) if it.suite.mode == Mode::Cbc => (BLOCK + mac + 1, BLOCK + mac + BLOCK),
            Some((it, tag)) => {
                (it.explicit_nonce_len() as u32 + tag, it.explicit_nonce_len() as u32 + tag)
            }
            None => self.unknown_overhead(side, len, body, tls13.is_none()),
        };
        let max = len.saturating_sub(least);
        SizeRange { min: len.saturating_sub(most).max(1).min(max), max }
    }

    /// `side` turned out to be the JDK, unless it has sent a record too short for that.
    pub fn learn_jdk_padding(&mut self, side: Side) -> bool {
        let fits = self.fixed_padding[side] == 0 && self.shortest[side] > TAG + 1 + JDK_PADDING;
        if fits {
            self.fixed_padding[side] = JDK_PADDING;
        }
        fits
    }

    fn tls13_overhead(&mut self, side: Side, len: u32, tag: u32) -> (u32, u32) {
        let block = &mut self.padding_block[side];
        *block = 1 << len.saturating_sub(tag).trailing_zeros().min(block.trailing_zeros());
        // One byte holds the record's true type.
        let least = tag + 1 + self.fixed_padding[side];
        (least, if *block >= SMALLEST_PADDING_BLOCK { tag + *block } else { least })
    }

    /// The least and the most that the ciphers which fit the records so far would add.
    fn unknown_overhead(
        &mut self,
        side: Side,
        len: u32,
        body: &[u8],
        may_be_tls13: bool,
    ) -> (u32, u32) {
        // Encrypt-then-MAC leaves a SHA-1 outside the blocks.
        self.fits_blocks &= len >= 3 * BLOCK && matches!(len % BLOCK, 0 | 4);
        if let Some(nonce) = body.first_chunk().copied().map(u64::from_be_bytes) {
            let is_small = |number: u64| number < 1 << 24;
            match self.latest_nonce[side].replace(nonce) {
                _ if is_small(nonce) => self.has_explicit_nonce = Some(true),
                Some(before) => {
                    _ = self.has_explicit_nonce.get_or_insert(is_small(nonce.wrapping_sub(before)))
                }
                None => {}
            }
        }
        let shortest = self.shortest[Side::Client].min(self.shortest[Side::Server]);
        let fits_nonce_and_tag = shortest > EXPLICIT_NONCE + TAG;
        let without_nonce = TAG + u32::from(may_be_tls13);
        match self.has_explicit_nonce {
            Some(true) if fits_nonce_and_tag => (EXPLICIT_NONCE + TAG, EXPLICIT_NONCE + TAG),
            Some(true) => (EXPLICIT_NONCE + SHORT_TAG, EXPLICIT_NONCE + SHORT_TAG),
            _ if shortest <= TAG => (SHORT_TAG + 1, SHORT_TAG + 1),
            Some(false) if self.fits_blocks && !may_be_tls13 => {
                (BLOCK + SHORTEST_MAC + 1, 2 * BLOCK + LONGEST_MAC)
            }
            _ if self.fits_blocks => (TAG, 2 * BLOCK + LONGEST_MAC),
            None if fits_nonce_and_tag => (TAG, EXPLICIT_NONCE + TAG),
            _ => (TAG, without_nonce),
        }
    }
}
