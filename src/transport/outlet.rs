//! Passes what the layers find to the [`Receiver`], and holds it back until the connection is recognised.

use std::ops::Range;

use super::context::Context;
use super::held::Event;
use super::port::Port;
use super::receiver::{Detection, Receiver};
use crate::limits::transport::EARLY_NOTICES;
use crate::model::{
    EncryptedRecord, LayerPart, Notice, NoticeKind, Origin, Overhead, Place, Side, Tls, Wrapping,
};

/// What is known about a connection as a whole.
pub struct Status {
    port: Port,
    detection: Detection,
    wrapping: Wrapping,
    early_overhead: Vec<(Side, Overhead, u32)>,
    early_notices: Vec<Notice>,
}

impl Status {
    pub fn new(port: Port) -> Self {
        Self {
            port,
            detection: Detection::Undecided,
            wrapping: Wrapping::default(),
            early_overhead: Vec::new(),
            early_notices: Vec::new(),
        }
    }

    pub fn detection(&self) -> Detection {
        self.detection
    }
}

/// Everything that a layer needs beside its own state, for the length of one call.
pub struct Outlet<'a> {
    pub context: &'a mut Context,
    status: &'a mut Status,
    receiver: &'a mut dyn Receiver,
}

impl<'a> Outlet<'a> {
    pub fn new(
        context: &'a mut Context,
        status: &'a mut Status,
        receiver: &'a mut dyn Receiver,
    ) -> Self {
        Self { context, status, receiver }
    }

    pub fn detection(&self) -> Detection {
        self.status.detection
    }

    /// What the broker's port promises.
    pub fn port(&self) -> Port {
        self.status.port
    }

    /// The connection is a tunnel to another port.
    pub fn redirect(&mut self, port: Port) {
        self.status.port = port;
    }

    pub fn wrapping(&self) -> &Wrapping {
        &self.status.wrapping
    }

    pub fn is_recognised(&self) -> bool {
        self.status.detection == Detection::Mqtt
    }

    /// The connection carries MQTT.
    pub fn recognise(&mut self) {
        if matches!(self.status.detection, Detection::Undecided | Detection::Unproven) {
            self.receiver.recognised();
            self.open(Detection::Mqtt);
        }
    }

    /// The port says that the connection carries MQTT, and nothing says otherwise.
    pub fn presume(&mut self) {
        if self.status.detection == Detection::Undecided {
            self.open(Detection::Unproven);
        }
    }

    /// The connection carries something else, unless it has been recognised already.
    pub fn reject(&mut self) {
        if !self.is_recognised() {
            self.status.detection = Detection::Foreign;
        }
    }

    fn open(&mut self, detection: Detection) {
        self.status.detection = detection;
        if self.status.wrapping != Wrapping::default() {
            self.receiver.wrapping(&self.status.wrapping);
        }
        for (side, kind, bytes) in std::mem::take(&mut self.status.early_overhead) {
            self.receiver.overhead(side, kind, bytes);
        }
        for notice in std::mem::take(&mut self.status.early_notices) {
            self.receiver.notice(notice);
        }
    }

    fn is_open(&self) -> bool {
        matches!(self.status.detection, Detection::Mqtt | Detection::Unproven)
    }

    /// Hands on part of the MQTT stream.
    pub fn mqtt(&mut self, side: Side, event: Event<'_>) {
        match event {
            _ if !self.is_open() => {}
            Event::Data(chunk) => self.receiver.data(side, chunk),
            Event::Gap(gap) => self.receiver.gap(side, gap),
        }
    }

    pub fn encrypted(&mut self, side: Side, record: EncryptedRecord) {
        if self.is_open() {
            self.receiver.encrypted(side, record);
        }
    }

    #[inline]
    pub fn layer(&mut self, side: Side, part: LayerPart<'_>) {
        if self.context.is_tapped {
            self.receiver.layer(side, part);
        }
    }

    /// Says that a layer has used up `len` bytes, and where among them the secrets are.
    #[inline]
    pub fn used(&mut self, side: Side, place: Option<Place>, len: usize, secrets: &[Range<usize>]) {
        self.layer(side, LayerPart::Bytes { place, len, secrets });
    }

    pub fn describe_tls(&mut self, change: impl FnOnce(&mut Tls)) {
        self.describe(|wrapping| change(wrapping.tls.get_or_insert_default()));
    }

    pub fn describe(&mut self, change: impl FnOnce(&mut Wrapping)) {
        change(&mut self.status.wrapping);
        if self.is_open() {
            self.receiver.wrapping(&self.status.wrapping);
        }
    }

    pub fn overhead(&mut self, side: Side, kind: Overhead, bytes: usize) {
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        if bytes == 0 {
            return;
        }
        if self.is_open() {
            return self.receiver.overhead(side, kind, bytes);
        }
        let early = &mut self.status.early_overhead;
        match early.iter_mut().find(|entry| (entry.0, entry.1) == (side, kind)) {
            Some((_, _, total)) => *total = total.saturating_add(bytes),
            None => early.push((side, kind, bytes)),
        }
    }

    pub fn notice(
        &mut self,
        kind: NoticeKind,
        sender: Side,
        origin: Origin,
        text: impl Into<String>,
    ) {
        self.report(Notice { kind, sender, origin, alert: None, text: text.into() });
    }

    pub fn report(&mut self, notice: Notice) {
        if self.is_open() {
            self.receiver.notice(notice);
        } else if self.status.early_notices.len() < EARLY_NOTICES {
            self.status.early_notices.push(notice);
        }
    }
}
