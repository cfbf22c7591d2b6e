//! How the stories read.

use super::case::Steps;
use super::stories::*;
use crate::support::property::*;
use crate::support::*;

fn bad_day() -> CaptureFile {
    let tap = Capture::new();
    dial(&tap, 2).open(V311, "sleeper").wait(90.0).close(Server);
    dial(&tap, 3)
        .open(V311, "rover")
        .wait(60.0)
        .client(PINGREQ)
        .unanswered(Server, PINGRESP, 5)
        .wait(20.0)
        .reset(Client);
    idlers(&tap, V311, [300.0, 302.0, 301.0], |c| _ = c.send(Client, PINGREQ).reset(Server));
    attempts(&tap, V311, 5, |c, number| _ = c.client(photo(V311, number, 3000)).close(Server));
    dial(&tap, 4).client(V5.connect("guest")).server(V5.connack(0x87)).close(Server);
    tap.without_handshake(device_address(5), BROKER).syn().reset(Server);

    subscribed_once(&tap, V5);
    let (mut lamp, mut panel) = (dial(&tap, 0), dial(&tap, 6));
    lamp.open(V5, "lamp");
    panel.client(V5.connect("panel").with(receive_maximum(1))).server(V5.connack(0));
    panel
        .client(V5.subscribe(1, &[("hall/+", 1), ("admin/#", 1)]))
        .server(V5.suback(1, &[1, 0x87]));
    panel.server(V5.publish("hall/door", "open").qos(1, 1));
    publish(&tap, V5, "hall/light");
    publish(&tap, V5, "/hall/fan");
    lamp.wait(15.0).client(V5.disconnect()).close(Client);
    panel.server(V5.disconnect().reason(0x8b)).close(Server);

    for topic in ["valve/state", ""] {
        let mut valve = dial(&tap, 7);
        valve.client(V5.connect("valve")).server(V5.connack(0).with(topic_alias_maximum(4)));
        valve.client(V5.publish(topic, "shut").with(topic_alias(1)));
        _ = if topic.is_empty() {
            valve.server(V5.disconnect().reason(0x82)).close(Server)
        } else {
            valve.reset(Client)
        };
    }
    rivalry(&tap, V311, &[0, 1, 0], 2.0, |c| _ = c.close(Server));
    tap.save()
}

#[test]
fn check_tells_the_stories() {
    insta::assert_snapshot!(bad_day().text("check"));
}

#[test]
fn sessions_gives_the_verdicts() {
    insta::assert_snapshot!(bad_day().text("sessions"));
}
