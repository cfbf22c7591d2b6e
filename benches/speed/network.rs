//! Many connections at once, seen from a tap beside the server, in time order.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use fastrand::Rng;

use crate::file::FrameWriter;
use crate::support::{
    BROKER, Capture, Client, Connection, Encode, Server, Side, Version, device_address, flag,
};
use crate::tls::Tls;
use crate::websocket;

const SERVER_DELAY: Duration = Duration::from_micros(200);

#[derive(Clone, Copy)]
pub enum Transport {
    Tcp,
    Tls,
    WebSocket,
}

/// The end of one connection that a generator holds.
pub struct Link {
    connection: Rc<RefCell<Connection>>,
    wrapping: Wrapping,
    round_trip: Duration,
    /// When its latest queued step happens. Steps of one link never overtake each other.
    busy_until: Duration,
    last_sender: Side,
}

enum Wrapping {
    None,
    Tls(Box<Tls>),
    WebSocket,
}

pub struct Totals {
    pub frames: u64,
    pub packets: u64,
    pub keylog: String,
}

/// Generators queue whole exchanges and move the clock; the network interleaves them.
pub struct Network {
    pub random: Rng,
    pub capture: Capture,
    tap: Rc<Tap>,
    now: Duration,
    /// Keyed by time, then by the order of queueing.
    queue: BTreeMap<(Duration, u64), Box<dyn FnOnce()>>,
    steps: u64,
    links: usize,
    packets: u64,
    keylog: String,
    longest_write: usize,
}

struct Tap {
    writer: RefCell<FrameWriter>,
    frames: Cell<u64>,
    loss: Cell<f64>,
}

impl Tap {
    fn write(&self, time: Duration, ethernet: &[u8]) {
        self.frames.update(|count| count + 1);
        self.writer.borrow_mut()(time, ethernet);
    }
}

impl Network {
    pub fn new(writer: FrameWriter) -> Self {
        let tap = Rc::new(Tap {
            writer: RefCell::new(writer),
            frames: Cell::new(0),
            loss: Cell::new(0.0),
        });
        let (sink, mut chance) = (tap.clone(), Rng::with_seed(2));
        let capture = Capture::streaming(move |frame| {
            if chance.f64() >= sink.loss.get() {
                sink.write(frame.time, &frame.ethernet());
            }
        });
        let (random, now, queue) = (Rng::with_seed(1), Duration::ZERO, BTreeMap::new());
        Self {
            random,
            capture,
            tap,
            now,
            queue,
            steps: 0,
            links: 0,
            packets: 0,
            keylog: String::new(),
            longest_write: usize::MAX,
        }
    }

    /// From now on the tap misses this share of the frames.
    pub fn lose(&mut self, share: f64) -> &mut Self {
        self.tap.loss.set(share);
        self
    }

    /// From now on senders write at most this much at a time, so that packets are cut by PSH, records or frames.
    pub fn cut_writes(&mut self, longest: usize) -> &mut Self {
        self.longest_write = longest;
        self
    }

    /// Writes a frame that no connection could make.
    pub fn write_ethernet(&self, time: Duration, bytes: &[u8]) {
        self.tap.write(time, bytes);
    }

    pub fn random_bytes(&mut self, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        self.random.fill(&mut bytes);
        bytes
    }

    /// Moves the clock, and lets everything happen that is due.
    pub fn wait(&mut self, time: Duration) {
        self.now += time;
        self.run_until(self.now);
    }

    pub fn finish(mut self) -> Totals {
        self.run_until(Duration::MAX);
        Totals { frames: self.tap.frames.get(), packets: self.packets, keylog: self.keylog }
    }

    fn run_until(&mut self, end: Duration) {
        while let Some(step) = self.queue.first_entry().filter(|step| step.key().0 <= end) {
            self.capture.wait_until(step.key().0);
            step.remove()();
        }
    }

    /// Queues a step by `side`. An answer to the other side comes after that side's delay.
    fn step(
        &mut self,
        link: &mut Link,
        side: Side,
        step: impl FnOnce(&mut Connection) -> &mut Connection + 'static,
    ) {
        let delay = match side {
            _ if side == link.last_sender => Duration::ZERO,
            Client => link.round_trip,
            Server => SERVER_DELAY,
        };
        (link.busy_until, link.last_sender) = (self.now.max(link.busy_until + delay), side);
        let connection = link.connection.clone();
        self.steps += 1;
        self.queue.insert(
            (link.busy_until, self.steps),
            Box::new(move || _ = step(&mut connection.borrow_mut())),
        );
    }

    /// A TCP connection from a new device.
    pub fn open(&mut self, server: SocketAddr) -> Link {
        let connection = Rc::new(RefCell::new(
            self.capture.without_handshake(device_address(self.links), server),
        ));
        self.links += 1;
        let round_trip = Duration::from_micros(self.random.u64(2_000..60_000));
        let mut link = Link {
            connection,
            wrapping: Wrapping::None,
            round_trip,
            busy_until: self.now,
            last_sender: Client,
        };
        self.step(&mut link, Client, Connection::syn);
        self.step(&mut link, Server, |connection| {
            connection.segment(Server, flag::SYN | flag::ACK, &[])
        });
        self.ack(&mut link, Client);
        link
    }

    /// Does a TLS handshake on the link, and returns its lines of the key log.
    pub fn start_tls(&mut self, link: &mut Link, protocol: &str) -> String {
        let (tls, handshake) = Tls::handshake(&mut self.random, protocol);
        self.take_turns(link, Client, handshake.flights);
        link.wrapping = Wrapping::Tls(Box::new(tls));
        handshake.keylog
    }

    /// An MQTT session that the broker has accepted.
    pub fn connect(
        &mut self,
        transport: Transport,
        version: Version,
        client_id: &str,
        keep_alive: u16,
    ) -> Link {
        let port = match transport {
            Transport::Tcp => BROKER.port(),
            Transport::Tls => 8883,
            Transport::WebSocket => websocket::PORT,
        };
        let mut link = self.open(SocketAddr::new(BROKER.ip(), port));
        match transport {
            Transport::Tcp => {}
            Transport::Tls => {
                let keys = self.start_tls(&mut link, "mqtt");
                self.keylog += &keys;
            }
            Transport::WebSocket => {
                self.take_turns(&mut link, Client, websocket::upgrade(""));
                link.wrapping = Wrapping::WebSocket;
            }
        }
        let connect = version.connect(client_id).keep_alive(keep_alive);
        self.exchange(&mut link, Client, vec![connect.bytes(), version.connack(0).bytes()]);
        link
    }

    /// MQTT packets that the sides send in turn, and a bare ACK for the last.
    pub fn exchange(&mut self, link: &mut Link, first: Side, packets: Vec<Vec<u8>>) {
        self.packets += packets.len() as u64;
        self.take_turns(link, first, packets);
    }

    /// Several MQTT packets in one write, and a bare ACK.
    pub fn batch(&mut self, link: &mut Link, side: Side, packets: &[Vec<u8>]) {
        self.packets += packets.len() as u64;
        self.take_turns(link, side, [packets.concat()]);
    }

    /// Writes of any protocol that the sides make in turn, and a bare ACK for the last.
    pub fn take_turns(
        &mut self,
        link: &mut Link,
        first: Side,
        writes: impl IntoIterator<Item = Vec<u8>>,
    ) {
        let mut side = first;
        for write in writes {
            for piece in write.chunks(self.longest_write) {
                let bytes = match &mut link.wrapping {
                    Wrapping::None => piece.to_vec(),
                    Wrapping::Tls(tls) => tls.records(side, piece),
                    Wrapping::WebSocket => websocket::message(
                        side,
                        websocket::BINARY,
                        piece.to_vec(),
                        &mut self.random,
                    ),
                };
                self.step(link, side, move |connection| connection.send(side, bytes));
            }
            side = side.other();
        }
        self.ack(link, side);
    }

    fn ack(&mut self, link: &mut Link, side: Side) {
        self.step(link, side, move |connection| connection.ack(side));
    }

    pub fn close(&mut self, mut link: Link) {
        self.step(&mut link, Client, |connection| connection.fin(Client));
        self.step(&mut link, Server, |connection| connection.fin(Server));
        self.ack(&mut link, Client);
    }
}
