//! Masks what the sentences of a diagnosis repeat of its masked bytes.

use crate::mqtt::redacted::MASK;

/// So many bytes in common with a secret are no chance.
const TELLING_BYTES: usize = 4;

pub fn mask(sentence: &mut String, secrets: &[&[u8]]) {
    let mut text = sentence.clone().into_bytes();
    mask_quotes(sentence.as_bytes(), secrets, &mut text);
    mask_lengths(secrets, &mut text);
    *sentence = String::from_utf8_lossy(&text).into_owned();
}

fn holds(secrets: &[&[u8]], piece: &[u8]) -> bool {
    secrets.iter().any(|secret| memchr::memmem::find(secret, piece).is_some())
}

/// Captured text stands between backticks, and may hold backticks itself.
fn mask_quotes(sentence: &[u8], secrets: &[&[u8]], text: &mut [u8]) {
    let Some((first, last)) = memchr::memchr(b'`', sentence).zip(memchr::memrchr(b'`', sentence))
    else {
        return;
    };
    for (at, piece) in sentence[..last].windows(TELLING_BYTES).enumerate().skip(first + 1) {
        if holds(secrets, piece) {
            text[at..at + TELLING_BYTES].fill(MASK);
        }
    }
}

/// Where a string lacks its length, its first two characters are read as one.
fn mask_lengths(secrets: &[&[u8]], text: &mut [u8]) {
    for digits in text.split_mut(|byte| !byte.is_ascii_digit()) {
        let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
        if let Some(pair @ [0x10..=0xff, 1..=0xff]) = number.map(u16::to_be_bytes)
            && holds(secrets, &pair)
        {
            digits.fill(MASK);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_lengths_lose_what_they_share_with_a_secret() {
        let mut sentence = "the topic `a/pen`sesame` has length 28528, but is 22 bytes".to_owned();
        mask(&mut sentence, &[b"open`sesame", b"bytes"]);
        assert_eq!(sentence, "the topic `a/**********` has length *****, but is 22 bytes");
    }
}
