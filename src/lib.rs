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
//! [`Predictor`] labels or scores many examples at once. A [`Trainer`] adds checkpoints and sweeps.

// So that `cli` names the library as any other program does.
#[cfg(feature = "cli")]
extern crate self as gbrnn;

mod backend;
mod baseline;
pub mod bench;
mod check;
mod chunks;
#[cfg(feature = "cli")]
pub mod cli;
mod data;
mod datasets;
mod download;
mod error;
mod escape;
mod infer;
pub mod limits;
mod model;
pub mod output;
mod plan;
#[cfg(feature = "report")]
pub mod report;
pub mod results;
mod storage;
mod text;
mod tokenizer;
mod train;
mod vectors;

#[cfg(feature = "gpu")]
pub use backend::Adapter;
pub use backend::{Backend, BackendKind, DeviceInfo, Race, Schedule, Tuning, TuningStore};
pub use baseline::{Baseline, BaselineContext, BaselineModel};
pub use check::{Comparison, backends_to_check, check, check_model};
pub use data::{
    Example, Format, Input, Label, LabelMap, NodeId, ReadOptions, Reader, Span, Tree, read,
};
pub use datasets::{Datasets, MissingData, Reading};
pub use download::{Download, catalog};
pub use error::{Cause, Error, Remedy, Result};
pub use infer::{
    ByMetric, ClassScores, Evaluation, Features, Metric, Prediction, Predictor, Scores, Verdict,
};
pub use model::{Activation, Arch, Model, Shape, Start};
pub use storage::AtomicFile;
pub use text::{BracketScore, Parsed, Parser, Targets};
pub use tokenizer::TOKENIZER;
pub use train::{
    Axis, ClassWeights, Config, EpochReport, Event, Extra, ExtraKind, Init, Overlap, ParserSource,
    Stage, StageSummary, Summary, Sweep, Trainer, Trial, demo_corpus, train,
};
pub use vectors::VectorSource;

/// Where reduced hub vectors, tunings and downloaded data are kept: `gbrnn` in the user's cache.
pub fn cache_folder() -> std::path::PathBuf {
    use etcetera::base_strategy::{BaseStrategy, choose_native_strategy};
    choose_native_strategy().map(|folders| folders.cache_dir()).unwrap_or_default().join("gbrnn")
}

/// Where the presets' data is: the folder that `GBRNN_DATA` names, or else `data` in the cache.
pub fn data_folder() -> std::path::PathBuf {
    std::env::var_os("GBRNN_DATA").map_or_else(|| cache_folder().join("data"), Into::into)
}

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
