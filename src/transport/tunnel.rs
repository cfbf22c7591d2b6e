//! A tunnel through a SOCKS or HTTP proxy: the request and its answer, then the client's own stream.

use super::greeting::{Greeting, http_response};
use super::held::Event;
use super::outlet::Outlet;
use super::port::Port;
use super::prefix::Match;
use super::socks::{self, Awaited, Message};
use super::stream::{Inner, Stream};
use super::text::quote;
use super::websocket::{Request, Response, secrets_of_head};
use crate::limits::transport::HTTP_HEAD_BYTES;
use crate::model::{self, BySide, Chunk, Gap, GapCause, NoticeKind, Origin, Overhead, Side, Time};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Socks,
    /// The capture lacks the first messages.
    SocksJoinedLate,
    Http,
}

#[derive(Default)]
struct Direction {
    /// The start of a message that straddles segments.
    partial: Vec<u8>,
    has_spoken: bool,
    /// A gap that may have held only the talk with the proxy.
    gap: Option<Gap>,
    /// What follows is the tunnel's content.
    open: bool,
}

pub struct Tunnel {
    protocol: Protocol,
    directions: BySide<Direction>,
    awaited: Awaited,
    /// The latest refusal. It is reported last, since an HTTP client may answer it with credentials.
    refusal: Option<(Origin, String)>,
    inner: Inner,
}

impl Tunnel {
    pub fn new(protocol: Protocol, inner: Inner, out: &mut Outlet<'_>) -> Self {
        // A proxy carries other things too, so only the port in the request promises anything.
        out.redirect(Port::Other);
        let mut directions = BySide::<Direction>::default();
        directions[Side::Client].has_spoken = protocol == Protocol::SocksJoinedLate;
        let awaited =
            if protocol == Protocol::SocksJoinedLate { Awaited::Reply } else { Awaited::Method };
        Self { protocol, directions, awaited, refusal: None, inner }
    }

    fn data(&mut self, side: Side, mut chunk: Chunk<'_>, out: &mut Outlet<'_>) {
        while !self.directions[side].open && !chunk.bytes.is_empty() {
            chunk.bytes = &chunk.bytes[self.negotiate(side, chunk, out)..];
        }
        if !chunk.bytes.is_empty()
            && let Some(gap) = self.directions[side].gap.take()
            && !matches!(Greeting::of(chunk.bytes), Match::Yes(_))
        {
            self.inner.gap(side, Gap { len: None, ..gap }, out);
        }
        self.inner.data(side, chunk, out);
    }

    /// Adds to a message to or from the proxy, and gives the number of bytes that belonged to it.
    fn negotiate(&mut self, side: Side, chunk: Chunk<'_>, out: &mut Outlet<'_>) -> usize {
        let mut bytes = std::mem::take(&mut self.directions[side].partial);
        let had = bytes.len();
        bytes.extend_from_slice(chunk.bytes);
        let read = match (self.protocol, side) {
            (Protocol::Socks | Protocol::SocksJoinedLate, _) => {
                self.socks(side, &bytes, chunk.origin, out)
            }
            // Parsing only at the end of a line keeps a head sent bytewise from taking quadratic time.
            (Protocol::Http, _) if had > 0 && !chunk.bytes.contains(&b'\n') => Match::Maybe,
            (Protocol::Http, Side::Client) => self.http_request(&bytes, chunk.origin, out),
            (Protocol::Http, Side::Server) => self.http_response(&bytes, chunk.origin, out),
        };
        let direction = &mut self.directions[side];
        let len = match read {
            Match::Yes(len) => {
                (direction.has_spoken, direction.gap) = (true, None);
                let len = len.max(had);
                if out.context.is_tapped {
                    let secrets = match self.protocol {
                        Protocol::Http => secrets_of_head(&bytes[..len]),
                        _ if side == Side::Client => socks::secrets(&bytes[..len]),
                        _ => Vec::new(),
                    };
                    out.used(side, chunk.place_of_first(len - had), len, &secrets);
                }
                len
            }
            Match::Maybe if bytes.len() <= HTTP_HEAD_BYTES => {
                direction.partial = bytes;
                return chunk.bytes.len();
            }
            Match::Maybe | Match::No => {
                direction.open = true;
                direction.gap.get_or_insert(Gap {
                    len: None,
                    cause: GapCause::Unreadable,
                    origin: chunk.origin,
                });
                had
            }
        };
        out.overhead(side, Overhead::Proxy, len);
        len - had
    }

    fn socks(
        &mut self,
        side: Side,
        bytes: &[u8],
        origin: Origin,
        out: &mut Outlet<'_>,
    ) -> Match<usize> {
        let message = match side {
            Side::Client => socks::from_client(bytes, !self.directions[side].has_spoken),
            Side::Server => socks::from_proxy(bytes, self.awaited),
        };
        message.and_then(|(message, len)| {
            match message {
                Message::Methods => {}
                Message::Login { user, password } => {
                    let login = match out.context.show_secrets {
                        true => format!("{}:{}", quote(user), quote(password)),
                        false => "****".into(),
                    };
                    exposed(&format!("SOCKS5 login {login}"), origin, out);
                }
                Message::Request { version, host, port } => {
                    self.directions[side].open = true;
                    let protocol = if version == 4 { "SOCKS4" } else { "SOCKS5" };
                    requested(protocol, format!("{host}:{port}"), origin, out);
                }
                Message::Proceed { wants_login: true } => self.awaited = Awaited::LoginStatus,
                Message::Proceed { wants_login: false } => self.awaited = Awaited::Reply,
                Message::Granted => self.granted(origin, out),
                Message::Refused(why) => self.refusal = Some((origin, why.into())),
            }
            Match::Yes(len)
        })
    }

    fn http_request(&mut self, bytes: &[u8], origin: Origin, out: &mut Outlet<'_>) -> Match<usize> {
        Request::parse(bytes, out.context.show_secrets).and_then(|request| {
            self.directions[Side::Client].open = true;
            requested("HTTP CONNECT", request.target.text, origin, out);
            for header in request.private_headers.iter().filter(|header| header.has_credential) {
                exposed(&header.text, origin, out);
            }
            Match::Yes(request.len)
        })
    }

    fn http_response(
        &mut self,
        bytes: &[u8],
        origin: Origin,
        out: &mut Outlet<'_>,
    ) -> Match<usize> {
        // What follows a refusal is its body, until the next answer.
        if self.refusal.is_some() && http_response(bytes) == Match::No {
            return Match::Yes(bytes.len());
        }
        Response::parse(bytes).and_then(|response| {
            if (200..300).contains(&response.code) {
                self.granted(origin, out);
            } else {
                self.refusal = Some((origin, format!("it answered {}", response.status)));
                self.directions[Side::Client].open = false;
            }
            Match::Yes(response.len)
        })
    }

    fn granted(&mut self, origin: Origin, out: &mut Outlet<'_>) {
        (self.directions[Side::Server].open, self.refusal) = (true, None);
        out.notice(NoticeKind::Step, Side::Server, origin, "the proxy opened the tunnel");
    }
}

fn requested(protocol: &'static str, target: String, origin: Origin, out: &mut Outlet<'_>) {
    let port = target.rsplit(':').next().and_then(|port| port.parse().ok());
    out.redirect(port.map_or(Port::Other, |port| Port::of(port, &out.context.named_ports)));
    let text = format!("{protocol} request for a tunnel to {target}");
    out.notice(NoticeKind::Step, Side::Client, origin, text);
    out.describe(|wrapping| wrapping.tunnel = Some(model::Tunnel { protocol, target }));
}

fn exposed(credential: &str, origin: Origin, out: &mut Outlet<'_>) {
    let text = format!("the login to the proxy travels without TLS ({credential})");
    out.notice(NoticeKind::CleartextCredentials, Side::Client, origin, text);
}

impl Stream for Tunnel {
    fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>) {
        let direction = &mut self.directions[side];
        match event {
            Event::Data(chunk) => self.data(side, chunk, out),
            Event::Gap(gap) if direction.open => self.inner.gap(side, gap, out),
            Event::Gap(gap) => {
                (direction.partial, direction.has_spoken, direction.gap) =
                    (Vec::new(), true, Some(gap));
                if side == Side::Server {
                    self.awaited = Awaited::Reply;
                }
            }
        }
    }

    fn is_waiting(&self) -> bool {
        self.inner.stream.is_waiting()
    }

    fn wake(&mut self, now: Time, out: &mut Outlet<'_>) {
        self.inner.stream.wake(now, out);
    }

    fn finish(&mut self, out: &mut Outlet<'_>) {
        if let Some((origin, why)) = self.refusal.take().filter(|_| out.port() != Port::Other) {
            out.recognise();
            let text = format!("the proxy did not open the tunnel: {why}");
            out.notice(NoticeKind::TunnelRefused, Side::Server, origin, text);
        }
        self.inner.stream.finish(out);
    }

    fn held_bytes(&self) -> usize {
        let partial: usize = self.directions.0.iter().map(|it| it.partial.capacity()).sum();
        size_of::<Self>() + partial + self.inner.stream.held_bytes()
    }
}
