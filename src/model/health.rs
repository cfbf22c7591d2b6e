//! What TCP's headers show of the path, and of each side's stack.

use super::{Elapsed, IcmpError, Moment, SegmentKind, Seq, Time};

/// The health of one side: of what it sends, and of its receive window.
#[derive(Clone, Debug, Default)]
pub struct Health {
    /// The shortest time from the capture point to this side and back.
    pub round_trip: Option<Elapsed>,
    /// The longest silence of the connection after which this side still got an answer.
    pub longest_silence: Elapsed,
    /// Segments with payload, retransmissions included.
    pub segments: u32,
    /// Keep-alive probes, and probes of a shut window.
    pub probes: u32,
    /// The payload of its largest segment that is known to have arrived.
    pub largest_delivered: u16,
    /// The lowest and the highest TTL of its segments, RSTs apart.
    pub ttl: Option<(u8, u8)>,
    /// Most connections never need this.
    trouble: Option<Box<Trouble>>,
}

impl Health {
    pub fn trouble(&self) -> Option<&Trouble> {
        self.trouble.as_deref()
    }

    pub fn trouble_mut(&mut self) -> &mut Trouble {
        self.trouble.get_or_insert_default()
    }
}

/// What went wrong for one side.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    /// Segments seen twice, and those that filled a hole late.
    pub retransmissions: u32,
    pub last_retransmission: Time,
    /// The losses that it recovered from, and how long each took.
    pub losses: Tally,
    /// How far it had sent at the latest of them. What is lost before here belongs to that one.
    pub recovers_to: Option<Seq>,
    /// What it is sending again, and the peer has not acknowledged.
    pub unanswered: Option<Unanswered>,
    /// The peer's latest acknowledgement is selective: later bytes arrived, and earlier ones did not.
    pub is_overtaken: bool,
    /// The longest unanswered run that was answered in the end.
    pub longest_outage: Option<Unanswered>,
    /// Its bytes that neither the capture nor, so far, the peer has.
    pub hole: Option<Hole>,
    /// Its small segments that waited for a delayed ACK, and the ACK's delay. The first is left out.
    pub nagle_waits: Tally,
    pub window: ShutWindow,
    /// Its RST, if that was the first.
    pub reset: Option<Reset>,
    /// The latest error about one of its segments, unless the peer has acknowledged more since.
    pub icmp: Option<IcmpError>,
}

/// Delays of one kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub count: u32,
    pub total: Elapsed,
    pub longest: Elapsed,
    pub first: Moment,
}

impl Tally {
    pub fn add(&mut self, at: Moment, delay: Elapsed) {
        if self.count == 0 {
            self.first = at;
        }
        self.count = self.count.saturating_add(1);
        self.total = self.total + delay;
        self.longest = self.longest.max(delay);
    }
}

/// A segment that the peer's TCP must answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sending {
    pub kind: SegmentKind,
    pub at: Moment,
    /// The sequence number after it.
    pub end: Seq,
    /// Its payload on the wire.
    pub size: u16,
    /// How long neither side had sent anything before it.
    pub silence: Elapsed,
}

/// A segment that was sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unanswered {
    /// Its first sending, with the size of its latest.
    pub first: Sending,
    /// Its first sequence number.
    pub seq: Seq,
    pub resends: u32,
    pub last: Moment,
    /// The peer's latest segment since the first resend, which shows that the way back works.
    pub peer_spoke: Option<Moment>,
}

impl Unanswered {
    /// From its first sending to its latest.
    pub fn duration(&self) -> Elapsed {
        self.last.time - self.first.at.time
    }
}

/// Bytes that a later segment skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hole {
    pub start: Seq,
    /// How many bytes are missing at `start`.
    pub len: u32,
    /// Where the last of the holes ends.
    pub end: Seq,
    /// The segment that revealed it.
    pub since: Moment,
    /// That segment's IP id.
    pub ip_id: u16,
    /// The receiver has shown that it lacks them too, so the network lost them and not the capture.
    pub is_confirmed: bool,
    /// The segment that revealed it answers the receiver's FIN.
    pub was_revealed_by_close: bool,
}

/// The times when a side's receive window was shut.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ShutWindow {
    pub count: u32,
    pub total: Elapsed,
    /// When it shut, if it still is.
    pub since: Option<Time>,
    /// Since when it has been open by less than a segment, with no bytes arriving.
    pub narrow_since: Option<Moment>,
    pub latest: Backlog,
    /// The one in which it was shut the longest.
    pub worst: Backlog,
}

/// A time in which a window shut again as soon as it opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    pub from: Moment,
    pub until: Time,
    /// For how much of that time it was shut.
    pub shut: Elapsed,
}

/// A RST, with what tells who sent it and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reset {
    pub at: Moment,
    pub ttl: u8,
    /// A stack sets ACK when it aborts a connection, and not when it knows none.
    pub has_ack: bool,
    /// How long neither side had sent anything before it.
    pub silence: Elapsed,
    /// The peer's segment that it answers.
    pub answers: Option<Sending>,
}
