//! Seeded generators for the property tests. `MQTTSCOPE_TEST_SCALE=100` runs a hundred times as many cases.

pub mod assertions;
mod author;
mod conversation;
mod encoder;
mod mutation;
mod properties;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

pub use conversation::Conversation;
pub use mutation::mutate;

pub fn scale() -> u64 {
    std::env::var("MQTTSCOPE_TEST_SCALE").map_or(1, |scale| scale.parse().expect("a whole number"))
}

/// Runs `case` on `count` generators, each with a fixed seed. Stops at the tenth failure.
pub fn for_each_seed(count: u64, case: impl FnMut(&mut Rng)) {
    for_these_seeds_too(&[], count, case);
}

/// The same, and first with `rare` seeds that reach a case which the first few do not.
pub fn for_these_seeds_too(rare: &[u64], count: u64, mut case: impl FnMut(&mut Rng)) {
    let fails = |&seed: &u64| {
        let failed = catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))).is_err();
        if failed {
            eprintln!("that was seed {seed}");
        }
        failed
    };
    let seeds = rare.iter().copied().chain(0..count * scale());
    let failed: Vec<u64> = seeds.filter(fails).take(10).collect();
    assert!(failed.is_empty(), "failed with the seeds {failed:?}");
}

pub fn pick<T: Clone>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())].clone()
}

pub fn one_in(random: &mut Rng, odds: u32) -> bool {
    random.u32(..odds) == 0
}

pub fn bytes(random: &mut Rng, length: impl std::ops::RangeBounds<usize>) -> Vec<u8> {
    (0..random.usize(length)).map(|_| random.u8(..)).collect()
}
