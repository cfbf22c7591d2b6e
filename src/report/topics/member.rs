//! One session's client, and its subscriptions on their way to being granted.

use std::collections::VecDeque;
use std::rc::Rc;

use super::clients::Client;
use super::filters::Filters;
use crate::connection::shared_filter;
use crate::limits::topics::{OPEN_SUBSCRIBES, SESSION_FILTERS};
use crate::mqtt::{FieldName, Packet, Value, topic};
use crate::sink::Session;

pub struct Member {
    pub client: Client,
    /// Its first few.
    filters: Vec<Rc<[u8]>>,
    asked: VecDeque<Asked>,
}

/// A SUBSCRIBE that waits for its answer.
struct Asked {
    id: Option<u16>,
    filters: Vec<Rc<[u8]>>,
    is_chosen: bool,
}

impl Member {
    #[inline]
    pub fn of<'a>(by_slot: &'a mut Vec<Option<Self>>, session: &Session) -> &'a mut Self {
        if session.slot >= by_slot.len() {
            by_slot.resize_with(session.slot + 1, || None);
        }
        by_slot[session.slot].get_or_insert_with(|| Self {
            client: Client::of(session),
            filters: Vec::new(),
            asked: VecDeque::new(),
        })
    }

    /// Whether a filter of its own is sure to count it among the subscribers of `topic`.
    #[inline]
    pub fn is_known_to_hear(&self, topic: &[u8]) -> bool {
        self.filters.iter().any(|it| topic::matches(shared_filter(it).unwrap_or(it), topic))
    }

    pub fn ask(&mut self, subscribe: &Packet<'_>, is_chosen: bool, all: &mut Filters) {
        let mut filters = Vec::new();
        subscribe.each_field(|field| match (field.name, field.value) {
            (FieldName::Filter, Value::Text(filter)) if topic::wildcard_fault(filter).is_none() => {
                filters.push(filter.into())
            }
            // It keeps its place among the codes.
            (FieldName::Filter, _) => filters.push(Rc::default()),
            _ => {}
        });
        self.asked.push_back(Asked { id: subscribe.id, filters, is_chosen });
        if self.asked.len() > OPEN_SUBSCRIBES {
            self.grant(0, &[], all);
        }
    }

    pub fn answer(&mut self, suback: &Packet<'_>, all: &mut Filters) {
        let Some(place) = self.asked.iter().position(|it| it.id == suback.id) else { return };
        let mut refusals = Vec::new();
        suback.each_field(|field| {
            if let (FieldName::FilterCode, Value::Code(reason)) = (field.name, field.value) {
                refusals.push(reason.is_failure());
            }
        });
        self.grant(place, &refusals, all);
    }

    /// Takes what was not answered as granted. The capture may lack the answers, or their whole direction.
    pub fn leave(mut self, all: &mut Filters) {
        while !self.asked.is_empty() {
            self.grant(0, &[], all);
        }
    }

    fn grant(&mut self, place: usize, refusals: &[bool], all: &mut Filters) {
        let Some(Asked { filters, is_chosen, .. }) = self.asked.remove(place) else { return };
        for (index, filter) in filters.into_iter().enumerate() {
            if !filter.is_empty() && refusals.get(index) != Some(&true) {
                all.insert(&filter, &self.client, is_chosen);
                self.filters.extend((self.filters.len() < SESSION_FILTERS).then_some(filter));
            }
        }
    }
}
