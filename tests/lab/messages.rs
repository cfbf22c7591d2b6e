//! Messages that a broker drops without a word. Only plain text shows them.

use crate::lab::{record, wait};

#[test]
#[ignore = "needs root and Mosquitto"]
fn a_subscriber_comes_back_to_no_session() {
    record(|lab| {
        let pump = lab.publisher("pump", "-q 1");
        for missed in [3, 0] {
            let panel = lab.subscriber("panel", "-q 1");
            wait(1.0);
            lab.signal(panel, "INT");
            wait(1.0);
            lab.publish(pump, missed, 20, 0.3);
        }
        lab.leave(pump);
    })
    .in_plain_text()
    .lead_with(&["session-not-kept"])
    .show("check", "missed 3 messages");
}

#[test]
#[ignore = "needs root and Mosquitto"]
fn an_access_rule_drops_a_topic_and_a_will() {
    record(|lab| {
        lab.write("acl", "topic read plant/#\ntopic write plant/pump\n");
        lab.start_broker("acl_file acl");
        let (panel, pump) = (lab.subscriber("panel", "-k 5"), lab.publisher("pump", ""));
        let fan = lab.publisher("fan", "--will-topic plant/state --will-payload off");
        // A message right after SUBACK may have crossed it, and `trace` would not call it missed.
        wait(3.0);
        lab.publish(fan, 5, 20, 0.3);
        lab.publish(pump, 2, 20, 0.3);
        lab.signal(fan, "KILL");
        wait(7.0);
        lab.leave(pump);
        lab.signal(panel, "INT");
    })
    .in_plain_text()
    .show("check", "no message to `plant/fan` reaches")
    .show("trace", "5 missed")
    .show("check", "the will on `plant/state` did not reach");
}
