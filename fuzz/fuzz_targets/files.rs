//! Any bytes as a capture file, through to segments.
#![no_main]

mod pace;

use mqttscope::stages::pipeline::feed::{Feed, Source, Until};

/// The least that a frame takes in a file once it is decompressed.
const RECORD_HEADER: usize = 16;

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(bytes: &[u8]) -> usize {
    let mut feed = Feed::open(Source::Bytes(bytes.to_vec()), Until::default()).unwrap();
    let mut latest = 1;
    while let Some(batch) = feed.next_batch() {
        batch.key_logs().for_each(drop);
        for segment in
            batch.stored().iter().map(|stored| stored.headers.segment(batch.payload(stored)))
        {
            assert!(segment.frame >= latest);
            latest = segment.frame;
        }
    }
    let summary = feed.finish();
    assert_eq!(summary.frames, summary.census.frames());
    assert!(summary.error.is_none_or(|error| !error.to_string().is_empty()));
    summary.frames as usize * RECORD_HEADER
}
