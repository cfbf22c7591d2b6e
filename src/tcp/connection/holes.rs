//! Segments that wait behind a hole, or for the peer's bytes, until those come or are given up.

use super::{Connection, FOREIGN_DISTANCE};
use crate::limits::tcp::{HELD_BYTES, HELD_SEGMENTS, WAIT_FOR_CAPTURE, WAIT_FOR_RETRANSMISSION};
use crate::model::{Gap, GapCause, Side, Time};
use crate::tcp::consumer::Consumer;
use crate::tcp::held::{Held, Piece};

impl Connection {
    #[cold]
    pub(super) fn hold(
        &mut self,
        side: Side,
        piece: Piece<&[u8]>,
        consumer: &mut impl Consumer,
    ) -> u32 {
        let held = self.halves[side].held.get_or_insert_default();
        let new = held.insert(piece);
        let overflows = |held: &Held| held.count() > HELD_SEGMENTS || held.heap_size() > HELD_BYTES;
        self.release(consumer);
        while self.halves[side].held.as_deref().is_some_and(overflows) {
            self.stop_waiting(side, consumer);
        }
        new
    }

    /// Passes on every held piece whose turn has come, the earliest frame first.
    fn release(&mut self, consumer: &mut impl Consumer) {
        loop {
            let ready = |side: Side| {
                let front = self.halves[side].held.as_ref()?.front()?;
                let in_order = self.halves[side].next.is_some_and(|next| front.seq - next <= 0);
                (in_order && !self.is_ahead_of_peer(side, &front.origin))
                    .then_some((front.origin.frame, side))
            };
            let Some((_, side)) = Side::BOTH.into_iter().filter_map(ready).min() else { break };
            if let Some(piece) = self.halves[side].held.as_mut().and_then(|held| held.pop()) {
                self.pass_on(side, &piece.part(0, piece.len), consumer);
            }
        }
        for half in &mut self.halves.0 {
            half.held.take_if(|held| held.count() == 0);
        }
    }

    /// When to stop waiting for what holds up `side`.
    fn patience_ends(&self, side: Side) -> Option<Time> {
        let front = self.halves[side].held.as_ref()?.front()?;
        let behind_hole = self.halves[side].next != Some(front.seq);
        // Bytes that the peer has are not coming again. Only the capture's own order can still bring them.
        let may_be_resent =
            behind_hole && !self.link.ends[side].got_through(front.seq) && !self.link.was_reset();
        Some(
            front.origin.time
                + if may_be_resent { WAIT_FOR_RETRANSMISSION } else { WAIT_FOR_CAPTURE },
        )
    }

    /// When [`wake`](Self::wake) has something to do.
    pub fn deadline(&self) -> Option<Time> {
        if !self.holds_segments() {
            return None;
        }
        Side::BOTH.into_iter().filter_map(|side| self.patience_ends(side)).min()
    }

    /// Gives up the holes that have been waited for long enough.
    pub fn wake(&mut self, now: Time, consumer: &mut impl Consumer) {
        let due = |this: &Self, side| {
            this.patience_ends(side)
                .filter(|&deadline| deadline <= now)
                .map(|deadline| (deadline, side))
        };
        while let Some((_, side)) = Side::BOTH.into_iter().filter_map(|side| due(self, side)).min()
        {
            self.stop_waiting(side, consumer);
        }
    }

    /// Gives up every hole, and reports the bytes that were acknowledged and never seen.
    pub fn flush(&mut self, consumer: &mut impl Consumer) {
        self.wake(Time::NEVER, consumer);
        for side in Side::BOTH {
            let (end, half) = (&self.link.ends[side], &mut self.halves[side]);
            // One byte more may be no more than a FIN.
            if let Some((acked, next)) = end.acked.zip(half.next).filter(|_| end.is_seen())
                && let lacking @ 2..FOREIGN_DISTANCE = (acked - next).cast_unsigned()
            {
                half.next = Some(acked);
                consumer.gap(
                    side,
                    Gap { len: Some(lacking), cause: GapCause::Missed, origin: self.link.latest() },
                    &self.link,
                );
            }
        }
    }

    /// Gives up whatever holds up the first piece of `side`.
    fn stop_waiting(&mut self, side: Side, consumer: &mut impl Consumer) {
        let front = |side: Side| {
            self.halves[side]
                .held
                .as_ref()
                .and_then(|held| held.front())
                .map(|piece| (piece.seq, piece.origin))
        };
        let Some((seq, origin)) = front(side) else { return };
        let (peer, peer_front) = (side.peer(), front(side.peer()));
        let skips =
            |side: Side, seq| self.halves[side].next.map(|next| seq - next).filter(|&len| len > 0);
        let peer_hole = peer_front
            .filter(|&(seq, _)| origin.heard - seq >= 0)
            .and_then(|(seq, origin)| Some((peer, seq, origin, skips(peer, seq)?)));
        match skips(side, seq).map(|len| (side, seq, origin, len)).or(peer_hole) {
            Some((side, seq, origin, len)) => {
                self.halves[side].next = Some(seq);
                let hole = self.link.health[side].trouble().and_then(|trouble| trouble.hole);
                let is_lost = hole.is_some_and(|it| it.is_confirmed && seq - it.start > 0);
                let cause = if is_lost { GapCause::Lost } else { GapCause::Missed };
                consumer.gap(
                    side,
                    Gap { len: Some(len.unsigned_abs()), cause, origin },
                    &self.link,
                );
            }
            // The peer's place stays as it is, in case the acknowledgement was wrong and the bytes come after all.
            None => {
                self.halves[peer].waived = Some(origin.heard);
                consumer.unseen(peer, &self.link);
            }
        }
        self.release(consumer);
    }
}
