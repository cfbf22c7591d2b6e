//! mqttscope on a live source in front of a broker, serving its metrics.

use std::io::{self, Write};
use std::net::TcpStream;
use std::process::Command;

use super::broker::Socket;
use super::process::{Lines, PATIENCE, Process};
use crate::support::*;

/// The two live sources.
#[derive(Clone, Copy, PartialEq)]
pub enum Tap {
    Interface,
    Relay,
}

impl Tap {
    pub const BOTH: [Self; 2] = [Self::Interface, Self::Relay];

    pub fn command(self, arguments: &str, port: u16) -> Command {
        let mut command = mqttscope(&format!("{arguments} --metrics 0"));
        match self {
            Self::Interface => command
                .args(["-i", "lo", "--port", &port.to_string()])
                .args(["--bpf", &format!("tcp port {port}")]),
            Self::Relay => {
                command.args(["--listen", "0", "--to", &format!("mqtt://127.0.0.1:{port}")])
            }
        };
        command
    }
}

pub struct Daemon {
    pub process: Process,
    pub stdout: Lines,
    stderr: Lines,
    /// Where clients connect.
    port: u16,
    metrics_port: u16,
}

impl Daemon {
    /// Returns once the source is open.
    pub fn start(command: &mut Command, broker_port: u16) -> Self {
        let mut process = Process::start(command);
        let (stdout, mut stderr) = (process.stdout(), process.stderr());
        stderr.wait_for("/metrics");
        let port_after =
            |words| stderr.seen.split_once(words)?.1.split([',', '/']).next()?.parse::<u16>().ok();
        let port = port_after("listening on 127.0.0.1:").unwrap_or(broker_port);
        let metrics_port = port_after("http://127.0.0.1:").unwrap();
        Self { process, stdout, stderr, port, metrics_port }
    }

    pub fn socket(&self) -> Socket {
        Socket::to(self.port)
    }

    pub fn session(&self, client_id: &str) -> Socket {
        self.socket().accepted(V311, client_id, 60)
    }

    /// A session that the broker closes over `reserved-flags`.
    pub fn break_a_rule(&self, client_id: &str) {
        let mut socket = self.session(client_id);
        socket.send(V311.subscribe(1, &[("a", 0)]).first_byte(0x80));
        assert_eq!(socket.receive(), None);
    }

    pub fn scraper(&self) -> TcpStream {
        let stream = TcpStream::connect(("127.0.0.1", self.metrics_port)).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream
    }

    /// The head and the body of the answer.
    pub fn get(&self, path: &str) -> (String, String) {
        let mut scraper = self.scraper();
        write!(scraper, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        let answer = io::read_to_string(scraper).unwrap();
        answer.split_once("\r\n\r\n").map(|(head, body)| (head.into(), body.into())).unwrap()
    }

    /// Sends the signal, and returns the exit status and the output.
    pub fn stop(mut self, signal: &str) -> (i32, String) {
        self.process.signal(signal);
        let (stdout, stderr) = (self.stdout.until_end(), self.stderr.until_end());
        assert!(!stderr.contains("warning") && !stderr.contains("error"), "{stderr}");
        (self.process.status().expect("the signal killed it"), stdout)
    }
}
