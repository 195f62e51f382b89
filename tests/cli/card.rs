//! The command on `tests/card/card.c`: a slow driver that calls itself a card, and fails on request.

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use super::{Folder, TREES};

static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder =
        PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(format!("card-{}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/card/card.c");
    let built = Command::new("cc")
        .args(["-shared", "-fPIC", "-o", "card.so", source])
        .current_dir(&folder)
        .status();
    assert!(built.unwrap().success(), "cannot build the test driver: run scripts/test");
    let manifest = r#"{"file_format_version": "1.0.0", "ICD": {"api_version": "1.3.0", "library_path": "./card.so"}}"#;
    std::fs::write(folder.join("card.json"), manifest).unwrap();
    folder.join("card.json")
});

/// A job that `auto` counts as large, and that the CPU does in a second or two.
const LARGE: &str = "train paper --train many.trees --learned-dim 200 --batch-size 300 --epochs 8";
const SMALL: &str = "train paper --train train.trees --learned-dim 8 --epochs 40 --out model";

fn with_many_trees() -> Folder {
    let folder = Folder::new();
    folder.write("many.trees", TREES.repeat(800));
    folder
}

/// The exit status and stderr.
fn run(folder: &Folder, arguments: &str, variables: &[(&str, &str)]) -> (i32, String) {
    let mut command = folder.command(arguments);
    command.env("VK_DRIVER_FILES", &*DRIVER).env("VK_ICD_FILENAMES", &*DRIVER);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(!stderr.contains("panicked"), "{stderr}");
    (output.status.code().unwrap(), stderr)
}

const FAULTS: [(&str, &str); 2] = [("CARD_LOSE_AT", "was lost"), ("CARD_HANG_AT", "hung")];

#[test]
fn a_lost_or_hung_card_ends_a_gpu_run_with_a_message_and_it_can_resume() {
    for (variable, cause) in FAULTS {
        let folder = Folder::new();
        let (status, stderr) = run(&folder, &format!("{SMALL} --backend gpu"), &[(variable, "40")]);
        assert!(status == 1 && stderr.contains(cause), "{stderr}");
        assert!(folder.ok(&format!("{SMALL} --resume")).stderr.contains("resuming"));
    }
}

#[test]
fn under_auto_the_cpu_takes_over_from_a_lost_or_hung_card() {
    for (variable, cause) in FAULTS {
        let folder = with_many_trees();
        let [first, second] = ["first", "second"]
            .map(|out| run(&folder, &format!("{LARGE} --out {out}"), &[(variable, "1")]));
        assert!(first.0 == 0 && first.1.contains(cause), "{first:?}");
        assert!(second.0 == 0 && !second.1.contains(cause), "{second:?}");
        assert!(folder.read("first") == folder.read("second"));
    }
}

#[test]
fn a_card_that_is_lost_still_gets_its_report() {
    let folder = Folder::new();
    let (status, stderr) = run(&folder, "bench --report gpu.md", &[("CARD_LOSE_AT", "25")]);
    let report = String::from_utf8(folder.read("gpu.md")).unwrap();
    assert!(
        status == 1 && report.contains("did not finish") && report.contains("- Driver: Vulkan"),
        "{stderr}"
    );
}

#[test]
fn auto_times_a_slow_card_once_and_takes_the_cpu() {
    let folder = with_many_trees();
    let [first, second] =
        ["first", "second"].map(|out| run(&folder, &format!("{LARGE} --out {out}"), &[]).1);
    assert!(first.contains("timed this job") && first.contains("backend: cpu"), "{first}");
    assert!(!second.contains("timed") && second.contains("backend: cpu"), "{second}");
    assert!(folder.read("first") == folder.read("second"));
}
