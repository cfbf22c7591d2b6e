//! Whole frames through the dissector.

mod beside_tcp;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::samples::*;
use super::*;
use crate::limits::net::{IDLE_TUNNELLED_CONNECTIONS, PARTIAL_DATAGRAMS};
use crate::model::Elapsed;

const ETHERNET: u16 = 1;
const RAW: u16 = 101;
const MORE_FRAGMENTS: u16 = 0x2000;

/// Feeds a dissector frames, `step` apart and cut to `snaplen`.
struct Tap {
    dissector: Dissector,
    now: Time,
    step: Elapsed,
    snaplen: usize,
    /// Each segment, and its payload.
    seen: Vec<(Headers, Vec<u8>)>,
}

impl Tap {
    fn new() -> Self {
        Self {
            dissector: Dissector::default(),
            now: Time(0),
            step: Elapsed(1000),
            snaplen: usize::MAX,
            seen: vec![],
        }
    }

    fn see(mut self, link: u16, frames: &[Vec<u8>]) -> Self {
        for whole in frames {
            self.now = self.now + self.step;
            let (wire_len, bytes) = (whole.len() as u32, &whole[..whole.len().min(self.snaplen)]);
            let frame = Frame { number: 1, time: self.now, link, interface: 0, wire_len, bytes };
            self.dissector
                .dissect(&frame, |headers, payload| self.seen.push((*headers, payload.to_vec())));
        }
        self
    }

    /// Each segment's captured payload, payload length and IP length.
    fn sizes(&self) -> Vec<(&[u8], u32, u32)> {
        self.seen
            .iter()
            .map(|(headers, payload)| {
                (&payload[..], headers.payload_len, headers.segment(&[]).ip_len)
            })
            .collect()
    }

    fn tunnels(&self) -> Vec<u32> {
        self.seen.iter().map(|(headers, _)| headers.tunnel()).collect()
    }

    fn census(self) -> String {
        self.dissector.finish().to_string()
    }
}

fn raw(frames: &[Vec<u8>]) -> Tap {
    Tap::new().see(RAW, frames)
}

fn wifi(subtype: u8, flags: u8, rest: &[&[u8]]) -> Vec<u8> {
    [&[subtype, flags][..], &[0; 22], &rest.concat()].concat()
}

fn snap(datagram: &[u8]) -> Vec<u8> {
    [&[0xaa, 0xaa, 3, 0, 0, 0, 8, 0], datagram].concat()
}

/// The same datagram over every link and tunnel.
fn carriers() -> Vec<(&'static str, u16, Vec<u8>)> {
    let (ip, frame) = (&HELLO.ipv4()[..], &HELLO.ethernet()[..]);
    let join = |parts: &[&[u8]]| parts.concat();
    let radio = [0, 0, 17, 0, 3, 0, 0, 0, 9, 9, 9, 9, 9, 9, 9, 9, 0x20];
    vec![
        ("padded", ETHERNET, join(&[frame, &[0; 9]])),
        ("two VLAN tags", ETHERNET, ethernet(0x88a8, &join(&[&[0, 1, 0x81, 0, 0, 2, 8, 0], ip]))),
        ("SNAP", ETHERNET, ethernet(80, &snap(ip))),
        ("PPPoE", ETHERNET, ethernet(0x8864, &join(&[&[0x11, 0, 0, 1, 0, 0, 0, 0x21], ip]))),
        ("MPLS", ETHERNET, ethernet(0x8847, &join(&[&[0, 1, 0, 9, 0, 2, 1, 9], ip]))),
        ("pseudowire", ETHERNET, ethernet(0x8847, &join(&[&[0, 2, 1, 9, 0, 0, 0, 0], frame]))),
        ("cooked", 113, join(&[&[0; 14], &[8, 0], ip])),
        ("cooked v2", 276, join(&[&[8, 0], &[0; 18], ip])),
        ("null", 0, join(&[&[2, 0, 0, 0], ip])),
        ("loop", 108, join(&[&[0, 0, 0, 2], ip])),
        ("PPP", 9, join(&[&[0xff, 3, 0, 0x21], ip])),
        ("PPP, compressed, with direction", 204, join(&[&[1, 0x21], ip])),
        ("Cisco HDLC", 104, join(&[&[0x0f, 0, 8, 0], ip])),
        ("NFLOG", 239, join(&[&[2, 0, 0, 0, 5, 0, 10, 0, 0, 0, 0, 0, 69, 0, 9, 0], ip])),
        ("NFLOG, big-endian", 239, join(&[&[2, 0, 0, 0, 0, 69, 0, 9], ip])),
        ("PKTAP", 258, join(&[&[40, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0], &[0; 28], frame])),
        ("PPI", 192, join(&[&[0, 0, 8, 0, 105, 0, 0, 0], &wifi(0x08, 0, &[&snap(ip)])])),
        ("802.11, four addresses and HT control", 105, wifi(0x88, 0x83, &[&[0; 12], &snap(ip)])),
        ("radiotap, padded", 127, join(&[&radio, &wifi(0x88, 1, &[&[0; 4], &snap(ip)])])),
        ("Prism", 119, join(&[&[0x44, 0, 0, 0, 144], &[0; 139], &wifi(0x08, 0, &[&snap(ip)])])),
        (
            "AVS",
            163,
            join(&[&[0x80, 0x21, 0x10, 1, 0, 0, 0, 64], &[0; 56], &wifi(0x08, 0, &[&snap(ip)])]),
        ),
        ("pflog", 117, join(&[&[61, 2], &[0; 62], ip])),
        ("L2TP", RAW, udp(1701, &[&[0, 2, 0, 1, 0, 1, 0xff, 3, 0, 0x21], ip])),
        ("L2TP, every field", RAW, udp(1701, &[&[0x4a, 2], &[0; 10], &[0, 1, 9, 0x21], ip])),
        ("IP in IP", RAW, outer(4, &[ip])),
        ("IP in IPv6", RAW, ipv6(4, ip)),
        ("GRE, every field", RAW, outer(47, &[&[0xb0, 0, 0x65, 0x58], &[0; 12], frame])),
        ("PPTP", RAW, outer(47, &[&[0x30, 0x81, 0x88, 0x0b], &[0; 12], &[0x21], ip])),
        ("ERSPAN I", RAW, outer(47, &[&[0, 0, 0x88, 0xbe], frame])),
        ("ERSPAN II", RAW, outer(47, &[&[0x10, 0, 0x88, 0xbe], &[0; 12], frame])),
        ("ERSPAN III", RAW, outer(47, &[&[0, 0, 0x22, 0xeb], &[0; 11], &[1], &[0; 8], frame])),
        ("VXLAN in VXLAN", RAW, vxlan(1, &ethernet(0x0800, &vxlan(2, frame)))),
        ("VXLAN-GPE", RAW, udp(4790, &[&[0x0c, 0, 0, 1, 0, 0, 1, 0], ip])),
        ("Geneve", RAW, udp(6081, &[&[2, 0, 0x65, 0x58, 0, 0, 1, 0], &[7; 8], frame])),
        (
            "GTP-U",
            RAW,
            udp(2152, &[&[0x34, 0xff, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0x85, 1, 0, 9, 0], ip]),
        ),
        ("TZSP", RAW, udp(31_337, &[&[1, 0, 0, 1, 0, 10, 1, 1, 1], frame])),
        ("MPLS in UDP", RAW, udp(6635, &[&[0, 2, 1, 9], ip])),
    ]
}

#[test]
fn every_link_and_tunnel_gives_the_innermost_segment() {
    for (name, link, frame) in carriers() {
        let tap = Tap::new().see(link, &[frame]);
        assert_eq!(tap.sizes(), [(HELLO.payload, 13, 65)], "{name}");
        assert_eq!(tap.seen[0].0.addresses().1.to_string(), "192.0.2.1:1883", "{name}");
    }
}

#[test]
fn an_aggregate_gives_all_of_its_segments() {
    let subframe = |tcp: Tcp| [&[0; 13][..], &[73], &snap(&tcp.ipv4()), &[0]].concat();
    let frame =
        wifi(0x88, 0, &[&[0x80, 0], &subframe(HELLO), &subframe(Tcp { seq: 113, ..HELLO })]);
    assert_eq!(Tap::new().see(105, &[frame]).sizes(), [(HELLO.payload, 13, 65); 2]);
}

#[test]
fn ipv6_extension_headers_are_skipped() {
    let options_then_whole_fragment =
        [[44, 0, 1, 4, 0, 0, 0, 0], [6, 0, 0, 0, 0, 0, 0, 1]].concat();
    let frame = ipv6(0, &[options_then_whole_fragment, HELLO.segment()].concat());
    assert_eq!(raw(&[frame]).sizes(), [(HELLO.payload, 13, 101)]);
}

#[test]
fn cut_and_offloaded_frames_keep_their_true_lengths() {
    let mut offloaded = HELLO.ipv4();
    offloaded[2..4].fill(0);
    for frame in [HELLO.ipv4(), offloaded] {
        for (snaplen, captured) in [(99, 13), (57, 5), (44, 0), (36, 0)] {
            let tap = Tap { snaplen, ..Tap::new() }.see(RAW, std::slice::from_ref(&frame));
            assert_eq!(tap.sizes(), [(&HELLO.payload[..captured], 13, 65)]);
        }
    }
    let mut jumbo = ipv6(6, &Tcp { payload: &[0; 70_000], ..HELLO }.segment());
    jumbo[4..6].fill(0);
    assert_eq!(raw(&[jumbo]).seen[0].0.payload_len, 70_000);
}

#[test]
fn padding_that_ip_counts_and_pppoe_does_not_is_no_payload() {
    let padded = Tcp { payload: &[0; 6], ..HELLO }.ipv4();
    let frame = ethernet(0x8864, &[&[0x11, 0, 0, 1, 0, 54, 0, 0x21], &padded[..]].concat());
    assert_eq!(Tap::new().see(ETHERNET, &[frame]).sizes(), [(&[][..], 0, 52)]);
}

fn fragments(id: u16) -> [Vec<u8>; 2] {
    let segment = HELLO.segment();
    let fragment = |place, part| ipv4([CLIENT, SERVER], id, place, 6, part);
    [fragment(MORE_FRAGMENTS, &segment[..40]), fragment(5, &segment[40..])]
}

#[test]
fn fragments_join_in_any_order_and_count_every_header() {
    let [first, last] = fragments(1);
    let mirrored = raw(&[last.clone(), last, first.clone(), first]);
    assert_eq!(mirrored.sizes(), [(HELLO.payload, 13, 85)]);
    assert_eq!(mirrored.census(), "4 frames: 1 TCP (port 1883), 2 seen twice, 1 fragmented IP");

    let segment = HELLO.segment();
    let v6 = [(1, &segment[..40]), (40, &segment[40..])];
    let v6 = v6.map(|(place, part)| ipv6(44, &[&[6, 0, 0, place, 0, 0, 0, 9], part].concat()));
    assert_eq!(raw(&v6).sizes(), [(HELLO.payload, 13, 141)]);
}

#[test]
fn cut_fragments_give_a_cut_segment() {
    let tap = Tap { snaplen: 55, ..Tap::new() }.see(RAW, &fragments(1));
    assert_eq!(tap.sizes(), [(&HELLO.payload[..3], 13, 85)]);
}

#[test]
fn fragments_wait_neither_for_ever_nor_without_limit() {
    let late = Tap { step: Elapsed::seconds(31), ..Tap::new() }.see(RAW, &fragments(1));
    assert_eq!(late.census(), "2 frames: 2 fragmented IP; 2 fragments never completed");

    let (firsts, lasts): (Vec<_>, Vec<_>) =
        (0..=PARTIAL_DATAGRAMS as u16).map(|id| fragments(id).into()).unzip();
    let crowded = raw(&firsts).see(RAW, &lasts[1..]);
    assert_eq!(
        (crowded.seen.len(), crowded.dissector.finish().dropped_fragments),
        (PARTIAL_DATAGRAMS, 1)
    );
}

#[test]
fn a_copy_is_dropped_and_a_retransmission_is_not() {
    let copies = [HELLO.ipv4(), HELLO.ipv4(), HELLO.ipv4()];
    assert_eq!(raw(&copies).seen.len(), 1);
    assert_eq!(Tap { step: Elapsed::millis(200), ..Tap::new() }.see(RAW, &copies).seen.len(), 3);
    assert_eq!(raw(&[HELLO.ipv4(), Tcp { ip_id: 8, ..HELLO }.ipv4()]).seen.len(), 2);
}

#[test]
fn without_an_ip_id_duplicate_acks_are_told_from_copies() {
    let data = |seq| ipv6(6, &Tcp { seq, ..HELLO }.segment());
    let ack = ipv6(6, &Tcp { payload: b"", ..HELLO }.segment());
    let sent = [data(1), data(2), data(3), ack.clone(), ack.clone(), ack, data(1)];
    assert_eq!(raw(&sent).seen.len(), sent.len());

    // Behind a mirror, data that comes again within a moment is taken for a copy.
    for copies in 2..9 {
        let mirrored: Vec<_> = sent.iter().flat_map(|frame| vec![frame.clone(); copies]).collect();
        assert_eq!(raw(&mirrored).seen.len(), sent.len() - 1, "{copies}");
        assert_eq!(raw(&mirrored[5 * copies..]).seen.len(), 2, "{copies}");
    }

    let one_hop_on = |frame: &[u8]| [&frame[..7], &[63], &frame[8..]].concat();
    let routed: Vec<_> = sent.iter().flat_map(|frame| [frame.clone(), one_hop_on(frame)]).collect();
    assert_eq!(raw(&routed).seen.len(), sent.len());
}

#[test]
fn a_doubled_syn_shows_that_its_direction_is_mirrored() {
    let [_, answer, up, down] = conversation(100, 900);
    let data = (0..9).map(|seq| ipv6(6, &Tcp { seq, ..up }.segment()));
    let doubled = |tcp: Tcp| vec![ipv6(6, &tcp.segment()); 2];
    let frames = [doubled(answer), data.collect(), doubled(Tcp { payload: b"", ..down })].concat();
    assert_eq!(raw(&frames).seen.len(), 11);
}

/// SYN, its answer, and data in each direction.
fn conversation(client_seq: u32, server_seq: u32) -> [Tcp<'static>; 4] {
    let up = Tcp { seq: client_seq + 1, ack: server_seq + 1, ..HELLO };
    let down = Tcp { from_client: false, seq: up.ack, ack: up.seq, ..HELLO };
    let syn = Tcp { seq: client_seq, ack: 0, flags: SYN, payload: b"", ..up };
    [syn, Tcp { seq: server_seq, flags: SYN | ACK, payload: b"", ..down }, up, down]
}

#[track_caller]
fn assert_two_connections_take_turns(frames: impl IntoIterator<Item = [Vec<u8>; 2]>) {
    let frames: Vec<_> = frames.into_iter().flatten().collect();
    let tunnels = raw(&frames).tunnels();
    assert_ne!(tunnels[0], tunnels[1]);
    assert_eq!(tunnels, tunnels[..2].repeat(frames.len() / 2));
}

#[test]
fn the_same_addresses_in_two_tunnels_are_two_connections() {
    let alike = conversation(100, 900);
    for part in [&alike[..], &alike[2..]] {
        assert_two_connections_take_turns(
            part.iter().map(|tcp| [1, 2].map(|vni| vxlan(vni, &tcp.ethernet()))),
        );
        assert_two_connections_take_turns(
            part.iter().map(|tcp| [1, 2].map(|key| gre(key, &tcp.ipv4()))),
        );
    }
    let pairs = alike.into_iter().zip(conversation(5000, 7000));
    assert_two_connections_take_turns(
        pairs.clone().map(|(one, other)| [one.ipv4(), gre(1, &other.ipv4())]),
    );
    for tunnel in [gtp, gre] {
        let labelled_by_direction =
            |base, tcp: Tcp| tunnel(base + u8::from(tcp.from_client), &tcp.ipv4());
        let frames = pairs
            .clone()
            .map(|(one, other)| [labelled_by_direction(10, one), labelled_by_direction(20, other)]);
        assert_two_connections_take_turns(frames);
    }
}

#[test]
fn a_connection_keeps_its_number_through_a_handover_or_a_direct_reply() {
    let [syn, answer, up, down] = conversation(100, 900).map(Tcp::ipv4);
    assert_eq!(raw(&[gtp(1, &syn), gtp(2, &answer), gtp(3, &up), gtp(4, &down)]).tunnels(), [1; 4]);
    assert_eq!(raw(&[outer(4, &[&syn]), answer, outer(4, &[&up]), down]).tunnels(), [1; 4]);
}

#[test]
fn a_host_that_ends_a_tunnel_shows_each_segment_once() {
    for (is_client, tunnel) in [(true, 0), (false, 1)] {
        let frames = conversation(100, 900).map(|tcp| {
            let (bare, wrapped) = (tcp.ipv4(), vxlan(1, &tcp.ethernet()));
            if tcp.from_client == is_client { [bare, wrapped] } else { [wrapped, bare] }
        });
        assert_eq!(raw(frames.as_flattened()).tunnels(), [tunnel; 4]);
    }
}

#[test]
fn a_forgotten_connection_gets_its_number_back() {
    let [_, _, up, down] = conversation(100, 900).map(Tcp::ipv4);
    let segment = HELLO.segment();
    let other = |host: u32| gtp(9, &ipv4([host.to_be_bytes(), SERVER], 0, 0, 6, &segment));
    let crowd: Vec<_> = (0..=2 * IDLE_TUNNELLED_CONNECTIONS as u32).map(other).collect();
    let slow = Tap { step: Elapsed::seconds(1), ..Tap::new() };
    let tunnels =
        slow.see(RAW, &[gtp(1, &up)]).see(RAW, &crowd).see(RAW, &[gtp(2, &down)]).tunnels();
    assert_eq!(tunnels.first(), tunnels.last());
}

#[test]
fn the_census_names_what_the_frames_were() {
    let nested = (0..30).fold(HELLO.ipv4(), |inner, _| outer(4, &[&inner]));
    let mut to_high_port = Tcp { flags: SYN, ..HELLO }.ipv4();
    to_high_port[22..24].copy_from_slice(&60_000u16.to_be_bytes());
    let tap = raw(&[
        to_high_port,
        HELLO.ipv4(),
        Tcp { seq: 5, ..HELLO }.ipv4(),
        udp(53, &[]),
        udp(4789, &[]),
        nested,
    ])
    .see(105, &[wifi(0x08, 0x41, &[&[7; 40]])])
    .see(147, &[vec![1]]);
    assert_eq!(
        Tap { snaplen: 30, ..tap }.see(RAW, &[HELLO.ipv4()]).census(),
        "9 frames: 3 TCP (ports 1883, 60000), 2 UDP, 1 encrypted 802.11, 1 with cut or damaged headers, \
         1 nested too deeply, 1 of an unsupported link type; 1 cut by the snap length"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn damaged_frames_are_counted_and_their_lengths_agree(
        (_, link, mut frame) in prop::sample::select(carriers()),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 0..4),
        snaplen in 0..200usize,
    ) {
        for (at, byte) in damage {
            *at.get_mut(&mut frame) = byte;
        }
        let tap = Tap { snaplen, ..Tap::new() }.see(link, &[frame]);
        for (payload, payload_len, ip_len) in tap.sizes() {
            prop_assert!(payload.len() as u32 <= payload_len && payload_len + 40 <= ip_len);
        }
        prop_assert_eq!(tap.dissector.finish().frames(), 1);
    }
}
