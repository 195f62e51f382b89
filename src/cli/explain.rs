use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use gbrnn::output::OutputFile;
use gbrnn::{Model, report};

use super::highlight::painted;
use super::options::{self, BackendFlags, ReadFlags};
use super::output::note;
use super::texts::TextFlags;
use super::{Failure, Result, files, stream};

/// Draws the tree of each text, with every node coloured by its class
#[derive(Args)]
#[command(after_help = "Examples:\n  \
    gbrnn explain model.safetensors --text \"[[Android]] beats [[iOS]]\"\n  \
    gbrnn explain model.safetensors test.csv --against rnn.safetensors --out page.html")]
pub struct Explain {
    #[command(flatten)]
    texts: TextFlags,
    /// Shows another model beside it, and marks where they differ
    #[arg(long, value_name = "OTHER")]
    against: Option<PathBuf>,
    /// Shows so many texts at most, with targets, confident mistakes and differences first
    #[arg(long, value_name = "N", default_value_t = report::MOST_EXPLAINED as u32, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    /// Writes an .html page, or an .svg picture of one text [default: draws in the terminal]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    read: ReadFlags,
    #[command(flatten)]
    backend: BackendFlags,
}

impl Explain {
    pub fn run(self) -> Result {
        let extension =
            self.out.as_ref().map(|path| files::extension(path, "--out", &["html", "htm", "svg"]));
        let is_picture = extension.transpose()? == Some("svg");
        let paths = || [&self.texts.model].into_iter().chain(&self.against);
        let inputs = self.texts.inputs().chain(&self.against);
        let file = self.out.as_deref().map(|path| OutputFile::create(path, inputs)).transpose()?;
        let same_name = self
            .against
            .as_ref()
            .is_some_and(|other| other.file_name() == self.texts.model.file_name());
        let load = |path: &PathBuf| {
            let name = path.file_name().filter(|_| !same_name).unwrap_or(path.as_os_str());
            Ok((name.to_string_lossy().into(), Model::load(path)?))
        };
        let models = paths().map(load).collect::<Result<Vec<_>>>()?;
        let backend = self.backend.open()?;
        let reading = self.read.options();
        let targets = self.texts.targets(&reading)?;
        let given = self.texts.given(&reading);
        let mut read = given.is_empty().then(|| self.texts.open(&reading)).transpose()?;
        let examples = read.iter_mut().flat_map(|it| it.with_classes(models[0].1.classes()));
        let examples = given.into_iter().map(Ok).chain(examples);
        let mut bad = 0;
        let (explanations, total) = report::explain(
            &models,
            &backend,
            examples,
            targets.as_ref(),
            self.limit as usize,
            |error| {
                stream::note_error(&error);
                bad += 1;
            },
        )?;
        read.iter().for_each(files::note_skipped);
        options::note_fault(&backend);
        if explanations.len() < total {
            note(format!("showing {} of {total} texts; --limit shows more", explanations.len()));
        }
        let mut nodes = explanations.iter().flat_map(|it| &it.views).flat_map(|view| &view.nodes);
        if file.is_none() && nodes.any(|node| node.is_untrained) {
            note("a label with ? is on a kind of node that the model was never trained on");
        }
        match (file, &*explanations) {
            (_, []) => Err(Failure::Other("there is no text to explain".into())),
            (Some(file), [one]) if is_picture => files::write(file, &report::picture(one)),
            (Some(_), _) if is_picture => {
                let cause =
                    "an .svg picture shows one text; write an .html page, or pass --limit 1";
                Err(gbrnn::Error::Setting(cause.into()).into())
            }
            (Some(file), all) => files::write(file, &report::explanations(all, total)),
            (None, all) => {
                let paint = |label: &gbrnn::Label, classes: &[_]| painted(label, label, classes);
                Ok(all.iter().try_for_each(|it| {
                    io::stdout().write_all(report::outline(it, paint).as_bytes())
                })?)
            }
        }?;
        stream::outcome(bad)
    }
}
