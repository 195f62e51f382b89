//! Trains and runs Global Belief Recursive Neural Networks (Paulus, Socher and Manning 2014),
//! which compose a sentence up its parse tree and decompose it back down, so that each word and
//! phrase is labelled in its context.
//!
//! ```
//! use gbrnn::{Backend, Config};
//!
//! let (examples, _) = gbrnn::demo_corpus();
//! let config = Config::preset("demo", "".as_ref())?;
//! let model = gbrnn::train(&config, &examples, &[], &Backend::default(), |_event| {})?;
//!
//! let prediction = model.predict("[[Android]] beats [[iOS]]")?;
//! assert_eq!(&*prediction.spans[0].label, "positive");
//! assert_eq!(&*prediction.spans[1].label, "negative");
//! # Ok::<(), gbrnn::Error>(())
//! ```
//!
//! [`read`] gives the examples of a file, [`Model::save`] and [`Model::load`] keep a model, and a
//! [`Predictor`] labels or scores many examples at once.

mod atomic;
mod backend;
pub mod bench;
mod check;
mod data;
mod error;
mod infer;
pub mod limits;
mod model;
mod plan;
mod text;
mod train;

pub use atomic::AtomicFile;
pub use backend::{Adapter, Backend, BackendKind, DeviceInfo, Tuning, TuningStore};
pub use check::{Comparison, check, check_model};
pub use data::{Example, Format, Label, LabelMap, NodeId, ReadOptions, Reader, Span, Tree, read};
pub use error::{Error, Result};
pub use infer::{ClassScores, Evaluation, Metric, Prediction, Predictor, Scores, Verdict};
pub use model::{Activation, Arch, Model, Shape, Start};
pub use plan::Schedule;
pub use text::{BracketScore, Parsed, Parser, TOKENIZER, Targets};
pub use train::{Config, EpochReport, Event, Summary, check_classes, demo_corpus, train};

/// Makes a property test repeatable.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}
