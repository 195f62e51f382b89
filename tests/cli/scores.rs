//! What stands beside a score, calibration, class weights and the baseline's choices.

use super::{Folder, number};

const TRAIN: &str = "train --vectors none --members 1 --backend cpu --set subwords=0 --out m";

/// A third of the texts with the cue are spam, and no others.
fn rare_class() -> String {
    let rows =
        [("ham", "see you soon", 170), ("ham", "free offer", 20), ("spam", "free offer", 10)];
    rows.map(|(class, text, count)| format!("__label__{class} {text}\n").repeat(count)).concat()
}

#[test]
fn a_rare_class_is_weighted_by_default_and_the_run_says_so() {
    let folder = Folder::new();
    folder.write("a.txt", rare_class());
    let run = |flags: &str| {
        let outcome =
            folder.ok(&format!("{TRAIN} --train a.txt --dev a.txt --test a.txt --json{flags}"));
        let recall = number(&outcome.json().last().unwrap()["per_class"]["spam"]["recall"]);
        (recall, outcome.stderr)
    };
    let (recall, notes) = run("");
    assert!(recall == 100.0 && notes.contains("class weights: ham 1.0, spam 3.2"), "{notes}");
    assert!(notes.contains("dev macro_f1") && notes.contains("on 200 labels (95% interval"));
    assert_eq!(run(" --set class_weights=none").0, 0.0);
    assert_eq!(run(" --set class_weights.spam=5").0, 100.0);
    folder.fails(&format!("{TRAIN} --train a.txt --set class_weights.eggs=2"), 2, "names `eggs`");
}

#[test]
fn probabilities_are_calibrated_on_the_dev_set() {
    let folder = Folder::new();
    let clean = "__label__good fine\n__label__bad dull\n";
    folder.write("a.txt", clean.repeat(50));
    folder
        .write("dev.txt", (clean.repeat(3) + "__label__bad fine\n__label__good dull\n").repeat(20));
    let eval = |flags: &str| {
        folder.ok(&format!("{TRAIN} --train a.txt --epochs 20 {flags}"));
        folder.ok("eval m dev.txt --json").json().remove(0)
    };
    let raw = eval("--set holdout=0");
    let calibrated = eval("--dev dev.txt");
    assert!(number(&raw["calibration_error"]) > 15.0, "{raw}");
    assert!(number(&calibrated["calibration_error"]) < 3.0, "{calibrated}");
    assert!(number(&calibrated["log_loss"]) < number(&raw["log_loss"]));
    assert!(calibrated["accuracy"] == 75.0 && calibrated["majority"]["accuracy"] == 50.0);
    assert!(folder.ok("eval m dev.txt").stdout.contains("67.8 to 81.1"));
}

#[test]
fn the_dev_set_chooses_the_baselines_context() {
    let folder = Folder::new();
    let rows = "love so so so so it,it,good\nhate so so so so it,it,bad\n";
    folder.write("a.csv", format!("text,span,label\n{rows}"));
    let outcome = folder.ok("baseline --train a.csv --dev a.csv --json");
    assert!(outcome.stderr.contains("--context text") && outcome.json()[0]["accuracy"] == 100.0);
    assert!(outcome.json()[0].get("log_loss").is_none());
}
