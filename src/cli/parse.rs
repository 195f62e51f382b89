use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use clap::Args;
use gbrnn::Parser;
use rayon::prelude::*;

use super::options::ReadFlags;
use super::output::{self, harmless};
use super::stream::{self, Input};
use super::{Failure, Result, files};

/// Prints each text's tree in the `trees` format, with its labels
#[derive(Args)]
#[command(after_help = "Example:\n  echo \"[[Android]] beats [[iOS]]\" | gbrnn parse")]
pub struct Parse {
    /// The texts to parse, or - for stdin
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Takes the tokens between ASCII spaces as they are
    #[arg(long)]
    pretokenized: bool,
    /// english, balanced, or a file from train-parser
    #[arg(long, default_value = "english")]
    parser: PathBuf,
    /// Parses the tokens of a file of trees anew, and prints the bracket F1 against them
    #[arg(long)]
    score: bool,
    #[command(flatten)]
    read: ReadFlags,
}

impl Parse {
    pub fn run(self) -> Result {
        let parser = Parser::open(&self.parser)?;
        let options = self.read.options();
        if self.score {
            let score = parser.score(&files::read(&self.file, &options)?);
            if score.phrases == 0 {
                return Err(Failure::Other(format!(
                    "{}: --score needs trees of three or more words",
                    self.file.display()
                )));
            }
            return Ok(output::line(format!(
                "bracket F1 {:.2} on {} phrases",
                score.f1(),
                score.phrases
            ))?);
        }
        let parse = |(mut example, error): Input| {
            error.map_or(Ok(()), Err)?;
            if self.pretokenized {
                example.pretokenize();
            }
            Ok(parser.parse(&example)?.brackets())
        };
        let terminal = io::stdout().is_terminal();
        stream::outcome(stream::for_each_chunk(files::open(&self.file, &options)?, |records| {
            let results: Vec<gbrnn::Result<_>> = records.into_par_iter().map(parse).collect();
            let mut out = io::BufWriter::new(io::stdout().lock());
            for result in &results {
                let trees = result.as_deref().unwrap_or_default();
                for tree in trees.iter().map(String::as_str).chain(trees.is_empty().then_some("")) {
                    writeln!(out, "{}", if terminal { harmless(tree) } else { tree.into() })?;
                }
            }
            out.flush()?;
            Ok(results
                .iter()
                .filter_map(|result| result.as_ref().err())
                .map(stream::note_error)
                .count())
        })?)
    }
}
