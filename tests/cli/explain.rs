//! `explain`: the rules, for people.

use crate::support::*;

fn explain(arguments: &str) -> Outcome {
    Outcome::of(&mut mqttscope(&format!("explain {arguments}")))
}

#[test]
fn a_rule_has_a_reason_a_fix_and_its_statements() {
    insta::assert_snapshot!(explain("reserved-flags").stdout);
}

#[test]
fn a_rule_gives_its_thresholds_in_text_and_in_rows() {
    let sentence = "An answer is missed after 30 s.";
    assert!(explain("unanswered").stdout.contains(&format!("  - {sentence}\n")));
    assert_eq!(
        json_lines(&explain("unanswered --format json").stdout)[0]["thresholds"][0],
        sentence
    );
}

#[test]
fn the_index_names_every_rule() {
    let (index, rules) = (explain("").stdout, json_lines(&explain("--format json").stdout));
    assert!(rules.len() > CAUSE_RULES.len());
    for rule in rules.iter().map(|row| row["rule"].as_str().unwrap()) {
        assert!(index.contains(&format!("\n  {rule} ")), "{rule}");
    }
}

#[test]
fn a_mistyped_rule_gets_a_suggestion() {
    let outcome = explain("reserved-flag");
    assert_eq!(outcome.status, Some(2));
    assert!(outcome.stderr.contains("'reserved-flags'"), "{}", outcome.stderr);
}

#[test]
fn verdicts_codes_and_statements_are_explained() {
    for (subject, words) in [
        ("keep-alive-timeout", "silent client"),
        ("0x8E", "session taken over"),
        ("142", "session taken over"),
        ("5", "not authorized"),
        ("quota_exceeded", "0x97"),
        ("MQTT-3.8.1-1", "reserved-flags"),
        ("4.7.2-1", "not checked"),
    ] {
        assert!(explain(subject).stdout.contains(words), "{subject}");
        assert!(!json_lines(&explain(&format!("{subject} --format json")).stdout).is_empty());
    }
    assert_eq!(["0x7f", "MQTT-9.9.9-9"].map(|unknown| explain(unknown).status), [Some(2); 2]);
}

#[test]
fn a_mistyped_command_gets_a_suggestion_and_nothing_is_read() {
    for (arguments, tip) in [
        ("sumary captures/first-look.pcap", "'summary'"),
        ("session captures/first-look.pcap --latency", "'sessions'"),
        ("captures/first-look.pcap check", "mqttscope check CAPTURE"),
        ("check captures/first-look.pcap --sevrity error", "'--severity'"),
    ] {
        let Outcome { status, stdout, stderr } = Outcome::of(&mut mqttscope(arguments));
        assert!(status == Some(2) && stdout.is_empty() && stderr.contains(tip), "{stderr}");
    }
}
