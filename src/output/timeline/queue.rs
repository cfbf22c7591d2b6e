//! Hands packets to another thread for printing, which costs as much as analysing them.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::limits::output::{BUFFERS_BEHIND, LARGEST_QUEUED_PACKET, WRITE_BUFFER};
use crate::model::{Elapsed, Origin, Side};
use crate::mqtt::{Dialect, Framed, PacketType};
use crate::output::worker::Worker;
use crate::sink::{Answer, Sent, Session};

/// What each line shows of its session.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub number: u64,
    pub client: SocketAddr,
    pub client_id: Option<&'a [u8]>,
    pub has_times: bool,
}

impl<'a> Label<'a> {
    pub fn of(session: &'a Session) -> Self {
        let (client_id, has_times) = (session.client_id.as_deref(), session.provenance.has_times());
        Self { number: session.number, client: session.client, client_id, has_times }
    }
}

/// Prints a timeline in one format.
pub trait Printer: Send + 'static {
    fn packet(&mut self, label: Label<'_>, sent: &Sent<'_>);
    /// Takes what is formatted already, with the key that it was queued under.
    fn text(&mut self, key: u64, text: &[u8]);
    /// The first write that failed since the last call.
    fn check(&mut self) -> io::Result<()>;
}

/// What waits for a printer, in order.
pub struct Queue<P> {
    printer: Arc<Mutex<P>>,
    worker: Worker<Job>,
    job: Job,
    /// The next job. The other core has it in its cache, so filling it bit by bit would wait at every line.
    spare: Job,
}

#[derive(Default)]
struct Job {
    items: Vec<Item>,
    /// Those of each item in turn.
    bytes: Vec<u8>,
}

enum Item {
    Text { key: u64, len: usize },
    Packet(Queued),
}

/// A packet, as far as decoding its bytes again does not tell. The lengths are of its parts among the job's bytes.
struct Queued {
    number: u64,
    client: SocketAddr,
    has_times: bool,
    sender: Side,
    dialect: Dialect,
    version_guessed: bool,
    origin: Origin,
    answers: Option<(PacketType, Elapsed)>,
    len: u32,
    client_id_len: Option<u16>,
    /// Only for a topic that is not the packet's own.
    topic_len: Option<Option<u16>>,
}

impl<P: Printer> Queue<P> {
    pub fn new(printer: P) -> Self {
        let printer = Arc::new(Mutex::new(printer));
        let shared = Arc::clone(&printer);
        let work = move |job: &mut Job| {
            let mut printer = shared.lock().expect("a panic aborts");
            job.print(&mut *printer);
            printer.check()
        };
        Self {
            printer,
            worker: Worker::spawn(BUFFERS_BEHIND, work),
            job: Job::default(),
            spare: Job::default(),
        }
    }

    /// Takes a packet. One that its bytes do not describe is formatted here, by `write`, and queued under `key`.
    #[inline]
    pub fn packet(
        &mut self,
        session: &Session,
        sent: &Sent<'_>,
        key: u64,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        let framed = sent.framed;
        if framed.packet.bytes.len() > LARGEST_QUEUED_PACKET {
            self.printer().packet(Label::of(session), sent);
        } else if framed.is_as_sent() && sent.decoded().is_none() {
            self.job.push(Label::of(session), sent);
            self.spill();
        } else {
            self.text(key, write);
        }
    }

    /// Takes whatever `write` appends.
    pub fn text(&mut self, key: u64, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.job.bytes.len();
        write(&mut self.job.bytes);
        self.job.items.push(Item::Text { key, len: self.job.bytes.len() - start });
        self.spill();
    }

    #[inline]
    fn spill(&mut self) {
        if self.job.bytes.len() + self.job.items.len() * size_of::<Item>() >= WRITE_BUFFER {
            self.spare.items.append(&mut self.job.items);
            self.spare.bytes.append(&mut self.job.bytes);
            self.worker.swap(&mut self.spare);
        }
    }

    /// The printer, once it has taken all that was queued.
    pub fn printer(&mut self) -> MutexGuard<'_, P> {
        self.worker.wait();
        let mut printer = self.printer.lock().expect("a panic aborts");
        self.job.print(&mut *printer);
        printer
    }

    /// The first write of the other thread that failed since the last call.
    pub fn check(&mut self) -> io::Result<()> {
        self.worker.check()
    }

    /// Lets the printer take all that was queued, and then `act`. Tells of any write that failed.
    pub fn drain<T>(&mut self, act: impl FnOnce(&mut P) -> io::Result<T>) -> io::Result<T> {
        let result = act(&mut self.printer());
        self.check().and(result)
    }
}

impl Job {
    #[inline]
    fn push(&mut self, label: Label<'_>, sent: &Sent<'_>) {
        let (framed, packet) = (sent.framed, &sent.framed.packet);
        self.bytes.extend_from_slice(packet.bytes);
        let mut keep = |text: &[u8]| {
            self.bytes.extend_from_slice(text);
            text.len() as u16
        };
        let client_id_len = label.client_id.map(&mut keep);
        let is_own = sent.topic.map(std::ptr::from_ref) == packet.topic.map(std::ptr::from_ref);
        let topic_len = (!is_own).then(|| sent.topic.map(keep));
        self.items.push(Item::Packet(Queued {
            number: label.number,
            client: label.client,
            has_times: label.has_times,
            sender: sent.sender,
            dialect: packet.dialect(),
            version_guessed: framed.version_guessed,
            origin: framed.origin,
            answers: sent.answers.map(|answer| (answer.request, answer.delay)),
            len: packet.bytes.len() as u32,
            client_id_len,
            topic_len,
        }));
    }

    /// Leaves it empty.
    fn print(&mut self, printer: &mut impl Printer) {
        let mut rest = &self.bytes[..];
        let mut take = |len: usize| rest.split_off(..len).unwrap_or_default();
        for item in &self.items {
            match *item {
                Item::Text { key, len } => printer.text(key, take(len)),
                Item::Packet(ref packet) => packet.print(&mut take, printer),
            }
        }
        self.items.clear();
        self.bytes.clear();
    }
}

impl Queued {
    #[inline]
    fn print<'a>(&self, mut take: impl FnMut(usize) -> &'a [u8], printer: &mut impl Printer) {
        let Self { number, client, has_times, sender, origin, version_guessed, .. } = *self;
        let bytes = take(self.len as usize);
        let client_id = self.client_id_len.map(|len| take(len.into()));
        let topic = self.topic_len.map(|len| len.map(|len| take(len.into())));
        let mut framed = Framed::BLANK;
        framed.read_again(bytes, self.dialect);
        (framed.origin, framed.version_guessed) = (origin, version_guessed);
        let answer = |(request, delay)| Answer { request, delay, completes: None, shares: None };
        let sent = Sent {
            sender,
            framed: &framed,
            topic: topic.unwrap_or(framed.packet.topic),
            payload: None,
            answers: self.answers.map(answer),
            forwarded_after: None,
        };
        printer.packet(Label { number, client, client_id, has_times }, &sent);
    }
}
