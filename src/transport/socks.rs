//! The messages of SOCKS 4, 4a and 5.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::Range;

use super::prefix::{Match, starts_with_any};
use super::text::quote;
use crate::model::Side;

const CONNECT: u8 = 1;
/// The first byte of the login of RFC 1929, and of its answer.
const LOGIN: u8 = 1;
const WITH_PASSWORD: u8 = 2;
const NO_METHOD: u8 = 0xff;
const GRANTED_V4: u8 = 90;

pub enum Message<'a> {
    /// The client lists the ways in which it can log in.
    Methods,
    Login {
        user: &'a [u8],
        password: &'a [u8],
    },
    Request {
        version: u8,
        host: String,
        port: u16,
    },
    /// The proxy accepts a method or a login, and waits for more.
    Proceed {
        wants_login: bool,
    },
    Granted,
    Refused(&'static str),
}

/// Whether `bytes` begin with a client's first message.
pub fn greeting(bytes: &[u8]) -> Match {
    from_client(bytes, true).means(())
}

/// Whether `bytes` begin with a proxy's first message.
pub fn answer(bytes: &[u8]) -> Match {
    starts_with_any(bytes, &[&[5], &[0, 90], &[0, 91], &[0, 92], &[0, 93]])
}

/// Whether `segment` is exactly a login, a request or its reply, for a capture that lacks what came before.
pub fn is_later_message(side: Side, segment: &[u8]) -> bool {
    let message = match side {
        Side::Client => from_client(segment, false),
        Side::Server => from_proxy(segment, Awaited::Reply),
    };
    matches!(message, Match::Yes((_, len)) if len == segment.len() && len > 4)
}

/// The client's message at the start of `bytes`, and its length.
pub fn from_client(bytes: &[u8], is_first: bool) -> Match<(Message<'_>, usize)> {
    let is_method = |method: &u8| matches!(method, 0..=9 | 0x80..=0x8f);
    let mut fields = Fields(bytes);
    let message = match bytes {
        [] | [4 | 5] => None,
        [4, CONNECT, ..] if is_first => match fields.request_v4() {
            None if bytes.iter().skip(8).any(|byte| matches!(byte, 1..0x20)) => return Match::No,
            request => request,
        },
        [5, count @ 1..=9, methods @ ..] if is_first => {
            if !methods.iter().take((*count).into()).all(is_method) {
                return Match::No;
            }
            fields.take(2 + usize::from(*count)).map(|_| Message::Methods)
        }
        _ if is_first => return Match::No,
        [LOGIN, ..] => fields.login(),
        [5, CONNECT] | [5, CONNECT, 0] | [5, CONNECT, 0, 1 | 3 | 4, ..] => {
            fields.address().map(|(host, port)| Message::Request { version: 5, host, port })
        }
        _ => return Match::No,
    };
    message.map_or(Match::Maybe, |message| Match::Yes((message, bytes.len() - fields.0.len())))
}

/// Where the user name and the password are, if a client's whole message is a login.
pub fn secrets(message: &[u8]) -> Vec<Range<usize>> {
    let Match::Yes((Message::Login { user, password }, len)) = from_client(message, false) else {
        return Vec::new();
    };
    vec![2..2 + user.len(), len - password.len()..len]
}

/// What the proxy answers next.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Awaited {
    #[default]
    Method,
    LoginStatus,
    Reply,
}

/// The proxy's message at the start of `bytes`, and its length.
pub fn from_proxy(bytes: &[u8], awaited: Awaited) -> Match<(Message<'_>, usize)> {
    let mut fields = Fields(bytes);
    let message = match (awaited, bytes) {
        (_, [] | [0 | LOGIN | 5]) => None,
        (Awaited::Method, [0, code, ..]) => fields.take(8).map(|_| match *code {
            GRANTED_V4 => Message::Granted,
            _ => Message::Refused("it rejected the request"),
        }),
        (Awaited::Method, [5, method, ..]) => fields.take(2).map(|_| match *method {
            NO_METHOD => Message::Refused("it accepts none of the client's ways to log in"),
            method => Message::Proceed { wants_login: method == WITH_PASSWORD },
        }),
        // Some proxies begin the login's status with SOCKS's version, 5.
        (_, [LOGIN, status, ..]) | (Awaited::LoginStatus, [5, status, ..]) => {
            fields.take(2).map(|_| match status {
                0 => Message::Proceed { wants_login: false },
                _ => Message::Refused("it rejected the login"),
            })
        }
        (Awaited::Reply, [5, _] | [5, _, 0] | [5, _, 0, 1 | 3 | 4, ..]) => {
            fields.address().map(|_| reply(bytes[1]))
        }
        _ => return Match::No,
    };
    message.map_or(Match::Maybe, |message| Match::Yes((message, bytes.len() - fields.0.len())))
}

fn reply(code: u8) -> Message<'static> {
    Message::Refused(match code {
        0 => return Message::Granted,
        2 => "its rules do not allow the connection",
        3 => "the broker's network is unreachable",
        4 => "the broker's host is unreachable",
        5 => "the broker refused the connection",
        6 => "the broker did not answer in time",
        7 | 8 => "it does not support the request",
        _ => "it failed, and does not say why",
    })
}

/// The unread bytes of a message. Each method gives nothing if they run out.
struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    fn counted(&mut self) -> Option<&'a [u8]> {
        let [len] = self.array()?;
        self.take(len.into())
    }

    fn terminated(&mut self) -> Option<&'a [u8]> {
        let len = self.0.iter().position(|byte| *byte < 0x20).filter(|&at| self.0[at] == 0)?;
        Some(&self.take(len + 1)?[..len])
    }

    fn login(&mut self) -> Option<Message<'a>> {
        self.take(1)?;
        Some(Message::Login { user: self.counted()?, password: self.counted()? })
    }

    /// The host and port of a request or a reply of version 5.
    fn address(&mut self) -> Option<(String, u16)> {
        let host = match self.array()? {
            [_, _, _, 1] => IpAddr::from(self.array::<4>()?).to_string(),
            [_, _, _, 4] => format!("[{}]", IpAddr::from(self.array::<16>()?)),
            _ => quote(self.counted()?),
        };
        Some((host, u16::from_be_bytes(self.array()?)))
    }

    fn request_v4(&mut self) -> Option<Message<'a>> {
        self.take(2)?;
        let (port, address) = (u16::from_be_bytes(self.array()?), self.array::<4>()?);
        let _user = self.terminated()?;
        let host = match address {
            [0, 0, 0, 1..=255] => quote(self.terminated()?),
            _ => Ipv4Addr::from(address).to_string(),
        };
        Some(Message::Request { version: 4, host, port })
    }
}
