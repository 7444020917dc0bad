//! The template engine, with its filters and methods.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    let data = serde_json::json!({
        "s": "Héllo, wörld", "t": " a,b\nc ", "e": "", "n": 7, "f": 2.5, "b": true, "l": [3, 1, 2],
        "w": ["b", "A"], "d": {"a": "z", "n": null}, "rows": [{"id": 2, "tags": ["p"]}, {"id": 1}],
    });
    conductor::internals::render(text, &data);
});
