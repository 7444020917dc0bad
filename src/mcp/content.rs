//! A tool's result, as text and pictures for a model.

use serde_json::{Map, Value};

use crate::ir::shape::ToolOutput;

/// The pictures that the model APIs take, and their largest size in base64.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
const IMAGE_BYTES: usize = 5 << 20;

/// How many values of structured content are looked for in the text.
const SAMPLE: usize = 64;

/// A tool's result as a model should get it, within the output limits.
pub struct ModelResult {
    pub text: String,
    pub images: Vec<Image>,
    pub is_error: bool,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

/// What a model cannot take is named in the text, so that it knows that something was there.
pub fn for_model(output: &ToolOutput) -> ModelResult {
    let (mut parts, mut images) = (Vec::new(), Vec::new());
    for block in &output.content {
        // An embedded resource has the same fields one level down.
        let body = block.get("resource").and_then(Value::as_object).unwrap_or(block);
        let field = |name| body.get(name).and_then(Value::as_str);
        let mime_type = field("mimeType").unwrap_or("binary");
        match (field("text"), field("data").or(field("blob")), field("uri")) {
            (Some(text), _, None) => parts.push(text.to_owned()),
            (Some(text), _, Some(uri)) => parts.push(format!("[resource {uri}]\n{text}")),
            (None, Some(data), _)
                if IMAGE_TYPES.contains(&mime_type) && data.len() <= IMAGE_BYTES =>
            {
                images.push(Image { mime_type: mime_type.to_owned(), base64: data.to_owned() });
            }
            (None, Some(data), uri) => {
                let (bytes, place) = (data.len() / 4 * 3, uri.map(|uri| format!(" at {uri}")));
                let place = place.unwrap_or_default();
                parts.push(format!("[{mime_type} content{place}, about {bytes} bytes, not shown]"));
            }
            (None, None, uri) => {
                let about = [field("name"), uri, field("description")].into_iter().flatten();
                parts.push(format!("[link: {}]", about.collect::<Vec<_>>().join(", ")));
            }
        }
    }
    if !output.structured.is_null() && !repeats(&output.content, &output.structured) {
        parts.push(output.structured.to_string());
    }
    ModelResult { text: parts.join("\n"), images, is_error: output.is_error }
}

impl ModelResult {
    pub(super) fn error(text: String) -> Self {
        Self { text, images: Vec::new(), is_error: true }
    }
}

/// Whether the blocks already say all that `structured` does, as they mostly do.
fn repeats(blocks: &[Map<String, Value>], structured: &Value) -> bool {
    let (mut said, mut wanted) = (Vec::new(), Vec::new());
    blocks.iter().flat_map(Map::values).for_each(|value| sample(value, &mut said, usize::MAX));
    sample(structured, &mut wanted, SAMPLE);
    let said: Vec<&str> = said.into_iter().filter_map(Value::as_str).collect();
    let is_said = |value: &Value| {
        let plain = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        said.iter().any(|text| text.contains(&plain))
    };
    let is_whole =
        |text: &&str| serde_json::from_str(text).is_ok_and(|json: Value| json == *structured);
    !said.is_empty() && (wanted.into_iter().all(is_said) || said.iter().any(is_whole))
}

/// Collects the first `most` scalars in `value`.
fn sample<'a>(value: &'a Value, found: &mut Vec<&'a Value>, most: usize) {
    match value {
        _ if found.len() == most => {}
        Value::Array(items) => items.iter().for_each(|item| sample(item, found, most)),
        Value::Object(entries) => entries.values().for_each(|item| sample(item, found, most)),
        scalar => found.push(scalar),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_added_only_when_it_says_more() {
        let text = |text: &str, structured| {
            let content = serde_json::from_value(json!([{"type": "text", "text": text}])).unwrap();
            for_model(&ToolOutput { is_error: false, content, structured }).text
        };
        assert_eq!(text("found one", json!({"id": 7})), "found one\n{\"id\":7}");
        assert_eq!(text("a\nb", json!({"content": "a\nb"})), "a\nb");
        assert_eq!(text(r#"{ "a": "\u00e9" }"#, json!({"a": "é"})), r#"{ "a": "\u00e9" }"#);
    }
}
