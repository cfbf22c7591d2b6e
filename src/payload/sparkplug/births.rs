//! What birth messages declare, so that later messages can leave it out.

use std::hash::BuildHasher;
use std::net::IpAddr;

use hashbrown::HashMap;

use super::datatype::DataType;
use super::message::{Metric, Value};
use super::topic::Topic;
use crate::limits::payload::{BIRTH_BYTES, PATH_BYTES};

/// What a map entry and its allocations cost, beside their text.
const ENTRY_BYTES: usize = 96;

/// The names and types of one node's or one device's metrics.
#[derive(Default)]
pub struct Declarations {
    names: HashMap<u64, Box<str>>,
    /// By [`path`].
    types: HashMap<Box<str>, DataType>,
    bytes: usize,
}

/// Names a template's member by the metrics around it.
pub fn path(parent: &str, name: &str) -> Option<String> {
    (parent.len() + name.len() < PATH_BYTES).then(|| [parent, "\0", name].concat())
}

impl Declarations {
    pub fn name(&self, alias: u64) -> Option<&str> {
        self.names.get(&alias).map(AsRef::as_ref)
    }

    pub fn datatype(&self, path: &str) -> Option<DataType> {
        self.types.get(path).copied()
    }

    fn declare(&mut self, parent: &str, metrics: &[Metric]) {
        for metric in metrics {
            let Some(name) = &metric.name else { continue };
            let Some(path) = path(parent, name).filter(|_| self.bytes < BIRTH_BYTES / 2) else {
                continue;
            };
            self.bytes += 2 * ENTRY_BYTES + name.len() + path.len();
            if let Value::Template(template) = &metric.value {
                self.declare(&path, &template.metrics);
            }
            self.names.extend(metric.alias.map(|alias| (alias, name.as_str().into())));
            self.types.extend(metric.datatype.map(|datatype| (path.into(), datatype)));
        }
    }
}

#[derive(Default)]
struct Node {
    /// The hash of its birth message. The broker forwards that to each subscriber, and a copy is not a new birth.
    fingerprint: u64,
    /// The node's own are under the empty name.
    devices: HashMap<Box<[u8]>, Declarations>,
}

/// `GROUP/NODE`.
fn node_name(topic: &Topic<'_>) -> Vec<u8> {
    [topic.group, b"/", topic.node].concat()
}

#[derive(Default)]
pub struct Births {
    /// By broker and name.
    nodes: HashMap<(IpAddr, Vec<u8>), Node>,
    /// The broker of each name's latest birth. In a cluster or over a bridge, its data also passes other brokers.
    latest_broker: HashMap<Vec<u8>, IpAddr>,
    bytes: usize,
}

impl Births {
    /// What the topic's node or device declared at this broker, or else at another.
    pub fn of(&self, broker: IpAddr, topic: &Topic<'_>) -> Option<&Declarations> {
        let mut key = (broker, node_name(topic));
        let node = self.nodes.get(&key).or_else(|| {
            key.0 = *self.latest_broker.get(&key.1)?;
            self.nodes.get(&key)
        });
        node?.devices.get(topic.device.unwrap_or_default())
    }

    /// Replaces what the topic's node or device declared before. A node's new birth also forgets its devices.
    pub fn record(
        &mut self,
        broker: IpAddr,
        topic: &Topic<'_>,
        payload: &[u8],
        metrics: &[Metric],
    ) {
        let (key, device) = ((broker, node_name(topic)), topic.device.unwrap_or_default());
        let mut declarations = Declarations {
            bytes: 5 * ENTRY_BYTES + 2 * key.1.len() + device.len(),
            ..Default::default()
        };
        declarations.declare("", metrics);
        let fingerprint = self.nodes.hasher().hash_one(payload);
        let mut node = self.nodes.remove(&key).unwrap_or_default();
        // Retained certificates come in any order, so a node's may follow those of its devices.
        if topic.device.is_none()
            && !topic.is_certificate
            && std::mem::replace(&mut node.fingerprint, fingerprint) != fingerprint
        {
            self.bytes -=
                std::mem::take(&mut node.devices).values().map(|old| old.bytes).sum::<usize>();
        }
        self.bytes -= node.devices.remove(device).map_or(0, |old| old.bytes);
        if self.bytes + declarations.bytes <= BIRTH_BYTES {
            self.bytes += declarations.bytes;
            node.devices.insert(device.into(), declarations);
        }
        if node.devices.is_empty() {
            self.latest_broker.remove(&key.1);
        } else {
            self.latest_broker.insert(key.1.clone(), broker);
            self.nodes.insert(key, node);
        }
    }
}
