//! A string whose length is wrong, counts characters, or is left out.

use crate::mqtt::repair::encoding::edit::{Body, Edit, FieldHypothesis, Fit, Hint};
use crate::mqtt::repair::history::{EARLY_IDS, FIRST_TEXT_ID, Weight, counts_on};
use crate::mqtt::repair::shape::{self, Shape, is_printable, surplus_bytes};
use crate::mqtt::{FaultKind, FieldName, Mistake, Packet, Value, byte_count};

/// How many of a packet's strings are tried with other lengths, counting back from the one that failed.
const STRINGS_TRIED: usize = 4;
/// Longer text is rare, and counting its characters is quadratic.
const LONGEST_COUNTED: usize = 512;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub static LENGTH_IN_CHARACTERS: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::LengthInCharacters,
    edits: |body| strings(body).iter().flat_map(Text::lengths_in_bytes).collect(),
    is_guess: |_, _| false,
    weigh: Some(weigh_topic_length),
    describe: |edit, sent, meant| {
        let (field, (written, right)) = (edit.field.label(), lengths(edit, sent));
        format!(
            "the {field} of {} has length {written}, but is {right} bytes long: the length counts characters",
            meant.kind
        )
    },
};

pub static WRONG_STRING_LENGTH: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::StringLength,
    edits: |body| strings(body).iter().flat_map(Text::other_lengths).collect(),
    is_guess: |_, _| false,
    weigh: Some(weigh_topic_length),
    describe: |edit, sent, meant| {
        let (kind, field, (written, right)) = (meant.kind, edit.field.label(), lengths(edit, sent));
        match written == right.swap_bytes() {
            true => {
                format!("{kind} writes the length of its {field}, {right}, with the low byte first")
            }
            false => format!(
                "the {field} of {kind} has length {written}, but is {} long",
                byte_count(right.into())
            ),
        }
    },
};

pub static MISSING_STRING_LENGTH: FieldHypothesis = FieldHypothesis {
    mistake: Mistake::StringLength,
    edits: |body| overrunning(body).iter().flat_map(Text::inserted_lengths).collect(),
    is_guess: |_, _| false,
    weigh: None,
    describe: describe_missing,
};

/// A string of a packet, from where its length should be to the end of the body.
struct Text<'a> {
    field: FieldName,
    at: usize,
    bytes: &'a [u8],
}

impl<'a> Text<'a> {
    fn at(body: &Body<'a>, field: FieldName, offset_in_packet: usize) -> Self {
        let at = offset_in_packet - body.header_len;
        Self { field, at, bytes: body.bytes.get(at..).unwrap_or_default() }
    }

    /// The edit that replaces `width` bytes with a length, if so much text follows them.
    fn edit(
        &self,
        hypothesis: &'static FieldHypothesis,
        width: usize,
        len: usize,
        fit: Fit,
    ) -> Option<Edit> {
        shape::text(self.bytes.get(width..width + len)?)?;
        let length = u16::try_from(len).ok()?.to_be_bytes();
        Some(Edit::new(hypothesis, self.field, self.at..self.at + width, &length, fit))
    }

    fn lengths_in_bytes(&self) -> Vec<Edit> {
        let Some((&written, rest)) = self.bytes.split_first_chunk() else { return Vec::new() };
        let (declared, run) = (usize::from(u16::from_be_bytes(written)), run_of_text(rest));
        if declared > LONGEST_COUNTED || run[..run.len().min(declared)].is_ascii() {
            return Vec::new();
        }
        let counted = |way: usize| {
            let mut lens = declared + 1..=run.len().min(4 * declared);
            lens.find(|&len| {
                len == declared + surplus_bytes(&run[..len])[way]
                    && shape::text(&run[..len]).is_some()
            })
        };
        let mut lens: Vec<_> = (0..2).filter_map(counted).collect();
        lens.dedup();
        lens.into_iter()
            .filter_map(|len| self.edit(&LENGTH_IN_CHARACTERS, 2, len, Fit::Exact))
            .collect()
    }

    fn other_lengths(&self) -> Vec<Edit> {
        let Some((&written, rest)) = self.bytes.split_first_chunk() else { return Vec::new() };
        let declared = usize::from(u16::from_be_bytes(written));
        let swapped = (usize::from(u16::from_le_bytes(written)), Fit::Exact);
        // A length that reads as text, or as a byte of length and a letter, is the start of the string.
        let is_a_length = written[0] == 0 || !is_printable(written[1]);
        let near = [-1, 1, -2, 2]
            .into_iter()
            .filter_map(|by| Some((declared.checked_add_signed(by)?, Fit::Tried)));
        let mut tried = vec![declared];
        let mut edits = Vec::new();
        for (len, fit) in
            [swapped].into_iter().chain(natural_ends(rest).filter(|_| is_a_length)).chain(near)
        {
            if !tried.contains(&len) {
                tried.push(len);
                edits.extend(self.edit(&WRONG_STRING_LENGTH, 2, len, fit));
            }
        }
        edits
    }

    /// For a string behind a length of one byte, or behind none.
    fn inserted_lengths(&self) -> Vec<Edit> {
        let Some(&first) = self.bytes.first() else { return Vec::new() };
        // The topic comes first. In a later string, the missing zero might belong to an earlier field.
        let fit = if self.field == FieldName::Topic { Fit::Exact } else { Fit::Only };
        let one_byte =
            self.edit(&MISSING_STRING_LENGTH, 1, first.into(), fit).filter(|_| first > 0);
        let ends = natural_ends(self.bytes).filter(|&(len, _)| len >= 2);
        one_byte
            .into_iter()
            .chain(ends.filter_map(|(len, fit)| self.edit(&MISSING_STRING_LENGTH, 0, len, fit)))
            .collect()
    }
}

fn run_of_text(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(u8::is_ascii_control).unwrap_or(bytes.len())]
}

/// Where a string at the start of `bytes` would end by its looks: before JSON, or where the text does,
/// or one byte sooner, since the next field may begin with a printable one.
fn natural_ends(bytes: &[u8]) -> impl Iterator<Item = (usize, Fit)> {
    let run = run_of_text(bytes);
    let before_json = memchr::memchr2(b'{', b'[', run).map(|len| (len, Fit::Tried));
    let sooner = run.len().checked_sub(1).map(|len| (len, Fit::Tried));
    [before_json, Some((run.len(), Fit::Only)), sooner].into_iter().flatten()
}

/// The last strings that were read or did not fit, the last first.
fn strings<'a>(body: &Body<'a>) -> Vec<Text<'a>> {
    let mut strings = Vec::new();
    body.packet.each_field(|field| {
        let mut add = |offset| strings.push(Text::at(body, field.name, offset));
        match field.value {
            Value::Text(content) | Value::Binary(content) => {
                add(field.span.end - content.len() - 2)
            }
            Value::Pair(_, value) => {
                [field.span.start + 1, field.span.end - value.len() - 2].into_iter().for_each(add)
            }
            _ => {}
        }
    });
    strings.into_iter().chain(overrunning(body)).rev().take(STRINGS_TRIED).collect()
}

/// The strings whose length reaches past the end of the packet, or of their list of properties.
fn overrunning<'a>(body: &Body<'a>) -> Vec<Text<'a>> {
    let is_list =
        |field| matches!(field, FieldName::PropertyLength | FieldName::WillPropertyLength);
    let truncated =
        body.packet.faults().into_iter().filter(|fault| fault.kind == FaultKind::Truncated);
    // A four-byte number that is cut in half also has a span of two bytes, and is no string.
    let strings = truncated
        .filter(|fault| fault.span.len() == 2 && fault.value != 4 && !is_list(fault.field));
    strings.map(|fault| Text::at(body, fault.field, fault.span.start)).collect()
}

/// The length as it was written, and as the edit has it.
fn lengths(edit: &Edit, sent: &[u8]) -> (u16, u16) {
    let length = |bytes: &[u8]| bytes.first_chunk().map_or(0, |&bytes| u16::from_be_bytes(bytes));
    (length(&sent[edit.span().start..]), length(&edit.splices[0].with))
}

fn describe_missing(edit: &Edit, _: &[u8], meant: &Packet<'_>) -> String {
    let (kind, field) = (meant.kind, edit.field.label());
    match edit.span().len() {
        0 => format!("the {field} of {kind} has no length before it"),
        _ => format!("{kind} writes the length of its {field} in one byte instead of two"),
    }
}

fn weigh_topic_length(hint: &Hint<'_>) -> Option<Weight> {
    let Hint { body, edit, before, after, history } = *hint;
    let (packet, topic) = (body.packet, body.packet.topic?);
    let id_counts =
        packet.id.is_some_and(|id| id >= FIRST_TEXT_ID && counts_on(history.last_id, id));
    if id_counts
        || shape::opens_with_its_length(packet.payload)
        || packet.payload.starts_with(BYTE_ORDER_MARK)
    {
        return None;
    }
    let right = usize::from(lengths(edit, body.bytes).1);
    let has_early_id = body.u16_at(2 + right).unwrap_or(0) < EARLY_IDS;
    // With a short length, the identifier's high byte is a letter of the topic, and its low byte opens the payload.
    let id_is_shifted = before == Shape::Binary
        && packet.id.is_some_and(|id| is_printable(id.to_be_bytes()[0]))
        && has_early_id;
    // The last few bytes of a binary payload are often text by chance.
    let text_left = (packet.payload.len() + topic.len()).saturating_sub(right);
    let is_telling = text_left >= if after == Shape::Scalar { 2 } else { 8 };
    let convinces = match (edit.fit == Fit::Exact, after) {
        (true, Shape::Whole) => {
            edit.mistake() == Mistake::LengthInCharacters && (packet.id.is_none() || has_early_id)
        }
        (true, _) if id_is_shifted && !is_telling => return Some(Weight::Moderate),
        (true, _) => id_is_shifted,
        (false, Shape::Whole) => right < topic.len() || id_is_shifted,
        (false, Shape::Scalar) => {
            id_is_shifted && packet.payload.len() >= 4 && packet.id.is_some_and(|id| id & 0xff == 0)
        }
        _ => false,
    };
    (convinces && after > before).then_some(Weight::Decisive)
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::{self, LengthInCharacters, StringLength};
    use crate::mqtt::testing::*;

    #[track_caller]
    fn assert_named(first: u8, body: &[&[u8]], mistake: Mistake, words: &str) {
        let heard = Stream::v311().write(packet(first, &body.concat())).sound_packets().finish();
        assert_eq!((heard.mistakes(), heard.packets.len()), (vec![mistake], 1 + SOUND_PACKETS));
        assert!(heard.message().contains(words), "{}", heard.message());
    }

    #[test]
    fn a_length_in_characters() {
        assert_named(
            0x30,
            &["\0\x0aKüche/temp".as_bytes(), JSON.as_bytes()],
            LengthInCharacters,
            "is 11 bytes long",
        );
    }

    #[test]
    fn a_wrong_length() {
        assert_named(0x30, &[b"\x0a\0plant/temp21.5"], StringLength, "low byte first");
        assert_named(
            0x82,
            &[b"\0\x01\0\x08plant/#\0"],
            StringLength,
            "has length 8, but is 7 bytes",
        );
    }

    #[test]
    fn no_length() {
        let says = |field| format!("the {field} has no length");
        assert_named(
            0x30,
            &[b"plant/temp", JSON.as_bytes()],
            StringLength,
            &says("topic of PUBLISH"),
        );
        assert_named(0x30, &[b"plant/temp21.5"], StringLength, &says("topic of PUBLISH"));
        assert_named(0x32, &[b"plant/temp\0\x01\x81\xfe"], StringLength, &says("topic of PUBLISH"));
        assert_named(
            0x82,
            &[b"\0\x01plant/#\x01"],
            StringLength,
            &says("topic filter of SUBSCRIBE"),
        );
        assert_named(
            0x10,
            &[&connect_body(4, 2, &[b"pump-7"])],
            StringLength,
            &says("client id of CONNECT"),
        );
        assert_named(
            0x10,
            &[b"MQTT\x04\x02\0\x3c\0\x04pump"],
            StringLength,
            &says("protocol name of CONNECT"),
        );
        let login = connect_body(4, 0xc2, &[&string("pump"), &string("admin"), b"hunter22"]);
        assert_named(0x10, &[&login], StringLength, &says("password of CONNECT"));
    }

    #[test]
    fn a_length_of_one_byte() {
        assert_named(0x30, &[b"\x0aplant/temp21.5"], StringLength, "in one byte instead of two");
    }
}
