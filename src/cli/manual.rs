//! `completions` and `man`: the command line, described for shells and for people.

use std::io::{self, Write};

use anyhow::Result;
use clap::Command;
use clap_complete::Shell;
use clap_mangen::Man;

use super::Status;
use super::run::printed;

const EXAMPLES: &str = "\
Examples:
  mqttscope completions bash > ~/.local/share/bash-completion/completions/mqttscope
  mqttscope completions fish > ~/.config/fish/completions/mqttscope.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct CompletionArgs {
    shell: Shell,
}

pub fn completions(args: &CompletionArgs, mut command: Command) -> Result<Status> {
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(args.shell, &mut command, name, &mut script);
    printed(io::stdout().write_all(&script)).map(|()| Status::Done)
}

pub fn page(command: Command) -> Result<Status> {
    printed(write_page(command.disable_help_subcommand(true), &mut io::stdout().lock()))
        .map(|()| Status::Done)
}

/// One page for all commands, each with the options that the default command lacks.
fn write_page(mut command: Command, out: &mut dyn Write) -> io::Result<()> {
    command.build();
    let main = Man::new(command.clone());
    main.render_title(out)?;
    main.render_name_section(out)?;
    main.render_synopsis_section(out)?;
    main.render_options_section(out)?;
    for subcommand in command.get_subcommands() {
        let about = subcommand.get_about().map(ToString::to_string).unwrap_or_default();
        writeln!(out, ".SH \"MQTTSCOPE {}\"\n{about}.", subcommand.get_name().to_uppercase())?;
        let is_shared = |id: &clap::Id| {
            command.get_arguments().any(|shared| shared.get_id() == id && !shared.is_positional())
                || id == "captures"
        };
        let own = subcommand.clone().mut_args(|arg| {
            if is_shared(arg.get_id()) && arg.get_id() != "hex" { arg.hide(true) } else { arg }
        });
        let mut options = Vec::new();
        Man::new(own).render_options_section(&mut options)?;
        String::from_utf8_lossy(&options)
            .lines()
            .filter(|line| !line.starts_with(".SH"))
            .try_for_each(|line| writeln!(out, "{line}"))?;
    }
    main.render_extra_section(out)
}
