//! A TCP with delay, delayed ACKs and segments that cross, seen by a tap somewhere on the path.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use fastrand::Rng;

use crate::support::flag::{ACK, FIN, PSH, SYN};
use crate::support::*;

const START: Duration = Duration::from_secs(1_748_779_200);
const DELAYED_ACK: Duration = Duration::from_millis(40);

/// What reaches a program.
pub enum Arrival<M> {
    Connected,
    Message(M),
    Fin,
}

/// What the programs are told, in the order of time.
pub enum Happening<M, T> {
    Arrival { connection: usize, at: Side, arrival: Arrival<M> },
    Timer(T),
}

enum Due<M, T> {
    Segment { connection: usize, to: Side, flags: u8, end: u32, message: Option<M> },
    Ack { connection: usize, from: Side },
    Timer(T),
}

struct End {
    address: SocketAddr,
    /// From this end to the tap.
    delay: Duration,
    next: u32,
    received: u32,
    owes_ack: bool,
    has_closed: bool,
    ip_id: u16,
}

/// Carries messages of type `M`, and timers of type `T`.
pub struct Network<M, T> {
    pub now: Duration,
    connections: Vec<[End; 2]>,
    /// By time, and then in the order of scheduling.
    agenda: BTreeMap<(Duration, usize), Due<M, T>>,
    scheduled: usize,
    frames: Vec<Frame>,
}

impl<M, T> Network<M, T> {
    pub fn new() -> Self {
        Self {
            now: Duration::ZERO,
            connections: Vec::new(),
            agenda: BTreeMap::new(),
            scheduled: 0,
            frames: Vec::new(),
        }
    }

    fn schedule(&mut self, delay: Duration, due: Due<M, T>) {
        self.scheduled += 1;
        self.agenda.insert((self.now + delay, self.scheduled), due);
    }

    pub fn set_timer(&mut self, delay: Duration, timer: T) {
        self.schedule(delay, Due::Timer(timer));
    }

    /// Sends a SYN. `delays` are those from the client and from the broker to the tap.
    pub fn connect(
        &mut self,
        random: &mut Rng,
        client: SocketAddr,
        delays: [Duration; 2],
    ) -> usize {
        let ends = [(client, delays[0]), (BROKER, delays[1])].map(|(address, delay)| End {
            address,
            delay,
            next: random.u32(..),
            received: 0,
            owes_ack: false,
            has_closed: false,
            ip_id: random.u16(..),
        });
        self.connections.push(ends);
        self.segment(self.connections.len() - 1, Client, SYN, &[], None);
        self.connections.len() - 1
    }

    pub fn write(&mut self, connection: usize, from: Side, bytes: &[u8], message: M) {
        if !self.connections[connection][from as usize].has_closed {
            let (full, last) = bytes.split_at((bytes.len() - 1) / MSS * MSS);
            full.chunks(MSS).for_each(|chunk| self.segment(connection, from, ACK, chunk, None));
            self.segment(connection, from, ACK | PSH, last, Some(message));
        }
    }

    pub fn close(&mut self, connection: usize, from: Side) {
        if !std::mem::replace(&mut self.connections[connection][from as usize].has_closed, true) {
            self.segment(connection, from, ACK | FIN, &[], None);
        }
    }

    fn segment(
        &mut self,
        connection: usize,
        from: Side,
        flags: u8,
        payload: &[u8],
        message: Option<M>,
    ) {
        let (to, ends) = (from.other(), &mut self.connections[connection]);
        let (address, onward) = (ends[to as usize].address, ends[to as usize].delay);
        let sender = &mut ends[from as usize];
        self.frames.push(Frame {
            ttl: 64,
            window: u16::MAX,
            time: START + self.now + sender.delay,
            from: sender.address,
            to: address,
            ip_id: sender.ip_id,
            seq: sender.next,
            ack: sender.received,
            flags,
            payload: payload.to_vec(),
            snaplen: usize::MAX,
        });
        sender.next =
            sender.next.wrapping_add(payload.len() as u32 + u32::from(flags & (SYN | FIN) != 0));
        (sender.ip_id, sender.owes_ack) = (sender.ip_id.wrapping_add(1), false);
        let (end, delay) = (sender.next, sender.delay + onward);
        self.schedule(delay, Due::Segment { connection, to, flags, end, message });
    }

    /// The next thing that a program must deal with, up to the time `until`.
    pub fn next(&mut self, until: Duration) -> Option<Happening<M, T>> {
        loop {
            let ((time, _), due) =
                self.agenda.pop_first().filter(|((time, _), _)| *time <= until)?;
            self.now = time;
            match due {
                Due::Timer(timer) => return Some(Happening::Timer(timer)),
                Due::Ack { connection, from }
                    if self.connections[connection][from as usize].owes_ack =>
                {
                    self.segment(connection, from, ACK, &[], None)
                }
                Due::Ack { .. } => {}
                Due::Segment { connection, to, flags, end, message } => {
                    if let Some(arrival) = self.receive(connection, to, flags, end, message) {
                        return Some(Happening::Arrival { connection, at: to, arrival });
                    }
                }
            }
        }
    }

    fn receive(
        &mut self,
        connection: usize,
        at: Side,
        flags: u8,
        end: u32,
        message: Option<M>,
    ) -> Option<Arrival<M>> {
        let receiver = &mut self.connections[connection][at as usize];
        let is_new = std::mem::replace(&mut receiver.received, end) != end;
        if flags & SYN != 0 {
            self.segment(connection, at, if at == Server { SYN | ACK } else { ACK }, &[], None);
            return (at == Client).then_some(Arrival::Connected);
        }
        if is_new && !std::mem::replace(&mut receiver.owes_ack, true) {
            self.schedule(DELAYED_ACK, Due::Ack { connection, from: at });
        }
        if flags & FIN == 0 { message.map(Arrival::Message) } else { Some(Arrival::Fin) }
    }

    /// What has passed the tap by now.
    pub fn into_frames(mut self) -> Frames {
        self.frames.sort_by_key(|frame| frame.time);
        Frames(self.frames).keep(|frame| frame.time <= START + self.now)
    }
}
