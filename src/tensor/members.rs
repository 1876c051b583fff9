//! Tensors that pick out some nodes or edges, such as the training set. They lend their memory.

use super::{Tensor, first_out_of_range};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::schema::Domain;

/// The IDs that a tensor lists, or those at which a mask over `count` nodes or edges is true, in 64
/// bits. Listed ones may be out of range.
///
/// A tensor that `is_stored` may have come from a file that holds a mask as integers.
pub(crate) fn members(tensor: Tensor, domain: Domain, count: usize, is_stored: bool) -> Result<Tensor> {
    let (label, dtype) = (tensor.layout().label.clone(), tensor.dtype());
    if dtype.is_float() {
        return Err(Error::wrong_dtype(label, "integer or bool", dtype));
    }
    if tensor.row_len() != 1 || dtype == DType::Bool && tensor.rows() != count {
        let expected = format!("a list of seeds or a mask of {count} {domain}s");
        return Err(Error::wrong_shape(label, expected, format!("shape {:?}", tensor.shape())));
    }
    if dtype == DType::Bool {
        let mask = tensor.view()?.as_bytes();
        let set = || (0..).zip(mask).filter(|&(_, &set)| set != 0).map(|(id, _)| id);
        return Tensor::frozen_with(&[set().count()], |ids: &mut [i64]| {
            ids.iter_mut().zip(set()).for_each(|(to, id)| *to = id);
        });
    }
    if domain == Domain::Edge && tensor.shape() == [2, 1] {
        let cure = "give edge IDs the shape [2], or give a link loader the pair as its edge_label_index";
        return Err(Error::bad_argument(format!(
            "{label} has shape [2, 1], which is that of one pair of nodes; {cure}"
        )));
    }
    let tensor = widened(tensor)?;
    let ids = tensor.as_slice::<i64>()?;
    if is_stored && count > 2 && ids.len() == count && first_out_of_range(ids, 2).is_none() {
        return Err(Error::bad_argument(format!(
            "{label} looks like a mask, but holds {dtype} values; store it as bool"
        )));
    }
    Ok(tensor)
}

/// The same integers in 64 bits.
pub(crate) fn widened(tensor: Tensor) -> Result<Tensor> {
    if tensor.dtype() == DType::I64 {
        return Ok(tensor);
    }
    Ok(Tensor::frozen(tensor.shape(), &tensor.view()?.to_i64()?)?.labelled(&tensor.layout().label))
}
