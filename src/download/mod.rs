//! All use of the network.

pub mod catalog;
#[cfg(feature = "hub")]
mod catalog_entry;
#[cfg(feature = "hub")]
mod http;
#[cfg(feature = "hub")]
mod hub;

#[cfg(feature = "hub")]
pub use http::Client;
#[cfg(feature = "hub")]
pub use hub::fetch as hub_file;

/// How far a download has come.
#[derive(Clone, Debug)]
pub struct Download {
    /// What is being downloaded.
    pub name: String,
    /// So far.
    pub bytes: u64,
    /// In all; 0 if that is not known.
    pub total: u64,
}

#[cfg(not(feature = "hub"))]
pub fn hub_file(
    _model: &str,
    _file: &str,
    _report: &mut dyn FnMut(Download),
) -> std::io::Result<Option<std::path::PathBuf>> {
    Err(std::io::Error::other("this build lacks the `hub` feature"))
}

/// Where a file is, and what is known of it before it is downloaded.
#[cfg(feature = "hub")]
pub struct RemoteFile<'a> {
    pub url: &'a str,
    /// What progress reports call it.
    pub name: &'a str,
    /// A bearer token, which no redirect carries to another host.
    pub token: Option<&'a str>,
    pub bytes: Option<u64>,
    /// In hexadecimal.
    pub sha256: Option<&'a str>,
}
