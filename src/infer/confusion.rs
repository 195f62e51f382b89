//! Accuracy and F1 of a confusion matrix, with their confidence intervals. All are in percent.

use itertools::{Itertools, iproduct};
use ndarray::Array2;

use super::ClassScores;
use crate::model::Class;

/// The normal distribution's quantile for a two-sided 95% interval.
const Z: f64 = 1.96;

/// Counts, as `[true class, predicted class]`.
#[derive(Clone)]
pub struct Confusion(pub Array2<usize>);

impl Confusion {
    pub fn new(classes: usize) -> Self {
        Self(Array2::zeros((classes, classes)))
    }

    pub fn total(&self) -> usize {
        self.0.sum()
    }

    /// The classes that occur or are predicted.
    pub fn occurring(&self) -> Vec<Class> {
        let occurs = |&class: &Class| self.0.row(class).sum() + self.0.column(class).sum() > 0;
        (0..self.0.nrows()).filter(occurs).collect()
    }

    /// The class with the most labels; the first of equals.
    pub fn majority_class(&self) -> Class {
        self.0
            .rows()
            .into_iter()
            .map(|row| std::cmp::Reverse(row.sum()))
            .position_min()
            .unwrap_or(0)
    }

    /// The same labels, if the majority class were always predicted.
    pub fn of_majority(&self) -> Self {
        let mut constant = Self::new(self.0.nrows());
        constant.0.column_mut(self.majority_class()).assign(&self.0.sum_axis(ndarray::Axis(1)));
        constant
    }

    pub fn class_scores(&self, class: Class) -> ClassScores {
        let hits = self.0[[class, class]];
        let support = self.0.row(class).sum();
        let predicted = self.0.column(class).sum();
        ClassScores {
            precision: percent(hits, predicted),
            recall: percent(hits, support),
            f1: percent(2 * hits, support + predicted),
            support,
        }
    }

    pub fn accuracy(&self) -> f64 {
        percent(self.0.diag().sum(), self.total())
    }

    pub fn accuracy_interval(&self) -> [f64; 2] {
        wilson(self.accuracy(), self.total() as f64)
    }

    pub fn mean_f1(&self, classes: &[Class]) -> f64 {
        let sum: f64 = classes.iter().map(|&class| self.class_scores(class).f1).sum();
        sum / classes.len().max(1) as f64
    }

    /// Wilson's interval, for the number of labels at which an accuracy would vary as much as this
    /// F1 does. A rare class makes that far fewer than there are.
    ///
    /// The variance is the delta method's. Each class gets one more hit and one more miss first,
    /// or one that is always right or always wrong would seem certain.
    pub fn mean_f1_interval(&self, classes: &[Class]) -> [f64; 2] {
        let mut counts = self.0.mapv(|count| count as f64);
        let smoothed =
            self.occurring().into_iter().chain(classes.iter().copied()).unique().collect_vec();
        for (&gold, &predicted) in iproduct!(&smoothed, &smoothed) {
            let others = smoothed.len() as f64 - 1.0;
            counts[[gold, predicted]] += if gold == predicted { 1.0 } else { 1.0 / others };
        }
        let mut mean = 0.0;
        let mut gradient = Array2::<f64>::zeros(counts.dim());
        for &class in classes {
            let size = counts.row(class).sum() + counts.column(class).sum();
            let f1 = 2.0 * counts[[class, class]] / size;
            // The added counts must not pass for evidence, so the variance is that of the real size.
            let real_size = (self.0.row(class).sum() + self.0.column(class).sum()).max(1) as f64;
            let scale = 1.0 / ((size * real_size).sqrt() * classes.len() as f64);
            mean += f1 / classes.len() as f64;
            gradient.row_mut(class).map_inplace(|it| *it -= f1 * scale);
            gradient.column_mut(class).map_inplace(|it| *it -= f1 * scale);
            gradient[[class, class]] += 2.0 * scale;
        }
        let variance = (counts * gradient.pow2()).sum();
        // `min` passes over the NaN of a single class.
        wilson(self.mean_f1(classes), (mean * (1.0 - mean) / variance).min(self.total() as f64))
    }
}

fn percent(part: usize, whole: usize) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// Wilson's score interval for a percentage of `count` trials.
fn wilson(percentage: f64, count: f64) -> [f64; 2] {
    let share = percentage / 100.0;
    let centre = share * count + Z * Z / 2.0;
    let radius = Z * (share * (1.0 - share) * count + Z * Z / 4.0).sqrt();
    [centre - radius, centre + radius].map(|end| (100.0 * end / (count + Z * Z)).clamp(0.0, 100.0))
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_interval_of_accuracy_is_wilsons() {
        let [low, high] = Confusion(ndarray::arr2(&[[40, 10], [10, 40]])).accuracy_interval();
        assert!((low - 71.12).abs() < 0.01 && (high - 86.66).abs() < 0.01, "{low} to {high}");
    }

    #[test]
    fn the_interval_of_f1_holds_the_true_value_in_most_samples() {
        let population = Confusion(ndarray::arr2(&[[70, 5, 2], [6, 8, 2], [2, 2, 3]]));
        let classes = [0, 1, 2];
        let cells =
            population.0.indexed_iter().flat_map(|(at, &count)| vec![at; count]).collect_vec();
        let rng = &mut rand_pcg::Pcg64::seed_from_u64(1);
        for size in [30, 100, 1000] {
            let covers = |_: &usize| {
                let mut sample = Confusion::new(3);
                (0..size).for_each(|_| sample.0[cells[rng.random_range(..cells.len())]] += 1);
                let [low, high] = sample.mean_f1_interval(&classes);
                (low..=high).contains(&population.mean_f1(&classes))
            };
            let covered = (0..1000).filter(covers).count();
            assert!((915..=985).contains(&covered), "{covered} of 1000 samples of {size}");
        }
    }
}
