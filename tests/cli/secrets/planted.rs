//! Random secrets, in every place that holds one, in packets that are then damaged at random.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use fastrand::Rng;

use super::{assert_masked, page};
use crate::random::{for_each_seed, one_in, pick};
use crate::support::property::{auth_data, auth_method, reason_string, user};
use crate::support::*;

const CONNECTIONS: usize = 60;

/// Rare letters, so that no four of them turn up in the output by chance.
pub fn secret(random: &mut Rng) -> String {
    (0..random.usize(12..160)).map(|_| char::from(pick(random, b"QZXJKVqzjk"))).collect()
}

pub fn jwt(signature: &str) -> String {
    let [header, claims] =
        [r#"{"alg":"HS256"}"#, r#"{"sub":"pump"}"#].map(|json| BASE64_URL_SAFE_NO_PAD.encode(json));
    format!("{header}.{claims}.{signature}")
}

fn login(random: &mut Rng, version: Version, secret: &str) -> Connect {
    let mut connect = version.connect("pump");
    if one_in(random, 3) {
        connect = connect.will("status", "gone", 1);
    }
    match random.usize(..if version == V5 { 6 } else { 4 }) {
        0 => connect.username("operator").password(secret),
        1 => connect.username("unused").password(jwt(secret)),
        2 => connect.username(secret),
        3 => connect.username(format!("pump?sdk=c&signature={secret}")).password("x"),
        4 => connect.with(user("Authorization", secret)),
        _ => connect.with(auth_method("m")).with(auth_data(secret)),
    }
}

/// Makes one of the mistakes of a hand-written encoder, or none.
fn damage(random: &mut Rng, connect: Connect, secret: &str) -> Vec<u8> {
    let mut bytes = connect.bytes();
    let body = if bytes[1] < 0x80 { 2 } else { 3 };
    let level = body + 2 + usize::from(bytes[body + 1]);
    let start = memchr::memmem::find(&bytes, secret.as_bytes()).unwrap();
    // The low byte of the length of the string that holds the secret.
    let length = memchr::memrchr(0, &bytes[..start]).unwrap() + 1;
    let shift = random.i8(-12..12);
    match random.usize(..11) {
        0 => bytes[0] |= random.u8(..16),
        1 => bytes[1] = bytes[1] & 0x80 | (bytes[1] & 0x7f).saturating_add_signed(shift) & 0x7f,
        2 => bytes[length] = bytes[length].saturating_add_signed(shift),
        3 => bytes = raw_packet(0x10, bytes[body..length - 1].to_vec().and(&bytes[length + 1..])),
        4 => bytes = connect.level(random.u8(3..7)).bytes(),
        // Without the user name flag, a user name and a password can make a sound will.
        5 => bytes[level + 1] = random.u8(0x80..),
        6 => bytes.truncate(random.usize(start..bytes.len())),
        7 => bytes = [0x10].and(string(&bytes[body..])),
        8 => bytes = b"AT+CIPSEND\r\n".and(bytes),
        _ => {}
    }
    bytes
}

fn carrier_of_jwt(random: &mut Rng, version: Version, token: &str) -> Vec<u8> {
    let json = format!(r#"{{"token":"{token}"}}"#);
    let mut bytes = match random.usize(..if version == V5 { 7 } else { 5 }) {
        0 => version.publish(format!("auth/{token}/x"), "1").bytes(),
        1 => version.publish("auth", json).qos(1, 1).bytes(),
        2 => version.subscribe(1, &[(&format!("auth/{token}/#"), 0)]).bytes(),
        3 => version.connect(token).bytes(),
        4 => version.connect("pump").will("status", json, 0).bytes(),
        5 => version.publish("auth", "1").with(user("session", token)).bytes(),
        _ => version.disconnect().reason(0x80).with(reason_string(format!("bad {token}"))).bytes(),
    };
    match random.usize(..6) {
        0 => bytes[0] ^= 0x02,
        1 => bytes[1] = bytes[1] & 0x80 | (bytes[1] & 0x7f).saturating_sub(random.u8(..40)),
        2 => bytes.truncate(bytes.len() - random.usize(..20)),
        _ => {}
    }
    bytes
}

fn modem_command(random: &mut Rng, secret: &str) -> String {
    let commands = [
        format!("AT+QMTCONN=0,\"pump\",\"operator\",\"{secret}\"\r\n"),
        format!("AT+CWJAP=\"plant\",\"{secret}\"\r\n"),
        format!("at#mqconn=1,pump,operator,{secret}\r"),
        format!("\r\nAT+SMCONF=\"PASSWORD\",{secret}\r\n"),
    ];
    pick(random, &commands)
}

pub fn plant(random: &mut Rng, capture: &Capture, secret: &str) {
    let version = pick(random, &[V31, V311, V5]);
    let mut connection = capture.connect();
    let bytes = match random.usize(..6) {
        0 => modem_command(random, secret).into_bytes(),
        1 | 2 => carrier_of_jwt(random, version, &jwt(secret)),
        _ => {
            let connect = login(random, version, secret);
            damage(random, connect, secret)
        }
    };
    if memchr::memmem::find(&bytes, b"MQ").is_none() {
        connection.client(version.connect("pump")).server(version.connack(0));
    }
    let (head, tail) = bytes.split_at(random.usize(1..bytes.len()));
    if one_in(random, 3) {
        connection.client(head).wait(pick(random, &[0.0, 0.5, 12.0])).client(tail);
    } else {
        connection.client(&bytes);
    }
    if random.bool() {
        connection.client(version.publish("next", "1")).client(PINGREQ);
    }
    connection.close(Server);
}

#[test]
fn no_output_shows_a_planted_secret() {
    for_each_seed(8, |random| {
        let (capture, secret) = (Capture::new(), secret(random));
        (0..CONNECTIONS).for_each(|_| plant(random, &capture, &secret));
        let file = match random.usize(..4) {
            0 => capture.frames().resplit(random.usize(1..60)).save(),
            1 => capture.frames().snaplen(random.usize(70..200)).save(),
            _ => capture.save(),
        };
        for command in ["timeline --hex --full", "timeline --format json", "check --format csv"] {
            assert_masked(&secret, command, &file.text(command));
        }
        assert_masked(&secret, "report", &page(&file, ""));
    });
}
