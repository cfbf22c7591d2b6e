//! Other protocols, spoken where MQTT is expected.

use super::case::Case;
use super::{Repair, Report};
use crate::model::Side;
use crate::mqtt::{Health, Mistake};

/// No more is shown, because credentials come soon after.
const SHOWN_BYTES: usize = 8;

/// The bytes are TLS, HTTP, SSH, or MQTT spelt out in hex.
pub fn wrong_protocol(case: &Case<'_>) -> Option<Repair> {
    let bytes = case.window.bytes;
    let spoken = protocol(bytes).filter(|_| case.opens_stream);
    let meant = if spoken.is_none() { Some(unhex(case)?) } else { None };
    let answers = case.lens.sender == Some(Side::Server) && spoken.is_some();
    let message = match spoken {
        Some(protocol) if answers => {
            format!("the client speaks plain MQTT to a listener that speaks {protocol}")
        }
        Some(protocol) => format!("the client speaks {protocol} to a plain MQTT listener"),
        None => "a packet is sent as hexadecimal text, not as bytes".to_owned(),
    };
    let shown = bytes.len().min(SHOWN_BYTES);
    let mut report = Report::new(case, Mistake::WrongProtocol, 0, shown, message);
    match (spoken, &meant) {
        (Some(protocol), _) => report.point(0..shown.min(3), format!("the start of {protocol}")),
        (_, Some(meant)) => {
            report.point(0..2, format!("should be the one byte {:02x}", meant[0]));
            report.fix(meant);
        }
        _ => {}
    }
    let mut repair =
        Repair { loses_framing: true, ..Repair::skipping(shown, report.of_no_packet()) };
    repair.diagnoses.iter_mut().for_each(|diagnosis| diagnosis.blames_peer = answers);
    Some(repair)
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
fn unhex(case: &Case<'_>) -> Option<Vec<u8>> {
    let window = case.window;
    let first_write = window.write_ends().find(|&at| at >= 4).filter(|&at| at < window.len());
    first_write.into_iter().chain([window.len()]).find_map(|end| spelt_out(case, end))
}

fn spelt_out(case: &Case<'_>, end: usize) -> Option<Vec<u8>> {
    let window = case.window;
    let text = str::from_utf8(&window.bytes[..end]).ok()?;
    let bytes = crate::mqtt::pasted::parse(text).ok()?;
    let packet = case.lens.decode(&bytes).filter(|_| window.opens_write)?;
    (packet.health < Health::Broken && (packet.size <= bytes.len() || bytes.len() >= 8))
        .then_some(bytes)
}
