//! The queue: batches, requests that fail alone, refusals and deadlines.

use std::thread;
use std::time::Duration;

use hivemem::serve::{Arrays, Caller, Servable, Server};
use hivemem::{DType, Error, Result, Tensor};

use crate::common::{TIMEOUT, assert_says};
use crate::{Board, add, call, http, numbers, tests, values, x};

/// The answers to requests that are all made at once.
fn at_once(caller: &Caller, requests: impl IntoIterator<Item = Arrays>) -> Vec<Result<Arrays>> {
    thread::scope(|scope| {
        let calls = Vec::from_iter(requests.into_iter().map(|request| scope.spawn(move || caller.call(&request))));
        calls.into_iter().map(|call| call.join().unwrap()).collect()
    })
}

/// It writes its last input on the board at 0, and holds each batch until the board has 1 at 1.
pub fn gated(servable: Servable, board: &Board) -> Server {
    let server = servable.fork(|stage| {
        stage.serve(|inputs, outputs| {
            board.set(0, values(inputs, "x")[0]);
            board.wait_for(1, 1);
            add(1, "y", inputs, outputs)
        })
    });
    server.unwrap()
}

tests![
    requests_share_a_batch_only_if_their_unbatched_inputs_are_the_same,
    a_batch_that_does_not_fill_goes_after_the_longest_wait,
    a_request_that_a_stage_refuses_fails_alone,
    only_a_refusal_or_an_id_of_its_own_blames_the_request,
    inputs_and_outputs_that_break_the_declaration_are_named,
    a_full_queue_refuses_at_once_and_a_deadline_frees_its_place,
];

fn requests_share_a_batch_only_if_their_unbatched_inputs_are_the_same() {
    let servable =
        numbers().input("scale", DType::I64, []).without_batch_dim_inputs([1]).output("rows", DType::I64, []);
    let server = servable
        .max_batch_size(4)
        .max_wait(TIMEOUT)
        .fork(|stage| {
            stage.serve(|inputs, outputs| {
                let (x, scale) = (values(inputs, "x"), values(inputs, "scale")[0]);
                outputs.put("rows", &[x.len()], &vec![x.len() as i64; x.len()])?;
                outputs.put("y", &[x.len()], &Vec::from_iter(x.iter().map(|x| x * scale)))
            })
        })
        .unwrap();
    let requests = (0..24).map(|at| x(&[at]).with("scale", &[], &[at % 3]).unwrap());
    for (at, answer) in (0..).zip(at_once(&server.caller(), requests)) {
        let answer = answer.unwrap();
        assert_eq!((values(&answer, "y"), values(&answer, "rows")), (vec![at * (at % 3)], vec![4]));
    }
}

fn a_batch_that_does_not_fill_goes_after_the_longest_wait() {
    let servable = numbers().max_wait(Duration::from_millis(20));
    let server = servable.fork(|stage| stage.serve(|inputs, outputs| add(1, "y", inputs, outputs))).unwrap();
    let start = std::time::Instant::now();
    assert_eq!(call(&server.caller(), &[1]), Ok(vec![2]));
    assert!(start.elapsed() >= Duration::from_millis(20));
}

fn a_request_that_a_stage_refuses_fails_alone() {
    let server = numbers()
        .rank_size(4)
        .stage_size(2)
        .max_batch_size(8)
        .max_wait(TIMEOUT)
        .fork(|stage| {
            stage.serve(|inputs, outputs| match (stage.group().index(), inputs.iter().next().unwrap().1.to_i64()?) {
                (0, x) if x.contains(&2) => Err(Error::other("not two")),
                (3, x) if x.contains(&7) => Err(Error::other("not six")),
                _ => add(1, "y", inputs, outputs),
            })
        })
        .unwrap();
    for (at, answer) in (0..).zip(at_once(&server.caller(), (0..8).map(|at| x(&[at])))) {
        match at {
            2 => assert_says(answer.unwrap_err(), &["not two"]),
            6 => assert_says(answer.unwrap_err(), &["not six"]),
            _ => assert_eq!(values(&answer.unwrap(), "y"), [at + 2]),
        }
    }
}

fn only_a_refusal_or_an_id_of_its_own_blames_the_request() {
    let table = Tensor::frozen(&[1], &[0i64]).unwrap();
    let server = numbers().rank_size(4).stage_size(2).http_port(0).fork(|stage| {
        stage.serve(|inputs, outputs| match (stage.group().index(), values(inputs, "x")[0]) {
            (2, 1) => Err(Error::invalid("not one")),
            (2, 2) => inputs.get("typo").map(drop),
            (2, 3) => stage.dataset().map(drop),
            (2, 4) => stage.rank().send(9, &0),
            (3, 5) => add(0, "y", inputs, outputs).and_then(|()| add(0, "y", inputs, outputs)),
            (2, 6) => table.pull::<i64>(&[1000]).map(drop),
            (2, 7) => table.pull::<i64>(&[7]).map(drop),
            _ => add(0, "x", inputs, outputs),
        })
    });
    let server = server.unwrap();
    for (x, status, cause) in [
        (1, 400, "not one"),
        (2, 500, "typo"),
        (3, 500, "follows no host"),
        (4, 500, "no rank 9"),
        (5, 500, "given twice"),
        (6, 500, "ID 1000 is out of range"),
        (7, 400, "ID 7 is out of range"),
    ] {
        http::infer_at(server.http_address().unwrap(), &[x]).refuses(status, &[cause]);
        assert_eq!(matches!(call(&server.caller(), &[x]), Err(Error::Other { .. })), status == 500);
    }
}

fn inputs_and_outputs_that_break_the_declaration_are_named() {
    let server = numbers()
        .max_batch_size(2)
        .fork(|stage| {
            stage.serve(|inputs, outputs| match values(inputs, "x")[0] {
                1 => outputs.put("y", &[1], &[1f32]),
                2 => outputs.put("y", &[2], &[1i64, 2]),
                3 => Ok(()),
                _ => add(1, "y", inputs, outputs),
            })
        })
        .unwrap();
    for (request, cause) in [
        (Arrays::new(), "input \"x\" is missing"),
        (x(&[0]).with("z", &[], &[0u8]).unwrap(), "there is no input \"z\""),
        (Arrays::new().with("x", &[1], &[0i32]).unwrap(), "holds i32 values, where i64"),
        (Arrays::new().with("x", &[1, 1], &[0i64]).unwrap(), "expected shape [-1], found [1, 1]"),
        (x(&[]), "from 1 to 2 rows"),
        (x(&[0; 3]), "max_batch_size"),
        (x(&[1]), "the last stage broke its declaration: output \"y\" holds f32"),
        (x(&[2]), "expected 1 rows, found 2"),
        (x(&[3]), "output \"y\" is missing"),
    ] {
        assert_says(server.caller().call(&request).unwrap_err(), &[cause]);
    }
    assert_eq!(call(&server.caller(), &[4, 5]), Ok(vec![5, 6]));
}

fn a_full_queue_refuses_at_once_and_a_deadline_frees_its_place() {
    let board = Board::new();
    let server = gated(numbers().max_queue(1).max_batch_size(1), &board);
    let caller = &server.caller();
    thread::scope(|scope| {
        let first = scope.spawn(|| call(caller, &[1]));
        board.wait_for(0, 1);
        let late = call(&caller.clone().timeout(Duration::from_millis(10)), &[2]);
        assert!(matches!(late, Err(Error::Timeout { .. })), "{late:?}");
        // One of the two takes the place, and the gate opens once the other has been refused.
        let others = [(); 2].map(|()| scope.spawn(|| call(caller, &[3]).inspect_err(|_| board.set(1, 1))));
        let mut answers = others.map(|other| other.join().unwrap());
        answers.sort_by_key(Result::is_err);
        assert_eq!((first.join().unwrap(), &answers[0]), (Ok(vec![2]), &Ok(vec![4])));
        assert!(matches!(&answers[1], Err(Error::Unavailable { reason, .. }) if reason.contains("the queue is full")));
    });
}
