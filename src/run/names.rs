//! What templates and paths read: the values behind a [`View`].

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::reads::Reads;
use super::state::Frame;
use super::step::Item;
use super::workflow::Instance;
use super::{Cause, Failure};
use crate::diagnostic::wording::and_list;
use crate::ir::scope::{self, View, Visible};
use crate::ir::{DataPath, InputEntry, PathRoot, Template, shape};
use crate::source::Spanned;
use crate::template::{Names, RenderError, is_jinja_condition};

#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub instance: &'a Instance<'a>,
    pub frame: &'a Frame,
    pub view: View<'a>,
    pub item: Option<&'a Item>,
    /// In a route, the result of the step that has just run.
    pub own: Option<&'a Value>,
}

impl<'a> Reader<'a> {
    pub fn render(&self, template: &Template) -> Result<String, Failure> {
        let (engine, includes) = (&self.instance.run.engine, template.include_texts());
        let rendered = engine.render(&template.text, &includes, &ReadBy(self, template));
        rendered.map_err(|error| self.failure(template, error))
    }

    pub fn holds(&self, condition: &Template) -> Result<bool, Failure> {
        let names: &dyn Names = match is_jinja_condition(&condition.text) {
            true => &ReadBy(self, condition),
            false => &Flattened(self),
        };
        let verdict = self.instance.run.engine.holds(&condition.text, names);
        verdict.map_err(|error| self.failure(condition, error))
    }

    /// The value at `path`, whatever the view.
    pub fn follow(&self, path: &DataPath) -> Result<&'a Value, Failure> {
        let missing = |span, problem: String| {
            let written = self.instance.run.plan.sources.slice(path.span);
            Failure::new(Cause::MissingData, span, format!("`{written}` has no value: {problem}"))
        };
        let mut value = match *path.root {
            PathRoot::Inputs => None,
            PathRoot::Step(id) => {
                let name = &*self.instance.workflow[id].name;
                let has_run = self.frame.history.contains(name);
                let why =
                    if has_run { "was trimmed to fit `context.max_tokens`" } else { "has not run" };
                let result = self.frame.results.get(name);
                Some(result.ok_or_else(|| missing(path.root.span, format!("`{name}` {why}")))?)
            }
        };
        for key in &path.keys {
            let map = value.map_or(Some(&self.frame.inputs), Value::as_object);
            value = Some(map.and_then(|map| map.get(&**key)).ok_or_else(|| {
                let span = if key.span.is_empty() { path.span } else { key.span };
                let failure = missing(span, format!("there is no `{}`", **key));
                match map.filter(|map| !map.is_empty()) {
                    Some(map) => {
                        failure.note(format!("at that place there is {}", and_list(map.keys())))
                    }
                    None => failure,
                }
            })?);
        }
        value.ok_or_else(|| missing(path.span, "it names no input".to_owned()))
    }

    /// The list at a `source`. An input may hold it as JSON text.
    pub fn list(&self, source: &DataPath) -> Result<Vec<Value>, Failure> {
        let value = self.follow(source)?;
        let list = match value {
            Value::Array(list) => Some(list.clone()),
            Value::String(text) if *source.root == PathRoot::Inputs => {
                serde_json::from_str(text).ok()
            }
            _ => None,
        };
        list.ok_or_else(|| {
            let found = super::step::cut(&value.to_string(), 100).into_owned();
            Failure::new(
                Cause::BadValue,
                source.span,
                format!("the source is not a list, but {found}"),
            )
        })
    }

    /// The whole of the view, as trimming measures it.
    pub fn everything(&self) -> Map<String, Value> {
        self.names()
            .filter_map(|name| Some((name.to_owned(), self.lookup(name, &Reads::whole())?)))
            .collect()
    }

    /// The names that have a value, but for those of a loop.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let results = self.frame.results.keys().map(String::as_str);
        [scope::WORKFLOW, scope::CONTEXT]
            .into_iter()
            .chain(results.filter(|name| self.result(name).is_some()))
    }

    fn lookup(&self, name: &str, reads: &Reads) -> Option<Value> {
        if let (Some(group), Some(item)) = (self.view.item_of, self.item) {
            match name {
                scope::INDEX => return Some(item.index.into()),
                scope::KEY if group.key_by.is_some() => return Some(item.key.clone().into()),
                _ if name == *group.variable => return Some(reads.copy(&item.value)),
                _ => {}
            }
        }
        let own = self.own.filter(|_| self.view.own_output && name == scope::OUTPUT);
        match (own.map(Cow::Borrowed).or_else(|| self.result(name)), name) {
            (Some(value), _) => Some(reads.copy(&value)),
            (None, scope::WORKFLOW) => Some(self.workflow_info(reads)),
            (None, scope::CONTEXT) => Some(self.context_info(reads)),
            (None, _) => None,
        }
    }

    fn result(&self, name: &str) -> Option<Cow<'a, Value>> {
        let result = self.frame.results.get(name)?;
        match self.view.outputs {
            Visible::All => Some(Cow::Borrowed(result)),
            Visible::Last => (self.frame.history.last()? == name).then_some(Cow::Borrowed(result)),
            Visible::Listed(listed) => {
                let is_own = |entry: &&InputEntry| match *entry.path.root {
                    PathRoot::Step(id) => *self.instance.workflow[id].name == name,
                    PathRoot::Inputs => false,
                };
                let mut shown = None;
                for entry in listed.iter().filter(is_own) {
                    copy_branch(
                        result,
                        shown_keys(result, &entry.path.keys),
                        shown.get_or_insert_default(),
                    );
                }
                shown.map(Cow::Owned)
            }
        }
    }

    fn workflow_info(&self, reads: &Reads) -> Value {
        let (options, workflow) = (self.instance.run.options, self.instance.workflow);
        let file = options.file_of(workflow);
        let mut info = Value::from(shape::WorkflowInfo {
            input: Map::new(),
            name: workflow.name.resolve(&options.variables),
            dir: file.parent().unwrap_or(&file).to_string_lossy().into_owned(),
            file: file.to_string_lossy().into_owned(),
        });
        reads.fill(&mut info, "input", |reads| self.inputs(&reads).into());
        info
    }

    fn inputs(&self, reads: &Reads) -> Map<String, Value> {
        let all = &self.frame.inputs;
        let mut shown = match self.view.inputs {
            Visible::Listed(_) => Map::new(),
            Visible::All | Visible::Last => reads.copy_map(all),
        };
        if let Visible::Listed(listed) = self.view.outputs {
            let paths = listed
                .iter()
                .map(|entry| &entry.path)
                .filter(|path| *path.root == PathRoot::Inputs);
            for name in paths.filter_map(|path| path.keys.first()) {
                shown.insert(name.value.clone(), all.get(&**name).cloned().unwrap_or_default());
            }
        }
        shown
    }

    fn context_info(&self, reads: &Reads) -> Value {
        let history = &self.frame.history;
        let mut info = shape::ContextInfo { iteration: history.len(), history: Vec::new() }.into();
        reads.fill(&mut info, "history", |_| history.clone().into());
        info
    }

    fn failure(&self, template: &Template, error: RenderError) -> Failure {
        let include = error.include.as_ref().and_then(|name| template.include(name));
        let within = include.unwrap_or(template);
        let sources = &self.instance.run.plan.sources;
        let span = error.at.map_or(within.span, |at| within.offsets(sources).span(at.range()));
        Failure::new(Cause::Template, span, error.message)
    }
}

/// The names of a template, each with as much of its value as the template can reach.
struct ReadBy<'a>(&'a Reader<'a>, &'a Template);

impl Names for ReadBy<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        self.0.lookup(name, &Reads::of(name, self.1))
    }
}

/// The names of a bare condition.
struct Flattened<'a>(&'a Reader<'a>);

impl Names for Flattened<'_> {
    fn get(&self, name: &str) -> Option<Value> {
        let Self(reader) = self;
        let member = |(map, key)| Some(reader.lookup(map, &Reads::only(key))?.get_mut(key)?.take());
        (reader.own.and_then(|own| own.get(name)).cloned())
            .or_else(|| scope::flattened(name).find_map(member))
            .or_else(|| reader.lookup(name, &Reads::whole()).filter(|value| !value.is_object()))
    }
}

/// The keys of an `input` entry that count: naming one error of a group gives them all.
pub fn shown_keys<'k>(result: &Value, keys: &'k [Spanned<String>]) -> &'k [Spanned<String>] {
    match keys.first().map(|key| key.as_str()) {
        Some("errors") => &keys[..1],
        Some("outputs") if result["type"] == "for_each" => &keys[..keys.len().min(2)],
        _ => keys,
    }
}

/// Copies the branch of `from` at `keys`. Of a missing branch only the top remains: an empty mapping, or null.
fn copy_branch(from: &Value, keys: &[Spanned<String>], into: &mut Value) {
    let top = keys.first().filter(|key| into.get(&***key).is_none());
    if let Some(key) = top {
        into[&**key] = if from[&**key].is_object() { Map::new().into() } else { Value::Null };
    }
    if let Some(branch) = keys.iter().try_fold(from, |value, key| value.get(&**key)) {
        *keys.iter().fold(into, |value, key| &mut value[&**key]) = branch.clone();
    }
}
