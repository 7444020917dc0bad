//! `conductor policy`

use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::disk::{self, Disk};
use super::load::{self, OfflineFlags};
use super::render::{self, Paint, one_line};
use super::{Outcome, Stop};
use crate::analysis::Analysis;
use crate::check::policy::{self, Profile, Verdict, dollars};
use crate::check::secrets;
use crate::ir::policy::{Clause, Place, Policy};
use crate::ir::{Ability, Program, StepKind, WorkflowId};
use crate::lower::Purpose;

/// Report each policy's verdict and assumptions, and what each step can do and see
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  conductor policy workflow.yaml
  conductor policy workflow.yaml --policy company.toml --json

Exits with 0 if the workflow could be run, and with 1 if it has errors.")]
pub struct Args {
    /// A workflow or a plan
    workflow: PathBuf,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: OfflineFlags,
}

#[derive(Serialize)]
struct Report {
    policies: Vec<PolicyReport>,
    steps: Vec<StepReport>,
}

#[derive(Serialize)]
struct PolicyReport {
    name: String,
    file: String,
    mandatory: bool,
    /// Absent if it selects no step here.
    verdict: Option<Verdict>,
    selects: Vec<String>,
    unless: Option<String>,
    clauses: Vec<ClauseReport>,
    assumptions: Vec<&'static str>,
}

#[derive(Serialize)]
struct ClauseReport {
    clause: &'static str,
    verdict: Verdict,
    /// The bound that proves `at_most`.
    bound: Option<f64>,
    findings: Vec<FindingReport>,
}

#[derive(Serialize)]
struct FindingReport {
    message: String,
    allowed: bool,
}

#[derive(Serialize)]
struct StepReport {
    step: String,
    r#type: &'static str,
    can: Vec<Ability>,
    tools: Vec<String>,
    sees: Vec<String>,
    may_see: Vec<String>,
}

pub fn run(args: &Args) -> Outcome {
    let mut settings = args.flags.settings(Purpose::Check);
    settings.policies.steps = true;
    let mut analysis = load::analyze(&args.workflow, &Disk::default(), &settings);
    if let Some(program) = &analysis.program {
        let report = Report::new(program, &analysis);
        let text = match args.json {
            true => render::json(&serde_json::json!(report)),
            false => report.describe(Paint::for_stream(&std::io::stdout())),
        };
        render::print(&secrets::masked(program, text))?;
    }
    analysis
        .diagnostics
        .retain(|found| found.is_error() || crate::diagnostic::rules::is_on_policies(found.rule));
    render::diagnostics(&analysis.diagnostics, &analysis.sources);
    if analysis.has_errors() { Err(Stop::Reported) } else { Ok(ExitCode::SUCCESS) }
}

impl Report {
    fn new(program: &Program, analysis: &Analysis) -> Self {
        let judged = &analysis.inferred.policies;
        let policies = program.policies.iter().zip(&judged.outcomes).map(|(policy, outcome)| {
            let clauses = Vec::from_iter(
                policy.clauses().map(|(clause, _)| ClauseReport::new(policy, clause, outcome)),
            );
            let is_judged = !outcome.selected.is_empty() || !outcome.breaches.is_empty();
            PolicyReport {
                name: policy.name.value.clone(),
                file: disk::shown(&analysis.sources[policy.name.span.file].path),
                mandatory: policy.is_mandatory,
                verdict: clauses.iter().map(|it| it.verdict).max().filter(|_| is_judged),
                selects: outcome.selected.iter().map(|&place| name(program, place)).collect(),
                unless: policy.excuse(program.root()).ok().flatten().map(|it| it.text.clone()),
                assumptions: if is_judged { assumptions(program, policy) } else { Vec::new() },
                clauses: if is_judged { clauses } else { Vec::new() },
            }
        });
        let steps =
            judged.steps.iter().map(|Profile { place, abilities, tools, sees, may_see }| {
                StepReport {
                    step: name(program, *place),
                    r#type: program[*place].kind.name(),
                    can: abilities.clone(),
                    tools: tools.clone(),
                    sees: sees.clone(),
                    may_see: may_see.clone(),
                }
            });
        Self { policies: policies.collect(), steps: steps.collect() }
    }

    fn describe(&self, paint: Paint) -> String {
        let mut out = format!("{}\n", paint.bold("Policies"));
        if self.policies.is_empty() {
            out += "  none\n";
        }
        for policy in &self.policies {
            let verdict = policy.verdict.map_or("selects no step here", Verdict::name);
            let origin = if policy.mandatory {
                format!(" (--policy {})", policy.file)
            } else {
                String::new()
            };
            let _ = writeln!(
                out,
                "  {}{}: {verdict}",
                paint.bold(&one_line(&policy.name)),
                one_line(&origin)
            );
            let mut rows = listed("selects", &policy.selects);
            rows.extend(policy.unless.iter().map(|unless| ("unless", unless.clone())));
            for clause in &policy.clauses {
                let bound = match clause.bound {
                    Some(usd) if clause.clause == Clause::Usd.name() => {
                        format!(": at most {}", dollars(usd))
                    }
                    runs => runs.map(|runs| format!(": at most {runs}")).unwrap_or_default(),
                };
                rows.push((clause.clause, format!("{}{bound}", clause.verdict.name())));
                let findings = clause.findings.iter();
                rows.extend(findings.map(|it| {
                    ("", format!("{}{}", it.message, if it.allowed { " (allowed)" } else { "" }))
                }));
            }
            let labels = ["assumes"].into_iter().chain(std::iter::repeat(""));
            rows.extend(labels.zip(policy.assumptions.iter().map(|it| (*it).to_owned())));
            out += &table(&rows);
        }
        out += &format!("\n{}\n", paint.bold("Steps"));
        for step in &self.steps {
            let _ = writeln!(out, "  {} ({})", paint.bold(&one_line(&step.step)), step.r#type);
            let can = Vec::from_iter(step.can.iter().map(ToString::to_string));
            let lists = [
                ("can", &can),
                ("tools", &step.tools),
                ("sees", &step.sees),
                ("may see", &step.may_see),
            ];
            out += &table(&lists.map(|(label, names)| listed(label, names)).concat());
        }
        out
    }
}

impl ClauseReport {
    fn new(policy: &Policy, clause: Clause, outcome: &policy::Outcome) -> Self {
        let breaches = outcome.breaches.iter().filter(|it| it.clause == clause);
        let heading = format!("{}: ", policy.heading(clause));
        let findings = breaches.clone().map(|it| FindingReport {
            message: it.message.strip_prefix(&heading).unwrap_or(&it.message).to_owned(),
            allowed: it.is_allowed,
        });
        let verdict = breaches.map(|it| it.verdict).max().unwrap_or(Verdict::Proved);
        let bound = match clause {
            Clause::Runs => outcome.most_runs,
            Clause::Usd => outcome.most_usd,
            _ => None,
        };
        Self {
            clause: clause.name(),
            verdict,
            bound: bound.filter(|_| verdict == Verdict::Proved),
            findings: findings.collect(),
        }
    }
}

/// What the proof of this policy takes on trust, in this program.
fn assumptions(program: &Program, policy: &Policy) -> Vec<&'static str> {
    let has = |test: fn(&StepKind) -> bool| program.steps().any(|(_, step)| test(&step.kind));
    let on_text = policy.never_sees.is_some() || policy.never_combines.is_some();
    let (on_order, on_abilities) = (!policy.after.is_empty(), on_text || policy.may.is_some());
    let has_scripts = has(|kind| matches!(kind, StepKind::Script(_)));
    let has_vendors =
        program.model_steps().any(|(_, model)| !model.provider.name.capabilities().is_api);
    let all = [
        (
            on_order && has(|kind| matches!(kind, StepKind::Gate(_))),
            "whoever answers a gate is a person",
        ),
        (on_order && has_scripts, "a script's exit code and output are true"),
        (on_text && has_scripts, "a script passes text on only by printing it"),
        (on_text, "a number or a choice carries no text, though it can leak a little"),
        (on_abilities && program.lock.is_some(), "the servers' hints are true"),
        (on_abilities && has_vendors, "a vendor's program keeps to its allowlist"),
        (
            policy.may.as_ref().is_some_and(|it| it.allows(Ability::Read)),
            "`read` is not limited to a folder",
        ),
        (
            policy.models.is_some() && has_vendors,
            "a vendor's program, and any agent that it starts, uses the step's model",
        ),
        (policy.usd.is_some(), "prices and windows are those of the catalogue and `cost.pricing`"),
        (policy.usd.is_some(), "nobody adds iterations, or resumes a step that has failed"),
    ];
    all.into_iter().filter_map(|(applies, text)| applies.then_some(text)).collect()
}

/// With its file, if that is not the root's.
fn name(program: &Program, place: Place) -> String {
    match place.workflow {
        WorkflowId::ROOT => program[place].name.value.clone(),
        other => format!("{}:{}", program[other].path.display(), *program[place].name),
    }
}

fn listed(label: &'static str, names: &[String]) -> Vec<(&'static str, String)> {
    Vec::from_iter(names.first().map(|_| (label, names.join(", "))))
}

fn table(rows: &[(&str, String)]) -> String {
    let width = render::column_width(rows.iter().map(|(label, _)| label)).max(8);
    rows.iter().map(|(label, text)| format!("    {label:width$}  {}\n", one_line(text))).collect()
}
