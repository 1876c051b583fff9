//! Declarations, stages, and what ranks can reach.

use std::process::Command;
use std::thread;

use hivemem::serve::{Arrays, Caller, Servable};
use hivemem::{
    Communities, DType, Group, Host, Init, NeighborLoader, NewTensor, Reduce, SamplerProgram, Store, Transport,
};

use crate::common::{assert_says, eventually, hivemem, run};
use crate::{Board, add, call, fresh_address, numbers, tests, values};

/// With an argument, its input is of another dtype than its server's.
pub fn be_a_launched_rank() {
    let dtype = if std::env::args().len() > 1 { DType::F32 } else { DType::I64 };
    let servable = Servable::new("m").input("x", dtype, []).output("y", DType::I64, []).rank_size(2).stage_size(2);
    let served = servable.join(|stage| stage.serve(|inputs, outputs| add(1, "y", inputs, outputs)));
    std::process::exit(served.is_err().into());
}

fn launch(odd_rank: Option<usize>) -> hivemem::Result<hivemem::serve::Server> {
    numbers().rank_size(2).stage_size(2).launch(move |rank| {
        let mut command = Command::new(std::env::current_exe()?);
        command.args((Some(rank) == odd_rank).then_some("odd"));
        Ok(command)
    })
}

tests![
    a_declaration_that_breaks_a_rule_fails_at_the_start,
    launched_ranks_serve_unless_their_signatures_disagree,
    each_stage_is_a_block_of_ranks_with_its_own_collectives_and_the_last_rank_answers,
    shapes_between_stages_change_with_each_request,
    every_stage_has_a_batch_in_flight_at_once,
    another_process_calls_by_name_and_sees_it_listed,
    stages_follow_a_reload_and_no_batch_sees_two_generations,
    a_rank_keeps_a_batch_from_a_sampler_after_the_server_has_dropped_it,
];

fn a_rank_keeps_a_batch_from_a_sampler_after_the_server_has_dropped_it() {
    let data = Communities::new().nodes(100).generate().unwrap();
    let loader = NeighborLoader::builder(&data).fanout([0]).batch_size(2).workers(1);
    let mut epoch = loader.processes(SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem"))).build().unwrap().epoch(0);
    let batch = epoch.next().unwrap().unwrap();
    let server = numbers().fork(move |stage| stage.serve(|_, outputs| outputs.put("y", &[2], batch.n_id()))).unwrap();
    assert_eq!(epoch.map(Result::unwrap).count(), 49);
    assert_eq!(call(&server.caller(), &[0, 0]).unwrap(), [0, 1]);
}

fn a_declaration_that_breaks_a_rule_fails_at_the_start() {
    for (servable, cause) in [
        (numbers().rank_size(3).stage_size(2), "rank_size 3 is no multiple of stage_size 2"),
        (numbers().stage_size(0), "no multiple of stage_size 0"),
        (numbers().rank_size(0), "rank_size is from 1"),
        (numbers().version(0), "versions start at 1"),
        (numbers().without_batch_dim_inputs([1]), "has position 1"),
        (numbers().without_batch_dim_inputs([0]), "no input has a batch dimension"),
        (numbers().input("x", DType::U8, []), "\"x\" is given twice"),
        (numbers().output("z", DType::U8, [-2]), "each have a length or are -1"),
        (numbers().max_batch_size(0), "max_batch_size must be above 0"),
        (Servable::new("m"), "needs an input"),
        (Servable::new("a/b"), "ASCII letters"),
    ] {
        assert_says(servable.fork(|_| unreachable!()).unwrap_err(), &[cause]);
    }
    assert_says(numbers().fork(|_| Ok(())).unwrap_err(), &["rank 0", "returned without serving"]);
}

fn launched_ranks_serve_unless_their_signatures_disagree() {
    assert_says(
        launch(Some(1)).unwrap_err(),
        &["rank 1 declares the inputs \"x\" as f32", "server the inputs \"x\" as i64"],
    );
    let server = launch(None).unwrap();
    assert_eq!(call(&server.caller(), &[1, 5]), Ok(vec![3, 7]));
    server.stop().unwrap();
}

fn each_stage_is_a_block_of_ranks_with_its_own_collectives_and_the_last_rank_answers() {
    for transport in [Transport::Shared, Transport::Channel] {
        let server = numbers().rank_size(6).stage_size(2).transport(transport).fork(|stage| {
            let (index, mut store) = (stage.group().index() as i64, Store::new());
            assert_eq!((stage.index() as i64, stage.rank().index() as i64), (index / 3, index % 3));
            let ids = Init::with(|ids, out: &mut [i64]| {
                out.copy_from_slice(ids);
                Ok(())
            });
            store.init_data(stage.group(), "ids", NewTensor::new(DType::I64, &[100]).init(ids))?;
            stage.serve(|inputs, outputs| {
                let mut sums = store.pull::<i64>("ids", &values(inputs, ["x", "y"][stage.index()]))?;
                stage.rank().all_reduce(&mut sums, Reduce::Sum)?;
                outputs.put("y", &[sums.len()], &Vec::from_iter(sums.iter().map(|sum| sum + index)))
            })
        });
        assert_eq!(call(&server.unwrap().caller(), &[1, 10]), Ok(vec![3 * (3 + 2) + 5, 3 * (30 + 2) + 5]));
    }
}

fn shapes_between_stages_change_with_each_request() {
    let server = numbers().rank_size(4).stage_size(2).with_batch_dim(false).output("sum", DType::I64, [-1]);
    let server = server
        .fork(|stage| {
            stage.serve(|inputs, outputs| match stage.index() {
                0 => {
                    let len = values(inputs, "x")[0] as usize;
                    outputs.put("ones", &[len, 2], &vec![1u8; 2 * len])
                }
                _ => {
                    outputs.put("y", &[], &[inputs.get("ones")?.shape()[0] as i64])?;
                    outputs.put("sum", &[1], &[values(inputs, "ones").iter().sum::<i64>()])
                }
            })
        })
        .unwrap();
    let caller = server.caller();
    for len in [5, 0, 3_000_000, 1, 70_000, 3_000_001, 0, 2] {
        let answer = caller.call(&Arrays::new().with("x", &[], &[len]).unwrap()).unwrap();
        assert_eq!((values(&answer, "y"), values(&answer, "sum")), (vec![len], vec![2 * len]));
    }
}

fn every_stage_has_a_batch_in_flight_at_once() {
    let board = Board::new();
    let server = numbers()
        .rank_size(3)
        .stage_size(3)
        .max_batch_size(1)
        .fork(|stage| {
            let mut batches = 0;
            stage.serve(|inputs, outputs| {
                batches += 1;
                board.set(stage.index(), batches);
                if (stage.index(), batches) == (2, 1) {
                    board.wait_for(1, 2);
                    board.wait_for(0, 3);
                }
                add(1, "y", inputs, outputs)
            })
        })
        .unwrap();
    let caller = &server.caller();
    thread::scope(|scope| {
        (0..3).for_each(|x| drop(scope.spawn(move || assert_eq!(call(caller, &[x]), Ok(vec![x + 3])))))
    });
}

fn another_process_calls_by_name_and_sees_it_listed() {
    let address = fresh_address();
    let servable = numbers().address(&address);
    assert_says(Caller::connect(&address).unwrap_err(), &["there is no servable", &address]);
    let answers = Group::fork(2, |rank| {
        let serve = || servable.fork(|stage| stage.serve(|inputs, outputs| add(1, "y", inputs, outputs)));
        let server = (rank.index() == 0).then(serve).transpose()?;
        rank.barrier()?;
        let answer = call(&Caller::connect(&address)?, &[rank.index() as i64]);
        if server.is_none() {
            assert_says(serve().unwrap_err(), &[&address]);
            assert_says(run(hivemem("ls", &[])).text(), &["servable", &address]);
        }
        rank.barrier().and(answer)
    });
    assert_eq!(answers, Ok(vec![vec![1], vec![2]]));
}

fn stages_follow_a_reload_and_no_batch_sees_two_generations() {
    let (name, board) = (fresh_address(), Board::new());
    let graph = |nodes: i64| Communities::new().nodes(nodes as usize).generate();
    Group::fork(2, |rank| {
        if rank.index() == 1 {
            let host = Host::builder().name(&name).start(&graph(100)?)?;
            rank.barrier()?;
            for nodes in 101..=104 {
                board.wait_for(0, nodes - 1);
                host.publish(&graph(nodes)?)?;
            }
            return rank.barrier();
        }
        rank.barrier()?;
        let server = numbers().rank_size(4).stage_size(2).follow(&name).fork(|stage| {
            stage.serve(|inputs, outputs| {
                let nodes = stage.dataset()?.graph().num_nodes() as i64;
                assert_eq!(stage.rank().all_gather(&[nodes])?, [[nodes]; 2]);
                assert!(stage.index() == 0 || values(inputs, "y")[0] == nodes);
                let rows = inputs.iter().next().unwrap().1.shape()[0];
                outputs.put("y", &[rows], &vec![nodes; rows])
            })
        })?;
        let caller = server.caller();
        let ask = || {
            eventually("the last generation", || {
                let nodes = call(&caller, &[0]).unwrap()[0];
                board.0.push_with(&[0], &[nodes], hivemem::Update::Max).unwrap();
                (nodes == 104).then_some(())
            })
        };
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(ask))));
        rank.barrier()
    })
    .unwrap();
}
