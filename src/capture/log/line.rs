//! One line, taken apart.

use super::code::{self, OpenList};
use super::label::Label;
use super::packets::is_packet;
use super::spelling::{Shape, Spelling};
use super::stamp::Stamp;
use super::{hex, modem};
use crate::model::{Side, Time};

#[derive(Debug, Default)]
pub struct Line<'a> {
    pub time: Option<Time>,
    pub is_indented: bool,
    /// The whole line, if it has no bytes.
    pub label: Label<'a>,
    /// Who sent the bytes, if the log's writer is the client.
    pub sender: Option<Side>,
    /// It is a modem's command or reply.
    pub is_modem: bool,
    pub socket: Option<u32>,
    pub spelling: Option<Spelling>,
}

/// Parses lines, and keeps what one leaves open for the next.
#[derive(Default)]
pub struct Parser {
    text: String,
    latest: Option<Time>,
    list: Option<OpenList>,
    in_string: bool,
    /// `<-` has followed a time, so `->` there is a direction, and not what Arduino's serial monitor adds.
    pub has_arrows: bool,
}

impl Parser {
    pub fn parse(&mut self, raw: &str) -> Line<'_> {
        self.text.clear();
        self.text.extend(anstream::adapter::strip_str(raw));
        let is_indented = self.text.starts_with([' ', '\t']);
        let time = self.take_stamp();
        let text = &self.text[..];
        let line = Line { time, is_indented, label: Label(text), ..Line::default() };

        let hex = hex::parse(text);
        // The text column of a dump may hold anything.
        let is_dump = hex.as_ref().is_some_and(|it| it.shape == Shape::Row);
        if let Some(modem) = (!is_dump).then(|| modem::parse(text)).flatten() {
            let label = Label(&text[..modem.data.as_ref().map_or(text.len(), |it| it.start)]);
            return Line {
                label,
                sender: modem.sender,
                is_modem: true,
                socket: modem.socket,
                spelling: modem.data,
                ..line
            };
        }
        let was_in_string = std::mem::take(&mut self.in_string);
        let mut code = || {
            let string =
                code::string(text).or_else(|| was_in_string.then(|| code::plain_string(text))?);
            self.in_string = string.is_some();
            string.or_else(|| code::cells(text)).or_else(|| code::list(text, &mut self.list))
        };
        let code = if is_dump { None } else { code() };
        let mut spelling = match (code, hex) {
            (Some(code), Some(hex))
                if hex.start < code.start
                    && hex.shape == Shape::Hex
                    && hex.bytes.len() > code.bytes.len().max(3) =>
            {
                Some(hex)
            }
            (code, hex) => code.or(hex),
        };
        let label = Label(&text[..spelling.as_ref().map_or(text.len(), |it| it.start)]);
        if let Some(spelling) = &mut spelling {
            drop_leading_count(spelling, text);
        }
        Line { label, sender: label.direction(), spelling, ..line }
    }

    /// Blanks the time, so that its digits are not taken for bytes and the columns stay.
    fn take_stamp(&mut self) -> Option<Time> {
        let stamp = Stamp::find(&self.text)?;
        let mut place = stamp.place.clone();
        let behind = &self.text[place.end..];
        self.has_arrows |= behind.starts_with(" <- ");
        if place.start == 0 && behind.starts_with(" -> ") && !self.has_arrows {
            place.end += " ->".len();
        }
        self.text.replace_range(place.clone(), &" ".repeat(place.len()));
        self.latest = Some(stamp.after(self.latest));
        self.latest
    }

    /// Starts again at the first line, and keeps what it has learnt.
    pub fn rewind(&mut self) {
        *self = Self { has_arrows: self.has_arrows, ..Self::default() };
    }
}

/// `TX 4 20 02 00 00` has its count where a first byte could be.
fn drop_leading_count(spelling: &mut Spelling, text: &str) {
    let count = text[spelling.start..].split(' ').next().and_then(|word| word.parse().ok());
    if let [_, packet @ ..] = &spelling.bytes[..]
        && count == Some(packet.len())
        && is_packet(packet)
        && !is_packet(&spelling.bytes)
    {
        spelling.bytes.remove(0);
    }
}
