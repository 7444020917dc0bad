//! A step of `type: script`.

use std::time::Duration;

use indexmap::IndexMap;

use crate::data::{Data, ReadError};
use crate::diagnostic::wording::{tail, truncate};
use crate::event::{self, ErrorInfo};
use crate::ir::{Script, error_kind, shape};
use crate::run::context::StepRun;
use crate::run::effect::{EffectError, EffectErrorKind, Request, ScriptRequest, ScriptResponse};
use crate::run::error::{Raise, read_error_file};
use crate::run::failure::{Cause, Failure, Halt};

pub async fn run(this: &StepRun<'_>, script: &Script) -> Result<Data, Halt> {
    let mut started = event::ScriptStarted { iteration: this.round(), ..Default::default() };
    let request = render(this, script, &mut started);
    let (command, stdin_bytes) = (started.command.clone(), started.stdin.as_ref().map(String::len));
    this.emit(started);
    let unstarted = |failure: Failure| failure.leaving(unstarted_output());
    let finished = this.perform("script", Request::Script(request.map_err(unstarted)?)).await;
    let response: ScriptResponse =
        finished.map_err(|error| not_run(this, script, &command, error).map_failure(unstarted))?;
    let (output, printed) =
        script_output(response.stdout.clone(), response.stderr.clone(), response.exit_code);
    let exit_code = ending(this, script, &response)
        .and_then(|code| check(this, script, printed, &output).map(|()| code))
        .map_err(|failure| with_streams(failure, &response).leaving(output.clone()))?;
    let ScriptResponse { stdout, stderr, .. } = response;
    this.emit(event::ScriptCompleted {
        elapsed: this.elapsed(),
        stdin_bytes,
        stdout,
        stderr,
        exit_code,
    });
    Ok(output)
}

/// What a script has that failed before it could start.
pub fn unstarted_output() -> Data {
    script_output("".into(), "".into(), None).0
}

/// A script's streams and exit code, under the fields of the JSON object that it printed.
/// With it comes whether it printed one. The only error is JSON that is too deep.
pub fn script_output(
    stdout: Data,
    stderr: Data,
    exit_code: Option<i32>,
) -> (Data, Result<bool, ReadError>) {
    let text = stdout.as_str().unwrap_or_default().trim_start_matches('\u{feff}').trim();
    let printed =
        if text.starts_with('{') { crate::template::convert::json(text) } else { Ok(None) };
    let streams =
        shape::ScriptOutput { stdout: String::new(), stderr: String::new(), exit_code: 0 };
    let exit_code = exit_code.map_or(Data::Null, |code| Data::Int(code.into()));
    let mut output = Data::from(streams)
        .with("stdout", stdout)
        .with("stderr", stderr)
        .with("exit_code", exit_code);
    let has_fields = printed.map(|printed| {
        let fields = printed.as_ref().and_then(Data::as_map);
        fields.map(|fields| output.map_mut().extend(fields.clone())).is_some()
    });
    (output, has_fields)
}

/// The exit code, unless the script timed out, raised an error, or has a route for that code.
fn ending(this: &StepRun, script: &Script, response: &ScriptResponse) -> Result<i32, Failure> {
    let slot = this.step_ref.slot();
    let Some(code) = response.exit_code else {
        let limit = script.timeout_seconds.unwrap_or_default();
        let message = format!("the script `{slot}` timed out after {} s", *limit);
        let failure = this.failure(Cause::ScriptTimeout, message).related(limit.span, "the limit");
        return Err(failure.raising(Raise::timeout(*limit as f64)));
    };
    let failure = |message| this.failure(Cause::Execution, message);
    match response.error_file.clone().map(|file| read_error_file(&file?)) {
        Some(Ok(error)) => {
            let message = truncate(error.message.trim(), 1000);
            Err(failure(format!("`{slot}` raised `{}`: {message}", error.kind))
                .raising_error(error))
        }
        Some(Err(problem)) => Err(failure(format!("the error file of `{slot}` {problem}"))
            .help(r#"write JSON such as {"kind": "git.rejected", "message": "what went wrong"}"#)
            .raising(Raise::of(error_kind::BAD_ERROR_FILE, [format!("it {problem}").into()]))),
        None if code != 0 && this.step.names_error(error_kind::EXIT) => {
            let raise = Raise::of(error_kind::EXIT, [Data::Int(code.into())]);
            Err(failure(format!("`{slot}` exited with {code}")).raising(raise))
        }
        None => Ok(code),
    }
}

/// Fills in `started` as far as rendering gets.
fn render(
    this: &StepRun,
    script: &Script,
    started: &mut event::ScriptStarted,
) -> Result<ScriptRequest, Failure> {
    let runtime = &this.run().plan.program.runtime;
    let env =
        script.env.clone().into_iter().chain(runtime.deliveries(&this.step.execution.secrets));
    let env: IndexMap<_, _> = env.map(|(name, text)| (name, text.value)).collect();
    let profile = runtime.environment.as_ref().and_then(|it| it.profile_of(this.step));
    started.env = env.keys().cloned().collect();
    let command;
    (command, started.command) = this.render_and_mask(&script.command)?;
    let mut args = Vec::new();
    for template in &script.args {
        let (arg, masked) = this.render_and_mask(template)?;
        args.push(arg);
        started.args.push(masked);
    }
    let folder = script.working_dir.as_ref().map(|it| this.render_folder(it, "working_dir"));
    started.working_dir = folder.transpose()?.filter(|it| !it.is_empty());
    started.stdin = this.render_optional(script.stdin.as_ref())?;
    Ok(ScriptRequest {
        command,
        args,
        env,
        inherits_variables: profile.is_none_or(|profile| profile.inherits_variables),
        working_dir: started.working_dir.clone().map(Into::into),
        stdin: started.stdin.clone(),
        timeout: script.timeout_seconds.map(|limit| Duration::from_secs(*limit)),
        retry: this.retry,
    })
}

fn check(
    this: &StepRun,
    script: &Script,
    printed: Result<bool, ReadError>,
    output: &Data,
) -> Result<(), Failure> {
    let slot = this.step_ref.slot();
    let printed = printed
        .map_err(|error| this.invalid_output(format!("the JSON that `{slot}` printed {error}")))?;
    let Some(fields) = &script.output else { return Ok(()) };
    if !printed {
        let message = format!("`{slot}` declares an `output`, but did not print one JSON object");
        return Err(this.invalid_output(message).help("print everything else to stderr"));
    }
    this.check_output(fields, output)
}

fn with_streams(mut failure: Failure, response: &ScriptResponse) -> Failure {
    let ScriptResponse { stdout, stderr, exit_code, .. } = response.clone();
    if let Some(code) = exit_code {
        failure = failure.note(format!("it exited with {code}"));
    }
    let shown = [
        ("stdout", truncate(stdout.to_text().trim(), 500).into_owned()),
        ("stderr", tail(stderr.to_text().trim(), 500).into_owned()),
    ];
    for (stream, text) in shown.iter().filter(|(_, text)| !text.is_empty()) {
        failure = failure.note(format!("its {stream} is: {text}"));
    }
    failure.details(ErrorInfo {
        stdout: Some(stdout),
        stderr: Some(stderr),
        exit_code,
        ..ErrorInfo::default()
    })
}

fn not_run(this: &StepRun, script: &Script, command: &str, mut error: EffectError) -> Halt {
    let mut span = script.command.span;
    if error.raise.is_some() || error.kind == EffectErrorKind::Host {
        return Halt::of_effect(error, span);
    }
    match (error.kind, &script.working_dir) {
        (EffectErrorKind::NoFolder, Some(folder)) => {
            span = folder.span;
            error.notes.push(
                "a script's `working_dir` is relative to the directory in which the run began"
                    .into(),
            );
        }
        (EffectErrorKind::NoProgram, _) if command.contains(' ') => {
            error.help = Some(
                "there is no shell: name only the program here, and put the rest in `args`".into(),
            );
        }
        (EffectErrorKind::ArgumentsTooLong, _) => {
            error.help = Some("pass long text by `stdin`".into())
        }
        _ => {}
    }
    error.message = format!(
        "`{}` cannot run `{}`: {}",
        this.step_ref.slot(),
        truncate(command, 200),
        error.message
    );
    error.raise = Some(Box::new(match error.kind {
        EffectErrorKind::BadOutput => Raise::of(error_kind::INVALID_OUTPUT, []),
        _ => Raise::of(error_kind::NOT_STARTED, [command.into()]),
    }));
    Halt::of_effect(error, span)
}
