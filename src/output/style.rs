//! Colour and width of text output.

use anstyle::{AnsiColor, Style};

use crate::rules::Severity;

pub const HEADING: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const TOPIC: Style = AnsiColor::Cyan.on_default();
pub const CLIENT: Style = AnsiColor::Green.on_default();
pub const SERVER: Style = AnsiColor::Blue.on_default();

pub const fn of_severity(severity: Severity) -> Style {
    match severity {
        Severity::Error => AnsiColor::Red.on_default().bold(),
        Severity::Warning => AnsiColor::Yellow.on_default().bold(),
        Severity::Note => AnsiColor::Cyan.on_default().bold(),
    }
}

/// What the place that text goes to can show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    pub colour: bool,
    /// The terminal's width. A file or a pipe has none.
    pub width: Option<usize>,
}

impl Screen {
    /// The width that sentences and charts are laid out for.
    pub fn page_width(self) -> usize {
        self.width.unwrap_or(80).clamp(40, 100)
    }

    /// Appends whatever `write` appends, in a style.
    #[inline]
    pub fn styled(self, out: &mut Vec<u8>, style: Style, write: impl FnOnce(&mut Vec<u8>)) {
        if self.colour {
            _ = style.write_to(out);
        }
        write(out);
        if self.colour {
            _ = style.write_reset_to(out);
        }
    }

    /// Text that is already safe to show, in a style.
    pub fn paint(self, style: Style, text: &str) -> String {
        if self.colour { format!("{style}{text}{style:#}") } else { text.to_owned() }
    }

    /// The width that tables and lines may fill.
    pub fn line_width(self) -> usize {
        self.width.unwrap_or(80).max(40)
    }

    /// Wraps what follows `start` at spaces, if it is too long. `indent` begins each further line.
    #[inline]
    pub fn fold(self, out: &mut Vec<u8>, start: usize, indent: &str) {
        if out.len() - start > self.line_width() {
            let line = out.split_off(start);
            let wrapping = self.wrapping("", indent).width(self.line_width());
            let wrapping = wrapping.wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
            out.extend_from_slice(
                textwrap::fill(&String::from_utf8_lossy(&line), wrapping).as_bytes(),
            );
        }
    }

    /// Appends a paragraph, wrapped at spaces. `first` and `rest` begin its lines.
    pub fn paragraph(self, out: &mut Vec<u8>, first: &str, rest: &str, text: &str) {
        out.extend_from_slice(textwrap::fill(text, self.wrapping(first, rest)).as_bytes());
        out.push(b'\n');
    }

    /// The lines of a [`paragraph`](Self::paragraph).
    pub fn wrap(self, first: &str, rest: &str, text: &str) -> Vec<String> {
        textwrap::wrap(text, self.wrapping(first, rest)).into_iter().map(String::from).collect()
    }

    fn wrapping<'a>(self, first: &'a str, rest: &'a str) -> textwrap::Options<'a> {
        textwrap::Options::new(self.page_width())
            .initial_indent(first)
            .subsequent_indent(rest)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
    }
}
