//! Ranks that die, restarts, and draining.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use std::{process, thread};

use hivemem::serve::Caller;
use hivemem::{Error, Group, Reduce};
use nix::sys::signal::Signal::{SIGKILL, SIGTERM};

use crate::batching::gated;
use crate::common::releases::assert_refused_across_releases;
use crate::common::{TIMEOUT, assert_says, eventually, is_running, kill};
use crate::{Board, add, call, fresh_address, http, numbers, tests, values};

fn die() -> ! {
    kill(process::id(), SIGKILL);
    unreachable!()
}

tests![
    a_rank_that_dies_or_fails_while_it_loads_fails_the_start_with_the_cause,
    a_dead_rank_fails_the_batch_in_flight_and_readiness_is_off_until_it_is_back,
    an_idle_rank_that_is_killed_turns_readiness_off_and_comes_back,
    a_stage_that_is_stuck_or_leaves_its_peers_in_a_collective_is_restarted,
    the_server_gives_up_after_its_limit_of_restarts,
    requests_that_kill_ranks_never_end_the_server_but_ranks_that_keep_dying_idle_do,
    sigterm_drains_and_a_killed_server_leaves_no_rank,
    each_of_64_clients_gets_its_own_answer_or_a_clear_error_while_ranks_are_killed,
    a_servable_and_a_caller_of_different_releases_refuse_each_other,
];

fn a_servable_and_a_caller_of_different_releases_refuse_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let path = format!("{}/servable", folder.path().display());
    let servable = numbers().address(&path);
    let server = servable.fork(|stage| stage.serve(|inputs, outputs| add(1, "y", inputs, outputs))).unwrap();
    assert_refused_across_releases(&path, |path| Caller::connect(path).unwrap_err());
    assert_eq!(call(&server.caller(), &[1]), Ok(vec![2]));
}

fn a_rank_that_dies_or_fails_while_it_loads_fails_the_start_with_the_cause() {
    let start = |load: fn() -> hivemem::Result<()>| {
        let server = numbers().rank_size(3).start_timeout(TIMEOUT).fork(|stage| {
            if stage.group().index() == 1 {
                load()?;
            }
            stage.serve(|_, _| Ok(()))
        });
        server.unwrap_err()
    };
    assert_says(start(|| die()), &["rank 1", "SIGKILL"]);
    assert_says(start(|| Err(Error::other("no weights"))), &["rank 1", "no weights"]);
    let stuck = numbers().start_timeout(Duration::from_millis(200)).fork(|_| {
        thread::sleep(TIMEOUT);
        Ok(())
    });
    assert_says(stuck.unwrap_err(), &["gave up after 200ms", "rank 0"]);
}

fn a_dead_rank_fails_the_batch_in_flight_and_readiness_is_off_until_it_is_back() {
    let board = Board::new();
    board.set(0, 1);
    let server = numbers()
        .rank_size(4)
        .stage_size(2)
        .http_port(0)
        .fork(|stage| {
            board.wait_for(0, 1);
            stage.serve(|inputs, outputs| {
                if stage.group().index() == 2 && values(inputs, "y") == [1] {
                    die();
                }
                add(1, "y", inputs, outputs)
            })
        })
        .unwrap();
    let caller = server.caller();
    board.set(0, 0);
    assert_says(call(&caller, &[0]).unwrap_err(), &["rank 2", "SIGKILL"]);
    assert_eq!(caller.is_ready(), Ok(false));
    http::get(&server, "/v2/health/ready").refuses(503, &["restarting", "rank 2"]);
    assert_eq!(http::get(&server, "/v2/health/live").status, 200);
    board.set(0, 1);
    assert_eq!(call(&caller, &[5]), Ok(vec![7]));
    assert_eq!(caller.is_ready(), Ok(true));
    assert_says(http::get(&server, "/metrics").text(), &["hivemem_restarts_total{model=\"m\",version=\"1\"} 1"]);
}

fn an_idle_rank_that_is_killed_turns_readiness_off_and_comes_back() {
    let board = Board::new();
    board.set(0, 1);
    let server = numbers().rank_size(2).fork(|stage| {
        board.wait_for(0, 1);
        board.set(1 + stage.group().index(), process::id().into());
        stage.serve(|inputs, outputs| add(1, "y", inputs, outputs))
    });
    let (server, victim) = (server.unwrap(), board.get(2));
    let caller = server.caller();
    board.set(0, 0);
    kill(victim as u32, SIGKILL);
    eventually("readiness to turn off", || (caller.is_ready() == Ok(false)).then_some(()));
    board.set(0, 1);
    eventually("readiness to return", || (caller.is_ready() == Ok(true)).then_some(()));
    assert!(board.get(2) != victim && call(&caller, &[5]) == Ok(vec![6]));
}

fn a_stage_that_is_stuck_or_leaves_its_peers_in_a_collective_is_restarted() {
    let servable = numbers().rank_size(2).batch_timeout(Duration::from_secs(3));
    let server = servable
        .fork(|stage| {
            stage.serve(|inputs, outputs| {
                match (stage.rank().index(), values(inputs, "x")[0]) {
                    (0, 1) => thread::sleep(TIMEOUT),
                    (0, 2) => return Err(Error::other("not two")),
                    _ => stage.rank().all_reduce(&mut [0i64], Reduce::Sum)?,
                }
                add(1, "y", inputs, outputs)
            })
        })
        .unwrap();
    assert_says(call(&server.caller(), &[1]).unwrap_err(), &["stage 0 to finish a batch"]);
    assert_says(call(&server.caller(), &[2]).unwrap_err(), &["not two"]);
    assert_eq!(call(&server.caller(), &[3]), Ok(vec![4]));
}

fn the_server_gives_up_after_its_limit_of_restarts() {
    let board = Board::new();
    let server = numbers()
        .max_restarts(2)
        .fork(|stage| {
            board.set(0, board.get(0) + 1);
            if board.get(0) > 1 { Err(Error::other("the weights are gone")) } else { stage.serve(|_, _| die()) }
        })
        .unwrap();
    assert_says(call(&server.caller(), &[0]).unwrap_err(), &["SIGKILL"]);
    assert_says(server.wait_for(TIMEOUT).unwrap_err(), &["gave up after 2 restarts", "the weights are gone"]);
    assert_says(call(&server.caller(), &[0]).unwrap_err(), &["gave up"]);
    assert_eq!((board.get(0), server.stop().is_err()), (3, true));
}

fn requests_that_kill_ranks_never_end_the_server_but_ranks_that_keep_dying_idle_do() {
    let board = Board::new();
    let server = numbers().max_restarts(2).fork(|stage| {
        board.set(0, process::id().into());
        stage.serve(|inputs, outputs| if values(inputs, "x") == [0] { die() } else { add(1, "y", inputs, outputs) })
    });
    let server = server.unwrap();
    let caller = server.caller();
    for _ in 0..5 {
        assert_says(call(&caller, &[0]).unwrap_err(), &["SIGKILL"]);
    }
    assert_eq!(call(&caller, &[1]), Ok(vec![2]));
    let mut killed = 0;
    for _ in 0..3 {
        eventually("new ranks", || (board.get(0) != killed && caller.is_ready() == Ok(true)).then_some(()));
        killed = board.get(0);
        kill(killed as u32, SIGKILL);
    }
    assert_says(server.wait_for(TIMEOUT).unwrap_err(), &["gave up after 2 restarts"]);
}

fn sigterm_drains_and_a_killed_server_leaves_no_rank() {
    for signal in [SIGTERM, SIGKILL] {
        let (board, address) = (Board::new(), fresh_address());
        let ended = Group::fork(1, |_| {
            let server = gated(numbers().address(&address).max_batch_size(1).http_port(0), &board);
            let (caller, port) = (server.caller(), server.http_address().unwrap());
            thread::scope(|scope| {
                let running = scope.spawn(|| server.run());
                let answers = [1, 2]
                    .map(|x| scope.spawn(move || http::infer_at(port, &[x]).json()["outputs"][0]["data"][0] == x + 1));
                eventually("a batch and a request that waits", || {
                    let queued = "hivemem_queued_requests{model=\"m\",version=\"1\"} 1";
                    (board.get(0) > 0 && http::request(port, "GET /metrics", &[], b"").text().contains(queued))
                        .then_some(())
                });
                let own = || procfs::process::Process::myself().unwrap().status().unwrap();
                eventually("a handler", || (own().sigcgt >> (SIGTERM as u32 - 1) & 1 == 1).then_some(()));
                // A service manager signals every process, and the ranks must outlast it.
                for (at, pid) in (2..).zip(descendants(process::id())) {
                    board.set(at, pid.into());
                    kill(pid, SIGTERM);
                }
                kill(process::id(), signal);
                eventually("the drain", || (caller.is_ready() == Ok(false)).then_some(()));
                assert_says(call(&caller, &[3]).unwrap_err(), &["shutting down"]);
                board.set(1, 1);
                assert_eq!(answers.map(|answer| answer.join().unwrap()), [true; 2]);
                running.join().unwrap()
            })
        });
        assert_eq!(ended.is_ok(), signal == SIGTERM, "{ended:?}");
        assert!(board.get(3) > 0);
        eventually("the ranks to end", || [2, 3].iter().all(|&at| !is_running(board.get(at) as u32)).then_some(()));
    }
}

fn each_of_64_clients_gets_its_own_answer_or_a_clear_error_while_ranks_are_killed() {
    let (board, is_over, answered) = (Board::new(), &AtomicBool::new(false), &AtomicUsize::new(0));
    let servable = numbers().rank_size(4).stage_size(2).max_restarts(1000).max_backoff(Duration::from_millis(5));
    let server = servable
        .http_port(0)
        .fork(|stage| {
            board.set(stage.group().index(), process::id().into());
            stage.serve(|inputs, outputs| stage.rank().barrier().and_then(|()| add(1, "y", inputs, outputs)))
        })
        .unwrap();
    let (caller, port) = (&server.caller(), server.http_address().unwrap());
    let ask = |client: i64, x: &[i64]| match (client % 2 == 0).then(|| http::infer_at(port, x)) {
        None => call(caller, x).map_err(|error| error.to_string()),
        Some(reply) if reply.status == 503 => Err(reply.text()),
        Some(reply) => Ok(serde_json::from_value(reply.json()["outputs"][0]["data"].take()).unwrap()),
    };
    let failed: usize = thread::scope(|scope| {
        let clients = Vec::from_iter((0..64).map(|client| {
            scope.spawn(move || {
                let mut failed = 0;
                for round in (0..).take_while(|_| !is_over.load(Relaxed)) {
                    let x = Vec::from_iter((0..=round % 3).map(|row| (client << 40) + 4 * round + row));
                    match ask(client, &x) {
                        Ok(y) => assert_eq!(y, Vec::from_iter(x.iter().map(|x| x + 2))),
                        Err(error) => (failed += 1, assert_says(error, &["rank ", "SIGKILL"])).0,
                    }
                    answered.fetch_add(1, Relaxed);
                }
                failed
            })
        }));
        let mut rng = fastrand::Rng::with_seed(8);
        for _ in 0..25 {
            // More than can have been in flight, so that these ranks have all started.
            let enough = answered.load(Relaxed) + rng.usize(200..400);
            eventually("service to come back", || (answered.load(Relaxed) > enough).then_some(()));
            let pid = board.get(rng.usize(..4)) as u32;
            kill(pid, SIGKILL);
            eventually("new ranks", || (0..4).all(|rank| board.get(rank) != i64::from(pid)).then_some(()));
        }
        is_over.store(true, Relaxed);
        clients.into_iter().map(|client| client.join().unwrap()).sum()
    });
    assert!(failed <= 25 * 64, "{failed} failed");
    assert_eq!(call(caller, &[1]), Ok(vec![3]));
}

fn descendants(pid: u32) -> Vec<u32> {
    let all = procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok());
    let children = Vec::from_iter(all.filter(|stat| stat.ppid == pid as i32).map(|stat| stat.pid as u32));
    children.iter().flat_map(|&child| descendants(child)).chain(children.clone()).collect()
}
