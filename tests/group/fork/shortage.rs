//! Processes that lack descriptors, address space or standard streams. Each is a rank, so that the tests' own
//! process keeps its limits.

use std::fs::File;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hivemem::{
    Communities, DType, Dataset, Error, Failure, Group, Host, NewTensor, Rank, Result, Store, Tensor, Transport,
};
use nix::libc::EMFILE;
use nix::sys::resource::Resource::{RLIMIT_AS, RLIMIT_NOFILE};
use nix::sys::resource::{RLIM_INFINITY, getrlimit, setrlimit};
use procfs::process::Process;

/// Runs `body` in a process of its own. A panic there or in its ranks fails the test, even if it is caught.
fn alone(body: impl Fn() -> Result<()>) {
    let panicked = Tensor::zeros(DType::Bool, &[1]).unwrap();
    let run = |_| {
        let (panicked, print) = (panicked.clone(), std::panic::take_hook());
        std::panic::set_hook(Box::new(move |info| {
            print(info);
            let _ = panicked.push(&[0], &[true]);
        }));
        body()
    };
    Group::fork(1, run).unwrap();
    assert_eq!(panicked.count_nonzero(), Ok(0), "something panicked");
}

fn first_cause(error: Error) -> Error {
    if let Error::RankFailed { cause: Failure::Error(cause), .. } = error { first_cause(*cause) } else { error }
}

fn open_descriptors() -> usize {
    Process::myself().unwrap().fd_count().unwrap()
}

/// Takes all descriptors but `left`, for as long as the files are held.
fn take_all_but(left: usize) -> Vec<File> {
    let limit = getrlimit(RLIMIT_NOFILE).unwrap().1.min(256);
    setrlimit(RLIMIT_NOFILE, limit, limit).unwrap();
    let mut taken = Vec::from_iter(std::iter::from_fn(|| File::open("/dev/null").ok()));
    taken.truncate(taken.len() - left);
    taken
}

fn work(rank: &Rank) -> Result<Vec<u8>> {
    let (mut store, other) = (Store::new(), 1 - rank.index());
    store.init_data(rank, "x", NewTensor::new(DType::F32, &[4]))?;
    store.pull::<f32>("x", &[0, 3])?;
    rank.send(other, &vec![1u8; 5000])?;
    let message = rank.receive(other)?;
    rank.barrier().map(|()| message)
}

/// Gives `attempt` one more descriptor each time, until it succeeds.
fn with_more_and_more(attempt: impl Fn(usize) -> Result<()>) {
    let before = open_descriptors();
    let outcomes = (0..100).map(|left| attempt(left).map_err(first_cause));
    for (left, error) in outcomes.map_while(Result::err).enumerate() {
        assert!(matches!(error, Error::Os { code: Some(EMFILE), .. }) && left < 99, "with {left} left: {error:?}");
        assert_eq!(open_descriptors(), before, "after {error}");
    }
}

pub fn any_limit_on_descriptors_gives_its_own_error_and_leaks_none() {
    for transport in [Transport::Shared, Transport::Channel] {
        let group = Group::builder(2).transport(transport);
        alone(|| {
            with_more_and_more(|left| {
                let _taken = take_all_but(left);
                group.fork(|rank| work(&rank)).map(drop)
            });
            with_more_and_more(|left| group.fork(|rank| (take_all_but(left), work(&rank)).1).map(drop));
            Ok(())
        });
    }
    // The answer to a rank that joins has several descriptors, of which only some may fit.
    let name = format!("shortage-{}", std::process::id());
    Group::fork(2, |rank| {
        let joining = Group::builder(2).rank(rank.index()).join_timeout(crate::common::TIMEOUT);
        if rank.index() == 0 {
            assert!(joining.join(&name).is_err());
            return Ok(());
        }
        // A pidfd, a socket and the first of the answer's.
        let (before, taken) = (open_descriptors(), take_all_but(3));
        assert!(matches!(joining.join(&name), Err(Error::Os { code: Some(EMFILE), .. })));
        drop(taken);
        assert_eq!(open_descriptors(), before);
        Ok(())
    })
    .unwrap();
}

pub fn a_message_or_result_with_no_address_space_for_it_is_out_of_memory() {
    const LARGE: usize = 48 << 20;
    let leave_room = |room: u64| {
        let used = Process::myself().unwrap().stat().unwrap().vsize;
        setrlimit(RLIMIT_AS, used.saturating_add(room), RLIM_INFINITY).unwrap();
    };
    let send = |rank: Rank| match rank.index() {
        0 => rank.send(1, &"a".repeat(LARGE)),
        _ => {
            leave_room(LARGE as u64 / 2);
            rank.receive::<String>(0).map(drop)
        }
    };
    alone(|| {
        assert!(matches!(Group::fork(2, send).map_err(first_cause), Err(Error::OutOfMemory { .. })));
        leave_room(LARGE as u64 / 2);
        let large = Group::fork(1, |_| {
            leave_room(u64::MAX);
            Ok("a".repeat(LARGE))
        });
        assert!(matches!(large.map(drop), Err(Error::OutOfMemory { .. })));
        Ok(())
    });
}

pub fn a_host_with_no_descriptor_left_tells_its_caller_so() {
    alone(|| {
        let host = Host::start(&Communities::new().nodes(100).generate()?)?;
        let taken = take_all_but(1);
        assert!(matches!(Dataset::attach(host.name()), Err(Error::Os { code: Some(EMFILE), .. })));
        drop(taken);
        Dataset::attach(host.name()).map(drop)
    });
}

pub fn nothing_takes_the_number_of_a_closed_standard_stream() {
    static IS_TAKEN: AtomicBool = AtomicBool::new(false);
    fn with_closed<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
        (0..3).for_each(|number| _ = nix::unistd::close(number));
        let made = call()?;
        let mut files = (0..3).filter_map(|number| std::fs::read_link(format!("/proc/self/fd/{number}")).ok());
        IS_TAKEN.fetch_or(files.any(|file| file.as_os_str() != "/dev/null"), Relaxed);
        Ok(made)
    }
    let body = |rank: Rank| {
        let (mut store, data) = (Store::new(), with_closed(|| Communities::new().nodes(100).generate())?);
        with_closed(|| store.init_data(&rank, "y", NewTensor::new(DType::F32, &[4])))?;
        with_closed(|| work(&rank))?;
        let host = with_closed(|| Host::start(&data))?;
        with_closed(|| Dataset::attach(host.name()))?;
        with_closed(|| Group::builder(1).rank(0).join(&format!("closed-{}", std::process::id())))?;
        Ok(IS_TAKEN.load(Relaxed))
    };
    assert_eq!(Group::fork(2, body), Ok(vec![false; 2]));
}
