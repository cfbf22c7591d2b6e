//! `--proto` and `--proto-type`: the message types of protobuf payloads.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::ValueHint;
use prost_reflect::{DescriptorPool, MessageDescriptor};

use super::values;
use crate::payload::MessageTypes;

#[derive(clap::Args)]
pub struct Proto {
    /// Name the fields of protobuf by this file
    #[arg(long = "proto", value_name = "FILE.proto", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// Its message type, or 'plant/+/kw=Reading'
    #[arg(long = "proto-type", value_name = "TYPE", requires = "files", value_parser = binding)]
    bindings: Vec<Binding>,
    #[arg(skip)]
    compiled: OnceCell<MessageTypes>,
}

#[derive(Clone)]
struct Binding {
    filter: String,
    name: String,
}

fn binding(text: &str) -> Result<Binding, String> {
    let (filter, name) = text.rsplit_once('=').unwrap_or(("#", text));
    Ok(Binding { filter: values::topic_filter(filter)?, name: name.to_owned() })
}

impl Proto {
    /// The files are compiled once, however often this is called.
    pub fn message_types(&self) -> Result<MessageTypes> {
        if let Some(types) = self.compiled.get() {
            return Ok(types.clone());
        }
        let types = self.bind()?;
        Ok(self.compiled.get_or_init(|| types).clone())
    }

    fn bind(&self) -> Result<MessageTypes> {
        if self.files.is_empty() {
            return Ok(MessageTypes::default());
        }
        let (pool, own) = compile(&self.files)?;
        let names = || own.iter().map(MessageDescriptor::full_name).collect::<Vec<_>>().join(", ");
        let bind = |Binding { filter, name }: &Binding| {
            let found = find(&pool, name).with_context(|| {
                format!("no single message type is named {name}. There are: {}", names())
            })?;
            Ok((filter.clone(), found))
        };
        let by_topic = match (&self.bindings[..], &own[..]) {
            ([], [only]) => vec![("#".to_owned(), only.clone())],
            ([], []) => bail!("--proto names no file with a message type"),
            ([], _) => bail!(
                "say which topics carry which type, with --proto-type 'FILTER=TYPE'. There are: {}",
                names()
            ),
            (bindings, _) => bindings.iter().map(bind).collect::<Result<_>>()?,
        };
        Ok(MessageTypes { pool: Some(pool), by_topic })
    }
}

/// All the types, and the outermost ones of the files themselves.
fn compile(files: &[PathBuf]) -> Result<(DescriptorPool, Vec<MessageDescriptor>)> {
    let locate = |path: &PathBuf| {
        path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
    };
    let files: Vec<_> = files.iter().map(locate).collect::<Result<_>>()?;
    let folders: Vec<&Path> = files.iter().flat_map(|file| file.ancestors().skip(1)).collect();
    // protox's error names the file and the line only in its debug form.
    let located = |error: protox::Error| anyhow!("{error:?}");
    let mut compiler = protox::Compiler::new(folders).map_err(located)?;
    compiler.open_files(&files).map_err(located)?;
    let pool = compiler.descriptor_pool();
    let own = compiler.files().filter(|file| !file.is_import());
    let own = own.filter_map(|file| pool.get_file_by_name(file.name()));
    let types = own.flat_map(|file| file.messages().collect::<Vec<_>>()).collect();
    Ok((pool, types))
}

/// A type by its full name, or by its last part if no other has that.
fn find(pool: &DescriptorPool, name: &str) -> Option<MessageDescriptor> {
    let mut namesakes = pool.all_messages().filter(|it| it.name() == name);
    pool.get_message_by_name(name)
        .or_else(|| namesakes.next().filter(|_| namesakes.next().is_none()))
}
