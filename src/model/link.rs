//! What TCP shows of a connection's life, as `tcp` lends it to `session`.

use super::{BySide, Elapsed, Health, Origin, Provenance, Seq, Side, Time};

/// The state of a TCP connection.
#[derive(Clone, Debug, Default)]
pub struct Link {
    /// The handshake completed, or bytes flowed.
    pub established: bool,
    /// The first FIN or RST.
    pub hangup: Option<Hangup>,
    pub ends: BySide<LinkEnd>,
    /// Empty where the frames are made up.
    pub health: BySide<Health>,
    pub provenance: Provenance,
}

/// One side ending a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hangup {
    pub by: Side,
    pub how: Goodbye,
    pub origin: Origin,
}

/// The two ways to end a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goodbye {
    Fin,
    Reset,
}

/// What one side has sent.
#[derive(Clone, Copy, Debug, Default)]
pub struct LinkEnd {
    /// Its latest frame. Zero if the capture has none from this side.
    pub last_frame: u64,
    pub last_time: Time,
    /// When it last sent bytes that were new.
    pub last_data: Time,
    /// The sequence number after the last byte that it sent.
    pub sent: Option<Seq>,
    /// How far the peer has acknowledged.
    pub acked: Option<Seq>,
    /// Its own first FIN or RST.
    pub goodbye: Option<Goodbye>,
}

impl LinkEnd {
    /// Whether the capture has any frame from this side.
    pub const fn is_seen(&self) -> bool {
        self.last_frame != 0
    }

    /// Whether the peer's TCP acknowledged everything before `seq`.
    pub fn got_through(&self, seq: Seq) -> bool {
        self.acked.is_some_and(|acked| acked - seq >= 0)
    }

    /// How far the peer's TCP has acknowledged beyond what the capture shows it sending. A FIN counts as one.
    pub fn acked_unseen(&self) -> i32 {
        self.acked.zip(self.sent).map_or(0, |(acked, sent)| (acked - sent).max(0))
    }

    /// Whether it sent bytes that the peer's TCP has not acknowledged.
    pub fn has_bytes_in_flight(&self) -> bool {
        self.sent.is_some_and(|sent| !self.got_through(sent))
    }
}

impl Link {
    /// The connection's latest frame, and its time.
    pub fn latest(&self) -> Origin {
        let [client, server] = &self.ends.0;
        let end = if client.last_frame > server.last_frame { client } else { server };
        Origin { frame: end.last_frame, time: end.last_time, ..Origin::default() }
    }

    /// Whether either side has sent a RST.
    pub fn was_reset(&self) -> bool {
        self.ends.0.iter().any(|end| end.goodbye == Some(Goodbye::Reset))
    }

    /// The shortest time from one end to the other and back, as far as it was measured.
    pub fn round_trip(&self) -> Option<Elapsed> {
        self.health.0.iter().filter_map(|health| health.round_trip).reduce(|sum, leg| sum + leg)
    }

    /// Whether the capture has frames in both directions.
    pub fn is_two_way(&self) -> bool {
        self.ends.0.iter().all(LinkEnd::is_seen)
    }
}
