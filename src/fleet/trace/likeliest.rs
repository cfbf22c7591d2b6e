//! Chooses among identical publications the one that a delivery carries.

use super::party::Party;
use super::recent::{Message, State};
use crate::limits::fleet::{COMPARED_MESSAGES, IDENTICAL_MESSAGES};
use crate::model::Time;

/// The index of a subscriber that has got the message.
pub fn received_by(message: &Message, party: &Party) -> Option<usize> {
    let is_it = |&index: &usize| std::ptr::eq(&*message.recipients[index].party, party);
    match message.due_to(party) {
        Some(index) => message.recipients[index].delivered.map(|_| index),
        None => (message.due..message.recipients.len()).rev().take(IDENTICAL_MESSAGES).find(is_it),
    }
}

/// Of publications that fit a delivery equally, the one that the subscriber is likeliest to be sent next.
pub fn best<'a>(
    newest_first: impl Iterator<Item = (u64, &'a Message)>,
    fits: &dyn Fn(&Message) -> bool,
    party: &Party,
    (is_in_group, now): (bool, Time),
) -> Option<u64> {
    let (latest, mut best) = (party.latest.get(), None);
    for (count, (number, message)) in newest_first.enumerate() {
        let is_ahead = Some(number) > latest;
        if !is_ahead && (best.is_some() || count >= COMPARED_MESSAGES) {
            break;
        } else if count >= IDENTICAL_MESSAGES {
            // The right one may lie further back.
            best.inspect(|_| party.doubt(now));
            break;
        } else if !fits(message)
            || !message.is_publication()
            || !is_ahead && received_by(message, party).is_some()
        {
            continue;
        }
        let is_due = message.due_to(party).is_some();
        let is_same_listener =
            message.source.as_ref().is_some_and(|it| it.0.session.server == party.session.server);
        let is_free = !(is_in_group && message.has_reached_group);
        let rank = (is_due, is_same_listener, is_free, message.state == State::Published);
        // Messages come in order, but nothing says that a newcomer was there for the older ones.
        let prefers_older = is_due || latest.is_some();
        if best.is_none_or(|(best, _)| rank > best || rank == best && prefers_older) {
            best = Some((rank, number));
        }
    }
    best.map(|(_, number)| number)
}
