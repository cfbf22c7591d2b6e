//! What `explain` says of a verdict, a reason code or a statement. Rules are in [`rules`].

mod codes;
mod verdicts;

use super::rows::{List, RowFormat, row};
use super::rules;
use super::style::{self, Screen};
use crate::mqtt::{PacketType, Reason, Version};
use crate::rules::unchecked::UNCHECKED;
use crate::rules::{Rule, Statement};
use crate::sink::End;

const VERSIONS: [Version; 2] = [Version::V311, Version::V5];

/// What can be explained.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Rule(Rule),
    Verdict(End),
    Code(u8),
    Statement(Statement),
}

row! {
    /// One meaning of a subject. A code or a statement id has one for each version.
    struct Meaning {
        kind: &'static str,
        name: String,
        version: Option<&'static str>,
        summary: String,
        meaning: String,
        rules: List<&'static str>,
    }
}

impl Subject {
    /// What a name, a number or an id stands for, in any case.
    pub fn named(text: &str) -> Option<Self> {
        let name = text.trim_matches(['[', ']']).to_lowercase().replace([' ', '_'], "-");
        let by_name = Self::names().find(|(known, _)| *known == name).map(|(_, subject)| subject);
        let code = || {
            let hex = u8::from_str_radix(name.trim_start_matches("0x"), 16).ok();
            name.parse().into_iter().chain(hex).find(|&code| reasons(code).next().is_some())
        };
        let statement = || {
            let id = format!("MQTT-{}", name.trim_start_matches("mqtt-"));
            statements().find(|statement| statement.to_string() == id)
        };
        by_name.or_else(|| code().map(Self::Code)).or_else(|| statement().map(Self::Statement))
    }

    /// Every name of a rule, a verdict or a reason code, with hyphens between its words.
    pub fn names() -> impl Iterator<Item = (String, Self)> {
        let rules = Rule::ALL.iter().map(|&rule| (rule.name().to_owned(), Self::Rule(rule)));
        let verdicts = End::ALL.map(|end| (end.name().to_owned(), Self::Verdict(end)));
        let codes = (0..=u8::MAX).rev().flat_map(reasons).map(|reason| {
            (reason.label().to_lowercase().replace(' ', "-"), Self::Code(reason.code))
        });
        rules.chain(verdicts).chain(codes)
    }

    pub fn push(self, out: &mut Vec<u8>, format: Option<RowFormat>, screen: Screen) {
        let meanings = match (self, format) {
            (Self::Rule(rule), Some(format)) => return rules::push_rows(out, &[rule], format),
            (Self::Rule(rule), None) => return rules::push_explanation(out, rule, screen),
            (Self::Verdict(end), _) => vec![of_verdict(end)],
            (Self::Code(code), _) => of_code(code),
            (Self::Statement(statement), _) => of_statement(statement),
        };
        if let Some(format) = format {
            format.push_header::<Meaning>(out);
            return meanings.iter().for_each(|meaning| format.push(out, meaning));
        }
        for (index, Meaning { name, version, summary, meaning, .. }) in meanings.iter().enumerate()
        {
            let version = version.map_or(String::new(), |version| format!(" in MQTT {version}"));
            let title = screen.paint(style::HEADING, &format!("{name}{version}: {summary}"));
            out.extend((index > 0).then_some(b'\n'));
            screen.paragraph(out, "", "  ", &title);
            screen.paragraph(out, "  ", "  ", meaning);
        }
    }
}

/// Every place in which a code has a meaning.
fn reasons(code: u8) -> impl Iterator<Item = Reason> {
    use PacketType::*;
    let in_311 = [Connack, Suback].map(|kind| (Version::V311, kind));
    let in_5 = [Connack, Puback, Pubrec, Pubrel, Pubcomp, Suback, Unsuback, Disconnect, Auth];
    let places = in_311.into_iter().chain(in_5.map(|kind| (Version::V5, kind)));
    places
        .map(move |(version, kind)| Reason { code, kind, version })
        .filter(|it| it.name().is_some())
}

fn statements() -> impl Iterator<Item = Statement> {
    VERSIONS.into_iter().flat_map(|version| {
        let cited = Rule::ALL.iter().flat_map(move |rule| rule.statements(version));
        cited.chain(UNCHECKED.iter().flat_map(move |(_, citation)| citation.statements(version)))
    })
}

fn of_verdict(end: End) -> Meaning {
    let (summary, meaning) = verdicts::words(end);
    Meaning {
        kind: "verdict",
        name: end.name().to_owned(),
        version: None,
        summary: summary.to_owned(),
        meaning: meaning.to_owned(),
        rules: List(Vec::new()),
    }
}

fn of_code(code: u8) -> Vec<Meaning> {
    let mut reasons: Vec<_> = reasons(code).collect();
    reasons.sort_by_key(|it| (it.version.name(), it.label()));
    let alike = reasons.chunk_by(|a, b| (a.version, a.label()) == (b.version, b.label()));
    let meaning = |alike: &[Reason]| {
        let packets: Vec<_> = alike.iter().map(|reason| reason.kind.name()).collect();
        Meaning {
            kind: "code",
            name: format!("0x{code:02x} ({code})"),
            version: Some(alike[0].version.name()),
            summary: alike[0].label().to_owned(),
            meaning: format!("In {}. {}", packets.join(", "), codes::meaning(alike[0])),
            rules: List(Vec::new()),
        }
    };
    alike.map(meaning).collect()
}

fn of_statement(statement: Statement) -> Vec<Meaning> {
    let meaning = |version: Version| {
        let rules = Rule::ALL.iter().filter(|rule| rule.statements(version).contains(&statement));
        let rules: Vec<_> = rules.collect();
        let (summary, meaning) = if rules.is_empty() {
            let mut reasons = UNCHECKED.iter();
            let (why, _) = reasons.find(|it| it.1.statements(version).any(|it| it == statement))?;
            ("among the statements that are not checked".to_owned(), format!("{why}."))
        } else {
            let names: Vec<_> = rules.iter().map(|rule| rule.name()).collect();
            let words =
                rules.iter().map(|it| format!("{}: {}. {}", it.name(), it.summary(), it.meaning()));
            (format!("cited by {}", names.join(", ")), Vec::from_iter(words).join("\n"))
        };
        let (name, version) = (statement.to_string(), Some(version.name()));
        let rules = rules.iter().map(|rule| rule.name()).collect();
        Some(Meaning { kind: "statement", name, version, summary, meaning, rules })
    };
    VERSIONS.into_iter().filter_map(meaning).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_code_with_a_name_has_a_meaning() {
        for reason in (0..=u8::MAX).flat_map(reasons) {
            assert!(codes::meaning(reason).ends_with('.'), "{reason:?}");
        }
    }
}
