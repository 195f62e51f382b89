//! Word vectors from a hub on the loopback interface.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use sha2::{Digest, Sha256};

use super::Folder;
use super::server::{Reply, Request, serve};
use super::vectors::{TRAIN, tiny_model};

const COMMIT: &str = "0123456789012345678901234567890123456789";

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file as the hub serves it.
fn file(bytes: &[u8]) -> Reply {
    let etag = format!("\"{}\"", sha256(bytes));
    Reply::new(200, bytes).header("X-Repo-Commit", COMMIT).header("ETag", etag)
}

fn tiny_hub(request: &Request) -> Reply {
    let [tokenizer, weights] = tiny_model();
    match request.target.strip_prefix("/someone/tiny/resolve/main/") {
        Some("tokenizer.json") => file(&tokenizer),
        Some("model.safetensors") => file(&weights),
        _ => Reply::new(404, ""),
    }
}

fn train_command(out: &str) -> String {
    format!("{TRAIN} --vectors hf:someone/tiny --out {out}")
}

/// The messages of a run with this hub, as an error if it fails.
fn train(folder: &Folder, hub: &str, timeout: &str) -> Result<String, String> {
    let mut command = folder.command(&train_command("online"));
    command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", hub).env("HF_TOKEN", "secret");
    let output = command.env("HF_HUB_DOWNLOAD_TIMEOUT", timeout).output().unwrap();
    let messages = String::from_utf8(output.stderr).unwrap();
    if output.status.success() { Ok(messages) } else { Err(messages) }
}

fn cached(folder: &Folder, path: &str) -> PathBuf {
    folder.0.path().join("hub/models--someone--tiny").join(path)
}

fn remove_reduced_tables(folder: &Folder) {
    for cache in ["gbrnn", "Library"] {
        _ = std::fs::remove_dir_all(folder.0.path().join(cache));
    }
}

#[test]
fn a_model_is_downloaded_once_into_the_usual_cache_and_then_serves_offline() {
    let folder = Folder::new();
    let hub = serve(tiny_hub);
    folder.fails(&train_command("a"), 1, "a GloVe, word2vec or fastText file, or `none`");
    folder.fails("train --train train.trees --init none", 1, "a model folder");
    assert!(train(&folder, &hub, "30").unwrap().contains("downloading someone/tiny/model"));
    let [_, weights] = tiny_model();
    let snapshot = cached(&folder, &format!("snapshots/{COMMIT}/model.safetensors"));
    let blob = cached(&folder, &format!("blobs/{}", sha256(&weights)));
    assert_eq!(std::fs::read_to_string(cached(&folder, "refs/main")).unwrap(), COMMIT);
    assert!([&snapshot, &blob].iter().all(|path| std::fs::read(path).unwrap() == weights));

    remove_reduced_tables(&folder);
    assert!(!train(&folder, &hub, "30").unwrap().contains("downloading"));
    remove_reduced_tables(&folder);
    train(&folder, &serve(|_| Reply::new(503, "")), "30").unwrap();
    remove_reduced_tables(&folder);
    std::fs::write(&blob, "an error page that another client saved").unwrap();
    assert!(train(&folder, &hub, "30").unwrap().contains("downloading"));
    remove_reduced_tables(&folder);
    folder.ok(&train_command("a"));
    std::fs::remove_dir_all(folder.0.path().join("hub")).unwrap();
    folder.ok(&train_command("b"));
    assert!(folder.read("a") == folder.read("online") && folder.read("b") == folder.read("a"));
}

#[test]
fn a_renamed_and_sharded_model_is_found_and_only_the_hub_gets_the_token() {
    let [tokenizer, weights] = tiny_model();
    let etag = sha256(&weights);
    let size = weights.len();
    let storage = serve(move |request| match request.authorization {
        None => Reply::new(200, weights.clone()),
        Some(_) => Reply::new(400, ""),
    });
    let storage = storage.replace("127.0.0.1", "localhost");
    let index = br#"{"weight_map": {"head": "1.safetensors", "wte.weight": "2.safetensors"}}"#;
    let hub = serve(move |request| match request.target.strip_prefix("/new/tiny/resolve/main/") {
        _ if request.authorization.as_deref() != Some("Bearer secret") => Reply::new(401, ""),
        None => Reply::new(307, "").header("Location", request.target.replace("someone", "new")),
        Some("tokenizer.json") => file(&tokenizer),
        Some("model.safetensors.index.json") => file(index),
        Some("2.safetensors") => Reply::new(302, "moved")
            .header("Location", format!("{storage}/contents"))
            .header("X-Repo-Commit", COMMIT)
            .header("X-Linked-Etag", &etag)
            .header("X-Linked-Size", size),
        Some(_) => Reply::new(404, "").header("X-Repo-Commit", COMMIT),
    });
    let folder = Folder::new();
    train(&folder, &hub, "30").unwrap();
    remove_reduced_tables(&folder);
    folder.ok(&train_command("offline"));
    assert!(folder.read("offline") == folder.read("online"));
}

#[test]
fn an_error_page_or_a_cut_wrong_or_stalled_reply_is_not_kept() {
    let [_, weights] = tiny_model();
    let length = weights.len();
    let fails = |message: &str, timeout: &str, reply: fn(usize) -> Reply| {
        let folder = Folder::new();
        let hub = serve(move |request| {
            let is_weights = !request.is_head && request.target.ends_with("model.safetensors");
            if is_weights { reply(length) } else { tiny_hub(request) }
        });
        let messages = train(&folder, &hub, timeout).unwrap_err();
        assert!(messages.contains(message), "{messages}");
        assert!(!cached(&folder, &format!("blobs/{}", sha256(&weights))).exists());
        train(&folder, &serve(tiny_hub), "30").unwrap();
    };
    fails("503", "30", |length| Reply::new(503, vec![b' '; length]));
    fails("SHA-256", "30", |length| Reply::new(200, vec![b' '; length]));
    fails("model.safetensors failed", "30", |length| Reply { length, ..Reply::new(200, "cut") });
    fails("timeout", "1", |length| Reply { length, stalls: true, ..Reply::new(200, "cut") });
}

#[test]
fn a_refusal_or_a_page_in_place_of_the_hub_is_named() {
    for (status, message) in [(200, "does not answer as a hub"), (401, "needs HF_TOKEN")] {
        let hub = serve(move |_| Reply::new(status, "<html>Sign in</html>"));
        let messages = train(&Folder::new(), &hub, "30").unwrap_err();
        assert!(messages.contains(message), "{messages}");
    }
}

#[test]
fn a_bad_tokenizer_is_refused_before_the_weights_are_asked_for() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let log = asked.clone();
    let hub = serve(move |request| {
        log.lock().unwrap().push(request.target.clone());
        file(br#"{"version": "1.0", "model": {"type": "Unheard"}}"#)
    });
    assert!(train(&Folder::new(), &hub, "30").unwrap_err().contains("tokenizer"));
    assert_eq!(*asked.lock().unwrap(), ["/someone/tiny/resolve/main/tokenizer.json"; 2]);
}
