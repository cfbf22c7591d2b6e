//! `decode`: what some bytes mean.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, bail, ensure};
use etherparse::{SlicedPacket, TransportSlice};

use super::args::{Decoding, Printing};
use super::run::printed;
use super::{Status, is_closed_pipe, tell};
use crate::limits::output::PASTED_TEXT;
use crate::mqtt::{self, Payloads, Settings, pasted};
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
    let text =
        if args.hex.is_empty() || args.hex == ["-"] { read_input()? } else { args.hex.join(" ") };
    let pasted = pasted::parse(&text)?;
    let bytes = within_frame(&pasted);
    if let [name] = &args.hex[..]
        && bytes.is_empty()
        && std::path::Path::new(name).is_file()
    {
        bail!("decode takes hex, not the name of a file. Try: mqttscope decode < {name}");
    }
    ensure!(
        !bytes.is_empty(),
        "there are no bytes in the input. Give them in hex, such as: 20 02 00 00"
    );

    let mut output =
        DecodeOutput::new(args.printing.out(), args.printing.rows(), args.printing.screen());
    match mqtt::lone_length(bytes) {
        Some(value) => output.length(bytes, value),
        None => {
            let settings = Settings {
                secrets: args.decoding.secrets(),
                payloads: Payloads::Whole,
                ..Settings::default()
            };
            mqtt::frame_all(bytes, args.decoding.mqtt_version, settings, &mut output);
        }
    }
    let status = Status::of(output.worst(), Severity::Error);
    // Keep the exit status when the pipe closes.
    printed(
        output.finish().or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) }),
    )?;
    Ok(status)
}

fn read_input() -> Result<String> {
    if io::stdin().is_terminal() {
        tell(Severity::Note, "paste the bytes, then press Ctrl-D");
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
        !bytes.contains(&0),
        "the input is binary or UTF-16, and decode reads hex as plain text. For raw bytes: xxd FILE | mqttscope decode"
    );
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Wireshark copies the whole frame unless told otherwise.
fn within_frame(bytes: &[u8]) -> &[u8] {
    match SlicedPacket::from_ethernet(bytes).map(|frame| frame.transport) {
        Ok(Some(TransportSlice::Tcp(tcp))) => {
            tell(
                Severity::Note,
                "these bytes are an Ethernet frame, so its TCP payload is decoded",
            );
            tcp.payload()
        }
        _ => bytes,
    }
}
