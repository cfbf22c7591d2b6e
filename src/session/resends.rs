//! The messages that a client sends again when it resumes its session.

use super::handshake::Handshake;
use super::turn::Turn;
use crate::rules::Check;

/// A PUBLISH that had no answer when its connection ended.
#[derive(Clone, Copy)]
pub struct Unanswered {
    pub id: u16,
    pub qos: u8,
    pub fingerprint: u32,
    pub frame: u64,
}

/// What the client's last connection left unanswered, in the order of sending.
pub struct Resends {
    /// With whether each has come again.
    owed: Vec<(Unanswered, bool)>,
}

impl Resends {
    pub fn of(unanswered: Vec<Unanswered>) -> Option<Box<Self>> {
        let owed: Vec<_> = unanswered.into_iter().map(|message| (message, false)).collect();
        (!owed.is_empty()).then(|| Box::new(Self { owed }))
    }

    /// Takes a client's PUBLISH above QoS 0. Returns whether more resends are to be expected.
    #[cold]
    pub fn check(
        &mut self,
        turn: &mut Turn<'_>,
        id: u16,
        fingerprint: u32,
        handshake: &Handshake,
    ) -> bool {
        let awaited = |(it, came): &(Unanswered, bool)| {
            !came && (it.id, it.qos, it.fingerprint) == (id, turn.packet.qos(), fingerprint)
        };
        // Resends come first, so a new message ends them.
        let Some(place) = self.owed.iter().position(awaited).filter(|_| turn.whole) else {
            return false;
        };
        self.owed[place].1 = true;
        let Unanswered { qos, frame, .. } = self.owed[place].0;
        let overtaker = self.owed[place + 1..].iter().find(|(it, came)| *came && it.qos == qos);
        if !turn.packet.dup() {
            // A device that lost its store may have made an equal message anew.
            if handshake.response.is_some_and(|it| it.session_present) {
                let message = format!("PUBLISH {id} repeats the one in frame {frame}, without DUP");
                turn.warn(Check::RetryWithoutDup, message);
            }
            return false;
        }
        if let Some((newer, _)) = overtaker {
            turn.blame(Check::RetryOutOfOrder, out_of_order(id, newer.id));
        }
        true
    }
}

pub fn out_of_order(id: u16, newer: u16) -> String {
    format!("PUBLISH {id} is sent again only after the newer PUBLISH {newer}")
}
