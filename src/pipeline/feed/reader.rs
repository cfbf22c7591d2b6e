//! The thread that reads frames, numbers them and dissects them while they are in its cache.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant, SystemTime};

use super::batch::Found;
use super::pace::Pace;
use super::{Batch, Census, Kind, Source, Summary, Until};
use crate::capture::{self, Content, Error, Live, Meter, Notes, Problem, Recorder, Records, Step};
use crate::limits::capture::{BLOCKS_AHEAD, LAST_CALL, TICK};
use crate::model::{Elapsed, Time};
use crate::net::{self, Dissector, Frame};

/// How a source behaves in time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Nature {
    Stored,
    Pipe,
    Interface,
}

/// A source, and everything learnt from it so far.
pub struct Reader {
    records: Box<dyn Records>,
    nature: Nature,
    recorder: Option<Recorder>,
    meter: Arc<Meter>,
    notes: Notes,
    dissector: Dissector,
    found: Found,
    until: Until,
    opened: Instant,
    pace: Pace,
    /// When the stop was noticed, on the steady clock and on that of an interface's frames.
    stopped: Option<(Instant, Time)>,
    frames: u64,
    /// The earliest and the latest time of any frame.
    span: Option<(Time, Time)>,
}

fn elapsed(duration: Duration) -> Elapsed {
    Elapsed(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
}

fn system_time() -> Time {
    Time::default() + elapsed(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

impl Reader {
    /// Opens the source, and gives its size if it has one.
    pub fn open(source: Source, until: Until) -> Result<(Self, Option<u64>), Error> {
        let (meter, mut notes) = (Arc::default(), Notes::default());
        let (mut recorder, mut pace) = (None, Pace::default());
        let opened = match source {
            Source::Bytes(bytes) => capture::from_bytes(bytes, &meter),
            Source::Files(paths) => capture::from_paths(paths, &meter, &mut notes)?,
            Source::Interface(options) => {
                let live = Live::open(&options)?;
                if !net::supports(live.link()) {
                    return Err(Problem::UnsupportedLink(live.link()).of(options.name));
                }
                recorder = options
                    .write
                    .map(|path| Recorder::create(path, &options.name, live.link()))
                    .transpose()?;
                pace = Pace::live_since(system_time());
                capture::Opened { records: Box::new(live), total_bytes: None }
            }
        };
        let nature = match opened.total_bytes {
            Some(_) => Nature::Stored,
            None if pace.is_live() => Nature::Interface,
            None => Nature::Pipe,
        };
        let reader = Self {
            records: opened.records,
            nature,
            recorder,
            meter,
            notes,
            dissector: Dissector::default(),
            found: Found::default(),
            until,
            opened: Instant::now(),
            pace,
            stopped: None,
            frames: 0,
            span: None,
        };
        Ok((reader, opened.total_bytes))
    }

    /// Fills batches until the source ends, a limit is reached, or nobody takes them any more.
    pub fn run(mut self, empty: &Receiver<Batch>, filled: &SyncSender<Batch>) -> Summary {
        // A new batch is made only when none has come back, so a quick consumer keeps few of them, and warm.
        let mut unmade = 0..BLOCKS_AHEAD;
        let mut take = || {
            empty
                .try_recv()
                .or_else(|_| unmade.next().map_or_else(|| empty.recv(), |_| Ok(Batch::default())))
        };
        while let Ok(mut batch) = take() {
            let has_ended = self.fill(&mut batch);
            let is_wanted = !(has_ended && batch.block.records.is_empty());
            if is_wanted && filled.send(batch).is_err() || has_ended {
                break;
            }
        }
        self.summary()
    }

    /// Reads until there are records or a tick is due. Says whether that was the last read.
    fn fill(&mut self, batch: &mut Batch) -> bool {
        let began = Instant::now();
        loop {
            let step = self.records.read(&mut batch.block, &mut self.notes);
            let wall = elapsed(self.opened.elapsed());
            let within_limits = self.dissect(batch, wall);
            let is_saved = self.save(batch);
            self.pace.waited(self.meter.waited(), step == Step::More);
            batch.now =
                if step == Step::Idle { self.pace.idle_time(wall) } else { self.pace.latest() };
            (batch.is_live, batch.bytes_read) = (self.pace.is_live(), self.meter.bytes());
            let has_ended =
                step == Step::End || !within_limits || !is_saved || self.must_stop(step, wall);
            if has_ended
                || !batch.block.records.is_empty()
                || self.nature != Nature::Stored && began.elapsed() >= TICK
            {
                return has_ended;
            }
        }
    }

    /// Finds the segments of the batch's records, and drops the records that are past a limit.
    /// Says whether more may follow.
    fn dissect(&mut self, batch: &mut Batch, wall: Elapsed) -> bool {
        let Batch { block, found, has_key_logs, .. } = batch;

        *has_key_logs = false;
        let (count, duration) = (self.until.count.unwrap_or(u64::MAX), self.until.duration);
        let (bytes, mut latest, mut taken) = (block.bytes(), None, 0);
        for record in &block.records {
            if self.frames == count {
                break;
            }
            match record.content {
                Content::Frame { link, interface, wire_len } => {
                    let time = record.time;
                    let (first, last) = self.span.unwrap_or((time, time));
                    if duration.is_some_and(|duration| time - first > duration) {
                        break;
                    }
                    (self.span, latest) = (Some((first.min(time), last.max(time))), Some(time));
                    self.frames += 1;
                    let frame = Frame {
                        number: self.frames,
                        time,
                        link,
                        interface,
                        wire_len,
                        bytes: &bytes[record.range.clone()],
                    };
                    self.dissector.dissect(&frame, &mut |headers, payload| {
                        self.found.push(headers, payload, bytes)
                    });
                }
                Content::Event => {
                    self.frames += 1;
                    self.dissector.count_event();
                }
                Content::KeyLog => *has_key_logs = true,
            }
            taken += 1;
        }
        if let Some(((first, _), latest)) = self.span.zip(latest) {
            if self.nature == Nature::Pipe {
                self.pace.piped(first, wall);
            }
            self.pace.arrived(latest, wall);
        }
        self.found.move_to(found);
        let took_all = taken == block.records.len();
        block.records.truncate(taken);
        took_all && self.frames < count
    }

    fn save(&mut self, batch: &Batch) -> bool {
        let written =
            self.recorder.as_mut().map_or(Ok(()), |recorder| recorder.write(&batch.block));
        written.map_err(|error| self.notes.fail(error)).is_ok()
    }

    /// After a stop, frames that are already on their way to us are still read.
    fn must_stop(&mut self, step: Step, wall: Elapsed) -> bool {
        let is_waiting = self.pace.is_live() || step != Step::More;
        let is_overdue = is_waiting && self.until.duration.is_some_and(|duration| wall >= duration);
        if !is_overdue && !self.until.stop.load(Relaxed) && self.stopped.is_none() {
            return false;
        }
        let (noticed, time) = *self.stopped.get_or_insert_with(|| (Instant::now(), system_time()));
        match self.nature {
            Nature::Stored => true,
            Nature::Pipe => noticed.elapsed() >= LAST_CALL,
            Nature::Interface => {
                noticed.elapsed() >= LAST_CALL && (step == Step::Idle || self.pace.latest() >= time)
            }
        }
    }

    fn summary(mut self) -> Summary {
        let census = self.dissector.finish();
        report_unsupported_links(&census, &mut self.notes);
        let (warnings, error) = self.notes.finish();
        let (first, last) = self.span.unzip();
        Summary {
            frames: self.frames,
            first,
            last,
            census,
            kernel: self.records.kernel_counts(),
            warnings,
            error,
        }
    }
}

/// A link type that cannot be read is an error only if there is nothing else in the capture.
fn report_unsupported_links(census: &Census, notes: &mut Notes) {
    let nothing_else = census.of(Kind::UnsupportedLink) + census.of(Kind::Event) == census.frames();
    for (&link, frames) in &census.unsupported_links {
        let Some((input, offset)) = notes.links.remove(&link) else { continue };
        let error = Problem::UnsupportedLink(link).of(input).at(offset);
        if nothing_else {
            notes.fail(error);
        } else {
            notes.warn(format!("skipped {frames} of the frames: {error}"));
        }
    }
}
