#![allow(unsafe_code)]

use std::sync::Arc;

use super::*;
use crate::{Dataset, Domain, Error, NeighborLoader, Update};

fn read(array: &Array) -> Vec<i64> {
    assert_eq!(array.dtype(), DType::I64);
    // SAFETY: the array holds its memory, which nothing writes meanwhile.
    unsafe { std::slice::from_raw_parts(array.data().cast(), array.len()) }.to_vec()
}

#[test]
fn a_write_to_a_frozen_tensors_writable_array_reaches_nobody_else() {
    // The second and third lie in later huge pages of the segment, and the last at its very end.
    let layouts = [300_000, 3, 486_424, 0].map(|len| Tensor::unnamed_layout(DType::I64, &[len]).unwrap());
    let fill = |parts: Vec<&mut [u8]>| {
        parts.into_iter().flat_map(bytemuck::cast_slice_mut).zip(1i64..).for_each(|(to, value)| *to = value);
        Ok(())
    };
    for tensor in Tensor::pack("a test", layouts.into(), fill).unwrap() {
        let (before, array) = (tensor.as_slice::<i64>().unwrap().to_vec(), Array::writable(&tensor).unwrap());
        assert!(array.is_writable() && read(&array) == before);
        // SAFETY: the array is writable, and has so many bytes.
        unsafe { array.data().write_bytes(0, array.bytes()) };
        assert!(read(&array).iter().all(|&value| value == 0));
        assert!(read(&Array::of_tensor(&tensor).unwrap()) == before);
    }
}

#[test]
fn a_dlpack_tensor_holds_its_memory_until_it_is_deleted() {
    let tensor = Tensor::frozen(&[2, 3], &[0i16; 6]).unwrap();
    assert!(dlpack::unversioned(Array::of_tensor(&tensor).unwrap()).is_err());
    let managed = dlpack::versioned(Array::of_tensor(&tensor).unwrap());
    assert!(tensor.has_other_handles());
    // SAFETY: it has two axes, and is deleted once.
    unsafe {
        let exported = &(*managed).dl_tensor;
        assert_eq!([exported.shape, exported.strides].map(|axes| axes.cast::<[i64; 2]>().read()), [[2, 3], [3, 1]]);
        assert_eq!(((*managed).flags, exported.dtype.code, exported.dtype.bits), (dlpack::READ_ONLY, 0, 16));
        (*managed).deleter.unwrap()(managed);
    }
    assert!(!tensor.has_other_handles());
}

#[test]
fn bytes_need_no_alignment_and_any_but_zero_is_true() {
    let flags = mutable(&[3], Elements { dtype: DType::Bool, bytes: &[0, 9, 1] }).unwrap();
    let mut out = [7; 2];
    pull_into(&flags, &[1, 0], DType::Bool, &mut out).unwrap();
    assert_eq!(out, [1, 0]);
    modify(&flags, &[0, 2], |_, row| {
        row[0] ^= 1;
        Ok(())
    })
    .unwrap();
    assert_eq!(flags.pull::<bool>(&[0, 1, 2]).unwrap(), [true, true, false]);

    let (numbers, mut room) = (Tensor::zeros(DType::I32, &[1]).unwrap(), [0x0505_0505u32; 2]);
    let odd = &mut bytemuck::cast_slice_mut(&mut room)[1..5];
    for _ in 0..2 {
        push(&numbers, &[0], Elements { dtype: DType::I32, bytes: odd }, Update::Add).unwrap();
    }
    assert!(matches!(pull_into(&numbers, &[0], DType::F32, odd), Err(Error::WrongDType { .. })));
    assert!(matches!(pull_into(&numbers, &[0], DType::I32, &mut odd[..3]), Err(Error::WrongShape { .. })));
    pull_into(&numbers, &[0], DType::I32, odd).unwrap();
    assert_eq!(odd, [10; 4]);
}

#[test]
fn a_batchs_array_outlasts_its_loader_and_later_batches() {
    let mut data = Dataset::new(Graph::from_edges(3, &[0, 1], &[1, 2]).unwrap());
    data.insert("x", Domain::Node, Tensor::frozen(&[3, 1], &[10i64, 11, 12]).unwrap()).unwrap();
    let loader = NeighborLoader::builder(&data).fanout([1]).seeds([2, 1]).batch_size(1).workers(0).build().unwrap();
    let mut epoch = loader.epoch(0).map(|batch| Arc::new(batch.unwrap()));
    let batch = epoch.next().unwrap();
    let (x, edges) =
        (gathered_array(&batch, &"x".into()).unwrap(), sampled_array(&batch, &"edge_index".into()).unwrap());
    assert!(owned_array(&batch, Owner::Seeds, "edge_label_index").is_none());
    drop((batch, loader, data));
    assert_eq!(epoch.count(), 1);
    assert_eq!((read(&x), read(&edges), edges.shape()), (vec![12, 11], vec![1, 0], &[2, 1][..]));
}
