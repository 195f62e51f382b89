//! The built-in model, and training that starts from it.

use itertools::{Itertools, iproduct};
use serde_json::Value;

use super::{Folder, floats, number};

const TRAIN: &str = "train --members 1 --backend cpu --out m";

fn span_labels(folder: &Folder, model: &str, text: &str) -> Vec<Value> {
    let lines = folder.feed(&format!("predict {model} --json"), text).json();
    lines[0]["spans"].as_array().unwrap().iter().map(|span| span["label"].clone()).collect()
}

fn label(folder: &Folder, text: &str) -> Value {
    folder.feed("predict m --json", text).json()[0]["label"].clone()
}

/// A line for each pair of a subject and a predicate.
fn lines(class: &str, subjects: &[&str], predicates: &[&str]) -> String {
    let pairs = iproduct!(subjects, predicates);
    pairs
        .map(|(subject, predicate)| format!("__label__{class} the {subject} {predicate}\n"))
        .join("")
}

#[test]
fn it_is_taken_by_name_and_a_file_of_that_name_by_its_path() {
    let folder = Folder::with_model();
    folder.write("english", folder.read("model"));
    let text = "[[Android]] beats [[iOS]]";
    assert_eq!(span_labels(&folder, "english", text), ["positive", "negative"]);
    assert_eq!(folder.ok("info ./english --json").json()[0]["classes"][0], "bad");
    let spans = gbrnn::Model::english().predict("I love [[Android]]").unwrap().spans;
    assert_eq!(&*spans[0].label, "positive");
}

#[test]
fn sentiment_under_any_names_starts_from_its_layers_and_has_only_the_datas_classes() {
    let folder = Folder::new();
    for [good, bad] in [["positive", "negative"], ["5", "1"]] {
        let subjects = ["film", "meal", "phone"];
        let data = lines(good, &subjects, &["is great", "was lovely"])
            + &lines(bad, &subjects, &["is awful", "was poor"]);
        folder.write("a.txt", data);
        let notes = folder.ok(&format!("{TRAIN} --train a.txt --epochs 1")).stderr;
        assert!(notes.contains("built-in model") && !notes.contains("warning"), "{notes}");
        assert_eq!(folder.ok("info m --json").json()[0]["classes"], serde_json::json!([bad, good]));
        assert_eq!(label(&folder, "I hated their rude staff"), bad);
        assert_eq!(label(&folder, "What a wonderful hotel"), good);
    }
}

#[test]
fn another_task_takes_only_its_word_vectors_and_learns_new_words() {
    let folder = Folder::new();
    let predicates = ["is great", "is awful", "is here", "was lovely", "was poor", "came today"];
    let data = lines("tool", &["zorblax", "quuxle"], &predicates)
        + &lines("pet", &["frimbly", "wuzzock"], &predicates);
    folder.write("a.txt", data);
    let notes = folder.ok(&format!("{TRAIN} --train a.txt --epochs 60 --set holdout=0")).stderr;
    assert!(notes.contains("only its word vectors"), "{notes}");
    assert_eq!(label(&folder, "the quuxle is new"), "tool");
    assert_eq!(label(&folder, "the wuzzock is new"), "pet");
    let forced = folder.ok(&format!("{TRAIN} --train a.txt --epochs 0 --init english")).stderr;
    assert!(!forced.contains("only its word vectors"), "{forced}");
}

#[test]
fn it_masks_names_but_a_model_trained_from_it_reads_them() {
    let folder = Folder::new();
    folder.ok(&format!("{TRAIN} --train train.trees --init english --epochs 0"));
    for (model, masks) in [("english", true), ("m", false)] {
        assert_eq!(folder.ok(&format!("info {model} --json")).json()[0]["masks_names"], masks);
        let [first, second] = ["Oslo", "Real Madrid"].map(|name| {
            let lines =
                folder.feed(&format!("predict {model} --json"), &format!("I saw [[{name}]]"));
            let span = lines.json()[0]["spans"][0].clone();
            assert_eq!(span["text"], name);
            span["probabilities"].clone()
        });
        assert_eq!(first == second, masks);
    }
}

#[test]
fn a_setting_that_it_cannot_take_starts_from_random_weights_with_a_note() {
    let folder = Folder::new();
    let notes = folder.ok(&format!("{TRAIN} --train train.trees --vectors none --epochs 0")).stderr;
    assert!(notes.contains("random weights") && notes.contains("settings: vectors"), "{notes}");
    let config = &folder.ok("info m --json").json()[0]["config"];
    assert!(config["init"] == "none" && config["learned_dim"] == 30);
    let sweep = "sweep --train train.trees --dev train.trees --epochs 1 --backend cpu --json";
    let trials = folder.ok(&format!("{sweep} --trials 1")).json();
    assert!(trials[0]["settings"].get("activation").is_none());
    folder.fails(&format!("{sweep} --vary learned_dim=5,6"), 1, "settings: learned_dim");
    folder.fails("train --train train.trees --init english --learned-dim 5", 2, "cannot change");
}

#[test]
fn a_compressed_model_is_smaller_and_answers_alike() {
    let folder = Folder::new();
    folder.ok("train --train train.trees --vectors none --members 2 --set holdout=0 --out m");
    folder.ok("compress m --out small");
    assert!(3 * folder.read("small").len() < folder.read("m").len());
    assert_eq!(
        floats(&folder.read("small"), "root.weight"),
        floats(&folder.read("m"), "root.weight")
    );
    let loss = |model: &str| {
        number(&folder.ok(&format!("eval {model} train.trees --json")).json()[0]["log_loss"])
    };
    assert!((loss("m") - loss("small")).abs() < 1e-3);

    folder.ok("compress m --words 2 --out small");
    assert_eq!(gbrnn::Model::from_bytes(&folder.read("small")).unwrap().words(), ["fine", "a"]);
    assert!(loss("small") > loss("m"));
    folder.fails("compress m --out m", 1, "would overwrite an input");
}

#[test]
fn named_it_keeps_its_classes_and_as_the_default_it_says_which_go() {
    let folder = Folder::new();
    let classes = || folder.ok("info m --json").json()[0]["classes"].as_array().unwrap().len();
    let praise = lines("positive", &["film", "meal", "phone"], &["is great", "was lovely"]);
    folder.write("a.txt", &praise);
    folder.ok(&format!("{TRAIN} --train a.txt --epochs 1 --init english"));
    assert_eq!((classes(), label(&folder, "I hate this")), (3, "negative".into()));

    folder.write("a.txt", praise + &lines("neutral", &["film", "meal"], &["is here"]));
    let notes = folder.ok(&format!("{TRAIN} --train a.txt --epochs 0")).stderr;
    assert!(classes() == 2 && notes.contains("never answer negative"), "{notes}");
}

#[test]
fn compress_leaves_a_running_models_name_alone() {
    use gbrnn::output::{Destination, RunKind};
    let folder = Folder::new();
    let _run = Destination::named(&folder.0.path().join("m"), RunKind::Train).unwrap();
    folder.fails("compress english --out m", 1, "another run is writing");
}
