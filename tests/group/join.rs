use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use hivemem::{Error, Group, Rank, Reduce, Status, Store, Transport};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::Signal;
use nix::sys::socket::{self, AddressFamily, Backlog, MsgFlags, SockFlag, SockType, UnixAddr};

use crate::common::ranks::{can_change_user, fresh_name, part, this_test_as};
use crate::common::releases::assert_refused_across_releases;
use crate::common::{Running, assert_says, eventually, kill, run, start};

const OURS: [&str; 2] = ["HIVEMEM_RANK", "HIVEMEM_SIZE"];

/// This test's ranks, which find the group's name in `part`.
fn start_ranks(name: &str, [rank, size]: [&str; 2], count: usize) -> Vec<Running> {
    let start_rank = |index: usize| {
        let mut command = this_test_as(name);
        command.env(rank, index.to_string()).env(size, count.to_string());
        start(command)
    };
    (0..count).rev().map(start_rank).collect::<Vec<_>>().into_iter().rev().collect()
}

fn work(rank: Rank) -> Result<(), Error> {
    let (mut store, mut total) = (Store::new(), [1]);
    rank.all_reduce(&mut total, Reduce::Sum)?;
    store.put(&rank, "x", &[1], &[rank.index() as i64])?;
    let ids = Vec::from_iter(0..total[0]);
    assert!(ids.len() == rank.size() && store.pull::<i64>("x", &ids)? == ids);
    rank.leave()
}

#[test]
fn ranks_join_by_name_or_path_under_any_launcher_and_again_at_once() {
    if let Some(name) = part() {
        let join = |transport| Group::from_env()?.transport(transport).join(&name).and_then(work);
        return [Transport::Shared, Transport::Channel, Transport::Shared].into_iter().try_for_each(join).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket").into_os_string().into_string().unwrap();
    // A killed run has left this.
    drop(std::os::unix::net::UnixListener::bind(&path).unwrap());
    let (this_thread, mut two_cores) = (nix::unistd::Pid::from_raw(0), CpuSet::new());
    let allowed = sched_getaffinity(this_thread).unwrap();
    let cores = (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true));
    cores.take(2).for_each(|core| two_cores.set(core).unwrap());
    sched_setaffinity(this_thread, &two_cores).unwrap();
    let cases = [
        (fresh_name(), OURS, 16),
        (path, ["LOCAL_RANK", "LOCAL_WORLD_SIZE"], 3),
        (fresh_name(), ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"], 2),
        (fresh_name(), ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"], 1),
    ];
    for (name, variables, count) in cases {
        start_ranks(&name, variables, count).into_iter().for_each(|rank| drop(rank.wait().text()));
    }
    assert_eq!(crate::common::file_names(folder.path()), [""; 0]);
}

/// One of two ranks of one of two torchrun agents.
fn start_under_agent(part: &str, agent: usize, restart: usize, index: usize) -> Running {
    let mut command = this_test_as(part);
    command.envs([("LOCAL_WORLD_SIZE", "2"), ("WORLD_SIZE", "4"), ("TORCHELASTIC_RUN_ID", part)]);
    let numbers = [
        ("LOCAL_RANK", index),
        ("RANK", 2 * agent + index),
        ("GROUP_RANK", agent),
        ("TORCHELASTIC_RESTART_COUNT", restart),
    ];
    command.envs(numbers.map(|(name, number)| (name, number.to_string())));
    start(command)
}

#[test]
fn two_agents_on_one_machine_form_two_groups_with_no_name() {
    if part().is_some() {
        let rank = Group::join_job().unwrap();
        let here = rank.all_gather(&[rank.global_index() as i64]).unwrap().concat();
        let role = rank.role(&rank.index().to_string()).unwrap();
        println!("{here:?} of {}, {} of {}", rank.global_size(), role.global_index(), role.global_size());
        return rank.leave().unwrap();
    }
    let run = fresh_name();
    let ranks =
        [(0, 0), (1, 1), (1, 0), (0, 1)].map(|(agent, index)| (agent, start_under_agent(&run, agent, 0, index)));
    for (agent, rank) in ranks {
        assert_says(rank.wait().text(), &[["[0, 1] of 4, 0 of 2", "[2, 3] of 4, 1 of 2"][agent]]);
    }
}

#[test]
fn a_named_group_refuses_another_agents_rank_and_a_restarted_one() {
    if let Some(name) = part() {
        return println!("{:?}", Group::join(&name).and_then(Rank::leave).map_err(|error| error.to_string()));
    }
    let name = fresh_name();
    let first = start_under_agent(&name, 0, 0, 0);
    for (agent, restart) in [(1, 0), (0, 1)] {
        assert_says(start_under_agent(&name, agent, restart, 1).wait().text(), &["belongs to another job"]);
    }
    for rank in [start_under_agent(&name, 0, 0, 1), first] {
        assert_says(rank.wait().text(), &["Ok(())"]);
    }
}

#[test]
fn the_death_of_any_joined_rank_wakes_the_rest() {
    if let Some(name) = part() {
        let rank = Group::join(&name).unwrap();
        return println!("{}", rank.try_receive::<()>(Duration::MAX).unwrap_err());
    }
    for victim in [0, 2] {
        let name = fresh_name();
        let mut ranks = start_ranks(&name, OURS, 3);
        let all_wait = |status: Status| {
            status.ranks.iter().filter(|rank| rank.waiting_at.as_deref() == Some("a receive")).count() == 3
        };
        eventually("the ranks to wait", || Status::of(&name).is_ok_and(all_wait).then_some(()));
        let pid = ranks[victim].pid();
        kill(pid, Signal::SIGKILL);
        ranks.remove(victim);
        let expected = format!("rank {victim} (pid {pid}) ended without leaving its group while ranks");
        ranks.into_iter().for_each(|rank| assert_says(rank.wait().text(), &[&expected]));
        assert!(matches!(Status::of(&name), Err(Error::NotFound { .. })));
    }
}

#[test]
fn those_who_outlive_rank_0_get_an_error_and_no_hang() {
    if let Some(name) = part() {
        let rank = Group::join(&name).unwrap();
        if rank.index() == 1 {
            assert_says(rank.try_receive::<()>(Duration::MAX).unwrap_err(), &["rank 0", "should leave it last"]);
            rank.check().unwrap();
        }
        return;
    }
    start_ranks(&fresh_name(), OURS, 2).into_iter().for_each(|rank| drop(rank.wait().text()));
}

#[test]
#[allow(unsafe_code)]
fn a_child_of_a_dead_rank_0_keeps_neither_the_name_nor_the_others() {
    if let Some(name) = part() {
        let (rank, mut store) = (Group::join(&name).unwrap(), Store::new());
        let alone = rank.role(&rank.index().to_string()).unwrap();
        if rank.index() == 0 {
            // SAFETY: the child takes no lock but the allocator's, which `fork` resets.
            // It lives until the test removes its folder.
            if unsafe { nix::unistd::fork() }.unwrap().is_child() {
                std::fs::write("child", "").unwrap();
                while std::env::current_dir().is_ok() {
                    std::thread::sleep(Duration::from_millis(20));
                }
                hivemem::testing::die();
            }
            // Rank 1 is then sure to be waiting for an answer.
            kill(std::process::id(), Signal::SIGSTOP);
            std::thread::sleep(crate::common::TIMEOUT);
        }
        return println!("{}", (0..).find_map(|_| store.map_shared_data(&alone).err()).unwrap());
    }
    let (name, folder) = (fresh_name(), tempfile::tempdir().unwrap());
    let [first, second] = ["0", "1"].map(|index| {
        let mut command = this_test_as(&name);
        command.env(OURS[0], index).env(OURS[1], "2").current_dir(&folder);
        start(command)
    });
    let state = || procfs::process::Process::new(first.pid() as i32).unwrap().stat().unwrap().state;
    let has_run = || folder.path().join("child").exists();
    eventually("rank 0 to stop and its child to run", || (state() == 'T' && has_run()).then_some(()));
    kill(first.pid(), Signal::SIGKILL);
    assert_says(second.wait().text(), &["rank 0", "ended without leaving"]);
    Group::builder(1).rank(0).join(&name).unwrap().leave().unwrap();
}

#[test]
fn rank_0_waits_to_leave_for_longer_than_the_timeout() {
    let name = &fresh_name();
    let work = |index| {
        let rank = Group::builder(2).rank(index).timeout(Duration::from_secs(1)).join(name)?;
        std::thread::sleep(Duration::from_millis(1300) * index as u32);
        rank.leave()
    };
    let left = std::thread::scope(|scope| {
        [0, 1].map(|index| scope.spawn(move || work(index))).map(|rank| rank.join().unwrap())
    });
    assert_eq!(left, [Ok(()), Ok(())]);
}

/// Runs `test` while a thread waits as rank 0 of 2.
fn with_rank_0(name: &str, test: impl FnOnce()) {
    std::thread::scope(|scope| {
        let join =
            |index| Group::builder(2).rank(index).join_timeout(crate::common::TIMEOUT).join(name).and_then(Rank::leave);
        let first = scope.spawn(move || join(0));
        eventually("the group", || {
            Status::of(name).ok().filter(|status| status.ranks.first().is_some_and(|rank| rank.pid.is_some()))
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        assert_eq!((join(1), first.join().unwrap()), (Ok(()), Ok(())));
        outcome.unwrap();
    });
}

#[test]
fn a_process_that_does_not_fit_is_refused_and_harms_no_other() {
    if let Some(name) = part() {
        return println!("{}", Group::join(&name).unwrap_err());
    }
    let name = fresh_name();
    with_rank_0(&name, || {
        assert_says(Group::builder(2).rank(0).join(&name).unwrap_err(), &[&name, "already exists"]);
        assert_says(Group::builder(3).rank(1).join(&name).unwrap_err(), &["has 2 ranks", "rank 1 of 3"]);
        assert_says(
            Group::builder(2).rank(1).transport(Transport::Channel).join(&name).unwrap_err(),
            &["uses the shared transport"],
        );
        assert_says(hivemem::Dataset::attach(&name).unwrap_err(), &["is a group, and no host"]);
        let cases = [
            (&[("LOCAL_RANK", "1"), ("LOCAL_WORLD_SIZE", "2"), ("MASTER_PORT", "1")][..], "belongs to another job"),
            (&[(OURS[0], "one"), (OURS[1], "2")], "HIVEMEM_RANK is \"one\""),
            (&[(OURS[0], "2"), (OURS[1], "2")], "no rank 2 of 2"),
            (&[], "nothing says which rank this is"),
        ];
        for (variables, cause) in cases {
            let mut command = this_test_as(&name);
            command.envs(variables.iter().copied());
            assert_says(run(command).text(), &[cause]);
        }
    });
    for name in ["", "two words", &"n".repeat(81), &"/p".repeat(54)] {
        assert!(matches!(Group::builder(1).rank(0).join(name), Err(Error::Invalid { .. })), "{name}");
    }
}

#[test]
fn a_join_that_times_out_says_who_is_missing() {
    let join =
        |index| Group::builder(3).rank(index).join_timeout(Duration::from_millis(50)).join(&fresh_name()).unwrap_err();
    assert_says(join(0), &["ranks 1 and 2 to reach the group's start"]);
    assert_says(join(1), &["the coordinator of group"]);
}

#[test]
fn another_users_process_is_refused() {
    if let Some(name) = part() {
        println!("{}", Group::builder(2).rank(1).join(&name).unwrap_err());
        return println!("{}", Status::of(&name).unwrap_err());
    }
    let name = fresh_name();
    if can_change_user() {
        with_rank_0(&name, || {
            let mut command = this_test_as(&format!("{name}@root"));
            command.uid(65534).gid(65534);
            assert_says(
                run(command).text(),
                &["held by user 0, and not by user 65534", "belongs to user 0, and not to user 65534"],
            );
        });
    }
}

#[test]
fn another_protocol_version_is_refused_at_both_ends() {
    let (folder, frame) = (tempfile::tempdir().unwrap(), b"hivemem\0\x03\0\0\0\0");
    let [ours, theirs] =
        ["ours", "theirs"].map(|name| folder.path().join(name).into_os_string().into_string().unwrap());
    let open = || socket::socket(AddressFamily::Unix, SockType::SeqPacket, SockFlag::SOCK_CLOEXEC, None).unwrap();
    with_rank_0(&ours, || {
        let (caller, mut answer) = (open(), [0; 500]);
        socket::connect(caller.as_raw_fd(), &UnixAddr::new(&*ours).unwrap()).unwrap();
        socket::send(caller.as_raw_fd(), frame, MsgFlags::empty()).unwrap();
        socket::recv(caller.as_raw_fd(), &mut answer, MsgFlags::empty()).unwrap();
        assert_says(String::from_utf8_lossy(&answer), &["speaks version 3 of hivemem's protocol"]);
    });

    let listener = open();
    socket::bind(listener.as_raw_fd(), &UnixAddr::new(&*theirs).unwrap()).unwrap();
    socket::listen(&listener, Backlog::MAXCONN).unwrap();
    std::thread::spawn(move || {
        socket::send(socket::accept4(&listener, SockFlag::SOCK_CLOEXEC)?.as_raw_fd(), frame, MsgFlags::empty())
    });
    assert_says(Group::builder(2).rank(1).join(&theirs).unwrap_err(), &["speaks version 3", "this process version 6"]);
}

#[test]
fn a_group_and_a_rank_of_different_releases_refuse_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}/group", folder.path().display());
    with_rank_0(&path, || {
        assert_refused_across_releases(&path, |path| Group::builder(2).rank(1).join(path).unwrap_err());
    });
}

#[test]
fn a_temporary_folder_that_is_missing_is_named() {
    if part().is_some() {
        let rank = Group::builder(1).rank(0).join(&fresh_name()).unwrap();
        return println!("{}", rank.send(0, &0).unwrap_err());
    }
    let mut command = this_test_as("a rank");
    command.env("TMPDIR", "/no/such/folder");
    assert_says(run(command).text(), &["cannot make a folder in /no/such/folder"]);
}
