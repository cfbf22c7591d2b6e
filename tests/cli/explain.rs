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
