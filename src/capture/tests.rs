//! Whole files through the readers.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::file::CaptureFile;
use super::input::Input;
use super::pcapng::{OPTION_OFFSET, OPTION_RESOLUTION};
use super::samples::Order::{Big, Little};
use super::samples::{gzip, pcap};
use super::*;
use crate::limits::capture::{BLOCK, OPEN_FILES};
use crate::model::Time;

#[derive(Debug, Default, PartialEq)]
struct Outcome {
    records: Vec<(i64, Content, Vec<u8>)>,
    warnings: Vec<String>,
    error: Option<String>,
}

impl Outcome {
    fn of(source: &mut dyn Records, mut notes: Notes) -> Self {
        let (mut block, mut records, mut step) = (Block::default(), Vec::new(), Step::More);
        while step != Step::End {
            step = source.read(&mut block, &mut notes);
            records.extend(
                block
                    .records
                    .iter()
                    .map(|r| (r.time.0, r.content, block.bytes()[r.range.clone()].to_vec())),
            );
        }
        let (warnings, error) = notes.finish();
        Self { records, warnings, error: error.map(|error| error.to_string()) }
    }

    /// The records' bytes, one after the other.
    fn text(&self) -> String {
        self.records.iter().map(|(.., bytes)| String::from_utf8_lossy(bytes)).collect()
    }

    #[track_caller]
    fn assert_fails(&self, delivered: &str, message: &str) {
        assert_eq!(self.text(), delivered);
        assert!(
            self.error.as_ref().is_some_and(|error| error.contains(message)),
            "{:?}",
            self.error
        );
    }
}

fn read(bytes: &[u8]) -> Outcome {
    Outcome::of(&mut *from_bytes(bytes.to_vec(), &Arc::default()).records, Notes::default())
}

fn read_files(files: &[Vec<u8>]) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let paths: Vec<_> =
        (0..files.len()).map(|index| folder.path().join(index.to_string())).collect();
    paths.iter().zip(files).for_each(|(path, bytes)| std::fs::write(path, bytes).unwrap());
    let mut notes = Notes::default();
    Outcome::of(&mut *from_paths(paths, &Arc::default(), &mut notes).unwrap().records, notes)
}

/// A pcap file whose frames are single letters.
fn letters(frames: &[(u32, char)]) -> Vec<u8> {
    pcap(1, frames.iter().map(|&(seconds, letter)| (seconds, vec![letter as u8])))
}

fn frame(link: u16, interface: u16, wire_len: u32) -> Content {
    Content::Frame { link, interface, wire_len }
}

fn mixed_pcapng() -> Vec<u8> {
    [
        Little.section(),
        Little.interface(1, &[(2, b"\xe9th0")]),
        Little.interface(
            101,
            &[(OPTION_RESOLUTION, &[0x8a]), (OPTION_OFFSET, &Little.bytes(100i64.to_be_bytes()))],
        ),
        Little.key_log(b"keys\n"),
        Little.packet(0, 7, b"a"),
        Little.packet(1, 1536, b"bb"),
        Little.block(5, &[&[0; 12]]),
        Little.block(0xbad, &[b"vendor"]),
        Big.section(),
        Big.interface(113, &[(OPTION_RESOLUTION, &[12])]),
        Big.block(2, &[&Big.halves(0, 9), &Big.words(&[0, 5000, 1, 60]), b"c"]),
        Big.block(3, &[&Big.words(&[3]), b"ddd"]),
    ]
    .concat()
}

#[test]
fn reads_pcap_in_every_byte_order_and_clock() {
    for order in [Little, Big] {
        for (magic, nanos) in [(0xa1b2_c3d4, 5000), (0xa1b2_3c4d, 5)] {
            let with_checksum_bits = 0x2400_0001;
            let file = [
                order.pcap_header(magic, with_checksum_bits),
                order.pcap_record(u32::MAX, 5, b"abc"),
            ]
            .concat();
            let time = i64::from(u32::MAX) * 1_000_000_000 + nanos;
            assert_eq!(read(&file).records, [(time, frame(1, 0, 3), b"abc".to_vec())]);
        }
    }
}

#[test]
fn reads_the_longer_records_of_modified_pcap() {
    let record = [&Little.words(&[1, 0, 2, 2, 0, 0])[..], b"ab"].concat();
    assert_eq!(
        read(&[Little.pcap_header(0xa1b2_cd34, 1), record.clone(), record].concat()).text(),
        "abab"
    );
}

#[test]
fn reads_pcap_files_joined_with_cat() {
    let joined =
        [letters(&[(1, 'a')]), Big.pcap_header(0xa1b2_3c4d, 101), Big.pcap_record(0, 9, b"b")]
            .concat();
    assert_eq!(read(&joined).records[1], (9, frame(101, 0, 1), b"b".to_vec()));
}

#[test]
fn reads_pcapng_sections_clocks_and_blocks() {
    let records = vec![
        (0, Content::KeyLog, b"keys\n".to_vec()),
        (7000, frame(1, 0, 1), b"a".to_vec()),
        (101_500_000_000, frame(101, 1, 2), b"bb".to_vec()),
        (101_500_000_000, Content::Event, vec![]),
        (5, frame(113, 0, 60), b"c".to_vec()),
        (5, frame(113, 0, 3), b"ddd".to_vec()),
    ];
    assert_eq!(read(&mixed_pcapng()), Outcome { records, ..Outcome::default() });
}

#[test]
fn reads_records_longer_than_a_block() {
    let frames = [vec![b'a'; 2 * BLOCK], vec![b'b'; 9], vec![b'c'; BLOCK]];
    assert_eq!(
        read(&pcap(1, frames.clone().map(|frame| (1, frame)))).text().as_bytes(),
        frames.concat()
    );
}

#[test]
fn reads_every_member_of_a_compressed_file() {
    let file = letters(&[(1, 'a'), (2, 'b')]);
    let (front, back) = file.split_at(45);
    assert_eq!(read(&[gzip(front), gzip(back)].concat()), read(&file));
    assert_eq!(
        read(&[front, back].map(|part| zstd::encode_all(part, 1).unwrap()).concat()),
        read(&file)
    );
}

#[test]
fn a_file_cut_short_is_a_warning() {
    let file = letters(&[(1, 'a'), (2, 'b')]);
    let (gzipped, zstd) = (gzip(&file), zstd::encode_all(&file[..41], 1).unwrap());
    for (bytes, delivered) in [
        (&file[..file.len() - 1], "a"),
        (&gzipped[..gzipped.len() - 3], "ab"),
        (&[&zstd[..], &zstd[..9]].concat(), "a"),
    ] {
        let outcome = read(bytes);
        assert_eq!((outcome.text().as_str(), &outcome.error), (delivered, &None));
        assert!(outcome.warnings[0].contains("cut short"));
    }
}

#[test]
fn a_corrupt_record_is_named_with_its_offset_after_what_came_before() {
    let after_pcap = |tail: &[u8]| read(&[&letters(&[(1, 'a')]), tail].concat());
    after_pcap(&Little.words(&[1, 0, u32::MAX, 9]))
        .assert_fails("a", "offset 41: corrupt record: it claims a frame");
    after_pcap(&[0; 64]).assert_fails("a", "offset 41: corrupt record: it is all zeros");
    read(&letters(&[])[..10]).assert_fails("", "ends inside its header");

    let front = [Little.section(), Little.interface(1, &[]), Little.packet(0, 1, b"a")].concat();
    let after_pcapng = |tail: &[u8]| read(&[&front, tail].concat());
    after_pcapng(&Little.packet(3, 1, b"b"))
        .assert_fails("a", "offset 84: corrupt record: it names interface 3");
    after_pcapng(&Little.words(&[6, 1 << 30, 0])).assert_fails("a", "claims a block");
    after_pcapng(&Little.words(&[6, 12, 16])).assert_fails("a", "offset 84");
    after_pcapng(&Little.block(6, &[&Little.words(&[0, 0, 0, 99, 99])]))
        .assert_fails("a", "no room");
}

#[test]
fn a_huge_zstd_window_is_refused() {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(27).unwrap();
    encoder.write_all(&letters(&[(1, 'a')])).unwrap();
    read(&encoder.finish().unwrap()).assert_fails("", "zstd -dc --long");
}

#[test]
fn files_merge_by_time_and_ties_keep_a_ring_in_order() {
    let files = [
        letters(&[(3, 'd'), (6, 'g')]),
        gzip(&letters(&[(4, 'e'), (5, 'f'), (7, 'h')])),
        letters(&[]),
        letters(&[(1, 'a'), (3, 'b'), (3, 'c')]),
    ];
    assert_eq!(read_files(&files).text(), "abcdefgh");
}

#[test]
fn a_bad_file_costs_nothing_of_the_others() {
    let corrupt = [letters(&[(2, 'b')]), vec![0xff; 16]].concat();
    let outcome =
        read_files(&[letters(&[(1, 'a'), (3, 'c')]), b"PK\x03\x04".to_vec(), corrupt, vec![]]);
    outcome.assert_fails("abc", "zip archive");
    assert_eq!(outcome.warnings.len(), 2);
}

#[test]
fn only_files_that_overlap_are_open_together() {
    let ring: Vec<_> = (1..2 * OPEN_FILES as u32)
        .rev()
        .map(|time| letters(&[(time, 'a'), (time + 1, 'b')]))
        .collect();
    let outcome = read_files(&ring);
    assert_eq!((outcome.text(), outcome.warnings), ("ab".repeat(ring.len()), vec![]));

    let crowd = read_files(&vec![letters(&[(1, 'a'), (2, 'b')]); OPEN_FILES + 1]);
    assert_eq!(crowd.records.len(), 2 * (OPEN_FILES + 1));
    assert!(crowd.warnings[0].contains("out of order"));
}

#[test]
fn a_recording_reads_back_and_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.pcapng");
    let mut recorder =
        Recorder::file(path.clone(), &Interface { name: "eth0".to_owned(), link: 113 }).unwrap();
    let mut block = Block::default();
    block.push(Time(1_700_000_000_123_456_789), frame(113, 0, 70), b"hello");
    recorder.write(&block, &mut Notes::default()).unwrap();

    let again = Recorder::file(path.clone(), &Interface { name: "eth0".to_owned(), link: 113 });
    assert!(matches!(again, Err(Error { problem: Problem::Exists, .. })));
    let saved = read(&std::fs::read(&path).unwrap());
    assert_eq!(saved.records, [(1_700_000_000_123_456_789, frame(113, 0, 70), b"hello".to_vec())]);
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);
}

/// A pipe that runs dry after every few bytes.
struct Trickle {
    bytes: VecDeque<u8>,
    at_once: usize,
    is_dry: bool,
}

impl Read for Trickle {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.is_dry = !self.is_dry;
        if self.is_dry {
            Err(io::ErrorKind::WouldBlock.into())
        } else {
            (&mut self.bytes).take(self.at_once as u64).read(into)
        }
    }
}

fn trickle(bytes: Vec<u8>, at_once: usize) -> Outcome {
    let input = Input::new(Trickle { bytes: bytes.into(), at_once, is_dry: false }, Arc::default());
    Outcome::of(&mut CaptureFile::new("the capture".into(), input, 64), Notes::default())
}

fn any_file() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![Just(mixed_pcapng()), Just(letters(&[(1, 'a'), (2, 'b')]).repeat(2))]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn compression_and_pauses_change_nothing(file in any_file(), at_once in 1..50usize) {
        for bytes in [file.clone(), gzip(&file), zstd::encode_all(&file[..], 1).unwrap()] {
            prop_assert_eq!(trickle(bytes, at_once), read(&file));
        }
    }

    #[test]
    fn a_damaged_file_reads_the_same_in_any_pieces(
        mut file in any_file(),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        at_once in 1..50usize,
    ) {
        for (at, byte) in damage {
            *at.get_mut(&mut file) = byte;
        }
        prop_assert_eq!(trickle(file.clone(), at_once), read(&file));
    }
}
