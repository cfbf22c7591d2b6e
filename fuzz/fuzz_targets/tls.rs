//! Any bytes as TLS: raw, as handshake messages, or sealed with keys that the analyzer has.
#![no_main]

mod pace;
mod peers;

use mqttscope::stages::{model, transport};
use peers::kit::{TlsPeers, client_hello, handshake, hello, key_log, record};

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let Some((&setup, steps)) = input.split_first() else { return 0 };
    let mut wire = peers::wire(setup);
    let random = "01".repeat(32);
    let other_keys = format!(
        "CLIENT_RANDOM {random} {0}\nCLIENT_EARLY_TRAFFIC_SECRET {random} {0}\n",
        "04".repeat(48)
    );
    wire.context.add_key_log(
        (other_keys + &key_log()[usize::from(setup >> 5 & 1) * 3..].concat()).as_bytes(),
    );
    wire.context.add_key_log(steps);
    wire.context.key_log_may_grow(setup & 0x40 != 0);
    let mut tls = if setup & 0x80 == 0 {
        TlsPeers::connect(&mut wire, "")
    } else {
        TlsPeers::before_finished()
    };
    peers::run(wire, steps, |action, side, argument, bytes| match action {
        0 => bytes.to_vec(),
        1 => record(20 + argument % 5, bytes),
        2 if bytes.is_empty() => client_hello("mqtt"),
        2 => hello(1, &[0, 2, 0x13, 1, 1, 0], bytes),
        3 => hello(
            2,
            &[[0, 0x13, 0xc0, 0xcc][bytes.len() % 4], argument, 0],
            &bytes[..bytes.len() / 2 * 2],
        ),
        4 => tls.seal(side, 22, &handshake(argument, bytes)),
        5 => tls.seal(side, argument, bytes),
        6 => tls.key_update(side),
        _ => tls.data(side, bytes),
    })
}
