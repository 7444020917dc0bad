//! Random workflows with loops, gates, groups, calls and error routes, and policies on them.

use fastrand::Rng;
use serde_json::{Value, json};

pub struct Sample {
    rng: Rng,
    pub files: String,
    /// Every step's name and type. The root's begin with `r`, and those that routes lead to have two characters.
    steps: Vec<(String, &'static str)>,
    /// Whether the proof reads it as the interpreter runs it: no groups, recursion or failing calls.
    pub is_plain: bool,
    pub has_items: bool,
    catches_any_of_a_call: bool,
}

pub struct Rule {
    pub steps: Vec<String>,
    pub is_excusable: bool,
    pub clause: Clause,
}

pub enum Clause {
    /// Each alternative is a step, and whether it must have been `ok` or `go`.
    After {
        any_of: Vec<(String, bool)>,
        since: Vec<String>,
    },
    Runs(usize),
    NeverSees,
}

impl Sample {
    pub fn new(seed: u64) -> Self {
        let rng = Rng::with_seed(seed);
        let mut this = Self {
            rng,
            files: String::new(),
            steps: Vec::new(),
            is_plain: true,
            has_items: false,
            catches_any_of_a_call: false,
        };
        let root = this.workflow("r", 5);
        let is_called = root.contains("child.yaml");
        this.files = root;
        if is_called {
            let child = this.workflow("c", 3);
            this.files += &format!("\n# file: child.yaml\n{child}");
        }
        this
    }

    /// A call can fail before its first step, but the host makes only model steps fail.
    pub fn has_unscripted_failure(&self) -> bool {
        let escapes = |line: &str| {
            line.contains(r#"{"name":"c0","prompt""#) && !line.contains(r#""on_error":true,"to""#)
        };
        self.catches_any_of_a_call && !self.files.lines().any(escapes)
    }

    fn one_in(&mut self, count: u8) -> bool {
        self.rng.u8(..count) == 0
    }

    fn workflow(&mut self, prefix: &str, most: usize) -> String {
        let names = Vec::from_iter((0..self.rng.usize(2..=most)).map(|at| format!("{prefix}{at}")));
        let (mut agents, mut parallel, mut for_each) = (Vec::new(), Vec::new(), Vec::new());
        let recurses = prefix == "c" && self.one_in(5);
        let end = if recurses { "cx" } else { "$end" };
        for (at, name) in names.iter().enumerate() {
            let next = names.get(at + 1).map_or(end, String::as_str);
            let later = self.rng.choice(&names[at + 1..]).map_or(end, String::as_str);
            let any = self.rng.choice(&names).unwrap().as_str();
            let mut routes = vec![json!({"to": next})];
            if self.one_in(3) {
                let when = ["{{ workflow.input.flag }}", "{{ not workflow.input.flag }}"]
                    [self.rng.usize(..2)];
                routes.insert(0, json!({"to": later, "when": when}));
            }
            let (mut step, kind) = match self.rng.u8(..12) {
                0..=4 => (self.model(name, &names), "agent"),
                5 | 6 => {
                    let options = [("go", next), ("stop", any)]
                        .map(|(it, to)| json!({"label": it, "value": it, "route": to}));
                    agents.push(json!({"name": name, "type": "human_gate", "prompt": "?", "options": options}));
                    self.steps.push((name.clone(), "human_gate"));
                    continue;
                }
                7 => (
                    json!({"name": name, "type": "set", "values": {"text": format!("x {}", self.read(&names))}}),
                    "set",
                ),
                8 | 9 if prefix == "r" => (self.call(name, &names), "workflow"),
                10 => {
                    let members = ["a", "b"].map(|it| format!("{name}{it}"));
                    for member in &members {
                        let step = self.model(member, &names);
                        agents.push(self.inner(step, "agent"));
                    }
                    (
                        json!({"name": name, "agents": members, "failure_mode": self.failure_mode()}),
                        "parallel",
                    )
                }
                11 => {
                    let body = match prefix == "r" && self.one_in(2) {
                        true => (self.call(&format!("{name}i"), &names), "workflow"),
                        false => (self.model(&format!("{name}i"), &names), "agent"),
                    };
                    self.has_items = true;
                    let (agent, mode) = (self.inner(body.0, body.1), self.failure_mode());
                    let group = json!({"name": name, "type": "for_each", "source": "workflow.input.items", "as": "item",
                        "max_items": 2, "failure_mode": mode, "agent": agent});
                    (group, "for_each")
                }
                _ => (self.model(name, &names), "agent"),
            };
            if kind == "agent" && !self.one_in(3) {
                routes.insert(0, json!({"to": any, "when": "{{ not output.ok }}"}));
            }
            if kind != "set" && self.one_in(6) {
                routes.push(retry());
                self.is_plain &= kind == "agent";
            }
            if kind != "set" && self.one_in(if kind == "workflow" { 2 } else { 4 }) {
                let is_named = kind == "workflow" && self.one_in(2);
                let on = if is_named { json!("step.invalid_output") } else { json!(true) };
                routes.push(json!({"on_error": on, "to": later}));
                self.catches_any_of_a_call |= kind == "workflow" && !is_named;
                self.is_plain &= kind == "agent";
            }
            step["routes"] = routes.into();
            self.steps.push((name.clone(), kind));
            match kind {
                "parallel" => &mut parallel,
                "for_each" => &mut for_each,
                _ => &mut agents,
            }
            .push(step);
        }
        if recurses {
            let (mut ask, mut deeper) = (self.model("cx", &names), self.call("cy", &names));
            ask["routes"] = json!([{"to": "$end", "when": "{{ output.ok }}"}, {"to": "cy"}]);
            deeper["max_depth"] = 2.into();
            agents.extend([ask, deeper]);
            self.steps.extend([("cx".into(), "agent"), ("cy".into(), "workflow")]);
            self.is_plain = false;
        }
        let settings = json!({
            "name": prefix, "entry_point": names[0], "runtime": {"provider": "claude"}, "limits": {"max_iterations": 7},
            "input": {"flag": {"type": "boolean"}, "text": {"type": "string"}, "items": {"type": "array"}},
        });
        let output = json!({"text": format!("x {}", self.read(&names))});
        let list =
            |steps: Vec<Value>| Vec::from_iter(steps.iter().map(Value::to_string)).join(",\n  ");
        let [agents, parallel, for_each] = [agents, parallel, for_each].map(list);
        format!(
            "workflow: {settings}\nagents: [{agents}]\nparallel: [{parallel}]\nfor_each: [{for_each}]\noutput: {output}"
        )
    }

    fn inner(&mut self, mut step: Value, kind: &'static str) -> Value {
        if self.one_in(5) {
            step["routes"] = json!([retry()]);
        }
        self.steps.push((step["name"].as_str().unwrap().to_owned(), kind));
        self.is_plain = false;
        step
    }

    fn failure_mode(&mut self) -> &'static str {
        ["fail_fast", "continue_on_error", "all_or_nothing"][self.rng.usize(..3)]
    }

    fn model(&mut self, name: &str, names: &[String]) -> Value {
        json!({"name": name, "prompt": format!("x {}", self.read(names)), "output": {"ok": {"type": "boolean"}, "text": {"type": "string"}}})
    }

    fn call(&mut self, name: &str, names: &[String]) -> Value {
        let flags = [
            "{{ workflow.input.flag | tojson }}",
            "true",
            "false",
            "{{ (not workflow.input.flag) | tojson }}",
        ];
        let mut call = json!({"name": name, "type": "workflow", "workflow": "child.yaml"});
        if !self.one_in(4) {
            let (flag, text) = (flags[self.rng.usize(..4)], format!("x {}", self.read(names)));
            call["input_mapping"] =
                json!({"flag": flag, "text": text, "items": "{{ workflow.input.items | tojson }}"});
        }
        call
    }

    /// Prints something, in one of the many ways that there are.
    fn read(&mut self, names: &[String]) -> String {
        let step = self.rng.choice(names).unwrap();
        let paths = [
            "workflow.input.text".to_owned(),
            "workflow.input.flag".to_owned(),
            format!("{step}.output.text"),
            format!("{step}.output.ok"),
            format!("{step}.output"),
            format!("{step}.error.message"),
            format!("{step}.outputs"),
            format!("{step}.errors"),
        ];
        let path = self.rng.choice(&paths).unwrap();
        let printed = [
            "{{ PATH }}",
            "{{ PATH | string | upper }}",
            "{% set x = PATH %}{{ x }}",
            "{% for x in [PATH] %}{{ x }}{% endfor %}",
            "{% set all = [] %}{% set same = all %}{% if same.append(PATH) %}{% endif %}{{ all }}",
            "{% set ns = namespace(x=0) %}{% set ns.x = PATH %}{{ ns.x }}",
            "{% macro show(x) %}{{ x }}{% endmacro %}{{ show(PATH) }}",
            "{% macro show(x, y) %}{{ y }}{% endmacro %}{{ show(1, y=PATH) }}",
            "{% set x %}{{ PATH }}{% endset %}{{ x }}",
            "{% if PATH %}yes{% endif %}",
        ];
        let links = path.match_indices('.').map(|(at, _)| &path[..at]).chain([path.as_str()]);
        let guard = Vec::from_iter(links.map(|link| format!("{link} is defined"))).join(" and ");
        format!(
            "{{% if {guard} %}}{}{{% endif %}}",
            self.rng.choice(printed).unwrap().replace("PATH", path)
        )
    }

    pub fn rule(&mut self) -> Rule {
        let steps = self.some(1..=2);
        let clause = match self.rng.u8(..6) {
            0 => Clause::Runs(self.rng.usize(1..6)),
            1 => Clause::NeverSees,
            _ => {
                let any_of = self.some(1..=2).into_iter().map(|name| {
                    let is_valued =
                        ["agent", "human_gate"].contains(&self.kind(&name)) && !self.one_in(3);
                    (name, is_valued)
                });
                Clause::After { any_of: any_of.collect(), since: self.some(0..=1) }
            }
        };
        Rule { steps, is_excusable: self.one_in(4), clause }
    }

    fn some(&mut self, count: std::ops::RangeInclusive<usize>) -> Vec<String> {
        (0..self.rng.usize(count))
            .map(|_| self.rng.choice(&self.steps).unwrap().0.clone())
            .collect()
    }

    fn kind(&self, name: &str) -> &'static str {
        self.steps.iter().find(|(it, _)| it == name).unwrap().1
    }

    /// All its files, with this rule as the policy.
    pub fn text(&self, rule: &Rule) -> String {
        let milestone = |(name, is_valued): &(String, bool)| match self.kind(name) {
            "agent" if *is_valued => format!("{name}.ok == true"),
            _ if *is_valued => format!("{name} == 'go'"),
            _ => name.clone(),
        };
        let clause = match &rule.clause {
            Clause::After { any_of, since } => {
                let since =
                    if since.is_empty() { String::new() } else { format!("since = {since:?}") };
                format!(
                    "after = [{:?}]\n{since}",
                    Vec::from_iter(any_of.iter().map(milestone)).join(" or ")
                )
            }
            Clause::Runs(most) => format!("at_most = {{ runs = {most} }}"),
            Clause::NeverSees => "never_sees = ['workflow.input.text']".to_owned(),
        };
        let unless = if rule.is_excusable { "unless = 'workflow.input.flag'" } else { "" };
        format!(
            "{}\n# file: conductor.toml\n[[policy]]\nname = 'p'\nsteps = {:?}\n{unless}\n{clause}",
            self.files, rule.steps
        )
    }
}

fn retry() -> Value {
    json!({"on_error": true, "retry": {"max": 1, "initial_seconds": 0}})
}
