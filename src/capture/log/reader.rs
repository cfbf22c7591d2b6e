//! Decides which lines belong to the conversation, and who sent their bytes.

use super::habits::Habits;
use super::label::Label;
use super::line::{Line, Parser};
use super::packets::{is_packet, may_open_packet, opens_connect};
use super::spelling::{Cause, Doubt, Shape, Spelling};
use super::transfer::{LineCounts, Listener, Transfer, Unreadable};
use crate::model::{Side, Time};

/// A full row of a dump, behind which the same write may go on.
const ROW: usize = 16;

/// The latest line that gave a direction or bytes. The next lines may go on it.
#[derive(Default)]
struct Heading {
    label: String,
    time: Option<Time>,
    sender: Option<Side>,
    socket: Option<u32>,
    is_modem: bool,
    count: Option<usize>,
    /// How many bytes have come under it.
    len: usize,
    /// The number of its last line with bytes, and that line's length.
    last: (u64, usize),
    /// The address behind its last row, in a dump.
    next_address: Option<u64>,
    /// Another line has come between.
    is_interrupted: bool,
}

impl Heading {
    /// How many of the bytes that it announced have not come.
    fn owed(&self) -> usize {
        self.count.map_or(0, |count| count.saturating_sub(self.len))
    }

    fn is_continued_by(&self, line: &Line<'_>, spelling: &Spelling) -> bool {
        if spelling.shape == Shape::MoreItems {
            return true;
        } else if line.sender.is_some() {
            let is_same = line.sender == self.sender && !line.is_modem;
            let is_next_row = spelling.address.is_some() && spelling.address == self.next_address;
            let counts_alike = line
                .label
                .count()
                .is_none_or(|it| Some(it) == self.count && it != spelling.bytes.len());
            return is_same
                && (is_next_row || self.owed() >= spelling.bytes.len().max(1) && counts_alike);
        }
        let pays = self.owed() > 0
            && spelling.shape != Shape::Number
            && spelling.bytes.len() >= self.owed().min(ROW / 2);
        let is_next_row =
            self.len == 0 || spelling.address.is_none() || spelling.address == self.next_address;
        let is_paid =
            self.count.is_some() && self.owed() == 0 && self.len > 0 && line.label.has_words();
        pays || !self.is_interrupted
            && is_next_row
            && !is_paid
            && line.label.repeats(Label(&self.label))
    }
}

#[derive(Default)]
pub struct Reader {
    parser: Parser,
    state: State,
}

#[derive(Default)]
struct State {
    habits: Habits,
    heading: Heading,
    /// The modem's socket that carried the latest CONNECT.
    socket: Option<u32>,
    counts: LineCounts,
}

impl Reader {
    /// Learns the log's habits from lines that are then read, and says whether they hold a packet or a frame.
    pub fn survey(&mut self, text: &str) -> bool {
        let counts = self.state.counts;
        // Twice, since a habit may show only once another is known.
        for _ in 0..2 {
            self.read(text, &mut ());
            self.parser.rewind();
            self.state = State {
                habits: std::mem::take(&mut self.state.habits),
                counts,
                ..State::default()
            };
        }
        self.state.habits.has_packets
    }

    /// Reads whole lines. Any of LF, CRLF and CR ends one.
    pub fn read(&mut self, text: &str, listener: &mut impl Listener) {
        for text in lines(text) {
            self.state.counts.all += 1;
            let line = self.parser.parse(text);
            self.state.take(line, listener);
        }
    }

    /// Counts lines that are not worth reading.
    pub fn skip(&mut self, text: &str) {
        self.state.counts.all += lines(text).count() as u64;
    }

    pub fn finish(&mut self, listener: &mut impl Listener) -> LineCounts {
        self.state.end_heading(listener);
        self.state.counts
    }
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.trim_matches('\r').split('\r'))
}

impl State {
    fn take(&mut self, mut line: Line<'_>, listener: &mut impl Listener) {
        let spelling = line.spelling.take().or_else(|| self.repeated_rows(&line));
        let Some(spelling) = spelling.filter(|it| !self.is_final_address(&line, it)) else {
            return self.take_words(&line, listener);
        };
        if spelling.bytes.is_empty() && spelling.doubt.is_none() {
            // A line without bytes, such as a list's bracket or a comment, may still head the next lines.
            if spelling.shape != Shape::MoreItems {
                self.begin_heading(&line, line.sender, listener);
            }
            return;
        }
        if self.is_echo(&line) {
            return;
        }
        self.habits.learn_indents(&line, &spelling);
        let stated = line.sender.or(self.habits.sender_by_indent(&line));
        let continues = self.heading.is_continued_by(&line, &spelling)
            && (stated.is_none() || stated == self.heading.sender);
        let follows_bytes = self.heading.len > 0 && !self.heading.is_interrupted;
        let sender = stated.or(self.heading.sender.filter(|_| continues));
        let is_announced = continues && (self.heading.sender.is_some() || follows_bytes);
        let is_annotated =
            follows_bytes && sender.is_none() && line.label.0.trim_end().ends_with(':');
        let is_alike = follows_bytes
            && line.label.repeats(Label(&self.heading.label))
            && spelling.shape != Shape::Number;
        if !(is_announced || is_annotated || is_alike || is_surely_bytes(&line, &spelling)) {
            return self.take_words(&line, listener);
        }
        let socket = line.socket.or(self.heading.socket.filter(|_| continues));
        if opens_connect(&spelling.bytes) {
            self.socket = socket;
        }
        let label = if continues { Label(&self.heading.label) } else { line.label };
        let is_modem = line.is_modem || continues && self.heading.is_modem;
        let verdict = match socket.zip(self.socket) {
            Some((this, ours)) if this != ours => Err(None),
            _ if continues && self.heading.len > 0 => self.habits.admit_more(sender),
            _ => {
                self.habits.admit(if is_modem { Label("") } else { label }, sender, &spelling.bytes)
            }
        };
        match verdict {
            Ok(sender_in_fact) => {
                if !continues {
                    self.begin_heading(&line, sender, listener);
                }
                self.pass_on(&line, &spelling, sender_in_fact, listener);
            }
            Err(why) => {
                why.into_iter().for_each(|why| listener.skipped(self.counts.all, why));
                self.heading.is_interrupted = true;
            }
        }
    }

    /// Takes a line without bytes, which may announce some.
    fn take_words(&mut self, line: &Line<'_>, listener: &mut impl Listener) {
        let is_prompt = matches!(line.label.0.trim(), "" | ">" | "@");
        if is_prompt
            || self.heading.is_modem
                && self.heading.len == 0
                && !line.is_modem
                && line.label.0.trim_end().ends_with(" >")
        {
            return;
        }
        if line.sender.is_some() || self.heading.owed() == 0 {
            let socket = line.socket.or(self
                .heading
                .socket
                .filter(|_| line.is_modem && self.heading.len == 0 && line.sender.is_some()));
            self.begin_heading(line, line.sender, listener);
            self.heading.socket = socket;
        } else {
            self.heading.is_interrupted = true;
        }
    }

    fn begin_heading(
        &mut self,
        line: &Line<'_>,
        sender: Option<Side>,
        listener: &mut impl Listener,
    ) {
        self.end_heading(listener);
        let mut label = std::mem::take(&mut self.heading.label);
        label.clear();
        label.push_str(line.label.0);
        let count = line.label.count().filter(|_| !line.is_modem && sender.is_some());
        self.heading = Heading {
            label,
            time: line.time,
            sender,
            socket: line.socket,
            is_modem: line.is_modem,
            count,
            ..Heading::default()
        };
    }

    /// A log may print only the start of a long write.
    fn end_heading(&mut self, listener: &mut impl Listener) {
        let (heading, owed) = (&self.heading, self.heading.owed());
        if heading.len > 0 && owed > 0 && self.habits.counts_bytes {
            let (line, at) = heading.last;
            let doubt = Doubt { at, cause: Cause::Shortened, len: Some(owed) };
            listener.unreadable(
                heading.sender.map(|it| self.habits.in_fact(it)),
                Unreadable { line, doubt },
            );
        }
        self.habits.counts_bytes |= heading.count == Some(heading.len) && heading.len > 1;
        self.heading.count = None;
    }

    fn pass_on(
        &mut self,
        line: &Line<'_>,
        spelling: &Spelling,
        sender: Option<Side>,
        listener: &mut impl Listener,
    ) {
        let (number, heading, len) = (self.counts.all, &mut self.heading, spelling.bytes.len());
        let continues = heading.len > 0;
        heading.len += len;
        heading.last = (number, spelling.start);
        heading.next_address = spelling.address.map(|address| address.wrapping_add(len as u64));
        // What follows a command that holds its data is the reply.
        heading.is_interrupted = line.is_modem;
        let may_go_on = match heading.count {
            Some(_) => heading.owed() > 0,
            None => len == ROW && !is_packet(&spelling.bytes),
        };
        if len > 0 {
            self.counts.used += 1;
            listener.bytes(Transfer {
                line: number,
                time: line.time.or(heading.time),
                sender,
                bytes: &spelling.bytes,
                continues,
                ends_write: !may_go_on && spelling.doubt.is_none(),
            });
        }
        if let Some(mut doubt) = spelling.doubt {
            doubt.len = doubt.len.or(Some(heading.owed()).filter(|&owed| owed > 0));
            heading.len += doubt.len.unwrap_or(0);
            listener.unreadable(sender, Unreadable { line: number, doubt });
        }
    }

    /// The `*` of a dump.
    fn repeated_rows(&self, line: &Line<'_>) -> Option<Spelling> {
        let doubt = Some(Doubt { at: 0, cause: Cause::RepeatedRows, len: None });
        (self.heading.next_address.is_some() && line.label.0.trim() == "*").then(|| Spelling {
            doubt,
            shape: Shape::MoreItems,
            ..Spelling::default()
        })
    }

    /// hexdump and od end with the address behind the last byte.
    fn is_final_address(&self, line: &Line<'_>, spelling: &Spelling) -> bool {
        self.heading.next_address.is_some()
            && spelling.address.is_none()
            && spelling.shape != Shape::MoreItems
            && !line.label.has_words()
            && line.sender.is_none()
            && spelling.bytes.first().is_none_or(|&first| first == 0)
            && spelling.bytes.len() <= 4
    }

    /// A modem repeats each command, and some logs show both.
    fn is_echo(&self, line: &Line<'_>) -> bool {
        let command = |label: &str| label.rfind("AT").map(|at| label[at..].to_owned());
        let heading = &self.heading;
        line.is_modem
            && heading.is_modem
            && heading.len > 0
            && line.sender == Some(Side::Client)
            && command(line.label.0) == command(&heading.label)
            && line.label.0.rsplit_once("AT").and_then(|(prefix, _)| Label(prefix).direction())
                == Some(Side::Server)
    }
}

/// Whether a line is bytes by itself, and not numbers in a sentence.
fn is_surely_bytes(line: &Line<'_>, spelling: &Spelling) -> bool {
    let len = spelling.bytes.len() + spelling.doubt.map_or(0, |doubt| doubt.len.unwrap_or(0));
    let is_vouched_for = line.is_modem
        || spelling.shape == Shape::Row
        || is_packet(&spelling.bytes)
        || line.label.count() == Some(len);
    is_vouched_for
        || match spelling.shape {
            Shape::Number if len > 1 => !line.label.has_words(),
            Shape::Number => line.sender.is_some() && line.label.introduces_one_byte(),
            Shape::Code if len < 4 && line.sender.is_some() => may_open_packet(&spelling.bytes),
            _ => len >= 4 || line.label.introduces_bytes(),
        }
}
