//! Traffic that must stay quiet.

use etherparse::icmpv4::DestUnreachableHeader::FragmentationNeeded;

use crate::lab::{record, wait};
use crate::relay::Fate;
use crate::support::Client;

#[test]
#[ignore = "needs root and Mosquitto"]
fn devices_publish_ping_and_leave() {
    record(|lab| {
        lab.start_broker("");
        let panel = lab.subscriber("panel", "-q 1 -k 5 -V 5");
        let pump = lab.publisher("pump", "-q 1 -k 5");
        lab.publish(pump, 12, 20, 0.4);
        lab.publish(pump, 2, 4000, 0.5);
        wait(7.0);
        lab.leave(pump);
        lab.signal(panel, "INT");
    })
    .are_quiet();
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_far_link_loses_one_segment() {
    record(|lab| {
        lab.path.delay(400);
        let pump = lab.publisher("pump", "-q 1");
        let mut count = 0;
        lab.path.fault(move |it| {
            count += u32::from(it.from == Client && it.has_payload);
            Fate::drop_if(it.from == Client && it.has_payload && count == 4)
        });
        lab.publish(pump, 12, 20, 1.0);
        lab.leave(pump);
    })
    .are_quiet();
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_stream_of_small_messages() {
    record(|lab| {
        let pump = lab.publisher("pump", "");
        lab.publish(pump, 300, 20, 0.01);
        lab.leave(pump);
    })
    .are_quiet();
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_window_shuts_for_a_moment() {
    record(|lab| {
        lab.device.set("net.ipv4.tcp_rmem", "4096 8192 8192");
        let (panel, backend) = (lab.subscriber("panel", ""), lab.backend(0));
        lab.signal(panel, "STOP");
        lab.publish(backend, 30, 1000, 0.02);
        lab.signal(panel, "CONT");
        wait(3.0);
        lab.signal(panel, "INT");
    })
    .are_quiet();
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_router_says_that_its_mtu_is_small() {
    record(|lab| {
        let pump = lab.publisher("pump", "-q 1");
        let too_big = || Fate::Icmp(FragmentationNeeded { next_hop_mtu: 1200 });
        lab.path.fault(move |it| if it.size > 1200 { too_big() } else { Fate::Pass });
        lab.publish(pump, 4, 5000, 0.5);
        lab.leave(pump);
    })
    .are_quiet();
}
