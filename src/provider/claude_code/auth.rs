//! `auth_mode`: keeping from the program the credentials that the workflow did not choose.

use tokio::process::Command;

use crate::ir::AuthMode;
use crate::provider::Failure;
use crate::template::Variables;

pub const API_KEY: &str = "ANTHROPIC_API_KEY";
const TOKENS: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"];
/// Each sends the requests to a cloud, which bills another account.
const CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

/// Fails if the environment would overrule the mode, or lacks what it needs.
pub fn check(mode: AuthMode, variables: &Variables) -> Result<(), Failure> {
    let name = mode.name();
    match CLOUDS.into_iter().find(|cloud| is_set(cloud, variables)) {
        Some(cloud) if mode != AuthMode::Auto => {
            Err(Failure::fatal(format!("{cloud} is set, which would overrule `auth_mode: {name}`"))
                .help("unset it, or write `auth_mode: auto`"))
        }
        _ if mode == AuthMode::ApiKey && !is_set(API_KEY, variables) => {
            Err(Failure::fatal(format!("`auth_mode: {name}` needs {API_KEY}")).help("set it"))
        }
        _ => Ok(()),
    }
}

pub fn uses_key(mode: AuthMode, variables: &Variables) -> bool {
    mode != AuthMode::Subscription && is_set(API_KEY, variables)
}

pub fn restrict(mode: AuthMode, command: &mut Command) {
    let tokens = TOKENS.into_iter().filter(|_| mode != AuthMode::Auto);
    for name in tokens.chain((mode == AuthMode::Subscription).then_some(API_KEY)) {
        command.env_remove(name);
    }
}

fn is_set(name: &str, variables: &Variables) -> bool {
    variables.get(name).is_some_and(|value| !value.trim().is_empty())
}
