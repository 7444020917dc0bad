//! What the model catalogue says of the models that a workflow names.

use crate::diagnostic::rule::rules;

rules! {
    /// A request for a retired model fails. One that is retired within 90 days of the catalogue's
    /// date is reported too. Nothing is said when the workflow sets `base_url`.
    RETIRED_MODEL = "retired-model", Warning, allowable, "the model is retired, or soon will be" {
        bad: "\
workflow:
  name: example
  entry_point: draft
  runtime: {provider: claude, default_model: claude-3-5-sonnet-latest}
agents:
  - name: draft
    prompt: Draft the note.
",
        good: "\
workflow:
  name: example
  entry_point: draft
  runtime: {provider: claude, default_model: claude-sonnet-5-5}
agents:
  - name: draft
    prompt: Draft the note.
",
    }

    /// The name differs from a known one by a letter, its case or its punctuation. Any other unknown
    /// name may be newer than the catalogue, and is not reported.
    MISSPELT_MODEL = "misspelt-model", Warning, allowable, "a model's name is close to a known one" {
        bad: "\
agents:
  - name: draft
    provider: claude
    model: claude-sonet-4-6
    prompt: Draft the note.
",
        good: "\
agents:
  - name: draft
    provider: claude
    model: claude-sonnet-4-6
    prompt: Draft the note.
",
    }

    /// The model's API would refuse the request: the model lacks that reasoning effort, writes less
    /// than `max_tokens`, or is not served by the API that `wire_api` names.
    UNSUPPORTED_BY_MODEL = "unsupported-by-model", Error, allowable, "the model refuses a setting" {
        bad: "\
agents:
  - name: draft
    provider: openai
    model: gpt-5.5
    reasoning: {effort: max}
    prompt: Draft the note.
",
        good: "\
agents:
  - name: draft
    provider: openai
    model: gpt-5.5
    reasoning: {effort: xhigh}
    prompt: Draft the note.
",
    }

    /// The default mode is `audit`, in which a run that has spent its budget says so and goes on.
    BUDGET_WITHOUT_MODE = "budget-without-mode", Warning, allowable, "`budget_usd` alone stops nothing" {
        bad: "\
workflow:
  name: example
  entry_point: draft
  limits:
    budget_usd: 2
agents:
  - name: draft
    prompt: Draft the note.
",
        good: "\
workflow:
  name: example
  entry_point: draft
  limits:
    budget_usd: 2
    budget_mode: enforce
agents:
  - name: draft
    prompt: Draft the note.
",
    }

    /// A call is priced by `cost.pricing`, by what the provider reports, or by the model catalogue.
    /// Under an enforced budget, the run stops at a call that none of them prices.
    UNPRICED_MODEL = "unpriced-model", Warning, allowable, "an enforced budget cannot count a model that has no price" {
        bad: "\
workflow:
  name: example
  entry_point: draft
  runtime: {provider: openai, default_model: house-model}
  limits: {budget_usd: 2, budget_mode: enforce}
agents:
  - name: draft
    prompt: Draft the note.
",
        good: "\
workflow:
  name: example
  entry_point: draft
  runtime: {provider: openai, default_model: house-model}
  limits: {budget_usd: 2, budget_mode: enforce}
  cost:
    pricing:
      house-model: {input_per_mtok: 1, output_per_mtok: 4}
agents:
  - name: draft
    prompt: Draft the note.
",
    }
}
