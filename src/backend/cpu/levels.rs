//! The forward pass, the loss and the backward pass of one part, tile by tile.
//! [`Kernel`] describes each kernel. All of it is inlined into one function, which pulp compiles
//! once for each instruction set.

use pulp::Simd;

use super::TILE_ROWS;
use super::activation::{activate, derivative, exp_plus};
use super::product::{Rows, multiply};
use super::simd::{Mask, Register, add_scaled, prefetch};
use super::workspace::{Planes, Workspace};
use crate::model::dropout::{Dropout, Site};
use crate::model::{Hyperparameters, Job};
use crate::plan::{Kernel, Mode, Op, Pair, Part, Plane, Program, range};

/// Deltas below this are dropped before they become subnormal, which some processors are slow at.
const NEGLIGIBLE: f32 = 1e-30;

/// One member's pass over one part.
#[derive(Clone, Copy)]
pub struct Levels<'a> {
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
}

impl Levels<'_> {
    /// Returns the summed cross-entropy. In prediction, `output` takes a row for each target.
    pub fn run(self, workspace: &mut Workspace, output: &mut [f32]) -> f64 {
        workspace.arrange(&self.program.layout, self.part.keys.len(), self.training.is_some());
        super::simd::instruction_set().dispatch(Task(self, workspace, output))
    }
}

struct Task<'a>(Levels<'a>, &'a mut Workspace, &'a mut [f32]);

impl pulp::WithSimd for Task<'_> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(
            levels,
            Workspace {
                state,
                planes,
                scratch: [inputs, products],
                starts: [starts, _],
                classifier,
                profile,
            },
            output,
        ) = self;
        let Levels { program, part, .. } = levels;
        let learned = program.layout.learned_columns().start / S::F32_LANES;
        let mut loss = 0.0;
        let state = S::as_mut_simd_f32s(state).0;
        let mut tile = TileKernels { simd, levels, entries: &[], planes, learned, state };

        let timer = profile.start();
        for entries in tiles(&part.entries[range(part.leaf_entries)]) {
            tile.entries = entries;
            tile.leaves();
        }
        profile.stop("leaves", timer);
        for run in &part.runs {
            let timer = profile.start();
            let op = &program.ops[run.op as usize];
            for entries in tiles(&part.entries[range(run.entries)]) {
                tile.entries = entries;
                if op.kernel != Kernel::Classify {
                    let rows = Rows {
                        floats: bytemuck::cast_slice(tile.state),
                        starts: planes.starts(op.from, entries, starts),
                        width: op.depth,
                    };
                    let matrix = &levels.parameters[op.matrix + op.first_column..];
                    let shape = [op.columns, program.layout.stride(op.to.plane)];
                    multiply(simd, rows, matrix, shape, products, inputs);
                }
                let products = S::as_mut_simd_f32s(products).0;
                match op.kernel {
                    Kernel::Activate | Kernel::AddActivate | Kernel::Store => {
                        tile.forward(op, products)
                    }
                    Kernel::Backward => tile.backward(op, products),
                    Kernel::Classify => loss += tile.classify(op, products, classifier),
                }
            }
            profile.stop(op.name, timer);
        }
        if let Mode::Infer(kind) = program.mode {
            let timer = profile.start();
            tile.entries = &part.entries[range(part.target_entries)];
            tile.export(kind.width(&levels.job.shape), output);
            profile.stop("export", timer);
        }
        loss
    }
}

/// Cuts entries evenly into as few tiles as will hold them.
#[inline(always)]
pub fn tiles(entries: &[Pair]) -> std::slice::Chunks<'_, Pair> {
    entries.chunks(entries.len().div_ceil(entries.len().div_ceil(TILE_ROWS).max(1)).max(1))
}

pub struct TileKernels<'a, S: Simd> {
    pub simd: S,
    pub levels: Levels<'a>,
    pub entries: &'a [Pair],
    pub planes: &'a Planes,
    pub state: &'a mut [S::f32s],
    /// The first register of an up vector that has learned units.
    learned: usize,
}

impl<S: Simd> TileKernels<'_, S> {
    #[inline(always)]
    fn leaves(&mut self) {
        let (simd, Levels { job, program: Program { layout, .. }, .. }) = (self.simd, self.levels);
        let (fixed, fixed_stride) =
            (S::as_simd_f32s(self.levels.fixed).0, layout.pad(job.shape.fixed) / S::F32_LANES);
        let learned =
            S::as_simd_f32s(&self.levels.parameters[layout.learned_start(job.trains())..]).0;
        let (first, dropout) = (self.learned, self.dropout(Site::Leaf));
        let learned_stride = layout.learned_columns().len() / S::F32_LANES;
        for &[_, word] in self.entries {
            job.fixed_bags.of(word).iter().for_each(|term| prefetch(fixed, term.row, fixed_stride));
            job.learned_bags
                .of(word)
                .iter()
                .for_each(|term| prefetch(learned, term.row, learned_stride));
        }
        for &[slot, word] in self.entries {
            let slot = slot as usize;
            let (mut mask, kept) = (self.mask(dropout, slot, 0), self.word_mask(slot));
            let y = &mut self.state[self.planes.row::<S>(Plane::Up, slot)];
            y.fill(simd.splat_f32s(0.0));
            for term in job.fixed_bags.of(word) {
                add_scaled(
                    simd,
                    y,
                    term.weight,
                    &fixed[term.row as usize * fixed_stride..][..fixed_stride],
                );
            }
            for term in job.learned_bags.of(word) {
                add_scaled(
                    simd,
                    &mut y[first..],
                    kept * term.weight,
                    &learned[term.row as usize * learned_stride..],
                );
            }
            if dropout.is_some() {
                for y in y {
                    *y = mask.apply(Register(simd, *y)).1;
                }
            }
            self.clear_delta(Plane::UpDelta, slot, first);
        }
    }

    #[inline(always)]
    fn forward(&mut self, op: &Op, products: &[S::f32s]) {
        let simd = self.simd;
        let activation = self.levels.job.shape.activation;
        let (registers, dropout) =
            (op.columns / S::F32_LANES, self.dropout(inner_site(op.vector()[0])));
        let bias = S::as_simd_f32s(
            op.bias.map_or(&[], |bias| &self.levels.parameters[bias..][..op.columns]),
        )
        .0;
        let adds = op.kernel == Kernel::AddActivate;
        let units = self.levels.program.layout.units(op.to.plane);
        for (&entry, products) in self.entries.iter().zip(products.chunks_exact(registers)) {
            let slot = op.to.slot(entry);
            let mut mask = self.mask(dropout, slot, 0);
            let y = &mut self.state[self.planes.row::<S>(op.to.plane, slot)];
            for (register, (y, &product)) in y.iter_mut().zip(products).enumerate() {
                let sum = if adds { simd.add_f32s(product, *y) } else { product };
                *y = if let Some(&bias) = bias.get(register) {
                    simd.add_f32s(sum, bias)
                } else {
                    sum
                };
            }
            if op.kernel == Kernel::Store {
                continue;
            }
            for y in y.iter_mut() {
                *y = mask.apply(activate(activation, Register(simd, *y))).1;
            }
            for (register, y) in y.iter_mut().enumerate().skip(units / S::F32_LANES) {
                *y = Register(simd, *y).first(units, register).1;
            }
            self.clear_delta(op.vector()[1], slot, 0);
        }
    }

    #[inline(always)]
    fn backward(&mut self, op: &Op, products: &[S::f32s]) {
        let rows = products.chunks_exact(op.columns / S::F32_LANES);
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
        gradient: &[S::f32s],
        start: usize,
    ) {
        let (simd, Levels { job, part, .. }) = (self.simd, self.levels);
        let is_leaf = value == Plane::Up && part.keys[slot][1] == 1;
        // Only the learned columns of a leaf need a gradient.
        let first = if is_leaf { self.learned } else { 0 };
        let dropout = self.dropout(if is_leaf { Site::Leaf } else { inner_site(value) });
        let mut mask = self.mask(dropout, slot, first);
        let kept = if is_leaf { self.word_mask(slot) } else { dropout.map_or(1.0, |it| it.keep) };
        let (x, y) = self.rows(value, delta, slot);
        for ((y, &x), &sum) in
            y[first..].iter_mut().zip(&x[first..]).zip(&gradient[first - start..])
        {
            let sum = mask.apply(Register(simd, sum));
            let change = if is_leaf {
                sum * kept
            } else {
                sum * derivative(job.shape.activation, Register(simd, x) * kept)
            };
            let change = Register(simd, simd.abs_f32s(change.1)).below(NEGLIGIBLE, 0.0, change);
            *y = simd.add_f32s(*y, change.1);
        }
    }

    /// Turns a node's scores into probabilities, or in training into their gradient and a loss.
    #[inline(always)]
    pub fn softmax(&mut self, slot: usize, class: u32) -> f64 {
        let (simd, training) = (self.simd, self.levels.training);
        let classes = self.levels.job.shape.classes;
        let y = &mut self.state[self.planes.row::<S>(Plane::Scores, slot)];
        let scores = &bytemuck::cast_slice::<_, f32>(y)[..classes];
        let top =
            scores.iter().fold(scores[0], |top, &score| if score > top { score } else { top });
        let right = training.map_or(0.0, |_| scores[class as usize] - top);
        let mut total = 0.0;
        for (register, y) in y.iter_mut().enumerate() {
            *y = exp_plus(Register(simd, *y) - top, 0.0).first(classes, register).1;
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
        f64::from(total.ln() - right)
    }

    /// Copies each target's probabilities, and its vectors if the output is `width` enough for them.
    #[inline(always)]
    fn export(&self, width: usize, output: &mut [f32]) {
        let Levels { program, part, .. } = self.levels;
        for &[slot, row] in self.entries {
            let mut rest = &mut output[(row as usize - part.targets.start) * width..][..width];
            for plane in [Plane::Scores, Plane::Up, Plane::Down] {
                let Some(y) = rest.split_off_mut(..program.layout.units(plane)) else { break };
                let x = &self.state[self.planes.row::<S>(plane, slot as usize)];
                y.copy_from_slice(&bytemuck::cast_slice(x)[..y.len()]);
            }
        }
    }

    /// A row to read, and a row of a later plane to write.
    #[inline(always)]
    fn rows(&mut self, from: Plane, to: Plane, slot: usize) -> (&[S::f32s], &mut [S::f32s]) {
        let (from, to) = (self.planes.row::<S>(from, slot), self.planes.row::<S>(to, slot));
        let (low, high) = self.state.split_at_mut(to.start);
        (&low[from], &mut high[..to.len()])
    }

    #[inline(always)]
    fn clear_delta(&mut self, delta: Plane, slot: usize, first: usize) {
        if self.levels.training.is_some() {
            self.state[self.planes.row::<S>(delta, slot)][first..].fill(self.simd.splat_f32s(0.0));
        }
    }

    /// `None` where nothing is dropped.
    #[inline(always)]
    pub fn dropout(&self, site: Site) -> Option<Dropout> {
        Some(self.levels.training?.hyperparameters.dropout(site))
            .filter(|dropout| dropout.threshold > 0)
    }

    #[inline(always)]
    pub fn mask(&self, dropout: Option<Dropout>, slot: usize, first: usize) -> Mask<S> {
        Mask::new(self.simd, dropout, self.step(), self.levels.part.keys[slot][0], first)
    }

    #[inline(always)]
    fn word_mask(&self, slot: usize) -> f32 {
        self.dropout(Site::Word)
            .map_or(1.0, |dropout| dropout.mask(self.step(), self.levels.part.keys[slot][0])(0))
    }

    #[inline(always)]
    fn step(&self) -> u32 {
        self.levels.training.map_or(0, |training| training.step)
    }
}

#[inline(always)]
fn inner_site(value: Plane) -> Site {
    if value == Plane::Up { Site::InnerUp } else { Site::InnerDown }
}
