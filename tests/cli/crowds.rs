//! Large fleets, long silences and unknown ports change no count, and what is left out is said.

use std::net::SocketAddr;

use crate::support::property::*;
use crate::support::*;

fn packets_of(file: &CaptureFile, kind: &str) -> u64 {
    let rows = file.rows("bandwidth --by type");
    rows.iter().filter(|row| row["key"] == kind).filter_map(|row| row["packets"].as_u64()).sum()
}

fn greet<'c>(c: &'c mut Connection, v: Version, name: &str) -> &'c mut Connection {
    c.send(Client, v.connect(name)).send(Server, v.connack(0))
}

fn on_port(port: u16) -> SocketAddr {
    SocketAddr::new(BROKER.ip(), port)
}

#[test]
fn a_crowd_whose_first_syn_is_lost_has_one_session_each() {
    let capture = Capture::new();
    let mut crowd: Vec<_> = (0..25_000)
        .map(|number| capture.without_handshake(device_address(number), BROKER))
        .collect();
    (0..).zip(&mut crowd).for_each(|(number, c)| _ = c.start_at(Client, number << 16).syn());
    (0..).zip(&mut crowd).for_each(|(number, c)| _ = c.start_at(Client, number << 16).handshake());
    assert_eq!(capture.save().text("sessions --format csv").lines().count(), 1 + crowd.len());
}

#[test]
fn many_uploads_wait_behind_a_late_segment_each() {
    let capture = Capture::new();
    let mut late = Vec::new();
    for number in 0..400 {
        let mut c = capture.connect();
        greet(&mut c, V311, &format!("camera-{number}"));
        late.push(capture.frame_count() + 1);
        for segment in V311.publish("picture", vec![7; 140_000]).bytes().chunks(20_000) {
            c.segment(Client, flag::ACK, segment);
        }
    }
    let mut frames: Vec<_> = (1..).zip(capture.frames().0).collect();
    let end = frames.last().unwrap().1.time;
    frames.sort_by_key(|(number, _)| late.contains(number));
    frames.iter_mut().rev().take(late.len()).for_each(|(_, frame)| frame.time = end);
    let file = Frames(frames.into_iter().map(|(_, frame)| frame).collect()).save();
    assert_eq!(packets_of(&file, "PUBLISH"), 400);
}

#[test]
fn a_crowd_keeps_its_topic_aliases() {
    let (capture, topic) = (Capture::new(), "t".repeat(60_000));
    let mut crowd: Vec<_> = (0..800).map(|_| capture.connect()).collect();
    for (number, c) in crowd.iter_mut().enumerate() {
        c.send(Client, V5.connect(number.to_string()))
            .send(Server, V5.connack(0).with(topic_alias_maximum(1)));
        c.segment(
            Client,
            flag::ACK | flag::PSH,
            &V5.publish(&topic, "").with(topic_alias(1)).bytes(),
        );
    }
    crowd.iter_mut().for_each(|c| _ = c.client(V5.publish("", "").with(topic_alias(1))));
    let rows = capture.save().rows("bandwidth --by topic");
    assert!(matches!(&rows[..], [only] if only["packets"] == 1600));
}

#[test]
fn data_that_crosses_a_mass_reset_begins_no_new_session() {
    let capture = Capture::new();
    let mut crowd: Vec<_> = (0..5000).map(|_| capture.connect()).collect();
    crowd.iter_mut().enumerate().for_each(|(number, c)| _ = greet(c, V311, &number.to_string()));
    crowd.iter_mut().for_each(|c| _ = c.reset(Server));
    crowd.iter_mut().for_each(|c| _ = c.send(Client, V311.publish("a", "on")));
    assert_eq!(capture.save().text("sessions --format csv").lines().count(), 1 + crowd.len());
}

#[test]
fn a_session_goes_on_after_any_silence() {
    for (minutes, others_talk) in [(17, false), (90, false), (17, true), (2000, true)] {
        let capture = Capture::new();
        let (mut quiet, mut other) = (capture.connect(), capture.connect());
        greet(&mut quiet, V311, "quiet");
        greet(&mut other, V311, "other");
        for _ in 0..minutes {
            capture.wait(59.0);
            if others_talk {
                other.send(Client, PINGREQ).server(PINGRESP);
            }
        }
        quiet.client(V311.disconnect()).close(Client);
        let sessions = capture.save().sessions();
        assert_eq!((sessions.len(), &sessions[0]["packets"]), (2, &3.into()), "{minutes} minutes");
    }
}

#[test]
fn packets_before_a_port_is_learnt_are_read() {
    let capture = Capture::new();
    let mut old = capture.without_handshake(device_address(1), on_port(7001));
    let mut elsewhere = capture.without_handshake(device_address(2), on_port(7002));
    elsewhere.client(PINGREQ).server(PINGRESP);
    old.client(PINGREQ).server(PINGRESP).client(V311.publish("a", [7; 5000])).wait(20.0);
    greet(&mut capture.connect_between(device_address(3), on_port(7001)), V311, "new");
    old.client(PINGREQ).server(PINGRESP);
    let file = capture.save();
    assert_eq!(["PINGREQ", "PINGRESP", "PUBLISH"].map(|kind| packets_of(&file, kind)), [2, 2, 1]);
    assert_eq!(file.run("sessions").stderr, "");
    assert_eq!(file.accusations().len(), 0);
}

#[test]
fn every_command_says_when_a_bound_cost_packets() {
    let capture = Capture::new();
    let mut old = capture.without_handshake(device_address(1), on_port(7001));
    old.client(PINGREQ).client(V311.publish("a", vec![0; 2 << 20]));
    greet(&mut capture.connect_between(device_address(3), on_port(7001)), V311, "new");
    let file = capture.save();
    for command in ["timeline", "check", "sessions", "bandwidth"] {
        assert!(file.run(command).stderr.contains("are missing. Use --port 7001"), "{command}");
        assert_eq!(file.run(&format!("{command} --port 7001")).stderr, "", "{command}");
    }
}

#[test]
fn tls_on_other_ports_is_counted_to_the_byte() {
    let capture = Capture::new();
    let record = hex("17 03 03 00 04 01 02 03 04");
    capture
        .connect_between(device_address(1), on_port(443))
        .client(&record[..])
        .server(&record[..])
        .close(Client);
    capture.without_handshake(device_address(2), on_port(8443)).server(&record[..]);
    capture.connect_between(device_address(3), on_port(22)).server("SSH-2.0-x\r\n");
    let frames = capture.frames();
    let bytes = |port| {
        let of_port =
            frames.0.iter().filter(|frame| [frame.from.port(), frame.to.port()].contains(&port));
        (port, of_port.map(|frame| frame.ethernet().len() as u64 - 14).sum())
    };
    struct Ignore;
    impl mqttscope::Sink for Ignore {
        fn event(&mut self, _: &mqttscope::Session, _: mqttscope::Event<'_>) {}
    }
    let source = mqttscope::Source::Bytes(frames.to_pcap());
    let outcome = mqttscope::analyze(source, Default::default(), &mut Ignore).unwrap();
    assert_eq!(outcome.input.census.other_tls, [bytes(443), bytes(8443)]);
}

/// The frames, and then a UDP datagram between two ports.
fn with_udp(frames: Frames, [from, to]: [u16; 2], payload: &[u8]) -> CaptureFile {
    let link = etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]);
    let (mut datagram, mut bytes) = (Vec::new(), Vec::new());
    link.ipv4([192, 0, 2, 53], [192, 0, 2, 20], 64)
        .udp(from, to)
        .write(&mut datagram, payload)
        .unwrap();
    let mut file = PcapFile::new(&mut bytes);
    frames.0.iter().for_each(|frame| file.write(frame));
    file.write_ethernet(
        frames.0.last().map(|frame| frame.time).unwrap_or_default(),
        &datagram,
        usize::MAX,
    );
    CaptureFile::holding(&bytes)
}

#[test]
fn mqtt_sn_is_named_beside_sessions() {
    let capture = Capture::new();
    greet(&mut capture.connect(), V311, "gateway");
    let file = with_udp(capture.frames(), [40_000, 1884], b"\x0a\x04\x04\x01\x00\x3cpump");
    for command in ["timeline", "check", "sessions", "bandwidth"] {
        assert!(
            file.run(command).stderr.contains("1 frame of MQTT-SN, on UDP port 1884"),
            "{command}"
        );
    }
}

#[test]
fn a_failed_lookup_is_named_when_nothing_connects() {
    let answer = hex("00 07 81 83 00 01 00 00 00 00 00 00 03 6D 71 1B 03 6C 61 6E 00 00 01 00 01");
    let said = with_udp(Frames(Vec::new()), [53, 40_000], &answer).run("sessions").stderr;
    assert!(
        said.contains("192.0.2.20 asked 192.0.2.53 for mq") && said.contains("NXDOMAIN"),
        "{said}"
    );
    assert!(said.starts_with("warning: A DNS look-up failed") && !said.contains('\x1b'), "{said}");
}

#[test]
fn a_lookup_that_keeps_failing_is_named_beside_sessions() {
    let question = hex("00 07 01 00 00 01 00 00 00 00 00 00 02 6D 71 03 6C 61 6E 00 00 01 00 01");
    let mut datagram = Vec::new();
    let ip = etherparse::PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([10; 4], [11; 4], 64);
    ip.udp(40_000, 53).write(&mut datagram, &question).unwrap();
    let capture = Capture::new();
    capture.connect().client(V311.connect("pump"));
    for (times, is_named) in [(3, true), (2, false)] {
        let (frames, mut bytes) = (capture.frames().0, Vec::new());
        let mut file = PcapFile::new(&mut bytes);
        frames.iter().for_each(|frame| file.write(frame));
        for second in 1..=times {
            let time = frames[0].time + std::time::Duration::from_secs(second);
            file.write_ethernet(time, &datagram, usize::MAX);
        }
        let said = CaptureFile::holding(&bytes).run("check").stderr;
        assert_eq!(said.contains("mq.lan"), is_named, "{said}");
    }
}
