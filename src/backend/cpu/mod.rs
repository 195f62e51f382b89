//! Executes plans with faer and SIMD. A batch is cut into parts of whole trees, which threads run
//! from the leaves to the gradients without meeting, so a step has two joins. How it is cut does
//! not depend on the number of threads, so neither does any sum.

mod activation;
mod classify;
mod gradient;
mod kernels;
mod levels;
mod product;
mod simd;
mod spin;
#[cfg(test)]
mod tests;
mod update;
mod workspace;

use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use itertools::izip;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Engine, Profile, ProfilingMode, Tuning};
use crate::Result;
use crate::model::{Batch, Job, Output, Weights};
use crate::plan::{
    Floats, Kernel, Layout, Mode, Partition, Plan, Planner, Program, Scratch, range, zeros,
};
use gradient::Partial;
use kernels::{PartPass, Training};
use workspace::Workspace;

/// The most nodes in a part: enough for tall levels, few enough for its state to stay in the cache.
const PART_SLOTS: usize = 1200;

/// A fact of the machine, which neither `--threads` nor an affinity mask changes.
static CORES: LazyLock<usize> = LazyLock::new(num_cpus::get_physical);

struct Member {
    parameters: Floats,
    accumulators: Floats,
    /// One for each worker.
    partials: Vec<Partial>,
}

pub struct CpuEngine {
    job: Arc<Job>,
    layout: Layout,
    fixed: Floats,
    partition: Partition,
    planner: Planner,
    scratch: Scratch,
    /// This step's plan and the next one's.
    plans: [Plan; 2],
    members: Vec<Member>,
    workspaces: Workspaces,
    step: u32,
    profile: Profile,
}

/// A workspace for each thread of the pool.
struct Workspaces(Vec<Mutex<Workspace>>);

impl Workspaces {
    fn own(&self) -> MutexGuard<'_, Workspace> {
        let thread = rayon::current_thread_index().unwrap_or(0);
        self.0[thread % self.0.len()].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl CpuEngine {
    pub fn new(job: &Arc<Job>, tuning: Tuning) -> Self {
        Self::with_cores(job, tuning, *CORES)
    }

    fn with_cores(job: &Arc<Job>, tuning: Tuning, cores: usize) -> Self {
        let layout = Layout::new(job.shape, alignment());
        // The fewest workers that, over all members, give every core the same number.
        let even = (1..=cores).find(|workers| (workers * job.members.len()).is_multiple_of(cores));
        let workers = (job.batch_size / tuning.trees).clamp(1, even.unwrap_or(1));
        let member = |(index, weights)| {
            let accumulators =
                job.trains().then(|| layout.pack(&job.initial_accumulators(index), true));
            let workers = if job.trains() { workers } else { 0 };
            Member {
                parameters: layout.pack(weights, job.trains()),
                accumulators: accumulators.unwrap_or_else(|| zeros(0)),
                partials: (0..workers).map(|_| Partial::new(&layout)).collect(),
            }
        };
        let workspace = |_| Mutex::new(Workspace::new(&layout));
        Self {
            job: job.clone(),
            fixed: layout.pack_fixed(job.fixed.view()),
            partition: Partition { slots: PART_SLOTS, workers, trees: usize::MAX, splits: 1 },
            planner: Planner::new(job),
            scratch: Scratch::default(),
            plans: Default::default(),
            members: job.members.par_iter().enumerate().map(member).collect(),
            workspaces: Workspaces((0..rayon::current_num_threads()).map(workspace).collect()),
            step: 0,
            profile: Profile::default(),
            layout,
        }
    }

    /// Leaves the gradient of the first plan in the members' partials.
    fn differentiate(&mut self, program: &Program) {
        let job = &*self.job;
        let plan = &self.plans[0];
        let workers = self.partition.workers;
        let workspaces = &self.workspaces;
        let fixed = &*self.fixed;
        let step = self.step;
        count_work(plan, program, &mut self.profile);
        self.members.par_iter_mut().zip(&job.hyperparameters).for_each(
            |(member, hyperparameters)| {
                let parameters = &*member.parameters;
                let training =
                    Some(Training { hyperparameters, step, loss_scale: 1.0 / plan.targets as f32 });
                member.partials.par_iter_mut().enumerate().for_each(|(worker, partial)| {
                    let workspace = &mut *workspaces.own();
                    partial.words.clear();
                    partial
                        .words
                        .resize(plan.word_rows.len() * program.layout.learned_columns().len(), 0.0);
                    if worker >= plan.parts().len() {
                        partial.layers.fill(0.0);
                    }
                    for (index, part) in
                        plan.parts().iter().skip(worker).step_by(workers).enumerate()
                    {
                        partial.loss +=
                            PartPass { job, program, part, parameters, fixed, training }
                                .run(workspace, &mut []);
                        partial.add(program, part, workspace, index > 0);
                    }
                });
            },
        );
    }

    fn unpack(&self, buffer: fn(&Member) -> &Floats) -> Vec<Weights> {
        let layout = &self.layout;
        let rows = self.job.learned_rows();
        let training = self.job.trains();
        self.members
            .par_iter()
            .map(|member| layout.unpack(buffer(member), rows, training))
            .collect()
    }

    fn train_in_pool(&mut self, batches: &[Batch]) {
        let program = Program::new(self.layout.clone(), Mode::Train);
        let Some(first) = batches.first() else { return };
        self.planner.plan(&program, &self.partition, first, &mut self.scratch, &mut self.plans[0]);
        for next in 1..=batches.len() {
            let labelled = self.plans[0].targets > 0;
            if labelled {
                self.differentiate(&program);
            }
            let timer = self.profile.start();
            let [plan, next_plan] = &mut self.plans;
            let plan_next = || {
                let batch = batches.get(next).copied().unwrap_or_default();
                self.planner.plan(&program, &self.partition, batch, &mut self.scratch, next_plan);
            };
            let update = || {
                let members =
                    self.members.par_iter_mut().zip(&self.job.hyperparameters).filter(|_| labelled);
                members.for_each(
                    |(Member { parameters, accumulators, partials }, hyperparameters)| {
                        update::update(
                            &self.layout,
                            hyperparameters,
                            partials,
                            &plan.word_rows,
                            parameters,
                            accumulators,
                        );
                    },
                );
            };
            rayon::join(plan_next, update);
            self.profile.stop("update and plan", timer);
            self.plans.swap(0, 1);
            self.step += 1;
        }
    }
}

/// The processor's model and its cores.
pub fn processor() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        let mut system = sysinfo::System::new();
        system.refresh_cpu_list(sysinfo::CpuRefreshKind::nothing());
        let brand = system.cpus().first().map(|cpu| cpu.brand().trim()).filter(|it| !it.is_empty());
        format!("{}, {} cores", brand.unwrap_or(std::env::consts::ARCH), *CORES)
    });
    &NAME
}

/// The vector instructions that the kernels use.
pub fn instruction_set_name() -> &'static str {
    match simd::instruction_set() {
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V4(_) => "AVX-512",
        #[cfg(target_arch = "x86_64")]
        pulp::Arch::V3(_) => "AVX2",
        #[cfg(target_arch = "aarch64")]
        pulp::Arch::Neon(_) => "NEON",
        _ => "no vector instructions",
    }
}

fn count_work(plan: &Plan, program: &Program, profile: &mut Profile) {
    if profile.mode != ProfilingMode::Work {
        return;
    }
    for part in plan.parts() {
        for run in &part.runs {
            let op = &program.ops[run.op as usize];
            let rows = range(run.entries).len();
            let padded =
                if op.kernel == Kernel::Classify { op.flops } else { 2 * op.depth * op.columns };
            profile.add_work(op.name, rows * op.flops, rows * padded);
        }
        for (&entries, gradient, block) in
            izip!(&part.gradients, &program.gradients, &program.layout.blocks)
        {
            let rows = range(entries).len();
            let padded = 2 * block.inputs.len() * block.columns;
            profile.add_work("gradient", rows * gradient.flops, rows * padded);
        }
    }
}

/// The floats in a vector register, and at least 8.
fn alignment() -> usize {
    struct Width;
    impl pulp::WithSimd for Width {
        type Output = usize;
        fn with_simd<S: pulp::Simd>(self, _: S) -> usize {
            S::F32_LANES.max(8)
        }
    }
    simd::instruction_set().dispatch(Width)
}

/// Cuts each of `tables` into consecutive runs of these lengths, and gives each run of them all.
fn cut(mut tables: Vec<&mut [f32]>, lengths: impl Iterator<Item = usize>) -> Vec<Vec<&mut [f32]>> {
    lengths
        .map(|length| tables.iter_mut().filter_map(|table| table.split_off_mut(..length)).collect())
        .collect()
}

impl Engine for CpuEngine {
    fn load(&mut self, job: &Arc<Job>) -> Result<()> {
        for (member, weights) in self.members.iter_mut().zip(&job.members) {
            member.parameters.truncate(self.layout.learned_start(false));
            self.layout.append_learned(weights, &mut member.parameters);
        }
        self.fixed = self.layout.pack_fixed(job.fixed.view());
        self.planner = Planner::new(job);
        self.job = job.clone();
        Ok(())
    }

    fn train(&mut self, batches: &[Batch]) -> Result<()> {
        let threads = self.partition.workers * self.members.len();
        spin::with_helpers(threads, || self.train_in_pool(batches));
        Ok(())
    }

    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>> {
        let program = Program::new(self.layout.clone(), Mode::Train);
        self.planner.plan(&program, &self.partition, batch, &mut self.scratch, &mut self.plans[0]);
        self.differentiate(&program);
        let unpack = |member: &Member| {
            let mut gradient = Weights::zeros(&self.job.shape, self.job.learned_rows());
            for partial in &member.partials {
                let rows = self.plans[0].word_rows.iter().map(|&row| row as usize);
                self.layout.add_unpacked(&partial.layers, &partial.words, rows, &mut gradient);
            }
            gradient
        };
        Ok(self.members.iter().map(unpack).collect())
    }

    /// Batches do not depend on one another, so they too run side by side.
    fn infer(&mut self, batches: &[Batch], output: Output) -> Result<Vec<Array2<f32>>> {
        let job = &*self.job;
        let width = output.width(&self.job.shape);
        let program = &Program::new(self.layout.clone(), Mode::Infer(output));
        let partition = Partition { workers: 1, ..self.partition };
        let lengths: Vec<usize> = batches.iter().map(|batch| job.targets(batch) * width).collect();
        let mut tables = vec![vec![0.0; lengths.iter().sum()]; self.members.len()];
        let outputs =
            cut(tables.iter_mut().map(|table| &mut table[..]).collect(), lengths.into_iter());
        let buffers = || (Scratch::default(), Plan::default());
        batches.par_iter().zip(outputs).for_each_init(
            buffers,
            |(scratch, plan), (batch, outputs)| {
                self.planner.plan(program, &partition, batch, scratch, plan);
                count_work(plan, program, &mut self.workspaces.own().profile);
                let outputs =
                    cut(outputs, plan.parts().iter().map(|part| part.targets.len() * width));
                plan.parts().par_iter().zip(outputs).for_each(|(part, outputs)| {
                    self.members.par_iter().zip(outputs).for_each(|(member, output)| {
                        let pass = PartPass {
                            job,
                            program,
                            part,
                            parameters: &member.parameters,
                            fixed: &self.fixed,
                            training: None,
                        };
                        pass.run(&mut self.workspaces.own(), output);
                    });
                });
            },
        );
        Ok(tables.into_iter().map(|values| super::table(values, width)).collect())
    }

    fn losses(&mut self) -> Result<Vec<f64>> {
        Ok(self
            .members
            .iter()
            .map(|member| member.partials.iter().map(|partial| partial.loss).sum())
            .collect())
    }

    fn reset_losses(&mut self) {
        self.members
            .iter_mut()
            .flat_map(|member| &mut member.partials)
            .for_each(|partial| partial.loss = 0.0);
    }

    fn weights(&mut self) -> Result<Vec<Weights>> {
        Ok(self.unpack(|member| &member.parameters))
    }

    fn accumulators(&mut self) -> Result<Vec<Weights>> {
        Ok(self.unpack(|member| &member.accumulators))
    }

    fn restore(&mut self, members: &[[&Weights; 2]], steps: usize) {
        for (member, stored) in self.members.iter_mut().zip(members) {
            [member.parameters, member.accumulators] =
                stored.map(|stored| self.layout.pack(stored, true));
        }
        self.step = steps as u32;
    }

    fn take_profile(&mut self, mode: ProfilingMode) -> Profile {
        let mut total = std::mem::replace(&mut self.profile, Profile::new(mode));
        for workspace in &mut self.workspaces.0 {
            let workspace = workspace.get_mut().unwrap_or_else(PoisonError::into_inner);
            total.merge(std::mem::replace(&mut workspace.profile, Profile::new(mode)));
        }
        total
    }
}
