//! The backend that the others are checked against, in `f32` or `f64`. It shares no arithmetic
//! with them. [`network`] holds the equations; this file, the batches and AdaGrad.

mod network;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use ndarray::{Array2, ArrayViewMut, Dimension, NdFloat, Zip};

use super::Engine;
use crate::Result;
use crate::model::{ADAGRAD_EPSILON, Batch, Job, Output, Tensor, Weights};
use network::{Network, real};

pub struct Reference<F> {
    job: Arc<Job>,
    fixed: Array2<F>,
    members: Vec<Weights<F>>,
    /// Each member's accumulators.
    accumulators: Vec<Weights<F>>,
    losses: Vec<f64>,
    step: u32,
}

impl<F: NdFloat> Reference<F> {
    pub fn new(job: &Arc<Job>) -> Self {
        Self {
            job: job.clone(),
            fixed: job.fixed.mapv(real),
            members: job.members.iter().map(Weights::cast).collect(),
            accumulators: (0..job.hyperparameters.len())
                .map(|member| job.initial_accumulators(member).cast())
                .collect(),
            losses: vec![0.0; job.members.len()],
            step: 0,
        }
    }

    fn network(&self, member: usize, index: usize, training: bool) -> Network<'_, F> {
        let training = training.then(|| (&self.job.hyperparameters[member], self.step));
        Network {
            job: &self.job,
            fixed: &self.fixed,
            weights: &self.members[member],
            index,
            training,
        }
    }

    /// Adds to `gradient` that of the batch's mean cross-entropy, and returns the summed one.
    fn differentiate(&self, member: usize, batch: Batch, gradient: &mut Weights<F>) -> f64 {
        let scale = F::one() / real(self.job.targets(batch) as f32);
        let mut loss = F::zero();
        for &index in batch {
            let network = self.network(member, index, true);
            loss += network.backward(&network.forward(), scale, gradient);
        }
        loss.to_f64().unwrap_or(f64::NAN)
    }

    /// Updates the layers and the word rows of `batch`, and leaves `gradient` zero.
    fn update(&mut self, member: usize, batch: Batch, gradient: &mut Weights<F>) {
        let job = &self.job;
        let hyperparameters = &self.job.hyperparameters[member];
        let w = &mut self.members[member];
        let s = &mut self.accumulators[member];
        for tensor in Tensor::layers(job.shape.arch) {
            let g = gradient.tensor_mut(tensor);
            adagrad(
                w.tensor_mut(tensor),
                s.tensor_mut(tensor),
                g,
                hyperparameters.rate,
                hyperparameters.l2(tensor),
            );
        }
        let words = batch.iter().flat_map(|&index| &job.sentences[index].words);
        let terms = words.flat_map(|&word| job.learned_bags.of(word));
        for row in terms.map(|term| term.row as usize).collect::<BTreeSet<_>>() {
            let g = gradient.learned.row_mut(row);
            adagrad(
                w.learned.row_mut(row),
                s.learned.row_mut(row),
                g,
                hyperparameters.rate,
                hyperparameters.word_l2,
            );
        }
    }

    fn zeros(&self) -> Weights<F> {
        Weights::zeros(&self.job.shape, self.job.learned_rows())
    }
}

fn adagrad<F: NdFloat, D: Dimension>(
    weights: ArrayViewMut<F, D>,
    accumulators: ArrayViewMut<F, D>,
    gradient: ArrayViewMut<F, D>,
    rate: f32,
    l2: f32,
) {
    Zip::from(weights).and(accumulators).and(gradient).for_each(|w, s, g| {
        let g = std::mem::replace(g, F::zero()) + real::<F>(l2) * *w;
        *s += g * g;
        *w -= real::<F>(rate) * g / (s.sqrt() + real(ADAGRAD_EPSILON));
    });
}

impl<F: NdFloat> Engine for Reference<F> {
    fn load(&mut self, job: &Arc<Job>) -> Result<()> {
        *self = Self::new(job);
        Ok(())
    }

    fn train(&mut self, batches: &[Batch]) -> Result<()> {
        let mut gradient = self.zeros();
        for batch in batches {
            if self.job.targets(batch) > 0 {
                for member in 0..self.members.len() {
                    self.losses[member] += self.differentiate(member, batch, &mut gradient);
                    self.update(member, batch, &mut gradient);
                }
            }
            self.step += 1;
        }
        Ok(())
    }

    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>> {
        let members = 0..self.members.len();
        let gradient = |member| {
            let mut gradient = self.zeros();
            self.losses[member] += self.differentiate(member, batch, &mut gradient);
            gradient.cast()
        };
        Ok(members.map(gradient).collect())
    }

    fn infer(&mut self, batches: &[Batch], output: Output) -> Result<Vec<Array2<f32>>> {
        let sentences = batches.concat();
        let width = output.width(&self.job.shape);
        let infer = |member| {
            let mut table = Array2::zeros((self.job.targets(&sentences), width));
            let mut rows = table.rows_mut().into_iter();
            for &index in &sentences {
                let network = self.network(member, index, false);
                let vectors = network.forward();
                for (&(node, _), row) in self.job.sentences[index].targets.iter().zip(&mut rows) {
                    let probabilities = network.classify(&vectors, node).mapv(F::exp);
                    let vectors = vectors.up[node].value.iter().chain(&vectors.down[node].value);
                    for (cell, value) in row.into_iter().zip(probabilities.iter().chain(vectors)) {
                        *cell = value.to_f32().unwrap_or(f32::NAN);
                    }
                }
            }
            table
        };
        Ok((0..self.members.len()).map(infer).collect())
    }

    fn losses(&mut self) -> Result<Vec<f64>> {
        Ok(self.losses.clone())
    }

    fn reset_losses(&mut self) {
        self.losses.fill(0.0);
    }

    fn weights(&mut self) -> Result<Vec<Weights>> {
        Ok(self.members.iter().map(Weights::cast).collect())
    }

    fn accumulators(&mut self) -> Result<Vec<Weights>> {
        Ok(self.accumulators.iter().map(Weights::cast).collect())
    }

    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize) {
        (self.members, self.accumulators) =
            members.iter().map(|[w, s]| (w.cast(), s.cast())).unzip();
        self.step = steps as u32;
    }
}
