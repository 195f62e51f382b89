//! Executes plans with SIMD and threads. No sum depends on how the work is cut up, so it is cut to
//! suit the threads that are free.

mod activation;
mod blocks;
mod classify;
mod early_gradient;
mod gradient;
mod kernels;
mod leaf_products;
mod levels;
mod matrix;
mod member;
mod prefetch;
mod product;
mod scheduler;
mod simd;
#[cfg(test)]
mod tests;
mod update;
mod words;
mod workspace;

use std::sync::{Arc, LazyLock};

use itertools::Itertools;
use ndarray::Array2;
use rayon::prelude::*;

use super::{Engine, Profile, ProfilingMode, Tuning};
use crate::Result;
use crate::model::{Batch, Job, Output, Weights};
use crate::plan::{
    Floats, Kernel, Layout, Mode, Partition, Plan, Planner, Program, Scratch, Splits, range, zeros,
};
use kernels::PartPass;
use member::{Member, Trainer};
use workspace::{PerThread, Workspace, room, state_size};

/// A gradient is the sum of those of the batch's two halves. If two threads take a half each,
/// they read only their own nodes, and cores that share no cache pass little between them.
const HALVES: usize = 2;

/// A part has enough nodes for tall levels, and few enough for its state to stay in the cache.
const PARTITION: Partition = Partition {
    slots: 1500,
    workers: 1,
    trees: usize::MAX,
    splits: Splits::OfBatch(HALVES),
    groups_words: false,
};

pub struct CpuEngine {
    job: Arc<Job>,
    layout: Layout,
    fixed: Floats,
    tuning: Tuning,
    planner: Planner,
    members: Vec<Member>,
    workspaces: PerThread<Workspace>,
    /// In prediction. In training, the state is a member's.
    states: PerThread<Floats>,
    step: u32,
    profile: Profile,
}

impl CpuEngine {
    pub fn new(job: &Arc<Job>, tuning: Tuning) -> Self {
        let layout = Layout::new(job.shape, alignment());
        let member = |index| Member::new(job, &layout, index);
        Self {
            job: job.clone(),
            fixed: layout.pack_fixed(job.fixed.view()),
            tuning,
            planner: Planner::new(job, false),
            members: (0..job.members.len()).into_par_iter().map(member).collect(),
            workspaces: PerThread::new(|| Workspace::new(&layout)),
            states: PerThread::new(|| zeros(0)),
            step: 0,
            profile: Profile::default(),
            layout,
        }
    }

    /// The members, and what they share in training.
    fn trainer(&mut self) -> (&mut [Member], Trainer<'_>) {
        let trainer = Trainer {
            job: &self.job,
            program: Program::new(self.layout.clone(), Mode::Train),
            planner: &self.planner,
            fixed: &self.fixed,
            workspaces: &self.workspaces,
            least_trees: self.tuning.trees,
            first_step: self.step,
        };
        (&mut self.members, trainer)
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
}

/// The processor's model and its cores.
pub fn processor() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        use sysinfo::{CpuRefreshKind, RefreshKind, System};
        let system =
            System::new_with_specifics(RefreshKind::nothing().with_cpu(CpuRefreshKind::nothing()));
        let cpu = system.iter().find_map(|system| system.cpus().first());
        let brand = cpu.map(|cpu| cpu.brand().trim()).filter(|it| !it.is_empty());
        format!("{}, {} cores", brand.unwrap_or(std::env::consts::ARCH), num_cpus::get_physical())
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
        let blocks = program.gradients.iter().zip(&program.layout.blocks).cycle();
        for (&entries, (gradient, block)) in part.gradients.iter().zip(blocks) {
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
        self.planner = Planner::new(job, false);
        self.job = job.clone();
        Ok(())
    }

    fn train(&mut self, batches: &[Batch]) -> Result<()> {
        let mode = self.profile.mode;
        let (members, trainer) = self.trainer();
        if mode == ProfilingMode::SerialPath {
            let timed = scheduler::in_turn(members, |member, scheduler| {
                trainer.train(member, batches, scheduler)
            });
            self.profile.parallelism.work += timed.work;
            self.profile.parallelism.serial_path += timed.serial_path;
        } else {
            scheduler::side_by_side(members, |member, scheduler| {
                trainer.train(member, batches, scheduler)
            });
        }
        self.step += batches.len() as u32;
        Ok(())
    }

    fn gradients(&mut self, batch: Batch) -> Result<Vec<Weights>> {
        let (members, trainer) = self.trainer();
        let mut results = members.iter_mut().map(|member| (member, None)).collect_vec();
        scheduler::side_by_side(&mut results, |(member, result), scheduler| {
            *result = Some(trainer.gradient(member, batch, scheduler));
        });
        Ok(results.into_iter().filter_map(|(_, result)| result).collect())
    }

    /// Batches do not depend on one another, so they too run side by side.
    fn infer(&mut self, batches: &[Batch], output: Output) -> Result<Vec<Array2<f32>>> {
        let job = &*self.job;
        let width = output.width(&self.job.shape);
        let program = &Program::new(self.layout.clone(), Mode::Infer(output));
        let lengths: Vec<usize> = batches.iter().map(|batch| job.targets(batch) * width).collect();
        let mut tables = vec![vec![0.0; lengths.iter().sum()]; self.members.len()];
        let outputs =
            cut(tables.iter_mut().map(|table| &mut table[..]).collect(), lengths.into_iter());
        let buffers = || (Scratch::default(), Plan::default());
        batches.par_iter().zip(outputs).for_each_init(
            buffers,
            |(scratch, plan), (batch, outputs)| {
                self.planner.plan(program, &PARTITION, batch, scratch, plan);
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
                        let state = &mut *self.states.own();
                        let state = room(state, state_size(program, part));
                        pass.run(state, &mut self.workspaces.own(), output);
                    });
                });
            },
        );
        Ok(tables.into_iter().map(|values| super::table(values, width)).collect())
    }

    fn losses(&mut self) -> Result<Vec<f64>> {
        Ok(self.members.iter().map(|member| member.loss).collect())
    }

    fn reset_losses(&mut self) {
        self.members.iter_mut().for_each(|member| member.loss = 0.0);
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
        for workspace in self.workspaces.iter_mut() {
            total.merge(std::mem::replace(&mut workspace.profile, Profile::new(mode)));
        }
        total
    }
}
