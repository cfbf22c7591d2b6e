//! Masks what may be a credential in an upgrade request.

use std::ops::Range;

use httparse::Status;

use crate::limits::transport::HTTP_HEADERS;
use crate::model::credential::{jwts, looks_like_token, names_credential, parameters};
use crate::transport::text::quote;

const MASK: &str = "****";

/// Part of a request, fit to show.
#[derive(Debug, PartialEq, Eq)]
pub struct Shown {
    pub text: String,
    /// Everything doubtful is masked, but only what is named as a credential counts as one.
    pub has_credential: bool,
}

fn holds_token(text: &[u8]) -> bool {
    looks_like_token(text) || jwts(text).next().is_some()
}

fn lists_credential(pairs: &[u8], separator: u8) -> bool {
    jwts(pairs).next().is_some()
        || parameters(pairs, 0, separator).any(|parameter| names_credential(parameter.name))
}

/// The secrets of a request's target: its user information, its path after the first segment, and the values of
/// its query. Also whether one is a credential for certain.
fn secrets_of_target(target: &str) -> (Vec<Range<usize>>, bool) {
    let url = &target[..target.find(['?', ';', '#']).unwrap_or(target.len())];
    let query = target.len().min(url.len() + 1);
    let authority = url.find("://").filter(|_| !url.starts_with('/')).map_or(0, |at| at + 3);
    let path = url[authority..].find('/').map_or(url.len(), |at| authority + at);
    let user = url[authority..path].rfind('@').map(|len| authority..authority + len);
    let has_credential = user.is_some()
        || url[path..].split('/').any(|segment| holds_token(segment.as_bytes()))
        || lists_credential(&target.as_bytes()[query..], b'&');
    let (mut secrets, mut start) = (Vec::from_iter(user), path);
    for (index, segment) in url[path..].splitn(3, '/').enumerate() {
        if (index > 1 && !segment.is_empty()) || holds_token(segment.as_bytes()) {
            secrets.push(start..start + segment.len());
        }
        start += segment.len() + 1;
    }
    secrets.extend(parameters(target.as_bytes(), query, b'&').map(|parameter| parameter.value));
    (secrets, has_credential)
}

/// A request's target, without its secrets.
pub fn show_target(target: &str, show_secrets: bool) -> Shown {
    let (secrets, has_credential) = secrets_of_target(target);
    let mut text = target.to_owned();
    for secret in secrets.into_iter().rev().filter(|_| !show_secrets) {
        text.replace_range(secret, MASK);
    }
    Shown { text: quote(text.as_bytes()), has_credential }
}

/// Where the secrets of a whole request or response are. All of anything else may be one.
pub fn secrets_of_head(head: &[u8]) -> Vec<Range<usize>> {
    let start_of =
        |part: &[u8]| part.first().and_then(|first| head.element_offset(first)).unwrap_or(0);
    let (mut headers, mut secrets) =
        ([httparse::EMPTY_HEADER; HTTP_HEADERS], Vec::from_iter(jwts(head)));
    let mut request = httparse::Request::new(&mut headers);
    if let (Ok(Status::Complete(_)), Some(target)) = (request.parse(head), request.path) {
        let start = start_of(target.as_bytes());
        secrets.extend(
            secrets_of_target(target).0.into_iter().map(|it| start + it.start..start + it.end),
        );
    } else if !matches!(httparse::Response::new(&mut headers).parse(head), Ok(Status::Complete(_)))
    {
        secrets.push(0..head.len());
    }
    let values = headers.iter().filter(|header| is_private(header)).map(|header| header.value);
    secrets.extend(values.map(|value| start_of(value)..start_of(value) + value.len()));
    secrets
}

fn is_cookie(header: &httparse::Header<'_>) -> bool {
    ["cookie", "set-cookie"].iter().any(|name| header.name.eq_ignore_ascii_case(name))
}

fn is_private(header: &httparse::Header<'_>) -> bool {
    !header.value.is_empty() && (is_cookie(header) || names_credential(header.name.as_bytes()))
}

/// A header, if it is one that can hold a credential.
pub fn show_header(header: &httparse::Header<'_>, show_secrets: bool) -> Option<Shown> {
    if !is_private(header) {
        return None;
    }
    let value = if show_secrets { quote(header.value) } else { MASK.to_owned() };
    Some(Shown {
        text: format!("{}: {value}", quote(header.name.as_bytes())),
        has_credential: !is_cookie(header) || lists_credential(header.value, b';'),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_keeps_its_shape_and_loses_its_values() {
        for (target, text, has_credential) in [
            ("/mqtt", "/mqtt", false),
            ("/mqtt?id=7&keepalive=60", "/mqtt?id=****&keepalive=****", false),
            ("/mqtt?X-Amz-Signature=abc", "/mqtt?X-Amz-Signature=****", true),
            ("/mqtt?c2VjcmV0cw==", "/mqtt?****", false),
            ("/mqtt;access_token=abc", "/mqtt;access_token=****", true),
            ("/mqtt/", "/mqtt/", false),
            ("/mqtt/plant/7", "/mqtt/****", false),
            ("/ws/5f2b9c0e7a114d3c88/mqtt?v=1", "/ws/****?v=****", true),
            ("/5f2b9c0e7a114d3c88", "/****", true),
            ("/eyJhbGciOiJub25lIn0.e30.", "/****", true),
            ("ws://broker/mqtt/a@b", "ws://broker/mqtt/****", false),
            ("ws://ann:p@ss@broker/mqtt", "ws://****@broker/mqtt", true),
        ] {
            assert_eq!(show_target(target, false), Shown { text: text.into(), has_credential });
            assert_eq!(show_target(target, true), Shown { text: target.into(), has_credential });
        }
    }

    #[test]
    fn every_cookie_is_masked_and_only_some_are_credentials() {
        let show = |name, value: &str| {
            let shown = show_header(&httparse::Header { name, value: value.as_bytes() }, false)?;
            Some((shown.text, shown.has_credential))
        };
        assert_eq!(show("Cookie", "theme=dark"), Some(("Cookie: ****".into(), false)));
        assert_eq!(show("Cookie", "theme=dark; jwt=abc"), Some(("Cookie: ****".into(), true)));
        assert_eq!(show("Authorization", "Basic YTpi"), Some(("Authorization: ****".into(), true)));
        assert_eq!(show("Sec-WebSocket-Key", "YWJj"), None);
    }
}
