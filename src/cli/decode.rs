//! `decode`: what some bytes mean.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::Encoding;

use super::args::{Decoding, Printing};
use super::run::printed;
use super::{Status, is_closed_pipe, tell};
use crate::capture::parse_pasted;
use crate::limits::output::PASTED_TEXT;
use crate::mqtt::{self, Payloads, Settings};
use crate::output::decode::DecodeOutput;
use crate::rules::Severity;

const EXAMPLES: &str = "\
Examples:
  mqttscope decode 82 08 00 01 00 03 61 2f 23 01
  mqttscope decode '{0xe0, 0x00}'
  xxd packet.bin | mqttscope decode --mqtt-version 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// One or more packets, from a serial log, source code, xxd or Wireshark [default: standard input]
    #[arg(value_name = "HEX")]
    hex: Vec<String>,
    #[command(flatten)]
    decoding: Decoding,
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let is_piped = args.hex.is_empty() || args.hex == ["-"];
    let pasted = parse_pasted(&if is_piped { read_input()? } else { args.hex.join(" ").into() })?;
    let turns = &pasted.turns[..];
    if let [name] = &args.hex[..]
        && turns.is_empty()
        && std::path::Path::new(name).is_file()
    {
        bail!("decode takes hex, not the name of a file. Try: mqttscope decode < {name}");
    }
    ensure!(
        !turns.is_empty(),
        "there are no bytes in the input. Give them in hex, such as: 20 02 00 00"
    );
    pasted.warnings.iter().for_each(|warning| tell(Severity::Warning, warning));
    if pasted.counts.used < pasted.counts.all {
        tell(Severity::Note, &pasted.counts.to_string());
    }
    if pasted.has_frames {
        tell(Severity::Note, "these bytes are whole frames, so their TCP payload is decoded");
    }

    let decoder = args.decoding.decoder()?;
    let mut output = DecodeOutput::new(
        args.printing.out(),
        args.printing.rows(),
        args.printing.screen(),
        decoder,
    );
    match mqtt::lone_length(&turns[0].1).filter(|_| turns.len() == 1) {
        Some(value) => output.length(&turns[0].1, value),
        None => {
            let settings = Settings {
                secrets: args.decoding.secrets(),
                payloads: Payloads::Whole,
                ..Settings::default()
            };
            mqtt::frame_all(turns, args.decoding.mqtt_version, settings, &mut output);
        }
    }
    let status = Status::of(output.worst(), Severity::Error);
    // Keep the exit status when the pipe closes.
    printed(
        output.finish().or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) }),
    )?;
    Ok(status)
}

fn read_input() -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        let keys = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        tell(Severity::Note, &format!("paste the bytes, then press {keys}"));
    }
    let mut bytes = Vec::new();
    io::stdin()
        .take(PASTED_TEXT as u64 + 1)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    ensure!(
        bytes.len() <= PASTED_TEXT,
        "the input is over {} MB, which is more than decode reads",
        PASTED_TEXT >> 20
    );
    ensure!(
        Encoding::for_bom(&bytes).is_some()
            || memchr::memchr_iter(0, &bytes).count() * 32 <= bytes.len(),
        "the input is binary, or UTF-16 without its byte order mark, and decode reads text. For raw bytes: mqttscope --hex FILE"
    );
    Ok(bytes)
}
