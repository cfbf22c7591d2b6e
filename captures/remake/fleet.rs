//! A quarter of an hour on an imagined farm, whose devices each spend their bytes differently.

use std::net::SocketAddr;
use std::time::Duration;

use fastrand::Rng;

use crate::support::*;

const SECONDS: u64 = 15 * 60;
const BROKER_DELAY: f64 = 0.0004;

/// What sets a device apart, beyond its rate.
#[derive(Clone, Copy, PartialEq)]
enum Habit {
    Steady,
    /// Connects for each message and leaves.
    Sleeps,
    /// At this second its link drops unseen, and it connects again while the broker still holds the old session.
    Roams(u64),
    /// From this second it says nothing.
    Dies(u64),
    /// At this second it sends text beyond ASCII, and counts its characters.
    Miscounts(u64),
}

struct Model {
    client_id: &'static str,
    version: Version,
    keep_alive: u16,
    topic: &'static str,
    period: u64,
    qos: u8,
    payload: fn(&mut Rng) -> Vec<u8>,
    habit: Habit,
}

fn number(random: &mut Rng) -> Vec<u8> {
    format!("{:.1}", 10.0 + random.f32() * 5.0).into()
}

fn json(random: &mut Rng) -> Vec<u8> {
    format!(r#"{{"percent":{},"volts":3.{}}}"#, random.u8(40..60), random.u8(5..9)).into()
}

fn picture(random: &mut Rng) -> Vec<u8> {
    (0..random.usize(7000..9000)).map(|_| random.u8(..)).collect()
}

#[rustfmt::skip]
fn models() -> [Model; 11] {
    use Habit::*;
    let model = |client_id, version, keep_alive, topic, period, qos, payload: fn(&mut Rng) -> Vec<u8>, habit| {
        Model { client_id, version, keep_alive, topic, period, qos, payload, habit }
    };
    [
        model("pump-7",       V311,  20, "farm/pump/7/pressure",  300, 0, number,  Steady),
        model("weather-mast", V5,    60, "farm/weather/north-field/mast/wind/metres-per-second", 4, 0, number, Steady),
        model("gate-camera",  V311, 120, "farm/gate/picture",     240, 1, picture, Steady),
        model("soil-1",       V311,  60, "farm/soil/1/moisture",   60, 1, json,    Sleeps),
        model("soil-2",       V31,   60, "farm/soil/2/moisture",   90, 0, json,    Sleeps),
        model("tank-1",       V5,    60, "farm/tank/1/level",      15, 1, json,    Steady),
        model("tank-2",       V311,  60, "farm/tank/2/level",      30, 1, json,    Steady),
        model("power-meter",  V311,  60, "farm/barn/power",        12, 2, number,  Steady),
        model("tractor",      V311,  60, "farm/tractor/fuel",      20, 0, json,    Roams(410)),
        model("valve-3",      V311,  30, "farm/valve/3/flow",      45, 0, number,  Dies(620)),
        model("greenhouse",   V311,  60, "farm/greenhouse/air",    25, 0, json,    Miscounts(530)),
    ]
}

/// A device after an update that follows two of the savings that `bandwidth` offers.
fn tuned(model: Model) -> Model {
    match model.client_id {
        "pump-7" => Model { keep_alive: 300, ..model },
        "power-meter" => Model { qos: 1, ..model },
        _ => model,
    }
}

/// One connection of one client.
struct Session {
    tcp: Connection,
    version: Version,
    keep_alive: u64,
    round_trip: f64,
    last_sent: u64,
    last_id: u16,
}

impl Session {
    /// The client's packet, and the broker's answer.
    fn ask(&mut self, second: u64, request: impl Encode, answer: impl Encode) {
        self.tcp
            .send(Client, request)
            .wait(BROKER_DELAY)
            .send(Server, answer)
            .wait(self.round_trip)
            .ack(Client);
        self.last_sent = second;
    }

    fn publish(&mut self, second: u64, topic: &str, payload: &[u8], qos: u8) {
        self.last_id += 1;
        let (version, id, publish) =
            (self.version, self.last_id, self.version.publish(topic, payload));
        match qos {
            0 => _ = self.tcp.client(publish),
            1 => self.ask(second, publish.qos(1, id), version.puback(id)),
            _ => {
                self.ask(second, publish.qos(2, id), version.pubrec(id));
                self.ask(second, version.pubrel(id), version.pubcomp(id));
            }
        }
        self.last_sent = second;
    }

    fn ping_if_due(&mut self, second: u64) {
        if second + 1 >= self.last_sent + self.keep_alive {
            self.ask(second, PINGREQ, PINGRESP);
        }
    }
}

struct Farm {
    capture: Capture,
    random: Rng,
    second: u64,
}

impl Farm {
    fn connect(
        &mut self,
        host: usize,
        client_id: &str,
        version: Version,
        keep_alive: u16,
    ) -> Session {
        let address = SocketAddr::new(device_address(host).ip(), 40_000 + self.second as u16);
        let round_trip = 0.01 + self.random.f64() * 0.04;
        let mut tcp = self.capture.without_handshake(address, BROKER);
        tcp.syn().segment(Server, flag::SYN | flag::ACK, &[]).wait(round_trip).ack(Client);
        let mut session = Session {
            tcp,
            version,
            keep_alive: keep_alive.into(),
            round_trip,
            last_sent: 0,
            last_id: 0,
        };
        session.ask(
            self.second,
            version.connect(client_id).keep_alive(keep_alive),
            version.connack(0),
        );
        session
    }

    /// One second of one device. Returns what it published.
    fn step(&mut self, host: usize, model: &Model, slot: &mut Option<Session>) -> Option<Vec<u8>> {
        let second = self.second;
        let due = second % model.period == host as u64 % model.period;
        let connect =
            |farm: &mut Self| farm.connect(host, model.client_id, model.version, model.keep_alive);
        match model.habit {
            Habit::Dies(at) if second >= at => {
                let expired =
                    slot.take_if(|session| second > session.last_sent + session.keep_alive * 3 / 2);
                expired?.tcp.fin(Server);
                return None;
            }
            Habit::Roams(at) if second == at => {
                slot.replace(connect(self))?.tcp.fin(Server);
            }
            Habit::Miscounts(at) if second == at => {
                let mut bytes =
                    model.version.publish(model.topic, r#"{"alarm":"above 35 °C"}"#).bytes();
                bytes[1] -= 1;
                let mut session = slot.take()?;
                session
                    .tcp
                    .client(bytes)
                    .wait(0.2)
                    .client(PINGREQ)
                    .wait(BROKER_DELAY)
                    .close(Server);
                return None;
            }
            _ => {}
        }
        if !due {
            slot.as_mut()?.ping_if_due(second);
            return None;
        }
        let session = slot.get_or_insert_with(|| connect(self));
        let payload = (model.payload)(&mut self.random);
        session.publish(second, model.topic, &payload, model.qos);
        if model.habit == Habit::Sleeps {
            slot.take()?.tcp.client(model.version.disconnect()).close(Client);
        }
        Some(payload)
    }
}

pub fn capture(is_tuned: bool) -> Capture {
    let mut farm = Farm { capture: Capture::new(), random: Rng::with_seed(7), second: 0 };
    let mut devices = models().map(|model| (if is_tuned { tuned(model) } else { model }, None));
    let mut dashboard = farm.connect(devices.len(), "dashboard", V5, 60);
    dashboard.ask(0, V5.subscribe(1, &[("farm/tank/+/level", 0)]), V5.suback(1, &[0]));
    for second in 0..SECONDS {
        farm.second = second;
        farm.capture.wait_until(Duration::from_secs(second));
        dashboard.ping_if_due(second);
        for (host, (model, session)) in devices.iter_mut().enumerate() {
            if let Some(payload) = farm.step(host, model, session)
                && model.topic.starts_with("farm/tank/")
            {
                dashboard.tcp.server(V5.publish(model.topic, payload));
            }
        }
    }
    farm.capture
}
