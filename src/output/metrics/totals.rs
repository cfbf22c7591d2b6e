//! What is counted. Every label is one of the program's own words, so the series are few and hold no captured text.

use std::collections::BTreeMap;
use std::fmt::Debug;

use prometheus_client::encoding::EncodeMetric;
use prometheus_client::metrics::TypedMetric;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use crate::model::{Elapsed, Side};
use crate::mqtt::PacketType;
use crate::output::latency;
use crate::report::Latencies;
use crate::rules::{Finding, Rule, Severity};
use crate::sink::{Answer, Clock, End, Event, Exchange};

/// In seconds: from a broker on the same host to a cellular link that stalls.
const LATENCY_BUCKETS: [f64; 14] =
    [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

pub struct Totals {
    packets: Series<PacketType, Counter>,
    mqtt_bytes: Series<Side, Counter>,
    ip_bytes: Series<Side, Counter>,
    open: Gauge,
    endings: Series<End, Counter>,
    findings: Series<(Rule, Severity), Counter>,
    latency: Series<Exchange, Histogram>,
    received: Counter,
    dropped: Counter,
    analysed_until: Gauge,
}

type Series<K, M> = BTreeMap<K, M>;
type Labels = Vec<(&'static str, &'static str)>;

/// Registers a series for each key. All exist from the start, since Prometheus sees no increase in one that is new.
fn series<K: Ord + Copy, M>(
    registry: &mut Registry,
    (name, help): (&str, &str),
    new: fn() -> M,
    keys: impl IntoIterator<Item = K>,
    labels: impl Fn(K) -> Labels,
) -> Series<K, M>
where
    M: EncodeMetric + TypedMetric + Clone + Debug + Send + Sync + 'static,
{
    let family = Family::<Labels, M>::new_with_constructor(new);
    registry.register(name, help, family.clone());
    keys.into_iter().map(|key| (key, family.get_or_create_owned(&labels(key)))).collect()
}

fn single<M>(registry: &mut Registry, name: &str, help: &str) -> M
where
    M: EncodeMetric + Default + Clone + Debug + Send + Sync + 'static,
{
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Totals {
    pub fn new(registry: &mut Registry) -> Self {
        let mut by_sender = |words| {
            series(registry, words, Counter::default, Side::BOTH, |it| vec![("sender", it.name())])
        };
        let severities = |&rule: &Rule| {
            let all = [Severity::Note, Severity::Warning, Severity::Error].into_iter();
            all.filter(move |&it| it <= rule.severity()).map(move |it| (rule, it))
        };
        Self {
            mqtt_bytes: by_sender(("mqtt_bytes", "Bytes of MQTT packets")),
            ip_bytes: by_sender(("ip_bytes", "Bytes of the sessions' IP datagrams")),
            packets: series(
                registry,
                ("packets", "MQTT packets"),
                Counter::default,
                PacketType::ALL,
                |kind| vec![("type", kind.name())],
            ),
            open: single(registry, "open_connections", "Connections that are up"),
            endings: series(
                registry,
                ("endings", "Connections that have ended, without health checks"),
                Counter::default,
                End::ALL.into_iter().filter(|&end| end != End::Open),
                |end| vec![("verdict", end.name())],
            ),
            findings: series(
                registry,
                ("findings", "Occurrences of what the rules find"),
                Counter::default,
                Rule::ALL.iter().flat_map(severities),
                |(rule, severity)| vec![("rule", rule.name()), ("severity", severity.name())],
            ),
            latency: series(
                registry,
                ("latency_seconds", "Time from a request to its last answer"),
                || Histogram::new(LATENCY_BUCKETS),
                Latencies::EXCHANGES.into_iter().filter(|&it| it != Exchange::Forwarding),
                |exchange| vec![("exchange", latency::key(exchange))],
            ),
            received: single(registry, "kernel_received_frames", "Frames that passed the filter"),
            dropped: single(registry, "kernel_dropped_frames", "Frames that found no room"),
            analysed_until: single(
                registry,
                "analysis_timestamp_seconds",
                "The time up to which traffic is analysed",
            ),
        }
    }

    pub fn event(&self, event: Event<'_>) {
        match event {
            Event::Opened => _ = self.open.inc(),
            Event::Traffic(traffic) => add(&self.ip_bytes, traffic.sender, traffic.ip_bytes.into()),
            Event::Packet(sent) => {
                add(&self.packets, sent.framed.packet.kind, 1);
                add(&self.mqtt_bytes, sent.sender, sent.framed.packet.size as u64);
                self.answer(sent.answers);
            }
            Event::Record(record) => self.answer(record.answers),
            Event::Ended(ending) => {
                self.open.dec();
                add(&self.endings, ending.end, (!ending.is_health_check).into());
            }
            _ => {}
        }
    }

    fn answer(&self, answer: Option<Answer>) {
        if let Some((exchange, delay)) = answer.and_then(|it| it.completes)
            && let Some(histogram) = self.latency.get(&exchange)
        {
            histogram.observe(delay.max(Elapsed::ZERO).as_seconds());
        }
    }

    pub fn finding(&self, finding: &Finding) {
        add(&self.findings, (finding.rule(), finding.severity), finding.count);
    }

    pub fn clock(&self, clock: Clock) {
        self.analysed_until.set(clock.now.0 / Elapsed::seconds(1).0);
        let kernel = clock.kernel.unwrap_or_default();
        for (counter, total) in [(&self.received, kernel.received), (&self.dropped, kernel.dropped)]
        {
            counter.inc_by(total.saturating_sub(counter.get()));
        }
    }
}

fn add<K: Ord>(series: &Series<K, Counter>, key: K, amount: u64) {
    if let Some(counter) = series.get(&key) {
        counter.inc_by(amount);
    }
}
