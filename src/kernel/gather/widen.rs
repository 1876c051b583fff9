//! Widening floats of 16 bits to `f32`.

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::kernel::DType;

/// A float of 16 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Half {
    F16,
    BF16,
}

impl Half {
    pub fn of(dtype: DType) -> Option<Self> {
        match dtype {
            DType::F16 => Some(Self::F16),
            DType::BF16 => Some(Self::BF16),
            _ => None,
        }
    }

    /// Writes the elements of `from` as `f32`. Both are aligned.
    #[inline]
    pub fn widen(self, to: &mut [u8], from: &[u8]) {
        match self {
            _ if from.is_empty() => {}
            Self::F16 => cast_slice::<_, f16>(from).convert_to_f32_slice(cast_slice_mut(to)),
            Self::BF16 => {
                let pairs = cast_slice_mut::<_, u32>(to).iter_mut().zip(cast_slice::<_, u16>(from));
                pairs.for_each(|(to, &from)| *to = u32::from(from) << 16);
            }
        }
    }
}
