//! How servers differ from a lock. Each change is one string for the user.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::console::Console;
use super::listing::Listing;
use super::{Catalogue, Error};
use crate::ir::{Lock, LockedServer, ToolSpec};
use crate::secrets::Secrets;

/// Past this, a difference is still right but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(1);

/// What a command does with the lock.
#[derive(Clone, Copy, PartialEq)]
pub enum LockUse {
    /// A difference is an error.
    Enforce,
    /// Servers are described as the lock's version would describe them.
    Compare,
    /// Only its accepted scopes count.
    Replace,
}

/// One server's entry in the lock.
pub struct Baseline {
    locked: Option<LockedServer>,
    is_enforced: bool,
    /// False under a version 1 lock, which has no annotations or instructions. It was also written
    /// without client capabilities, and servers list more tools for a client that declares some.
    pub is_current: bool,
}

impl Baseline {
    pub fn new(lock: Option<&Lock>, server: &str, usage: LockUse) -> Self {
        let locked = lock.and_then(|lock| lock.servers.get(server)).cloned();
        let is_old = locked.is_some() && lock.is_some_and(|lock| lock.version < Lock::VERSION);
        let is_current = !is_old || usage == LockUse::Replace;
        Self { locked, is_enforced: usage == LockUse::Enforce, is_current }
    }

    pub fn enforced(&self) -> Option<&LockedServer> {
        self.locked.as_ref().filter(|_| self.is_enforced)
    }

    pub fn scope(&self) -> Option<String> {
        self.locked.as_ref()?.oauth_scope.clone()
    }

    /// Fails if any tool that is `used` is not as the lock has it.
    pub(super) fn check_tools(
        &self,
        listing: &Listing,
        used: impl Fn(&str) -> bool,
        console: &Console,
    ) -> Result<(), Error> {
        let Some(locked) = self.enforced() else { return Ok(()) };
        let tools = listing.tools.iter().filter(|(name, _)| used(name));
        fail_on(of_tools(&locked.tools, &self.lockable(tools, console), &used), console)
    }

    pub(super) fn check_instructions(
        &self,
        listing: &Listing,
        console: &Console,
    ) -> Result<(), Error> {
        let Some(locked) = self.enforced() else { return Ok(()) };
        let now = self.instructions(listing, console);
        fail_on(of_instructions(&locked.instructions, &now), console)
    }

    /// Fails if the lock has a scope, and the server now asks for another.
    pub(super) fn check_scope(&self, now: &str, console: &Console) -> Result<(), Error> {
        let locked = self.enforced().and_then(|locked| locked.oauth_scope.as_deref());
        fail_on(locked.and_then(|locked| of_scope(Some(locked), Some(now))), console)
    }

    /// A listing as the lock holds it.
    pub(super) fn describe(&self, listing: &Listing, console: &Console) -> LockedServer {
        LockedServer {
            oauth_scope: None,
            instructions: self.instructions(listing, console),
            tools: self.lockable(listing.tools.iter(), console),
        }
    }

    fn instructions(&self, listing: &Listing, console: &Console) -> Option<String> {
        let text = listing.instructions.as_ref().filter(|_| self.is_current)?;
        Some(console.redact_credentials(text))
    }

    /// With sorted keys, and without a credential that the server echoes.
    fn lockable<'a>(
        &self,
        tools: impl Iterator<Item = (&'a String, &'a ToolSpec)>,
        console: &Console,
    ) -> Catalogue {
        let secrets = console.credentials();
        let lockable = |(name, spec): (&String, &ToolSpec)| {
            let mut spec = spec.clone();
            spec.description = spec.description.map(|text| secrets.redact(&text));
            spec.annotations = spec.annotations.filter(|_| self.is_current);
            let optional = spec.output_schema.iter_mut().chain(&mut spec.annotations);
            for value in optional.chain([&mut spec.input_schema]) {
                redact_prose(value, &secrets, false);
                value.sort_all_objects();
            }
            (name.clone(), spec)
        };
        tools.map(lockable).collect()
    }
}

fn fail_on(changes: impl IntoIterator<Item = String>, console: &Console) -> Result<(), Error> {
    let notes: Vec<String> = changes.into_iter().collect();
    if notes.is_empty() {
        return Ok(());
    }
    let error = Error {
        notes,
        fault: super::Fault::Changed,
        ..console.error("has changed since the lock was written")
    };
    Err(error.help("if the change is welcome, run `conductor mcp lock`"))
}

/// Leaves alone the parts of a schema from which the checker reads types.
fn redact_prose(schema: &mut Value, secrets: &Secrets, is_prose: bool) {
    match schema {
        Value::String(text) if is_prose => *text = secrets.redact(text),
        Value::Array(items) => {
            items.iter_mut().for_each(|item| redact_prose(item, secrets, is_prose))
        }
        Value::Object(entries) => {
            for (key, value) in entries {
                let is_prose = !matches!(key.as_str(), "type" | "required" | "enum" | "$ref");
                redact_prose(value, secrets, is_prose);
            }
        }
        _ => {}
    }
}

/// Every difference between two locks.
pub fn of_locks(old: &Lock, new: &Lock) -> Vec<String> {
    let names: BTreeSet<&String> = old.servers.keys().chain(new.servers.keys()).collect();
    let changes = |name: &String| match (old.servers.get(name), new.servers.get(name)) {
        (Some(old), Some(new)) => {
            let scope = of_scope(old.oauth_scope.as_deref(), new.oauth_scope.as_deref());
            let instructions = of_instructions(&old.instructions, &new.instructions);
            let tools = of_tools(&old.tools, &new.tools, |_| true);
            let changes = scope.into_iter().chain(instructions).chain(tools);
            changes.map(|change| format!("server `{name}`: {change}")).collect()
        }
        (None, _) => vec![format!("server `{name}` is new")],
        (_, None) => vec![format!("server `{name}` is gone")],
    };
    names.into_iter().flat_map(changes).collect()
}

fn of_scope(old: Option<&str>, new: Option<&str>) -> Option<String> {
    let show = |scope: Option<&str>| scope.map_or("none".to_owned(), |scope| format!("`{scope}`"));
    (old != new).then(|| format!("the OAuth scope was {}, and is now {}", show(old), show(new)))
}

fn of_instructions(old: &Option<String>, new: &Option<String>) -> Option<String> {
    let [old, new] = [old, new].map(|text| text.as_deref().unwrap_or_default());
    (old != new).then(|| format!("the instructions have changed:{}", difference(old, new)))
}

fn of_tools(old: &Catalogue, new: &Catalogue, used: impl Fn(&str) -> bool) -> Vec<String> {
    let names: BTreeSet<&String> = old.keys().chain(new.keys()).filter(|name| used(name)).collect();
    let change = |name: &String| match (old.get(name), new.get(name)) {
        (Some(old), Some(new)) if old == new => None,
        (Some(old), Some(new)) => {
            let [old, new] = [old, new].map(|spec| format!("{:#}", serde_json::json!(spec)));
            Some(format!("tool `{name}` has changed:{}", difference(&old, &new)))
        }
        (None, _) => Some(format!("tool `{name}` is new")),
        (_, None) => Some(format!("tool `{name}` is gone")),
    };
    names.into_iter().filter_map(change).collect()
}

fn difference(old: &str, new: &str) -> String {
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
    let hunks = diff.grouped_ops(2).into_iter().map(|hunk| {
        let changes = hunk.iter().flat_map(|operation| diff.iter_changes(operation));
        changes.map(|line| format!("\n  {} {}", line.tag(), line.value().trim_end())).collect()
    });
    hunks.collect::<Vec<String>>().join("\n    …")
}
