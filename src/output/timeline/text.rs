//! The timeline for people: session by session, or all sessions as they happen.

use std::io;
use std::ops::RangeInclusive;

use super::lines::{Detail, Lines};
use super::queue::{Label, Printer, Queue};
use super::wording::{describe_gap, describe_guess, describe_skipped};
use crate::limits::output::WRITE_BUFFER;
use crate::model::Time;
use crate::mqtt::Payloads;
use crate::output::style::Screen;
use crate::output::{Out, Spool};
use crate::rules::Finding;
use crate::sink::{Clock, End, Event, FilteredSink, Needs, Sent, Session, Sink};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Session,
    Time,
    /// By session, until the source turns out to be live.
    Fitting,
}

pub struct TimelineText {
    queue: Queue<TextPrinter>,
    order: Order,
    lines: Lines,
    /// By slot: the sessions that are open and have no heading in the spool yet.
    unheaded: Vec<Option<Session>>,
    window: RangeInclusive<Time>,
    /// By slot: the number of the last session whose version was called a guess.
    guess_told: Vec<u64>,
}

struct TextPrinter {
    out: Out,
    lines: Lines,
    /// Unless the lines are interleaved.
    spool: Spool,
    any_printed: bool,
}

/// The key of a session's heading in the spool. That of its lines is one more.
const fn heading_key(session: u64) -> u64 {
    2 * session
}

impl TextPrinter {
    #[inline]
    fn write(&mut self, key: u64, write: impl FnOnce(&mut Vec<u8>)) {
        if self.lines.interleaved {
            write(&mut self.out.buffer);
            self.out.spill();
        } else {
            self.spool.add_text(key, write);
        }
    }

    fn print_spool(&mut self) -> io::Result<()> {
        self.spool.drain(|key, text| {
            if key % 2 == 0 && std::mem::replace(&mut self.any_printed, true) {
                self.out.push("\n");
            }
            // One busy session can fill the spool alone, and each buffer would grow to its size.
            text.chunks(WRITE_BUFFER).for_each(|piece| self.out.push(piece));
            self.out.check()
        })
    }

    /// Whether the spool has at most so many lines. If not, it loses some.
    fn fits(&mut self, most: u64) -> io::Result<bool> {
        let (mut spool, mut lines) = (std::mem::take(&mut self.spool), 0);
        spool.drain(|&key, text| {
            lines += memchr::memchr_iter(b'\n', text).count() as u64 + u64::from(key % 2 == 0);
            if lines <= most {
                self.text(key, text);
            }
            Ok(())
        })?;
        Ok(lines <= most)
    }
}

impl Printer for TextPrinter {
    #[inline]
    fn packet(&mut self, label: Label<'_>, sent: &Sent<'_>) {
        let lines = self.lines;
        self.write(heading_key(label.number) + 1, |out| lines.packet(out, label, sent));
    }

    fn text(&mut self, key: u64, text: &[u8]) {
        self.write(key, |out| out.extend_from_slice(text));
    }

    fn check(&mut self) -> io::Result<()> {
        self.spool.check().and(self.out.check())
    }
}

impl TimelineText {
    pub fn new(out: Out, screen: Screen, order: Order, detail: Detail) -> Self {
        let lines = Lines { screen, detail, interleaved: order == Order::Time };
        let printer = TextPrinter { out, lines, spool: Spool::default(), any_printed: false };
        Self {
            queue: Queue::new(printer),
            order,
            lines,
            unheaded: Vec::new(),
            window: Time(i64::MIN)..=Time::NEVER,
            guess_told: Vec::new(),
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.queue.drain(|printer| printer.print_spool().and_then(|()| printer.out.flush()))
    }

    /// Prints a timeline that is grouped by session, unless it has more than `most` lines. Tells whether it did.
    pub fn finish_within(mut self, most: u64) -> io::Result<bool> {
        match self.queue.drain(|printer| printer.fits(most))? {
            true => self.finish().map(|()| true),
            false => Ok(false),
        }
    }

    fn write(&mut self, session: &Session, write: impl FnOnce(Lines, &mut Vec<u8>)) {
        self.queue.text(heading_key(session.number) + 1, |out| write(self.lines, out));
    }

    /// Says once in a session that its payloads rest on a guess.
    fn tell_guess(&mut self, session: &Session, sent: &Sent<'_>) {
        self.guess_told.resize(self.guess_told.len().max(session.slot + 1), 0);
        if std::mem::replace(&mut self.guess_told[session.slot], session.number) != session.number {
            let (origin, text) = (sent.framed.origin, describe_guess(sent.framed.packet.version));
            self.write(session, |lines, out| {
                lines.remark(out, session, origin, sent.sender, &text)
            });
        }
    }

    fn spool_heading(&mut self, session: &Session) {
        self.queue.text(heading_key(session.number), |out| self.lines.heading(out, session));
    }
}

impl Sink for TimelineText {
    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(sent) => {
                if sent.framed.version_guessed {
                    self.tell_guess(session, sent);
                }
                let write = |out: &mut _| self.lines.packet(out, Label::of(session), sent);
                self.queue.packet(session, sent, heading_key(session.number) + 1, write);
            }
            Event::Opened if self.lines.interleaved => {
                self.write(session, |lines, out| lines.heading(out, session))
            }
            // The heading waits for the end, when the most is known.
            Event::Opened if self.order == Order::Fitting => {
                self.unheaded.resize(self.unheaded.len().max(session.slot + 1), None);
                self.unheaded[session.slot] = Some(session.clone());
            }
            Event::Released if !self.lines.interleaved => {
                self.unheaded.get_mut(session.slot).map(Option::take);
                self.spool_heading(session);
            }
            Event::Ended(ending)
                if self.window.contains(&ending.time)
                    && (ending.end != End::Open || !self.lines.interleaved) =>
            {
                self.write(session, |lines, out| lines.ending(out, session, ending));
            }
            Event::Gap(sender, gap) if gap.cause != crate::model::GapCause::Cut => {
                self.write(session, |lines, out| {
                    lines.remark(out, session, gap.origin, sender, &describe_gap(&gap))
                });
            }
            Event::Tcp { sender, origin, event } => self.write(session, |lines, out| {
                lines.remark(out, session, origin, sender, &event.to_string())
            }),
            Event::Skipped { sender, origin, bytes } => {
                self.write(session, |lines, out| {
                    lines.remark(out, session, origin, sender, &describe_skipped(bytes))
                });
            }
            Event::Record(record) => {
                self.write(session, |lines, out| lines.record(out, session, record))
            }
            Event::Notice(notice) => self.write(session, |lines, out| {
                lines.remark(out, session, notice.origin, notice.sender, &notice.text)
            }),
            _ => {}
        }
    }

    fn finding(&mut self, session: &Session, finding: &Finding) {
        self.write(session, |lines, out| lines.finding(out, session, finding));
    }

    fn pause(&mut self, clock: Clock) -> io::Result<()> {
        if clock.live && self.order == Order::Fitting && !self.lines.interleaved {
            std::mem::take(&mut self.unheaded)
                .iter()
                .flatten()
                .for_each(|session| self.spool_heading(session));
            self.lines.interleaved = true;
            self.queue.drain(|printer| {
                printer.lines = self.lines;
                printer.print_spool()
            })?;
        }
        match clock.live {
            true => self.queue.drain(|printer| printer.spool.check().and(printer.out.flush())),
            false => self.queue.check(),
        }
    }

    fn needs(&self) -> Needs {
        Needs {
            payloads: if self.lines.detail.whole_payloads {
                Payloads::Whole
            } else {
                Payloads::Start
            },
            decoded: true,
            traffic: false,
            ..Needs::default()
        }
    }
}

impl FilteredSink for TimelineText {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }
}
