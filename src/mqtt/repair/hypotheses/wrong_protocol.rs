//! TLS, HTTP or SSH is spoken where MQTT is expected, or MQTT is spelt out in hex.

use super::hypothesis::{Hypothesis, Proposal};
use crate::model::Side;
use crate::mqtt::repair::draft::Draft;
use crate::mqtt::repair::evidence::Evidence;
use crate::mqtt::repair::repaired::Repair;
use crate::mqtt::repair::shape;
use crate::mqtt::repair::signs::Signs;
use crate::mqtt::{Health, Mistake};

/// No more is shown, because credentials come soon after.
const SHOWN_BYTES: usize = 8;

pub const WRONG_PROTOCOL: Hypothesis =
    Hypothesis { applies: |evidence, _| evidence.is_faulty(), propose };

fn propose(evidence: &Evidence<'_>, _: Signs) -> Option<Proposal> {
    let bytes = evidence.window.bytes;
    let spoken = protocol(bytes).filter(|_| evidence.opens_stream);
    let meant = if spoken.is_none() { Some(unhex(evidence)?) } else { None };
    let answers = evidence.decoder.sender == Some(Side::Server) && spoken.is_some();
    let message = match spoken {
        Some(protocol) if answers => {
            format!("the client speaks plain MQTT to a listener that speaks {protocol}")
        }
        Some(protocol) => format!("the client speaks {protocol} to a plain MQTT listener"),
        None => "a packet is sent as hexadecimal text, not as bytes".to_owned(),
    };
    let shown = bytes.len().min(SHOWN_BYTES);
    let mut draft = Draft::new(evidence, Mistake::WrongProtocol, 0, shown, message);
    match (spoken, &meant) {
        (Some(protocol), _) => draft.point(0..shown.min(3), format!("the start of {protocol}")),
        (_, Some(meant)) => {
            draft.point(0..2, format!("should be the one byte {:02x}", meant[0]));
            draft.fix(meant);
        }
        _ => {}
    }
    let mut repair = Repair { loses_sync: true, ..Repair::skipping(shown, draft.of_no_packet()) };
    repair.diagnoses.iter_mut().for_each(|diagnosis| diagnosis.blames_peer = answers);
    Some(Proposal { repair, conclusive: true })
}

fn protocol(bytes: &[u8]) -> Option<&'static str> {
    const HTTP: [&[u8]; 8] =
        [b"GET ", b"POST ", b"PUT ", b"HEAD ", b"OPTIONS ", b"CONNECT ", b"PRI * ", b"HTTP/1."];
    match bytes {
        [0x15 | 0x16, 3, 0..=4, ..] => Some("TLS"),
        _ if HTTP.iter().any(|start| bytes.starts_with(start)) => Some("HTTP"),
        _ => bytes.starts_with(b"SSH-").then_some("SSH"),
    }
}

/// The packet that the first write spells out in hex digits, or that all of them do together.
fn unhex(evidence: &Evidence<'_>) -> Option<Vec<u8>> {
    let window = evidence.window;
    if !window.opens_write {
        return None;
    }
    let first_write = window.write_ends().find(|&at| at >= 4).filter(|&at| at < window.len());
    first_write.into_iter().chain([window.len()]).find_map(|end| spelt_out(evidence, end))
}

fn spelt_out(evidence: &Evidence<'_>, end: usize) -> Option<Vec<u8>> {
    let text = shape::text(&evidence.window.bytes[..end])?;
    evidence.spend(end);
    let words = text.split(|c: char| c.is_whitespace() || ",:-{}\"\\".contains(c));
    let digits = words.map(|word| word.trim_start_matches("0x").trim_start_matches('x'));
    // `%X` prints a small byte with one digit.
    let padded = digits.flat_map(|word| [if word.len() == 1 { "0" } else { "" }, word]);
    let bytes = hex::decode(padded.collect::<String>()).ok()?;
    let packet = evidence.decoder.decode(&bytes)?;
    (packet.health < Health::Broken && (packet.size <= bytes.len() || bytes.len() >= 8))
        .then_some(bytes)
}

#[cfg(test)]
mod tests {
    use crate::mqtt::Mistake::WrongProtocol;
    use crate::mqtt::hex;
    use crate::mqtt::testing::*;

    #[test]
    fn each_protocol_is_named() {
        let in_hex = hex(&packet(0x10, &connect_body(4, 2, &[&string("pump")]))).replace(' ', "");
        for (start, name) in [
            (&b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc"[..], "TLS"),
            (b"GET /mqtt HTTP/1.1\r\n", "HTTP"),
            (b"SSH-2.0-dropbear\r\n", "SSH"),
            (in_hex.as_bytes(), "hexadecimal"),
        ] {
            let heard = Stream::v311().write(start).finish();
            assert_eq!(heard.mistakes(), [WrongProtocol]);
            assert!(heard.message().contains(name), "{}", heard.message());
        }
    }
}
