//! Says why records do not open: a missing key, a wrong key or a damaged record.

use super::keylog::{KeyLog, Label};
use super::opener::Opener;
use crate::limits::transport::FAILURES_OF_A_WRONG_KEY;
use crate::model::{BySide, NoticeKind, Origin, Side};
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
pub struct Trouble {
    runs: BySide<Option<Run>>,
    /// A cause that lasts is given once.
    lasting_cause_given: bool,
}

impl Trouble {
    pub fn failed(&mut self, side: Side, origin: Origin, opener: &Opener, out: &mut Outlet<'_>) {
        let new = Run { first: origin, count: 0, had_key: opener.has_key(), explained: false };
        let run = self.runs[side].get_or_insert(new);
        run.count = run.count.saturating_add(1);
        if run.explained {
            return;
        }
        // One failure under an untried key could be damage, which the next record will show.
        let certain = opener.is_proven() || (run.had_key && run.count >= FAILURES_OF_A_WRONG_KEY);
        if certain || (!run.had_key && opener.lacks_last_key(&out.context.keys)) {
            self.explain(side, opener, out);
        }
    }

    /// A record opened, so the key was right and those before it were damaged.
    pub fn opened(&mut self, side: Side, out: &mut Outlet<'_>) {
        if let Some(run) = self.runs[side].take().filter(|run| run.had_key && !run.explained) {
            damaged(side, run.first, out);
        }
    }

    /// Gives the likeliest cause of the failures so far, without waiting for more evidence.
    pub fn explain(&mut self, side: Side, opener: &Opener, out: &mut Outlet<'_>) {
        let Some(run) = self.runs[side].as_mut().filter(|run| !run.explained) else { return };
        run.explained = true;
        let (run, label) = (*run, opener.label());
        let lone = run.count == 1 && out.wrapping().tls.as_ref().is_some_and(|tls| tls.decrypted);
        if opener.is_proven() || (lone && run.had_key) {
            damaged(side, run.first, out);
        } else if run.had_key {
            self.lasting(NoticeKind::TlsKeyWrong, side, run.first, out, |_| {
                format!("the key log's {} for this connection does not open it", label.name())
            });
        } else {
            self.lasting(NoticeKind::TlsKeyMissing, side, run.first, out, |log| {
                missing(log, opener, label)
            });
        }
    }

    /// Gives a reason why the rest cannot be read. A connection that is not known to be MQTT by now never will be.
    pub fn lasting(
        &mut self,
        kind: NoticeKind,
        side: Side,
        origin: Origin,
        out: &mut Outlet<'_>,
        text: impl FnOnce(&KeyLog) -> String,
    ) {
        if !std::mem::replace(&mut self.lasting_cause_given, true) {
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

fn missing(log: &KeyLog, opener: &Opener, label: Label) -> String {
    let random = opener.client_random();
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
