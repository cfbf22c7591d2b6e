//! A Mosquitto of the test's own, and a bare client for it.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;

use tempfile::NamedTempFile;

use super::process::{Lines, PATIENCE, Process};
use crate::support::{Encode, Version};

pub struct Broker {
    pub port: u16,
    pub log: Lines,
    process: Process,
}

impl Broker {
    pub fn start() -> Self {
        let port =
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let mut configuration = NamedTempFile::new().unwrap();
        writeln!(
            configuration,
            "listener {port} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true"
        )
        .unwrap();
        let mut process =
            Process::start(Command::new("mosquitto").arg("-v").arg("-c").arg(configuration.path()));
        let mut log = process.stderr();
        log.wait_for("running");
        Self { port, log, process }
    }

    /// Stops the broker's process where it is. Its sockets stay open.
    pub fn freeze(&self) {
        self.process.signal("STOP");
    }

    /// `mosquitto_pub` or `mosquitto_sub`, pointed at this broker.
    pub fn client_program(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(["-h", "127.0.0.1", "-p", &self.port.to_string()])
            .args(arguments.split_whitespace());
        command
    }

    pub fn socket(&self) -> Socket {
        Socket::to(self.port)
    }

    pub fn session(&self, version: Version, client_id: &str, keep_alive: u16) -> Socket {
        self.socket().accepted(version, client_id, keep_alive)
    }
}

pub struct Socket(TcpStream);

impl Socket {
    pub fn to(port: u16) -> Self {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(stream)
    }

    /// The socket once the broker has accepted its CONNECT.
    pub fn accepted(mut self, version: Version, client_id: &str, keep_alive: u16) -> Self {
        assert!(self.send(version.connect(client_id).keep_alive(keep_alive)));
        assert_eq!(self.receive().unwrap()[3], 0, "refused");
        self
    }

    /// False if the broker has hung up.
    pub fn send(&mut self, bytes: impl Encode) -> bool {
        self.0.write_all(&bytes.bytes()).is_ok()
    }

    /// The broker's next packet, or `None` once it has hung up.
    pub fn receive(&mut self) -> Option<Vec<u8>> {
        let mut packet = self.read(1)?;
        let mut length = 0;
        for shift in [0, 7, 14, 21] {
            let byte = self.read(1)?[0];
            packet.push(byte);
            length |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Some(packet.and(self.read(length)?))
    }

    fn read(&mut self, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        match self.0.read_exact(&mut bytes) {
            Ok(()) => Some(bytes),
            Err(why)
                if matches!(why.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) =>
            {
                None
            }
            Err(why) => panic!("the broker neither answers nor hangs up: {why}"),
        }
    }
}
