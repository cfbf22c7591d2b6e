//! A log as a capture: text in UTF-8 or UTF-16, or the raw bytes of a stream.

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::conversation::{Conversation, Framer};
use super::packets::opens_connect;
use super::reader::Reader;
use super::transfer::{Listener, Transfer};
use crate::capture::block::Block;
use crate::capture::error::{Notes, Problem};
use crate::capture::foreign;
use crate::limits::capture::{LOG_LINE, LOG_SURVEY};
use crate::mqtt::looks_like_mqtt;

pub struct Log {
    /// Nothing for a raw stream.
    text: Option<Text>,
    conversation: Conversation,
    /// The first bytes, to say what the file is if it holds no MQTT.
    start: Vec<u8>,
}

struct Text {
    decoder: Decoder,
    /// What is not read yet.
    pending: String,
    reader: Reader,
    /// A survey has found packets.
    is_surveyed: bool,
}

/// Whether more of the log is coming.
#[derive(Clone, Copy, PartialEq, Eq)]
enum More {
    Now,
    Later,
    Never,
}

impl Log {
    /// `place` tells it from other logs that are read with it.
    pub fn recognise(start: &[u8], place: u16) -> Option<Self> {
        let start = &start[..start.len().min(foreign::SAMPLE)];
        let is_control =
            |byte: &&u8| byte.is_ascii_control() && !byte.is_ascii_whitespace() && **byte != 0x1b;
        let is_raw = opens_connect(start)
            || start.iter().any(|byte| is_control(&byte)) && looks_like_mqtt(start);
        // A serial log may begin with noise, from a boot loader at another baud rate.
        let is_text =
            start.iter().filter(|it| it.is_ascii() && !is_control(it)).count() * 2 > start.len();
        (is_raw || (is_text || Encoding::for_bom(start).is_some()) && !foreign::is_known(start))
            .then(|| Self {
                text: (!is_raw).then(|| Text {
                    decoder: UTF_8.new_decoder(),
                    pending: String::new(),
                    reader: Reader::default(),
                    is_surveyed: false,
                }),
                conversation: Conversation::new(place),
                start: start.to_vec(),
            })
    }

    /// Takes the next bytes.
    pub fn read(
        &mut self,
        bytes: &[u8],
        name: &str,
        block: &mut Block,
        notes: &mut Notes,
    ) -> Result<(), Problem> {
        let framer = &mut Framer { conversation: &mut self.conversation, name, block, notes };
        let Some(text) = &mut self.text else {
            framer.bytes(Transfer {
                line: 1,
                time: None,
                sender: None,
                bytes,
                continues: true,
                ends_write: false,
            });
            return Ok(());
        };
        text.pending.reserve(text.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        _ = text.decoder.decode_to_string(bytes, &mut text.pending, false);
        text.read(More::Now, framer);
        match text.pending.len() > LOG_LINE {
            true => Err(Problem::Corrupt(format!("a line is longer than {} MB", LOG_LINE >> 20))),
            false => Ok(()),
        }
    }

    /// Reads what it has, since the writer has paused.
    pub fn pause(&mut self, name: &str, block: &mut Block, notes: &mut Notes) {
        if let Some(text) = &mut self.text {
            text.read(
                More::Later,
                &mut Framer { conversation: &mut self.conversation, name, block, notes },
            );
        }
    }

    pub fn finish(
        &mut self,
        name: &str,
        block: &mut Block,
        notes: &mut Notes,
    ) -> Result<(), Problem> {
        let Some(text) = &mut self.text else { return Ok(()) };
        let framer = &mut Framer { conversation: &mut self.conversation, name, block, notes };
        text.read(More::Never, framer);
        let counts = text.reader.finish(framer);
        framer.flush();
        if counts.used == 0 {
            return Err(foreign::identify(&self.start));
        }
        notes.remark(format!("{name} is a log: {counts}.\nFrame numbers are line numbers."));
        Ok(())
    }
}

impl Text {
    fn read(&mut self, more: More, framer: &mut Framer<'_>) {
        // A CR at the very end may be half of a CRLF.
        let whole = self.pending.trim_end_matches('\r').rfind(['\n', '\r']).map_or(0, |at| at + 1);
        let lines = &self.pending[..if more == More::Never { self.pending.len() } else { whole }];
        if !self.is_surveyed {
            let is_enough = lines.len() >= LOG_SURVEY;
            if more == More::Now && !is_enough || lines.is_empty() {
                return;
            }
            self.is_surveyed = self.reader.survey(lines);
            if !self.is_surveyed && more == More::Later && !is_enough {
                return;
            }
        }
        if self.is_surveyed {
            self.reader.read(lines, framer);
        } else {
            self.reader.skip(lines);
        }
        self.pending.drain(..lines.len());
    }
}
