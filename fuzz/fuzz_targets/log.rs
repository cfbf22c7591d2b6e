//! Any text as a log, and as the input of `decode`.
#![no_main]

mod pace;

use mqttscope::stages::capture::parse_pasted;
use mqttscope::stages::mqtt::hex;
use mqttscope::stages::pipeline::feed::{Feed, Source, Until};

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let lines = input.split(|byte| b"\r\n".contains(byte)).count() as u64;
    match parse_pasted(input) {
        Ok(pasted) => {
            assert!(pasted.counts.used <= pasted.counts.all && pasted.counts.all <= lines)
        }
        Err(error) => assert!((1..=lines).contains(&error.line)),
    }

    // A first line with a packet has the rest read as a log.
    let log = [b"TX: c0 00\n", input].concat();
    let mut feed = Feed::open(Source::Bytes(log), Until::default()).unwrap();
    while let Some(batch) = feed.next_batch() {
        assert!(
            batch
                .stored()
                .iter()
                .all(|it| (1..=lines + 1).contains(&it.headers.segment(&[]).frame))
        );
    }
    feed.finish();

    // Whatever the tool prints as hex, it reads back.
    let payload = &input[..input.len().min(28)];
    let packet = [&[0x30, payload.len() as u8 + 2, 0, 0], payload].concat();
    assert_eq!(parse_pasted(hex(&packet).as_bytes()).unwrap().turns[0].1, packet);
    0
}
