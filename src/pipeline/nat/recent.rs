//! A cache of the latest values, each under two hashes.
//!
//! Every new connection adds to it. A hash map, which must also remove, took 7% of the benchmark's churn.

/// Entries in one bucket of the index.
const WAYS: usize = 4;

/// The latest `N` values, up to 65,536. An older one may be lost sooner, if later hashes fill its bucket.
pub struct Recent<T, const N: usize> {
    ring: Vec<([u64; 2], T)>,
    next: usize,
    /// The top of a hash and a place in the ring, the newest first.
    index: Vec<[(u16, u16); WAYS]>,
}

impl<T, const N: usize> Default for Recent<T, N> {
    fn default() -> Self {
        Self { ring: Vec::new(), next: 0, index: vec![Default::default(); N] }
    }
}

fn tag(hash: u64) -> u16 {
    (hash >> 48) as u16
}

impl<T, const N: usize> Recent<T, N> {
    pub fn insert(&mut self, hashes: [u64; 2], value: T) {
        for &hash in &hashes[usize::from(hashes[0] == hashes[1])..] {
            let bucket = &mut self.index[hash as usize % N];
            bucket.copy_within(..WAYS - 1, 1);
            bucket[0] = (tag(hash), self.next as u16);
        }
        match self.ring.get_mut(self.next) {
            Some(oldest) => *oldest = (hashes, value),
            None => self.ring.push((hashes, value)),
        }
        self.next = (self.next + 1) % N;
    }

    /// The latest value under this hash.
    pub fn get(&self, hash: u64) -> Option<&T> {
        let tagged = self.index[hash as usize % N].iter().filter(|entry| entry.0 == tag(hash));
        let mut candidates = tagged.filter_map(|&(_, place)| self.ring.get(usize::from(place)));
        candidates.find(|(hashes, _)| hashes.contains(&hash)).map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_values_are_found_and_replaced_ones_are_not() {
        let mut random = fastrand::Rng::with_seed(1);
        let hashes: Vec<_> = (0..3000).map(|_| [random.u64(..), random.u64(..)]).collect();
        let mut recent = Recent::<usize, 1024>::default();
        for (number, &pair) in hashes.iter().enumerate() {
            recent.insert(pair, number);
            let near = number.saturating_sub(20);
            assert_eq!(hashes[near].map(|hash| recent.get(hash)), [Some(&near); 2]);
            assert!(number < 1024 || recent.get(hashes[number - 1024][0]).is_none());
        }
    }
}
