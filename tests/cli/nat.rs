//! A capture of all interfaces of a router holds each segment before and after NAT.

use std::net::SocketAddr;
use std::time::Duration;

use serde_json::Value;

use crate::support::*;

fn address(text: &str) -> SocketAddr {
    text.parse().unwrap()
}

/// A session with a retransmission in each direction, and a publish of several segments.
fn session(client: SocketAddr, server: SocketAddr) -> Frames {
    let capture = Capture::new();
    let mut c = capture.connect_between(client, server);
    c.client(V311.connect("pump")).server(V311.connack(0));
    c.client(V311.subscribe(1, &[("a", 0)])).server(V311.suback(1, &[0]));
    c.client(V311.publish("a", [7; 4000])).server(V311.publish("a", [7; 4000]));
    c.unanswered(Client, PINGREQ, 1).unanswered(Server, PINGRESP, 1);
    c.client(V311.disconnect()).close(Client);
    capture.frames()
}

/// The frames of one connection on each of `legs`, which are clients and servers from the client's side on.
fn translated(frames: &Frames, legs: &[[SocketAddr; 2]]) -> Frames {
    let copies = frames.0.iter().flat_map(|frame| {
        let is_from_client = frame.from == legs[0][0];
        (0..legs.len()).map(move |hop| {
            let [client, server] = legs[if is_from_client { hop } else { legs.len() - 1 - hop }];
            let (from, to) = if is_from_client { (client, server) } else { (server, client) };
            Frame {
                from,
                to,
                time: frame.time + Duration::from_micros(hop as u64),
                ..frame.clone()
            }
        })
    });
    Frames(copies.collect())
}

fn totals(frames: &Frames) -> Vec<[Value; 3]> {
    let rows = frames.save().rows("bandwidth --by session");
    rows.iter()
        .map(|row| ["packets", "mqtt_bytes", "ip_bytes"].map(|key| row[key].clone()))
        .collect()
}

fn routes() -> Vec<Vec<[SocketAddr; 2]>> {
    let routes: [&[[&str; 2]]; 5] = [
        &[["10.0.0.2:40000", "192.0.2.1:1883"], ["203.0.113.9:1024", "192.0.2.1:1883"]],
        &[["198.51.100.7:40000", "192.0.2.1:1883"], ["198.51.100.7:40000", "172.17.0.2:1883"]],
        &[["172.17.0.3:40000", "192.0.2.1:31883"], ["172.17.0.1:50000", "172.17.0.2:1883"]],
        &[["[fd00::2]:40000", "[2001:db8::1]:1883"], ["[2001:db8::9]:40000", "[fd01::2]:11883"]],
        &[
            ["198.51.100.7:40000", "192.0.2.1:1883"],
            ["198.51.100.7:40000", "10.96.0.5:1883"],
            ["10.244.0.1:61000", "10.244.1.8:1883"],
        ],
    ];
    routes.iter().map(|legs| legs.iter().map(|leg| leg.map(address)).collect()).collect()
}

#[test]
fn all_legs_count_as_one_with_its_retransmissions() {
    for legs in routes() {
        let one = session(legs[0][0], legs[0][1]);
        let all = translated(&one, &legs);
        assert_eq!(totals(&all), totals(&one), "{legs:?}");
        let sessions = all.save().sessions();
        assert_eq!(sessions[0]["session"], 1, "{legs:?}");
        assert_eq!(sessions[0]["client"], legs[0][0].to_string());
    }
}

#[test]
fn a_capture_may_begin_or_lose_a_frame_anywhere() {
    let mut random = fastrand::Rng::with_seed(1);
    for legs in routes() {
        let all = translated(&session(legs[0][0], legs[0][1]), &legs);
        for _ in 0..8 {
            let frame = random.u64(1..=10 * legs.len() as u64);
            let late = all.clone().start_at(frame).save().sessions();
            assert_eq!(late.len(), 1, "{legs:?} from frame {frame}");
            let lossy = totals(&all.clone().drop_frame(frame));
            assert!(
                matches!(&lossy[..], [[packets, ..]] if *packets == 9),
                "{legs:?} less {frame}: {lossy:?}"
            );
        }
    }
}

#[test]
fn the_legs_may_be_cut_into_different_segments() {
    let legs = &routes()[0];
    let one = session(legs[0][0], legs[0][1]);
    let all = translated(&one, legs);
    let forwarded = |frame: &Frame| frame.from == legs[1][0] || frame.to == legs[0][0];
    let cut = all.0.into_iter().flat_map(|frame| match forwarded(&frame) {
        true => Frames(vec![frame]).resplit(600).0,
        false => vec![frame],
    });
    assert_eq!(totals(&Frames(cut.collect())), totals(&one));
}

#[test]
fn a_refused_connection_is_one_too() {
    for legs in routes() {
        let capture = Capture::new();
        capture.without_handshake(legs[0][0], legs[0][1]).syn().reset(Server);
        let sessions = translated(&capture.frames(), &legs).save().sessions();
        assert_eq!(sessions.len(), 1, "{legs:?}");
    }
}

#[test]
fn devices_with_the_same_sequence_numbers_stay_apart() {
    let capture = Capture::new();
    let mut devices =
        [0, 1, 2].map(|number| capture.without_handshake(device_address(number), BROKER));
    devices.iter_mut().for_each(|c| _ = c.start_at(Client, 6509).start_at(Server, 6510).syn());
    for (c, name) in devices.iter_mut().zip(["lamp-1", "lamp-2"]) {
        c.segment(Server, flag::SYN | flag::ACK, &[]).client(V311.connect(name));
    }
    devices[..2].iter_mut().for_each(|c| _ = c.server(V311.connack(0)).client(PINGREQ));
    let mut frames = capture.frames();
    frames.0.iter_mut().for_each(|frame| frame.ip_id = 0);
    let packets: Vec<_> =
        frames.save().sessions().iter().map(|row| row["packets"].clone()).collect();
    assert_eq!(packets, [3, 3, 0]);
}

#[test]
fn a_router_that_only_queues_and_cuts_segments_adds_no_retransmission() {
    const TTL_AT: usize = 22;
    let one = session(device_address(1), BROKER);
    let mut seen = Vec::new();
    for (number, frame) in one.0.iter().enumerate() {
        let frame =
            Frame { time: frame.time + Duration::from_millis(50 * number as u64), ..frame.clone() };
        seen.push((frame.time, frame.ethernet()));
        for part in Frames(vec![frame.clone()]).resplit(600).0 {
            let mut forwarded = part.ethernet();
            forwarded[TTL_AT] -= 1;
            seen.push((
                frame.time + Duration::from_millis(if number < 3 { 1 } else { 20 }),
                forwarded,
            ));
        }
    }
    let mut bytes = Vec::new();
    let mut file = PcapFile::new(&mut bytes);
    seen.iter().for_each(|(time, frame)| file.write_ethernet(*time, frame, usize::MAX));
    assert_eq!(
        CaptureFile::holding(&bytes).rows("bandwidth --by session")[0]["ip_bytes"],
        totals(&one)[0][2]
    );
}
