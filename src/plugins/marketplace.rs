//! What a plugin source holds: a catalogue of plugins, or one plugin.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::Value;

use super::{CLAUDE_FOLDER, COPILOT_FOLDER, Manifest, first_object};
use crate::ir::Provider;
use crate::source::{Files, normalize, stays_inside};

/// The folder of each plugin, by name.
pub type Marketplace = IndexMap<String, PathBuf>;

/// The plugins in `folder`, or `only` that one.
pub fn read(
    folder: &Path,
    only: Option<&str>,
    provider: Provider,
    files: &dyn Files,
) -> Result<Marketplace, String> {
    let (catalogue, own) = (catalogue(folder, provider, files)?, Manifest::read(folder, files)?);
    let own = own.map(|manifest| (manifest.name, folder.to_owned()));
    let shown = folder.display();
    match (catalogue, own, only) {
        (None, None, _) => Err(format!(
            "`{shown}` has no `marketplace.json` or `plugin.json`, in `{CLAUDE_FOLDER}` or `{COPILOT_FOLDER}`"
        )),
        (Some(_), Some((name, _)), None) => Err(format!(
            "this source is both a catalogue and the plugin `{name}`, so it needs `plugin` to say which is meant"
        )),
        (catalogue, own, only) => {
            let mut plugins = catalogue.unwrap_or_default();
            plugins.extend(own);
            match only {
                Some(name) if !plugins.contains_key(name) => {
                    Err(format!("this source has no plugin `{name}`"))
                }
                _ => Ok(plugins
                    .into_iter()
                    .filter(|(it, _)| only.is_none_or(|name| it == name))
                    .collect()),
            }
        }
    }
}

/// The plugins that `marketplace.json` lists in `folder` itself. Those that lie elsewhere are left out.
pub fn catalogue(
    folder: &Path,
    provider: Provider,
    files: &dyn Files,
) -> Result<Option<Marketplace>, String> {
    let mut places = [CLAUDE_FOLDER, COPILOT_FOLDER];
    if provider == Provider::Copilot {
        places.reverse();
    }
    let paths = places.map(|place| folder.join(place).join("marketplace.json"));
    let Some((path, json)) = first_object(paths, files)? else { return Ok(None) };
    let listed = json["plugins"].as_array().filter(|_| text(&json["name"]).is_some());
    let listed = listed
        .ok_or_else(|| format!("`{}` needs a `name` and a list `plugins`", path.display()))?;
    let inside = |value| text(value).filter(|path| stays_inside(path));
    let bases = [Some(""), inside(&json["metadata"]["pluginRoot"])];
    let plugins = listed.iter().filter_map(|entry| {
        let source = inside(&entry["source"])?;
        let mut roots =
            bases.iter().flatten().map(|base| normalize(&folder.join(base).join(source)));
        Some((text(&entry["name"])?.to_owned(), roots.find(|root| Manifest::is_in(root, files))?))
    });
    Ok(Some(plugins.collect()))
}

fn text(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !text.is_empty())
}
