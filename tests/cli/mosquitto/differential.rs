//! Mutated client packets go to the real broker. It should hang up exactly where we report an error.
//! Where the two differ the specification decides, and the cases that it decides our way are listed here.

use fastrand::Rng;
use serde_json::Value;

use super::broker::Broker;
use super::excuses::excuse;
use crate::random::{for_each_seed, mutate, one_in, pick};
use crate::support::property::*;
use crate::support::*;

/// One mutated packet, in a session of its own.
pub struct Trial {
    pub version: Version,
    pub packet: Vec<u8>,
    /// The broker's packets after it.
    pub replies: Vec<Vec<u8>>,
    pub hung_up: bool,
    /// Ours, against the client.
    pub findings: Vec<Value>,
}

impl Trial {
    pub fn errors(&self) -> impl Iterator<Item = &Value> {
        self.findings.iter().filter(|finding| finding["severity"] == "error")
    }
}

/// DISCONNECT is absent, because the broker hangs up after a good one too.
fn valid_packet(random: &mut Rng, version: Version, client_id: &str) -> Vec<u8> {
    let connect = version.connect(client_id);
    let full_connect = connect.clone().will("will/t", "gone", 1).username("user").password("word");
    let publish = version.publish("plant/temp", "21.5");
    let subscribe = version.subscribe(9, &[("plant/+/x", 1), ("a/#", 2)]);
    let unsubscribe = version.unsubscribe(9, &["plant/+/x", "a/#"]);
    let mut packets = vec![
        connect.bytes(),
        full_connect.bytes(),
        publish.bytes(),
        publish.clone().qos(1, 9).bytes(),
        publish.clone().qos(2, 9).bytes(),
        subscribe.bytes(),
        unsubscribe.bytes(),
        version.pubrel(9).bytes(),
        PINGREQ.bytes(),
    ];
    if version == V5 {
        let limits = session_expiry(1)
            .and(receive_maximum(3))
            .and(maximum_packet_size(512))
            .and(topic_alias_maximum(2));
        let request =
            response_topic("re/ply").and(correlation_data("id")).and(content_type("text"));
        packets.extend([
            connect
                .with(limits)
                .with(request_problem_information(1))
                .with(request_response_information(0))
                .bytes(),
            full_connect
                .will_with(will_delay(0))
                .will_with(payload_format(1))
                .will_with(&request)
                .bytes(),
            publish.clone().with(request).with(user("k", "v")).bytes(),
            publish
                .qos(1, 9)
                .with(topic_alias(1))
                .with(payload_format(1))
                .with(message_expiry(60))
                .bytes(),
            subscribe.with(subscription_id(5)).with(user("k", "v")).bytes(),
            version.subscribe(9, &[("$share/g/a", 1)]).bytes(),
            unsubscribe.with(user("k", "v")).bytes(),
            version.pubrel(9).reason(0).with(reason_string("ok")).bytes(),
        ]);
    }
    pick(random, &packets)
}

/// Remaining Length stays true, so that the broker always answers rather than waits.
fn mutated(random: &mut Rng, valid: &[u8]) -> Vec<u8> {
    let (mut first_byte, mut body) = (valid[0], valid[2..].to_vec());
    if one_in(random, 8) {
        first_byte ^= 1 << random.u8(..8);
    } else {
        mutate(random, &mut body);
    }
    raw_packet(first_byte, body)
}

/// Plays one session against the broker, and records what each side sent.
fn play(broker: &Broker, capture: &Capture, random: &mut Rng, client_id: &str) -> Trial {
    let version = pick(random, &[V311, V5, V5]);
    let valid = valid_packet(random, version, client_id);
    let packet = mutated(random, &valid);
    let (mut socket, mut wire) = (broker.socket(), capture.connect());
    let mut prelude = Vec::new();
    if valid[0] != 0x10 {
        prelude.push(version.connect(client_id).bytes());
    }
    if valid[0] == 0x62 {
        prelude.push(version.publish("plant/once", "1").qos(2, 9).bytes());
    }
    for request in prelude {
        assert!(socket.send(&request));
        wire.client(request).server(socket.receive().unwrap());
    }

    // The answer to a ping shows that the broker got past the packet. Whether the broker's close overtakes
    // the ping is a race, which recording the ping either way keeps out of the capture.
    socket.send(&packet);
    socket.send(PINGREQ);
    wire.client(&packet).client(PINGREQ);
    let mut pings = if packet[0] >> 4 == PINGREQ[0] >> 4 { 2 } else { 1 };
    let mut replies = Vec::new();
    while pings > 0
        && let Some(reply) = socket.receive()
    {
        pings -= usize::from(reply == PINGRESP);
        wire.server(&reply);
        replies.push(reply);
    }
    let hung_up = pings > 0;
    wire.close(if hung_up { Server } else { Client });
    Trial { version, packet, replies, hung_up, findings: Vec::new() }
}

#[test]
#[ignore = "needs Mosquitto"]
fn we_report_an_error_where_mosquitto_hangs_up() {
    let mut disagreements = Vec::new();
    for_each_seed(4, |random| {
        let (broker, capture) = (Broker::start(), Capture::new());
        let mut trials: Vec<Trial> =
            (0..1000).map(|n| play(&broker, &capture, random, &format!("c{n}"))).collect();
        for finding in
            capture.save().findings().into_iter().filter(|finding| finding["sender"] == "client")
        {
            trials[finding["session"].as_u64().unwrap() as usize - 1].findings.push(finding);
        }
        let hang_ups = trials.iter().filter(|trial| trial.hung_up).count();
        assert!(
            (200..800).contains(&hang_ups),
            "{hang_ups} hang-ups in 1,000: the mutations no longer test both ways"
        );

        for trial in trials.iter().filter(|trial| trial.hung_up != trial.errors().next().is_some())
        {
            if excuse(trial).is_none() {
                let broker = if trial.hung_up { "hung up" } else { "went on" };
                let ours: Vec<_> = trial
                    .findings
                    .iter()
                    .map(|row| format!("{} {}", row["rule"], row["message"]))
                    .collect();
                let (packet, replies) =
                    (hex::encode(&trial.packet), hex::encode(trial.replies.concat()));
                disagreements.push(format!(
                    "{:?} {packet}: Mosquitto said {replies} and {broker}; we said {ours:?}",
                    trial.version
                ));
            }
        }
    });
    assert!(
        disagreements.is_empty(),
        "{} disagreements:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
}
