//! What the next stage is told.

use crate::model::{Chunk, Gap, Link, Moment, Side, TcpEvent};

/// Takes a connection's bytes. Each call lends the state of the connection.
pub trait Consumer {
    fn data(&mut self, side: Side, chunk: Chunk<'_>, link: &Link);
    fn gap(&mut self, side: Side, gap: Gap, link: &Link);
    /// The peer has acknowledged bytes from `side` that the capture has not shown.
    fn unseen(&mut self, side: Side, link: &Link);
    /// The health of `side` has changed.
    fn event(&mut self, side: Side, at: Moment, event: TcpEvent);
}
