//! Arranges sorted topics as a tree. A level that does not fork gets no line of its own.

use std::ops::Range;

use crate::limits::topics::TREE_DEPTH;
use crate::mqtt::topic::levels;

/// A line of the tree.
pub struct Node {
    /// What its name follows.
    pub lead: String,
    /// What the lines below its name follow.
    pub margin: String,
    /// The topic that it is, or all those under it.
    pub topics: Range<usize>,
    /// For a line that is no topic itself: the length of the name that they share.
    pub shared: Option<usize>,
}

/// `names` are in the order of a tree.
pub fn arrange(names: &[&[u8]]) -> Vec<Node> {
    let mut tree = Tree { names, nodes: Vec::new() };
    tree.add(0..names.len(), 0, "", 0);
    tree.nodes
}

struct Tree<'a> {
    names: &'a [&'a [u8]],
    nodes: Vec<Node>,
}

impl Tree<'_> {
    /// Adds topics that share their first `level` levels.
    fn add(&mut self, topics: Range<usize>, level: usize, margin: &str, depth: usize) {
        let fork = |name| levels(name).nth(level).filter(|_| depth < TREE_DEPTH);
        let (names, mut start) = (self.names, topics.start);
        let groups = names[topics.clone()]
            .chunk_by(|&one, &next| fork(one).is_some_and(|it| Some(it) == fork(next)));
        for group in groups {
            let end = start + group.len();
            let (twig, stem) = match (depth, end == topics.end) {
                (0, _) => ("", ""),
                (_, true) => ("└ ", "  "),
                (_, false) => ("├ ", "│ "),
            };
            let (lead, inner) = ([margin, twig].concat(), [margin, stem].concat());
            let (first, last) = (group[0], group[group.len() - 1]);
            let common = levels(first).zip(levels(last)).take_while(|(one, other)| one == other);
            let (count, len) =
                common.fold((0, 0), |(count, len), (it, _)| (count + 1, len + it.len() + 1));
            let shared = (len <= first.len()).then_some(len);
            let below = start + usize::from(shared.is_none())..end;
            let margin = [inner.as_str(), if below.is_empty() { "  " } else { "│ " }].concat();
            let topics = if shared.is_some() { start..end } else { start..start + 1 };
            self.nodes.push(Node { lead, margin, topics, shared });
            self.add(below, count, &inner, depth + 1);
            start = end;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_forks_get_lines_of_their_own() {
        let names = ["/x", "a", "a/b/c/1", "a/b/c/2", "a/d", "e/f/g", "e/f/h"];
        let line = |node: &Node| {
            let name = names[node.topics.start];
            node.lead.clone() + node.shared.map_or(name, |len| &name[..len])
        };
        let lines: Vec<_> = arrange(&names.map(str::as_bytes)).iter().map(line).collect();
        let expected = [
            "/x",
            "a",
            "├ a/b/c/",
            "│ ├ a/b/c/1",
            "│ └ a/b/c/2",
            "└ a/d",
            "e/f/",
            "├ e/f/g",
            "└ e/f/h",
        ];
        assert_eq!(lines, expected);
    }
}
