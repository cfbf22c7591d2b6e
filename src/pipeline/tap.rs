//! What the stages show of their input to a command that writes frames.

use std::io;

use crate::capture::Block;
use crate::model::{Chunk, LayerPart, Side};
use crate::mqtt::Examined;
use crate::net::Headers;
use crate::sink::Session;
use crate::transport::Context;

/// Sees every connection, whatever the filters. A connection is named by its [`Session::slot`].
pub trait Tap {
    /// Takes records before they are analysed. An error ends the analysis.
    fn records(&mut self, block: &Block) -> io::Result<()>;
    /// Takes a segment or an ICMP error, on any leg of a connection.
    fn segment(&mut self, slot: usize, sender: Side, headers: &Headers);
    /// Takes what a layer around MQTT has read.
    fn layer(&mut self, slot: usize, sender: Side, part: LayerPart<'_>);
    /// Takes the next bytes of the MQTT stream, before the framer does.
    fn data(&mut self, slot: usize, sender: Side, chunk: &Chunk<'_>);
    /// Takes some of those bytes again, once they have been searched for secrets.
    fn examined(&mut self, slot: usize, sender: Side, examined: Examined<'_>);
    /// The last call for a session, or for a connection that did not become one.
    fn release(&mut self, session: &Session, is_session: bool);
    /// The last call for a connection that turned out to be a leg of another.
    fn merge(&mut self, slot: usize);
    /// The last call of all, with the keys that the analysis had.
    fn finish(&mut self, context: Context);
}
