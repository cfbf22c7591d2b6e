//! How long answers took: exact for a few samples, and within 1% for any number.

use crate::limits::report::EXACT_SAMPLES;
use crate::model::Elapsed;
use crate::sink::{Answer, Exchange, Shares};

/// A histogram keeps this many bits of a delay after the first, so the middle of a bucket is within 0.8%.
const PRECISION: u32 = 6;

/// The delays of every kind of exchange. Allocates nothing while empty.
#[derive(Clone, Debug, Default)]
pub struct Latencies {
    /// The delays of the exchanges that have no histogram.
    samples: Vec<Sample>,
    histograms: Vec<Histogram>,
    shares: Vec<ShareSum>,
}

/// The shares of one kind of exchange, added up.
#[derive(Clone, Copy, Debug)]
struct ShareSum {
    exchange: Exchange,
    count: i64,
    sum: Shares,
}

/// The delays of one kind of exchange, in brief. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spread {
    /// How many exchanges were completed.
    pub count: u64,
    /// Half took no longer than this.
    pub median: Elapsed,
    /// 99 in 100 took no longer than this.
    pub p99: Elapsed,
    /// The longest, which is always exact.
    pub max: Elapsed,
    /// The means of the broker's share and the network's, where they are known.
    pub shares: Option<Shares>,
}

impl Latencies {
    /// Every kind of exchange, in the order that outputs list them.
    pub const EXCHANGES: [Exchange; 6] = [
        Exchange::Connect,
        Exchange::Subscribe,
        Exchange::Ping,
        Exchange::Qos1,
        Exchange::Qos2,
        Exchange::Forwarding,
    ];

    /// Adds the exchange that an answer completes, if it completes one.
    #[inline]
    pub fn add(&mut self, answer: &Answer) {
        if let Some((exchange, delay)) = answer.completes {
            self.record(exchange, delay);
            answer
                .shares
                .into_iter()
                .for_each(|sum| self.share(ShareSum { exchange, count: 1, sum }));
        }
    }

    #[inline]
    fn share(&mut self, more: ShareSum) {
        match self.shares.iter_mut().find(|it| it.exchange == more.exchange) {
            Some(ShareSum { count, sum, .. }) => {
                *count += more.count;
                sum.broker = sum.broker + more.sum.broker;
                sum.network = sum.network + more.sum.network;
            }
            None => self.shares.push(more),
        }
    }

    /// Adds one delay. Where the clock stepped back, it counts as zero.
    #[inline]
    pub fn record(&mut self, exchange: Exchange, delay: Elapsed) {
        let sample = Sample::new(exchange, delay);
        match self.histograms.iter_mut().find(|histogram| histogram.exchange == exchange) {
            Some(histogram) => histogram.record(sample.nanos()),
            None => {
                self.samples.push(sample);
                if self.samples.len() == EXACT_SAMPLES {
                    self.make_room();
                }
            }
        }
    }

    /// Adds all the delays of another.
    pub fn merge(&mut self, other: &Self) {
        for theirs in &other.histograms {
            let ours = self.histogram(theirs.exchange);
            ours.max = ours.max.max(theirs.max);
            theirs.buckets.iter().for_each(|bucket| ours.add(bucket.index, bucket.count));
        }
        other.shares.iter().for_each(|&theirs| self.share(theirs));
        for sample in &other.samples {
            self.record(sample.exchange(), Elapsed(sample.nanos().cast_signed()));
        }
    }

    /// The spread of one kind of exchange, if any was completed.
    pub fn of(&self, exchange: Exchange) -> Option<Spread> {
        let shares = self.shares.iter().find(|it| it.exchange == exchange).map(|it| {
            let mean = |sum: Elapsed| Elapsed(sum.0 / it.count);
            Shares { broker: mean(it.sum.broker), network: mean(it.sum.network) }
        });
        Some(Spread { shares, ..self.percentiles(exchange)? })
    }

    fn percentiles(&self, exchange: Exchange) -> Option<Spread> {
        if let Some(histogram) = self.histograms.iter().find(|it| it.exchange == exchange) {
            let count = histogram.buckets.iter().map(|bucket| bucket.count).sum();
            return Spread::by_rank(count, |rank| histogram.at(rank, count));
        }
        let mut delays: Vec<_> = self.exact(exchange).collect();
        delays.sort_unstable();
        Spread::by_rank(delays.len() as u64, |rank| delays[rank as usize - 1])
    }

    /// The longest delay of any kind.
    pub fn longest(&self) -> Option<Elapsed> {
        let nanos =
            self.samples.iter().map(Sample::nanos).chain(self.histograms.iter().map(|it| it.max));
        nanos.max().map(|nanos| Elapsed(nanos.cast_signed()))
    }

    fn exact(&self, exchange: Exchange) -> impl Iterator<Item = u64> {
        self.samples.iter().filter(move |sample| sample.exchange() == exchange).map(Sample::nanos)
    }

    /// Gives the commonest exchange a histogram, so that the rare ones stay exact.
    #[cold]
    fn make_room(&mut self) {
        let commonest = Self::EXCHANGES.into_iter().max_by_key(|&it| self.exact(it).count());
        commonest.into_iter().for_each(|exchange| _ = self.histogram(exchange));
    }

    /// The histogram of an exchange, made of its samples if it had none.
    fn histogram(&mut self, exchange: Exchange) -> &mut Histogram {
        let found = self.histograms.iter().position(|histogram| histogram.exchange == exchange);
        let index = found.unwrap_or_else(|| {
            let mut histogram = Histogram { exchange, max: 0, buckets: Vec::new() };
            self.exact(exchange).for_each(|nanos| histogram.record(nanos));
            self.samples.retain(|sample| sample.exchange() != exchange);
            self.samples.shrink_to_fit();
            self.histograms.reserve_exact(1);
            self.histograms.push(histogram);
            self.histograms.len() - 1
        });
        &mut self.histograms[index]
    }
}

impl Spread {
    /// `nanos_at` gives the delay at a rank, which counts from 1.
    fn by_rank(count: u64, nanos_at: impl Fn(u64) -> u64) -> Option<Self> {
        let at = |percent: u64| Elapsed(nanos_at((count * percent).div_ceil(100)).cast_signed());
        (count > 0).then(|| Self { count, median: at(50), p99: at(99), max: at(100), shares: None })
    }
}

/// An exchange and its delay in one word, since every live session holds some.
#[derive(Clone, Copy, Debug)]
struct Sample(u64);

impl Sample {
    const EXCHANGE_BITS: u32 = 3;

    fn new(exchange: Exchange, delay: Elapsed) -> Self {
        let nanos = delay.0.max(0).unsigned_abs().min(u64::MAX >> Self::EXCHANGE_BITS);
        Self(nanos << Self::EXCHANGE_BITS | exchange as u64)
    }

    fn exchange(&self) -> Exchange {
        Latencies::EXCHANGES[(self.0 % (1 << Self::EXCHANGE_BITS)) as usize]
    }

    fn nanos(&self) -> u64 {
        self.0 >> Self::EXCHANGE_BITS
    }
}

/// Counts of delays on a logarithmic scale. Only the buckets in use take room.
#[derive(Clone, Debug)]
struct Histogram {
    exchange: Exchange,
    max: u64,
    /// In order of their index.
    buckets: Vec<Bucket>,
}

#[derive(Clone, Copy, Debug)]
#[repr(Rust, packed(2))]
struct Bucket {
    index: u16,
    count: u64,
}

impl Histogram {
    fn record(&mut self, nanos: u64) {
        self.max = self.max.max(nanos);
        let dropped_bits = (nanos | 1).ilog2().saturating_sub(PRECISION);
        self.add((u64::from(dropped_bits << PRECISION) + (nanos >> dropped_bits)) as u16, 1);
    }

    fn add(&mut self, index: u16, count: u64) {
        match self.buckets.binary_search_by_key(&index, |bucket| bucket.index) {
            Ok(at) => self.buckets[at].count += count,
            Err(at) => self.buckets.insert(at, Bucket { index, count }),
        }
    }

    /// The delay at a rank, out of `count`.
    fn at(&self, rank: u64, count: u64) -> u64 {
        let mut seen = 0;
        let bucket = self.buckets.iter().find(|bucket| {
            seen += bucket.count;
            seen >= rank
        });
        bucket.filter(|_| rank < count).map_or(self.max, |bucket| bucket.middle().min(self.max))
    }
}

impl Bucket {
    fn middle(self) -> u64 {
        let index = u64::from(self.index);
        let dropped_bits = (index >> PRECISION).saturating_sub(1);
        ((index - (dropped_bits << PRECISION)) << dropped_bits) + (1 << dropped_bits >> 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rare_exchanges_stay_exact_beside_a_common_one() {
        let mut latencies = Latencies::default();
        for (millis, count) in [(44, 1000), (3, 1000), (7, 1000)] {
            latencies.record(Exchange::Ping, Elapsed::millis(millis));
            (0..count).for_each(|nanos| latencies.record(Exchange::Qos1, Elapsed(nanos)));
        }
        let [median, max] = [7, 44].map(Elapsed::millis);
        assert_eq!(
            latencies.of(Exchange::Ping),
            Some(Spread { count: 3, median, p99: max, max, shares: None })
        );
        assert_eq!(latencies.of(Exchange::Connect), None);
    }

    #[test]
    fn merged_percentiles_are_within_one_percent() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut all, mut delays) = (Latencies::default(), Vec::new());
        for count in (0..200).rev() {
            let mut session = Latencies::default();
            for _ in 0..count {
                let delay = random.i64(0..1 << 40) >> random.u32(0..40);
                session.record(Exchange::Qos2, Elapsed(delay));
                delays.push(delay);
            }
            all.merge(&session);
        }
        delays.sort_unstable();
        let spread = all.of(Exchange::Qos2).unwrap();
        assert_eq!((spread.count, spread.max.0), (delays.len() as u64, delays[delays.len() - 1]));
        for (percent, got) in [(50, spread.median), (99, spread.p99)] {
            let exact = delays[(delays.len() * percent).div_ceil(100) - 1];
            assert!((got.0 - exact).abs() * 100 <= exact, "{got:?} for {exact}");
        }
    }
}
