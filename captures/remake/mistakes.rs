//! A client with bugs, for a real broker to react to.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use crate::support::{Encode, PINGREQ, V5, V311, Version, string};

const TOPIC: &str = "plant/boiler/state";
const STATE: &str = r#"{"temp":71.5,"bar":1.8}"#;

/// Each session's client id is the rule that its mistake should get.
pub fn make_all(broker: SocketAddr) -> io::Result<()> {
    for (rule, version, writes) in mistakes() {
        let opening =
            [version.connect(rule).bytes(), version.publish("plant/hello", "starting").bytes()];
        let ending =
            [version.publish("plant/goodbye", "stopping").bytes(), version.disconnect().bytes()];
        session(broker, &[&opening[..], &writes, &ending].concat())?;
    }

    let publish = V311.publish(TOPIC, STATE).bytes();
    session(
        broker,
        &[
            V311.connect("unfinished-packet").keep_alive(5).bytes(),
            publish[..publish.len() - 9].into(),
        ],
    )?;
    session(broker, &[hex::encode_upper(V311.connect("wrong-protocol").bytes()).into()])
}

pub fn wrong_flags(broker: SocketAddr) -> io::Result<()> {
    session(broker, &[V311.connect("pump-7").bytes(), subscribe_with_wrong_flags()])
}

/// Prints what a device's console would show of a session that stalls over a miscounted length.
pub fn serial_log(broker: SocketAddr) -> io::Result<()> {
    let (mut socket, boot) = (TcpStream::connect(broker)?, Instant::now());
    let log = |text: &str| println!("[{:7.3}] {text}", boot.elapsed().as_secs_f64());
    let dump = |bytes: &[u8]| bytes.iter().map(|byte| format!(" {byte:02X}")).collect::<String>();
    socket.set_read_timeout(Some(Duration::from_secs(2)))?;
    log("modem: socket open");
    let publish = |text| in_characters("oven/state", text);
    for bytes in [V311.connect("oven").bytes(), publish("idle"), publish("180 °C"), PINGREQ.into()]
    {
        socket.write_all(&bytes)?;
        log(&format!("TX:{}", dump(&bytes)));
        let mut answer = [0; 64];
        match socket.read(&mut answer) {
            Ok(0) => log("modem: socket closed by peer"),
            Ok(count) => log(&format!("RX:{}", dump(&answer[..count]))),
            Err(_) if bytes == PINGREQ => log("mqtt: no answer from the broker"),
            Err(_) => {}
        }
    }
    Ok(())
}

/// A PUBLISH whose Remaining Length counts the payload's characters.
fn in_characters(topic: &str, payload: &str) -> Vec<u8> {
    let mut bytes = V311.publish(topic, payload).bytes();
    bytes[1] -= (payload.len() - payload.chars().count()) as u8;
    bytes
}

fn subscribe_with_wrong_flags() -> Vec<u8> {
    V311.subscribe(1, &[("pump/7/set", 1)]).first_byte(0x80).bytes()
}

/// The mistakes after which a client carries on, each as its writes.
fn mistakes() -> [(&'static str, Version, Vec<Vec<u8>>); 13] {
    let good = V311.publish(TOPIC, STATE).bytes();
    let changed = |change: fn(&mut [u8])| {
        let mut bytes = good.clone();
        change(&mut bytes);
        vec![bytes]
    };
    let long_body = string(TOPIC).and(format!(r#"{{"history":[{}71.5]}}"#, "71.5,".repeat(28)));
    let accented = r#"{"temp":"71.5 °C","room":"Küche"}"#;
    let thrice = |packet: &dyn Fn(u16) -> Vec<u8>| (1..=3).map(packet).collect();
    [
        ("remaining-length-encoding", V311, vec![[0x30, long_body.len() as u8].and(&long_body)]),
        ("remaining-length-includes-header", V311, changed(|bytes| bytes[1] += 2)),
        ("remaining-length-mismatch", V311, changed(|bytes| bytes[1] -= 1)),
        ("length-in-characters", V311, vec![in_characters(TOPIC, accented)]),
        ("string-length-mismatch", V311, changed(|bytes| bytes.swap(2, 3))),
        (
            "missing-packet-id",
            V311,
            thrice(&|_| V311.publish(TOPIC, STATE).first_byte(0x32).bytes()),
        ),
        ("packet-id-on-qos0", V311, thrice(&|id| V311.publish(TOPIC, STATE).qos(0, id).bytes())),
        ("reserved-flags", V311, vec![subscribe_with_wrong_flags()]),
        ("missing-property-length", V5, vec![good.clone()]),
        ("unexpected-property-length", V311, thrice(&|_| V5.publish(TOPIC, STATE).bytes())),
        ("short-write", V311, vec![good[..good.len() - 9].into(), good.clone()]),
        ("interleaved-write", V311, vec![good[..1].into(), PINGREQ.into(), good[1..].into()]),
        ("stray-bytes", V311, vec![good.and("\r\n")]),
    ]
}

/// Sends each write in a segment of its own, until the broker hangs up. Then waits for it to.
fn session(broker: SocketAddr, writes: &[Vec<u8>]) -> io::Result<()> {
    let mut socket = TcpStream::connect(broker)?;
    socket.set_nodelay(true)?;
    for bytes in writes {
        socket.write_all(bytes)?;
        if hangs_up_within(&mut socket, Duration::from_millis(100))? {
            return Ok(());
        }
    }
    hangs_up_within(&mut socket, Duration::from_secs(20)).map(drop)
}

fn hangs_up_within(socket: &mut TcpStream, time: Duration) -> io::Result<bool> {
    socket.set_read_timeout(Some(time))?;
    Ok(!socket.read_to_end(&mut Vec::new()).is_err_and(|why| why.kind() == ErrorKind::WouldBlock))
}
