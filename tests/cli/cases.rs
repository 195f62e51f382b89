//! Files as people have them. `tests/cases` holds a small one of each kind, with invented texts.

use std::path::Path;

use gbrnn::{ReadOptions, Reader};
use itertools::Itertools;

use super::Folder;

const TRAIN: &str = "train paper --epochs 0 --set holdout=0 --backend cpu --out m --train";
const NOUNS: &str = "soup:positive kettle:negative garden:positive lift:negative";
const TEXTS: &str = "positive negative positive negative";

fn case(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(name)).unwrap()
}

fn folder_with(name: &str) -> Folder {
    let folder = Folder::new();
    folder.write(name, case(name));
    folder
}

/// `words:label` for each span, and the label of each whole text. `flags` are a label map and
/// columns.
fn labels(name: &str, flags: &[&str]) -> String {
    let mut options = ReadOptions::default();
    for flag in flags {
        match flag.split_once('=').unwrap() {
            ("0", _) => options.label_map = flag.parse().unwrap(),
            (role, field) => drop(options.columns.insert(role.into(), field.into())),
        }
    }
    let text = String::from_utf8(case(name)).unwrap();
    let examples = Reader::from_text(name, text, &options).unwrap().map(Result::unwrap);
    let labels = examples.flat_map(|example| {
        assert!(example.text.ends_with('.') && !example.text.contains(['\t', '_']), "{name}");
        let spans = example.spans.iter().map(|span| {
            format!("{}:{}", &example.text[span.range.clone()], span.label.as_ref().unwrap())
        });
        let whole = example.label.iter().chain(&example.votes).join("+");
        spans.chain((!whole.is_empty()).then_some(whole)).collect_vec()
    });
    labels.collect_vec().join(" ")
}

#[test]
fn each_kind_of_file_gives_its_labels() {
    for (name, flags, expected) in [
        (
            "aspect-unmapped.csv",
            &[][..],
            "soup:positive lift:negative garden:positive kettle:negative",
        ),
        ("aspect-columns.csv", &[], NOUNS),
        ("sentence-label.tsv", &[], "1 0 1 0"),
        ("json-column-typo.jsonl", &[], "soup:1 lift:-1 garden:1"),
        ("headerless.csv", &["text=6", "label=1"], "4 0 4 0"),
        ("label-tab-text.tsv", &["text=2", "label=1"], "1 0 1 0"),
        ("text-tab-label.txt", &["text=1", "label=2"], "1 0 1 0"),
        ("doccano-spans.jsonl", &[], NOUNS),
        ("doccano-entities.jsonl", &[], NOUNS),
        ("newsmtsc.jsonl", &["text=sentence_normalized"], "soup:6 kettle:2 garden:6 lift:2"),
        ("ls-min.json", &[], NOUNS),
        ("ls-export.csv", &[], NOUNS),
        ("ls-perregion.json", &[], NOUNS),
        ("ls-perregion-types.json", &[], NOUNS),
        ("ls-two-choices.json", &["label=sentiment"], TEXTS),
        ("prodigy-reject.jsonl", &[], TEXTS),
        ("prodigy-accept.jsonl", &[], TEXTS),
        ("spacy-cats.jsonl", &[], TEXTS),
        ("pyabsa.apc", &[], NOUNS),
        (
            "pyabsa-012.apc",
            &["0=negative,1=neutral,2=positive"],
            &NOUNS.replace("n:positive", "n:neutral"),
        ),
        ("fasttext-last.txt", &[], TEXTS),
        ("fasttext-glued.txt", &[], TEXTS),
        ("setfit.csv", &[], "tea:negative sandwich:positive tea:positive wi-fi:positive"),
        ("utf16-offsets.jsonl", &[], NOUNS),
    ] {
        assert_eq!(labels(name, flags), expected, "{name}");
    }
    assert!(labels("ls-annotators.json", &[]).starts_with("positive+neutral+positive negative+"));
}

#[test]
fn training_says_what_it_took_and_counted() {
    for (name, notes) in [
        ("aspect-columns.csv", ["`Sentence` as text", "`Aspect Term` as span", "4 labelled spans"]),
        ("prodigy-reject.jsonl", ["format jsonl", "4 labelled whole texts", "skipped 3 answers"]),
        ("utf16-offsets.jsonl", ["`spans` as spans", "4 labelled spans", "UTF-16"]),
        ("ls-annotators.json", ["`sentiment` as label", "4 labelled whole texts", "neutral"]),
    ] {
        let stderr = folder_with(name).ok(&format!("{TRAIN} {name}")).stderr;
        assert!(notes.iter().all(|note| stderr.contains(note)), "{stderr}");
    }
}

#[test]
fn every_annotator_counts_in_a_score_and_a_task_gets_one_answer() {
    let folder = folder_with("ls-annotators.json");
    folder.ok(&format!("{TRAIN} ls-annotators.json"));
    let scores = folder.ok("eval m ls-annotators.json --json --backend cpu").json().remove(0);
    assert!(scores["examples"] == 12 && scores["accuracy"] == scores["root_accuracy"]);
    assert_eq!(folder.ok("predict m ls-annotators.json --json --backend cpu").json().len(), 4);
}

#[test]
fn a_refusal_says_what_the_file_seems_to_be_and_what_to_do() {
    for (name, flags, messages) in [
        ("json-column-typo.jsonl", " --column span=mentoin", ["no `mentoin`", "field"]),
        ("aspect-columns.csv", " --column span=mentoin", ["no `mentoin`", "column"]),
        ("headerless.csv", "", ["no header", "--column text=6 --column label=1"]),
        ("label-tab-text.tsv", "", ["no header", "--column text=2 --column label=1"]),
        ("text-tab-label.txt", "", ["--format text", "--column text=1 --column label=2"]),
        ("ls-two-choices.json", "", ["`topic` or `sentiment`", "--column label=sentiment"]),
        ("aste.txt", "", ["ASTE", "text,span,label"]),
        ("pyabsa.atepc", "", ["a token and its tags", "text,span,label"]),
        ("categories.xml", "", ["aspect categories", "text,span,label"]),
        ("sentfin.csv", "", ["as Python prints", "text,span,label"]),
        ("hub.parquet", "", ["Parquet", "text,span,label"]),
    ] {
        let folder = folder_with(name);
        messages.iter().for_each(|it| folder.fails(&format!("{TRAIN} {name}{flags}"), 1, it));
    }
}

#[test]
fn predict_gives_one_answer_for_three_lines_and_needs_no_choice_of_label() {
    let folder = Folder::with_model();
    for name in ["pyabsa.apc", "ls-two-choices.json", "sentfin.csv"] {
        folder.write(name, case(name));
        assert_eq!(
            folder.ok(&format!("predict model {name} --json --backend cpu")).json().len(),
            4
        );
    }
}

#[test]
fn html_means_what_it_shows_and_stays_in_the_output() {
    let folder = folder_with("html.csv");
    folder.write("shown.txt", "A fine film. Loved it.\nDull & slow. Avoid.\nI <3 this cast\n");
    folder.ok("train paper --train html.csv --epochs 3 --set holdout=0 --backend cpu --out m");
    let [html, shown] = ["html.csv", "shown.txt"].map(|name| {
        folder.ok(&format!("predict m {name} --json --target slow --backend cpu")).json()
    });
    assert!(html.iter().zip_eq(&shown).all(|(a, b)| a["probabilities"] == b["probabilities"]));
    assert_eq!(html[1]["text"], "Dull &amp; slow.<br /><br />Avoid.");
    assert_eq!(html[1]["spans"][0]["start"], 11);
}

#[test]
fn a_bad_record_names_the_flag_that_skips_it() {
    let folder = Folder::new();
    let record = |text: &str, label| format!("{{\"text\": \"{text}\", \"label\": \"{label}\"}}\n");
    let records =
        [record("fine", "a"), record(&"bad lift , ".repeat(3400), "b"), record("dull", "b")];
    folder.write("long.jsonl", records.concat());
    folder.fails(&format!("{TRAIN} long.jsonl"), 1, "--skip-bad");
    let stderr = folder.ok(&format!("{TRAIN} long.jsonl --skip-bad")).stderr;
    assert!(
        stderr.contains("2 labelled whole texts") && stderr.contains("skipped 1 bad"),
        "{stderr}"
    );
    folder.fails("eval m long.jsonl --backend cpu", 1, "--skip-bad");
    assert_eq!(
        folder.ok("eval m long.jsonl --skip-bad --json --backend cpu").json()[0]["examples"],
        2
    );
}

#[test]
fn advice_comes_with_the_error_of_one_record_too() {
    let folder = Folder::with_model();
    folder.write("a.txt", b"fine\ncaf\xe9\n");
    let outcome = folder.feed("predict model a.txt --json --backend cpu", "");
    for told in [&outcome.stdout, &outcome.stderr] {
        assert!(
            told.contains("try --encoding windows-1252") && !told.contains("--skip-bad"),
            "{told}"
        );
    }
}
