use super::kit::*;
use crate::model::NoticeKind::{Goodbye, TlsAlert, TlsKeyMissing, TlsKeyWrong, TlsUnreadable};
use crate::model::Side::{Client, Server};
use crate::transport::Port;

/// A connection on which CONNECT and CONNACK have passed.
fn connected(port: Port, log: &str) -> (Wire, TlsPeers) {
    let mut wire = Wire::new(port, true);
    wire.context.add_key_log(log.as_bytes());
    let mut tls = TlsPeers::connect(&mut wire, "http/1.1");
    wire.send(Client, &tls.data(Client, CONNECT)).send(Server, &tls.data(Server, CONNACK));
    (wire, tls)
}

fn with_keys() -> (Wire, TlsPeers) {
    connected(Port::SecureMqtt, &key_log().concat())
}

#[test]
fn on_another_port_only_keys_or_alpn_make_it_mqtt() {
    assert_eq!(connected(Port::Other, &key_log().concat()).0.seen.bytes.0, [CONNECT, CONNACK]);
    assert!(connected(Port::Other, "").0.transport.is_foreign());
    let mut wire = Wire::new(Port::Other, true);
    assert!(wire.send(Client, &client_hello("x-amzn-mqtt-ca")).seen.recognised);
}

#[test]
fn a_missing_key_a_wrong_key_and_a_damaged_record_are_told_apart() {
    let log = key_log();
    let outcome = |log: &str| {
        let (mut wire, mut tls) = connected(Port::SecureMqtt, log);
        let seen = wire.send(Client, &tls.data(Client, PUBLISH)).finish();
        assert!(seen.recognised && seen.bytes[Client].is_empty());
        (seen.remarks(), seen.notices.last().unwrap().1.clone())
    };
    for (log, kind, words) in [
        (String::new(), TlsKeyMissing, "--keylog"),
        (
            log.concat().replace(" 0101010101010101", " ffffffffffffffff"),
            TlsKeyMissing,
            "no line for this",
        ),
        (
            [0, 1, 3].map(|line| log[line].as_str()).concat(),
            TlsKeyMissing,
            "no CLIENT_TRAFFIC_SECRET_0",
        ),
        (log.concat().replace("0202\n", "ffff\n"), TlsKeyWrong, "CLIENT_TRAFFIC_SECRET_0"),
        (
            log.map(|line| format!("{}ff\n", &line[..line.len() - 3])).concat(),
            TlsKeyWrong,
            "does not open",
        ),
    ] {
        let (remarks, text) = outcome(&log);
        assert_eq!(remarks, [kind], "{text}");
        assert!(text.contains(words), "{text}");
    }
    let (mut wire, mut tls) = with_keys();
    let mut damaged = tls.data(Client, PUBLISH);
    damaged[9] ^= 1;
    let seen = wire.send(Client, &damaged).send(Client, &tls.data(Client, PINGREQ)).finish();
    assert_eq!(
        (seen.remarks(), &seen.bytes[Client]),
        (vec![TlsUnreadable], &[CONNECT, PINGREQ].concat())
    );
    assert_eq!(seen.gaps[Client], [(CONNECT.len(), Some(PUBLISH.len() as u32))]);
}

#[test]
fn the_traffic_secrets_alone_are_enough() {
    let (mut wire, _) = connected(Port::SecureMqtt, &key_log()[2..].concat());
    let seen = wire.finish();
    assert_eq!(seen.bytes.0, [CONNECT, CONNACK]);
    assert!(seen.remarks().is_empty() && seen.gaps.0.iter().all(Vec::is_empty), "{seen:?}");
}

#[test]
fn a_hole_in_a_record_hides_exactly_its_text() {
    let (mut wire, mut tls) = with_keys();
    let long = tls.data(Client, &[7; 5000]);
    wire.send(Client, &long[..100]).lose(Client, 900).send(Client, &long[1000..]);
    let seen = wire.send(Client, &tls.data(Client, PINGREQ)).finish();
    assert_eq!(seen.gaps[Client], [(CONNECT.len(), Some(5000))]);
    assert_eq!((seen.remarks(), &seen.bytes[Client]), (vec![], &[CONNECT, PINGREQ].concat()));
}

#[test]
fn decryption_resumes_after_a_gap_that_hides_many_records_and_a_key_update() {
    for update in [false, true] {
        let (mut wire, mut tls) = with_keys();
        let mut hidden: Vec<u8> = (0..40).flat_map(|_| tls.data(Client, PUBLISH)).collect();
        if update {
            hidden.extend(tls.key_update(Client));
        }
        hidden.extend(tls.data(Client, PUBLISH));
        let tail = [&hidden[hidden.len() - 9..], &tls.data(Client, PINGREQ)].concat();
        let seen = wire.lose(Client, hidden.len() - 9).send(Client, &tail).finish();
        assert_eq!(seen.gaps[Client], [(CONNECT.len(), None)]);
        assert_eq!((seen.remarks(), &seen.bytes[Client]), (vec![], &[CONNECT, PINGREQ].concat()));
    }
}

#[test]
fn a_live_connection_waits_for_its_keys_but_not_for_ever() {
    let start = || {
        let mut wire = Wire::new(Port::SecureMqtt, true);
        wire.context.key_log_may_grow(true);
        let mut tls = TlsPeers::connect(&mut wire, "");
        assert!(wire.send(Client, &tls.data(Client, CONNECT)).wake(1).transport.is_waiting());
        (wire, tls)
    };
    let (mut wire, _) = start();
    wire.context.add_key_log(key_log().concat().as_bytes());
    assert_eq!((wire.wake(2).seen.remarks(), &wire.seen.bytes[Client][..]), (vec![], CONNECT));

    let (mut wire, mut tls) = start();
    assert_eq!(
        (wire.wake(9).seen.remarks(), wire.transport.is_waiting()),
        (vec![TlsKeyMissing], false)
    );
    wire.context.add_key_log(key_log().concat().as_bytes());
    wire.send(Client, &tls.data(Client, PUBLISH));
    assert_eq!(
        (&wire.seen.gaps[Client][..], &wire.seen.bytes[Client][..]),
        (&[(0, None)][..], PUBLISH)
    );
}

#[test]
fn text_dates_from_its_records_first_frame_and_only_a_short_record_ends_a_write() {
    let (mut wire, mut tls) = with_keys();
    let first = wire.seen.chunks.last().unwrap().0 + 1;
    wire.send(Client, &tls.data(Client, &[7; 1 << 14])).send(Client, &tls.data(Client, &[7; 2000]));
    assert_eq!(wire.seen.chunks[2..], [(first, false), (first + 12, true)]);
    assert!(wire.transport.held_bytes() < 2000, "idle, it holds {}", wire.transport.held_bytes());
}

#[test]
fn alerts_are_read_in_the_clear_and_under_keys() {
    let mut wire = Wire::new(Port::SecureMqtt, true);
    let seen = wire.send(Client, &client_hello("")).send(Server, &record(21, &[2, 70])).finish();
    assert_eq!(seen.remarks(), [TlsAlert]);
    assert!(seen.notices[1].1.contains("no version"));
    let (mut wire, mut tls) = with_keys();
    assert_eq!(wire.send(Client, &tls.seal(Client, 21, &[1, 0])).finish().remarks(), [Goodbye]);
}

#[test]
fn only_an_alert_that_ends_the_connection_badly_is_a_failure() {
    let (mut wire, mut tls) = with_keys();
    assert_eq!(wire.send(Client, &tls.seal(Client, 21, &[1, 90])).finish().remarks(), [Goodbye]);
    let (mut wire, mut tls) = with_keys();
    assert_eq!(wire.send(Client, &tls.seal(Client, 21, &[1, 48])).finish().remarks(), [TlsAlert]);
    let mut wire = Wire::new(Port::SecureMqtt, true);
    let seen = wire.send(Client, &client_hello("")).send(Server, &record(21, &[1, 112])).finish();
    assert_eq!(seen.remarks(), []);
}

#[test]
fn without_the_handshake_only_the_certain_overhead_is_counted() {
    let mut wire = Wire::new(Port::SecureMqtt, false);
    let seen = wire.send(Server, &record(23, &[9; 40]).repeat(3)).finish();
    assert_eq!((seen.remarks(), seen.accounted[Server]), (vec![TlsUnreadable], 3 * 21 + 2 * 8));
}

#[test]
fn a_hole_in_the_certificates_costs_no_mqtt() {
    let mut wire = Wire::new(Port::SecureMqtt, true);
    wire.context.add_key_log(key_log().concat().as_bytes());
    let certificates = handshake(11, &[7; 3000]);
    let mut tls = TlsPeers::before_finished();
    wire.send(Client, &client_hello(""));
    let with_hello = record(22, &[&server_hello()[5..], &certificates].concat());
    let flight =
        [tls.seal(Server, 22, &handshake(8, &[0, 0])), tls.seal(Server, 22, &certificates)]
            .concat();
    for bytes in [with_hello, flight] {
        wire.send(Server, &bytes[..1000]).lose(Server, 1000).send(Server, &bytes[2000..]);
    }
    let mut tls = TlsPeers::after_finished();
    let seen = wire
        .send(Client, &tls.data(Client, CONNECT))
        .send(Server, &tls.data(Server, CONNACK))
        .finish();
    assert_eq!(
        (seen.bytes.0.concat(), seen.gaps.0.concat()),
        ([CONNECT, CONNACK].concat(), vec![])
    );
}
