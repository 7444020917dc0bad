//! A question to a person, and the answer.

use serde::{Deserialize, Serialize};

/// A gate, one question, the review that follows the questions, the offer of a dialog, or a server's question.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Menu {
    pub prompt: String,
    /// The question's id, if it is one.
    pub question: Option<String>,
    pub choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub label: String,
    /// An option's value, a suggested answer, or one of the constants below.
    pub value: String,
    /// The name of the text to ask for once it is chosen.
    pub prompt_for: Option<String>,
    pub multiline: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picked {
    /// An index into the menu's choices.
    pub index: usize,
    /// Heeded only if the choice has a `prompt_for`.
    pub text: Option<String>,
}

impl Choice {
    pub const FREE_TEXT: &str = "__free_text__";
    pub const BACK: &str = "__back__";
    pub const SKIP: &str = "__skip__";
    pub const SKIP_ALL: &str = "__skip_all__";
    pub const ABORT: &str = "__abort__";
    pub const FINISH: &str = "__finish__";

    pub fn new(label: &str, value: &str) -> Self {
        Self {
            label: label.to_owned(),
            value: value.to_owned(),
            prompt_for: None,
            multiline: false,
        }
    }
}
