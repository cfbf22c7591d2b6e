//! Who a session belongs to, across reconnects.

use std::borrow::Cow;
use std::net::IpAddr;
use std::rc::Rc;

use super::patterns::party;
use crate::sink::Session;

/// What the sessions of one client have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClientKey {
    /// The client id that it chose, or else the name in its certificate. Captured, so untrusted.
    Id(Rc<[u8]>),
    /// Its address, where the id is empty, assigned by the broker or not in the capture.
    Address(IpAddr),
}

impl ClientKey {
    /// The id, or the address as text.
    pub fn text(&self) -> Cow<'_, [u8]> {
        match self {
            Self::Id(id) => Cow::Borrowed(id),
            Self::Address(address) => Cow::Owned(address.to_string().into_bytes()),
        }
    }

    /// The number that stands for it where patterns are found.
    pub(super) fn party(&self) -> u32 {
        match self {
            Self::Id(id) => party(id),
            Self::Address(IpAddr::V4(address)) => party(&address.octets()),
            Self::Address(IpAddr::V6(address)) => party(&address.octets()),
        }
    }

    /// Whether it is an address, which an id may also look like.
    pub fn is_address(&self) -> bool {
        matches!(self, Self::Address(_))
    }
}

/// The client that a session counts towards.
pub fn client_key(session: &Session) -> ClientKey {
    match &session.client_id {
        // A broker assigns a new id to each connection, which would make each one a new client.
        Some(id) if !id.is_empty() && !session.id_was_assigned => ClientKey::Id(Rc::clone(id)),
        None if let Some(name) = session.client_name() => ClientKey::Id(name.into()),
        _ => ClientKey::Address(session.client.ip()),
    }
}
