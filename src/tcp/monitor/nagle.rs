//! Small writes that Nagle's algorithm holds back until a delayed ACK arrives.
//!
//! ```text
//! sender    small segment ------------------.       .--> next segment, at once
//! receiver                                   `-wait-' bare ACK
//! ```

use std::ops::RangeInclusive;

use crate::model::{Elapsed, Link, SegmentKind, Sending, Side};

/// Linux delays an ACK by 40 ms, Windows by 200 ms and lwIP by up to 250 ms. RFC 9293 allows 500 ms.
const ACK_DELAY: RangeInclusive<Elapsed> = Elapsed::millis(25)..=Elapsed::millis(550);
/// How long a stack may take to send what the ACK has released.
const AT_ONCE: Elapsed = Elapsed::millis(5);
/// Stands in where the capture began too late to time the sender.
const USUAL_ROUND_TRIP: Elapsed = Elapsed::millis(20);
/// No stack takes a segment of less than this for a full one.
const SMALL_SEGMENT: u16 = 1200;

/// What one sender is waiting for.
#[derive(Default)]
pub struct Nagle {
    /// The delay of the peer's latest segment, if that is a delayed ACK. Otherwise zero.
    ack_delay: Elapsed,
    /// The segment in flight was itself released by an ACK. A steady stream goes on so, and no write of it is split.
    was_released: bool,
    /// One wait is common in a handshake, and is not worth recording.
    has_waited: bool,
}

impl Nagle {
    #[inline(always)]
    pub fn forget_ack(&mut self) {
        self.ack_delay = Elapsed::ZERO;
    }

    /// Takes a bare ACK of everything in flight, which came `delay` later than the path requires.
    #[inline(always)]
    pub fn acknowledged(&mut self, sent: &Sending, delay: Elapsed) {
        if sent.kind == SegmentKind::Data && sent.size < SMALL_SEGMENT && ACK_DELAY.contains(&delay)
        {
            self.ack_delay = delay;
        }
    }

    /// Takes the first segment after all were acknowledged.
    #[inline(always)]
    pub fn send(&mut self, side: Side, sending: &Sending, link: &mut Link) {
        let delay = std::mem::take(&mut self.ack_delay);
        let is_released = delay > Elapsed::ZERO && sending.kind == SegmentKind::Data && {
            let round_trip = link.health[side].round_trip.unwrap_or(USUAL_ROUND_TRIP);
            // Any sooner, it had left before the ACK arrived. The round trip may have been timed with a delayed ACK.
            let soonest = round_trip.percent(90) - delay;
            let peer = &link.ends[side.peer()];
            // It answers bytes that the capture lacks, or shows only later.
            let is_answer = peer.acked_unseen() > 0;
            let after_ack = sending.at.time - peer.last_time;
            !is_answer && (soonest..=round_trip.percent(125) + AT_ONCE).contains(&after_ack)
        };
        let follows_release = std::mem::replace(&mut self.was_released, is_released);
        if is_released && !follows_release && std::mem::replace(&mut self.has_waited, true) {
            link.health[side].trouble_mut().nagle_waits.add(sending.at, delay);
        }
    }
}
