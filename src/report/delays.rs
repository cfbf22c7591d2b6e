//! Latency overall and by client.

use std::cmp::Reverse;

use super::{ClientKey, Latencies, Spread, client_key};
use crate::sink::{Event, Exchange, InferredRecord, Sent, Session};

/// One spread for each of [`Latencies::EXCHANGES`].
pub type Spreads = [Option<Spread>; Latencies::EXCHANGES.len()];

pub struct Delays {
    most_clients: usize,
    numbers: hashbrown::HashMap<ClientKey, usize>,
    by_client: Vec<Latencies>,
    /// Those of the clients that came after the limit.
    later: Latencies,
    /// The number of each live session's client, if it has one.
    slots: Vec<Option<usize>>,
}

/// The spreads, overall and by client.
pub struct DelaySummary {
    pub overall: Spreads,
    /// Those with the longest delays first.
    pub slowest: Vec<(ClientKey, Spreads)>,
    /// How many clients were told apart, and completed an exchange.
    pub measured: usize,
    /// Later clients count only overall.
    pub is_full: bool,
}

impl Delays {
    /// Tells apart the first `most_clients`.
    pub fn new(most_clients: usize) -> Self {
        let (numbers, by_client, later, slots) = Default::default();
        Self { most_clients, numbers, by_client, later, slots }
    }

    #[inline]
    pub fn event(&mut self, session: &Session, event: Event<'_>) {
        match event {
            Event::Opened => self.slots.get_mut(session.slot).into_iter().for_each(|it| *it = None),
            Event::Packet(Sent { answers: Some(answer), .. })
            | Event::Record(InferredRecord { answers: Some(answer), .. }) => {
                self.of(session).add(answer)
            }
            Event::Packet(&Sent { forwarded_after: Some(delay), .. }) => {
                self.of(session).record(Exchange::Forwarding, delay)
            }
            _ => {}
        }
    }

    fn of(&mut self, session: &Session) -> &mut Latencies {
        let number = self.slots.get(session.slot).copied().flatten();
        match number.or_else(|| self.admit(session)) {
            Some(number) => &mut self.by_client[number],
            None => &mut self.later,
        }
    }

    /// Numbers a client at its first delay, so that connections which never get an answer take no room.
    fn admit(&mut self, session: &Session) -> Option<usize> {
        let key = client_key(session);
        let number = self.numbers.get(&key).copied().or_else(|| {
            let number = Some(self.by_client.len()).filter(|&number| number < self.most_clients)?;
            self.numbers.insert(key, number);
            self.by_client.push(Latencies::default());
            Some(number)
        });
        self.slots.resize(self.slots.len().max(session.slot + 1), None);
        self.slots[session.slot] = number;
        number
    }

    pub fn summarise(self, listed: usize) -> DelaySummary {
        let spreads =
            |latencies: &Latencies| Latencies::EXCHANGES.map(|exchange| latencies.of(exchange));
        let is_full = spreads(&self.later).iter().any(Option::is_some);
        let mut overall = self.later;
        self.by_client.iter().for_each(|latencies| overall.merge(latencies));
        let ranked = |(key, number): (ClientKey, usize)| {
            Some((Reverse(self.by_client[number].longest()?), number, key))
        };
        let mut clients: Vec<_> = self.numbers.into_iter().filter_map(ranked).collect();
        clients.sort_unstable();
        DelaySummary {
            overall: spreads(&overall),
            measured: clients.len(),
            slowest: clients
                .into_iter()
                .take(listed)
                .map(|(_, number, key)| (key, spreads(&self.by_client[number])))
                .collect(),
            is_full,
        }
    }
}
