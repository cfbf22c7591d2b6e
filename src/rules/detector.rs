//! How a rule watches: one connection alone, or all of them.

use super::context::{Context, Postponed};
use super::incidents::Incidents;
use crate::connection::{Data, InferredRecord, PacketContext, Transition};
use crate::fleet::{Ending, Fleet};
use crate::limits::fleet::CAUSE_WAIT;
use crate::model::{Elapsed, Gap, Notice, Side, Time};
use crate::mqtt::Diagnosis;

/// What happens to a connection. Its state and the fleet's have taken it already.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    /// New bytes are about to be read. This comes whether or not they can be.
    Data(&'a Data),
    Packet(&'a PacketContext<'a>, &'a Transition),
    /// It takes the place of packets in TLS that no key opens.
    Record(&'a InferredRecord),
    Notice(&'a Notice),
    Gap(Side, &'a Gap),
    /// The framer found something wrong with a side's bytes.
    Diagnosis(Side, &'a Diagnosis),
    /// Time has passed: some since its latest segment, or as much as a rule asked for.
    Tick,
    /// It is over, or the capture is.
    Close(&'a Ending),
}

/// A rule that sees one connection. The value is its state for that connection.
#[allow(unused_variables, reason = "a rule takes only what it needs")]
pub trait ConnectionRule: Default {
    fn packet(
        &mut self,
        packet: &PacketContext<'_>,
        transition: &Transition,
        cx: &mut Context<'_>,
    ) {
    }
    fn data(&mut self, data: &Data, cx: &mut Context<'_>) {}
    fn record(&mut self, record: &InferredRecord, cx: &mut Context<'_>) {}
    fn notice(&mut self, notice: &Notice, cx: &mut Context<'_>) {}
    fn diagnosis(&mut self, sender: Side, diagnosis: &Diagnosis, cx: &mut Context<'_>) {}
    fn gap(&mut self, sender: Side, gap: &Gap, cx: &mut Context<'_>) {}
    fn tick(&mut self, cx: &mut Context<'_>) {}
    fn close(&mut self, ending: &Ending, cx: &mut Context<'_>) {}

    // Inlined so that the kind of input is known, and a rule that ignores it costs nothing.
    #[inline(always)]
    fn take(&mut self, input: Input<'_>, cx: &mut Context<'_>) {
        match input {
            Input::Packet(packet, transition) => self.packet(packet, transition, cx),
            Input::Data(data) => self.data(data, cx),
            Input::Record(record) => self.record(record, cx),
            Input::Notice(notice) => self.notice(notice, cx),
            Input::Gap(sender, gap) => self.gap(sender, gap, cx),
            Input::Diagnosis(sender, diagnosis) => self.diagnosis(sender, diagnosis, cx),
            Input::Tick => self.tick(cx),
            Input::Close(ending) => self.close(ending, cx),
        }
    }
}

/// A look at the whole capture, about once a second and at its end.
pub struct Review<'a> {
    /// [`Time::NEVER`] at the end of the capture.
    pub now: Time,
    /// The time of the latest frame, also at the end.
    pub capture_time: Time,
    /// Frames arrive as they happen, and someone is waiting.
    pub live: bool,
    pub incidents: &'a mut Incidents,
    /// What is to be told now.
    pub findings: Vec<Postponed>,
}

impl Review<'_> {
    pub fn is_final(&self) -> bool {
        self.now == Time::NEVER
    }

    /// How long a finding may wait for more of its story.
    pub fn patience(&self) -> Elapsed {
        CAUSE_WAIT.of(self.live)
    }
}

/// A rule that sees every connection. The value is its state for the whole capture.
#[allow(unused_variables, reason = "a rule takes only what it needs")]
pub trait FleetRule: Default {
    /// Its state for one connection.
    type State: Default;

    fn packet(
        &mut self,
        state: &mut Self::State,
        packet: &PacketContext<'_>,
        transition: &Transition,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
    }
    fn data(
        &mut self,
        state: &mut Self::State,
        data: &Data,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
    }
    fn tick(&mut self, state: &mut Self::State, fleet: &mut Fleet, cx: &mut Context<'_>) {}
    fn close(
        &mut self,
        state: &mut Self::State,
        ending: &Ending,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
    }
    fn review(&mut self, review: &mut Review<'_>) {}

    #[inline(always)]
    fn take(
        &mut self,
        state: &mut Self::State,
        input: Input<'_>,
        fleet: &mut Fleet,
        cx: &mut Context<'_>,
    ) {
        match input {
            Input::Packet(packet, transition) => self.packet(state, packet, transition, fleet, cx),
            Input::Data(data) => self.data(state, data, fleet, cx),
            Input::Tick => self.tick(state, fleet, cx),
            Input::Close(ending) => self.close(state, ending, fleet, cx),
            Input::Record(_) | Input::Notice(_) | Input::Gap(..) | Input::Diagnosis(..) => {}
        }
    }
}
