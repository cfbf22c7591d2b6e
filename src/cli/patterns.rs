//! `--pattern`: the user's own patterns of topics.

use super::values;

#[derive(clap::Args)]
pub struct OwnPatterns {
    /// Count topics such as 'site/+/+/temp' as one pattern
    #[arg(long = "pattern", value_name = "FILTER", value_parser = values::topic_filter)]
    pub named: Vec<String>,
}
