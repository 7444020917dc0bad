//! Finds an endpoint's address and keys in the provider mapping and the environment.
//!
//! A credential that only the environment holds goes to the vendor, or to an address that the
//! environment names. An address that only the workflow names gets only what the workflow gives it.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::{Endpoint, new_client};
use crate::ir::{self, Provider};
use crate::provider::{Failure, Setup};
use crate::secrets::Secrets;
use crate::source::Spanned;
use crate::template::{Reference, Text};

const DEFAULT_READ_TIMEOUT: Duration = Duration::from_secs(600);

struct Vendor {
    provider: Provider,
    name: &'static str,
    host: &'static str,
    url_variable: &'static str,
    key_variable: &'static str,
}

const ANTHROPIC: Vendor = Vendor {
    provider: Provider::Claude,
    name: "Anthropic",
    host: "api.anthropic.com",
    url_variable: "ANTHROPIC_BASE_URL",
    key_variable: "ANTHROPIC_API_KEY",
};

const OPENAI: Vendor = Vendor {
    provider: Provider::Openai,
    name: "OpenAI",
    host: "api.openai.com",
    url_variable: "OPENAI_BASE_URL",
    key_variable: "OPENAI_API_KEY",
};

impl Endpoint {
    pub fn claude(setup: &Setup) -> Result<Self, Failure> {
        let mut settings = Settings::new(setup, &ANTHROPIC)?;
        settings.headers.insert("anthropic-version", HeaderValue::from_static("2023-06-01"));
        if let Some(Setting { value: lines, source }) = settings.ambient("ANTHROPIC_CUSTOM_HEADERS")
        {
            for (name, value) in lines.lines().filter_map(|line| line.split_once(':')) {
                settings.header(
                    name.trim(),
                    "",
                    &Setting { value: value.trim().into(), source },
                )?;
            }
        }
        let mut key = settings.written("api_key", |mapping| &mapping.api_key);
        let mut token = settings.written("auth_token", |mapping| &mapping.bearer_token);
        if key.is_none() && token.is_none() {
            key = settings.ambient(ANTHROPIC.key_variable);
            token = settings.ambient("ANTHROPIC_AUTH_TOKEN");
        }
        settings.key("x-api-key", "", key)?;
        settings.key("authorization", "Bearer ", token)?;
        let is_versioned = settings.root.path().trim_end_matches('/').ends_with("/v1");
        settings.finish(!is_versioned)
    }

    pub fn openai(setup: &Setup) -> Result<Self, Failure> {
        let mut settings = Settings::new(setup, &OPENAI)?;
        for (header, variable) in
            [("openai-organization", "OPENAI_ORG_ID"), ("openai-project", "OPENAI_PROJECT_ID")]
        {
            if let Some(id) = settings.ambient(variable) {
                settings.header(header, "", &id)?;
            }
        }
        let key = settings.written("api_key", |mapping| &mapping.api_key);
        let key = key.or_else(|| settings.ambient(OPENAI.key_variable));
        settings.key("authorization", "Bearer ", key)?;
        let has_path = settings.root.path() != "/";
        settings.finish(!has_path)
    }
}

struct Settings<'a> {
    setup: &'a Setup,
    vendor: &'static Vendor,
    root: Url,
    /// Whether the environment's credentials may go to `root`.
    is_trusted: bool,
    headers: HeaderMap,
    key_sources: Vec<String>,
    secrets: Secrets,
}

/// A value that is not blank.
struct Setting {
    value: String,
    /// The key or variable that held it.
    source: &'static str,
}

impl Setting {
    /// A key read from a file often ends in a newline.
    fn new(value: &str, source: &'static str) -> Option<Self> {
        (!value.trim().is_empty()).then(|| Self { value: value.trim().into(), source })
    }

    fn url(&self) -> Result<Url, Failure> {
        let url = Url::parse(&self.value).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Failure::fatal(format!("`{}` is not a URL", self.source))
                .help("it must start with `http://` or `https://`")
        })
    }
}

impl<'a> Settings<'a> {
    /// The address is `base_url`, else the vendor's variable, else the vendor's own.
    fn new(setup: &'a Setup, vendor: &'static Vendor) -> Result<Self, Failure> {
        let mut secrets = Secrets::default();
        let text = setup.mapping(vendor.provider).and_then(|mapping| mapping.base_url.as_ref());
        let written =
            text.and_then(|text| Setting::new(&secrets.bind(text, &setup.variables), "base_url"));
        let named = variable(setup, vendor.url_variable);
        let own = Setting { value: format!("https://{}", vendor.host), source: vendor.name };
        let root = written.as_ref().or(named.as_ref()).unwrap_or(&own).url()?;
        for part in root.password().into_iter().chain(root.query()) {
            secrets.add(part, "[hidden]");
        }
        let is_trusted = vendor.owns(&root)
            || named.is_some_and(|named| named.url().is_ok_and(|named| is_within(&root, &named)))
            || text.is_some_and(|text| starts_with_named_server(text, &root, setup));
        let (headers, key_sources) = Default::default();
        Ok(Self { setup, vendor, root, is_trusted, headers, key_sources, secrets })
    }

    /// Only the provider that the mapping names may use it.
    fn written(
        &mut self,
        key: &'static str,
        place: fn(&ir::Endpoint) -> &Option<Spanned<Text>>,
    ) -> Option<Setting> {
        let text = place(self.setup.mapping(self.vendor.provider)?).as_ref()?;
        Setting::new(&self.secrets.bind(text, &self.setup.variables), key)
    }

    /// A variable that the workflow does not mention, if it may go to this address.
    fn ambient(&self, name: &'static str) -> Option<Setting> {
        variable(self.setup, name).filter(|_| self.is_trusted)
    }

    /// Sends a secret in a header, after `prefix`.
    fn header(&mut self, name: &str, prefix: &str, secret: &Setting) -> Result<(), Failure> {
        let Setting { value, source } = secret;
        let name = HeaderName::try_from(name).map_err(|_| {
            Failure::fatal(format!("`{source}` has a header whose name is not valid"))
                .help("each of its lines must read `Name: value`")
        })?;
        let mut header = HeaderValue::try_from(format!("{prefix}{value}")).map_err(|_| {
            Failure::fatal(format!("`{source}` holds a line break or another control character"))
        })?;
        header.set_sensitive(true);
        self.headers.insert(name, header);
        self.secrets.add(value, "[hidden]");
        Ok(())
    }

    fn key(&mut self, header: &str, prefix: &str, key: Option<Setting>) -> Result<(), Failure> {
        let Some(key) = key else { return Ok(()) };
        self.key_sources.push(format!("`{}`", key.source));
        self.header(header, prefix, &key)
    }

    fn finish(mut self, add_version: bool) -> Result<Endpoint, Failure> {
        if self.key_sources.is_empty() {
            return Err(self.missing_key());
        }
        let version = if add_version { "/v1" } else { "" };
        self.root.set_path(&format!("{}{version}", self.root.path().trim_end_matches('/')));
        let timeout = self.setup.runtime.timeout_seconds.as_ref();
        let timeout = timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds.value).ok());
        let is_vendor = self.vendor.owns(&self.root);
        Ok(Endpoint {
            client: RefCell::new(new_client(&self.root)?),
            may_reuse_connection: Cell::new(false),
            vendor_name: is_vendor.then_some(self.vendor.name),
            provider: self.vendor.provider,
            root: self.root,
            headers: self.headers,
            key_source: self.key_sources.join(" and "),
            read_timeout: timeout.unwrap_or(DEFAULT_READ_TIMEOUT),
            secrets: self.secrets,
        })
    }

    fn missing_key(&self) -> Failure {
        let Vendor { provider, name, key_variable: key, .. } = self.vendor;
        let provider = provider.name();
        if self.is_trusted {
            Failure::fatal(format!("the {provider} provider has no API key")).help(format!(
                "set `{key}` in the environment, or `api_key` under `runtime.provider`"
            ))
        } else {
            let message =
                format!("the {provider} provider needs `api_key` for a server other than {name}'s");
            Failure::fatal(message).help(format!(
                "under `runtime.provider`, write `api_key: \"${{{key}}}\"` to send that key there, \
                 or `api_key: none` if the server needs none"
            ))
        }
    }
}

impl Vendor {
    /// Regional endpoints, such as `eu.api.openai.com`, count.
    fn owns(&self, url: &Url) -> bool {
        let region = url.host_str().and_then(|host| host.strip_suffix(self.host));
        url.scheme() == "https" && region.is_some_and(|it| it.is_empty() || it.ends_with('.'))
    }
}

fn variable(setup: &Setup, name: &'static str) -> Option<Setting> {
    Setting::new(setup.variables.get(name)?, name)
}

/// Whether `base_url` starts with a variable that holds the server's address, as `${GATEWAY}/v1` does.
fn starts_with_named_server(text: &Text, root: &Url, setup: &Setup) -> bool {
    let first = Reference::all(&text.0).into_iter().find(|reference| reference.at.start == 0);
    let value = first.and_then(|reference| setup.variables.get(reference.name));
    value.is_some_and(|value| Url::parse(value).is_ok_and(|named| is_within(root, &named)))
}

/// The path counts, since a gateway may keep its customers apart by path.
fn is_within(url: &Url, named: &Url) -> bool {
    let folder = |url: &Url| {
        let path = url.path().trim_end_matches('/');
        format!("{}/", path.strip_suffix("/v1").unwrap_or(path))
    };
    url.origin() == named.origin() && folder(url).starts_with(&folder(named))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendor_is_known_by_its_host() {
        for (url, owned) in [
            ("https://api.openai.com/v1", true),
            ("https://eu.api.openai.com", true),
            ("http://api.openai.com", false),
            ("https://myapi.openai.com", false),
            ("https://api.openai.com.example.com", false),
            ("https://api.openai.com@example.com", false),
        ] {
            assert_eq!(OPENAI.owns(&url.parse().unwrap()), owned, "{url}");
        }
    }
}
