//! How each class is drawn. Colours stay apart for colour-blind eyes, and a symbol says the same.

use crate::data::Label;

/// Okabe and Ito's colours.
const BLUE: &str = "#0072b2";
const VERMILION: &str = "#d55e00";
const OTHERS: [&str; 7] = [VERMILION, BLUE, "#f0e442", "#009e73", "#56b4e9", "#cc79a7", "#e69f00"];
const GREY: &str = "#dcdcdc";
/// For five grades, from the lowest.
const SCALE: [&str; 5] = [VERMILION, "#f5b97f", GREY, "#8fc7ec", BLUE];

pub struct ClassStyle {
    pub fill: &'static str,
    /// A colour that can be read on `fill`.
    pub text_colour: &'static str,
    pub symbol: String,
}

impl ClassStyle {
    pub fn of(label: &Label, classes: &[Label]) -> Self {
        let place = classes.iter().position(|class| class == label).unwrap_or(0);
        let graded =
            classes.len() == SCALE.len() && classes.iter().all(|it| it.parse::<f64>().is_ok());
        let start = |label: &Label| label.chars().take(2).collect::<String>();
        let is_clear =
            |label| classes.iter().filter(|other| start(other) == start(label)).count() == 1;
        let polar = classes.iter().all(|it| ["positive", "negative", "neutral"].contains(&&**it));
        let (fill, symbol) = match &**label {
            "positive" if polar => (BLUE, "+".into()),
            "negative" if polar => (VERMILION, "−".into()),
            "neutral" if polar => (GREY, "0".into()),
            _ => (
                if graded { SCALE[place] } else { OTHERS[place % OTHERS.len()] },
                if classes.iter().all(is_clear) { start(label) } else { (place + 1).to_string() },
            ),
        };
        Self {
            fill,
            text_colour: if [BLUE, VERMILION].contains(&fill) { "#fff" } else { "#000" },
            symbol,
        }
    }
}
