//! The `OTEL_*` variables.

use std::time::Duration;

use indexmap::IndexMap;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::otlp::Encoding;
use crate::template::Variables;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Config {
    pub url: Url,
    pub encoding: Encoding,
    pub headers: HeaderMap,
    /// For one request.
    pub timeout: Duration,
    pub resource: IndexMap<String, String>,
    pub captures_text: bool,
}

impl Config {
    /// `None` if traces are off. As the specification asks, a bad value gets a warning and is ignored.
    pub fn read(variables: &Variables, warn: &dyn Fn(&str)) -> Option<Self> {
        let settings = Settings { variables, warn };
        if settings.is_any("OTEL_SDK_DISABLED", &["true"])
            || settings.is_any("OTEL_TRACES_EXPORTER", &["none"])
        {
            return None;
        }
        Some(Self {
            url: settings.url()?,
            encoding: settings.encoding(),
            headers: settings.headers(),
            timeout: settings.timeout(),
            resource: settings.resource(),
            captures_text: settings.is_any(
                "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT",
                &["true", "span_only", "span_and_event"],
            ),
        })
    }
}

/// The name and the value of each header for a collector, whether or not traces are on.
pub fn header_secrets(variables: &Variables) -> impl Iterator<Item = (String, String)> {
    let lists = ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"];
    lists.into_iter().filter_map(|name| variables.get(name)).flat_map(|list| pairs(list)).flatten()
}

/// The entries of `a=1,b=x%20y`. One that is malformed is `None`.
fn pairs(list: &str) -> impl Iterator<Item = Option<(String, String)>> {
    let decode = |text: &str| {
        Some(percent_encoding::percent_decode_str(text.trim()).decode_utf8().ok()?.into_owned())
    };
    list.split(',').filter(|entry| !entry.trim().is_empty()).map(move |entry| {
        let (name, value) = entry.split_once('=')?;
        Some((decode(name).filter(|name| !name.is_empty())?, decode(value)?))
    })
}

struct Settings<'a> {
    variables: &'a Variables,
    warn: &'a dyn Fn(&str),
}

impl Settings<'_> {
    /// An empty variable counts as unset.
    fn get(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn is_any(&self, name: &str, values: &[&str]) -> bool {
        self.get(name).is_some_and(|set| values.iter().any(|value| set.eq_ignore_ascii_case(value)))
    }

    /// The variable for traces, else the one for all signals, with its value.
    fn exporter(&self, setting: &str) -> Option<(String, &str)> {
        let names = ["TRACES_", ""].map(|signal| format!("OTEL_EXPORTER_OTLP_{signal}{setting}"));
        names.into_iter().find_map(|name| self.get(&name).map(|value| (name, value)))
    }

    fn url(&self) -> Option<Url> {
        let (name, value) = self.exporter("ENDPOINT")?;
        let Some(mut url) =
            Url::parse(value).ok().filter(|url| ["http", "https"].contains(&url.scheme()))
        else {
            (self.warn)(&format!(
                "no traces are sent: `{name}` must be a URL such as http://localhost:4318"
            ));
            return None;
        };
        if name == "OTEL_EXPORTER_OTLP_ENDPOINT" {
            url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
        }
        Some(url)
    }

    fn encoding(&self) -> Encoding {
        match self.exporter("PROTOCOL") {
            Some((_, value)) if value.eq_ignore_ascii_case("http/json") => return Encoding::Json,
            Some((name, value)) if !value.eq_ignore_ascii_case("http/protobuf") => {
                (self.warn)(&format!(
                    "`{name}` is `{value}`, which is not supported, so traces are sent as http/protobuf; \
                 a collector usually takes that on port 4318"
                ))
            }
            _ => {}
        }
        Encoding::Protobuf
    }

    fn headers(&self) -> HeaderMap {
        let Some((name, list)) = self.exporter("HEADERS") else { return HeaderMap::new() };
        let header = |pair: Option<(String, String)>| {
            let (name, value) = pair?;
            let mut value = HeaderValue::try_from(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name).ok()?, value))
        };
        self.well_formed(&name, pairs(list).map(header)).collect()
    }

    fn timeout(&self) -> Duration {
        match self.exporter("TIMEOUT").map(|(name, value)| (name, value.parse::<u32>())) {
            Some((_, Ok(0))) => Duration::from_secs(u32::MAX.into()),
            Some((_, Ok(milliseconds))) => Duration::from_millis(milliseconds.into()),
            Some((name, Err(_))) => {
                (self.warn)(&format!("`{name}` is ignored: it must be a number of milliseconds"));
                DEFAULT_TIMEOUT
            }
            None => DEFAULT_TIMEOUT,
        }
    }

    fn resource(&self) -> IndexMap<String, String> {
        let name = "OTEL_RESOURCE_ATTRIBUTES";
        let service = |name: &str| ("service.name".to_owned(), name.to_owned());
        let listed = self.well_formed(name, pairs(self.get(name).unwrap_or_default()));
        [service("conductor")]
            .into_iter()
            .chain(listed)
            .chain(self.get("OTEL_SERVICE_NAME").map(service))
            .collect()
    }

    /// The warning quotes nothing, since an entry may be a key.
    fn well_formed<T>(
        &self,
        name: &str,
        entries: impl Iterator<Item = Option<T>>,
    ) -> impl Iterator<Item = T> {
        let entries = Vec::from_iter(entries);
        if let Some(index) = entries.iter().position(Option::is_none) {
            (self.warn)(&format!(
                "entry {} of `{name}` is ignored: write it as NAME=VALUE",
                index + 1
            ));
        }
        entries.into_iter().flatten()
    }
}
