//! A template compiled with its includes, and the way back from a failure to the author's text.

use std::borrow::Cow;
use std::error::Error as _;

use minijinja::{Environment, Error, ErrorKind, Value};

use super::rewrite::{Rewriter, Scope, Site};
use super::value::{self, Origin};
use super::{Includes, Names, RenderError, budget, chance};
use crate::limits;
use crate::template::tree::Extent;
use crate::template::{Variables, parse, parse_bare, python, tags, text};

const ROOT: &str = "";

pub struct Program {
    environment: Environment<'static>,
    files: Vec<File>,
    sites: Vec<Site>,
    /// Each name that is read, and its spelling in the rewritten text.
    names: Vec<(String, Value)>,
}

struct File {
    /// The name of the include, and how it is used.
    include: Option<(String, Scope)>,
    written: String,
    /// The text with the variables in its tags replaced, if that changed it.
    bound: Option<String>,
}

impl Program {
    pub fn template(
        environment: Environment<'static>,
        text: &str,
        includes: &Includes,
        variables: &Variables,
    ) -> Result<Self, RenderError> {
        let mut program = Self::new(environment);
        let mut rewriter = Rewriter::new(variables);
        program.add_template(&mut rewriter, None, text)?;
        for scope in [Scope::Shared, Scope::Isolated] {
            if scope == Scope::Shared || rewriter.isolates {
                for (name, text) in includes {
                    program.add_template(&mut rewriter, Some((name.to_string(), scope)), text)?;
                }
            }
        }
        Ok(program.finish(rewriter))
    }

    pub fn condition(
        environment: Environment<'static>,
        written: &str,
        bound: &str,
    ) -> Result<Self, RenderError> {
        let file = File::new(None, written, bound);
        let variables = Variables::new();
        let mut rewriter = Rewriter::new(&variables);
        let tree = parse_bare(bound).map_err(|error| file.error(error.message, error.at))?;
        let mut program = Self::new(environment);
        program.add(file, rewriter.condition(&tree))?;
        Ok(program.finish(rewriter))
    }

    pub fn run(&self, names: &dyn Names) -> Result<String, RenderError> {
        let context = Value::from_pairs(self.names.iter().filter_map(|(name, identifier)| {
            Some((identifier.clone(), value::from_data(&names.get(name)?)))
        }));
        budget::refill();
        let render = || self.environment.get_template(ROOT)?.render(context);
        let (rendered, has_drawn) = chance::seeded(names.seed(), render);
        if has_drawn {
            names.on_draw();
        }
        rendered
            .and_then(|rendered| budget::fits(rendered.len()).map(|()| rendered))
            .map_err(|error| self.explain(&error))
    }

    pub fn has_includes(&self, includes: &Includes) -> bool {
        let own = self.files.iter().filter_map(|file| match &file.include {
            Some((name, Scope::Shared)) => Some((name.as_str(), file.written.as_str())),
            _ => None,
        });
        own.eq(includes.iter().map(|(name, text)| (*name, *text)))
    }

    fn new(environment: Environment<'static>) -> Self {
        Self { environment, files: Vec::new(), sites: Vec::new(), names: Vec::new() }
    }

    fn add_template(
        &mut self,
        rewriter: &mut Rewriter,
        include: Option<(String, Scope)>,
        written: &str,
    ) -> Result<(), RenderError> {
        let bound = bind_tags(written, rewriter.variables);
        let scope = include.as_ref().map_or(Scope::Shared, |(_, scope)| *scope);
        // A broken include fails only the runs that reach it.
        let source = rewriter.template(self.files.len(), scope, &parse(&bound));
        self.add(File::new(include, written, &bound), source)
    }

    fn add(&mut self, file: File, source: String) -> Result<(), RenderError> {
        self.environment.add_template_owned(file.name(), source).map_err(|error| RenderError {
            at: None,
            ..file.error(message(&error), Extent::default())
        })?;
        self.files.push(file);
        Ok(())
    }

    fn finish(self, rewriter: Rewriter) -> Self {
        let spell = |name: String| {
            let identifier = Scope::Shared.identifier(&name).into();
            (name, identifier)
        };
        Self {
            names: rewriter.names.into_iter().map(spell).collect(),
            sites: rewriter.sites,
            ..self
        }
    }

    fn explain(&self, mut error: &Error) -> RenderError {
        while let Some(inner) = error.source().and_then(|source| source.downcast_ref()) {
            error = inner;
        }
        let origin = error.source().and_then(|source| source.downcast_ref::<Origin>());
        let site = origin.map_or_else(|| self.site_of(error), |origin| self.sites.get(origin.0));
        let Some(site) = site else {
            return RenderError { message: message(error), at: None, include: None };
        };
        let file = &self.files[site.file];
        if origin.is_none() {
            return file.error(message(error), site.at);
        }
        let text = file.bound.as_ref().unwrap_or(&file.written);
        let subject = python::excerpt(&text[site.subject.range()]);
        file.error(format!("{subject} {}", message(error)), site.at)
    }

    fn site_of(&self, error: &Error) -> Option<&Site> {
        let (name, offset) = (error.name()?, error.range()?.start);
        let file = self.files.iter().position(|file| file.name() == name)?;
        self.sites.iter().rfind(|site| site.file == file && site.offset <= offset)
    }
}

impl File {
    fn new(include: Option<(String, Scope)>, written: &str, bound: &str) -> Self {
        Self { include, written: written.into(), bound: (bound != written).then(|| bound.into()) }
    }

    fn name(&self) -> String {
        self.include.as_ref().map_or(ROOT.into(), |(name, scope)| scope.file_name(name))
    }

    fn error(&self, message: String, at: Extent) -> RenderError {
        let include = self.include.as_ref().map(|(name, _)| name.clone());
        RenderError { message, at: self.bound.is_none().then_some(at), include }
    }
}

/// A variable inside a tag is part of the code, so it is replaced before parsing.
fn bind_tags<'a>(written: &'a str, variables: &Variables) -> Cow<'a, str> {
    if !written.contains("${") {
        return written.into();
    }
    let (mut bound, mut copied) = (String::new(), 0);
    for tag in tags(written).into_iter().map(Extent::range) {
        bound.push_str(&written[copied..tag.start]);
        copied = tag.end;
        bound.push_str(&text::resolve(&written[tag], variables));
    }
    (bound + &written[copied..]).into()
}

/// Our own failures are worded already; these are the ones that minijinja raises.
fn message(error: &Error) -> String {
    let detail = error.detail().unwrap_or_default();
    match error.kind() {
        ErrorKind::OutOfFuel => {
            format!("the template takes more than {} steps to render", limits::RENDER_STEPS)
        }
        ErrorKind::CannotUnpack => {
            "the number of values is not the number of names; a mapping's pairs need `.items()`"
                .into()
        }
        _ if detail.contains("recursion limit") => {
            "macros, includes or brackets are nested too deeply".into()
        }
        kind if detail.is_empty() => kind.to_string(),
        _ => detail.into(),
    }
}
