//! The way of TLS records that no key opens, which take the place of packets.

use super::{Analyzer, boxed};
use crate::connection::Inference;
use crate::model::{EncryptedRecord, Side, Time};
use crate::pipeline::analysis::{Analysis, Below};
use crate::pipeline::reporter::Early;
use crate::rules::Input;
use crate::sink::{Event, Likely};

impl Analyzer {
    pub fn encrypted(
        &mut self,
        sender: Side,
        record: EncryptedRecord,
        below: Below<'_>,
        analysis: &mut Analysis<'_>,
    ) {
        let inference =
            self.state.get_or_insert_with(boxed).connection.inference.get_or_insert_default();
        inference.push(sender, record, &self.reporter.session, below.link);
        self.tell_records(below, analysis);
    }

    /// Tells the records that were waiting for what follows them.
    pub(super) fn settle_records(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) {
        if let Some(inference) = self.inference() {
            inference.settle(below.link);
            self.tell_records(below, analysis);
        }
    }

    fn tell_records(&mut self, below: Below<'_>, analysis: &mut Analysis<'_>) {
        while let Some(inference) =
            self.state.as_mut().and_then(|it| it.connection.inference.as_mut())
            && let Some(mut record) = inference.next(&mut self.reporter.session)
        {
            self.tell_tcp_events(record.origin.frame, analysis);
            let (sender, time) = (record.sender, record.origin.time);
            record.answers = record.answers.map(|it| it.with_shares(sender, time, below.link));
            match record.likely {
                // The key log may still open the data, which would give the session its client id.
                Likely::Handshake | Likely::Ticket if !self.is_open() => {
                    self.reporter.tell(Early::Record(Box::new(record)), analysis.sink);
                    continue;
                }
                Likely::Connect => analysis.fleet.arrivals.connect(self.session(), &record),
                Likely::Unknown => self.coverage.lose(record.sender),
                _ => {}
            }
            self.reporter.open(analysis.sink);
            analysis.sink.event(self.session(), Event::Record(&record));
            self.show(Input::Record(&record), below, analysis);
            self.tell_unless_awaiting(below, analysis);
        }
        if self.record_deadline().is_none() {
            self.tell_tcp_events(u64::MAX, analysis);
        }
    }

    /// TLS has become readable. The packets in the records before that stay unknown.
    #[cold]
    pub(super) fn stop_inferring(&mut self, analysis: &mut Analysis<'_>) {
        let Some(inference) = self.state.as_mut().and_then(|it| it.connection.inference.take())
        else {
            return;
        };
        for side in Side::BOTH.into_iter().filter(|&side| inference.latest[side].is_some()) {
            self.lose_packets(side, analysis);
        }
    }

    /// Tells those that waited behind records, up to a frame.
    fn tell_tcp_events(&mut self, until: u64, analysis: &mut Analysis<'_>) {
        while let Some(inference) = self.inference()
            && let Some((sender, at, event)) =
                inference.tcp_events.pop_front_if(|it| it.1.frame <= until)
        {
            self.reporter.tell(Early::Tcp(sender, at, Box::new(event)), analysis.sink);
        }
    }

    pub(super) fn inference(&mut self) -> Option<&mut Inference> {
        self.state.as_mut()?.connection.inference.as_deref_mut()
    }

    pub(super) fn record_deadline(&self) -> Option<Time> {
        self.connection()?.inference.as_ref()?.deadline()
    }
}
