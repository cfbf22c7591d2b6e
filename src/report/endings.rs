//! How connections ended, and the addresses that stand out among each kind of ending.

use std::cmp::Reverse;
use std::net::IpAddr;

use hashbrown::HashMap;
use ipnet::IpNet;

use super::victims::subnet_of;
use crate::limits::report::ENDING_ADDRESSES;
use crate::sink::End;

/// Fewer connections than this come from one place by chance.
const PATTERN: u64 = 3;
/// A place stands out with at least one in this many of a kind of ending,
const SHARE: u64 = 5;
/// if that share is at least this many times its share of the other sessions.
const CONTRAST: u128 = 2;

/// Sessions by their verdict.
type Counts = [u64; End::ALL.len()];

#[derive(Default)]
pub struct Endings {
    totals: Counts,
    by_address: HashMap<IpAddr, Counts>,
    /// Rare addresses were forgotten, so that an address's count may be too low.
    is_thinned: bool,
}

/// The sessions with one verdict.
pub struct Cause {
    pub end: End,
    pub sessions: u64,
    /// The addresses or subnets that stand out, the commonest first, each with its sessions.
    pub sources: Vec<(IpNet, u64)>,
}

impl Endings {
    pub fn add(&mut self, client: IpAddr, end: End) {
        self.totals[end as usize] += 1;
        let mut least = 1;
        if self.by_address.len() >= ENDING_ADDRESSES {
            self.is_thinned = true;
            while self.by_address.len() > ENDING_ADDRESSES / 2 {
                least *= 2;
                self.by_address.retain(|_, counts| counts.iter().sum::<u64>() >= least);
            }
        }
        self.by_address.entry(client).or_default()[end as usize] += 1;
    }

    /// Whether the counts of [`Cause::sources`] are exact, and not lower bounds.
    pub fn is_exact(&self) -> bool {
        !self.is_thinned
    }

    /// The drops, the commonest first, and then the other verdicts.
    pub fn causes(&self) -> Vec<Cause> {
        let addresses: Vec<_> = self.by_address.iter().map(|(&ip, &it)| (ip.into(), it)).collect();
        let mut subnets = HashMap::<IpNet, Counts>::new();
        for (&address, counts) in &self.by_address {
            let sums = subnets.entry(subnet_of(address)).or_default();
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        let subnets = Vec::from_iter(subnets);
        let cause = |end: End| {
            let mut found = [&addresses, &subnets].into_iter().map(|it| self.standing_out(it, end));
            let sources = found.find(|sources| !sources.is_empty()).unwrap_or_default();
            Cause { end, sessions: self.totals[end as usize], sources }
        };
        let mut causes: Vec<_> = End::ALL.map(cause).into();
        causes.retain(|cause| cause.sessions > 0);
        causes.sort_by_key(|cause| (!cause.end.is_drop(), Reverse(cause.sessions)));
        causes
    }

    fn standing_out(&self, places: &[(IpNet, Counts)], end: End) -> Vec<(IpNet, u64)> {
        let split = |counts: &Counts| {
            (counts[end as usize], counts.iter().sum::<u64>() - counts[end as usize])
        };
        let (all, all_others) = split(&self.totals);
        let stands_out = |(place, counts): &(IpNet, Counts)| {
            let (count, others) = split(counts);
            let contrasts = u128::from(count) * u128::from(all_others)
                >= CONTRAST * u128::from(others) * u128::from(all);
            (end.is_drop() && count >= PATTERN && count * SHARE >= all && contrasts)
                .then_some((*place, count))
        };
        let mut sources: Vec<_> = places.iter().filter_map(stands_out).collect();
        sources.sort_by_key(|&(place, count)| (Reverse(count), place));
        sources
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    fn sources(endings: &Endings) -> Vec<String> {
        let causes = endings.causes();
        causes[0].sources.iter().map(|(place, count)| format!("{count} {place}")).collect()
    }

    #[test]
    fn an_address_stands_out_only_if_it_drops_more_than_its_share() {
        let (gateway, device) = ([192, 0, 2, 1].into(), [198, 51, 100, 1].into());
        let mut endings = Endings::default();
        (0..10).for_each(|_| endings.add(gateway, End::LinkLost));
        (0..90).for_each(|_| endings.add(gateway, End::Open));
        assert!(sources(&endings).is_empty());
        (0..5).for_each(|_| endings.add(device, End::LinkLost));
        assert_eq!(sources(&endings), ["5 198.51.100.1/32"]);
    }

    #[test]
    fn a_subnet_stands_out_where_no_address_does() {
        let mut endings = Endings::default();
        for host in 0..20 {
            endings.add([192, 0, 2, host].into(), End::LinkLost);
            endings.add([198, 51, 100, host].into(), End::Open);
        }
        assert_eq!(sources(&endings), ["20 192.0.2.0/24"]);
    }

    #[test]
    fn an_address_that_comes_after_a_crowd_still_stands_out() {
        let mut endings = Endings::default();
        for bits in 0..2 * ENDING_ADDRESSES as u32 {
            endings.add(Ipv4Addr::from_bits(bits).into(), End::Disconnect);
        }
        (0..9).for_each(|_| endings.add([192, 0, 2, 1].into(), End::Refused));
        assert_eq!(sources(&endings), ["9 192.0.2.1/32"]);
        assert!(!endings.is_exact() && endings.by_address.len() <= ENDING_ADDRESSES);
    }
}
