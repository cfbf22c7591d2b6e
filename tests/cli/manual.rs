//! The manual tells the truth: its commands run, print what it shows, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use regex::Regex;

use crate::support::*;

/// The pages that a newcomer types from.
const GUIDES: [&str; 2] = ["README.md", "docs/guides/*.md"];
const OTHER_PAGES: [&str; 4] =
    ["CHANGELOG.md", "docs/*.md", "[cf]*/README.md", "tests/*/README.md"];

fn pages(patterns: &[&str]) -> Vec<(PathBuf, String)> {
    let paths = patterns.iter().flat_map(|pattern| glob::glob(pattern).unwrap().flatten());
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The first group of each match.
fn all<'a>(pattern: &str, text: &'a str) -> Vec<&'a str> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|it| it.get(1).unwrap().as_str()).collect()
}

fn blocks<'a>(language: &str, page: &'a str) -> Vec<&'a str> {
    all(&format!("(?s)```{language}\n(.*?)```"), page)
}

/// Runs a line of shell in an empty folder that has the samples. Standard error is in `stdout` too.
fn shell(line: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let samples = Path::new("captures").canonicalize().unwrap();
    std::os::unix::fs::symlink(samples, folder.path().join("captures")).unwrap();
    let path = format!("{}:/usr/bin:/bin", Path::new(BINARY).parent().unwrap().display());
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("exec 2>&1; {line}")]).env_clear().env("PATH", path);
    let outcome = Outcome::of(command.current_dir(&folder).stdin(Stdio::null()));
    assert!(matches!(outcome.status, Some(0 | 1)), "`{line}` fails:\n{}", outcome.stdout);
    outcome
}

/// In a `console` block, `$` begins a command, and a line of `...` stands for any lines of its output.
#[test]
fn each_example_prints_what_is_shown() {
    let mut count = 0;
    for (path, page) in pages(&[&GUIDES[..], &OTHER_PAGES].concat()) {
        for example in blocks("console", &page).iter().flat_map(|it| it[2..].split("\n$ ")) {
            let (line, shown) = example.split_once('\n').unwrap();
            let pattern = |line| match line {
                "..." => "(?:.*\n)*".to_owned(),
                line => regex::escape(line) + "\n",
            };
            let expected =
                Regex::new(&format!("^{}$", String::from_iter(shown.lines().map(pattern))));
            let printed = shell(line).stdout;
            assert!(expected.unwrap().is_match(&printed), "{path:?}: `{line}` prints\n{printed}");
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn each_command_of_the_guides_runs() {
    let mut count = 0;
    for (_, page) in pages(&GUIDES) {
        for line in blocks("sh", &page).iter().flat_map(|it| all("(?m)^(mqttscope [^#\n]*)", it)) {
            // Without a sample it needs a network, so only its options are tried.
            shell(&if line.contains("captures/") { line.into() } else { format!("{line} --help") });
            count += 1;
        }
    }
    assert!(count > 5);
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let slug = |heading: &str| {
        let is_kept = |letter: &char| letter.is_alphanumeric() || "-_ ".contains(*letter);
        heading.to_lowercase().chars().filter(is_kept).collect::<String>().replace(' ', "-")
    };
    for (path, page) in pages(&[&GUIDES[..], &OTHER_PAGES].concat()) {
        for link in all(r"\]\(([^):]+)\)", &page) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                all("(?m)^#+ (.*)", &text).into_iter().any(|heading| slug(heading) == anchor)
            };
            assert!(target.exists() && (anchor.is_empty() || has_heading()), "{path:?}: {link}");
        }
    }
}
