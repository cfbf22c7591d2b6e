//! `check --format junit`: a test case for each rule.

use askama::Template;

use crate::output::escape::visible;
use crate::output::problem;
use crate::output::style::Screen;
use crate::pipeline::Selection;
use crate::report::{Problems, Ranked};
use crate::rules::{Rule, Severity};

/// What decides the exit status, which the test cases agree with.
pub struct Gate<'a> {
    pub fail_on: Severity,
    pub selection: &'a Selection,
    /// Why the capture could not be checked to its end.
    pub error: Option<String>,
}

#[derive(Template)]
#[template(
    ext = "xml",
    source = r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="mqttscope" {{ totals()|safe }}>
  <testsuite name="mqttscope check" {{ totals()|safe }} skipped="{{ skipped() }}">
{%- if let Some(error) = error %}
    <testcase classname="mqttscope" name="capture"><error message="{{ error }}"/></testcase>
{%- endif %}
{%- for case in cases %}
    <testcase classname="mqttscope" name="{{ case.rule.name() }}">
  {%- match case.outcome %}
    {%- when Outcome::Passed %}
    {%- when Outcome::Skipped(why) %}<skipped message="{{ why }}"/>
    {%- when Outcome::Tolerated { text } %}<system-out>{{ text }}</system-out>
    {%- when Outcome::Failed { severity, message, text } -%}
      <failure type="{{ severity.name() }}" message="{{ message }}">{{ text }}</failure>
  {%- endmatch -%}
    </testcase>
{%- endfor %}
  </testsuite>
</testsuites>

"#
)]
pub struct Junit {
    cases: Vec<Case>,
    error: Option<String>,
}

struct Case {
    rule: Rule,
    outcome: Outcome,
}

/// Its texts have been made [`visible`], which leaves no character that XML forbids.
enum Outcome {
    Passed,
    Skipped(&'static str),
    /// It has findings, and none is grave enough to fail.
    Tolerated {
        text: String,
    },
    Failed {
        severity: Severity,
        message: String,
        text: String,
    },
}

impl Junit {
    pub fn new(problems: &Problems, gate: &Gate<'_>) -> Self {
        let case = |&rule| Case { rule, outcome: outcome(rule, problems, gate) };
        let error = gate.error.as_ref().map(|it| visible(it.as_bytes()).into_owned());
        Self { cases: Rule::ALL.iter().map(case).collect(), error }
    }

    fn totals(&self) -> String {
        let failures = self.cases.iter().filter(|it| matches!(it.outcome, Outcome::Failed { .. }));
        let (failures, errors) = (failures.count(), usize::from(self.error.is_some()));
        format!(r#"tests="{}" failures="{failures}" errors="{errors}""#, self.cases.len() + errors)
    }

    fn skipped(&self) -> usize {
        self.cases.iter().filter(|it| matches!(it.outcome, Outcome::Skipped(_))).count()
    }
}

fn outcome(rule: Rule, problems: &Problems, gate: &Gate<'_>) -> Outcome {
    let mut folds: Vec<_> =
        problems.folds().iter().filter(|it| it.example.rule() == rule).collect();
    folds.sort_by_key(|it| std::cmp::Reverse(it.example.severity));
    let Some(worst) = folds.first().map(|it| &it.example) else {
        return match gate.error {
            _ if !gate.selection.allows_rule(rule) => Outcome::Skipped("the filters leave it out"),
            Some(_) => Outcome::Skipped("the capture could not be checked"),
            None => Outcome::Passed,
        };
    };
    let mut text = Vec::new();
    for fold in folds {
        let alone = Ranked { fold, effects: Vec::new(), clue: None };
        problem::push(&mut text, &alone, Screen { colour: false, width: None });
    }
    let text = String::from_utf8_lossy(text.trim_ascii_end());
    let text = Vec::from_iter(text.split('\n').map(|line| visible(line.as_bytes()))).join("\n");
    match worst.severity {
        severity if severity < gate.fail_on => Outcome::Tolerated { text },
        severity => Outcome::Failed {
            severity,
            message: visible(worst.message.as_bytes()).into_owned(),
            text,
        },
    }
}
