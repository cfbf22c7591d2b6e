//! Whether evidence that is independent of a candidate agrees with it. Many candidates decode; few are supported.

use super::candidate::Candidate;
use super::edit::{Edit, Fit};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::repair::evidence::{Evidence, Next};
use crate::mqtt::repair::shape::{Shape, TEXT_SHOWN};
use crate::mqtt::window::Urgency;
use crate::mqtt::{FaultKind, Header, Health, Mistake, Packet, PacketType};

/// A length that is out by no more than this was miscounted. By more, bytes went missing.
const MISCOUNT: usize = 4;
/// A body no longer than this is an identifier and a code, and any bytes make those.
const TRIVIAL_BODY: usize = 4;

/// `unedited` is the candidate's packet without its edits.
pub fn is_supported(evidence: &Evidence<'_>, candidate: &Candidate, unedited: &Packet<'_>) -> bool {
    candidate.mistakes() > 0
        && end_is_supported(evidence, candidate, unedited.kind)
        && candidate.edits.iter().all(|edit| edit_is_supported(evidence, candidate, edit, unedited))
}

fn end_is_supported(evidence: &Evidence<'_>, candidate: &Candidate, kind: PacketType) -> bool {
    let (end, shape, exactness) = (candidate.end, candidate.shape, candidate.exactness());
    let Ok(header) = Header::parse(evidence.window.bytes) else {
        return exactness > 0 || shape == Shape::Whole;
    };
    let (declared, sent) = (header.size(), end.at + evidence.window.hole.len);
    let mistake = candidate.length_mistake();
    // A zero after a sound packet ends a C string, unless the sender is known for such lengths.
    let ends_in_terminator = kind != PacketType::Publish
        && evidence.health() == Health::Clean
        && evidence.window.bytes.get(declared..end.at) == Some(&[0]);
    if ends_in_terminator && !mistake.is_some_and(|it| evidence.history.has_made(it)) {
        return false;
    }
    let is_near_miss = declared.abs_diff(sent) <= MISCOUNT
        && candidate.edits.is_empty()
        && candidate.header_len == header.len;
    match mistake {
        Some(_) if proves_little(evidence, candidate, kind) && exactness == 0 && !is_near_miss => {
            false
        }
        _ if declared < sent
            && shape == Shape::Binary
            && evidence.packets_within(end.at).next().is_some() =>
        {
            false
        }
        // Sound packets that follow and add up to 128 bytes would look like an overflow of the length.
        Some(Mistake::LengthEncoding)
            if declared < sent && may_be_followed(evidence, candidate, kind) =>
        {
            false
        }
        Some(Mistake::LengthEncoding) if candidate.has_exact_length() => shape != Shape::CutJson,
        Some(Mistake::LengthEncoding) => {
            let follows_a_stray =
                (1..candidate.header_len).any(|at| evidence.boundary(at).followed.is_some());
            evidence.health() > Health::Clean
                && shape >= Shape::Scalar
                && end.lines_up()
                && !follows_a_stray
        }
        Some(Mistake::LengthMismatch) if candidate.has_exact_length() => {
            end.lines_up() && shape != Shape::CutJson && !evidence.lines_up()
        }
        // Two lengths that are out by the same count of characters are no accident.
        Some(Mistake::LengthInCharacters) if exactness > 1 => end.ends_write || end.lines_up(),
        _ if declared == sent => evidence.lines_up() || end.lines_up() || shape >= Shape::Text,
        _ if declared < sent => runs_on(evidence, candidate),
        _ => stops_early(evidence, candidate, kind, declared - sent),
    }
}

/// Whether nearly any bytes would make such a packet.
fn proves_little(evidence: &Evidence<'_>, candidate: &Candidate, kind: PacketType) -> bool {
    kind != PacketType::Publish
        && (candidate.sent_len(evidence) <= TRIVIAL_BODY || kind.lists_codes())
}

/// Whether the packet is legal as it stands, and what follows is likelier a packet than more of the candidate.
fn may_be_followed(evidence: &Evidence<'_>, candidate: &Candidate, kind: PacketType) -> bool {
    !evidence.is_faulty()
        && evidence.next == Next::Unclear
        && (candidate.shape == Shape::Binary || proves_little(evidence, candidate, kind))
}

/// Whether the bytes after the declared end belong to the packet, and are not strays.
fn runs_on(evidence: &Evidence<'_>, candidate: &Candidate) -> bool {
    let (window, end, shape) = (evidence.window, candidate.end, candidate.shape);
    let Some(declared_end) = evidence.end else { return false };
    let Some(extra) = window.bytes.get(declared_end..end.at) else { return false };
    // Nothing but the end of its write shows where a binary payload ends.
    let from = if extra.len() <= MISCOUNT { declared_end } else { 0 };
    if shape == Shape::Binary && window.write_ends().any(|at| (from..end.at).contains(&at)) {
        return false;
    }
    let Some(as_read) = evidence.shape_as_read().filter(|_| evidence.health() == Health::Clean)
    else {
        return shape == Shape::Whole
            || (end.lines_up() && (shape >= Shape::Text || candidate.edits.is_empty()));
    };
    let same_write = !window.ends_write_at(declared_end);
    // The extra bytes may look like text and still begin a PUBLISH, whose first byte is an ASCII digit.
    let may_be_next_packet = end.last && evidence.decoder.could_open(extra);
    match (as_read, shape) {
        (Shape::Binary, _) if evidence.history.has_made(Mistake::LengthMismatch) => {
            same_write && end.lines_up()
        }
        _ if is_stray(extra, as_read) => false,
        (Shape::Whole, _) if candidate.edits.is_empty() => {
            !evidence.is_kind(PacketType::Publish) && same_write
        }
        (Shape::Whole, _) => candidate.exactness() > 0,
        (_, Shape::Whole) => true,
        _ if !end.lines_up() => false,
        (_, Shape::Scalar) => same_write || (as_read < Shape::Scalar && !may_be_next_packet),
        (Shape::Scalar, _) => same_write && candidate.exactness() > 0,
        (Shape::Binary | Shape::Empty, _) | (_, Shape::Text | Shape::CutJson) => same_write,
        _ => false,
    }
}

/// Whether bytes after a payload of shape `before` are a line ending, a string's terminator or a modem's chatter:
/// a command, a reply, the escape, the prompt for data, or the Ctrl-Z that ends it.
fn is_stray(bytes: &[u8], before: Shape) -> bool {
    let is_line =
        matches!(bytes.last(), Some(b'\r' | b'\n')) && bytes.is_ascii() && before != Shape::CutJson;
    is_line
        // Only one binary payload in 256 ends in a zero, but every C string does.
|| (matches!(before, Shape::Empty | Shape::Binary) && bytes == [0])
        || [&b"AT"[..], b"\r\n", b"+++"].iter().any(|start| bytes.starts_with(start))
        || matches!(bytes, b"> " | b"\x1a")
}

/// Whether the packet is complete `lacking` bytes before its declared end, and was not just cut off or held up.
fn stops_early(
    evidence: &Evidence<'_>,
    candidate: &Candidate,
    kind: PacketType,
    lacking: usize,
) -> bool {
    let (end, shape) = (candidate.end, candidate.shape);
    if evidence.health() == Health::Broken && shape == Shape::Whole {
        return end.lines_up() || end.ends_write;
    }
    let is_readable = shape >= Shape::Scalar
        || (shape == Shape::Text && evidence.payload_before(end.at) >= TEXT_SHOWN);
    let is_exact = candidate.exactness() > 0 || candidate.length.is_none();
    let is_close = is_exact || lacking <= MISCOUNT;
    let overruns = evidence.end.is_some() && !evidence.lines_up();
    if end.followed.is_none() {
        let nothing_more_came = match evidence.urgency {
            _ if !end.last => overruns,
            Urgency::Finished => true,
            urgency => {
                urgency.sender_stopped()
                    && shows_that_it_is_whole(evidence, candidate, kind, is_close)
            }
        };
        // Where the middle of a payload is not held, any closing brace passes for the end of its JSON.
        let is_whole = shape == Shape::Whole
            && (is_close || !end.last || evidence.window.ends_with_short_write());
        return end.ends_write && nothing_more_came && (is_whole || (is_readable && is_exact));
    }
    // While the packet is unfinished or lines up, the packets that follow may be its payload.
    let has_failed = evidence.is_faulty() || overruns || evidence.urgency == Urgency::Finished;
    match shape {
        Shape::Whole => end.ends_write || has_failed,
        Shape::CutJson => false,
        _ => is_close && (has_failed || (is_readable && end.ends_write)),
    }
}

/// When the peer hangs up or the link goes quiet, the sender may have had more to write.
/// So the bytes themselves must show that it had not.
fn shows_that_it_is_whole(
    evidence: &Evidence<'_>,
    candidate: &Candidate,
    kind: PacketType,
    is_close: bool,
) -> bool {
    let window = evidence.window;
    let is_one_write = !window.splits_write_before(window.len())
        && (is_close || (window.hole.len == 0 && window.ends_with_short_write()));
    let closes_itself = match kind {
        PacketType::Publish => candidate.shape == Shape::Whole,
        _ => kind == PacketType::Connect && candidate.edits.is_empty(),
    };
    (is_one_write && !proves_little(evidence, candidate, kind)) || (is_close && closes_itself)
}

/// Whether the edit explains the packet better than `unedited` does itself.
fn edit_is_supported(
    evidence: &Evidence<'_>,
    candidate: &Candidate,
    edit: &Edit,
    unedited: &Packet<'_>,
) -> bool {
    let (before, after) = (evidence.shape(unedited, candidate.end.at), candidate.shape);
    if candidate.mistakes() > 1 {
        // With two mistakes, the end of almost any text passes for a number or a word, so more is required.
        let reads_well = unedited.health == Health::Clean && before != Shape::Binary;
        if after < Shape::Scalar
            || (reads_well && after < Shape::Whole)
            || is_cut_off(evidence, candidate)
        {
            return false;
        }
    }
    let is_exact = edit.fit == Fit::Exact;
    let is_string = matches!(edit.mistake(), Mistake::StringLength | Mistake::LengthInCharacters);
    let has_only =
        |kinds: &[FaultKind]| unedited.faults().iter().all(|fault| kinds.contains(&fault.kind));
    match unedited.health {
        _ if is_exact
            && (unedited.health == Health::Broken || (is_string && candidate.exactness() > 1)) =>
        {
            true
        }
        Health::Broken if (edit.hypothesis.is_guess)(unedited, after > before) => {
            evidence.history.has_made(edit.mistake())
        }
        Health::Broken if unedited.kind != PacketType::Publish => true,
        // Where topic and payload are both text, only a field between them shows where one ends.
        Health::Broken if is_string => {
            after == Shape::Whole
                || (after >= Shape::Empty
                    && (unedited.qos() > 0 || unedited.version.has_properties()))
        }
        Health::Broken => {
            evidence.history.has_made(edit.mistake())
                || (after >= Shape::Empty && !opens_with_control(evidence, candidate))
        }
        Health::Clean => {
            after > before
                && (after == Shape::Whole
                    || (candidate.length.is_none() && after >= Shape::Text)
                    || (is_string && after == Shape::Scalar))
        }
        _ if unedited.kind != PacketType::Publish => {
            is_string && is_exact && has_only(&[FaultKind::NotUtf8])
        }
        _ if is_string && has_only(&[FaultKind::NulCharacter]) => {
            after >= Shape::Empty && (after >= before || after >= Shape::Text)
        }
        _ if is_string && has_only(&[FaultKind::NotUtf8, FaultKind::ControlCharacter]) => {
            // A topic that is ASCII but for its last byte can form a character with a binary payload by chance.
            let has_one_odd_byte = unedited
                .topic
                .and_then(<[u8]>::split_last)
                .is_some_and(|(_, rest)| rest.is_ascii());
            (is_exact && !(has_one_odd_byte && after == Shape::Binary))
                || (after > before && after >= Shape::Scalar)
        }
        _ => !is_string && after > before && after >= Shape::Scalar,
    }
}

/// Whether the bytes are the sound start of a longer packet, which explains two long lengths at once.
fn is_cut_off(evidence: &Evidence<'_>, candidate: &Candidate) -> bool {
    let end = candidate.end.at;
    let begun = evidence.window.head().get(..end).and_then(|sent| evidence.decoder.decode(sent));
    // A sender that counts a string's terminator is out by just one in both lengths.
    begun.is_some_and(|it| {
        it.health == Health::Clean && it.payload_size.is_none() && it.size > end + 1
    })
}

/// A small property length reads as a tab or a line feed, which does not make it text.
fn opens_with_control(evidence: &Evidence<'_>, candidate: &Candidate) -> bool {
    let corrected = candidate.corrected(evidence, KEPT_BYTES);
    evidence
        .decoder
        .decode(&corrected)
        .is_some_and(|packet| packet.payload.first().is_some_and(u8::is_ascii_control))
}
