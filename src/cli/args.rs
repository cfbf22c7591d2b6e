//! The options that commands share. Each means the same on every command.

use std::cell::OnceCell;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{ColorChoice, ValueEnum, ValueHint};
use jiff::tz::TimeZone;
use regex::bytes::Regex;

use super::free_name::free_name;
use super::proto::Proto;
use super::relay::RelayArgs;
use super::unattended::Unattended;
use super::values;
use crate::model::Elapsed;
use crate::mqtt::{PacketType, Secrets, Version};
use crate::output::{Out, RowFormat, Screen};
use crate::payload::{Decoder, MessageTypes};
use crate::pipeline::feed::{LiveOptions, Source, Until};
use crate::pipeline::{Around, ClientId, Host, KeyLog, Moment, Options, Selection};
use crate::rules::{Rule, Severity};
use crate::sink::End;

/// The options of every command that reads a capture and prints.
#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    pub input: Input,
    #[command(flatten)]
    pub filter: Filter,
    #[command(flatten)]
    pub printing: Printing,
}

const LIVE: &str = "Live";

/// Where frames come from, and how they are read.
#[derive(clap::Args)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Captures or logs of bytes, read as one; - for standard input
    #[arg(value_name = "CAPTURE", value_hint = ValueHint::FilePath, required_unless_present = "live", help_heading = None::<&str>)]
    captures: Vec<PathBuf>,
    /// `captures` with their patterns expanded.
    #[arg(skip)]
    expanded: OnceCell<Vec<PathBuf>>,
    /// A further MQTT port, for TLS or a late start
    #[arg(long = "port", value_name = "N", value_delimiter = ',')]
    ports: Vec<u16>,
    /// TLS keys [default: $SSLKEYLOGFILE]
    #[arg(long, value_name = "FILE")]
    keylog: Option<PathBuf>,
    /// The time zone: local, Europe/Berlin or +05:30 [default: UTC]
    #[arg(long, env = "MQTTSCOPE_ZONE", hide_env_values = true, allow_hyphen_values = true, value_parser = values::zone)]
    pub zone: Option<TimeZone>,
    #[command(flatten)]
    pub decoding: Decoding,
    /// Capture live on this interface
    #[arg(short, long, conflicts_with = "captures", group = "live", help_heading = LIVE)]
    pub interface: Option<String>,
    /// A capture filter, as tcpdump takes it
    #[arg(long, value_name = "EXPRESSION", requires = "interface", conflicts_with_all = ["captures", "listen"], help_heading = LIVE)]
    bpf: Option<String>,
    /// Save the frames of -i or --listen
    #[arg(long, value_name = "FILE.pcapng", requires = "live", conflicts_with = "captures", help_heading = LIVE)]
    write: Option<PathBuf>,
    #[arg(skip)]
    free_name: OnceCell<PathBuf>,
    /// Keep the interface out of promiscuous mode
    #[arg(long, requires = "interface", conflicts_with_all = ["captures", "listen"], help_heading = LIVE)]
    no_promiscuous: bool,
    /// Stop after this long, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = LIVE)]
    duration: Option<Elapsed>,
    /// Stop after this many frames
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), help_heading = LIVE)]
    count: Option<u64>,
    #[command(flatten)]
    relay: RelayArgs,
    #[command(flatten)]
    pub unattended: Unattended,
}

/// How packets are read.
#[derive(clap::Args)]
pub struct Decoding {
    /// The version where CONNECT is missing
    #[arg(long, value_name = "VERSION", value_parser = values::version())]
    pub mqtt_version: Option<Version>,
    /// Show passwords, tokens and other credentials
    #[arg(long)]
    show_secrets: bool,
    #[command(flatten)]
    proto: Proto,
}

impl Decoding {
    pub fn message_types(&self) -> anyhow::Result<MessageTypes> {
        self.proto.message_types()
    }

    pub fn decoder(&self) -> anyhow::Result<Decoder> {
        Ok(Decoder::new(self.message_types()?, self.secrets()))
    }

    pub const fn secrets(&self) -> Secrets {
        if self.show_secrets { Secrets::Shown } else { Secrets::Masked }
    }
}

impl Input {
    /// The named files. The shells of Windows leave a pattern such as `ring*.pcap` to the program.
    pub fn captures(&self) -> &[PathBuf] {
        let matches = |name: &PathBuf| {
            let paths = glob::glob(name.to_str().filter(|_| !name.exists())?).ok()?;
            Some(paths.flatten().collect::<Vec<_>>()).filter(|paths| !paths.is_empty())
        };
        let expand = |name: &PathBuf| matches(name).unwrap_or_else(|| vec![name.clone()]);
        self.expanded.get_or_init(|| self.captures.iter().flat_map(expand).collect())
    }

    /// The same options for other files.
    pub fn with_captures(self, captures: Vec<PathBuf>) -> Self {
        Self { captures, expanded: OnceCell::new(), ..self }
    }

    /// The one file of `--write`. It is chosen once, since the run itself then takes the name.
    fn saved_file(&self) -> Option<&PathBuf> {
        let asked = self.write.as_ref().filter(|_| self.unattended.rotation().is_none())?;
        Some(self.free_name.get_or_init(|| free_name(asked)))
    }

    /// Says where the frames go, if that is not where `--write` asked.
    pub fn renaming(&self) -> Option<String> {
        let (asked, saved) = self.write.as_ref().zip(self.saved_file())?;
        (asked != saved).then(|| {
            format!("{} exists, so the frames are saved in {}", asked.display(), saved.display())
        })
    }

    pub fn source(&self) -> Source {
        let write = self.saved_file().or(self.write.as_ref()).cloned();
        let rotation = self.unattended.rotation();
        if let Some(relay) = self.relay.options(write.clone(), rotation.clone()) {
            return Source::Relay(Box::new(relay));
        }
        match &self.interface {
            Some(name) => Source::Interface(LiveOptions {
                name: name.clone(),
                bpf: self.bpf.clone(),
                write,
                rotation,
                gives_up_privileges: true,
                no_promiscuous: self.no_promiscuous,
            }),
            None => Source::Files(self.captures().to_vec()),
        }
    }

    /// The files in which a later command finds the same frames. A pipe leaves none.
    pub fn lasting_files(&self) -> Vec<PathBuf> {
        match self.source() {
            source if !source.may_be_live() => self.captures().to_vec(),
            // The oldest files of a ring may be gone.
            _ => Vec::from_iter(self.saved_file().cloned()),
        }
    }

    pub fn options(&self) -> Options {
        let ambient = || std::env::var_os("SSLKEYLOGFILE").map(|path| KeyLog::Ambient(path.into()));
        Options {
            ports: self.ports.clone(),
            key_log: self.keylog.clone().map(KeyLog::Named).or_else(ambient),
            version: self.decoding.mqtt_version,
            secrets: self.decoding.secrets(),
            until: Until { duration: self.duration, count: self.count, ..Until::default() },
            ..Options::default()
        }
    }
}

/// What to show. Options of one kind add up, and different kinds narrow each other.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Only this session
    #[arg(long = "session", value_name = "N", value_delimiter = ',')]
    sessions: Vec<u64>,
    /// Only this client, or those such as 'pump-*'
    #[arg(long = "client-id", value_name = "ID")]
    client_ids: Vec<ClientId>,
    /// Only this address, address:port or subnet
    #[arg(long = "host", value_name = "ADDRESS", value_delimiter = ',', value_parser = values::host)]
    hosts: Vec<Host>,
    /// All but this address, address:port or subnet
    #[arg(long = "exclude-host", value_name = "ADDRESS", value_delimiter = ',', value_parser = values::host)]
    excluded_hosts: Vec<Host>,
    /// Only sessions that ended so, such as takeover
    #[arg(long = "end", value_name = "VERDICT", value_delimiter = ',', hide_possible_values = true, value_parser = values::end())]
    ends: Vec<End>,
    /// Only this rule's findings, and their sessions
    #[arg(long = "rule", value_name = "RULE", value_delimiter = ',', hide_possible_values = true, value_parser = values::rule())]
    rules: Vec<Rule>,
    /// Only findings this grave, and their sessions
    #[arg(long, value_parser = values::severity())]
    severity: Option<Severity>,
    /// From 14:20, 90s in, or 2025-03-01T12:30
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    since: Option<Moment>,
    /// Up to such a time
    #[arg(long, value_name = "TIME", value_parser = values::moment)]
    until: Option<Moment>,
    /// Only the time around this frame
    #[arg(long, value_name = "FRAME", conflicts_with_all = ["since", "until"], value_parser = clap::value_parser!(u64).range(1..))]
    around: Option<u64>,
    /// How far --around reaches
    #[arg(long, value_name = "TIME", default_value = "30s", requires = "around", value_parser = values::duration)]
    margin: Elapsed,
    /// Only messages on topics such as 'plant/+/kw'
    #[arg(long = "topic", value_name = "FILTER", value_parser = values::topic_filter)]
    topics: Vec<String>,
    /// Only messages that match a regular expression
    #[arg(long = "grep", value_name = "PATTERN", value_parser = Regex::new)]
    patterns: Vec<Regex>,
    /// Only packets of this type, such as PUBLISH
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', ignore_case = true, hide_possible_values = true, value_parser = values::packet_type())]
    types: Vec<PacketType>,
    /// All but this rule's findings
    #[arg(long = "ignore", value_name = "RULE", value_delimiter = ',', hide_possible_values = true, value_parser = values::rule())]
    ignored: Vec<Rule>,
}

impl Filter {
    pub fn selection(self) -> Selection {
        Selection {
            sessions: self.sessions,
            client_ids: self.client_ids,
            hosts: self.hosts,
            excluded_hosts: self.excluded_hosts,
            ends: self.ends,
            rules: self.rules,
            severity: self.severity,
            since: self.since,
            until: self.until,
            around: self.around.map(|frame| Around { frame, margin: self.margin }),
            topics: self.topics,
            patterns: self.patterns,
            types: self.types,
            ignored: self.ignored,
            ..Selection::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Csv,
    /// Only `check` offers it.
    #[value(skip)]
    Junit,
}

/// How to print.
#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Printing {
    /// JSON Lines and CSV list every row
    #[arg(long, value_enum, default_value_t)]
    pub format: Format,
    /// When to use colour
    #[arg(long, value_name = "WHEN", value_enum, default_value_t)]
    color: ColorChoice,
}

impl Printing {
    /// Nothing for text and JUnit.
    pub const fn rows(&self) -> Option<RowFormat> {
        match self.format {
            Format::Text | Format::Junit => None,
            Format::Json => Some(RowFormat::Json),
            Format::Csv => Some(RowFormat::Csv),
        }
    }

    pub fn screen(&self) -> Screen {
        let stdout = io::stdout();
        let colour = match self.color {
            ColorChoice::Auto => {
                anstream::AutoStream::choice(&stdout) != anstream::ColorChoice::Never
            }
            choice => choice == ColorChoice::Always,
        };
        let width = terminal_size::terminal_size_of(&stdout).map(|(width, _)| width.0.into());
        // A serial console tells no size.
        Screen { colour, width: width.or(stdout.is_terminal().then_some(80)) }
    }

    pub fn out(&self) -> Out {
        match io::stdout() {
            // Some terminals must be told to understand colours.
            stdout if stdout.is_terminal() => Out::new(anstream::AutoStream::always(stdout)),
            stdout => Out::new(stdout),
        }
    }
}
