//! One environment document.

use std::path::Path;
use std::sync::Arc;

use super::names::{self, NameRule};
use crate::diagnostic::{Diagnostic, rules};
use crate::ir::{Backend, Environment, Profile, Secret};
use crate::source::{Files, Sources, Span, Spanned};
use crate::syntax::{self, Either, EnvironmentFile, Reader};
use crate::template::Variables;
use crate::yaml::{self, Kind, Node};

/// Adds the document to `sources`. `None` if anything is wrong with it, which is then in `out`.
pub fn read(
    path: &Path,
    text: Arc<str>,
    files: &dyn Files,
    sources: &mut Sources,
    out: &mut Vec<Diagnostic>,
) -> Option<Environment> {
    let file = sources.add(path.to_owned(), text.clone());
    let document = yaml::parse(file, &text);
    let root = document.root.unwrap_or_else(|| Node::null(Span::new(file, 0..0)));
    let mut found = document.diagnostics;
    forbid_expansion(&root, &mut found);
    let mut environment = None;
    if found.is_empty() {
        let defines = Variables::default();
        let mut reader = Reader::new(files, &defines);
        std::mem::swap(sources, &mut reader.sources);
        let written = reader.read_node(&root);
        (*sources, found) = (reader.sources, reader.diagnostics);
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        environment = written.map(|written| lower(name, written, &mut found));
    }
    let is_sound = !found.iter().any(Diagnostic::is_error);
    out.append(&mut found);
    environment.filter(|_| is_sound)
}

/// A document means the same on every machine.
fn forbid_expansion(node: &Node, out: &mut Vec<Diagnostic>) {
    let what = match &node.kind {
        Kind::List(items) => return items.iter().for_each(|item| forbid_expansion(item, out)),
        Kind::Map(entries) => {
            return entries.iter().for_each(|it| forbid_expansion(&it.value, out));
        }
        Kind::Tagged(..) => "tags",
        Kind::Scalar(scalar) if scalar.text.contains("${") => "`${VAR}`",
        Kind::Scalar(_) | Kind::Invalid => return,
    };
    let message = format!("an environment is plain YAML, without {what}");
    let found = Diagnostic::new(rules::INVALID_ENVIRONMENT, node.span, message);
    out.push(found.help("write the value out; a secret's `source` takes a variable's bare name"));
}

fn lower(name: String, written: EnvironmentFile, out: &mut Vec<Diagnostic>) -> Environment {
    let EnvironmentFile { default, profiles, secrets } = written;
    let default = default.name();
    if let (Some(key), Some(profiles)) = (profiles.key(), profiles.get()) {
        let known = || profiles.0.iter().map(|(name, _)| name.as_str());
        if profiles.0.is_empty() {
            out.push(Diagnostic::new(rules::INVALID_VALUE, key, "`profiles` cannot be empty"));
        } else if let Some(name) = default.as_ref().filter(|name| known().all(|it| it != ***name)) {
            let message = format!("there is no profile `{}`", **name);
            let found = Diagnostic::new(rules::UNKNOWN_PROFILE, name.span, message);
            out.push(found.suggest(name, known(), "the profiles are"));
        }
    }
    let profiles = profiles.value().unwrap_or_default().read().filter_map(|(name, written)| {
        let profile = profile(written.value, out);
        Some((checked(&names::ENTRY, name, out)?.value, profile?))
    });
    let profiles = profiles.collect();
    let secrets = secrets.value().unwrap_or_default().read().filter_map(|(name, written)| {
        let secret = secret(written.value, out);
        Some((checked(&names::ENTRY, name, out)?.value, secret?))
    });
    Environment { name, default, profiles, secrets: secrets.collect() }
}

fn profile(written: syntax::Profile, out: &mut Vec<Diagnostic>) -> Option<Profile> {
    let backend = written.backend.setting()?;
    for (owner, key) in [(Backend::Docker, written.docker.key()), (Backend::Aca, written.aca.key())]
    {
        let name = owner.name();
        out.extend(match key {
            None if owner == *backend => {
                let message = format!("`backend: {name}` needs the key `{name}` beside it");
                Some(Diagnostic::new(rules::MISSING_KEY, backend.span, message))
            }
            Some(key) if owner != *backend => {
                let message = format!("`{name}` needs `backend: {name}`");
                let found = Diagnostic::new(rules::MISPLACED_KEY, key, message);
                Some(found.related(backend.span, "the backend is chosen here"))
            }
            _ => None,
        });
    }
    out.extend(written.docker.value().into_iter().flat_map(bad_docker_values));
    out.extend(written.aca.get().and_then(|pool| bad_pool_endpoint(pool.pool_endpoint.get()?)));
    let inherits_variables =
        written.inherit_control_environment.value().unwrap_or(*backend == Backend::Local);
    Some(Profile { backend, inherits_variables })
}

fn bad_docker_values(docker: syntax::Docker) -> impl Iterator<Item = Diagnostic> {
    let images = [docker.image.name(), docker.runner_image.name()].into_iter().flatten();
    let images = images.filter(|name| name.split_whitespace().count() != 1);
    let tmpfs = match docker.tmpfs.value() {
        Some(Either::Special(size)) => Some(size),
        _ => None,
    };
    let sizes = tmpfs.into_iter().chain(docker.resources.value().and_then(|it| it.memory.value()));
    let sizes = sizes.filter(|size| {
        let number = size.text.trim().strip_suffix(['m', 'g', 'M', 'G']);
        number.is_none_or(|number| number.parse::<u32>().is_err())
    });
    (images.map(|name| (name.span, "an image's name is one word")))
        .chain(sizes.map(|size| (size.span, "a size is written like `512m` or `2g`")))
        .map(|(span, message)| Diagnostic::new(rules::INVALID_VALUE, span, message))
}

pub fn bad_pool_endpoint(address: &syntax::Text) -> Option<Diagnostic> {
    let rest = address.text.trim().strip_prefix("https://").unwrap_or_default();
    let message = "`pool_endpoint` must be an `https` address with no query or fragment";
    (rest.is_empty() || rest.starts_with('/') || rest.contains(['?', '#']))
        .then(|| Diagnostic::new(rules::INVALID_VALUE, address.span, message))
}

fn secret(written: syntax::Secret, out: &mut Vec<Diagnostic>) -> Option<Secret> {
    let variable = checked(&names::VARIABLE, written.source.value()?.env.name()?, out)?;
    let allow = written.allow.setting();
    let allow = allow.map(|it| it.map(|list| list.into_iter().filter_map(|it| it.value).collect()));
    Some(Secret { variable, allow })
}

fn checked(
    rule: &NameRule,
    name: Spanned<String>,
    out: &mut Vec<Diagnostic>,
) -> Option<Spanned<String>> {
    rule.check(name).map_err(|found| out.push(*found)).ok()
}
