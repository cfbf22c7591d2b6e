//! Failures of the path, and of TCP's two ends.

use etherparse::icmpv4::DestUnreachableHeader::FilterProhibited;

use crate::lab::{Lab, record, wait};
use crate::relay::{Fate, ROUTER, Transit};
use crate::support::{Client, Server};

/// Long enough for the broker to give up on a keep-alive of 5 s, which Mosquitto checks every few seconds, and then
/// to repeat its FIN.
const UNTIL_GIVEN_UP: f64 = 20.0;

/// A busy device meets a fault.
fn interrupt(lab: &mut Lab, fault: fn(&Transit) -> Fate) {
    let pump = lab.publisher("pump", "-q 1 -k 5");
    lab.publish(pump, 6, 20, 0.5);
    lab.path.fault(fault);
    lab.publish(pump, 4, 20, 0.5);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn link_dies() {
    record(|lab| {
        interrupt(lab, |_| Fate::Drop);
        wait(UNTIL_GIVEN_UP);
    })
    .lead_with(&["link-lost"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn link_dies_toward_the_broker() {
    record(|lab| {
        interrupt(lab, |it| Fate::drop_if(it.from == Client));
        wait(UNTIL_GIVEN_UP);
    })
    .lead_with(&["link-lost"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn link_dies_toward_the_device() {
    record(|lab| {
        interrupt(lab, |it| Fate::drop_if(it.from == Server));
        wait(UNTIL_GIVEN_UP);
    })
    .lead_with(&["link-lost"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn link_is_away_for_a_while() {
    record(|lab| {
        let pump = lab.publisher("pump", "-q 1");
        lab.publish(pump, 4, 20, 0.5);
        lab.path.fault(|_| Fate::Drop);
        lab.publish(pump, 4, 20, 3.0);
        lab.path.fault(|_| Fate::Pass);
        lab.publish(pump, 4, 20, 2.0);
        lab.leave(pump);
    })
    .at(Client)
    .lead_with(&["link-lost"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn firewall_resets() {
    record(|lab| {
        let mut is_first = true;
        let pump = lab.publisher("pump", "-q 1");
        lab.publish(pump, 6, 20, 0.5);
        lab.path.fault(move |it| {
            if it.has_payload && std::mem::take(&mut is_first) {
                Fate::ResetBoth
            } else {
                Fate::Pass
            }
        });
        lab.publish(pump, 6, 20, 0.5);
    })
    .lead_with(&["reset-in-transit"])
    .show("sessions", "1 reset-in-transit");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn nat_forgets() {
    record(|lab| {
        lab.subscriber("valve", "-k 12");
        lab.path.fault(|it| Fate::drop_if(it.idle.as_secs() >= 8));
        wait(12.0 + UNTIL_GIVEN_UP);
    })
    .lead_with(&["idle-drop", "link-lost"])
    .show("check", "NAT or firewall");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn nat_forgets_and_resets() {
    record(|lab| {
        lab.subscriber("valve", "-k 12");
        lab.path.fault(|it| if it.idle.as_secs() >= 8 { Fate::Refuse } else { Fate::Pass });
        wait(19.0);
    })
    .lead_with(&["idle-drop"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn nat_forgets_before_a_command() {
    record(|lab| {
        lab.subscriber("valve", "-k 300");
        let backend = lab.backend(0);
        lab.path.fault(|it| Fate::drop_if(it.idle.as_secs() >= 8));
        wait(12.0);
        lab.publish(backend, 1, 20, 10.0);
    })
    .at(Server)
    .lead_with(&["idle-drop"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn black_hole_toward_the_broker() {
    record(|lab| {
        let pump = lab.publisher("pump", "-q 1 -k 5");
        lab.path.fault(|it| Fate::drop_if(it.from == Client && it.size > 1300));
        lab.publish(pump, 4, 20, 0.5);
        lab.publish(pump, 1, 3500, UNTIL_GIVEN_UP);
    })
    .lead_with(&["mtu-black-hole"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn black_hole_toward_the_device() {
    record(|lab| {
        lab.subscriber("valve", "-k 5 -V 5");
        let backend = lab.backend(0);
        lab.path.fault(|it| Fate::drop_if(it.from == Server && it.size > 1300));
        lab.publish(backend, 4, 20, 0.5);
        lab.publish(backend, 1, 3500, UNTIL_GIVEN_UP);
    })
    .lead_with(&["mtu-black-hole"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn lossy_link() {
    record(|lab| {
        let pump = lab.publisher("pump", "-q 1");
        let mut random = fastrand::Rng::with_seed(1);
        lab.path.fault(move |_| Fate::drop_if(random.u8(..100) < 15));
        lab.publish(pump, 100, 20, 0.25);
    })
    .lead_with(&["packet-loss"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn subscriber_stops_reading() {
    record(|lab| {
        lab.device.set("net.ipv4.tcp_rmem", "4096 8192 8192");
        let (panel, backend) = (lab.subscriber("panel", ""), lab.backend(0));
        lab.signal(panel, "STOP");
        lab.publish(backend, 100, 1000, 0.18);
    })
    .lead_with(&["slow-reader"])
    .show("timeline", "receive window shuts");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn broker_holds_each_second_message() {
    record(|lab| {
        lab.start_broker("set_tcp_nodelay false");
        lab.subscriber("panel", "-q 1");
        // Linux delays its ACKs only while it has answers to send, so each second message asks for one.
        let [first, second] = [0, 1].map(|qos| lab.backend(qos));
        for _ in 0..30 {
            lab.publish(first, 1, 20, 0.01);
            lab.publish(second, 1, 20, 0.3);
        }
    })
    .lead_with(&["nagle-delay"]);
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn firewall_rejects() {
    record(|lab| {
        lab.path.fault(|_| Fate::Icmp(FilterProhibited));
        let pump = lab.start(Client, "mosquitto_pub -t plant/pump -m 1");
        lab.leave(pump);
    })
    .at(Client)
    .lead_with(&["connection-failed"])
    .show("check", &ROUTER.to_string());
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn black_hole_from_the_start() {
    // It takes the certificate in TLS, and the retained message in plain text.
    record(|lab| {
        let line = format!("mosquitto_pub -t plant/plan -r -m {}", "7".repeat(2000));
        let backend = lab.start(Server, &line);
        lab.leave(backend);
        lab.path.fault(|it| Fate::drop_if(it.from == Server && it.size > 800));
        lab.start(Client, "mosquitto_sub -t plant/# -k 5");
        wait(UNTIL_GIVEN_UP);
    })
    .lead_with(&["mtu-black-hole"]);
}
