//! An entry in words, for `doctor`, hover and completion.

use super::{ModelInfo, Wire};
use crate::ir::Price as Rates;

impl ModelInfo {
    /// Its price and any retirement, on one line.
    pub fn summary(&self) -> String {
        let price = self.price.map_or("no known price".into(), |price| {
            format!("${} in and ${} out for a million tokens", price.base.input, price.base.output)
        });
        self.retirement_in_words().map_or(price.clone(), |end| format!("{price}; {end}"))
    }

    /// All that is known of it, as titles and values.
    pub fn facts(&self) -> Vec<(String, String)> {
        let rates = |it: Rates| {
            let Rates { input, output, cache_read, cache_write } = it;
            format!(
                "${input} in, ${output} out, ${cache_read} cache read, ${cache_write} cache write"
            )
        };
        let tier = self.price.and_then(|price| price.long_context);
        let above = format!("Above {}", tokens(tier.map_or(0, |tier| tier.above)));
        let efforts: Vec<_> = self.efforts.iter().map(|effort| effort.name()).collect();
        let temperature = match self.takes_temperature(None) {
            true if efforts.is_empty() => "yes",
            true => "only without an effort",
            false => "no",
        };
        let api = match self.wire {
            Wire::Messages => "Messages",
            Wire::Completions => "Chat Completions",
            Wire::Both => "Responses or Chat Completions",
            Wire::ResponsesForTools => "Responses, or Chat Completions without tools",
            Wire::Responses => "Responses",
        };
        let mut facts = vec![
            ("Status", self.retirement_in_words()),
            ("A million tokens", self.price.map(|price| rates(price.base))),
            (&above, tier.map(|tier| rates(tier.rates))),
            ("Window", self.window.map(|count| tokens(count.into()))),
            ("Longest reply", self.max_output.map(|count| tokens(count.into()))),
        ];
        // Copilot's program chooses the API and the settings itself.
        if self.vendor != super::Vendor::Copilot {
            facts.extend([
                (
                    "Efforts",
                    Some(if efforts.is_empty() { "none".into() } else { efforts.join(", ") }),
                ),
                ("Temperature", Some(temperature.into())),
                ("API", Some(api.into())),
            ]);
        }
        facts.into_iter().filter_map(|(title, value)| Some((title.to_owned(), value?))).collect()
    }

    fn retirement_in_words(&self) -> Option<String> {
        let end = self.retirement.as_ref()?;
        let verb = if end.is_past() { "retired" } else { "will be retired" };
        let successor = self.successor().map(|next| format!(", succeeded by {}", next.name));
        Some(format!("{verb} on {}{}", end.date, successor.unwrap_or_default()))
    }
}

fn tokens(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    format!("{} tokens", groups.collect::<Vec<_>>().join(","))
}
