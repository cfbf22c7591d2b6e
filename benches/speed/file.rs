//! Writes the traffic of one input to disk.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::InterfaceDescriptionBlock;

use crate::inputs::Input;
use crate::network::Network;
use crate::support::PcapFile;

#[derive(Clone, Copy)]
pub enum Format {
    Pcap,
    Pcapng,
    Gzip,
    /// A reader must keep the last `1 << window_log` bytes.
    Zstd {
        window_log: u32,
    },
}

/// Takes the time and the bytes of each Ethernet frame. Dropping it finishes the file.
pub type FrameWriter = Box<dyn FnMut(Duration, &[u8])>;

pub struct Generated {
    pub capture: PathBuf,
    pub keylog: Option<PathBuf>,
    pub packets: u64,
    frames: u64,
    bytes: u64,
}

impl Generated {
    pub fn describe(&self) -> String {
        format!(
            "{:.1} MB, {} frames, {} packets sent",
            self.bytes as f64 / 1e6,
            self.frames,
            self.packets
        )
    }
}

pub fn generate(input: &Input, scale: usize, folder: &Path) -> Result<Generated> {
    let stem = folder.join(input.name);
    let capture = stem.with_extension(input.format.extension());
    let mut network = Network::new(input.format.writer(File::create(&capture)?)?);
    (input.traffic)(&mut network, scale);
    let totals = network.finish();

    let keylog = (!totals.keylog.is_empty()).then(|| stem.with_extension("keys"));
    if let Some(path) = &keylog {
        fs::write(path, totals.keylog)?;
    }
    let bytes = capture.metadata()?.len();
    Ok(Generated { capture, keylog, packets: totals.packets, frames: totals.frames, bytes })
}

impl Format {
    fn extension(self) -> &'static str {
        match self {
            Self::Pcap => "pcap",
            Self::Pcapng => "pcapng",
            Self::Gzip => "pcap.gz",
            Self::Zstd { .. } => "pcap.zst",
        }
    }

    fn writer(self, file: File) -> Result<FrameWriter> {
        Ok(match self {
            Self::Pcap => pcap(file),
            Self::Pcapng => pcapng(file)?,
            Self::Gzip => pcap(GzEncoder::new(file, Compression::default())),
            Self::Zstd { window_log } => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.window_log(window_log)?;
                pcap(encoder.auto_finish())
            }
        })
    }
}

fn buffered<W: Write>(out: W) -> BufWriter<W> {
    BufWriter::with_capacity(1 << 20, out)
}

fn pcap(out: impl Write + 'static) -> FrameWriter {
    let mut file = PcapFile::new(buffered(out));
    Box::new(move |time, bytes| file.write_ethernet(time, bytes, usize::MAX))
}

fn pcapng(out: File) -> Result<FrameWriter> {
    let mut file = PcapNgWriter::new(buffered(out))?;
    file.write_pcapng_block(InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0))?;
    Ok(Box::new(move |timestamp, bytes| {
        let (original_len, data) = (bytes.len() as u32, bytes.into());
        let block = EnhancedPacketBlock {
            interface_id: 0,
            timestamp,
            original_len,
            data,
            options: Vec::new(),
        };
        file.write_pcapng_block(block).unwrap();
    }))
}
