use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command};

use serde_json::Value;

use super::{Folder, number};

const LONG_RUN: &str =
    "train paper --train many.trees --dev train.trees --members 2 --epochs 40 --json";

fn folder_for_long_runs() -> Folder {
    let folder = Folder::new();
    folder.write("many.trees", super::TREES.repeat(300));
    folder
}

/// Starts a run, and waits until it has printed so many epochs.
fn started(folder: &Folder, flags: &str, epochs: usize) -> Child {
    let mut child = folder.command(&format!("{LONG_RUN} {flags}")).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).lines().take(epochs).count();
    child
}

/// Runs gbrnn under a shell's limits, and gives its status and its messages.
fn limited(folder: &Folder, limits: &str, arguments: &str) -> (Option<i32>, String) {
    let script = format!("{limits}; exec \"$0\" --threads 2 {arguments}");
    let mut shell = Command::new("sh");
    let shell =
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_gbrnn")]).current_dir(folder.0.path());
    let output = shell.output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

#[test]
fn a_killed_run_resumes_to_the_same_bytes_and_leaves_nothing_behind() {
    let folder = Folder::new();
    folder.write("many.trees", super::TREES.repeat(10));
    // So many lines fill a pipe three times over, so no run can end before it is killed.
    let train = format!("{LONG_RUN} --learned-dim 4 --set epochs=2500 --backend cpu");
    folder.ok(&format!("{train} --out whole"));
    let resume = format!("{train} --resume --out m");
    let epoch = |line: &Value| line["epoch"].as_u64().unwrap();
    let mut first_epochs = Vec::new();
    // A run's first checkpoint is written before it prints its second epoch.
    for epochs in [2, 5, 3] {
        let mut child = folder.command(&resume).spawn().unwrap();
        let lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().take(epochs);
        let lines: Vec<Value> = lines.map(|line| line.unwrap().parse().unwrap()).collect();
        child.kill().unwrap();
        assert!(!child.wait().unwrap().success());
        first_epochs.push(epoch(&lines[0]));
    }
    first_epochs.push(epoch(&folder.ok(&resume).json()[0]));
    assert!(first_epochs[0] == 1 && first_epochs.is_sorted_by(|a, b| a < b), "{first_epochs:?}");
    assert!(folder.read("m") == folder.read("whole"));
    assert_eq!(folder.names(), ["m", "many.trees", "train.trees", "whole"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_saves_and_only_the_same_run_goes_on() {
    let folder = folder_for_long_runs();
    let long = "--set epochs=1000000 --out m";
    let child = started(&folder, long, 1);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130)
            && String::from_utf8_lossy(&output.stderr).contains("--resume")
    );

    let checkpoint = folder.read("m.checkpoint");
    folder.fails(
        &format!("{LONG_RUN} {long} --resume --dropout 0.25"),
        1,
        "dropout = 0.5, and now it is 0.25",
    );
    folder
        .write("many.trees", super::TREES.repeat(300).replacen("(good fine)\n", "(bad fine)\n", 1));
    folder.fails(&format!("{LONG_RUN} {long} --resume"), 1, "other training data");
    folder.fails("train paper --train train.trees --vectors missing --out m", 1, "hf:OWNER/NAME");
    assert!(folder.read("m.checkpoint") == checkpoint);
    folder.ok("train paper --train train.trees --out m");
    assert!(folder.read("m.checkpoint.old") == checkpoint);
}

#[cfg(unix)]
#[test]
fn a_full_disk_leaves_the_old_model() {
    let folder = Folder::with_model();
    let old = folder.read("model");
    for epochs in [1, 3] {
        let train = format!("train paper --train train.trees --epochs {epochs} --out model");
        let (status, messages) = limited(&folder, "trap '' XFSZ; ulimit -f 8", &train);
        assert!(
            status == Some(1) && messages.contains("error: ") && messages.contains("model"),
            "{messages}"
        );
        assert!(folder.read("model") == old && folder.names() == ["model", "train.trees"]);
    }
}

#[cfg(unix)]
#[test]
fn a_disk_with_room_for_the_model_but_not_the_checkpoint_gets_the_model() {
    let folder = Folder::new();
    let settings = "paper --train train.trees --dev train.trees --epochs 3 --set average=0.5";
    for run in [format!("train {settings}"), format!("sweep {settings} --vary l2=0,1 --top 1")] {
        folder.ok(&format!("{run} --out whole"));
        // A shell counts blocks of 512 or of 1,024 bytes, and a checkpoint is four times a model.
        let limit = format!("trap '' XFSZ; ulimit -f {}", folder.read("whole").len() / 512 + 8);
        let (status, messages) = limited(&folder, &limit, &format!("{run} --out m"));
        assert!(
            status == Some(0) && messages.matches("training goes on").count() == 1,
            "{messages}"
        );
        assert!(folder.read("m") == folder.read("whole"));
    }
}

#[test]
fn a_runaway_rate_stops_with_advice_on_every_backend() {
    let folder = Folder::new();
    for backend in ["cpu", "gpu", "reference"] {
        let flags = format!("--activation relu --learning-rate 1e6 --backend {backend} --out m");
        // An epoch is one step, whose loss is taken before it.
        let train = format!("train paper --train train.trees --epochs 1 {flags}");
        folder.fails(&train, 1, "lower --learning-rate");
        let stage = r#"stage=[{data=[{file="train.trees"}],learning_rate=0.05}]"#;
        folder.fails(&format!("{train} --set {stage}"), 1, "last good state is m.checkpoint");
        let prediction = folder.feed("predict m.checkpoint --json", "a fine film\n").json();
        assert!((0.1..0.9).contains(&number(&prediction[0]["probabilities"]["good"])));
        assert!(!folder.names().contains(&"m".into()));
    }
}

#[test]
fn a_chain_at_the_limit_trains_and_gets_finite_probabilities_from_a_model_that_explodes() {
    let folder = Folder::new();
    folder.write(
        "chain.trees",
        format!("{}(good fine){}\n", "(good (_ fine) ".repeat(9999), ")".repeat(9999)),
    );
    folder.ok(
        "train paper --train train.trees --activation relu --learned-dim 8 --learning-rate 0.9 \
        --epochs 1 --set start=near-identity --out wild",
    );
    for backend in ["cpu", "gpu", "reference"] {
        let prediction =
            folder.ok(&format!("eval wild chain.trees --backend {backend} --json")).json();
        assert_eq!(prediction[0]["examples"], 10_000);
        folder.ok(&format!(
            "train paper --train chain.trees --train train.trees --learned-dim 4 --epochs 1 \
             --backend {backend} --out m"
        ));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn input_past_a_limit_is_refused_within_a_gibibyte() {
    let folder = Folder::with_model();
    let mut bomb = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    bomb.write_all(&vec![b'a'; 1 << 24]).unwrap();
    let entities =
        (1..10).map(|n| format!("<!ENTITY e{n} \"{}\">", format!("&e{};", n - 1).repeat(10)));
    let xml = format!(
        "<!DOCTYPE a [<!ENTITY e0 \"ha\">{}]><sentences><sentence><text>&e9;</text></sentence></sentences>",
        entities.collect::<String>()
    );
    let header =
        r#"{"a":{"dtype":"F32","shape":[1000000,1000000],"data_offsets":[0,4000000000000]}}"#;
    folder.write("open.trees", "(".repeat(300_000));
    folder.write("bomb.txt.gz", bomb.finish().unwrap().repeat(200));
    folder.write("blank.txt", "\n".repeat(20_000_000));
    folder.write("laughs.xml", xml);
    let spans = [r#"{"start":0,"end":1,"label":"good"}"#; 20_000].join(",");
    let votes = format!(r#"{{"text":"{}","spans":[{spans}]}}"#, "a ".repeat(10_000));
    folder.write("votes.jsonl", votes);
    folder.write("huge", [&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat());
    for (arguments, message) in [
        ("eval model open.trees", "open.trees:1"),
        ("eval model bomb.txt.gz", "limit of 1 MiB"),
        ("train paper --train train.trees --vectors bomb.txt.gz", "limit"),
        ("train paper --train train.trees --lexicon bomb.txt.gz", "limit of 1 MiB"),
        ("train paper --train blank.txt", "blank lines"),
        (
            "train paper --train train.trees --train votes.jsonl",
            "votes.jsonl:1: crossing or repeated",
        ),
        ("eval model laughs.xml", "laughs.xml"),
        ("info huge", "cut short"),
    ] {
        let (status, messages) = limited(&folder, "ulimit -v 1048576", arguments);
        assert!(status == Some(1) && messages.contains(message), "{arguments}: {messages}");
    }
}

#[test]
fn stored_files_of_every_format_give_their_predictions() {
    let folder = Folder::new();
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored");
    for file in std::fs::read_dir(stored).unwrap().flatten() {
        std::fs::copy(file.path(), folder.0.path().join(file.file_name())).unwrap();
    }
    for (config, model) in [("run", "resumed"), ("data-1", "data-1")] {
        let outcome = folder.ok(&format!("train {config}.toml --resume --out {model}.safetensors"));
        assert!(outcome.stderr.contains("resuming"));
    }
    for model in ["format-1", "format-2", "format-3", "resumed", "data-1"] {
        let found = folder.ok(&format!("predict {model}.safetensors texts.txt --json")).json();
        let expected =
            serde_json::Deserializer::from_slice(&folder.read(&format!("{model}.jsonl")))
                .into_iter()
                .collect::<Result<Vec<serde_json::Value>, _>>();
        for (found, expected) in itertools::zip_eq(found, expected.unwrap()) {
            for pointer in ["/probabilities/good", "/spans/0/probabilities/good"] {
                let [found, expected] =
                    [&found, &expected].map(|it| number(it.pointer(pointer).unwrap()));
                assert!((found - expected).abs() < 1e-3, "{model}: {found} against {expected}");
            }
        }
    }
}
