//! Keeps one direction's key and record number, and finds them again after a loss.

use std::iter::{once, successors};

use super::cipher::{Key, Opened, Protection};
use super::records::Record;
use super::schedule::{SecurityParameters, updated};
use super::suites::Mode;
use crate::limits::transport::{FAILED_SEARCHES, RECORD_SEARCH_BYTES, RECORDS_INTO_NEXT_KEY};
use crate::model::Side;
use crate::transport::keylog::{KeyLog, Label, Random, Secret};

/// A header, one byte of text and the shortest tag.
const SHORTEST_RECORD: u64 = 14;
/// Setting a cipher up takes about as long as decrypting this many bytes.
const ATTEMPT_COST: usize = 512;

/// One key, and the number of the next record under it.
#[derive(Clone, Copy)]
struct Epoch {
    label: Label,
    keys: Option<(Secret, Key)>,
    next_record: u64,
}

pub struct Decryptor {
    side: Side,
    parameters: SecurityParameters,
    epoch: Epoch,
    /// The secret has opened a record, so it is the right one.
    proven: bool,
    /// Records that came and did not open, since the last that did.
    unopened: u64,
    /// The most records that gaps can have hidden in that time.
    unseen: u64,
    failed_searches: u8,
}

impl Decryptor {
    pub fn new(side: Side, parameters: SecurityParameters, label: Label) -> Self {
        let epoch = Epoch { label, keys: None, next_record: 0 };
        Self { side, parameters, epoch, proven: false, unopened: 0, unseen: 0, failed_searches: 0 }
    }

    /// Uses the master secret of a resumed session, which the log has under another connection's name.
    pub fn resume(&mut self, master: Secret) {
        self.epoch = self.with_secret(Label::Master, Some(master));
    }

    pub fn protection(&self) -> Protection {
        self.parameters.protection
    }

    /// The secret that the next record should need.
    pub fn label(&self) -> Label {
        self.epoch.label
    }

    pub fn client_random(&self) -> &Random {
        &self.parameters.randoms[Side::Client]
    }

    pub fn has_given_up(&self) -> bool {
        self.failed_searches >= FAILED_SEARCHES
    }

    pub fn is_in_handshake(&self) -> bool {
        matches!(self.epoch.label, Label::ClientHandshake | Label::ServerHandshake)
    }

    pub fn has_key(&self) -> bool {
        self.epoch.keys.is_some()
    }

    pub fn is_proven(&self) -> bool {
        self.proven
    }

    /// Whether the record just opened can be the first to carry application data.
    pub fn is_at_start(&self) -> bool {
        // In TLS 1.2 the Finished message comes first under the same key.
        self.epoch.next_record <= if self.protection().tls13 { 1 } else { 2 }
    }

    /// Whether the log lacks the secret of this direction's application data.
    pub fn lacks_last_key(&self, log: &KeyLog) -> bool {
        let label = if self.protection().tls13 { Label::traffic(self.side) } else { Label::Master };
        log.get(self.client_random(), label).is_none()
    }

    /// One record went by unread.
    pub fn miss_record(&mut self) {
        self.unopened += 1;
    }

    /// Some bytes went by unread, perhaps an unknown number.
    pub fn miss_bytes(&mut self, len: Option<u32>) {
        self.unseen =
            self.unseen.saturating_add(u64::from(len.unwrap_or(u32::MAX)) / SHORTEST_RECORD + 2);
    }

    /// Moves to the next TLS 1.3 key, as a handshake message said to.
    pub fn advance(&mut self, log: &KeyLog) {
        if let Some(next) = self.after(&self.epoch, log) {
            self.proven &= next.label == self.epoch.label;
            self.epoch = next;
        }
    }

    pub fn open(
        &mut self,
        record: Record<'_>,
        log: &KeyLog,
        plaintext: &mut [u8],
    ) -> Option<Opened> {
        if !self.has_key() {
            self.epoch = self.logged(self.epoch.label, log);
        }
        let expected = self.epoch.next_record + self.unopened;
        let protection = self.protection();
        if protection.suite.mode == Mode::Null && (protection.tls13 || !self.has_key()) {
            self.epoch.next_record = expected + 1;
            (self.unopened, self.unseen) = (0, 0);
            return protection.open_unverified(record, plaintext);
        }
        let direct = self
            .epoch
            .keys
            .as_ref()
            .and_then(|(_, key)| key.open(protection, expected, record, plaintext));
        let opened = match direct {
            Some(_) => {
                self.epoch.next_record = expected + 1;
                direct
            }
            None => self.search(record, log, plaintext),
        };
        match opened {
            Some(_) => {
                (self.proven, self.unopened, self.unseen, self.failed_searches) = (true, 0, 0, 0)
            }
            None => self.miss_record(),
        }
        opened
    }

    /// Tries the record numbers and the later keys that what went unread could have led to.
    #[cold]
    fn search(&mut self, record: Record<'_>, log: &KeyLog, plaintext: &mut [u8]) -> Option<Opened> {
        let affordable = if self.has_given_up() {
            0
        } else {
            RECORD_SEARCH_BYTES / (record.bytes.len() + ATTEMPT_COST)
        };
        // One more, for a Finished message that was taken for plain text.
        let reach = self.unseen.saturating_add(self.unopened + 1).min(affordable as u64);
        let later =
            successors(self.after(&self.epoch, log), |epoch| self.after(epoch, log)).take(2);
        let mut candidates = once((self.epoch, reach))
            .chain(later.map(|epoch| (epoch, reach.min(RECORDS_INTO_NEXT_KEY))));
        let mut searched = false;
        let found = candidates.find_map(|(epoch, reach)| {
            let (_, key) = epoch.keys?;
            searched = true;
            (epoch.next_record..=epoch.next_record + reach).find_map(|number| {
                let opened = key.open(self.protection(), number, record, plaintext)?;
                Some((Epoch { next_record: number + 1, ..epoch }, opened))
            })
        });
        self.failed_searches = self.failed_searches.saturating_add(searched.into());
        let (epoch, opened) = found?;
        self.epoch = epoch;
        Some(opened)
    }

    fn after(&self, epoch: &Epoch, log: &KeyLog) -> Option<Epoch> {
        match epoch.label {
            Label::Master => None,
            Label::ClientEarly => Some(self.logged(Label::ClientHandshake, log)),
            Label::ClientHandshake | Label::ServerHandshake => {
                Some(self.logged(Label::traffic(self.side), log))
            }
            Label::ClientTraffic | Label::ServerTraffic => {
                epoch.keys.map(|(secret, _)| self.with_secret(epoch.label, Some(updated(&secret))))
            }
        }
    }

    fn logged(&self, label: Label, log: &KeyLog) -> Epoch {
        self.with_secret(label, log.get(self.client_random(), label))
    }

    fn with_secret(&self, label: Label, secret: Option<Secret>) -> Epoch {
        let keys = secret.map(|secret| (secret, self.parameters.key(self.side, &secret)));
        Epoch { label, keys, next_record: 0 }
    }
}
