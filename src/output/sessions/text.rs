//! Sessions as a table. Its columns are as wide as its rows need, so rows are stored as cells and aligned later.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::SocketAddr;

use unicode_width::UnicodeWidthStr;

use super::encryption::describe_encryption;
use super::tally::Tally;
use crate::model::{Elapsed, Side, Time};
use crate::output::escape::{is_plain, push_visible};
use crate::output::latency;
use crate::output::style::{self, Screen};
use crate::output::table::{GAP, push_note};
use crate::output::units::push_address;
use crate::output::units::{WallClock, counted, grouped, push_number, push_size};
use crate::report::Delays;
use crate::sink::{End, Ending, Session};

struct Column {
    heading: &'static str,
    is_right: bool,
    /// Its width when rows are printed before all are known.
    guess: usize,
    /// The words around its cell on a row's second line.
    words: [&'static str; 2],
}

const fn column(
    heading: &'static str,
    is_right: bool,
    guess: usize,
    words: [&'static str; 2],
) -> Column {
    Column { heading, is_right, guess, words }
}

const COLUMNS: [Column; 12] = [
    column("#", true, 4, ["", ""]),
    column("began", true, 9, ["", ""]),
    column("client id", false, 16, ["", ""]),
    column("user", false, 12, ["user ", ""]),
    column("client", false, 21, ["from ", ""]),
    column("broker", false, 21, ["to ", ""]),
    column("MQTT", false, 9, ["MQTT ", ""]),
    column("packets", true, 7, ["", " packets"]),
    column("bytes", true, 7, ["", ""]),
    column("lasted", true, 7, ["lasted ", ""]),
    column("RTT", true, 7, ["RTT ", ""]),
    column("end", false, 18, ["", ""]),
];
const BEGAN: usize = 1;
const CLIENT_ID: usize = 2;
const USER: usize = 3;
const BROKER: usize = 5;
/// The columns that move to a second line until the first fits: RTT, MQTT, broker, user, packets, bytes, lasted, client.
const MOVABLE: [usize; 8] = [10, 6, BROKER, USER, 7, 8, 9, 4];
const NOTHING: &[u8] = b"-";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Placing {
    FirstLine,
    SecondLine,
    /// It says the same in every row.
    Nowhere,
}

/// A longer client id widens only its own row.
const WIDEST_COLUMN: usize = 47;
/// With more clients than this, only the overall latency follows the table.
const FEW_CLIENTS: usize = 5;

pub struct Table {
    screen: Screen,
    widths: [usize; COLUMNS.len()],
    placings: [Placing; COLUMNS.len()],
    pub first_frame: Option<Time>,
    first_day: Option<WallClock>,
    has_users: bool,
    has_times: bool,
    /// Rows have been printed, so the widths are fixed.
    is_fixed: bool,
    first_broker: Option<SocketAddr>,
    several_brokers: bool,
    ends: BTreeMap<End, u64>,
    pub delays: Delays,
}

impl Table {
    pub fn new(screen: Screen) -> Self {
        Self {
            screen,
            widths: COLUMNS.map(|column| column.heading.len()),
            placings: [Placing::FirstLine; COLUMNS.len()],
            first_frame: None,
            first_day: None,
            has_users: false,
            has_times: false,
            is_fixed: false,
            first_broker: None,
            several_brokers: false,
            ends: BTreeMap::new(),
            delays: Delays::new(FEW_CLIENTS),
        }
    }

    /// Makes the columns wide enough for most rows that are still to come.
    pub fn guess_widths(&mut self, now: Time) {
        self.widths = std::array::from_fn(|column| self.widths[column].max(COLUMNS[column].guess));
        (self.is_fixed, self.several_brokers, self.has_users) = (true, true, true);
        self.first_frame.get_or_insert(now);
    }

    /// Appends a session's cells, each before a tab, then a sentence if the verdict needs one, a tab and `filter`.
    pub fn push_cells(
        &mut self,
        out: &mut Vec<u8>,
        session: &Session,
        tally: &Tally,
        ending: &Ending,
        filter: &[u8],
    ) {
        *self.ends.entry(ending.end).or_default() += 1;
        self.several_brokers |= *self.first_broker.get_or_insert(session.server) != session.server;
        self.has_times |= session.provenance.has_times();
        self.has_users |= session.user_name.is_some();
        let first_day = *self
            .first_day
            .get_or_insert_with(|| WallClock::at(self.first_frame.unwrap_or(session.started)));
        let (mut column, mut start) = (0, out.len());
        let mut close = |out: &mut Vec<u8>| {
            if !self.is_fixed {
                let width = &mut self.widths[column];
                *width = width_of(column, &out[start..]).clamp(*width, WIDEST_COLUMN);
            }
            out.push(b'\t');
            (column, start) = (column + 1, out.len());
        };
        push_number(out, session.number);
        close(out);
        let began = WallClock::at(session.started);
        if session.provenance.has_times() {
            if began.date() != first_day.date() {
                out.extend_from_slice(began.date());
                out.push(b' ');
            }
            out.extend_from_slice(began.time_of_day());
        } else {
            out.extend_from_slice(NOTHING);
        }
        close(out);
        for name in [session.client_name(), session.user_name.as_deref()] {
            push_visible(out, name.unwrap_or(NOTHING));
            close(out);
        }
        for address in [session.client, session.server] {
            push_address(out, address);
            close(out);
        }
        match (session.version.map(|version| version.name()), session.transport()) {
            (version, "tcp") => out.extend_from_slice(version.map_or(NOTHING, str::as_bytes)),
            (Some(version), transport) => _ = write!(out, "{version} {transport}"),
            (None, transport) => _ = write!(out, "in {transport}"),
        }
        close(out);
        push_number(out, tally.packets);
        close(out);
        match session.provenance.shows_network() {
            true => push_size(out, tally.ip_bytes),
            false => out.push(b'-'),
        }
        close(out);
        match session.provenance.has_times() {
            true => _ = write!(out, "{}", ending.time - session.started),
            false => out.push(b'-'),
        }
        close(out);
        match ending.client_tcp.round_trip.zip(ending.server_tcp.round_trip) {
            Some((to_client, to_server)) => _ = write!(out, "{}", to_client + to_server),
            None => out.push(b'-'),
        }
        close(out);
        out.extend_from_slice(ending.end.name().as_bytes());
        close(out);
        push_visible(out, remarks(session, ending).join("; ").as_bytes());
        out.push(b'\t');
        out.extend_from_slice(filter);
    }

    /// Settles which columns fit the first line of a row, and appends their headings.
    pub fn push_heading(&mut self, out: &mut Vec<u8>) {
        if !self.is_fixed && self.ends.is_empty() {
            return;
        }
        let began = format!("began {}", self.first_frame.unwrap_or_default().zone());
        self.widths[BEGAN] = self.widths[BEGAN].max(began.len());
        for (column, is_needed) in [(BROKER, self.several_brokers), (USER, self.has_users)] {
            self.placings[column] = if is_needed { Placing::FirstLine } else { Placing::Nowhere };
        }
        for column in MOVABLE {
            let widths = self.placed(Placing::FirstLine).map(|column| self.widths[column] + GAP);
            if widths.sum::<usize>() - GAP > self.screen.line_width()
                && self.placings[column] == Placing::FirstLine
            {
                self.placings[column] = Placing::SecondLine;
            }
        }
        let mut headings = COLUMNS.map(|column| column.heading.as_bytes());
        headings[BEGAN] = began.as_bytes();
        self.screen.styled(out, style::HEADING, |out| self.push_first_line(out, &headings));
        out.push(b'\n');
    }

    fn placed(&self, placing: Placing) -> impl Iterator<Item = usize> {
        (0..COLUMNS.len()).filter(move |&column| self.placings[column] == placing)
    }

    /// Appends what [`push_cells`](Self::push_cells) wrote.
    pub fn push_aligned(&self, out: &mut Vec<u8>, row: &[u8]) {
        let mut parts = row.split(|&byte| byte == b'\t');
        let parts: [_; COLUMNS.len() + 2] =
            std::array::from_fn(|_| parts.next().unwrap_or_default());
        let [cells @ .., remarks, filter] = parts;
        self.push_first_line(out, &cells);
        out.push(b'\n');
        let mut moved =
            self.placed(Placing::SecondLine).filter(|&column| cells[column] != NOTHING).peekable();
        if moved.peek().is_some() {
            self.push_faint(out, |out| {
                for column in moved {
                    let [before, after] = COLUMNS[column].words.map(str::as_bytes);
                    // One packet is no plural.
                    let after =
                        after.strip_suffix(b"s").filter(|_| cells[column] == b"1").unwrap_or(after);
                    [before, cells[column], after, b", "]
                        .iter()
                        .for_each(|part| out.extend_from_slice(part));
                }
                out.truncate(out.len() - 2);
            });
        }
        if !remarks.is_empty() {
            self.push_faint(out, |out| out.extend_from_slice(remarks));
        }
        // It is never wrapped, so that it can be pasted.
        if !filter.is_empty() {
            [self.indent().as_bytes(), filter, b"\n"]
                .iter()
                .for_each(|part| out.extend_from_slice(part));
        }
    }

    fn push_first_line(&self, out: &mut Vec<u8>, cells: &[&[u8]; COLUMNS.len()]) {
        let (start, mut blanks) = (out.len(), 0);
        for column in self.placed(Placing::FirstLine) {
            let padding = self.widths[column].saturating_sub(width_of(column, cells[column]));
            let (before, after) =
                if COLUMNS[column].is_right { (padding, 0) } else { (0, padding) };
            out.resize(out.len() + blanks + before, b' ');
            out.extend_from_slice(cells[column]);
            blanks = after + GAP;
        }
        self.screen.fold(out, start, self.indent());
    }

    /// Appends a further line of a row.
    fn push_faint(&self, out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
        self.screen.styled(out, style::FAINT, |out| {
            let start = out.len();
            out.extend_from_slice(self.indent().as_bytes());
            write(out);
            self.screen.fold(out, start, self.indent());
        });
        out.push(b'\n');
    }

    /// As far as the column after the session's number.
    fn indent(&self) -> &'static str {
        const BLANKS: &str = "            ";
        &BLANKS[..BLANKS.len().min(self.widths[0] + GAP)]
    }

    /// Appends how the sessions ended, and how long answers took.
    pub fn push_summary(self, out: &mut Vec<u8>) {
        if self.ends.is_empty() {
            return;
        }
        let count = |(end, &count): (&End, _)| format!("{}\u{a0}{}", grouped(count), end.name());
        let ends: Vec<_> = self.ends.iter().map(count).collect();
        let broker = self.first_broker.filter(|_| !self.several_brokers);
        let with = broker.map_or(String::new(), |broker| format!(" with {broker}"));
        let since = self.first_frame.filter(|_| self.has_times).map(|first| {
            format!(", in a capture from {}", WallClock::at(first).whole().replace(' ', "\u{a0}"))
        });
        let sessions = counted(self.ends.values().sum(), "session");
        // A count stays on the line of its verdict.
        let mut summary = b"\n".to_vec();
        self.screen.paragraph(
            &mut summary,
            "",
            "",
            &format!("{sessions}{with}{}: {}.", since.unwrap_or_default(), ends.join(", ")),
        );
        out.extend(String::from_utf8_lossy(&summary).replace('\u{a0}', " ").bytes());

        let delays = self.delays.summarise(FEW_CLIENTS);
        if delays.overall.iter().any(Option::is_some) {
            let by_client = !delays.is_full && delays.measured > 1;
            out.push(b'\n');
            latency::push_table(
                out,
                self.screen,
                &delays.overall,
                if by_client { &delays.slowest } else { &[] },
            );
            if delays.is_full {
                push_note(out, self.screen, "--latency lists each client.");
            }
        }
    }
}

#[inline]
fn width_of(column: usize, cell: &[u8]) -> usize {
    if !matches!(column, CLIENT_ID | USER) || is_plain(cell) {
        cell.len()
    } else {
        String::from_utf8_lossy(cell).width()
    }
}

/// What the name of the verdict leaves unsaid.
fn remarks(session: &Session, ending: &Ending) -> Vec<String> {
    let mut sentences = Vec::new();
    if ending.end.is_drop() {
        let frames: Vec<_> = ending.frames.iter().map(u64::to_string).collect();
        sentences.push(format!(
            "{} (frame{} {})",
            ending.reason,
            if frames.len() == 1 { "" } else { "s" },
            frames.join(", ")
        ));
    }
    for (side, tcp) in Side::BOTH.into_iter().zip([ending.client_tcp, ending.server_tcp]) {
        if tcp.retransmissions > 0 {
            let count = counted(tcp.retransmissions.into(), "retransmission");
            sentences.push(format!("{count} by the {}", side.noun()));
        }
        if tcp.window_shut > Elapsed::ZERO {
            sentences.push(format!(
                "the {}'s TCP window was shut for {}",
                side.noun(),
                tcp.window_shut
            ));
        }
    }
    sentences.extend(describe_encryption(session));
    sentences
}
