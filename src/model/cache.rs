//! Hints to the processor's cache. With thousands of connections, waiting for memory costs more than decoding.

const LINE: usize = 64;

/// Starts to load all of `value`, which will soon be read.
#[inline(always)]
pub fn prefetch<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value)).step_by(LINE) {
        prefetch_at(start.wrapping_add(offset));
    }
}

/// Starts to load one line. There need be no value there yet.
#[inline(always)]
pub fn prefetch_at<T>(place: *const T) {
    branches::prefetch_read_data::<_, 0>(place);
}
