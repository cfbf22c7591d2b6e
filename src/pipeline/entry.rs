//! What the table of connections keeps for each.

use std::net::SocketAddr;

use super::nat::{Leading, Resemblance};
use super::stages::Stages;
use super::wiring::Shared;
use crate::model::{BySide, Segment, Side};
use crate::transport::Port;

pub struct Entry {
    /// The client's segments travel in the direction that the key lists first.
    client_is_forward: bool,
    /// Its port says nothing, and the listener is not yet known to be a broker.
    pub on_unknown_port: bool,
    /// Whose payload can no longer show that it is a leg of another. The client's first one settles that for both.
    pub is_compared: BySide<bool>,
    /// Until its first payload. While it may be a leg of another connection, it gets no session number.
    resemblance: Resemblance,
    pub leading: Leading,
    /// Its first payload is TLS.
    pub is_tls: bool,
    /// Its IP bytes, while the port is unknown.
    pub ip_bytes: u32,
    pub closed: bool,
    /// Its share of the memory in use.
    pub held: u32,
    pub stages: Stages,
}

impl Entry {
    pub fn new(
        stages: Stages,
        client_is_forward: bool,
        port: Port,
        resemblance: Resemblance,
    ) -> Self {
        Self {
            client_is_forward,
            on_unknown_port: port == Port::Other,
            is_compared: BySide::default(),
            resemblance,
            leading: Leading::default(),
            is_tls: false,
            ip_bytes: 0,
            closed: false,
            held: 0,
            stages,
        }
    }

    /// Who sends in a direction of its key.
    pub fn sender(&self, forward: bool) -> Side {
        if self.client_is_forward == forward { Side::Client } else { Side::Server }
    }

    /// Whether a segment under its key is simply its next: neither a payload to compare nor a later connection's.
    #[inline(always)]
    pub fn goes_on_with(&self, forward: bool, segment: &Segment<'_>) -> bool {
        !self.must_compare(forward, segment)
            && !self.stages.tcp.is_superseded_by(self.sender(forward), segment)
    }

    /// Whether a segment may show that this connection is a leg of another.
    #[inline(always)]
    pub fn must_compare(&self, forward: bool, segment: &Segment<'_>) -> bool {
        !self.is_compared[self.sender(forward)] && segment.payload_len > 0
    }

    /// Gives it the session number that its resemblance to another held back.
    pub fn stand_alone(&mut self, shared: &mut Shared<'_>) {
        let resemblance = std::mem::replace(&mut self.resemblance, Resemblance::None);
        if resemblance != Resemblance::None && !self.on_unknown_port {
            self.stages.recognise(shared);
        }
    }

    /// Gives the verdict, unless it is only the other leg of a connection that carried no payload.
    pub fn end(&mut self, given_up: Option<&str>, shared: &mut Shared<'_>) {
        if self.resemblance == Resemblance::SameNumbers {
            self.stand_alone(shared);
        }
        self.stages.end(given_up, shared);
    }

    /// Takes a segment while the port is unknown. Returns the listener, once it is sure to serve MQTT and nothing else.
    #[cold]
    pub fn prove_port(&mut self, ip_len: u32) -> Option<SocketAddr> {
        self.ip_bytes = self.ip_bytes.saturating_add(ip_len);
        self.on_unknown_port = !self.stages.analyzer().is_accepted();
        let session = self.stages.analyzer().session();
        // A proxy, or a port with TLS or WebSocket, may serve other things too.
        let is_proxy = session.wrapping.as_ref().is_some_and(|it| it.tunnel.is_some());
        (!self.on_unknown_port && !is_proxy && session.transport() == "tcp")
            .then_some(session.server)
    }

    /// Whether it is at least as likely to become a session as a connection on such a port.
    pub fn is_as_promising(&self, on_unknown_port: bool) -> bool {
        on_unknown_port || !self.on_unknown_port || self.stages.analyzer().is_recognised()
    }
}
