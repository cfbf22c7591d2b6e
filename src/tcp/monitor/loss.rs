//! Segments that are sent again, and holes.

use crate::model::{
    Elapsed, Hole, Link, Moment, Segment, SegmentKind, Sending, Seq, Side, TcpOptions, Trouble,
    Unanswered,
};

/// A sender's IP ids count up, and a segment that was only overtaken is no further behind than this.
const REORDERED_IDS: u16 = 1024;
/// Without IP ids, a hole that fills sooner than this may have come from reordering, in the network or the capture.
const REORDERED_TIME: Elapsed = Elapsed::millis(100);
/// How much later than its back-off says a retransmission may come.
const TIMER_SLACK: Elapsed = Elapsed::seconds(1);

/// Takes a segment that the capture has shown before. `first` is the best guess at its first sending.
#[cold]
pub fn repeat(side: Side, seq: Seq, again: Sending, first: Sending, link: &mut Link) {
    let is_acknowledged =
        again.kind != SegmentKind::Probe && link.ends[side].got_through(again.end);
    let round_trip = link.round_trip().unwrap_or_default();
    let (sent, trouble) = (link.ends[side].sent, link.health[side].trouble_mut());
    match &mut trouble.unanswered {
        // The acknowledgement was lost, unless it had no time to arrive.
        _ if is_acknowledged => {
            let waited = again.at.time - first.at.time;
            if waited > round_trip && again.kind == SegmentKind::Data {
                trouble.count_loss(seq, sent, again.at, waited);
            }
        }
        Some(run) if seq - run.seq <= 0 => {
            // A probe for a lost tail repeats the last segment before the timer repeats the first.
            if seq != run.seq {
                run.first = Sending { kind: again.kind, size: again.size, ..first };
            }
            (run.seq, run.last, run.first.size) = (seq, again.at, again.size);
            run.resends = run.resends.saturating_add(1);
        }
        Some(_) => {}
        None => {
            trouble.unanswered = Some(Unanswered {
                first: Sending { kind: again.kind, size: again.size, ..first },
                seq,
                resends: 1,
                last: again.at,
                peer_spoke: None,
            });
        }
    }
}

/// Takes a segment that the capture has not shown before. Returns whether it is a retransmission all the same.
#[inline(never)]
pub fn first_sighting(side: Side, segment: &Segment<'_>, link: &mut Link) -> bool {
    let is_acknowledged = link.ends[side].got_through(segment.seq + 1);
    let shows_answers = link.ends[side.peer()].is_seen();
    let (sent, trouble) = (link.ends[side].sent, link.health[side].trouble_mut());
    // A sender that has stopped repeating itself and goes on got an answer, which the capture lacks.
    trouble.unanswered.take_if(|run| {
        let has_stopped = segment.time - run.last.time > run.duration().percent(200) + TIMER_SLACK;
        segment.payload_len > 0 && (has_stopped || !shows_answers)
    });
    let Some(hole) = &mut trouble.hole else { return false };
    if is_acknowledged || segment.seq - hole.end >= 0 {
        return false;
    }
    let waited = segment.time - hole.since.time;
    let was_overtaken = (1..REORDERED_IDS).contains(&hole.ip_id.wrapping_sub(segment.ip_id));
    let was_sent_later = (1..REORDERED_IDS).contains(&segment.ip_id.wrapping_sub(hole.ip_id));
    let is_resent = was_sent_later || (!was_overtaken && waited >= REORDERED_TIME);
    if segment.seq - hole.start <= 0 {
        hole.advance_to(segment.seq + segment.payload_len);
        if is_resent {
            let since = std::mem::replace(&mut hole.since, segment.moment());
            trouble.count_loss(segment.seq, sent, since, waited);
        }
    }
    trouble.hole.take_if(|hole| hole.start - hole.end >= 0);
    is_resent
}

/// Takes a segment that skips `len` bytes.
#[cold]
pub fn open_hole(side: Side, segment: &Segment<'_>, len: u32, link: &mut Link) {
    let (sender, receiver) = (&link.ends[side], &link.ends[side.peer()]);
    if !receiver.is_seen() || sender.got_through(segment.seq) {
        return;
    }
    let start = segment.seq + len.wrapping_neg();
    // A receiver that has closed acknowledges no more, so its last word stands.
    let is_confirmed = receiver.goodbye.is_some() && sender.acked == Some(start);
    let (end, since, ip_id) = (segment.seq, segment.moment(), segment.ip_id);
    let hole = &mut link.health[side].trouble_mut().hole;
    let was_revealed_by_close = is_confirmed;
    let new = Hole { start, len, end, since, ip_id, is_confirmed, was_revealed_by_close };
    hole.get_or_insert(new).end = end;
}

/// Whether a segment acknowledges bytes behind a hole.
#[inline]
pub fn is_selective(ack: &Segment<'_>) -> bool {
    matches!(ack.options, TcpOptions::Sack { start, .. } if start - ack.ack > 0)
}

/// Takes the peer's acknowledgement of what `side` sent, before `link` has.
#[inline(never)]
pub fn acknowledge(side: Side, ack: &Segment<'_>, link: &mut Link) {
    let advances = !link.ends[side].got_through(ack.ack);
    let round_trip = link.round_trip().unwrap_or_default();
    let (sent, trouble) = (link.ends[side].sent, link.health[side].trouble_mut());
    if advances {
        trouble.icmp = None;
    }
    trouble.is_overtaken = is_selective(ack);
    trouble.hole.take_if(|hole| ack.ack - hole.end >= 0);
    if let Some(hole) = &mut trouble.hole {
        hole.is_confirmed = ack.ack == hole.start;
        if ack.ack - hole.start > 0 {
            hole.advance_to(ack.ack);
            hole.since = ack.moment();
        }
    }

    let is_answered =
        |run: &mut Unanswered| ack.ack - run.seq > 0 || run.first.kind == SegmentKind::Probe;
    if let Some(run) = trouble.unanswered.take_if(is_answered) {
        // A repeat that did not wait for a round trip shows an eager timer, and no loss.
        if matches!(run.first.kind, SegmentKind::Data | SegmentKind::Fin)
            && run.duration() > round_trip
        {
            if run.first.kind == SegmentKind::Data {
                trouble.count_loss(run.seq, sent, run.first.at, run.duration());
            }
            if trouble.longest_outage.is_none_or(|longest| run.duration() > longest.duration()) {
                trouble.longest_outage = Some(run);
            }
        }
    } else if let Some(run) = &mut trouble.unanswered {
        run.peer_spoke = Some(ack.moment());
    }
}

impl Trouble {
    /// Counts the loss of the segment at `seq`, unless it belongs to the one before. Its sender has `sent` so far.
    fn count_loss(&mut self, seq: Seq, sent: Option<Seq>, at: Moment, delay: Elapsed) {
        if self.recovers_to.is_none_or(|point| seq - point >= 0) {
            self.losses.add(at, delay);
            self.recovers_to = sent;
        }
    }
}

impl Hole {
    /// Says that the bytes before `seq` are no longer missing.
    fn advance_to(&mut self, seq: Seq) {
        let filled = (seq - self.start).max(0).unsigned_abs();
        // Past the first hole, only the span of the others is known.
        let rest = (self.end - seq).max(0).unsigned_abs();
        self.len = if filled < self.len { self.len - filled } else { rest };
        self.start = self.start + filled;
    }
}
