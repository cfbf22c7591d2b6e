//! How the timeline reads.

use crate::support::property::*;
use crate::support::*;

fn two_devices() -> CaptureFile {
    let capture = Capture::new();
    let (mut lamp, mut pump) = (capture.connect(), capture.connect());
    lamp.client(V5.connect("lamp").with(session_expiry(300)).username("hall").password("secret"));
    pump.client(V311.connect("pump").will("pump/state", "offline", 1)).server(V311.connack(0));
    lamp.server(V5.connack(0).with(topic_alias_maximum(4))).wait(0.5);
    lamp.client(V5.publish("hall/lamp", "on").qos(1, 1).with(topic_alias(1))).server(V5.puback(1));
    pump.wait(1.0).client(V311.publish("pump/raw", [0, 1, 0xfe, 0xff]).retain());
    lamp.client(V5.publish("", "off").with(topic_alias(1)).with(user("by", "timer")));
    pump.client(V311.subscribe(1, &[("pump/set", 1)]).first_byte(0x80)).close(Server);
    lamp.client(PINGREQ).server(PINGRESP).client(V5.disconnect()).close(Client);
    capture.save()
}

#[test]
fn sessions_are_grouped() {
    let file = two_devices();
    assert_eq!(file.text(""), file.text("timeline"));
    insta::assert_snapshot!(file.text("timeline"));
}

#[test]
fn time_order_interleaves_them() {
    insta::assert_snapshot!(two_devices().text("timeline --order time"));
}

#[test]
fn hex_puts_each_field_beside_its_bytes() {
    insta::assert_snapshot!(two_devices().text("timeline --hex --session 1"));
}
