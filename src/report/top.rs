//! The first few of any number of rows, and the total of the rest.

use super::table::Tally;
use super::{Order, Row, Volume};

/// Holds at most twice the rows that are wanted.
pub struct Top {
    wanted: usize,
    order: Order,
    ranking: Ranking,
}

/// The first rows in order, and what keeps their total true.
#[derive(Clone, Debug, Default)]
pub struct Ranking {
    pub rows: Vec<Row<'static>>,
    /// How many rows were left out.
    pub others: u64,
    /// Their total.
    pub other: Volume,
}

impl Top {
    pub fn new(wanted: usize, order: Order) -> Self {
        Self { wanted: wanted.max(1), order, ranking: Ranking::default() }
    }

    pub fn offer(&mut self, row: Row<'_>) {
        let ranking = &mut self.ranking;
        // Once rows were left out, the wanted ones are in order at the front.
        if ranking.others > 0 && self.order.compare(&row, &ranking.rows[self.wanted - 1]).is_gt() {
            ranking.others += 1;
            return ranking.other.merge(&row.volume);
        }
        ranking.rows.push(row.into_owned());
        if ranking.rows.len() >= 2 * self.wanted {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let Ranking { rows, others, other } = &mut self.ranking;
        rows.sort_by(|first, second| self.order.compare(first, second));
        for row in rows.drain(self.wanted.min(rows.len())..) {
            *others += 1;
            other.merge(&row.volume);
        }
    }

    pub fn finish(mut self) -> Ranking {
        self.trim();
        self.ranking
    }
}

impl Ranking {
    /// How many rows there were.
    pub fn count(&self) -> u64 {
        self.rows.len() as u64 + self.others
    }

    pub fn total(&self) -> Volume {
        let mut total = self.other;
        self.rows.iter().for_each(|row| total.merge(&row.volume));
        total
    }
}
