//! Captured bytes as text.

/// Whether `word` occurs in `bytes`, in any case.
pub fn mentions(bytes: &[u8], word: &str) -> bool {
    bytes.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// The start of `bytes`, to be shown. The output escapes it.
pub fn quote(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[..bytes.len().min(crate::limits::transport::QUOTED_BYTES)])
        .into_owned()
}
