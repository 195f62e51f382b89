//! A generated corpus in which a name's class depends on its context alone.

use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::RandomStream;
use crate::data::{Example, Label};

const NAMES: [&str; 12] = [
    "Android", "iOS", "Linux", "Windows", "Firefox", "Chrome", "Python", "Rust", "Vim", "Emacs",
    "Paris", "London",
];

/// Each comparison, its negation, and whether it favours the first name.
const COMPARISONS: [(&str, &[&str], bool); 10] = [
    ("beats", &["does not beat", "doesn't beat", "never beats"], true),
    ("outperforms", &["does not outperform", "never outperforms"], true),
    ("crushes", &["does not crush", "cannot crush"], true),
    ("wins against", &["does not win against", "never wins against"], true),
    ("is better than", &["is not better than", "isn't better than"], true),
    ("is faster than", &["is not faster than"], true),
    ("loses to", &["does not lose to", "doesn't lose to", "never loses to"], false),
    ("trails", &["does not trail", "never trails"], false),
    ("is worse than", &["is not worse than", "isn't worse than"], false),
    ("is slower than", &["is not slower than"], false),
];

const FRAMES: [(&str, &str); 6] =
    [("", ""), ("", ""), ("", "."), ("I think ", ""), ("Honestly, ", "!"), ("", " these days.")];

/// Comparisons such as "Android does not beat iOS", with both names labelled `positive` or
/// `negative`: a training set, and a test set whose pairs of names it never puts in that
/// comparison. Every name is on both sides equally often.
pub fn demo_corpus() -> (Vec<Example>, Vec<Example>) {
    let rng = &mut RandomStream::Generated.rng(0, 0);
    let mut examples = Vec::new();
    for ((first, second), (plain, negations, favours_first), negated) in
        iproduct!(NAMES.iter().cartesian_product(&NAMES), COMPARISONS, [false, true])
    {
        if first == second {
            continue;
        }
        let verb = negations.choose(rng).filter(|_| negated).unwrap_or(&plain);
        let (before, after) = FRAMES[rng.random_range(..FRAMES.len())];
        let mut example =
            Example::marked(&format!("{before}[[{first}]] {verb} [[{second}]]{after}"));
        for (span, wins) in
            example.spans.iter_mut().zip([favours_first != negated, favours_first == negated])
        {
            span.label = Label::new(if wins { "positive" } else { "negative" });
        }
        examples.push(example);
    }
    examples.shuffle(rng);
    let test = examples.split_off(examples.len() * 5 / 6);
    (examples, test)
}
