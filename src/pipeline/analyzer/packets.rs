//! The way of a packet: through its connection and the fleet, to the sink and the rules.

use super::{Analyzer, State, boxed};
use crate::connection::{PacketContext, Transition};
use crate::model::{Side, Time};
use crate::mqtt::{Diagnosis, Framed, PacketType};
use crate::payload::LazyPayload;
use crate::pipeline::analysis::{Analysis, Below};
use crate::rules::{self, Input};
use crate::sink::{Event, Sent};

impl Analyzer {
    /// The commonest packets have their own copies of the code, without the rules that pass them over.
    #[inline(always)]
    pub fn packet(
        &mut self,
        sender: Side,
        framed: &Framed<'_>,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
    ) {
        use PacketType::{Puback, Pubcomp, Publish, Pubrec, Pubrel};
        match (framed.packet.kind, sender) {
            (Publish, Side::Client) => self.take_packet(Side::Client, framed, below, analysis),
            (Publish, Side::Server) => self.take_packet(Side::Server, framed, below, analysis),
            (Puback | Pubrec | Pubrel | Pubcomp, _) => {
                self.take_packet(sender, framed, below, analysis)
            }
            _ => self.take_packet(sender, framed, below, analysis),
        }
    }

    #[inline(always)]
    fn take_packet(
        &mut self,
        sender: Side,
        framed: &Framed<'_>,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
    ) {
        let packet = &framed.packet;
        if !self.is_open() {
            self.recognise(analysis);
            if (packet.kind, sender) == (PacketType::Connect, Side::Client)
                && self.coverage.lacks_nothing()
            {
                self.starts_here();
            }
        }
        self.reporter.session.version = framed.version;
        self.coverage.packet(sender, &framed.origin);
        if self.inference().is_some() {
            self.stop_inferring(analysis);
        }
        let State { connection, member } = &mut **self.state.get_or_insert_with(boxed);
        let aliased = connection.resolve_alias(sender, packet);
        // The alias of an empty topic may be unknown, or lie in bytes that the capture cut off.
        let is_hidden = |topic: &&[u8]| {
            topic.is_empty() && (packet.alias.is_some() || packet.payload_size.is_none())
        };
        let topic = aliased.as_deref().or(packet.topic.filter(|topic| !is_hidden(topic)));
        let span = connection.activity.next_span(sender, &framed.origin);
        let context = PacketContext::new(sender, framed, span, topic, analysis.needs.findings);
        let evidence = below.evidence(&self.coverage, analysis);
        let mut transition = Transition::default();
        connection.packet(&context, &mut self.reporter.session, &evidence, &mut transition);
        if analysis.needs.findings || packet.kind != PacketType::Publish {
            let session = &self.reporter.session;
            analysis.fleet.packet(
                member,
                (&context, &transition),
                (session, connection),
                &evidence,
            );
        }
        let forwarded_after = analysis.tracer.as_mut().and_then(|tracer| {
            let seen = (&analysis.fleet.deliveries, &evidence);
            let delay = tracer.packet((&context, &transition), &self.reporter.session, seen);
            delay.filter(|_| evidence.has_times())
        });
        analysis.tell_hops(analysis.now);
        let limit = connection.limit_reached.take().or_else(|| analysis.fleet.take_limit_reached());

        let (decoder, broker) = (&mut analysis.payloads, self.reporter.session.server);
        let payload = analysis
            .needs
            .decoded
            .then(|| LazyPayload::new(decoder, broker.ip(), framed, topic))
            .flatten();
        let answers = transition
            .answer
            .filter(|_| below.link.provenance.has_times())
            .map(|it| it.with_shares(sender, framed.origin.time, below.link));
        let sent =
            Sent { sender, framed, topic, payload: payload.as_ref(), answers, forwarded_after };
        if !self.reporter.held.is_empty() {
            self.reporter.tell_findings(Some(&sent), &evidence, analysis.sink);
        }
        self.reporter.open(analysis.sink);
        analysis.sink.event(&self.reporter.session, Event::Packet(&sent));

        let next_tick = self.show(Input::Packet(&context, &transition), below, analysis);
        if next_tick != Time::NEVER {
            self.rests_until = self.rests_until.min(next_tick);
        }
        if let Some((answer, state)) = transition.answer.zip(self.state.as_mut()) {
            state.connection.pardon(&context, answer);
        }
        if let Some(cost) = limit {
            analysis.limits_reached.insert(cost);
            self.limit_reached(cost, below, analysis);
        }
        if !self.reporter.held.is_empty() {
            self.tell_unless_awaiting(below, analysis);
        }
    }

    pub fn diagnosis(
        &mut self,
        sender: Side,
        diagnosis: Diagnosis,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
    ) {
        self.recognise(analysis);
        let is_misread = rules::misleads_receiver(&diagnosis);
        if !self.reporter.held.is_empty() && self.is_open() {
            self.tell_unless_awaiting(below, analysis);
        }
        self.show(Input::Diagnosis(sender, &diagnosis), below, analysis);
        self.run_rules(below, analysis, |_, _, _, cx| {
            rules::report_diagnosis(sender, diagnosis, cx)
        });
        if is_misread {
            self.lose_packets(sender, analysis);
        }
    }
}
