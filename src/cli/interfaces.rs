//! `interfaces`: what can be captured on.

use anyhow::Result;

use super::Status;
use super::args::Printing;
use super::run::printed;
use crate::capture;
use crate::output::escape;
use crate::output::rows::{List, row};

row! {
    struct InterfaceRow {
        name: String,
        addresses: List<String>,
        description: Option<String>,
    }
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let (mut out, format) = (args.printing.out(), args.printing.rows());
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header([
        "name",
        "addresses",
        "description",
    ]);
    format.into_iter().for_each(|format| format.push_header::<InterfaceRow>(&mut out));
    for interface in capture::interfaces()? {
        let row = InterfaceRow {
            name: interface.name,
            addresses: interface.addresses.iter().map(ToString::to_string).collect(),
            description: interface.description,
        };
        match format {
            Some(format) => format.push(&mut out, &row),
            None => {
                let shown = |text: &str| escape::visible(text.as_bytes()).into_owned();
                table.add_row([
                    shown(&row.name),
                    row.addresses.0.join("\n"),
                    shown(row.description.as_deref().unwrap_or("")),
                ]);
            }
        }
    }
    if format.is_none() {
        out.push(table.trim_fmt() + "\n");
    }
    printed(out.flush()).map(|()| Status::Done)
}
