//! The JSON Schema of a workflow, for editors. It refuses what the reader calls an error.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::keys::{self, KINDS};
use super::read::wire;
use super::{Either, Entry, EnvironmentFile, Key, Name, Real, Root, Step, Structure, Text, Whole};

/// Where a key says whether it is required, until its mapping has been told.
const REQUIRED_MARK: &str = "x-required";

const VARIABLE: &str = r"\$\{.+\}";
/// An editor shows the validator `!file PATH` or `!yamlfile PATH` as the text `PATH`.
const DATA_FILE: &str = r"\.(ya?ml|json)$";

pub fn schema() -> Value {
    let mut schema = schema_of::<Root>();
    schema["title"] = "Conductor workflow".into();
    schema["additionalProperties"] = false.into();
    for part in ["properties", "definitions"] {
        schema[part].as_object_mut().into_iter().flat_map(Map::values_mut).for_each(admit_text);
    }
    for (name, definition) in schema["definitions"].as_object_mut().into_iter().flatten() {
        if definition.get("properties").is_some() && name != keys::STEP {
            restrict_keys(name, definition);
        }
    }
    schema["definitions"]["Server"]["anyOf"] =
        json!([{"required": ["command"]}, {"required": ["url"]}]);
    schema["definitions"]["Route"]["anyOf"] =
        json!([{"required": ["to"]}, {"required": ["on_error", "retry"]}]);
    schema
}

pub fn environment_schema() -> Value {
    let mut schema = schema_of::<EnvironmentFile>();
    schema["title"] = "Conductor environment".into();
    schema["additionalProperties"] = false.into();
    let definitions = schema["definitions"].as_object_mut().into_iter().flat_map(Map::values_mut);
    for mapping in definitions.filter(|it| it.get("properties").is_some()) {
        mapping["additionalProperties"] = false.into();
    }
    schema
}

/// The plain schema of any grammar.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(list_required));
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

fn list_required(schema: &mut Schema) {
    let Some(Value::Object(properties)) = schema.get_mut("properties") else { return };
    let mut marks = Vec::new();
    for (key, property) in properties {
        let mark = property.as_object_mut().and_then(|it| it.shift_remove(REQUIRED_MARK));
        marks.extend(mark.map(|mark| (key.clone(), mark == true)));
    }
    if marks.is_empty() {
        return;
    }
    let required: Vec<_> = marks.into_iter().filter(|mark| mark.1).map(|mark| mark.0).collect();
    schema.remove("required");
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
}

fn restrict_keys(name: &str, mapping: &mut Value) {
    if let Some(kind) = KINDS.iter().find(|kind| kind.mapping == name) {
        let harmless: Vec<_> =
            kind.ignored.iter().copied().filter(|key| *key != "timeout").collect();
        if !harmless.is_empty() {
            let ignored =
                json!({"description": "Ignored on this kind of step.", "deprecated": true});
            mapping["patternProperties"] = json!({format!("^({})$", harmless.join("|")): ignored});
        }
    }
    if !keys::is_open(name) {
        mapping["additionalProperties"] = false.into();
    } else if let words @ [_, ..] = keys::restricting_words(name) {
        let known: Vec<_> =
            mapping["properties"].as_object().into_iter().flat_map(Map::keys).collect();
        let harmless = json!({"not": {"pattern": words.join("|")}});
        mapping["propertyNames"] = json!({"anyOf": [{"enum": known}, harmless]});
    }
}

/// Lets text stand where the reader takes it: for a number, a boolean, a word or a file's data.
fn admit_text(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("items" | "additionalProperties", inner) => admit_text(inner),
            ("properties", Value::Object(inner)) => inner.values_mut().for_each(admit_text),
            ("anyOf", Value::Array(choices)) => choices.iter_mut().for_each(admit_text),
            ("oneOf", Value::Array(words)) => {
                words.push(json!({"type": "string", "pattern": format!("{VARIABLE}|{DATA_FILE}")}));
            }
            _ => {}
        }
    }
    let mut types = match schema.get("type") {
        Some(Value::Array(types)) => types.clone(),
        other => other.cloned().into_iter().collect(),
    };
    let pattern = match types.first().and_then(Value::as_str) {
        Some("object" | "array") => DATA_FILE.to_owned(),
        Some("integer" | "number") => format!(r"{VARIABLE}|{DATA_FILE}|^\s*[-+]?[0-9._]+\s*$"),
        Some("boolean") => {
            format!("{VARIABLE}|{DATA_FILE}|^([Tt]rue|[Ff]alse|[Yy]es|[Nn]o|[Oo]n|[Oo]ff)$")
        }
        _ => return,
    };
    types.push("string".into());
    schema.insert("type".into(), types.into());
    schema.insert("pattern".into(), pattern.into());
}

/// Conditions on `type`, rather than a choice, so that an editor reports the error for the right kind.
impl JsonSchema for Step {
    fn schema_name() -> Cow<'static, str> {
        keys::STEP.into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut words = Vec::new();
        let mut cases = Vec::new();
        for (index, kind) in KINDS.iter().enumerate() {
            let then = (kind.schema)(generator);
            let description = &generator.definitions()[kind.mapping]["description"];
            words.push(json!({"const": kind.name, "description": description}));
            let test = match index {
                0 => json!({"properties": {"type": {"enum": [kind.name, null]}}}),
                _ => json!({"properties": {"type": {"const": kind.name}}, "required": ["type"]}),
            };
            cases.push(json!({"if": test, "then": then}));
        }
        words.push(json!({"type": "null"}));
        let kind = json!({"description": "The kind of step. Default: `agent`.", "oneOf": words});
        json_schema!({
            "description": "One step of a workflow.",
            "type": "object",
            "properties": {"type": kind},
            "allOf": cases,
        })
    }
}

/// Gives a wrapper the schema that its body makes, in place rather than by name.
macro_rules! inline_schema {
    ($([$($generics:tt)*] $type:ty => |$generator:pat_param| $schema:expr;)*) => {$(
        impl<$($generics)*> JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    )*};
}

inline_schema! {
    [T: JsonSchema] Entry<T> => |generator| generator.subschema_for::<T>();
    [T: JsonSchema, const REQUIRED: bool, const NULLABLE: bool] Key<T, REQUIRED, NULLABLE> => |generator| {
        let mut schema = match NULLABLE {
            true => generator.subschema_for::<Option<T>>(),
            false => generator.subschema_for::<T>(),
        };
        schema.insert(REQUIRED_MARK.into(), REQUIRED.into());
        schema
    };
    [T: JsonSchema] super::Map<T> => |generator| {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<T>()})
    };
    [] Name => |_| json_schema!({"type": "string"});
    [] Text => |_| json_schema!({"type": "string"});
    [] Structure => |_| json_schema!({});
    [const MIN: u64, const MAX: u64] Whole<MIN, MAX> => |_| bounded("integer", MIN, MAX);
    [const MIN: u64, const MAX: u64] Real<MIN, MAX> => |_| bounded("number", MIN, MAX);
    [A: JsonSchema, B: JsonSchema, const WHEN: usize] Either<A, B, WHEN> => |generator| {
        let mut special = generator.subschema_for::<B>();
        if WHEN == wire::IS_TEMPLATE {
            special.insert("pattern".into(), r"\{[{%]".into());
        }
        json_schema!({"anyOf": [generator.subschema_for::<A>(), special]})
    };
}

fn bounded(kind: &str, min: u64, max: u64) -> Schema {
    let mut schema = json_schema!({"type": kind, "minimum": min});
    if max != u64::MAX {
        schema.insert("maximum".into(), max.into());
    }
    schema
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::check::testing;
    use crate::diagnostic::{Diagnostic, rules};
    use crate::lower::lower;
    use crate::syntax::Reader;
    use crate::yaml;

    #[test]
    fn every_key_has_a_description() {
        let schema = schema();
        let definitions = schema["definitions"].as_object().unwrap().values();
        let mappings = definitions.chain([&schema]).filter_map(|it| it["properties"].as_object());
        let keys: Vec<_> = mappings.flatten().collect();
        assert!(keys.len() > 200);
        for (name, key) in keys {
            assert!(key["description"].is_string(), "{name}");
        }
    }

    /// The schema refuses all that the reader does, and nothing that lowering then accepts.
    #[test]
    fn the_schema_and_the_reader_agree_on_the_fixtures() {
        let validator = jsonschema::validator_for(&schema()).unwrap();
        let mut verdicts = [0, 0];
        for entry in
            std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/check")).unwrap()
        {
            let cases =
                std::fs::read_to_string(entry.unwrap().path()).unwrap().replace("\r\n", "\n");
            for (title, text) in
                cases.split("# case: ").skip(1).filter_map(|case| case.split_once('\n'))
            {
                let (files, defines) = (testing::files(text), Default::default());
                let mut reader = Reader::new(&files, &defines);
                let root = reader.open_root(Path::new("workflow.yaml")).unwrap();
                reader.read::<Root>(root);
                // An editor drops the tag, and knows nothing of other files or of variables' values.
                let as_data =
                    reader.sources[root].text.replace("!file ", "").replace("!yamlfile ", "");
                let Ok(data) = yaml::to_json(&as_data) else { continue };
                let is_visible = |found: &&Diagnostic| {
                    found.span.file == root
                        && found.rule != rules::MISSING_FILE
                        && !reader.sources.slice(found.span).contains("${")
                };
                let is_sound =
                    !reader.diagnostics.iter().filter(is_visible).any(Diagnostic::is_error);
                let complaint = validator.validate(&data).err().map(|error| error.to_string());
                assert!(is_sound || complaint.is_some(), "the schema accepts: {title}");
                let lowered = lower(Path::new("workflow.yaml"), &files, &Default::default());
                let is_refused = lowered.diagnostics.iter().any(Diagnostic::is_error);
                assert!(is_refused || complaint.is_none(), "{title}: {complaint:?}");
                verdicts[usize::from(is_sound)] += 1;
            }
        }
        assert!(verdicts.iter().all(|&count| count >= 10), "{verdicts:?}");
    }
}
