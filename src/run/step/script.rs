//! A step of `type: script`.

use std::time::Duration;

use indexmap::IndexMap;

use crate::data::{Data, ReadError};
use crate::diagnostic::wording::{tail, truncate};
use crate::event::{self, ErrorInfo};
use crate::ir::{Script, shape};
use crate::run::context::StepRun;
use crate::run::effect::{EffectError, EffectErrorKind, Request, ScriptRequest, ScriptResponse};
use crate::run::failure::{Cause, Failure, Halt};

pub async fn run(this: &StepRun<'_>, script: &Script) -> Result<Data, Halt> {
    let mut started = event::ScriptStarted { iteration: this.round(), ..Default::default() };
    let request = render(this, script, &mut started);
    let (command, stdin_bytes) = (started.command.clone(), started.stdin.as_ref().map(String::len));
    this.emit(started);
    let limit = script.timeout_seconds;
    let deadline = limit.map(|limit| this.run().now() + Duration::from_secs(*limit));
    let Some(finished) =
        this.run().until(deadline, this.perform("script", Request::Script(request?))).await
    else {
        let limit = limit.unwrap_or_default();
        let message = format!("the script `{}` timed out after {} s", this.step_ref.slot(), *limit);
        return Err(this
            .failure(Cause::ScriptTimeout, message)
            .related(limit.span, "the limit")
            .into());
    };
    let response = finished.map_err(|error| not_run(this, script, &command, error))?;
    let output = checked_output(this, script, &response)
        .map_err(|failure| with_streams(failure, &response))?;
    let ScriptResponse { stdout, stderr, exit_code } = response;
    this.emit(event::ScriptCompleted {
        elapsed: this.elapsed(),
        stdin_bytes,
        stdout,
        stderr,
        exit_code,
    });
    Ok(output)
}

/// A script's streams and exit code, under the fields of the JSON object that it printed.
/// With it comes whether it printed one. The only error is JSON that is too deep.
pub fn script_output(response: &ScriptResponse) -> Result<(Data, bool), ReadError> {
    let ScriptResponse { stdout, stderr, exit_code } = response.clone();
    let text = stdout.as_str().unwrap_or_default().trim_start_matches('\u{feff}').trim();
    let printed = if text.starts_with('{') { crate::template::convert::json(text)? } else { None };
    let streams = shape::ScriptOutput { stdout: String::new(), stderr: String::new(), exit_code };
    let mut output = Data::from(streams).with("stdout", stdout).with("stderr", stderr);
    let fields = printed.as_ref().and_then(Data::as_map);
    output
        .map_mut()
        .extend(fields.into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())));
    Ok((output, fields.is_some()))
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
    })
}

fn checked_output(
    this: &StepRun,
    script: &Script,
    response: &ScriptResponse,
) -> Result<Data, Failure> {
    let slot = this.step_ref.slot();
    let (output, has_fields) = script_output(response).map_err(|error| {
        this.failure(Cause::BadValue, format!("the JSON that `{slot}` printed {error}"))
    })?;
    let Some(fields) = &script.output else { return Ok(output) };
    if !has_fields {
        let message = format!("`{slot}` declares an `output`, but did not print one JSON object");
        return Err(this.failure(Cause::BadValue, message).help("print everything else to stderr"));
    }
    this.check_output(fields, &output).map(|()| output)
}

fn with_streams(failure: Failure, response: &ScriptResponse) -> Failure {
    let ScriptResponse { stdout, stderr, exit_code } = response.clone();
    let mut failure = failure.note(format!("it exited with {exit_code}"));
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
        exit_code: Some(exit_code),
        ..ErrorInfo::default()
    })
}

fn not_run(this: &StepRun, script: &Script, command: &str, mut error: EffectError) -> Halt {
    let mut span = script.command.span;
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
    Halt::of_effect(error, span)
}
