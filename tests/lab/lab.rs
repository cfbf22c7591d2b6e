//! What a scenario has to work with.

use std::fs;
use std::io::Write;
use std::net::Ipv4Addr;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use tempfile::TempDir;

use crate::host::Host;
use crate::process::{Lines, Process};
use crate::recording::{Recording, Recordings};
use crate::relay::Relay;
use crate::support::{CaptureFile, Side};

pub const DEVICE: Ipv4Addr = Ipv4Addr::new(198, 51, 100, 20);
pub const BROKER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);

/// Runs a scenario in plain text and in TLS at once, and records each at both ends. No keys are kept.
pub fn record(scenario: impl Fn(&mut Lab) + Sync) -> Recordings {
    let test = thread::current().name().unwrap().rsplit(':').next().unwrap().replace('_', "-");
    let run = |is_tls| {
        let mut lab = Lab::new(is_tls);
        scenario(&mut lab);
        lab.finish(&test)
    };
    thread::scope(|scope| {
        let runs = [false, true].map(|is_tls| scope.spawn(move || run(is_tls)));
        Recordings(runs.into_iter().flat_map(|run| run.join().unwrap()).collect())
    })
}

pub fn wait(seconds: f64) {
    thread::sleep(Duration::from_secs_f64(seconds));
}

pub struct Lab {
    pub path: Relay,
    pub device: Host,
    server: Host,
    is_tls: bool,
    folder: TempDir,
    broker: Option<(Process, Lines)>,
    /// They outlive the recording, so that it does not show them being killed.
    clients: Vec<Process>,
}

/// One of the lab's clients.
#[derive(Clone, Copy)]
pub struct Program(usize);

impl Lab {
    fn new(is_tls: bool) -> Self {
        let [(mut device, near), (mut server, far)] = [DEVICE, BROKER].map(Host::new);
        let folder = TempDir::new().unwrap();
        device.record(&folder.path().join("device.pcap"));
        server.record(&folder.path().join("broker.pcap"));
        let path = Relay::between([near, far]);
        server.run("ip link set lo up");
        let mut lab =
            Self { path, device, server, is_tls, folder, broker: None, clients: Vec::new() };
        if is_tls {
            lab.make_certificate();
        }
        lab.start_broker("set_tcp_nodelay true");
        lab
    }

    fn make_certificate(&self) {
        let made = Command::new("openssl")
            .args("req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes".split(' '))
            .args("-keyout key.pem -out cert.pem -subj /CN=broker -addext".split(' '))
            .arg(format!("subjectAltName=IP:{BROKER}"))
            .current_dir(&self.folder)
            .output();
        assert!(made.unwrap().status.success());
    }

    fn port(&self) -> u16 {
        if self.is_tls { 8883 } else { 1883 }
    }

    /// Starts a broker in place of the running one, with more lines of configuration.
    pub fn start_broker(&mut self, settings: &str) {
        self.kill_broker();
        let tls = if self.is_tls { "certfile cert.pem\nkeyfile key.pem" } else { "" };
        let text = format!(
            "user root\nallow_anonymous true\nlistener {}\n{tls}\n{settings}\n",
            self.port()
        );
        self.write("mosquitto.conf", &text);
        let mut command = self.server.command("mosquitto -v -c mosquitto.conf");
        let mut broker = Process::start(command.current_dir(&self.folder));
        let mut log = broker.stderr();
        log.wait_for("running");
        self.broker = Some((broker, log));
    }

    pub fn kill_broker(&mut self) {
        self.broker = None;
    }

    /// Writes a file beside the broker's configuration.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Returns once the broker has logged this.
    pub fn wait_for_log(&mut self, text: &str) {
        self.broker.as_mut().unwrap().1.wait_for(text);
    }

    /// Starts `mosquitto_pub` or `mosquitto_sub` on one side, and does not wait for it.
    pub fn start(&mut self, on: Side, line: &str) -> Program {
        let host = if on == Side::Client { &self.device } else { &self.server };
        let tls = if self.is_tls { "--cafile cert.pem" } else { "" };
        let mut command = host.command(&format!("{line} -h {BROKER} -p {} {tls}", self.port()));
        command.current_dir(&self.folder).stdin(Stdio::piped());
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        self.clients.push(Process(child));
        Program(self.clients.len() - 1)
    }

    /// A connected device that publishes on `plant/ID` when told to.
    pub fn publisher(&mut self, id: &str, options: &str) -> Program {
        let line = format!("mosquitto_pub -l -i {id} -t plant/{id} {options}");
        let program = self.start(Side::Client, &line);
        self.wait_for_log(&format!("Sending CONNACK to {id}"));
        program
    }

    /// A device that has subscribed to every publisher.
    pub fn subscriber(&mut self, id: &str, options: &str) -> Program {
        let program =
            self.start(Side::Client, &format!("mosquitto_sub -i {id} -t plant/# {options}"));
        self.wait_for_log(&format!("Sending SUBACK to {id}"));
        program
    }

    /// A publisher on the broker's own host, which is in neither recording.
    pub fn backend(&mut self, qos: u8) -> Program {
        let line = format!("mosquitto_pub -l -i backend-{qos} -q {qos} -t plant/orders --nodelay");
        let program = self.start(Side::Server, &line);
        self.wait_for_log(&format!("Sending CONNACK to backend-{qos}"));
        program
    }

    /// Has a publisher send `count` messages of `size` bytes, with a pause after each.
    pub fn publish(&mut self, publisher: Program, count: u32, size: usize, pause: f64) {
        let input = self.clients[publisher.0].0.stdin.as_mut().unwrap();
        for number in 0..count {
            // A client may exit when its connection fails.
            let _ = input.write_all(format!("{number:0size$}\n").as_bytes());
            wait(pause);
        }
    }

    /// Sends a client a signal: `INT` makes a subscriber disconnect, and `STOP` freezes any.
    pub fn signal(&self, client: Program, name: &str) {
        self.clients[client.0].signal(name);
    }

    /// Has a publisher disconnect, and waits until it has.
    pub fn leave(&mut self, publisher: Program) {
        self.clients[publisher.0].status();
    }

    fn finish(mut self, test: &str) -> [Recording; 2] {
        // tcpdump has no way to say that it has caught up.
        wait(1.0);
        self.device.stop_recording();
        self.server.stop_recording();
        [(Side::Client, "device"), (Side::Server, "broker")].map(|(at, place)| {
            let bytes = fs::read(self.folder.path().join(format!("{place}.pcap"))).unwrap();
            let name =
                format!("{test}-{}-at-{place}.pcap", if self.is_tls { "tls" } else { "plain" });
            if let Some(folder) = std::env::var_os("MQTTSCOPE_LAB_KEEP") {
                fs::write(std::path::Path::new(&folder).join(&name), &bytes).unwrap();
            }
            Recording { name, at, file: CaptureFile::holding(&bytes) }
        })
    }
}
