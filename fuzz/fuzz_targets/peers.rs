//! What the `tls` and `websocket` targets share: a connection, driven by a list of steps.

#[allow(dead_code, reason = "each target uses part of it")]
#[path = "../../src/transport/tests/kit.rs"]
pub mod kit;

use kit::{Seen, Wire};
use mqttscope::stages::model::Side;
use mqttscope::stages::transport::{Port, opening};

/// The low five bits of `setup` choose the port, a late start and the size of segments.
pub fn wire(setup: u8) -> Wire {
    let port = [Port::Mqtt, Port::SecureMqtt, Port::Other, Port::Other][usize::from(setup & 3)];
    let mut wire = Wire::new(port, setup & 4 == 0);
    wire.segment_len = [1448, 1, 7, 100][usize::from(setup >> 3 & 3)];
    wire
}

/// Each step is an action, a side, an argument and some bytes. `wrap` has eight actions of its own,
/// and gives what is then sent, whole or with a hole. Returns how many bytes were sent.
pub fn run(
    mut wire: Wire,
    mut steps: &[u8],
    mut wrap: impl FnMut(u8, Side, u8, &[u8]) -> Vec<u8>,
) -> usize {
    let mut seconds = 0;
    while let Some((&[action, argument, len], rest)) = steps.split_first_chunk() {
        let bytes;
        (bytes, steps) = rest.split_at(rest.len().min(len.into()));
        let side = Side::BOTH[usize::from(action >> 7)];
        let wrapped = wrap(action & 7, side, argument, bytes);
        opening(Port::Other, &wrapped, &wire.context);
        match action >> 3 & 15 {
            0 => _ = wire.lose(side, wrapped.len() + usize::from(argument).pow(2)),
            1 => {
                let (before, rest) =
                    wrapped.split_at(wrapped.len().min(usize::from(argument & 15)));
                let (lost, after) = rest.split_at(rest.len().min(usize::from(argument >> 4) + 1));
                wire.send(side, before).lose(side, lost.len()).send(side, after);
            }
            2 => {
                seconds += i64::from(argument);
                wire.wake(seconds);
            }
            3 => _ = wire.finish(),
            _ => _ = wire.send(side, &wrapped),
        }
    }
    wire.finish();
    assert!(!wire.transport.is_waiting());
    assert!(Side::BOTH.iter().all(|&side| wire.seen.accounted[side] <= wire.sent[side]));
    assert!(!wire.transport.is_foreign() || wire.seen == Seen::default());
    wire.sent.0.iter().sum::<i64>() as usize
}
