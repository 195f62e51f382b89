//! The command, run as a user runs it.

#[cfg(target_os = "linux")]
mod card;
mod data;
mod devices;
mod english;
mod hub;
mod labels;
mod long_texts;
mod outputs;
mod pictures;
mod predict;
mod reliability;
mod scores;
mod server;
mod stages;
mod train;
mod vectors;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

const TREES: &str = "(good (_ (_ a) (good fine)) (_ film))\n(bad (_ (_ a) (bad dull)) (_ film))\n\
    (good (_ (_ not) (bad dull)) (_ !))\n(bad (_ not) (good fine))\n(good fine)\n";

/// A folder to run the command in, with `train.trees` in it.
struct Folder(tempfile::TempDir);

struct Outcome {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("train.trees", TREES);
        folder
    }

    /// Also holds a trained `model`.
    fn with_model() -> Self {
        let folder = Self::new();
        folder.ok("train paper --train train.trees --activation tanh --learned-dim 8 \
             --epochs 60 --dropout 0 --out model");
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let files = std::fs::read_dir(self.0.path()).unwrap().flatten();
        itertools::sorted(files.map(|file| file.file_name().into_string().unwrap())).collect()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gbrnn"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        let home = ["XDG_CACHE_HOME", "HOME", "HF_HOME"].map(|name| (name, self.0.path()));
        command.envs(home).env("HF_HUB_OFFLINE", "1").env_remove("GBRNN_DATA");
        for name in ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_TOKEN", "HF_TOKEN_PATH"] {
            command.env_remove(name);
        }
        for name in ["ALL_PROXY", "HTTPS_PROXY", "HTTP_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn feed(&self, arguments: &str, stdin: &str) -> Outcome {
        let mut child = self.command(arguments).spawn().unwrap();
        child.stdin.take().unwrap().write_all(stdin.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Outcome { status: output.status.code().unwrap(), stdout, stderr }
    }

    #[track_caller]
    fn ok(&self, arguments: &str) -> Outcome {
        let outcome = self.feed(arguments, "");
        assert_eq!(outcome.status, 0, "gbrnn {arguments}: {}", outcome.stderr);
        outcome
    }

    #[track_caller]
    fn fails(&self, arguments: &str, status: i32, message: &str) {
        let Outcome { status: found, stderr, .. } = self.feed(arguments, "");
        assert!(
            found == status && stderr.contains(message),
            "gbrnn {arguments}: {found}, {stderr}"
        );
    }
}

impl Outcome {
    fn json(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn floats(file: &[u8], name: &str) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(
        safetensors::SafeTensors::deserialize(file).unwrap().tensor(name).unwrap().data(),
    )
}
