//! WebSocket: the upgrade, then frames.

mod credentials;
mod frames;
mod header;
mod inflate;
mod upgrade;

pub use credentials::secrets_of_head;
pub use header::{are_binary_frames, sender_of_mqtt_frames};
pub use upgrade::{Request, Response, request_is_promising};

use super::greeting::{http_request, http_response};
use super::held::Event;
use super::outlet::Outlet;
use super::prefix::Match;
use super::stream::{Inner, Stream};
use crate::limits::transport::HTTP_HEAD_BYTES;
use crate::model::{BySide, Chunk, NoticeKind, Origin, Overhead, Seq, Side, Time};
use frames::Frames;

/// What one side is sending.
enum Stage {
    /// The start of an HTTP head, and where it began.
    Head(Vec<u8>, Option<Origin>),
    /// HTTP that is no upgrade. Another attempt may follow.
    Body,
    Frames,
}

impl Default for Stage {
    fn default() -> Self {
        Self::Head(Vec::new(), None)
    }
}

/// What the request asked for.
#[derive(Clone, Copy)]
struct Wanted {
    websocket: bool,
    mqtt: bool,
    /// Where it ends in TCP's stream.
    end: Seq,
}

/// The HTTP and WebSocket layer of one connection.
pub struct WebSocket {
    stages: BySide<Stage>,
    frames: BySide<Frames>,
    wanted: Option<Wanted>,
    /// The path names MQTT. That makes it a session only if it never carries a message to judge by.
    path_names_mqtt: bool,
    latest: Origin,
    inner: Inner,
}

impl WebSocket {
    pub fn new(inner: Inner) -> Self {
        Self {
            stages: BySide::default(),
            frames: BySide(Side::BOTH.map(Frames::new)),
            wanted: None,
            path_names_mqtt: false,
            latest: Origin::default(),
            inner,
        }
    }
}

impl Stream for WebSocket {
    fn take(&mut self, side: Side, event: Event<'_>, out: &mut Outlet<'_>) {
        self.latest = event.origin();
        match event {
            Event::Data(chunk) => self.data(side, chunk, out),
            Event::Gap(_) if matches!(self.stages[side], Stage::Body) => {}
            Event::Gap(gap) => {
                if let Stage::Head(..) = self.stages[side] {
                    self.join_late(side, out);
                }
                self.frames[side].gap(gap, &mut self.inner, out);
            }
        }
    }

    fn inner(&self) -> Option<&dyn Stream> {
        Some(&*self.inner.stream)
    }

    fn is_waiting(&self) -> bool {
        self.inner.stream.is_waiting()
    }

    fn wake(&mut self, now: Time, out: &mut Outlet<'_>) {
        self.inner.stream.wake(now, out);
    }

    fn finish(&mut self, out: &mut Outlet<'_>) {
        for side in Side::BOTH {
            if let Stage::Head(head, Some(_)) = &self.stages[side] {
                out.overhead(side, Overhead::WebSocket, head.len());
                self.join_late(side, out);
            }
            self.frames[side].finish(self.latest, &mut self.inner, out);
        }
        if self.path_names_mqtt && !self.inner.is_used() {
            out.recognise();
        }
        self.inner.stream.finish(out);
    }

    fn held_bytes(&self) -> usize {
        let held = |side| match &self.stages[side] {
            Stage::Head(head, _) => head.capacity(),
            Stage::Body | Stage::Frames => self.frames[side].held_bytes(),
        };
        size_of::<Self>() + held(Side::Client) + held(Side::Server) + self.inner.stream.held_bytes()
    }
}

impl WebSocket {
    fn data(&mut self, side: Side, mut chunk: Chunk<'_>, out: &mut Outlet<'_>) {
        while !chunk.bytes.is_empty() {
            match self.stages[side] {
                Stage::Frames => return self.frames[side].data(chunk, &mut self.inner, out),
                Stage::Body if begins_head(side, chunk.bytes) == Match::Yes(()) => {
                    self.stages[side] = Stage::default()
                }
                Stage::Body => return out.overhead(side, Overhead::WebSocket, chunk.bytes.len()),
                Stage::Head(..) => chunk.bytes = &chunk.bytes[self.head(side, chunk, out)..],
            }
        }
    }

    /// Adds to an HTTP head, and gives the number of bytes that belonged to it.
    fn head(&mut self, side: Side, chunk: Chunk<'_>, out: &mut Outlet<'_>) -> usize {
        let Stage::Head(mut head, began) = std::mem::take(&mut self.stages[side]) else { return 0 };
        let (had, origin) = (head.len(), began.unwrap_or(chunk.origin));
        head.extend_from_slice(chunk.bytes);
        let is_http = begins_head(side, &head) != Match::No;
        let read = match side {
            _ if !is_http => Match::No,
            // Parsing only at the end of a line keeps a head sent bytewise from taking quadratic time.
            _ if !chunk.bytes.contains(&b'\n') => Match::Maybe,
            Side::Client => Request::parse(&head, out.context.show_secrets)
                .and_then(|request| Match::Yes(self.request(request, origin, out))),
            Side::Server => Response::parse(&head)
                .and_then(|response| Match::Yes(self.response(response, origin, out))),
        };
        // A client goes on only after the answer. Bytes that have heard more of it are later ones.
        let is_answer =
            side == Side::Server && self.wanted.is_some_and(|it| origin.heard - it.end <= 0);
        let len = match read {
            Match::Yes(len) => {
                let len = len.max(had);
                if out.context.is_tapped {
                    let secrets = secrets_of_head(&head[..len]);
                    out.used(side, chunk.place_of_first(len - had), len, &secrets);
                }
                len
            }
            Match::Maybe if head.len() <= HTTP_HEAD_BYTES => {
                self.stages[side] = Stage::Head(head, Some(origin));
                return chunk.bytes.len();
            }
            Match::No if !is_http && !is_answer => {
                self.join_late(side, out);
                had
            }
            Match::No if !is_http => {
                self.refused("with something that is not HTTP", origin, out);
                head.len()
            }
            Match::Maybe | Match::No => {
                let text = "the HTTP head is malformed or too long to read";
                out.notice(NoticeKind::Step, side, origin, text);
                out.reject();
                self.join_late(side, out);
                had
            }
        };
        out.overhead(side, Overhead::WebSocket, len);
        len - had
    }

    fn join_late(&mut self, side: Side, out: &mut Outlet<'_>) {
        if out.wrapping().websocket.is_none() {
            out.describe(|wrapping| wrapping.websocket = Some(crate::model::WebSocket::default()));
        }
        self.stages[side] = Stage::Frames;
        self.frames[side].start_late(out);
    }

    fn request(&mut self, request: Request, origin: Origin, out: &mut Outlet<'_>) -> usize {
        let side = Side::Client;
        self.wanted = Some(Wanted {
            websocket: request.wants_websocket,
            mqtt: request.offers_mqtt,
            end: self.latest.sent,
        });
        self.path_names_mqtt = request.path_names_mqtt;
        let purpose = if request.wants_websocket { "WebSocket upgrade" } else { "HTTP request" };
        let mut text = format!("{purpose}: {} {}", request.method, request.target.text);
        request.private_headers.iter().for_each(|header| text.extend([", ", &header.text]));
        if !request.wants_websocket {
            self.stages[side] = Stage::Body;
            out.reject();
            out.notice(NoticeKind::Step, side, origin, text);
            return request.len;
        }
        self.stages[side] = Stage::Frames;
        let path = Some(request.target.text.clone());
        out.describe(|wrapping| wrapping.websocket.get_or_insert_default().path = path);
        out.notice(NoticeKind::Step, side, origin, text);
        if request.offers_mqtt {
            out.recognise();
        } else {
            out.notice(
                NoticeKind::SubprotocolMissing,
                side,
                origin,
                "the upgrade does not offer the mqtt subprotocol",
            );
        }
        let exposed = request
            .private_headers
            .iter()
            .chain([&request.target])
            .find(|part| part.has_credential);
        if let Some(part) = exposed.filter(|_| out.wrapping().tls.is_none()) {
            let text =
                format!("the upgrade request carries a credential without TLS ({})", part.text);
            out.notice(NoticeKind::CleartextCredentials, side, origin, text);
        }
        request.len
    }

    fn response(&mut self, response: Response, origin: Origin, out: &mut Outlet<'_>) -> usize {
        if !response.upgraded {
            self.refused(&format!("with {}", response.status), origin, out);
            return response.len;
        }
        self.stages[Side::Server] = Stage::Frames;
        for side in Side::BOTH {
            self.frames[side].agree(response.deflate, response.independent_messages[side]);
        }
        out.describe(|wrapping| {
            wrapping.websocket.get_or_insert_default().compressed = response.deflate
        });
        let text = if response.deflate {
            "WebSocket accepted, with compression"
        } else {
            "WebSocket accepted"
        };
        out.notice(NoticeKind::Step, Side::Server, origin, text);
        if response.chose_mqtt {
            out.recognise();
        } else if self.wanted.is_some_and(|wanted| wanted.mqtt) {
            let text = "the broker's answer does not choose the mqtt subprotocol";
            out.notice(NoticeKind::SubprotocolMissing, Side::Server, origin, text);
        }
        response.len
    }

    fn refused(&mut self, how: &str, origin: Origin, out: &mut Outlet<'_>) {
        self.stages = BySide([Stage::Body, Stage::Body]);
        if self.path_names_mqtt {
            out.recognise();
        }
        out.reject();
        let (kind, what) = match self.wanted {
            Some(Wanted { websocket: true, .. }) => {
                (NoticeKind::UpgradeRefused, "the WebSocket upgrade")
            }
            _ => (NoticeKind::Step, "the request"),
        };
        out.notice(kind, Side::Server, origin, format!("{what} was answered {how}"));
    }
}

fn begins_head(side: Side, bytes: &[u8]) -> Match {
    match side {
        Side::Client => http_request(bytes),
        Side::Server => http_response(bytes),
    }
}
