//! How each generation of Claude is asked to think.

use serde_json::{Value, json};

use crate::ir::Effort;
use crate::provider::Failure;

/// Tokens kept for the answer, beyond those for thinking.
const ANSWER_TOKENS: u32 = 4096;

pub struct Thinking {
    pub mode: Value,
    /// Null where the effort is given as a budget.
    pub output_config: Value,
    pub least_max_tokens: u32,
}

impl Thinking {
    pub fn new(model: &str, effort: Effort) -> Result<Self, Failure> {
        let mut budget = match effort {
            Effort::Low => 2048,
            Effort::Medium => 8192,
            Effort::High => 16384,
            Effort::Xhigh => 32768,
            Effort::Max => 59904,
        };
        if model.contains("opus") && matches!(version(model), Some((4, 0 | 1))) {
            // These write 32,000 tokens at most, half as many as their kin.
            budget = budget.min(32_000 - ANSWER_TOKENS);
        }
        let (mode, output_config) = match Generation::of(model) {
            Generation::Unthinking => {
                return Err(Failure::fatal(format!("`{model}` has no reasoning effort to set"))
                    .help("choose a `model` from Claude 3.7 on, or leave the effort out"));
            }
            Generation::Budgeted | Generation::Foreign => {
                (json!({"type": "enabled", "budget_tokens": budget}), Value::Null)
            }
            Generation::Adaptive => (json!({"type": "adaptive"}), json!({"effort": effort.name()})),
        };
        Ok(Self { mode, output_config, least_max_tokens: budget + ANSWER_TOKENS })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generation {
    Unthinking,
    Budgeted,
    /// It takes neither a budget nor a temperature.
    Adaptive,
    /// A gateway's alias, or a local model.
    Foreign,
}

impl Generation {
    pub fn of(model: &str) -> Self {
        match version(model) {
            _ if !model.contains("claude") => Self::Foreign,
            Some(version) if version < (3, 7) => Self::Unthinking,
            Some(version) if version < (4, 7) => Self::Budgeted,
            _ => Self::Adaptive,
        }
    }

    /// Whether it is known to take a `tool_choice` that forces a call.
    pub fn can_be_forced(self) -> bool {
        matches!(self, Self::Unthinking | Self::Budgeted)
    }
}

fn version(model: &str) -> Option<(u8, u8)> {
    let words = model.split_once("claude")?.1.split(|mark: char| !mark.is_ascii_alphanumeric());
    // A date is too large for a `u8`.
    let mut numbers = words.map(|word| word.parse().ok()).skip_while(Option::is_none);
    Some((numbers.next()??, numbers.next().flatten().unwrap_or(0)))
}

#[cfg(test)]
mod tests {
    use super::Generation::{self, *};

    #[test]
    fn the_generation_is_read_from_the_name() {
        for (model, generation) in [
            ("claude-3-5-sonnet-latest", Unthinking),
            ("claude-3-haiku-20240307", Unthinking),
            ("claude-3-7-sonnet-20250219", Budgeted),
            ("claude-sonnet-4-20250514", Budgeted),
            ("us.anthropic.claude-opus-4-6-v1:0", Budgeted),
            ("anthropic/claude-opus-4.7", Adaptive),
            ("claude-sonnet-5", Adaptive),
            ("claude-fable-5-1", Adaptive),
            ("qwen3-8", Foreign),
        ] {
            assert_eq!(Generation::of(model), generation, "{model}");
        }
    }
}
