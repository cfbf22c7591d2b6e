use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::message::Value;
use super::topic::MessageType;
use super::*;
use crate::limits::payload::VALUES;

/// Bytes from an independent encoder.
fn payload(name: &str) -> Vec<u8> {
    let lines = include_str!("../../../captures/transports/sparkplug/payloads.tsv").lines();
    let (_, digits) =
        lines.filter_map(|line| line.split_once('\t')).find(|line| line.0 == name).unwrap();
    hex::decode(digits).unwrap()
}

impl Sparkplug {
    fn read_at(&mut self, broker: u8, topic: &[u8], payload: &[u8]) -> Option<Message> {
        let publication =
            Publication { broker: [192, 0, 2, broker].into(), topic, content_type: None, payload };
        self.follow(publication);
        self.read(publication)
    }

    fn take(&mut self, topic: &[u8], payload: &[u8]) -> Option<Message> {
        self.read_at(1, topic, payload)
    }

    fn sample(&mut self, topic: &str, name: &str) -> Message {
        self.take(format!("spBv1.0/plant/{topic}").as_bytes(), &payload(name)).unwrap()
    }
}

fn field(tag: u32, bytes: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    prost::encoding::bytes::encode(tag, &bytes.to_vec(), &mut encoded);
    encoded
}

fn property_set(key: &str, property: &[u8]) -> Vec<u8> {
    [field(1, key.as_bytes()), field(2, property)].concat()
}

#[test]
fn scalars_keep_their_sign_and_precision() {
    let message = Sparkplug::default().sample("NBIRTH/edge", "scalars");
    assert_eq!((message.timestamp, message.seq), (Some(1_714_564_800_000), Some(3)));
    assert_eq!(
        message.to_string(),
        "int8=-8, int16=-1600, int32=-320000, int64=-1099511627776, uint8=200, uint16=60000, uint32=4294967295, \
         uint64=18446744073709551615, float=21.1, double=-0.25, boolean=true, string=\"pümp\", \
         datetime=2024-05-01T12:00:00Z, bytes=3 B, text=null"
    );
}

#[test]
fn arrays_are_unpacked() {
    assert_eq!(
        Sparkplug::default().sample("NBIRTH/edge", "arrays").to_string(),
        "int8_array=[-1, 2], int16_array=[-300, 2], int32_array=[-70000], int64_array=[-1099511627776], \
         uint8_array=[255], uint16_array=[65535], uint32_array=[4294967295], uint64_array=[9223372036854775808], \
         float_array=[1.5, -2.0], double_array=[0.1], \
         boolean_array=[true, false, false, false, false, false, false, false, true], \
         string_array=[\"a\", \"\", \"bc\"], datetime_array=[2024-05-01T12:00:00Z]"
    );
}

#[test]
fn tables_and_templates_nest_in_json() {
    let mut decoder = Sparkplug::default();
    let torque = json!({"name": "torque", "type": "Int16", "value": -12, "historical": true, "properties": {"engUnit": "Nm"}});
    let table = json!({"columns": ["step", "delta"], "rows": [["fill", -5], ["stir", 7]]});
    let motor = json!({"template": "Motor", "parameters": {"poles": 4}, "metrics": [torque]});
    assert_eq!(
        json!(decoder.sample("NBIRTH/edge", "structures")),
        json!({"metrics": [{"name": "batch", "type": "DataSet", "value": table}, {"name": "motor", "type": "Template", "value": motor}]})
    );
    assert_eq!(decoder.sample("NDATA/edge", "member").to_string(), "motor={torque=-13}");
}

#[test]
fn aliases_last_from_a_birth_until_the_node_is_born_again() {
    let mut decoder = Sparkplug::default();
    let is_named =
        |decoder: &mut Sparkplug, topic| decoder.sample(topic, "aliases").metrics[0].name.is_some();
    decoder.sample("NBIRTH/edge", "structures");
    decoder.sample("DBIRTH/edge/pump", "scalars");
    assert_eq!(decoder.sample("DDATA/edge/pump", "aliases").to_string(), "int16=-3, float=21.5");
    assert!(
        !is_named(&mut decoder, "DDATA/edge/fan") && !is_named(&mut decoder, "DDATA/other/pump")
    );
    decoder.sample("NBIRTH/edge", "structures");
    assert!(is_named(&mut decoder, "DCMD/edge/pump"), "a forwarded copy is no new birth");
    decoder.sample("NBIRTH/edge", "arrays");
    assert!(!is_named(&mut decoder, "DDATA/edge/pump"));
}

#[test]
fn retained_certificates_declare_aliases_in_any_order() {
    let mut decoder = Sparkplug::default();
    for (topic, name) in [("DBIRTH/edge/pump", "scalars"), ("NBIRTH/edge", "structures")] {
        let topic = format!("$sparkplug/certificates/spBv1.0/plant/{topic}");
        assert!(decoder.take(topic.as_bytes(), &payload(name)).is_some());
    }
    assert_eq!(decoder.sample("DDATA/edge/pump", "aliases").to_string(), "int16=-3, float=21.5");
    assert_eq!(decoder.sample("NDATA/edge", "member").to_string(), "motor={torque=-13}");
}

#[test]
fn a_broker_without_its_own_birth_borrows_the_latest() {
    let mut decoder = Sparkplug::default();
    decoder.read_at(1, b"spBv1.0/plant/NBIRTH/edge", &payload("scalars"));
    decoder.read_at(2, b"spBv1.0/plant/NBIRTH/edge", &payload("arrays"));
    let names = [1, 2, 3].map(|broker| {
        let message = decoder.read_at(broker, b"spBv1.0/plant/NDATA/edge", &payload("aliases"));
        message.unwrap().metrics.remove(0).name.unwrap()
    });
    assert_eq!(names, ["int16", "int16_array", "int16_array"]);
}

#[test]
fn property_sets_nest_alone_and_in_lists() {
    let unit = property_set("unit", &field(8, b"Nm"));
    let properties = [
        property_set("range", &field(9, &unit)),
        property_set("alarms", &field(10, &field(1, &unit).repeat(2))),
    ];
    let payload = field(2, &field(9, &properties.concat()));
    let message = Sparkplug::default().take(b"spBv1.0/plant/NDATA/edge", &payload).unwrap();
    assert_eq!(
        json!(message.metrics[0].properties),
        json!({"range": {"unit": "Nm"}, "alarms": [{"unit": "Nm"}, {"unit": "Nm"}]})
    );
}

#[test]
fn a_topic_names_its_node_and_device() {
    let topic = Topic::parse(b"spBv1.0/plant/DDEATH/edge/pump").unwrap();
    assert_eq!((topic.group, topic.node), (&b"plant"[..], &b"edge"[..]));
    assert_eq!((topic.kind, topic.device), (MessageType::DeviceDeath, Some(&b"pump"[..])));
}

#[test]
fn an_outline_has_the_sequence_numbers_and_aliases() {
    let bd_seq = field(2, &[&field(1, b"bdSeq")[..], &[11 << 3, 7]].concat());
    let birth = [payload("scalars"), bd_seq].concat();
    let outline = Outline::read(&birth).unwrap();
    assert_eq!((outline.seq, outline.bd_seq), (Some(3), Some(7)));
    assert_eq!(outline.aliases().nth(1), Some((1, Some(&b"int16"[..]))));
    let data = payload("aliases");
    assert_eq!(Vec::from_iter(Outline::read(&data).unwrap().aliases()), [(1, None), (8, None)]);
    assert!(Outline::read(b"{\"temp\":21.5}").is_none());
}

#[test]
fn other_topics_and_other_payloads_are_left_alone() {
    let mut decoder = Sparkplug::default();
    assert_eq!(decoder.take(b"plant/NDATA/edge", &payload("scalars")), None);
    assert_eq!(decoder.take(b"spBv1.0/STATE/host", b"{\"online\":true}"), None);
    assert_eq!(decoder.take(b"spBv1.0/plant/NDATA/edge", b"{\"temp\":21.5}"), None);
}

#[test]
fn depth_and_number_are_bounded_and_say_so() {
    let deep = (0..2000).fold(Vec::new(), |metric, _| field(18, &field(2, &metric)));
    let sets = (0..2000).fold(Vec::new(), |set, _| property_set("k", &field(9, &set)));
    for payload in [field(2, &deep), field(2, &field(9, &sets)), field(2, &[]).repeat(VALUES + 1)] {
        let message = Sparkplug::default().take(b"spBv1.0/plant/NBIRTH/edge", &payload).unwrap();
        assert!(message.truncated && message.metrics.len() <= VALUES);
    }
}

#[test]
fn not_a_number_is_not_null() {
    assert_eq!(
        json!([Value::Float(f32::NAN), Value::Double(f64::INFINITY), Value::Null]),
        json!(["NaN", "inf", null])
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn whatever_decodes_after_damage_can_be_shown(
        name in prop::sample::select(&["scalars", "arrays", "structures"][..]),
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = payload(name);
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Some(message) = Sparkplug::default().take(b"spBv1.0/plant/NBIRTH/edge", &bytes) {
            prop_assert_eq!(Outline::read(&bytes).map(|outline| outline.seq), Some(message.seq));
            prop_assert!(serde_json::to_string(&message).is_ok() && !message.to_string().is_empty());
        }
    }
}
