//! The plan reader, and the passes on whatever it lets through.

#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    conductor::internals::plan(text);
});
