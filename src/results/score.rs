//! Signed scores, for classes that are polarities.

use crate::Label;

/// The 97.5th percentile of the normal distribution.
const Z: f64 = 1.96;

/// For each class, its place from -1 for the most negative to 1 for the most positive.
#[derive(Clone, Debug)]
pub struct Polarities(Vec<f64>);

/// The share of positive labels less that of negative ones, with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NetScore {
    /// From -1 to 1.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Polarities {
    /// `None` unless all classes are polarities, and of both signs.
    pub fn of(classes: &[Label]) -> Option<Self> {
        let grades: Vec<i8> = classes.iter().map(Label::polarity).collect::<Option<_>>()?;
        let lowest = *grades.iter().min().filter(|grade| **grade < 0)?;
        let highest = *grades.iter().max().filter(|grade| **grade > 0)?;
        let scale = f64::from(highest.max(-lowest));
        Some(Self(grades.into_iter().map(|grade| f64::from(grade) / scale).collect()))
    }

    /// The expected polarity, from -1 to 1.
    pub fn score(&self, probabilities: &[f32]) -> f32 {
        let terms = self.0.iter().zip(probabilities).map(|(place, p)| *place as f32 * p);
        terms.sum::<f32>().clamp(-1.0, 1.0)
    }

    /// For so many labels of each class; `None` for none. The interval is Bonett and Price's, which
    /// adds one label of each sign, so that a few that agree do not look certain.
    pub fn net(&self, counts: &[usize]) -> Option<NetScore> {
        let count = |sign: f64| {
            let signed = self.0.iter().zip(counts).filter(|(place, _)| *place * sign > 0.0);
            signed.map(|(_, count)| *count as f64).sum::<f64>()
        };
        let total = counts.iter().sum::<usize>() as f64;
        let value = (count(1.0) - count(-1.0)) / total;
        let [positive, negative] = [1.0, -1.0].map(|sign| (count(sign) + 1.0) / (total + 2.0));
        let centre = positive - negative;
        let margin = Z * ((positive + negative - centre * centre) / (total + 2.0)).sqrt();
        let low = (centre - margin).max(-1.0).min(value);
        let high = (centre + margin).min(1.0).max(value);
        (total > 0.0).then_some(NetScore { value, low, high })
    }
}
