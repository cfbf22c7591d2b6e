//! The messages whose deliveries may still come, and how a delivery finds its own among them.

use std::collections::VecDeque;
use std::rc::Rc;

use super::hop::Passage;
use super::party::Party;
use crate::connection::PacketContext;
use crate::limits::fleet::TRACED_MESSAGES;
use crate::model::digest;

/// How much of a payload tells messages apart. Every copy is held that far, whatever the length of its topic.
const COMPARED_BYTES: usize = 1024;

/// What copies of a message have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Identity {
    pub topic: Option<u64>,
    /// Absent if the capture cut the payload.
    pub content: Option<u64>,
    pub size: usize,
}

impl Identity {
    pub fn of(context: &PacketContext<'_>) -> Self {
        let size = context.framed.payload_size();
        let content = context.packet.payload.get(..size.min(COMPARED_BYTES));
        Self {
            topic: context.topic.map(digest),
            content: content.map(|it| digest((it, size))),
            size,
        }
    }

    fn bucket(self, by: By) -> usize {
        let (topic, content) = (self.topic.unwrap_or(0), self.content.unwrap_or(0));
        let hash = match by {
            By::Both => topic ^ content,
            By::Topic => topic,
            By::Content => content,
        };
        hash as usize % TRACED_MESSAGES * 3 + by as usize
    }
}

/// What messages are looked up by.
#[derive(Clone, Copy)]
pub enum By {
    Both,
    Topic,
    Content,
}

/// A subscriber of one message.
pub struct Recipient {
    pub party: Rc<Party>,
    pub delivered: Option<Passage>,
    /// It may get this many copies more, for its other filters that match.
    pub spare_copies: u8,
    /// The broker had no excuse to leave it out.
    pub is_certain: bool,
    /// A later message that had to come after this one has come.
    pub is_overtaken: bool,
    /// It got the message as the retained one, on subscribing.
    pub is_replay: bool,
}

impl Recipient {
    pub fn new(party: &Rc<Party>, delivered: Option<Passage>, is_certain: bool) -> Self {
        Self {
            party: party.clone(),
            delivered,
            spare_copies: 0,
            is_certain,
            is_overtaken: false,
            is_replay: false,
        }
    }
}

#[derive(Default)]
pub struct Message {
    pub identity: Identity,
    pub topic: Vec<u8>,
    /// Absent for a delivery that no publication explains.
    pub source: Option<(Rc<Party>, Passage)>,
    /// When it came into the list: its publication, or else its delivery.
    pub first: Passage,
    pub packet_id: Option<u16>,
    /// The subscribers that were due it, in the order of their session numbers, and then the others that got it.
    pub recipients: Vec<Recipient>,
    pub due: usize,
    /// How many of those that were due it have not got it.
    pub outstanding: usize,
    pub state: State,
    /// A shared subscription matches it.
    pub has_group: bool,
    /// A member of one has got it.
    pub has_reached_group: bool,
    /// The numbers of the previous messages in its buckets, plus one.
    pub previous: [u64; 3],
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Published,
    /// It repeats a publication, or its delivery has moved to one. It is told only if it has recipients.
    Repeated,
    Refused,
    /// A delivery that comes long after its publication, if the capture has one.
    Late,
}

impl Message {
    /// The index of a subscriber that was due it.
    pub fn due_to(&self, party: &Party) -> Option<usize> {
        let due = &self.recipients[..self.due];
        due.binary_search_by_key(&party.session.number, |it| it.party.session.number).ok()
    }

    pub fn is_publication(&self) -> bool {
        matches!(self.state, State::Published | State::Repeated) && self.source.is_some()
    }
}

/// Messages by number, from the oldest. Those that share a bucket are chained, so nothing need be taken out of an index.
#[derive(Default)]
pub struct Recent {
    messages: VecDeque<Message>,
    /// The number of the oldest.
    first: u64,
    /// The number of each bucket's latest message, plus one.
    buckets: Vec<u64>,
}

impl Recent {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn get(&self, number: u64) -> Option<&Message> {
        self.messages.get(number.checked_sub(self.first)? as usize)
    }

    /// `number` is one that [`Recent::like`] or [`Recent::newest_first`] has just given.
    pub fn get_mut(&mut self, number: u64) -> &mut Message {
        &mut self.messages[(number - self.first) as usize]
    }

    pub fn push(&mut self, mut message: Message) -> u64 {
        if self.buckets.is_empty() {
            self.buckets = vec![0; TRACED_MESSAGES * 3];
        }
        let number = self.first + self.messages.len() as u64;
        message.previous = [By::Both, By::Topic, By::Content].map(|by| {
            std::mem::replace(&mut self.buckets[message.identity.bucket(by)], number + 1)
        });
        self.messages.push_back(message);
        number
    }

    pub fn pop_if(&mut self, is_settled: impl FnOnce(&Message) -> bool) -> Option<(u64, Message)> {
        let message = self.messages.pop_front_if(|it| is_settled(it))?;
        self.first += 1;
        Some((self.first - 1, message))
    }

    pub fn newest_first(&self) -> impl Iterator<Item = (u64, &Message)> {
        self.messages.iter().enumerate().rev().map(|(index, it)| (self.first + index as u64, it))
    }

    /// The messages in the bucket of `identity`, from the newest. Some are there by chance.
    pub fn like(&self, identity: Identity, by: By) -> impl Iterator<Item = (u64, &Message)> {
        self.chain(self.buckets.get(identity.bucket(by)).copied().unwrap_or(0), by)
    }

    /// The same, from a link in [`Message::previous`].
    pub fn chain(&self, link: u64, by: By) -> impl Iterator<Item = (u64, &Message)> {
        let at = |link: u64| Some((link.checked_sub(1)?, self.get(link - 1)?));
        std::iter::successors(at(link), move |(_, message)| at(message.previous[by as usize]))
    }
}
