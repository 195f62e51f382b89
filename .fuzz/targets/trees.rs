#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| gbrnn_fuzz::reads_soundly(text, gbrnn::Format::Trees));
