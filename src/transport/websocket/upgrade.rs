//! The HTTP request and response that open a WebSocket.

use httparse::{EMPTY_HEADER, Header, Status};

use super::credentials::{Shown, show_header, show_target};
use crate::limits::transport::HTTP_HEADERS;
use crate::model::BySide;
use crate::transport::prefix::Match;
use crate::transport::text::{mentions, quote};

const SUBPROTOCOL: &str = "sec-websocket-protocol";

pub struct Request {
    pub len: usize,
    pub method: String,
    pub target: Shown,
    /// The headers that may hold credentials.
    pub private_headers: Vec<Shown>,
    pub wants_websocket: bool,
    pub offers_mqtt: bool,
    /// The path ends in `/mqtt`, as most brokers' do.
    pub path_names_mqtt: bool,
}

pub struct Response {
    pub len: usize,
    pub code: u16,
    /// The code and its reason.
    pub status: String,
    pub upgraded: bool,
    pub chose_mqtt: bool,
    pub deflate: bool,
    pub independent_messages: BySide<bool>,
}

/// Whether a segment that begins a request leaves any chance of a WebSocket.
pub fn request_is_promising(segment: &[u8]) -> bool {
    let mut headers = [EMPTY_HEADER; HTTP_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    match length(request.parse(segment)) {
        Match::Yes(_) => has(request.headers, "upgrade", "websocket"),
        Match::Maybe => request.method.is_none_or(|method| method == "GET"),
        Match::No => false,
    }
}

impl Request {
    pub fn parse(bytes: &[u8], show_secrets: bool) -> Match<Self> {
        let mut headers = [EMPTY_HEADER; HTTP_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        length(request.parse(bytes)).and_then(|len| {
            let (target, headers) = (request.path.unwrap_or_default(), &*request.headers);
            let path = target.split('?').next().unwrap_or_default();
            let wants_websocket = has(headers, "upgrade", "websocket");
            Match::Yes(Self {
                len,
                method: quote(request.method.unwrap_or_default().as_bytes()),
                target: show_target(target, show_secrets),
                private_headers: headers
                    .iter()
                    .filter_map(|header| show_header(header, show_secrets))
                    .collect(),
                wants_websocket,
                offers_mqtt: wants_websocket && has(headers, SUBPROTOCOL, "mqtt"),
                path_names_mqtt: wants_websocket && path.trim_end_matches('/').ends_with("/mqtt"),
            })
        })
    }
}

impl Response {
    pub fn parse(bytes: &[u8]) -> Match<Self> {
        let mut headers = [EMPTY_HEADER; HTTP_HEADERS];
        let mut response = httparse::Response::new(&mut headers);
        length(response.parse(bytes)).and_then(|len| {
            let (code, reason) =
                (response.code.unwrap_or_default(), response.reason.unwrap_or_default());
            let extension = |word| has(response.headers, "sec-websocket-extensions", word);
            Match::Yes(Self {
                len,
                code,
                status: quote(format!("{code} {reason}").trim_end().as_bytes()),
                upgraded: code == 101 && has(response.headers, "upgrade", "websocket"),
                chose_mqtt: has(response.headers, SUBPROTOCOL, "mqtt"),
                deflate: extension("permessage-deflate"),
                independent_messages: BySide(
                    ["client_no_context_takeover", "server_no_context_takeover"].map(extension),
                ),
            })
        })
    }
}

fn length(parsed: httparse::Result<usize>) -> Match<usize> {
    match parsed {
        Ok(Status::Complete(len)) => Match::Yes(len),
        Ok(Status::Partial) => Match::Maybe,
        Err(_) => Match::No,
    }
}

fn has(headers: &[Header<'_>], name: &str, word: &str) -> bool {
    headers
        .iter()
        .any(|header| header.name.eq_ignore_ascii_case(name) && mentions(header.value, word))
}
