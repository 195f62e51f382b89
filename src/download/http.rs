//! Requests that use the environment's proxy and the system's certificates, and that time out.

use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use ureq::config::RedirectAuthHeaders;
use ureq::http::Response;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithoutBody;
use ureq::{Agent, Body, RequestBuilder};

use super::{Download, RemoteFile};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Client(Agent);

impl Client {
    /// The timeout is how long a server may be silent. A whole download may take any time.
    pub fn new(timeout: Option<Duration>) -> Self {
        let timeout = timeout.or(Some(DEFAULT_TIMEOUT));
        // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C build.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(Arc::new(provider));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("gbrnn/", env!("CARGO_PKG_VERSION")))
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .http_status_as_error(false)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_read(timeout)
            .timeout_per_write(timeout);
        Self(config.build().into())
    }

    /// The first reply, whatever its status. A redirect is not followed.
    pub fn head(&self, url: &str, token: Option<&str>) -> io::Result<Response<Body>> {
        send(self.0.head(url).config().max_redirects(0).build(), token)
    }

    /// Writes the file to `out`. After an error, what was written must be thrown away.
    pub fn get(
        &self,
        file: &RemoteFile,
        out: &mut dyn Write,
        report: &mut dyn FnMut(Download),
    ) -> io::Result<()> {
        let reply = send(self.0.get(file.url), file.token)?;
        if reply.status() != 200 {
            return Err(io::Error::other(format!("the server answers {}", reply.status())));
        }
        let total = file.bytes.or(reply.body().content_length()).unwrap_or(0);
        // One byte more shows that a reply is too long.
        let limit = file.bytes.map_or(u64::MAX, |bytes| bytes.saturating_add(1));
        let mut body = reply.into_body().into_reader().take(limit);
        let mut digest = Sha256::new();
        let mut bytes = 0;
        let mut block = Vec::new();
        while body.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
            out.write_all(&block)?;
            digest.update(&block);
            bytes += block.len() as u64;
            block.clear();
            report(Download { name: file.name.into(), bytes, total });
        }
        let sha256: String = digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        if file.sha256.is_some_and(|published| !published.eq_ignore_ascii_case(&sha256)) {
            return Err(io::Error::other("the reply does not have the published SHA-256"));
        }
        if file.bytes.is_some_and(|published| published != bytes) {
            return Err(io::Error::other("the reply does not have the published size"));
        }
        Ok(())
    }
}

fn send(
    mut request: RequestBuilder<WithoutBody>,
    token: Option<&str>,
) -> io::Result<Response<Body>> {
    if let Some(token) = token {
        request = request.header("Authorization", format!("Bearer {token}"));
    }
    request.header("Accept-Encoding", "identity").call().map_err(ureq::Error::into_io)
}
