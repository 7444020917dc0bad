//! The parts of a value that a template can reach, so that rendering need not copy the rest.

use serde_json::{Map, Value};

use crate::ir::Template;
use crate::template::tags;

/// The chains of fields that follow a name, as `output.score` follows `review`. An empty one takes all.
pub struct Reads<'a>(Vec<&'a str>);

impl<'a> Reads<'a> {
    pub fn whole() -> Self {
        Self::only("")
    }

    pub fn only(chain: &'a str) -> Self {
        Self(vec![chain])
    }

    /// A mention that is not a read, as in a string, only makes this take more than is needed.
    pub fn of(name: &str, template: &'a Template) -> Self {
        let is_word = |c: char| c == '_' || c.is_ascii_alphanumeric() || !c.is_ascii();
        let mut chains = Vec::new();
        for text in template.includes.iter().map(|it| &it.template.text).chain([&template.text]) {
            for tag in tags(text).into_iter().map(|tag| &text[tag.range()]) {
                if tag.contains("${") {
                    return Self::whole();
                }
                for (at, _) in tag.match_indices(name) {
                    let rest = &tag[at + name.len()..];
                    if !rest.starts_with(is_word) {
                        let chain =
                            &rest[..rest.find(|c| !is_word(c) && c != '.').unwrap_or(rest.len())];
                        chains.push(chain.strip_prefix('.').unwrap_or_default());
                    }
                }
            }
        }
        if chains.is_empty() { Self::whole() } else { Self(chains) }
    }

    pub fn copy(&self, value: &Value) -> Value {
        value.as_object().map_or_else(|| value.clone(), |map| self.copy_map(map).into())
    }

    pub fn copy_map(&self, map: &Map<String, Value>) -> Map<String, Value> {
        if self.takes_all_of(map) {
            return map.clone();
        }
        let mut copy = Map::new();
        for key in self.0.iter().map(|chain| split(chain).0) {
            copy.entry(key).or_insert_with(|| self.below(key).copy(&map[key]));
        }
        copy
    }

    /// Fills in a costly field of `value`, if it is read.
    pub fn fill(&self, value: &mut Value, key: &str, make: impl FnOnce(Reads) -> Value) {
        let Some(map) = value.as_object_mut() else { return };
        let below = if self.takes_all_of(map) { Self::whole() } else { self.below(key) };
        if !below.0.is_empty() {
            map.insert(key.to_owned(), make(below));
        }
    }

    /// What is not a field is a method or a mistake, and either must see the whole mapping.
    fn takes_all_of(&self, map: &Map<String, Value>) -> bool {
        self.0
            .iter()
            .map(|chain| split(chain).0)
            .any(|key| key.is_empty() || !map.contains_key(key))
    }

    fn below(&self, key: &str) -> Self {
        Self(
            self.0
                .iter()
                .map(|chain| split(chain))
                .filter(|(first, _)| *first == key)
                .map(|(_, rest)| rest)
                .collect(),
        )
    }
}

fn split(chain: &str) -> (&str, &str) {
    chain.split_once('.').unwrap_or((chain, ""))
}
