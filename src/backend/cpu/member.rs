//! The training steps of one member, which shares nothing that changes with the others.
//!
//! A batch is cut into parts of whole trees. First each thread takes a part from the leaves to the
//! deltas. Then each takes some weights and sums their gradient over one half of the batch, and the
//! second half to end updates them. A batch with more parts than threads does this in waves, and
//! updates after the last. For each half, one thread starts on the gradient if it ends its part early.

use std::ops::Range;
use std::sync::OnceLock;

use itertools::{Itertools, izip};
use pulp::Simd;

use super::early_gradient::EarlyGradient;
use super::gradient::Wave;
use super::kernels::{PartPass, Training};
use super::scheduler::Scheduler;
use super::simd::instruction_set;
use super::update::{Band, bands};
use super::words::{WordShare, WordUses};
use super::workspace::{PerThread, Workspace, room, state_size};
use super::{HALVES, PARTITION, count_work};
use crate::model::{Batch, Hyperparameters, Job, Weights};
use crate::plan::{Floats, Layout, Part, Partition, Plan, Planner, Program, Scratch, range, zeros};

/// More shares of the update end more nearly together, but each reads the deltas of its block again.
const SHARES_PER_THREAD: usize = 2;

pub struct Member {
    index: usize,
    pub parameters: Floats,
    /// Laid out like the parameters.
    pub accumulators: Floats,
    pub loss: f64,
    /// Of the blocks, for each half of the batch.
    gradient: Floats,
    /// By half and block, the terms of a wave that were added to `gradient` while parts still ran.
    added_early: [Vec<usize>; HALVES],
    /// Of the parts of a wave, one after another.
    state: Floats,
    /// The learned columns of the delta of each leaf in the batch.
    leaf_deltas: Floats,
    word_uses: WordUses,
    /// This step's plan and the next one's.
    plans: [Plan; 2],
    scratch: Scratch,
}

impl Member {
    pub fn new(job: &Job, layout: &Layout, index: usize) -> Self {
        let accumulators =
            job.trains().then(|| layout.pack(&job.initial_accumulators(index), true));
        Self {
            index,
            parameters: layout.pack(&job.members[index], job.trains()),
            accumulators: accumulators.unwrap_or_else(|| zeros(0)),
            loss: 0.0,
            gradient: zeros(if job.trains() { HALVES * layout.size } else { 0 }),
            added_early: Default::default(),
            state: zeros(0),
            leaf_deltas: zeros(0),
            word_uses: WordUses::default(),
            plans: Default::default(),
            scratch: Scratch::default(),
        }
    }
}

/// What the members read.
pub struct Trainer<'a> {
    pub job: &'a Job,
    pub program: Program,
    pub planner: &'a Planner,
    pub fixed: &'a [f32],
    pub workspaces: &'a PerThread<Workspace>,
    /// The fewest trees that are worth a thread.
    pub least_trees: usize,
    /// The steps that were taken before.
    pub first_step: u32,
}

/// What a thread takes at a time. Planning fills the time in which a thread would wait for others.
enum Task<'a> {
    Pass {
        pass: PartPass<'a>,
        state: &'a mut [f32],
        leaf_deltas: &'a mut [f32],
        loss: &'a mut f64,
        /// Gets the state when the pass ends.
        finished_state: &'a OnceLock<&'a [f32]>,
    },
    ListWords(&'a mut WordUses, &'a Plan),
    Band(Band<'a>, &'a Wave<'a>, Option<&'a Hyperparameters>),
    Words(WordShare<'a>, &'a [f32], &'a Hyperparameters),
    Plan {
        batch: Batch<'a>,
        threads: usize,
        scratch: &'a mut Scratch,
        plan: &'a mut Plan,
    },
}

impl Trainer<'_> {
    pub fn train(&self, member: &mut Member, batches: &[Batch], scheduler: &mut Scheduler) {
        let Some(first) = batches.first() else { return };
        self.plan(first, scheduler.threads(), &mut member.scratch, &mut member.plans[0]);
        for (step, &next) in (self.first_step..).zip(batches[1..].iter().chain([&Batch::default()]))
        {
            if member.plans[0].targets > 0 {
                self.step(member, step, Some(next), scheduler);
            } else {
                self.plan(next, scheduler.threads(), &mut member.scratch, &mut member.plans[1]);
            }
            member.plans.swap(0, 1);
        }
    }

    /// The gradient of the next step, which is not taken.
    pub fn gradient(
        &self,
        member: &mut Member,
        batch: Batch,
        scheduler: &mut Scheduler,
    ) -> Weights {
        let layout = &self.program.layout;
        let mut gradient = Weights::zeros(&layout.shape, self.job.learned_rows());
        self.plan(batch, scheduler.threads(), &mut member.scratch, &mut member.plans[0]);
        if member.plans[0].targets > 0 {
            self.step(member, self.first_step, None, scheduler);
            let (rows, words) =
                member.word_uses.gradients(&member.leaf_deltas, layout.learned_columns().len());
            layout.add_unpacked(&member.gradient, &words, rows.into_iter(), &mut gradient);
        }
        gradient
    }

    fn plan(&self, batch: Batch, threads: usize, scratch: &mut Scratch, plan: &mut Plan) {
        let workers = (batch.len() / self.least_trees).clamp(1, threads);
        self.planner.plan(&self.program, &Partition { workers, ..PARTITION }, batch, scratch, plan);
    }

    /// Takes the gradient of the first plan. Given the `next` batch, it also updates the member
    /// and plans that batch.
    fn step(&self, member: &mut Member, step: u32, next: Option<Batch>, scheduler: &mut Scheduler) {
        if member.index == 0 {
            count_work(&member.plans[0], &self.program, &mut self.workspaces.own().profile);
        }
        let parts = member.plans[0].parts().len();
        let threads = scheduler.threads();
        for first in (0..parts).step_by(threads) {
            let wave = first..parts.min(first + threads);
            self.take_deltas(member, step, wave.clone(), scheduler);
            self.take_gradient(member, next.filter(|_| wave.end == parts), wave, scheduler);
        }
    }

    /// Runs these parts of the plan forward and backward.
    fn take_deltas(
        &self,
        member: &mut Member,
        step: u32,
        wave: Range<usize>,
        scheduler: &mut Scheduler,
    ) {
        let Self { job, program, fixed, .. } = self;
        let Member { index, parameters, state, leaf_deltas, word_uses, plans: [plan, _], .. } =
            member;
        let Member { gradient, added_early, .. } = member;
        let hyperparameters = &job.hyperparameters[*index];
        let training = Some(Training {
            hyperparameters,
            step,
            loss_scale: 1.0 / plan.targets as f32,
            threads: scheduler.threads(),
        });
        let stride = program.layout.learned_columns().len();
        let deltas_size = |part: &Part| range(part.leaf_entries).len() * stride;
        let deltas_before = |part| plan.parts()[..part].iter().map(deltas_size).sum::<usize>();
        let mut leaf_deltas =
            &mut room(leaf_deltas, deltas_before(wave.end))[deltas_before(wave.start)..];
        let parts = &plan.parts()[wave.clone()];
        let mut state = room(state, parts.iter().map(|part| state_size(program, part)).sum());

        let mut losses = vec![0.0; parts.len()];
        let finished_states = vec![OnceLock::new(); parts.len()];
        let mut passes =
            izip!(parts, &mut losses, &finished_states).map(|(part, loss, finished_state)| {
                Task::Pass {
                    pass: PartPass { job, program, part, parameters, fixed, training },
                    state: state.split_off_mut(..state_size(program, part)).unwrap_or_default(),
                    leaf_deltas: leaf_deltas.split_off_mut(..deltas_size(part)).unwrap_or_default(),
                    loss,
                    finished_state,
                }
            });
        let listing = (wave.start == 0).then_some(Task::ListWords(word_uses, plan));
        let first = passes.by_ref().take(parts.len().div_ceil(HALVES)).collect();
        let early = EarlyGradient::new(
            program,
            parts,
            &finished_states,
            wave.start == 0,
            gradient,
            added_early,
        );
        // Thread 0 takes the first half, and thread 1 the second.
        let idle = |thread| thread < HALVES && early.advance(thread, &mut self.workspaces.own());
        scheduler.run([first, passes.chain(listing).collect()], |task| self.run(task), idle);
        member.loss += losses.iter().sum::<f64>();
    }

    /// Adds the gradient of the parts that have just run, and goes on as `next` says.
    fn take_gradient(
        &self,
        member: &mut Member,
        next: Option<Batch>,
        wave: Range<usize>,
        scheduler: &mut Scheduler,
    ) {
        let Member { index, parameters, accumulators, gradient, added_early, state, .. } = member;
        let Member { leaf_deltas, word_uses, plans: [plan, next_plan], scratch, .. } = member;
        let layout = &self.program.layout;
        let hyperparameters = &self.job.hyperparameters[*index];
        let threads = scheduler.threads();
        let shares = SHARES_PER_THREAD * threads;
        let is_first = wave.start == 0;
        let wave = &Wave { program: &self.program, parts: &plan.parts()[wave], state, is_first };
        let (layers, words) = parameters.split_at_mut(layout.learned_start(true));
        let (layer_sums, word_sums) = accumulators.split_at_mut(layout.learned_start(true));

        let task = |band| Task::Band(band, wave, next.and(Some(hyperparameters)));
        let mut tasks = bands(wave, added_early, shares, layers, layer_sums, gradient)
            .map(|bands| bands.into_iter().map(task).collect_vec());
        if let Some(batch) = next {
            tasks[0].insert(0, Task::Plan { batch, threads, scratch, plan: next_plan });
            let stride = layout.learned_columns().len();
            let words = word_uses.shares(shares, stride, [words, word_sums]);
            for (share, queue) in words.zip((0..HALVES).cycle()) {
                tasks[queue].push(Task::Words(share, leaf_deltas, hyperparameters));
            }
        }
        scheduler.run(tasks, |task| self.run(task), |_| false);
    }

    fn run(&self, task: &mut Task) {
        instruction_set().dispatch(Running(self, task));
    }
}

struct Running<'a, 'b>(&'a Trainer<'a>, &'a mut Task<'b>);

impl pulp::WithSimd for Running<'_, '_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(trainer, task) = self;
        let workspace = &mut *trainer.workspaces.own();
        let timer = workspace.profile.start();
        match task {
            Task::Pass { pass, state, leaf_deltas, loss, finished_state } => {
                **loss = pass.run(state, workspace, leaf_deltas);
                let state = std::mem::take(state);
                _ = finished_state.set(state);
            }
            Task::Band(band, wave, hyperparameters) => {
                band.run(simd, wave, *hyperparameters, workspace)
            }
            Task::Words(share, leaf_deltas, hyperparameters) => {
                share.update(simd, leaf_deltas, hyperparameters, workspace)
            }
            Task::ListWords(uses, plan) => {
                uses.list(trainer.job, plan);
                workspace.profile.stop("plan", timer);
            }
            Task::Plan { batch, threads, scratch, plan } => {
                trainer.plan(batch, *threads, scratch, plan);
                workspace.profile.stop("plan", timer);
            }
        }
    }
}
