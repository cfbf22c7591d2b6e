//! Small random changes to bytes.

use fastrand::Rng;

use super::{bytes, pick};

/// Bytes at the edges of lengths, flags, UTF-8 and topic syntax.
const TELLING: &[u8] = b"\x00\x01\x02\x03\x7f\x80\xc0\xed\xff+#/$";

pub fn mutate(random: &mut Rng, target: &mut Vec<u8>) {
    if target.is_empty() {
        return target.extend(bytes(random, 1..4));
    }
    let at = random.usize(..target.len());
    let run = at..target.len().min(at + random.usize(1..6));
    match random.u8(..10) {
        0..=1 => target[at] ^= 1 << random.u8(..8),
        2..=4 => target[at] = pick(random, TELLING),
        5 => target[at] = random.u8(..),
        6 => drop(target.drain(run)),
        7 => drop(target.splice(at..at, target[run].to_vec())),
        8 => target.truncate(at),
        _ => target.extend(bytes(random, 1..4)),
    }
}
