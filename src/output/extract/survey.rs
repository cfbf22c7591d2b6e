//! Watches the analysis, and adds each session's legs to the plan.

use std::io;

use hashbrown::HashMap;

use super::ledger::{Ledger, Obstacle};
use super::plan::{Leg, Plan, Step};
use crate::capture::{Block, Spool};
use crate::limits::output::EXTRACT_STRETCHES;
use crate::limits::pipeline::RECENT_STARTS;
use crate::model::digest;
use crate::model::{BySide, Chunk, LayerPart, Side};
use crate::mqtt::{Examined, Secrets};
use crate::net::{ConnectionKey, Headers};
use crate::pipeline::Tap;
use crate::sink::Session;
use crate::transport::Context;

/// The frames of a connection under one pair of addresses.
struct SeenLeg {
    key: ConnectionKey,
    client_is_forward: bool,
    first_frame: u64,
    last_frame: u64,
}

#[derive(Default)]
struct Connection {
    legs: Vec<SeenLeg>,
    ledgers: BySide<Ledger>,
    client_randoms: Vec<Vec<u8>>,
}

pub struct Survey<'p> {
    pub(super) plan: &'p Plan,
    pub(super) secrets: Secrets,
    /// By slot.
    connections: Vec<Connection>,
    /// The first frames of legs that have just turned out to be legs of other connections.
    merged: HashMap<ConnectionKey, u64>,
    /// The records of a source that cannot be read again.
    pub(super) kept: Option<Spool>,
    pub(super) context: Option<Context>,
}

impl<'p> Survey<'p> {
    pub fn new(plan: &'p Plan, secrets: Secrets, can_read_again: bool) -> Self {
        let kept = (!can_read_again).then(|| Spool::new(u64::MAX));
        Self { plan, secrets, connections: Vec::new(), merged: HashMap::new(), kept, context: None }
    }

    /// Nothing if no byte is to be overwritten.
    fn ledger(&mut self, slot: usize, sender: Side) -> Option<&mut Ledger> {
        let connection = self.connections.get_mut(slot).filter(|_| self.secrets == Secrets::Masked);
        connection.map(|it| &mut it.ledgers[sender])
    }

    fn take(&mut self, slot: usize) -> Connection {
        self.connections.get_mut(slot).map(std::mem::take).unwrap_or_default()
    }
}

impl Tap for Survey<'_> {
    fn records(&mut self, block: &Block) -> io::Result<()> {
        self.kept.as_mut().map_or(Ok(()), |kept| kept.make_room().map(|()| kept.push(block)))
    }

    fn segment(&mut self, slot: usize, sender: Side, headers: &Headers) {
        let ((key, forward), frame) = (headers.connection_key(), headers.segment(&[]).frame);
        self.connections.resize_with(self.connections.len().max(slot + 1), Connection::default);
        let legs = &mut self.connections[slot].legs;
        match legs.iter_mut().find(|seen| seen.key == key) {
            Some(seen) => seen.last_frame = seen.last_frame.max(frame),
            None => {
                legs.reserve_exact(1);
                legs.push(SeenLeg {
                    key,
                    client_is_forward: forward == (sender == Side::Client),
                    first_frame: self
                        .merged
                        .remove(&key)
                        .filter(|_| !legs.is_empty())
                        .unwrap_or(frame),
                    last_frame: frame,
                });
            }
        }
    }

    fn layer(&mut self, slot: usize, sender: Side, part: LayerPart<'_>) {
        match (part, self.ledger(slot, sender)) {
            (LayerPart::Bytes { place, len, secrets }, Some(ledger)) => {
                ledger.layer(place, len, secrets)
            }
            (LayerPart::TlsStart(seq), Some(ledger)) => ledger.tls_starts(seq),
            (LayerPart::ClientRandom(random), None) => {
                let randoms = self.connections.get_mut(slot).map(|it| &mut it.client_randoms);
                if let Some(randoms) =
                    randoms.filter(|it| it.last().is_none_or(|last| *last != random))
                {
                    randoms.push(random.to_vec());
                }
            }
            _ => {}
        }
    }

    fn data(&mut self, slot: usize, sender: Side, chunk: &Chunk<'_>) {
        self.ledger(slot, sender).into_iter().for_each(|ledger| ledger.data(chunk));
    }

    fn examined(&mut self, slot: usize, sender: Side, examined: Examined<'_>) {
        self.ledger(slot, sender).into_iter().for_each(|ledger| ledger.examined(examined));
    }

    fn release(&mut self, session: &Session, is_session: bool) {
        let Connection { legs, ledgers, mut client_randoms } = self.take(session.slot);
        if !is_session {
            return;
        }
        let [(client, first), (server, second)] = ledgers.0.map(Ledger::finish);
        let refusal = refusal(session, [first, second]).filter(|_| self.secrets == Secrets::Masked);
        for seen in legs {
            let (forward, backward) =
                if seen.client_is_forward { (&client, &server) } else { (&server, &client) };
            let leg = Leg {
                session: session.number,
                key: digest(seen.key),
                last_frame: seen.last_frame,
                forward: forward.clone(),
                backward: backward.clone(),
                client_randoms: std::mem::take(&mut client_randoms),
                refusal: refusal.clone(),
            };
            self.plan.add(seen.first_frame, &Step { leg: Some(leg), comment: None });
        }
    }

    fn merge(&mut self, slot: usize) {
        if self.merged.len() >= RECENT_STARTS {
            self.merged.clear();
        }
        let legs = self.take(slot).legs;
        self.merged.extend(legs.into_iter().map(|seen| (seen.key, seen.first_frame)));
    }

    fn finish(&mut self, context: Context) {
        self.context = Some(context);
    }
}

fn refusal(session: &Session, obstacles: [Option<Obstacle>; 2]) -> Option<String> {
    let is_unreachable = obstacles.contains(&Some(Obstacle::Unreachable));
    match session.tls() {
        _ if obstacles.contains(&Some(Obstacle::TooManyStretches)) => {
            Some(format!("has more than {EXTRACT_STRETCHES} places to overwrite"))
        }
        Some(tls) if tls.null_cipher && (is_unreachable || !tls.decrypted) => Some(
            "may have a secret in TLS records that are signed but not encrypted, so they cannot be changed".into(),
        ),
        None if is_unreachable => Some(
            "may have a secret inside a compressed WebSocket message, where it cannot be overwritten".into(),
        ),
        _ => None,
    }
}
