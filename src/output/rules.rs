//! The catalogue of rules, for a terminal and as the page in the docs.

use super::rows::{List, RowFormat, row};
use super::style::{self, Screen};
use crate::mqtt::Version;
use crate::rules::{Rule, Statement};

const CITED_VERSIONS: [Version; 2] = [Version::V311, Version::V5];

fn list(statements: &[Statement]) -> String {
    statements.iter().map(Statement::to_string).collect::<Vec<_>>().join(", ")
}

/// The statements of each version that has any.
fn citations(rule: Rule) -> impl Iterator<Item = String> {
    let cited = CITED_VERSIONS.into_iter().map(move |version| (version, rule.statements(version)));
    cited
        .filter(|(_, all)| !all.is_empty())
        .map(|(version, all)| format!("MQTT {}: {}", version.name(), list(&all)))
}

fn families() -> impl Iterator<Item = &'static [Rule]> {
    Rule::ALL.chunk_by(|one, next| one.family() == next.family())
}

/// Every rule, a line each.
pub fn push_index(out: &mut Vec<u8>, screen: Screen) {
    let width = Rule::ALL.iter().map(|rule| rule.name().len()).max().unwrap_or(0);
    for family in families() {
        screen.paragraph(out, "", "", &screen.paint(style::HEADING, family[0].family().title()));
        for rule in family {
            let name = screen
                .paint(style::of_severity(rule.severity()), &format!("{:width$}", rule.name()));
            screen.paragraph(out, &format!("  {name}  "), &" ".repeat(width + 4), rule.summary());
        }
        out.push(b'\n');
    }
    screen.paragraph(out, "", "", "For one of them: mqttscope explain RULE\nIt also takes a verdict, a reason code or a statement id.");
}

/// What a rule means, and how it is fixed.
pub fn push_explanation(out: &mut Vec<u8>, rule: Rule, screen: Screen) {
    let title = screen.paint(
        style::of_severity(rule.severity()),
        &format!("{}[{}]", rule.severity().name(), rule.name()),
    );
    screen.paragraph(
        out,
        "",
        "  ",
        &format!("{title}: {}", screen.paint(style::HEADING, rule.summary())),
    );
    let fix = format!("{} {}", screen.paint(style::HEADING, "Fix:"), rule.remedy());
    out.push(b'\n');
    screen.paragraph(out, "", "", rule.meaning());
    for threshold in rule.thresholds() {
        screen.paragraph(out, "  - ", "    ", &threshold);
    }
    for text in std::iter::once(fix).chain(citations(rule)) {
        out.push(b'\n');
        screen.paragraph(out, "", "", &text);
    }
}

row! {
    struct RuleRow {
        rule: &'static str,
        severity: &'static str,
        summary: &'static [u8],
        meaning: &'static [u8],
        fix: &'static [u8],
        spec_311: List<String>,
        spec_5: List<String>,
        thresholds: List<String>,
    }
}

pub fn push_rows(out: &mut Vec<u8>, rules: &[Rule], format: RowFormat) {
    format.push_header::<RuleRow>(out);
    for &rule in rules {
        let [spec_311, spec_5] = CITED_VERSIONS.map(|version| {
            let statements = rule.statements(version);
            statements
                .iter()
                .filter(|it| it.section().is_none())
                .map(Statement::to_string)
                .collect()
        });
        let row = RuleRow {
            rule: rule.name(),
            severity: rule.severity().name(),
            summary: rule.summary().as_bytes(),
            meaning: rule.meaning().as_bytes(),
            fix: rule.remedy().as_bytes(),
            spec_311,
            spec_5,
            thresholds: List(rule.thresholds()),
        };
        format.push(out, &row);
    }
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    const INTRODUCTION: &str = "# Rules

`mqttscope explain RULE` prints the same. This page is made from `src/rules`: `UPDATE_DOCS=1 cargo test rules_page` rewrites it.

The severity is the most that a rule can be: a finding is a warning where an innocent explanation survives.
Statements are those of the OASIS standards MQTT 3.1.1 and 5.0. MQTT 3.1 numbers none.
Rules about absent packets are silent where [the capture cannot prove them](diagnostics.md#what-a-capture-proves).
";

    fn bullets(lines: impl IntoIterator<Item = String>) -> impl Iterator<Item = String> {
        let bullet = |(index, line)| format!("{}- {line}\n", if index == 0 { "\n" } else { "" });
        lines.into_iter().enumerate().map(bullet)
    }

    fn page() -> Result<String, std::fmt::Error> {
        let mut page = INTRODUCTION.to_owned();
        for family in families() {
            writeln!(page, "\n## {}", family[0].family().title())?;
            for rule in family {
                writeln!(page, "\n### `{}` ({})\n", rule.name(), rule.severity().name())?;
                writeln!(page, "{}. {}", rule.summary(), rule.meaning())?;
                page.extend(bullets(rule.thresholds()));
                writeln!(page, "\n**Fix:** {}", rule.remedy())?;
                page.extend(bullets(citations(*rule)));
            }
        }
        writeln!(page, "\n## Statements that are not checked")?;
        for (why, citation) in crate::rules::unchecked::UNCHECKED {
            let [old, new] = CITED_VERSIONS.map(|it| citation.statements(it).collect::<Vec<_>>());
            writeln!(page, "\n{why}:\n\n- MQTT 3.1.1: {}\n- MQTT 5.0: {}", list(&old), list(&new))?;
        }
        Ok(page)
    }

    #[test]
    fn rules_page_is_fresh() {
        let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md"), page().unwrap());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(path, &page).unwrap();
        }
        assert!(
            std::fs::read_to_string(path).unwrap() == page,
            "run `UPDATE_DOCS=1 cargo test rules_page`"
        );
    }
}
