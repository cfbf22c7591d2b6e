//! Topics for people: a tree, with each topic's values under its name.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::tree::{self, Node};
use super::unmatched::Unmatched;
use super::values::Reader;
use crate::limits::report::TEXT_ROWS;
use crate::limits::topics::TREE_NAME_BYTES;
use crate::mqtt::topic::levels;
use crate::output::escape::visible;
use crate::output::style::{self, Screen};
use crate::output::table::{GAP, push_note, shortened};
use crate::output::units::{counted, grouped};
use crate::report::are_clearer;
use crate::report::topics::{Crowd, Entry, Totals};

const HEADINGS: Cells<&str> = ["messages", "rate", "from", "to"];
/// The widest that a client's name is shown.
const CLIENT_ROOM: usize = 14;
/// The bytes of a value that the widest page could show.
const VALUE_ROOM: usize = 200;
/// The tree has up to so many topics, and patterns in place of more.
const FEW_TOPICS: u64 = 100;
const NOBODY: &str = "nobody";

type Cells<T = String> = [T; 4];

/// A topic, or a pattern.
struct Topic {
    name: Vec<u8>,
    messages: u64,
    cells: Cells,
    /// The lines under its name.
    values: Vec<String>,
}

#[derive(Default)]
pub struct Page {
    /// The first of them.
    topics: Vec<Topic>,
    topic_count: u64,
    patterns: Vec<Topic>,
    pattern_count: u64,
    unheard: u64,
    unmatched: Unmatched,
}

impl Page {
    pub fn add(&mut self, entry: &Entry<'_>, reader: &Reader) {
        match *entry {
            Entry::Topic { name, totals, last, subscribers } => {
                self.topic_count += 1;
                self.unheard += u64::from(subscribers.count == 0);
                if self.topics.len() < TEXT_ROWS {
                    self.topics.push(Topic {
                        name: start_of(name).to_vec(),
                        messages: totals.messages,
                        cells: cells(totals, subscribers, reader),
                        values: reader.values(name, totals, last, VALUE_ROOM),
                    });
                }
            }
            Entry::Pattern { filter, topics, latest, totals, subscribers } => {
                self.pattern_count += 1;
                if let Some(last) = totals.last.as_ref().filter(|_| self.patterns.len() < TEXT_ROWS)
                {
                    let mut values = reader.values(latest, totals, last, VALUE_ROOM);
                    if latest != filter {
                        values.insert(
                            0,
                            format!("{}, last {}", counted(topics, "topic"), visible(latest)),
                        );
                    }
                    self.patterns.push(Topic {
                        name: start_of(filter).to_vec(),
                        messages: totals.messages,
                        cells: cells(totals, subscribers, reader),
                        values,
                    });
                }
            }
            Entry::Filter { filter, subscribers } => {
                self.unmatched.add(start_of(filter), subscribers, &who(subscribers, ""))
            }
        }
    }

    /// Patterns take the place of topics if they were added, and are asked for or clearer.
    pub fn push(mut self, out: &mut Vec<u8>, screen: Screen, asks_for_patterns: bool) {
        let is_folded = !self.patterns.is_empty()
            && (asks_for_patterns
                || are_clearer(self.pattern_count as usize, self.topic_count, FEW_TOPICS));
        if is_folded {
            self.topics = std::mem::take(&mut self.patterns);
            // The user's own come first, and not in the order of a tree.
            self.topics.sort_by(|one, next| levels(&one.name).cmp(levels(&next.name)));
        }
        if self.topics.is_empty() {
            push_note(out, screen, "No topic had a message.");
        } else {
            self.push_tree(out, screen);
        }
        let (filters, filter_count) = std::mem::take(&mut self.unmatched).lines(is_folded);
        if !filters.is_empty() {
            let heading = screen.paint(style::HEADING, "Filters that no message matches");
            out.extend(format!("\n{heading}\n").bytes());
        }
        for (filter, whose) in &filters {
            let filter = shortened(&visible(filter), screen.page_width() - whose.width() - 4);
            out.extend(format!("  {}  {whose}\n", screen.paint(style::TOPIC, &filter)).bytes());
        }
        let notes = self.notes(is_folded, filter_count - filters.len() as u64);
        out.extend((!notes.is_empty()).then_some(b'\n'));
        notes.iter().for_each(|note| push_note(out, screen, note));
    }

    fn notes(&self, is_folded: bool, more_filters: u64) -> Vec<String> {
        let left_out = |more: u64, noun| {
            let text = counted(more, noun);
            (more > 0).then(|| {
                format!("Not shown: {text}. Narrow with --topic, or list all with --format csv.")
            })
        };
        let (count, noun) = if is_folded {
            (self.pattern_count, "more pattern")
        } else {
            (self.topic_count, "more topic")
        };
        let notes = [
            is_folded.then(|| "+ stands for a level that varies by device. --by topic lists each topic.".to_owned()),
            left_out(count - self.topics.len() as u64, noun),
            left_out(more_filters, "more filter"),
            self.topics.iter().any(|topic| topic.messages == 0)
                .then(|| "← counts deliveries, where no publisher is in the capture.".to_owned()),
            (self.unheard > 0).then(|| {
                format!(
                    "Nobody in this capture hears {} of {}. Subscribers may connect elsewhere, or inside TLS.",
                    grouped(self.unheard),
                    counted(self.topic_count, "topic")
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }

    fn push_tree(&self, out: &mut Vec<u8>, screen: Screen) {
        let names: Vec<_> = self.topics.iter().map(|topic| &topic.name[..]).collect();
        let lines: Vec<_> = tree::arrange(&names).into_iter().map(|node| self.line(node)).collect();
        let widths: Cells<usize> = std::array::from_fn(|column| {
            let cells = lines.iter().map(|line| line.cells[column].width());
            cells.fold(HEADINGS[column].len(), usize::max)
        });
        let room = screen.page_width().saturating_sub(widths.iter().map(|it| it + GAP).sum());
        let named = lines.iter().map(|line| line.node.lead.width() + line.name.width());
        let names = named.filter(|&width| width <= room).fold("topic".len(), usize::max);
        let columns = Columns { screen, names, widths };
        let heading = format!("{:names$}{}", "topic", columns.cells(HEADINGS));
        out.extend((screen.paint(style::HEADING, &heading) + "\n").bytes());
        lines.iter().for_each(|line| columns.push(out, line));
    }

    fn line(&self, node: Node) -> Line<'_> {
        let topics = &self.topics[node.topics.clone()];
        let Topic { name, cells, values, .. } = &topics[0];
        let Some(len) = node.shared else {
            return Line { name: visible(name).into_owned(), cells: cells.clone(), values, node };
        };
        let mut cells = Cells::default();
        if let sum @ 1.. = topics.iter().map(|topic| topic.messages).sum() {
            cells[0] = grouped(sum);
        }
        Line { name: format!("{}#", visible(&name[..len])), cells, values: &[], node }
    }
}

struct Line<'a> {
    node: Node,
    name: String,
    cells: Cells,
    values: &'a [String],
}

struct Columns {
    screen: Screen,
    /// The width of the tree with its names.
    names: usize,
    widths: Cells<usize>,
}

impl Columns {
    fn cells(&self, cells: Cells<&str>) -> String {
        let mut text = String::new();
        for (column, (cell, width)) in cells.into_iter().zip(self.widths).enumerate() {
            let padding = " ".repeat(width - cell.width());
            let is_number = column < 2;
            text.extend(if is_number { ["  ", &padding, cell] } else { ["  ", cell, &padding] });
        }
        text.trim_end().to_owned()
    }

    fn push(&self, out: &mut Vec<u8>, line: &Line<'_>) {
        let (Node { lead, margin, shared, .. }, page) = (&line.node, self.screen.page_width());
        let name = shortened(&line.name, page - lead.width());
        let cells = self.cells(line.cells.each_ref().map(String::as_str));
        let space = match self.names.checked_sub(lead.width() + name.width()) {
            _ if cells.is_empty() => String::new(),
            Some(left) => " ".repeat(left),
            // A name is never cut to fit its column, since it is there to be copied.
            None => format!("\n{margin:0$}", self.names),
        };
        let name =
            self.screen.paint(if shared.is_some() { style::FAINT } else { style::TOPIC }, &name);
        out.extend(format!("{lead}{name}{space}{cells}\n").bytes());
        for value in line.values {
            out.extend(format!("{margin}{}\n", start_within(value, page - margin.width())).bytes());
        }
    }
}

fn start_of(name: &[u8]) -> &[u8] {
    &name[..name.len().min(TREE_NAME_BYTES)]
}

/// Text in at most `room` columns.
fn start_within(text: &str, room: usize) -> String {
    if text.width() <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(1);
        used < room
    };
    text.chars().take_while(fits).chain(['…']).collect()
}

fn cells(totals: &Totals, subscribers: Crowd<'_>, reader: &Reader) -> Cells {
    let messages = match totals.messages {
        0 => format!("← {}", grouped(totals.deliveries)),
        messages => grouped(messages),
    };
    let rate = reader.rate(totals, subscribers).map(rate).unwrap_or_default();
    [messages, rate, who(totals.publishers(), ""), who(subscribers, NOBODY)]
}

/// In the shortest unit of time that has a whole message.
fn rate(per_second: f64) -> String {
    let units = [(1.0, "s"), (60.0, "min"), (3600.0, "h")];
    let fitting = units.into_iter().find(|(seconds, _)| per_second * seconds >= 0.95);
    let (seconds, unit) = fitting.unwrap_or((86_400.0, "day"));
    let rate = per_second * seconds;
    format!("{rate:.0$}/{unit}", usize::from(rate < 9.95))
}

fn who(crowd: Crowd<'_>, nobody: &str) -> String {
    match (crowd.count, crowd.first) {
        (1, Some(name)) => shortened(&visible(name), CLIENT_ROOM),
        (0, _) => nobody.to_owned(),
        (count, _) => counted(count, "client"),
    }
}
