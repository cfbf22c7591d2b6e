//! The other tests are only as good as the captures that they are given.

use etherparse::{NetSlice, SlicedPacket, TransportSlice};

use crate::support::*;

#[test]
fn builders_write_known_bytes() {
    let connect = "10 15 00 04 4D 51 54 54 04 02 00 3C 00 09 64 65 6D 6F 2D 61 31 62 32";
    assert_eq!(V311.connect("demo-a1b2").bytes(), hex(connect));
    assert_eq!(V311.connack(0).and(V311.disconnect()), hex("20 02 00 00 E0 00"));
    let publish = V5.publish("a", "x").qos(1, 7).retain().with(property::topic_alias(2));
    assert_eq!(publish.bytes(), hex("33 0A 00 01 61 00 07 03 23 00 02 78"));
    assert_eq!(varint(321), hex("C1 02"));
}

#[test]
fn a_long_write_is_cut_pushed_and_acknowledged() {
    let capture = Capture::new();
    capture.connect().client(vec![7; MSS + 1]);
    let [syn, _, _, full, rest, ack] = &capture.frames().0[..] else {
        panic!("expected six frames")
    };
    assert_eq!(
        (full.seq, full.payload.len(), full.flags),
        (syn.seq.wrapping_add(1), MSS, flag::ACK)
    );
    assert_eq!((rest.payload.len(), rest.flags), (1, flag::ACK | flag::PSH));
    assert_eq!(ack.ack, rest.seq.wrapping_add(1));
}

#[test]
fn frames_carry_true_checksums() {
    let capture = Capture::new();
    capture.connect().client("odd").close(Server);
    for bytes in capture.frames().0.iter().map(Frame::ethernet) {
        let frame = SlicedPacket::from_ethernet(&bytes).unwrap();
        let (Some(NetSlice::Ipv4(ip)), Some(TransportSlice::Tcp(tcp))) =
            (frame.net, frame.transport)
        else {
            panic!("not TCP over IPv4")
        };
        let ip = ip.header().to_header();
        assert_eq!(ip.header_checksum, ip.calc_header_checksum());
        assert_eq!(Ok(tcp.checksum()), tcp.calc_checksum_ipv4(ip.source, ip.destination));
    }
}
