//! What networks and taps do to frames.

use std::net::SocketAddr;
use std::ops::Range;

use super::flag::{FIN, PSH};
use super::{Frame, PcapFile};

/// Finished frames. Methods take frame numbers, from 1, as they stand when the method is called.
#[derive(Clone, Debug)]
pub struct Frames(pub Vec<Frame>);

impl Frames {
    /// The numbers of the frames that carry payload.
    pub fn with_payload(&self) -> Vec<u64> {
        (1..)
            .zip(&self.0)
            .filter(|(_, frame)| !frame.payload.is_empty())
            .map(|(number, _)| number)
            .collect()
    }

    pub fn get(&self, number: u64) -> &Frame {
        &self.0[index(number)]
    }

    /// The tap missed the frame; the receiver did not.
    pub fn drop_frame(mut self, number: u64) -> Self {
        self.0.remove(index(number));
        self
    }

    /// The tap saw the frame twice, as on a mirror port.
    pub fn double(mut self, number: u64) -> Self {
        self.0.insert(index(number), self.get(number).clone());
        self
    }

    /// The sender repeats the frame after frame `after`.
    pub fn retransmit(self, number: u64, after: u64) -> Self {
        let whole = 0..self.get(number).payload.len();
        self.retransmit_part(number, whole, after)
    }

    /// The sender repeats part of the frame's payload after frame `after`.
    pub fn retransmit_part(mut self, number: u64, part: Range<usize>, after: u64) -> Self {
        let mut again = part_of(self.get(number), part);
        again.time = self.get(after).time;
        // Unlike a doubled frame, it is a new datagram.
        again.ip_id ^= 0x8000;
        self.0.insert(index(after) + 1, again);
        self
    }

    /// The frames change places; the clock still runs forwards.
    pub fn swap(mut self, first: u64, second: u64) -> Self {
        let times = [first, second].map(|number| self.get(number).time);
        self.0.swap(index(first), index(second));
        [self.0[index(first)].time, self.0[index(second)].time] = times;
        self
    }

    /// The frame becomes two, the first with `at` bytes of payload.
    pub fn split(mut self, number: u64, at: usize) -> Self {
        let frame = self.get(number);
        let parts = [part_of(frame, 0..at), part_of(frame, at..frame.payload.len())];
        self.0.splice(index(number)..=index(number), parts);
        self
    }

    /// No frame carries more than `size` bytes of payload.
    pub fn resplit(self, size: usize) -> Self {
        let parts = self.0.iter().flat_map(|frame| {
            let length = frame.payload.len();
            (0..length.max(1))
                .step_by(size)
                .map(move |start| part_of(frame, start..length.min(start + size)))
        });
        Self(parts.collect())
    }

    /// The tap keeps only the first `bytes` of each frame. The headers take 54 over IPv4.
    pub fn snaplen(mut self, bytes: usize) -> Self {
        self.0.iter_mut().for_each(|frame| frame.snaplen = bytes);
        self
    }

    /// The capture begins at this frame.
    pub fn start_at(mut self, number: u64) -> Self {
        self.0.drain(..index(number));
        self
    }

    /// The tap sees only the frames that pass the test.
    pub fn keep(mut self, test: impl FnMut(&Frame) -> bool) -> Self {
        self.0.retain(test);
        self
    }

    /// The tap sees one direction.
    pub fn only_from(self, sender: SocketAddr) -> Self {
        self.keep(|frame| frame.from == sender)
    }

    pub fn to_pcap(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut file = PcapFile::new(&mut bytes);
        self.0.iter().for_each(|frame| file.write(frame));
        bytes
    }
}

fn index(number: u64) -> usize {
    number as usize - 1
}

/// A segment with part of the payload. PSH and FIN stay with the last byte.
fn part_of(frame: &Frame, part: Range<usize>) -> Frame {
    let flags =
        if part.end == frame.payload.len() { frame.flags } else { frame.flags & !(PSH | FIN) };
    let seq = frame.seq.wrapping_add(part.start as u32);
    Frame { seq, flags, payload: frame.payload[part].to_vec(), ..*frame }
}
