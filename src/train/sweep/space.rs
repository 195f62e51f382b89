//! The settings that a sweep tries.

use std::collections::BTreeMap;
use std::str::FromStr;

use itertools::Itertools;
use rand::RngExt;
use rand_pcg::Pcg64;

use crate::train::RandomStream;
use crate::train::config::is_member_key;
use crate::{Error, Remedy, Result};

/// Keys that decide the data or the scoring, which all trials share.
const SHARED: &str = "train dev test format encoding label_map no_marks column parser holdout \
                      select class_weights extra stage member members init";
const MOST_TRIALS: usize = 10_000;
/// So many random trials share each draw of the keys in which members cannot differ.
const BLOCK: usize = 4;

/// The paper's settings, then ours.
const DEFAULT_AXES: [&str; 18] = [
    "l2_embed=1e-7..1e-3",
    "l2_compose=1e-7..1e-3",
    "l2_root=1e-7..1e-3",
    "l2_decompose=1e-7..1e-3",
    "l2_classify=1e-7..1e-3",
    "learned_dim=15,30,60",
    "down_dim=64,130,200",
    "batch_size=15,30,60",
    "dropout=0.0..0.5",
    "activation=relu,tanh,sigmoid",
    "epochs=10,20",
    "learning_rate=0.005..0.06",
    "leaf_dropout=0.0..0.5",
    "word_dropout=0.0..0.5",
    "inner_dropout=0,0,0.1",
    "damping=1e-4..1e-2",
    "word_damping=1e-6..1e-3",
    "average=0,0.7",
];

/// A trial's keys, each with its value as [`Config::set`](crate::Config::set) takes it.
pub type Settings = BTreeMap<String, String>;

/// One key of a [`Config`](crate::Config), and its values: `KEY=A,B,C` or `KEY=LOW..HIGH`.
/// A range is drawn from evenly, or by its logarithm if it spans a factor of ten.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    key: String,
    values: Values,
    /// Whether a sweep that starts from a model leaves it out.
    pub(super) only_from_scratch: bool,
}

#[derive(Clone, Debug, PartialEq)]
enum Values {
    Listed(Vec<String>),
    Range(f64, f64),
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &str| Err(Error::Setting(format!("`{text}`: {cause}").into()));
        let Some((key, values)) = text.split_once('=') else {
            return refuse("expected KEY=A,B,C or KEY=LOW..HIGH");
        };
        let key = key.trim().replace('-', "_");
        if SHARED.split_whitespace().any(|shared| key.split('.').next() == Some(shared)) {
            return refuse("all trials share this key, so a sweep cannot vary it");
        }
        let ends = values
            .split_once("..")
            .map(|ends| <[_; 2]>::from(ends).map(|end| end.trim().parse::<f64>()));
        let values = match ends {
            Some([Ok(low), Ok(high)]) if low < high && (high - low).is_finite() => {
                Values::Range(low, high)
            }
            Some([Ok(_), Ok(_)]) => {
                return refuse("a range goes from a finite number up to another");
            }
            _ => {
                let mut depth = 0;
                let separates = |c| {
                    depth += i32::from(c == '[') - i32::from(c == ']');
                    c == ',' && depth == 0
                };
                Values::Listed(values.split(separates).map(|value| value.trim().into()).collect())
            }
        };
        Ok(Self { key, values, only_from_scratch: false })
    }
}

impl Axis {
    /// What a sweep varies unless it is told. One that starts from a model leaves out the activation
    /// and the sizes.
    pub fn usual() -> Vec<Self> {
        let axes = DEFAULT_AXES.iter().filter_map(|axis| axis.parse::<Self>().ok());
        let is_shape = |key: &str| ["activation", "learned_dim", "down_dim"].contains(&key);
        axes.map(|axis| Self { only_from_scratch: is_shape(&axis.key), ..axis }).collect()
    }

    /// The key that it varies.
    pub fn key(&self) -> &str {
        &self.key
    }

    fn draw(&self, rng: &mut Pcg64) -> String {
        let number = match self.values {
            Values::Listed(ref values) => return values[rng.random_range(..values.len())].clone(),
            Values::Range(low, high) if low > 0.0 && high >= 10.0 * low => {
                rng.random_range(low.ln()..high.ln()).exp()
            }
            Values::Range(low, high) => rng.random_range(low..high),
        };
        if is_member_key(&self.key) || self.key == "average" {
            format!("{:?}", format!("{number:.1e}").parse().unwrap_or(number))
        } else {
            format!("{number:.0}")
        }
    }
}

/// The whole grid; or, given a `count` or a range, distinct random trials. A larger count only
/// adds to those of a smaller one.
pub fn trials(axes: &[Axis], count: Option<usize>, seed: u64) -> Result<Vec<Settings>> {
    if let Some(twice) = axes.iter().map(Axis::key).duplicates().next() {
        return Err(Error::Setting(format!("`{twice}` is varied twice").into()));
    }
    let lists = axes.iter().map(|Axis { key, values, .. }| match values {
        Values::Listed(values) => Some(values.iter().map(|value| (key.clone(), value.clone()))),
        Values::Range(..) => None,
    });
    let block = if axes.iter().any(|axis| is_member_key(&axis.key)) { BLOCK } else { 1 };
    let draw = |trial: usize| -> Settings {
        let mut rngs =
            [2 * (trial / block), 2 * trial + 1].map(|at| RandomStream::Trials.rng(seed, at));
        let value = |axis: &Axis| {
            (axis.key.clone(), axis.draw(&mut rngs[usize::from(is_member_key(&axis.key))]))
        };
        axes.iter().map(value).collect()
    };
    let trials: Vec<_> = match (lists.collect::<Option<Vec<_>>>(), count) {
        (Some(lists), None) => {
            let grid = lists.into_iter().multi_cartesian_product().map(Settings::from_iter);
            grid.take(MOST_TRIALS + 1).unique().collect()
        }
        (_, count) => (0..4 * MOST_TRIALS).map(draw).unique().take(count.unwrap_or(24)).collect(),
    };
    if (1..=MOST_TRIALS).contains(&trials.len()) {
        return Ok(trials);
    }
    Err(Error::Setting(
        Remedy::SetTrials.after(format!("a sweep takes from 1 to {MOST_TRIALS} trials")),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn axes(texts: &[&str]) -> Vec<Axis> {
        texts.iter().map(|text| text.parse().unwrap()).collect()
    }

    #[test]
    fn lists_make_a_grid() {
        let grid = trials(&axes(&["epochs=1, 2", r#"lexicons=[],["a","../b"]"#]), None, 1).unwrap();
        let grid = grid.iter().map(|trial| trial.values().join(" ")).collect_vec();
        assert_eq!(grid, ["1 []", r#"1 ["a","../b"]"#, "2 []", r#"2 ["a","../b"]"#]);
    }

    #[test]
    fn random_trials_are_in_range_share_shapes_and_can_be_extended() {
        let axes = axes(&["l2=1e-6..1e-2", "learned-dim=10..50"]);
        let [few, many] = [6, 200].map(|count| trials(&axes, Some(count), 1).unwrap());
        assert_eq!(few, many[..6]);
        assert!((40..60).contains(&many.iter().map(|trial| &trial["learned_dim"]).dedup().count()));
        let small = many.iter().filter(|trial| trial["l2"].parse::<f64>().unwrap() < 1e-4).count();
        assert!((70..130).contains(&small));
        assert!(
            many.iter().all(|trial| (10..=50).contains(&trial["learned_dim"].parse().unwrap()))
        );
        assert_eq!(Axis::usual().len(), DEFAULT_AXES.len());
    }
}
