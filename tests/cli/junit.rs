//! `check --format junit`.

use roxmltree::Document;

use crate::support::*;

/// The exit status, and each test case that did not simply pass as `NAME:ELEMENT`.
fn outcomes(file: &CaptureFile, options: &str) -> (i32, Vec<String>) {
    let outcome = file.run(&format!("check --format junit --color always {options}"));
    assert_eq!(outcome.status, file.run(&format!("check {options}")).status);
    let document = Document::parse(&outcome.stdout).expect(&outcome.stdout);
    let named = |name| document.descendants().filter(move |it| it.has_tag_name(name));
    let suite = named("testsuite").next().unwrap();
    for (total, element) in [
        ("tests", "testcase"),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ] {
        assert_eq!(suite.attribute(total), Some(&*named(element).count().to_string()));
    }
    let words = |case: roxmltree::Node<'_, '_>| {
        Some(format!(
            "{}:{}",
            case.attribute("name")?,
            case.first_element_child()?.tag_name().name()
        ))
    };
    (outcome.status.unwrap(), named("testcase").filter_map(words).collect())
}

fn with_an_error_and_a_warning(text: &str) -> CaptureFile {
    let capture = Capture::new();
    capture.connect().client(V311.connect(text)).server(V311.connack(5)).close(Server);
    let mut device = capture.connect();
    device.client(V311.connect("pump")).server(V311.connack(0));
    device.client(V311.publish(format!("{text}/#"), text)).close(Server);
    capture.save()
}

#[test]
fn every_rule_is_a_test_case() {
    let xml = with_an_error_and_a_warning("a").text("check --format junit");
    let document = Document::parse(&xml).unwrap();
    let cases = document.descendants().filter(|it| it.has_tag_name("testcase"));
    let rules = json_lines(&Outcome::of(&mut mqttscope("explain --format json")).stdout);
    assert!(cases.map(|it| it.attribute("name")).eq(rules.iter().map(|it| it["rule"].as_str())));
    assert!(xml.contains("session 2 (pump)"), "{xml}");
}

#[test]
fn failures_agree_with_the_exit_status() {
    let file = with_an_error_and_a_warning("a");
    for (options, status, expected) in [
        ("", 1, ["invalid-topic:failure", "request-refused:system-out"]),
        ("--fail-on warning", 1, ["invalid-topic:failure", "request-refused:failure"]),
        ("--ignore invalid-topic", 0, ["invalid-topic:skipped", "request-refused:system-out"]),
    ] {
        assert_eq!(outcomes(&file, options), (status, expected.map(String::from).into()));
    }
}

#[test]
fn a_capture_that_cannot_be_checked_is_an_error_and_passes_no_rule() {
    for file in [Capture::new().save(), CaptureFile::at("no <such> file\u{1}.pcap")] {
        let (status, found) = outcomes(&file, "");
        assert_eq!((status, &*found[0]), (2, "capture:error"));
        assert!(
            found.len() > CAUSE_RULES.len() && found[1..].iter().all(|it| it.ends_with("skipped"))
        );
    }
}

#[test]
fn any_captured_text_leaves_the_xml_valid() {
    let pieces =
        ["<", "&", "\"", "]]>", "\0", "\u{1b}[2J", "\r", "\u{b}", "\u{fffe}", "\u{ffff}", "é"];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..8 {
        let text: String = (0..8).map(|_| pieces[random.usize(..pieces.len())]).collect();
        assert_eq!(outcomes(&with_an_error_and_a_warning(&text), "").0, 1);
    }
}

#[test]
fn only_check_offers_it() {
    assert_eq!(with_an_error_and_a_warning("a").run("sessions --format junit").status, Some(2));
}
