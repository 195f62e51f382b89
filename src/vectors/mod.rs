//! Word vectors: where they come from, and which rows of a model's tables stand for a token.

mod embedding_table;
mod file;
mod lexicon;
mod pca;
mod piece_tokenizer;
mod pieces;
mod settings;
mod source;
mod stored;
mod subwords;
mod term;
mod vocabulary;
mod word_piece;
mod words;

use lexicon::Lexicon;
use pieces::Pieces;
pub use settings::VocabularySettings;
pub use source::VectorSource;
pub use term::{Term, add_rows, table};
pub use vocabulary::{Vocabulary, WordCounts};
use words::Words;
