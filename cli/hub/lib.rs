//! Files from the Hugging Face Hub, kept in its usual cache.
//!
//! `HF_HOME` moves the cache, `HF_ENDPOINT` names a mirror, and `HF_TOKEN` or the token saved under
//! `HF_HOME` opens private repositories.

mod cache;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{Method, Request, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

use cache::Cache;

const MOST_REDIRECTS: u32 = 10;
const PATIENCE: Duration = Duration::from_secs(120);

/// Gives the cached copy of a file on the main branch of OWNER/REPO, downloading it first, with a
/// progress bar, if there is none.
pub fn fetch(repository: &str, path: &str) -> Result<PathBuf> {
    let name = format!("{repository}/{path}");
    check_path(&name)?;
    let cache = Cache::of(repository)?;
    match cache.find(path) {
        Some(file) => Ok(file),
        None => {
            download(&cache, repository, path).with_context(|| format!("cannot download {name}"))
        }
    }
}

/// A path becomes part of a URL and of a path in the cache, and must mean the same in both.
fn check_path(path: &str) -> Result<()> {
    let plain = |byte: u8| byte.is_ascii_graphic() && !br"\?#%:".contains(&byte);
    ensure!(
        path.bytes().all(plain) && path.split('/').all(|part| !matches!(part, "" | "." | "..")),
        "cannot fetch '{path}'; expected a plain path that stays inside the repository"
    );
    Ok(())
}

fn download(cache: &Cache, repository: &str, path: &str) -> Result<PathBuf> {
    let endpoint = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
    let client = Client {
        endpoint: endpoint.trim_end_matches('/'),
        token: env::var("HF_TOKEN")
            .ok()
            .or_else(|| cache.token())
            .filter(|token| !token.is_empty()),
    };
    let route = format!("/{repository}/resolve/main/{path}");
    let commit = client.commit_of(&route)?;
    let file = cache.file(&commit, path);
    save(
        client
            .request(Method::GET, &route, MOST_REDIRECTS)?
            .into_body(),
        &file,
        path,
    )?;
    cache.set_main(&commit)?;
    Ok(file)
}

struct Client<'a> {
    endpoint: &'a str,
    token: Option<String>,
}

impl Client<'_> {
    fn request(&self, method: Method, route: &str, redirects: u32) -> Result<Response<Body>> {
        let config = Agent::config_builder()
            .tls_config(
                TlsConfig::builder()
                    .root_certs(RootCerts::PlatformVerifier)
                    .build(),
            )
            .max_redirects(redirects)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_connect(Some(PATIENCE))
            .timeout_recv_response((method == Method::HEAD).then_some(PATIENCE))
            .build();
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{route}", self.endpoint));
        if let Some(token) = &self.token {
            request = request.header("Authorization", format!("Bearer {token}"));
        }
        Ok(config.new_agent().run(request.body(())?)?)
    }

    /// The Hub names the commit before it redirects to the file's storage, but after it redirects
    /// from a repository's old name.
    fn commit_of(&self, route: &str) -> Result<String> {
        let mut route = route.to_owned();
        for _ in 0..MOST_REDIRECTS {
            let response = self.request(Method::HEAD, &route, 0)?;
            let header = |name| {
                response
                    .headers()
                    .get(name)
                    .and_then(|value| value.to_str().ok())
            };
            let is_hash =
                |text: &&str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
            if let Some(commit) = header("x-repo-commit").filter(is_hash) {
                return Ok(commit.into());
            }
            match header("location") {
                Some(location) if location.starts_with('/') => route = location.into(),
                _ => break,
            }
        }
        bail!(
            "{} names no commit; expected the Hugging Face Hub or a mirror of it",
            self.endpoint
        )
    }
}

/// The file appears only once it is complete.
fn save(body: Body, file: &Path, name: &str) -> Result<()> {
    let folder = file.parent().expect("the file is inside the cache");
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}")?;
    let bar = body
        .content_length()
        .map_or_else(ProgressBar::no_length, ProgressBar::new);
    let bar = bar.with_style(style).with_message(name.to_owned());
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut draft)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}
