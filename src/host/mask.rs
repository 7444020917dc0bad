//! A run's secrets: which they are, and the one place through which all that it writes must pass.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use crate::check::secrets::{self, recognise};
use crate::ir::{Endpoint, Program};
use crate::secrets::{HIDDEN, Secrets};
use crate::source::Sources;
use crate::template::{Reference, Variables};

/// The shortest secret under a name such as `SORT_KEY`, which is often no credential's.
const SHORTEST_LIKELY: usize = 4;

/// The same for a value whose name only hints at a secret, or that the workflow does not use.
const SHORTEST_DOUBTFUL: usize = 8;

/// Clones share their secrets.
#[derive(Clone, Default)]
pub struct Mask(Arc<RwLock<Secrets>>);

impl Mask {
    /// Knows the credentials in the environment, which scripts inherit and may print.
    pub fn of_environment(variables: &Variables) -> Self {
        let mask = Self::default();
        for (name, value) in variables.iter().filter(|(_, value)| value.len() >= SHORTEST_DOUBTFUL)
        {
            // A stock password, such as `postgres`, is a word that other text has too.
            let is_word = value.bytes().all(|byte| byte.is_ascii_lowercase());
            if recognise::name_is_sure(name) == Some(true) && !is_word && !is_path(value) {
                mask.add_variable(name, value);
            }
        }
        // Such as `ANTHROPIC_CUSTOM_HEADERS`, which holds several headers with their names.
        let headers = variables.iter().filter(|(name, _)| name.ends_with("_HEADERS"));
        for (_, credential) in headers.flat_map(|(_, value)| recognise::embedded(value)) {
            mask.add(credential, HIDDEN);
        }
        for (name, value) in crate::trace::header_secrets(variables) {
            // A short value under another name is a tenant or a dataset, and a common word.
            if is_credential(&name, &value) || value.len() >= 2 * SHORTEST_DOUBTFUL {
                mask.add(&value, HIDDEN);
            }
        }
        mask
    }

    /// Adds the program's literal credentials, and its variables that are named or used like one.
    pub fn add_program(&self, program: &Program, sources: &Sources, variables: &Variables) {
        secrets::in_program(program).iter().for_each(|value| self.add(value, HIDDEN));
        key_settings(program).for_each(|text| self.add_references(text, variables, &|_, _| true));
        for used in &program.variables {
            let source = sources.get(used.span.file).map_or("", |file| &file.text);
            let key = name_before(source.get(..used.span.start as usize).unwrap_or(""));
            let is_secret = |name: &str, value: &str| {
                is_credential(key, value) || is_secret_variable(name, value)
            };
            self.add_references(&used.reference.0, variables, &is_secret);
        }
        // Scripts inherit the variables of secrets that they were not given, too.
        for secret in program.runtime.environment.iter().flat_map(|it| it.secrets.values()) {
            let name = secret.variable.as_str();
            variables.get(name).into_iter().for_each(|value| self.add_variable(name, value));
        }
        // A variable inside a Jinja tag has become part of the template.
        let of_steps = program.steps().flat_map(|(_, step)| step.templates()).map(|(_, it)| it);
        let results = program.workflows.iter().flat_map(|it| &it.output).map(|it| &it.value);
        for fixed in of_steps.chain(results).flat_map(|template| &template.fixed) {
            self.add_references(&fixed.written, variables, &is_secret_variable);
        }
    }

    pub fn add(&self, value: &str, shown: &str) {
        if !is_switch(value.trim()) {
            self.0.write().unwrap_or_else(PoisonError::into_inner).add(value, shown);
        }
    }

    pub fn secrets(&self) -> RwLockReadGuard<'_, Secrets> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn add_references(
        &self,
        text: &str,
        variables: &Variables,
        is_secret: &dyn Fn(&str, &str) -> bool,
    ) {
        for Reference { name, default, .. } in Reference::all(text) {
            match variables.get(name) {
                Some(value) if is_secret(name, value) => self.add_variable(name, value),
                Some(_) => {}
                None => self.add_references(default.unwrap_or_default(), variables, is_secret),
            }
        }
    }

    fn add_variable(&self, name: &str, value: &str) {
        self.add(value, &format!("${{{name}}}"));
    }
}

/// The keys and headers of the provider and the servers.
fn key_settings(program: &Program) -> impl Iterator<Item = &str> {
    let Endpoint { api_key, bearer_token, runtime_token, headers, .. } = &program.runtime.endpoint;
    let remotes = program.runtime.servers.iter().filter_map(|server| server.transport.remote());
    let keys = [api_key, bearer_token, runtime_token].into_iter().flatten();
    keys.chain(headers.values())
        .chain(remotes.flat_map(|it| it.headers.values()))
        .map(|text| text.0.as_str())
}

fn is_secret_variable(name: &str, value: &str) -> bool {
    let has_secret_word =
        || name.match_indices('_').any(|(at, _)| is_credential(&name[..at], value));
    let is_like_a_key = value.len() >= SHORTEST_DOUBTFUL && !is_path(value);
    is_credential(name, value)
        || (is_like_a_key && has_secret_word())
        || recognise::tokens(value).next().is_some()
        || recognise::embedded(value).next().is_some()
}

fn is_credential(name: &str, value: &str) -> bool {
    recognise::name_is_sure(name).is_some_and(|is_sure| is_sure || value.len() >= SHORTEST_LIKELY)
}

/// Such as the value of `USE_TOKEN`. It is no secret, and hiding it would garble all else.
fn is_switch(value: &str) -> bool {
    value.len() < 2 || ["on", "off", "yes", "no"].iter().any(|it| it.eq_ignore_ascii_case(value))
}

fn is_path(value: &str) -> bool {
    std::path::Path::new(value).is_absolute() && std::path::Path::new(value).exists()
}

/// The name that a value is given under, from the source before it: `TOKEN: `, `?key=`, `--token", "`.
fn name_before(source: &str) -> &str {
    let is_name = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    let before = source.trim_end_matches([' ', '"', '\'', ',', ':', '=']);
    match &before[before.trim_end_matches(is_name).len()..] {
        "Bearer" | "Basic" => "authorization",
        name if name.starts_with("--") || source[before.len()..].contains([':', '=']) => name,
        _ => "",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_secret_by_its_name_or_its_value() {
        for (name, value, expected) in [
            ("SHOP_TOKEN", "abcd", true),
            ("CARD_SECRET", "737", true),
            ("SORT_KEY", "id", false),
            ("DB_PASS", "hunter2", true),
            ("SECRET_KEY_BASE", "0123456789", true),
            ("DATABASE_URL", "postgres://app:c0rrect-h0rse@db/shop", true),
            ("TOKEN_LIMIT", "4096", false),
            ("MAX_TOKENS", "100000000", false),
            ("REGION", "eu-central-1", false),
        ] {
            assert_eq!(is_secret_variable(name, value), expected, "{name}");
        }
    }

    #[test]
    fn the_name_before_a_value_is_found() {
        for (source, name) in [
            ("env: {API_TOKEN: '", "API_TOKEN"),
            ("https://h/mcp?key=", "key"),
            (r#"args: ["--token", ""#, "--token"),
            ("-H 'X: Bearer ", "authorization"),
            ("Say the secret ", ""),
        ] {
            assert_eq!(name_before(source), name);
        }
    }
}
