//! Finds an endpoint's address and keys in the provider mapping and the environment.

use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};

use super::Endpoint;
use crate::http;
use crate::ir::{self, Provider};
use crate::provider::{Failure, Setup};
use crate::secrets::Secrets;
use crate::source::Spanned;
use crate::template::Text;

const DEFAULT_PATIENCE: Duration = Duration::from_secs(600);

pub struct Settings<'a> {
    setup: &'a Setup,
    /// Only the provider that the mapping names may use it.
    pub mapping: Option<&'a ir::Endpoint>,
    pub headers: HeaderMap,
    key_sources: Vec<String>,
    secrets: Secrets,
}

/// A setting that is not blank.
pub struct Found {
    value: String,
    /// The key or variable that held it.
    source: &'static str,
}

impl<'a> Settings<'a> {
    pub fn new(setup: &'a Setup, provider: Provider) -> Self {
        let mapping = setup.mapping(provider);
        let (headers, key_sources, secrets) = Default::default();
        Self { setup, mapping, headers, key_sources, secrets }
    }

    pub fn written(
        &mut self,
        key: &'static str,
        place: fn(&ir::Endpoint) -> &Option<Spanned<Text>>,
    ) -> Option<Found> {
        let text = place(self.mapping?).as_ref()?;
        found(&self.secrets.bind(text, &self.setup.variables), key)
    }

    pub fn variable(&self, name: &'static str) -> Option<Found> {
        found(self.setup.variables.get(name)?, name)
    }

    /// `base_url`, else the variable, else the vendor's own.
    pub fn base_url(&mut self, variable: &'static str, vendors: &str) -> Result<Url, Failure> {
        let given = self.written("base_url", |mapping| &mapping.base_url);
        let Found { value, source } = (given.or_else(|| self.variable(variable)))
            .unwrap_or_else(|| Found { value: vendors.into(), source: variable });
        let url = Url::parse(&value).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Failure::fatal(format!("`{source}` is not a URL"))
                .help("it must start with `http://` or `https://`")
        })?;
        for part in url.password().into_iter().chain(url.query()) {
            self.secrets.add(part, "[hidden]");
        }
        Ok(url)
    }

    /// Sends `key` in a header, after `prefix`.
    pub fn key(&mut self, header: &'static str, prefix: &str, key: Found) -> Result<(), Failure> {
        let Found { value: key, source } = key;
        let mut value = HeaderValue::try_from(format!("{prefix}{key}")).map_err(|_| {
            Failure::fatal(format!("`{source}` holds a line break or another control character"))
        })?;
        value.set_sensitive(true);
        self.headers.insert(header, value);
        self.secrets.add(&key, "[hidden]");
        self.key_sources.push(format!("`{source}`"));
        Ok(())
    }

    /// The endpoint at `path` below `base`.
    pub fn finish(self, mut base: Url, path: &str) -> Result<Endpoint, Failure> {
        base.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
        let timeout = self.setup.runtime.timeout_seconds.as_ref();
        let patience = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.value).ok());
        let client = http::client(&base)
            .map_err(|cause| Failure::fatal(format!("cannot set up HTTP: {cause}")))?;
        Ok(Endpoint {
            client,
            url: base,
            headers: self.headers,
            key_source: self.key_sources.join(" and "),
            patience: patience.unwrap_or(DEFAULT_PATIENCE),
            secrets: self.secrets,
        })
    }
}

/// A key read from a file often ends in a newline.
fn found(value: &str, source: &'static str) -> Option<Found> {
    (!value.trim().is_empty()).then(|| Found { value: value.trim().into(), source })
}
