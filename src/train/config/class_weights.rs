//! How much each class counts.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::data::{Example, Label};
use crate::{Error, Result};

/// `auto` weights a class until the commonest outweighs it only so many times.
const USUAL_IMBALANCE: f32 = 6.0;
/// A larger weight would mostly add false alarms for a class with a handful of labels.
const LARGEST_AUTO_WEIGHT: f32 = 8.0;

/// Factors on the odds of each class. They apply to the trained model's probabilities, once its
/// epochs are chosen.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", expecting = "`auto`, `none`, `balanced` or a table of weights")]
pub enum ClassWeights {
    /// A class that is more than 6 times rarer than the commonest gets the weight that would make it
    /// 6 times rarer, up to 8.
    Auto,
    /// Every class has the weight 1.
    None,
    /// Every class counts as if it were as common as the commonest.
    Balanced,
    /// By the name of the class. Others have the weight 1.
    #[serde(untagged)]
    Given(BTreeMap<String, f64>),
}

impl ClassWeights {
    /// The weight of each class, unless all are 1.
    pub(crate) fn of(&self, classes: &[Label], examples: &[&Example]) -> Result<Option<Vec<f32>>> {
        let rarities = rarities(classes, examples).into_iter();
        let weights: Vec<f32> = match self {
            Self::None => return Ok(None),
            Self::Auto => {
                rarities.map(|it| (it / USUAL_IMBALANCE).clamp(1.0, LARGEST_AUTO_WEIGHT)).collect()
            }
            Self::Balanced => rarities.collect(),
            Self::Given(given) => {
                let mut weights = vec![1.0; classes.len()];
                for (name, &weight) in given {
                    let label = Label::new(name);
                    let Some(class) = classes.iter().position(|it| Some(it) == label.as_ref())
                    else {
                        let known = classes.iter().join(", ");
                        let cause =
                            format!("`class_weights` names `{name}`, but the classes are {known}");
                        return Err(Error::Setting(cause.into()));
                    };
                    weights[class] = weight as f32;
                }
                weights
            }
        };
        Ok(weights.iter().any(|&weight| weight != 1.0).then_some(weights))
    }
}

/// How many times commoner the commonest class is than each; 1 for a class without labels. If most
/// examples label their whole text, only those labels count, since they are what is scored.
fn rarities(classes: &[Label], examples: &[&Example]) -> Vec<f32> {
    let texts = examples.iter().filter_map(|example| example.label.as_ref());
    let counts = if 2 * texts.clone().count() > examples.len() {
        texts.counts()
    } else {
        examples.iter().flat_map(|example| example.labels()).counts()
    };
    let most = counts.values().copied().max().unwrap_or(1) as f32;
    classes
        .iter()
        .map(|class| counts.get(class).map_or(1.0, |&count| most / count as f32))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_weights_only_a_rare_class_and_only_so_far() {
        let classes = ["a", "b", "c", "d", "absent"].map(|name| Label::new(name).unwrap());
        let example = |class: &Label| Example { label: Some(class.clone()), ..Example::default() };
        let examples = classes
            .iter()
            .zip([120, 20, 4, 1])
            .flat_map(|(it, count)| vec![example(it); count])
            .collect_vec();
        let examples = examples.iter().collect_vec();
        let of = |weights: ClassWeights| weights.of(&classes, &examples).unwrap();
        assert_eq!(of(ClassWeights::Auto).unwrap(), [1.0, 1.0, 5.0, 8.0, 1.0]);
        assert_eq!(of(ClassWeights::Balanced).unwrap(), [1.0, 6.0, 30.0, 120.0, 1.0]);
        assert_eq!(
            of(ClassWeights::Given([("B".into(), 2.0)].into())).unwrap(),
            [1.0, 2.0, 1.0, 1.0, 1.0]
        );
        assert_eq!(ClassWeights::Auto.of(&classes, &examples[..140]).unwrap(), None);
    }
}
