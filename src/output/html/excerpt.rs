//! The bytes at fault, in a form that wraps to any width.

use super::text::sentence;
use crate::mqtt::{Excerpt, Pointer, Redacted};
use crate::output::finding::{masked_hex, shown_spans};

/// The remarks that are shown, and as many lines of bytes.
const POINTERS: usize = 6;
/// The bytes that a remark repeats.
const QUOTED_BYTES: usize = 8;
/// The corrected bytes that are shown.
const FIX_BYTES: usize = 60;

pub struct Bytes {
    /// Runs of hex, and whether each is at fault.
    pub sent: Vec<(String, bool)>,
    /// Which bytes, and what is wrong with them.
    pub remarks: Vec<(String, String)>,
    pub fix: Option<String>,
}

impl Bytes {
    pub fn of(excerpt: &Excerpt) -> Self {
        let (bytes, pointers) = (&excerpt.sent, &excerpt.pointers);
        let is_at_fault = |at: &usize| pointers.iter().any(|it| it.span.contains(at));
        let (mut sent, mut next) = (Vec::new(), 0);
        for span in shown_spans(excerpt).into_iter().take(POINTERS) {
            sent.extend((span.start > next).then(|| ("…".to_owned(), false)));
            next = span.end;
            for run in Vec::from_iter(span).chunk_by(|a, b| is_at_fault(a) == is_at_fault(b)) {
                sent.push((masked_hex(bytes, run[0]..run[0] + run.len()), is_at_fault(&run[0])));
            }
        }
        sent.extend((next < bytes.bytes.len()).then(|| ("…".to_owned(), false)));
        let remark = |Pointer { span, label }: &Pointer| {
            let place = match span.end.min(bytes.bytes.len()) {
                end if end > span.start => start_of(bytes, span.start, end, QUOTED_BYTES),
                _ => format!("after {} B", span.start),
            };
            (place, sentence(label))
        };
        let labelled = pointers.iter().filter(|it| !it.label.is_empty());
        Self {
            sent,
            remarks: labelled.take(POINTERS).map(remark).collect(),
            fix: excerpt.fix.as_ref().map(|fix| start_of(fix, 0, fix.bytes.len(), FIX_BYTES)),
        }
    }
}

/// At most `most` of the bytes from `start` to `end`.
fn start_of(bytes: &Redacted, start: usize, end: usize, most: usize) -> String {
    masked_hex(bytes, start..end.min(start + most)) + if end > start + most { " …" } else { "" }
}
