//! Cuts one direction of a stream into packets. Any split of sound bytes gives the same packets.

mod backlog;
mod hunt;
mod scan;

use backlog::{Backlog, Wait};
use scan::Scan;

use super::chain::{ChainEnd, Lens};
use super::repair::Habits;
use super::secret::Masker;
use super::window::{Hole, Mark, Urgency, Window};
use super::{Diagnosis, Framed, Header, Payloads, Reading, Secrets, Version};
use crate::limits::mqtt::KEPT_BYTES;
use crate::model::{Chunk, Gap, Origin, Side, Time};

/// Takes what a framer finds.
pub trait Listener {
    fn packet(&mut self, framed: &Framed<'_>);
    /// Follows the packet that it is about, if there is one.
    fn diagnosis(&mut self, diagnosis: Diagnosis);
    /// Captured bytes that belong to no packet.
    fn skipped(&mut self, origin: Origin, bytes: usize);
}

/// What is the same for every stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    pub secrets: Secrets,
    pub payloads: Payloads,
}

/// A framer's surroundings for one call.
pub struct Framing<'a> {
    pub settings: Settings,
    /// Shared by both directions.
    pub reading: &'a mut Reading,
    pub sender: Option<Side>,
    pub listener: &'a mut dyn Listener,
}

impl Framing<'_> {
    fn lens(&self) -> Lens {
        Lens { reading: *self.reading, sender: self.sender }
    }
}

/// Where the framer stands in its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Footing {
    /// At the stream's first byte.
    Start,
    /// Between packets.
    Sure,
    /// Just found again. The sender is blamed for nothing until this many more packets have passed.
    Fresh(u8),
    /// No byte has come, and the first may be from the middle of a packet.
    Late,
    /// Looking for a packet boundary.
    Lost,
    /// This many bytes before the end of a packet that was already passed on.
    Inside(u32),
}

/// What a framer remembers apart from bytes.
struct Memory {
    footing: Footing,
    habits: Habits,
    /// The next chunk begins a write, or might.
    opens_write: bool,
    masker: Masker,
}

/// The framer of one direction.
pub struct Framer {
    memory: Memory,
    backlog: Option<Box<Backlog>>,
}

impl Framer {
    /// `from_start` says that the first byte it gets is the stream's first.
    pub fn new(from_start: bool) -> Self {
        let footing = if from_start { Footing::Start } else { Footing::Late };
        let memory = Memory {
            footing,
            habits: Habits::default(),
            opens_write: true,
            masker: Masker::default(),
        };
        Self { memory, backlog: None }
    }

    /// Says that the next byte is the stream's first after all. Returns whether it is not too late for that.
    pub fn trust_start(&mut self) -> bool {
        let in_time = self.memory.footing == Footing::Late;
        if in_time {
            self.memory.footing = Footing::Start;
        }
        in_time
    }

    /// Takes the next bytes.
    #[inline]
    pub fn data(&mut self, chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        if self.backlog.is_some()
            || matches!(self.memory.footing, Footing::Inside(_) | Footing::Late)
        {
            return self.continue_with(chunk, framing);
        }
        let marks = [Mark::of(&chunk, chunk.bytes.len())];
        let opens_write = std::mem::replace(&mut self.memory.opens_write, chunk.ends_write);
        let window = Window {
            bytes: chunk.bytes,
            marks: &marks,
            base: 0,
            hole: Hole::default(),
            opens_write,
        };
        let mut scan = Scan::new(&mut self.memory, framing, Urgency::Open);
        let rest = scan.run(window);
        if !rest.is_empty() || scan.skipped.is_some() {
            let mut backlog = Box::<Backlog>::default();
            backlog.hold(&rest);
            (backlog.wait, backlog.skipped) = (scan.wait, scan.skipped);
            self.backlog = Some(backlog);
        }
    }

    #[inline(never)]
    fn continue_with(&mut self, mut chunk: Chunk<'_>, framing: &mut Framing<'_>) {
        let Some(backlog) = &mut self.backlog else {
            if self.memory.footing == Footing::Late {
                self.memory.footing = Footing::Lost;
            }
            chunk.bytes = &chunk.bytes[self.pass_over(chunk.bytes.len())..];
            return if chunk.bytes.is_empty() {
            } else {
                self.data(chunk, framing)
            };
        };
        self.memory.opens_write = chunk.ends_write;
        let added = chunk.bytes.len();
        let look = match backlog.wait {
            Wait::Payload(lacking) if added < lacking => {
                let suspect =
                    backlog.last_ended_write() && begins_with_packet(&chunk, framing.lens());
                let topic = || framing.lens().decode(backlog.window().head())?.topic;
                let keep = framing.settings.payloads.wanted(topic).saturating_add(KEPT_BYTES);
                backlog.push_payload(&chunk, lacking, keep, suspect);
                backlog.wait = Wait::Payload(lacking - added);
                suspect && backlog.is_worth_a_look(added)
            }
            Wait::Evidence if self.memory.footing != Footing::Lost => {
                backlog.push(&chunk);
                backlog.is_worth_a_look(added)
            }
            _ => {
                backlog.push(&chunk);
                true
            }
        };
        if look {
            self.settle(Urgency::Open, framing);
        }
    }

    /// Passes over the rest of a packet that was already passed on. Returns how many of `len` bytes that took.
    fn pass_over(&mut self, len: usize) -> usize {
        let Footing::Inside(left) = self.memory.footing else { return 0 };
        let taken = len.min(left as usize);
        self.memory.footing = if taken == left as usize {
            Footing::Sure
        } else {
            Footing::Inside(left - taken as u32)
        };
        taken
    }

    /// Takes a gap. One inside a packet of known length keeps the packet and the framing.
    pub fn gap(&mut self, gap: Gap, framing: &mut Framing<'_>) {
        if self
            .backlog
            .as_ref()
            .is_some_and(|backlog| matches!(backlog.wait, Wait::Evidence | Wait::Successor))
        {
            self.scan_backlog(Urgency::Interrupted, true, framing);
        }
        let len = gap.len.map_or(usize::MAX, |len| len as usize);
        let mut bridged =
            matches!(self.memory.footing, Footing::Inside(_)) && self.pass_over(len) == len;
        if let Some(backlog) = &mut self.backlog
            && self.memory.footing != Footing::Lost
            && let window = backlog.window()
            && let Ok(header) = Header::parse(window.head())
        {
            let lacking = header.size().saturating_sub(window.len() + window.hole.len);
            backlog.lose(len.min(lacking), gap.cause, gap.origin);
            bridged = len <= lacking;
            self.settle(Urgency::Open, framing);
        }
        if !bridged {
            self.settle(Urgency::Interrupted, framing);
            self.memory.footing = Footing::Lost;
        }
        self.memory.opens_write = true;
    }

    /// Decides about the bytes held, as far as `urgency` allows.
    pub fn settle(&mut self, urgency: Urgency, framing: &mut Framing<'_>) {
        self.scan_backlog(urgency, false, framing);
    }

    fn scan_backlog(&mut self, urgency: Urgency, hold_unfinished: bool, framing: &mut Framing<'_>) {
        let Some(backlog) = &mut self.backlog else { return };
        let mut scan = Scan::new(&mut self.memory, framing, urgency);
        (scan.wait, scan.skipped, scan.hold_unfinished) =
            (backlog.wait, backlog.skipped, hold_unfinished);
        let left = scan.run(backlog.window()).len();
        if left == 0 && scan.skipped.is_none() {
            self.backlog = None;
        } else {
            (backlog.wait, backlog.skipped) = (scan.wait, scan.skipped);
            backlog.keep_last(left);
        }
    }

    /// Frees what it can, for lack of memory. A long packet is then shown only in part.
    pub fn shed(&mut self, framing: &mut Framing<'_>) {
        match &mut self.backlog {
            Some(backlog)
                if matches!(backlog.wait, Wait::Payload(_))
                    && backlog.window().len() > 4 * KEPT_BYTES =>
            {
                backlog.shrink(KEPT_BYTES);
            }
            _ => self.settle(Urgency::Interrupted, framing),
        }
    }

    /// Whether it holds bytes that may be whole packets, which the peer may already have answered.
    #[inline]
    pub fn is_undecided(&self) -> bool {
        let wait = self.backlog.as_ref().map(|backlog| backlog.wait);
        wait == Some(Wait::Evidence)
            || (wait == Some(Wait::Successor) && self.waiting_since().is_some())
    }

    #[inline]
    pub fn holds_bytes(&self) -> bool {
        self.backlog.is_some()
    }

    /// When the last byte came, if it holds any that it has not passed on.
    #[inline]
    pub fn waiting_since(&self) -> Option<Time> {
        let window = self.backlog.as_ref()?.window();
        let passed_on = self.backlog.as_ref()?.wait == Wait::Successor
            && Header::parse(window.bytes)
                .is_ok_and(|header| window.end_of(header.size()) == Some(window.len()));
        (!window.is_empty() && !passed_on).then(|| window.origin_before(window.len()).time)
    }

    /// The heap in use.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.backlog.as_ref().map_or(0, |backlog| backlog.heap_size())
    }
}

fn alone<'a>(chunk: &Chunk<'a>, marks: &'a [Mark; 1]) -> Window<'a> {
    Window { bytes: chunk.bytes, marks, base: 0, hole: Hole::default(), opens_write: true }
}

fn begins_with_packet(chunk: &Chunk<'_>, lens: Lens) -> bool {
    let marks = [Mark::of(chunk, chunk.bytes.len())];
    lens.chain(alone(chunk, &marks), 0).end != ChainEnd::Broken
}

/// Whether `bytes` are sound packets that end with them, or a convincing start of one. The version is unknown.
pub fn looks_like_mqtt(bytes: &[u8]) -> bool {
    let chunk = Chunk { bytes, origin: Origin::default(), ends_write: true };
    let marks = [Mark::of(&chunk, bytes.len())];
    let lens = Lens { reading: Reading::new(None), sender: None };
    hunt::opens_with_packets(alone(&chunk, &marks), lens)
}

/// Frames bytes that are a whole stream, from either side.
pub fn frame_all(
    bytes: &[u8],
    version: Option<Version>,
    settings: Settings,
    listener: &mut dyn Listener,
) {
    let framing =
        &mut Framing { settings, reading: &mut Reading::new(version), sender: None, listener };
    let mut framer = Framer::new(true);
    // The last byte goes alone, since only a short segment shows that the sender stopped.
    let (most, last) = bytes.split_at(bytes.len().saturating_sub(1));
    for (bytes, ends_write) in
        [(most, false), (last, true)].into_iter().filter(|(bytes, _)| !bytes.is_empty())
    {
        framer.data(Chunk { bytes, origin: Origin::default(), ends_write }, framing);
    }
    framer.settle(Urgency::Finished, framing);
}
