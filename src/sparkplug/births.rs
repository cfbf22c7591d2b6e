//! What birth messages declare, so that later messages can leave it out.

use ahash::AHashMap;

use super::{DataType, Metric, Value};
use crate::limits::sparkplug::{BIRTH_BYTES, PATH_BYTES};

/// What a map entry and its allocations cost, beside their text.
const ENTRY_BYTES: usize = 96;

/// The names and types of one node's or one device's metrics.
#[derive(Default)]
pub struct Declarations {
    names: AHashMap<u64, Box<str>>,
    /// By [`path`].
    types: AHashMap<Box<str>, DataType>,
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
    /// Of its birth message. The broker forwards that to each subscriber, and a copy is not a new birth.
    fingerprint: u64,
    /// The node's own are under the empty name.
    devices: AHashMap<Box<[u8]>, Declarations>,
}

/// An edge node, or one of its devices.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub group: &'a [u8],
    pub node: &'a [u8],
    pub device: &'a [u8],
}

impl Source<'_> {
    fn node_key(&self) -> Vec<u8> {
        [self.group, b"/", self.node].concat()
    }
}

#[derive(Default)]
pub struct Births {
    nodes: AHashMap<Vec<u8>, Node>,
    bytes: usize,
}

impl Births {
    pub fn of(&self, source: Source<'_>) -> Option<&Declarations> {
        self.nodes.get(&source.node_key())?.devices.get(source.device)
    }

    /// Replaces what `source` declared before. A node's birth also ends its devices' lives.
    pub fn record(&mut self, source: Source<'_>, payload: &[u8], metrics: &[Metric]) {
        let key = source.node_key();
        let mut declarations = Declarations {
            bytes: 4 * ENTRY_BYTES + key.len() + source.device.len(),
            ..Default::default()
        };
        declarations.declare("", metrics);
        let fingerprint = self.nodes.hasher().hash_one(payload);
        let mut node = self.nodes.remove(&key).unwrap_or_default();
        if source.device.is_empty()
            && std::mem::replace(&mut node.fingerprint, fingerprint) != fingerprint
        {
            self.bytes -=
                std::mem::take(&mut node.devices).values().map(|old| old.bytes).sum::<usize>();
        }
        self.bytes -= node.devices.remove(source.device).map_or(0, |old| old.bytes);
        if self.bytes + declarations.bytes <= BIRTH_BYTES {
            self.bytes += declarations.bytes;
            node.devices.insert(source.device.into(), declarations);
        }
        if !node.devices.is_empty() {
            self.nodes.insert(key, node);
        }
    }
}
