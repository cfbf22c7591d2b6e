//! Puts fragmented datagrams together again.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::mem;

use etherparse::IpNumber;
use etherparse::defrag::{IpDefragBuf, IpFragRange};

use super::layer::{Fragment, Path};
use crate::limits::net::{FRAGMENT_SPREAD, FRAGMENT_WAIT, PARTIAL_DATAGRAMS};
use crate::model::Time;

/// The fragments of one datagram.
pub struct Assembly {
    key: u64,
    began: Time,
    buffer: IpDefragBuf,
    /// Where the first byte is that the capture cut off.
    cut_at: usize,
    fragments: u64,
    /// The sum of the fragments' lengths on the wire.
    pub wire_len: u32,
}

impl Assembly {
    /// The payload, as far as it was captured.
    pub fn bytes(&self) -> &[u8] {
        let all = self.buffer.data();
        all.get(..self.cut_at).unwrap_or(all)
    }

    /// The bytes of the payload after those.
    pub fn missing(&self) -> u32 {
        self.buffer.data().len().saturating_sub(self.cut_at) as u32
    }
}

/// Datagrams that wait for fragments, oldest first.
#[derive(Default)]
pub struct Fragments {
    partial: VecDeque<Assembly>,
    spare: (Vec<u8>, Vec<IpFragRange>),
    dropped: u64,
    /// TCP datagrams that were given up for lack of room, while the rest could still have come.
    pub crowded_out: u64,
}

impl Fragments {
    /// Adds a fragment to the datagram that `key` names, and gives the datagram if it is now whole.
    pub fn add(&mut self, key: u64, bytes: &[u8], path: &Path, now: Time) -> Option<Assembly> {
        let fragment = path.fragment;
        let len = bytes.len().saturating_add(path.missing as usize);
        if len > usize::from(u16::MAX) {
            self.dropped += 1;
            return None;
        }
        let at = self.find_or_begin(key, fragment, now);
        let assembly = &mut self.partial[at];
        assembly.fragments += 1;
        assembly.wire_len = assembly.wire_len.saturating_add(path.datagram.len);
        let mut filled = Cow::Borrowed(bytes);
        if path.missing > 0 {
            assembly.cut_at =
                assembly.cut_at.min(usize::from(fragment.offset.byte_offset()) + bytes.len());
            filled.to_mut().resize(len, 0);
        }
        if assembly.buffer.add(fragment.offset, fragment.more, &filled).is_err() {
            self.give_up(at);
            return None;
        }
        if assembly.buffer.is_complete() { self.partial.remove(at) } else { None }
    }

    /// Takes back a datagram's memory for the next one.
    pub fn recycle(&mut self, assembly: Assembly) {
        self.spare = assembly.buffer.take_bufs();
    }

    /// Fragments that have become part of no whole datagram.
    pub fn unused(&self) -> u64 {
        self.dropped + self.partial.iter().map(|assembly| assembly.fragments).sum::<u64>()
    }

    fn find_or_begin(&mut self, key: u64, fragment: Fragment, now: Time) -> usize {
        match self.partial.iter().rposition(|assembly| assembly.key == key) {
            Some(at) if now - self.partial[at].began <= FRAGMENT_WAIT => return at,
            Some(stale) => self.give_up(stale),
            None if self.partial.len() == PARTIAL_DATAGRAMS => {
                let oldest = &self.partial[0];
                self.crowded_out += u64::from(
                    oldest.buffer.ip_number() == IpNumber::TCP
                        && now - oldest.began < FRAGMENT_SPREAD,
                );
                self.give_up(0);
            }
            None => {}
        }
        let (data, sections) = mem::take(&mut self.spare);
        let buffer = IpDefragBuf::new(fragment.protocol, data, sections);
        self.partial.push_back(Assembly {
            key,
            began: now,
            buffer,
            cut_at: usize::MAX,
            fragments: 0,
            wire_len: 0,
        });
        self.partial.len() - 1
    }

    fn give_up(&mut self, at: usize) {
        if let Some(assembly) = self.partial.remove(at) {
            self.dropped += assembly.fragments;
            self.recycle(assembly);
        }
    }
}
