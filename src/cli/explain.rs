//! `explain`: what a finding, a verdict, a code or a statement means.

use std::ffi::OsStr;

use anyhow::Result;
use clap::builder::{PossibleValue, StringValueParser, TypedValueParser};
use clap::{Arg, Command};

use super::args::Printing;
use super::run::printed;
use super::{Status, mistyped};
use crate::output::explain::Subject;
use crate::output::rules;
use crate::rules::Rule;
use crate::sink::End;

const EXAMPLES: &str = "\
Examples:
  mqttscope explain
  mqttscope explain missing-packet-id
  mqttscope explain keep-alive-timeout
  mqttscope explain 0x87
  mqttscope explain MQTT-3.1.2-24";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A rule, a verdict of `sessions`, a reason code or a statement id [default: list the rules]
    #[arg(hide_possible_values = true, value_parser = SubjectParser)]
    subject: Option<Subject>,
    #[command(flatten)]
    printing: Printing,
}

/// Reads any subject, and offers the rules and verdicts for completion.
#[derive(Clone)]
struct SubjectParser;

impl TypedValueParser for SubjectParser {
    type Value = Subject;

    fn parse_ref(
        &self,
        cli: &Command,
        arg: Option<&Arg>,
        text: &OsStr,
    ) -> Result<Subject, clap::Error> {
        StringValueParser::new().try_map(subject).parse_ref(cli, arg, text)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        let names = Rule::ALL.iter().map(|rule| rule.name()).chain(End::ALL.map(End::name));
        Some(Box::new(names.map(PossibleValue::new)))
    }
}

fn subject(text: String) -> Result<Subject, String> {
    Subject::named(&text).ok_or_else(|| {
        let names: Vec<_> = Subject::names().map(|(name, _)| name).collect();
        let nearest = mistyped::nearest(&text, names.iter().map(String::as_str));
        let tip = nearest.map(|name| format!("\n\n  tip: a similar value exists: '{name}'"));
        format!("\n  no rule, verdict, reason code or statement id{}", tip.unwrap_or_default())
    })
}

pub fn run(args: Args) -> Result<Status> {
    let (mut out, screen) = (args.printing.out(), args.printing.screen());
    match (args.subject, args.printing.rows()) {
        (Some(subject), format) => subject.push(&mut out.buffer, format, screen),
        (None, Some(format)) => rules::push_rows(&mut out.buffer, Rule::ALL, format),
        (None, None) => rules::push_index(&mut out.buffer, screen),
    }
    printed(out.flush()).map(|()| Status::Done)
}
