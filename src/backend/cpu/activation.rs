//! The activations and their derivatives.

use std::f32::consts::{LN_2, LOG2_E};

use itertools::izip;
use pulp::Simd;

use super::simd::Register;
use crate::model::{Activation, RELU_CEILING};

/// Deltas below this are dropped before they become subnormal, which some processors are slow at.
const NEGLIGIBLE: f32 = 1e-30;

/// Compiles `body` once for each activation, so that its loops do not branch.
macro_rules! specialize {
    ($activation:ident, $body:expr) => {
        specialize!($activation, $body, [Sigmoid, Tanh, Relu])
    };
    ($activation:ident, $body:expr, [$($name:ident),*]) => {
        match $activation {
            $(Activation::$name => {
                let $activation = Activation::$name;
                $body
            })*
        }
    };
}

#[inline(always)]
pub fn activate<S: Simd>(simd: S, activation: Activation, row: &mut [S::f32s]) {
    specialize!(activation, {
        for y in row {
            *y = value(activation, Register(simd, *y)).1;
        }
    })
}

/// Adds to `delta` the `gradient` by a vector `y`, times the derivative of the activation that gave
/// `y * kept`. A leaf has no activation, and `kept` itself is the factor.
#[inline(always)]
pub fn add_to_delta<S: Simd>(
    simd: S,
    activation: Option<Activation>,
    kept: f32,
    [y, gradient]: [&[S::f32s]; 2],
    delta: &mut [S::f32s],
) {
    let terms = izip!(delta, y, gradient);
    let Some(activation) = activation else {
        for (delta, _, &gradient) in terms {
            add_term(delta, Register(simd, gradient) * kept);
        }
        return;
    };
    specialize!(activation, {
        for (delta, &y, &gradient) in terms {
            let derivative = derivative(activation, Register(simd, y) * kept);
            add_term(delta, Register(simd, gradient) * derivative);
        }
    })
}

#[inline(always)]
fn add_term<S: Simd>(delta: &mut S::f32s, term: Register<S>) {
    *delta = (Register(term.0, *delta) + term.abs().below(NEGLIGIBLE, 0.0, term)).1;
}

#[inline(always)]
fn value<S: Simd>(activation: Activation, x: Register<S>) -> Register<S> {
    match activation {
        Activation::Sigmoid => x.all(1.0) / exp_plus(x * -1.0, 1.0),
        Activation::Tanh => {
            let power = exp_plus(x + x, -1.0);
            power / (power + 2.0)
        }
        Activation::Relu => (x * -1.0).below(-RELU_CEILING, RELU_CEILING, x.below(0.0, 0.0, x)),
    }
}

/// The derivative of the activation where it gave `y`.
#[inline(always)]
fn derivative<S: Simd>(activation: Activation, y: Register<S>) -> Register<S> {
    match activation {
        Activation::Sigmoid => y * (y.all(1.0) - y),
        Activation::Tanh => y.all(1.0) - y * y,
        Activation::Relu => (y * -1.0).below(0.0, 1.0, y.all(0.0)),
    }
}

/// `exp(x) + addend`, as `2^k p + (2^k + addend)` with `p` from a series, so that adding -1 keeps
/// the digits of a small `x`. `x` is bounded to keep the result finite.
#[inline(always)]
pub fn exp_plus<S: Simd>(x: Register<S>, addend: f32) -> Register<S> {
    /// Adding this rounds to a whole number, and leaves that plus a float's bias in the low bits.
    const ROUND: f32 = 12_582_912.0 + 127.0;
    let simd = x.0;
    let x = x.below(-60.0, -60.0, (x * -1.0).below(-60.0, 60.0, x));
    let shifted = x.mul_add(x.all(LOG2_E), x.all(ROUND));
    let r = (shifted - ROUND).mul_add(x.all(-LN_2), x);
    let mut series = x.all(1.0 / 720.0);
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0] {
        series = series.mul_add(r, x.all(coefficient));
    }
    let exponent =
        simd.wrapping_dyn_shl_u32s(simd.transmute_u32s_f32s(shifted.1), simd.splat_u32s(23));
    let power = Register(simd, simd.transmute_f32s_u32s(exponent));
    (power * r).mul_add(series, power + addend)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_match_the_standard_library_and_keep_nan() {
        use Activation::*;
        let at = |activation, x| value(activation, Register(pulp::Scalar::new(), x)).1;
        let small = (1..30).map(|power| 0.5f32.powi(power));
        for x in (-4000..4000).map(|i| i as f32 * 0.0137).chain(small) {
            let wide = f64::from(x);
            for (activation, exact) in [(Sigmoid, 1.0 / (1.0 + (-wide).exp())), (Tanh, wide.tanh())]
            {
                assert!(
                    (f64::from(at(activation, x)) - exact).abs() <= 4e-6 * exact.abs(),
                    "at {x}"
                );
            }
        }
        assert_eq!([at(Tanh, -1e30), at(Sigmoid, f32::INFINITY)], [-1.0, 1.0]);
        assert!([Sigmoid, Tanh, Relu].iter().all(|&activation| at(activation, f32::NAN).is_nan()));
    }
}
