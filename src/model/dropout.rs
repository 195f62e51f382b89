//! Dropout masks as a pure function, so that every backend draws the same ones.
//! `shaders/dropout.wgsl` and `backend/cpu/simd.rs` draw them several units at a time.

use crate::data::NodeId;

/// A kind of dropout and the direction of the vector that it hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Site {
    /// A leaf's whole learned part; only unit 0 is drawn.
    Word,
    Leaf,
    InnerUp,
    InnerDown,
    /// The up vector as the classifier sees it.
    ClassifierUp,
    ClassifierDown,
}

/// The golden ratio in 32 bits, which spreads consecutive units over the hash's domain.
pub const UNIT_STRIDE: u32 = 0x9e37_79b9;
pub const MIX_FACTORS: [u32; 2] = [0x7feb_352d, 0x846c_a68b];

/// Wellons's `lowbias32` integer hash.
#[inline(always)]
fn mix(mut x: u32) -> u32 {
    x = (x ^ (x >> 16)).wrapping_mul(MIX_FACTORS[0]);
    x = (x ^ (x >> 15)).wrapping_mul(MIX_FACTORS[1]);
    x ^ (x >> 16)
}

/// Stands for a node in every mask. `sentence` is its sentence's index in the data.
pub fn node_key(sentence: usize, node: NodeId) -> u32 {
    mix(mix(sentence as u32).wrapping_add(node as u32))
}

/// One member's dropout at one site.
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Dropout {
    /// Stands for the seed, the member and the site.
    pub stream: u32,
    /// A unit is dropped if its draw is below this.
    pub threshold: u32,
    /// The share of units kept.
    pub keep: f32,
    /// What a kept unit is multiplied by.
    pub scale: f32,
}

impl Dropout {
    pub fn new(seed: u64, member: usize, site: Site, probability: f64) -> Self {
        let parts = [seed as u32, (seed >> 32) as u32, member as u32, site as u32];
        Self {
            stream: parts.into_iter().fold(UNIT_STRIDE, |hash, part| mix(hash.wrapping_add(part))),
            threshold: (probability * 2f64.powi(32)) as u32,
            keep: (1.0 - probability) as f32,
            scale: (1.0 / (1.0 - probability)) as f32,
        }
    }

    /// What is hashed for unit 0.
    #[inline(always)]
    pub fn base(self, step: u32, node_key: u32) -> u32 {
        mix(mix(self.stream.wrapping_add(step)) ^ node_key)
    }

    /// What each unit of the node's vector is multiplied by in this step.
    #[inline(always)]
    pub fn mask(self, step: u32, node_key: u32) -> impl Fn(usize) -> f32 {
        let base = self.base(step, node_key);
        move |unit| {
            let draw = mix(base.wrapping_add((unit as u32).wrapping_mul(UNIT_STRIDE)));
            if draw >= self.threshold { self.scale } else { 0.0 }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn masks_have_mean_one_and_are_independent() {
        let draws = |seed, member, site, step, sentence| -> Vec<f32> {
            let dropout = Dropout::new(seed, member, site, 0.3);
            let node = |node| (0..130).map(dropout.mask(step, node_key(sentence, node)));
            (0..500).flat_map(node).collect()
        };
        let base = draws(1, 0, Site::Leaf, 0, 0);
        let others = [
            vec![1.0; base.len()],
            base[1..].to_vec(),
            base[130..].to_vec(),
            draws(2, 0, Site::Leaf, 0, 0),
            draws(1, 1, Site::Leaf, 0, 0),
            draws(1, 0, Site::ClassifierUp, 0, 0),
            draws(1, 0, Site::Leaf, 1, 0),
            draws(1, 0, Site::Leaf, 0, 1),
        ];
        for other in others {
            let product: f32 = base.iter().zip(&other).map(|(a, b)| a * b).sum();
            assert!((product / other.len() as f32 - 1.0).abs() < 0.02);
        }
    }
}
