//! The plugins that the user has installed with Copilot or Claude Code.

use std::path::{Path, PathBuf};

use super::{Manifest, first_object, marketplace};
use crate::diagnostic::wording;
use crate::ir::Provider;
use crate::source::{Files, expand_home};

pub const COPILOT_PLUGINS: &str = "~/.copilot/installed-plugins";
pub const CLAUDE_PLUGINS: &str = "~/.claude/plugins";

/// The one plugin of that name, under any marketplace.
pub fn named(name: &str, provider: Provider, files: &dyn Files) -> Result<Option<PathBuf>, String> {
    let mut markets: Vec<String> =
        folders(provider, files).iter().flat_map(|it| files.list(it).unwrap_or_default()).collect();
    markets.sort();
    markets.dedup();
    let find =
        |market: &String| Some((format!("{name}@{market}"), under(market, name, provider, files)?));
    let mut found: Vec<_> = markets.iter().filter_map(find).collect();
    if found.len() > 1 {
        let choices = wording::or_list(found.iter().map(|(entry, _)| entry));
        return Err(format!("several installed plugins are named `{name}`; write {choices}"));
    }
    Ok(found.pop().map(|(_, root)| root))
}

/// If both programs have it, the step's provider takes its own.
pub fn under(market: &str, name: &str, provider: Provider, files: &dyn Files) -> Option<PathBuf> {
    let roots = folders(provider, files).map(|folder| folder.join(market).join(name));
    roots.into_iter().find(|root| Manifest::is_in(root, files))
}

/// A plugin in a folder that Copilot's settings name as a marketplace. Copilot reads those in place.
pub fn known_to_copilot(
    market: &str,
    name: &str,
    files: &dyn Files,
) -> Result<Option<PathBuf>, String> {
    let path = expand_home(Path::new("~/.copilot/settings.json"), files);
    let Some((_, settings)) = first_object([path], files).ok().flatten() else { return Ok(None) };
    let source = &settings["extraKnownMarketplaces"][market]["source"];
    let Some(folder) = source["path"].as_str().filter(|_| source["source"] == "directory") else {
        return Ok(None);
    };
    let folder = expand_home(Path::new(folder), files);
    let catalogue = marketplace::catalogue(&folder, Provider::Copilot, files)?;
    let own = || {
        Some(folder.clone()).filter(|it| {
            Manifest::read(it, files).is_ok_and(|it| it.is_some_and(|it| it.name == name))
        })
    };
    Ok(catalogue.and_then(|mut plugins| plugins.shift_remove(name)).or_else(own))
}

fn folders(provider: Provider, files: &dyn Files) -> [PathBuf; 2] {
    let mut folders = [CLAUDE_PLUGINS, COPILOT_PLUGINS];
    if provider == Provider::Copilot {
        folders.reverse();
    }
    folders.map(|folder| expand_home(Path::new(folder), files))
}
