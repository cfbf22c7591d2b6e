//! Tells a mistyped command from the name of a capture, before anything is read.

use std::path::Path;

use clap::Command;
use clap::error::ErrorKind;

/// The likeness from which a word is taken for a slip, as clap does for options.
const LIKE: f64 = 0.7;

/// The error for a first argument that names no file and is nearly a command, or for a command that comes late.
pub fn command(cli: &mut Command, arguments: &[String]) -> Option<clap::Error> {
    let is_word = |text: &&String| {
        text.starts_with(char::is_alphabetic)
            && text.chars().all(char::is_alphabetic)
            && !Path::new(text).exists()
    };
    let first = arguments
        .first()
        .filter(|first| *first != "help" && cli.find_subcommand(first).is_none())?;
    let message = if is_word(&first) {
        let names = cli.get_subcommands().map(Command::get_name);
        let name = nearest(&first.to_lowercase(), names)?;
        format!(
            "'{first}' is neither a command nor a file\n\n  tip: a similar command exists: '{name}'"
        )
    } else {
        // After an option, the word may be that option's value.
        let places =
            arguments.windows(2).filter(|pair| pair[0] == "-" || !pair[0].starts_with('-'));
        let mut words = places.map(|pair| &pair[1]).filter(is_word);
        let name = words.find(|word| cli.find_subcommand(word).is_some())?;
        format!("the command must come first\n\n  tip: mqttscope {name} CAPTURE...")
    };
    Some(cli.error(ErrorKind::InvalidSubcommand, message))
}

/// The one of `names` that `word` is probably a slip for.
pub fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let likenesses = names.map(|name| (strsim::jaro_winkler(word, name), name));
    likenesses.filter(|it| it.0 > LIKE).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}
