//! Receive windows that shut, or that stay too small for a segment.

use super::ETHERNET_MSS;
use crate::model::{
    Backlog, Elapsed, Health, Link, Moment, Segment, ShutWindow, Side, TcpEvent, TcpFlags, Time,
};

/// A window that shuts again within this time, plus a few round trips, belongs to a reader that has not caught up.
const STILL_BEHIND: Elapsed = Elapsed::seconds(2);

#[inline]
pub fn is_shut(health: &Health) -> bool {
    health.trouble().is_some_and(|trouble| trouble.window.since.is_some())
}

#[inline]
pub fn was_narrow(health: &Health) -> bool {
    health.trouble().is_some_and(|it| it.window.since.is_some() || it.window.narrow_since.is_some())
}

/// Takes a segment whose window is shut or narrow, or whose sender's window was, before `link` has.
#[cold]
pub fn advertise(
    side: Side,
    segment: &Segment<'_>,
    is_narrow: bool,
    link: &mut Link,
) -> Option<TcpEvent> {
    // A SYN proxy offers no window until it has reached the server, and a side that has closed needs none.
    if segment.flags.has(TcpFlags::SYN) || link.ends[side].goodbye.is_some() {
        return None;
    }
    let taken = link.ends[side.peer()].acked.map_or(0, |acked| segment.ack - acked);
    let patience = STILL_BEHIND + link.round_trip().unwrap_or_default().percent(400);
    let (window, now) = (&mut link.health[side].trouble_mut().window, segment.moment());
    if is_narrow && segment.window > 0 {
        window.narrow_since = window.narrow_since.filter(|_| taken <= 0).or(Some(now));
    } else if let Some(since) = window.narrow_since.take()
        // A sender with bytes to send soon fills even a narrow window, so a longer time held nothing up.
        && now.time - since.time <= patience
        && taken < ETHERNET_MSS.into()
    {
        window.fall_behind(since, patience);
        window.hold_up(now.time);
    }
    let Some(since) = window.since else {
        return (segment.window == 0).then(|| {
            window.fall_behind(now, patience);
            (window.since, window.count) = (Some(now.time), window.count.saturating_add(1));
            TcpEvent::WindowShut
        });
    };
    // More than a probe got in, so the window opened in a frame that the capture lacks.
    if taken > 1 {
        window.latest.until = now.time;
    }
    window.hold_up(now.time);
    (segment.window > 0).then(|| {
        window.since = None;
        TcpEvent::WindowOpened { after: now.time - since }
    })
}

impl ShutWindow {
    /// Goes on with the latest backlog, or begins another if that is older than `patience`.
    fn fall_behind(&mut self, at: Moment, patience: Elapsed) {
        if self.latest.from.frame == 0 || at.time - self.latest.until > patience {
            self.latest = Backlog { from: at, ..Backlog::default() };
        }
        self.latest.until = at.time;
    }

    /// Counts the time from the end of the latest backlog as shut.
    fn hold_up(&mut self, until: Time) {
        let passed = (until - self.latest.until).max(Elapsed::ZERO);
        self.total = self.total + passed;
        (self.latest.shut, self.latest.until) = (self.latest.shut + passed, until);
        if self.latest.shut >= self.worst.shut {
            self.worst = self.latest;
        }
    }
}
