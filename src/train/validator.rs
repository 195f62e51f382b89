//! The end of an epoch: scoring the members on the dev set, and keeping those that improved.

use std::sync::Arc;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::corpus::{Corpus, TrainingSet};
use super::epochs::Position;
use super::state::{BestEpoch, State};
use super::{Config, start};
use crate::Result;
use crate::backend::{Backend, Choice};
use crate::infer::{BATCH_SIZE, EvaluationSet, Metric, mean};
use crate::model::{Job, Model, Output};

pub struct Validator<'a> {
    training_set: &'a TrainingSet,
    /// The model's learned row for each of the training states'.
    rows: Vec<usize>,
    decay: f64,
    dev: Option<Dev<'a>>,
}

struct Dev<'a> {
    dev_set: &'a EvaluationSet,
    metric: Metric,
    job: Arc<Job>,
    /// For each learned row of `job` that training changes, its place there and in the training states.
    trained_rows: Vec<(usize, usize)>,
}

impl<'a> Validator<'a> {
    /// It scores the dev set of `corpus`, if it is given one.
    pub fn new(
        model: &Model,
        settings: &Config,
        training_set: &'a TrainingSet,
        rows: Vec<usize>,
        corpus: Option<&'a Corpus>,
    ) -> Result<Self> {
        let prepare = |(corpus, dev_set): (&'a Corpus, &'a EvaluationSet)| {
            let (job, dev_rows) = dev_set.encoded.job(&model.groups[0], Vec::new(), BATCH_SIZE)?;
            let mut places = vec![None; model.groups[0].vocabulary.learned_rows()];
            rows.iter().enumerate().for_each(|(place, &row)| places[row] = Some(place));
            let both =
                dev_rows.iter().enumerate().filter_map(|(at, &row)| Some((at, places[row]?)));
            Ok(Dev {
                dev_set,
                metric: dev_set.resolve_metric(corpus.select)?,
                job: job.into(),
                trained_rows: both.collect(),
            })
        };
        let dev = corpus
            .and_then(|corpus| Some((corpus, corpus.dev.as_ref()?)))
            .map(prepare)
            .transpose()?;
        Ok(Self { training_set, rows, decay: settings.average, dev })
    }

    pub fn metric(&self) -> Option<Metric> {
        self.dev.as_ref().map(|dev| dev.metric)
    }

    /// Returns the ensemble's dev score. Of equally good epochs the last is kept, as without a dev
    /// set. After an error, the state is as it was.
    pub fn end_epoch(
        &mut self,
        state: &mut State,
        backend: &Backend,
        training: &Choice,
    ) -> Result<Option<f64>> {
        let epoch = state.progress.position.epochs + 1;
        let alive = state.alive();
        let training_states = state.training_states.par_iter();
        let means: Vec<_> =
            training_states.map(|member| member.next_mean(self.decay, epoch)).collect();
        let candidates = means.iter().zip(&state.training_states);
        let candidates =
            candidates.map(|(mean, now)| mean.as_ref().unwrap_or(&now.weights)).collect_vec();

        let mut scores = vec![None; candidates.len()];
        let mut ensemble = None;
        if let Some(Dev { dev_set, metric, job, trained_rows }) = &mut self.dev {
            for (member, candidate) in Arc::make_mut(job).members.iter_mut().zip(&candidates) {
                let mut learned = std::mem::take(&mut member.learned);
                for &(at, place) in &*trained_rows {
                    learned.row_mut(at).assign(&candidate.learned.row(place));
                }
                *member = candidate.with_learned(learned);
            }
            // The dev set is scored where the members train.
            let (mut engine, _) = backend.start(job, training.clone())?;
            let outputs = engine.infer(&dev_set.queries.batches(), Output::Probabilities)?;
            let score = |output| Some(dev_set.score(output, *metric));
            let alive_outputs = alive.iter().map(|&member| outputs[member].clone()).collect_vec();
            ensemble = score(mean(&alive_outputs));
            scores = outputs.into_par_iter().map(score).collect();
        }

        let Model { groups, classes, .. } = &mut state.model;
        for (weights, kept, candidate, score) in
            izip!(&mut groups[0].members, &mut state.progress.kept, candidates, scores)
        {
            if kept.is_some_and(|kept| score >= kept.score) {
                *kept = Some(BestEpoch { epoch, score });
                start::take_layers(weights, classes, candidate, &self.training_set.classes);
                for (&row, values) in self.rows.iter().zip(candidate.learned.rows()) {
                    weights.learned.row_mut(row).assign(&values);
                }
            }
        }
        state.training_states.iter_mut().zip(means).for_each(|(member, mean)| member.mean = mean);
        state.progress.position = Position { epochs: epoch, ..Position::default() };
        Ok(ensemble)
    }
}
