//! Failures of the broker itself.

use crate::lab::{record, wait};

#[test]
#[ignore = "needs root and Mosquitto"]
fn broker_crashes() {
    record(|lab| {
        for id in ["pump", "fan", "valve", "panel"] {
            lab.subscriber(id, "-k 5");
            wait(0.7);
        }
        wait(8.0);
        lab.kill_broker();
        wait(12.0);
        lab.start_broker("");
        wait(8.0);
    })
    // In TLS, Mosquitto's clients exit when the broker dies, so nothing shows how long it was gone.
    .in_plain_text()
    .lead_with(&["broker-outage"]);
}
