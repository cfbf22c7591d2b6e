//! Tests on short runs of bytes.

/// Whether every byte passes `test`. On a topic, a plain loop spends most of its time on the last few bytes.
#[inline(always)]
pub fn all_bytes(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> bool {
    #[inline(always)]
    fn all<const N: usize>(block: &[u8; N], test: impl Fn(u8) -> bool) -> bool {
        block.iter().fold(true, |all, &byte| all & test(byte))
    }
    match (bytes.last_chunk::<16>(), bytes.first_chunk::<8>().zip(bytes.last_chunk::<8>())) {
        (Some(last), _) => {
            all(last, test) && bytes.as_chunks::<16>().0.iter().all(|block| all(block, test))
        }
        (_, Some((first, last))) => all(first, test) & all(last, test),
        _ => bytes.iter().all(|&byte| test(byte)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_odd_byte_is_found_at_any_place() {
        for len in 0..50 {
            assert!(all_bytes(&vec![1; len], |byte| byte == 1));
            for at in 0..len {
                let bytes: Vec<_> = (0..len).map(|index| u8::from(index != at)).collect();
                assert!(!all_bytes(&bytes, |byte| byte == 1), "{at} of {len}");
            }
        }
    }
}
