//! `tool_output`: the cap on each result, and the files that keep what was cut.

use std::cell::OnceCell;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::{Map, Value};

use super::User;
use crate::event::Activity;
use crate::ir::ToolOutput;
use crate::template::Variables;

const ASK_FOR_LESS: &str = "To see the rest, call the tool with arguments that return less.";
const READ_THE_FILE: &str =
    "You can read or search the full output there with your file-system tools.";

/// Where results are spilled unless the workflow says otherwise. All runs share the folder, so the
/// names of one run's files start alike.
#[derive(Default)]
pub struct SpillPlace {
    pub folder: PathBuf,
    pub prefix: String,
}

impl SpillPlace {
    pub fn new(prefix: String) -> Self {
        Self { folder: crate::private::temporary().join("tool-output"), prefix }
    }

    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        entries
            .filter(|it| it.file_name().to_string_lossy().starts_with(&self.prefix))
            .map(|it| it.path())
    }
}

pub struct Limit {
    /// `usize::MAX` if it is switched off.
    max_chars: usize,
    cuts_steps: bool,
    spills: bool,
    spill_dir: PathBuf,
    pub prefix: String,
    /// The private folder, once there is one.
    folder: OnceCell<PathBuf>,
    user: Rc<dyn User>,
}

impl Limit {
    pub fn new(
        settings: &ToolOutput,
        variables: &Variables,
        default: SpillPlace,
        user: Rc<dyn User>,
    ) -> Self {
        let max_chars = usize::try_from(settings.max_chars).ok().filter(|_| settings.enabled);
        let spill_dir = settings.spill_dir.as_ref().map(|dir| dir.resolve(variables));
        Self {
            max_chars: max_chars.unwrap_or(usize::MAX),
            cuts_steps: settings.cuts_steps,
            spills: *settings.spill_to_file,
            spill_dir: spill_dir
                .filter(|dir| !dir.is_empty())
                .map_or(default.folder, PathBuf::from),
            prefix: default.prefix,
            folder: OnceCell::new(),
            user,
        }
    }

    /// Cuts the text that a model is to get.
    pub fn apply(
        &self,
        text: &mut String,
        tool: &str,
        can_read_files: impl Fn() -> bool,
        report: &dyn Fn(Activity),
    ) {
        let Some(end) = end_of(text, self.max_chars) else { return };
        let (marker, path) = self.record_cut(text, text.chars().count(), tool, report);
        let hint = if path.is_some() && can_read_files() { READ_THE_FILE } else { ASK_FOR_LESS };
        *text = format!("{}\n\n[{marker}. {hint}]", &text[..end]);
    }

    /// Cuts the text blocks of a step's output, which share the cap. Every block keeps its place.
    pub fn apply_to_blocks(
        &self,
        blocks: &mut [Map<String, Value>],
        tool: &str,
        report: &dyn Fn(Activity),
    ) {
        if !self.cuts_steps {
            return;
        }
        let texts: Vec<&str> =
            blocks.iter_mut().filter_map(text_of).map(|text| text.as_str()).collect();
        let chars = texts.iter().map(|text| text.chars().count()).sum();
        if chars <= self.max_chars {
            return;
        }
        let (marker, path) = self.record_cut(&texts.join("\n"), chars, tool, report);
        let (mut room, mut marker) = (self.max_chars, format!("\n\n[{marker}]"));
        for block in blocks {
            let Some(text) = text_of(block) else { continue };
            let Some(end) = end_of(text, room) else {
                room -= text.chars().count();
                continue;
            };
            *text = text[..end].to_owned() + &std::mem::take(&mut marker);
            room = 0;
            block.insert("truncated".into(), true.into());
            block.extend(path.clone().map(|path| ("spill_path".into(), path.into())));
        }
    }

    /// Spills the whole text and reports the cut. Returns the marker's facts, and the file.
    fn record_cut(
        &self,
        whole: &str,
        original_chars: usize,
        tool: &str,
        report: &dyn Fn(Activity),
    ) -> (String, Option<String>) {
        let spilled = self.spills.then(|| self.spill(whole, tool)).transpose();
        let path = spilled.unwrap_or_else(|error| {
            self.user.warn(&format!("cannot save the full output of `{tool}`: {error}"));
            None
        });
        let kept_chars = self.max_chars;
        let (tool, spill_path) = (tool.to_owned(), path.clone());
        report(Activity::ToolOutputTruncated { tool, original_chars, kept_chars, spill_path });
        let saved = path.as_ref().map(|path| format!("; full output saved to: {path}"));
        let saved = saved.unwrap_or_default();
        (format!("output truncated: {original_chars} chars -> {kept_chars} kept{saved}"), path)
    }

    pub fn folder(&self) -> io::Result<&Path> {
        let folder = match self.folder.get() {
            Some(folder) => folder,
            None => {
                let folder = private_folder(&self.spill_dir)?;
                self.folder.get_or_init(|| folder)
            }
        };
        // A step may have cleared it away since.
        create_folder(folder)?;
        Ok(folder)
    }

    fn spill(&self, text: &str, tool: &str) -> io::Result<String> {
        let folder = self.folder()?;
        let plain = |c: &char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        let name = tool.chars().filter(plain).take(64);
        let prefix: String = self.prefix.chars().chain(name).chain(['-']).collect();
        // A temporary file has mode 0600, and never replaces another.
        let mut file =
            tempfile::Builder::new().prefix(&prefix).suffix(".txt").tempfile_in(folder)?;
        file.write_all(text.as_bytes())?;
        Ok(file.keep()?.1.display().to_string())
    }
}

/// The text of a block, or of the resource that it embeds.
fn text_of(block: &mut Map<String, Value>) -> Option<&mut String> {
    let text = match block.contains_key("resource") {
        true => block.get_mut("resource")?.get_mut("text"),
        false => block.get_mut("text"),
    };
    if let Value::String(text) = text? { Some(text) } else { None }
}

/// Where the first `chars` characters end, if there are more.
fn end_of(text: &str, chars: usize) -> Option<usize> {
    (text.len() > chars).then(|| text.char_indices().nth(chars))?.map(|(end, _)| end)
}

/// A folder that others can enter is never used, nor are its permissions changed: a new one is made.
fn private_folder(chosen: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(chosen)?;
    create_folder(&folder)?;
    if is_private(&folder) {
        return Ok(folder);
    }
    let mut fresh = tempfile::Builder::new();
    #[cfg(unix)]
    fresh.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(fresh.prefix("tool-output-").tempdir_in(folder)?.keep())
}

fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

#[cfg(unix)]
fn is_private(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: it takes no arguments and cannot fail.
    let user = unsafe { libc::geteuid() };
    fs::symlink_metadata(folder)
        .is_ok_and(|found| found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0)
}

/// The temporary folder is each user's own there.
#[cfg(not(unix))]
fn is_private(_: &Path) -> bool {
    true
}
