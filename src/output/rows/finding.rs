//! A finding's row.

use std::net::SocketAddr;

use serde::{Serialize, Serializer};

use super::field::row;
use super::value::{Json, List};
use crate::model::{Side, Time};
use crate::mqtt::hex;
use crate::rules::{Fact, Finding, Statement};
use crate::sink::Session;

row! {
    /// A row of `check`: where the finding is, and what it says.
    pub struct CheckRow<'a> {
        session: u64,
        client_id: Option<&'a [u8]>,
        frame: u64,
        time: Time,
        sender: Option<&'static str>,
        finding: FindingRow<'a>,
        client: SocketAddr,
        server: SocketAddr,
    }

    /// What a finding says, in `check`, `timeline` and `decode`.
    pub struct FindingRow<'a> {
        pub rule: &'static str,
        pub severity: &'static str,
        pub message: &'a [u8],
        pub details: String,
        pub spec: List<String>,
        pub sections: List<&'static str>,
        /// In hex.
        pub fix: Option<String>,
        pub count: u64,
        pub facts: Json<Facts<'a>>,
        pub inferred: bool,
        pub explained_by: Option<&'static str>,
        pub advice: &'a [u8],
    }
}

impl<'a> CheckRow<'a> {
    pub fn new(session: &'a Session, finding: &'a Finding) -> Self {
        Self {
            session: session.number,
            client_id: session.client_id.as_deref(),
            frame: finding.frame,
            time: finding.time,
            sender: finding.sender.map(Side::name),
            finding: FindingRow::new(finding),
            client: session.client,
            server: session.server,
        }
    }
}

impl<'a> FindingRow<'a> {
    pub fn new(finding: &'a Finding) -> Self {
        let numbered = finding.spec.iter().filter(|statement| statement.section().is_none());
        Self {
            rule: finding.rule().name(),
            severity: finding.severity.name(),
            message: finding.message.as_bytes(),
            details: finding.details.join(" "),
            spec: numbered.map(Statement::to_string).collect(),
            sections: finding.spec.iter().filter_map(|statement| statement.section()).collect(),
            fix: finding.fix().map(hex),
            count: finding.count,
            facts: Json(Facts(&finding.facts)),
            inferred: finding.inferred,
            explained_by: finding.explained_by,
            advice: finding.advice().as_bytes(),
        }
    }
}

pub struct Facts<'a>(&'a [(&'static str, Fact)]);

impl Serialize for Facts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, fact)| (name, fact)))
    }
}
