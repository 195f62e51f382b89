//! The leaves, an op's product and what follows it, for the rows of one tile. [`Kernel`] describes each.

use itertools::izip;
use pulp::Simd;

use super::activation::{activate, add_to_delta, exp_plus};
use super::matrix::Rows;
use super::prefetch::{Access, PrefetchQueue, prefetch};
use super::product::{Buffers, add_dot_products, multiply, remainder};
use super::simd::{Mask, Register, add_scaled};
use super::workspace::Planes;
use crate::model::dropout::{Dropout, Site};
use crate::model::{Hyperparameters, Job};
use crate::plan::{Kernel, Op, Operand, Pair, Part, Plane, Program};

/// Losses are multiples of this, so that their sum is exact in any order.
const LOSS_UNIT: f64 = 1.0 / (1 << 24) as f64;

/// How many leaves ahead the rows to write are asked for.
const LOOKAHEAD: usize = 4;

/// One member's pass over one part.
#[derive(Clone, Copy)]
pub struct PartPass<'a> {
    pub job: &'a Job,
    pub program: &'a Program,
    pub part: &'a Part,
    pub parameters: &'a [f32],
    /// The job's fixed vectors, padded.
    pub fixed: &'a [f32],
    pub training: Option<Training<'a>>,
}

#[derive(Clone, Copy)]
pub struct Training<'a> {
    pub hyperparameters: &'a Hyperparameters,
    pub step: u32,
    /// 1 over the batch's targets.
    pub loss_scale: f32,
    /// How many share the member's step. Several need their weights prefetched.
    pub threads: usize,
}

pub struct TileKernels<'a, S: Simd> {
    pub simd: S,
    pub pass: PartPass<'a>,
    pub entries: &'a [Pair],
    pub planes: &'a Planes,
    pub state: &'a mut [S::f32s],
    /// The first register of an up vector that has learned units.
    pub learned: usize,
}

impl<S: Simd> TileKernels<'_, S> {
    #[inline(always)]
    pub fn leaves(&mut self) {
        let simd = self.simd;
        let PartPass { job, program: Program { layout, .. }, .. } = self.pass;
        let fixed = S::as_simd_f32s(self.pass.fixed).0;
        let fixed_stride = layout.pad(job.shape.fixed) / S::F32_LANES;
        let learned =
            S::as_simd_f32s(&self.pass.parameters[layout.learned_start(job.trains())..]).0;
        let first = self.learned;
        let dropout = self.dropout(Site::Leaf);
        let learned_stride = layout.learned_columns().len() / S::F32_LANES;
        let fixed_row = |row: u32| &fixed[row as usize * fixed_stride..][..fixed_stride];
        let learned_row = |row: u32| &learned[row as usize * learned_stride..][..learned_stride];
        // Word rows are rarely in the cache, and in this way many wait for memory at once.
        for &[_, word] in self.entries {
            for term in job.fixed_bags.of(word) {
                prefetch(fixed_row(term.row), Access::Read);
            }
            for term in job.learned_bags.of(word) {
                prefetch(learned_row(term.row), Access::Read);
            }
        }
        let mut ahead = self.entries.iter().skip(LOOKAHEAD);
        for &[slot, word] in self.entries {
            if let Some(&[later, _]) = ahead.next() {
                self.prefetch([Plane::Up], later as usize);
            }
            let slot = slot as usize;
            let mask = self.mask(dropout, slot, 0);
            let kept = self.word_mask(slot);
            let y = &mut self.state[self.planes.row::<S>(Plane::Up, slot)];
            y.fill(simd.splat_f32s(0.0));
            for term in job.fixed_bags.of(word) {
                add_scaled(simd, y, term.weight, fixed_row(term.row));
            }
            for term in job.learned_bags.of(word) {
                add_scaled(simd, &mut y[first..], kept * term.weight, learned_row(term.row));
            }
            mask.apply(simd, y);
            self.clear_delta(Plane::UpDelta, slot, first);
        }
    }

    /// Has the rows that the op will write fetched while its product runs.
    #[inline(always)]
    pub fn queue_outputs(&self, op: &Op, queue: &mut PrefetchQueue) {
        if self.pass.training.is_none() {
            return;
        }
        let floats: &[f32] = bytemuck::cast_slice(self.state);
        let [value, delta] = op.vector();
        let planes = match op.kernel {
            Kernel::Classify => &[][..],
            Kernel::Store => &[value],
            // Only leaves skip columns, and their gradient does not depend on their value.
            Kernel::Backward if op.first_column > 0 => &[delta],
            _ => &[value, delta],
        };
        for &plane in planes {
            let starts = self.planes.starts(Operand { plane, ..op.to }, self.entries);
            for start in starts.rev() {
                queue.push_front(&floats[start + op.first_column..][..op.columns], Access::Write);
            }
        }
    }

    /// Multiplies by the op's matrix. With `accumulate`, the sums go on from what is in `out`.
    #[inline(always)]
    pub fn multiply(
        &self,
        op: &Op,
        entries: &[Pair],
        out: &mut [f32],
        accumulate: bool,
        buffers: &mut Buffers,
    ) {
        let PartPass { job, program: Program { layout, .. }, parameters, .. } = self.pass;
        let [from_stride, to_stride] =
            [op.from.plane, op.to.plane].map(|plane| layout.stride(plane));
        // A backward op's matrix is itself a transpose. Prediction keeps none, and pads instead.
        let transposed = match op.kernel {
            Kernel::Backward => Some(op.matrix - layout.size),
            _ => layout.transposed(op.matrix, job.trains()),
        };
        let units = layout.units(op.to.plane);
        let rest = transposed.map_or(0, |_| remainder::<S>(units));
        let whole = units - rest - op.first_column;

        let mut starts = std::mem::take(&mut buffers.starts);
        starts.clear();
        starts.extend(self.planes.starts(op.from, entries));
        let floats = bytemuck::cast_slice(self.state);
        let rows = Rows { floats, starts: &starts, width: op.depth };
        let matrix = &parameters[op.matrix + op.first_column..];
        multiply(self.simd, rows, matrix, [whole, to_stride, op.columns], out, accumulate, buffers);
        if let Some(transposed) = transposed.filter(|_| rest > 0) {
            // Each sibling has a block of its own.
            for first in (0..op.depth).step_by(from_stride) {
                let rows = Rows { floats: &floats[first..], width: from_stride, ..rows };
                let last =
                    &parameters[transposed + first * to_stride + (units - rest) * from_stride..];
                add_dot_products(self.simd, rows, last, [rest, op.columns], &mut out[whole..]);
            }
        }
        buffers.starts = starts;
    }

    #[inline(always)]
    pub fn forward(&mut self, op: &Op, products: &[S::f32s]) {
        let simd = self.simd;
        let activation = self.pass.job.shape.activation;
        let registers = op.columns / S::F32_LANES;
        let dropout = self.dropout(inner_site(op.vector()[0]));
        let bias = S::as_simd_f32s(
            op.bias.map_or(&[], |bias| &self.pass.parameters[bias..][..op.columns]),
        )
        .0;
        let adds = op.kernel == Kernel::AddActivate;
        let units = self.pass.program.layout.units(op.to.plane);
        for (&entry, products) in self.entries.iter().zip(products.chunks_exact(registers)) {
            let slot = op.to.slot(entry);
            let mask = self.mask(dropout, slot, 0);
            let y = &mut self.state[self.planes.row::<S>(op.to.plane, slot)];
            if op.kernel == Kernel::Store {
                y.copy_from_slice(products);
                continue;
            }
            for (y, &product, &bias) in izip!(&mut *y, products, bias) {
                *y = simd.add_f32s(if adds { simd.add_f32s(product, *y) } else { product }, bias);
            }
            activate(simd, activation, y);
            mask.apply(simd, y);
            for (register, y) in y.iter_mut().enumerate().skip(units / S::F32_LANES) {
                *y = Register(simd, *y).first(units, register).1;
            }
            self.clear_delta(op.vector()[1], slot, 0);
        }
    }

    #[inline(always)]
    pub fn backward(&mut self, op: &Op, products: &mut [S::f32s]) {
        let rows = products.chunks_exact_mut(op.columns / S::F32_LANES);
        for (&entry, products) in self.entries.iter().zip(rows) {
            self.pass_back(
                op.vector(),
                op.to.slot(entry),
                products,
                op.first_column / S::F32_LANES,
            );
        }
    }

    /// Adds to a node's delta the gradient by its vector, which starts at register `start`.
    #[inline(always)]
    pub fn pass_back(
        &mut self,
        [value, delta]: [Plane; 2],
        slot: usize,
        gradient: &mut [S::f32s],
        start: usize,
    ) {
        let simd = self.simd;
        let PartPass { job, part, .. } = self.pass;
        let is_leaf = value == Plane::Up && part.keys[slot][1] == 1;
        // Only the learned columns of a leaf need a gradient.
        let first = if is_leaf { self.learned } else { 0 };
        let gradient = &mut gradient[first - start..];
        let dropout = self.dropout(if is_leaf { Site::Leaf } else { inner_site(value) });
        self.mask(dropout, slot, first).apply(simd, gradient);
        let kept = if is_leaf { self.word_mask(slot) } else { dropout.map_or(1.0, |it| it.keep) };
        let (x, y) = self.rows(value, delta, slot);
        let activation = (!is_leaf).then_some(job.shape.activation);
        add_to_delta(simd, activation, kept, [&x[first..], gradient], &mut y[first..]);
    }

    /// Turns a node's scores into probabilities, or in training into their gradient and a loss.
    #[inline(always)]
    pub fn softmax(&mut self, slot: usize, class: u32, row: &[S::f32s]) -> f64 {
        let simd = self.simd;
        let training = self.pass.training;
        let classes = self.pass.job.shape.classes;
        let y = &mut self.state[self.planes.row::<S>(Plane::Scores, slot)];
        let scores = &bytemuck::cast_slice::<_, f32>(row)[..classes];
        let top =
            scores.iter().fold(scores[0], |top, &score| if score > top { score } else { top });
        let right = training.map_or(0.0, |_| scores[class as usize] - top);
        let mut total = 0.0;
        for (register, (y, &x)) in y.iter_mut().zip(row).enumerate() {
            *y = exp_plus(Register(simd, x) - top, 0.0).first(classes, register).1;
            total += simd.reduce_sum_f32s(*y);
        }
        let scale = training.map_or(1.0, |training| training.loss_scale);
        for y in y.iter_mut() {
            *y = (Register(simd, *y) / total * scale).1;
        }
        if training.is_none() {
            return 0.0;
        }
        bytemuck::cast_slice_mut::<_, f32>(y)[class as usize] -= scale;
        (f64::from(total.ln() - right) / LOSS_UNIT).round() * LOSS_UNIT
    }

    /// Copies each target's probabilities, and its vectors if the output is `width` enough for them.
    #[inline(always)]
    pub fn export(&self, width: usize, output: &mut [f32]) {
        let PartPass { program, part, .. } = self.pass;
        for &[slot, row] in self.entries {
            let mut rest = &mut output[(row as usize - part.targets.start) * width..][..width];
            for plane in [Plane::Scores, Plane::Up, Plane::Down] {
                let Some(y) = rest.split_off_mut(..program.layout.units(plane)) else { break };
                let x = &self.state[self.planes.row::<S>(plane, slot as usize)];
                y.copy_from_slice(&bytemuck::cast_slice(x)[..y.len()]);
            }
        }
    }

    /// Copies the learned columns of each leaf's delta, with zeros for the fixed units among them.
    #[inline(always)]
    pub fn export_leaf_deltas(&self, output: &mut [f32]) {
        let layout = &self.pass.program.layout;
        let columns = layout.learned_columns();
        for (&[slot, _], y) in self.entries.iter().zip(output.chunks_mut(columns.len().max(1))) {
            let x = &self.state[self.planes.row::<S>(Plane::UpDelta, slot as usize)];
            y.copy_from_slice(bytemuck::cast_slice(&x[self.learned..]));
            y[..layout.shape.fixed - columns.start].fill(0.0);
        }
    }

    /// A row to read, and a row of a later plane to write.
    #[inline(always)]
    pub fn rows(&mut self, from: Plane, to: Plane, slot: usize) -> (&[S::f32s], &mut [S::f32s]) {
        let from = self.planes.row::<S>(from, slot);
        let to = self.planes.row::<S>(to, slot);
        let (low, high) = self.state.split_at_mut(to.start);
        (&low[from], &mut high[..to.len()])
    }

    /// Asks for a node's rows ahead of writing them. In training, other threads may have read them.
    #[inline(always)]
    pub fn prefetch<const N: usize>(&self, planes: [Plane; N], slot: usize) {
        if self.pass.training.is_some() {
            for plane in planes {
                prefetch(&self.state[self.planes.row::<S>(plane, slot)], Access::Write);
            }
        }
    }

    #[inline(always)]
    fn clear_delta(&mut self, delta: Plane, slot: usize, first: usize) {
        if self.pass.training.is_some() {
            self.state[self.planes.row::<S>(delta, slot)][first..].fill(self.simd.splat_f32s(0.0));
        }
    }

    /// `None` where nothing is dropped.
    #[inline(always)]
    pub fn dropout(&self, site: Site) -> Option<Dropout> {
        Some(self.pass.training?.hyperparameters.dropout(site))
            .filter(|dropout| dropout.threshold > 0)
    }

    #[inline(always)]
    pub fn mask(&self, dropout: Option<Dropout>, slot: usize, first: usize) -> Mask<S> {
        Mask::new(self.simd, dropout, self.step(), self.pass.part.keys[slot][0], first)
    }

    #[inline(always)]
    fn word_mask(&self, slot: usize) -> f32 {
        self.dropout(Site::Word)
            .map_or(1.0, |dropout| dropout.mask(self.step(), self.pass.part.keys[slot][0])(0))
    }

    #[inline(always)]
    fn step(&self) -> u32 {
        self.pass.training.map_or(0, |training| training.step)
    }
}

#[inline(always)]
fn inner_site(value: Plane) -> Site {
    if value == Plane::Up { Site::InnerUp } else { Site::InnerDown }
}
