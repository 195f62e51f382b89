//! No run destroys another's files, or a file of another kind.

use std::io::{BufRead, BufReader, Write};
use std::process::Child;

use gbrnn::{Model, Parser};

use super::{Folder, TREES};

const TRAIN: &str = "train paper --train train.trees --backend cpu";
const SWEEP: &str = "sweep paper --dev train.trees --backend cpu --vary dropout=0,0.5";
const TREEBANK: &str = "(S (NP (DT a) (NN film)) (VP (VBZ runs)))\n";

/// Waits until the command writes a line with `mark` to stderr.
fn until(folder: &Folder, arguments: &str, stdin: &str, mark: &str) -> Child {
    let mut child = folder.command(arguments).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(stdin.as_bytes()).unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains(mark)), "gbrnn {arguments}");
    child
}

/// A run that has its name, and waits for the end of its training data.
fn waiting(folder: &Folder, arguments: &str) -> Child {
    until(folder, &format!("{arguments} --train -"), TREES, "stdin: format")
}

fn finish(child: Child) -> String {
    let output = child.wait_with_output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success(), "{messages}");
    messages
}

/// Kills an endless run once it has this checkpoint.
fn stop(folder: &Folder, arguments: &str, checkpoint: &str) {
    let mut child = folder.command(arguments).spawn().unwrap();
    let mut epochs = BufReader::new(child.stdout.as_mut().unwrap()).lines();
    assert!(epochs.any(|_| folder.0.path().join(checkpoint).exists()));
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn runs_at_once_get_names_of_their_own() {
    for (command, stem) in [("train paper --backend cpu", "model"), (SWEEP, "sweep")] {
        let folder = Folder::new();
        let first = waiting(&folder, command);
        let second = folder.ok(&format!("{command} --train train.trees --resume"));
        assert!(second.stderr.contains(&format!("wrote {stem}-2.safetensors")));
        assert!(finish(first).contains(&format!("wrote {stem}.safetensors")));
        assert!(folder.names().iter().all(|name| !name.starts_with('.')));
    }
}

#[test]
fn a_second_run_with_the_same_name_is_refused() {
    let folder = Folder::new();
    let first = waiting(&folder, "train paper --backend cpu --out m");
    folder.write("m.checkpoint", "live");
    for second in [TRAIN, &format!("{TRAIN} --resume"), &format!("{SWEEP} --train train.trees")] {
        folder.fails(&format!("{second} --out ./m"), 1, "another run is writing this model");
    }
    assert_eq!(folder.read("m.checkpoint"), b"live");
    finish(first);
    folder.ok(&format!("{TRAIN} --out m"));
}

#[test]
fn stopped_runs_keep_their_names_and_each_resumes_its_own() {
    let folder = Folder::new();
    let endless = |seed| format!("{TRAIN} --epochs 1000000 --seed {seed}");
    let checkpoints = ["model.safetensors.checkpoint", "model-2.safetensors.checkpoint"];
    stop(&folder, &endless(1), checkpoints[0]);
    stop(&folder, &endless(2), checkpoints[1]);
    let stored = checkpoints.map(|name| folder.read(name));
    assert!(folder.ok(TRAIN).stderr.contains("wrote model-3.safetensors"));
    assert!(checkpoints.map(|name| folder.read(name)) == stored);
    for (seed, name) in [(1, "model"), (2, "model-2")] {
        let mut run = until(&folder, &format!("{} --resume", endless(seed)), "", "resuming");
        let same_name = folder.feed(&format!("{TRAIN} --out {name}.safetensors"), "");
        run.kill().unwrap();
        run.wait().unwrap();
        assert!(same_name.stderr.contains("another run"), "{}", same_name.stderr);
    }
}

#[test]
fn a_file_is_replaced_only_by_one_of_its_kind() {
    let folder = Folder::with_model();
    folder.write("bank.mrg", TREEBANK);
    folder.ok("train-parser bank.mrg --out parser");
    folder.ok(&format!("{SWEEP} --train train.trees --out best"));
    folder.write("test.csv", "text,label\nfine,good\n");
    let [_, foreign] = super::vectors::tiny_model();
    folder.write("foreign.safetensors", foreign);

    let sweep = &format!("{SWEEP} --train train.trees");
    for (command, own) in [
        (TRAIN, "model"),
        (sweep, "model"),
        ("train-parser bank.mrg", "parser"),
        ("predict best --text fine", "test.csv"),
    ] {
        for name in ["model", "parser", "test.csv", "best.sweep"] {
            let before = folder.read(name);
            if name != own {
                folder.fails(&format!("{command} --out {name}"), 1, "so it is not replaced");
                assert!(folder.read(name) == before, "{command} --out {name}");
            }
        }
        folder.ok(&format!("{command} --out {own}"));
    }
    folder.fails(&format!("{TRAIN} --out foreign.safetensors"), 1, "is not a gbrnn model");

    let model = folder.read("model");
    for replaceable in [&[][..], &model[..model.len() - 9]] {
        folder.write("m", replaceable);
        folder.ok(&format!("{TRAIN} --out m"));
    }
}

#[test]
fn the_library_saves_only_over_a_file_of_the_same_kind() {
    let folder = Folder::with_model();
    let [model_path, parser_path, data_path] =
        ["model", "parser", "train.trees"].map(|name| folder.0.path().join(name));
    let model = Model::load(&model_path).unwrap();
    for _ in 0..2 {
        model.save(&model_path).unwrap();
        Parser::default().save(&parser_path).unwrap();
    }
    assert!(model.save(&data_path).is_err() && model.save(&parser_path).is_err());
    assert!([&data_path, &model_path].iter().all(|path| Parser::default().save(path).is_err()));
    assert_eq!(folder.read("train.trees"), TREES.as_bytes());
    assert!(Model::load(&model_path).is_ok() && Parser::open(&parser_path).is_ok());
}

#[cfg(unix)]
#[test]
fn results_may_go_to_a_device_or_an_open_file() {
    let folder = Folder::with_model();
    let printed = folder.ok("predict model train.trees").stdout;
    assert_eq!(folder.ok("predict model train.trees --out /dev/stdout").stdout, printed);
    assert_eq!(folder.ok("predict model train.trees --out /dev/null").stdout, "");
    assert!(folder.ok("explain model train.trees --out /dev/stdout").stdout.contains("<svg"));

    folder.write("log", "earlier\n");
    let log = std::fs::File::options().append(true).open(folder.0.path().join("log")).unwrap();
    let mut command = folder.command("predict model train.trees --out /dev/stdout");
    assert!(command.stdout(log).output().unwrap().status.success());
    assert_eq!(folder.read("log"), format!("earlier\n{printed}").as_bytes());
}
