use super::{Folder, number};

#[test]
fn check_covers_a_users_model_on_the_gpu_and_the_cpu() {
    let lines = Folder::with_model().ok("check --model model --data train.trees --json").json();
    for (backend, tensor) in itertools::iproduct!(
        ["gpu", "cpu"],
        ["up", "probabilities", "loss", "gradient of root.weight", "trained embed.learned"]
    ) {
        let line = lines
            .iter()
            .find(|line| line["backend"] == backend && line["tensor"] == tensor)
            .expect("no GPU adapter: run scripts/test");
        assert!(
            line["ok"] == true && number(&line["relative_error"]) <= number(&line["tolerance"])
        );
    }
}

#[test]
fn a_device_is_named_by_index_and_a_wrong_name_is_an_error() {
    let folder = Folder::with_model();
    let adapters = folder.ok("devices --json").json();
    let name =
        adapters.first().expect("no GPU adapter: run scripts/test")["device"].as_str().unwrap();
    assert!(folder.ok("eval model train.trees --device 0").stderr.contains(name));
    assert!(folder.ok("eval model train.trees").stderr.contains("backend: cpu"));
    folder.fails("eval model train.trees --device no-such-card", 1, "matches no adapter");
}

#[cfg(target_os = "linux")]
#[test]
fn without_an_adapter_gpu_gives_advice_and_check_says_so() {
    let folder = Folder::with_model();
    let run = |arguments| {
        let output = folder
            .command(arguments)
            .env("VK_DRIVER_FILES", "none")
            .env("VK_ICD_FILENAMES", "none")
            .output()
            .unwrap();
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    };
    assert!(
        matches!(run("eval model train.trees --backend gpu"), (1, stderr) if stderr.contains("mesa-vulkan-drivers"))
    );
    assert!(
        matches!(run("check --model model --data train.trees"), (0, stderr) if stderr.contains("found no GPU"))
    );
}

#[test]
fn bench_sweeps_and_profiles() {
    let flags = "--sentences 12 --fixed-dim 6 --learned-dim 2 --batch-size 4 --epochs 2";
    let lines = Folder::new()
        .ok(&format!(
            "bench {flags} --backend gpu,cpu --mode train,infer --schedule \
         fused,wide --profile --json"
        ))
        .json();
    assert_eq!(lines.len(), 6);
    for line in &lines {
        assert!(
            number(&line["sentences_per_second"]) > 0.0
                && number(&line["gflops"]) > 0.0
                && number(&line["padded_over_useful"]) >= 1.0
        );
        assert!(
            line["profile"].as_array().unwrap().iter().any(
                |kernel| kernel["kernel"] == "compose" && number(&kernel["useful_gflop"]) > 0.0
            )
        );
        assert_eq!(line["host_sentences_per_second"].is_number(), line["backend"] == "gpu");
    }
    assert!(
        lines[0]["dispatches_per_step"] == 13.0 && number(&lines[1]["dispatches_per_step"]) > 20.0
    );
}

#[test]
fn a_tuning_is_remembered_and_used() {
    let folder = Folder::new();
    let bench = "bench --sentences 30 --fixed-dim 0 --learned-dim 4 --backend cpu --json";
    let lines = folder.ok(&format!("{bench} --tune")).json();
    let rate = |line: &&serde_json::Value| number(&line["sentences_per_second"]);
    let best = lines.iter().max_by(|a, b| rate(a).total_cmp(&rate(b))).unwrap();

    // The default may have won, so the file is given a value that is no default.
    let file = folder.0.path().join(if cfg!(target_os = "macos") { "Library/Caches" } else { "" });
    let file = file.join("gbrnn/tunings.json");
    let stored = std::fs::read_to_string(&file).unwrap();
    let winner = format!("\"trees\": {}", best["trees"]);
    assert!(lines.len() > 3 && stored.contains(&winner), "{stored}");
    std::fs::write(file, stored.replace(&winner, "\"trees\": 11")).unwrap();
    assert_eq!(folder.ok(bench).json()[0]["trees"], 11);
}

#[test]
fn the_table_has_a_legend_and_the_batch_that_ran() {
    let bench =
        "bench --backend gpu --sentences 12 --fixed-dim 6 --learned-dim 2 --batch-size 4096";
    let outcome = Folder::new().ok(bench);
    assert!(outcome.stderr.contains("a batch of 4096 is more than the data, so it is 12"));
    for part in ["sentences/s per member |", "|    12 |", "Tuning: `fused` runs"] {
        assert!(outcome.stdout.contains(part), "{}", outcome.stdout);
    }
    assert!(!outcome.stdout.contains("host") && !outcome.stdout.contains("4096"));
}

#[test]
fn check_prints_a_summary_or_every_row() {
    let folder = Folder::with_model();
    let check = "check --backend gpu --model model --data train.trees";
    let [summary, rows] =
        [check.into(), format!("{check} --verbose")].map(|it| folder.ok(&it).stdout);
    assert!(summary.lines().count() == 1 && summary.contains("tensors agree"), "{summary}");
    assert!(
        rows.contains("tanh, fused") && rows.contains("tanh, wide") && rows.ends_with(&summary)
    );
}

#[test]
fn a_profile_says_how_far_training_spreads_over_cores() {
    let folder = Folder::new();
    let bench = "--threads 16 bench --backend cpu --sentences 60 --fixed-dim 8 --subwords 50 \
                 --epochs 1 --profile";
    let lines = folder.ok(&format!("{bench} --mode train,infer --json")).json();
    assert!(lines[0]["parallelism"].as_f64().unwrap() > 1.0);
    assert!(lines[1].get("parallelism").is_none());
    assert!(folder.ok(bench).stdout.contains("Cut for 16 threads"));
}
