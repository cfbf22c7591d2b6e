//! Devices and a broker that keep every rule, and have no trouble.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;

use super::tcp::{Arrival, Happening, Network};
use crate::random::{one_in, pick};
use crate::support::*;

#[derive(Clone)]
enum Message {
    Connect,
    Connack,
    Subscribe {
        id: u16,
        prefix: &'static str,
        qos: u8,
    },
    Unsubscribe {
        id: u16,
    },
    Publish {
        id: u16,
        qos: u8,
        topic: String,
        payload: String,
    },
    Pubrec(u16),
    Pubrel(u16),
    /// The last packet of the exchange with this identifier.
    Done(u16),
    Ping,
    Pong,
    Disconnect,
}

enum Timer {
    Wake { device: usize },
    Publish { connection: usize },
    KeepAlive { connection: usize },
    Unsubscribe { connection: usize },
    Leave { connection: usize },
}

#[derive(Clone, Copy)]
struct Device {
    version: Version,
    keep_alive: u16,
    /// From the device and from the broker to the tap.
    delays: [Duration; 2],
    period: Duration,
    qos: u8,
    listens_to: Option<&'static str>,
    /// It leaves after each message, and comes back for the next.
    sleeps: bool,
}

/// One connection, as both its ends know it.
struct Session {
    device: usize,
    /// By side, the identifiers in use. The lowest free one is taken, so they are reused at once.
    ids: [BTreeSet<u16>; 2],
    spoke: Duration,
    has_left: bool,
    /// What the broker forwards to it, and at which QoS at most.
    subscription: Option<(&'static str, u8)>,
}

struct Fleet<'a> {
    random: &'a mut Rng,
    network: Network<Message, Timer>,
    devices: Vec<Device>,
    sessions: Vec<Session>,
}

/// A few minutes of a random fleet.
pub fn frames(random: &mut Rng) -> Frames {
    let tap_is_at_broker = random.bool();
    let devices =
        (0..random.usize(1..7)).map(|_| Device::random(random, tap_is_at_broker)).collect();
    let mut fleet = Fleet { random, network: Network::new(), devices, sessions: Vec::new() };
    (0..fleet.devices.len()).for_each(|device| fleet.soon(0.0..8.0, Timer::Wake { device }));
    let length = Duration::from_secs(fleet.random.u64(40..200));
    while let Some(happening) = fleet.network.next(length) {
        match happening {
            Happening::Timer(timer) => fleet.timer(timer),
            Happening::Arrival { connection, at, arrival } => {
                fleet.arrival(connection, at, arrival)
            }
        }
    }
    fleet.network.into_frames()
}

impl Device {
    fn random(random: &mut Rng, tap_is_at_broker: bool) -> Self {
        let mut delays = [pick(random, &[200, 15_000, 300_000]), 50].map(Duration::from_micros);
        if !tap_is_at_broker {
            delays.reverse();
        }
        let sleeps = one_in(random, 4);
        Self {
            version: pick(random, &[V311, V5]),
            keep_alive: pick(random, &[5, 20, 60]),
            delays,
            period: Duration::from_millis(random.u64(1500..25_000)),
            qos: random.u8(0..3),
            listens_to: pick(random, &[None, Some("site/"), Some("site/0/")]).filter(|_| !sleeps),
            sleeps,
        }
    }
}

impl Fleet<'_> {
    fn soon(&mut self, seconds: std::ops::Range<f64>, timer: Timer) {
        let delay = seconds.start + self.random.f64() * (seconds.end - seconds.start);
        self.network.set_timer(Duration::from_secs_f64(delay), timer);
    }

    fn device(&self, connection: usize) -> Device {
        self.devices[self.sessions[connection].device]
    }

    fn take_id(&mut self, connection: usize, side: Side) -> u16 {
        let ids = &mut self.sessions[connection].ids[side as usize];
        (1..).find(|&id| ids.insert(id)).unwrap()
    }

    fn send(&mut self, connection: usize, from: Side, bytes: impl Encode, message: Message) {
        let session = &mut self.sessions[connection];
        if from == Client {
            if session.has_left {
                return;
            }
            session.spoke = self.network.now;
        }
        self.network.write(connection, from, &bytes.bytes(), message);
    }

    fn publish(&mut self, connection: usize, from: Side, qos: u8, topic: String, payload: String) {
        let id = if qos == 0 { 0 } else { self.take_id(connection, from) };
        let packet = self.device(connection).version.publish(&topic, &payload);
        let packet = if qos == 0 { packet } else { packet.qos(qos, id) };
        self.send(connection, from, packet, Message::Publish { id, qos, topic, payload });
    }

    fn timer(&mut self, timer: Timer) {
        match timer {
            Timer::Wake { device } => {
                let address =
                    (device_address(device).ip(), 30_000 + self.sessions.len() as u16).into();
                self.network.connect(self.random, address, self.devices[device].delays);
                let (ids, spoke) = (Default::default(), self.network.now);
                self.sessions.push(Session {
                    device,
                    ids,
                    spoke,
                    has_left: false,
                    subscription: None,
                });
            }
            Timer::Publish { connection } => {
                let (device, number) = (self.device(connection), self.sessions[connection].device);
                let topic = format!("site/{number}/{}", pick(self.random, &["power", "state"]));
                let filler = "x".repeat(pick(self.random, &[0, 0, 0, 200, 3000]));
                let payload = format!(r#"{{"kw":{},"log":"{filler}"}}"#, self.random.u8(..3));
                self.publish(connection, Client, device.qos, topic, payload);
                if !device.sleeps {
                    self.network.set_timer(device.period, timer);
                }
            }
            Timer::KeepAlive { connection } => {
                let period = Duration::from_secs(self.device(connection).keep_alive.into());
                if self.network.now >= self.sessions[connection].spoke + period {
                    self.send(connection, Client, PINGREQ, Message::Ping);
                }
                if !self.sessions[connection].has_left {
                    self.network.set_timer(
                        self.sessions[connection].spoke + period - self.network.now,
                        timer,
                    );
                }
            }
            Timer::Unsubscribe { connection } => {
                let (device, id) = (self.device(connection), self.take_id(connection, Client));
                let packet =
                    device.version.unsubscribe(id, &[&format!("{}#", device.listens_to.unwrap())]);
                self.send(connection, Client, packet, Message::Unsubscribe { id });
            }
            Timer::Leave { connection } => {
                let device = self.device(connection);
                self.send(connection, Client, device.version.disconnect(), Message::Disconnect);
                self.sessions[connection].has_left = true;
                self.network.close(connection, Client);
                if device.sleeps {
                    self.network.set_timer(
                        device.period,
                        Timer::Wake { device: self.sessions[connection].device },
                    );
                }
            }
        }
    }

    fn arrival(&mut self, connection: usize, at: Side, arrival: Arrival<Message>) {
        let Device { version, keep_alive, .. } = self.device(connection);
        match arrival {
            Arrival::Connected => {
                let id = format!("meter{}", self.sessions[connection].device);
                let connect = version.connect(&id).keep_alive(keep_alive).will(
                    format!("site/{id}/will"),
                    "gone",
                    1,
                );
                self.send(connection, Client, connect, Message::Connect);
            }
            Arrival::Fin => self.network.close(connection, at),
            Arrival::Message(message) => self.message(connection, at, version, message),
        }
    }

    fn message(&mut self, connection: usize, at: Side, v: Version, message: Message) {
        match message {
            Message::Connect => self.send(connection, at, v.connack(0), Message::Connack),
            Message::Connack => self.start(connection),
            Message::Subscribe { id, prefix, qos } => {
                self.sessions[connection].subscription = Some((prefix, qos));
                self.send(connection, at, v.suback(id, &[qos]), Message::Done(id));
            }
            Message::Unsubscribe { id } => {
                self.sessions[connection].subscription = None;
                self.send(
                    connection,
                    at,
                    v.unsuback(id, &[0][..usize::from(v == V5)]),
                    Message::Done(id),
                );
            }
            Message::Publish { id, qos, topic, payload } => {
                for other in (0..self.sessions.len()).filter(|_| at == Server) {
                    if let Some((_, most)) =
                        self.sessions[other].subscription.filter(|it| topic.starts_with(it.0))
                    {
                        self.publish(other, Server, qos.min(most), topic.clone(), payload.clone());
                    }
                }
                match qos {
                    1 => self.send(connection, at, v.puback(id), Message::Done(id)),
                    2 => self.send(connection, at, v.pubrec(id), Message::Pubrec(id)),
                    _ => {}
                }
            }
            Message::Pubrec(id) => self.send(connection, at, v.pubrel(id), Message::Pubrel(id)),
            Message::Pubrel(id) => self.send(connection, at, v.pubcomp(id), Message::Done(id)),
            Message::Done(id) => _ = self.sessions[connection].ids[at as usize].remove(&id),
            Message::Ping => self.send(connection, at, PINGRESP, Message::Pong),
            Message::Pong => {}
            Message::Disconnect => {
                self.sessions[connection].subscription = None;
                self.network.close(connection, at);
            }
        }
    }

    /// What a device does once it is accepted.
    fn start(&mut self, connection: usize) {
        let device = self.device(connection);
        self.soon(0.0..0.5, Timer::Publish { connection });
        self.soon(0.0..1.0, Timer::KeepAlive { connection });
        if device.sleeps || self.random.bool() {
            self.soon(
                if device.sleeps { 0.5..2.0 } else { 10.0..150.0 },
                Timer::Leave { connection },
            );
        }
        if let Some(prefix) = device.listens_to {
            let (id, qos) = (self.take_id(connection, Client), self.random.u8(0..3));
            let packet = device.version.subscribe(id, &[(&format!("{prefix}#"), qos)]);
            self.send(connection, Client, packet, Message::Subscribe { id, prefix, qos });
            if one_in(self.random, 3) {
                self.soon(5.0..100.0, Timer::Unsubscribe { connection });
            }
        }
    }
}
