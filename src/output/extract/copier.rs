//! Writes the frames that the plan names.

use std::collections::VecDeque;
use std::io::{self, Write};

use hashbrown::HashMap;

use super::chosen::Chosen;
use super::edits::{Cursor, Edits, Overwritten};
use super::plan::{Leg, Step};
use super::replay::Replay;
use super::survey::Survey;
use crate::capture::Pcapng;
use crate::limits::output::{EXTRACT_FRAGMENTS, WRITE_BUFFER};
use crate::limits::pipeline::{LINGER, RECENT_STARTS};
use crate::model::digest;
use crate::model::{Elapsed, TcpFlags, Time};
use crate::mqtt::Secrets;
use crate::net::{Dissector, Frame, Kind, Located, mend_frame_check};
use crate::pipeline::feed::Source;

/// What was written.
#[derive(Default)]
pub struct Copied {
    pub frames: u64,
    pub comments: u64,
    pub keys: u64,
    pub overwritten: Overwritten,
}

/// Writes the file. `frames` is how many the analysis read from `source`.
pub fn copy(
    mut survey: Survey<'_>,
    chosen: &Chosen<'_>,
    (source, frames): (Source, u64),
    out: &mut impl Write,
) -> io::Result<Copied> {
    let mut replay = Replay::new(survey.kept.take(), source, frames)?;
    let mut copier = Copier::new(&survey, chosen);
    let mut copy_before = |end: u64, copier: &mut Copier<'_>| {
        while let Some(frame) = replay.next_before(end)? {
            copier.frame(&frame)?;
            copier.comments.clear();
            if copier.output.file.bytes.len() >= WRITE_BUFFER {
                out.write_all(&copier.output.file.bytes)?;
                copier.output.file.bytes.clear();
            }
        }
        Ok::<_, io::Error>(())
    };
    survey.plan.drain(|frame, Step { leg, comment }| {
        copy_before(frame, &mut copier)?;
        copier.comments.extend(comment);
        leg.filter(|leg| chosen.has(leg.session)).map_or(Ok(()), |leg| copier.begin(leg))
    })?;
    copy_before(u64::MAX, &mut copier)?;
    out.write_all(&copier.output.file.bytes)?;
    Ok(copier.output.copied)
}

/// A leg whose first frame has come.
struct Begun {
    leg: Leg,
    cursors: [Cursor; 2],
    last_seen: Time,
}

/// A fragment that waits for the rest of its datagram, since only that shows whose it is.
struct Fragment {
    datagram: u64,
    frame: Frame<'static>,
    bytes: Vec<u8>,
}

struct Copier<'a> {
    survey: &'a Survey<'a>,
    chosen: &'a Chosen<'a>,
    dissector: Dissector,
    /// By the digest of their key.
    legs: HashMap<u64, Begun>,
    tidy_at: usize,
    fragments: VecDeque<Fragment>,
    /// For the next frame.
    comments: Vec<String>,
    segments: Vec<Located>,
    edited: Vec<u8>,
    output: Output,
}

impl<'a> Copier<'a> {
    fn new(survey: &'a Survey<'a>, chosen: &'a Chosen<'a>) -> Self {
        Self {
            survey,
            chosen,
            dissector: Dissector::keeping_copies(),
            legs: HashMap::new(),
            tidy_at: RECENT_STARTS,
            fragments: VecDeque::new(),
            comments: Vec::new(),
            segments: Vec::new(),
            edited: Vec::new(),
            output: Output {
                file: Pcapng::new(None),
                interfaces: HashMap::new(),
                copied: Copied::default(),
            },
        }
    }

    fn begin(&mut self, leg: Leg) -> io::Result<()> {
        if let Some(why) = &leg.refusal {
            return Err(refused(leg.session, why));
        }
        for (random, context) in leg.client_randoms.iter().zip(self.survey.context.iter().cycle()) {
            let lines = random.first_chunk().map(|it| context.key_log_of(it)).unwrap_or_default();
            if !lines.is_empty() {
                self.output.copied.keys += lines.lines().count() as u64;
                self.output.file.key_log(&lines);
            }
        }
        self.legs.insert(leg.key, Begun { leg, cursors: Default::default(), last_seen: Time(0) });
        Ok(())
    }

    fn frame(&mut self, frame: &Frame<'_>) -> io::Result<()> {
        self.segments.clear();
        let kind = self.dissector.dissect(frame, |headers, payload| {
            self.segments.extend(Located::new(frame, headers, payload))
        });
        let datagram = self.dissector.take_fragmented_datagram();
        // A copy may come after the last frame that the analysis saw.
        let belongs = |it: &Begun| frame.number <= it.leg.last_frame || kind == Kind::Duplicate;
        let key = |segment: &Located| digest(segment.headers.connection_key().0);
        let is_wanted = self.segments.iter().any(|it| self.legs.get(&key(it)).is_some_and(belongs));
        if let Some(datagram) = datagram {
            if self.fragments.len() >= EXTRACT_FRAGMENTS {
                self.fragments.pop_front();
            }
            if self.segments.is_empty() {
                let (bytes, frame) = (frame.bytes.to_vec(), Frame { bytes: &[], ..*frame });
                self.fragments.push_back(Fragment { datagram, frame, bytes });
            }
        }
        if !is_wanted {
            // Another connection has taken these addresses.
            self.segments.iter().for_each(|it| _ = self.legs.remove(&key(it)));
        }
        let is_written = is_wanted && self.chosen.window.contains(&frame.time);
        if is_wanted {
            self.edit(frame, is_written)?;
        }
        if let Some(datagram) = datagram.filter(|_| !self.segments.is_empty()) {
            self.fragments.retain(|it| {
                if it.datagram == datagram && is_written {
                    self.output.write(&it.frame, &it.bytes, &[]);
                }
                it.datagram != datagram
            });
        }
        if is_written {
            self.output.write(frame, &self.edited, &self.comments);
        }
        if self.legs.len() > self.tidy_at {
            let is_recent =
                |it: &Begun| (Elapsed::ZERO..LINGER).contains(&(frame.time - it.last_seen));
            self.legs.retain(|_, it| frame.number <= it.leg.last_frame || is_recent(it));
            self.tidy_at = RECENT_STARTS.max(2 * self.legs.len());
        }
        Ok(())
    }

    /// Leaves the frame in `edited`, with its secrets overwritten.
    fn edit(&mut self, frame: &Frame<'_>, is_written: bool) -> io::Result<()> {
        frame.bytes.clone_into(&mut self.edited);
        let mut has_changed = false;
        for located in &self.segments {
            let ((key, forward), segment) =
                (located.headers.connection_key(), located.headers.segment(&[]));
            // An 802.11 frame may hold segments of other connections too.
            let (mut session, mut edits, mut cursor) =
                (0, &Edits::default(), &mut Cursor::default());
            if let Some(Begun { leg, cursors, last_seen }) = self.legs.get_mut(&digest(key)) {
                (session, *last_seen) = (leg.session, frame.time);
                edits = if forward { &leg.forward } else { &leg.backward };
                cursor = &mut cursors[usize::from(forward)];
            }
            if self.survey.secrets == Secrets::Shown || located.captured_len == 0 {
                continue;
            }
            let seq = segment.seq + u32::from(segment.flags.has(TcpFlags::SYN));
            let count = match located.payload.clone() {
                Some(payload) => edits.apply(cursor, seq, &mut self.edited[payload]),
                None => edits.apply(cursor, seq, &mut vec![0; located.captured_len]),
            };
            if count == Overwritten::default() || !is_written {
                continue;
            } else if located.payload.is_none() {
                let why = format!(
                    "may have a secret in the IP fragments that end with frame {}, where it cannot be overwritten",
                    frame.number
                );
                return Err(refused(session, &why));
            }
            located.mend_checksums(&mut self.edited, frame.bytes);
            self.output.copied.overwritten.secret += count.secret;
            self.output.copied.overwritten.unsearched += count.unsearched;
            has_changed = true;
        }
        if has_changed {
            mend_frame_check(&mut self.edited, frame.bytes);
        }
        Ok(())
    }
}

fn refused(session: u64, why: &str) -> io::Error {
    io::Error::other(format!(
        "session {session} {why}. Choose other sessions, or give --show-secrets to write it as it is"
    ))
}

struct Output {
    file: Pcapng,
    /// The number in this file of each link type and interface.
    interfaces: HashMap<(u16, u16), u32>,
    copied: Copied,
}

impl Output {
    fn write(&mut self, frame: &Frame<'_>, bytes: &[u8], comments: &[String]) {
        let next = self.interfaces.len() as u32;
        let interface =
            *self.interfaces.entry((frame.link, frame.interface)).or_insert_with(|| {
                self.file.interface(frame.link, 0, None);
                next
            });
        self.file.frame(interface, frame.time, frame.wire_len, bytes, comments);
        self.copied.frames += 1;
        self.copied.comments += comments.len() as u64;
    }
}
