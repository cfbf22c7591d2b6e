//! Says why records do not open: a missing key, a wrong key or a damaged record.

use super::decryptor::Decryptor;
use crate::limits::transport::FAILURES_OF_A_WRONG_KEY;
use crate::model::{BySide, NoticeKind, Origin, Side};
use crate::transport::keylog::{KeyLog, Label};
use crate::transport::outlet::Outlet;

/// Records of one direction that failed in a row, with no gap to explain it.
#[derive(Clone, Copy)]
struct Run {
    first: Origin,
    count: u8,
    had_key: bool,
    explained: bool,
}

#[derive(Default)]
pub struct Failures {
    runs: BySide<Option<Run>>,
    has_given_up: bool,
}

impl Failures {
    pub fn failed(
        &mut self,
        side: Side,
        origin: Origin,
        decryptor: &Decryptor,
        out: &mut Outlet<'_>,
    ) {
        let new = Run { first: origin, count: 0, had_key: decryptor.has_key(), explained: false };
        let run = self.runs[side].get_or_insert(new);
        run.count = run.count.saturating_add(1);
        if run.explained {
            return;
        }
        // One failure under an untried key could be damage, which the next record will show.
        let certain =
            decryptor.is_proven() || (run.had_key && run.count >= FAILURES_OF_A_WRONG_KEY);
        if certain || (!run.had_key && decryptor.lacks_last_key(&out.context.keys)) {
            self.explain(side, decryptor, out);
        }
    }

    /// A record opened, so the key was right and those before it were damaged.
    pub fn opened(&mut self, side: Side, out: &mut Outlet<'_>) {
        if let Some(run) = self.runs[side].take().filter(|run| run.had_key && !run.explained) {
            damaged(side, run.first, out);
        }
    }

    /// Gives the likeliest cause of the failures so far, without waiting for more evidence.
    pub fn explain(&mut self, side: Side, decryptor: &Decryptor, out: &mut Outlet<'_>) {
        let Some(run) = self.runs[side].as_mut().filter(|run| !run.explained) else { return };
        run.explained = true;
        let (run, label) = (*run, decryptor.label());
        let lone = run.count == 1 && out.wrapping().tls.as_ref().is_some_and(|tls| tls.decrypted);
        if decryptor.is_proven() || (lone && run.had_key) {
            damaged(side, run.first, out);
        } else if run.had_key {
            self.give_up(NoticeKind::TlsKeyWrong, side, run.first, out, |_| {
                format!("the key log's {} for this connection does not open it", label.name())
            });
        } else {
            self.give_up(NoticeKind::TlsKeyMissing, side, run.first, out, |log| {
                missing(log, decryptor, label)
            });
        }
    }

    /// Says once why the rest cannot be read, and drops the connection unless it is known to be MQTT.
    pub fn give_up(
        &mut self,
        kind: NoticeKind,
        side: Side,
        origin: Origin,
        out: &mut Outlet<'_>,
        text: impl FnOnce(&KeyLog) -> String,
    ) {
        if !std::mem::replace(&mut self.has_given_up, true) {
            let text = text(&out.context.keys);
            out.notice(kind, side, origin, text);
            out.reject();
        }
    }
}

fn damaged(side: Side, origin: Origin, out: &mut Outlet<'_>) {
    let text = "a TLS record fails authentication under a key that opens others, so it was damaged";
    out.notice(NoticeKind::TlsUnreadable, side, origin, text);
}

fn missing(log: &KeyLog, decryptor: &Decryptor, label: Label) -> String {
    let random = decryptor.client_random();
    if log.is_empty() {
        "it is encrypted and no keys were read; --keylog FILE shows what is inside".into()
    } else if log.knows(random) {
        format!("the key log has other lines for this connection, and no {}", label.name())
    } else {
        format!(
            "the key log has no line for this connection (client random {}...)",
            hex::encode(&random[..8])
        )
    }
}
