//! The link prediction example, run as a user runs it.

use std::path::Path;

use hivemem::{Dataset, Graph};

use crate::common::{assert_says, example, hivemem, real_data, run};

fn auc(dataset: &Path, flags: &str) -> f64 {
    run(example("links", &format!("{{}} --json {flags}"), &[dataset])).json()["test_auc"].as_f64().unwrap()
}

#[test]
fn held_out_votes_are_told_from_other_pairs() {
    let Some(votes) = real_data("snap-wiki-vote") else { return };
    let (file, dataset) = (votes.join("wiki-Vote.txt"), tempfile::tempdir().unwrap());
    run(hivemem("import {} --out {}", &[&file, dataset.path()])).text();
    let [untrained, trained] = ["--epochs 0", "--epochs 1"].map(|flags| auc(dataset.path(), flags));
    assert!(untrained < 0.6 && trained > 0.9, "{untrained} {trained}");
}

#[test]
fn cliques_are_learnt_and_a_random_graph_is_not() {
    let (mut rng, folder) = (fastrand::Rng::with_seed(0), tempfile::tempdir().unwrap());
    let sources = Vec::from_iter((0..10_000).map(|_| rng.i64(0..1000)));
    let mut save = |destination: fn(i64, i64) -> i64| {
        let destinations = Vec::from_iter(sources.iter().map(|&source| destination(source, rng.i64(0..1000))));
        Dataset::new(Graph::from_edges(1000, &sources, &destinations).unwrap()).force_save(&folder).unwrap();
    };
    save(|source, random| source / 20 * 20 + random % 20);
    assert!(["--ranks 1", "--ranks 3"].iter().all(|flags| auc(folder.path(), flags) > 0.97));
    assert_says(run(example("links", "{} --epochs 1", &[folder.path()])).text(), &["loss", "test AUC"]);
    // Anything better than chance here would have leaked from the test links.
    save(|_, random| random);
    assert!((auc(folder.path(), "") - 0.5).abs() < 0.05);
    save(|source, _| source);
    run(example("links", "{}", &[folder.path()])).refused(&["has 0 links"]);
}
