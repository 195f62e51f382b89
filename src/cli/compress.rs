use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use gbrnn::Model;
use gbrnn::output::{self, Destination, FileKind, RunKind};

use super::Result;
use super::output::note;

/// Writes a smaller copy of a model, with 8-bit word vectors and perhaps fewer words
#[derive(Args)]
#[command(
    after_help = "Example:\n  gbrnn compress model.safetensors --words 20000 --out small.safetensors"
)]
pub struct Compress {
    /// A model file, or english for the built-in model
    model: PathBuf,
    /// Keeps only so many words, the commonest first [default: all]
    #[arg(long, value_name = "N")]
    words: Option<NonZeroUsize>,
    /// Where to write the copy
    #[arg(long, value_name = "MODEL")]
    out: PathBuf,
}

impl Compress {
    pub fn run(self) -> Result {
        output::check(&self.out, FileKind::Model, [&self.model])?;
        let _lock = Destination::named(&self.out, RunKind::Train)?;
        let mut model = Model::load(&self.model)?;
        if let Some(words) = self.words {
            model.trim(words.get());
        }
        model.save_quantized(&self.out)?;
        note(format!("wrote {}", self.out.display()));
        Ok(())
    }
}
