use std::time::Duration;

use hivemem::{Transport, testing};
use serde::{Deserialize, Serialize};

use crate::common::assert_says;
use crate::common::ranks::ranks;
use crate::on_both_transports;

on_both_transports! {
    messages_of_any_size_keep_their_order,
    ranks_that_all_send_first_or_ahead_of_a_barrier_do_not_block,
    a_message_of_another_type_is_an_error_and_stays,
    values_with_no_fixed_layout_arrive_as_messages_and_as_results,
    a_subgroups_messages_stay_within_it,
    a_sender_or_receiver_whose_peer_dies_gets_the_error,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    from: usize,
    bytes: Vec<u8>,
}

fn messages_of_any_size_keep_their_order(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let notes = |from| [0, 1285, 1286, 1287, 3_000_000, 5].map(|len| Note { from, bytes: vec![len as u8; len] });
        if rank.index() > 0 {
            // These are still delivered after their senders have returned.
            return notes(rank.index()).iter().try_for_each(|note| rank.send(0, note));
        }
        for note in notes(2) {
            assert!(rank.receive::<Note>(2)? == note);
        }
        for note in notes(1) {
            assert!(rank.receive_any::<Note>()? == (1, note));
        }
        assert_eq!(rank.try_receive::<Note>(Duration::from_millis(10))?, None);
        assert_says(rank.receive::<u8>(0).unwrap_err(), &["gave up"]);
        rank.send(0, &7u8)?;
        assert_eq!(rank.receive::<u8>(0)?, 7);
        Ok(())
    });
}

fn ranks_that_all_send_first_or_ahead_of_a_barrier_do_not_block(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let len = |i: usize| if i.is_multiple_of(50) { 5000 } else { 1290 };
        let count = |from: usize| if from == 0 { 1000 } else { 200 };
        (0..count(rank.index())).try_for_each(|i| rank.send((rank.index() + 1) % 3, &vec![i as u8; len(i)]))?;
        rank.barrier()?;
        let from = (rank.index() + 2) % 3;
        for i in 0..count(from) {
            assert!(rank.receive::<Vec<u8>>(from)? == vec![i as u8; len(i)]);
        }
        Ok(())
    });
}

fn a_message_of_another_type_is_an_error_and_stays(transport: Transport) {
    ranks(2, transport).run(|rank| {
        rank.send(1 - rank.index(), &vec![1i64])?;
        assert_says(rank.receive::<String>(1 - rank.index()).unwrap_err(), &["from rank", "Vec<i64>", "String"]);
        assert_eq!(rank.receive::<Vec<i64>>(1 - rank.index())?, [1]);
        assert_says(rank.send(2, &0).unwrap_err(), &["no rank 2"]);
        Ok(())
    });
}

fn values_with_no_fixed_layout_arrive_as_messages_and_as_results(transport: Transport) {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "event")]
    enum Event {
        Epoch {
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            warnings: Vec<String>,
            metrics: serde_json::Value,
        },
    }
    let event = |from: usize| Event::Epoch { warnings: Vec::new(), metrics: serde_json::json!({"rank": from}) };
    let received = ranks(2, transport).run(|rank| {
        rank.send(1 - rank.index(), &event(rank.index()))?;
        rank.receive::<Event>(1 - rank.index())
    });
    assert_eq!(received, [event(1), event(0)]);
}

fn a_subgroups_messages_stay_within_it(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let reversed = rank.subgroup(&[1, 0])?.unwrap();
        rank.send(1 - rank.index(), &1)?;
        reversed.send(rank.index(), &2)?;
        assert_eq!(
            (reversed.receive_any::<i32>()?, rank.receive_any::<i32>()?),
            ((rank.index(), 2), (1 - rank.index(), 1))
        );
        Ok(())
    });
}

fn a_sender_or_receiver_whose_peer_dies_gets_the_error(transport: Transport) {
    let outcome = ranks(3, transport).try_run(|rank| {
        Ok(match rank.index() {
            0 => (0..).find_map(|_| rank.send(2, &vec![0u8; 500_000]).err()),
            1 => rank.receive::<u8>(2).err(),
            _ => {
                rank.receive::<Vec<u8>>(0)?;
                testing::die()
            }
        })
    });
    assert_says(outcome.error.as_ref().unwrap(), &["rank 2", "SIGKILL"]);
    assert_eq!(outcome.results, [Some(outcome.error.clone()), Some(outcome.error), None]);
}
