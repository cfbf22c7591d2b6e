use super::kit::{key_log, looks_like_mqtt};
use crate::transport::Context;
use crate::transport::keylog::{KeyLogProblem, KeyLogReport};

fn read(text: impl AsRef<[u8]>) -> (usize, Option<KeyLogProblem>) {
    let KeyLogReport { keys, problem } = Context::new(looks_like_mqtt).add_key_log(text.as_ref());
    (keys, problem)
}

#[test]
fn the_ways_people_save_a_log_give_the_same_keys() {
    let log = key_log().concat();
    let unused = format!("EXPORTER_SECRET {0} {0}\nRSA 0011223344556677 {0}\n", "ab".repeat(32));
    for text in [
        log.replace('\n', "\r\n"),
        log.replace('\n', "\r"),
        log.replace(' ', " \t"),
        log.to_lowercase(),
        format!("\u{feff}{}", log.trim_end()),
        format!("# secrets\n\n{log}{unused}"),
    ] {
        assert_eq!(read(&text), (4, None), "{text}");
    }
}

#[test]
fn a_file_that_is_no_key_log_is_named_for_what_it_is() {
    let log = key_log().concat();
    let utf16: Vec<u8> =
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read(utf16), (0, Some(KeyLogProblem::Utf16)));
    assert_eq!(
        read("-----BEGIN EC PRIVATE KEY-----\nAAAA\n"),
        (0, Some(KeyLogProblem::PrivateKey))
    );
    assert_eq!(read("-----BEGIN CERTIFICATE-----\nAAAA\n"), (0, Some(KeyLogProblem::Certificate)));
    assert_eq!(read("listener 8883\n"), (0, Some(KeyLogProblem::NotAKey(1))));
    for cut in [10, 100, 140] {
        assert_eq!(read(&log[..log.len() - cut]), (3, Some(KeyLogProblem::CutShort(4))));
    }
}
