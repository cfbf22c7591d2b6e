//! Topics as a tree of bounded size, in which every branch has its exact total.

use std::cmp::Reverse;
use std::io;

use super::table::Tally;
use super::{Basis, Folding, Key, Meter, Order, Overflow, Top, Volume};
use crate::limits::report::{TREE_BRANCHES, TREE_DEPTH, TREE_TOPICS, TREE_UPPER_BRANCHES};

/// The branches, each directly before those under it, and the heaviest first among equals.
pub struct TopicTree {
    pub branches: Vec<Branch>,
    pub topics: u64,
    pub total: Volume,
}

/// One line of the tree.
#[derive(Clone, Debug)]
pub struct Branch {
    /// From 0.
    pub depth: usize,
    /// One level, or several that do not fork. Absent for the topics that its siblings leave out.
    pub name: Option<Vec<u8>>,
    /// The whole name of its topic, if it is just one.
    pub topic: Option<Vec<u8>>,
    /// How many topics it holds.
    pub topics: u64,
    pub volume: Volume,
}

#[derive(Default)]
struct Node {
    children: hashbrown::HashMap<Box<[u8]>, usize>,
    /// The topics in and under it, and their total.
    all: (u64, Volume),
    /// Those that no child holds.
    rest: (u64, Volume),
    /// A topic ends here.
    is_topic: bool,
}

struct Nodes(Vec<Node>);

impl TopicTree {
    /// Reads the topics twice: to choose the branches, and to add them up. `folding` is given each once.
    pub fn of(meter: &mut Meter<impl Overflow>, folding: &mut Folding) -> io::Result<Self> {
        let mut nodes = Nodes(vec![Node::default()]);
        let mut heaviest = Top::new(TREE_TOPICS, Order::Bytes(Basis::Mqtt));
        let mut upper = Vec::new();
        meter.scan_topics(|row, parties| {
            folding.add(&row, parties);
            if let Key::Topic(Some(topic)) = &row.key {
                nodes.grow(topic, 1, TREE_UPPER_BRANCHES / 2);
                upper.extend((upper.len() < TREE_UPPER_BRANCHES / 2).then(|| topic.to_vec()));
            }
            heaviest.offer(row);
        })?;
        let heaviest = heaviest.finish();
        for row in &heaviest.rows {
            if let Key::Topic(Some(topic)) = &row.key {
                nodes.grow(topic, TREE_DEPTH, TREE_BRANCHES);
            }
        }
        upper.iter().for_each(|topic| nodes.grow(topic, 2, TREE_BRANCHES));
        meter.drain_topics(|row, _| {
            match &row.key {
                Key::Topic(Some(topic)) => nodes.count(levels(topic), &row.volume),
                _ => nodes.count(std::iter::empty(), &row.volume),
            }
            Ok(())
        })?;
        let mut branches = Vec::new();
        nodes.list(0, None, 0, &mut branches);
        Ok(Self { branches, topics: heaviest.count(), total: heaviest.total() })
    }
}

fn levels(topic: &[u8]) -> impl Iterator<Item = &[u8]> {
    topic.splitn(TREE_DEPTH, |&byte| byte == b'/')
}

impl Nodes {
    /// Adds the first `depth` levels of a topic, while there are fewer than `most` nodes.
    fn grow(&mut self, topic: &[u8], depth: usize, most: usize) {
        let mut at = 0;
        for level in levels(topic).take(depth) {
            let new = self.0.len();
            if new >= most {
                return;
            }
            at = self.0[at].children.get(level).copied().unwrap_or_else(|| {
                self.0[at].children.insert(level.into(), new);
                self.0.push(Node::default());
                new
            });
        }
    }

    fn count<'a>(&mut self, mut levels: impl Iterator<Item = &'a [u8]>, volume: &Volume) {
        let add = |(topics, total): &mut (u64, Volume)| {
            *topics += 1;
            total.merge(volume);
        };
        let mut at = 0;
        loop {
            let (node, level) = (&mut self.0[at], levels.next());
            add(&mut node.all);
            match level.and_then(|level| node.children.get(level)) {
                Some(&child) => at = child,
                None => {
                    node.is_topic |= level.is_none();
                    return add(&mut node.rest);
                }
            }
        }
    }

    /// `path` is the name of `parent` from the root, which has none.
    fn list(&self, parent: usize, path: Option<&[u8]>, depth: usize, out: &mut Vec<Branch>) {
        let node = &self.0[parent];
        let mut children: Vec<_> = node.children.iter().collect();
        children.sort_by_key(|&(name, &at)| (Reverse(self.0[at].all.1.both().mqtt), name));
        for (level, &child) in children {
            let (mut name, mut at) = (level.to_vec(), child);
            while let (0, 1, Some((level, &only))) =
                (self.0[at].rest.0, self.0[at].children.len(), self.0[at].children.iter().next())
            {
                name.extend([b"/", &**level].concat());
                at = only;
            }
            let last = &self.0[at];
            let (topics, volume) = last.all;
            let whole = path.map_or(name.clone(), |path| [path, b"/", &name].concat());
            let topic = (topics == 1 && last.is_topic).then(|| whole.clone());
            if topic.is_none() {
                name.extend(b"/#");
            }
            out.push(Branch { depth, name: Some(name), topic, topics, volume });
            if !last.children.is_empty() {
                self.list(at, Some(&whole), depth + 1, out);
            }
        }
        let (topics, volume) = node.rest;
        let topic = path.filter(|_| topics == 1 && node.is_topic).map(<[u8]>::to_vec);
        out.extend((topics > 0).then_some(Branch { depth, name: None, topic, topics, volume }));
    }
}
