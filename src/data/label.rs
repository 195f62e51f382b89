//! Class names.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::cell_text;
use crate::{Error, Result, limits};

/// A class name: trimmed, in lower case, and if it is a number, in its shortest spelling.
/// Numbers sort by value and before other names, which sort by their bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Label(Arc<str>);

impl Label {
    /// `None` if `name` is empty, `null`, or how pandas or Excel writes a missing value.
    pub fn new(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        let name = number(&name).map_or(name, |number| (number + 0.0).to_string());
        (!["", "null", "nan", "#n/a"].contains(&&*name)).then(|| Self(name.into()))
    }

    /// If the name is a polarity: 0 for neutral, 1 or -1 for positive or negative, and 2 or -2 for
    /// their strong forms.
    pub fn polarity(&self) -> Option<i8> {
        let strong =
            ["very", "strongly", "extremely"].iter().find_map(|word| self.strip_prefix(word));
        let sign = match strong.map_or(&**self, |rest| rest.trim_start_matches([' ', '_', '-'])) {
            "positive" | "pos" | "1" => 1,
            "negative" | "neg" | "-1" => -1,
            "neutral" | "neu" | "0" | "mixed" | "conflict" => 0,
            _ => return None,
        };
        Some(if strong.is_some() { 2 * sign } else { sign })
    }
}

/// Longer numbers are identifiers, which rounding could merge.
fn number(name: &str) -> Option<f64> {
    let decimal_comma = name.split_once(',').is_some_and(|(_, digits)| digits.len() != 3);
    name.replacen(',', ".", usize::from(decimal_comma))
        .parse()
        .ok()
        .filter(|number: &f64| number.abs() < 1e15)
}

impl Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Ord for Label {
    fn cmp(&self, other: &Self) -> Ordering {
        let [a, b] = [self, other].map(|label| number(label).unwrap_or(f64::INFINITY));
        a.total_cmp(&b).then_with(|| self.0.cmp(&other.0))
    }
}

impl PartialOrd for Label {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Renames, merges or drops classes. It is written `0=negative,1=negative,2=`, or in a config
/// also as a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Rules", into = "String")]
pub struct LabelMap(BTreeMap<Label, Option<Label>>);

impl LabelMap {
    pub(crate) fn has_rule_for(&self, label: &Label) -> bool {
        self.0.contains_key(label)
    }
}

impl FromStr for LabelMap {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let rule = |rule: &str| {
            let parsed = rule
                .split_once('=')
                .and_then(|(from, to)| Some((Label::new(from)?, Label::new(to))));
            parsed.ok_or_else(|| {
                Error::Setting(
                    format!("`{rule}` in the label map is neither OLD=NEW nor OLD=").into(),
                )
            })
        };
        text.split(',').filter(|rule| !rule.trim().is_empty()).map(rule).try_collect().map(Self)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected rules such as `0=negative,2=`, or a table of them")]
enum Rules {
    Line(String),
    Table(BTreeMap<String, serde_json::Value>),
}

impl TryFrom<Rules> for LabelMap {
    type Error = Error;

    fn try_from(rules: Rules) -> Result<Self> {
        match rules {
            Rules::Line(line) => line.parse(),
            Rules::Table(table) => {
                table.iter().map(|(old, new)| format!("{old}={}", cell_text(new))).join(",").parse()
            }
        }
    }
}

impl From<LabelMap> for String {
    fn from(map: LabelMap) -> Self {
        map.0.iter().map(|(from, to)| format!("{from}={}", to.as_deref().unwrap_or(""))).join(",")
    }
}

/// Turns the spellings in a file into labels.
#[derive(Default)]
pub struct Labeller {
    map: LabelMap,
    /// Each spelling's label, and whether the map dropped it.
    known: FxHashMap<Box<str>, (Option<Label>, bool)>,
    /// How many labels the map has dropped.
    pub dropped: usize,
}

impl Labeller {
    pub fn new(map: LabelMap) -> Self {
        Self { map, ..Self::default() }
    }

    /// The labels that the map has a rule for, and that have not come up.
    pub fn unused_rules(&self) -> impl Iterator<Item = &Label> {
        let is_new =
            |from: &&Label| self.known.keys().all(|it| Label::new(it).as_ref() != Some(from));
        self.map.0.keys().filter(is_new)
    }

    pub fn label(&mut self, spelling: &str) -> Option<Label> {
        let (label, dropped) = self.known.get(spelling).cloned().unwrap_or_else(|| {
            // After `, ` a table's quotes are not taken off its cell.
            let unquoted =
                spelling.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
            let label = Label::new(unquoted.unwrap_or(spelling));
            let mapped = label.as_ref().and_then(|label| self.map.0.get(label));
            let found = mapped.map_or((label, false), |mapped| (mapped.clone(), mapped.is_none()));
            if self.known.len() < 4 * limits::CLASSES {
                self.known.insert(spelling.into(), found.clone());
            }
            found
        });
        self.dropped += usize::from(dropped);
        label
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_merge_and_numbers_sort_by_value() {
        let labels = ["b", "10", " B ", "1.0", "+1", "-0", "2", "A", "", "NULL", "-1"];
        let labels = labels.into_iter().filter_map(Label::new).sorted().dedup();
        assert_eq!(labels.format(" ").to_string(), "-1 0 1 2 10 a b");
    }

    #[test]
    fn a_map_renames_and_drops() {
        let mut labeller = Labeller::new("0=Negative, 2=, 5=".parse().unwrap());
        let labels = ["0.0", "2", "3", "2"].map(|spelling| labeller.label(spelling));
        assert_eq!((labels, labeller.dropped), (["negative", "", "3", ""].map(Label::new), 2));
        assert_eq!(labeller.unused_rules().join(" "), "5");
        assert!("0".parse::<LabelMap>().is_err());
        let table: LabelMap = toml::from_str("0 = 'Negative'\n1 = 0\n2 = ''").unwrap();
        assert_eq!(table, "0=negative,1=0,2=".parse().unwrap());
    }
}
