//! Addresses of git repositories, and the versions in them.

use std::fmt;
use std::ops::Range;

use crate::ir::Commit;

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];
const DEFAULT_BRANCH: &str = "HEAD";

/// One version of a repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct GitSource {
    pub repository: Repository,
    pub revision: Revision,
}

/// An address that is safe to give to git. It is shown without its credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Repository(String);

/// A tag, a branch or a commit that is safe to give to git.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Revision(String);

impl GitSource {
    /// `ADDRESS[#REF]`
    pub fn parse(text: &str) -> Option<Self> {
        let (address, revision) = text.split_once('#').unwrap_or((text, DEFAULT_BRANCH));
        Some(Self {
            repository: Repository::parse(address)?,
            revision: Revision::parse(revision).ok()?,
        })
    }
}

impl Repository {
    /// `OWNER/REPO`, a URL or `[USER@]HOST:PATH`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_known_form = match (text.split_once("://"), text.split_once(':')) {
            (Some((scheme, rest)), _) => {
                SCHEMES.contains(&scheme) && !rest.is_empty() && !rest.starts_with('-')
            }
            // Git takes `NAME::ADDRESS` for a helper program to start.
            (None, Some((host, path))) => {
                !host.is_empty()
                    && !host.contains(['/', '\\'])
                    && !path.is_empty()
                    && !path.starts_with([':', '-'])
            }
            (None, None) => return Self::on_github(text),
        };
        let climbs = text.split(['/', ':']).any(|part| part == "." || part == "..");
        let is_plain =
            !text.starts_with('-') && !text.contains(|c: char| c.is_control() || c == '#');
        (is_known_form && is_plain && !climbs && !is_local(text)).then(|| Self(text.into()))
    }

    /// `OWNER/REPO`
    pub fn on_github(text: &str) -> Option<Self> {
        let (owner, name) = text.split_once('/')?;
        let is_part = |part| is_safe_name(part) && part != "." && part != "..";
        (is_part(owner) && is_part(name) && !owner.starts_with(['-', '.'])).then(|| {
            Self(format!("https://github.com/{owner}/{}.git", name.trim_end_matches(".git")))
        })
    }

    /// The address with its credentials, for git alone.
    pub fn secret_url(&self) -> &str {
        &self.0
    }

    /// Where an address has credentials, with the `@` after them. The user of `ssh` is none.
    fn credentials_in(address: &str) -> Option<Range<usize>> {
        let (scheme, rest) = address.split_once("://")?;
        let (user, _) = rest.split('/').next()?.rsplit_once('@')?;
        let start = address.len() - rest.len();
        (scheme != "ssh" || user.contains(':')).then(|| start..start + user.len() + 1)
    }

    /// Where an address has a password or a token.
    pub fn secret_in(address: &str) -> Option<Range<usize>> {
        /// A user's name, which is no secret, is shorter.
        const SHORTEST_TOKEN: usize = 20;
        let Range { start, end } = Self::credentials_in(address)?;
        let user = &address[start..end - 1];
        let skipped =
            user.find(':').map(|at| at + 1).or((user.len() >= SHORTEST_TOKEN).then_some(0))?;
        Some(start + skipped..end - 1).filter(|secret| !secret.is_empty())
    }

    /// Any source as it may be shown or stored.
    pub fn without_credentials(source: &str) -> String {
        let mut shown = source.to_owned();
        shown.replace_range(Self::credentials_in(source).unwrap_or_default(), "");
        shown
    }
}

impl Revision {
    /// The error is the end of a sentence.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let is_special = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\#".contains(c);
        match text {
            "" => Err("nothing follows the `#`"),
            "latest" => Ok(Self::default()),
            _ if text.starts_with('-') || text.contains(is_special) || text.contains("..") => {
                Err("no tag, branch or commit can have that name")
            }
            _ => Ok(Self(text.into())),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn commit(&self) -> Option<Commit> {
        Commit::parse(&self.0)
    }

    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT_BRANCH
    }
}

impl Default for Revision {
    fn default() -> Self {
        Self(DEFAULT_BRANCH.into())
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&Self::without_credentials(&self.0))
    }
}

impl fmt::Debug for Repository {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl fmt::Display for Revision {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// Whether a source is written as a folder.
pub fn is_local(source: &str) -> bool {
    let has_drive =
        source.get(1..).is_some_and(|rest| rest.starts_with(":\\") || rest.starts_with(":/"));
    source.starts_with(['.', '~', '/', '\\']) || has_drive
}

pub fn is_safe_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read_and_shown_without_credentials() {
        for (text, shown) in [
            ("acme/flows", "https://github.com/acme/flows.git"),
            ("git@example.com:acme/flows.git", "git@example.com:acme/flows.git"),
            ("ssh://git@example.com/flows", "ssh://git@example.com/flows"),
            ("https://me:p@ss@example.com/a@b", "https://example.com/a@b"),
            ("https://token@example.com/flows", "https://example.com/flows"),
            ("file:///srv/flows", "file:///srv/flows"),
        ] {
            assert_eq!(Repository::parse(text).unwrap().to_string(), shown);
        }
    }

    #[test]
    fn what_git_would_take_for_an_option_or_a_program_is_refused() {
        let texts =
            ["-x:y", "-a/b", "ext::true", "ftp://h/x", "ssh://-x/y", "h:-x", "https://h/../x"];
        let folders = ["./shelf", "../shelf", "C:/shelf", "shelf", "a/b/c", "a/b#-x", "a/b#"];
        assert!(texts.iter().chain(&folders).all(|text| GitSource::parse(text).is_none()));
    }
}
