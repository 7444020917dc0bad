//! The thread that does all the work, so that messages are still read while it is busy.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;

use tower_lsp_server::Client;
use tower_lsp_server::ls_types::PublishDiagnosticsParams;
use tower_lsp_server::ls_types::notification::PublishDiagnostics;

use super::diagnostics::Shown;
use super::workspace::Workspace;

pub type Job = Box<dyn FnOnce(&mut Workspace) + Send>;

/// Twice what `check` has on the main thread.
const STACK_BYTES: usize = 16 << 20;

pub fn spawn(jobs: Receiver<Job>, client: Client) -> io::Result<()> {
    let runtime = tokio::runtime::Handle::current();
    let publish =
        move |list| runtime.block_on(client.send_notification::<PublishDiagnostics>(list));
    let thread = std::thread::Builder::new().name("analysis".to_owned()).stack_size(STACK_BYTES);
    thread.spawn(move || work(&jobs, publish)).map(drop)
}

/// Jobs come before analysis, and analysis before publishing. So a burst of edits is analysed once,
/// and findings that an edit has overtaken are never sent.
fn work(jobs: &Receiver<Job>, mut publish: impl FnMut(PublishDiagnosticsParams)) {
    let (mut workspace, mut shown) = (Workspace::default(), Shown::default());
    loop {
        let job = if workspace.is_dirty { jobs.try_recv().ok() } else { jobs.recv().ok() };
        if job.is_none() && !workspace.is_dirty {
            return;
        }
        // The panic has been printed. Work is taken off its list before it starts, so it is not tried again.
        drop(catch_unwind(AssertUnwindSafe(|| match job {
            Some(job) => job(&mut workspace),
            None if workspace.advance() => {}
            None => {
                workspace.is_dirty = false;
                shown.update(&workspace).into_iter().for_each(&mut publish);
            }
        })));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use tower_lsp_server::ls_types::*;

    use super::*;

    fn uri() -> Uri {
        "untitled:draft".parse().unwrap()
    }

    fn open() -> Job {
        let item = TextDocumentItem::new(uri(), "yaml".into(), 1, String::new());
        Box::new(|workspace| workspace.open(item))
    }

    fn versions_published(queued: impl IntoIterator<Item = Job>) -> Vec<Option<i32>> {
        let (jobs, queue) = mpsc::channel();
        queued.into_iter().for_each(move |job| jobs.send(job).unwrap());
        let mut versions = Vec::new();
        work(&queue, |list| versions.push(list.version));
        versions
    }

    #[test]
    fn a_panic_costs_only_its_own_job() {
        let failing: Job = Box::new(|_| panic!("a bug in analysis"));
        assert_eq!(versions_published([failing, open()]), [Some(1)]);
    }

    #[test]
    fn overtaken_edits_are_never_published() {
        let edit = |version| -> Job {
            let document = VersionedTextDocumentIdentifier::new(uri(), version);
            Box::new(|workspace| workspace.edit(document, Vec::new()))
        };
        assert_eq!(versions_published([open(), edit(2), edit(3)]), [Some(3)]);
    }
}
