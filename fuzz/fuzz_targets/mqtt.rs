//! Any bytes in any splits through the framer and its repairs, and on into the text of `decode`.
//!
//! The first byte chooses the version, the sender and the start. Each piece follows an action and its length.
#![no_main]

mod pace;

use mqttscope::stages::model::{Chunk, Gap, GapCause, Origin, Side};
use mqttscope::stages::mqtt::{
    Diagnosis, Framed, Framer, Framing, Listener, Payloads, Reading, Secrets, Settings, Urgency,
    Version,
};
use mqttscope::stages::output::{Out, RowFormat, Screen, decode::DecodeOutput};

struct Counter {
    output: DecodeOutput,
    accounted: usize,
}

impl Listener for Counter {
    fn packet(&mut self, framed: &Framed<'_>) {
        let packet = &framed.packet;
        assert!(packet.fields().iter().all(|field| field.span.end <= packet.size));
        self.accounted += if framed.partial { 0 } else { framed.size };
        self.output.packet(framed);
    }

    fn diagnosis(&mut self, diagnosis: Diagnosis) {
        assert!(!diagnosis.message.is_empty());
        self.output.diagnosis(diagnosis);
    }

    fn skipped(&mut self, origin: Origin, bytes: usize) {
        self.accounted += bytes;
        self.output.skipped(origin, bytes);
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| pace::run(input, target));

fn target(input: &[u8]) -> usize {
    let Some((&setup, mut steps)) = input.split_first() else { return 0 };
    let choice = |shift: u8| usize::from(setup >> shift & 3);
    let version = [None, Some(Version::V31), Some(Version::V311), Some(Version::V5)][choice(0)];
    let sender = [None, Some(Side::Client), Some(Side::Server), Some(Side::Client)][choice(2)];
    let format = [None, None, Some(RowFormat::Json), Some(RowFormat::Csv)][choice(4)];
    let settings = match setup & 0x40 {
        0 => {
            Settings { secrets: Secrets::Masked, payloads: Payloads::Whole, ..Settings::default() }
        }
        _ => Settings { secrets: Secrets::Shown, payloads: Payloads::Start, ..Settings::default() },
    };
    let output =
        DecodeOutput::new(Out::new(std::io::sink()), format, Screen::default(), Default::default());
    let mut counter = Counter { output, accounted: 0 };
    let mut framer = Framer::new(setup & 0x80 == 0);
    let framing = &mut Framing {
        settings,
        reading: &mut Reading::new(version),
        sender,
        listener: &mut counter,
    };

    let (mut origin, mut sent) = (Origin::default(), 0);
    while let Some((&[action, len], rest)) = steps.split_first_chunk() {
        let piece;
        (piece, steps) = rest.split_at(rest.len().min(len.into()));
        // Repeats make packets longer than what the framer keeps.
        let bytes = piece.repeat(if action & 0x70 == 0x70 { 100 } else { 1 });
        origin.frame += 1;
        sent += bytes.len();
        let gap = |len| Gap { len, cause: GapCause::Missed, origin };
        match action & 15 {
            _ if bytes.is_empty() => {}
            1 => framer.gap(gap(Some(bytes.len() as u32)), framing),
            2 => framer.gap(gap(None), framing),
            _ => {
                let chunk = Chunk { bytes: &bytes, origin, ends_write: action < 0x80, place: None };
                framer.data(chunk, framing)
            }
        }
        match action & 15 {
            3 => framer.settle(Urgency::Paused, framing),
            4 => framer.settle(Urgency::Stalled, framing),
            5 => framer.settle(Urgency::Interrupted, framing),
            6 => framer.shed(framing),
            _ => {}
        }
    }
    framer.settle(Urgency::Finished, framing);
    assert!(counter.accounted <= sent, "a byte is counted twice");
    sent
}
