//! What the grammar says about a place in a workflow. It is all read from the JSON Schema.

use std::sync::LazyLock;

use serde_json::Value;

use super::trail::Trail;
use super::view::View;
use crate::source::FileId;
use crate::yaml::{self, Node};

static SCHEMA: LazyLock<Value> = LazyLock::new(crate::syntax::schema);

/// How many `!file` tags are followed back from a file to its workflow; they may form a cycle.
const FILE_DEPTH: usize = 8;

/// A place for a value.
#[derive(Clone)]
pub struct Slot {
    /// The grammar's name for the nearest mapping with fixed keys, such as `Route`.
    pub owner: &'static str,
    /// The key of that mapping that leads here.
    pub key: &'static str,
    /// The lists, and mappings with free keys, between that key and here.
    pub depth: usize,
    schemas: Vec<&'static Value>,
}

pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    pub is_required: bool,
}

/// Where the top of a YAML file stands, and the file of the workflow that it belongs to.
/// `None` for a file that is used as text.
pub fn role(view: &View, file: FileId) -> Option<(Slot, FileId)> {
    role_within(view, file, FILE_DEPTH)
}

fn role_within(view: &View, file: FileId, depth: usize) -> Option<(Slot, FileId)> {
    if file == FileId(0) || view.workflows().iter().any(|workflow| workflow.file == file) {
        return Some((Slot::root(), file));
    }
    let link = view.links_to(file).next()?;
    let (top, workflow) = role_within(view, link.file, depth.checked_sub(1)?)?;
    let root = yaml::parse(link.file, view.text(link.file)).root?;
    let trail = Trail::to(&root, link.start as usize);
    let slot = top.follow(&trail);
    if !trail.is_file {
        return (slot.key == "workflow").then(|| (Slot::root(), file));
    }
    let holds_data =
        slot.forms(trail.node).any(|(_, form)| takes(form, "object") || takes(form, "array"));
    holds_data.then_some((slot, workflow))
}

impl Slot {
    pub fn root() -> Self {
        Self { owner: "", key: "", depth: 0, schemas: vec![&SCHEMA] }
    }

    pub fn follow(&self, trail: &Trail) -> Self {
        trail.levels.iter().fold(self.clone(), |slot, &(node, key)| slot.child(node, key))
    }

    /// The keys that `mapping` may have here.
    pub fn keys(&self, mapping: &Node) -> Vec<Key> {
        let mut keys: Vec<Key> = Vec::new();
        for (_, form) in self.forms(mapping) {
            for (name, schema) in form["properties"].as_object().into_iter().flatten() {
                let is_required = list(&form["required"]).iter().any(|required| required == name);
                keys.retain(|key| key.name != name);
                keys.push(Key { name, description: description(schema), is_required });
            }
        }
        keys
    }

    /// The words that the value may be, each with its meaning.
    pub fn words(&self, value: &Node) -> Vec<(&'static str, &'static str)> {
        let mut words = Vec::new();
        for (_, form) in self.forms(value) {
            words.extend(form["const"].as_str().map(|word| (word, description(form))));
            words.extend(list(&form["enum"]).iter().filter_map(|word| Some((word.as_str()?, ""))));
            if takes(form, "boolean") {
                words.extend([("true", ""), ("false", "")]);
            }
        }
        words
    }

    /// Whether the value may be of the type that the grammar calls `name`.
    pub fn is(&self, name: &str, value: &Node) -> bool {
        self.forms(value).any(|(form, _)| form == name)
    }

    fn child(&self, parent: &Node, key: Option<&str>) -> Self {
        let mut child = Self { depth: self.depth + 1, schemas: Vec::new(), ..*self };
        for (owner, form) in self.forms(parent) {
            let fixed = key.and_then(|key| form["properties"].as_object()?.get_key_value(key));
            if let Some((key, schema)) = fixed {
                (child.owner, child.key, child.depth) = (owner, key, 0);
                child.schemas.push(schema);
            } else {
                child.schemas.extend(form.get(key.map_or("items", |_| "additionalProperties")));
            }
        }
        child
    }

    /// Every schema that may apply to `node` here, with its name if it has one.
    fn forms(&self, node: &Node) -> impl Iterator<Item = (&'static str, &'static Value)> + use<> {
        let kind = node.get("type").filter(|kind| !kind.is_null()).and_then(Node::text);
        let mut forms: Vec<_> = self.schemas.iter().map(|&schema| ("", schema)).collect();
        let mut next = 0;
        while let Some(&(_, form)) = forms.get(next) {
            next += 1;
            if let Some(name) = form["$ref"].as_str().and_then(|path| path.rsplit('/').next()) {
                forms.push((name, &SCHEMA["definitions"][name]));
            }
            let choices =
                ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|word| list(&form[word]));
            forms.extend(choices.map(|choice| ("", choice)));
            let test = &form["if"]["properties"]["type"];
            if test
                .get("const")
                .into_iter()
                .chain(list(&test["enum"]))
                .any(|it| it.as_str() == kind)
            {
                forms.push(("", &form["then"]));
            }
        }
        forms.into_iter()
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_default()
}

fn takes(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || list(&schema["type"]).iter().any(|taken| taken == kind)
}
