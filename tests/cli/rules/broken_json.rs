//! JSON that is cut off or ends in NUL.

use super::case::{Case, Steps, play, talk};
use crate::support::*;

const WHOLE: &str = r#"{"flow": {"in": 12.5}, "unit": "l/min"}"#;
const CUT: &str = r#"{"flow": {"in": 12.5}"#;

pub fn cases() -> Vec<Case> {
    vec![
        talk("warning broken-json client", |it, v, take| {
            it.client(v.publish("a", WHOLE)).client(v.publish("a", take.pick(CUT, WHOLE)))
        }),
        talk("warning broken-json client", |it, v, take| {
            let payload = [WHOLE, take.pick("\0", "\n")].concat();
            it.client(v.publish("a", payload)).client(v.publish("a", WHOLE))
        }),
        // Nothing says that this topic carries JSON.
        talk("warning broken-json client", |it, v, take| {
            it.client(v.publish(take.pick("a", "b"), WHOLE)).client(v.publish("a", CUT))
        }),
        // A document in pieces.
        talk("warning broken-json client", |it, v, take| {
            it.client(v.publish("a", WHOLE)).client(v.publish("a", CUT));
            it.client(v.publish("a", take.pick(WHOLE, &WHOLE[CUT.len()..])))
        }),
        talk("warning broken-json nobody", |it, v, take| {
            it.listen(v, "a", 0)
                .server(v.publish("a", WHOLE))
                .server(v.publish("a", take.pick(CUT, WHOLE)))
        }),
    ]
}

#[test]
fn each_fires_and_its_near_miss_does_not() {
    play(cases());
}

#[test]
fn each_message_counts_once_and_is_not_quoted() {
    let capture = Capture::new();
    let (mut panel, mut pump) = (capture.connect(), capture.connect());
    panel.open(V311, "panel").listen(V311, "a", 0);
    pump.open(V311, "pump");
    for payload in [CUT, WHOLE, CUT, CUT] {
        pump.client(V311.publish("a", payload));
        panel.server(V311.publish("a", payload));
    }
    let findings = capture.save().findings();
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!((&finding["count"], &finding["sender"]), (&3.into(), &"client".into()));
    assert!(!finding.to_string().contains("flow"));
}

#[test]
fn a_wrong_length_is_the_only_finding() {
    for missing in 1..WHOLE.len() - 2 {
        let capture = Capture::new();
        let mut short = V311.publish("a", WHOLE).bytes();
        short[1] -= missing as u8;
        let mut pump = capture.connect();
        pump.open(V311, "pump").client(V311.publish("a", WHOLE)).client(short).close(Server);
        assert!(!capture.save().rules().contains(&"broken-json".to_owned()), "{missing}");
    }
}
