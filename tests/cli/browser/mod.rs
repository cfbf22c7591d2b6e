//! The report's page, read in real browsers as people read it.

mod chromium;
mod driver;
mod firefox;

use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use self::chromium::Chromium;
use self::driver::Browser;
use self::firefox::Firefox;
use crate::report::{MARKUP, save_page, troubled_plant};
use crate::support::*;

const DESKTOP: u32 = 1280;
const PHONE: u32 = 390;
const SHOWN: &str =
    "[...document.querySelectorAll('.list details:not([hidden])')].map(it => +it.id.slice(1))";

fn element(selector: &str) -> String {
    format!("document.querySelector({selector:?})")
}

fn in_view(selector: &str) -> String {
    let it = element(selector);
    let top = format!("{it}.getBoundingClientRect().top");
    format!("{it}.checkVisibility() && {top} >= 45 && {top} < innerHeight - 20")
}

fn click(browser: &mut dyn Browser, selector: &str) {
    browser.eval(&format!("{}.click()", element(selector)));
}

fn search(browser: &mut dyn Browser, words: &str) -> Value {
    let field = element("#search");
    browser
        .eval(&format!("({field}.value = {words:?}, {field}.dispatchEvent(new Event('input')))"));
    browser.eval(SHOWN)
}

fn sample(name: &str) -> NamedTempFile {
    save_page(&CaptureFile::at(format!("captures/{name}")))
}

fn sorts_and_searches(browser: &mut dyn Browser) {
    let (capture, long_id) = (troubled_plant(), format!("{}-middle-{0}", "x".repeat(35)));
    let broker = "198.51.100.77:1883".parse().unwrap();
    let mut device = capture.connect_between(device_address(99), broker);
    device.client(V311.connect(&long_id)).server(V311.connack(5)).close(Server);
    let page = save_page(&capture.save());
    browser.open(page.path(), DESKTOP);
    assert_eq!(browser.eval(SHOWN), json!(Vec::from_iter(1..=14)));

    // By bytes, as numbers: the meter and the pump have kilobytes, and the doors hundreds.
    click(browser, ".list header :nth-child(9) button");
    assert_eq!(browser.eval(&format!("{SHOWN}.slice(0, 2)")), json!([2, 1]));
    click(browser, ".list header :nth-child(9) button");
    assert_eq!(browser.eval(&format!("{SHOWN}.slice(-2)")), json!([1, 2]));

    assert_eq!(search(browser, "PUMP 3.1.1"), json!([1]));
    assert_eq!(search(browser, "reserved-flags"), json!([13]));
    click(browser, ".endings [data-search=refused]");
    assert_eq!(browser.eval(SHOWN), json!([14]));
    for words in [&long_id, "198.51.100.77", "not authorized"] {
        assert_eq!(search(browser, words), json!([14]), "{words}");
    }
    browser.eval(&format!("{}.focus()", element("#s14 summary")));
    browser.press_space();
    browser.expect(&format!("{}.checkVisibility()", element("#s14 .diagram")));

    assert_eq!(browser.eval(&format!("{}.textContent", element("#s13 b"))), MARKUP);
    assert_eq!(browser.eval("[document.images.length, document.scripts.length]"), json!([0, 1]));
}

fn follows_links_and_comes_back(browser: &mut dyn Browser) {
    let page = sample("fleet.pcap.gz");
    browser.open(page.path(), DESKTOP);
    // A link opens even a session that the search hides.
    assert_eq!(search(browser, "no such client"), json!([]));
    let link = ".finding.error .links a";
    browser.eval(&format!("{}.scrollIntoView({{block: 'center'}})", element(link)));
    let place = browser.eval("scrollY");
    click(browser, link);
    browser.expect(&format!("location.hash && {}", in_view("li:has(+ li :target) .fault")));
    browser.eval("history.back()");
    browser.expect(&format!("!location.hash && Math.abs(scrollY - {place}) < 2"));

    browser.eval("location.hash = '#s5'");
    browser.expect(&in_view("#s5 .diagram"));
}

fn fits_a_phone(browser: &mut dyn Browser) {
    let page = sample("fleet.pcap.gz");
    browser.open(page.path(), PHONE);
    browser.eval("document.querySelectorAll('details').forEach(it => it.open = true)");
    let cut_off = "[...document.querySelectorAll('main *')].filter(it => it.checkVisibility())
        .filter(it => it.getBoundingClientRect().right > innerWidth).map(it => it.outerHTML.slice(0, 80))";
    assert_eq!(browser.eval(cut_off), json!([]));
    browser.expect("innerWidth <= 500 && document.documentElement.scrollWidth <= innerWidth");
    let overlaps =
        "[...document.querySelectorAll('time, .pin')].map(it => it.getBoundingClientRect())
        .filter((a, at, all) => all.slice(0, at).some(b =>
            a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)).length";
    assert_eq!(browser.eval(overlaps), 0);
}

fn opens_diagrams_without_scripts(browser: &mut dyn Browser) {
    let page = sample("first-look.pcap");
    let markup = std::fs::read_to_string(&page).unwrap();
    std::fs::write(&page, markup.split_once("<script>").unwrap().0).unwrap();
    browser.open(page.path(), DESKTOP);
    let is_open = format!("{}.checkVisibility()", element("#s1 .diagram"));
    assert_eq!(browser.eval(&is_open), false);
    click(browser, "#s1 summary");
    browser.expect(&is_open);
}

fn prints_every_finding_whole(browser: &mut dyn Browser) {
    let page = sample("mistakes.pcap");
    browser.open(page.path(), DESKTOP);
    let findings = browser.eval("document.querySelectorAll('.finding').length");
    let pdf = NamedTempFile::new().unwrap();
    let bytes = base64::engine::general_purpose::STANDARD.decode(browser.print().as_str().unwrap());
    std::fs::write(&pdf, bytes.unwrap()).unwrap();
    let text = Command::new("pdftotext").arg(pdf.path()).arg("-").output().unwrap().stdout;
    let text = String::from_utf8(text).unwrap();
    // "Seconds" heads a diagram, and "Share" is the last column of three tables.
    let counts = ["Remedy", "Seconds", "Share"].map(|word| text.matches(word).count());
    assert!(findings.as_u64() > Some(3), "some findings must start closed");
    assert_eq!(json!(counts[..2]), json!([findings, findings]));
    assert!(counts[2] >= 3, "{text}");
}

fn serves_its_readers(browser: &mut dyn Browser) {
    sorts_and_searches(browser);
    follows_links_and_comes_back(browser);
    opens_diagrams_without_scripts(browser);
    prints_every_finding_whole(browser);
    fits_a_phone(browser);
}

#[test]
#[ignore = "needs Chromium and pdftotext"]
fn the_page_serves_its_readers_in_chromium() {
    serves_its_readers(&mut Chromium::start());
}

#[test]
#[ignore = "needs Firefox and pdftotext"]
fn the_page_serves_its_readers_in_firefox() {
    serves_its_readers(&mut Firefox::start());
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_offline_in_light_and_dark() {
    let (page, mut browser) = (save_page(&troubled_plant().save()), Chromium::start());
    browser.open(page.path(), DESKTOP);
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
        assert_eq!(browser.events(complaint), Vec::<&Value>::new());
    }
}
