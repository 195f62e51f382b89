use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use gbrnn::output::OutputFile;
use gbrnn::report::{self, Explanation, Node, View, harmless, shortened};
use gbrnn::{Example, Model};

use super::highlight::painted;
use super::options::{self, BackendFlags, ReadFlags};
use super::output::note;
use super::texts::TextFlags;
use super::{Failure, Result, files, stream};

/// Deeper levels of a tree are not indented further in a terminal.
const DEEPEST: usize = 40;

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
    /// Shows so many texts at most, with mistakes and differences first
    #[arg(long, value_name = "N", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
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
        let (backend, reading) = (self.backend.open()?, self.read.options());
        let (targets, given) =
            (self.texts.targets(&reading)?.unwrap_or_default(), self.texts.given(&reading));
        let mut read = given.is_empty().then(|| self.texts.open(&reading)).transpose()?;
        let marked = |mut example: Example| (targets.mark(&mut example), example).1;
        let examples = given
            .into_iter()
            .map(Ok)
            .chain(read.iter_mut().flatten())
            .map(|example| example.map(marked));
        let mut bad = 0;
        let (explanations, total) =
            report::explain(&models, &backend, examples, self.limit as usize, |error| {
                note(format!("error: {error}"));
                bad += 1;
            })?;
        read.iter().for_each(files::note_skipped);
        options::note_fault(&backend);
        if explanations.len() < total {
            note(format!("showing {} of {total} texts; --limit shows more", explanations.len()));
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
                Ok(all.iter().try_for_each(|it| io::stdout().write_all(drawn(it).as_bytes()))?)
            }
        }?;
        stream::outcome(bad)
    }
}

/// A line for each node, parents first.
fn drawn(Explanation { text, views }: &Explanation) -> String {
    let mut lines = format!("{}\n", harmless(text));
    for view in views {
        if views.len() > 1 {
            lines += &format!("{}:\n", harmless(&view.name));
        }
        let mut pending = vec![(view.nodes.len() - 1, String::new(), "", "")];
        while let Some((place, indent, branch, below)) = pending.pop() {
            let node = &view.nodes[place];
            lines += &format!("{indent}{branch}{}\n", described(text, view, node));
            if let Some([left, right]) = node.children {
                let indent =
                    if indent.chars().count() < 2 * DEEPEST { indent + below } else { indent };
                pending.extend([(right, indent.clone(), "└ ", "  "), (left, indent, "├ ", "│ ")]);
            }
        }
        let in_tree: HashSet<_> = view.nodes.iter().map(|node| &node.verdict.range).collect();
        for node in view.asked.iter().filter(|node| !in_tree.contains(&node.verdict.range)) {
            lines += &format!("across this tree: {}\n", described(text, view, node));
        }
    }
    lines + "\n"
}

fn described(text: &str, view: &View, node: &Node) -> String {
    let label = painted(&node.verdict.label, &node.verdict.label, &view.classes);
    let phrase = shortened(&text[node.verdict.range.clone()], 50);
    let phrase = if node.marked { format!("[[{phrase}]]") } else { phrase.into() };
    let mistake =
        node.gold.as_ref().filter(|_| node.is_mistake()).map(|gold| format!("  ✗ labelled {gold}"));
    let notes = mistake.unwrap_or_default() + if node.differs { "  ≠" } else { "" };
    format!("{label} {:.0}%  {}", node.confidence(), harmless(&(phrase + &notes)))
}
