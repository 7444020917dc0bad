//! Commands and settings that are written for a shell, where none runs.

use super::facts::ProgramFacts;
use super::facts::interpreters::{self, Language};
use crate::diagnostic::{Diagnostic, Level, rules, wording};
use crate::ir::{Program, Script, StepKind, Template, Transport};
use crate::source::{Span, Spanned};
use crate::template::{self, Reference, Text};

/// Programs after whose name a space surely starts the arguments.
const COMMON_PROGRAMS: [&str; 26] = [
    "bash", "cargo", "cat", "curl", "docker", "dotnet", "echo", "gh", "git", "go", "grep",
    "kubectl", "ls", "make", "node", "npm", "npx", "pip", "pwsh", "pytest", "python", "python3",
    "rm", "sh", "uv", "uvx",
];

/// Programs whose first argument is one word.
const SUBCOMMAND_PROGRAMS: [&str; 9] =
    ["cargo", "docker", "gh", "git", "go", "kubectl", "npm", "pip", "uv"];

/// Programs that hand their arguments to a shell, or have operators of their own.
const OPERATOR_PROGRAMS: [&str; 12] =
    ["[", "awk", "eval", "expr", "find", "jq", "parallel", "ssh", "test", "tr", "watch", "wsl"];

/// Programs that take file names, and do not expand patterns themselves.
const FILE_PROGRAMS: [&str; 9] = ["cat", "chmod", "cp", "head", "ls", "mv", "rm", "tail", "wc"];

const USE_A_SHELL: &str = "run it in a shell, as in `command: sh` with `args: [-c, \"…\"]`";

pub fn check(program: &Program, _: &mut ProgramFacts, out: &mut Vec<Diagnostic>) {
    for (_, step) in program.steps() {
        if let StepKind::Script(script) = &step.kind {
            out.extend(
                whole_command_line(&script.command.text, script.command.span)
                    .or_else(|| shell_command(script))
                    .or_else(|| shell_syntax(script)),
            );
            out.extend(
                script.working_dir.as_ref().and_then(|it| unexpanded_path(&it.text, it.span)),
            );
            out.extend(script.env.values().filter_map(unexpanded_setting));
        }
    }
    let endpoint = &program.runtime.endpoint;
    let keys = [
        &endpoint.base_url,
        &endpoint.api_key,
        &endpoint.bearer_token,
        &program.runtime.default_model,
    ];
    out.extend(
        keys.into_iter().flatten().chain(endpoint.headers.values()).filter_map(unexpanded_setting),
    );
    for server in &program.runtime.servers {
        match &*server.transport {
            Transport::Stdio { command, args, env } => {
                // The run goes on without a server that no step uses.
                out.extend(
                    whole_command_line(&command.0, command.span)
                        .map(|found| Diagnostic { level: Level::Warning, ..found }),
                );
                let has_shell = args
                    .iter()
                    .any(|arg| ["-c", "-lc", "/c", "-command"].contains(&&*arg.0.to_lowercase()));
                out.extend(
                    args.iter()
                        .filter(|_| !has_shell)
                        .chain(env.values())
                        .chain([command])
                        .filter_map(unexpanded_setting),
                );
            }
            Transport::Http(remote) | Transport::Sse(remote) => out.extend(
                remote.headers.values().chain([&remote.url]).filter_map(unexpanded_setting),
            ),
        }
    }
}

/// `command: git status`
pub fn whole_command_line(command: &str, span: Span) -> Option<Diagnostic> {
    if !command.trim().contains(char::is_whitespace)
        || ["{%", "{#", "{{-", "-}}"].iter().any(|tag| command.contains(tag))
    {
        return None;
    }
    let outline = outline(command);
    let mut words = outline.split_whitespace();
    let (first, rest) = (words.next()?, Vec::from_iter(words));
    // A folder's name may have a word that starts with a dash.
    let is_option = |word: &&str| {
        word.starts_with("--")
            || (word.len() > 1 && word.starts_with('-') && !word.contains(['/', '\\']))
    };
    let has_option = rest.iter().any(is_option);
    let is_path = outline.contains(['/', '\\', FILLER]);
    let is_certain = has_option || !is_path || COMMON_PROGRAMS.contains(&first);
    let names_script =
        [".sh", ".py", ".js", ".ps1", ".exe"].iter().any(|ending| first.ends_with(ending))
            || first
                .rsplit_once("/bin/")
                .is_some_and(|(_, name)| name == "env" || COMMON_PROGRAMS.contains(&name));
    (!rest.is_empty() && (is_certain || names_script)).then(|| {
        let found = Diagnostic::new(
            rules::COMMAND_LINE,
            span,
            "no shell splits this, so the whole of it is taken for the name of a program",
        );
        let level = if is_certain { found.level } else { Level::Warning };
        Diagnostic {
            level,
            ..found.help("name only the program in `command`, and put the rest in `args`")
        }
    })
}

/// A command that only a shell knows, or a shell that is not given its command.
fn shell_command(script: &Script) -> Option<Diagnostic> {
    let Template { text: command, span, .. } = &script.command;
    let is_program =
        |arg: &Template| COMMON_PROGRAMS.contains(&arg.text.split(' ').next().unwrap_or_default());
    let (span, message, help) = match (command.as_str(), &script.args[..]) {
        ("cd" | "export" | "source" | "exit", _) => (
            *span,
            format!("`{command}` is part of a shell, and not a program"),
            "use `working_dir` and `env`, or run it in a shell",
        ),
        ("sh" | "bash", [line, ..]) if line.text.contains(' ') && is_program(line) => (
            line.span,
            format!("`{command}` takes this for the name of a file"),
            "put `-c` before it",
        ),
        ("sh" | "bash", [flag, word, next, ..])
            if flag.text == "-c" && !word.text.contains(' ') && is_program(word) =>
        {
            (
                next.span,
                format!("`{command} -c` runs only `{}`, without what follows", word.text),
                "write the whole command as one argument",
            )
        }
        _ => return unexpanded_path(command, *span),
    };
    Some(Diagnostic::new(rules::SHELL_SYNTAX, span, message).help(help))
}

/// Stands for a tag or a variable.
const FILLER: char = '…';

fn outline(text: &str) -> String {
    let mut outline = text.to_owned();
    for tag in template::tags(text).into_iter().rev() {
        outline.replace_range(tag.range(), "…");
    }
    let references: Vec<_> =
        Reference::all(&outline).into_iter().map(|reference| reference.at).collect();
    references.into_iter().rev().for_each(|at| outline.replace_range(at, "…"));
    outline
}

/// The first argument that only a shell would give a meaning.
fn shell_syntax(script: &Script) -> Option<Diagnostic> {
    let (program, source) =
        (script.command.text.rsplit('/').next()?, interpreters::source_of(script));
    if OPERATOR_PROGRAMS.contains(&program)
        || source
            .as_ref()
            .is_some_and(|it| matches!(it.language, Language::PowerShell | Language::Cmd))
    {
        return None;
    }
    let word = |at: usize| script.args.get(at).map_or("", |arg: &Template| arg.text.as_str());
    let mut data = script
        .args
        .iter()
        .enumerate()
        .filter(|(at, _)| source.as_ref().is_none_or(|it| !it.arguments.contains(at)));
    data.find_map(|(at, arg)| {
        let (text, before, next) = (arg.text.as_str(), word(at.wrapping_sub(1)), word(at + 1));
        let is_separator = before.starts_with('-')
            && (["-d", "-F", "-s"].contains(&before)
                || before.contains("sep")
                || before.contains("delim")
                || (before == "-t" && program != "ls"));
        let is_program = (next.starts_with(char::is_alphabetic) && !next.contains('.'))
            || (next.starts_with("./") && text != "|");
        let is_pattern = program == "grep" && (0..at).all(|earlier| word(earlier).starts_with('-'));
        let is_message = ["-m", "--message", "--title", "--body"].contains(&before);
        let (effect, help) = match text {
            _ if is_pattern && !text.starts_with('-') && !text.starts_with('$') => return None,
            "|" | "||" | "&&" | ";" if is_program && !is_separator => {
                ("is passed to the program as one more argument", USE_A_SHELL)
            }
            ">" | ">>" | "<" | "2>"
                if !is_separator
                    && !next.is_empty()
                    && !next.starts_with(|c: char| c == '-' || c == '{' || c.is_ascii_digit()) =>
            {
                ("redirects nothing, and is passed to the program", USE_A_SHELL)
            }
            "2>&1" | "2>/dev/null" | ">/dev/null" => {
                ("redirects nothing, and is passed to the program", USE_A_SHELL)
            }
            _ if text.starts_with("$(") && text.ends_with(')') => {
                ("is not run, and is passed as it is written", USE_A_SHELL)
            }
            _ if text.starts_with("~/")
                && COMMON_PROGRAMS.iter().chain(&FILE_PROGRAMS).any(|it| *it == program) =>
            {
                ("names a folder called `~`", "write `${HOME}/`")
            }
            _ if FILE_PROGRAMS.contains(&program) && outline(text).contains('*') => {
                ("is not expanded to the files that match it", USE_A_SHELL)
            }
            _ if at == 0
                && COMMON_PROGRAMS.contains(&program)
                && program != "echo"
                && program != "grep"
                && (outline(text).contains(" -")
                    || (program.starts_with("python") && text.starts_with("-m "))
                    || (SUBCOMMAND_PROGRAMS.contains(&program)
                        && text.starts_with(char::is_lowercase)
                        && outline(text).trim().contains(' '))) =>
            {
                (
                    "is one argument, and is not split at its spaces",
                    "make each word an item of `args`",
                )
            }
            _ if source.is_none()
                && !is_message
                && program != "echo"
                && text.split_once(' ').is_some_and(|(option, _)| {
                    option.len() > 2 && option.starts_with("--") && !option.contains(['=', '{'])
                }) =>
            {
                (
                    "is one argument, and is not split at its spaces",
                    "make each word an item of `args`",
                )
            }
            _ if text.contains("join(' ')")
                && outline(text).len() == FILLER.len_utf8()
                && (FILE_PROGRAMS.contains(&program)
                    || (program == "git" && !before.starts_with("-m"))) =>
            {
                (
                    "is one argument, and is not split at its spaces",
                    "pass the items on `stdin` to `xargs`, or build the command in a shell",
                )
            }
            _ if text.contains([' ', '\n']) && !["-H", "--header"].contains(&before) => {
                return None;
            }
            _ => return unexpanded(text, arg.span),
        };
        let message = format!("there is no shell, so `{}` {effect}", wording::truncate(text, 40));
        Some(Diagnostic::new(rules::SHELL_SYNTAX, arg.span, message).help(help))
    })
}

fn unexpanded_path(path: &str, span: Span) -> Option<Diagnostic> {
    if !path.starts_with("~/") {
        return unexpanded(path, span);
    }
    let message = "there is no shell, so this names a folder called `~`";
    Some(Diagnostic::new(rules::SHELL_SYNTAX, span, message).help("write `${HOME}/`"))
}

fn unexpanded_setting(setting: &Spanned<Text>) -> Option<Diagnostic> {
    let text = setting.0.trim();
    if text.starts_with("$(") && text.ends_with(')') {
        let message = "no shell runs this, so it stays as it is written";
        let found = Diagnostic::new(rules::SHELL_SYNTAX, setting.span, message);
        return Some(found.help("put its result in a variable, and write `${NAME}`"));
    }
    unexpanded(text, setting.span)
}

/// `$TOKEN` or `${REGION:eu}`, which are not references.
fn unexpanded(text: &str, span: Span) -> Option<Diagnostic> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let (written, meant) = text.match_indices('$').find_map(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + 1..]);
        // As GitHub Actions writes it.
        if let Some((path, _)) = after.strip_prefix("{{").and_then(|rest| rest.split_once("}}"))
            && let Some(("secrets" | "env", name)) = path.trim().split_once('.')
        {
            return Some((format!("${{{{{path}}}}}"), format!("${{{name}}}")));
        }
        let inner = after.strip_prefix('{');
        let body = inner.unwrap_or(after);
        let (name, rest) = body.split_at(body.find(|c| !is_word(c)).unwrap_or(body.len()));
        let is_variable = name.len() > 2
            && name.starts_with(|c: char| c.is_ascii_uppercase())
            && !name.contains(|c: char| c.is_ascii_lowercase());
        let rest = rest.split_once('}').map(|(rest, _)| rest).unwrap_or_default().strip_prefix(':');
        match (inner, rest) {
            _ if before.ends_with(['$', '\\']) || name.is_empty() => None,
            (None, _) if is_variable && !before.ends_with(is_word) => {
                Some((format!("${name}"), format!("${{{name}}}")))
            }
            (Some(_), Some(variable)) if name == "env" => {
                Some((format!("${{env:{variable}}}"), format!("${{{variable}}}")))
            }
            (Some(_), Some(rest)) if rest.starts_with('?') => {
                Some((format!("${{{name}:?…}}"), format!("${{{name}}}")))
            }
            (Some(_), Some(rest)) if !rest.starts_with('-') => {
                Some((format!("${{{name}:…}}"), format!("${{{name}:-…}}")))
            }
            _ => None,
        }
    })?;
    let found = Diagnostic::new(
        rules::SHELL_SYNTAX,
        span,
        format!("`{written}` is not a reference to a variable, so it stays as it is written"),
    );
    Some(found.help(format!("write `{meant}`")))
}
