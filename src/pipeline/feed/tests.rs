//! Whole captures through the feed.

use super::*;
use crate::capture::samples::Order::Little;
use crate::capture::samples::pcap;
use crate::model::{Elapsed, Time};
use crate::net::samples::{CLIENT, HELLO, SERVER, Tcp, ipv4};

/// A frame a second, whose payload is its own number.
fn numbered(frames: u32) -> Vec<u8> {
    pcap(
        1,
        (1..=frames).map(|seq| (seq, Tcp { seq, payload: &seq.to_be_bytes(), ..HELLO }.ethernet())),
    )
}

/// Each segment's frame number and payload.
fn drain(mut feed: Feed) -> (Vec<(u64, Vec<u8>)>, Summary) {
    let mut segments = Vec::new();
    while let Some(batch) = feed.next_batch() {
        segments.extend(
            batch
                .stored()
                .iter()
                .map(|it| it.headers.segment(batch.payload(it)))
                .map(|segment| (segment.frame, segment.payload.to_vec())),
        );
    }
    (segments, feed.finish())
}

fn open(bytes: Vec<u8>, until: Until) -> Feed {
    Feed::open(Source::Bytes(bytes), until).unwrap()
}

#[test]
fn segments_keep_their_numbers_and_payloads_across_many_batches() {
    let (segments, summary) = drain(open(numbered(20_000), Until::default()));
    assert!(
        segments
            .into_iter()
            .eq((1..=20_000u32).map(|number| (number.into(), number.to_be_bytes().to_vec())))
    );
    assert_eq!((summary.frames, summary.first), (20_000, Some(Time(1_000_000_000))));
    assert_eq!(summary.last, Some(Time(20_000_000_000_000)));
}

#[test]
fn a_batch_holds_key_logs_and_joined_fragments_and_numbers_events() {
    let segment = HELLO.segment();
    let fragment = |place, part| Little.packet(0, 5, &ipv4([CLIENT, SERVER], 1, place, 6, part));
    let head = [
        Little.section(),
        Little.interface(101, &[]),
        Little.key_log(b"keys"),
        Little.block(0xbad, &[]),
    ];
    let file =
        [head.concat(), fragment(0x2000, &segment[..40]), fragment(5, &segment[40..])].concat();
    let mut feed = open(file.clone(), Until::default());
    assert_eq!(feed.total_bytes(), Some(file.len() as u64));
    let batch = feed.next_batch().unwrap();
    assert!(batch.key_logs().eq([b"keys"]));
    assert!(
        batch
            .stored()
            .iter()
            .map(|it| it.headers.segment(batch.payload(it)))
            .map(|segment| (segment.frame, segment.payload))
            .eq([(3, HELLO.payload)])
    );
    assert_eq!(
        (batch.now(), batch.is_live(), batch.bytes_read()),
        (Time(5000), false, file.len() as u64)
    );
}

#[test]
fn count_and_duration_end_a_file_exactly() {
    let (segments, summary) =
        drain(open(numbered(9), Until { count: Some(3), ..Until::default() }));
    assert_eq!((segments.len(), summary.frames), (3, 3));
    let (segments, summary) =
        drain(open(numbered(9), Until { duration: Some(Elapsed::seconds(4)), ..Until::default() }));
    assert_eq!((segments.len(), summary.frames), (5, 5));
}

#[test]
fn finishing_early_stops_the_reader() {
    let mut feed = open(numbered(50_000), Until::default());
    assert!(feed.next_batch().is_some());
    assert!(feed.finish().frames < 50_000);
}

#[test]
fn an_unsupported_link_is_an_error_only_if_there_is_nothing_else() {
    let (_, alone) = drain(open(pcap(60_000, [(1, vec![0])]), Until::default()));
    assert!(
        alone
            .error
            .unwrap()
            .to_string()
            .starts_with("the capture, offset 20: unknown link type 60000")
    );

    let interfaces =
        [Little.section(), Little.interface(1, &[]), Little.interface(227, &[])].concat();
    let file =
        [interfaces, Little.packet(1, 1, b"CAN"), Little.packet(0, 2, &HELLO.ethernet())].concat();
    let (segments, mixed) = drain(open(file, Until::default()));
    assert!(segments.len() == 1 && mixed.error.is_none());
    assert!(mixed.warnings[0].contains("offset 56: unsupported link type 227 (CAN_SOCKETCAN)"));
}

#[test]
fn opening_fails_when_no_file_can_be_read() {
    let folder = tempfile::tempdir().unwrap();
    let failure =
        |path| Feed::open(Source::Files(vec![path]), Until::default()).err().unwrap().to_string();
    assert!(failure(folder.path().into()).contains("this is a directory"));
    assert!(failure(folder.path().join("absent")).contains("absent: cannot read it"));
}

#[cfg(unix)]
#[test]
fn a_silent_pipe_goes_live_ticks_and_obeys_the_stop_flag() {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::sync::atomic::Ordering::Relaxed;

    let (pipe, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&numbered(1)).unwrap();
    let until = Until::default();
    let source = Source::Files(vec![format!("/dev/fd/{}", pipe.as_raw_fd()).into()]);
    let mut feed = Feed::open(source, until.clone()).unwrap();
    let tick = loop {
        let batch = feed.next_batch().unwrap();
        if batch.is_live() {
            break batch.now();
        }
    };
    assert!(tick > Time(1_000_000_000));

    until.stop.store(true, Relaxed);
    let (_, summary) = drain(feed);
    assert!(summary.frames == 1 && summary.warnings.is_empty() && summary.error.is_none());
}

#[cfg(unix)]
#[test]
fn a_live_pipe_is_read_while_nobody_takes_its_batches() {
    use std::io::Write;
    use std::os::fd::AsRawFd;
    use std::time::Duration;

    const FRAMES: u32 = 8000;
    let payload = |seq: u32| seq.to_be_bytes().repeat(250);
    let frame = |seq| (1, Tcp { seq, payload: &payload(seq), ..HELLO }.ethernet());
    let (first, all) = (pcap(1, [frame(1)]), pcap(1, (1..=FRAMES).map(frame)));
    let (pipe, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&first).unwrap();
    let source = Source::Files(vec![format!("/dev/fd/{}", pipe.as_raw_fd()).into()]);
    let mut feed = Feed::open(source, Until::default()).unwrap();
    while !feed.next_batch().unwrap().is_live() {}

    let (done, written) = sync_channel(1);
    thread::spawn(move || done.send(writer.write_all(&all[first.len()..]).is_ok()));
    assert_eq!(written.recv_timeout(Duration::from_secs(60)), Ok(true), "the writer is blocked");
    let (segments, summary) = drain(feed);
    assert!(segments.into_iter().eq((2..=FRAMES).map(|seq| (seq.into(), payload(seq)))));
    assert!(summary.warnings.is_empty() && summary.error.is_none());
}
