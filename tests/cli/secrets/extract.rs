//! `extract` copies the chosen sessions' frames, and no secret with them.

use std::collections::BTreeMap;
use std::fs::File;
use std::time::Duration;

use etherparse::{NetSlice, PacketBuilder, SlicedPacket, TransportSlice};
use fastrand::Rng;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketOption;
use pcap_file::pcapng::{Block, PcapNgReader};

use super::PASSWORD;
use super::planted::{jwt, plant, secret};
use crate::random::{for_each_seed, one_in, pick};
use crate::support::*;

const ETHERNET: usize = 14;
const HEADERS: usize = 54;

struct Extracted {
    file: CaptureFile,
    frames: Vec<Vec<u8>>,
    /// Each with the index of its frame.
    comments: Vec<(usize, String)>,
}

fn extract(capture: &CaptureFile, options: &str) -> Extracted {
    let file = CaptureFile::holding(&[]);
    capture.text(&format!("extract {options} -o {}", file.path().display()));
    let (mut frames, mut comments) = (Vec::new(), Vec::new());
    let mut reader = PcapNgReader::new(File::open(file.path()).unwrap()).unwrap();
    while let Some(block) = reader.next_block() {
        let Block::EnhancedPacket(packet) = block.unwrap().0 else { continue };
        for option in &packet.options {
            let EnhancedPacketOption::Common(comment) = option else { continue };
            comments.push((frames.len(), format!("{comment:?}")));
        }
        frames.push(packet.data.to_vec());
    }
    Extracted { file, frames, comments }
}

fn holds(bytes: &[u8], text: &str) -> bool {
    memchr::memmem::find(bytes, text.as_bytes()).is_some()
}

fn assert_checksum_is_right(ethernet: &[u8]) {
    let frame = SlicedPacket::from_ethernet(ethernet).unwrap();
    let (Some(NetSlice::Ipv4(ip)), Some(TransportSlice::Tcp(tcp))) = (frame.net, frame.transport)
    else {
        panic!("not TCP over IPv4")
    };
    let ip = ip.header();
    assert_eq!(Ok(tcp.checksum()), tcp.calc_checksum_ipv4(ip.source(), ip.destination()));
}

fn login(password: &str) -> Connect {
    V311.connect("pump").username("operator").password(password)
}

/// One session, which differs only by its password.
fn session(password: &str) -> Frames {
    let capture = Capture::new();
    let mut pump = capture.connect();
    pump.client(login(password)).server(V311.connack(0));
    pump.client(V311.publish("a", [7; 4000])).client(V311.disconnect()).close(Client);
    capture.frames()
}

fn with_and_without_password(make: impl Fn(Frames) -> Vec<Vec<u8>>) -> [Vec<Vec<u8>>; 2] {
    [PASSWORD, &"*".repeat(PASSWORD.len())].map(|password| make(session(password)))
}

fn ethernet(frames: Frames) -> Vec<Vec<u8>> {
    frames.0.iter().map(Frame::ethernet).collect()
}

fn save(frames: &[Vec<u8>]) -> CaptureFile {
    let mut bytes = Vec::new();
    let mut file = PcapFile::new(&mut bytes);
    for (micros, frame) in (0..).zip(frames) {
        file.write_ethernet(Duration::from_micros(micros), frame, usize::MAX);
    }
    CaptureFile::holding(&bytes)
}

/// The extract must be the very capture of a client whose password is asterisks.
fn assert_overwritten(make: impl Fn(Frames) -> Vec<Vec<u8>>) {
    let [sent, expected] = with_and_without_password(make);
    assert!(extract(&save(&sent), "").frames == expected);
    assert!(extract(&save(&sent), "--show-secrets").frames == sent);
}

#[test]
fn only_the_chosen_sessions_are_written_with_their_times_and_findings() {
    let capture = Capture::new();
    let (mut pump, mut valve) = (capture.connect(), capture.connect());
    pump.client(V311.connect("pump")).server(V311.connack(0));
    valve.client(V311.connect("valve")).server(V311.connack(0));
    pump.wait(1.5).client(V311.subscribe(1, &[("a", 0)]).first_byte(0x80)).close(Server);
    let (address, file) = (pump.address(Client), capture.save());
    let extracted = extract(&file, "--client-id pump");
    let own = capture.frames().keep(|frame| [frame.from, frame.to].contains(&address));
    assert_eq!(extracted.frames, ethernet(own.clone()));
    assert_eq!(extracted.file.packets(), own.save().packets());
    let [(frame, comment)] = &extracted.comments[..] else { panic!("{:?}", extracted.comments) };
    assert!(comment.contains("reserved-flags"), "{comment}");
    assert_eq!(extracted.frames[*frame][HEADERS], 0x80);
    assert_eq!(extract(&file, "--client-id pump --since 1s").frames, extracted.frames[*frame..]);
}

#[test]
fn a_password_is_overwritten_in_every_copy() {
    assert_overwritten(ethernet);
    assert_overwritten(|frames| ethernet(frames.split(4, 35).swap(4, 5).double(4)));
    assert_overwritten(|frames| ethernet(frames.retransmit_part(4, 33..41, 7).retransmit(4, 9)));
    assert_overwritten(|frames| {
        let (client, outside) = (frames.get(1).from, "203.0.113.9:1024".parse().unwrap());
        let translate = |end| if end == client { outside } else { end };
        let legs = frames.0.into_iter().flat_map(|it| {
            [it.clone(), Frame { from: translate(it.from), to: translate(it.to), ..it }]
        });
        ethernet(Frames(legs.collect()))
    });
}

#[test]
fn checksums_around_the_segment_stay_right() {
    assert_overwritten(|frames| {
        let in_vxlan = |inner: Vec<u8>| {
            let outer =
                PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([10, 0, 0, 1], [10, 0, 0, 2], 9);
            let (mut frame, header) = (Vec::new(), [8, 0, 0, 0, 0, 0, 1, 0]);
            outer.udp(50_000, 4789).write(&mut frame, &header.and(inner)).unwrap();
            frame
        };
        ethernet(frames).into_iter().map(in_vxlan).collect()
    });
    assert_overwritten(|frames| {
        let with_check_sequence = |frame: Vec<u8>| {
            let mut crc = flate2::Crc::new();
            crc.update(&frame);
            frame.and(crc.sum().to_le_bytes())
        };
        ethernet(frames).into_iter().map(with_check_sequence).collect()
    });
    assert_overwritten(|frames| {
        let (mut frames, mut error) = (ethernet(frames), Vec::new());
        let router =
            PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([10, 0, 0, 1], [192, 0, 2, 20], 9);
        let quoted = &frames[3][ETHERNET..];
        router.icmpv4_raw(3, 1, [0; 4]).write(&mut error, quoted).unwrap();
        frames.insert(4, error);
        frames
    });
}

/// The frame's datagram in two fragments.
fn fragmented(mut frames: Vec<Vec<u8>>, index: usize) -> Vec<Vec<u8>> {
    let (head, datagram) = frames[index].split_at(ETHERNET + 20);
    let parts = [(&datagram[..24], 0x2000_u16), (&datagram[24..], 3)].map(|(part, place)| {
        let mut frame = head.to_vec().and(part);
        frame[ETHERNET + 2..][..2].copy_from_slice(&(20 + part.len() as u16).to_be_bytes());
        frame[ETHERNET + 6..][..2].copy_from_slice(&place.to_be_bytes());
        frame
    });
    frames.splice(index..=index, parts);
    frames
}

fn assert_refused(capture: &CaptureFile, why: &str) {
    let folder = tempfile::tempdir().unwrap();
    let outcome = capture.run(&format!("extract -o {}", folder.path().join("x.pcapng").display()));
    assert_eq!(outcome.status, Some(2));
    assert!(outcome.stderr.replace('\n', " ").contains(why), "{}", outcome.stderr);
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn fragments_are_copied_unless_they_hold_a_secret() {
    assert_overwritten(|frames| fragmented(ethernet(frames), 7));
    assert_refused(&save(&fragmented(ethernet(session(PASSWORD)), 3)), "IP fragments");
}

fn upgraded(capture: &Capture, target: &str, headers: &str) -> Connection {
    let common = "Upgrade: websocket\r\nSec-WebSocket-Protocol: mqtt\r\n";
    let mut connection = capture.connect();
    connection.client(format!("GET {target} HTTP/1.1\r\n{common}{headers}\r\n").as_bytes());
    connection.server(format!("HTTP/1.1 101 Switching\r\n{common}{headers}\r\n").as_bytes());
    connection
}

fn masked_frame(first_byte: u8, payload: &[u8], key: [u8; 4]) -> Vec<u8> {
    let masked: Vec<_> =
        payload.iter().zip(key.iter().cycle()).map(|(byte, key)| byte ^ key).collect();
    [first_byte, 0x80 | payload.len() as u8].and(key).and(masked)
}

#[test]
fn secrets_are_overwritten_under_the_websocket_mask_and_in_the_upgrade() {
    for_each_seed(6, |random| {
        let (piece, size, key) = (random.usize(1..50), random.usize(1..70), random.u32(..));
        let [sent, expected] = [PASSWORD, &"*".repeat(PASSWORD.len())].map(|password| {
            let (capture, headers) = (Capture::new(), format!("Cookie: {password}\r\n"));
            let mut pump = upgraded(&capture, &format!("/mqtt?token={password}"), &headers);
            let bytes = login(password).and(PINGREQ);
            let frames = (key..).zip(bytes.chunks(piece));
            let frames = frames.flat_map(|(key, it)| masked_frame(0x82, it, key.to_le_bytes()));
            pump.client(Vec::from_iter(frames)).close(Client);
            capture.frames().resplit(size)
        });
        assert!(extract(&sent.save(), "").frames == ethernet(expected));
    });
}

#[test]
fn a_secret_in_a_compressed_message_is_refused() {
    let compressed = |connect: Connect| {
        let (capture, bytes) = (Capture::new(), connect.bytes());
        let len = bytes.len() as u16;
        let stored = [0].and(len.to_le_bytes()).and((!len).to_le_bytes()).and(bytes).and([0]);
        upgraded(&capture, "/mqtt", "Sec-WebSocket-Extensions: permessage-deflate\r\n")
            .client(masked_frame(0xc2, &stored, [1, 2, 3, 4]));
        capture.frames()
    };
    assert_refused(&compressed(login(PASSWORD)).save(), "compressed WebSocket");
    let harmless = compressed(V311.connect("pump"));
    assert_eq!(extract(&harmless.save(), "").frames, ethernet(harmless));
}

#[test]
fn logins_to_proxies_are_overwritten() {
    let [sent, expected] = [PASSWORD, &"*".repeat(PASSWORD.len())].map(|password| {
        let (capture, broker) = (Capture::new(), [192, 0, 2, 1, 0x07, 0x5b]);
        let proxy = "192.0.2.9:1080".parse().unwrap();
        let mut socks = capture.connect_between(device_address(0), proxy);
        socks.client([5, 1, 2]).server([5, 2]);
        socks.client([1, 16].and(password).and([16]).and(password)).server([1, 0]);
        socks
            .client([5, 1, 0, 1].and(broker))
            .server([5, 0, 0, 1].and(broker))
            .client(login(password));
        let request =
            format!("CONNECT broker:1883 HTTP/1.1\r\nProxy-Authorization: {password}\r\n\r\n");
        let mut http = capture.connect_between(device_address(1), proxy);
        http.client(request.as_bytes()).server("HTTP/1.1 200 OK\r\n\r\n").client(login(password));
        capture.frames()
    });
    assert!(extract(&sent.save(), "").frames == ethernet(expected));
}

#[test]
fn tls_keys_go_in_only_on_request_and_only_the_sessions_own() {
    let keys = ["tls13-gcm", "tls12-gcm"]
        .map(|name| std::fs::read_to_string(format!("captures/transports/{name}.keys")).unwrap());
    let log = CaptureFile::holding(keys.concat().as_bytes());
    let (capture, option) = (
        CaptureFile::at("captures/transports/tls12-gcm.pcap"),
        format!("--keylog {}", log.path().display()),
    );
    let bytes = |extracted: &Extracted| std::fs::read(extracted.file.path()).unwrap();
    let (closed, open) =
        (extract(&capture, &option), extract(&capture, &format!("{option} --show-secrets")));
    assert!(closed.frames == open.frames && !holds(&bytes(&closed), "CLIENT_"));
    assert!(!holds(&bytes(&open), "TRAFFIC_SECRET"));
    assert!(closed.file.packets().is_empty());
    assert_eq!(open.file.text("timeline"), capture.text(&format!("timeline {option}")));
}

#[test]
fn a_secret_in_tls_that_only_signs_is_refused() {
    let mut bytes = std::fs::read("captures/transports/tls12-null.pcap").unwrap();
    assert!(!extract(&CaptureFile::holding(&bytes), "").file.packets().is_empty());
    let (payload, token) =
        (memchr::memmem::find(&bytes, b"01234567890123").unwrap(), jwt(PASSWORD));
    bytes[payload..][..token.len()].copy_from_slice(token.as_bytes());
    assert_refused(&CaptureFile::holding(&bytes), "not encrypted");
}

#[test]
fn a_pipe_gives_the_same_file_and_an_input_is_never_written_over() {
    let capture = session(PASSWORD).save();
    let (before, piped) = (std::fs::read(capture.path()).unwrap(), CaptureFile::holding(&[]));
    let mut command = mqttscope(&format!("extract - -o {}", piped.path().display()));
    assert_eq!(Outcome::of(command.stdin(File::open(capture.path()).unwrap())).status, Some(0));
    let from_file = extract(&capture, "").file;
    assert_eq!(std::fs::read(piped.path()).unwrap(), std::fs::read(from_file.path()).unwrap());
    assert_eq!(capture.run(&format!("extract -o {}", capture.path().display())).status, Some(2));
    assert_eq!(std::fs::read(capture.path()).unwrap(), before);
}

fn damaged(random: &mut Rng, mut frames: Frames) -> Frames {
    if random.bool() {
        frames = frames.resplit(random.usize(8..200));
    }
    for _ in 0..random.usize(..40) {
        let frame = pick(random, &frames.with_payload());
        let later = (frame + random.u64(..4)).min(frames.0.len() as u64);
        frames = match random.usize(..4) {
            0 => frames.drop_frame(frame),
            1 => frames.double(frame),
            2 => frames.retransmit(frame, later),
            _ => frames.swap(frame, later),
        };
    }
    frames
}

#[test]
fn no_planted_secret_is_in_the_file() {
    for_each_seed(12, |random| {
        let (capture, secret) = (Capture::new(), secret(random));
        (0..40).for_each(|_| plant(random, &capture, &secret));
        let deep = " ".repeat(random.usize(..9000)) + &jwt(&secret);
        capture.connect().client(V311.connect("large")).client(V311.publish("a", deep));
        let (frames, is_cut) = (damaged(random, capture.frames()), one_in(random, 4));
        let file = if is_cut { frames.snaplen(random.usize(70..200)) } else { frames }.save();
        let extracted = extract(&file, "");
        let mut streams = BTreeMap::<_, Vec<u8>>::new();
        for frame in &extracted.frames {
            let payload = frame.get(HEADERS..).unwrap_or_default();
            streams.entry(&frame[ETHERNET + 12..ETHERNET + 24]).or_default().extend(payload);
            if !is_cut {
                assert_checksum_is_right(frame);
            }
        }
        assert!(streams.values().any(|stream| holds(stream, "pump")));
        let comments = extracted.comments.iter().map(|(_, text)| text.as_bytes());
        for bytes in streams.values().map(Vec::as_slice).chain(comments) {
            let leaks = (0..=secret.len() - 4).any(|at| holds(bytes, &secret[at..at + 4]));
            assert!(!leaks, "{}", bytes.escape_ascii());
        }
    });
}
