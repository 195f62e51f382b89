//! Files of a model on the Hugging Face Hub, through the cache that all its clients share.
//!
//! A model's folder there has `blobs/ETAG` with a file's contents, `snapshots/COMMIT/FILE` as a
//! link to it, `.no_exist/COMMIT/FILE` for a file that the model lacks, and `refs/main` with the
//! latest commit.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ureq::Body;
use ureq::http::Response;

use super::{Client, Download, RemoteFile};
use crate::storage::{AtomicFile, atomic};

const MOST_REDIRECTS: usize = 5;

/// The path of a model's file in the cache, or `None` if the model has no such file. The cache
/// alone answers if the hub does not.
pub fn fetch(
    model: &str,
    file: &str,
    report: &mut dyn FnMut(Download),
) -> io::Result<Option<PathBuf>> {
    if model.split('/').count() > 2 || !model.split('/').all(is_name) {
        return Err(io::Error::other("a hub model is written hf:OWNER/NAME"));
    }
    let folder = hub_cache_folder()?.join(format!("models--{}", model.replace('/', "--")));
    let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
    let url = format!("{}/{model}/resolve/main/{file}", endpoint.trim_end_matches('/'));
    let token = token();
    let lookup = if is_on("HF_HUB_OFFLINE") {
        Err(io::Error::other("HF_HUB_OFFLINE is set"))
    } else {
        look_up(&url, token.as_deref())
    };
    let (commit, etag, bytes) = match lookup {
        Ok(Lookup::Found { commit, etag, bytes }) => (commit, etag, bytes),
        Ok(Lookup::Missing { commit }) => {
            // Without the mark, only offline use suffers.
            _ = commit.map(|commit| write(&folder.join(".no_exist").join(commit).join(file), ""));
            return Ok(None);
        }
        Err(error) => {
            let cause = format!("it is not in the cache, and the hub cannot be used: {error}");
            return cached(&folder, file).ok_or_else(|| io::Error::new(error.kind(), cause));
        }
    };

    let is_whole =
        |path: &Path| path.metadata().is_ok_and(|it| bytes.is_none_or(|bytes| bytes == it.len()));
    let snapshot = folder.join("snapshots").join(&commit).join(file);
    if !is_whole(&snapshot) {
        let blob = folder.join("blobs").join(&etag);
        if !is_whole(&blob) {
            // The tag of a large file is its SHA-256.
            let sha256 = Some(&*etag).filter(|etag| etag.len() == 64);
            let name = &format!("{model}/{file}");
            let remote = RemoteFile { url: &url, name, token: token.as_deref(), bytes, sha256 };
            download(&remote, &blob, report).map_err(|error| {
                io::Error::new(error.kind(), format!("the download of {file} failed: {error}"))
            })?;
        }
        link(&blob, &snapshot)?;
    }
    // A cache that cannot be written still serves.
    _ = write(&folder.join("refs").join("main"), &commit);
    Ok(Some(snapshot))
}

/// What the hub says of a file.
enum Lookup {
    Found { commit: String, etag: String, bytes: Option<u64> },
    Missing { commit: Option<String> },
}

/// The reply that names a commit describes the file, even if it redirects to where the contents
/// are. Any redirect before it comes from a renamed model or a mirror.
fn look_up(url: &str, mut token: Option<&str>) -> io::Result<Lookup> {
    let client = Client::new(seconds("HF_HUB_ETAG_TIMEOUT"));
    let mut url = url.to_owned();
    for _ in 0..MOST_REDIRECTS {
        let reply = client.head(&url, token)?;
        let status = reply.status();
        let commit = header(&reply, "x-repo-commit").filter(|it| is_name(it)).map(String::from);
        let etag = header(&reply, "x-linked-etag").or_else(|| header(&reply, "etag"));
        let etag = etag.map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        let length = header(&reply, "content-length").filter(|_| status.is_success());
        let bytes = header(&reply, "x-linked-size").or(length).and_then(|it| it.parse().ok());
        match (status.as_u16(), commit, etag, header(&reply, "location")) {
            (200 | 300..=399, Some(commit), Some(etag), _) if is_name(etag) => {
                return Ok(Lookup::Found { commit, etag: etag.into(), bytes });
            }
            (300..=399, _, _, Some(path)) if path.starts_with('/') => {
                url = url.split('/').take(3).collect::<Vec<_>>().join("/") + path;
            }
            (300..=399, _, _, Some(elsewhere)) => {
                url = elsewhere.into();
                token = None;
            }
            (404, commit, ..) => return Ok(Lookup::Missing { commit }),
            (200, ..) => return Err(io::Error::other("the server does not answer as a hub does")),
            (401 | 403, ..) => {
                return Err(io::Error::other(format!(
                    "it answers {status}, so the model does not exist or needs HF_TOKEN"
                )));
            }
            _ => return Err(io::Error::other(format!("it answers {status}"))),
        }
    }
    Err(io::Error::other("it redirects too often"))
}

fn header<'a>(reply: &'a Response<Body>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
}

/// Whether this is safe as one part of a path or of an address.
fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c != '.')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// What [`fetch`] answered last time, if the cache knows.
fn cached(folder: &Path, file: &str) -> Option<Option<PathBuf>> {
    let commit = fs::read_to_string(folder.join("refs").join("main")).ok()?;
    let entry = |kind: &str| folder.join(kind).join(commit.trim()).join(file);
    if entry("snapshots").is_file() {
        Some(Some(entry("snapshots")))
    } else {
        entry(".no_exist").exists().then_some(None)
    }
}

fn download(remote: &RemoteFile, path: &Path, report: &mut dyn FnMut(Download)) -> io::Result<()> {
    create_parent(path)?;
    let mut out = AtomicFile::create(path).map_err(into_io)?;
    Client::new(seconds("HF_HUB_DOWNLOAD_TIMEOUT")).get(remote, &mut out, report)?;
    out.commit().map_err(into_io)
}

/// Where there are no symbolic links, the snapshot holds the contents itself.
fn link(blob: &Path, snapshot: &Path) -> io::Result<()> {
    create_parent(snapshot)?;
    _ = fs::remove_file(snapshot);
    #[cfg(unix)]
    {
        let relative = Path::new("../../blobs").join(blob.file_name().unwrap_or_default());
        _ = std::os::unix::fs::symlink(relative, snapshot);
    }
    if snapshot.exists() {
        return Ok(());
    }
    fs::hard_link(blob, snapshot).or_else(|_| fs::rename(blob, snapshot))
}

fn write(path: &Path, text: &str) -> io::Result<()> {
    create_parent(path)?;
    atomic::write(path, |file| file.write_all(text.as_bytes())).map_err(into_io)
}

fn create_parent(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let named = |error: io::Error| format!("{}: {error}", folder.display());
    fs::create_dir_all(folder).map_err(|error| io::Error::new(error.kind(), named(error)))
}

fn into_io(error: crate::Error) -> io::Error {
    io::Error::new(error.io_kind().unwrap_or(io::ErrorKind::Other), error)
}

fn hub_cache_folder() -> io::Result<PathBuf> {
    let named = path_variable("HF_HUB_CACHE").or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"));
    let folder = named.or_else(|| Some(home()?.join("hub")));
    folder.ok_or_else(|| io::Error::other("there is no home folder for the cache, so set HF_HOME"))
}

/// It is `~/.cache/huggingface` on Windows and macOS too.
fn home() -> Option<PathBuf> {
    let cache =
        path_variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    path_variable("HF_HOME").or_else(|| Some(cache?.join("huggingface")))
}

/// `hf auth login` keeps it in a file.
fn token() -> Option<String> {
    let stored = || {
        let path = path_variable("HF_TOKEN_PATH").or_else(|| Some(home()?.join("token")))?;
        fs::read_to_string(path).ok()
    };
    let token = variable("HF_TOKEN").or_else(stored)?.trim().to_owned();
    (!token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")).then_some(token)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(std::env::var_os(name).filter(|value| !value.is_empty())?);
    let expanded =
        path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    Some(expanded.unwrap_or(path))
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

fn seconds(name: &str) -> Option<Duration> {
    variable(name)?.parse().ok().filter(|&seconds| seconds > 0).map(Duration::from_secs)
}
