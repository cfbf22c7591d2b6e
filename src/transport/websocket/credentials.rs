//! Masks what may be a credential in an upgrade request.

use crate::transport::text::{mentions, quote};

const MASK: &str = "****";

/// Part of a request, fit to show.
#[derive(Debug, PartialEq, Eq)]
pub struct Shown {
    pub text: String,
    /// Everything doubtful is masked, but only what is named as a credential counts as one.
    pub has_credential: bool,
}

fn names_credential(name: &str) -> bool {
    const WORDS: [&str; 10] = [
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
    ];
    let name = name.trim().replace('_', "-");
    WORDS.iter().any(|word| mentions(name.as_bytes(), word))
        || ["key", "sig"].iter().any(|word| name.eq_ignore_ascii_case(word))
}

fn lists_credential(pairs: &str, separator: char) -> bool {
    let mut named = pairs.split(separator).filter_map(|pair| pair.split_once('='));
    named.any(|(name, value)| names_credential(name) && !value.is_empty())
}

/// A request's target, without its user information and the values of its query.
pub fn show_target(target: &str, show_secrets: bool) -> Shown {
    let (path, query) = target.split_at(target.find(['?', ';', '#']).unwrap_or(target.len()));
    let (delimiter, query) = query.split_at(query.len().min(1));
    let userinfo =
        path.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?.1)));
    let has_credential = userinfo.is_some() || lists_credential(query, '&');
    if show_secrets {
        return Shown { text: quote(target.as_bytes()), has_credential };
    }
    let path = userinfo
        .map_or_else(|| path.to_owned(), |(scheme, host)| format!("{scheme}://{MASK}@{host}"));
    let pairs =
        query.split('&').filter(|pair| !pair.is_empty()).map(|pair| match pair.split_once('=') {
            // A bare token in base64 ends in `=`, and is not a name.
            Some((name, value)) if !value.trim_matches('=').is_empty() => format!("{name}={MASK}"),
            _ => MASK.to_owned(),
        });
    let masked = format!("{path}{delimiter}{}", pairs.collect::<Vec<_>>().join("&"));
    Shown { text: quote(masked.as_bytes()), has_credential }
}

/// A header, if it is one that can hold a credential.
pub fn show_header(header: &httparse::Header<'_>, show_secrets: bool) -> Option<Shown> {
    let is_cookie = header.name.eq_ignore_ascii_case("cookie");
    if header.value.is_empty() || !(is_cookie || names_credential(header.name)) {
        return None;
    }
    let value = if show_secrets { quote(header.value) } else { MASK.to_owned() };
    Some(Shown {
        text: format!("{}: {value}", quote(header.name.as_bytes())),
        has_credential: !is_cookie || lists_credential(&String::from_utf8_lossy(header.value), ';'),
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
