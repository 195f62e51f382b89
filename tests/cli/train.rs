use safetensors::SafeTensors;

use super::{Folder, floats, number};

#[test]
fn the_demo_needs_context() {
    let folder = Folder::new();
    let accuracy = |arguments| number(&folder.ok(arguments).json().last().unwrap()["accuracy"]);
    assert!(accuracy("train --json") > 95.0);
    assert!((40.0..60.0).contains(&accuracy("train --arch rnn --json")));
    let outcome = folder.feed("predict demo.safetensors --json", "[[Android]] beats [[iOS]]\n");
    let spans = &outcome.json()[0]["spans"];
    assert_eq!([&spans[0]["label"], &spans[1]["label"]], ["positive", "negative"]);
    assert!(folder.ok("train --epochs 1").stderr.contains("generated"));
}

#[test]
fn one_seed_gives_the_same_bytes_on_any_number_of_threads() {
    let folder = Folder::new();
    folder.write("many.trees", super::TREES.repeat(20));
    for backend in ["cpu", "gpu", "reference"] {
        let train = |flags: &str, out: &str| {
            folder.ok(&format!(
                "train --vectors none --train many.trees --epochs 2 --members 3 --backend {backend} \
                 {flags} --out {out}"
            ));
            folder.read(out)
        };
        let first = train("--threads 1", "a");
        assert!(first == train("--threads 5", "b"), "{backend}");
        assert!(floats(&first, "root.weight") != floats(&train("--seed 2", "c"), "root.weight"));
    }
}

#[test]
fn the_backends_train_the_same_model() {
    let folder = Folder::new();
    let [reference, others @ ..] = ["reference", "cpu", "gpu"].map(|backend| {
        folder.ok(&format!(
            "train paper --train train.trees --batch-size 2 --epochs 2 --backend {backend} --out m"
        ));
        floats(&folder.read("m"), "classify.weight")
    });
    for other in others {
        assert!(other.iter().zip(&reference).all(|(a, b)| (a - b).abs() < 1e-3));
    }
}

#[test]
fn the_model_file_has_the_documented_tensors() {
    let folder = Folder::new();
    folder.write("vectors.txt", "4 2\nunseen 1 2\nFilm 9 9\nlater 5 6\nfilm 3 4\n");
    folder.ok("train paper --train train.trees --vectors vectors.txt --learned-dim 3 \
         --down-dim 4 --set max_vectors=2 --out m");
    let file = folder.read("m");
    let tensors = SafeTensors::deserialize(&file).unwrap();
    assert_eq!(tensors.tensor("vocab").unwrap().data(), b"fine\na\ndull\nfilm\nnot\n!\nunseen");
    let shapes: [(&str, &[usize]); 10] = [
        ("embed.fixed", &[7, 2]),
        ("embed.learned", &[7, 3]),
        ("compose.weight", &[5, 10]),
        ("compose.bias", &[5]),
        ("root.weight", &[4, 5]),
        ("root.bias", &[4]),
        ("decompose.weight", &[8, 9]),
        ("decompose.bias", &[8]),
        ("classify.weight", &[2, 9]),
        ("classify.bias", &[2]),
    ];
    shapes.iter().for_each(|(name, shape)| {
        assert_eq!(tensors.tensor(name).unwrap().shape(), *shape, "{name}")
    });
    assert_eq!(floats(&file, "embed.fixed")[6..], [3.0, 4.0, 0.0, 0.0, 0.0, 0.0, 1.0, 2.0]);
    assert_eq!(floats(&file, "embed.learned")[18..], [0.0; 3]);
    let metadata = SafeTensors::read_metadata(&file).unwrap().1.metadata().clone().unwrap();
    assert_eq!([&metadata["format_version"], &metadata["classes"]], ["3", "[\"bad\",\"good\"]"]);
    assert_eq!(folder.ok("info m --json").json()[0]["config"]["learned_dim"], 3);
}

#[test]
fn the_best_epoch_is_kept() {
    let folder = Folder::new();
    // The dev set contradicts the training data, so later epochs score worse.
    folder.write(
        "dev.trees",
        super::TREES.to_uppercase().replace("GOOD", "bad").replace("BAD", "good"),
    );
    let lines = folder
        .ok("train paper --train train.trees --dev dev.trees --test dev.trees \
         --activation tanh --dropout 0 --epochs 80 --json --out m")
        .json();
    let (test, epochs) = lines.split_last().unwrap();
    let best = epochs.iter().map(|epoch| number(&epoch["dev"])).fold(0.0, f64::max);
    assert!(number(&test["root_accuracy"]) == best && number(&epochs[79]["dev"]) < best);
    assert!(number(&epochs[79]["loss"]) < number(&epochs[0]["loss"]));
}

#[test]
fn a_member_that_diverges_is_dropped_and_a_run_that_does_keeps_the_old_model() {
    let folder = Folder::with_model();
    let train = "train --vectors none --train train.trees --batch-size 1";
    let outcome = folder
        .ok(&format!("{train} --members 3 --set member=[{{}},{{learning_rate=1e30}}] --out two"));
    assert!(outcome.stderr.contains("member 1 diverged"));
    assert_eq!(
        folder.ok("eval two train.trees --per-member --json").json()[0]["members"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    let old = folder.read("model");
    folder.fails(&format!("{train} --learning-rate 1e30 --out model"), 1, "lower --learning-rate");
    assert!(old == folder.read("model"));
}

#[test]
fn a_printed_config_trains_the_same_model() {
    let folder = Folder::new();
    let flags = "paper --train train.trees --epochs 2 --set l2_root=0.5 --label-map \
         good=fine --parser balanced";
    folder.write("run.toml", folder.ok(&format!("train {flags} --print-config")).stdout);
    folder.ok(&format!("train {flags} --out a"));
    folder.ok("train run.toml --out b");
    assert!(folder.read("a") == folder.read("b"));
    assert!(folder.ok("train run.toml --epochs 7 --print-config").stdout.contains("epochs = 7"));
}

#[test]
fn bad_input_is_named_before_training_starts() {
    let folder = Folder::new();
    for (name, contents, flags, message) in [
        (
            "a.toml",
            "epochs = 1\n\nlearnin_rate = 2\n",
            "a.toml",
            "a.toml:3: unknown key `learnin_rate`; did you mean `learning_rate`?",
        ),
        ("a.toml", "# dropout\ndropout = nan\n", "a.toml", "a.toml:2: `dropout` must be"),
        ("a.toml", "seed = 1\narch = \"lstm\"\n", "a.toml", "a.toml:2: `arch`"),
        ("a.toml", "seed = 1\nepochs = \n", "a.toml", "a.toml:2:"),
        ("v.txt", "a 1 2\nb 1\n", "--vectors v.txt", "v.txt:2: \"b\" has 1 numbers"),
        ("v.txt", "a 1 2\nb 1 inf\n", "--vectors v.txt", "v.txt:2: \"inf\" is not a finite"),
        ("v.txt", "3 2\na 1 2\n", "--vectors v.txt", "v.txt:1: the header promises 3"),
        ("b.trees", "(good a)\n(good (_ a)\n", "--test b.trees", "b.trees:2:"),
        (
            "b.trees",
            "(good a)\n(odd a)\n",
            "--dev b.trees",
            "b.trees:2: the model never saw the class `odd`",
        ),
        (
            "b.trees",
            "(good a)\n(odd a)\n",
            "--test b.trees",
            "b.trees:2: the model never saw the class `odd`",
        ),
        ("b.trees", "", "--out train.trees", "would overwrite an input"),
        ("b.trees", "", "--out missing/model", "missing/model: cannot be written"),
    ] {
        folder.write(name, contents);
        let outcome = folder.feed(&format!("train {flags} --train train.trees"), "");
        assert!(
            outcome.status == 1 && outcome.stderr.contains(message) && outcome.stdout.is_empty(),
            "{message}: {}",
            outcome.stderr
        );
    }
    folder.fails("train --train train.trees --members 65", 2, "limit of 64");
    folder.fails("train --train train.trees --set epoch=1", 2, "did you mean `epochs`");
    folder.fails("train paper", 2, "--train");
}

#[test]
fn a_damaged_model_is_refused() {
    let folder = Folder::with_model();
    let model = folder.read("model");
    for at in (0..model.len()).step_by(7) {
        let mut flipped = model.clone();
        flipped[at] ^= 1 << (at % 8);
        assert!(
            gbrnn::Model::from_bytes(&flipped).is_err()
                && gbrnn::Model::from_bytes(&model[..at]).is_err(),
            "byte {at}"
        );
    }
    let version = model.windows(20).position(|bytes| bytes == b"\"format_version\":\"3\"").unwrap();
    folder.write("newer", [&model[..version + 18], b"4", &model[version + 19..]].concat());
    folder.fails("info newer", 1, "newer: the model has format version 4");
}

#[test]
fn a_model_carries_its_own_parser() {
    let folder = Folder::new();
    folder.write("left.mrg", "(A (B (C (N a) (N b)) (P c)) (V d))\n".repeat(9));
    folder.ok("train-parser left.mrg --out left.parser");
    folder.ok("train paper --train train.trees --parser left.parser --epochs 0 --out m");
    std::fs::remove_file(folder.0.path().join("left.parser")).unwrap();
    let spans = &folder.feed("predict m --all-nodes --json", "a b c d\n").json()[0]["spans"];
    assert_eq!([&spans[2]["text"], &spans[4]["text"]], ["a b", "a b c"]);
}
