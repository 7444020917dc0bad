//! `conductor-baseline.json`, a stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::diagnostic::Level;

const VERSION: u32 = 1;

/// The findings that `conductor check` does not report again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "Conductor baseline")]
pub struct BaselineFile {
    /// The version of this format.
    #[schemars(extend("const" = VERSION))]
    #[serde(rename = "version")]
    _version: u32,
    findings: Vec<Entry>,
}

/// One finding, by what stays the same when lines move and messages are reworded.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// From the baseline's folder, with `/`.
    pub file: String,
    /// The step or group that holds it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub step: String,
    /// The keys that lead to it, from the step or else from the top of the file.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub rule: String,
    pub severity: Level,
    /// The start of the text that it underlines, without any credential.
    pub text: String,
    /// Of its line, to tell it from a finding that is otherwise the same.
    pub line_hash: String,
    /// The workflow in whose check it was found, if that is not `file`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
}

pub fn parse(text: &str) -> Result<Vec<Entry>, String> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
    }
    // Another version may have other keys.
    match serde_json::from_str(text).map_err(|error| error.to_string())? {
        Head { version: VERSION } => {}
        Head { version } => {
            return Err(format!(
                "it has version {version}, and this conductor reads version {VERSION}"
            ));
        }
    }
    let file: BaselineFile = serde_json::from_str(text).map_err(|error| error.to_string())?;
    Ok(file.findings)
}

/// Sorted, with one finding on each line, so that changes can be reviewed and merged.
pub fn write(mut entries: Vec<Entry>) -> String {
    entries.sort();
    let lines = entries.iter().map(|entry| format!("\n    {}", serde_json::json!(entry)));
    let list = Vec::from_iter(lines).join(",");
    let end = if entries.is_empty() { "" } else { "\n  " };
    format!("{{\n  \"version\": {VERSION},\n  \"findings\": [{list}{end}]\n}}\n")
}
