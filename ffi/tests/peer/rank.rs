//! The Rust rank of the group in `test_languages.py`.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use hivemem::{DType, Dataset, Error, Group, NewTensor, Reduce, Result, Store, Tensor, binding};

fn memfd_of(tensor: &Tensor) -> Result<String> {
    let file = File::from(binding::segment(tensor)?.descriptor.try_clone_to_owned()?).metadata()?;
    Ok(format!("{}:{}", file.dev(), file.ino()))
}

pub fn take_part() -> Result<()> {
    let (rank, mut store) = (Group::join("languages")?, Store::new());
    let data = Dataset::attach(&std::env::var("HIVEMEM_DATASET").map_err(Error::other)?)?;
    store.init_data(&rank, "marks", NewTensor::new(DType::I64, &[4]))?;
    store.push("marks", &[rank.index() as i64], &[i64::from(std::process::id())])?;
    rank.barrier()?;
    let (marks, mut total) = (store.pull::<i64>("marks", &[0, 1, 2, 3])?, [1i64 << rank.index()]);
    rank.all_reduce(&mut total, Reduce::Sum)?;
    let (marks, [total]) = (Vec::from_iter(marks.iter().map(i64::to_string)).join(","), total);
    let (mutable, frozen) = (memfd_of(store.tensor("marks")?)?, memfd_of(data.tensor("x")?)?);
    println!("Rust {} {marks} {total} {mutable} {frozen}", std::process::id());
    rank.leave()
}
