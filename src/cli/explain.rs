//! `conductor explain`

use std::fmt::Write;
use std::process::ExitCode;

use super::Outcome;
use super::render::{self, Paint};
use crate::diagnostic::{Level, Rule, rules};

/// Say why a rule exists, with a bad and a good example, or list all rules
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor explain
  conductor explain unsupported-transport")]
pub struct Args {
    /// The name in a finding's brackets
    #[arg(value_parser = rules::known)]
    rule: Option<&'static Rule>,
}

pub fn run(args: &Args) -> Outcome {
    let paint = Paint::for_stream(&std::io::stdout());
    render::print(&args.rule.map_or_else(|| list(paint), |rule| describe(rule, paint)))?;
    Ok(ExitCode::SUCCESS)
}

fn list(paint: Paint) -> String {
    let width = rules::all().map(|rule| rule.name.len()).max().unwrap_or_default();
    let mut out = String::new();
    for (title, family) in rules::FAMILIES {
        let _ = writeln!(out, "{}", paint.bold(title));
        for rule in *family {
            let _ =
                writeln!(out, "  {:width$}  {:7}  {}", rule.name, rule.level.name(), rule.summary);
        }
        out.push('\n');
    }
    out + "`conductor explain RULE` says more about one of them.\n"
}

fn describe(rule: &Rule, paint: Paint) -> String {
    let mut out = format!(
        "{}: {}\n\n{}\n\n{}\n",
        paint.bold(rule.name),
        rule.summary,
        rule.explanation(),
        standing(rule)
    );
    for (title, text) in rule.example.iter().flat_map(|it| [("Bad:", it.bad), ("Good:", it.good)]) {
        let _ = writeln!(out, "\n{}\n", paint.bold(title));
        out.extend(text.lines().map(|line| format!("    {line}\n")));
    }
    out
}

fn standing(rule: &Rule) -> &'static str {
    match (rule.level, rule.allowable) {
        (Level::Off, _) => "Off, unless `conductor.toml` turns it on.",
        (Level::Warning, true) => "A warning, which can be allowed.",
        (Level::Warning, false) => "A warning that cannot be allowed.",
        (Level::Error, true) => "An error, which can be allowed.",
        (Level::Error, false) => "An error that cannot be allowed.",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generated::assert_current;

    const INTRODUCTION: &str = "\
# Rules

<!-- Generated from src/diagnostic/rules by `UPDATE_GENERATED=1 cargo test`. -->

`conductor explain RULE` prints any entry of this page. [Checking](checking.md) says how to allow a
finding or change a rule's level. An example without a `workflow:` block starts at its first step,
and a line `# file: NAME` starts another file.
";

    #[test]
    fn the_manual_has_every_rule() {
        let mut page = INTRODUCTION.to_owned();
        for (title, family) in rules::FAMILIES {
            page +=
                &format!("\n## {title}\n\n| Rule | Level | Reported when |\n| --- | --- | --- |\n");
            for Rule { name, level, summary, .. } in *family {
                page += &format!(
                    "| [`{name}`](#{name}) | {} | {} |\n",
                    level.name(),
                    summary.replace('|', "\\|")
                );
            }
            for rule in *family {
                page += &format!(
                    "\n### {}\n\n{}\n\n{}\n",
                    rule.name,
                    rule.explanation(),
                    standing(rule)
                );
                // `yml` keeps these from the test that holds the manual's `yaml` blocks to be clean.
                for (title, text) in
                    rule.example.iter().flat_map(|it| [("Bad", it.bad), ("Good", it.good)])
                {
                    page += &format!("\n{title}:\n\n```yml\n{text}```\n");
                }
            }
        }
        assert_current("docs/rules.md", &page);
    }
}
