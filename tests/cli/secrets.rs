//! A password stays masked in every output, however broken the packet around it.

use crate::support::property::{auth_data, auth_method};
use crate::support::*;

const PASSWORD: &str = "Zq7xWv9kJ4pYh2Gm";

const COMMANDS: [&str; 13] = [
    "timeline",
    "timeline --hex --full",
    "timeline --format json",
    "timeline --format csv",
    "check",
    "check --format json",
    "check --format csv",
    "sessions",
    "sessions --format json",
    "sessions --format csv",
    "bandwidth",
    "bandwidth --by topic --format json",
    "bandwidth --by client --format csv",
];

/// Whether any four bytes of the password are there, as text or in hex.
fn reveals(output: &str) -> bool {
    let packed = output.replace(' ', "");
    let mut pieces = (0..=PASSWORD.len() - 4).map(|at| &PASSWORD[at..at + 4]);
    pieces.any(|piece| output.contains(piece) || packed.contains(&::hex::encode(piece)))
}

fn login(version: Version) -> Connect {
    version.connect("pump").username("operator").password(PASSWORD)
}

/// A login that is sound, and the same with each mistake of a hand-written encoder.
fn logins(version: Version) -> Vec<(&'static str, Vec<u8>)> {
    let sound = login(version).bytes();
    let flags = if version == V31 { 11 } else { 9 };
    let password = sound.len() - PASSWORD.len() - 1;
    let (user, id) = (password - "operator".len() - 2, password - "pumpoperator".len() - 4);
    let bumped = |at: usize, change: i8| {
        let mut bytes = sound.clone();
        bytes[at] = bytes[at].wrapping_add_signed(change);
        bytes
    };
    let without_user = sound[2..user - 1].to_vec().and(string(PASSWORD));
    let without_lengths = sound[2..user - 1].to_vec().and(format!("operator{PASSWORD}").as_bytes());
    vec![
        ("sound", sound.clone()),
        ("reserved flags", bumped(0, 2)),
        ("length with header", bumped(1, 2)),
        ("length a little short", bumped(1, -6)),
        ("length without the password", bumped(1, -18)),
        ("length without the credentials", bumped(1, -28)),
        ("length in 16 bits", [0x10, 0].and(&sound[1..])),
        ("other version's layout", login(version).level(if version == V5 { 4 } else { 5 }).bytes()),
        ("unknown level", login(version).level(9).bytes()),
        ("no password flag", bumped(flags, -0x40)),
        ("no user name flag", bumped(flags, -0x80)),
        ("client id too long", bumped(id, 20)),
        ("user name too long", bumped(user, 10)),
        ("user name too short", bumped(user, -2)),
        ("password too long", bumped(password, 1)),
        ("password too short", bumped(password, -8)),
        ("cut off", sound[..sound.len() - 3].to_vec()),
        ("after chatter", b"AT+CIPSEND\r\n".and(&sound)),
        ("ping inside", sound[..user].to_vec().and(PINGREQ).and(&sound[user..])),
        ("twice", sound.and(&sound)),
        ("no user name", raw_packet(0x10, without_user)),
        ("no lengths", raw_packet(0x10, without_lengths)),
        ("will flag without a will", bumped(flags, 4)),
    ]
}

fn every_login() -> Capture {
    let capture = Capture::new();
    for (_, bytes) in [V31, V311, V5].into_iter().flat_map(logins) {
        capture.connect().client(&bytes).wait(1.0).close(Server);
        // A slow modem sends the password in a write of its own.
        let (head, tail) = bytes.split_at(bytes.len() - PASSWORD.len() - 2);
        capture.connect().client(head).wait(3.0).client(tail).close(Server);
    }
    let challenge = |packet: Packet| packet.with(auth_method("m")).with(auth_data(PASSWORD));
    capture
        .connect()
        .client(V5.connect("scram").with(auth_method("m")).with(auth_data(PASSWORD)))
        .server(challenge(V5.auth(0x18)))
        .client(challenge(V5.auth(0x18)))
        .server(challenge(V5.connack(0)));
    capture
}

fn page(file: &CaptureFile, options: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("page.html");
    file.text(&format!("report {options} -o {}", path.display()));
    std::fs::read_to_string(path).unwrap()
}

fn assert_masked(what: &str, output: &str) {
    let leaks: Vec<_> = output.lines().filter(|line| reveals(line)).collect();
    assert!(leaks.is_empty(), "{what} shows the password:\n{}", leaks.join("\n"));
}

#[test]
fn no_command_shows_the_password() {
    let frames = || every_login().frames();
    for file in [frames().save(), frames().resplit(9).save(), frames().snaplen(96).save()] {
        for command in COMMANDS {
            assert_masked(command, &file.text(command));
        }
        assert_masked("report", &page(&file, ""));
    }
}

#[test]
fn decode_does_not_show_the_password() {
    for (name, bytes) in [V31, V311, V5].into_iter().flat_map(logins) {
        for format in ["text", "json", "csv"] {
            let command = format!("decode --format {format} {}", ::hex::encode(&bytes));
            let outcome = Outcome::of(&mut mqttscope(&command));
            assert!(matches!(outcome.status, Some(0 | 1)), "{name}: {outcome:?}");
            assert_masked(&format!("{name}: {command}"), &outcome.stdout);
        }
    }
}

#[test]
fn show_secrets_unmasks_fields_bytes_and_fixes() {
    let file = every_login().save();
    for command in &COMMANDS[..7] {
        assert!(reveals(&file.text(&format!("{command} --show-secrets"))), "{command}");
    }
    assert!(reveals(&page(&file, "--show-secrets")));
    let command = format!("decode --show-secrets {}", ::hex::encode(login(V311).bytes()));
    assert!(Outcome::of(&mut mqttscope(&command)).stdout.contains(PASSWORD));
}
