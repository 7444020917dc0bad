//! The YAML loader, lowering and every pass.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    conductor::internals::check(text);
});
