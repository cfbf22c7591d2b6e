//! The timeline for people: session by session, or all sessions as they happen.

use std::io::{self, Write};
use std::ops::RangeInclusive;

use super::wording::{describe_gap, describe_guess, describe_skipped, push_record};
use crate::limits::output::WRITE_BUFFER;
use crate::model::{Origin, Side, Time};
use crate::mqtt::Payloads;
use crate::output::anatomy::Anatomy;
use crate::output::escape::{push_visible, visible};
use crate::output::finding::{place, push_finding};
use crate::output::payload::Payload;
use crate::output::style::{self, Screen};
use crate::output::summary::push_summary;
use crate::output::units::{WallClock, push_address, push_number, push_padded};
use crate::output::{Out, Spool};
use crate::rules::Finding;
use crate::sink::{Clock, End, Ending, Event, InferredRecord, Needs, Sent, Session, Sink};

/// How much of a payload is shown in a file or a pipe, which has no width.
const PREVIEW: usize = 100;
/// With less room than this on a terminal, a payload goes on to the next line.
const LEAST_PREVIEW: usize = 16;
/// How much of a payload `--hex` shows.
const HEX_PREVIEW: usize = 256;

/// The columns kept for the numbers of frames and of sessions.
const FRAME_DIGITS: usize = 6;
const SESSION_DIGITS: usize = 3;
/// What the rest of a wrapped line begins with.
const INDENT: &str = "          ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Session,
    Time,
    /// By session, until the source turns out to be live.
    Fitting,
}

/// How much is shown of each packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub hex: bool,
    pub whole_payloads: bool,
}

pub struct TimelineText {
    out: Out,
    order: Order,
    lines: Lines,
    /// Under twice a session's number for its heading, and one more for its lines.
    spool: Spool,
    /// By slot: the sessions that are open and have no heading in the spool yet.
    unheaded: Vec<Option<Session>>,
    window: RangeInclusive<Time>,
    /// By slot: the number of the last session whose version was called a guess.
    guess_told: Vec<u64>,
    any_printed: bool,
}

/// Writes lines.
#[derive(Clone, Copy)]
struct Lines {
    screen: Screen,
    detail: Detail,
    /// Each line names its session.
    interleaved: bool,
}

impl TimelineText {
    pub fn new(out: Out, screen: Screen, order: Order, detail: Detail) -> Self {
        Self {
            out,
            order,
            lines: Lines { screen, detail, interleaved: order == Order::Time },
            spool: Spool::default(),
            unheaded: Vec::new(),
            window: Time(i64::MIN)..=Time::NEVER,
            guess_told: Vec::new(),
            any_printed: false,
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.print_spool()?;
        self.out.flush()
    }

    /// Prints a timeline that is grouped by session, unless it has more than `most` lines. Tells whether it did.
    pub fn finish_within(mut self, most: u64) -> io::Result<bool> {
        let (mut spool, mut lines) = (std::mem::take(&mut self.spool), 0);
        spool.drain(|&key, text| {
            lines += memchr::memchr_iter(b'\n', text).count() as u64 + u64::from(key % 2 == 0);
            if lines <= most {
                self.spool.add_text(key, |out| out.extend_from_slice(text));
            }
            Ok(())
        })?;
        if lines <= most { self.finish().map(|()| true) } else { Ok(false) }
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

    #[inline]
    fn write(&mut self, session: &Session, write: impl FnOnce(Lines, &mut Vec<u8>)) {
        let lines = self.lines;
        if lines.interleaved {
            write(lines, &mut self.out.buffer);
            self.out.spill();
        } else {
            self.spool.add_text(2 * session.number + 1, |out| write(lines, out));
        }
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
        let lines = self.lines;
        self.spool.add_text(2 * session.number, |out| lines.heading(out, session));
    }
}

impl Sink for TimelineText {
    fn window(&mut self, window: RangeInclusive<Time>) {
        self.window = window;
    }

    fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Packet(sent) => {
                if sent.framed.version_guessed {
                    self.tell_guess(session, sent);
                }
                self.write(session, |lines, out| lines.packet(out, session, sent));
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
            self.print_spool()?;
            self.lines.interleaved = true;
        }
        self.spool.check()?;
        self.out.pause(clock.live)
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

impl Lines {
    fn heading(self, out: &mut Vec<u8>, session: &Session) {
        let start = out.len();
        self.screen.styled(out, style::HEADING, |out| {
            out.extend_from_slice(b"session ");
            push_number(out, session.number);
            if let Some(id) = session.client_name() {
                out.extend_from_slice(b"  ");
                push_visible(out, id);
            }
        });
        out.extend_from_slice(b"  ");
        push_address(out, session.client);
        out.extend_from_slice(" → ".as_bytes());
        push_address(out, session.server);
        if let Some(version) = session.version {
            out.extend_from_slice(b"  MQTT ");
            out.extend_from_slice(version.name().as_bytes());
        }
        if session.wrapping.is_some() && session.transport() != "tcp" {
            _ = write!(out, "  over {}", session.transport());
        }
        self.screen.fold(out, start, INDENT);
        if session.provenance.has_times() {
            let start = if session.from_start { "\n  began " } else { "\n  joined late, " };
            out.extend_from_slice(start.as_bytes());
            out.extend_from_slice(WallClock::at(session.started).whole().as_bytes());
        }
        if let Some(period) = session.ping_period {
            _ = write!(out, ", probably pings every {period}");
        }
        out.push(b'\n');
    }

    /// Ends the line that begins at `start`. In a pipe it stays whole, so that grep finds a packet's fields together.
    #[inline]
    fn end_line(self, out: &mut Vec<u8>, start: usize) {
        if self.screen.width.is_some() {
            self.screen.fold(out, start, INDENT);
        }
        out.push(b'\n');
    }

    /// The frame, the time of day, in time order the session, and the direction.
    #[inline]
    fn lead(self, out: &mut Vec<u8>, session: &Session, origin: Origin, sender: Side) {
        self.screen.styled(out, style::FAINT, |out| {
            push_padded(out, origin.frame, FRAME_DIGITS, b' ');
            if !session.provenance.has_times() {
                return;
            }
            out.extend_from_slice(b"  ");
            out.extend_from_slice(WallClock::at(origin.time).time_of_day());
            let millis = origin.time.0.rem_euclid(1_000_000_000) / 1_000_000;
            let digit = |unit: i64| b'0' + (millis / unit % 10) as u8;
            out.extend([b'.', digit(100), digit(10), digit(1)]);
        });
        if self.interleaved {
            out.extend_from_slice(b"  #");
            let start = out.len();
            push_number(out, session.number);
            out.resize(out.len().max(start + SESSION_DIGITS), b' ');
        }
        out.extend_from_slice(b"  ");
        let (colour, arrow) =
            if sender == Side::Client { (style::CLIENT, "→") } else { (style::SERVER, "←") };
        self.screen.styled(out, colour, |out| out.extend_from_slice(arrow.as_bytes()));
        out.extend_from_slice(b"  ");
    }

    #[inline]
    fn packet(self, out: &mut Vec<u8>, session: &Session, sent: &Sent<'_>) {
        let (start, packet) = (out.len(), &sent.framed.packet);
        self.lead(out, session, sent.framed.origin, sent.sender);
        let name = packet.kind.name();
        out.extend_from_slice(name.as_bytes());
        out.push(b' ');
        push_padded(out, sent.framed.size as u64, 14 - name.len(), b' ');
        out.extend_from_slice(b" B  ");
        push_summary(out, sent, self.screen);
        let size = sent.framed.payload_size();
        if size > 0 && (!self.detail.hex || sent.decoded().is_some()) {
            out.extend_from_slice(b"  ");
            let used = || {
                anstream::adapter::strip_bytes(&out[start..])
                    .map(|text| String::from_utf8_lossy(text).chars().count())
                    .sum::<usize>()
            };
            let room = match self.screen.width {
                Some(width) => match width.saturating_sub(used() + 1) {
                    ..LEAST_PREVIEW => width.saturating_sub(INDENT.len() + 1).max(LEAST_PREVIEW),
                    left => left,
                },
                None => PREVIEW,
            };
            let payload = Payload::of(sent);
            match payload.decoded {
                _ if self.detail.whole_payloads => payload.push_whole(out, INDENT),
                Some(decoded) if decoded.is_sparkplug() => {
                    payload.push_line(out, room.max(PREVIEW))
                }
                _ => payload.push_line(out, room),
            }
        }
        while out.pop_if(|last| *last == b' ').is_some() {}
        if self.detail.whole_payloads && size > 0 {
            out.push(b'\n')
        } else {
            self.end_line(out, start)
        }
        if self.detail.hex {
            let most_bytes = if self.detail.whole_payloads { usize::MAX } else { HEX_PREVIEW };
            Anatomy { indent: "      ", screen: self.screen, most_bytes }.push(
                out,
                packet,
                sent.framed.masked,
            );
        }
    }

    fn record(self, out: &mut Vec<u8>, session: &Session, record: &InferredRecord) {
        let start = out.len();
        self.lead(out, session, record.origin, record.sender);
        match record.likely.packet() {
            Some(_) => push_record(out, record),
            None => self.screen.styled(out, style::FAINT, |out| push_record(out, record)),
        }
        self.end_line(out, start);
    }

    fn remark(
        self,
        out: &mut Vec<u8>,
        session: &Session,
        origin: Origin,
        sender: Side,
        text: &str,
    ) {
        let start = out.len();
        self.lead(out, session, origin, sender);
        self.screen.styled(out, style::FAINT, |out| push_visible(out, text.as_bytes()));
        self.end_line(out, start);
    }

    fn finding(self, out: &mut Vec<u8>, session: &Session, finding: &Finding) {
        if !finding.repeat {
            let place = self.interleaved.then(|| place(session, finding));
            return push_finding(out, finding, place.as_deref(), "      ", self.screen);
        }
        out.extend_from_slice(b"      ");
        self.screen.styled(out, style::of_severity(finding.severity), |out| {
            _ = write!(out, "{}[{}]", finding.severity.name(), finding.rule().name());
        });
        _ = writeln!(out, " again, in frame {}", finding.frame);
    }

    fn ending(self, out: &mut Vec<u8>, session: &Session, ending: &Ending) {
        let whose =
            if self.interleaved { format!("session {} ", session.number) } else { String::new() };
        let verb = if ending.end == End::Open { "not ended" } else { "ended" };
        let (lasted, reason) = (ending.time - session.started, visible(ending.reason.as_bytes()));
        let start = out.len();
        _ = match session.provenance.has_times() {
            true => write!(out, "  {whose}{verb} after {lasted}: {reason}"),
            false => write!(out, "  {whose}{verb}: {reason}"),
        };
        self.screen.fold(out, start, "    ");
        out.push(b'\n');
    }
}
