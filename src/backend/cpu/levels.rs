//! The forward pass, the loss and the backward pass of one part, tile by tile.
//! [`Kernel`] describes each kernel.

use std::marker::PhantomData;

use super::activation::{Curve, Relu, Sigmoid, Tanh};
use super::workspace::{State, Workspace, columns, multiply};
use crate::model::dropout::Site;
use crate::model::{Activation, Job, Regimen};
use crate::plan::{Kernel, Mode, Op, Pair, Part, Plane, Program};

/// Deltas below this are dropped before they become subnormal, which some processors are slow at.
const NEGLIGIBLE: f32 = 1e-30;

/// One member's pass over one part.
pub struct Levels<'a> {
    pub job: &'a Job,
    pub program: &'a Program,
    pub part: &'a Part,
    pub parameters: &'a [f32],
    /// In training, the regimen, the step, and 1 over the batch's targets.
    pub training: Option<(&'a Regimen, u32, f32)>,
}

/// What pulp compiles once for each instruction set.
struct Task<'a, F> {
    levels: &'a Levels<'a>,
    workspace: &'a mut Workspace,
    output: &'a mut [f32],
    curve: PhantomData<F>,
}

impl<F: Curve> pulp::WithSimd for Task<'_, F> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) -> f64 {
        let (Self { levels, workspace, output, .. }, mut loss) = (self, 0.0);
        for tile in &levels.part.tiles {
            let timer = workspace.profile.start();
            let (op, entries) =
                (&levels.program.ops[usize::from(tile.op)], &levels.part.entries[tile.entries()]);
            let state = &mut workspace.state;
            match op.kernel {
                Kernel::Leaf => levels.leaf(state, entries),
                Kernel::Drop => levels.drop(state, op, entries),
                Kernel::Softmax => loss += levels.softmax(state, entries),
                Kernel::Export => levels.export(state, op, entries, output),
                _ => levels.product::<F>(workspace, op, entries),
            }
            workspace.profile.stop(op.name, timer);
        }
        loss
    }
}

impl Levels<'_> {
    /// Returns the summed cross-entropy. In prediction, `output` takes a row for each target.
    pub fn run(&self, workspace: &mut Workspace, output: &mut [f32]) -> f64 {
        workspace.arrange(&self.program.layout, self.part.keys.len(), self.training.is_some());
        match self.job.shape.activation {
            Activation::Sigmoid => self.dispatch::<Sigmoid>(workspace, output),
            Activation::Tanh => self.dispatch::<Tanh>(workspace, output),
            Activation::Relu => self.dispatch::<Relu>(workspace, output),
        }
    }

    fn dispatch<F: Curve>(&self, workspace: &mut Workspace, output: &mut [f32]) -> f64 {
        pulp::Arch::new().dispatch(Task {
            levels: self,
            workspace,
            output,
            curve: PhantomData::<F>,
        })
    }

    #[inline(always)]
    fn leaf(&self, state: &mut State, entries: &[Pair]) {
        let (job, layout) = (self.job, &self.program.layout);
        let learned = layout.learned_columns();
        let table = &self.parameters[layout.learned_start(job.trains())..];
        let fixed = job.fixed.as_slice().unwrap_or_default();
        for &[slot, word] in entries {
            let (slot, row) = (slot as usize, state.row(Plane::Up, slot as usize));
            let y = &mut state.floats[row];
            y.fill(0.0);
            for term in job.fixed_bags.of(word) {
                add_scaled(
                    &mut y[..job.shape.fixed],
                    term.weight,
                    &fixed[term.row as usize * job.shape.fixed..],
                );
            }
            let kept = self.word_mask(slot);
            for term in job.learned_bags.of(word) {
                add_scaled(
                    &mut y[learned.clone()],
                    kept * term.weight,
                    &table[term.row as usize * learned.len()..],
                );
            }
            self.apply_mask(Site::Leaf, slot, 0, y);
            self.clear_delta(state, Plane::UpDelta, slot);
        }
    }

    #[inline(always)]
    fn product<F: Curve>(&self, workspace: &mut Workspace, op: &Op, entries: &[Pair]) {
        let Workspace { state, scratch: [inputs, products], .. } = workspace;
        let layout = &self.program.layout;
        let matrix = &self.parameters[op.matrix + op.first_column..];
        let matrix = columns(matrix, op.columns, op.depth, layout.stride(op.to.plane));
        multiply(products, false, matrix, state.gather(op.from, entries, op.depth, inputs));

        let [value, delta] = op.vector();
        let [inner, seen] = sites(value);
        for (&entry, p) in entries.iter().zip(products.chunks_exact_mut(op.columns)) {
            let slot = op.to.slot(entry);
            if let Some(bias) = op.bias {
                add_scaled(p, 1.0, &self.parameters[bias..]);
            }
            let row = state.row(op.to.plane, slot);
            let y = &mut state.floats[row];
            match op.kernel {
                Kernel::Store => y.copy_from_slice(p),
                Kernel::Add => add_scaled(y, 1.0, p),
                Kernel::Activate | Kernel::AddActivate => {
                    if op.kernel == Kernel::AddActivate {
                        add_scaled(p, 1.0, y);
                    }
                    let units = layout.units(value) as i32;
                    for (unit, (y, &p)) in y.iter_mut().zip(&*p).enumerate() {
                        *y = if (unit as i32) < units { F::activate(p) } else { 0.0 };
                    }
                    self.apply_mask(inner, slot, 0, y);
                    self.clear_delta(state, delta, slot);
                }
                _ => {
                    let (x, y) = state.rows(value, delta, slot);
                    let (mut x, mut y, mut p, mut first) =
                        (&x[op.first_column..], &mut y[op.first_column..], p, op.first_column);
                    let is_leaf = value == Plane::Up && self.part.keys[slot][1] == 1;
                    if is_leaf {
                        let skipped = layout.learned_columns().start - first;
                        (x, y, p, first) =
                            (&x[skipped..], &mut y[skipped..], &mut p[skipped..], first + skipped);
                    }
                    if op.kernel == Kernel::BackwardSeen {
                        self.apply_mask(seen, slot, first, p);
                    }
                    self.apply_mask(if is_leaf { Site::Leaf } else { inner }, slot, first, p);
                    if is_leaf {
                        add_scaled(y, self.word_mask(slot), p);
                        continue;
                    }
                    let keep =
                        self.training.map_or(1.0, |(regimen, ..)| regimen.dropout(inner).keep);
                    for (y, (&x, &p)) in y.iter_mut().zip(x.iter().zip(&*p)) {
                        let change = p * F::slope(x * keep);
                        *y += if change.abs() < NEGLIGIBLE { 0.0 } else { change };
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn drop(&self, state: &mut State, op: &Op, entries: &[Pair]) {
        let [_, seen] = sites(op.from.plane);
        for &[slot, _] in entries {
            let (x, y) = state.rows(op.from.plane, op.to.plane, slot as usize);
            y.copy_from_slice(x);
            self.apply_mask(seen, slot as usize, 0, y);
        }
    }

    #[inline(always)]
    fn softmax(&self, state: &mut State, entries: &[Pair]) -> f64 {
        let mut loss = 0.0;
        for &[slot, class] in entries {
            let row = state.row(Plane::Scores, slot as usize);
            let y = &mut state.floats[row][..self.job.shape.classes];
            let top = y.iter().fold(f32::NEG_INFINITY, |top, &score| top.max(score));
            let right = self.training.map_or(0.0, |_| y[class as usize] - top);
            y.iter_mut().for_each(|score| *score = (*score - top).exp());
            let total: f32 = y.iter().sum();
            y.iter_mut().for_each(|power| *power /= total);
            if let Some((_, _, scale)) = self.training {
                loss += f64::from(total.ln() - right);
                y[class as usize] -= 1.0;
                y.iter_mut().for_each(|gradient| *gradient *= scale);
            }
        }
        loss
    }

    #[inline(always)]
    fn export(&self, state: &State, op: &Op, entries: &[Pair], output: &mut [f32]) {
        let Mode::Infer(kind) = self.program.mode else { return };
        let (width, units) =
            (kind.width(&self.job.shape), self.program.layout.units(op.from.plane));
        for &[slot, row] in entries {
            let at = (row as usize - self.part.targets.start) * width + op.first_column;
            output[at..at + units]
                .copy_from_slice(&state.floats[state.row(op.from.plane, slot as usize)][..units]);
        }
    }

    /// Multiplies `units`, of which the first is unit `first`, by the node's mask.
    #[inline(always)]
    fn apply_mask(&self, site: Site, slot: usize, first: usize, units: &mut [f32]) {
        if let Some((regimen, step, _)) = self.training
            && regimen.dropout(site).threshold > 0
        {
            let mask = regimen.dropout(site).mask(step, self.part.keys[slot][0]);
            for (unit, value) in units.iter_mut().enumerate() {
                *value *= mask(first + unit);
            }
        }
    }

    #[inline(always)]
    fn word_mask(&self, slot: usize) -> f32 {
        let mut factor = [1.0];
        self.apply_mask(Site::Word, slot, 0, &mut factor);
        factor[0]
    }

    #[inline(always)]
    fn clear_delta(&self, state: &mut State, plane: Plane, slot: usize) {
        if self.training.is_some() {
            let row = state.row(plane, slot);
            state.floats[row].fill(0.0);
        }
    }
}

/// The sites of inner dropout and of the classifier's, for the vectors in `plane`.
#[inline(always)]
fn sites(plane: Plane) -> [Site; 2] {
    if plane == Plane::Up {
        [Site::InnerUp, Site::SeenUp]
    } else {
        [Site::InnerDown, Site::SeenDown]
    }
}

/// `y += scale * x`, over the length of `y`.
#[inline(always)]
pub fn add_scaled(y: &mut [f32], scale: f32, x: &[f32]) {
    for (y, x) in y.iter_mut().zip(x) {
        *y += scale * x;
    }
}
