//! Texts of many sentences.

use itertools::Itertools;
use rand::SeedableRng;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_pcg::Pcg64;
use serde_json::Value;

use super::{Folder, number};

const TRAIN: &str = "--vectors none --members 1 --epochs 4 --backend cpu";

/// So many good and so many bad sentences, of seven tokens each, in a random order.
fn sentences(counts: [usize; 2], rng: &mut Pcg64) -> Vec<String> {
    let cues = [["fine", "great", "lovely", "warm"], ["dull", "poor", "awful", "cold"]];
    let mut sentences = Vec::new();
    for (cues, count) in cues.into_iter().zip(counts) {
        for _ in 0..count {
            let noun = ["film", "plot", "cast", "score", "ending"].choose(rng).unwrap();
            sentences.push(format!("I thought the {noun} was {} .", cues.choose(rng).unwrap()));
        }
    }
    sentences.shuffle(rng);
    sentences
}

/// Labelled texts of `length` sentences, of which `agreeing` have the text's class.
fn texts(classes: &[&str], [length, agreeing]: [usize; 2], rng: &mut Pcg64) -> String {
    let text = |&class: &&str| {
        let good = if class == "good" { agreeing } else { length - agreeing };
        format!("__label__{class} {}\n", sentences([good, length - good], rng).join(" "))
    };
    classes.iter().map(text).collect()
}

fn folder_with_sentence_model(parser: &str, rng: &mut Pcg64) -> Folder {
    let folder = Folder::new();
    folder.write("short.txt", texts(&["good", "bad"].repeat(200), [1, 1], rng));
    folder
        .ok(&format!("train --train short.txt {TRAIN} --set epochs=30 --parser {parser} --out m"));
    folder
}

fn predict(folder: &Folder, flags: &str, lines: &[String]) -> Vec<Value> {
    folder.write("lines.txt", lines.join("\n"));
    folder.ok(&format!("predict m lines.txt --json --backend cpu{flags}")).json()
}

fn good(verdict: &Value) -> f64 {
    number(&verdict["probabilities"]["good"])
}

#[test]
fn an_evenly_mixed_text_gets_the_mean_of_its_sentences() {
    let rng = &mut Pcg64::seed_from_u64(1);
    for parser in ["english", "balanced"] {
        let folder = folder_with_sentence_model(parser, rng);
        let sentences = sentences([50, 50], rng);
        let alone = predict(&folder, "", &sentences).iter().map(good).collect_vec();
        assert!(alone.iter().all(|p| (p - 0.5).abs() > 0.3), "{alone:?}");
        let text = [sentences.join(" ")];
        let whole = good(&predict(&folder, "", &text)[0]);
        assert!((whole - alone.iter().sum::<f64>() / 100.0).abs() < 0.01, "{parser}: {whole}");
        assert!((whole - 0.5).abs() < 0.1, "{parser}: {whole}");

        let nodes = &predict(&folder, " --all-nodes", &text)[0]["spans"];
        assert!(nodes.as_array().unwrap().len() == 1399 && good(&nodes[1398]) == whole);
        folder
            .write("parsed.trees", folder.ok(&format!("parse lines.txt --parser {parser}")).stdout);
        assert_eq!(good(&folder.ok("predict m parsed.trees --json").json()[0]), whole);
        let run_on = good(&predict(&folder, "", &[text[0].replace(" .", "")])[0]);
        assert!((run_on - 0.5).abs() < 0.3, "{parser}: {run_on}");
    }
}

#[test]
fn a_span_is_read_in_its_own_sentence_only_if_the_text_is_long() {
    let rng = &mut Pcg64::seed_from_u64(2);
    let folder = folder_with_sentence_model("balanced", rng);
    let [first, second] = ["the cast was dull .", "the plot was fine ."];
    let lines = [
        "the [[cast]] was dull .".into(),
        format!("[[{first}]]"),
        format!("[[{second}]]"),
        format!("{} the [[cast]] was dull .", [second; 19].join(" ")),
        format!("{} the [[cast]] was dull .", [second; 20].join(" ")),
        format!("{} [[{first} {second}]]", [second; 20].join(" ")),
    ];
    let spans = predict(&folder, "", &lines).iter().map(|it| good(&it["spans"][0])).collect_vec();
    assert!((spans[3] - spans[0]).abs() > 1e-4 && (spans[4] - spans[0]).abs() < 1e-6, "{spans:?}");
    assert!((spans[5] - (spans[1] + spans[2]) / 2.0).abs() < 1e-6, "{spans:?}");
}

#[test]
fn labels_on_long_texts_train_a_model_even_if_one_class_is_commoner() {
    let folder = Folder::new();
    let rng = &mut Pcg64::seed_from_u64(3);
    let classes = ["good", "good", "good", "bad"];
    folder.write("long.txt", texts(&classes.repeat(30), [25, 18], rng));
    folder.write("test.txt", texts(&classes.repeat(10), [25, 18], rng));
    // The first calibrates on the held-out texts, and the second on the training texts.
    for run in [
        "train --set holdout=0.2",
        "train --set holdout=0",
        "sweep --set holdout=0.2 --vary l2=0,1e-5",
    ] {
        let outcome = folder.ok(&format!("{run} --train long.txt {TRAIN} --out m"));
        assert!(
            !run.contains("train --set holdout=0.2") || outcome.stderr.contains("bad 24, good 72")
        );
        let scores = &folder.ok("eval m test.txt --json").json()[0];
        assert!(scores["examples"] == 40 && number(&scores["accuracy"]) >= 95.0, "{run}: {scores}");
        let predictions = folder.ok("predict m test.txt --json").json();
        assert!(good(&predictions[0]) > 0.8 && good(&predictions[3]) < 0.3, "{run}");
    }
    let tuned = folder.ok("train --init m --train train.trees --out tuned");
    assert!(tuned.stderr.contains("loses its calibration"));
}
