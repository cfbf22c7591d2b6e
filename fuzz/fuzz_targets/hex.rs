//! Any text as the input of `decode`.
#![no_main]

mod pace;

use mqttscope::stages::mqtt::{hex, pasted};

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let text = String::from_utf8_lossy(input);
    match pasted::parse(&text) {
        Ok(bytes) => assert!(bytes.len() <= text.len()),
        Err(error) => assert!((1..=text.split(['\r', '\n']).count()).contains(&error.line)),
    }
    // Whatever the tool prints as hex, it reads back.
    let bytes = &input[..input.len().min(32)];
    assert_eq!(pasted::parse(&hex(bytes)).as_deref(), Ok(bytes));
    0
}
