//! What all connections share.

use std::sync::Arc;

use super::keylog::{KeyLog, KeyLogReport, Random};
use crate::model::{BySide, Certificate};

/// Buffers that a layer borrows for the length of one call, so that no connection owns any.
#[derive(Default)]
pub(super) struct Scratch {
    pub plaintext: Vec<u8>,
    pub record_buffers: Vec<Vec<u8>>,
    pub unmasked: Vec<u8>,
    pub inflated: Vec<u8>,
    pub deflate_stream: Option<Box<flate2::Decompress>>,
}

/// Keys, settings and scratch space, shared by all connections.
pub struct Context {
    pub(super) looks_like_mqtt: fn(&[u8]) -> bool,
    pub(super) keys: KeyLog,
    pub(super) keys_may_grow: bool,
    pub(super) show_secrets: bool,
    /// The receiver wants to know where each layer's bytes lie.
    pub is_tapped: bool,
    pub(super) named_ports: Vec<u16>,
    /// Each side's latest Certificate message and what it held. A broker sends the same one to every client.
    pub(super) latest_certificates: BySide<(Vec<u8>, Arc<[Certificate]>)>,
    pub(super) scratch: Scratch,
}

impl Context {
    /// `looks_like_mqtt` is true of well-formed packets that line up with the end of the bytes,
    /// and of a convincing start of a long one.
    pub fn new(looks_like_mqtt: fn(&[u8]) -> bool) -> Self {
        Self {
            looks_like_mqtt,
            keys: KeyLog::default(),
            keys_may_grow: false,
            show_secrets: false,
            is_tapped: false,
            named_ports: Vec::new(),
            latest_certificates: BySide::default(),
            scratch: Scratch::default(),
        }
    }

    /// Adds whole lines of an NSS key log. Call it again as the file grows.
    pub fn add_key_log(&mut self, text: &[u8]) -> KeyLogReport {
        self.keys.add(text)
    }

    /// Makes TLS connections wait a little for keys that are not in the log yet.
    pub fn key_log_may_grow(&mut self, may_grow: bool) {
        self.keys_may_grow = may_grow;
    }

    /// Leaves the credentials in an upgrade or a request to a proxy unmasked.
    pub fn show_secrets(&mut self, show: bool) {
        self.show_secrets = show;
    }

    /// The lines of a key log that belong to one connection.
    pub fn key_log_of(&self, client_random: &Random) -> String {
        self.keys.lines(client_random)
    }

    /// Names further MQTT ports, for the targets of tunnels.
    pub fn name_ports(&mut self, ports: &[u16]) {
        self.named_ports = ports.to_vec();
    }

    pub(super) fn may_have_keys(&self, client_random: &Random) -> bool {
        self.keys_may_grow || self.keys.knows(client_random)
    }
}
