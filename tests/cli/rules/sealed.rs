//! Scripts for TLS connections that no key opens.

use crate::support::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cipher {
    Tls13,
    Gcm,
    Cbc,
}

pub const CIPHERS: [Cipher; 3] = [Cipher::Tls13, Cipher::Gcm, Cipher::Cbc];
pub const CONNECT_LEN: usize = 38;

pub fn record(content: u8, body: &[u8]) -> Vec<u8> {
    [&[content, 3, 3][..], &(body.len() as u16).to_be_bytes(), body].concat()
}

pub fn hello(kind: u8, rest: &[u8]) -> Vec<u8> {
    let body = [&[3, 3][..], &[kind; 32], &[0], rest].concat();
    record(22, &[&[kind, 0, 0, body.len() as u8][..], &body].concat())
}

/// A TLS connection of which only the sizes are true.
pub struct Sealed {
    pub tcp: Connection,
    cipher: Cipher,
    random: fastrand::Rng,
}

impl Sealed {
    /// Up to the end of the server's first flight.
    pub fn begin(tap: &Capture, device: usize, cipher: Cipher) -> Self {
        let mut client = device_address(device);
        client.set_port(20_000 + tap.frame_count() as u16);
        let mut tcp = tap.connect_between(client, (BROKER.ip(), 8883).into());
        let choice: &[u8] = match cipher {
            Cipher::Tls13 => &[0x13, 1, 0, 0, 6, 0, 43, 0, 2, 3, 4],
            Cipher::Gcm => &[0xc0, 0x2f, 0],
            Cipher::Cbc => &[0xc0, 0x13, 0],
        };
        tcp.client(hello(1, &[0, 2, 0x13, 1, 1, 0])).server(hello(2, choice));
        let mut sealed = Self { tcp, cipher, random: fastrand::Rng::with_seed(tap.frame_count()) };
        if cipher == Cipher::Tls13 {
            sealed.send(Server, 1200);
        }
        sealed
    }

    /// Up to CONNACK.
    pub fn open(tap: &Capture, device: usize, cipher: Cipher) -> Self {
        let mut sealed = Self::handshake(tap, device, cipher);
        sealed.send(Client, CONNECT_LEN).send(Server, 4);
        sealed
    }

    pub fn handshake(tap: &Capture, device: usize, cipher: Cipher) -> Self {
        let mut sealed = Self::begin(tap, device, cipher);
        if cipher == Cipher::Tls13 {
            sealed.send(Client, 36).send(Server, 233);
        } else {
            for side in [Client, Server] {
                sealed.tcp.write(side, record(20, &[1]));
                sealed.write(side, 22, 16);
            }
        }
        sealed
    }

    pub fn write(&mut self, side: Side, content: u8, size: usize) -> &mut Self {
        let (content, len) = match self.cipher {
            Cipher::Tls13 => (23, size + 17),
            Cipher::Gcm => (content, size + 24),
            Cipher::Cbc => (content, 16 + (size + 21).next_multiple_of(16)),
        };
        let mut body: Vec<u8> = std::iter::repeat_with(|| self.random.u8(..)).take(len).collect();
        if self.cipher == Cipher::Gcm {
            body[..8].copy_from_slice(&self.tcp.last_write_frame().to_be_bytes());
        }
        self.tcp.write(side, record(content, &body));
        self
    }

    pub fn send(&mut self, side: Side, size: usize) -> &mut Self {
        self.write(side, 23, size)
    }

    pub fn alert(&mut self, side: Side) -> &mut Self {
        self.write(side, 21, 2)
    }

    pub fn wait(&mut self, seconds: f64) -> &mut Self {
        self.tcp.wait(seconds);
        self
    }

    pub fn pings(&mut self, count: usize, period: f64) -> &mut Self {
        (0..count).fold(self, |c, _| c.wait(period).send(Client, 2).send(Server, 2))
    }

    pub fn publish(&mut self) -> &mut Self {
        self.send(Client, 60).send(Server, 4)
    }

    pub fn close(&mut self, side: Side) -> &mut Self {
        self.tcp.close(side);
        self
    }

    /// The broker closes in good order.
    pub fn dropped(&mut self) -> &mut Self {
        self.alert(Server).close(Server)
    }
}

pub fn ends(file: &CaptureFile) -> Vec<String> {
    file.sessions().iter().map(|row| row["end"].as_str().unwrap().to_owned()).collect()
}

/// The rule and message of each finding above a note.
pub fn alarms(file: &CaptureFile) -> Vec<(String, String)> {
    let alarms = file.findings().into_iter().filter(|row| row["severity"] != "note");
    alarms
        .map(|row| ["rule", "message"].map(|key| row[key].as_str().unwrap().to_owned()).into())
        .collect()
}

pub fn played(cipher: Cipher, script: impl Fn(&mut Sealed) -> &mut Sealed) -> Capture {
    let tap = Capture::new();
    script(&mut Sealed::open(&tap, 0, cipher));
    tap
}

pub type Script = fn(&mut Sealed) -> &mut Sealed;

/// The first finding is a warning of `rule` that says it is inferred.
#[track_caller]
pub fn assert_probably(file: &CaptureFile, rule: &str) {
    let row = file.findings().into_iter().find(|row| row["severity"] != "note").expect("a finding");
    assert_eq!(
        (&row["rule"], &row["severity"], &row["inferred"]),
        (&rule.into(), &"warning".into(), &true.into()),
        "{row}"
    );
    assert!(row["message"].as_str().unwrap().contains("probably"), "{row}");
}
