//! `report`: one page that holds what matters, stays small, and keeps captured text as text.

use tempfile::{NamedTempFile, TempDir};

use crate::bandwidth::plant;
use crate::support::*;

pub const MARKUP: &str = "</script><img src=x onerror=alert(1)>\"'&";

pub fn save_page(file: &CaptureFile) -> NamedTempFile {
    let page = NamedTempFile::with_suffix(".html").unwrap();
    file.text(&format!("report -o {}", page.path().display()));
    page
}

fn page_of(capture: &Capture) -> String {
    std::fs::read_to_string(save_page(&capture.save()).path()).unwrap()
}

#[test]
fn a_health_check_is_not_coloured_as_a_drop() {
    let is_bad = |wait| {
        let capture = Capture::new();
        capture.connect().wait(wait).close(Client);
        page_of(&capture).contains(r#"<span class="bad">client-closed"#)
    };
    assert_eq!([0.1, 20.0].map(is_bad), [false, true]);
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

fn session(page: &str, number: u64) -> String {
    words(page, &format!("<details id=\"s{number}\">"), "</details>")
}

fn assert_in_order(text: &str, expected: &[&str]) {
    expected.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part} in its place: {text}")).1
    });
}

/// The plant, and then a client with markup in its names, a password and a mistake.
pub fn troubled_plant() -> Capture {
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
    let file = troubled_plant().save();
    let name = file.path().file_name().unwrap().to_str().unwrap();
    let page = file.text("report -o -").replace(name, "plant.pcap");
    // Each bar of a chart has a line of its own.
    let page = Vec::from_iter(page.lines().filter(|line| !line.starts_with("<g "))).join("\n");
    let sections = ["summary", "findings", "bytes", "clients", "topics", "latency"];
    let sections = sections.map(|id| words(&page, &format!("<section id=\"{id}\">"), "</section>"));
    insta::assert_snapshot!(sections.join("\n\n") + "\n\n" + &session(&page, 13));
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
    let diagram = session(&page_of(&capture), 1);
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
    assert_in_order(&diagram, &expected);
}

#[test]
fn every_session_with_a_finding_is_marked() {
    let capture = Capture::new();
    for number in 0..100 {
        let mut device = capture.connect();
        device.client(V311.connect(format!("d{number}"))).server(V311.connack(0));
        device.client(V311.subscribe(1, &[("a", 0)]).first_byte(0x80)).close(Server);
    }
    let page = page_of(&capture);
    for number in 1..=100 {
        assert_in_order(
            &session(&page, number),
            &["reserved-flags", "SUBSCRIBE", "reserved-flags"],
        );
    }
}

#[test]
fn the_page_names_its_filters() {
    let file = troubled_plant().save();
    let page = file.text("report -o - --ignore reserved-flags");
    assert!(words(&page, "<header>", "</header>").contains("--ignore reserved-flags"));
    let page = file.text("report -o - --ignore reserved-flags,cleartext-password");
    assert!(page.contains("<h2>No error or warning passes the filters</h2>"));
    let header = words(&file.text("report -o - --client-id nosuch"), "<header>", "</header>");
    assert_in_order(&header, &["Nothing in 13 sessions matches", "--client-id nosuch"]);
}

#[test]
fn a_finding_is_under_its_own_packet_of_a_segment() {
    let capture = Capture::new();
    let topics = ["t/1", "t/#", "t/3", "t/4", "t/5", "t/6", "t/7", "t/8"];
    let segment: Vec<u8> = topics.iter().flat_map(|it| V311.publish(it, "x").bytes()).collect();
    capture.connect().client(V311.connect("d")).server(V311.connack(0)).client(segment);
    let page = page_of(&capture);
    assert_in_order(&session(&page, 1), &["t/1", "t/#", "topic", "t/3", "t/8"]);
    let marked = page.lines().filter(|line| line.contains("up fault error"));
    assert_eq!(Vec::from_iter(marked.map(|line| line.contains("t/#"))), [true, true]);
}

#[test]
fn a_window_of_time_keeps_each_session_s_start_length_and_end() {
    let capture = Capture::new();
    let (mut steady, mut brief) = (capture.connect(), capture.connect());
    steady.client(V311.connect("steady").keep_alive(0)).server(V311.connack(0));
    brief.client(V311.connect("brief")).server(V311.connack(0)).wait(58.0);
    brief.client(V311.disconnect()).fin(Client).wait(3.0).fin(Server);
    steady.wait(30.0).client(V311.publish("t", "x")).client(V311.disconnect()).close(Client);
    let file = capture.save();
    let [whole, window] = ["", "--since 60s"].map(|it| file.text(&format!("report -o - {it}")));
    for number in [1, 2] {
        let [whole, window] = [&whole, &window].map(|page| {
            let cells = words(page, &format!("<details id=\"s{number}\">"), "</summary>");
            assert!(cells.ends_with("disconnect"), "{cells}");
            cells.split(' ').take(9).collect::<Vec<_>>().join(" ")
        });
        assert_eq!(window, whole);
    }
}

#[test]
fn each_of_ten_thousand_clients_has_a_row() {
    let capture = Capture::new();
    let names =
        (0..11_000).map(|_| "busy".to_owned()).chain((0..10_000).map(|it| format!("d{it}")));
    for name in names {
        let mut device = capture.connect();
        device.client(V311.connect(name)).server(V311.connack(0));
        device.client(V311.disconnect()).close(Client);
    }
    let page = page_of(&capture);
    assert!(page.len() < 10_000_000, "{} bytes", page.len());
    assert_eq!(page.matches("</span><b>d").count(), 10_000);
    assert!(page.contains("sessions of 21,000") && page.contains("--client-id ID"));
}

#[test]
fn a_diagram_shows_the_network_before_a_late_end() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("d")).server(V311.connack(0));
    (0..2000).for_each(|_| _ = device.client(V311.publish("t", "x")));
    device.window(Server, 0).ack(Server).wait(1.0).window(Server, 9000).ack(Server);
    device.unanswered(Client, V311.publish("last", "x"), 2);
    let expected = ["left out", "window shuts", "window opens", "last", "B again", "B again"];
    assert_in_order(&session(&page_of(&capture), 1), &expected);
}

#[test]
fn a_diagram_shows_inferred_records() {
    let page = CaptureFile::at("captures/transports/tls13-gcm.pcap").text("report -o -");
    assert_in_order(&session(&page, 1), &["CONNECT?", "inferred", "CONNACK?", "PUBLISH?"]);
}

#[test]
fn topics_show_their_last_values_even_where_they_fork() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("d")).server(V311.connack(0));
    for (topic, value) in [("a", "old"), ("a/b/c", "deep"), ("a", "new"), ("/x", "rooted")] {
        device.client(V311.publish(topic, value));
    }
    let topics = words(&page_of(&capture), "<section id=\"topics\">", "</section>");
    assert!(["= new", "= deep", "= rooted"].iter().all(|it| topics.contains(it)), "{topics}");
    assert!(!topics.contains("= old"), "{topics}");
}

#[test]
fn latency_sorts_by_the_median_that_it_shows() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("d")).server(V311.connack(0));
    for (id, delay) in [(1, 0.1), (2, 0.1), (3, 2.0)] {
        device.client(V311.publish("t", "x").qos(1, id)).wait(delay).server(V311.puback(id));
    }
    let page = page_of(&capture);
    let table = page.split_once("id=\"latency\"").unwrap().1.split_once("</table>").unwrap().0;
    let key = table.rsplit_once("data-sort=\"").unwrap().1.split_once('"').unwrap().0;
    assert_eq!(key.parse::<u64>().unwrap() / 10_000_000, 10);
}

#[test]
fn code_in_a_title_is_markup() {
    let page = CaptureFile::at("captures/mistakes.pcap").text("report -o -");
    let findings =
        page.split_once("id=\"findings\"").unwrap().1.split_once("</section>").unwrap().0;
    assert!(findings.contains("<b>PUBLISH to <code>plant/boiler/state</code>"));
    assert!(!findings.contains('`'));
}

#[test]
fn a_slow_rate_gets_a_longer_unit() {
    let capture = Capture::new();
    let mut device = capture.connect();
    device.client(V311.connect("d").keep_alive(0)).server(V311.connack(0));
    (0..168).for_each(|_| _ = device.wait(3600.0).client(V311.publish("t", "x")));
    let traffic = words(&page_of(&capture), "<section id=\"traffic\">", "</section>");
    assert!(traffic.contains("300 B/h Traffic") && !traffic.contains("0.1 B/s"), "{traffic}");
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
    assert!(page.contains("× 1,500") && page.contains("room only for their verdict"));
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
