//! Builtins that are run on constants, to see whether they refuse them.

use serde_json::{Value as Json, json};

use super::TemplateEval;
use super::finite::{MOST_VALUES, values_of};
use super::signatures::{Given, argument, is_spread, kinds_of};
use crate::check::eval::value::Operand;
use crate::check::logic::Cond;
use crate::data::Data;
use crate::diagnostic::{Diagnostic, rules};
use crate::template::Includes;
use crate::template::builtins::{Builtin, Returns, kinds};
use crate::template::tree::{Extent, Name};

/// One trial costs about as much as this many expressions.
pub const TRIAL_COST: usize = 50;
/// A larger size is not tried, since it could take long to fill.
const LARGEST_SIZE: i64 = 1000;

impl<'p> TemplateEval<'_, 'p> {
    /// Notes the words of an enum that a filter, or a function of a bare condition, cannot read.
    pub(super) fn try_words(&mut self, operand: &Operand, builtin: &Builtin, at: Extent) {
        let words = values_of(self.logic(), operand).filter(|words| words.len() <= MOST_VALUES);
        let (mut refused, mut problem) = (Cond::FALSE, None);
        for (when, word) in words.unwrap_or_default() {
            if word.as_str().is_none_or(|word| word.contains("${")) || !self.state.spend(TRIAL_COST)
            {
                continue;
            }
            let (names, engine) = (Data::from(json!({"word": word})), &self.state.engine);
            let error = if self.mode.bare {
                engine.holds(&format!("{}(word)", builtin.name), &names).err()
            } else {
                engine
                    .render(&format!("{{{{ word|{} }}}}", builtin.name), &Includes::new(), &names)
                    .err()
            };
            if error.is_some() {
                refused = self.logic().or(refused, when);
                problem.get_or_insert(word);
            }
        }
        let Some(word) = problem else { return };
        let fails = self.logic().and(operand.when, refused);
        let found = |eval: &mut Self| {
            let word = word.as_str().unwrap_or_default();
            let message = format!("`{}` cannot read `{word}`", builtin.name);
            Diagnostic::new(rules::TYPE_MISMATCH, eval.span(at), message)
                .label(format!("this is `{}`", operand.ty))
        };
        // A test that is not worked out word by word may keep these words away.
        match self.branch {
            Cond::TRUE => self.fail(fails, found),
            _ => self.for_each_item(|eval| eval.fail(fails, found)),
        }
    }

    /// Notes constant arguments that a filter or a test refuses, whatever it is applied to.
    /// `joint` is what stands between the subject and the name.
    pub(super) fn try_constants(
        &mut self,
        builtin: &Builtin,
        joint: &str,
        name: Name<'p>,
        given: &[Given<'_, 'p>],
    ) {
        let Some(arguments) = self.doubtful_arguments(builtin, given) else { return };
        let passed = given.iter().enumerate().map(|(index, it)| match it.keyword() {
            Some(keyword) => format!("{keyword}=arguments[{index}]"),
            None => format!("arguments[{index}]"),
        });
        let passed = Vec::from_iter(passed).join(",");
        let call = format!("{{{{ subject{joint}{}({passed}) }}}}", builtin.name);
        let mut refusal = |subjects: [Json; 2]| {
            let mut first = None;
            for (subject, kind) in subjects.into_iter().zip([kinds::TEXT, kinds::INT]) {
                if builtin.subject.overlaps(kind) {
                    self.state.spend(TRIAL_COST).then_some(())?;
                    let names = Data::from(json!({"subject": subject, "arguments": arguments}));
                    let error = self.state.engine.render(&call, &Includes::new(), &names).err()?;
                    first.get_or_insert(error.message);
                }
            }
            first
        };
        let Some(problem) = refusal([json!("1"), json!(1)]) else { return };
        let is_certain = refusal([json!(""), json!(0)]).is_some();
        let found = |eval: &mut Self| {
            let message = format!("`{}` refuses these arguments: {problem}", builtin.name);
            Diagnostic::new(rules::WRONG_ARGUMENTS, eval.span(name.at), message)
        };
        match is_certain {
            true => self.fail(Cond::TRUE, found),
            false => self.for_each_item(|eval| eval.fail(Cond::TRUE, found)),
        }
    }

    /// The arguments, if they are constants that fit the signature and one is a size that
    /// may be too small. Trying every call would slow the check down.
    fn doubtful_arguments(&self, builtin: &Builtin, given: &[Given<'_, 'p>]) -> Option<Vec<Json>> {
        let logic = &self.facts.flow.logic;
        let constants = || given.iter().filter_map(|it| logic.constant(it.term));
        // What cuts its subject short needs room for a mark, which is three dots unless it is given.
        let least = match builtin.returns {
            Returns::Same => constants().filter_map(Json::as_str).map(str::len).fold(3, usize::max),
            _ => 1,
        };
        let sizes = || constants().filter_map(Json::as_i64);
        if !sizes().any(|size| size < least as i64)
            || sizes().any(|size| size > LARGEST_SIZE)
            || given.iter().any(|it| is_spread(it.argument))
        {
            return None;
        }
        let (mut matched, mut has_size) = (0, false);
        for (position, &(parameter, takes)) in builtin.parameters.iter().enumerate() {
            let Some(given) = argument(builtin, given, parameter) else {
                (position >= builtin.required).then_some(())?;
                continue;
            };
            let value = logic.constant(given.term)?;
            let fits = kinds_of(&logic[given.term].ty).overlaps(takes);
            (fits && builtin.refuses(parameter, value).is_none()).then_some(())?;
            has_size |= value.is_number() && !takes.overlaps(kinds::LIST);
            matched += 1;
        }
        (has_size && matched == given.len()).then(|| constants().cloned().collect())
    }
}
