use std::fs;
use std::path::Path;

use pcap_file::pcapng::PcapNgReader;
use tempfile::TempDir;

use super::*;
use crate::model::Elapsed;

const START: Time = Time(1_700_000_000_000_000_000);

fn at(second: i64) -> Time {
    START + Elapsed::seconds(second)
}

fn within(budget: u64, size: u64) -> Rotation {
    Rotation { budget, size, period: None, only_around: None }
}

fn ring(folder: &TempDir, rotation: Rotation) -> Recorder {
    let interface = Interface { name: "eth0".to_owned(), link: 1 };
    Recorder::ring(folder.path().join("site.pcapng"), interface, rotation, START).unwrap()
}

/// Writes a frame of `len` bytes for each second, which begins with that number. Returns the warnings.
fn write(recorder: &mut Recorder, seconds: impl IntoIterator<Item = i64>, len: usize) -> usize {
    let (mut block, mut notes) = (Block::default(), Notes::default());
    for second in seconds {
        let mut bytes = second.to_le_bytes().to_vec();
        bytes.resize(len, 0);
        let content = Content::Frame { link: 1, interface: 0, wire_len: len as u32 };
        block.push(at(second), content, &bytes);
    }
    recorder.write(&block, &mut notes).unwrap();
    notes.finish().0.len()
}

fn files(folder: &TempDir) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

/// The seconds of a file's frames, as another program reads them.
fn seconds(path: impl AsRef<Path>) -> Vec<i64> {
    let (mut reader, mut found) =
        (PcapNgReader::new(fs::File::open(path).unwrap()).unwrap(), vec![]);
    while let Some((block, _)) = reader.next_block().transpose().unwrap() {
        let frame = block.into_enhanced_packet();
        found.extend(frame.map(|it| i64::from_le_bytes(*it.data.first_chunk().unwrap())));
    }
    found
}

fn spans(folder: &TempDir) -> Vec<(i64, i64)> {
    let span = |all: Vec<i64>| {
        assert!(all.is_sorted_by(|a, b| a + 1 == *b), "{all:?}");
        (all[0], all[all.len() - 1])
    };
    files(folder).iter().map(seconds).map(span).collect()
}

#[test]
fn the_latest_frames_stay_within_the_budget_through_restarts() {
    let (mut random, folder) = (fastrand::Rng::with_seed(1), TempDir::new().unwrap());
    let (mut recorder, mut next) = (ring(&folder, within(20_000, 3000)), 0);
    for _ in 0..200 {
        if random.u8(..10) == 0 {
            recorder = ring(&folder, within(20_000, 3000));
        }
        let end = next + random.i64(1..20);
        write(&mut recorder, std::mem::replace(&mut next, end)..end, random.usize(8..1500));

        let sizes: Vec<_> = files(&folder).iter().map(|it| it.metadata().unwrap().len()).collect();
        assert!(sizes.iter().sum::<u64>() <= 20_000 && sizes.iter().all(|&it| it <= 3000));
        let kept: Vec<_> = files(&folder).iter().flat_map(seconds).collect();
        assert_eq!(kept, Vec::from_iter(kept[0]..end));
        assert!(kept[0] == 0 || sizes.iter().sum::<u64>() > 17_000, "too much was deleted");
    }
}

#[test]
fn a_file_spans_no_more_than_the_period_even_if_the_clock_steps_back() {
    let folder = TempDir::new().unwrap();
    let rotation = Rotation { period: Some(Elapsed::seconds(10)), ..within(1 << 20, 1 << 19) };
    write(&mut ring(&folder, rotation), (100..125).chain(0..3), 8);
    assert_eq!(spans(&folder), [(100, 109), (110, 119), (120, 124), (0, 2)]);
    assert!(files(&folder)[1].ends_with("site_00002_20231114221510.pcapng"));
}

#[test]
fn only_its_own_files_are_deleted() {
    let folder = TempDir::new().unwrap();
    write(&mut ring(&folder, within(4000, 1000)), 0..2, 600);
    let [first, replaced] = <[_; 2]>::try_from(files(&folder)).unwrap();
    let copies = ["site.pcapng", "site_00000_20200101000000.pcapng", "keep.pcapng"];
    let copies = copies.map(|name| folder.path().join(name));
    copies.iter().for_each(|copy| _ = fs::copy(&first, copy).unwrap());

    let mut recorder = ring(&folder, within(4000, 1000));
    fs::write(&replaced, "notes").unwrap();
    write(&mut recorder, 2..50, 600);
    assert!(!first.exists() && replaced.exists() && copies.iter().all(|it| it.exists()));
}

fn marked(folder: &TempDir) -> (Recorder, Marks) {
    let marks = Marks::new(Elapsed::seconds(5));
    (ring(folder, Rotation { only_around: Some(marks.clone()), ..within(1 << 20, 1 << 19) }), marks)
}

#[test]
fn each_stretch_around_marks_gets_a_file_and_each_frame_is_saved_once() {
    let folder = TempDir::new().unwrap();
    let (mut recorder, marks) = marked(&folder);
    for (frames, mark) in [(0..100, 98), (100..110, 107), (110..200, 20), (200..210, 200)] {
        assert_eq!(write(&mut recorder, frames, 8), 0);
        marks.mark(at(mark));
    }
    write(&mut recorder, [], 8);
    assert_eq!(spans(&folder), [(93, 113), (15, 25), (195, 205)]);
}

#[test]
fn a_mark_that_comes_too_late_is_warned_of() {
    let folder = TempDir::new().unwrap();
    let (mut recorder, marks) = marked(&folder);
    write(&mut recorder, 0..1000, 8);
    marks.mark(at(695));
    assert_eq!(write(&mut recorder, [], 8), 1);
    assert_eq!(spans(&folder), [(694, 700)]);
}
