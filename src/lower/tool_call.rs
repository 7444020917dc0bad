//! Steps of `type: mcp`.

use super::Lowerer;
use super::steps::StepContext;
use crate::diagnostic::rules;
use crate::ir::scope::Scope;
use crate::ir::{StepGaps, ToolArgument, ToolCall};
use crate::source::Spanned;
use crate::syntax::{self, Data, Structure};

impl Lowerer<'_> {
    pub fn tool_call(
        &mut self,
        step: syntax::McpStep,
        setup: &StepContext,
        gaps: &mut StepGaps,
    ) -> Option<ToolCall> {
        let timeout_seconds = step.timeout.number();
        if let Some(timeout) = timeout_seconds.filter(|timeout| timeout.value == 0.0) {
            self.report_message(
                rules::INVALID_VALUE,
                timeout.span,
                "`timeout` must be more than 0",
            );
        }
        gaps.input |= step.arguments.lacks(syntax::Map::has_unread);
        let arguments = self.arguments(step.arguments.value().unwrap_or_default());
        let output = self.output_fields(step.output, gaps);
        let server =
            step.server.name().and_then(|name| self.server_named(&name, &setup.shared.runtime));
        let tool = step.tool.name()?;
        if tool.trim().is_empty() || tool.contains("{{") {
            self.report_message(
                rules::INVALID_VALUE,
                tool.span,
                "`tool` must be a tool's name, and is not a template",
            );
            return None;
        }
        let working_dir = setup.inherited.working_dir.clone();
        Some(ToolCall {
            server: server?,
            tool,
            arguments,
            timeout_seconds,
            working_dir,
            output,
            merges_structured: true,
            reads_untyped: true,
        })
    }

    fn arguments(&mut self, map: syntax::Map<Data>) -> Vec<(Spanned<String>, ToolArgument)> {
        map.read().map(|(name, data)| (name, self.argument(data))).collect()
    }

    fn argument(&mut self, data: Spanned<Data>) -> ToolArgument {
        let Spanned { value, span } = data;
        match value {
            Data::Special(text) => ToolArgument::Template(self.template(text, Scope::Step)),
            Data::Usual(Structure::Scalar(scalar)) => {
                ToolArgument::Scalar(Spanned::new(scalar, span))
            }
            Data::Usual(Structure::List(items)) => {
                let items =
                    items.into_iter().filter_map(|item| Some(self.argument(item.spanned()?)));
                ToolArgument::List(Spanned::new(items.collect(), span))
            }
            Data::Usual(Structure::Map(map)) => {
                ToolArgument::Map(Spanned::new(self.arguments(map), span))
            }
        }
    }
}
