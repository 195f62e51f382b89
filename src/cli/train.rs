use std::path::{Path, PathBuf};

use clap::Args;
use gbrnn::{Activation, Arch, Backend, Config, Example, Model, Predictor, ReadOptions};

use super::options::{self, BackendFlags, ReadFlags, key_value};
use super::output::{self, note};
use super::progress::Progress;
use super::{Result, eval, results};

const DEMO_TEXTS: [&str; 3] = [
    "[[Android]] beats [[iOS]]",
    "[[Android]] does not beat [[iOS]]",
    "I think [[Vim]] never loses to [[Emacs]]",
];

/// Trains a model; with no arguments, runs the demo
#[derive(Args)]
#[command(after_help = "Example:\n  gbrnn train paper --train train.csv --vectors glove.txt \
         --out model.safetensors")]
pub struct Train {
    /// A preset (paper, demo) or a TOML file [default: the recommended settings]
    #[arg(value_name = "PRESET|CONFIG.toml")]
    config: Option<PathBuf>,
    /// A file to train on; may be repeated
    #[arg(long, value_name = "FILE")]
    train: Vec<PathBuf>,
    /// A file on which to choose the best epoch
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,
    /// A file to score at the end; may be repeated
    #[arg(long, value_name = "FILE")]
    test: Vec<PathBuf>,
    /// Where to write the model [default: model.safetensors, or demo.safetensors, numbered if taken]
    #[arg(long, value_name = "MODEL")]
    out: Option<PathBuf>,
    /// The architecture
    #[arg(long)]
    arch: Option<Arch>,
    /// The activation
    #[arg(long)]
    activation: Option<Activation>,
    /// Pretrained word vectors: a GloVe, word2vec or fastText text file, or none
    #[arg(long, value_name = "SOURCE")]
    vectors: Option<PathBuf>,
    /// english, balanced, or a file from train-parser
    #[arg(long)]
    parser: Option<PathBuf>,
    /// Trained units of a word vector
    #[arg(long, value_name = "N")]
    learned_dim: Option<usize>,
    /// Units of a down vector
    #[arg(long, value_name = "N")]
    down_dim: Option<usize>,
    /// Sentences in a step
    #[arg(long, value_name = "N")]
    batch_size: Option<usize>,
    /// Passes over the data; 0 writes the start weights
    #[arg(long, value_name = "N")]
    epochs: Option<usize>,
    /// AdaGrad's rate
    #[arg(long, value_name = "X")]
    learning_rate: Option<f64>,
    /// Weight decay for all tensors
    #[arg(long, value_name = "X")]
    l2: Option<f64>,
    /// Dropout on the vectors that the classifier reads
    #[arg(long, value_name = "X")]
    dropout: Option<f64>,
    /// Decides start weights, batch order and dropout masks
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Networks to train at once, as an ensemble
    #[arg(long, value_name = "K")]
    members: Option<usize>,
    /// Sets any key of the config; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    /// The folder of a preset's data [default: the user's cache folder]
    #[arg(long, env = "GBRNN_DATA", value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// Prints the settings as TOML, and stops
    #[arg(long)]
    print_config: bool,
    /// Prints a JSON object for each epoch and test file
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Train {
    pub fn run(self) -> Result {
        let mut config = self.config()?;
        if self.print_config {
            config
                .files_mut()
                .for_each(|path| *path = std::path::absolute(&path).unwrap_or(path.clone()));
            return config.to_toml()?.lines().try_for_each(|line| Ok(output::line(line)?));
        }
        let is_demo = config.train.is_empty()
            && config.dev.is_none()
            && self.config.as_deref().is_none_or(|name| name == "demo");
        if config.train.is_empty() && !is_demo {
            return Err(gbrnn::Error::Setting(
                "there is nothing to train on; pass --train FILE".into(),
            )
            .into());
        }
        let out =
            self.out.clone().unwrap_or_else(|| free_name(if is_demo { "demo" } else { "model" }));
        drop(options::create(
            &out,
            config.clone().files_mut().map(|path| &*path).chain(&self.config),
        )?);
        let backend = self.backend.open()?;

        let read = |path: &PathBuf| options::read(path, &config.read_options());
        let mut examples = config
            .train
            .iter()
            .map(read)
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .reduce(|mut all, more| {
                all.extend(more);
                all
            })
            .unwrap_or_default();
        let dev = config.dev.as_ref().map(read).transpose()?.unwrap_or_default();
        let mut tests = config
            .test
            .iter()
            .map(|path| Ok((path.display().to_string(), read(path)?)))
            .collect::<Result<Vec<_>>>()?;
        if is_demo {
            note(
                "This is the demo. Its corpus is generated: comparisons between \
                     names, labelled by rule.",
            );
            let (generated, held_out) = gbrnn::demo_corpus();
            examples = generated;
            tests.insert(0, ("held-out generated sentences".into(), held_out));
        }

        if let Some((name, _)) = tests
            .iter()
            .find(|(_, examples)| examples.iter().flat_map(Example::labels).next().is_none())
        {
            return Err(super::Failure::Other(format!("{name}: holds no labels to score")));
        }
        gbrnn::check_classes(&examples, tests.iter().flat_map(|(_, examples)| examples))?;

        let mut progress = Progress::new(&config, self.json);
        let model = gbrnn::train(&config, &examples, &dev, &backend, |event| progress.show(event))?;
        model.save(&out)?;
        note(format!("wrote {}", out.display()));
        progress.finish()?;
        for (name, examples) in tests {
            eval::report(
                &name,
                Predictor::new(&model, &backend).evaluate(examples.into_iter().map(Ok))?,
                false,
                self.json,
            )?;
        }
        if is_demo && !self.json {
            show_predictions(&model, &backend, &out)?;
        }
        Ok(())
    }

    fn config(&self) -> Result<Config> {
        let data = self.data_dir.clone().unwrap_or_else(|| options::cache_folder().join("data"));
        let mut config = match &self.config {
            Some(path)
                if path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) =>
            {
                Config::load(path)?
            }
            Some(name) => Config::preset(&name.to_string_lossy(), &data)?,
            None if self.train.is_empty() && !self.set.iter().any(|(key, _)| key == "train") => {
                Config::preset("demo", &data)?
            }
            None => Config::default(),
        };
        for (setting, files) in [(&mut config.train, &self.train), (&mut config.test, &self.test)] {
            if !files.is_empty() {
                setting.clone_from(files);
            }
        }
        if self.l2.is_some() {
            config = Config {
                l2_embed: None,
                l2_compose: None,
                l2_root: None,
                l2_decompose: None,
                l2_classify: None,
                ..config
            };
        }
        macro_rules! take_flags {
            ($($flag:ident),*) => {$(
                if let Some(value) = &self.$flag {
                    config.$flag = Clone::clone(value).into();
                }
            )*};
        }
        take_flags!(
            dev,
            arch,
            activation,
            vectors,
            parser,
            learned_dim,
            down_dim,
            batch_size,
            epochs,
            learning_rate,
            l2,
            dropout,
            seed,
            members
        );
        let ReadOptions { format, encoding, columns, label_map, no_marks } =
            self.read.over(config.read_options());
        config = Config { format, encoding, column: columns, label_map, no_marks, ..config };
        self.set.iter().try_for_each(|(key, value)| config.set(key, value))?;
        config.validate()?;
        Ok(config)
    }
}

/// A model that was not named never replaces another.
fn free_name(stem: &str) -> PathBuf {
    let name = |number: usize| {
        PathBuf::from(if number == 1 {
            format!("{stem}.safetensors")
        } else {
            format!("{stem}-{number}.safetensors")
        })
    };
    (1..).map(name).find(|path| !path.exists()).unwrap_or_default()
}

fn show_predictions(model: &Model, backend: &Backend, out: &Path) -> Result {
    let examples = DEMO_TEXTS.map(Example::marked);
    output::line("")?;
    for (example, prediction) in
        examples.iter().zip(Predictor::new(model, backend).predict(&examples)?)
    {
        std::io::Write::write_all(
            &mut std::io::stdout(),
            results::highlighted(example, &prediction?, model.classes()).as_bytes(),
        )?;
    }
    note(format!(
        "Try: gbrnn predict {} --text \"[[Rust]] is not slower than [[Python]]\"",
        out.display()
    ));
    Ok(())
}
