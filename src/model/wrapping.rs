//! What `transport` learns about the layers around MQTT.

use std::net::SocketAddr;

use super::side::Side;
use super::stream::Origin;
use super::tls::Tls;

/// The layers between TCP and MQTT. All absent on a plain connection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wrapping {
    /// The original client, from a PROXY header.
    pub proxied_client: Option<SocketAddr>,
    /// The tunnel, where the server is a proxy in front of the broker.
    pub tunnel: Option<Tunnel>,
    /// The TLS layer.
    pub tls: Option<Tls>,
    /// The WebSocket layer.
    pub websocket: Option<WebSocket>,
}

impl Wrapping {
    /// Whether the network cannot read what it carries. TLS with a NULL cipher only signs.
    pub fn is_encrypted(&self) -> bool {
        self.tls.as_ref().is_some_and(|tls| !tls.null_cipher)
    }
}

/// What a client asked of a proxy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tunnel {
    /// `SOCKS4`, `SOCKS5` or `HTTP CONNECT`.
    pub protocol: &'static str,
    /// The broker as `host:port`. It is captured, so untrusted.
    pub target: String,
}

/// What a WebSocket upgrade showed. Text in it is captured, so untrusted; credentials are already masked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WebSocket {
    /// The request's target, unless the capture began after it.
    pub path: Option<String>,
    /// Whether permessage-deflate is in use.
    pub compressed: bool,
}

/// Bytes of the TCP stream that are not MQTT's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhead {
    /// A PROXY header, or the request for a tunnel and its answer.
    Proxy,
    /// Whole handshake, change-cipher-spec and alert records.
    TlsHandshake,
    /// The header, nonce, tag and padding of application records.
    TlsRecord,
    /// The upgrade, frame headers and control frames.
    WebSocket,
    /// Bytes that permessage-deflate kept off the wire. The only kind that is subtracted.
    SavedByCompression,
}

/// Something that happened in a layer around MQTT.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// What happened.
    pub kind: NoticeKind,
    /// Who sent the bytes.
    pub sender: Side,
    /// Where they are.
    pub origin: Origin,
    /// The code of a TLS alert that could be read.
    pub alert: Option<u8>,
    /// One clause in plain words. It may quote captured text, and never a secret.
    pub text: String,
}

/// The kinds of [`Notice`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoticeKind {
    /// An ordinary step: a hello, an upgrade, a PROXY header.
    Step,
    /// An orderly goodbye: TLS close_notify or user_canceled, or a WebSocket close frame.
    Goodbye,
    /// A TLS alert that ends the connection as a failure.
    TlsAlert,
    /// The key log has no key for this connection, or there is no key log.
    TlsKeyMissing,
    /// The key log's key for this connection does not open it.
    TlsKeyWrong,
    /// Records cannot be opened for another reason: an unsupported cipher, a damaged record, a missed handshake.
    TlsUnreadable,
    /// A proxy did not open the tunnel.
    TunnelRefused,
    /// The server turned the WebSocket upgrade down.
    UpgradeRefused,
    /// The upgrade does not offer, or does not choose, the `mqtt` subprotocol.
    SubprotocolMissing,
    /// MQTT in a text frame.
    TextFrame,
    /// WebSocket framing or compression is broken.
    WebSocketBroken,
    /// An upgrade or a request to a proxy carries credentials outside TLS.
    CleartextCredentials,
    /// A bound in `limits` was reached.
    LimitReached,
}
