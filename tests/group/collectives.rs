use std::time::Duration;

use hivemem::{Error, Reduce, Transport, testing};

use crate::common::assert_says;
use crate::common::ranks::ranks;
use crate::on_both_transports;

on_both_transports! {
    arrays_of_any_length_are_broadcast_gathered_and_exchanged,
    all_reduce_gives_every_rank_the_same_bits,
    a_role_meets_without_the_other_roles,
    a_subgroup_numbers_its_ranks_in_the_order_given,
    different_collectives_are_an_error_that_names_both,
    bad_arguments_leave_the_group_working,
    a_death_or_a_return_wakes_every_role,
}

fn pattern(from: usize, to: usize, len: usize) -> Vec<i32> {
    (0..len).map(|i| (from * 1_000_003 + to * 10_007 + i) as i32).collect()
}

fn arrays_of_any_length_are_broadcast_gathered_and_exchanged(transport: Transport) {
    const LENS: [usize; 7] = [0, 1, 16_379, 16_380, 16_385, 3, 70_001];
    for size in [1, 3] {
        ranks(size, transport).run(|rank| {
            let me = rank.index();
            for round in 0..LENS.len() {
                let len = |from: usize, to: usize| LENS[(round + from + 2 * to) % LENS.len()];
                let (mut values, root) = (pattern(me, 0, LENS[round]), round % size);
                rank.broadcast(&mut values, root)?;
                assert!(values == pattern(root, 0, LENS[round]));
                let gathered = rank.all_gather(&pattern(me, 0, len(me, 0)))?;
                assert!(gathered == Vec::from_iter((0..size).map(|from| pattern(from, 0, len(from, 0)))));
                let received = rank.all_to_all(&Vec::from_iter((0..size).map(|to| pattern(me, to, len(me, to)))))?;
                assert!(received == Vec::from_iter((0..size).map(|from| pattern(from, me, len(from, me)))));
            }
            assert_eq!(rank.all_gather(&vec![true; me])?.concat().len(), size * (size - 1) / 2);
            assert_eq!(rank.all_gather::<f64>(&[])?, vec![[0.0; 0]; size]);
            Ok(())
        });
    }
}

fn all_reduce_gives_every_rank_the_same_bits(transport: Transport) {
    let value = |rank: usize, i: usize| ((rank * 7919 + i * 31) % 1000) as f32 / 7.0 - 50.0;
    for size in [1, 2, 5] {
        ranks(size, transport).run(|rank| {
            for len in [0, 1, 1025, 40_001] {
                let fold = |f: fn(f32, f32) -> f32| {
                    Vec::from_iter((0..len).map(|i| (0..size).map(|r| value(r, i)).reduce(f).unwrap()))
                };
                let sums = fold(|a, b| a + b);
                let means = sums.iter().map(|sum| sum / size as f32).collect();
                let cases = [
                    (Reduce::Sum, sums),
                    (Reduce::Mean, means),
                    (Reduce::Min, fold(f32::min)),
                    (Reduce::Max, fold(f32::max)),
                ];
                for (reduce, expected) in cases {
                    let mut values = Vec::from_iter((0..len).map(|i| value(rank.index(), i)));
                    rank.all_reduce(&mut values, reduce)?;
                    assert!(values == expected, "{reduce:?} of {len} on {size} ranks");
                }
            }
            Ok(())
        });
    }
}

fn a_role_meets_without_the_other_roles(transport: Transport) {
    let seen = ranks(6, transport).run(|rank| {
        let is_trainer = rank.index() % 3 == 1;
        let role = rank.role(if is_trainer { "trainer" } else { "sampler" })?;
        assert_eq!(rank.ranks_in_role("trainer"), [1, 4]);
        if is_trainer {
            (0..50).try_for_each(|_| role.barrier())?;
            rank.ranks_in_role("sampler").into_iter().try_for_each(|sampler| rank.send(sampler, &()))?;
        } else {
            // The samplers come to no barrier until the trainers have passed all of theirs.
            [1, 4].into_iter().try_for_each(|trainer| rank.receive::<()>(trainer))?;
        }
        assert_eq!(role.members()[role.index()], rank.index());
        Ok((role.index(), role.all_gather(&[rank.index() as i64])?.concat()))
    });
    assert_eq!((&seen[4], &seen[5]), (&(1, vec![1, 4]), &(3, vec![0, 2, 3, 5])));
}

fn a_subgroup_numbers_its_ranks_in_the_order_given(transport: Transport) {
    let seen = ranks(4, transport).run(|rank| {
        let Some(pair) = rank.subgroup(&[3, 1])? else { return Ok(None) };
        let mut first = [rank.index() as i32];
        pair.broadcast(&mut first, 0)?;
        let alone = pair.subgroup(&[1])?.map(|alone| alone.barrier().map(|()| alone.members().to_vec())).transpose()?;
        Ok(Some((pair.index(), first[0], alone)))
    });
    assert_eq!(seen, [None, Some((1, 3, Some(vec![1]))), None, Some((0, 3, None))]);
}

fn different_collectives_are_an_error_that_names_both(transport: Transport) {
    type Call = fn(&hivemem::Rank) -> Result<(), Error>;
    let cases: [(Call, &str); 5] = [
        (
            |rank| rank.broadcast(&mut [0i32; 2], 9).or_else(|_| rank.broadcast(&mut [0i32; 2], 0)),
            "a collective with bad arguments",
        ),
        (|rank| rank.barrier(), "a barrier"),
        (|rank| rank.broadcast(&mut [0i32; 2], 1), "a broadcast (2 i32 from rank 1)"),
        (|rank| rank.all_gather(&[0f32]).map(drop), "an all-gather (f32)"),
        (|rank| rank.role("trainer").map(drop), "the choice of roles"),
    ];
    for (call, name) in cases {
        let outcome = ranks(3, transport).try_run(|rank| {
            Ok(if rank.index() == 2 { call(&rank) } else { rank.broadcast(&mut [0i32; 2], 0) }.unwrap_err().to_string())
        });
        let expected = format!("rank 0 called a broadcast (2 i32 from rank 0) while rank 2 called {name}");
        assert_eq!(outcome.results, vec![Some(expected); 3]);
    }
}

fn bad_arguments_leave_the_group_working(transport: Transport) {
    ranks(2, transport).run(|rank| {
        assert_says(rank.broadcast(&mut [0u8], 2).unwrap_err(), &["no rank 2", "0 to 1"]);
        assert_says(rank.all_to_all(&[[0u8]]).unwrap_err(), &["2 parts", "found 1"]);
        assert_says(rank.role(["", "sampler"][rank.index()]).unwrap_err(), &["from 1 to 64 bytes"]);
        assert_says(rank.subgroup(&[1, 1]).unwrap_err(), &["rank 1 twice"]);
        assert_says(rank.subgroup(&[]).unwrap_err(), &["needs a rank"]);
        assert_says(rank.subgroup(&[5]).unwrap_err(), &["no rank 5"]);
        rank.barrier()
    });
}

fn a_death_or_a_return_wakes_every_role(transport: Transport) {
    for (dies, cause) in [(true, "was killed by SIGKILL"), (false, "had returned")] {
        let outcome = ranks(4, transport).try_run(|rank| {
            let woken = rank.role(["a", "a", "b", "b"][rank.index()]).and_then(|role| match rank.index() {
                0 if dies => testing::die(),
                0 => Ok(()),
                3 => role.try_receive::<()>(Duration::MAX).map(drop),
                _ => role.barrier(),
            });
            Ok(woken.err())
        });
        assert_says(outcome.error.as_ref().unwrap(), &["rank 0 (pid ", cause]);
        assert_eq!(outcome.results[1..], vec![Some(outcome.error); 3]);
    }
}
