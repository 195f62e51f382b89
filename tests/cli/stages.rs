use super::{Folder, floats, number};

const TRAIN: &str = "train paper --train train.trees --activation tanh --dropout 0";

fn label(folder: &Folder, model: &str, text: &str) -> String {
    let outcome = folder.feed(&format!("predict {model} --json"), text);
    outcome.json()[0]["label"].as_str().unwrap().into()
}

#[test]
fn further_data_teaches_new_words_but_never_a_dev_or_test_text() {
    let folder = Folder::new();
    folder.write("lines.txt", "awful\nA dull film!\n");
    folder.write("lexicon.txt", "grand\t2\ngrim\t-2\n");
    folder.write("tweets.txt", "yay :)\nugh :(\nhmm\nso very fine :D\n");
    folder.write("test.txt", "__label__good So very fine :D\n");
    let flags =
        "--extra-lines bad=lines.txt --extra-lexicon lexicon.txt --extra-emoticons tweets.txt";
    folder.fails(
        &format!("{TRAIN} {flags}"),
        1,
        "lexicon.txt:1: the model never saw the class `positive`",
    );
    let outcome = folder.ok(&format!(
        "{TRAIN} {flags} --label-map positive=good,negative=bad --test train.trees --test test.txt --epochs 80 --out m"
    ));
    assert!(
        outcome.stderr.contains("left out 2 further") && outcome.stderr.contains("10 training")
    );
    let labels = ["awful", "grand", "grim", "yay", "ugh"].map(|word| label(&folder, "m", word));
    assert_eq!(labels, ["bad", "good", "bad", "good", "bad"]);
}

#[test]
fn a_first_stage_trains_the_upward_pass_alone_and_hands_it_on() {
    let folder = Folder::new();
    folder.write(
        "first.txt",
        "__label__up grand\n__label__down grim\n__label__up so grand\n".repeat(3),
    );
    let stage = |map: &str| {
        format!(
            "[[stage]]\nepochs = 40\nlearning_rate = 0.2\ndata = [{{ file = \"first.txt\", label_map = \"{map}\" }}]\n"
        )
    };
    let base =
        "train = [\"train.trees\"]\nvectors = \"none\"\nholdout = 0.0\nmembers = 1\nepochs = 0\n";
    folder.write("none.toml", base);
    folder.write("one.toml", format!("{base}{}", stage("up=good,down=bad")));
    folder.write("own.toml", format!("{base}{}", stage("")));
    let lines = folder.ok("train one.toml --out one --json").json();
    assert!(lines.len() == 40 && lines[0]["stage"] == 1);
    folder.ok("train own.toml --out own");
    folder.ok("train one.toml --set stage=[{epochs=0,data=[{file=\"first.txt\"}]}] --out start");
    let same = |model: &str, tensor| {
        floats(&folder.read(model), tensor) == floats(&folder.read("start"), tensor)
    };
    assert!(
        same("one", "decompose.weight")
            && !same("one", "compose.weight")
            && !same("one", "classify.bias")
    );
    assert!(same("own", "classify.weight") && !same("own", "compose.weight"));
    let model = gbrnn::Model::from_bytes(&folder.read("one")).unwrap();
    assert!(model.words().contains(&"grim".into()) && model.classes().len() == 2);
    folder.fails(
        "train none.toml --set stage=[{learned_dim=3,data=[{file=\"a\"}]}]",
        2,
        "in stage 1",
    );
}

#[test]
fn fine_tuning_keeps_what_was_learned_and_adds_words_and_classes() {
    let folder = Folder::with_model();
    folder.ok("train --init model --train train.trees --epochs 0 --set holdout=0 --out same");
    for tensor in ["embed.learned", "compose.weight", "decompose.weight", "classify.weight"] {
        assert!(floats(&folder.read("same"), tensor) == floats(&folder.read("model"), tensor));
    }
    folder.write("new.txt", "__label__awkward meh\n__label__good splendid\n__label__bad dull\n");
    folder.ok("train --init model --train new.txt --members 2 --set holdout=0 --out tuned");
    let labels = ["meh", "splendid", "fine"].map(|word| label(&folder, "tuned", word));
    assert_eq!(labels, ["awkward", "good", "good"]);
    folder.fails("train --init model --train new.txt --learned-dim 9", 2, "8 learned dimensions");
    folder.fails("train --init model --train new.txt --out model", 1, "would overwrite an input");
}

#[test]
fn fine_tuning_on_one_class_keeps_the_others_and_the_labels_of_whole_texts() {
    let folder = Folder::new();
    let rows = |class: &str, cues: &[&str]| -> String {
        let texts =
            itertools::iproduct!(["film", "plot", "cast", "score", "song"], ["the", "a"], cues);
        texts
            .map(|(noun, article, cue)| format!("__label__{class} {article} {noun} was {cue}\n"))
            .collect()
    };
    let first = rows("good", &["fine", "great", "warm"]) + &rows("bad", &["dull", "poor", "cold"]);
    let corrections = rows("good", &["sick", "wicked", "rad"]);
    folder.write("first.txt", first);
    folder.write("good.txt", &corrections);
    folder.write("nearly.txt", corrections + "__label__bad a song was dull\n");
    folder.write("spans.csv", "text,span,label\nthe film was sick,sick,good\n");
    folder.ok("train --train first.txt --vectors none --members 2 --epochs 30 --out model");
    for data in ["good.txt", "nearly.txt", "spans.csv"] {
        folder.ok(&format!("train --init model --train {data} --out tuned"));
        let scores = &folder.ok("eval tuned first.txt --json").json()[0];
        assert!(number(&scores["accuracy"]) >= 90.0, "{data}: {scores}");
        assert_eq!(label(&folder, "tuned", "a plot was sick"), "good", "{data}");
    }

    folder.write("other.txt", "__label__good fine\n__label__odd meh\n");
    let outcome = folder.ok("train --init model --train other.txt --out tuned");
    assert!(outcome.stderr.contains("the model loses: bad"), "{}", outcome.stderr);
}

#[test]
fn the_running_mean_weighs_epochs_as_documented() {
    let folder = Folder::new();
    let [first, second, mean] =
        ["--epochs 1", "--epochs 2", "--epochs 2 --set average=0.5"].map(|flags| {
            folder.ok(&format!("{TRAIN} {flags} --out m"));
            floats(&folder.read("m"), "compose.weight")
        });
    assert!(
        itertools::izip!(first, second, mean)
            .all(|(a, b, mean)| ((a + 2.0 * b) / 3.0 - mean).abs() < 1e-6)
    );
}

#[test]
fn a_sweep_ranks_its_trials_goes_on_and_saves_members_of_several_shapes() {
    let folder = Folder::new();
    let sweep = "sweep paper --train train.trees --dev train.trees --epochs 30 --dropout 0 \
        --activation tanh --vary learning_rate=0,0.1,1e30 --top 3 --json --out m";
    let first = folder.ok(&format!("{sweep} --vary learned_dim=4"));
    assert!(first.stderr.contains("trials 1 to 3 of 3"));
    let second = folder.ok(&format!("{sweep} --vary learned_dim=4,7 --resume"));
    assert!(second.stderr.contains("trials 4 to 6 of 6") && !second.stderr.contains("trials 1"));
    let trials = second.json();
    assert!(
        trials[..2]
            .iter()
            .all(|trial| trial["settings"]["learning_rate"] == 0.1 && trial["kept"] == true)
    );
    assert!(trials[5]["dev"].is_null() && trials[3]["kept"] == false);

    let scores = &folder.ok("eval m train.trees --per-member --json").json()[0];
    let members =
        scores["members"].as_array().unwrap().iter().map(|it| number(&it["root_accuracy"]));
    assert_eq!(
        members.sum::<f64>(),
        trials[..3].iter().map(|trial| number(&trial["dev"])).sum::<f64>()
    );
    assert_eq!(folder.ok("info m --json").json()[0]["shapes"].as_array().unwrap().len(), 3);
    assert_eq!(label(&folder, "m", "a dull film"), "bad");

    let resumed = folder.read("m");
    folder.ok(&format!("{sweep} --vary learned_dim=4,7"));
    assert!(resumed == folder.read("m"));
    folder.ok(&format!("{sweep} --vary learned_dim=4,7,9 --resume").replace("--top 3", "--top 1"));
    let wider = folder
        .ok(&format!("{sweep} --vary learned_dim=4 --resume").replace("0.1,", "0.10,"))
        .json();
    assert!(wider.len() == 9 && wider[..3].iter().all(|trial| trial["kept"] == true));
    folder.fails(&format!("{sweep} --seed 2 --resume"), 1, "seed = 1");
    folder.fails("sweep paper --train train.trees", 2, "needs --dev");
    folder.fails("sweep --train train.trees --vary droput=0,1", 2, "did you mean `dropout`");
}

#[test]
fn a_baseline_sees_only_its_context() {
    let folder = Folder::new();
    let row = |(cue, label), gap| format!("{cue} {}it,it,{label}\n", "so ".repeat(gap));
    let rows = |gap| [("love", "good"), ("hate", "bad")].map(|cue| row(cue, gap)).concat();
    folder.write("a.csv", format!("text,span,label\n{}{}", rows(1), rows(5)));
    for model in ["nb", "logreg", "svm"] {
        let accuracy = ["span", "window", "text"].map(|context| {
            let flags = format!(
                "--train a.csv --test a.csv --set holdout=0 --model {model} --context {context}"
            );
            number(&folder.ok(&format!("baseline {flags} --json")).json()[0]["accuracy"])
        });
        assert_eq!(accuracy, [50.0, 75.0, 100.0], "{model}");
    }
}

#[test]
fn other_vectors_or_lexicons_are_refused_by_a_resumed_sweep_and_by_fine_tuning() {
    let folder = Folder::new();
    folder.write("words", "fine 1\ndull -1\n");
    let sweep = "sweep paper --train train.trees --dev train.trees --lexicon words --vary l2=0,1";
    folder.ok(sweep);
    assert!(folder.ok(&format!("{sweep} --resume")).stderr.contains("wrote sweep.safetensors"));
    let tune = "train --init sweep.safetensors --train train.trees --out m";
    folder.ok(tune);
    assert_eq!(folder.ok("info m --json").json()[0]["config"]["lexicons"][0], "words");
    folder.write("words", "fine -1\ndull 1\n");
    folder.fails(&format!("{sweep} --resume"), 1, "other word vectors or lexicons");
    folder.fails(&format!("{tune} --lexicon words"), 2, "other `lexicons`");
    folder.fails(&format!("{tune} --vectors hf:some/model"), 2, "other `vectors`");
    folder.fails(
        "sweep paper --train train.trees --vary vectors=none,words --out words",
        1,
        "overwrite an input",
    );
}
