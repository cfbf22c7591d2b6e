//! Names the files that people mistake for captures.

use super::error::Problem;

/// How much of a file is needed to identify it.
pub const SAMPLE: usize = 512;

const CONVERT: &str = "Convert it: `editcap FILE out.pcapng`";
const UNPACK: &str = "Unpack it, and name the capture inside";
const SAVE: &str = "In Wireshark use File > Save As, not Export Packet Dissections";

/// Offset, signature, what it is and what to do.
const SIGNATURES: &[(usize, &[u8], &str, &str)] = &[
    (0, b"PK\x03\x04", "a zip archive", "Unpack it, or pipe it in: `unzip -p FILE | mqttscope -`"),
    (0, b"\xfd7zXZ\0", "xz-compressed", "Pipe it in: `xz -dc FILE | mqttscope -`"),
    (0, b"\x04\x22\x4d\x18", "lz4-compressed", "Pipe it in: `lz4 -dc FILE | mqttscope -`"),
    (0, b"BZh", "bzip2-compressed", "Pipe it in: `bzip2 -dc FILE | mqttscope -`"),
    (0, b"\x1f\x8b", "compressed twice", "Pipe it in: `gzip -dc FILE | mqttscope -`"),
    (0, b"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (0, b"Rar!", "a RAR archive", UNPACK),
    (257, b"ustar", "a tar archive", UNPACK),
    (0, b"GMBU", "a Microsoft Network Monitor capture", CONVERT),
    (0, b"RTSS", "a Microsoft Network Monitor capture", CONVERT),
    (0, b"snoop\0\0\0", "a Solaris snoop capture", CONVERT),
    (0, b"XCP\0", "a NetXray or Sniffer capture", CONVERT),
    (0, b"\x7fver", "an OmniPeek capture", CONVERT),
    (0, b"btsnoop\0", "a Bluetooth log", "Capture on an interface that carries IP"),
    // The header of an event trace's first record, behind the 72 bytes that head its first buffer.
    (74, b"\x02\xc0", ETL, CONVERT_ETL),
    (74, b"\x01\xc0", ETL, CONVERT_ETL),
    (0, b"No.  ", "Wireshark's text export", SAVE),
    (0, b"Frame 1:", "Wireshark's text export", SAVE),
    (0, b"\"No.\",", "Wireshark's CSV export", SAVE),
    (0, b"<?xml", "XML, such as Wireshark's PDML export", SAVE),
];
const ETL: &str = "a Windows event trace (.etl)";
const CONVERT_ETL: &str = "Convert it: `pktmon etl2pcap FILE`, or `etl2pcapng` for a netsh trace";

const UTF16: (&str, &str) = (
    "UTF-16 text without MQTT bytes",
    "If it was a capture, PowerShell's `>` has damaged it: have the capture program write the file",
);
const TEXT: (&str, &str) = (
    "text without MQTT bytes",
    "A log is read if it has them in hex, such as `TX: 10 0c 00 04 4d 51 54 54`",
);
const TCPDUMP: (&str, &str) =
    ("what tcpdump prints", "Have tcpdump write the frames: `-w FILE`, or `-U -w -` into a pipe");

/// Whether it is some other kind of file for certain, and so no log.
pub fn is_known(start: &[u8]) -> bool {
    known(start).is_some()
}

fn known(start: &[u8]) -> Option<(&'static str, &'static str)> {
    let signed = SIGNATURES
        .iter()
        .find(|(at, signature, ..)| start.get(*at..).is_some_and(|s| s.starts_with(signature)));
    let text = String::from_utf8_lossy(start);
    if let Some(&(_, _, what, advice)) = signed {
        Some((what, advice))
    } else if text.contains("\"_index\"") || text.contains("\"layers\"") {
        Some(("Wireshark's JSON export", SAVE))
    } else if text.contains("CLIENT_RANDOM ") || text.contains("_TRAFFIC_SECRET") {
        Some(("a TLS key log", "Give it with `--keylog`, beside the capture"))
    } else {
        None
    }
}

/// What is wrong with a file that begins with `start` and is neither a capture nor a log with bytes.
pub fn identify(start: &[u8]) -> Problem {
    let start = &start[..start.len().min(SAMPLE)];
    let text = String::from_utf8_lossy(start);
    let (what, advice) = match known(start) {
        Some(known) => known,
        None if start.is_empty() => return Problem::Empty,
        None if start.starts_with(b"\xff\xfe") => UTF16,
        None if text.contains(": Flags [") || text.starts_with("tcpdump: ") => TCPDUMP,
        None if is_text(start) => TEXT,
        None => return Problem::UnknownFormat(start.iter().copied().take(8).collect()),
    };
    Problem::Foreign { what, advice }
}

fn is_text(bytes: &[u8]) -> bool {
    let is_utf8 = str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true);
    is_utf8 && bytes.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace() || byte == 0x1b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_what_people_pass() {
        let trace = [&[0; 72][..], b"\x02\x00\x02\xc0"].concat();
        let files: [(&[u8], &str); 9] = [
            (b"", "empty"),
            (b"PK\x03\x04\x14\0", "unzip -p"),
            (&trace, ".etl"),
            (b"\xff\xfeM\0", "PowerShell"),
            (b"[\n  {\n    \"_index\": \"packets\"", "JSON export"),
            (b"No.     Time", "text export"),
            (b"12:00:00.1 IP a.1 > b.2: Flags [S]", "-w FILE"),
            ("gr\u{fc}n is not hex".as_bytes(), "without MQTT bytes"),
            (b"\x01\x02\x03", "begins 01 02 03"),
        ];
        for (start, expected) in files {
            let message = identify(start).to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
