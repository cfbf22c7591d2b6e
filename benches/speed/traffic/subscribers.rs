//! Traffic in which the broker delivers what was published.

use std::time::Duration;

use super::{LONG_KEEP_ALIVE, packet_id, publish_flow, reading, version_of};
use crate::network::{Link, Network, Transport};
use crate::support::{Client, Encode, Server, V311, Version};

/// Longer than any round trip, so that what was begun has finished.
const SETTLE: Duration = Duration::from_secs(1);

fn subscribe(network: &mut Network, number: usize, filters: &[(&str, u8)]) -> Link {
    let version = version_of(number);
    let mut link =
        network.connect(Transport::Tcp, version, &format!("listener-{number}"), LONG_KEEP_ALIVE);
    let granted: Vec<u8> = filters.iter().map(|&(_, qos)| qos).collect();
    network.exchange(
        &mut link,
        Client,
        vec![version.subscribe(1, filters).bytes(), version.suback(1, &granted).bytes()],
    );
    link
}

/// A gateway publishes 200,000 readings and four subscribers get each, in writes of about fifty segments.
pub fn firehose(network: &mut Network, scale: usize) {
    const PER_WRITE: usize = 1000;
    let mut subscribers: Vec<Link> =
        (0..4).map(|number| subscribe(network, number, &[("plant/#", 0)])).collect();
    let mut gateway = network.connect(Transport::Tcp, V311, "gateway", LONG_KEEP_ALIVE);
    network.wait(SETTLE);
    for write in 0..200 * scale {
        let message = |_| {
            let sensor = network.random.usize(..2000);
            (
                format!("plant/line-{}/sensor-{sensor}", sensor / 100),
                reading(&mut network.random, write),
            )
        };
        let messages: Vec<_> = (0..PER_WRITE).map(message).collect();
        let encode = |version: Version| -> Vec<_> {
            messages
                .iter()
                .map(|(topic, payload)| version.publish(topic, payload).bytes())
                .collect()
        };
        network.batch(&mut gateway, Client, &encode(V311));
        network.wait(Duration::from_millis(1));
        for (number, subscriber) in subscribers.iter_mut().enumerate() {
            network.batch(subscriber, Server, &encode(version_of(number)));
        }
        network.wait(Duration::from_millis(99));
    }
}

/// 10,000 subscribers with three wildcard filters each. Each of 100,000 commands matches one of them.
pub fn wildcards(network: &mut Network, scale: usize) {
    const SUBSCRIBERS: usize = 10_000;
    const CONTROLLERS: usize = 200;
    let spacing = Duration::from_micros(500);
    let listen = |number| {
        network.wait(spacing);
        let filters = [
            format!("site/+/device-{number}/#"),
            format!("+/+/+/config/{number}"),
            "alarm/+/all".into(),
        ];
        subscribe(network, number, &filters.each_ref().map(|filter| (filter.as_str(), 1)))
    };
    let mut subscribers: Vec<(Link, usize)> =
        (0..SUBSCRIBERS).map(listen).map(|link| (link, 0)).collect();
    let connect = |number| {
        network.connect(Transport::Tcp, V311, &format!("controller-{number}"), LONG_KEEP_ALIVE)
    };
    let mut controllers: Vec<Link> = (0..CONTROLLERS).map(connect).collect();
    network.wait(SETTLE);
    for command in 0..100_000 * scale {
        let target = network.random.usize(..SUBSCRIBERS);
        let topic = format!("site/{}/device-{target}/command", target / 100);
        let payload = format!(r#"{{"command":{command},"set":{}}}"#, network.random.u8(..));
        let published = publish_flow(V311, &topic, &payload, 1, packet_id(command / CONTROLLERS));
        network.exchange(&mut controllers[command % CONTROLLERS], Client, published);
        network.wait(spacing);
        let (link, delivered) = &mut subscribers[target];
        network.exchange(
            link,
            Server,
            publish_flow(version_of(target), &topic, &payload, 1, packet_id(*delivered)),
        );
        *delivered += 1;
    }
}
