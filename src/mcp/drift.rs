//! How servers differ from a lock, in words for the user. Each change is one string.

use std::collections::BTreeSet;
use std::time::Duration;

use similar::TextDiff;

use super::Catalogue;
use crate::ir::{Lock, ToolSpec};

/// Past this, a difference is still right but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// Every difference between two locks.
pub fn of_locks(old: &Lock, new: &Lock) -> Vec<String> {
    let names: BTreeSet<&String> = old.servers.keys().chain(new.servers.keys()).collect();
    let changes = |name: &String| match (old.servers.get(name), new.servers.get(name)) {
        (Some(old), Some(new)) => {
            let scope = of_scope(old.oauth_scope.as_deref(), new.oauth_scope.as_deref());
            let changes = scope.into_iter().chain(of_tools(&old.tools, &new.tools, |_| true));
            changes.map(|change| format!("server `{name}`: {change}")).collect()
        }
        (None, _) => vec![format!("server `{name}` is new")],
        (_, None) => vec![format!("server `{name}` is gone")],
    };
    names.into_iter().flat_map(changes).collect()
}

pub(super) fn of_scope(old: Option<&str>, new: Option<&str>) -> Option<String> {
    let show = |scope: Option<&str>| scope.map_or("none".to_owned(), |scope| format!("`{scope}`"));
    (old != new).then(|| format!("the OAuth scope was {}, and is now {}", show(old), show(new)))
}

pub(super) fn of_tools(
    old: &Catalogue,
    new: &Catalogue,
    used: impl Fn(&str) -> bool,
) -> Vec<String> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).filter(|name| used(name)).collect();
    let change = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) if old == new => None,
        (Some(old), Some(new)) => {
            Some(format!("tool `{name}` has changed:{}", difference(old, new)))
        }
        (None, _) => Some(format!("tool `{name}` is new")),
        (_, None) => Some(format!("tool `{name}` is gone")),
    };
    names.into_iter().filter_map(change).collect()
}

fn difference(old: &ToolSpec, new: &ToolSpec) -> String {
    let [old, new] = [old, new].map(|spec| format!("{:#}", serde_json::json!(spec)));
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(&old, &new);
    let hunks = diff.grouped_ops(2).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        changes.map(|line| format!("\n  {} {}", line.tag(), line.value().trim_end())).collect()
    });
    hunks.collect::<Vec<String>>().join("\n    …")
}
