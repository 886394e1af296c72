//! `throng schema`

use crate::console;
use crate::error::CommandError;

/// Print the JSON Schema of scenario files, for an editor
#[derive(clap::Args)]
#[command(after_help = "Example: throng schema > throng.schema.json")]
pub struct Schema {}

impl Schema {
    pub fn execute(self) -> Result<(), CommandError> {
        console::print(
            format!("{:#}\n", throng_scenario::json_schema(&Default::default())).as_bytes(),
        )
    }
}
