//! Who connected, and why each connection ended.

mod encryption;
mod rows;
mod tally;
mod text;

use std::collections::VecDeque;
use std::io;

use self::rows::SessionRow;
use self::tally::Tally;
use super::{Out, RowFormat, Screen, Spool};
use crate::model::{Elapsed, Time};
use crate::sink::{Clock, Event, InferredRecord, Needs, Session, Sink};

/// How long a live session's row waits for the connection's last frames.
const LAST_FRAMES: Elapsed = Elapsed::millis(300);

enum Form {
    Text(Box<text::Table>),
    Rows(RowFormat),
}

pub struct SessionsOutput {
    out: Out,
    form: Form,
    /// By slot. Empty again once the row is written.
    tallies: Vec<Tally>,
    /// Rows by session number.
    spool: Spool,
    /// The source is live, so rows are printed as sessions end.
    live: bool,
    /// Sessions that have ended, and may yet get a frame.
    ended: VecDeque<(Time, Session)>,
    may_be_live: bool,
}

impl SessionsOutput {
    /// Without a `format`, it writes text.
    pub fn new(mut out: Out, format: Option<RowFormat>, screen: Screen, may_be_live: bool) -> Self {
        format.into_iter().for_each(|format| format.push_header::<SessionRow<'_>>(&mut out));
        Self {
            out,
            form: format.map_or_else(|| Form::Text(Box::new(text::Table::new(screen))), Form::Rows),
            tallies: Vec::new(),
            spool: Spool::default(),
            live: false,
            ended: VecDeque::new(),
            may_be_live,
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        if let (Form::Text(table), false) = (&self.form, self.live) {
            table.push_heading(&mut self.out.buffer);
        }
        self.print_rows()?;
        if let Form::Text(table) = self.form {
            table.push_summary(&mut self.out.buffer);
        }
        self.out.flush()
    }

    fn print_rows(&mut self) -> io::Result<()> {
        self.spool.drain(|_, row| {
            match &self.form {
                Form::Text(table) => table.push_aligned(&mut self.out.buffer, row),
                Form::Rows(_) => self.out.buffer.extend_from_slice(row),
            }
            self.out.spill();
            self.out.check()
        })
    }

    fn add_row(&mut self, session: &Session) {
        let tally = std::mem::take(&mut self.tallies[session.slot]);
        let Some(ending) = &tally.ending else { return };
        self.spool.add(session.number, |out| match &mut self.form {
            Form::Text(table) => table.push_cells(out, session, &tally, ending),
            Form::Rows(format) => format.push(out, &SessionRow::new(session, &tally, ending)),
        });
    }
}

impl Sink for SessionsOutput {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        if let Event::Opened = event {
            self.tallies.resize_with(self.tallies.len().max(session.slot + 1), Tally::default);
            self.tallies[session.slot] = Tally { number: session.number, ..Tally::default() };
        }
        if let Form::Text(table) = &mut self.form {
            table.delays.event(session, event);
        }
        let tally = &mut self.tallies[session.slot];
        match event {
            Event::Traffic(traffic) => tally.ip_bytes += u64::from(traffic.ip_bytes),
            Event::Packet(sent) => {
                tally.packets += 1;
                tally.mqtt_bytes += sent.framed.size as u64;
                if let Form::Rows(_) = self.form
                    && let Some(answer) = &sent.answers
                {
                    tally.latencies.add(answer);
                }
            }
            Event::Record(InferredRecord { answers: Some(answer), .. }) => {
                tally.latencies.add(answer)
            }
            Event::Ended(ending) => {
                tally.ending = Some(ending.clone());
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
            && !std::mem::replace(&mut self.live, true)
            && let Form::Text(table) = &mut self.form
        {
            table.guess_widths();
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
