//! Counting the labels of each target, in all and by a column of the input.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;

use super::dates::{DateOrder, Period, Readings, readings};
use super::score::{NetScore, Polarities};
use super::sheet::{Cell, DelimitedWriter, ExcelWriter, ResultFormat, RowWriter};
use crate::data::{cell_text, same_name};
use crate::{Error, Example, Label, Prediction, Remedy, Result, Targets, limits};

const WHOLE_TEXTS: &str = "(whole texts)";

/// A column to sum up by. It is written `COLUMN`, or `PERIOD:COLUMN` as in `month:date`.
#[derive(Clone, Debug, PartialEq)]
pub struct Grouping {
    /// The column's name, in any letter case.
    pub column: String,
    /// If the column holds dates, the period to group them by.
    pub period: Option<Period>,
    /// `None` takes the one order that all dates allow.
    pub date_order: Option<DateOrder>,
}

impl FromStr for Grouping {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let periodic = text.split_once(':').and_then(|(word, column)| {
            Some((column, Some(Period::ALL.into_iter().find(|it| same_name(it.word(), word))?)))
        });
        match periodic.unwrap_or((text, None)) {
            ("", _) => Err(Error::Setting("there is no column's name to group by".into())),
            (column, period) => Ok(Self { column: column.into(), period, date_order: None }),
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Value(String),
    /// The first day of the period, for each [`DateOrder`] that the date allows.
    Period(Readings),
    Blank,
}

/// The example's value in a column, which may be its id.
fn cell<'a>(example: &'a Example, column: &str) -> Option<Cow<'a, str>> {
    let found = example.columns.iter().find(|(name, _)| same_name(name, column));
    let id = example.id.as_ref().filter(|_| same_name(column, "id"));
    found.map(|(_, value)| value).or(id).map(cell_text)
}

/// Counts predictions as they come. Its memory grows with the rows of the summary alone.
pub struct MentionCounter<'a> {
    classes: &'a [Label],
    targets: Option<&'a Targets>,
    grouping: Option<Grouping>,
    /// By target and group, the mentions of each class.
    counts: BTreeMap<(String, Group), Vec<usize>>,
    has_column: bool,
    /// For each [`DateOrder`], the first date that rules it out.
    ruled_out_by: [Option<String>; 3],
    /// For two orders, the first date whose period depends on which of them holds.
    ambiguities: BTreeMap<(usize, usize), Error>,
    /// The first cell that is no date, and how many there are.
    bad_dates: Option<(Error, usize)>,
}

impl<'a> MentionCounter<'a> {
    /// Counts the spans that are `targets`. Without those, it counts each span by its words, and
    /// the texts that have none together.
    pub fn new(
        classes: &'a [Label],
        targets: Option<&'a Targets>,
        grouping: Option<Grouping>,
    ) -> Self {
        Self {
            classes,
            targets,
            grouping,
            counts: BTreeMap::new(),
            has_column: false,
            ruled_out_by: Default::default(),
            ambiguities: BTreeMap::new(),
            bad_dates: None,
        }
    }

    /// Fails if neither these examples nor earlier ones have the column to group by.
    pub fn check_column(&mut self, examples: &[Example]) -> Result<()> {
        let Some(Grouping { column, .. }) = &self.grouping else { return Ok(()) };
        let names = || examples.iter().flat_map(|example| &example.columns).map(|(name, _)| name);
        self.has_column = self.has_column || examples.iter().any(|it| cell(it, column).is_some());
        if self.has_column || !examples.iter().any(Example::has_words) {
            return Ok(());
        }
        let others = match names().unique().take(30).map(|name| format!("`{name}`")).join(", ") {
            others if others.is_empty() => "none".into(),
            others => others,
        };
        let periods = Period::ALL.map(Period::word).join(", ");
        let hint = if column.contains(':') {
            format!(", and the periods are {periods}")
        } else {
            String::new()
        };
        let cause = format!(
            "there is no column `{column}` to group by; besides its texts the input has {others}{hint}"
        );
        Err(Error::Setting(cause.into()))
    }

    fn group(&mut self, example: &Example) -> Group {
        let Some(Grouping { column, period, date_order }) = &self.grouping else {
            return Group::Blank;
        };
        let cell = cell(example, column).unwrap_or_default();
        let cell = cell.trim();
        let Some(period) = period.filter(|_| Label::new(cell).is_some() && cell != "NaT") else {
            return if cell.is_empty() || period.is_some() {
                Group::Blank
            } else {
                Group::Value(cell.into())
            };
        };
        let mut starts = readings(cell).map(|date| Some(period.start(date?)));
        if let Some(order) = date_order {
            starts = [starts[*order as usize]; 3];
        }
        if starts == [None; 3] {
            let error =
                || (example.error(format!("`{column}` is {cell:?}, which is not a date")), 0);
            self.bad_dates.get_or_insert_with(error).1 += 1;
            return Group::Blank;
        }
        for order in starts.iter().positions(Option::is_none) {
            self.ruled_out_by[order].get_or_insert_with(|| cell.into());
        }
        let possible = starts.iter().positions(Option::is_some).array_combinations();
        for [one, other] in possible.filter(|&[one, other]| starts[one] != starts[other]) {
            self.ambiguities.entry((one, other)).or_insert_with(|| {
                let [one, other] = [one, other].map(|order| ["day", "month", "year"][order]);
                example.error(Remedy::SetDateOrder.after(format!(
                    "the date {cell:?} is ambiguous: it could be read two ways, with the {one} or \
                     the {other} first, and no other date shows which"
                )))
            });
        }
        Group::Period(starts)
    }

    /// Counts what a model said of an example.
    pub fn add(&mut self, example: &Example, prediction: &Prediction) -> Result<()> {
        let named = prediction.spans.iter().filter_map(|span| {
            let phrase = &example.text[span.range.clone()];
            let name = self
                .targets
                .map_or(Some(phrase.to_lowercase()), |it| it.name_of(phrase).map(String::from));
            Some((name?, span))
        });
        let whole = prediction
            .text
            .iter()
            .filter(|_| self.targets.is_none() && prediction.spans.is_empty());
        let mentions =
            named.chain(whole.map(|verdict| (WHOLE_TEXTS.into(), verdict))).collect_vec();
        let group = self.group(example);
        for (name, verdict) in mentions {
            let counts = self
                .counts
                .entry((name, group.clone()))
                .or_insert_with(|| vec![0; self.classes.len()]);
            self.classes
                .iter()
                .position(|class| *class == verdict.label)
                .into_iter()
                .for_each(|it| counts[it] += 1);
        }
        if self.counts.len() > limits::SUMMARY_ROWS {
            return Err(example.error("the summary passes its limit of 100,000 rows; group by a column with fewer values, or by a period"));
        }
        Ok(())
    }

    /// The first cell that should have been a date and was not, and how many there were. Their
    /// mentions count as having no date.
    pub fn bad_dates(&self) -> Option<(&Error, usize)> {
        self.bad_dates.as_ref().map(|(error, count)| (error, *count))
    }

    /// Fails if the dates do not show whether the day, the month or the year comes first.
    pub fn finish(self) -> Result<TargetSummary> {
        let is_possible = |order: usize| self.ruled_out_by[order].is_none();
        let Some(order) = self.ruled_out_by.iter().position(Option::is_none) else {
            let dates = self.ruled_out_by.iter().flatten().unique().take(2);
            let dates = dates.map(|date| format!("{date:?}")).join(" and ");
            return Err(Error::Data(format!("the dates are in two orders, as in {dates}").into()));
        };
        let mut ambiguities = self.ambiguities.into_iter();
        if let Some((_, error)) = ambiguities.find(|&((a, b), _)| is_possible(a) && is_possible(b))
        {
            return Err(error);
        }
        let polarities = Polarities::of(self.classes);
        let period = self.grouping.as_ref().and_then(|grouping| grouping.period);
        let mentions = |name: String,
                        start: Option<Date>,
                        parts: &mut dyn Iterator<Item = &Vec<usize>>| {
            let mut counts = vec![0; self.classes.len()];
            parts.for_each(|part| {
                counts.iter_mut().zip(part).for_each(|(sum, count)| *sum += count)
            });
            let day =
                start.map(|start| start.duration_since(Date::constant(1970, 1, 1)).as_hours() / 24);
            Mentions { name, day, net: polarities.as_ref().and_then(|it| it.net(&counts)), counts }
        };
        let target = |name: &String| {
            let own = self
                .counts
                .range((name.clone(), Group::Value(String::new()))..=(name.clone(), Group::Blank));
            let settled =
                own.clone().filter(|_| self.grouping.is_some()).map(|((_, group), counts)| {
                    match group {
                        Group::Period(starts) => (Group::Period([starts[order]; 3]), counts),
                        other => (other.clone(), counts),
                    }
                });
            let number = |group: &Group| match group {
                Group::Value(value) => value.parse().unwrap_or(f64::INFINITY),
                _ => f64::INFINITY,
            };
            let groups = settled
                .sorted_by(|a, b| number(&a.0).total_cmp(&number(&b.0)).then(a.0.cmp(&b.0)))
                .collect_vec();
            let groups = groups.chunk_by(|a, b| a.0 == b.0).map(|same| {
                let parts = &mut same.iter().map(|(_, counts)| *counts);
                match (&same[0].0, period) {
                    (Group::Value(value), _) => mentions(value.clone(), None, parts),
                    (&Group::Period([Some(start), ..]), Some(period)) => {
                        mentions(period.name(start), Some(start), parts)
                    }
                    (_, Some(_)) => mentions("(no date)".into(), None, parts),
                    (_, None) => mentions("(blank)".into(), None, parts),
                }
            });
            TargetMentions {
                groups: groups.collect(),
                total: mentions(name.clone(), None, &mut own.map(|(_, counts)| counts)),
            }
        };
        let counted = self.counts.keys().map(|(name, _)| name).dedup();
        let names = self.targets.map_or(counted.collect_vec(), |it| it.names().iter().collect());
        let mut targets = names.into_iter().map(target).collect_vec();
        targets.sort_by_key(|target| std::cmp::Reverse(target.total.count()));
        Ok(TargetSummary { classes: self.classes.into(), grouping: self.grouping, targets })
    }
}

/// The labels of some mentions.
#[derive(Clone, Debug, PartialEq)]
pub struct Mentions {
    /// The target, or the value or period of a group.
    pub name: String,
    /// For a period, its first day, counted from 1970.
    pub day: Option<i64>,
    /// For each class.
    pub counts: Vec<usize>,
    /// If the classes are polarities and there is a mention.
    pub net: Option<NetScore>,
}

impl Mentions {
    /// How many there are.
    pub fn count(&self) -> usize {
        self.counts.iter().sum()
    }

    /// For each class, from 0 to 1; `None` if there are no mentions.
    pub fn shares(&self) -> impl Iterator<Item = Option<f64>> {
        let total = self.count();
        self.counts.iter().map(move |&count| (total > 0).then(|| count as f64 / total as f64))
    }
}

/// The mentions of one target.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetMentions {
    /// All of them.
    pub total: Mentions,
    /// Those of each value or period, in order.
    pub groups: Vec<Mentions>,
}

/// How each target was spoken of.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetSummary {
    /// The model's classes.
    pub classes: Vec<Label>,
    /// What the groups are.
    pub grouping: Option<Grouping>,
    /// The most mentioned first. Those that never matched are last.
    pub targets: Vec<TargetMentions>,
}

impl TargetSummary {
    /// Writes a row for each target, and under it one for each of its groups.
    pub fn write_table(&self, mut out: impl Write + Send, format: ResultFormat) -> io::Result<()> {
        if format == ResultFormat::Excel {
            let mut writer = ExcelWriter::default();
            return self.write_rows(&mut writer).and_then(|()| writer.finish(out));
        }
        let mut writer = DelimitedWriter::at_start(&mut out, format)?;
        self.write_rows(&mut writer).and_then(|()| writer.finish())
    }

    fn write_rows(&self, out: &mut dyn RowWriter) -> io::Result<()> {
        let is_polar = Polarities::of(&self.classes).is_some();
        let mut header = vec!["target".to_owned()];
        header.extend(self.grouping.iter().map(|it| match it.period {
            Some(period) => period.word().into(),
            None if same_name(&it.column, "target") || same_name(&it.column, "mentions") => {
                format!("input_{}", it.column)
            }
            None => it.column.clone(),
        }));
        header.push("mentions".into());
        header.extend(self.classes.iter().map(|class| format!("share_{class}")));
        header.extend(
            ["net_score", "net_low", "net_high"].map(String::from).into_iter().filter(|_| is_polar),
        );
        out.write_row(&header.into_iter().map(Cell::text).collect_vec())?;
        for TargetMentions { total, groups } in &self.targets {
            for (group, mentions) in
                [("(all)", total)].into_iter().chain(groups.iter().map(|it| (&*it.name, it)))
            {
                let mut row = vec![Cell::text(&total.name)];
                row.extend(self.grouping.as_ref().map(|_| Cell::text(group)));
                row.push(Cell::Count(Some(mentions.count())));
                row.extend(mentions.shares().map(Cell::Fraction));
                let net = mentions.net.map(|net| [net.value, net.low, net.high]);
                row.extend(
                    (0..3)
                        .filter(|_| is_polar)
                        .map(|place| Cell::Fraction(net.map(|it| it[place]))),
                );
                out.write_row(&row)?;
            }
        }
        Ok(())
    }
}
