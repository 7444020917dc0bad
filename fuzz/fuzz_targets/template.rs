//! The template parser, and the checker on what it gives.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let quoted = serde_json::Value::from(text).to_string();
    let host = include_str!("host.yaml").replace("CONDITION", "ok");
    conductor::internals::check(&host.replace("TEMPLATE", &quoted));
});
