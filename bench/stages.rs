//! Each stage of `check`, on a workflow of 1,000 steps or on the file that `BENCH_WORKFLOW` names.
//!
//! `cargo bench --no-default-features --features internals`

use std::fmt::Write;
use std::hint::black_box;

use conductor::internals;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};

const POLICIES: &str = include_str!("policies.toml");

/// A chain of rounds, each of which may take a detour and may start again.
fn generated(rounds: usize) -> String {
    let mut text = "workflow:\n  name: rounds\n  entry_point: draft_0\n  limits: {max_iterations: 500}\n  runtime: {provider: claude}\n  input: {ticket: {type: string}}\nagents:\n".to_owned();
    for n in 0..rounds {
        let next = if n + 1 < rounds { format!("draft_{}", n + 1) } else { "$end".to_owned() };
        let _ = write!(
            text,
            r#"  - name: draft_{n}
    prompt: |
      Write section {n}.
      {{% if facts_{n} is defined %}}Mind these: {{{{ facts_{n}.output.doubts | join('; ') }}}}{{% endif %}}
    output:
      text: {{type: string}}
      state: {{type: string, enum: [unsure, sure, last]}}
    routes:
      - {{to: facts_{n}, when: "{{{{ output.state == 'unsure' }}}}"}}
      - {{to: $end, when: state == 'last'}}
      - to: {next}
  - name: facts_{n}
    prompt: "Check the facts in {{{{ draft_{n}.output.text | trim }}}}"
    output:
      doubts: {{type: array, items: {{type: string}}}}
    routes:
      - {{to: draft_{n}, when: "{{{{ output.doubts | length > 0 }}}}"}}
      - to: {next}
"#
        );
    }
    text
}

fn stages(criterion: &mut Criterion) {
    let text = std::env::var("BENCH_WORKFLOW")
        .map_or_else(|_| generated(500), |path| std::fs::read_to_string(path).unwrap());
    assert!(internals::check(&text) < 10, "the workflow should have few findings");
    let lowered = internals::lower(&text);
    let mut group = criterion.benchmark_group("workflow");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("yaml", |bench| bench.iter(|| internals::yaml(black_box(&text))));
    group.bench_function("yaml and lowering", |bench| {
        bench.iter(|| internals::lower(black_box(&text)))
    });
    group.bench_function("passes", |bench| bench.iter(|| internals::passes(black_box(&lowered))));
    group.bench_function("whole check", |bench| bench.iter(|| internals::check(black_box(&text))));
    if std::env::var_os("BENCH_WORKFLOW").is_none() {
        assert_eq!(internals::check_under(&text, POLICIES), 0, "the policies should be proved");
        group.bench_function("whole check with ten policies", |bench| {
            bench.iter(|| internals::check_under(black_box(&text), POLICIES))
        });
    }
    group.finish();

    let template = "Notes: {% for note in review.output.notes if note.open %}{{ loop.index }}. {{ note.text | trim }}\n{% endfor %}";
    criterion.bench_function("template", |bench| {
        bench.iter(|| internals::template(black_box(template)))
    });
    criterion.bench_function("condition", |bench| {
        bench.iter(|| internals::condition(black_box("score >= 7 and verdict != 'redo'")))
    });
}

criterion_group!(benches, stages);
criterion_main!(benches);
