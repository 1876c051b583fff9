//! Where a frozen tensor lies among some segments, so that a process that gets those can find it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{DType, Layout, Tensor};
use crate::error::{Error, Result};
use crate::os::segment::Frozen;

#[derive(Serialize, Deserialize)]
pub(crate) struct Place {
    segment: usize,
    offset: usize,
    dtype: DType,
    shape: Vec<usize>,
}

impl Place {
    /// The place of a frozen tensor that is all here. Its segment is added unless it is there.
    pub fn of(tensor: &Tensor, segments: &mut Vec<Arc<Frozen>>) -> Option<Self> {
        let (frozen, offset) = tensor.frozen_place()?;
        let segment = segments.iter().take_while(|other| !Arc::ptr_eq(other, frozen)).count();
        if segment == segments.len() {
            segments.push(frozen.clone());
        }
        Some(Self { segment, offset, dtype: tensor.dtype(), shape: tensor.shape().into() })
    }

    pub fn tensor(&self, label: &str, segments: &[Arc<Frozen>]) -> Result<Tensor> {
        let segment =
            segments.get(self.segment).ok_or_else(|| Error::refused(format!("the segment of {label} did not come")))?;
        Tensor::within(Layout::new(label, self.dtype, &self.shape)?, segment.clone(), self.offset)
    }
}
