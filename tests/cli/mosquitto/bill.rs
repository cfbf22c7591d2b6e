//! The bill of real traffic with Mosquitto, and each estimated saving against what the change really saves.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use serde_json::json;

use super::broker::Broker;
use super::process::Process;
use crate::bandwidth::sum;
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

/// Captures the broker's port and another while `work` runs. A last session, `last-of-all`, marks the end.
fn record(broker: &Broker, other_port: u16, work: impl FnOnce()) -> CaptureFile {
    let file = CaptureFile::holding(&[]);
    let mut command = Command::new("tcpdump");
    command.args("-i lo -Z root -B 65536 -s 16384 --immediate-mode -l -n --print -A -w".split(' '));
    command.arg(file.path()).arg(format!("tcp port {} or tcp port {other_port}", broker.port));
    let mut tcpdump = Process::start(&mut command);
    let (mut printed, mut remarks) = (tcpdump.stdout(), tcpdump.stderr());
    remarks.wait_for("listening");
    work();
    broker.session(V311, "last-of-all", 60);
    printed.wait_for("last-of-all");
    tcpdump.signal("INT");
    tcpdump.status();
    file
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
    let broker = &Broker::start();
    let file = record(broker, broker.port, || {
        for (number, (_, old, new)) in changes.into_iter().enumerate() {
            old(broker, &format!("old-{number}"));
            new(broker, &format!("new-{number}"));
        }
    });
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

#[test]
#[ignore = "needs root, tcpdump and Mosquitto"]
fn a_fleet_without_client_ids_is_folded_counted_metered_and_compared() {
    let broker = &Broker::start();
    let [old, new] = [100, 6000].map(|size| {
        record(broker, broker.port, || {
            let mut devices: Vec<_> = (0..10).map(|_| broker.session(V311, "", 60)).collect();
            for (number, device) in devices.iter_mut().enumerate() {
                for (kind, size) in [("temp", 4), ("log", size)] {
                    let publish = V311.publish(format!("site/{number}/{kind}"), vec![b'x'; size]);
                    assert!(device.send(publish.qos(1, 1)) && device.receive().is_some());
                }
            }
        })
    });
    let rows = new.rows("bandwidth --by pattern --meter 5KiB");
    let patterns =
        rows.iter().map(|row| json!([row["key"], row["topics"], row["metered_messages"]]));
    assert_eq!(
        Vec::from_iter(patterns),
        [json!(["site/+/log", 10, 20]), json!(["site/+/temp", 10, 10])]
    );
    assert_eq!(
        new.rows("bandwidth").iter().filter(|row| row["shares_address"] == true).count(),
        10
    );
    let status = |file: &CaptureFile| file.run("bandwidth --budget 5kB/device").status;
    assert_eq!([&old, &new].map(status), [Some(0), Some(1)]);
    let changes = new.rows(&format!("bandwidth --by pattern --against {}", old.path().display()));
    assert!(changes[0]["key"] == "site/+/log" && changes[0]["change"].as_f64() > Some(0.0));
}

#[test]
#[ignore = "needs root, tcpdump and Mosquitto"]
fn both_legs_of_a_proxy_before_mosquitto_are_said_to_count_twice() {
    let (broker, proxy) = (&Broker::start(), TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let front = proxy.local_addr().unwrap();
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        _ = io::copy(&mut from, &mut to);
        _ = to.shutdown(Shutdown::Write);
    };
    let file = record(broker, front.port(), || {
        for _ in 0..3 {
            let arguments = format!("-p {} -t t -m 1 -q 1", front.port());
            let _publisher =
                Process::start(&mut broker.client_program("mosquitto_pub", &arguments));
            let outer = proxy.accept().unwrap().0;
            let inner = TcpStream::connect((Ipv4Addr::LOCALHOST, broker.port)).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| pass(&outer, &inner));
                pass(&inner, &outer);
            });
        }
    });
    let rows = file.rows("bandwidth --by listener");
    assert!(rows.iter().any(|row| row["repeats"] == front.to_string()), "{rows:?}");
    assert_eq!(sum(&rows, "payload_bytes"), 2 * 3);
    assert!(file.text("bandwidth").contains("twice"));
}
