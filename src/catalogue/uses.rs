//! The models that a program names before it runs.

use super::{ModelInfo, listed};
use crate::ir::{Model, Program, Provider};
use crate::source::Span;

/// One model that a step calls.
#[derive(Clone, Copy)]
pub struct ModelUse<'a> {
    pub provider: Provider,
    pub name: &'a str,
    pub origin: Origin,
    /// Whether it is served from the workflow's `base_url`, of which the catalogue knows nothing.
    pub has_base_url: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    /// `model` or `default_model`.
    Written(Span),
    Validator,
    ProviderDefault,
}

impl<'a> ModelUse<'a> {
    /// The step's model, unless only the run can tell.
    pub fn of_step(program: &'a Program, step: &'a Model) -> Option<Self> {
        let runtime = &program.runtime;
        let (name, origin) = match (&step.model, &runtime.default_model) {
            (Some(own), _) if own.gap => return None,
            (Some(own), _) => (own.text.as_str(), Origin::Written(own.span)),
            (None, Some(shared)) => (shared.0.as_str(), Origin::Written(shared.span)),
            (None, None) => (runtime.provider_model(step.provider.name)?, Origin::ProviderDefault),
        };
        Self::new(program, step, name, origin)
    }

    /// That, and its validator's.
    pub fn all(program: &'a Program, step: &'a Model) -> impl Iterator<Item = Self> {
        let grader = step.validator.as_ref().and_then(|validator| validator.model.as_ref());
        let grader = grader.and_then(|name| Self::new(program, step, &name.0, Origin::Validator));
        Self::of_step(program, step).into_iter().chain(grader)
    }

    /// Its entry in the list of the vendor that will serve it.
    pub fn entry(&self) -> Option<&'static ModelInfo> {
        listed(self.provider.capabilities().vendor.filter(|_| !self.has_base_url)?, self.name)
    }

    fn new(program: &Program, step: &Model, name: &'a str, origin: Origin) -> Option<Self> {
        let (provider, runtime, name) = (step.provider.name, &program.runtime, name.trim());
        let has_base_url = runtime.provider.name == provider && runtime.endpoint.base_url.is_some();
        // A brace starts a template or a variable.
        let is_fixed = !name.is_empty() && !name.contains('{');
        is_fixed.then_some(Self { provider, name, origin, has_base_url })
    }
}
