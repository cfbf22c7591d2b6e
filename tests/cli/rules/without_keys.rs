//! Verdicts and findings in TLS that no key opens, under each kind of cipher.

use super::case::*;
use super::sealed::*;
use crate::support::*;

#[rustfmt::skip]
const CLEAN_LEAVES: [Script; 7] = [
    |c| c.publish().wait(3.0).send(Client, 2).close(Client),
    |c| c.publish().send(Client, 2).alert(Client).close(Client),
    |c| c.pings(3, 20.0).wait(5.0).send(Client, 2).dropped(),
    |c| c.pings(3, 20.0).send(Client, 2).alert(Client).alert(Server).close(Client),
    |c| c.send(Client, 2).send(Server, 300).close(Client),
    |c| c.wait(1.0).send(Client, 4).close(Server),
    |c| c.publish().send(Client, 2).alert(Server).alert(Client).close(Client),
];

#[test]
fn a_clean_leave_is_known_however_it_is_said() {
    for cipher in CIPHERS {
        for (number, script) in CLEAN_LEAVES.into_iter().enumerate() {
            let file = played(cipher, script).save();
            assert_eq!(
                (ends(&file), alarms(&file)),
                (vec!["disconnect".into()], vec![]),
                "{cipher:?} {number}"
            );
        }
    }
}

#[test]
fn a_health_check_may_reset_straight_after_its_disconnect() {
    for cipher in CIPHERS {
        let tap = played(cipher, |c| {
            c.send(Client, 2).tcp.reset(Client);
            c
        });
        let last = *tap.frames().with_payload().last().unwrap() as usize;
        let mut frames = tap.frames();
        frames.0.drain(last..frames.0.len() - 1);
        assert_eq!(ends(&frames.save()), ["disconnect"], "{cipher:?}");
    }
}

#[test]
fn the_brokers_frames_alone_do_not_make_a_sleeper_a_loop() {
    for cipher in CIPHERS {
        let tap = Capture::new();
        for _ in 0..6 {
            Sealed::open(&tap, 0, cipher).publish().send(Client, 2).dropped().wait(3.0);
        }
        assert_eq!(alarms(&tap.frames().keep(|it| it.from.port() == 8883).save()), []);
    }
}

#[test]
fn an_answer_that_is_stamped_before_its_request_is_an_answer() {
    let scripts: [Script; 2] = [
        |c| c.wait(3.0).close(Server),
        |c| {
            c.publish().send(Client, 1200).send(Client, 2).tcp.fin(Client);
            c.alert(Server)
        },
    ];
    for (cipher, script) in CIPHERS.into_iter().flat_map(|it| scripts.map(|script| (it, script))) {
        let mut frames = played(cipher, script).frames();
        for frame in frames.0.iter_mut().filter(|it| it.from.port() != 8883) {
            frame.time += std::time::Duration::from_millis(700);
        }
        frames.0.sort_by_key(|frame| frame.time);
        assert_eq!(alarms(&frames.save()), [], "{cipher:?}");
    }
}

#[test]
fn a_late_start_on_the_websocket_port_is_read_with_or_without_frames() {
    for [client_header, server_header] in [[0, 0], [6, 2]] {
        let tap = Capture::new();
        let mut c = Sealed::open(&tap, 0, Cipher::Tls13);
        let first = tap.frame_count() + 1;
        for _ in 0..3 {
            c.wait(10.0).send(Client, 60 + client_header).send(Server, 4 + server_header);
            c.wait(10.0).send(Client, 2 + client_header).send(Server, 2 + server_header);
        }
        let mut frames = tap.frames().start_at(first);
        let ends = frames.0.iter_mut().flat_map(|it| [&mut it.from, &mut it.to]);
        ends.filter(|end| end.port() == 8883).for_each(|end| end.set_port(8084));
        let mut records = frames.save().rows("timeline");
        records.retain(|row| row["kind"] == "record");
        let last: Vec<_> = records[8..].iter().map(|row| &row["likely"]).collect();
        assert_eq!(last, ["PUBLISH", "PUBACK", "PINGREQ", "PINGRESP"], "{client_header}");
        let size = |name| records[8][name].as_u64().unwrap();
        assert!((size("size_min")..=size("size_max")).contains(&60));
    }
}

#[test]
fn a_hello_was_answered_even_if_the_answer_is_stamped_before_the_syn() {
    let tap = Capture::new();
    Sealed::begin(&tap, 0, Cipher::Gcm).close(Server);
    let mut frames = tap.frames().snaplen(59);
    let from_client = frames.0.iter_mut().filter(|it| it.from.port() != 8883);
    from_client.for_each(|frame| frame.time += std::time::Duration::from_millis(700));
    assert_eq!(alarms(&frames.save()), []);
}

#[test]
fn a_null_cipher_that_is_read_only_after_connack_lacks_no_connack() {
    let tap = Capture::new();
    let mut c = tap.connect_between(device_address(0), (BROKER.ip(), 8883).into());
    let plain = |content, bytes: &[u8]| record(content, &bytes.and([0; 20]));
    let finished = record(20, &[1]).and(plain(22, &[20, 0, 0, 12].and([0; 12])));
    c.client(hello(1, &[0, 2, 0xc0, 6, 1, 0])).server(hello(2, &[0xc0, 6, 0]));
    c.client(&finished).server(&finished);
    c.client(plain(23, &V311.connect("pump").bytes())).server(plain(23, &V311.connack(0).bytes()));
    let greetings = tap.frame_count() as usize;
    c.wait(5.0).client(plain(23, &PINGREQ)).server(plain(23, &PINGRESP));
    let mut frames = tap.frames();
    frames.0[..greetings].sort_by_key(|frame| frame.from.port() != 8883);
    assert_eq!(alarms(&frames.save()), []);
}

#[test]
fn a_ping_is_not_taken_for_a_disconnect() {
    let scripts: [Script; 3] = [
        |c| c.pings(2, 20.0).close(Client),
        |c| c.pings(2, 20.0).wait(20.0).send(Client, 2).wait(20.0).alert(Client).close(Client),
        |c| {
            c.wait(20.0).send(Client, 2).tcp.reset(Server);
            c
        },
    ];
    for cipher in CIPHERS {
        for (number, script) in scripts.into_iter().enumerate() {
            assert_ne!(ends(&played(cipher, script).save()), ["disconnect"], "{cipher:?} {number}");
        }
    }
}

#[test]
fn a_hang_up_after_the_first_answer_is_a_refusal_unless_the_client_went_on() {
    for cipher in CIPHERS {
        let file = played(cipher, |c| c.dropped()).save();
        assert_eq!(ends(&file), ["refused"]);
        assert_probably(&file, "request-refused");
        assert_ne!(ends(&played(cipher, |c| c.send(Client, 60).dropped()).save()), ["refused"]);
    }
}

#[test]
fn a_hang_up_after_a_silence_is_a_timeout_if_the_client_used_to_speak_sooner() {
    for cipher in CIPHERS {
        let scripts: [Script; 2] =
            [|c| c.pings(3, 20.0).wait(30.0).dropped(), |c| c.publish().wait(30.0).dropped()];
        for script in scripts {
            let file = played(cipher, script).save();
            assert_eq!(ends(&file), ["keep-alive-timeout"]);
            assert_probably(&file, "keep-alive-exceeded");
        }
        let scripts: [Script; 2] =
            [|c| c.pings(3, 20.0).wait(15.0).dropped(), |c| c.wait(30.0).close(Server)];
        for script in scripts {
            assert_eq!(ends(&played(cipher, script).save()), ["server-closed"]);
        }
    }
}

/// Each of `devices` connects in turn, and the broker drops the one before.
fn evictions(cipher: Cipher, devices: &[usize], delay: f64) -> CaptureFile {
    let tap = Capture::new();
    let mut holder = Sealed::open(&tap, devices[0], cipher);
    for &device in &devices[1..] {
        tap.wait(2.0);
        let mut next = Sealed::handshake(&tap, device, cipher);
        next.send(Client, CONNECT_LEN).wait(delay);
        holder.dropped();
        next.send(Server, 4);
        holder = next;
    }
    tap.save()
}

#[test]
fn two_addresses_that_evict_each_other_share_a_client_id() {
    for cipher in CIPHERS {
        let file = evictions(cipher, &[0, 1, 0, 1], 0.0);
        assert_eq!(ends(&file), ["takeover", "takeover", "takeover", "open"]);
        assert_probably(&file, "client-id-conflict");
        for innocent in
            [evictions(cipher, &[0, 1, 2, 3], 0.0), evictions(cipher, &[0, 1, 0, 1], 0.8)]
        {
            assert!(alarms(&innocent).iter().all(|it| it.0 != "client-id-conflict"));
        }
    }
}

#[test]
fn a_loop_is_found_by_address_and_a_sleeper_is_none() {
    let repeated = |script: Script| {
        let tap = Capture::new();
        (0..6).for_each(|_| _ = script(&mut Sealed::open(&tap, 0, Cipher::Tls13)).wait(3.0));
        tap.save()
    };
    assert!(
        alarms(&repeated(|c| c.wait(2.5).dropped()))
            .iter()
            .any(|it| it.0 == "reconnect-loop" && it.1.contains("probably"))
    );
    // The second writes PUBLISH and DISCONNECT in one record.
    for script in [CLEAN_LEAVES[0], |c| c.send(Client, 62).close(Client)] {
        assert_eq!(alarms(&repeated(script)), []);
    }
}

#[test]
fn an_encrypted_alert_in_the_handshake_is_about_a_certificate() {
    let scripts: [(Script, &str); 3] = [
        (|c| c.alert(Client).close(Client), "the broker's certificate"),
        (|c| c.send(Client, 8).send(Client, 36).dropped(), "wants a client certificate"),
        (
            |c| c.send(Client, 700).send(Client, 264).send(Client, 36).dropped(),
            "the client's certificate",
        ),
    ];
    for (script, words) in scripts {
        let tap = Capture::new();
        script(&mut Sealed::begin(&tap, 0, Cipher::Tls13));
        let file = tap.save();
        assert_probably(&file, "tls-alert");
        assert!(alarms(&file)[0].1.contains(words), "{:?}", alarms(&file));
    }
}

#[test]
fn a_hang_up_in_place_of_the_first_answer_is_a_dropped_connect() {
    for cipher in CIPHERS {
        let tap = Capture::new();
        Sealed::handshake(&tap, 0, cipher).send(Client, CONNECT_LEN).dropped();
        assert_probably(&tap.save(), "connect-dropped");
    }
}

#[test]
fn a_broker_that_shuts_down_has_not_timed_its_idle_clients_out() {
    let tap = Capture::new();
    let mut clients = [0, 1].map(|device| Sealed::open(&tap, device, Cipher::Tls13));
    tap.wait(30.0);
    clients.iter_mut().for_each(|c| _ = c.dropped());
    for device in [0, 1] {
        tap.wait(2.0);
        tap.without_handshake(device_address(device), (BROKER.ip(), 8883).into())
            .syn()
            .reset(Server);
    }
    Sealed::open(&tap, 0, Cipher::Tls13);
    let rules: Vec<_> = alarms(&tap.save()).into_iter().map(|it| it.0).collect();
    assert_eq!(rules, ["broker-outage"]);
}

#[test]
fn pings_that_no_one_is_answered_are_a_stall() {
    let tap = Capture::new();
    let mut clients = [0, 1].map(|device| Sealed::open(&tap, device, Cipher::Gcm));
    tap.wait(20.0);
    clients.iter_mut().for_each(|c| _ = c.send(Client, 2));
    tap.wait(20.0);
    clients.iter_mut().for_each(|c| _ = c.close(Client));
    assert_probably(&tap.save(), "broker-stall");
}

#[test]
fn the_timeline_gives_each_record_its_likely_packet() {
    for cipher in CIPHERS {
        let file =
            played(cipher, |c| c.publish().pings(1, 20.0).wait(9.0).send(Client, 2).close(Client))
                .save();
        let rows = file.rows("timeline");
        let records = rows.iter().filter(|row| row["kind"] == "record" && row["inferred"] == true);
        let likely: Vec<_> = records
            .map(|row| row["likely"].as_str().unwrap())
            .filter(|it| !it.starts_with("TLS"))
            .collect();
        assert_eq!(
            likely,
            ["CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PINGREQ", "PINGRESP", "DISCONNECT"],
            "{cipher:?}"
        );
    }
}

#[test]
fn pings_give_a_period_and_a_saving_even_in_a_late_or_cut_capture() {
    for cipher in CIPHERS {
        let frames = played(cipher, |c| c.pings(60, 20.0)).frames();
        for frames in [frames.clone(), frames.clone().start_at(30), frames.snaplen(96)] {
            let file = frames.save();
            let period = file.sessions()[0]["ping_period_ms"].as_f64().unwrap();
            assert!((20_000.0..20_500.0).contains(&period), "{cipher:?} {period}");
            let advice = file.text("bandwidth");
            assert!(
                advice.contains("Keep-alive") && advice.contains("saves"),
                "{cipher:?} {advice}"
            );
        }
    }
}

#[test]
fn a_sleeper_is_offered_to_stay_connected() {
    let tap = Capture::new();
    (0..20).for_each(|_| _ = CLEAN_LEAVES[1](&mut Sealed::open(&tap, 0, Cipher::Tls13)).wait(60.0));
    let advice = tap.save().text("bandwidth").to_lowercase();
    assert!(advice.contains("staying connected"), "{advice}");
}

#[test]
fn no_defect_of_the_capture_turns_a_clean_leave_into_an_alarm() {
    for (cipher, script) in
        CIPHERS.into_iter().zip([CLEAN_LEAVES[2], CLEAN_LEAVES[0], CLEAN_LEAVES[5]])
    {
        let frames = played(cipher, script).frames();
        let numbers = frames.with_payload();
        let mut damaged: Vec<_> =
            numbers.iter().map(|&number| frames.clone().drop_frame(number)).collect();
        damaged.extend(numbers.iter().map(|&number| frames.clone().start_at(number)));
        damaged.extend([54, 58, 68, 96].map(|len| frames.clone().snaplen(len)));
        damaged.extend(
            [frames.get(1).from, frames.get(1).to].map(|end| frames.clone().only_from(end)),
        );
        for (number, frames) in damaged.into_iter().enumerate() {
            assert_eq!(alarms(&frames.save()), [], "{cipher:?} {number}");
        }
    }
}

#[test]
fn a_hello_without_an_answer_gets_no_advice_about_keys() {
    let tap = Capture::new();
    let mut c = tap.connect_between(device_address(0), (BROKER.ip(), 8883).into());
    c.client(hello(1, &[0, 2, 0x13, 1, 1, 0])).close(Server);
    let file = tap.save();
    for command in ["timeline", "sessions", "check", "bandwidth"] {
        assert!(!file.text(command).contains("--keylog"), "{command}");
    }
}

/// A TLS 1.2 handshake in which the client rejects a certificate that is valid in the given years.
fn rejected_certificate(from: &str, to: &str, alert: Option<u8>) -> (CaptureFile, String) {
    let der = |tag: u8, body: &[u8]| [&[tag, body.len() as u8][..], body].concat();
    let name = der(0x30, &der(0x31, &der(0x30, &[der(6, &[0x55, 4, 3]), der(12, b"mq")].concat())));
    let algorithm = der(0x30, &der(6, &[0x2b, 0x65, 0x70]));
    let dates = [from, to].map(|year| der(0x17, format!("{year}0101000000Z").as_bytes())).concat();
    let key = der(0x30, &[&algorithm[..], &der(3, &[0, 1])].concat());
    let fields =
        [der(2, &[1]), algorithm.clone(), name.clone(), der(0x30, &dates), name, key].concat();
    let certificate = der(0x30, &[der(0x30, &fields), algorithm, der(3, &[0, 1])].concat());
    let counted = |body: Vec<u8>| [vec![0, 0, body.len() as u8], body].concat();
    let tap = Capture::new();
    let mut c = Sealed::begin(&tap, 0, Cipher::Gcm);
    c.tcp.server(record(22, &[vec![11], counted(counted(counted(certificate)))].concat()));
    if let Some(code) = alert {
        c.tcp.client(record(21, &[2, code])).close(Client);
    }
    (tap.save(), String::new())
}

#[test]
fn an_alert_about_a_date_blames_the_certificate_or_else_the_clock() {
    let said = |from, to| rejected_certificate(from, to, Some(45)).0.text("check --format json");
    assert!(
        said("01", "02").contains("CN=mq, self-signed, valid from 2001-01-01 00:00 to 2002-01-01")
    );
    assert!(said("48", "49").contains("is not valid until"));
    assert!(said("01", "49").contains("the client's clock is probably wrong"));
}

#[rustfmt::skip]
pub fn cases() -> Vec<Case> { vec![
    of_file("warning certificate-expired server: | -", |_, t| rejected_certificate("01", t.pick("02", "49"), t.pick(Some(45), None))),
    story("warning tls-abandoned nobody: | -", |tap, _, t| _ = Sealed::begin(tap, 0, Cipher::Tls13).wait(t.pick(0.1, 20.0)).close(Client)),
    story("warning proxy-refused nobody", |tap, v, t| {
        let mut c = tap.connect_between(device_address(0), (BROKER.ip(), 3128).into());
        c.client("CONNECT broker:1883 HTTP/1.1\r\n\r\n").server(t.pick("HTTP/1.1 403 Forbidden\r\n\r\n", "HTTP/1.1 200 OK\r\n\r\n"));
        c.write_if(!t.faulty, Client, v.connect("pump"));
    }),
] }

#[test]
fn certificates_and_proxies_tell_their_trouble() {
    play(cases());
}

#[test]
fn a_proxy_that_has_carried_mqtt_is_not_taken_for_a_broker() {
    let (tap, proxy) = (Capture::new(), (BROKER.ip(), 3128).into());
    let mut c = tap.connect_between(device_address(0), proxy);
    c.client("CONNECT broker:1883 HTTP/1.1\r\n\r\n")
        .server("HTTP/1.1 200 OK\r\n\r\n")
        .open(V311, "pump");
    tap.without_handshake(device_address(1), proxy).client(record(23, &[9; 80]));
    assert_eq!(tap.save().sessions().len(), 1);
}

#[test]
fn a_handshake_and_a_goodbye_are_a_health_check_whoever_closes_first() {
    for (cipher, first) in CIPHERS.into_iter().flat_map(|it| [(it, Client), (it, Server)]) {
        let tap = Capture::new();
        Sealed::handshake(&tap, 0, cipher).alert(Client).alert(Server).close(first);
        assert!(tap.save().rules().contains(&"health-check".into()), "{cipher:?} {first:?}");
    }
}
