//! The training example, run as a user runs it.

use crate::common::{assert_says, example, hivemem, real_data, run};

#[test]
fn two_ranks_reach_78_percent_on_cora_over_five_seeds() {
    let Some(cora) = real_data("cora") else { return };
    let dataset = tempfile::tempdir().unwrap();
    run(hivemem("import {} --out {}", &[&cora, dataset.path()])).text();
    let accuracy = |seed| {
        let report = run(example("train", &format!("{{}} --ranks 2 --seed {seed} --json"), &[dataset.path()])).json();
        report["test_accuracy"].as_f64().unwrap()
    };
    let mean = (0..5).map(accuracy).sum::<f64>() / 5.0;
    assert!(mean >= 0.78, "{mean}");
}

#[test]
fn a_graph_with_no_split_is_learnt_alike_by_one_rank_and_by_three() {
    let (mut data, folder) =
        (hivemem::Communities::new().nodes(1500).generate().unwrap(), tempfile::tempdir().unwrap());
    data.remove("train_idx").unwrap();
    data.save(&folder).unwrap();
    for ranks in [1, 3] {
        let report = run(example("train", &format!("{{}} --ranks {ranks} --epochs 3 --json"), &[folder.path()])).json();
        assert!(report["test_accuracy"].as_f64().unwrap() > 0.85 && report["loss"].as_f64().unwrap() < 0.5, "{report}");
    }
    data.remove("y").unwrap();
    data.save(&folder).unwrap();
    run(example("train", "{}", &[folder.path()])).refused(&["no tensor \"y\""]);
}

#[test]
fn with_no_argument_it_prints_loss_accuracy_speed_and_memory() {
    assert_says(run(example("train", "--epochs 1", &[])).text(), &["loss", "test accuracy", "batches/s", "memory"]);
}
