//! Captured text, cut to what the page has room for. Templates escape its markup.

use crate::limits::report::{
    PAGE_CLIENT_CHARS, PAGE_NAME_CHARS, PAGE_PARAGRAPH_CHARS, PAGE_SENTENCE_CHARS,
};
use crate::output::escape::visible;
use crate::output::table::shortened;

pub fn name(bytes: &[u8]) -> String {
    shortened(&visible(bytes), PAGE_NAME_CHARS)
}

pub fn client_name(bytes: &[u8]) -> String {
    shortened(&visible(bytes), PAGE_CLIENT_CHARS)
}

/// Text that may quote the capture.
pub fn sentence(text: impl AsRef<[u8]>) -> String {
    shortened(&visible(text.as_ref()), PAGE_SENTENCE_CHARS)
}

pub fn paragraph(text: impl AsRef<[u8]>) -> String {
    shortened(&visible(text.as_ref()), PAGE_PARAGRAPH_CHARS)
}
