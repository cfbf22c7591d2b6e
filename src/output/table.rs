//! Small tables for a terminal: a name, and then numbers.

use comfy_table::{CellAlignment, Table, presets};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::style::{self, Screen};
use crate::limits::report::PAGE_SENTENCE_CHARS;

/// Spaces between columns.
pub const GAP: usize = 2;
/// The least that names are cut to, even if the table then runs past the edge.
const NAME_ROOM: usize = 16;

/// Lays out a name and then numbers on each line. Names are cut so that the table fits `width`.
pub fn lay_out(mut lines: Vec<Vec<String>>, width: Option<usize>) -> Vec<String> {
    let columns = lines.first().map_or(0, Vec::len);
    let widest = |column: usize| lines.iter().map(|cells| cells[column].width()).max().unwrap_or(0);
    let numbers: usize = (1..columns).map(|column| GAP + widest(column)).sum();
    let room =
        width.map_or(PAGE_SENTENCE_CHARS, |width| width.saturating_sub(numbers).max(NAME_ROOM));
    lines.iter_mut().for_each(|cells| cells[0] = shortened(&cells[0], room));

    let mut table = Table::new();
    table.load_style(presets::NOTHING).force_no_tty().add_rows(lines);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 0 } else { GAP as u16 }, 0));
        column.set_cell_alignment(if index == 0 {
            CellAlignment::Left
        } else {
            CellAlignment::Right
        });
    }
    table.lines().map(|line| line.trim_end().to_owned()).collect()
}

/// Appends lines, the first of them as a heading.
pub fn push_lines(out: &mut Vec<u8>, screen: Screen, lines: &[String]) {
    for (index, line) in lines.iter().enumerate() {
        match index {
            0 => out.extend_from_slice(screen.paint(style::HEADING, line).as_bytes()),
            _ => out.extend_from_slice(line.as_bytes()),
        }
        out.push(b'\n');
    }
}

/// Appends a faint paragraph.
pub fn push_note(out: &mut Vec<u8>, screen: Screen, text: &str) {
    screen.styled(out, style::FAINT, |out| {
        screen.paragraph(out, "", "", text);
        out.pop();
    });
    out.push(b'\n');
}

/// Text in at most `room` columns. The middle goes, since names differ at either end.
pub fn shortened(text: &str, room: usize) -> String {
    // Zero-width characters count too, or a name made of them could be any length.
    fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits = |c: &char| {
            room.checked_sub(c.width().unwrap_or(1).max(1)).map(|left| room = left).is_some()
        };
        chars.take_while(fits).map(char::len_utf8).sum()
    }
    if text.width() <= room && text.chars().count() <= room {
        return text.to_owned();
    }
    let (head, tail) =
        (fitting(text.chars(), room / 2), fitting(text.chars().rev(), room.saturating_sub(1) / 2));
    format!("{}…{}", &text[..head], &text[(text.len() - tail).max(head)..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_lose_their_middle() {
        assert_eq!(shortened("plant/line-4/pump-7/flow", 15), "plant/l…-7/flow");
        assert_eq!(shortened("温度温度温度", 7), "温…度");
        assert_eq!(shortened(&"\u{301}".repeat(1000), 5).chars().count(), 5);
    }
}
