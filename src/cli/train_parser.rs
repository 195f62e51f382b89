use std::path::PathBuf;

use clap::Args;
use gbrnn::Parser;
use gbrnn::output::{self, Destination, FileKind, RunKind};

use super::Result;
use super::output::note;

/// Trains a parser on treebanks, for example of another language
#[derive(Args)]
#[command(after_help = "Example:\n  gbrnn train-parser french.mrg --out french.parser")]
pub struct TrainParser {
    /// Files of Penn-style trees with part-of-speech tags
    #[arg(required = true, value_name = "TREEBANK")]
    treebanks: Vec<PathBuf>,
    /// Where to write the parser
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl TrainParser {
    pub fn run(self) -> Result {
        output::check(&self.out, FileKind::Parser, &self.treebanks)?;
        let _lock = Destination::named(&self.out, RunKind::Train)?;
        Parser::train(&self.treebanks)?.save(&self.out)?;
        note(format!("wrote {}", self.out.display()));
        Ok(())
    }
}
