//! Any bytes as a run of frames, so that fragments, copies and tunnels meet each other.
//!
//! Each frame follows six bytes: its link type, its length, the bytes cut off, and a step in time.
#![no_main]

mod pace;

use mqttscope::stages::model::{Elapsed, Time};
use mqttscope::stages::net::{Dissector, Frame, icmp_error};

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let (mut dissector, mut input, mut time, mut number) =
        (Dissector::default(), input, Time(0), 0);
    while let Some((&[k0, k1, l0, l1, cut, step], rest)) = input.split_first_chunk() {
        let bytes;
        (bytes, input) = rest.split_at(rest.len().min(u16::from_le_bytes([l0, l1]).into()));
        (time, number) = (time + Elapsed(i64::from(step.cast_signed()).pow(5) * 2), number + 1);
        let (link, wire_len) = (
            u16::from_le_bytes([k0, k1]),
            (bytes.len() as u32).saturating_add(u32::from(cut).pow(4)),
        );
        dissector.dissect(
            &Frame { number, time, link, interface: 0, wire_len, bytes },
            |headers, payload| {
                if icmp_error(headers, payload).is_some() {
                    return;
                }
                let segment = headers.segment(payload);
                assert!(segment.payload.len() <= segment.payload_len as usize);
                assert!(segment.payload_len < segment.ip_len);
            },
        );
    }
    assert_eq!(dissector.finish().frames(), number);
    0
}
