//! Stands in for the `gpu` module in a build without that feature.

use std::sync::Arc;

use super::{DeviceInfo, Engine, Limits, Tuning};
use crate::model::Job;
use crate::{Error, Remedy, Result};

pub enum Gpu {}

impl Gpu {
    pub fn find(_: Option<&str>) -> Result<Self> {
        Err(Error::Gpu(Remedy::UseCpu.after("this build lacks the `gpu` feature")))
    }

    pub fn hardware() -> Option<Self> {
        None
    }

    pub fn info(&self) -> DeviceInfo {
        match *self {}
    }

    pub fn start(&self, _: &Arc<Job>, _: Tuning, _: Limits) -> Result<Box<dyn Engine + Send>> {
        match *self {}
    }
}
