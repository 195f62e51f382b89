#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| gbrnn_fuzz::parses_soundly(&gbrnn::Example::new(text)));
