//! Naming the kinds of file that we do not read, so that none passes for plain text.

use itertools::Itertools;

const TEXT_ROWS: &str = "save it as a table with a header such as `text,label`, or `text,span,label` \
                         with a row for each span";
pub const SPAN_ROWS: &str = "gbrnn reads a row for each span, under a header such as \
                             `text,span,label`: `The soup was lovely,soup,positive`";

/// Why a file is not read, if its first bytes or its extension show that it is not text.
pub fn binary(head: &str, extension: &str) -> Option<String> {
    let starts = |signature: &str| head.starts_with(signature) && head.contains('\0');
    let kind = match extension {
        _ if starts("PAR1") => "a Parquet file",
        _ if starts("ARROW1") => "an Arrow file",
        _ if starts("SQLite format 3") => "an SQLite database",
        _ if head.starts_with("%PDF-") => "a PDF document",
        "parquet" => "a Parquet file",
        "arrow" | "feather" => "an Arrow file",
        "pkl" | "pickle" => "a Python pickle",
        "spacy" => "spaCy's binary DocBin",
        "numbers" => "a Numbers document",
        "doc" | "docx" | "odt" => "a word processor's document",
        "zip" | "7z" | "tar" | "bz2" | "xz" | "zst" => "an archive, which must be unpacked first",
        _ => return None,
    };
    Some(format!("this seems to be {kind}; {TEXT_ROWS}"))
}

/// Why a file without a header is not read, if its first lines are a data set's own notation.
pub fn notation(lines: &[&str]) -> Option<String> {
    let mostly = |test: &dyn Fn(&str) -> bool| {
        2 * lines.iter().filter(|line| test(line)).count() > lines.len()
    };
    let tags = |line: &str| line.split_whitespace().skip(1).take(4).map(String::from).collect_vec();
    let is_tag = |tag: &str| {
        tag.split_once('-').is_some_and(|(place, kind)| {
            matches!(place, "B" | "I" | "E" | "S" | "T") && kind.starts_with(char::is_alphabetic)
        })
    };
    let is_tagged = |line: &str| {
        line.split_whitespace().count() <= 5
            && tags(line).iter().any(|tag| tag == "O" || is_tag(tag))
    };
    let is_range = |word: &str| {
        word.split_once(',')
            .is_some_and(|(a, b)| a.parse::<i32>().is_ok() && b.parse::<i32>().is_ok())
    };
    let is_quadruple = |line: &str| {
        let words = line.split('\t').nth(1).unwrap_or("").split(' ').collect_vec();
        matches!(words[..], [aspect, _, _, opinion] if is_range(aspect) && is_range(opinion))
    };
    let is_conllu = |line: &str| {
        line.starts_with("# ")
            || (line.split('\t').count() == 10
                && line.starts_with(|c: char| c.is_ascii_digit())
                && !line.contains(' '))
    };
    let has_outside_tag = lines.iter().any(|line| tags(line).iter().any(|tag| tag == "O"));
    let kind = if lines.len() > 2 && has_outside_tag && mostly(&is_tagged) {
        "a token and its tags on each line, as in CoNLL or PyABSA's .atepc"
    } else if mostly(&is_conllu)
        && lines.iter().any(|line| line.starts_with("1\t") && is_conllu(line))
    {
        "a CoNLL-U treebank"
    } else if mostly(&|line| {
        line.split_once("####")
            .is_some_and(|(_, rest)| rest.starts_with('[') || rest.contains("=O"))
    }) {
        "sentences with `####` before their triplets or tags, as in ASTE"
    } else if mostly(&is_quadruple) {
        "sentences with quadruples of token numbers, as in ACOS's .tsv"
    } else if mostly(&|line| ["$LABEL$", "[B-ASP]", "[ASP]"].iter().any(|mark| line.contains(mark)))
    {
        "sentences with PyABSA's `[ASP]` or `$LABEL$` marks"
    } else if mostly(&|line| {
        ["positive", "negative", "neutral"]
            .iter()
            .any(|label| line.strip_suffix(label).is_some_and(|rest| rest.ends_with('@')))
    }) {
        return Some(format!(
            "this seems to be sentences with `@` before their label; {TEXT_ROWS}"
        ));
    } else {
        return None;
    };
    Some(format!("this seems to be {kind}; {SPAN_ROWS}"))
}
