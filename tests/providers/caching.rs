use std::sync::{Arc, Mutex};

use super::*;

const TURNS: usize = 20;

/// Bills input as Anthropic does. A request with a marker is cached up to its last block, if it
/// has at least 1,024 tokens, and reads the longest prefix that ends within 20 blocks of there.
#[derive(Default)]
struct Billing {
    cached: Vec<Vec<String>>,
    /// In tokens at the plain price.
    billed: f64,
    without_cache: f64,
}

impl Billing {
    fn bill(&mut self, request: &Request, reply: Reply) -> Reply {
        let head = ["tools", "system", "tool_choice"].map(|key| request.body[key].to_string());
        let blocks = request.items().iter().flat_map(|message| match &message["content"] {
            Value::Array(blocks) => blocks.iter().map(Value::to_string).collect(),
            text => vec![text.to_string()],
        });
        let blocks = Vec::from_iter(head.into_iter().chain(blocks));
        let tokens = |blocks: &[String]| blocks.iter().map(|it| it.len() as u64 / 4).sum::<u64>();
        let all = tokens(&blocks);
        self.without_cache += all as f64;
        if request.body.get("cache_control").is_none() || all < 1024 {
            self.billed += all as f64;
            return reply.input(all);
        }
        let hits =
            self.cached.iter().filter(|it| blocks.starts_with(it) && blocks.len() <= it.len() + 20);
        let read = hits.map(|prefix| tokens(prefix)).max().unwrap_or(0);
        self.cached.push(blocks);
        self.billed += 0.1 * read as f64 + 1.25 * (all - read) as f64;
        reply.input(0).cached(read).caching(all - read)
    }
}

#[test]
fn a_loop_of_twenty_turns_is_billed_a_quarter_of_its_input() {
    let billing = Arc::new(Mutex::new(Billing::default()));
    let shared = billing.clone();
    let ask = Ask::answering("claude", move |request| {
        let turn = request.tool_results().len() + 1;
        let read_a_file =
            Reply::call("t__big", json!({"size": 4000, "fill": (turn % 10).to_string()}));
        let reply = if turn < TURNS { read_a_file } else { Reply::text("done") };
        shared.lock().unwrap().bill(request, reply)
    });
    let ask = ask.with_tools("big");
    ask.answer();
    let Billing { billed, without_cache, .. } = *billing.lock().unwrap();
    println!("billed {billed:.0} of {without_cache:.0} tokens");
    assert_eq!(ask.model.requests().len(), TURNS);
    assert!(billed <= without_cache / 4.0);

    // The run reports the same bill: input at $3 a million, and 10 tokens a turn at $15.
    let cost = ask.events("agent_completed")[0]["cost_usd"].as_f64().unwrap();
    assert!((cost * 1e6 - (3.0 * billed + 150.0 * TURNS as f64)).abs() < 1.0, "{cost}");
}

#[test]
fn only_a_conversation_that_can_grow_is_cached() {
    let ask = Ask::new("claude", [final_result(0), final_result(1)]).with_number();
    ask.answer();
    assert_eq!([0, 1].map(|index| ask.request(index).mentions("cache_control")), [false, true]);
}

#[test]
fn on_chat_completions_only_claude_is_asked_to_cache() {
    for (model, asked) in [("anthropic/claude-sonnet-4.6", true), ("local-model", false)] {
        let ask = Ask::new("openai", [Reply::text("hi")]).with_tools("count");
        let ask = ask.step("model", json!(model));
        ask.answer();
        assert_eq!(ask.request(0).mentions("cache_control"), asked, "{model}");
    }
}
