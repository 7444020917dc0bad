//! Gates on a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::{ptr, thread};

use serde_json::json;

use crate::support::model::{Model, Reply};
use crate::support::{Call, Outcome, Project};
use crate::{RUN, project, wait_until, with_model};

/// A run whose controlling terminal, standard input and standard error are a pseudo-terminal.
struct Session {
    run: Child,
    keyboard: File,
    terminal: File,
    screen: Arc<Mutex<Vec<u8>>>,
}

impl Session {
    fn start(call: Call) -> Self {
        Self::with_stderr(call, None)
    }

    fn with_stderr(mut call: Call, stderr: Option<Stdio>) -> Self {
        let (mut master, mut slave) = (0, 0);
        // SAFETY: the optional arguments are null, and the new descriptors have no other owner.
        // The closure makes only system calls.
        let (keyboard, terminal) = unsafe {
            let (name, settings, size) = (ptr::null_mut(), ptr::null_mut(), ptr::null_mut());
            assert_eq!(libc::openpty(&mut master, &mut slave, name, settings, size), 0);
            for end in [master, slave] {
                libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            call.command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            });
            (File::from_raw_fd(master), File::from_raw_fd(slave))
        };
        let end = || Stdio::from(terminal.try_clone().unwrap());
        let run = call.command.stdin(end()).stderr(stderr.unwrap_or_else(end)).spawn().unwrap();
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let (mut output, shown) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut chunk) {
                shown.lock().unwrap().extend(&chunk[..length]);
            }
        });
        Self { run, keyboard, terminal, screen }
    }

    fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned()
    }

    /// Waits for `text`, and forgets the screen up to its end.
    #[track_caller]
    fn expect(&self, text: &str) -> &Self {
        wait_until(|| self.screen().contains(text));
        let mut screen = self.screen.lock().unwrap();
        let start = screen.windows(text.len()).position(|part| part == text.as_bytes()).unwrap();
        screen.drain(..start + text.len());
        self
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for the run, and asserts that it left the terminal with echo and whole lines.
    #[track_caller]
    fn finish(self) -> Outcome {
        let mut outcome = Outcome::from(self.run.wait_with_output().unwrap());
        outcome.stderr = String::from_utf8_lossy(&self.screen.lock().unwrap()).into_owned();
        // SAFETY: all zeroes is a valid `termios`, which the call fills in.
        let settings = unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            assert_eq!(libc::tcgetattr(self.terminal.as_raw_fd(), &mut settings), 0);
            settings
        };
        let usual = libc::ECHO | libc::ICANON | libc::ISIG;
        assert_eq!(settings.c_lflag & usual, usual);
        outcome
    }
}

const GATE: &str = "
  - name: gate
    type: human_gate
    prompt: Release it?
    options:
      - {label: Release, value: go, route: $end}
      - {label: Hold, value: stop, route: $end, prompt_for: why}
      - {label: Explain, value: notes, route: $end, prompt_for: why, multiline: true}
output: {gate: '{{ gate.output | tojson }}'}";

/// A script, then the gate.
fn gate_after(script: &str) -> Project {
    let step = format!(
        "{{name: a, type: script, command: sh, args: [-c, '{script}'], routes: [to: gate]}}"
    );
    project("", &format!("agents:\n  - {step}{GATE}"))
}

#[test]
fn keys_typed_before_a_gate_do_not_answer_it() {
    let project = gate_after("until test -e typed; do sleep 0.01; done");
    for term in ["xterm", "dumb"] {
        let session = Session::start(project.call(RUN).env("TERM", term));
        session.press("1\r1");
        session.expect("1\r\n1");
        project.write("typed", "");
        session.expect("Hold [stop]").expect("Choose 1-3:").press("stop\rtoo early\r");

        let gate = json!({"selected": "stop", "additional_input": {"why": "too early"}});
        assert_eq!(session.finish().exits(0).json()["gate"], gate);
        std::fs::remove_file(project.path("typed")).unwrap();
    }
}

#[test]
fn text_can_be_edited_and_pasted() {
    let project = gate_after("true");
    let session = Session::start(project.call(RUN));
    session.expect("Choose 1-3:").press("maybe\r");
    session.expect("not an option").expect("Choose 1-3:").press("3\r");
    // Left twice, then Ctrl-A.
    session.expect("only a dot").expect("\x1b[?2004h").press("not et\x1b[D\x1b[Dy\x01é \r");
    session.press("\x1b[200~two\rlines\x1b[201~\r.\r");

    let result = session.finish().exits(0).json();
    assert_eq!(result["gate"]["additional_input"]["why"], "é not yet\ntwo\nlines");
}

#[test]
fn the_terminal_is_restored_however_a_question_ends() {
    let project = gate_after("true");
    let at_gate = |term| {
        let session = Session::start(project.call(RUN).env("TERM", term));
        session.expect("Choose 1-3:");
        session
    };
    for term in ["xterm", "dumb"] {
        for (keys, code) in [("\x03", 130), ("\x04", 3)] {
            let session = at_gate(term);
            session.press(keys);
            assert_eq!(session.finish().exits(code).stdout, "");
        }
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
            let session = at_gate(term);
            session.press("1");
            // SAFETY: it takes no pointers, and the child has not been waited for.
            unsafe { libc::kill(session.run.id() as libc::pid_t, signal) };
            assert_eq!(session.finish().exits(128 + signal).stdout, "");
        }
    }
}

#[test]
fn a_gate_is_shown_on_the_terminal_when_stderr_goes_to_a_file() {
    let project = gate_after("true");
    let log = File::create(project.path("log")).unwrap();
    let session = Session::with_stderr(project.call(RUN), Some(log.into()));
    session.expect("Release it?").expect("Choose 1-3:").press("go\r");

    assert_eq!(session.finish().exits(0).json()["gate"]["selected"], "go");
    assert!(project.read("log").contains("Release it?"));
}

#[test]
fn gates_of_parallel_items_are_asked_one_at_a_time() {
    let project = project(
        "",
        "agents: [{name: a, type: set, values: {xs: '[1, 2]'}, routes: [to: each]}]
for_each:
  - name: each
    type: for_each
    source: a.output.xs
    as: x
    agent: {name: one, type: workflow, workflow: child.yaml}
output: {picked: \"{{ each.outputs | map(attribute='gate.selected') | sort | join(' ') }}\"}",
    );
    project.write("child.yaml", gate_after("true").read("workflow.yaml"));
    let session = Session::start(project.call(RUN));
    session.expect("Choose 1-3:").press("2\r");
    session.expect("why:");
    assert!(!session.screen().contains("Release it?"));
    session.press("no\r");
    session.expect("Release it?").expect("Choose 1-3:").press("1\r");

    assert_eq!(session.finish().exits(0).json()["picked"], "go stop");
}

#[test]
fn a_script_that_is_cancelled_at_a_password_prompt_leaves_the_echo_on() {
    let project = gate_after("stty -echo; echo Password: > /dev/tty; read word");
    let session = Session::start(project.call(RUN));
    session.expect("Password:\r\n").press("\x03");
    session.finish().exits(130);
}

#[test]
fn a_turn_of_a_dialog_has_many_lines_and_a_blank_one_is_skipped() {
    let step = "agents: [{name: a, prompt: Greet., dialog: {trigger_prompt: If unsure.}}]";
    let project = project("runtime: {provider: claude}", step);
    let trigger = Reply::call("final_result", json!({"trigger": true, "question": "Whom?"}));
    let model =
        Model::script([Reply::text("hi"), trigger, Reply::text("Noted."), Reply::text("hi")]);
    let session = Session::start(with_model(project.call(RUN), &model).env("TERM", "dumb"));
    session.expect("Choose 1-2:").press("1\n");
    session.expect("only /send)").expect("> ").press("/send\n");
    session.expect("only /send)");
    for line in ["Ada\n", "\n", "done\n", "/send\n"] {
        session.expect("> ").press(line);
    }
    session.expect("Noted.").expect("> ").press("done\n");
    session.finish().exits(0);
    assert!(model.requests()[2].prompt().ends_with("user: Ada\n\ndone\n"));
}
