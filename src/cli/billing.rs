//! `--meter`, `--price` and `--budget`: how traffic is billed, and how much of it is allowed.

use anyhow::{Result, bail, ensure};

use super::{Status, tell, values};
use crate::limits::report::{PROJECTED_CAPTURE, PROJECTED_CLIENT};
use crate::output::Spool;
use crate::output::bandwidth::bill::{PERIODS, overspending};
use crate::report::{Budget, Meter, Metering, Spending, Tariff};
use crate::rules::Severity;

#[derive(clap::Args)]
#[command(next_help_heading = "Billing")]
pub struct Billing {
    /// Count messages in steps, or as aws or azure does
    #[arg(long, value_name = "SIZE|CLOUD", value_parser = metering)]
    meter: Option<Metering>,
    /// A price, such as 0.05/MB or 1.20/million
    #[arg(long = "price", value_name = "AMOUNT/UNIT", value_parser = price)]
    prices: Vec<Price>,
    /// Exit with 1 over 200kB, 5MB/device/month or +10%
    #[arg(long = "budget", value_name = "LIMIT", value_parser = limit)]
    limits: Vec<Limit>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Price {
    PerByte(f64),
    PerMessage(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Limit {
    Bytes(Budget),
    /// Percent over the old capture, for a device and an hour.
    Growth(f64),
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite())
}

fn metering(text: &str) -> Result<Metering, &'static str> {
    match text.to_ascii_lowercase().as_str() {
        "aws" => Ok(Metering::Aws),
        "azure" => Ok(Metering::Azure),
        _ => values::size(text)
            .map(Metering::Steps)
            .map_err(|_| "expected aws, azure, or the size of a step, such as 5KiB"),
    }
}

fn price(text: &str) -> Result<Price, &'static str> {
    let parse = || {
        let (amount, unit) = text.split_once('/')?;
        let amount = number(amount).filter(|amount| amount.is_sign_positive())?;
        Some(match unit.trim() {
            "message" => Price::PerMessage(amount),
            "thousand" => Price::PerMessage(amount / 1e3),
            "million" => Price::PerMessage(amount / 1e6),
            // Without its B, `1M` could be bytes or messages.
            unit if unit.ends_with(['B', 'b']) => {
                let one = if unit.starts_with(char::is_alphabetic) { "1" } else { "" };
                Price::PerByte(amount / values::size(&format!("{one}{unit}")).ok()? as f64)
            }
            _ => return None,
        })
    };
    parse().ok_or(
        "expected a number and what it buys: bytes (0.05/MB, 10/500MB) or messages (1.20/million, /thousand, /message)",
    )
}

fn limit(text: &str) -> Result<Limit, &'static str> {
    let parse = || {
        if let Some(percent) = text.strip_suffix('%') {
            return number(percent).map(Limit::Growth);
        }
        let mut words = text.split('/');
        let mut budget =
            Budget { bytes: values::size(words.next()?).ok()?, is_for_each: false, period: None };
        for word in words {
            match PERIODS.iter().find(|(name, _)| *name == word) {
                Some(&(_, period)) if budget.period.is_none() => budget.period = Some(period),
                None if word == "device" => budget.is_for_each = true,
                _ => return None,
            }
        }
        Some(Limit::Bytes(budget))
    };
    parse().ok_or(
        "expected a size, then perhaps /device and /hour, /day or /month; or a growth such as +10%",
    )
}

impl Billing {
    pub fn tariff(&self) -> Result<Tariff> {
        let mut tariff = Tariff { metering: self.meter, ..Tariff::default() };
        for price in &self.prices {
            let earlier = match *price {
                Price::PerByte(price) => tariff.per_byte.replace(price),
                Price::PerMessage(price) => tariff.per_message.replace(price),
            };
            ensure!(earlier.is_none(), "--price can be given once for bytes and once for messages");
        }
        Ok(tariff)
    }

    pub fn budgets(&self) -> impl Iterator<Item = Budget> {
        self.limits.iter().filter_map(|limit| match limit {
            Limit::Bytes(budget) => Some(*budget),
            Limit::Growth(_) => None,
        })
    }

    pub fn limits_growth(&self) -> bool {
        self.budgets().count() < self.limits.len()
    }

    pub fn judge(&self, meter: &mut Meter<Spool>) -> Result<Balance> {
        let mut balance = Balance {
            is_empty: !self.limits.is_empty() && meter.total.is_empty(),
            ..Balance::default()
        };
        for budget in self.budgets() {
            let spending = budget.judge(meter)?;
            balance.is_too_short |= matches!(spending, Spending::Unknown);
            balance.breaches.extend(overspending(budget, &spending));
        }
        Ok(balance)
    }

    /// `growth` is in percent.
    pub fn judge_growth(&self, growth: f64, balance: &mut Balance) {
        for limit in &self.limits {
            if let Limit::Growth(most) = *limit
                && growth > most
            {
                let breach = format!(
                    "the bytes of a device changed by {growth:+.1}%, and the budget is {most:+}%"
                );
                balance.breaches.push(breach);
            }
        }
    }
}

/// How the traffic compares with all the budgets.
#[derive(Default)]
pub struct Balance {
    breaches: Vec<String>,
    is_empty: bool,
    is_too_short: bool,
}

impl Balance {
    /// Tells of each breach. A budget that could not be judged must not pass for one that was kept.
    pub fn conclude(self) -> Result<Status> {
        self.breaches.iter().for_each(|breach| tell(Severity::Error, breach));
        if !self.breaches.is_empty() {
            Ok(Status::FoundFaults)
        } else if self.is_empty {
            bail!("there is no traffic to hold against --budget")
        } else if self.is_too_short {
            bail!(
                "--budget for an hour, a day or a month needs {PROJECTED_CAPTURE} of capture, \
                 and for a device {PROJECTED_CLIENT} of traffic that is known to be its own"
            )
        } else {
            Ok(Status::Done)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Projection;

    #[test]
    fn a_price_names_what_it_buys() {
        assert_eq!(["2/MB", "1000/500MB"].map(price), [Ok(Price::PerByte(2e-6)); 2]);
        assert_eq!(["2/million", "0.000002/message"].map(price), [Ok(Price::PerMessage(2e-6)); 2]);
        for text in ["2", "2/1M", "-1/MB", "NaN/MB", "2/0B", "2/"] {
            assert!(price(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_budget_is_for_all_or_each_and_for_the_capture_or_a_period() {
        let budget =
            Budget { bytes: 5_000_000, is_for_each: true, period: Some(Projection::MONTH) };
        assert_eq!(
            ["5MB/device/month", "5MB/month/device"].map(limit),
            [Ok(Limit::Bytes(budget)); 2]
        );
        assert_eq!(limit("+10%"), Ok(Limit::Growth(10.0)));
        assert!(["5MB/week", "5MB/day/month", "much", "%"].map(limit).iter().all(Result::is_err));
    }
}
