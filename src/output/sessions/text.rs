//! Sessions as a table. Its columns are as wide as its rows need, so rows are stored as cells and aligned later.

use std::collections::BTreeMap;
use std::io::Write;
use std::net::SocketAddr;

use unicode_width::UnicodeWidthStr;

use super::encryption::describe_encryption;
use super::tally::Tally;
use crate::model::{Elapsed, Side};
use crate::output::escape::{is_plain, push_visible};
use crate::output::latency;
use crate::output::style::{self, Screen};
use crate::output::table::push_note;
use crate::output::units::push_address;
use crate::output::units::{counted, grouped, push_number, push_size};
use crate::report::Delays;
use crate::sink::{End, Ending, Session};

/// The heading, whether it is set to the right, and its width when it must be guessed.
const COLUMNS: [(&str, bool, usize); 10] = [
    ("#", true, 4),
    ("client id", false, 16),
    ("client", false, 21),
    ("broker", false, 21),
    ("MQTT", false, 5),
    ("packets", true, 7),
    ("bytes", true, 7),
    ("lasted", true, 7),
    ("RTT", true, 7),
    ("end", false, 0),
];
const ID_COLUMN: usize = 1;
const BROKER_COLUMN: usize = 3;
/// A longer client id widens only its own row.
const WIDEST_COLUMN: usize = 47;
/// With more clients than this, only the overall latency follows the table.
const FEW_CLIENTS: usize = 5;

pub struct Table {
    screen: Screen,
    widths: [usize; COLUMNS.len()],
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
            widths: COLUMNS.map(|(heading, ..)| heading.len()),
            is_fixed: false,
            first_broker: None,
            several_brokers: false,
            ends: BTreeMap::new(),
            delays: Delays::new(FEW_CLIENTS),
        }
    }

    /// Makes the columns wide enough for most rows that are still to come.
    pub fn guess_widths(&mut self) {
        self.widths = std::array::from_fn(|column| self.widths[column].max(COLUMNS[column].2));
        (self.is_fixed, self.several_brokers) = (true, true);
    }

    /// Appends a session's cells, each before a tab, and then a sentence if the verdict needs one.
    pub fn push_cells(
        &mut self,
        out: &mut Vec<u8>,
        session: &Session,
        tally: &Tally,
        ending: &Ending,
    ) {
        *self.ends.entry(ending.end).or_default() += 1;
        self.several_brokers |= *self.first_broker.get_or_insert(session.server) != session.server;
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
        push_visible(out, session.client_name().unwrap_or(b"-"));
        close(out);
        for address in [session.client, session.server] {
            push_address(out, address);
            close(out);
        }
        out.extend_from_slice(session.version.map_or("-", |version| version.name()).as_bytes());
        if session.transport() != "tcp" {
            _ = write!(out, " {}", session.transport());
        }
        close(out);
        push_number(out, tally.packets);
        close(out);
        match session.provenance.shows_network() {
            true => push_size(out, tally.ip_bytes),
            false => out.push(b'-'),
        }
        close(out);
        _ = write!(out, "{}", ending.time - session.started);
        close(out);
        match ending.client_tcp.round_trip.zip(ending.server_tcp.round_trip) {
            Some((to_client, to_server)) => _ = write!(out, "{}", to_client + to_server),
            None => out.push(b'-'),
        }
        close(out);
        out.extend_from_slice(ending.end.name().as_bytes());
        close(out);
        push_visible(out, remarks(session, ending).join("; ").as_bytes());
    }

    pub fn push_heading(&self, out: &mut Vec<u8>) {
        if self.is_fixed || !self.ends.is_empty() {
            let cells = COLUMNS.map(|(heading, ..)| heading).join("\t") + "\t";
            self.screen.styled(out, style::HEADING, |out| {
                self.push_aligned(out, cells.as_bytes());
                out.pop();
            });
            out.push(b'\n');
        }
    }

    /// Appends what [`push_cells`](Self::push_cells) wrote.
    pub fn push_aligned(&self, out: &mut Vec<u8>, row: &[u8]) {
        let (mut start, mut blanks) = (0, 0);
        for (column, end) in memchr::memchr_iter(b'\t', row).enumerate() {
            let cell = &row[std::mem::replace(&mut start, end + 1)..end];
            if column != BROKER_COLUMN || self.several_brokers {
                let padding = self.widths[column].saturating_sub(width_of(column, cell));
                let (before, after) = if COLUMNS[column].1 { (padding, 0) } else { (0, padding) };
                out.resize(out.len() + blanks + before, b' ');
                out.extend_from_slice(cell);
                blanks = after + 2;
            }
        }
        out.push(b'\n');
        if start < row.len() {
            let indent = " ".repeat(self.widths[0] + 2);
            self.screen.styled(out, style::FAINT, |out| {
                self.screen.line(out, &indent, &indent, &String::from_utf8_lossy(&row[start..]));
                out.pop();
            });
            out.push(b'\n');
        }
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
        let sessions = counted(self.ends.values().sum(), "session");
        // A count stays on the line of its verdict.
        let mut summary = b"\n".to_vec();
        self.screen.paragraph(
            &mut summary,
            "",
            "",
            &format!("{sessions}{with}: {}.", ends.join(", ")),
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
    if column != ID_COLUMN || is_plain(cell) {
        cell.len()
    } else {
        String::from_utf8_lossy(cell).width()
    }
}

/// What the name of the verdict leaves unsaid.
fn remarks(session: &Session, ending: &Ending) -> Vec<String> {
    let mut sentences = Vec::new();
    if !matches!(ending.end, End::Disconnect | End::Open) {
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
