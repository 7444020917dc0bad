//! What templates and paths read: the values behind a [`View`].

use std::cell::Cell;

use super::failure::{Cause, Failure};
use super::options::Options;
use super::state::Frame;
use crate::data::{Data, Map};
use crate::diagnostic::wording::{and_list, tail};
use crate::ir::scope::{self, View, Visible};
use crate::ir::{DataPath, InputEntry, PathRoot, StepKind, Template, Workflow, shape};
use crate::plan::Plan;
use crate::source::Spanned;
use crate::template::{Engine, Names, RenderError, is_jinja_condition};

/// What stays the same while a workflow runs.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub plan: &'a Plan,
    pub options: &'a Options,
    pub engine: &'a Engine,
    pub workflow: &'a Workflow,
}

#[derive(Clone, Copy)]
pub struct Bindings<'a> {
    pub env: Env<'a>,
    pub frame: &'a Frame,
    pub results: &'a Map,
    pub view: View<'a>,
    pub item: Option<&'a Item>,
    /// In a route, the result of the step that has just run.
    pub own: Option<&'a Data>,
    /// In an error route, its error.
    pub error: Option<&'a Data>,
    /// Which retry of the step it is; 0 at first.
    pub retry: u32,
    pub chance: Option<&'a Chance>,
}

/// One element of a for_each's source.
pub struct Item {
    pub index: usize,
    pub key: String,
    pub value: Data,
    /// Set when a template reads any of these.
    pub was_read: Cell<bool>,
}

/// The seeds for the renderings at one place in a run. They are the same when it is resumed.
#[derive(Clone)]
pub struct Chance {
    seed: u64,
    draws: Cell<u64>,
}

impl Chance {
    /// `place` tells it from others at the same point of the frame's history.
    pub fn at(frame: &Frame, place: &str) -> Self {
        let start = mix(frame.seed, frame.history.len() as u64);
        Self { seed: place.bytes().map(u64::from).fold(start, mix), draws: Cell::new(0) }
    }

    pub fn seed(&self) -> u64 {
        mix(self.seed, self.draws.get())
    }

    /// A number from 0 up to 1, which uses up no draw.
    pub fn fraction(&self) -> f64 {
        (mix(self.seed, u64::MAX) >> 11) as f64 / (1u64 << 53) as f64
    }

    /// How many renderings have drawn a number.
    pub fn draws(&self) -> u64 {
        self.draws.get()
    }
}

/// The finaliser of SplitMix64.
fn mix(seed: u64, value: u64) -> u64 {
    let mut bits = seed.wrapping_add(value).wrapping_add(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

impl<'a> Bindings<'a> {
    pub fn new(env: Env<'a>, frame: &'a Frame, view: View<'a>) -> Self {
        let (own, error, retry) = (None, None, 0);
        Self {
            env,
            frame,
            results: &frame.results,
            view,
            item: None,
            own,
            error,
            retry,
            chance: None,
        }
    }

    pub fn render(&self, template: &Template) -> Result<String, Failure> {
        let rendered = self.env.engine.render(&template.text, &template.include_texts(), self);
        rendered.map_err(|error| self.render_failure(template, error))
    }

    pub fn holds(&self, condition: &Template) -> Result<bool, Failure> {
        let names: &dyn Names =
            if is_jinja_condition(&condition.text) { self } else { &Flattened(self) };
        let verdict = self.env.engine.holds(&condition.text, names);
        verdict.map_err(|error| self.render_failure(condition, error))
    }

    /// The value at `path`, whatever the view.
    pub fn follow(&self, path: &DataPath) -> Result<Data, Failure> {
        let written = self.env.plan.sources.slice(path.span);
        let missing = |span, problem: String| {
            let message = format!("`{written}` has no value: {problem}");
            self.with_failed_steps(Failure::new(Cause::MissingData, span, message), written)
        };
        let mut value = match *path.root {
            PathRoot::Inputs => None,
            PathRoot::Step(id) => {
                let name = &*self.env.workflow[id].name;
                Some(self.results.get(name).ok_or_else(|| {
                    let why = match self.frame.history.contains(name) {
                        true => "was trimmed to fit `context.max_tokens`",
                        false => "has not run",
                    };
                    missing(path.root.span, format!("`{name}` {why}"))
                })?)
            }
        };
        for key in &path.keys {
            let map = value.map_or(Some(&self.frame.inputs), Data::as_map);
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
        value.cloned().ok_or_else(|| missing(path.span, "it names no input".to_owned()))
    }

    /// The list at a `source`. An input may hold it as JSON text.
    pub fn list(&self, source: &DataPath) -> Result<Vec<Data>, Failure> {
        let value = self.follow(source)?;
        let text = value.as_str().filter(|_| *source.root == PathRoot::Inputs);
        let parsed = text.and_then(|text| Data::parse(text).ok());
        parsed.as_ref().unwrap_or(&value).as_list().map(<[_]>::to_vec).ok_or_else(|| {
            let message = format!("the source is not a list, but {}", value.preview(100));
            Failure::new(Cause::BadValue, source.span, message)
        })
    }

    /// The whole of the view, as trimming measures it.
    pub fn everything(&self) -> Data {
        let entries = self.names().filter_map(|name| Some((name.to_owned(), self.get(name)?)));
        entries.collect::<Map>().into()
    }

    /// The names that have a value, but for those of a loop.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let results = self.results.keys().map(String::as_str);
        [scope::WORKFLOW, scope::CONTEXT]
            .into_iter()
            .chain(results.filter(|name| self.result(name).is_some()))
    }

    /// A step that has failed, or a script that exits with an error, seldom has its fields. So that is the likely cause of a
    /// failure in `text`, which reads it.
    pub fn with_failed_steps(&self, failure: Failure, text: &str) -> Failure {
        let just_ran = self.own.and(self.frame.history.last());
        let steps = self
            .env
            .workflow
            .named_steps()
            .map(|(_, step)| step)
            .filter(|step| text.contains(step.name.as_str()) || just_ran == Some(&step.name));
        steps.fold(failure, |failure, step| {
            let error = self.results.get(&*step.name).and_then(|it| it.get(scope::ERROR));
            if let Some(kind) = error.and_then(|error| error.get("kind")) {
                return failure.note(format!("`{}` failed with `{}`", *step.name, kind.to_text()));
            }
            if !matches!(step.kind, StepKind::Script(_)) {
                return failure;
            }
            let output = self.results.get(&*step.name).and_then(|it| it.get(scope::OUTPUT));
            let field = |name| output.and_then(|output| output.get(name));
            let code = field("exit_code").filter(|code| **code != Data::Int(0));
            let Some(Data::Int(code)) = code else { return failure };
            let failure =
                failure.related(step.name.span, format!("this script exited with {code}"));
            match field("stderr").and_then(Data::as_str).unwrap_or_default().trim() {
                "" => failure.note(format!(
                    "`{}` exited with {code}, and wrote nothing to stderr",
                    *step.name
                )),
                stderr => failure.note(format!(
                    "`{}` exited with {code}: {}",
                    *step.name,
                    tail(stderr, 1000)
                )),
            }
        })
    }

    fn item_name(&self, name: &str) -> Option<Data> {
        let (group, item) = self.view.item_of.zip(self.item)?;
        let value = match name {
            scope::INDEX => Data::Int(item.index as i128),
            scope::KEY if group.key_by.is_some() => item.key.as_str().into(),
            _ if name == *group.variable => item.value.clone(),
            _ => return None,
        };
        item.was_read.set(true);
        Some(value)
    }

    fn result(&self, name: &str) -> Option<Data> {
        let result = self.results.get(name)?;
        match self.view.outputs {
            Visible::All => Some(result.clone()),
            Visible::Last => (self.frame.history.last()? == name).then(|| result.clone()),
            Visible::Listed(listed) => {
                let is_own = |entry: &&InputEntry| match *entry.path.root {
                    PathRoot::Step(id) => *self.env.workflow[id].name == name,
                    PathRoot::Inputs => false,
                };
                let mut shown = None;
                for entry in listed.iter().filter(is_own) {
                    copy_branch(
                        result,
                        shown_keys(result, &entry.path.keys),
                        shown.get_or_insert_with(|| Map::new().into()),
                    );
                }
                shown
            }
        }
    }

    fn inputs(&self) -> Map {
        let all = &self.frame.inputs;
        let mut shown = match self.view.inputs {
            Visible::Listed(_) => Map::new(),
            Visible::All | Visible::Last => all.clone(),
        };
        if let Visible::Listed(listed) = self.view.outputs {
            let paths =
                listed.iter().map(|it| &it.path).filter(|path| *path.root == PathRoot::Inputs);
            for name in paths.filter_map(|path| path.keys.first()) {
                shown.insert(name.value.clone(), all.get(&**name).cloned().unwrap_or_default());
            }
        }
        shown
    }

    fn workflow_info(&self) -> Data {
        let Env { options, workflow, .. } = self.env;
        let file = options.file_of(workflow);
        let info = Data::from(shape::WorkflowInfo {
            input: Default::default(),
            name: workflow.name.resolve(&options.variables),
            dir: file.parent().unwrap_or(&file).to_string_lossy().into_owned(),
            file: file.to_string_lossy().into_owned(),
        });
        info.with("input", self.inputs())
    }

    fn render_failure(&self, template: &Template, error: RenderError) -> Failure {
        let include = error.include.as_ref().and_then(|name| template.include(name));
        let (within, sources) = (include.unwrap_or(template), &self.env.plan.sources);
        let span = error.at.map_or(within.span, |at| within.offsets(sources).span(at.range()));
        self.with_failed_steps(
            Failure::new(Cause::Template, span, error.message),
            sources.slice(span),
        )
    }
}

impl Names for Bindings<'_> {
    fn get(&self, name: &str) -> Option<Data> {
        let own = || self.own.filter(|_| self.view.own_output && name == scope::OUTPUT).cloned();
        let error = || self.error.filter(|_| name == scope::ERROR).cloned();
        let is_a_step = || self.env.workflow.named_steps().any(|(_, step)| *step.name == name);
        let found = self.item_name(name).or_else(own).or_else(error).or_else(|| self.result(name));
        found.or_else(|| match name {
            scope::CONDUCTOR if !is_a_step() => {
                Some(shape::ConductorInfo { retry_attempt: self.retry as usize }.into())
            }
            scope::WORKFLOW => Some(self.workflow_info()),
            scope::CONTEXT => {
                let history = self.frame.history.clone();
                Some(shape::ContextInfo { iteration: history.len(), history }.into())
            }
            _ => None,
        })
    }

    fn seed(&self) -> u64 {
        self.chance.map_or(0, Chance::seed)
    }

    fn on_draw(&self) {
        self.chance.iter().for_each(|chance| chance.draws.update(|draws| draws + 1));
    }
}

/// The names of a bare condition.
struct Flattened<'a>(&'a Bindings<'a>);

impl Names for Flattened<'_> {
    fn get(&self, name: &str) -> Option<Data> {
        let Self(bindings) = self;
        let member = |(map, key)| bindings.get(map)?.get(key).cloned();
        let of_error = || bindings.error?.get(name.strip_prefix("error_")?);
        (of_error().or_else(|| bindings.own?.get(name)).cloned())
            .or_else(|| scope::flattened(name).find_map(member))
            .or_else(|| bindings.get(name).filter(|value| value.as_map().is_none()))
    }

    fn seed(&self) -> u64 {
        self.0.seed()
    }

    fn on_draw(&self) {
        self.0.on_draw();
    }
}

/// A step's output as templates see it.
pub fn wrapped(output: Data) -> Data {
    Data::Null.with(scope::OUTPUT, output)
}

/// The keys of an `input` entry that count: naming one error of a group gives them all.
pub fn shown_keys<'k>(result: &Data, keys: &'k [Spanned<String>]) -> &'k [Spanned<String>] {
    let is_for_each = || result.get("type").and_then(Data::as_str) == Some("for_each");
    match keys.first().map(|key| key.as_str()) {
        Some("errors") => &keys[..1],
        Some("outputs") if is_for_each() => &keys[..keys.len().min(2)],
        _ => keys,
    }
}

/// Copies the branch of `from` at `keys`. Of a missing branch only the top remains: an empty mapping, or null.
fn copy_branch(from: &Data, keys: &[Spanned<String>], into: &mut Data) {
    // Whether these two are defined is how a template tells success from failure.
    let is_guard = |key: &str| matches!(key, scope::OUTPUT | scope::ERROR);
    if keys.first().is_some_and(|key| is_guard(key) && from.get(key).is_none()) {
        return;
    }
    if let Some(key) = keys.first().filter(|key| into.get(key).is_none()) {
        let top = from.get(key).and_then(Data::as_map).map_or(Data::Null, |_| Map::new().into());
        into.map_mut().insert(key.value.clone(), top);
    }
    if let Some(branch) = keys.iter().try_fold(from, |value, key| value.get(key)) {
        *keys
            .iter()
            .fold(into, |value, key| value.map_mut().entry(key.value.clone()).or_default()) =
            branch.clone();
    }
}
