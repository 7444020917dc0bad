//! `/api/files`: the text files that a gate may link to.

use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use axum::Json;
use axum::extract;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Client, Refusal, Runs, ServedRun};
use crate::check::secrets::recognise;
use crate::host::record::Record;
use crate::limits::SERVED_FILE_BYTES;
use crate::private;
use crate::secrets::HIDDEN;

pub async fn read(
    run: ServedRun,
    extract::Path(name): extract::Path<String>,
) -> Result<Json<Value>, Refusal> {
    let record = run.record().ok_or_else(|| not_found(&name))?;
    // Only the run's own process knows all its secrets.
    if let (Runs::All, Some(client)) = (&run.site.runs, Client::of(&record)) {
        return client.get(&["files", &name]).await.map(Json);
    }
    let path = locate(&name, &record)?;
    let text = read_text(&path, &name)?;
    let mut content = run.mask().secrets().redact(&text);
    for token in recognise::tokens(&content).collect::<Vec<_>>().into_iter().rev() {
        content.replace_range(token, HIDDEN);
    }
    let extension = path.extension().map(|it| format!(".{}", it.to_string_lossy().to_lowercase()));
    let extension = extension.unwrap_or_default();
    Ok(Json(json!({"path": name, "content": content, "size": text.len(), "extension": extension})))
}

/// The real path of `name`, under the workflow's folder or else the run's working folder.
fn locate(name: &str, record: &Record) -> Result<PathBuf, Refusal> {
    let outside =
        || Refusal::new(StatusCode::FORBIDDEN, format!("`{name}` is outside the run's folders"));
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let roots = [record.workflow_path.parent(), record.directory.as_deref()];
    let roots: Vec<_> = roots.into_iter().flatten().filter_map(real).collect();
    let mut candidates = (roots.iter().map(|root| (root, root.join(name))))
        .filter(|(root, path)| path.starts_with(root))
        .peekable();
    let climbs = Path::new(name).components().any(|part| part == Component::ParentDir);
    if climbs || candidates.peek().is_none() {
        return Err(outside());
    }
    let found = candidates.find_map(|(root, path)| Some((root, real(&path)?)));
    let (root, path) = found.ok_or_else(|| not_found(name))?;
    // Our home holds tokens, and is inside the folder of a run that began in the user's home.
    let is_ours = |home: PathBuf| path.starts_with(&home) && !root.starts_with(&home);
    match path.starts_with(root) && !real(&private::home()).is_some_and(is_ours) {
        true => Ok(path),
        false => Err(outside()),
    }
}

fn read_text(path: &Path, name: &str) -> Result<String, Refusal> {
    // Opening a pipe would wait for a writer.
    if !path.is_file() {
        return Err(not_found(name));
    }
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|it| it.take(SERVED_FILE_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        Refusal::new(StatusCode::FORBIDDEN, format!("cannot read `{name}`: {error}"))
    })?;
    if bytes.len() as u64 > SERVED_FILE_BYTES {
        let message = format!("`{name}` is larger than {} MiB", SERVED_FILE_BYTES >> 20);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    (String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')))
        .ok_or_else(|| Refusal::invalid(format!("`{name}` is not UTF-8 text")))
}

fn not_found(name: &str) -> Refusal {
    Refusal::new(StatusCode::NOT_FOUND, format!("there is no file `{name}`"))
}
