//! The input is read as a vector file, and as a lexicon.

#![no_main]

use std::sync::LazyLock;

use gbrnn::{Backend, Config, Example, Label};

static PAPER: LazyLock<Config> = LazyLock::new(|| Config {
    epochs: 0,
    down_dim: Some(1),
    ..Config::preset("paper", "".as_ref()).unwrap()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    let mut example = Example::new("a fine film");
    example.label = Label::new("good");
    let vectors = Config { vectors: file.path().into(), max_vectors: 2, ..PAPER.clone() };
    let lexicon = Config { lexicons: vec![file.path().into()], ..PAPER.clone() };
    for config in [vectors, lexicon] {
        let examples = std::slice::from_ref(&example);
        if let Ok(model) = gbrnn::train(&config, examples, &[], &Backend::default(), |_| {}) {
            assert!(model.word_vector("a").unwrap().iter().all(|x| x.is_finite()));
        }
    }
});
