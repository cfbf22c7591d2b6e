//! TCP's options, ICMP errors, DNS, MQTT-SN and QUIC.

use super::*;
use crate::limits::net::LOOKUPS;
use crate::model::{IcmpKind, Seq, TcpOptions};

const ROUTER: [u8; 4] = [203, 0, 113, 1];

#[test]
fn options_give_the_offers_of_a_syn_and_the_first_sack_block() {
    let options_of = |flags, options: [u8; 12], snaplen| {
        let mut frame = Tcp { flags, ..HELLO }.ipv4();
        frame[40..52].copy_from_slice(&options);
        Tap { snaplen, ..Tap::new() }.see(RAW, &[frame]).seen[0].0.segment(&[]).options
    };
    let offers = [34, 2, 2, 4, 5, 180, 1, 3, 3, 7, 0, 0];
    assert_eq!(
        options_of(SYN, offers, 99),
        TcpOptions::Syn { mss: Some(1460), window_scale: Some(7) }
    );
    assert_eq!(options_of(SYN, offers, 44), TcpOptions::Cut);
    let sack = [1, 1, 5, 10, 0, 0, 0, 3, 0, 0, 0, 9];
    assert_eq!(options_of(ACK, sack, 99), TcpOptions::Sack { start: Seq(3), end: Seq(9) });
    assert_eq!(options_of(ACK, [5, 0, 0, 0, 0, 0, 0, 3, 0, 0, 0, 9], 99), TcpOptions::None);
}

#[test]
fn an_icmp_error_is_given_to_the_connection_that_it_quotes() {
    let v4 =
        |header: [u8; 8]| ipv4([ROUTER, CLIENT], 9, 0, 1, &[&header, &HELLO.ipv4()[..28]].concat());
    let segment_v6 = ipv6(6, &HELLO.segment());
    let v6 = |header: [u8; 8]| ipv6(58, &[&header, &segment_v6[..]].concat());
    for (segment, error, kind) in [
        (HELLO.ipv4(), v4([3, 13, 0, 0, 0, 0, 0, 0]), IcmpKind::Prohibited),
        (HELLO.ipv4(), v4([3, 4, 0, 0, 0, 0, 5, 0]), IcmpKind::TooBig { mtu: 1280 }),
        (gre(1, &HELLO.ipv4()), gre(1, &v4([11, 0, 0, 0, 0, 0, 0, 0])), IcmpKind::TimeExceeded),
        (segment_v6.clone(), v6([1, 3, 0, 0, 0, 0, 0, 0]), IcmpKind::HostUnreachable),
        (segment_v6.clone(), v6([2, 0, 0, 0, 0, 0, 5, 0]), IcmpKind::TooBig { mtu: 1280 }),
    ] {
        let tap = raw(&[segment, error]);
        let [(sent, payload), (quoted, bytes)] = &tap.seen[..] else { panic!("{kind}") };
        let error = icmp_error(quoted, bytes).unwrap();
        assert_eq!(
            (error.kind, error.seq, quoted.connection_key()),
            (kind, Seq(HELLO.seq), sent.connection_key())
        );
        assert!(
            error.from == std::net::IpAddr::from(ROUTER)
                || error.from == std::net::IpAddr::from([0x20u8; 16])
        );
        assert_eq!(icmp_error(sent, payload), None);
    }
    let (echo, redirect) = (v4([8, 0, 0, 0, 0, 0, 0, 0]), v4([5, 1, 0, 0, 0, 0, 0, 0]));
    assert_eq!(raw(&[echo, redirect]).seen.len(), 0);
}

const A: u8 = 1;
const AAAA: u8 = 28;

/// A question, or with a response code and a count of records its answer.
fn dns(name: &str, kind: u8, answer: Option<(u8, u8)>) -> Vec<u8> {
    let (code, records) = answer.unwrap_or_default();
    let flags = if answer.is_some() { 0x81 } else { 0x01 };
    let labels =
        name.split('.').flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat());
    let header = [0, 7, flags, code, 0, 1, 0, records, 0, 0, 0, 0];
    let message: Vec<u8> = header.into_iter().chain(labels).chain([0, 0, kind, 0, 1]).collect();
    let (ends, ports) = if answer.is_some() {
        ([ROUTER, CLIENT], [53, 40_000])
    } else {
        ([CLIENT, ROUTER], [40_000, 53])
    };
    let udp = [ports[0], ports[1], 8 + message.len() as u16, 0].map(u16::to_be_bytes).concat();
    ipv4(ends, 0, 0, 17, &[udp, message].concat())
}

fn failed(frames: &[Vec<u8>]) -> Vec<FailedLookup> {
    Tap { step: Elapsed::seconds(1), ..Tap::new() }
        .see(RAW, frames)
        .dissector
        .finish()
        .failed_lookups
}

#[test]
fn failed_lookups_are_kept_and_those_that_gave_an_address_are_not() {
    use LookupFailure::*;
    let (ask, answer) = (dns("mq.example", A, None), |kind, code, records| {
        dns("MQ.example", kind, Some((code, records)))
    });
    let outage = [vec![answer(A, 0, 1)], vec![ask.clone(); 8]].concat();
    for (frames, expected) in [
        (vec![answer(A, 3, 0)], Some(NoSuchName)),
        (vec![answer(A, 2, 0)], Some(ServerFailure)),
        (vec![answer(A, 5, 0), ask.clone()], Some(Refused)),
        (vec![answer(A, 0, 0)], Some(NoAddress)),
        (vec![ask.clone()], Some(NoAnswer)),
        (outage, Some(NoAnswer)),
        (vec![], None),
        (vec![answer(A, 0, 1), answer(AAAA, 0, 0)], None),
        (vec![answer(AAAA, 0, 0), answer(A, 0, 1)], None),
        (vec![answer(A, 2, 0), ask.clone(), answer(A, 0, 1)], None),
    ] {
        let found = failed(&[vec![ask.clone()], frames].concat());
        assert_eq!(found.iter().map(|it| it.failure).collect::<Vec<_>>(), Vec::from_iter(expected));
    }
}

#[test]
fn a_failed_lookup_outlasts_many_that_succeed() {
    let others = (0..3 * LOOKUPS).map(|number| dns(&format!("{number}.example"), A, Some((0, 1))));
    let frames: Vec<_> = [dns("mq.example", A, Some((3, 0)))].into_iter().chain(others).collect();
    assert_eq!(
        failed(&frames).iter().map(ToString::to_string).collect::<Vec<_>>(),
        [
            "192.0.2.20 asked 203.0.113.1 for mq.example, and there is no such name (NXDOMAIN), frame 1"
        ]
    );
}

#[test]
fn mqtt_sn_and_quic_are_named_and_other_udp_is_not() {
    let connect = b"\x0a\x04\x04\x01\x00\x3cpump";
    let initial = [&[0xc3, 0, 0, 0, 1, 8][..], &[7; 8], &[0; 1200]].concat();
    let mut frames = vec![
        udp(443, &[&initial]),
        udp(443, &[&[0x41; 40]]),
        udp(1884, &[&[2, 0x16]]),
        udp(7000, &[connect]),
    ];
    let mut random = fastrand::Rng::with_seed(1);
    frames.extend((0..20_000).map(|_| {
        let mut payload: Vec<u8> = (0..random.u8(2..60)).map(|_| random.u8(..)).collect();
        payload[0] = if random.bool() { payload.len() as u8 } else { payload[0] };
        udp(random.u16(20_000..30_000), &[&payload])
    }));
    let unread = raw(&frames).dissector.finish().unread;
    assert_eq!(
        unread.iter().map(|it| (it.protocol, it.port, it.frames)).collect::<Vec<_>>(),
        [
            (UdpProtocol::Quic, 443, 2),
            (UdpProtocol::MqttSn, 1884, 1),
            (UdpProtocol::MqttSn, 7000, 1)
        ]
    );
}
