//! YAML with spans. The only module that knows the parser.

/// Why text is not plain YAML data.
#[derive(Debug)]
pub enum DataError {
    /// It does not parse, or is only a comment.
    NotYaml,
    /// It parses, but JSON cannot hold it: a key that is not text, or an impossible date.
    NotJson(String),
}

/// Reads text as one YAML document of plain data. Dates become ISO strings.
pub fn to_json(_text: &str) -> Result<serde_json::Value, DataError> {
    todo!("yaml")
}
