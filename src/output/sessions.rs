//! Who connected, and why each connection ended.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::net::SocketAddr;

use unicode_width::UnicodeWidthStr;

use super::cell::push_address;
use super::escape::push_visible;
use super::style::{self, Screen};
use super::units::{self, counted, grouped, push_number};
use super::{Cell, Out, RowFormat, Spool, latency};
use crate::model::{Elapsed, Side, Time};
use crate::report::Latencies;
use crate::session::{Clock, End, Ending, Event, Session, Sink};

/// How long a live session's row waits for the connection's last frames.
const LAST_FRAMES: Elapsed = Elapsed::millis(300);

const COLUMNS: [&str; 21] = [
    "session",
    "client",
    "server",
    "client_id",
    "version",
    "transport",
    "keep_alive",
    "start",
    "duration_ms",
    "from_start",
    "packets",
    "mqtt_bytes",
    "ip_bytes",
    "end",
    "reason",
    "hung_up",
    "frames",
    "tls_version",
    "tls_cipher",
    "server_name",
    "decrypted",
];

/// The text's columns: the heading, whether it is set to the right, and its width when it must be guessed.
const TEXT_COLUMNS: [(&str, bool, usize); 9] = [
    ("#", true, 4),
    ("client id", false, 16),
    ("client", false, 21),
    ("broker", false, 21),
    ("MQTT", false, 5),
    ("packets", true, 7),
    ("bytes", true, 7),
    ("lasted", true, 7),
    ("end", false, 0),
];
const BROKER_COLUMN: usize = 3;
/// A longer client id pushes its own row out, and not every row.
const WIDEST_COLUMN: usize = 47;

#[derive(Default)]
struct Tally {
    number: u64,
    packets: u64,
    mqtt_bytes: u64,
    ip_bytes: u64,
    latencies: Latencies,
    ending: Option<Box<Ending>>,
}

pub struct SessionsOutput {
    out: Out,
    format: Option<RowFormat>,
    screen: Screen,
    /// By slot. Empty again once the row is written.
    tallies: Vec<Tally>,
    /// Rows by session number. Those of text have a tab between cells.
    spool: Spool,
    widths: [usize; TEXT_COLUMNS.len()],
    first_broker: Option<SocketAddr>,
    several_brokers: bool,
    /// Someone is watching, so rows are printed as sessions end.
    live: bool,
    /// Sessions that have ended, and may yet get a frame.
    ended: VecDeque<(Time, Session)>,
    may_be_live: bool,
    ends: BTreeMap<End, u64>,
    latency: latency::Table,
}

impl SessionsOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen, may_be_live: bool) -> Self {
        format.into_iter().for_each(|format| {
            format.header(&mut out.buffer, COLUMNS.into_iter().chain(latency::columns()))
        });
        Self {
            out,
            format,
            screen,
            tallies: Vec::new(),
            spool: Spool::default(),
            widths: TEXT_COLUMNS.map(|(heading, ..)| heading.len()),
            first_broker: None,
            several_brokers: false,
            live: false,
            ended: VecDeque::new(),
            may_be_live,
            ends: BTreeMap::new(),
            latency: latency::Table::default(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if !self.live {
            self.print_heading();
        }
        self.print_rows()?;
        if self.format.is_none() && !self.ends.is_empty() {
            let ends: Vec<_> = self
                .ends
                .iter()
                .map(|(end, &count)| format!("{} {}", grouped(count), end.name()))
                .collect();
            let broker = self
                .first_broker
                .filter(|_| !self.several_brokers)
                .map_or(String::new(), |broker| format!(" with {broker}"));
            let summary = format!(
                "\n{}{broker}: {}.",
                counted(self.ends.values().sum(), "session"),
                ends.join(", ")
            );
            self.screen.paragraph(&mut self.out.buffer, "", "", &summary);
            self.latency.print(&mut self.out, self.screen)?;
        }
        self.out.flush()
    }

    fn print_heading(&mut self) {
        if self.format.is_none() && (self.live || !self.ends.is_empty()) {
            let (mut line, cells) =
                (Vec::new(), TEXT_COLUMNS.map(|(heading, ..)| heading).join("\t"));
            align(&mut line, cells.as_bytes(), &self.widths, self.several_brokers, self.screen);
            self.out.push(
                self.screen.paint(style::HEADING, String::from_utf8_lossy(&line).trim_end()) + "\n",
            );
        }
    }

    fn print_rows(&mut self) -> io::Result<()> {
        self.spool.drain(|_, row| {
            match self.format {
                Some(_) => self.out.buffer.extend_from_slice(row),
                None => align(
                    &mut self.out.buffer,
                    row,
                    &self.widths,
                    self.several_brokers,
                    self.screen,
                ),
            }
            self.out.spill();
            self.out.check()
        })
    }

    fn add_row(&mut self, session: &Session) {
        let tally = std::mem::take(&mut self.tallies[session.slot]);
        let Some(ending) = &tally.ending else { return };
        *self.ends.entry(ending.end).or_default() += 1;
        self.several_brokers |= *self.first_broker.get_or_insert(session.server) != session.server;
        if let Some(format) = self.format {
            return self
                .spool
                .add(session.number, |out| push_row(out, format, session, &tally, ending));
        }
        self.latency.add(session, &tally.latencies);
        self.spool.add(session.number, |out| {
            let start = out.len();
            push_cells(out, session, &tally, ending);
            for (width, cell) in self
                .widths
                .iter_mut()
                .zip(out[start..].split(|&byte| byte == b'\t'))
                .filter(|_| !self.live)
            {
                *width = width_of(cell).clamp(*width, WIDEST_COLUMN);
            }
        });
    }
}

fn width_of(cell: &[u8]) -> usize {
    if cell.is_ascii() { cell.len() } else { String::from_utf8_lossy(cell).width() }
}

/// The cells of the text, and after them a sentence if the verdict needs one.
fn push_cells(out: &mut Vec<u8>, session: &Session, tally: &Tally, ending: &Ending) {
    push_number(out, session.number);
    out.push(b'\t');
    push_visible(out, session.client_id.as_deref().filter(|id| !id.is_empty()).unwrap_or(b"-"));
    for address in [session.client, session.server] {
        out.push(b'\t');
        push_address(out, address);
    }
    out.push(b'\t');
    out.extend_from_slice(session.version.map_or("-", |version| version.name()).as_bytes());
    if session.transport() != "tcp" {
        _ = write!(out, " {}", session.transport());
    }
    out.push(b'\t');
    push_number(out, tally.packets);
    _ = write!(
        out,
        "\t{}\t{}\t{}\t",
        units::size(tally.ip_bytes),
        ending.time - session.started,
        ending.end.name()
    );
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
    if let Some(tls) = session
        .wrapping
        .as_ref()
        .and_then(|layers| layers.tls.as_ref())
        .filter(|tls| !tls.decrypted)
    {
        let name = tls.server_name.as_ref().map_or(String::new(), |name| format!(" to {name}"));
        sentences.push(format!(
            "TLS {}{name}, not decrypted: --keylog FILE shows what is inside",
            tls.version.unwrap_or("session")
        ));
    }
    push_visible(out, sentences.join("; ").as_bytes());
}

fn align(out: &mut Vec<u8>, row: &[u8], widths: &[usize], with_broker: bool, screen: Screen) {
    let mut cells = row.split(|&byte| byte == b'\t');
    for (column, ((&width, (_, to_right, _)), cell)) in
        widths.iter().zip(TEXT_COLUMNS).zip(cells.by_ref()).enumerate()
    {
        if column != BROKER_COLUMN || with_broker {
            let padding = width.saturating_sub(width_of(cell));
            out.resize(out.len() + if to_right { padding } else { 0 }, b' ');
            out.extend_from_slice(cell);
            out.resize(out.len() + 2 + if to_right { 0 } else { padding }, b' ');
        }
    }
    while out.pop_if(|last| *last == b' ').is_some() {}
    out.push(b'\n');
    if let Some(sentence) = cells.next().filter(|sentence| !sentence.is_empty()) {
        out.resize(out.len() + widths[0] + 2, b' ');
        screen.styled(out, style::FAINT, |out| out.extend_from_slice(sentence));
        out.push(b'\n');
    }
}

fn push_row(
    out: &mut Vec<u8>,
    format: RowFormat,
    session: &Session,
    tally: &Tally,
    ending: &Ending,
) {
    let tls = session.wrapping.as_ref().and_then(|layers| layers.tls.as_ref());
    let frames: Vec<_> = ending.frames.iter().map(|&frame| Cell::from(frame)).collect();
    let cells: [Cell<'_>; COLUMNS.len()] = [
        session.number.into(),
        session.client.into(),
        session.server.into(),
        session.client_id.as_deref().into(),
        session.version.map(|version| version.name()).into(),
        session.transport().into(),
        session.keep_alive.into(),
        session.started.into(),
        (ending.time - session.started).into(),
        session.from_start.into(),
        tally.packets.into(),
        tally.mqtt_bytes.into(),
        tally.ip_bytes.into(),
        ending.end.name().into(),
        (&ending.reason).into(),
        ending.hung_up.map(Side::name).into(),
        Cell::List(&frames),
        tls.and_then(|tls| tls.version).into(),
        tls.and_then(|tls| tls.cipher).into(),
        tls.and_then(|tls| tls.server_name.as_ref()).into(),
        tls.map(|tls| tls.decrypted).into(),
    ];
    // JSON leaves out what a session has none of, apart from what every session has.
    let optional = COLUMNS.into_iter().zip(cells).skip(17).chain(latency::cells(&tally.latencies));
    let optional =
        optional.filter(|(_, cell)| format == RowFormat::Csv || !matches!(cell, Cell::Null));
    format.row(out, COLUMNS.into_iter().zip(cells).take(17).chain(optional));
}

impl Sink for SessionsOutput {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.tallies.resize_with(self.tallies.len().max(session.slot + 1), Tally::default);
            self.tallies[session.slot] = Tally { number: session.number, ..Tally::default() };
        }
        let tally = &mut self.tallies[session.slot];
        match event {
            Event::Traffic(traffic) => tally.ip_bytes += u64::from(traffic.ip_bytes),
            Event::Packet(sent) => {
                tally.packets += 1;
                tally.mqtt_bytes += sent.framed.size as u64;
                if let Some((exchange, delay)) = sent.answers.and_then(|answer| answer.completes) {
                    tally.latencies.record(exchange, delay);
                }
            }
            Event::Ended(ending) => {
                tally.ending = Some(Box::new(ending.clone()));
                self.ended
                    .extend(self.may_be_live.then(|| (ending.time + LAST_FRAMES, session.clone())));
            }
            Event::Released => {
                self.add_row(session);
                let released = |(_, first): &mut (Time, Session)| {
                    self.tallies[first.slot].number != first.number
                };
                while self.ended.pop_front_if(released).is_some() {}
            }
            _ => {}
        }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live && !std::mem::replace(&mut self.live, true) {
            self.widths =
                std::array::from_fn(|column| self.widths[column].max(TEXT_COLUMNS[column].2));
            self.print_heading();
        }
        while let Some((_, session)) =
            self.ended.pop_front_if(|(due, _)| self.live && *due <= clock.now)
        {
            if self.tallies[session.slot].number == session.number {
                self.add_row(&session);
            }
        }
        if self.live {
            self.print_rows()?;
        }
        self.spool.check()?;
        self.out.pause(clock.live)
    }
}
