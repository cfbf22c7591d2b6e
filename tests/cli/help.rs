//! `--help` stays short, and says the same of an option on every command.

use std::collections::BTreeMap;

use crate::support::*;

const COMMANDS: [&str; 9] = [
    "timeline",
    "summary",
    "check",
    "sessions",
    "trace",
    "topics",
    "bandwidth",
    "report",
    "extract",
];

fn help(command: &str) -> String {
    Outcome::of(&mut mqttscope(&format!("{command} --help"))).stdout
}

#[test]
fn help_is_short_and_fits_a_terminal() {
    for (command, most) in COMMANDS.map(|it| (it, 95)).into_iter().chain([("", 45)]) {
        let text = help(command);
        assert!((20..=most).contains(&text.lines().count()), "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
    }
}

#[test]
fn an_option_has_one_description() {
    // These take other values on each command.
    let own = ["--by", "--sort", "--output", "--format"];
    let mut seen = BTreeMap::new();
    for text in COMMANDS.map(help) {
        for line in text.lines().filter(|line| line.trim_start().starts_with('-')) {
            let words: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
            let name = words.iter().find(|word| word.starts_with("--")).unwrap().clone();
            if !own.contains(&name.as_str()) {
                assert_eq!(*seen.entry(name).or_insert(words.clone()), words);
            }
        }
    }
    assert!(seen.len() > 40);
}
