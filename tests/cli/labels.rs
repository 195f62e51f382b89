//! Which rows and classes a run trains on.

use itertools::{Itertools, iproduct};

use super::{Folder, number};

const TRAIN: &str = "train paper --activation tanh --dropout 0 --learned-dim 8 --backend cpu";

/// Each text has nine votes for its class and one against.
fn folder_with_votes() -> Folder {
    let folder = Folder::new();
    let cues = [
        ("fine", "good", "bad"),
        ("dull", "bad", "good"),
        ("great", "good", "bad"),
        ("poor", "bad", "good"),
    ];
    let [mut votes, mut gold] = ["text,span,label\n"; 2].map(String::from);
    let mut records = String::new();
    for (noun, (cue, right, wrong)) in iproduct!(["film", "book", "song"], cues) {
        let text = format!("the {noun} was {cue}");
        let labels = [[right; 9].as_slice(), &[wrong]].concat();
        votes.extend(labels.iter().map(|label| format!("{text},{noun},{label}\n")));
        gold += &format!("{text},{noun},{right}\n");
        let spans =
            labels.iter().map(|label| serde_json::json!({"start": 4, "end": 8, "label": label}));
        records +=
            &format!("{}\n", serde_json::json!({"text": text, "spans": spans.collect_vec()}));
    }
    folder.write("votes.csv", votes);
    folder.write("votes.jsonl", records);
    folder.write("gold.csv", gold);
    folder
}

#[test]
fn every_repeated_span_label_counts() {
    let folder = folder_with_votes();
    let stage = r#"--train gold.csv --epochs 0 --set stage=[{arch="gbrnn",epochs=60,batch_size=30,data=[{file="votes.csv"}]}]"#;
    for data in ["--train votes.csv --epochs 60", "--train votes.jsonl --epochs 60", stage] {
        let outcome = folder.ok(&format!("{TRAIN} {data} --out m"));
        assert!(
            outcome.stderr.contains("sentences; classes: bad 60, good 60"),
            "{}",
            outcome.stderr
        );
        let predictions = folder.ok("predict m gold.csv --json").json();
        for (prediction, class) in predictions.iter().zip_eq(["good", "bad"].repeat(6)) {
            let probability = number(&prediction["spans"][0]["probabilities"][class]);
            assert!((0.8..0.97).contains(&probability), "{data}: {prediction}");
        }
    }
    for model in ["nb", "logreg", "svm"] {
        let flags = "--train votes.csv --test gold.csv --context text --set holdout=0 --json";
        let scores = folder.ok(&format!("baseline {flags} --model {model}")).json();
        assert_eq!(scores[0]["accuracy"], 100.0, "{model}");
    }
}

#[test]
fn copies_do_not_carry_arbitrary_labels_into_the_holdout() {
    let folder = Folder::new();
    let copies = |n: usize| {
        let label = ["good", "bad"][n % 2];
        format!(
            "__label__{label} word{n} here\n__label__{label} WORD{n} Here\n__label__{label} word{n}  here !\n"
        )
    };
    folder.write("copies.txt", (0..100).map(copies).collect::<String>());
    let epochs = folder
        .ok(&format!("{TRAIN} --train copies.txt --set holdout=0.2 --epochs 20 --json"))
        .json();
    // The held-out words are all unknown, so both classes get the same answers.
    assert!(epochs.iter().all(|epoch| epoch["dev"] == 50.0), "{epochs:?}");
    assert!(number(&epochs[19]["loss"]) < 0.1);
    let scores = folder.ok("baseline --train copies.txt --set holdout=0.2 --json").json();
    assert!(scores[0]["accuracy"] == 50.0 && scores[0]["examples"] == 60);
}

#[test]
fn a_rare_class_is_trained_whatever_the_seed() {
    let folder = Folder::new();
    folder.write(
        "rare.txt",
        "__label__good fine\n__label__good great\n__label__odd meh\n__label__odd MEH\n",
    );
    for seed in 0..8 {
        let outcome = folder.ok(&format!(
            "{TRAIN} --train rare.txt --set holdout=0.5 --epochs 0 --seed {seed} --out m"
        ));
        assert!(outcome.stderr.contains("classes: good 1, odd 2"), "{}", outcome.stderr);
    }
}

#[test]
fn texts_that_dev_or_test_share_with_training_are_counted() {
    let folder = Folder::new();
    folder.write("dev.txt", "__label__good A  FINE film\n__label__bad so dull\n");
    folder.write("test.txt", "__label__good Fine!\n__label__bad not fine\n__label__bad dull\n");
    folder.write("apart.txt", "__label__bad so dull\n");
    for command in ["train paper --epochs 1", "sweep paper --epochs 1 --vary l2=0", "baseline"] {
        let run = |files: &str| folder.ok(&format!("{command} --train train.trees {files}")).stderr;
        let messages = run("--dev dev.txt --test test.txt");
        assert!(
            messages.contains("1 dev examples share") && messages.contains("2 test examples share"),
            "{messages}"
        );
        assert!(!run("--dev apart.txt --test apart.txt").contains("share"));
    }
}

#[test]
fn one_class_in_all_is_an_error() {
    let folder = Folder::with_model();
    folder.write("one.txt", "__label__odd fine\n__label__odd great\n");
    let stage = r#"train paper --train train.trees --set stage=[{data=[{file="one.txt"}]}]"#;
    for command in ["train paper", "train --init model", "sweep paper --vary l2=0", "baseline"] {
        folder.fails(&format!("{command} --train one.txt"), 1, "only the class `odd`");
    }
    folder.fails(stage, 1, "stage 1 has only the class `odd`");
}
