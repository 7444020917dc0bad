//! Results as JUnit XML, which CI services show beside a build.

use std::fmt::Write;
use std::time::Duration;

use crate::cli::render;

pub struct CaseResult {
    /// The test file.
    pub suite: String,
    pub name: String,
    pub time: Duration,
    pub problem: Option<Problem>,
}

pub struct Problem {
    /// Whether the case could not be run at all.
    pub is_error: bool,
    pub rule: &'static str,
    pub message: String,
    pub details: String,
}

pub fn write(results: &[CaseResult]) -> String {
    let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    let _ = writeln!(out, "<testsuites name=\"conductor test\" {}>", totals(results));
    for cases in results.chunk_by(|a, b| a.suite == b.suite) {
        let suite = attribute(&cases[0].suite);
        let _ = writeln!(out, "  <testsuite name=\"{suite}\" {}>", totals(cases));
        for CaseResult { name, time, problem, .. } in cases {
            let (name, time) = (attribute(name), time.as_secs_f64());
            let _ = write!(
                out,
                "    <testcase classname=\"{suite}\" name=\"{name}\" time=\"{time:.3}\""
            );
            let Some(Problem { is_error, rule, message, details }) = problem else {
                out += "/>\n";
                continue;
            };
            let tag = if *is_error { "error" } else { "failure" };
            let (message, details) = (attribute(message), escaped(&render::printable(details)));
            let _ = writeln!(
                out,
                ">\n      <{tag} type=\"{rule}\" message=\"{message}\">{details}</{tag}>\n    </testcase>"
            );
        }
        out += "  </testsuite>\n";
    }
    out + "</testsuites>\n"
}

fn totals(cases: &[CaseResult]) -> String {
    let problems = || cases.iter().flat_map(|case| &case.problem);
    let errors = problems().filter(|problem| problem.is_error).count();
    let (tests, failures) = (cases.len(), problems().count() - errors);
    let time = cases.iter().map(|case| case.time).sum::<Duration>().as_secs_f64();
    format!("tests=\"{tests}\" failures=\"{failures}\" errors=\"{errors}\" time=\"{time:.3}\"")
}

fn attribute(text: &str) -> String {
    escaped(&render::one_line(text)).replace('"', "&quot;")
}

/// For text without control characters. XML has no way to write those, or the two replaced here.
fn escaped(text: &str) -> String {
    let text = text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
