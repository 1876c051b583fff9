//! Embeddings and their optimizers, trained by several ranks.

use hivemem::{Duplicates, Embedding, Group, Init, Key, Optimizer, Policy, Rank, Result, Store, Transport, testing};

use crate::common::ranks::{fresh_name, part, ranks, this_test_as};
use crate::common::{assert_says, start};
use crate::on_both_transports;

on_both_transports! {
    optimizers_agree_with_torch_over_20_steps,
    duplicates_are_combined_by_each_rule,
    sparse_adam_counts_the_steps_of_the_table,
    an_embedding_that_is_built_after_a_restore_starts_from_it,
    a_checkpoint_resumes_at_another_group_size_and_in_a_grown_table,
    bad_options_and_gradients_are_named,
}

fn gradient(step: usize) -> [f32; 3] {
    [0, 1, 2].map(|j| ((step * 37 + j * 11) % 23) as f32 / 8.0 - 11.0 / 8.0)
}

fn optimizers_agree_with_torch_over_20_steps(transport: Transport) {
    // What torch.optim 2.7.1 makes of three ones, from `gradient(0)` to `gradient(19)`.
    let cases = [
        (Optimizer::sgd(0.1), [0.975, 1.1, 0.9375]),
        (Optimizer::sgd(0.1).weight_decay(0.1), [0.769473, 0.920568, 0.759566]),
        (Optimizer::adagrad(0.1), [1.058763, 1.054601, 0.946027]),
        (Optimizer::adagrad(0.1).eps(0.5).weight_decay(0.1), [0.973604, 0.962527, 0.907423]),
        (Optimizer::rms_prop(0.1), [1.569055, 1.559129, 0.460301]),
        (Optimizer::rms_prop(0.1).alpha(0.8).eps(0.5), [1.013177, 1.093902, 0.94043]),
        (Optimizer::adam(0.1), [1.34132, 1.055035, 0.820317]),
        (Optimizer::adam(0.1).betas(0.7, 0.9).eps(0.5).weight_decay(0.1), [0.961051, 0.888892, 0.808559]),
        (Optimizer::adam_w(0.1), [1.315803, 1.03399, 0.804348]),
    ];
    ranks(2, transport).run(|rank| {
        for (case, (optimizer, expected)) in cases.into_iter().enumerate() {
            let builder = Embedding::builder(case.to_string(), 3, 3).init(Init::constant(1.0)).optimizer(optimizer);
            let mut table = builder.duplicates(Duplicates::Sum).build(&rank, &mut Store::new())?;
            // Rows 0 and 2 take turns, so each must count its own steps.
            for step in 0..40 {
                if step / 2 % 2 == rank.index() {
                    table.add_gradients(&[step as i64 % 2 * 2], &gradient(step / 2))?;
                }
                table.step(&rank)?;
            }
            let rows = table.pull(&[0, 1, 2])?;
            let expected = [expected, [1.0; 3], expected].concat();
            assert!(
                rows.iter().zip(expected).all(|(ours, torch)| (ours - torch).abs() < 3e-6),
                "{optimizer:?}: {rows:?}"
            );
        }
        Ok(())
    });
}

fn duplicates_are_combined_by_each_rule(transport: Transport) {
    ranks(3, transport).run(|rank| {
        let new = |name| Embedding::builder(name, 1000, 1).init(Init::zeros()).optimizer(Optimizer::sgd(9.0));
        let cases = [
            (new("default"), [-4.0, -5.0 / 3.0]),
            (new("gathered").gathered_from(4), [-3.0, -1.25]),
            (new("mean").duplicates(Duplicates::Mean), [-3.0, -5.0]),
            (new("sum").duplicates(Duplicates::Sum), [-12.0, -5.0]),
        ];
        for (builder, expected) in cases {
            let policy = Policy::from_owners(&Vec::from_iter((0..1000).map(|id| id % 4)), 4)?;
            let mut table = builder.policy(&policy).build(&rank, &mut Store::new())?;
            table.add_gradients(&[7], &[100.0])?;
            table.clear_gradients();
            match rank.index() {
                0 => table.add_gradients(&[7, 7], &[1.0, 2.0]).and_then(|()| table.add_gradients(&[7], &[3.0]))?,
                1 => table.add_gradients(&Vec::from_iter(7..1000), &[&[6.0][..], &[5.0; 992]].concat())?,
                _ => {}
            }
            table.set_learning_rate(1.0)?;
            table.step(&rank).and_then(|()| table.step(&rank))?;
            assert_eq!((table.pull(&[7, 999])?, table.weights().count_nonzero()?), (expected.to_vec(), 993));
        }
        Ok(())
    });
}

fn sparse_adam_counts_the_steps_of_the_table(transport: Transport) {
    ranks(2, transport).run(|rank| {
        let (mut store, optimizer) = (Store::new(), Optimizer::sparse_adam(1.0).betas(0.5, 0.75).eps(1.0));
        let mut table =
            Embedding::builder("h", 3, 1).init(Init::zeros()).optimizer(optimizer).build(&rank, &mut store)?;
        // As an optimizer that counts by rows may have left it.
        store.push("h.step", &[1], &[1i64])?;
        table.add_gradients(&[2], &[2.0])?;
        table.step(&rank)?;
        // The moments are 1 and 1, and this is the table's second step.
        let expected = -(1.0f32 - 0.75 * 0.75).sqrt() / (1.0 - 0.5 * 0.5) / (1.0 + 1.0);
        assert!((table.pull(&[2])?[0] - expected).abs() < 1e-6);
        table.add_gradients(&[0], &[2.0])?;
        table.step(&rank)?;
        assert_eq!(store.pull::<i64>("h.step", &[0, 1, 2])?, [3, 1, 1]);
        Ok(())
    });
}

fn an_embedding_that_is_built_after_a_restore_starts_from_it(transport: Transport) {
    let folder = testing::folder().join("checkpoint");
    let train = |rank: &Rank, table: &mut Embedding| {
        table.add_gradients(&[rank.index() as i64], &gradient(rank.index()))?;
        table.step(rank).and_then(|()| table.pull(&[0, 1]))
    };
    let unbroken = ranks(2, transport).run(|rank| {
        let mut store = Store::new();
        let mut table = Embedding::builder("h", 2, 3).build(&rank, &mut store)?;
        table.add_gradients(&[0, 1], &[1.0; 6])?;
        table.step(&rank).and_then(|()| store.checkpoint(&rank, &folder))?;
        train(&rank, &mut table)
    });
    ranks(2, transport).run(|rank| {
        let (mut store, new) = (Store::new(), |rows| Embedding::builder("h", rows, 3).init(Init::zeros()));
        store.restore(&rank, &folder)?;
        assert_says(new(1).build(&rank, &mut store).unwrap_err(), &["does not fit"]);
        let mut table = new(2).build(&rank, &mut store)?;
        assert_eq!(train(&rank, &mut table)?, unbroken[0]);
        store.checkpoint(&rank, &folder)?;

        // What was deleted is made afresh.
        store.restore(&rank, &folder)?;
        Vec::from_iter(store.keys().cloned()).iter().try_for_each(|key| store.delete_data(&rank, key))?;
        assert_eq!(new(2).build(&rank, &mut store)?.pull(&[0])?, [0.0; 3]);
        assert_eq!(store.pull::<i64>("h.step", &[0])?, [0]);
        Ok(())
    });
}

fn a_checkpoint_resumes_at_another_group_size_and_in_a_grown_table(transport: Transport) {
    let folder = testing::folder().join("checkpoint");
    let start = |rank: &Rank, rows| {
        let mut store = Store::new();
        Embedding::builder(("user", "h"), rows, 3)
            .optimizer(Optimizer::adam(0.1))
            .duplicates(Duplicates::Sum)
            .build(rank, &mut store)
            .map(|table| (store, table))
    };
    let train = |rank: &Rank, table: &mut Embedding, steps: std::ops::Range<usize>| -> Result<Vec<f32>> {
        for step in steps {
            if rank.index() == 0 {
                table.add_gradients(&[step as i64 % 5, 4], &[gradient(step), gradient(step + 1)].concat())?;
            }
            table.step(rank)?;
        }
        table.pull(&[0, 1, 2, 3, 4])
    };
    let unbroken = ranks(2, transport).run(|rank| {
        let (store, mut table) = start(&rank, 5)?;
        assert_eq!(Vec::from_iter(store.keys().map(Key::name)), ["h", "h.exp_avg", "h.exp_avg_sq", "h.step"]);
        assert_eq!(store.graph_data_keys().count(), 1);
        train(&rank, &mut table, 0..7).and_then(|_| store.checkpoint(&rank, &folder))?;
        train(&rank, &mut table, 7..15)
    });
    ranks(3, transport).run(|rank| {
        let (store, mut table) = start(&rank, 8)?;
        let new_rows = table.pull(&[5, 7])?;
        store.restore(&rank, &folder)?;
        assert_eq!((&train(&rank, &mut table, 7..15)?, table.pull(&[5, 7])?), (&unbroken[0], new_rows));
        Ok(())
    });
    ranks(2, transport).run(|rank| {
        let (mut store, table) = start(&rank, 4)?;
        let before = table.pull(&[0])?;
        assert_says(store.restore(&rank, &folder).unwrap_err(), &["f32 [5, 3], which does not fit in f32 [4, 3]"]);
        store.put(&rank, "a", &[1], &[0u8])?;
        assert_says(store.restore(&rank, &folder).unwrap_err(), &["it has no tensor \"a\""]);
        assert_eq!(table.pull(&[0])?, before);
        Ok(())
    });
}

fn bad_options_and_gradients_are_named(transport: Transport) {
    let outcome = ranks(2, transport).try_run(|rank| {
        let mut store = Store::new();
        store.put(&rank, "taken.step", &[1], &[0u8])?;
        let cases = [
            (Embedding::builder("h", 4, 0), "need a width"),
            (Embedding::builder("h", 4, 2).optimizer(Optimizer::sgd(f64::NAN)), "learning rate"),
            (Embedding::builder("h", 4, 2).optimizer(Optimizer::adam(0.1).betas(0.9, 1.0)), "below 1"),
            (Embedding::builder("h", 4, 2).optimizer(Optimizer::adagrad(0.1).alpha(0.5)), "Adagrad has no alpha"),
            (Embedding::builder("h", 4, 2).gathered_from(0), "at least one rank"),
            (Embedding::builder("h", 4, 2).optimizer(Optimizer::adam(0.1).momentum(0.5)), "Adam has no momentum"),
            (Embedding::builder("taken", 4, 2), "\"taken.step\" already exists"),
        ];
        for (builder, cause) in cases {
            assert_says(builder.build(&rank, &mut store).unwrap_err(), &[cause]);
            assert_eq!(store.keys().count(), 1);
        }
        let mut table = Embedding::builder("h", 4, 2).build(&rank, &mut store)?;
        assert_says(table.add_gradients(&[4], &[0.0; 2]).unwrap_err(), &["ID 4"]);
        assert_says(table.add_gradients(&[0], &[0.0; 3]).unwrap_err(), &["found 3 values"]);
        table.set_learning_rate(rank.index() as f64)?;
        table.step(&rank)
    });
    assert_says(outcome.error.unwrap(), &["a step of tensor \"h\" at a rate of 0 (", "at a rate of 1"]);
}

#[test]
fn one_machine_of_several_is_refused_unless_the_program_gathers_the_gradients() {
    if let Some(name) = part() {
        let (rank, mut store) = (Group::join(&name).unwrap(), Store::new());
        let refused = Embedding::builder("h", 4, 2).build(&rank, &mut store).unwrap_err();
        assert_says(refused, &["only 1 of the 2 ranks", "gathered_from"]);
        Embedding::builder("h", 4, 2).gathered_from(2).build(&rank, &mut store).unwrap();
        return println!("refused and then built");
    }
    let mut command = this_test_as(&fresh_name());
    command.envs([("LOCAL_RANK", "0"), ("LOCAL_WORLD_SIZE", "1"), ("RANK", "1"), ("WORLD_SIZE", "2")]);
    assert!(start(command).wait().text().contains("refused and then built"));
}
