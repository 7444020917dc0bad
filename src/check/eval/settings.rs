//! Rendered text that must spell a setting: a duration, an effort, a context tier, a program.

use serde::de::DeserializeOwned;

use super::WorkflowEval;
use super::rendered::{Form, forms};
use super::spellings::Reader;
use crate::check::commands::whole_command_line;
use crate::check::facts::Frame;
use crate::check::limits::too_late;
use crate::check::logic::Cond;
use crate::diagnostic::{Diagnostic, rules, wording};
use crate::ir::{Model, RoutingTier, Setting, Template, Wait};
use crate::template::{convert, python};

impl<'p> WorkflowEval<'_, 'p> {
    pub(super) fn wait(&mut self, wait: &'p Wait, frame: Frame<'p>) {
        // Lowering has read a duration that is written out.
        if wait.duration.text.contains('{') {
            let forms =
                self.setting(&wait.duration, frame, &[], &|text| convert::duration(text).map(drop));
            self.check_outlasting(wait, &forms, frame);
        }
    }

    fn check_outlasting(&mut self, wait: &Wait, forms: &[(Cond, Form<'p>)], frame: Frame<'p>) {
        let Some(timeout) = self.facts.workflow.limits.timeout_seconds else { return };
        let (mut fails, mut least) = (Cond::FALSE, f64::INFINITY);
        for (when, form) in forms {
            let (holds, text) = match (form, self.default_spelling(form)) {
                (Form::Text(text), _) => (Cond::TRUE, text.clone()),
                (_, Some(usual)) => (usual.when, usual.examples.concat()),
                _ => continue,
            };
            let Ok(seconds) = convert::duration(&text) else { continue };
            let is_fixed =
                self.facts.flow.logic.asks_only(holds, |it| self.facts.input_of(it).is_none());
            if is_fixed && seconds >= *timeout as f64 {
                let here = self.facts.flow.logic.and(*when, holds);
                (fails, least) = (self.facts.flow.logic.or(fails, here), least.min(seconds));
            } else if !is_fixed && forms.len() == 1 {
                self.facts.types.default_waits.extend(frame.step.map(|step| (step, seconds)));
            }
        }
        let message =
            format!("this waits {least} s, but the workflow may take only {} s", *timeout);
        self.refuse(frame, fails, false, too_late(wait.duration.span, message, timeout.span));
    }

    /// A `command` whose tags choose a whole command line.
    pub(super) fn program(&mut self, command: &'p Template, frame: Frame<'p>) {
        let pieces = self.render(frame, command);
        if !command.text.contains('{') || whole_command_line(&command.text, command.span).is_some()
        {
            return;
        }
        let (mut fails, mut first) = (Cond::FALSE, None);
        for (when, form) in forms(&mut self.facts.flow.logic, pieces.as_deref()) {
            let Form::Text(text) = form else { continue };
            if let Some(found) =
                whole_command_line(&text, command.span).filter(Diagnostic::is_error)
            {
                fails = self.facts.flow.logic.or(fails, when);
                first.get_or_insert(found.label(format!("this gives {}", python::excerpt(&text))));
            }
        }
        if let Some(found) = first {
            self.refuse(frame, fails, false, found);
        }
    }

    pub(super) fn model_settings(&mut self, model: &'p Model, frame: Frame<'p>) {
        self.check_all(frame, &model.model);
        match model.routing.as_ref().map(|routing| &routing.tier) {
            Some(RoutingTier::Fusion(tier)) => {
                self.choice(Some(tier), &["standard", "high", "max"], frame)
            }
            Some(RoutingTier::Auto(tier)) => self.check_all(frame, [tier]),
            None => {}
        }
        self.choice(model.effort.as_ref(), &["low", "medium", "high", "xhigh", "max"], frame);
        self.choice(model.context_tier.as_ref(), &["default", "long_context"], frame);
    }

    fn choice<T: DeserializeOwned>(
        &mut self,
        setting: Option<&'p Setting<T>>,
        words: &[&str],
        frame: Frame<'p>,
    ) {
        let Some(template) = setting.and_then(Setting::template) else { return };
        let read = |text: &str| {
            let refusal =
                |_| format!("{} is not {}", python::excerpt(text), wording::or_list(words));
            T::deserialize(serde_json::Value::from(text.trim())).map(drop).map_err(refusal)
        };
        self.setting(
            template,
            frame,
            &Vec::from_iter(words.iter().map(|word| word.to_string())),
            &read,
        );
    }

    fn setting(
        &mut self,
        template: &'p Template,
        frame: Frame<'p>,
        accepted: &[String],
        read: &dyn Fn(&str) -> Result<(), String>,
    ) -> Vec<(Cond, Form<'p>)> {
        let pieces = self.render(frame, template);
        let finding = &|problem| Diagnostic::new(rules::TYPE_MISMATCH, template.span, problem);
        let forms = forms(&mut self.facts.flow.logic, pieces.as_deref());
        self.try_reading(frame, &forms, &Reader { accepted, read, finding });
        forms
    }
}
