//! `--pattern`: the user's own patterns of topics.

use super::values;

#[derive(clap::Args)]
pub struct OwnPatterns {
    /// Count the topics that match this MQTT filter as one pattern, such as 'site/+/+/temp'
    #[arg(long = "pattern", value_name = "FILTER", value_parser = values::topic_filter)]
    pub named: Vec<String>,
}
