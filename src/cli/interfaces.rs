//! `interfaces`: what can be captured on.

use anyhow::Result;

use super::Status;
use super::args::Printing;
use super::run::printed;
use crate::capture;
use crate::output::{Cell, escape};

const COLUMNS: [&str; 3] = ["name", "addresses", "description"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    printing: Printing,
}

pub fn run(args: Args) -> Result<Status> {
    let (mut out, format) = (args.printing.out(), args.printing.rows());
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(COLUMNS);
    format.into_iter().for_each(|format| format.header(&mut out.buffer, COLUMNS));
    for interface in capture::interfaces()? {
        let addresses: Vec<_> = interface.addresses.iter().map(ToString::to_string).collect();
        let listed: Vec<_> = addresses.iter().map(Cell::from).collect();
        let cells =
            [(&interface.name).into(), Cell::List(&listed), interface.description.as_ref().into()];
        match format {
            Some(format) => format.row(&mut out.buffer, COLUMNS.into_iter().zip(cells)),
            None => {
                let shown = |text: &str| escape::visible(text.as_bytes()).into_owned();
                table.add_row([
                    shown(&interface.name),
                    addresses.join("\n"),
                    shown(interface.description.as_deref().unwrap_or("")),
                ]);
            }
        }
    }
    if format.is_none() {
        out.push(table.trim_fmt() + "\n");
    }
    printed(out.flush()).map(|()| Status::Done)
}
