//! Hints to the processor's cache. With thousands of connections, waiting for memory costs more than decoding.

const LINE: usize = 64;

/// Starts to load all of `value`, which will soon be read.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of::<T>()).step_by(LINE) {
        branches::prefetch_read_data::<_, 0>(start.wrapping_add(offset));
    }
}
