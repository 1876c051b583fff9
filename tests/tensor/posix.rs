//! Copying tensors from and to named POSIX segments.

use std::process::Command;

use hivemem::{DType, Tensor};
use shared_memory::ShmemConf;

use crate::common::ranks::fresh_name;
use crate::common::{assert_says, run};

/// Unlinks a segment.
struct Segment(String);

impl Drop for Segment {
    fn drop(&mut self) {
        let _ = nix::sys::mman::shm_unlink(&*self.0);
    }
}

/// Runs `code` with `segment` open, and leaves the segment in place.
fn python(Segment(name): &Segment, options: &str, code: &str) -> String {
    let mut python = Command::new("python3");
    python.arg("-c").arg(format!(
        "import struct, sys\nfrom multiprocessing import resource_tracker, shared_memory\n\
         resource_tracker.register = lambda *_: None\n\
         segment = shared_memory.SharedMemory(sys.argv[1]{options})\n{code}"
    ));
    python.arg(name);
    run(python).text()
}

#[test]
fn pythons_segments_are_copied_in_and_out() {
    let (theirs, ours) = (Segment(fresh_name()), Segment(fresh_name()));
    python(&theirs, ", create=True, size=28", "struct.pack_into('7f', segment.buf, 0, *range(7))");
    let tensor = Tensor::from_posix_segment(&theirs.0, DType::F32, &[3, 2]).unwrap();
    assert_eq!(tensor.as_slice::<f32>().unwrap(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);

    let changed = tensor.to_mutable().unwrap();
    changed.push(&[1], &[8f32, 9.0]).unwrap();
    let show = "print(*map(int, struct.unpack(f'{segment.size // 4}f', segment.buf)))";
    for (segment, expected) in [(&ours, "0 1 8 9 4 5\n"), (&theirs, "0 1 8 9 4 5 6\n")] {
        changed.to_posix_segment(&segment.0).unwrap();
        assert_eq!(python(segment, "", show), expected);
    }
}

#[test]
fn a_missing_or_short_segment_is_named_and_left_alone() {
    let segment = Segment(fresh_name());
    let read = |len| Tensor::from_posix_segment(&segment.0, DType::U8, &[len]);
    assert_says(read(1).unwrap_err(), &[&segment.0, "No such file"]);
    Tensor::frozen(&[2], &[1u8, 2]).unwrap().to_posix_segment(&segment.0).unwrap();
    assert_says(read(3).unwrap_err(), &["3 bytes for u8 [3]", "found 2 bytes"]);
    assert_says(Tensor::zeros(DType::U8, &[3]).unwrap().to_posix_segment(&segment.0).unwrap_err(), &["found 2 bytes"]);
    assert_eq!(read(2).unwrap().as_slice::<u8>().unwrap(), [1, 2]);
    assert_says(Tensor::from_posix_segment("a/b", DType::U8, &[1]).unwrap_err(), &["no slash"]);
}

#[test]
#[allow(unsafe_code)]
fn segments_of_the_shared_memory_crate_are_copied_in_and_out() {
    let mut theirs = ShmemConf::new().size(6).create().unwrap();
    // SAFETY: nothing else touches the segment meanwhile.
    unsafe { theirs.as_slice_mut() }.copy_from_slice(&[1, 0, 2, 0, 3, 0]);
    let tensor = Tensor::from_posix_segment(theirs.get_os_id(), DType::I16, &[3]).unwrap().to_mutable().unwrap();
    assert_eq!(tensor.pull::<i16>(&[0, 1, 2]).unwrap(), [1, 2, 3]);

    tensor.push(&[1], &[-1i16]).unwrap();
    let ours = Segment(format!("/{}", fresh_name()));
    tensor.to_posix_segment(theirs.get_os_id()).and(tensor.to_posix_segment(&ours.0)).unwrap();
    for segment in [&theirs, &ShmemConf::new().os_id(&ours.0).open().unwrap()] {
        // SAFETY: as above.
        assert_eq!(unsafe { segment.as_slice() }, [1, 0, 255, 255, 3, 0]);
    }
}
