//! The parser of conditions without braces, and the checker on what it gives.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let quoted = serde_json::Value::from(text).to_string();
    let host = include_str!("host.yaml").replace("TEMPLATE", "x");
    conductor::internals::check(&host.replace("CONDITION", &quoted));
});
