//! Secrets stay masked in every output, however broken the packet around them.

mod extract;
#[cfg(unix)]
mod page_file;
mod planted;

use planted::jwt;

use crate::support::property::{auth_data, auth_method, user};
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

/// Whether any four bytes of the secret are there, as text or in hex.
fn reveals(secret: &str, output: &str) -> bool {
    let packed = output.replace(' ', "");
    let mut pieces = (0..=secret.len() - 4).map(|at| &secret[at..at + 4]);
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
    let token = version.connect("").username(PASSWORD).bytes();
    let without_id = token[2..token.len() - PASSWORD.len() - 4].to_vec().and(string(PASSWORD));
    let numbered = version.connect("dev185").username(PASSWORD).bytes();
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
        ("no client id", raw_packet(0x10, without_id)),
        ("no flags", raw_packet(0x10, numbered[2..flags].to_vec().and(&numbered[flags + 1..]))),
        (
            "length that ends in the client id",
            [0x10, (numbered.len() - PASSWORD.len() - 6) as u8].and(&numbered[2..]),
        ),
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

fn assert_masked(secret: &str, what: &str, output: &str) {
    let leaks: Vec<_> = output.lines().filter(|line| reveals(secret, line)).collect();
    assert!(leaks.is_empty(), "{what} shows the secret:\n{}", leaks.join("\n"));
}

#[test]
fn no_command_shows_the_password() {
    let frames = || every_login().frames();
    for file in [frames().save(), frames().resplit(9).save(), frames().snaplen(96).save()] {
        for command in COMMANDS {
            assert_masked(PASSWORD, command, &file.text(command));
        }
        assert_masked(PASSWORD, "report", &page(&file, ""));
    }
}

#[test]
fn decode_does_not_show_the_password() {
    for (name, bytes) in [V31, V311, V5].into_iter().flat_map(logins) {
        for format in ["text", "json", "csv"] {
            let command = format!("decode --format {format} {}", ::hex::encode(&bytes));
            let outcome = Outcome::of(&mut mqttscope(&command));
            assert!(matches!(outcome.status, Some(0 | 1)), "{name}: {outcome:?}");
            assert_masked(PASSWORD, &format!("{name}: {command}"), &outcome.stdout);
        }
    }
}

#[test]
fn show_secrets_unmasks_fields_bytes_and_fixes() {
    let file = every_login().save();
    for command in &COMMANDS[..7] {
        assert!(reveals(PASSWORD, &file.text(&format!("{command} --show-secrets"))), "{command}");
    }
    assert!(reveals(PASSWORD, &page(&file, "--show-secrets")));
    let command = format!("decode --show-secrets {}", ::hex::encode(login(V311).bytes()));
    assert!(Outcome::of(&mut mqttscope(&command)).stdout.contains(PASSWORD));
}

#[test]
fn masking_keeps_what_is_no_secret() {
    let capture = Capture::new();
    capture.connect().client(login(V311));
    capture.connect().client(V311.connect("a").username("token").password(""));
    capture.connect().client(login(V311).username("hub/pump/?api-version=2021&sig=abc"));
    capture.connect().client(login(V5).with(user("region", "north")));
    let packets = capture.save().packets();
    let names: Vec<_> = packets.iter().map(|packet| &packet["user_name"]).collect();
    assert_eq!(names, ["operator", "*****", "hub/pump/?api-version=****&sig=***", "operator"]);
    let properties = packets[3].to_string();
    assert!(properties.contains("region") && !properties.contains("north"), "{properties}");
}

#[test]
fn a_password_without_its_length_does_not_show_as_one() {
    let sound = login(V311).bytes();
    let body = sound[2..sound.len() - PASSWORD.len() - 2].to_vec().and(PASSWORD);
    let capture = Capture::new();
    capture.connect().client(raw_packet(0x10, body)).close(Server);
    let text = capture.save().text("timeline --hex");
    let as_length = u16::from_be_bytes(*PASSWORD.as_bytes().first_chunk().unwrap()).to_string();
    assert!(!text.contains("5a 71") && !text.contains(&as_length), "{text}");
}

#[test]
fn authentication_data_is_masked_in_the_wrong_layout() {
    let capture = Capture::new();
    for answer in [V5.connack(0), V5.auth(0x18), V5.disconnect().reason(0)] {
        let answer = answer.with(auth_method("m")).with(auth_data(PASSWORD));
        capture.connect().client(V311.connect("old")).server(answer).close(Server);
    }
    let file = capture.save();
    COMMANDS.iter().for_each(|command| assert_masked(PASSWORD, command, &file.text(command)));
}

#[test]
fn what_connect_left_in_the_senders_buffer_is_masked() {
    let capture = Capture::new();
    let mut pump = capture.connect();
    pump.client(login(V311)).server(V311.connack(0)).client(V311.publish("a", "1"));
    pump.client(PINGREQ.and(&PASSWORD[..12])).client(PINGREQ).close(Server);
    let file = capture.save();
    assert!(file.rules().contains(&"stray-bytes".to_owned()));
    COMMANDS.iter().for_each(|command| assert_masked(PASSWORD, command, &file.text(command)));
}

#[test]
fn a_modem_command_that_is_split_in_its_name_is_masked() {
    let (capture, command) = (Capture::new(), format!("at#mqconn=1,pump,operator,{PASSWORD}\r"));
    for at in 1..10 {
        let mut pump = capture.connect();
        pump.client(V5.connect("pump")).server(V5.connack(0));
        pump.client(&command[..at]).wait(0.5).client(&command[at..]).client(PINGREQ).close(Server);
    }
    assert_masked(PASSWORD, "check", &capture.save().text("check --format json"));
}

#[test]
fn each_kind_of_credential_is_reported_as_cleartext() {
    let after_connect = |text: &str| V311.connect("a").and(text);
    let challenge = |method| V5.connect("a").with(auth_method(method)).with(auth_data(PASSWORD));
    for (bytes, words) in [
        (login(V311).bytes(), Some("a password")),
        (V311.connect("a").username(PASSWORD).bytes(), Some("lone user name")),
        (V311.connect("a").username("a?token=abc").bytes(), Some("query")),
        (V311.connect("a").username("a?SDK=Java").bytes(), None),
        (V311.connect(jwt(PASSWORD)).bytes(), Some("JSON Web Token")),
        (V5.connect("a").with(user("Authorization", PASSWORD)).bytes(), Some("user property")),
        (V5.connect("a").with(user("region", "north")).bytes(), None),
        (challenge("PLAIN").bytes(), Some("authentication data")),
        (challenge("SCRAM-SHA-256").bytes(), None),
        (V311.connect("a").will("ann", PASSWORD, 0).set_flags(0x80).bytes(), Some("credentials")),
        (after_connect("AT+CWJAP=\"plant\",\"open sesame\"\r\n"), Some("modem command")),
        (after_connect("AT+CIPSTART=\"TCP\",\"broker\",1883\r\n"), None),
    ] {
        let capture = Capture::new();
        capture.connect().client(&bytes).close(Server);
        let findings = capture.save().findings();
        let found = findings.iter().find(|finding| finding["rule"] == "cleartext-password");
        match (found.and_then(|finding| finding["message"].as_str()), words) {
            (Some(message), Some(words)) => assert!(message.contains(words), "{message}"),
            (message, _) => assert_eq!(message, words, "{}", bytes.escape_ascii()),
        }
    }
}

#[test]
fn different_tokens_stay_different_and_equal_ones_equal() {
    let (first, second) = (jwt(PASSWORD), jwt(&PASSWORD.to_lowercase()));
    let capture = Capture::new();
    let mut clients = [&first, &second].map(|id| {
        let mut client = capture.connect();
        client.client(V311.connect(id)).server(V311.connack(0));
        client
            .client(V311.subscribe(1, &[(&format!("to/{id}/#"), 0)]))
            .server(V311.suback(1, &[0]));
        client
    });
    let message = V311.publish(format!("to/{second}/x"), &first);
    clients[0].client(message.bytes());
    clients[1].server(message);
    for client in &mut clients {
        client.wait(5.0).client(V311.disconnect()).close(Client);
    }
    let file = capture.save();
    let sessions = file.sessions();
    assert_ne!(sessions[0]["client_id"], sessions[1]["client_id"]);
    assert!(file.rules().iter().all(|rule| rule == "cleartext-password"), "{:?}", file.rules());
    COMMANDS.iter().for_each(|command| assert_masked(PASSWORD, command, &file.text(command)));
}
