use gbrnn::catalog::{File, Item};

use super::Folder;
use super::server::{Reply, serve};

#[test]
fn a_file_arrives_whole_and_once() {
    const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    const FILES: [File; 1] =
        [File { path: "set/a.txt", remote: "raw/a", bytes: 3, sha256: SHA256_OF_ABC }];
    let item = Item { name: "set", about: "", terms: "", source: "owner/commit", files: &FILES };
    let folder = Folder::new();
    let mut seen = Vec::new();
    let origin =
        serve(|it| Reply::new(if it.target == "/owner/commit/raw/a" { 200 } else { 404 }, "abc"));
    for _ in 0..2 {
        item.get(folder.0.path(), &origin, |download| seen.push(download.bytes)).unwrap();
    }
    assert_eq!((&*folder.read("set/a.txt"), seen), (&b"abc"[..], vec![3]));

    folder.write("set/a.txt", "mine");
    let refusal = item.get(folder.0.path(), &origin, |_| {}).unwrap_err().to_string();
    assert!(refusal.contains("differs") && folder.read("set/a.txt") == b"mine");
}

#[test]
fn a_cut_or_wrong_reply_leaves_nothing() {
    let folder = Folder::new();
    for (mirror, message) in [
        (serve(|_| Reply { length: 426_786, ..Reply::new(200, "cut") }), "the download failed"),
        (serve(|_| Reply::new(200, vec![b'x'; 426_786])), "SHA-256"),
        (serve(|_| Reply::new(404, "")), "404"),
    ] {
        let outcome = folder.feed(&format!("data get VADER --data-dir data --mirror {mirror}"), "");
        assert!(outcome.status == 1 && outcome.stderr.contains(message), "{}", outcome.stderr);
        assert!(outcome.stderr.contains("Terms: MIT") && folder.names() == ["train.trees"]);
    }
}

#[test]
fn a_download_goes_through_the_proxy() {
    let folder = Folder::new();
    let mirror = serve(|_| Reply::new(404, ""));
    let mut command = folder.command(&format!("data get afinn --mirror {mirror}"));
    let proxy =
        serve(|it| Reply::new(if it.target.starts_with("http://") { 200 } else { 400 }, "x"));
    let output = command.env("http_proxy", proxy).env("NO_PROXY", "").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("SHA-256"));
}

#[test]
fn a_preset_names_the_data_that_it_lacks() {
    let folder = Folder::new();
    folder.fails("train mams --data-dir data", 1, "run `gbrnn data get mams");
    folder.fails("train dong2014 --data-dir data", 1, "bring your own dong2014/train.raw");
    folder.fails("data get imagenet", 2, "is none of sst, mams");
    let lines = folder.ok("data list --json").json();
    assert_eq!((&lines[0]["name"], &lines[0]["here"]), (&"sst".into(), &false.into()));
    assert_eq!(lines.iter().filter(|line| line["needs"].is_string()).count(), 5);
}
