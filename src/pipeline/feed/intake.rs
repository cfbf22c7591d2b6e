//! Reads records as they come: counts them, saves them, keeps the time and decides when to stop.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, SystemTime};

use super::pace::Pace;
use super::source::{Source, Summary, Until};
use crate::capture::{
    self, Block, Content, Error, Interface, KernelCounts, Live, LiveOptions, Meter, Notes, Problem,
    Recorder, Records, RelayListener, RelayOptions, Rotation, Step, privileges,
};
use crate::limits::capture::READ_AFTER_STOP;
use crate::model::{Elapsed, Time};
use crate::net::{self, Census, Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
enum SourceKind {
    File,
    Pipe,
    Interface,
}

/// A source, and everything learnt from it so far.
pub struct Intake {
    /// Nothing once the source has ended, so that an interface is closed while output still waits.
    records: Option<Box<dyn Records>>,
    kind: SourceKind,
    recorder: Option<Recorder>,
    pub meter: Arc<Meter>,
    pub notes: Notes,
    pub pace: Pace,
    until: Until,
    opened: Instant,
    /// When the stop was noticed, on the steady clock and on that of an interface's frames.
    stopped: Option<(Instant, Time)>,
    frames: u64,
    /// The earliest and the latest time of any frame.
    span: Option<(Time, Time)>,
    pub kernel: Option<KernelCounts>,
}

fn elapsed(duration: Duration) -> Elapsed {
    Elapsed(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
}

fn system_time() -> Time {
    Time::default() + elapsed(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())
}

/// Gives up the privileges that opened a live source, and begins to save its frames.
fn settle(
    interface: Interface,
    write: Option<PathBuf>,
    rotation: Option<Rotation>,
    gives_up_privileges: bool,
) -> Result<Option<Recorder>, Error> {
    // One file may go where only root can write. A ring makes more later, so its first must show that it can.
    let file = write.clone().filter(|_| rotation.is_none());
    let file = file.map(|path| Recorder::file(path, &interface)).transpose()?;
    if gives_up_privileges {
        privileges::give_up().map_err(|error| Problem::Privileges(error).of(&interface.name))?;
    }
    match write.zip(rotation) {
        Some((path, rotation)) => {
            Recorder::ring(path, interface, rotation, system_time()).map(Some)
        }
        None => Ok(file),
    }
}

impl Intake {
    /// Opens the source, and gives its size if it has one.
    pub fn open(source: Source, until: Until) -> Result<(Self, Option<u64>), Error> {
        let (meter, mut notes) = (Arc::default(), Notes::default());
        let (mut recorder, mut pace) = (None, Pace::default());
        let opened = match source {
            Source::Bytes(bytes) => capture::from_bytes(bytes, &meter),
            Source::Files(paths) => capture::from_paths(paths, &meter, &mut notes)?,
            Source::Interface(options) => {
                let live = Live::open(&options, &mut notes)?;
                let LiveOptions { name, write, rotation, gives_up_privileges, .. } = options;
                if !net::supports(live.link()) {
                    return Err(Problem::UnsupportedLink(live.link()).of(name));
                }
                let interface = Interface { name, link: live.link() };
                recorder = settle(interface, write, rotation, gives_up_privileges)?;
                pace = Pace::live_since(system_time());
                capture::Opened { records: Box::new(live), total_bytes: None }
            }
            Source::Relay(options) => {
                let relay = RelayListener::open(&options)?;
                let RelayOptions { write, rotation, gives_up_privileges, .. } = *options;
                let interface = Interface { name: "relay".to_owned(), link: capture::MADE_UP_LINK };
                recorder = settle(interface, write, rotation, gives_up_privileges)?;
                pace = Pace::live_since(system_time());
                capture::Opened { records: Box::new(relay.start()), total_bytes: None }
            }
        };
        let kind = match opened.total_bytes {
            Some(_) => SourceKind::File,
            None if pace.is_live() => SourceKind::Interface,
            None => SourceKind::Pipe,
        };
        let intake = Self {
            records: Some(opened.records),
            kind,
            recorder,
            meter,
            notes,
            kernel: None,
            until,
            opened: Instant::now(),
            pace,
            stopped: None,
            frames: 0,
            span: None,
        };
        Ok((intake, opened.total_bytes))
    }

    pub fn has_ended(&self) -> bool {
        self.records.is_none()
    }

    /// Whether it is a pipe or an interface, which may have nothing to give for a while.
    pub fn may_idle(&self) -> bool {
        self.kind != SourceKind::File
    }

    /// Replaces the contents of `block` with the next records, and returns the capture's time.
    /// It never waits for long.
    pub fn read(&mut self, block: &mut Block) -> Time {
        let Some(records) = &mut self.records else {
            block.clear();
            return self.pace.latest();
        };
        let step = records.read(block, &mut self.notes);
        if step == Step::More {
            self.kernel = records.kernel_counts();
        }
        let wall = elapsed(self.opened.elapsed());
        let within_limits = self.count(block, wall);
        let is_saved = self.save(block);
        self.pace.waited(self.meter.waited(), step == Step::More);
        if step == Step::End || !within_limits || !is_saved || self.must_stop(step, wall) {
            self.close();
        }
        if step == Step::Idle { self.pace.idle_time(wall) } else { self.pace.latest() }
    }

    /// Says whether that went well.
    fn save(&mut self, block: &Block) -> bool {
        let Some(Err(error)) = self.recorder.as_mut().map(|it| it.write(block, &mut self.notes))
        else {
            return true;
        };
        self.notes.fail(error);
        self.recorder = None;
        false
    }

    fn close(&mut self) {
        if let Some(mut records) = self.records.take() {
            self.kernel = records.kernel_counts();
        }
    }

    /// Counts the records, and drops those that are past `--count` or `--duration`. Says whether more may follow.
    fn count(&mut self, block: &mut Block, wall: Elapsed) -> bool {
        let (most, duration) = (self.until.count.unwrap_or(u64::MAX), self.until.duration);
        let (mut frames, mut span, mut latest) = (self.frames, self.span, None);
        let past_limit = block.records.iter().position(|record| {
            if frames == most {
                return true;
            }
            if let Content::Frame { .. } = record.content {
                let time = record.time;
                let (first, last) = span.unwrap_or((time, time));
                if duration.is_some_and(|duration| time - first > duration) {
                    return true;
                }
                (span, latest) = (Some((first.min(time), last.max(time))), Some(time));
            }
            frames += u64::from(!matches!(record.content, Content::KeyLog | Content::Number(_)));
            false
        });
        (self.frames, self.span) = (frames, span);
        if let Some(((first, _), latest)) = span.zip(latest) {
            if self.kind == SourceKind::Pipe {
                self.pace.piped(first, wall);
            }
            self.pace.arrived(latest, wall);
        }
        block.records.truncate(past_limit.unwrap_or(usize::MAX));
        past_limit.is_none() && frames < most
    }

    /// After a stop, frames that are already on their way to us are still read.
    fn must_stop(&mut self, step: Step, wall: Elapsed) -> bool {
        let is_waiting = self.pace.is_live() || step != Step::More;
        let is_overdue = is_waiting && self.until.duration.is_some_and(|duration| wall >= duration);
        if !is_overdue && !self.until.stop.load(Relaxed) && self.stopped.is_none() {
            return false;
        }
        let (noticed, time) = *self.stopped.get_or_insert_with(|| (Instant::now(), system_time()));
        match self.kind {
            SourceKind::File => true,
            SourceKind::Pipe => noticed.elapsed() >= READ_AFTER_STOP,
            SourceKind::Interface => {
                noticed.elapsed() >= READ_AFTER_STOP
                    && (step == Step::Idle || self.pace.latest() >= time)
            }
        }
    }

    pub fn summary(mut self, census: Census) -> Summary {
        self.close();
        // The last findings may have asked for frames.
        self.save(&Block::default());
        report_unsupported_links(&census, &mut self.notes);
        let remarks = std::mem::take(&mut self.notes.remarks);
        let (warnings, error) = self.notes.finish();
        let (first, last) = self.span.unzip();
        Summary {
            frames: self.frames,
            first,
            last,
            census,
            kernel: self.kernel,
            remarks,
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
