//! The log's JSON Schema.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::EventKind;
use super::line::Subject;

/// The schema of one line.
pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let subject = Subject::json_schema(&mut generator);
    let lines = EventKind::schemas(&mut generator).into_iter().map(|(name, mut data)| {
        json!({
            "description": data.remove("description"),
            "type": "object",
            "properties": {
                "type": {"const": name},
                "timestamp": {"description": "Seconds since 1970.", "type": "number"},
                "data": {"allOf": [{"$ref": "#/$defs/Subject"}, data]},
            },
            "required": ["type", "timestamp", "data"],
        })
    });
    let lines: Vec<Value> = lines.collect();
    let mut definitions = generator.take_definitions(true);
    definitions.insert("Subject".into(), subject.to_value());
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Conductor event",
        "oneOf": lines,
        "$defs": definitions,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_event() {
        let schema = super::schema();
        let rows = schema["oneOf"].as_array().unwrap().iter().map(|line| {
            let fields = line["properties"]["data"]["allOf"][1]["properties"].as_object();
            let fields = fields.into_iter().flatten().map(|(name, _)| format!("`{name}`"));
            format!(
                "| `{}` | {} | {} |\n",
                line["properties"]["type"]["const"].as_str().unwrap(),
                line["description"].as_str().unwrap().replace('\n', " "),
                fields.collect::<Vec<_>>().join(", "),
            )
        });
        let table = format!(
            "| Type | Meaning | Fields |\n| --- | --- | --- |\n{}",
            rows.collect::<String>()
        );
        crate::generated::assert_section_current("docs/events.md", "table", &table);
    }
}
