//! Shows training as it goes.

use std::io;

use gbrnn::{Config, EpochReport, Event, Summary};
use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;

use super::output::{self, note};

pub struct Progress<'a> {
    config: &'a Config,
    json: bool,
    bar: ProgressBar,
    sentences: usize,
    /// A failure to print must not cost the model, so it waits for the end.
    printed: io::Result<()>,
}

impl<'a> Progress<'a> {
    pub fn new(config: &'a Config, json: bool) -> Self {
        Self { config, json, bar: ProgressBar::hidden(), sentences: 0, printed: Ok(()) }
    }

    pub fn show(&mut self, event: Event) {
        let members = self.config.members;
        match event {
            Event::Started(summary) => self.start(&summary),
            Event::Progress { epoch, sentences, loss } => {
                self.bar.set_position(((epoch - 1) * self.sentences + sentences) as u64);
                let (epochs, rate) = (self.config.epochs, self.bar.per_sec());
                self.bar.set_message(format!(
                    "epoch {epoch}/{epochs}  loss {loss:.4}  {rate:.0} sentences/s"
                ));
            }
            Event::Epoch(report) if self.printed.is_ok() => {
                self.printed = self.bar.suspend(|| epoch(&report, self.json))
            }
            Event::Diverged { member } => {
                self.bar.suspend(|| note(format!("member {member} diverged and is dropped")))
            }
            Event::Kept { member, epoch, dev } => {
                self.bar.finish_and_clear();
                let whose =
                    if members > 1 { format!(" of member {member}") } else { String::new() };
                dev.into_iter()
                    .for_each(|dev| note(format!("kept epoch {epoch}{whose}, with dev {dev:.2}")));
            }
            _ => {}
        }
    }

    fn start(&mut self, summary: &Summary) {
        let Summary { device, shape, sentences, held_out, empty, classes, without_vector } =
            summary;
        note(format!("backend: {device}"));
        note(format!(
            "{sentences} training sentences; classes: {}",
            classes.iter().map(|(class, count)| format!("{class} {count}")).join(", ")
        ));
        if *empty > 0 {
            note(format!("skipped {empty} texts without words"));
        }
        if *held_out > 0 {
            note(format!("held out {held_out} examples to choose the epoch"));
        }
        note(match shape.fixed {
            0 => format!(
                "no --vectors, so 0 fixed dimensions and {} learned: 100% of \
                     tokens have no pretrained vector",
                shape.learned
            ),
            fixed => format!(
                "{fixed} fixed dimensions and {} learned: {:.1}% of tokens have \
                     no pretrained vector",
                shape.learned,
                100.0 * without_vector
            ),
        });
        let style = ProgressStyle::with_template("{msg}  {wide_bar} {eta} left")
            .expect("the template is valid");
        self.bar =
            ProgressBar::new(sentences.saturating_mul(self.config.epochs) as u64).with_style(style);
        self.sentences = *sentences;
    }

    pub fn finish(self) -> io::Result<()> {
        self.printed
    }
}

fn epoch(report: &EpochReport, json: bool) -> io::Result<()> {
    if json {
        return output::json(report);
    }
    let EpochReport { epoch, loss, seconds, sentences_per_second, dev, select } = report;
    let dev = dev.map(|dev| format!("  dev {} {dev:.2}", output::name(select))).unwrap_or_default();
    output::line(format!(
        "epoch {epoch:>2}  loss {loss:.4}  {seconds:.2} s  \
             {sentences_per_second:.0} sentences/s{dev}"
    ))
}
