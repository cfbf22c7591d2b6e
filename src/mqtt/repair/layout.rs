//! Tries other ways to lay out a packet: another header, another end, an edit to its body.

use super::case::{Boundary, Case, Outlook};
use super::edit::{self, Edit, assemble};
use super::shape::{self, Shape, surplus_bytes};
use crate::limits::mqtt::KEPT_BYTES;
use crate::mqtt::window::Urgency;
use crate::mqtt::{
    FaultKind, FieldName, Header, Health, MAX_REMAINING_LENGTH, Mistake, Packet, PacketType, Value,
    varint,
};

/// A length that is out by no more than this was miscounted. By more, bytes went missing.
const MISCOUNT: usize = 4;

/// One way to read the bytes, under which they are a sound packet.
#[derive(Clone, Debug)]
pub struct Layout {
    /// The length of the fixed header as it was sent.
    pub width: usize,
    pub end: Boundary,
    /// What is wrong with Remaining Length.
    pub length: Option<Mistake>,
    pub edit: Option<Edit>,
    pub shape: Shape,
    /// How many of its mistakes are one particular slip.
    exact: u8,
}

impl Layout {
    /// The packet's own header and end, with an edit.
    pub fn edited(case: &Case<'_>, edit: Edit) -> Option<Self> {
        let (width, end) = (Header::parse(case.window.bytes).ok()?.len, case.boundary(case.end?));
        let mut layout = Self {
            width,
            end,
            length: None,
            exact: edit.exact.into(),
            edit: Some(edit),
            shape: Shape::Binary,
        };
        layout.shape = layout.try_out(case)?;
        Some(layout)
    }

    /// The length of the body as it was sent.
    pub fn sent_len(&self, case: &Case<'_>) -> usize {
        self.end.at + case.window.hole.len - self.width
    }

    /// The corrected packet, up to `most` bytes of its body.
    pub fn corrected(&self, case: &Case<'_>, most: usize) -> Vec<u8> {
        let head = case.window.head();
        let held =
            &head[self.width..self.end.at.min(head.len()).min(most.saturating_add(self.width))];
        assemble(first_byte(head[0]), held, self.sent_len(case), self.edit.as_ref())
    }

    /// Whether the evidence is so good that more bytes could not change the verdict.
    pub fn is_conclusive(&self, case: &Case<'_>) -> bool {
        let own_end = case.end == Some(self.end.at) && case.health() < Health::Broken;
        // With two lengths to choose, the last string can be made to end wherever the bytes so far do.
        let cut_to_fit = self.mistakes() > 1
            && case.literal.is_some_and(|packet| packet.kind != PacketType::Publish);
        let convincing = (self.shape == Shape::Whole && !cut_to_fit)
            || own_end
            || (self.length == Some(Mistake::LengthEncoding) && self.exact > 0);
        // One packet after an early end may have been written into the middle, with the rest still to come.
        let ends_early = case.end.is_none_or(|end| self.end.at < end);
        let followed =
            if ends_early { self.end.is_well_followed() } else { self.end.followed.is_some() };
        // A sender that writes a packet in pieces may have more of it to come.
        let may_go_on = self.end.last && case.window.splits_write_before(self.end.at);
        followed || (self.end.lines_up() && convincing && !may_go_on)
    }

    fn try_out(&self, case: &Case<'_>) -> Option<Shape> {
        let corrected = self.corrected(case, KEPT_BYTES);
        let packet =
            case.lens.decode(&corrected).filter(|packet| packet.health == Health::Clean)?;
        Some(case.shape(&packet, self.end.at))
    }

    fn mistakes(&self) -> usize {
        let edit = self.edit.as_ref().map(|edit| edit.mistake);
        usize::from(edit.is_some()) + usize::from(self.length.is_some() && self.length != edit)
    }

    /// Higher is likelier.
    fn rank(&self, case: &Case<'_>) -> impl Ord + use<> {
        let habitual = self.edit.as_ref().is_some_and(|edit| case.habits.include(edit.mistake));
        (
            self.shape == Shape::Whole,
            self.exact > 1,
            self.shape.max(Shape::CutJson),
            std::cmp::Reverse(self.mistakes()),
            self.length.is_some_and(|mistake| case.habits.include(mistake)),
            self.exact,
            habitual,
            self.end.lines_up(),
        )
    }
}

/// The first byte with its reserved flags right, since one hand-built packet often has several mistakes.
fn first_byte(sent: u8) -> u8 {
    match PacketType::of(sent) {
        Some(PacketType::Subscribe | PacketType::Unsubscribe) if sent & 0x0f == 0 => sent | 0b0010,
        _ => sent,
    }
}

/// The likeliest layout that the evidence bears out. `misframed` says that the packet's own end is in doubt.
pub fn best(case: &Case<'_>, misframed: bool) -> Option<Layout> {
    let bytes = case.window.head();
    if !case.lens.could_open(&[first_byte(*bytes.first()?)]) {
        return None;
    }
    let header = Header::parse(bytes).ok();
    let mut widths: Vec<_> = header.map(|header| header.len).into_iter().collect();
    if misframed {
        widths.extend(
            [2, 3, 5]
                .into_iter()
                .filter(|&width| header.is_none_or(|it| it.len != width) && width <= bytes.len()),
        );
    }
    let mut likely: Vec<_> = widths
        .iter()
        .flat_map(|&width| plain_values(&bytes[1..width]).map(|len| width + len))
        .collect();
    likely.extend(header.and_then(|header| header.remaining.checked_sub(case.window.hole.len)));
    likely.extend(case.end);
    // One plain byte holds only the low bits of a longer length.
    let wrapped = bytes.get(1).filter(|_| misframed).map(|&low| 2 + usize::from(low));
    likely.extend(wrapped.into_iter().flat_map(|end| (1..8).map(move |laps| end + 256 * laps)));
    let mut ends = if misframed {
        case.boundaries(&likely)
    } else {
        case.end.map(|at| case.boundary(at)).into_iter().collect()
    };

    // A clean packet that ends where it says has at most one of the mistakes that habits show.
    ends.retain(|end| case.health() > Health::Clean || case.end != Some(end.at));

    // A client id that ends in digits, with the string after it, spells a PUBLISH.
    let is_connect = PacketType::of(bytes[0]) == Some(PacketType::Connect);
    let mut best: Option<Layout> = None;
    for &width in &widths {
        // A packet does not run on over sound packets, unless its length says so to the byte.
        let next_packet = ends
            .iter()
            .find(|end| end.at >= width && end.followed.is_some())
            .map_or(usize::MAX, |end| end.at);
        for &end in ends.iter().filter(|end| {
            end.at >= width && (end.at <= next_packet || is_connect || likely.contains(&end.at))
        }) {
            let fits = |layout: &Layout| {
                end.at <= next_packet
                    || case.end == Some(end.at)
                    || layout.length == Some(Mistake::LengthEncoding)
                    || (is_connect && layout.edit.is_none())
            };
            for layout in
                layouts(case, width, end, header.is_some_and(|header| header.len == width))
                    .into_iter()
                    .filter(fits)
            {
                if best.as_ref().is_none_or(|best| layout.rank(case) > best.rank(case)) {
                    best = Some(layout);
                }
            }
        }
    }
    best
}

/// The length bytes read as a plain integer, either way round.
fn plain_values(bytes: &[u8]) -> [usize; 2] {
    let push = |value: usize, &byte: &u8| value << 8 | usize::from(byte);
    [bytes.iter().fold(0, push), bytes.iter().rev().fold(0, push)]
}

fn layouts(case: &Case<'_>, width: usize, end: Boundary, with_edits: bool) -> Vec<Layout> {
    let bare = Layout { width, end, length: None, edit: None, shape: Shape::Binary, exact: 0 };
    if bare.sent_len(case) > MAX_REMAINING_LENGTH - 8 {
        return Vec::new();
    }
    let rebuilt = bare.corrected(case, KEPT_BYTES);
    let Some(packet) = case.lens.decode(&rebuilt) else { return Vec::new() };
    let settled = packet.health == Health::Clean && case.shape(&packet, end.at) == Shape::Whole;
    let edits = if with_edits && !settled { edit::candidates(&packet) } else { Vec::new() };
    let tried = [None].into_iter().chain(edits.into_iter().map(Some)).filter_map(|edit| {
        let mut layout = Layout {
            exact: edit.as_ref().is_some_and(|edit| edit.exact).into(),
            edit,
            ..bare.clone()
        };
        layout.shape = layout.try_out(case)?;
        let (length, exact) = length_mistake(case, &layout).unzip();
        (layout.length, layout.exact) = (length, layout.exact + u8::from(exact == Some(true)));
        let borne_out = layout.mistakes() > 0
            && end_is_borne_out(case, &layout)
            && edit_is_borne_out(case, &layout, &packet);
        borne_out.then_some(layout)
    });
    tried.collect()
}

/// What is wrong with Remaining Length under this layout, and whether that is one particular slip.
fn length_mistake(case: &Case<'_>, layout: &Layout) -> Option<(Mistake, bool)> {
    let (bytes, sent) = (case.window.head(), layout.sent_len(case));
    let declared = Header::parse(bytes)
        .ok()
        .filter(|header| header.len == layout.width)
        .map(|header| header.remaining);
    let meant = sent.saturating_add_signed(layout.edit.as_ref().map_or(0, Edit::growth));
    if declared == Some(sent) || declared == Some(meant) {
        return None;
    }
    let written = &bytes[1..layout.width];
    let overflowed =
        layout.width == 2 && sent > 127 && [sent % 128, sent % 256].contains(&written[0].into());
    if plain_values(written).contains(&sent) || overflowed {
        return Some((Mistake::LengthEncoding, true));
    }
    let Some(declared) = declared else { return Some((Mistake::LengthEncoding, false)) };
    let headers = [2, layout.width, 1 + varint(sent).len()];
    Some(if headers.iter().any(|header| declared == sent + header) {
        (Mistake::LengthIncludesHeader, true)
    } else if declared < sent && counts_characters(case, layout, sent - declared) {
        (Mistake::LengthInCharacters, true)
    } else {
        (Mistake::LengthMismatch, false)
    })
}

/// Whether the packet's strings, its payload or both have `short` more bytes than characters.
fn counts_characters(case: &Case<'_>, layout: &Layout, short: usize) -> bool {
    let corrected = layout.corrected(case, usize::MAX);
    let Some(packet) = case.lens.decode(&corrected) else { return false };
    let mut strings = Vec::new();
    packet.each_field(|field| {
        strings.extend_from_slice(
            field.value.bytes().filter(|it| shape::text(it).is_some()).unwrap_or_default(),
        )
    });
    let payload = shape::text(packet.payload).map_or([0; 2], |text| surplus_bytes(text.as_bytes()));
    let all = surplus_bytes(&strings);
    (0..2).any(|way| [all[way], payload[way], all[way] - payload[way]].contains(&short))
}

fn end_is_borne_out(case: &Case<'_>, layout: &Layout) -> bool {
    let (end, shape) = (layout.end, layout.shape);
    let Ok(header) = Header::parse(case.window.bytes) else {
        return layout.exact > 0 || shape == Shape::Whole;
    };
    let (declared, sent) = (header.size(), end.at + case.window.hole.len);
    // Any two bytes make an identifier, so that an acknowledgement fits is little evidence.
    let is_slight = header.kind != PacketType::Publish
        && (layout.sent_len(case) <= 4 || lists_codes(header.kind));
    // A zero after a sound packet ends a C string, unless the sender is known for such lengths.
    let has_terminator = header.kind != PacketType::Publish
        && case.health() == Health::Clean
        && case.window.bytes.get(declared..end.at) == Some(&[0]);
    match layout.length {
        Some(mistake) if has_terminator && !case.habits.include(mistake) => false,
        None if has_terminator => false,
        Some(_)
            if is_slight
                && layout.exact == 0
                && (declared.abs_diff(sent) > MISCOUNT
                    || layout.edit.is_some()
                    || layout.width != header.len) =>
        {
            false
        }
        // Packets of 128 bytes in all look like the part of a length that did not fit.
        Some(Mistake::LengthEncoding) if declared < sent && goes_on_soundly(case, shape) => false,
        Some(Mistake::LengthEncoding) if layout.exact > 0 => shape != Shape::CutJson,
        Some(Mistake::LengthEncoding) => {
            let after_stray = (1..layout.width).any(|at| case.boundary(at).followed.is_some());
            case.health() > Health::Clean
                && shape >= Shape::Scalar
                && end.lines_up()
                && !after_stray
        }
        // Two lengths that are out by the same count of characters are no accident.
        Some(Mistake::LengthInCharacters) if layout.exact > 1 => end.ends_write || end.lines_up(),
        _ if declared == sent => end.ends_write || end.lines_up() || shape >= Shape::Text,
        _ if declared < sent => runs_on(case, layout),
        _ => stops_early(case, layout, declared - sent),
    }
}

/// Whether the packet is legal as it stands, and what follows is likelier a packet than more of a payload of `shape`.
fn goes_on_soundly(case: &Case<'_>, shape: Shape) -> bool {
    case.health() <= Health::Doubtful
        && (case.outlook == Outlook::Sound
            || (case.outlook == Outlook::Unclear && shape == Shape::Binary))
}

/// Whether the bytes after the declared end belong to the packet, and are not strays.
fn runs_on(case: &Case<'_>, layout: &Layout) -> bool {
    let (Some(declared_end), shape) = (case.end, layout.shape) else { return false };
    let Some(extra) = case.window.bytes.get(declared_end..layout.end.at) else { return false };
    if case.health() == Health::Clean && case.outlook == Outlook::Sound {
        return false;
    }
    // Nothing but the end of its write shows where a binary payload ends.
    let from = if extra.len() <= MISCOUNT { declared_end } else { 0 };
    if shape == Shape::Binary
        && case.window.write_ends().any(|at| (from..layout.end.at).contains(&at))
    {
        return false;
    }
    let Some(literal) = case.literal_shape().filter(|_| case.health() == Health::Clean) else {
        return shape == Shape::Whole
            || (layout.end.lines_up() && (shape >= Shape::Text || layout.edit.is_none()));
    };
    let line_ending = matches!(extra.last(), Some(b'\r' | b'\n'))
        && extra.is_ascii()
        && literal != Shape::CutJson;
    let chatter = is_modem_chatter(extra) || (literal == Shape::Empty && extra == [0]);
    let same_write = !case.window.ends_write_at(declared_end);
    // The first byte of a PUBLISH is a digit.
    let may_be_next_packet = layout.end.last && case.lens.could_open(extra);
    match (literal, shape) {
        _ if line_ending || chatter => false,
        (Shape::Whole, _) => {
            layout.edit.is_some() && layout.exact > 0
                || case.literal.is_some_and(|it| it.kind != PacketType::Publish) && same_write
        }
        (_, Shape::Whole) => true,
        _ if !layout.end.lines_up() => false,
        (_, Shape::Scalar) => same_write || (literal < Shape::Scalar && !may_be_next_packet),
        (Shape::Scalar, _) => same_write && layout.exact > 0,
        (Shape::Binary | Shape::Empty, _) => same_write,
        (_, Shape::Text | Shape::CutJson) => same_write,
        _ => false,
    }
}

/// A command, a reply, the escape, the prompt for data, or the Ctrl-Z that ends it.
fn is_modem_chatter(bytes: &[u8]) -> bool {
    [&b"AT"[..], b"\r\n", b"+++"].iter().any(|start| bytes.starts_with(start))
        || matches!(bytes, b"> " | b"\x1a")
}

/// Whether the packet is complete `lacking` bytes before its declared end, and was not just cut off or held up.
fn stops_early(case: &Case<'_>, layout: &Layout, lacking: usize) -> bool {
    let (end, shape) = (layout.end, layout.shape);
    let readable =
        shape >= Shape::Scalar || (shape == Shape::Text && payload_len(case, end.at) >= 4);
    let exact = layout.exact > 0 || layout.length.is_none();
    if case.health() == Health::Broken && shape == Shape::Whole {
        return end.lines_up() || end.ends_write;
    }
    if end.followed.is_none() {
        let no_more = if end.last {
            case.urgency.sender_stopped()
        } else {
            case.end.is_some() && !case.lines_up()
        };
        return end.ends_write && no_more && (shape == Shape::Whole || (readable && exact));
    }
    // The literal reading has not failed while it is unfinished or lines up, so the bytes may be its payload.
    let literal_failed = case.health() > Health::Doubtful
        || (case.end.is_some() && !case.lines_up())
        || case.urgency == Urgency::Finished;
    let small = exact || lacking <= MISCOUNT;
    match shape {
        Shape::Whole => end.ends_write || literal_failed,
        Shape::CutJson => false,
        _ => small && (literal_failed || (readable && end.ends_write)),
    }
}

/// How much of the literal packet's payload lies before `end`.
pub fn payload_len(case: &Case<'_>, end: usize) -> usize {
    let start = case.literal.and_then(|packet| Some(packet.size - packet.payload_size?));
    start.map_or(0, |start| (end + case.window.hole.len).saturating_sub(start))
}

/// Whether the edit explains the packet better than `unedited` does itself.
fn edit_is_borne_out(case: &Case<'_>, layout: &Layout, unedited: &Packet<'_>) -> bool {
    let Some(edit) = &layout.edit else { return true };
    let shape = layout.shape;
    if layout.mistakes() > 1 && shape < Shape::Scalar {
        return false;
    }
    let before = case.shape(unedited, layout.end.at);
    // Most text ends in a number or a word, if a second mistake may choose where it begins.
    let reads_well = unedited.health == Health::Clean && before != Shape::Binary;
    if layout.mistakes() > 1 && ((reads_well && shape < Shape::Whole) || is_cut_off(case, layout)) {
        return false;
    }
    let is_string = matches!(edit.mistake, Mistake::StringLength | Mistake::LengthInCharacters);
    let faults: Vec<_> = unedited.faults().into_iter().map(|fault| fault.kind).collect();
    let only = |kinds: &[FaultKind]| faults.iter().all(|kind| kinds.contains(kind));
    match unedited.health {
        _ if edit.exact && is_string && (unedited.health == Health::Broken || layout.exact > 1) => {
            true
        }
        Health::Broken if is_a_guess(edit, unedited, shape > before) => {
            case.habits.include(edit.mistake)
        }
        Health::Broken if unedited.kind != PacketType::Publish => true,
        // Where topic and payload are both text, nothing shows where one ends.
        Health::Broken if is_string => {
            shape == Shape::Whole
                || (shape >= Shape::Empty
                    && (unedited.qos() > 0 || unedited.version.has_properties()))
        }
        Health::Broken => {
            case.habits.include(edit.mistake)
                || (shape >= Shape::Empty && !opens_with_control(case, layout))
        }
        Health::Clean => {
            shape > before
                && (shape == Shape::Whole
                    || (layout.length.is_none() && shape >= Shape::Text)
                    || (is_string && shape == Shape::Scalar))
        }
        _ if unedited.kind != PacketType::Publish => {
            is_string && edit.exact && only(&[FaultKind::NotUtf8])
        }
        _ if is_string && only(&[FaultKind::NulCharacter]) => {
            shape >= Shape::Empty && (shape >= before || shape >= Shape::Text)
        }
        _ if is_string && only(&[FaultKind::NotUtf8, FaultKind::ControlCharacter]) => {
            edit.exact || (shape > before && shape >= Shape::Scalar)
        }
        _ => !is_string && shape > before && shape >= Shape::Scalar,
    }
}

/// Whether the bytes are the sound start of a longer packet, which explains two long lengths at once.
fn is_cut_off(case: &Case<'_>, layout: &Layout) -> bool {
    let begun = case.window.head().get(..layout.end.at).and_then(|sent| case.lens.decode(sent));
    begun.is_some_and(|begun| {
        begun.health == Health::Clean
            && begun.payload_size.is_none()
            // A sender that counts a string's terminator is out by just one in both.
            && begun.size > layout.end.at + 1
    })
}

/// Whether the edit displaces fields that were plainly read, and gains nothing that chance would not give it.
fn is_a_guess(edit: &Edit, unedited: &Packet<'_>, payload_improves: bool) -> bool {
    let lists_codes = lists_codes(unedited.kind);
    match edit.mistake {
        Mistake::MissingPacketId => lists_codes && unedited.id.is_some_and(|id| id != 0),
        Mistake::MissingPropertyLength => {
            lists_codes && unedited.field(FieldName::PropertyLength) == Some(Value::Number(0))
        }
        // A list of properties that ends where it says, and leaves as good a payload, is just a bad list.
        Mistake::PacketIdOnQos0 => unedited.payload_size.is_some() && !payload_improves,
        _ => false,
    }
}

/// Nearly any small bytes make a list of codes, so that one fits shows little.
const fn lists_codes(kind: PacketType) -> bool {
    matches!(kind, PacketType::Suback | PacketType::Unsuback)
}

/// A small property length reads as a tab or a line feed, which does not make it text.
fn opens_with_control(case: &Case<'_>, layout: &Layout) -> bool {
    let corrected = layout.corrected(case, KEPT_BYTES);
    case.lens
        .decode(&corrected)
        .is_some_and(|packet| packet.payload.first().is_some_and(u8::is_ascii_control))
}
