//! Tokens from the Azure CLI.

use std::process::Stdio;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use reqwest::Url;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::Token;
use crate::limits;
use crate::process::Process;

const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The hosts of Microsoft Entra ID, in each of Azure's clouds.
const ENTRA_HOSTS: [&str; 6] = [
    "login.microsoftonline.com",
    "login.microsoftonline.us",
    "login.partner.microsoftonline.cn",
    "login.chinacloudapi.cn",
    "login.windows.net",
    "sts.windows.net",
];

/// What `az account get-access-token` prints.
#[derive(Default, Deserialize)]
struct Printed {
    #[serde(rename = "accessToken")]
    value: String,
    expires_on: Option<i64>,
    /// All that versions before 2.54 give.
    #[serde(rename = "expiresOn")]
    expires_in_local_time: Option<String>,
}

pub fn is_entra(issuer: &str) -> bool {
    Url::parse(issuer).is_ok_and(|url| url.host_str().is_some_and(|it| ENTRA_HOSTS.contains(&it)))
}

/// A token for such a scope is good for that server only.
pub fn is_on_origin(scope: &str, server: &Url) -> bool {
    Url::parse(scope).is_ok_and(|scope| scope.origin() == server.origin())
}

/// A scope becomes an argument of `az`, which reads `@NAME` as a file and is a batch file on Windows.
pub fn is_well_formed(scope: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/._-~+#".contains(c);
    scope.starts_with(|c: char| c.is_ascii_alphanumeric()) && scope.chars().all(is_plain)
}

pub async fn token(scope: &str) -> Result<Token, String> {
    if !is_well_formed(scope) {
        return Err(format!("the scope {scope:?} is malformed"));
    }
    let printed = timeout(TIME_LIMIT, run_az(scope)).await;
    parse(&printed.map_err(|_| "`az` did not answer in time")??)
}

async fn run_az(scope: &str) -> Result<String, String> {
    let az = which::which("az").map_err(|_| "the Azure CLI, `az`, is not installed")?;
    let mut command = Command::new(az);
    command.args(["account", "get-access-token", "--scope", scope, "--output", "json"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut az =
        Process::spawn(&mut command).map_err(|error| format!("`az` cannot start: {error}"))?;
    let (printed, stderr) =
        tokio::join!(read(az.child.stdout.take()), read(az.child.stderr.take()));
    if !az.child.wait().await.is_ok_and(|status| status.success()) {
        let stderr = stderr.lines().find(|line| !line.is_empty() && !line.starts_with("WARNING"));
        return Err(format!("`az` failed: {}", stderr.unwrap_or("it gave no reason")));
    }
    Ok(printed)
}

fn parse(text: &str) -> Result<Token, String> {
    // A wrapper named `az` may print the bare token.
    let bare = || Printed { value: text.trim().to_owned(), ..Printed::default() };
    let printed = serde_json::from_str(text).unwrap_or_else(|_| bare());
    if printed.value.is_empty() || !printed.value.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err("`az` printed no token".into());
    }
    let local = || {
        let time: civil::DateTime = printed.expires_in_local_time.as_ref()?.parse().ok()?;
        Some(TimeZone::system().to_timestamp(time).ok()?.as_second())
    };
    let now = Timestamp::now().as_second();
    let lifetime = printed.expires_on.or_else(local).map(|end| end.max(now).abs_diff(now));
    Ok(Token::fresh(printed.value, lifetime))
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> String {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe {
        let _ = pipe.take(limits::OAUTH_BYTES as u64).read_to_end(&mut bytes).await;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scope_cannot_be_an_option_or_a_file() {
        assert!(is_well_formed("api://a-1/.default"));
        for malformed in ["--help", "@notes", "a b", "a&b", ""] {
            assert!(!is_well_formed(malformed), "{malformed}");
        }
    }

    #[test]
    fn own_origin_is_exact() {
        let server = "https://a.example/mcp".parse().unwrap();
        assert!(is_on_origin("https://a.example/.default", &server));
        for other in
            ["https://b.example/.default", "https://a.example@b.example/x", "api://a.example"]
        {
            assert!(!is_on_origin(other, &server), "{other}");
        }
    }

    #[test]
    fn old_az_gives_expiry_in_local_time() {
        let is_due = |time: &str| {
            parse(&format!(r#"{{"accessToken": "t", "expiresOn": "{time}"}}"#)).unwrap().is_due()
        };
        assert!(is_due("2020-01-31 21:59:10.000000"));
        assert!(!is_due("2999-01-31 21:59:10.000000"));
    }
}
