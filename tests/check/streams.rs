//! Output under load: a slow reader and a full disk.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use crate::support::{Outcome, Project};
use crate::workflow;

#[test]
fn a_full_non_blocking_stream_loses_nothing() {
    let project = Project::new(&workflow("temperature: 0.5", ""));
    let calls =
        [&["schema"][..], &["--help"], &["check", "."], &["--no-such-flag"], &["show", "no"]];
    for args in calls {
        let expected = project.run(args);
        let (mut reader, mut writer) = UnixStream::pair().unwrap();
        writer.set_nonblocking(true).unwrap();
        let filled: usize = std::iter::from_fn(|| writer.write(&[b' '; 4096]).ok()).sum();
        let (mut command, writer) = (project.call(args).command, OwnedFd::from(writer));
        let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
        drop(command);
        std::thread::sleep(Duration::from_millis(200));
        let mut all = String::new();
        reader.read_to_string(&mut all).unwrap();
        assert_eq!(all[filled..], expected.stdout + &expected.stderr);
        assert_eq!(child.wait().unwrap().code(), Some(expected.code));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_under_either_stream_fails_the_command() {
    let project = Project::new(&workflow("", ""));
    let full = || File::options().write(true).open("/dev/full").unwrap();
    let calls = [&["schema"][..], &["--help"], &["--version"], &["compile", "workflow.yaml"]];
    for args in calls {
        let mut call = project.call(args);
        call.command.stdout(full());
        call.run().exits(1).says("cannot write to standard output: No space left");
    }
    let mut call = project.call(&["check", "."]);
    call.command.stderr(full());
    call.run().exits(1);
}

#[test]
fn a_file_that_cannot_be_written_whole_is_left_as_it_was() {
    let misspelt =
        workflow("", "routes: [{to: $ned}], descripton: Asks.") + &"# padding\n".repeat(200);
    let project =
        Project::new(&misspelt).file("good.yaml", workflow("", "")).file("plan.json", "old");
    for args in ["check workflow.yaml --fix", "compile good.yaml -o plan.json", "init new"] {
        // A limit on the size of files stands in for the end of the disk.
        let script = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {args}");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_conductor")]).current_dir(project.dir());
        Outcome::from(shell.output().unwrap()).exits(1).says("File too large");
        assert_eq!(project.read("workflow.yaml"), misspelt);
        assert_eq!(project.read("plan.json"), "old");
        assert_eq!(fs::read_dir(project.dir()).unwrap().count(), 3, "after {args}");
    }
}
