//! What totals leave out or rest on, in sentences for every format and for the page.

use crate::output::Spool;
use crate::output::units::{counted, size};
use crate::report::{Meter, Omissions, Repeat};

/// The busiest ports that a sentence names.
const NAMED_PORTS: usize = 3;

/// `other_tls` is the IP bytes of TLS on each port that nobody named, the most first.
pub fn describe(meter: &Meter<Spool>, other_tls: &[(u16, u64)]) -> Vec<String> {
    if meter.total.is_empty() {
        return Vec::new();
    }
    let Omissions {
        cut_sessions,
        gaps,
        missed_bytes,
        one_sided_sessions,
        guessed_publishes,
        encrypted_sessions,
        unadvised_clients,
    } = meter.omissions;
    let unknown_bytes = meter.unknown_bytes();
    let sentences = [
        describe_repeats(&meter.listeners.repeats()),
        describe_tls(other_tls),
        (encrypted_sessions > 0 && meter.scope.tariff.meter().is_some()).then(|| {
            format!("Messages leave out {} in TLS that no key opens.", counted(encrypted_sessions, "session"))
        }),
        (cut_sessions > 0).then(|| {
            format!(
                "The snap length cut frames of {}. Packets count at the sizes that their headers declare.",
                counted(cut_sessions, "session")
            )
        }),
        (gaps > 0).then(|| {
            let amount = if missed_bytes > 0 { size(missed_bytes) } else { "bytes".to_owned() };
            format!("The capture lacks {amount} in {}, which IP bytes leave out.", counted(gaps, "gap"))
        }),
        (unknown_bytes > 0).then(|| {
            format!(
                "What {} held is unknown, because the headers are not in the capture. \
                 Packets, payload and MQTT bytes may be too low.",
                size(unknown_bytes)
            )
        }),
        (one_sided_sessions > 0).then(|| {
            format!(
                "The capture holds only one direction of {}. The other is in no total.",
                counted(one_sided_sessions, "session")
            )
        }),
        (guessed_publishes > 0).then(|| {
            format!(
                "The payload of {} rests on a guess at the MQTT version, because CONNECT is not in the capture. \
                 --mqtt-version sets it.",
                counted(guessed_publishes, "message")
            )
        }),
        (unadvised_clients > 0).then(|| {
            format!(
                "Savings leave out {} whose traffic the capture holds only in part.",
                counted(unadvised_clients, "client")
            )
        }),
    ];
    sentences.into_iter().flatten().collect()
}

fn describe_repeats(repeats: &[Repeat]) -> Option<String> {
    let (Repeat { front, back, sessions }, others) = repeats.split_first()?;
    let others = match others.len() {
        0 => String::new(),
        more => format!(" The same goes for {} of listeners.", counted(more as u64, "more pair")),
    };
    Some(format!(
        "Totals count messages twice: {back} carries on {} of {front}, as behind a balancer.{others} \
         --exclude-host {back} leaves the second leg out.",
        counted(*sessions, "session")
    ))
}

fn describe_tls(ports: &[(u16, u64)]) -> Option<String> {
    let place = match ports {
        [] => return None,
        [(port, _)] => format!("port {port}"),
        _ => counted(ports.len() as u64, "port"),
    };
    let options: Vec<_> =
        ports.iter().take(NAMED_PORTS).map(|(port, _)| format!("--port {port}")).collect();
    Some(format!(
        "Totals leave out {} of TLS on {place}. If it is MQTT, count it with {}.",
        size(ports.iter().map(|&(_, bytes)| bytes).sum()),
        options.join(" ")
    ))
}
