//! Each saving that `bandwidth` estimates, against what the change saves between real clients and Mosquitto.

use std::io::Write;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use super::broker::Broker;
use super::process::Process;
use crate::support::*;

const MESSAGES: usize = 30;
/// Longer than TCP delays an ACK, as the pauses of a real device are.
const PAUSE: Duration = Duration::from_millis(150);

/// One way to do a job, under a client id.
type Firmware = fn(&Broker, &str);

fn paced(mut step: impl FnMut(usize)) {
    for number in 0..MESSAGES {
        step(number);
        thread::sleep(PAUSE);
    }
}

fn lasting<const QOS: u8>(broker: &Broker, id: &str) {
    let mut command = broker.client_program("mosquitto_pub", &format!("-i {id} -t t -q {QOS} -l"));
    let mut publisher = Process::start(command.stdin(Stdio::piped()));
    let mut lines = publisher.0.stdin.take().unwrap();
    paced(|_| writeln!(lines, "21.5").unwrap());
    drop(lines);
    assert_eq!(publisher.status(), Some(0));
}

fn reconnecting<const QOS: u8>(broker: &Broker, id: &str) {
    let arguments = format!("-i {id} -t t -q {QOS} -m 21.5");
    paced(|_| {
        assert!(broker.client_program("mosquitto_pub", &arguments).status().unwrap().success())
    });
}

/// Ten seconds of keep-alive, with the pauses between its pings cut short.
fn pinging<const KEEP_ALIVE: u16>(broker: &Broker, id: &str) {
    let mut socket = broker.session(V311, id, KEEP_ALIVE);
    paced(|number| {
        if (10 * (number + 1)).is_multiple_of(KEEP_ALIVE.into()) {
            assert!(socket.send(PINGREQ) && socket.receive().is_some());
        }
    });
}

fn naming<const HAS_ALIAS: bool>(broker: &Broker, id: &str) {
    let mut socket = broker.session(V5, id, 0);
    paced(|number| {
        let topic = "plant/building-north/floor-2/room-14/meter-2/active-energy-import";
        let publish = V5.publish(if HAS_ALIAS && number > 0 { "" } else { topic }, "1");
        assert!(socket.send(if HAS_ALIAS {
            publish.with(property::topic_alias(1))
        } else {
            publish
        }));
    });
}

/// The bytes that the advice for `change` promises.
fn estimate(text: &str, change: &str) -> f64 {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    let (_, rest) = text.split_once(&format!("{change} saves about ")).expect(&text);
    1000.0 * rest.split_once(" kB").expect(&text).0.parse::<f64>().unwrap()
}

#[test]
#[ignore = "needs root, tcpdump and Mosquitto"]
fn each_saving_is_within_a_tenth_of_what_the_change_saves() {
    let changes: [(&str, Firmware, Firmware); 7] = [
        ("QoS 1", lasting::<2>, lasting::<1>),
        ("QoS 0", lasting::<1>, lasting::<0>),
        ("staying connected", reconnecting::<0>, lasting::<0>),
        ("staying connected", reconnecting::<1>, lasting::<1>),
        ("staying connected", reconnecting::<2>, lasting::<2>),
        ("in place of 10 s", pinging::<10>, pinging::<300>),
        ("topic aliases", naming::<false>, naming::<true>),
    ];
    let (broker, file) = (&Broker::start(), CaptureFile::holding(&[]));
    let mut command = Command::new("tcpdump");
    command.args(["-i", "lo", "-Z", "root", "--immediate-mode", "-l", "--print", "-A", "-w"]);
    let mut tcpdump =
        Process::start(command.arg(file.path()).arg(format!("tcp port {}", broker.port)));
    let (mut printed, mut remarks) = (tcpdump.stdout(), tcpdump.stderr());
    remarks.wait_for("listening");
    for (number, (_, old, new)) in changes.into_iter().enumerate() {
        old(broker, &format!("old-{number}"));
        new(broker, &format!("new-{number}"));
    }
    broker.session(V311, "last-of-all", 60);
    printed.wait_for("last-of-all");
    tcpdump.signal("INT");
    tcpdump.status();

    for (number, (change, ..)) in changes.into_iter().enumerate() {
        let [old, new] = ["old", "new"].map(|age| format!("bandwidth --client-id {age}-{number}"));
        let spent = |arguments| file.rows(arguments)[0]["ip_bytes"].as_f64().unwrap();
        let (saved, estimate) = (spent(&old) - spent(&new), estimate(&file.text(&old), change));
        println!("{change}: estimated {estimate}, saved {saved}");
        assert!(
            (estimate - saved).abs() <= 0.1 * saved,
            "{change}: estimated {estimate}, saved {saved}"
        );
    }
}
