//! Byte strings in the records of a temporary file.

use std::io;

use crate::report::table::{push_word, take_word};

pub fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_word(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

pub fn take_bytes<'a>(record: &mut &'a [u8]) -> io::Result<&'a [u8]> {
    let len = take_word(record)? as usize;
    Ok(record.split_off(..len).ok_or(io::ErrorKind::UnexpectedEof)?)
}
