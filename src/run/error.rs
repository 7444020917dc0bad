//! An error as routes and templates see it, and the file in which a script raises one.

use serde::{Deserialize, Serialize};

use crate::data::{Data, Map};
use crate::diagnostic::wording::truncate;
use crate::event::RaisedError;
use crate::ir::error_kind::{self, ErrorKind};

/// The kind and the details of a failure that an error route may take.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Raise {
    pub kind: String,
    pub details: Map,
}

impl Raise {
    /// `values` go with the kind's keys, in order.
    pub fn of<const N: usize>(kind: &ErrorKind, values: [Data; N]) -> Self {
        debug_assert_eq!(kind.details.len(), N);
        let keys = kind.details.iter().map(|key| (*key).to_owned());
        Self { kind: kind.name.to_owned(), details: keys.zip(values).collect() }
    }

    /// A whole number of seconds stays one, as the workflow wrote it.
    pub fn timeout(seconds: f64) -> Self {
        let is_whole = seconds.fract() == 0.0;
        let seconds = if is_whole { Data::Int(seconds as i128) } else { Data::Float(seconds) };
        Self::of(error_kind::TIMEOUT, [seconds])
    }

    pub(super) fn with_message(self, message: String) -> RaisedError {
        RaisedError { kind: self.kind, message, details: self.details, path: Vec::new() }
    }
}

/// The value of `error`.
pub fn error_value(error: &RaisedError) -> Data {
    let path: Vec<Data> = error.path.iter().map(|name| name.as_str().into()).collect();
    (Data::Null.with("kind", error.kind.as_str()).with("message", error.message.as_str()))
        .with("details", error.details.clone())
        .with("path", path)
}

/// The error that a script wrote, or else what is wrong with the file, after "it".
pub fn read_error_file(text: &str) -> Result<RaisedError, String> {
    if text.trim().is_empty() {
        return Err("is empty".into());
    }
    let file = Data::parse(text).map_err(|error| error.to_string())?;
    let fields = file.as_map().ok_or("is not a JSON object")?;
    let text_of = |key: &str| {
        let text = fields.get(key).and_then(Data::as_str).filter(|text| !text.trim().is_empty());
        text.map(str::to_owned).ok_or_else(|| format!("has no text under `{key}`"))
    };
    let kind = text_of("kind")?;
    let shown = truncate(&kind, 80);
    if !error_kind::is_well_formed(&kind) {
        return Err(format!(
            "has the kind `{shown}`, which is not lower-case words joined by dots"
        ));
    }
    if error_kind::is_reserved(&kind) {
        return Err(format!("has the kind `{shown}`, which is reserved"));
    }
    let details = match fields.get("details") {
        None | Some(Data::Null) => Map::new(),
        Some(details) => details.as_map().ok_or("has `details` that are not an object")?.clone(),
    };
    Ok(Raise { kind, details }.with_message(text_of("message")?))
}
