//! The path between the two hosts.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddrV4};
use std::os::unix::net::UnixDatagram;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use etherparse::icmpv4::DestUnreachableHeader;
use etherparse::{Icmpv4Type, Ipv4Slice, PacketBuilder, TcpSlice};

use crate::support::Side;

/// The sender of ICMP errors.
pub const ROUTER: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 1);
const MIDDLEBOX_TTL: u8 = 250;

/// A TCP segment on its way.
pub struct Transit {
    pub from: Side,
    /// The length of its IP datagram.
    pub size: usize,
    pub has_payload: bool,
    /// How long ago a segment of its connection last passed.
    pub idle: Duration,
}

/// What the path does with a segment.
pub enum Fate {
    Pass,
    Drop,
    /// Answers with a RST in the receiver's name.
    Refuse,
    /// Sends each end a RST in the other's name.
    ResetBoth,
    /// Answers with an ICMP error.
    Icmp(DestUnreachableHeader),
}

impl Fate {
    pub fn drop_if(condition: bool) -> Self {
        if condition { Self::Drop } else { Self::Pass }
    }
}

struct Path {
    /// Each way.
    delay: Duration,
    fault: Box<dyn FnMut(&Transit) -> Fate + Send>,
    /// By the client's address.
    last_passed: HashMap<SocketAddrV4, Instant>,
    /// Toward the client and toward the broker.
    queues: [Sender<(Instant, Vec<u8>)>; 2],
}

/// Its threads end when it is dropped.
pub struct Relay(Arc<Mutex<Path>>);

impl Relay {
    /// The client's socket comes first.
    pub fn between(sockets: [UnixDatagram; 2]) -> Self {
        let path = Arc::new(Mutex::new(Path {
            delay: Duration::from_millis(15),
            fault: Box::new(|_| Fate::Pass),
            last_passed: HashMap::new(),
            queues: sockets.each_ref().map(|socket| deliver_to(socket.try_clone().unwrap())),
        }));
        for (from, socket) in [Side::Client, Side::Server].into_iter().zip(sockets) {
            let path = Arc::downgrade(&path);
            thread::spawn(move || receive(from, &socket, &path));
        }
        Self(path)
    }

    /// Sets the delay each way.
    pub fn delay(&self, millis: u64) {
        self.0.lock().unwrap().delay = Duration::from_millis(millis);
    }

    /// From now on, `fault` decides about each segment.
    pub fn fault(&self, fault: impl FnMut(&Transit) -> Fate + Send + 'static) {
        self.0.lock().unwrap().fault = Box::new(fault);
    }
}

fn deliver_to(socket: UnixDatagram) -> Sender<(Instant, Vec<u8>)> {
    let (queue, packets) = channel::<(Instant, Vec<u8>)>();
    thread::spawn(move || {
        packets.into_iter().try_for_each(|(due, packet)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            socket.send(&packet).map(drop)
        })
    });
    queue
}

fn receive(from: Side, socket: &UnixDatagram, path: &Weak<Mutex<Path>>) {
    socket.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    let mut buffer = [0; 2000];
    loop {
        let received = socket.recv(&mut buffer);
        let Some(path) = path.upgrade() else { return };
        if let Ok(len) = received {
            path.lock().unwrap().carry(from, &buffer[..len]);
        }
    }
}

impl Path {
    fn carry(&mut self, from: Side, packet: &[u8]) -> Option<()> {
        let ip = Ipv4Slice::from_slice(packet).ok()?;
        let tcp = TcpSlice::from_slice(ip.payload().payload).ok()?;
        let source = SocketAddrV4::new(ip.header().source_addr(), tcp.source_port());
        let destination = SocketAddrV4::new(ip.header().destination_addr(), tcp.destination_port());
        let client = if from == Side::Client { source } else { destination };
        let idle = self.last_passed.get(&client).map(Instant::elapsed).unwrap_or_default();
        let has_payload = !tcp.payload().is_empty();
        let refusal = || reset(destination, source, tcp.acknowledgment_number());
        match (self.fault)(&Transit { from, size: packet.len(), has_payload, idle }) {
            Fate::Pass => {
                self.last_passed.insert(client, Instant::now());
                self.send(from.other(), packet.to_vec())
            }
            Fate::Drop => None,
            Fate::Refuse => self.send(from, refusal()),
            Fate::ResetBoth => {
                self.send(from, refusal());
                self.send(from.other(), reset(source, destination, tcp.sequence_number()))
            }
            Fate::Icmp(error) => self.send(from, icmp(error, *source.ip(), packet)),
        }
    }

    fn send(&self, to: Side, packet: Vec<u8>) -> Option<()> {
        self.queues[to as usize].send((Instant::now() + self.delay, packet)).ok()
    }
}

fn reset(from: SocketAddrV4, to: SocketAddrV4, seq: u32) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(from.ip().octets(), to.ip().octets(), MIDDLEBOX_TTL)
        .tcp(from.port(), to.port(), seq, 0)
        .rst()
        .write(&mut packet, &[])
        .unwrap();
    packet
}

fn icmp(error: DestUnreachableHeader, to: Ipv4Addr, about: &[u8]) -> Vec<u8> {
    let mut packet = Vec::new();
    PacketBuilder::ipv4(ROUTER.octets(), to.octets(), MIDDLEBOX_TTL)
        .icmpv4(Icmpv4Type::DestinationUnreachable(error))
        .write(&mut packet, &about[..about.len().min(64)])
        .unwrap();
    packet
}
