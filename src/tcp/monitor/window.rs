//! Receive windows that shut.

use crate::model::{Backlog, Elapsed, Health, Link, Segment, Side, TcpEvent, TcpFlags};

/// A window that shuts again within this time, plus a few round trips, belongs to a reader that has not caught up.
const STILL_BEHIND: Elapsed = Elapsed::seconds(2);

#[inline]
pub fn is_shut(health: &Health) -> bool {
    health.trouble().is_some_and(|trouble| trouble.window.since.is_some())
}

/// Takes a segment whose window is shut, or whose sender's window was, before `link` has.
#[cold]
pub fn advertise(side: Side, segment: &Segment<'_>, link: &mut Link) -> Option<TcpEvent> {
    // A SYN proxy offers no window until it has reached the server, and a side that has closed needs none.
    if segment.flags.has(TcpFlags::SYN) || link.ends[side].goodbye.is_some() {
        return None;
    }
    // More than a probe got in, so the window opened in a frame that the capture lacks.
    let opened_unseen = link.ends[side.peer()].acked.is_some_and(|acked| segment.ack - acked > 1);
    let patience = STILL_BEHIND + link.round_trip().unwrap_or_default().percent(400);
    let window = &mut link.health[side].trouble_mut().window;
    let passed = (segment.time - window.latest.until).max(Elapsed::ZERO);
    let Some(since) = window.since else {
        if window.count == 0 || passed > patience {
            window.latest = Backlog { from: segment.moment(), ..Backlog::default() };
        }
        window.count = window.count.saturating_add(1);
        (window.since, window.latest.until) = (Some(segment.time), segment.time);
        return Some(TcpEvent::WindowShut);
    };
    if !opened_unseen {
        window.total = window.total + passed;
        window.latest.shut = window.latest.shut + passed;
    }
    window.latest.until = segment.time;
    if window.latest.shut >= window.worst.shut {
        window.worst = window.latest;
    }
    (segment.window > 0).then(|| {
        window.since = None;
        TcpEvent::WindowOpened { after: segment.time - since }
    })
}
