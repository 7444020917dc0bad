//! Times, tokens and dollars for people to read.

use std::time::Duration;

use crate::cli::render;
use crate::diagnostic::wording::and_list;
use crate::event::Spend;
use crate::ir::Workflow;
use crate::run::{Options, Totals};

/// What is printed after a run.
pub fn of(totals: &Totals, root: &Workflow, options: &Options, elapsed: Duration) -> String {
    let mut text = "\n".to_owned();
    if root.cost.show_summary && !totals.spent.is_empty() {
        text += &usage(totals);
    }
    text += &format!("Run {} took {}", options.run_id, time(elapsed));
    if let Some(path) = &options.event_log {
        text += &format!(". Event log: {}", path.display());
    }
    text + "\n\n"
}

fn usage(totals: &Totals) -> String {
    let width = render::column_width(totals.spent.keys()).max("Total".len());
    let line = |name: &str, input: &str, output: &str, cost: &str| {
        format!("{name:width$}  {input:>12}  {output:>13}  {cost:>9}\n")
    };
    let row = |name: &str, spend: &Spend| {
        let cost = spend.cost_usd.map_or("-".to_owned(), dollars);
        line(name, &grouped(spend.input_tokens), &grouped(spend.output_tokens), &cost)
    };
    let mut text = line("Step", "Input tokens", "Output tokens", "Cost");
    text.extend(totals.spent.iter().map(|(name, spend)| row(name, spend)));
    text += &row("Total", &totals.spend());
    if !totals.unpriced.is_empty() {
        text += &format!(
            "The cost leaves out {}: add a price under `cost.pricing`.\n",
            and_list(&totals.unpriced)
        );
    }
    text + "\n"
}

/// "1.2s, 1,100 tokens, $0.0045"
pub fn effort(elapsed: Duration, spend: Spend) -> String {
    let mut text = time(elapsed);
    if spend.tokens() > 0 {
        text += &format!(", {} tokens", grouped(spend.tokens()));
    }
    if let Some(cost) = spend.cost_usd {
        text += &format!(", {}", dollars(cost));
    }
    text
}

pub fn time(duration: Duration) -> String {
    match duration.as_secs() {
        0 => format!("{}ms", duration.as_millis()),
        1..60 => format!("{:.1}s", duration.as_secs_f64()),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn dollars(amount: f64) -> String {
    format!("${amount:.4}")
}

pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}
