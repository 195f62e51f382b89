//! Lets the compiler use the processor's widest vector instructions.

/// Runs a closure that is marked `#[inline(always)]`, as all that it calls must be.
#[inline(always)]
pub fn vectorized(work: impl FnMut()) {
    // pulp takes closures too, but calls them through a function that is not inlined.
    struct Work<F>(F);
    impl<F: FnMut()> pulp::WithSimd for Work<F> {
        type Output = ();

        #[inline(always)]
        fn with_simd<S: pulp::Simd>(mut self, _: S) {
            self.0()
        }
    }
    pulp::Arch::new().dispatch(Work(work))
}
