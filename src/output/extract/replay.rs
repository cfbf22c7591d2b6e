//! Reads the frames a second time, and numbers them as the analysis did.

use std::io;

use crate::capture::{Block, Content, Spool};
use crate::net::Frame;
use crate::pipeline::feed::{Intake, Source, Until};

enum Records {
    Kept(Spool),
    Reopened(Box<Intake>),
}

pub struct Replay {
    records: Records,
    block: Block,
    index: usize,
    next_number: u64,
    /// How many of the frames that the analysis read are still to come.
    left: u64,
}

impl Replay {
    /// Reads `frames` from what was `kept` of a source, or else from the source itself.
    pub fn new(kept: Option<Spool>, source: Source, frames: u64) -> io::Result<Self> {
        let records = match kept {
            Some(kept) => Records::Kept(kept),
            None => {
                let (intake, _) =
                    Intake::open(source, Until::default()).map_err(io::Error::other)?;
                Records::Reopened(Box::new(intake))
            }
        };
        Ok(Self { records, block: Block::default(), index: 0, next_number: 1, left: frames })
    }

    /// The next frame, unless there is none with a number below `end`.
    pub fn next_before(&mut self, end: u64) -> io::Result<Option<Frame<'_>>> {
        while self.left > 0 {
            let Some(record) = self.block.records.get(self.index) else {
                self.read()?;
                continue;
            };
            let number = self.next_number;
            match record.content {
                Content::KeyLog => {}
                Content::Number(number) => self.next_number = number,
                _ if number >= end => break,
                Content::Frame { .. } | Content::Event => {
                    (self.next_number, self.left) = (number + 1, self.left - 1)
                }
            }
            self.index += 1;
            if let Content::Frame { link, interface, wire_len } = record.content {
                let (time, range) = (record.time, record.range.clone());
                let bytes = &self.block.bytes()[range];
                return Ok(Some(Frame { number, time, link, interface, wire_len, bytes }));
            }
        }
        Ok(None)
    }

    fn read(&mut self) -> io::Result<()> {
        self.index = 0;
        match &mut self.records {
            Records::Kept(kept) if !kept.is_empty() => kept.pop(&mut self.block)?,
            Records::Reopened(intake) if !intake.has_ended() => _ = intake.read(&mut self.block),
            _ => {
                return Err(io::Error::other(
                    "the capture has become shorter since it was analysed",
                ));
            }
        }
        Ok(())
    }
}
