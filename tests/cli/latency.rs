//! `sessions --latency`: how long answers take.

use crate::support::*;

/// A slow client on two connections, and a fast one.
fn two_clients() -> CaptureFile {
    let capture = Capture::new();
    for (id, delays) in [("near", &[0.002][..]), ("far", &[0.1, 0.3]), ("far", &[0.2])] {
        let mut device = capture.connect();
        device.client(V311.connect(id)).wait(delays[0]).server(V311.connack(0));
        for (number, &delay) in (1..).zip(delays) {
            device.client(V311.publish("t", "1").qos(1, number)).wait(delay);
            device.server(V311.puback(number));
        }
        device.client(V311.disconnect()).close(Client).wait(60.0);
    }
    capture.save()
}

#[test]
fn the_table_puts_the_slowest_client_first() {
    insta::assert_snapshot!(two_clients().text("sessions --latency"));
}

#[test]
fn json_adds_up_a_client_across_its_connections() {
    let rows = two_clients().rows("sessions --latency");
    let acks: Vec<_> = rows.iter().filter(|row| row["exchange"] == "qos1").collect();
    let counts: Vec<_> = acks.iter().map(|row| (row["client"].as_str(), &row["count"])).collect();
    assert_eq!(counts, [(None, &4.into()), (Some("far"), &3.into()), (Some("near"), &1.into())]);
    // Two frames, 0.1 ms apart, come on top of each delay.
    assert_eq!(acks[1]["max_ms"], 300.2);
    let median = acks[1]["median_ms"].as_f64().unwrap();
    assert!((median / 200.2 - 1.0).abs() < 0.05, "{median}");
}

#[test]
fn without_answers_there_are_no_delays() {
    let capture = Capture::new();
    capture.connect().client(V311.connect("pump"));
    let file = capture.save();
    assert_eq!(file.text("sessions --latency"), "No request was seen with its answer.\n");
    assert!(file.rows("sessions --latency").is_empty());
}
