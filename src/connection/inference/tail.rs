//! Holds the latest short records until what follows tells them apart.
//!
//! PINGREQ, DISCONNECT and the start of a packet written in pieces all take two bytes, as does an alert of TLS 1.3.

use std::collections::VecDeque;

use super::record::Likely;
use crate::limits::connection::{HELD_RECORDS, RECORD_WAIT};
use crate::model::{
    Elapsed, EncryptedRecord, Goodbye, Hangup, RecordKind, Side, Time, prefetch_at,
};

/// The size of a packet that is only a fixed header.
pub const BARE: u32 = 2;
/// A program sends its goodbye and closes in one go.
const AT_ONCE: Elapsed = Elapsed::millis(250);
/// The pieces of one packet follow each other within a delayed ACK and a round trip.
const NEXT_PIECE: Elapsed = Elapsed::seconds(1);

#[derive(Clone, Copy)]
pub struct Entry {
    pub sender: Side,
    pub record: EncryptedRecord,
    /// It is an alert, or as short as a ping or a DISCONNECT.
    pub is_short: bool,
    /// What the records after it, or the hang-up, have shown it to be.
    pub shown: Option<Likely>,
}

impl Entry {
    fn is_alert(&self) -> bool {
        self.record.kind == RecordKind::Alert || self.shown == Some(Likely::Alert)
    }

    fn had_heard(&self, earlier: &Self) -> bool {
        self.sender != earlier.sender && self.record.origin.had_heard(&earlier.record.origin)
    }
}

/// What the client was waiting for before the held records.
#[derive(Clone, Copy)]
pub struct Waiting {
    pub for_pingresp: bool,
    /// When it sent a CONNECT or a PINGREQ that has had no answer.
    pub since: Option<Time>,
}

#[derive(Default)]
pub struct Tail {
    entries: VecDeque<Entry>,
    /// How many of the first entries can be given out.
    settled: usize,
}

impl Tail {
    pub fn push(&mut self, entry: Entry, hangup: Option<Hangup>, waiting: Waiting) {
        let time = entry.record.origin.time;
        let goes_on =
            !entry.is_short && self.held().any(|it| it.is_short && it.sender == entry.sender);
        if let Some(last) = self.entries.range_mut(self.settled..).next_back()
            && goes_on
            && (last.sender, last.is_short) == (entry.sender, true)
            && last.record.size.max <= BARE + 1
            && last.record.origin.heard == entry.record.origin.heard
            && last.sender == Side::Client
            && time - last.record.origin.time < NEXT_PIECE
        {
            last.shown = Some(Likely::PacketStart);
        }
        if goes_on
            || self.held().count() >= HELD_RECORDS
            || self.deadline().is_some_and(|it| it <= time)
        {
            self.settle(hangup, waiting);
        }
        let waits = entry.is_short || self.settled < self.entries.len();
        self.entries.push_back(entry);
        self.settled += usize::from(!waits);
    }

    /// Starts to load the place of the next entry, which is the first while none waits.
    pub fn prefetch(&self) {
        prefetch_at(self.entries.as_slices().0.as_ptr());
    }

    pub fn pop(&mut self) -> Option<Entry> {
        self.settled = self.settled.checked_sub(1)?;
        self.entries.pop_front()
    }

    /// When the held records have waited long enough for a hang-up.
    pub fn deadline(&self) -> Option<Time> {
        Some(
            self.entries.back().filter(|_| self.settled < self.entries.len())?.record.origin.time
                + RECORD_WAIT,
        )
    }

    /// Decides about every held record.
    pub fn settle(&mut self, hangup: Option<Hangup>, waiting: Waiting) {
        if let Some(hangup) = hangup {
            let held = &mut self.entries.make_contiguous()[self.settled..];
            find_answered_goodbye(held, &hangup);
            // Each side's alert is evidence for the other's, and either may have come first.
            find_client_alert(held, &hangup, waiting);
            find_server_alert(held, &hangup, waiting);
            find_client_alert(held, &hangup, waiting);
            find_disconnect(held, &hangup);
        }
        self.settled = self.entries.len();
    }

    pub fn may_hold_ping(&self) -> bool {
        self.held().any(|it| it.sender == Side::Client && it.record.size.allows(BARE))
    }

    fn held(&self) -> impl Iterator<Item = &Entry> {
        self.entries.range(self.settled..)
    }
}

/// The last record of `side`, if it may be an alert.
fn possible_alert(held: &[Entry], side: Side) -> Option<usize> {
    let last = held.iter().rposition(|it| it.sender == side)?;
    (held[last].record.kind == RecordKind::DataOrAlert).then_some(last)
}

/// Whether the sender of `entry` knew that its peer was closing.
fn follows_goodbye(entry: &Entry, held: &[Entry], hangup: &Hangup) -> bool {
    (hangup.by != entry.sender
        && entry.record.origin.had_heard(&hangup.origin)
        && hangup.origin.frame < entry.record.origin.frame)
        || held.iter().any(|it| it.is_alert() && entry.had_heard(it))
}

/// DISCONNECT, the broker's goodbye and the client's own, all at once, are likelier than a ping just before leaving.
fn find_answered_goodbye(held: &mut [Entry], hangup: &Hangup) {
    if let [.., first, second, third] = held
        && [&first, &second, &third].iter().all(|it| it.record.kind == RecordKind::DataOrAlert)
        && third.sender == Side::Client
        && second.had_heard(first)
        && third.had_heard(second)
        && hangup.origin.time - first.record.origin.time < AT_ONCE
    {
        (second.shown, third.shown) = (Some(Likely::Alert), Some(Likely::Alert));
    }
}

fn find_client_alert(held: &mut [Entry], hangup: &Hangup, waiting: Waiting) {
    let Some(last) = possible_alert(held, Side::Client) else { return };
    let entry = held[last];
    let previous = held[..last].iter().rfind(|it| it.sender == Side::Client && it.is_short);
    let follows_disconnect = previous.is_some_and(|previous| {
        entry.record.origin.time - previous.record.origin.time < NEXT_PIECE
            && !held.iter().any(|it| it.is_short && it.had_heard(previous) && entry.had_heard(it))
    });
    let is_answered = held.iter().any(|it| it.sender == Side::Server && entry.had_heard(it));
    let gives_up = !is_answered
        && waiting.since.is_some_and(|since| entry.record.origin.time - since > RECORD_WAIT);
    if follows_disconnect || gives_up || follows_goodbye(&entry, held, hangup) {
        held[last].shown = Some(Likely::Alert);
    }
}

fn find_server_alert(held: &mut [Entry], hangup: &Hangup, waiting: Waiting) {
    let Some(last) = possible_alert(held, Side::Server) else { return };
    let entry = held[last];
    let shorts = |side| held[..last].iter().filter(move |it| it.sender == side && it.is_short);
    let asked = shorts(Side::Client).filter(|it| entry.had_heard(it)).count()
        + usize::from(waiting.for_pingresp);
    let closes = match hangup.by {
        Side::Server => hangup.origin.time - entry.record.origin.time < AT_ONCE,
        Side::Client => !hangup.origin.had_heard(&entry.record.origin),
    };
    if closes || asked <= shorts(Side::Server).count() || follows_goodbye(&entry, held, hangup) {
        held[last].shown = Some(Likely::Alert);
    }
}

fn find_disconnect(held: &mut [Entry], hangup: &Hangup) {
    let Some(last) = held.iter().rposition(|it| it.sender == Side::Client && !it.is_alert()) else {
        return;
    };
    let (entry, origin) = (held[last], held[last].record.origin);
    let is_answered = held.iter().any(|it| {
        it.is_short
            && !it.is_alert()
            && it.had_heard(&entry)
            && (hangup.by == Side::Server || hangup.origin.had_heard(&it.record.origin))
    });
    // A reset alone is what a ping gets from a host or a NAT that has forgotten the connection.
    let is_orderly = hangup.how == Goodbye::Fin || held.iter().any(Entry::is_alert);
    let ends_it = hangup.by == Side::Client || (hangup.origin.had_heard(&origin) && is_orderly);
    let crosses_alert =
        held.iter().any(|it| it.sender == Side::Server && it.is_alert() && !it.had_heard(&entry));
    if entry.is_short
        && !is_answered
        && ends_it
        && !crosses_alert
        && hangup.origin.time - origin.time < RECORD_WAIT
    {
        held[last].shown = Some(Likely::Disconnect);
    }
}
