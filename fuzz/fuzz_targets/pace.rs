//! Makes a slow input a failure. libFuzzer's own timeout is in seconds, and misses a cliff in a small input.

use std::time::{Duration, Instant};

/// For setting up, and for the search that a stream may do ahead of its bytes, which takes over 100 ms here.
const FIXED: Duration = Duration::from_millis(300);
/// Instrumented code is several times slower than the product.
const PER_BYTE: Duration = Duration::from_micros(10);
/// A busy machine can hold up one run.
const ATTEMPTS: usize = 3;

/// `target` returns how many bytes it made of the input, beyond the input's own.
pub fn run(input: &[u8], target: fn(&[u8]) -> usize) {
    let is_quick = |_| {
        let start = Instant::now();
        let bytes = input.len() + target(input);
        start.elapsed() <= FIXED + PER_BYTE * bytes.try_into().unwrap_or(u32::MAX)
    };
    assert!((0..ATTEMPTS).any(is_quick), "the input is slow for its size");
}
