//! Masks what may be a credential in an upgrade request.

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

/// A request's target, without its user information, its path after the first segment, and the values of its query.
pub fn show_target(target: &str, show_secrets: bool) -> Shown {
    let (url, query) = target.split_at(target.find(['?', ';', '#']).unwrap_or(target.len()));
    let (delimiter, query) = query.split_at(query.len().min(1));
    let authority = url.find("://").filter(|_| !url.starts_with('/')).map_or(0, |at| at + 3);
    let (origin, path) =
        url.split_at(url[authority..].find('/').map_or(url.len(), |at| authority + at));
    let host = origin.rsplit_once('@').map(|(_, host)| host);
    let has_credential = host.is_some()
        || path.split('/').any(|segment| holds_token(segment.as_bytes()))
        || lists_credential(query.as_bytes(), b'&');
    if show_secrets {
        return Shown { text: quote(target.as_bytes()), has_credential };
    }
    let origin =
        host.map_or(origin.to_owned(), |host| format!("{}{MASK}@{host}", &url[..authority]));
    let segments = path.splitn(3, '/').enumerate().map(|(index, segment)| {
        let is_secret = (index > 1 && !segment.is_empty()) || holds_token(segment.as_bytes());
        if is_secret { MASK } else { segment }
    });
    let pairs = parameters(query.as_bytes(), 0, b'&').map(|parameter| match parameter.name {
        [] => MASK.to_owned(),
        name => format!("{}={MASK}", String::from_utf8_lossy(name)),
    });
    let (path, query) = (Vec::from_iter(segments).join("/"), Vec::from_iter(pairs).join("&"));
    Shown { text: quote(format!("{origin}{path}{delimiter}{query}").as_bytes()), has_credential }
}

/// A header, if it is one that can hold a credential.
pub fn show_header(header: &httparse::Header<'_>, show_secrets: bool) -> Option<Shown> {
    let is_cookie = header.name.eq_ignore_ascii_case("cookie");
    if header.value.is_empty() || !(is_cookie || names_credential(header.name.as_bytes())) {
        return None;
    }
    let value = if show_secrets { quote(header.value) } else { MASK.to_owned() };
    Some(Shown {
        text: format!("{}: {value}", quote(header.name.as_bytes())),
        has_credential: !is_cookie || lists_credential(header.value, b';'),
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
