//! A tree as SVG. A short text runs from left to right under its tree, as in the paper; a long
//! one runs down the page beside it, so that it needs no more width.

use std::fmt::Write;

use itertools::Itertools;

use super::palette::ClassStyle;
use super::{Explanation, Node, View, escaped, shortened};

/// All sizes are in pixels.
const RADIUS: f32 = 10.0;
const MARGIN: f32 = 22.0;
const LEVEL: f32 = 34.0;
const ROW: f32 = 31.0;
/// Generous for 14-pixel sans-serif type.
const LETTER: f32 = 8.2;
/// The width that the models' trees may take together.
const PAGE: f32 = 1100.0;
const LONGEST_WORD: usize = 24;
pub const UNTRAINED: &str = "untrained kind of node";

pub struct Drawing {
    elements: String,
    size: [f32; 2],
}

impl Drawing {
    pub fn svg(&self) -> String {
        let [width, height] = self.size;
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
             viewBox=\"0 0 {width:.0} {height:.0}\" font-family=\"sans-serif\" font-size=\"14\">\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>{}</svg>\n",
            self.elements
        )
    }

    /// Adds `other` with its top left corner at this point.
    fn place(&mut self, other: &Self, [x, y]: [f32; 2]) {
        _ = write!(
            self.elements,
            "<g transform=\"translate({x:.0} {y:.0})\">{}</g>",
            other.elements
        );
        self.size = [self.size[0].max(x + other.size[0]), self.size[1].max(y + other.size[1])];
    }

    fn caption(text: &str) -> Self {
        let elements =
            format!("<text x=\"12\" y=\"20\" font-weight=\"bold\">{}</text>", escaped(text));
        Self { elements, size: [width(text) * 1.1 + MARGIN, 24.0] }
    }
}

/// Ideographs and emoji are twice as wide as letters.
fn width(text: &str) -> f32 {
    let letters = |c: char| match c {
        '\u{2e80}'.. => 2.0,
        _ if c.is_uppercase() => 1.3,
        _ => 1.0,
    };
    LETTER * text.chars().map(letters).sum::<f32>()
}

/// One text's trees side by side, with a legend, as an SVG file.
pub fn picture(explanation: &Explanation) -> String {
    let mut all = Drawing { elements: String::new(), size: [0.0; 2] };
    for view in &explanation.views {
        let left = all.size[0];
        let named = explanation.views.len() > 1;
        if named {
            all.place(&Drawing::caption(&view.name), [left, 0.0]);
        }
        all.place(&tree(explanation, view), [left, if named { 24.0 } else { 0.0 }]);
    }
    all.place(&legend(std::slice::from_ref(explanation)), [0.0, all.size[1]]);
    all.svg()
}

pub fn tree(explanation: &Explanation, view: &View) -> Drawing {
    let word = |node: &Node| shortened(&explanation.text[node.verdict.range.clone()], LONGEST_WORD);
    let column = |node: &Node| (width(&word(node)) + 10.0).max(ROW + 3.0);
    let leaves = || view.nodes.iter().filter(|node| node.children.is_none());
    let room = PAGE / explanation.views.len() as f32;
    let upright = leaves().map(column).sum::<f32>() + 2.0 * MARGIN <= room;

    // Each node's place along the text, and its height in levels.
    let mut places = Vec::<[f32; 2]>::new();
    let mut length = 0.0;
    for node in &view.nodes {
        places.push(match node.children.map(|children| children.map(|child| places[child])) {
            Some([left, right]) => [(left[0] + right[0]) / 2.0, left[1].max(right[1]) + 1.0],
            None => {
                let extent = if upright { column(node) } else { ROW };
                length += extent;
                [length - extent / 2.0, 0.0]
            }
        });
    }
    let levels = places.last().map_or(0.0, |root| root[1]);
    let point = |[along, height]: [f32; 2]| {
        let across = MARGIN + (levels - height) * if upright { LEVEL } else { 3.0 * RADIUS };
        if upright { [MARGIN / 2.0 + along, across] } else { [across, MARGIN / 2.0 + along] }
    };

    let mut edges = String::new();
    let mut marks = String::new();
    for (node, &place) in view.nodes.iter().zip(&places) {
        let [x, y] = point(place);
        for [to_x, to_y] in node.children.into_iter().flatten().map(|child| point(places[child])) {
            let [bend_x, bend_y] = if upright { [to_x, y] } else { [x, to_y] };
            _ = write!(edges, "M{x:.0} {y:.0}L{bend_x:.0} {bend_y:.0}L{to_x:.0} {to_y:.0}");
        }
        let class_style = ClassStyle::of(&node.verdict.label, &view.classes);
        let disc = disc([x, y], &class_style, Marks::of(node));
        let [percent_x, percent_y] = if upright { [x, y + 22.0] } else { [x + 20.0, y + 3.0] };
        let disc = format!(
            "{disc}<text x=\"{percent_x:.0}\" y=\"{percent_y:.0}\" text-anchor=\"middle\" \
             font-size=\"9\" fill=\"#555\">{:.0}</text>",
            node.confidence()
        );
        _ = write!(marks, "<g><title>{}</title>{disc}</g>", hover(&explanation.text, view, node));
        if node.children.is_none() {
            let (at, anchor) =
                if upright { ([x, y + 37.0], "middle") } else { ([x + 34.0, y + 5.0], "start") };
            _ = write!(
                marks,
                "<text x=\"{:.0}\" y=\"{:.0}\" text-anchor=\"{anchor}\">{}</text>",
                at[0],
                at[1],
                escaped(&word(node))
            );
        }
    }
    let [x, y] = point([length, 0.0]);
    let widest = leaves().map(column).fold(0.0, f32::max);
    Drawing {
        elements: format!(
            "<path d=\"{edges}\" fill=\"none\" stroke=\"#999\" stroke-width=\"1.5\"/>{marks}"
        ),
        size: if upright {
            [x + MARGIN / 2.0, y + 48.0]
        } else {
            [x + 34.0 + widest, y + MARGIN / 2.0]
        },
    }
}

/// What is drawn on a node besides its class.
#[derive(Clone, Copy, Default)]
struct Marks {
    marked: bool,
    differs: bool,
    wrong: bool,
    untrained: bool,
}

impl Marks {
    fn of(node: &Node) -> Self {
        Self {
            marked: node.marked,
            differs: node.differs,
            wrong: node.is_mistake(),
            untrained: node.is_untrained,
        }
    }
}

fn disc(
    [x, y]: [f32; 2],
    ClassStyle { fill, text_colour, symbol }: &ClassStyle,
    Marks { marked, differs, wrong, untrained }: Marks,
) -> String {
    let circle = |radius: f32, style: &str| {
        format!("<circle cx=\"{x:.0}\" cy=\"{y:.0}\" r=\"{radius}\" {style}/>")
    };
    let mut disc = String::new();
    if differs {
        disc += &circle(
            RADIUS + 5.0,
            "fill=\"#fff\" stroke=\"#000\" stroke-width=\"1.5\" stroke-dasharray=\"3 2.5\"",
        );
    }
    let outline = if marked { "stroke=\"#000\" stroke-width=\"3\"" } else { "stroke=\"#777\"" };
    let mut text_colour = *text_colour;
    if untrained {
        disc += &circle(RADIUS, "fill=\"#fff\"");
        let style =
            format!("fill=\"{fill}\" fill-opacity=\".25\" {outline} stroke-dasharray=\"2 2\"");
        disc += &circle(RADIUS, &style);
        text_colour = "#555";
    } else {
        disc += &circle(RADIUS, &format!("fill=\"{fill}\" {outline}"));
    }
    let size = if symbol.chars().count() > 1 { 10 } else { 13 };
    _ = write!(
        disc,
        "<text x=\"{x:.0}\" y=\"{y:.0}\" dy=\".35em\" text-anchor=\"middle\" font-size=\"{size}\" \
         font-weight=\"bold\" fill=\"{text_colour}\">{}</text>",
        escaped(symbol)
    );
    if wrong {
        let cross = format!("<path d=\"M{:.0} {:.0}l7 7m0-7l-7 7\"", x + 7.0, y - 15.0);
        _ = write!(
            disc,
            "{cross} stroke=\"#fff\" stroke-width=\"5\"/>\
             {cross} stroke=\"#000\" stroke-width=\"2\"/>"
        );
    }
    disc
}

/// The phrase, its likeliest classes, and its label if it has one.
pub fn hover(text: &str, view: &View, node: &Node) -> String {
    let classes = view.classes.iter().zip(&node.verdict.probabilities);
    let likeliest = classes.sorted_by(|a, b| b.1.total_cmp(a.1)).take(8);
    let lines = likeliest.map(|(class, share)| format!("{class} {:.1}%", 100.0 * share));
    let phrase = shortened(&text[node.verdict.range.clone()], 120).into_owned();
    let gold = node.gold.iter().map(|gold| format!("labelled {gold}"));
    [phrase]
        .into_iter()
        .chain(lines)
        .chain(gold)
        .chain(node.is_untrained.then(|| UNTRAINED.into()))
        .map(|line| escaped(&line))
        .join("&#10;")
}

/// The classes, and those of the marks that these explanations use.
pub fn legend(explanations: &[Explanation]) -> Drawing {
    let views = || explanations.iter().flat_map(|it| &it.views);
    let lists = views().map(|view| &view.classes).unique();
    let classes = lists.flat_map(|all| {
        all.iter().map(|class| (ClassStyle::of(class, all), Marks::default(), &**class))
    });
    let uses = |mark: fn(&Node) -> bool| views().flat_map(|view| &view.nodes).any(mark);
    let marks = [
        (uses(|node| node.marked), Marks { marked: true, ..Marks::default() }, "marked phrase"),
        (
            uses(|node| node.differs),
            Marks { differs: true, ..Marks::default() },
            "the models differ",
        ),
        (uses(Node::is_mistake), Marks { wrong: true, ..Marks::default() }, "mistake"),
        (uses(|node| node.is_untrained), Marks { untrained: true, ..Marks::default() }, UNTRAINED),
    ];
    let blank = || ClassStyle { fill: "#fff", text_colour: "#000", symbol: String::new() };
    let marks =
        marks.into_iter().filter(|mark| mark.0).map(|(_, marks, name)| (blank(), marks, name));

    let mut legend = Drawing { elements: String::new(), size: [0.0; 2] };
    let mut at = [0.0; 2];
    for (class_style, marks, name) in classes.chain(marks) {
        let name = shortened(name, LONGEST_WORD);
        let elements = format!(
            "{}<text x=\"42\" y=\"25\">{}</text>",
            disc([MARGIN, 20.0], &class_style, marks),
            escaped(&name)
        );
        let entry = Drawing { elements, size: [44.0 + width(&name), 40.0] };
        if at[0] + entry.size[0] > 0.75 * PAGE {
            at = [0.0, at[1] + ROW];
        }
        legend.place(&entry, at);
        at[0] += entry.size[0];
    }
    legend
}
