//! Finds credentials in text, by their shape or by their name.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use memchr::memmem::Finder;

use super::bytes::all_bytes;

/// `{"` and a letter in base64, with which a JWT's header and its claims begin.
const JSON_START: &[u8] = b"eyJ";
static JSON_START_FINDER: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new(JSON_START));

/// Fewer characters than this are taken for a word.
const SHORTEST_TOKEN: usize = 16;

/// A quick test, since it runs on every packet. It is true of all that [`jwts`] finds anything in.
#[inline(always)]
pub fn may_hold_jwt(bytes: &[u8]) -> bool {
    find_json_start(bytes).is_some()
}

#[inline(always)]
fn find_json_start(bytes: &[u8]) -> Option<usize> {
    // On a topic's few bytes, starting the search costs more than this loop.
    let has_no_j = bytes.len() <= 64 && all_bytes(bytes, |byte| byte != b'J');
    if has_no_j { None } else { JSON_START_FINDER.find(bytes) }
}

/// Where the JSON Web Tokens are. One that is cut off counts once its header is whole.
pub fn jwts(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + find_json_start(&bytes[at..])?;
            at = run_end(bytes, start, is_base64);
            if let [b'.', rest @ ..] = &bytes[at..]
                && (rest.starts_with(JSON_START) || is_json_object(&bytes[start..at]))
            {
                at = run_end(bytes, at, |byte| is_base64(byte) || byte == b'.');
                return Some(start..at);
            }
        }
    })
}

fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'=')
}

fn run_end(bytes: &[u8], start: usize, belongs: impl Fn(u8) -> bool) -> usize {
    start + bytes[start..].iter().take_while(|&&byte| belongs(byte)).count()
}

fn is_json_object(base64: &[u8]) -> bool {
    let unpadded = &base64[..run_end(base64, 0, |byte| byte != b'=')];
    BASE64_URL_SAFE_NO_PAD.decode(unpadded).is_ok_and(|json| json.trim_ascii_end().ends_with(b"}"))
}

/// Whether a word is long, and has only the characters of base64, hex or a JWT.
pub fn is_long_base64(word: &[u8]) -> bool {
    word.len() >= SHORTEST_TOKEN
        && word.iter().all(|&byte| is_base64(byte) || matches!(byte, b'.' | b'+' | b'/' | b'%'))
}

/// Whether a word looks generated: it is long, and has a digit in it.
pub fn looks_like_token(word: &[u8]) -> bool {
    is_long_base64(word) && word.iter().any(u8::is_ascii_digit)
}

/// Whether a header, a property or a parameter of this name holds a credential.
pub fn names_credential(name: &[u8]) -> bool {
    const WORDS: [&str; 11] = [
        "auth",
        "token",
        "pass",
        "pwd",
        "secret",
        "signature",
        "credential",
        "jwt",
        "apikey",
        "api-key",
        "access-key",
    ];
    let name = String::from_utf8_lossy(name).trim().to_ascii_lowercase().replace('_', "-");
    // AWS has the client name its authorizer, which is no secret.
    (WORDS.iter().any(|word| name.contains(word)) && !name.ends_with("authorizer-name"))
        || matches!(name.as_str(), "key" | "sig")
}

/// One `name=value` of a query or a cookie.
pub struct Parameter<'a> {
    /// Empty where the value stands alone.
    pub name: &'a [u8],
    pub value: Range<usize>,
}

/// The parameters of `text` from `start` on that have a value.
pub fn parameters(text: &[u8], start: usize, separator: u8) -> impl Iterator<Item = Parameter<'_>> {
    let mut next = start;
    let all = text[start..].split(move |&byte| byte == separator).map(move |pair| {
        let (start, end) = (next, next + pair.len());
        next = end + 1;
        match memchr::memchr(b'=', pair) {
            // A bare token in base64 ends in `=`, and is not a name.
            Some(at) if pair[at..].iter().any(|&byte| byte != b'=') => {
                Parameter { name: &pair[..at], value: start + at + 1..end }
            }
            _ => Parameter { name: &[], value: start..end },
        }
    });
    all.filter(|parameter| !parameter.value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<&str> {
        jwts(text.as_bytes()).map(|span| &text[span]).collect()
    }

    #[test]
    fn a_jwt_is_found_whole_cut_off_or_encrypted() {
        const HEADER: &str = "eyJhbGciOiJIUzI1NiJ9";
        for rest in [".eyJzdWIiOiJhIn0.c2ln-_", ".eyJzd", ".", "..aXY.Y2lwaGVy.dGFn"] {
            let token = format!("{HEADER}{rest}");
            assert_eq!(found(&format!("a/{token}/b \"Bearer%20{token}\"")), [&token, &token]);
        }
    }

    #[test]
    fn words_and_json_in_base64_are_no_jwt() {
        for text in ["monkeyJumping.temperature.north", "eyJ0ZW1wIjoyMX0=", "eyJ.", "eyJeyJ"] {
            assert_eq!(found(text), [""; 0], "{text}");
        }
    }

    #[test]
    fn parameters_have_values_and_perhaps_names() {
        let text = "dev?a=1&&c2Vj==&sig=x=y";
        let read: Vec<_> =
            parameters(text.as_bytes(), 4, b'&').map(|it| (it.name, &text[it.value])).collect();
        assert_eq!(read, [(&b"a"[..], "1"), (b"", "c2Vj=="), (b"sig", "x=y")]);
    }
}
