//! A run between two steps. It is all on the host, so any backend can go on from it.

use ndarray::Zip;
use serde::{Deserialize, Serialize};

use super::epochs::Position;
use crate::backend::Choice;
use crate::model::{Model, Tensor, Weights};

pub struct State {
    /// Each member at its best epoch so far. A member that diverged is still in it.
    pub model: Model,
    pub progress: RunProgress,
    /// The members as they train, over the stage's own word rows; none before a stage's first step.
    pub training_states: Vec<TrainingState>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RunProgress {
    /// The stages that are over.
    pub stages: usize,
    pub position: Position,
    /// Which epoch of each member the model has; `None` once it has diverged.
    pub kept: Vec<Option<BestEpoch>>,
    /// Where the stage runs, once it has started. A resumed run stays there if it can.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choice: Option<Choice>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BestEpoch {
    pub epoch: usize,
    pub score: Option<f64>,
}

pub struct TrainingState {
    pub weights: Weights,
    /// AdaGrad's sums.
    pub accumulators: Weights,
    /// The running mean of the weights at the ends of epochs, if the run takes one.
    pub mean: Option<Weights>,
}

impl State {
    pub fn new(model: Model) -> Self {
        let kept = vec![Some(BestEpoch::default()); model.members()];
        let progress = RunProgress { stages: 0, position: Position::default(), kept, choice: None };
        Self { model, progress, training_states: Vec::new() }
    }

    /// The members that have not diverged.
    pub fn alive(&self) -> Vec<usize> {
        let kept = &self.progress.kept;
        (0..kept.len()).filter(|&member| kept[member].is_some()).collect()
    }

    pub fn next_stage(&mut self) {
        self.progress.stages += 1;
        self.progress.position = Position::default();
        self.progress.choice = None;
        self.training_states.clear();
    }

    /// The model without the members that diverged.
    pub fn into_model(mut self) -> Model {
        let mut kept = self.progress.kept.iter();
        self.model.groups[0].members.retain(|_| kept.next().is_some_and(Option::is_some));
        self.model
    }
}

impl TrainingState {
    /// The mean after `epochs` epochs, in which each counts `decay` times as much as the next.
    pub fn next_mean(&self, decay: f64, epochs: usize) -> Option<Weights> {
        if decay == 0.0 {
            return None;
        }
        let share = ((1.0 - decay) / (1.0 - decay.powi(epochs as i32))) as f32;
        let mut mean = self.mean.as_ref().unwrap_or(&self.weights).clone();
        for tensor in Tensor::all(crate::Arch::Gbrnn) {
            let pairs = Zip::from(mean.tensor_mut(tensor)).and(self.weights.tensor(tensor));
            pairs.for_each(|mean, weight| *mean += share * (weight - *mean));
        }
        Some(mean)
    }
}
