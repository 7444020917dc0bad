//! Values that can be listed, such as an enum's, followed one by one through builtins and lookups.

use serde_json::{Value as Json, json};

use super::TemplateEval;
use crate::check::eval::value::{Case, Operand, Value};
use crate::check::facts::{AbsenceReason, Location};
use crate::check::logic::{Cond, Logic, Term, TermId, Test};
use crate::data::Data;
use crate::ir::scope::Visible;
use crate::ir::{StepKind, Type};
use crate::template::tree::{Expr, ExprKind};
use crate::template::{Includes, python};

/// Past this many values, a lookup or a builtin that needs the engine is not followed.
pub const MOST_VALUES: usize = 16;

/// The filters and methods that are worked out by running them.
const RENDERED: [&str; 9] = [
    "capitalize",
    "casefold",
    "float",
    "int",
    "removeprefix",
    "removesuffix",
    "replace",
    "title",
    "wordcount",
];

/// Each value that `operand` can have and when it has it, if they can be listed.
pub fn values_of(logic: &mut Logic, operand: &Operand) -> Option<Vec<(Cond, Json)>> {
    let mut values = Vec::new();
    for variant in operand.ty.variants() {
        match variant {
            Type::Null => values.push(Json::Null),
            Type::Bool => values.extend([true.into(), false.into()]),
            Type::Literal(value) => values.push((**value).clone()),
            _ => return None,
        }
    }
    let is_only = values.len() == 1;
    let with_condition = |value: Json| {
        let constant = logic.of_value(&value);
        (if is_only { Cond::TRUE } else { logic.test(operand.term, Test::Equals(constant)) }, value)
    };
    Some(values.into_iter().map(with_condition).collect())
}

impl<'p> TemplateEval<'_, 'p> {
    /// Works out a conversion for each value of a type that has only a few.
    pub(super) fn on_each_value(
        &mut self,
        operand: &Operand,
        (name, is_method): (&str, bool),
        arguments: &[TermId],
    ) -> Option<Value<'p>> {
        let change: Option<fn(&str) -> String> = match (name, arguments) {
            ("lower", []) => Some(str::to_lowercase),
            ("upper", []) => Some(str::to_uppercase),
            ("trim" | "strip", []) => Some(|text| text.trim().to_owned()),
            ("string", []) => Some(str::to_owned),
            _ if RENDERED.contains(&name) => None,
            _ => return None,
        };
        let values = values_of(self.logic(), operand)?;
        // A constant does not tell `1` from `1.0`, and only `int` does not care.
        if (name != "int" && values.iter().any(|(_, value)| value.is_number()))
            || (change.is_none() && values.len() > MOST_VALUES)
        {
            return None;
        }
        let mut result = Value::default();
        for (when, value) in values {
            let after = match change {
                Some(change) => change(&python::to_text(&value)).into(),
                None => self.run_builtin(value, (name, is_method), arguments)?,
            };
            let after = self.logic().of_value(&after);
            result.add(self.logic(), when, Case::Data(after));
        }
        Some(result)
    }

    fn run_builtin(
        &mut self,
        subject: Json,
        (name, is_method): (&str, bool),
        arguments: &[TermId],
    ) -> Option<Json> {
        let logic = &self.facts.flow.logic;
        let arguments: Vec<&Json> =
            arguments.iter().map(|&term| logic.constant(term)).collect::<Option<_>>()?;
        let names = Data::from(json!({"subject": subject, "arguments": arguments}));
        let joint = if is_method { '.' } else { '|' };
        let call = format!("{{{{ subject{joint}{name}(*arguments) | tojson }}}}");
        let text = self.state.engine.render(&call, &Includes::new(), &names).ok()?;
        // A long result is not worth keeping, and could grow with each further call.
        self.state.spend(text.len()).then_some(())?;
        serde_json::from_str(&text).ok()
    }

    /// `mapping[key]`, where the mapping's keys are known and `key` is one of a few words.
    pub(super) fn looked_up(
        &mut self,
        mapping: &Operand,
        key: &Value<'p>,
        location: Location<'p>,
    ) -> Option<Value<'p>> {
        let object = mapping.ty.as_object().filter(|object| object.rest.is_none())?;
        if self.updates_of(object).is_some() {
            return None;
        }
        let is_written = matches!(self.logic()[mapping.term].term, Term::Applied("{}", _));
        if !is_written && matches!(self.frame.view.outputs, Visible::Listed(_)) {
            return None;
        }
        let (guard, logic, mut words) = (self.frame.guard, self.logic(), Vec::new());
        for operand in key.operands(logic) {
            for (when, word) in values_of(logic, &operand)? {
                words.push((logic.and(operand.when, when), word));
            }
        }
        if words.len() > MOST_VALUES {
            return None;
        }
        let (mut value, mut absent, mut lacking) = (Value::default(), Cond::FALSE, None);
        for (when, word) in words {
            let name = python::to_text(&word);
            if !word.is_string() || !object.members.contains_key(&name) {
                absent = self.logic().or(absent, when);
                lacking = lacking.or(self.can_happen(when).then_some(name));
                continue;
            }
            let written = self.written_entry(mapping.term, &name);
            let found =
                written.map_or_else(|| self.key_of(mapping, name.into(), location), Value::from);
            value.add_all(self.logic(), when, found);
        }
        // The first word that is lacking stands for them all.
        let reason = AbsenceReason::NoField(mapping.term);
        value.add(
            self.logic(),
            absent,
            Case::missing(lacking.unwrap_or_default(), location, reason, guard),
        );
        Some(value)
    }

    /// The value for `name` in a mapping that is written out, and never changed.
    pub(super) fn written_entry(&self, mapping: TermId, name: &str) -> Option<TermId> {
        let logic = &self.facts.flow.logic;
        let Term::Applied("{}", entries) = &logic[mapping].term else { return None };
        logic[mapping].ty.as_object()?;
        let has_name = |pair: &&[TermId]| logic.constant(pair[0]).is_some_and(|key| key == name);
        entries.chunks(2).rfind(has_name).map(|pair| pair[1])
    }

    /// In a loop over the `outputs` of a parallel group, gives `target` each member under its own name.
    /// The result says that this member has an output.
    pub(super) fn assign_member(&mut self, target: &Expr<'p>, items: &Value<'p>) -> Option<Cond> {
        let (list, logic) = (items.only_term()?, &mut self.facts.flow.logic);
        let (view, outputs) = match &logic[list].term {
            Term::Applied(view @ ("keys" | "values" | "items"), operands) => (*view, operands[0]),
            _ => ("keys", list),
        };
        let (name_target, output_target) = match (view, &target.kind) {
            ("keys", ExprKind::Name(_)) => (Some(target), None),
            ("values", ExprKind::Name(_)) => (None, Some(target)),
            ("items", ExprKind::Tuple(pair)) if pair.len() == 2 => (pair.first(), pair.last()),
            _ => return None,
        };
        let (&Term::Step(group), keys) = logic.path(outputs) else { return None };
        if keys != ["outputs"]
            || !matches!(self.facts.workflow[group].kind, StepKind::Parallel(_))
            || matches!(self.frame.view.outputs, Visible::Listed(_))
        {
            return None;
        }
        let ty = logic[outputs].ty.clone();
        let members = ty.as_object()?;
        let is_closed = |ty: &Type| ty.as_object().is_some_and(|it| it.rest.is_none());
        if !(1..=MOST_VALUES).contains(&members.members.len())
            || !members.members.values().all(|member| is_closed(&member.ty))
        {
            return None;
        }
        let name = logic.item(list, Type::union(members.names().map(Type::literal)));
        let (mut output, mut is_there) = (Value::default(), Cond::FALSE);
        for member in members.names() {
            let (word, term) =
                (logic.text(member.to_owned()), logic.key(outputs, member.to_owned()));
            let (is_named, has_output) =
                (logic.test(name, Test::Equals(word)), logic.test(term, Test::Defined));
            output.add(logic, is_named, Case::Data(term));
            is_there = logic.choose(is_named, has_output, is_there);
        }
        for (target, value) in [(name_target, name.into()), (output_target, output)] {
            if let Some(target) = target {
                self.assign(target, value);
            }
        }
        Some(is_there)
    }
}
