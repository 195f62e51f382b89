//! Under `cfg(fuzzing)` the checksum is not checked, or no changed file would get past it.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = gbrnn::Model::from_bytes(bytes) else { return };
    if let Ok(prediction) = model.predict("a [[fine]] unheard-of film") {
        assert!(prediction.spans[0].probabilities.iter().all(|p| p.is_finite()));
    }
});
