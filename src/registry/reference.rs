//! `NAME[@REGISTRY][#REF]`

use std::path::Path;

use super::{Repository, Revision, is_safe_name};

#[derive(Debug, PartialEq)]
pub struct Reference<'a> {
    pub name: &'a str,
    /// A name in the list, or `OWNER/REPO`. Absent for the default one.
    pub registry: Option<&'a str>,
    pub revision: Option<Revision>,
}

impl<'a> Reference<'a> {
    /// Whether text that names no existing file is meant as a reference.
    pub fn is_meant(text: &str) -> bool {
        let extension = Path::new(text).extension().unwrap_or_default();
        let is_file = ["yaml", "yml", "json"].iter().any(|end| extension.eq_ignore_ascii_case(end));
        // An `@` does not make a reference of `node_modules/@team/flow.yaml`.
        !(is_file || text.is_empty() || text.contains('{'))
            && (text.contains('@') || !text.contains(['/', '\\']))
    }

    /// The error is a whole sentence.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let malformed =
            |why: &str| format!("`{text}` is not of the form `NAME@REGISTRY#REF`: {why}");
        if text.matches('@').count() > 1 || text.matches('#').count() > 1 {
            return Err(malformed("it may have one `@` and one `#`"));
        }
        let (rest, revision) = text.split_once('#').map_or((text, None), |(a, b)| (a, Some(b)));
        if revision.is_some_and(|revision| revision.contains('@')) {
            return Err(malformed("the `@` comes before the `#`"));
        }
        let (name, registry) = rest.split_once('@').unwrap_or((rest, ""));
        if name.trim().is_empty() {
            return Err(malformed("the name is empty"));
        }
        let registry = Some(registry).filter(|registry| !registry.is_empty());
        if registry.is_some_and(|it| !is_safe_name(it) && Repository::on_github(it).is_none()) {
            return Err(malformed("a registry is a name, or `OWNER/REPO` on GitHub"));
        }
        let revision = revision.map(Revision::parse).transpose().map_err(malformed)?;
        Ok(Self { name, registry, revision })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_from_references() {
        for text in ["lint", "lint#v1", "lint@", "lint@team", "lint@a/b#feature/x", "a.yaml@team"] {
            assert!(Reference::is_meant(text), "{text}");
        }
        for text in ["", "a.yaml", "a.YML", "a/b", "a\\b", "lib/@x/a.yaml", "plan.json", "{{ x }}"]
        {
            assert!(!Reference::is_meant(text), "{text}");
        }
    }

    #[test]
    fn each_part_is_read() {
        let parts = |text| {
            let Reference { name, registry, revision } = Reference::parse(text).unwrap();
            (name, registry, revision.map(|it| it.to_string()))
        };
        assert_eq!(parts("a"), ("a", None, None));
        assert_eq!(parts("a@#v1"), ("a", None, Some("v1".into())));
        assert_eq!(parts("a@o/r#latest"), ("a", Some("o/r"), Some("HEAD".into())));
    }

    #[test]
    fn malformed_ones_are_refused() {
        let texts = ["@t", "#v", "a@t#", "a@b@c", "a#b#c", "a#v@t", "a@t#-x", "a@../x", "a@t#v*"];
        assert_eq!(
            Vec::from_iter(texts.into_iter().filter(|it| Reference::parse(it).is_ok())),
            [""; 0]
        );
    }
}
