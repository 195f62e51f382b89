//! A SIMD register of floats with the usual operators, and dropout masks in that form.

use std::ops::{Add, Div, Mul, Sub};

use pulp::Simd;

use crate::model::dropout::{Dropout, MIX_FACTORS, UNIT_STRIDE};

/// The floats in the widest register.
pub const MOST_LANES: usize = 16;

/// The widest that the processor has.
#[inline(always)]
pub fn instruction_set() -> pulp::Arch {
    #[cfg(test)]
    if let Some(forced) = super::tests::INSTRUCTION_SET.get() {
        return forced;
    }
    pulp::Arch::new()
}

/// Compiles `work` for the instruction set. It must be marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorize(simd: impl Simd, work: impl FnOnce()) {
    simd.vectorize(work);
}

#[derive(Clone, Copy)]
pub struct Register<S: Simd>(pub S, pub S::f32s);

macro_rules! operators {
    ($($trait:ident $method:ident $instruction:ident),*) => {$(
        impl<S: Simd> $trait for Register<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$instruction(self.1, other.1))
            }
        }

        impl<S: Simd> $trait<f32> for Register<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(self.all(other))
            }
        }
    )*};
}

operators!(Add add add_f32s, Sub sub sub_f32s, Mul mul mul_f32s, Div div div_f32s);

impl<S: Simd> Register<S> {
    #[inline(always)]
    pub fn all(self, value: f32) -> Self {
        Self(self.0, self.0.splat_f32s(value))
    }

    /// `self * factor + addend`
    #[inline(always)]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, self.0.mul_add_e_f32s(self.1, factor.1, addend.1))
    }

    /// pulp's own is not always inlined, and is then many times slower.
    #[inline(always)]
    pub fn abs(self) -> Self {
        let bits =
            self.0.and_u32s(self.0.transmute_u32s_f32s(self.1), self.0.splat_u32s(u32::MAX >> 1));
        Self(self.0, self.0.transmute_f32s_u32s(bits))
    }

    /// As register `register` of a row, zeroes all but the row's first `units` floats.
    #[inline(always)]
    pub fn first(self, units: usize, register: usize) -> Self {
        let left = self.0.splat_u32s(units.saturating_sub(register * S::F32_LANES) as u32);
        let kept = self.0.less_than_u32s(lane_numbers::<S>(), left);
        Self(self.0, self.0.select_f32s(kept, self.1, self.all(0.0).1))
    }

    /// `value` where `self < bound`, and `otherwise` elsewhere, NaN included.
    #[inline(always)]
    pub fn below(self, bound: f32, value: f32, otherwise: Self) -> Self {
        let less = self.0.less_than_f32s(self.1, self.all(bound).1);
        Self(self.0, self.0.select_f32s(less, self.all(value).1, otherwise.1))
    }
}

/// `y += scale * x`, over the shorter of the two.
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, y: &mut [S::f32s], scale: f32, x: &[S::f32s]) {
    for (y, &x) in y.iter_mut().zip(x) {
        *y = simd.mul_add_e_f32s(simd.splat_f32s(scale), x, *y);
    }
}

/// The number of each lane.
#[inline(always)]
fn lane_numbers<S: Simd>() -> S::u32s {
    const NUMBERS: [u32; MOST_LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&NUMBERS[..S::F32_LANES]))
}

/// [`Dropout::mask`], a register at a time.
pub struct Mask<S: Simd> {
    dropout: Option<Dropout>,
    /// What is hashed for the next units.
    counters: S::u32s,
}

impl<S: Simd> Mask<S> {
    /// `None` drops nothing. The mask starts at register `first` of the node's vector.
    #[inline(always)]
    pub fn new(simd: S, dropout: Option<Dropout>, step: u32, node_key: u32, first: usize) -> Self {
        let Some(active) = dropout else { return Self { dropout, counters: simd.splat_u32s(0) } };
        let units =
            simd.add_u32s(lane_numbers::<S>(), simd.splat_u32s((first * S::F32_LANES) as u32));
        let offsets = simd.mul_u32s(units, simd.splat_u32s(UNIT_STRIDE));
        Self {
            dropout,
            counters: simd.add_u32s(offsets, simd.splat_u32s(active.base(step, node_key))),
        }
    }

    #[inline(always)]
    pub fn apply(mut self, simd: S, row: &mut [S::f32s]) {
        if self.dropout.is_some() {
            for y in row {
                *y = simd.mul_f32s(*y, self.next(simd));
            }
        }
    }

    /// What the next units are multiplied by.
    #[inline(always)]
    pub fn next(&mut self, simd: S) -> S::f32s {
        let Some(dropout) = self.dropout else { return simd.splat_f32s(1.0) };
        let mut draws = self.counters;
        self.counters =
            simd.add_u32s(draws, simd.splat_u32s(UNIT_STRIDE.wrapping_mul(S::F32_LANES as u32)));
        for (shift, factor) in [(16, MIX_FACTORS[0]), (15, MIX_FACTORS[1]), (16, 1)] {
            let shifted = simd.wrapping_dyn_shr_u32s(draws, simd.splat_u32s(shift));
            draws = simd.mul_u32s(simd.xor_u32s(draws, shifted), simd.splat_u32s(factor));
        }
        let dropped = simd.less_than_u32s(draws, simd.splat_u32s(dropout.threshold));
        simd.select_f32s(dropped, simd.splat_f32s(0.0), simd.splat_f32s(dropout.scale))
    }
}
