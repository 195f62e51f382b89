//! The flags that make a `Config`, which `train`, `sweep` and `baseline` share.

use std::path::PathBuf;

use clap::Args;
use gbrnn::{Activation, Arch, Config, Extra, ExtraKind, Init, ReadOptions};

use super::Result;
use super::options::{DataFolder, ReadFlags, key_value};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct DataFlags {
    /// A preset (paper, demo, semeval2013, sst, mams, restaurants2014, dong2014) or a TOML file
    /// [default: the recommended settings]
    #[arg(value_name = "PRESET|CONFIG.toml", help_heading = None)]
    pub config: Option<PathBuf>,
    /// A file to train on; may be repeated
    #[arg(long, value_name = "FILE")]
    train: Vec<PathBuf>,
    /// A file on which to choose the best epoch [default: a tenth of the training texts]
    #[arg(long, value_name = "FILE")]
    dev: Option<PathBuf>,
    /// A file to score at the end; may be repeated
    #[arg(long, value_name = "FILE")]
    test: Vec<PathBuf>,
    /// Also trains on each line of a file, as a text of one class
    #[arg(long, value_name = "LABEL=FILE", value_parser = key_value)]
    extra_lines: Vec<(String, String)>,
    /// Also trains on a lexicon's entries, as positive and negative phrases
    #[arg(long, value_name = "FILE")]
    extra_lexicon: Vec<PathBuf>,
    /// Also trains on raw tweets, labelled by their emoticons
    #[arg(long, value_name = "FILE")]
    extra_emoticons: Vec<PathBuf>,
    /// Decides start weights, batch order, dropout masks and held-out texts
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Sets any key of the config; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = key_value)]
    set: Vec<(String, String)>,
    #[command(flatten)]
    pub folder: DataFolder,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The network")]
pub struct NetworkFlags {
    /// What to start from: english, a saved model with its settings, or none for random weights
    /// [default: english, unless another setting rules it out]
    #[arg(long, value_name = "MODEL")]
    pub init: Option<Init>,
    /// The architecture
    #[arg(long)]
    arch: Option<Arch>,
    /// The activation
    #[arg(long)]
    activation: Option<Activation>,
    /// Pretrained word vectors: hf:OWNER/NAME, a model folder, a GloVe, word2vec or fastText
    /// file, or none
    #[arg(long, value_name = "SOURCE")]
    vectors: Option<PathBuf>,
    /// A file of terms and scores, as one more fixed dimension; may be repeated
    #[arg(long, value_name = "FILE")]
    lexicon: Vec<PathBuf>,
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
    /// Networks to train at once; `train` makes them an ensemble
    #[arg(long, value_name = "K")]
    pub members: Option<usize>,
}

impl NetworkFlags {
    /// Whether a flag gives this key.
    pub fn sets(&self, key: &str) -> bool {
        match key {
            "activation" => self.activation.is_some(),
            "learned_dim" => self.learned_dim.is_some(),
            "down_dim" => self.down_dim.is_some(),
            "batch_size" => self.batch_size.is_some(),
            "epochs" => self.epochs.is_some(),
            "learning_rate" => self.learning_rate.is_some(),
            "dropout" => self.dropout.is_some(),
            _ => key.starts_with("l2") && self.l2.is_some(),
        }
    }
}

/// Puts each flag that was given in the place of the setting of its name.
macro_rules! take_flags {
    ($config:ident, $flags:expr, $($flag:ident),*) => {$(
        if let Some(value) = &$flags.$flag {
            $config.$flag = Clone::clone(value).into();
        }
    )*};
}

impl DataFlags {
    pub fn config(&self, network: &NetworkFlags) -> Result<Config> {
        Ok(Config::layered(|base| self.over(base, network))?)
    }

    /// The keys for which the run cannot start from the built-in model, unless it was told its start.
    pub fn english_conflicts(&self, network: &NetworkFlags) -> Result<Vec<&'static str>> {
        Ok(Config::layered_conflicts(|base| self.over(base, network))?)
    }

    /// Whether `--set` gives this key.
    pub fn sets(&self, key: &str) -> bool {
        let covers = |given: &str| {
            given.replace('-', "_") == key || (given == "l2" && key.starts_with("l2"))
        };
        self.set.iter().any(|(given, _)| covers(given))
    }

    /// Whether the settings are the demo's, which has a corpus of its own.
    pub fn is_demo(&self) -> bool {
        let no_data = self.train.is_empty() && !self.sets("train");
        no_data && self.dev.is_none() && self.config.as_deref().is_none_or(|name| name == "demo")
    }

    fn over(&self, base: Config, network: &NetworkFlags) -> gbrnn::Result<Config> {
        let mut config = match &self.config {
            Some(name) => base.with_preset_or_file(name, &self.folder.path())?,
            None if self.is_demo() && matches!(base.init, None | Some(Init::Random)) => {
                base.with_preset("demo", "".as_ref())?
            }
            None => base,
        };
        for (setting, files) in [
            (&mut config.train, &self.train),
            (&mut config.test, &self.test),
            (&mut config.lexicons, &network.lexicon),
        ] {
            if !files.is_empty() {
                setting.clone_from(files);
            }
        }
        config.extra.extend(self.extras());
        if network.l2.is_some() {
            let Config { l2_embed, l2_compose, l2_root, l2_decompose, l2_classify, .. } =
                &mut config;
            [l2_embed, l2_compose, l2_root, l2_decompose, l2_classify]
                .into_iter()
                .for_each(|l2| *l2 = None);
        }
        take_flags!(config, self, dev, seed);
        take_flags!(config, network, init, arch, activation, vectors, parser, learned_dim);
        take_flags!(
            config,
            network,
            down_dim,
            batch_size,
            epochs,
            learning_rate,
            l2,
            dropout,
            members
        );
        let ReadOptions { format, encoding, columns, label_map, no_marks, sheet, skip_bad, .. } =
            self.read.over(config.read_options());
        config = Config {
            format,
            encoding,
            column: columns,
            label_map,
            no_marks,
            sheet,
            skip_bad,
            ..config
        };
        self.set.iter().try_for_each(|(key, value)| config.set(key, value))?;
        config.validate()?;
        Ok(config)
    }

    /// They are read with the label map and the encoding of the flags.
    fn extras(&self) -> impl Iterator<Item = Extra> {
        let ReadOptions { label_map, encoding, .. } = self.read.options();
        let lines = self
            .extra_lines
            .iter()
            .map(|(label, file)| (ExtraKind::Examples, Some(label.clone()), file.into()));
        let lexicons =
            self.extra_lexicon.iter().map(|file| (ExtraKind::Lexicon, None, file.clone()));
        let tweets =
            self.extra_emoticons.iter().map(|file| (ExtraKind::Emoticons, None, file.clone()));
        let base = Extra { label_map, encoding, ..Extra::default() };
        lines.chain(lexicons).chain(tweets).map(move |(kind, label, file)| Extra {
            kind,
            label,
            file,
            ..base.clone()
        })
    }
}
