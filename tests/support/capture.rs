//! The tap: one clock and one sequence of frames, shared by any number of connections.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use super::{Connection, Frame, Frames};

/// Where [`Capture::connect`] connects to.
pub const BROKER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1)), 1883);

/// 2025-06-01T12:00:00Z.
const START: Duration = Duration::from_secs(1_748_779_200);

/// A different address and port for each of the first 18 million numbers, from the documentation ranges.
/// Number 0 is 192.0.2.20:20000.
pub fn device_address(number: usize) -> SocketAddr {
    const NETWORKS: [[u8; 3]; 3] = [[192, 0, 2], [198, 51, 100], [203, 0, 113]];
    const HOSTS: usize = 200;
    let [a, b, c] = NETWORKS[number / HOSTS % NETWORKS.len()];
    let port = 20_000 + number / (HOSTS * NETWORKS.len()) % 30_000;
    SocketAddr::from(([a, b, c, (20 + number % HOSTS) as u8], port as u16))
}

/// A capture in the making. Clones share it.
#[derive(Clone)]
pub struct Capture(Rc<RefCell<Tap>>);

struct Tap {
    now: Duration,
    frame_spacing: Duration,
    frame_count: u64,
    connection_count: usize,
    sink: Sink,
}

enum Sink {
    Memory(Vec<Frame>),
    Stream(Box<dyn FnMut(Frame)>),
}

impl Capture {
    /// Keeps its frames, 0.1 ms apart, for [`Capture::frames`] and [`Capture::save`].
    pub fn new() -> Self {
        Self::with_sink(Sink::Memory(Vec::new()), Duration::from_micros(100))
    }

    /// Hands each frame on, 1 µs apart, and keeps none: for captures larger than memory.
    pub fn streaming(sink: impl FnMut(Frame) + 'static) -> Self {
        Self::with_sink(Sink::Stream(Box::new(sink)), Duration::from_micros(1))
    }

    fn with_sink(sink: Sink, frame_spacing: Duration) -> Self {
        Self(Rc::new(RefCell::new(Tap {
            now: START,
            frame_spacing,
            frame_count: 0,
            connection_count: 0,
            sink,
        })))
    }

    /// A connection from a new device to [`BROKER`], after its handshake.
    pub fn connect(&self) -> Connection {
        let number = self.0.borrow().connection_count;
        self.connect_between(device_address(number), BROKER)
    }

    /// A connection between chosen addresses, after its handshake.
    pub fn connect_between(&self, client: SocketAddr, server: SocketAddr) -> Connection {
        let mut connection = self.without_handshake(client, server);
        connection.handshake();
        connection
    }

    /// A connection with no frames yet: one that was up before the capture, or whose opening the script writes.
    pub fn without_handshake(&self, client: SocketAddr, server: SocketAddr) -> Connection {
        let mut tap = self.0.borrow_mut();
        tap.connection_count += 1;
        Connection::new(self.clone(), client, server, tap.connection_count as u64)
    }

    pub fn wait(&self, seconds: f64) {
        self.0.borrow_mut().now += Duration::from_secs_f64(seconds);
    }

    /// Moves the clock on to `elapsed` since the start, unless it is already later.
    pub fn wait_until(&self, elapsed: Duration) {
        let mut tap = self.0.borrow_mut();
        tap.now = tap.now.max(START + elapsed);
    }

    /// The number of frames so far, which is also the number of the latest.
    pub fn frame_count(&self) -> u64 {
        self.0.borrow().frame_count
    }

    /// A copy of the frames so far, to damage.
    pub fn frames(&self) -> Frames {
        match &self.0.borrow().sink {
            Sink::Memory(frames) => Frames(frames.clone()),
            Sink::Stream(_) => panic!("a streaming capture keeps no frames"),
        }
    }

    /// Dates the frame and adds it.
    pub(super) fn record(&self, mut frame: Frame) {
        let tap = &mut *self.0.borrow_mut();
        frame.time = tap.now;
        tap.now += tap.frame_spacing;
        tap.frame_count += 1;
        match &mut tap.sink {
            Sink::Memory(frames) => frames.push(frame),
            Sink::Stream(sink) => sink(frame),
        }
    }
}
