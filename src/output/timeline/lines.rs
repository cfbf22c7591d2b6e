//! The lines of the timeline for people.

use std::io::Write;

use super::queue::Label;
use super::wording::push_record;
use crate::model::{Origin, Side};
use crate::output::anatomy::Anatomy;
use crate::output::escape::{push_visible, visible};
use crate::output::finding::{place, push_finding};
use crate::output::packet_line::push_summary;
use crate::output::payload::Payload;
use crate::output::style::{self, Screen};
use crate::output::units::{WallClock, push_address, push_number, push_padded};
use crate::rules::Finding;
use crate::sink::{End, Ending, InferredRecord, Sent, Session};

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

/// How much is shown of each packet.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    pub hex: bool,
    pub whole_payloads: bool,
}

#[derive(Clone, Copy)]
pub struct Lines {
    pub screen: Screen,
    pub detail: Detail,
    /// Each line names its session.
    pub interleaved: bool,
}

impl Lines {
    pub fn heading(self, out: &mut Vec<u8>, session: &Session) {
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
    fn lead(self, out: &mut Vec<u8>, session: Label<'_>, origin: Origin, sender: Side) {
        self.screen.styled(out, style::FAINT, |out| {
            push_padded(out, origin.frame, FRAME_DIGITS, b' ');
            if !session.has_times {
                return;
            }
            out.extend_from_slice(b"  ");
            out.extend_from_slice(WallClock::at(origin.time).time_of_day());
            let millis = origin.time.0.rem_euclid(1_000_000_000) / 1_000_000;
            out.push(b'.');
            push_padded(out, millis.unsigned_abs(), 3, b'0');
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
    pub fn packet(self, out: &mut Vec<u8>, session: Label<'_>, sent: &Sent<'_>) {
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

    pub fn record(self, out: &mut Vec<u8>, session: &Session, record: &InferredRecord) {
        let start = out.len();
        self.lead(out, Label::of(session), record.origin, record.sender);
        match record.likely.packet() {
            Some(_) => push_record(out, record),
            None => self.screen.styled(out, style::FAINT, |out| push_record(out, record)),
        }
        self.end_line(out, start);
    }

    pub fn remark(
        self,
        out: &mut Vec<u8>,
        session: &Session,
        origin: Origin,
        sender: Side,
        text: &str,
    ) {
        let start = out.len();
        self.lead(out, Label::of(session), origin, sender);
        self.screen.styled(out, style::FAINT, |out| push_visible(out, text.as_bytes()));
        self.end_line(out, start);
    }

    pub fn finding(self, out: &mut Vec<u8>, session: &Session, finding: &Finding) {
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

    pub fn ending(self, out: &mut Vec<u8>, session: &Session, ending: &Ending) {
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
