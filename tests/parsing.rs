//! The parser's promises, for any text and any spans.

use gbrnn::{Example, Label, Parser, ReadOptions, Reader, Span};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn brackets(example: &Example) -> String {
    Parser::default().parse(example).unwrap().brackets().join("\n")
}

fn trees(text: &str) -> Vec<gbrnn::Result<Example>> {
    Reader::from_text("a.trees", text, &ReadOptions::default())
        .map_or_else(|error| vec![Err(error)], Iterator::collect)
}

#[test]
fn english_gets_its_phrases() {
    let tree = brackets(&Example::new("The old dog chased a cat."));
    assert_eq!(
        tree,
        "(_ (_ (_ The) (_ (_ old) (_ dog))) (_ (_ (_ chased) (_ (_ a) (_ cat))) (_ .)))"
    );
}

#[test]
fn spans_are_trimmed_moved_and_cut_tokens() {
    let example = Example::marked("un[[happy]] [[ with ]] [[]] it[[]]");
    let parsed = Parser::default().parse(&example).unwrap();
    assert_eq!(parsed.words().join(" "), "un happy with it");
    assert_eq!(
        parsed.nodes.iter().map(|&node| &example.text[parsed.range(node)]).join(" "),
        "happy with it it"
    );
}

#[test]
fn trees_of_other_parsers_grow_from_their_heads() {
    let example = trees(
        "(ROOT (S (NP (DT the) (JJ red) (NN fox)) (VP (VBD put) (NP (PRP it)) \
         (ADVP (RB down))) (. .)))",
    )
    .remove(0)
    .unwrap();
    assert_eq!(
        brackets(&example),
        "(_ (_ (_ the) (_ (_ red) (_ fox))) (_ (_ (_ (_ put) (_ it)) (_ down)) (_ .)))"
    );
}

#[test]
fn the_longest_text_parses_and_a_longer_one_is_refused() {
    let parser = Parser::default();
    assert_eq!(
        parser.parse(&Example::new("word ".repeat(10_000))).unwrap().trees[0].nodes().len(),
        19_999
    );
    assert!(
        parser
            .parse(&Example::new("word ".repeat(10_001)))
            .unwrap_err()
            .to_string()
            .contains("10,000")
    );
}

#[test]
fn a_parser_learns_another_treebank_and_the_same_bytes_each_time() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("left.mrg");
    let words = ["ka", "lo", "mi", "nu", "po"];
    let tree = |w: Vec<&&str>| {
        format!("(A (B (C (N {}) (N {})) (P {})) (V {}))\n", w[0], w[1], w[2], w[3])
    };
    std::fs::write(&path, words.iter().permutations(4).map(tree).collect::<String>()).unwrap();
    let [first, second] = [(); 2].map(|()| Parser::train(std::slice::from_ref(&path)).unwrap());
    assert!(first == second);
    assert_eq!(first.score(&gbrnn::read(&path).unwrap()).f1(), 100.0);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn every_span_is_a_node_and_survives_the_trip_through_brackets(
        text in "a(the |cat |is |[,.!] |:\\)|[(é😀\u{a0}\n]| |\\PC){0,150}",
        ends in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 0..6),
        parser in prop::sample::select(vec!["english", "balanced"]),
    ) {
        let bounds = text.char_indices().map(|(at, _)| at).chain([text.len()]).collect_vec();
        let mut example = Example::new(&text);
        for (class, ends) in ends.iter().enumerate() {
            let [a, b] = ends.map(|end| *end.get(&bounds));
            example.spans.push(Span { range: a.min(b)..a.max(b), label: Label::new(&format!("class ({class})")) });
        }
        let parsed = Parser::open(parser.as_ref()).unwrap().parse(&example).unwrap();
        for (span, &node) in example.spans.iter().zip_eq(&parsed.nodes) {
            let marked = text[span.range.clone()].trim();
            prop_assert!(marked.is_empty() || &text[parsed.range(node)] == marked);
        }
        let written = parsed.brackets();
        let read = trees(&written.join("\n")).into_iter().map(Result::unwrap).collect_vec();
        prop_assert_eq!(read.iter().flat_map(Example::labels).count(), ends.len());
        prop_assert_eq!(&read[0].text, &parsed.words().join(" "));
        prop_assert_eq!(read.iter().map(brackets).collect_vec(), written);
    }

    #[test]
    fn the_tree_reader_gives_a_valid_tree_or_an_error(
        text in "(\\(|\\)|\\(1 a\\)|\\(_ |\\(NP |\\(-NONE- x\\)|é| |\n){0,30}",
    ) {
        for example in trees(&text).into_iter().flatten() {
            let parsed = Parser::default().parse(&example).unwrap();
            prop_assert_eq!(parsed.trees[0].nodes().len(), 2 * parsed.tokens.len() - 1);
            prop_assert_eq!(parsed.words().join(" "), example.text.as_str());
        }
    }
}
