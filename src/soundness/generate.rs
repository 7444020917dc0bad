//! Random workflows with every kind of step, branches, loops, a sub-workflow, and reads under all sorts of guards.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::host::SCHEMA;

pub const MARK: &str = "READ";

pub struct Sample {
    lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Model,
    Set,
    Gate,
    Script,
    /// A model step with an error route.
    Fallible,
    Wait,
    Questions,
    Terminate,
    Tool,
    Parallel,
    ForEach,
    Call,
}

struct Writer<'a> {
    rng: &'a mut Rng,
    lines: &'a mut Vec<String>,
    kinds: Vec<Kind>,
    is_explicit: bool,
}

impl Sample {
    pub fn generate(seed: u64) -> Self {
        let (mut rng, mut lines) = (Rng::with_seed(seed), Vec::new());
        use Kind::*;
        let all = [
            Model, Model, Model, Set, Set, Gate, Terminate, Script, Fallible, Wait, Questions,
            Tool, Parallel, ForEach, Call,
        ];
        for (choices, most) in [(&all[..], 7), (&all[..8], 3)] {
            let count = rng.usize(2..=most);
            // A run that ends at its first step would show nothing.
            let choose = |at| {
                Some(choices[rng.usize(..choices.len())])
                    .filter(|&kind| at > 0 || kind != Terminate)
                    .unwrap_or(Model)
            };
            let kinds = (0..count).map(choose).collect();
            Writer { rng: &mut rng, lines: &mut lines, kinds, is_explicit: false }.workflow();
            lines.push("# file: child.yaml".to_owned());
        }
        lines.pop();
        Self { lines }
    }

    pub fn text(&self) -> String {
        self.lines.join("\n")
    }

    /// Takes out the reads with these marks.
    pub fn blank(&mut self, marks: &BTreeSet<String>) {
        for line in &mut self.lines {
            if super::marks_in(line).any(|mark| marks.contains(&mark)) {
                line.replace_range(line.find('"').unwrap().., "\"nothing\"");
            }
        }
    }
}

impl Writer<'_> {
    fn pick<const N: usize>(&mut self, choices: [&str; N]) -> String {
        choices[self.rng.usize(..N)].to_owned()
    }

    fn line(&mut self, text: impl Into<String>) {
        self.lines.push(text.into());
    }

    fn any_step(&mut self) -> usize {
        self.rng.usize(..self.kinds.len())
    }

    fn workflow(&mut self) {
        let mode = self.pick(["accumulate", "accumulate", "accumulate", "last_only", "explicit"]);
        self.is_explicit = mode == "explicit";
        let limit = self.pick(["25", "25", "25", "4"]);
        self.line(format!("workflow:\n  name: sample\n  entry_point: s0\n  context: {{mode: {mode}}}\n  limits: {{max_iterations: {limit}}}"));
        self.line("  input: {deep: {type: boolean}, mode: {type: string}, items: {type: array, default: [1, 2]}}");
        if self.kinds.contains(&Kind::Tool) {
            self.line("  runtime: {mcp_servers: {docs: {command: docs}}}");
        }
        let steps: Vec<_> = self.kinds.clone().into_iter().enumerate().collect();
        self.line("agents:");
        self.line("  - {name: unused, type: set, value: x}");
        steps.iter().for_each(|&(at, kind)| self.step(at, kind));
        for (section, wanted) in [("parallel:", Kind::Parallel), ("for_each:", Kind::ForEach)] {
            for (nth, &(at, kind)) in steps.iter().filter(|(_, kind)| *kind == wanted).enumerate() {
                if nth == 0 {
                    self.line(section);
                }
                self.group(at, kind);
            }
        }
        self.line("output:");
        for name in ["first", "second"] {
            self.read(&format!("  {name}"));
        }
        self.line("  ended: plainly");
        let (at, test) = (self.kinds.iter().position(|&kind| kind == Kind::Model), self.test());
        let n = at.map_or("1".to_owned(), |at| {
            format!("s{at}.output.n if s{at} is defined and ({test}) else 1")
        });
        self.line(format!("  n: \"{{{{ {n} }}}}\""));
    }

    fn step(&mut self, at: usize, kind: Kind) {
        match kind {
            Kind::ForEach => return,
            Kind::Parallel => {
                return ["x", "y"]
                    .iter()
                    .for_each(|member| self.model(&format!("  - name: s{at}{member}"), "    "));
            }
            Kind::Model => self.model(&format!("  - name: s{at}"), "    "),
            Kind::Fallible => {
                self.model(&format!("  - name: s{at}\n    system_prompt: Fail at times"), "    ")
            }
            Kind::Set => {
                self.line(format!("  - name: s{at}\n    type: set"));
                self.listed("    ");
                let flag = self.test();
                self.line(format!("    values:\n      flag: \"{{{{ {flag} }}}}\"\n      mode: \"{{{{ workflow.input.mode }}}}\""));
                self.line(format!(
                    "      count: \"{{{{ (s{at}.output.count if s{at} is defined else 0) + 1 }}}}\""
                ));
            }
            Kind::Script => {
                self.line(format!(
                    "  - name: s{at}\n    type: script\n    command: run\n    output: {SCHEMA}"
                ));
                self.listed("    ");
                self.read("    stdin");
            }
            Kind::Wait => self.line(format!("  - name: s{at}\n    type: wait\n    duration: 1ms")),
            Kind::Tool => {
                self.line(format!(
                    "  - name: s{at}\n    type: mcp\n    server: docs\n    tool: find"
                ));
                self.listed("    ");
                self.line("    arguments:");
                self.read("      query");
            }
            Kind::Questions => {
                self.line(format!("  - name: s{at}\n    type: questions"));
                self.read("    prompt");
                let abort =
                    format!("    allow_abort: true\n    abort_route: {}", self.target(at, true));
                let options = self.pick([
                    "",
                    &abort,
                    "    allow_skip: false",
                    "    allow_skip: false\n    allow_skip_all: false",
                ]);
                self.line(options);
                self.line("    questions: [{id: pick, text: Which, choices: [a, b], allow_free_text: false, required: true}, {id: why, text: Why}]");
            }
            Kind::Terminate => {
                self.line(format!(
                    "  - name: s{at}\n    type: terminate\n    status: success\n    reason: Done"
                ));
                if self.rng.bool() {
                    self.line("    output_template:\n      ended: early\n      n: 1");
                    self.read("      first");
                }
                return;
            }
            Kind::Gate => {
                self.line(format!("  - name: s{at}\n    type: human_gate"));
                self.read("    prompt");
                let (go, ask) = (self.target(at, true), self.target(at, false));
                self.line(format!("    options: [{{label: Go, value: go, route: {go}}}, {{label: Ask, value: ask, route: {ask}, prompt_for: why}}]"));
                return;
            }
            Kind::Call => {
                self.line(format!("  - name: s{at}\n    type: workflow\n    workflow: child.yaml"));
                let mapping = self.pick([
                    "",
                    "    input_mapping: {deep: 'true', mode: x}",
                    "    input_mapping: {deep: 'false'}",
                ]);
                self.line(mapping);
            }
        }
        self.routes(at);
    }

    fn model(&mut self, head: &str, indent: &str) {
        self.line(head);
        self.listed(indent);
        self.read(&format!("{indent}prompt"));
        self.line(format!("{indent}output: {SCHEMA}"));
    }

    fn group(&mut self, at: usize, kind: Kind) {
        let mode = self.pick(["fail_fast", "continue_on_error", "continue_on_error"]);
        self.line(format!("  - name: s{at}\n    failure_mode: {mode}"));
        if kind == Kind::Parallel {
            self.line(format!("    agents: [s{at}x, s{at}y]"));
        } else {
            self.line(
                "    type: for_each\n    source: workflow.input.items\n    as: item\n    agent:",
            );
            self.model(&format!("      name: s{at}each"), "      ");
        }
        self.routes(at);
    }

    fn listed(&mut self, indent: &str) {
        if !self.is_explicit {
            return;
        }
        self.line(format!(
            "{indent}input:\n{indent}  - workflow.input.deep\n{indent}  - workflow.input.mode"
        ));
        for (at, kind) in self.kinds.clone().into_iter().enumerate() {
            let part =
                if matches!(kind, Kind::Parallel | Kind::ForEach) { "outputs" } else { "output" };
            match self.rng.u8(..20) {
                0 => self.line(format!("{indent}  - s{at}.{part}")),
                1..4 => {}
                _ => self.line(format!("{indent}  - s{at}.{part}?")),
            }
        }
    }

    /// Mostly forwards, so that most runs end.
    fn target(&mut self, from: usize, is_forward: bool) -> String {
        let first = if is_forward || self.rng.bool() { from + 1 } else { 0 };
        let to = self.rng.usize(first..=(from + 2).min(self.kinds.len()));
        if to == self.kinds.len() { "$end".to_owned() } else { format!("s{to}") }
    }

    fn routes(&mut self, at: usize) {
        self.line("    routes:");
        if self.kinds[at] == Kind::Fallible {
            let to = self.target(at, true);
            self.line(format!("      - {{on_error: true, to: {to}}}"));
        }
        let conditional = self.rng.usize(..3);
        for _ in 0..conditional {
            let when = if self.rng.u8(..3) == 0 { self.test() } else { self.test_of(at) };
            let bare = self.bare_test_of(at).filter(|_| self.rng.u8(..3) == 0);
            let (to, when) =
                (self.target(at, false), bare.unwrap_or_else(|| format!("{{{{ {when} }}}}")));
            self.line(format!("      - to: {to}\n        when: \"{when}\""));
        }
        if conditional == 0 || self.rng.u8(..8) > 0 {
            let to = self.target(at, true);
            self.line(format!("      - to: {to}"));
        }
    }

    fn read(&mut self, key: &str) {
        let at = self.any_step();
        let value = match self.kinds[at] {
            _ if self.rng.u8(..12) == 0 => "workflow.input.mode".to_owned(),
            Kind::Model | Kind::Script => self.pick([
                "@.output.kind",
                "@.output.rows | sum(attribute='n')",
                "@.output.n + 1",
                "@.output.info.note",
                "@.output.gone | default(1)",
            ]),
            Kind::Set => {
                self.pick(["@.output.count", "@.output.flag", "@.output.count", "@.output.gone"])
            }
            Kind::Gate => self.pick(["@.output.selected", "@.output.additional_input.why"]),
            Kind::Parallel => {
                self.pick(["@.outputs.@x.ok", "@.outputs.@y.kind", "@.errors.@x.message"])
            }
            Kind::ForEach => self.pick(["@.count", "@.outputs | length"]),
            Kind::Call => self.pick([
                "@.output.first is string",
                "@.output.second is string",
                "@.output.n + 1",
                "@.output.third",
            ]),
            Kind::Fallible => self.pick(["@.output.kind", "@.error.kind"]),
            Kind::Wait => "@.output.waited_seconds".to_owned(),
            Kind::Tool => self.pick(["@.output.content[0].text", "@.output.content.text"]),
            Kind::Questions => {
                self.pick(["@.output.answers.pick", "@.output.answers.why", "@.output.transcript"])
            }
            Kind::Terminate => "@.output.reason".to_owned(),
        };
        let read = format!(
            "{MARK}{}:{{{{ {} }}}}",
            self.lines.len(),
            value.replace('@', &format!("s{at}"))
        );
        let (first, second, own) = (self.test(), self.test(), self.test_of(at));
        let text = match self.rng.u8(..10) {
            0 => read,
            1 => format!("{{% if {first} %}}{read}{{% endif %}}"),
            2 => format!("{{% if {first} %}}{{% else %}}{read}{{% endif %}}"),
            3 => format!("{{% if {first} %}}{{% elif {second} %}}{read}{{% endif %}}"),
            4 => format!(
                "{{% set ok = ({first}) or ({second}) %}}{{% if not ok %}}{read}{{% endif %}}"
            ),
            5 => format!("{{% if s{at} is defined and {own} %}}{read}{{% endif %}}"),
            6 => format!("{{% for round in [1, 2] if {first} %}}{read}{{% endfor %}}"),
            7 => format!(
                "{{% macro show(on) %}}{{% if on %}}{read}{{% endif %}}{{% endmacro %}}{{{{ show({first}) }}}}"
            ),
            _ => format!("{{% if s{at} is defined %}}{read}{{% endif %}}"),
        };
        self.line(format!("{key}: \"{text}\""));
    }

    /// A test that cannot fail itself, in any place.
    fn test(&mut self) -> String {
        let at = self.any_step();
        let own = format!("@ is defined and {}", self.test_of(at));
        let test = self.pick([
            "@ is defined",
            "@ is not defined",
            &own,
            &own,
            "workflow.input.deep",
            "not workflow.input.deep",
            "workflow.input.mode == 'x'",
            "workflow.input.mode in ['y', 'z']",
            "context.iteration > 2",
            "context.iteration > 0 and context.history[-1] == '@'",
            "context.history | select('eq', '@') | list | length > 1",
            "'@' in context.history",
        ]);
        test.replace('@', &format!("s{at}"))
    }

    /// A test of a step's result, for where that step has run.
    fn test_of(&mut self, at: usize) -> String {
        let test = match self.kinds[at] {
            Kind::Script if self.rng.bool() => {
                self.pick(["@.output.exit_code == 0", "@.output.exit_code > 1"])
            }
            Kind::Model | Kind::Script => self.pick([
                "@.output.ok",
                "not @.output.ok",
                "@.output.kind == 'a'",
                "@.output.kind != 'b'",
                "@.output.n is not none",
                "@.output.n | default(0) > 5",
                "@.output.info.note is defined",
            ]),
            Kind::Set => self.pick([
                "@.output.flag",
                "@.output.count > 1",
                "@.output.count < 3",
                "@.output.count >= 5",
                "@.output.mode == 'x'",
            ]),
            Kind::Gate => self.pick(["@.output.selected == 'ask'", "@.output.selected == 'go'"]),
            Kind::Parallel => self.pick([
                "'@x' in @.outputs",
                "@.outputs | length == 2",
                "@.outputs.@y is not defined",
            ]),
            Kind::ForEach => "@.outputs | length > 1".to_owned(),
            Kind::Call => self.pick([
                "@.output.ended == 'plainly'",
                "@.output.n is not none",
                "@.output.second is defined",
            ]),
            Kind::Wait => "@.output.waited_seconds >= 0".to_owned(),
            Kind::Fallible => {
                self.pick(["@.error is defined", "@.output is defined and @.output.ok"])
            }
            Kind::Tool => "@.output.is_error".to_owned(),
            Kind::Questions => self.pick([
                "@.output.skipped_count == 0",
                "@.output.answered_count == 2",
                "@.output.answered_any",
                "@.output.outcome == 'completed'",
                "@.output.answers.get('pick') == 'a'",
            ]),
            Kind::Terminate => "@.output.status == 'success'".to_owned(),
        };
        test.replace('@', &format!("s{at}"))
    }

    /// The same without braces, for the step's own routes.
    fn bare_test_of(&mut self, at: usize) -> Option<String> {
        Some(match self.kinds[at] {
            Kind::Model | Kind::Script => self.pick([
                "ok",
                "kind != 'b'",
                "n is not None and n > 5",
                "n > 5",
                "output_kind in 'ab'",
            ]),
            Kind::Set => {
                self.pick(["flag", "count > 2", "workflow_input.deep", "context_iteration > 5"])
            }
            Kind::Tool => "not is_error".to_owned(),
            Kind::Questions => "answered_any".to_owned(),
            _ => return None,
        })
    }
}
