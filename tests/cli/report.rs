//! `report`: one page that holds what matters, stays small, and keeps captured text as text.

use tempfile::{NamedTempFile, TempDir};

use crate::bandwidth::plant;
use crate::support::*;

const MARKUP: &str = "</script><img src=x onerror=alert(1)>\"'&";

fn save_page(file: &CaptureFile) -> NamedTempFile {
    let page = NamedTempFile::with_suffix(".html").unwrap();
    file.text(&format!("report -o {}", page.path().display()));
    page
}

fn page_of(capture: &Capture) -> String {
    std::fs::read_to_string(save_page(&capture.save()).path()).unwrap()
}

/// The words of the element that begins with `from`, a line for each line of its markup.
fn words(page: &str, from: &str, to: &str) -> String {
    let markup = page.split_once(from).unwrap().1.split_once(to).unwrap().0;
    let line = |line: &str| {
        let texts =
            line.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
        texts.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ")
    };
    markup.lines().map(line).filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

/// The plant, and then a client with markup in its names, a password and a mistake.
fn troubled_plant() -> Capture {
    let capture = plant();
    let mut device = capture.connect();
    device
        .client(V311.connect(MARKUP).username("u").password("hunter2-hunter2"))
        .server(V311.connack(0));
    device.client(V311.publish(MARKUP, MARKUP));
    device.client(V311.subscribe(1, &[("a/#", 1)]).first_byte(0x80)).close(Server);
    capture
}

#[test]
fn the_page_tells_findings_bytes_topics_latency_and_sessions() {
    let page = page_of(&troubled_plant());
    let sections = ["findings", "bytes", "clients", "topics", "latency"];
    let sections = sections.map(|id| words(&page, &format!("<section id=\"{id}\">"), "</section>"));
    insta::assert_snapshot!(
        sections.join("\n\n") + "\n\n" + &words(&page, "<tbody id=\"s13\">", "</tbody>")
    );
}

#[test]
fn markup_and_passwords_do_not_reach_the_page() {
    let page = page_of(&troubled_plant());
    assert!(page.contains("&#60;img src=x"));
    assert!(!page.contains("<img") && !page.contains("hunter2") && !page.contains("68 75 6e 74"));
}

#[test]
fn a_late_finding_keeps_the_packets_around_it() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("d")).server(V311.connack(0));
    for number in 0..4000 {
        if number == 3000 {
            device
                .client(V311.subscribe(1, &[("a", 0)]).first_byte(0x80))
                .server(V311.suback(1, &[0]));
        }
        device.client(V311.publish(format!("n/{number}"), "x"));
    }
    let diagram = words(&page_of(&capture), "<tbody id=\"s1\">", "</tbody>");
    let expected = [
        "n/0 ",
        "packets left out",
        "n/2999 ",
        "SUBSCRIBE",
        "reserved-flags",
        "n/3001 ",
        "packets left out",
        "n/3999 ",
    ];
    expected.iter().fold(diagram.as_str(), |rest, text| {
        rest.split_once(text).unwrap_or_else(|| panic!("no {text}")).1
    });
}

#[test]
fn a_capture_built_to_inflate_the_page_stays_under_ten_megabytes() {
    let capture = Capture::new();
    for number in 0..1500 {
        let long = |what: &str| format!("{number}{what}{}", "\"".repeat(450));
        let mut device = capture.connect();
        device.client(V311.connect(long("id"))).server(V311.connack(0));
        for message in 0..6 {
            device.send(
                Client,
                V311.publish(format!("{}/{message}/{0}", long("topic")), long("payload")),
            );
        }
        device.client(V311.subscribe(1, &[("a", 0)]).first_byte(0x80)).close(Server);
    }
    let page = page_of(&capture);
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    assert_eq!(page.matches("<details class=\"card finding error\"").count(), 1);
    assert!(page.contains("× 1,500") && page.contains("sessions of 1,500"));
}

#[test]
fn a_capture_without_mqtt_still_gives_a_page() {
    assert!(page_of(&Capture::new()).contains("No MQTT traffic was found."));
}

#[test]
fn a_page_that_cannot_be_written_is_an_error_and_destroys_nothing() {
    let (file, folder) = (plant().save(), TempDir::new().unwrap());
    let before = std::fs::read(file.path()).unwrap();
    for target in [file.path(), folder.path(), &folder.path().join("absent/page.html")] {
        let outcome = file.run(&format!("report -o {}", target.display()));
        assert_eq!(outcome.status, Some(2));
        assert!(outcome.stderr.contains(target.to_str().unwrap()), "{}", outcome.stderr);
    }
    assert_eq!(std::fs::read(file.path()).unwrap(), before);

    let page = folder.path().join("page.html");
    std::fs::write(&page, "earlier").unwrap();
    assert_eq!(
        CaptureFile::holding(b"no capture").run(&format!("report -o {}", page.display())).status,
        Some(2)
    );
    assert_eq!(std::fs::read_to_string(&page).unwrap(), "earlier");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    let outcome = plant().save().run("report -o /dev/full");
    assert_eq!(outcome.status, Some(2));
    assert!(outcome.stderr.contains("No space left"), "{}", outcome.stderr);
}

#[test]
#[cfg(unix)]
#[ignore = "needs Chromium"]
fn the_page_works_offline_in_a_browser() {
    use serde_json::json;

    const SHOWN: &str = "[...document.querySelectorAll('tr.session')].filter(row => row.checkVisibility()).map(row => +row.cells[0].textContent)";
    let page = save_page(&troubled_plant().save());
    let mut browser = crate::browser::Browser::open(page.path());
    assert_eq!(browser.eval(SHOWN), json!(Vec::from_iter(1..=13)));

    // By bytes, as numbers: the meter and the pump have kilobytes, and the doors hundreds.
    browser.eval("document.querySelectorAll('#sessions th')[7].click()");
    assert_eq!(browser.eval(&format!("{SHOWN}.slice(0, 2)")), json!([2, 1]));
    browser.eval("document.querySelectorAll('#sessions th')[7].click()");
    assert_eq!(browser.eval(&format!("{SHOWN}.slice(-2)")), json!([1, 2]));

    browser.eval("search.value = 'PUMP 3.1.1'; search.dispatchEvent(new Event('input'))");
    assert_eq!(browser.eval(SHOWN), json!([1]));
    let is_open =
        |number: u8| format!("document.querySelector('#s{number} .diagram').checkVisibility()");
    assert_eq!(browser.eval(&is_open(1)), false);
    browser.eval("document.querySelector('#s1 .session').click()");
    assert_eq!(browser.eval(&is_open(1)), true);
    // A finding's link opens its session, even one that the search hides.
    browser.eval("document.querySelector('.finding.error .chip').click()");
    assert_eq!(browser.eval(&is_open(13)), true);

    assert_eq!(browser.eval("document.querySelector('#s13 .name').textContent"), MARKUP);
    assert_eq!(browser.eval("[document.images.length, document.scripts.length]"), json!([0, 1]));

    for (scheme, is_light) in [("light", true), ("dark", false)] {
        browser.prefer(scheme);
        let red =
            |property| format!("+getComputedStyle(document.body).{property}.match(/\\d+/)[0]");
        assert_eq!(
            browser.eval(&format!("{} > {}", red("backgroundColor"), red("color"))),
            is_light
        );
    }

    let requests = browser.events("Network.requestWillBeSent");
    let urls: Vec<_> =
        requests.iter().map(|event| event["request"]["url"].as_str().unwrap()).collect();
    assert_eq!(urls, [format!("file://{}", page.path().display())]);
    // A request that the page's policy blocked would be logged.
    for complaint in ["Log.entryAdded", "Runtime.exceptionThrown"] {
        assert_eq!(browser.events(complaint), Vec::<&serde_json::Value>::new());
    }
}
