use std::process::Command;
use std::time::Duration;

use hivemem::{Communities, DType, Dataset, Group, NewTensor, Reduce, Store};
use nix::sys::signal::Signal;

use crate::common::ranks::{fresh_name, part, this_test_as};
use crate::common::{assert_says, eventually, file_names, hivemem, is_running, kill, run, start};

fn launch_shell(options: &str, script: &str) -> Command {
    let mut command = hivemem(&format!("launch {options} -- sh -c"), &[]);
    command.arg(script);
    command
}

/// Launches the current test, as the child of a shell if `wrapped`.
fn launch_this_test(options: &str, wrapped: bool) -> Command {
    let mut command = launch_shell(options, if wrapped { "\"$0\" \"$@\"; exit" } else { "exec \"$0\" \"$@\"" });
    let test = this_test_as("");
    command.arg(std::env::current_exe().unwrap()).args(test.get_args()).env("TEST_PART", "a rank");
    command
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::from_iter(text.lines());
    lines.sort_unstable();
    lines
}

#[test]
fn every_line_of_output_has_its_rank() {
    let ended = run(launch_shell("-n 2", "echo $HIVEMEM_RANK of $HIVEMEM_SIZE; echo oops >&2; printf 'no end'"));
    assert_eq!(sorted_lines(&ended.stderr), ["[0] oops", "[1] oops"]);
    assert_eq!(sorted_lines(&ended.text()), ["[0] 0 of 2", "[0] no end", "[1] 1 of 2", "[1] no end"]);
    let text = run(launch_shell("-n 3", "seq 100000 130000")).text();
    assert!(text.lines().count() == 90_003 && text.lines().all(|line| line.len() == "[0] 100000".len()));
}

#[test]
fn launched_ranks_join_and_attach_on_the_launchers_transport() {
    if part().is_some() {
        let (rank, data) =
            (Group::join("any").unwrap(), Dataset::attach(&std::env::var("HIVEMEM_DATASET").unwrap()).unwrap());
        let mut nodes = [data.graph().num_nodes() as i64];
        rank.all_reduce(&mut nodes, Reduce::Sum).unwrap();
        println!("\n{} nodes over {}", nodes[0], rank.transport());
        std::process::exit(0);
    }
    let folder = tempfile::tempdir().unwrap();
    Communities::new().nodes(500).generate().unwrap().save(&folder).unwrap();
    for (flag, transport, wrapped) in [("", "shared", false), ("--transport channel", "channel", true)] {
        let text = run(launch_this_test(&format!("-n 3 --dataset {} {flag}", folder.path().display()), wrapped)).text();
        (0..3).for_each(|rank| assert_says(&text, &[&format!("[{rank}] 1500 nodes over {transport}")]));
    }
}

#[test]
fn the_status_is_the_first_failures_and_the_rest_are_ended() {
    if part().is_some() {
        let rank = Group::join("any").unwrap();
        if rank.index() == 1 {
            // The others see this rank leave, and exit before it does.
            drop(rank);
            std::thread::sleep(Duration::from_millis(200));
            std::process::exit(7);
        }
        std::process::exit(if rank.barrier().is_err() { 3 } else { 0 });
    }
    let cases = [
        (launch_this_test("-n 3 --grace 100", false), 7, "exited with status 7"),
        (launch_shell("-n 3 --grace 0.1", "[ $HIVEMEM_RANK = 1 ] && exit 5; sleep 1000"), 5, "exited with status 5"),
        (launch_shell("-n 2 --grace 0", "[ $HIVEMEM_RANK = 1 ] && kill -9 $$; sleep 1000"), 137, "killed by SIGKILL"),
    ];
    for (command, status, cause) in cases {
        let ended = run(command);
        assert_says(&ended.stderr, &["error: rank 1 (pid ", cause]);
        assert_eq!(ended.status.code(), Some(status));
    }
    let mut ignoring = Command::new("python3");
    ignoring.args([
        "-c",
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execv(sys.argv[1], sys.argv[1:])",
    ]);
    ignoring.args([env!("CARGO_BIN_EXE_hivemem"), "launch", "-n", "2", "true"]);
    run(ignoring).text();
    run(hivemem("launch -n 2 -- no-such-program", &[])).refused(&["cannot run \"no-such-program\""]);
    run(hivemem("launch -n 1 --json -- true", &[])).refused(&["no --json"]);
    run(hivemem("launch -n 0 -- true", &[])).refused(&["from 1 to 256 ranks"]);
    run(hivemem("launch -n 1 --transport tcp -- true", &[])).refused(&["shared and channel"]);
}

#[test]
fn signals_are_forwarded_and_a_ranks_children_end_with_it() {
    let folder = tempfile::tempdir().unwrap();
    let script = "trap '' TERM; sleep 1000 & trap 'echo got it; exit 0' TERM; touch $!; wait";
    let mut command = launch_shell("-n 2", script);
    command.current_dir(&folder);
    let launcher = start(command);
    let children = eventually("the ranks", || Some(file_names(folder.path())).filter(|names| names.len() == 2));
    kill(launcher.pid(), Signal::SIGTERM);
    assert_eq!(sorted_lines(&launcher.wait().text()), ["[0] got it", "[1] got it"]);
    eventually("the children to end", || (!children.iter().any(|pid| is_running(pid.parse().unwrap()))).then_some(()));
}

#[test]
fn a_killed_launcher_takes_the_programs_under_its_wrappers_with_it() {
    for wrapper in ["env -i", "timeout 1000", "setsid -w"] {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("trap '' HUP TERM IO; {wrapper} sh -c 'sleep 1000 & touch $!; wait'; exit");
        let mut command = launch_shell("-n 2", &script);
        command.current_dir(&folder);
        let launcher = start(command);
        let programs = eventually("the ranks", || Some(file_names(folder.path())).filter(|names| names.len() == 2));
        kill(launcher.pid(), Signal::SIGKILL);
        eventually("the programs to end", || {
            (!programs.iter().any(|pid| is_running(pid.parse().unwrap()))).then_some(())
        });
    }
}

#[test]
fn a_launch_that_ends_leaves_only_a_daemon_running() {
    let folder = tempfile::tempdir().unwrap();
    let script = "for wrapper in 'timeout 100' setsid; do $wrapper sh -c 'echo $$ > $0.new; mv $0.new $0; exec sleep 100' \
        $wrapper >/dev/null 2>&1 & done; until [ -e timeout ] && [ -e setsid ]; do sleep 0.01; done";
    let mut command = launch_shell("-n 1", script);
    command.current_dir(&folder);
    run(command).text();
    let pid = |name| std::fs::read_to_string(folder.path().join(name)).unwrap().trim().parse().unwrap();
    eventually("the program to end", || (!is_running(pid("timeout"))).then_some(()));
    assert!(is_running(pid("setsid")));
    kill(pid("setsid"), Signal::SIGKILL);
}

#[test]
fn ls_shows_what_each_rank_waits_at_and_no_rank_outlives_the_launcher() {
    if part().is_some() {
        let (rank, mut store) = (Group::join("any").unwrap(), Store::new());
        store
            .init_data(&rank, "memory", NewTensor::new(DType::F32, &[1 << 20, 4]).init(hivemem::Init::constant(1.0)))
            .unwrap();
        let _role = rank.role(["trainer", "sampler"][rank.index()]).unwrap();
        if rank.index() == 0 {
            let _ = rank.barrier();
        }
        std::thread::sleep(crate::common::TIMEOUT);
        return;
    }
    let name = fresh_name();
    let launcher = start(launch_this_test(&format!("-n 2 --name {name}"), true));
    let group = eventually("the ranks to wait", || {
        let listed = run(hivemem("ls --json", &[])).json();
        let group = listed["groups"].as_array()?.iter().find(|group| group["name"] == *name)?;
        (group["ranks"][0]["waiting_at"] == "a barrier" && group["ranks"][1]["state"] == "running")
            .then(|| group.clone())
    });
    assert!(group["pid"] == launcher.pid() && group["transport"] == "shared" && group["ranks"][1]["role"] == "sampler");
    assert!(group["tensors"][0]["bytes"] == 16 << 20 && group["pss_bytes"].as_u64().unwrap() > 16 << 20);
    assert_says(
        run(hivemem(&format!("ls {name}"), &[])).text(),
        &["a group of 2", "trainer  waiting  a barrier", "memory"],
    );

    kill(launcher.pid(), Signal::SIGKILL);
    let pids = [0, 1].map(|rank| group["ranks"][rank]["pid"].as_u64().unwrap() as u32);
    eventually("the ranks to end", || (!pids.into_iter().any(is_running)).then_some(()));
    eventually("the name to go", || hivemem::Status::of(&name).err());
}
