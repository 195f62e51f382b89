use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use gbrnn::Parser;

use super::output::note;
use super::{Result, files};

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
        drop(files::create(&self.out, &self.treebanks)?);
        let parser = Parser::train(&self.treebanks)?;
        let mut file = files::create(&self.out, &self.treebanks)?;
        file.write_all(parser.custom_bytes().unwrap_or_default())?;
        file.commit()?;
        note(format!("wrote {}", self.out.display()));
        Ok(())
    }
}
