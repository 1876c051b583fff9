//! Loaders in ranks that a launcher has started on several machines, each of which is a group here.

use crate::common;

use std::env;
use std::num::NonZeroUsize;
use std::process::Command;

use common::start;
use hivemem::{Communities, Dataset, Graph, Group, Method, NeighborLoader, NeighborLoaderBuilder, Partitioner};

/// Only a rank has this variable, with the name of its machine's group.
const MACHINE: &str = "TEST_MACHINE";

/// Runs this test again as two ranks on each of two machines, and gives the numbers that each printed after `numbers:`.
fn on_two_machines() -> Vec<Vec<Vec<usize>>> {
    let start_rank = |global: usize| {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([std::thread::current().name().unwrap(), "--exact", "--nocapture"]);
        command.env(MACHINE, format!("loader-{}-{}", std::process::id(), global / 2));
        let places = [("RANK", global), ("LOCAL_RANK", global % 2), ("GROUP_RANK", global / 2)];
        let sizes = [("WORLD_SIZE", 4), ("LOCAL_WORLD_SIZE", 2), ("GROUP_WORLD_SIZE", 2)];
        command.envs(places.into_iter().chain(sizes).map(|(name, number)| (name, number.to_string())));
        start(command)
    };
    let results = |text: String| {
        let lists = text.lines().filter_map(|line| Some(line.split_once("numbers:")?.1));
        lists.map(|list| serde_json::from_str(list).unwrap()).collect()
    };
    Vec::from_iter((0..4).map(start_rank)).into_iter().map(|rank| results(rank.wait().text())).collect()
}

#[test]
fn the_ranks_of_all_machines_get_each_seed_once() {
    let Ok(machine) = env::var(MACHINE) else {
        let ranks = on_two_machines();
        for way in 0..3 {
            let mut seeds = Vec::from_iter(ranks.iter().filter_map(|ways| ways.get(way)).flatten().copied());
            seeds.sort_unstable();
            assert_eq!(seeds, Vec::from_iter(0..200), "way {way}");
        }
        return;
    };
    let (rank, mut data) = (Group::join(&machine).unwrap(), Communities::new().nodes(200).generate().unwrap());
    Partitioner::new(3).method(Method::Random).partition(&mut data).unwrap();
    let print = |loader: NeighborLoaderBuilder| {
        let batches = loader.fanout([]).batch_size(16).shuffle(true).build().unwrap().epoch(0);
        println!("numbers: {:?}", Vec::from_iter(batches.flat_map(|batch| batch.unwrap().n_id().to_vec())));
    };
    print(NeighborLoader::builder(&data).shard(&rank));
    print(NeighborLoader::builder(&data).shard(&rank).local_seeds(true));
    if let Some(second) = rank.subgroup(&[1]).unwrap() {
        print(NeighborLoader::builder(&data).shard(&second));
    }
    rank.barrier().unwrap();
}

#[test]
fn a_loader_leaves_cores_to_the_other_ranks_of_its_machine() {
    if env::var(MACHINE).is_err() {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let workers = on_two_machines();
        return assert_eq!(workers, vec![[[cores.div_ceil(2).min(8)]]; 4]);
    }
    let data = Dataset::new(Graph::from_edges(100, &[], &[]).unwrap());
    let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
    let mut epoch = NeighborLoader::builder(&data).fanout([]).batch_size(1).build().unwrap().epoch(0);
    let before = threads();
    epoch.next().unwrap().unwrap();
    println!("numbers: [{}]", threads() - before);
}
