//! A case is one script that is played twice: with its fault, and as a near miss without it.

use std::fmt::Write;
use std::panic::Location;

use serde_json::Value;

use crate::support::*;

/// One playing of a script.
#[derive(Clone, Copy)]
pub struct Take {
    pub faulty: bool,
    /// The side at fault.
    pub side: Side,
}

impl Take {
    pub fn pick<T>(self, faulty: T, sound: T) -> T {
        if self.faulty { faulty } else { sound }
    }

    pub fn peer(self) -> Side {
        self.side.other()
    }
}

/// Makes a capture, and names the options that `check` needs for it.
type Script = Box<dyn Fn(Version, Take) -> (CaptureFile, String)>;

pub struct Case {
    /// `SEVERITY RULE SIDE [OTHER RULES]: STATEMENTS OF 3.1.1 | OF 5.0`.
    ///
    /// `SIDE` is `client`, `server`, `either` or `nobody`. No error or warning may be given but the rules named.
    /// A `-` in place of statements skips that version, and without the colon both are played.
    expected: &'static str,
    place: &'static Location<'static>,
    script: Script,
}

#[track_caller]
pub fn of_file(
    expected: &'static str,
    script: impl Fn(Version, Take) -> (CaptureFile, String) + 'static,
) -> Case {
    Case { expected, place: Location::caller(), script: Box::new(script) }
}

/// A case of any number of connections.
#[track_caller]
pub fn story(expected: &'static str, script: impl Fn(&Capture, Version, Take) + 'static) -> Case {
    of_file(expected, move |version, take| {
        let capture = Capture::new();
        script(&capture, version, take);
        (capture.save(), String::new())
    })
}

/// A script for one connection.
pub type Talk = fn(&mut Connection, Version, Take) -> &mut Connection;

/// A case that begins after the TCP handshake.
#[track_caller]
pub fn opening(expected: &'static str, script: Talk) -> Case {
    story(expected, move |capture, version, take| _ = script(&mut capture.connect(), version, take))
}

/// A case that begins after CONNACK.
#[track_caller]
pub fn talk(expected: &'static str, script: Talk) -> Case {
    story(expected, move |capture, version, take| {
        _ = script(capture.connect().open(version, "pump"), version, take)
    })
}

/// The steps that most scripts share.
pub trait Steps {
    fn open(&mut self, version: Version, id: &str) -> &mut Self;
    /// Opens in MQTT 5, with `side` announcing `property`.
    fn announce(&mut self, side: Side, property: Vec<u8>) -> &mut Self;
    /// Subscribes, and is granted what it asks for.
    fn listen(&mut self, version: Version, filter: &str, options: u8) -> &mut Self;
    /// Opens, and subscribes to everything if the server is to publish.
    fn ready(&mut self, version: Version, publisher: Side) -> &mut Self;
    fn ping(&mut self) -> &mut Self;
    /// One write, if it is wanted.
    fn write_if(&mut self, wanted: bool, side: Side, bytes: impl Encode) -> &mut Self;
}

impl Steps for Connection {
    fn open(&mut self, version: Version, id: &str) -> &mut Self {
        self.client(version.connect(id)).server(version.connack(0))
    }

    fn announce(&mut self, side: Side, property: Vec<u8>) -> &mut Self {
        let of = |sender| if side == sender { &property[..] } else { &[] };
        self.client(V5.connect("pump").with(of(Client))).server(V5.connack(0).with(of(Server)))
    }

    fn listen(&mut self, version: Version, filter: &str, options: u8) -> &mut Self {
        self.client(version.subscribe(99, &[(filter, options)]))
            .server(version.suback(99, &[options & 3]))
    }

    fn ready(&mut self, version: Version, publisher: Side) -> &mut Self {
        if publisher == Server { self.listen(version, "#", 2) } else { self }
    }

    fn ping(&mut self) -> &mut Self {
        self.client(PINGREQ).server(PINGRESP)
    }

    fn write_if(&mut self, wanted: bool, side: Side, bytes: impl Encode) -> &mut Self {
        if wanted { self.write(side, bytes) } else { self }
    }
}

impl Case {
    fn words(&self) -> Vec<&'static str> {
        self.expected.split(':').next().unwrap().split_whitespace().collect()
    }

    pub fn rule(&self) -> &'static str {
        self.words()[1]
    }

    /// What is wrong with one playing, if anything.
    fn shortfall(&self, version: Version, take: Take, statements: &str) -> Option<String> {
        let [severity, rule, side, ref others @ ..] = self.words()[..] else {
            panic!("{}", self.expected)
        };
        let (file, options) = (self.script)(version, take);
        let found = file.rows(&format!("check {options}"));
        let sender = if side == "nobody" { Value::Null } else { take.side.name().into() };
        let cites = |row: &Value, id| {
            row["spec"].as_array().unwrap().contains(&format!("MQTT-{id}").into())
        };
        let fires = found.iter().any(|row| {
            (row["rule"] == rule && row["severity"] == severity && row["sender"] == sender)
                && statements.split_whitespace().all(|id| cites(row, id))
        });
        let allowed = |row: &Value| match row["rule"].as_str().unwrap() {
            name if name == rule => take.faulty,
            // Many near misses end as their faults do, with a hang-up that then has no reason.
            "connect-dropped" | "closed-on-packet" if !take.faulty => true,
            name => row["severity"] == "note" || others.contains(&name),
        };
        (fires != take.faulty || !found.iter().all(allowed)).then(|| summary(&found))
    }
}

pub fn summary(findings: &[Value]) -> String {
    let line = |row: &Value| {
        ["severity", "rule", "sender", "message", "spec"].map(|key| row[key].to_string()).join(" ")
    };
    findings.iter().map(|row| "\n    ".to_owned() + &line(row)).collect()
}

/// Plays every case in every version and from every side that it names, and reports all that fall short.
pub fn play(cases: Vec<Case>) {
    let mut report = String::new();
    for case in cases {
        let statements = case.expected.split_once(':').map_or("|", |(_, statements)| statements);
        let sides: &[Side] = match case.words()[2] {
            "either" => &[Client, Server],
            "server" => &[Server],
            _ => &[Client],
        };
        for (version, statements) in
            [V311, V5].into_iter().zip(statements.split('|')).filter(|it| it.1.trim() != "-")
        {
            for take in
                sides.iter().flat_map(|&side| [true, false].map(|faulty| Take { faulty, side }))
            {
                if let Some(found) = case.shortfall(version, take, statements) {
                    let what = take.pick("the fault", "the near miss");
                    writeln!(
                        report,
                        "{}: {what} in {version:?} from {:?} gives:{found}",
                        case.place, take.side
                    )
                    .unwrap();
                }
            }
        }
    }
    assert!(report.is_empty(), "{report}");
}
