//! Splits of a dataset's nodes and links.

use hivemem::{Split, Splitter};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::interruptible;
use crate::convert::Options;
use crate::dataset::Dataset;
use crate::error::Result;

fn splitter(options: &Options) -> Result<Splitter> {
    let (val, test): (f64, f64) = options.get("shares")?;
    let splitter = match (options.get::<Option<String>>("time")?, options.get::<Option<(f64, f64)>>("starts")?) {
        (None, _) => Splitter::random(val, test),
        (Some(time), None) => Splitter::latest(&time, val, test),
        (Some(time), Some((val_from, test_from))) => Splitter::at_times(&time, val_from, test_from),
    };
    Ok(splitter.random_seed(options.get("random_seed")?))
}

fn sides<T: Into<U>, U>(Split { train, val, test }: Split<T>) -> [U; 3] {
    [train, val, test].map(Into::into)
}

#[pyfunction]
pub fn split_nodes(py: Python, data: &Dataset, node_type: Option<String>, options: Options) -> Result<[Array; 3]> {
    let (data, splitter) = (data.now(py), splitter(&options)?);
    interruptible(py, move |_| Ok(sides(splitter.nodes(&data, node_type.as_deref())?)))
}

#[pyfunction]
pub fn split_links(py: Python, data: &Dataset, edge_type: Option<String>, options: Options) -> Result<[Dataset; 3]> {
    let splitter = splitter(&options)?.negatives(options.get("negatives")?);
    let (data, mut splitter) = (data.now(py), splitter.train_negatives(options.get("train_negatives")?));
    if options.flag("states_reverse_type")? {
        splitter = splitter.reverse_type(options.get::<Option<String>>("reverse_type")?.as_deref());
    }
    interruptible(py, move |_| Ok(sides(splitter.links(&data, edge_type.as_deref())?)))
}
