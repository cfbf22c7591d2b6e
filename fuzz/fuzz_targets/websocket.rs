//! Any bytes as a WebSocket: raw, as an upgrade, or in frames, compressed or not.
#![no_main]

mod pace;
mod peers;

use model::{BySide, Side};
use mqttscope::stages::{model, transport};
use peers::kit::{CONNECT, DEFLATE, Deflater, MQTT_SUBPROTOCOL, frame, upgrade};

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let Some((&setup, steps)) = input.split_first() else { return 0 };
    let mut wire = peers::wire(setup);
    wire.context.show_secrets(setup & 0x20 != 0);
    if let Some(headers) = ["", MQTT_SUBPROTOCOL, DEFLATE].get(usize::from(setup >> 6)) {
        for side in Side::BOTH {
            wire.send(side, &upgrade(side, headers));
        }
    }
    let mut deflaters = BySide::<Option<Deflater>>::default();
    peers::run(wire, steps, |action, side, argument, bytes| match action {
        0 => bytes.to_vec(),
        1 => upgrade(side, &String::from_utf8_lossy(bytes)),
        2 => [b"GET ", bytes, b" HTTP/1.1\r\nUpgrade: websocket\r\nCookie: ", bytes, b"\r\n\r\n"]
            .concat(),
        3 => [b"PROXY TCP4 ", bytes, b"\r\n"].concat(),
        4 => frame(side, 0x82, CONNECT),
        5 => frame(
            side,
            0xc2,
            &deflaters[side].get_or_insert_default().message(&bytes.repeat(argument.into())),
        ),
        _ => frame(side, argument, bytes),
    })
}
