//! Tensors that a host serves live.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hivemem::testing::{self, Ranks};
use hivemem::{Client, DType, Dataset, Domain, Error, Graph, Host, Live, Store, Tensor, Update, binding};

use crate::common::ranks::{can_change_user, fresh_name, part, this_test_as};
use crate::common::{assert_says, run};

fn counters() -> Dataset {
    let mut data = Dataset::new(Graph::from_edges(2, &[0], &[1]).unwrap());
    for key in ["copied", "seen", "open"] {
        data.insert(key, Domain::Node, Tensor::zeros(DType::I64, &[2]).unwrap()).unwrap();
    }
    data
}

#[test]
fn only_the_tensors_that_are_named_are_live_and_they_stay_so_in_later_generations() {
    let data = counters();
    let host = Host::builder().live("seen", Live::ReadOnly).live("open", Live::Writable).start(&data).unwrap();
    let mut client = Client::attach(host.name()).unwrap();
    let look = |data: &Dataset| ["copied", "seen", "open"].map(|key| data.store().pull::<i64>(key, &[1]).unwrap()[0]);
    data.store().keys().for_each(|key| data.store().push(key, &[1], &[7i64]).unwrap());
    assert_eq!(look(client.dataset()), [0, 7, 7]);

    host.publish(&data).unwrap();
    assert!(client.refresh().unwrap());
    client.dataset().store().push("open", &[1], &[9i64]).unwrap();
    assert_eq!([look(&data), look(client.dataset())], [[7, 7, 9]; 2]);
    let lacking = Dataset::new(data.graph().clone());
    assert!(matches!(host.publish(&lacking), Err(Error::NotFound { .. })));
    assert_says(Tensor::attach(host.name()).unwrap_err(), &["\"copied\"", "one must be named"]);
}

#[test]
fn every_way_of_writing_a_read_only_tensor_is_an_error() {
    let own = Tensor::mutable(&[2], &[1f32, 2.0]).unwrap();
    let host = Host::builder().share(&own, Live::ReadOnly).unwrap();
    let seen = Tensor::attach(host.name()).unwrap();
    assert!(own.is_writable() && !seen.is_writable() && !seen.is_frozen());
    let errors = [
        seen.push(&[0], &[0f32]).unwrap_err(),
        seen.push_with(&[0], &[0f32], Update::Add).unwrap_err(),
        seen.modify::<f32>(&[0], |_, _| ()).unwrap_err(),
        Host::builder().share(&seen, Live::Writable).unwrap_err(),
        binding::Array::writable(&seen).unwrap_err(),
    ];
    assert!(errors.iter().all(|error| matches!(error, Error::ReadOnly { .. })), "{errors:?}");
    assert!(!binding::Array::of_tensor(&seen).unwrap().is_writable());
    let descriptor = binding::segment(&seen).unwrap().descriptor;
    assert_eq!(nix::unistd::write(descriptor, &[0]), Err(nix::errno::Errno::EBADF));

    let passed_on = Host::builder().share(&seen, Live::ReadOnly).unwrap();
    own.push(&[1], &[5f32]).unwrap();
    assert_eq!(Tensor::attach(passed_on.name()).unwrap().pull::<f32>(&[0, 1]).unwrap(), [1.0, 5.0]);
    let frozen = own.to_frozen().unwrap();
    assert!(matches!(Host::builder().share(&frozen, Live::Writable), Err(Error::Frozen { .. })));
}

#[test]
fn a_restore_over_a_read_only_tensor_is_an_error() {
    let folder = testing::folder();
    testing::run(1, |rank| {
        let (own, mut saved, mut attached) = (Tensor::zeros(DType::F32, &[2])?, Store::new(), Store::new());
        let host = Host::builder().share(&own, Live::ReadOnly)?;
        saved.insert("x", own)?;
        saved.checkpoint(&rank, &folder)?;
        attached.insert("x", Tensor::attach(host.name())?)?;
        assert_says(attached.restore(&rank, &folder).unwrap_err(), &["read-only"]);
        Ok(())
    });
}

#[test]
fn another_user_cannot_open_a_read_only_tensor_again_for_writing() {
    if let Some(name) = part() {
        let seen = Tensor::attach(&name).unwrap();
        let number = std::os::fd::AsRawFd::as_raw_fd(&binding::segment(&seen).unwrap().descriptor);
        let open = |write| File::options().read(true).write(write).open(format!("/proc/self/fd/{number}"));
        assert_eq!(open(true).unwrap_err().kind(), std::io::ErrorKind::PermissionDenied);
        assert!(open(false).is_ok() && seen.pull::<i64>(&[0]).unwrap() == [7]);
    } else if can_change_user() {
        let own = Tensor::mutable(&[1], &[7i64]).unwrap();
        let host = Host::builder().allow_user("65534").share(&own, Live::ReadOnly).unwrap();
        let mut client = this_test_as(&format!("{}@0", host.name()));
        client.uid(65534).gid(65534);
        assert_says(run(client).text(), &["1 passed"]);
    }
}

#[test]
fn unrelated_processes_that_add_at_once_lose_nothing() {
    let names = testing::run(1, |_| Ok(fresh_name()));
    let owner = (!testing::is_rank()).then(|| {
        let total = Tensor::zeros(DType::I64, &[1, 64]).unwrap();
        (Host::builder().name(&names[0]).share(&total, Live::Writable).unwrap(), total)
    });
    testing::run(3, |_| {
        let total = Tensor::attach(&names[0])?;
        (0..20_000).try_for_each(|_| total.push_with(&[0], &[1i64; 64], Update::Add))
    });
    assert_eq!(owner.unwrap().1.pull::<i64>(&[0]).unwrap(), [60_000; 64]);
}

#[test]
fn a_read_only_client_gets_whole_rows_from_a_writer_that_never_pauses() {
    for width in [16, 1 << 18] {
        let (own, is_done) = (Tensor::zeros(DType::I32, &[1, width]).unwrap(), AtomicBool::new(false));
        let host = Host::builder().share(&own, Live::ReadOnly).unwrap();
        let seen = Tensor::attach(host.name()).unwrap();
        let rows = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    own.modify::<i32>(&[0; 100], |_, row| row.fill(row[0] + 1)).unwrap();
                }
            });
            let mut changing = std::iter::repeat_with(|| seen.pull::<i32>(&[0]))
                .skip_while(|row| matches!(row, Ok(row) if row[0] == 0));
            let rows = Vec::from_iter(changing.by_ref().take(30));
            is_done.store(true, Relaxed);
            rows
        });
        assert!(rows.into_iter().map(Result::unwrap).all(|row| row.iter().all(|&value| value == row[0])));
    }
}

#[test]
fn a_death_within_a_push_is_an_error_for_the_owner_and_for_readers_even_with_no_host() {
    let own = Tensor::zeros(DType::F32, &[4]).unwrap();
    Ranks::new(1).try_run(|_| own.modify::<f32>(&[2], |_, _| testing::die())).error.unwrap();
    let seen = Tensor::attach(Host::builder().share(&own, Live::ReadOnly).unwrap().name()).unwrap();
    for tensor in [own, seen] {
        assert!(matches!(tensor.pull::<f32>(&[2]), Err(Error::TornRow { .. })));
        assert_eq!(tensor.pull::<f32>(&[1]).unwrap(), [0.0]);
    }
}
