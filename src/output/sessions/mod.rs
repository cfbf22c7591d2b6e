//! Who connected, and why each connection ended.

mod encryption;
mod groups;
mod request;
mod rows;
mod tally;
mod text;
mod wireshark;

use std::collections::VecDeque;
use std::io;

use self::groups::Groups;
use self::request::RowKey;
pub use self::request::{Grouping, Request, Sort};
use self::rows::SessionRow;
use self::tally::Tally;
use self::wireshark::push_display_filter;
use super::{Out, RowFormat, Screen, Spool};
use crate::model::{Elapsed, Time};
use crate::sink::{Clock, Event, FilteredSink, InferredRecord, Needs, Session, Sink};

/// How long a live session's row waits for the connection's last frames.
const LAST_FRAMES: Elapsed = Elapsed::millis(300);

enum Form {
    Text(Box<text::Table>),
    Rows(RowFormat),
    Groups(Groups),
}

pub struct SessionsOutput {
    out: Out,
    form: Form,
    request: Request,
    /// Room for one display filter.
    filter: Vec<u8>,
    /// By slot. Empty again once the row is written.
    tallies: Vec<Tally>,
    spool: Spool<RowKey>,
    /// The source is live, so rows are printed as sessions end.
    live: bool,
    /// Sessions that have ended, and may yet get a frame.
    ended: VecDeque<(Time, Session)>,
    may_be_live: bool,
}

impl SessionsOutput {
    /// Without a `format`, it writes text.
    pub fn new(
        mut out: Out,
        format: Option<RowFormat>,
        screen: Screen,
        request: Request,
        may_be_live: bool,
    ) -> Self {
        let form = match (request.by, format) {
            (Some(by), _) => Form::Groups(Groups::new(by, format, screen)),
            (None, None) => Form::Text(Box::new(text::Table::new(screen))),
            (None, Some(format)) => {
                format.push_header::<SessionRow<'_>>(&mut out);
                Form::Rows(format)
            }
        };
        Self {
            out,
            form,
            request,
            filter: Vec::new(),
            tallies: Vec::new(),
            spool: Spool::default(),
            live: false,
            ended: VecDeque::new(),
            may_be_live,
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let (Form::Text(table), false) = (&mut self.form, self.live) {
            table.push_heading(&mut self.out.buffer);
        }
        self.print_rows()?;
        match self.form {
            Form::Text(table) => table.push_summary(&mut self.out.buffer),
            Form::Groups(mut groups) => groups.print(&mut self.out)?,
            Form::Rows(_) => {}
        }
        self.out.flush()
    }

    fn print_rows(&mut self) -> io::Result<()> {
        self.spool.drain(|_, row| {
            match &self.form {
                Form::Text(table) => table.push_aligned(&mut self.out.buffer, row),
                Form::Rows(_) | Form::Groups(_) => self.out.buffer.extend_from_slice(row),
            }
            self.out.spill();
            self.out.check()
        })
    }

    fn add_row(&mut self, session: &Session) {
        let tally = std::mem::take(&mut self.tallies[session.slot]);
        let Some(ending) = &tally.ending else { return };
        if !self.request.ends.is_empty() && !self.request.ends.contains(&ending.end) {
            return;
        }
        let (key, filter) = (self.request.key(session, &tally, ending), &mut self.filter);
        filter.clear();
        if self.request.display_filters || matches!(self.form, Form::Rows(_)) {
            push_display_filter(filter, session, &tally);
        }
        match &mut self.form {
            Form::Text(table) => {
                self.spool.add(key, |out| table.push_cells(out, session, &tally, ending, filter))
            }
            Form::Rows(format) => self.spool.add(key, |out| {
                format.push(out, &SessionRow::new(session, &tally, ending, filter))
            }),
            Form::Groups(groups) => groups.add(session, &tally, ending),
        }
    }
}

impl Sink for SessionsOutput {
    fn begin(&mut self, first: Time) {
        if let Form::Text(table) = &mut self.form {
            table.first_frame = Some(first);
        }
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.tallies.resize_with(self.tallies.len().max(session.slot + 1), Tally::default);
            self.tallies[session.slot] = Tally { number: session.number, ..Tally::default() };
        }
        // The latency of a session that is later left out could not be taken back.
        if let Form::Text(table) = &mut self.form
            && self.request.ends.is_empty()
        {
            table.delays.event(session, event);
        }
        let tally = &mut self.tallies[session.slot];
        match event {
            Event::Traffic(traffic) => {
                tally.ip_bytes += u64::from(traffic.ip_bytes);
                tally.last_datagram = tally.last_datagram.max(Some(traffic.time));
            }
            Event::Packet(sent) => {
                tally.packets += 1;
                tally.mqtt_bytes += sent.framed.size as u64;
                if let Form::Rows(_) = self.form
                    && let Some(answer) = &sent.answers
                {
                    tally.latencies.get_or_insert_default().add(answer);
                }
            }
            Event::Record(InferredRecord { answers: Some(answer), .. }) => {
                tally.latencies.get_or_insert_default().add(answer)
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

    fn needs(&self) -> Needs {
        // A verdict may name the finding that led to it.
        Needs { findings: true, ..Needs::TOTALS }
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live
            && self.request.sort.is_none()
            && !std::mem::replace(&mut self.live, true)
            && let Form::Text(table) = &mut self.form
        {
            table.guess_widths(clock.now);
            table.push_heading(&mut self.out.buffer);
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

impl FilteredSink for SessionsOutput {}
