use super::*;
use crate::model::Side;
use crate::mqtt::topic;

impl Total for u64 {
    fn absorb(&mut self, other: Self) {
        *self += other;
    }
}

/// Each topic with the client that publishes it.
fn patterns_of(topics: &[(String, String)], named: &[String]) -> Vec<Pattern<u64>> {
    let mut patterns = Patterns::new(named);
    for (topic, client) in topics {
        let mut parties = Parties::default();
        parties.insert(Side::Client, party(client.as_bytes()));
        *patterns.add(topic.as_bytes(), parties) += 1;
    }
    let patterns = patterns.finish();
    assert_eq!(patterns.iter().map(|it| it.total).sum::<u64>(), topics.len() as u64);
    patterns
}

fn filters(topics: &[(String, String)]) -> Vec<String> {
    let patterns = patterns_of(topics, &[]);
    patterns.into_iter().map(|it| String::from_utf8(it.filter).unwrap()).collect()
}

/// A word without digits, another for each number.
fn word(number: usize) -> String {
    let letter = |digit: char| (b'p' + digit as u8 - b'0') as char;
    format!("z{}", String::from_iter(number.to_string().chars().map(letter)))
}

/// Ways to spell the id of a device.
fn ids() -> [fn(usize) -> String; 8] {
    fn random(number: usize) -> u128 {
        fastrand::Rng::with_seed(number as u64).u128(..)
    }
    [
        |it| it.to_string(),
        |it| format!("pump-{it}"),
        |it| format!("35693803{it:07}"),
        |it| format!("ESP_{:06X}", random(it) as u32 >> 8),
        |it| random(it).to_be_bytes().map(|byte| format!("{byte:02x}"))[..6].join(":"),
        |it| format!("{:08x}-0e1f-4c5d-8a9b-{:012x}", random(it) as u32, random(it) >> 80),
        |it| {
            let mut random = fastrand::Rng::with_seed(it as u64);
            (0..10).map(|_| random.alphanumeric()).collect()
        },
        word,
    ]
}

/// Fills in `{id}`, `{n}` (one of five numbers) and `{city}` for each device.
fn fleet(
    templates: &[&str],
    devices: usize,
    id: fn(usize) -> String,
    by: Sender,
) -> Vec<(String, String)> {
    let topics_of = |device: usize| {
        let client = match by {
            Sender::Itself => id(device),
            Sender::OtherName => format!("client-{device}"),
            Sender::Gateway => "gateway".to_owned(),
        };
        let city = ["oslo", "lima", "pune"][device % 3];
        let fill = move |template: &&str| {
            let topic = template.replace("{id}", &id(device)).replace("{city}", city);
            (topic.replace("{n}", &(device % 5).to_string()), client.clone())
        };
        templates.iter().map(fill)
    };
    (0..devices).flat_map(topics_of).collect()
}

#[derive(Clone, Copy, Debug)]
enum Sender {
    Itself,
    OtherName,
    Gateway,
}

fn expected(templates: &[&str]) -> Vec<String> {
    let fold = |it: &&str| {
        ["{id}", "{n}", "{city}"].iter().fold(it.to_string(), |it, hole| it.replace(hole, "+"))
    };
    let mut all: Vec<_> = templates.iter().map(fold).collect();
    all.sort_by_key(|it| it.replace('/', "\0"));
    all
}

#[test]
fn devices_fold_and_kinds_stay_however_ids_are_spelt() {
    let schemes: [&[&str]; 9] = [
        &["site/{n}/{id}/temp", "site/{n}/{id}/humidity", "site/{n}/{id}/wobble"],
        &["site/{city}/{id}/temp", "site/{city}/{id}/status"],
        &["{id}/up", "{id}/frob"],
        &["air/{id}/pm10", "air/{id}/pm25", "air/{id}/co2", "air/{id}/temp1", "air/{id}/temp2"],
        &[
            "v1/{id}/bme280/value",
            "v1/{id}/sht31/value",
            "v1/{id}/frob/value",
            "v1/{id}/wobble/value",
        ],
        &["x/telemetry/{id}/json", "x/events/{id}/json"],
        &[
            "$aws/things/{id}/shadow/update",
            "$aws/things/{id}/shadow/update/accepted",
            "$aws/things/{id}/shadow/get",
        ],
        &[
            "spBv1.0/{city}/NDATA/{id}",
            "spBv1.0/{city}/NBIRTH/{id}",
            "spBv1.0/{city}/DDATA/{id}/{n}",
        ],
        &["zigbee2mqtt/{id}", "zigbee2mqtt/{id}/availability", "zigbee2mqtt/bridge/state"],
    ];
    for (templates, id) in schemes.into_iter().flat_map(|it| ids().map(|id| (it, id))) {
        for by in [Sender::Itself, Sender::OtherName, Sender::Gateway] {
            let found = filters(&fleet(templates, 60, id, by));
            assert_eq!(found, expected(templates), "{} by {by:?}", id(1));
        }
    }
}

#[test]
fn a_last_level_folds_if_each_has_its_own_client() {
    let templates = ["frob/{id}", "wobble/{id}"];
    for id in ids() {
        for by in [Sender::Itself, Sender::OtherName] {
            assert_eq!(filters(&fleet(&templates, 20, id, by)), expected(&templates), "{}", id(1));
        }
    }
}

#[test]
fn the_result_is_the_same_when_the_tree_folds_many_times() {
    let templates = ["site/{city}/{id}/temp", "site/{city}/{id}/wobble", "alive/{id}"];
    for id in [ids()[1], ids()[6], word] {
        let mut topics = fleet(&templates, 4000, id, Sender::OtherName);
        assert_eq!(filters(&topics), expected(&templates));
        topics.sort();
        assert_eq!(filters(&topics), expected(&templates));
        fastrand::Rng::with_seed(1).shuffle(&mut topics);
        assert_eq!(filters(&topics), expected(&templates));
    }
}

#[test]
fn kinds_stay_where_each_device_has_only_one() {
    let kinds = ["temp", "humidity", "pressure", "frob"];
    for template in
        ["plant/{id}/{kind}", "plant/{kind}/{id}", "{kind}/{id}", "plant/{kind}/{id}/value"]
    {
        let topic =
            |it: usize| template.replace("{kind}", kinds[it % 4]).replace("{id}", &it.to_string());
        let topics: Vec<_> = (0..80).map(|it| (topic(it), format!("c{it}"))).collect();
        let templates = kinds.map(|kind| template.replace("{kind}", kind));
        assert_eq!(filters(&topics), expected(&templates.each_ref().map(String::as_str)));
    }
}

#[test]
fn the_topics_of_one_device_stay() {
    let mut templates =
        vec!["boiler/pm10", "boiler/pm25", "boiler/bme280", "$SYS/load/1min", "$SYS/load/5min"];
    let tags = Vec::from_iter((0..40).map(|it| format!("boiler/{}", word(it))));
    templates.extend(tags.iter().map(String::as_str));
    templates.extend(["node/flow_rate/state", "node/oilPressure/state", "node/frob/state"]);
    assert_eq!(filters(&fleet(&templates, 1, word, Sender::Gateway)), expected(&templates));
}

#[test]
fn a_few_devices_that_have_nothing_in_common_keep_their_names() {
    let topics = [("farm/barn/air", "barn"), ("farm/tractor/fuel", "tractor")];
    let topics = topics.map(|(topic, client)| (topic.to_owned(), client.to_owned()));
    assert_eq!(filters(&topics), ["farm/barn/air", "farm/tractor/fuel"]);
}

#[test]
fn a_crowd_of_words_folds_without_any_other_evidence() {
    let topic = |it: usize| match it % 2 {
        0 => format!("{}/{}", word(it), word(it + 1)),
        _ => format!("alive/{it}/up"),
    };
    let topics: Vec<_> = (0..20_000).map(|it| (topic(it), "c".to_owned())).collect();
    assert_eq!(filters(&topics), ["+/+", "alive/+/up"]);
}

#[test]
fn a_word_beside_ids_stays_if_other_topics_follow_it() {
    let templates = ["{id}/data", "home/{city}/temp", "plugs/{id}/temp"];
    assert_eq!(filters(&fleet(&templates, 20, ids()[2], Sender::OtherName)), expected(&templates));
}

#[test]
fn registers_that_each_device_has_stay() {
    let templates =
        ["plc/{id}/40001", "plc/{id}/40002", "plc/{id}/3303/value", "plc/{id}/3304/value"];
    assert_eq!(filters(&fleet(&templates, 20, ids()[1], Sender::Itself)), expected(&templates));
}

#[test]
fn named_patterns_come_first_and_take_each_topic_once() {
    let topics = fleet(&["a/{id}/x", "a/{id}/y", "b/{id}"], 10, ids()[0], Sender::Itself);
    let patterns = patterns_of(&topics, &["a/3/+", "a/#", "none"].map(str::to_owned));
    let found: Vec<_> = patterns.iter().map(|it| (&it.filter[..], it.topics)).collect();
    assert_eq!(found, [(&b"a/3/+"[..], 2), (b"a/#", 18), (b"b/+", 10)]);
}

#[test]
fn topics_without_any_scheme_stay_within_bounds_and_each_matches_a_pattern() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut topic = || {
        let levels = (0..random.usize(1..50))
            .map(|_| random.choice(["temp", "up", "7", "", "q", "state"]).unwrap());
        Vec::from_iter(levels).join("/")
    };
    let topics: Vec<_> = (0..5000).map(|_| (topic(), "c".to_owned())).collect();
    let patterns = patterns_of(&topics, &[]);
    assert!(patterns.iter().any(|it| it.filter.ends_with(b"#")));
    assert!(patterns.iter().all(|it| topic::wildcard_fault(&it.filter).is_none()));
    for (topic, _) in topics.iter().step_by(100) {
        assert!(patterns.iter().any(|it| topic::matches(&it.filter, topic.as_bytes())), "{topic}");
    }
}
