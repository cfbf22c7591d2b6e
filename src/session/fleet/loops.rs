//! Clients that keep reconnecting. A loop is one finding, told when it is over.

use ahash::AHashMap;

use super::clients::{ClientKey, Streak};
use crate::limits::session::REMEMBERED_LOOPS;
use crate::model::{Elapsed, Origin, Time};
use crate::rules::{Check, Finding};
use crate::session::{Ending, Session, Sink};

/// This many short connections in a row are a loop.
pub const LOOP_LENGTH: u32 = 5;
/// A connection that lasts longer breaks a loop.
pub const SHORT_CONNECTION: Elapsed = Elapsed::seconds(60);
/// So does a longer pause between two. Back-offs commonly end at two minutes.
pub const LONGEST_PERIOD: Elapsed = Elapsed::seconds(180);

struct Loop {
    streak: Streak,
    /// The latest connection, and how it ended.
    session: Session,
    reason: String,
    told_at: Option<u32>,
}

#[derive(Default)]
pub struct Loops {
    running: AHashMap<ClientKey, Loop>,
}

impl Loops {
    /// Takes one more connection of a loop. Someone who is watching hears of a new loop at once.
    pub fn extend(
        &mut self,
        session: &Session,
        ending: &Ending,
        streak: Streak,
        live: bool,
        sink: &mut dyn Sink,
    ) {
        if self.running.len() >= REMEMBERED_LOOPS {
            self.close(Time::NEVER, sink);
            let at =
                Origin { frame: session.first_frame, time: session.started, ..Origin::default() };
            let message = "there are too many reconnect loops to follow, so one may be told twice";
            sink.finding(session, &Finding::new(Check::LimitReached, None, at, message.to_owned()));
        }
        let key = ClientKey::of(session);
        let mut told_at = None;
        if let Some(mut earlier) = self.running.remove(&key) {
            if earlier.streak.first == streak.first {
                told_at = earlier.told_at
            } else {
                earlier.tell(sink)
            }
        }
        let mut running =
            Loop { streak, session: session.clone(), reason: ending.reason.clone(), told_at };
        if live && told_at.is_none() {
            running.tell(sink);
        }
        self.running.insert(key, running);
    }

    /// Tells of the loops that are over by `now`.
    pub fn close(&mut self, now: Time, sink: &mut dyn Sink) {
        let over = self.running.extract_if(|_, running| {
            now - running.streak.latest > LONGEST_PERIOD + SHORT_CONNECTION
        });
        let mut over: Vec<_> = over.map(|(_, running)| running).collect();
        over.sort_by_key(|running| running.session.number);
        over.iter_mut().for_each(|running| running.tell(sink));
    }
}

impl Loop {
    fn tell(&mut self, sink: &mut dyn Sink) {
        let Streak { count, first, latest, ip_bytes, .. } = self.streak;
        let earlier = self.told_at.replace(count);
        if earlier == Some(count) {
            return;
        }
        let period = Elapsed((latest - first).0 / i64::from(count - 1));
        let at = Origin { frame: self.session.first_frame, time: latest, ..Origin::default() };
        let message = format!("the client connected {count} times in a row, once every {period}");
        let mut finding = Finding::new(Check::ReconnectLoop, None, at, message)
            .detail(format!(
                "The attempts cost {ip_bytes} IP bytes, {} each.",
                ip_bytes / u64::from(count)
            ))
            .detail(format!("The last ended because {}.", self.reason));
        finding.repeat = earlier.is_some();
        sink.finding(&self.session, &finding);
    }
}
