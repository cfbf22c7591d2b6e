//! Every rule fires where it should, and stays silent on the nearest thing that is right.

mod blind_spots;
mod broken_json;
mod broker;
mod case;
mod causes;
mod conversations;
mod cut_off;
mod ends;
mod health_checks;
mod layers;
mod legal;
mod limits;
mod messages;
mod network;
mod packets;
mod peers;
mod sealed;
mod sealed_causes;
mod sparkplug;
mod stories;
mod without_keys;
mod wording;

use crate::support::*;

#[test]
fn every_rule_has_a_case_and_a_near_miss() {
    let tables = [
        broker::cases,
        broken_json::cases,
        causes::cases,
        packets::cases,
        conversations::cases,
        network::cases,
        stories::cases,
        messages::cases,
        peers::cases,
        sparkplug::cases,
        health_checks::cases,
        layers::cases,
        limits::cases,
        without_keys::cases,
    ];
    let cases: Vec<_> = tables.into_iter().flat_map(|table| table()).collect();
    let listed = json_lines(&Outcome::of(&mut mqttscope("explain --format json")).stdout);
    assert!(listed.len() > CAUSE_RULES.len());
    for row in listed {
        assert!(cases.iter().any(|case| row["rule"] == case.rule()), "no case for {}", row["rule"]);
    }
}
