//! Numbers and instants as people read them.

use std::cell::Cell;
use std::io::Write;
use std::net::{IpAddr, SocketAddr, SocketAddrV4};

use ipnet::IpNet;

use crate::model::Time;

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 frame`, `1,200 frames`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `812 B`, `14.5 kB`, `19 MB`: in powers of 1000, as data plans count.
pub fn size(bytes: u64) -> String {
    let mut text = Vec::new();
    push_size(&mut text, bytes);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends a [`size`].
pub fn push_size(out: &mut Vec<u8>, bytes: u64) {
    let (bytes, mut unit) = (u128::from(bytes), 1);
    let mut names = [" B", " kB", " MB", " GB", " TB", " PB", " EB"].as_slice();
    while 2 * bytes >= 1999 * unit {
        (unit, names) = (unit * 1000, &names[1..]);
    }
    match ((20 * bytes + unit) / (2 * unit)) as u64 {
        tenths @ ..1000 if unit > 1 => {
            push_number(out, tenths / 10);
            out.extend([b'.', b'0' + (tenths % 10) as u8]);
        }
        _ => push_number(out, ((2 * bytes + unit) / (2 * unit)) as u64),
    }
    out.extend_from_slice(names[0].as_bytes());
}

/// Appends a number.
#[inline(always)]
pub fn push_number<N: itoa::Integer + TryInto<u64> + Copy>(out: &mut Vec<u8>, number: N) {
    match number.try_into() {
        Ok(number) => push_padded(out, number, 1, b'0'),
        Err(_) => out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

/// Appends a number, filled on the left up to `width`.
///
/// Up to eight digits are made in one word and written at once. `itoa` would need a copy of varying length.
#[inline(always)]
pub fn push_padded(out: &mut Vec<u8>, number: u64, width: usize, fill: u8) {
    const EACH_BYTE: u64 = u64::MAX / 0xff;
    if number >= 100_000_000 || width > 8 {
        return push_long(out, number, width, fill);
    }
    // Each step halves the lanes: two of four digits, four of two, eight of one. The first digit is in the lowest.
    let fours = (number / 10_000) | ((number % 10_000) << 32);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let twos = hundreds | ((fours - 100 * hundreds) << 16);
    let tens = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | ((twos - 10 * tens) << 8);
    let zeros = (digits | 1 << 56).trailing_zeros() as usize / 8;
    let filled = (EACH_BYTE * u64::from(fill ^ b'0')) & ((1 << (8 * zeros)) - 1);
    let (text, left_out) = (digits ^ (EACH_BYTE * u64::from(b'0')) ^ filled, zeros.min(8 - width));
    out.extend_from_slice(&(text >> (8 * left_out)).to_le_bytes());
    out.truncate(out.len() - left_out);
}

#[inline(never)]
fn push_long(out: &mut Vec<u8>, number: u64, width: usize, fill: u8) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(number).as_bytes();
    out.resize(out.len() + width.saturating_sub(digits.len()), fill);
    out.extend_from_slice(digits);
}

/// Appends an instant in RFC 3339, in UTC: to the microsecond, or to the nanosecond where the capture has them.
pub fn push_time(out: &mut Vec<u8>, time: Time) {
    thread_local!(static LAST: Memo<i64> = const { Memo::new() });
    let (second, nanos) =
        (time.0.div_euclid(1_000_000_000), time.0.rem_euclid(1_000_000_000).unsigned_abs());
    LAST.with(|last| {
        last.push(out, second, |out| {
            _ = write!(out, "{}", jiff::Timestamp::from_second(second).unwrap_or_default());
            out.pop();
            out.push(b'.');
        })
    });
    push_padded(out, nanos / 1000, 6, b'0');
    if nanos % 1000 != 0 {
        push_padded(out, nanos % 1000, 3, b'0');
    }
    out.push(b'Z');
}

/// The text of the latest value. Neighbouring rows nearly always share their second, and often their client.
struct Memo<K> {
    key: Cell<Option<K>>,
    text: Cell<[u8; 32]>,
    len: Cell<usize>,
}

impl<K: Copy + PartialEq> Memo<K> {
    const fn new() -> Self {
        Self { key: Cell::new(None), text: Cell::new([0; _]), len: Cell::new(0) }
    }

    /// Appends the text of `key`, which `write` appends and which fits.
    #[inline(always)]
    fn push(&self, out: &mut Vec<u8>, key: K, write: impl FnOnce(&mut Vec<u8>)) {
        let start = out.len();
        if self.key.get() == Some(key) {
            out.extend_from_slice(&self.text.get());
        } else {
            write(out);
            self.key.set(Some(key));
            self.len.set(out.len() - start);
            out.extend_from_slice(&[0; 32]);
            self.text.set(out[start..].first_chunk().copied().unwrap_or_default());
        }
        out.truncate(start + self.len.get());
    }
}

/// A second on the wall clock, in the zone of text.
#[derive(Clone, Copy)]
pub struct WallClock {
    second: i64,
    /// `2025-06-01 12:00:05 UTC`, with room for any zone's name.
    text: [u8; 32],
    len: usize,
}

impl WallClock {
    #[inline]
    pub fn at(time: Time) -> Self {
        thread_local! {
            // Neighbouring lines nearly always share their second.
            static LAST: Cell<Option<WallClock>> = const { Cell::new(None) };
        }
        let second = time.0.div_euclid(1_000_000_000);
        LAST.get().filter(|last| last.second == second).unwrap_or_else(|| {
            let mut text = std::io::Cursor::new([0; 32]);
            _ = write!(text, "{}", time.zoned().strftime("%F %T %Z"));
            let clock = Self { second, len: text.position() as usize, text: text.into_inner() };
            LAST.set(Some(clock));
            clock
        })
    }

    /// `2025-06-01`.
    pub fn date(&self) -> &[u8] {
        &self.text[..10]
    }

    /// `12:00:05`.
    pub fn time_of_day(&self) -> &[u8] {
        &self.text[11..19]
    }

    /// `2025-06-01 12:00:05 UTC`.
    pub fn whole(&self) -> &str {
        str::from_utf8(&self.text[..self.len]).unwrap_or_default()
    }
}

/// Appends `address:port`.
pub fn push_address(out: &mut Vec<u8>, address: SocketAddr) {
    thread_local!(static LAST: Memo<SocketAddrV4> = const { Memo::new() });
    match address {
        SocketAddr::V4(key) => LAST.with(|last| {
            last.push(out, key, |out| {
                push_ip(out, address.ip());
                out.push(b':');
                push_number(out, address.port());
            })
        }),
        SocketAddr::V6(_) => _ = write!(out, "{address}"),
    }
}

/// Appends an address without a port.
pub fn push_ip(out: &mut Vec<u8>, address: IpAddr) {
    // `write!` would cost more than the rest of a session's row.
    let IpAddr::V4(address) = address else {
        _ = write!(out, "{address}");
        return;
    };
    for octet in address.octets() {
        push_number(out, octet);
        out.push(b'.');
    }
    out.pop();
}

/// An address, or a subnet with the length of its prefix.
pub fn place(place: IpNet) -> String {
    if place.prefix_len() == place.max_prefix_len() {
        place.addr().to_string()
    } else {
        place.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_written_as_the_standard_library_writes_them() {
        let mut random = fastrand::Rng::with_seed(1);
        let edges = (0..11).flat_map(|power| [10u64.pow(power) - 1, 10u64.pow(power)]);
        for number in edges.chain((0..20_000).map(|_| random.u64(..) >> random.u32(30..64))) {
            let (width, mut out) = ((number % 12) as usize, Vec::new());
            push_padded(&mut out, number, width, b' ');
            push_padded(&mut out, number, width, b'0');
            push_number(&mut out, -number.cast_signed());
            let expected = format!("{number:width$}{number:0width$}{}", -number.cast_signed());
            assert_eq!(out, expected.as_bytes());
        }
    }

    #[test]
    fn sizes_keep_three_digits() {
        assert_eq!(
            [999, 1000, 14_500, 999_600, 123_456_789].map(size),
            ["999 B", "1.0 kB", "14.5 kB", "1.0 MB", "123 MB"]
        );
        assert_eq!(counted(1_234_567, "frame"), "1,234,567 frames");
    }

    #[test]
    fn instants_keep_the_precision_they_have() {
        let time = |time| {
            let mut text = Vec::new();
            push_time(&mut text, time);
            String::from_utf8(text).unwrap()
        };
        assert_eq!(time(Time(1_700_000_000_000_250_000)), "2023-11-14T22:13:20.000250Z");
        assert_eq!(time(Time(-1)), "1969-12-31T23:59:59.999999999Z");
    }
}
