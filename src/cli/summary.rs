//! The flags of `predict` that sum up its results, and what it prints of them.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use gbrnn::output::OutputFile;
use gbrnn::report;
use gbrnn::results::{DateOrder, Grouping, ResultFormat, TargetSummary};
use itertools::Itertools;

use super::output::note;
use super::{Result, files};

/// Of a longer list of targets, stderr gets the most mentioned.
const MOST_PRINTED: usize = 30;

#[derive(Args)]
#[command(next_help_heading = "Summing up")]
pub struct SummaryFlags {
    /// Writes each target's mentions, class shares and net score as .html, .csv, .tsv or .xlsx
    #[arg(long, value_name = "FILE", conflicts_with = "all_nodes")]
    pub summary: Option<PathBuf>,
    /// Also sums up by a column's values, or by its dates' day, week, month, quarter or year, as in month:date
    #[arg(long, value_name = "[PERIOD:]COLUMN", requires = "summary")]
    by: Option<Grouping>,
    /// What comes first in a date such as 01/02/2024, if the other dates do not show it
    #[arg(long, value_name = "ORDER", requires = "by")]
    dates: Option<DateOrder>,
}

pub struct SummaryFile {
    file: OutputFile,
    /// `None` for a page.
    format: Option<ResultFormat>,
}

impl SummaryFlags {
    pub fn grouping(&self) -> Option<Grouping> {
        self.by.clone().map(|grouping| Grouping { date_order: self.dates, ..grouping })
    }

    pub fn create<'a>(
        &self,
        inputs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<Option<SummaryFile>> {
        let Some(path) = &self.summary else { return Ok(None) };
        let format =
            match files::extension(path, "--summary", &["tsv", "csv", "xlsx", "html", "htm"])? {
                "tsv" => Some(ResultFormat::Tsv),
                "csv" => Some(ResultFormat::Csv),
                "xlsx" => Some(ResultFormat::Excel),
                _ => None,
            };
        Ok(Some(SummaryFile { file: OutputFile::create(path, inputs)?, format }))
    }
}

impl SummaryFile {
    pub fn write(mut self, summary: &TargetSummary) -> Result {
        match self.format {
            Some(format) => summary.write_table(&mut self.file, format)?,
            None => self.file.write_all(report::summary(summary).as_bytes())?,
        }
        Ok(self.file.commit()?)
    }
}

/// A line on stderr for each target, and one for those that never matched.
pub fn note_targets(summary: &TargetSummary) {
    let totals = summary.targets.iter().map(|target| &target.total);
    let (found, unmatched): (Vec<_>, Vec<_>) = totals.partition(|total| total.count() > 0);
    let shown = &found[..found.len().min(MOST_PRINTED)];
    let width = shown.iter().map(|total| total.name.chars().count()).max().unwrap_or(0);
    let digits = shown.first().map_or(0, |most| most.count().to_string().len());
    for total in shown {
        let counts = total.counts.iter().zip(&summary.classes);
        let counts = counts.map(|(count, class)| format!("{count:digits$} {class}")).join(", ");
        let net = total.net.map(|net| format!("; net {:+.2}", net.value)).unwrap_or_default();
        note(format!("  {:width$}  {:digits$} mentions: {counts}{net}", total.name, total.count()));
    }
    if found.len() > shown.len() {
        note(format!("  and {} more targets, which --summary lists", found.len() - shown.len()));
    }
    if !unmatched.is_empty() {
        let more = unmatched.len().checked_sub(MOST_PRINTED).filter(|more| *more > 0);
        let more = more.map(|more| format!(" and {more} more")).unwrap_or_default();
        let names = unmatched.iter().take(MOST_PRINTED).map(|total| &total.name).join(", ");
        note(format!("never matched: {names}{more}"));
    }
}
