//! The activations and their slopes, without branches or calls, so that loops over them vectorize.

use std::f32::consts::LOG2_E;

/// An activation.
pub trait Curve {
    fn activate(x: f32) -> f32;
    /// The derivative where the activation gave `y`.
    fn slope(y: f32) -> f32;
}

pub struct Sigmoid;
pub struct Tanh;
pub struct Relu;

impl Curve for Sigmoid {
    #[inline(always)]
    fn activate(x: f32) -> f32 {
        1.0 / (2.0 + exp_minus_one(-x))
    }

    #[inline(always)]
    fn slope(y: f32) -> f32 {
        y * (1.0 - y)
    }
}

impl Curve for Tanh {
    #[inline(always)]
    fn activate(x: f32) -> f32 {
        let power = exp_minus_one(2.0 * x);
        power / (power + 2.0)
    }

    #[inline(always)]
    fn slope(y: f32) -> f32 {
        1.0 - y * y
    }
}

impl Curve for Relu {
    #[inline(always)]
    fn activate(x: f32) -> f32 {
        if x < 0.0 { 0.0 } else { x }
    }

    #[inline(always)]
    fn slope(y: f32) -> f32 {
        if y > 0.0 { 1.0 } else { 0.0 }
    }
}

/// `exp(x) - 1`, as `2^k (1 + p) - 1` with `p` from a series; `x` is bounded to keep it finite.
#[inline(always)]
fn exp_minus_one(x: f32) -> f32 {
    /// Adding this rounds to a whole number, which is then in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = x.clamp(-60.0, 60.0);
    let shifted = x * LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let tail = 1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r * (1.0 / 720.0)));
    let p = r + r * r * (0.5 + r * tail);
    let power = f32::from_bits((shifted.to_bits() << 23).wrapping_add(1f32.to_bits()));
    power * p + (power - 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn curves_match_the_standard_library_and_keep_nan() {
        let small = (1..30).map(|power| 0.5f32.powi(power));
        for x in (-4000..4000).map(|i| i as f32 * 0.0137).chain(small) {
            let exact = [1.0 / (1.0 + (-f64::from(x)).exp()), f64::from(x).tanh()];
            for (ours, exact) in [Sigmoid::activate(x), Tanh::activate(x)].into_iter().zip(exact) {
                assert!((f64::from(ours) - exact).abs() <= 4e-6 * exact.abs(), "at {x}: {ours}");
            }
        }
        assert_eq!([Tanh::activate(1e30), Sigmoid::activate(f32::INFINITY)], [1.0, 1.0]);
        for activate in [Sigmoid::activate, Tanh::activate, Relu::activate] {
            assert!(activate(f32::NAN).is_nan());
        }
    }
}
