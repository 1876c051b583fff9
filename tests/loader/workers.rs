//! How batches are made and handed over: workers, order, resuming, stopping and memory.

use crate::common;

use std::time::Duration;

use common::shop::shop;
use common::{TIMEOUT, assert_says, eventually, is_running, kill};
use hivemem::testing::{self, Ranks};
use hivemem::{
    Batch, Communities, DType, Dataset, Domain, Error, Exclude, Failure, Graph, Init, Key, LinkNeighborLoader,
    LoaderBuilder, Method, Negatives, NeighborLoader, NewTensor, Partitioner, Result, SamplerProgram, Store,
    SubgraphType, TemporalStrategy, Tensor, Transport,
};
use nix::sys::signal::Signal;

/// The test harness has its own `main`, so the command stands in for this program.
fn program() -> SamplerProgram {
    SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem"))
}

/// The loader with threads, and with processes.
fn both<K>(loader: LoaderBuilder<'_, K>) -> [LoaderBuilder<'_, K>; 2] {
    [loader.clone(), loader.processes(program())]
}

/// The children of a process that have not ended.
fn children(parent: u32) -> Vec<u32> {
    let all = procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok());
    all.filter(|stat| stat.ppid as u32 == parent && stat.state != 'Z').map(|stat| stat.pid as u32).collect()
}

/// Runs a test in a process of its own, which has a timeout, and no threads or children of other tests.
fn alone(test: impl FnOnce() -> Result<()>) {
    testing::run(1, |_| test());
}

/// Everything in a batch.
fn contents(batch: Result<Batch>) -> (usize, String, Vec<(Key, Vec<u8>)>) {
    let batch = batch.unwrap();
    let of_seeds = [batch.seed_time(), batch.edge_label()].map(|view| view.map(|view| (view, view.as_bytes())));
    let graph = (Vec::from_iter(batch.all_nodes()), Vec::from_iter(batch.all_edges()));
    let ids = format!("{:?}", (batch.input_id(), graph, batch.edge_label_index(), batch.triplets(), of_seeds));
    (batch.step(), ids, batch.tensors().map(|(key, view)| (key.clone(), view.as_bytes().into())).collect())
}

fn assert_workers_agree<K>(loader: LoaderBuilder<K>) {
    let loader = loader.fanout([3, 2]).batch_size(50).shuffle(true).random_seed(7);
    let epoch =
        |loader: LoaderBuilder<K>, first| Vec::from_iter(loader.build().unwrap().epoch_from(3, first).map(contents));
    let expected = epoch(loader.clone().workers(0), 0);
    assert!(expected.iter().map(|batch| batch.0).eq(0..12));
    for workers in
        [loader.clone().workers(1), loader.clone().workers(4), loader.clone().workers(3).processes(program())]
    {
        assert!(epoch(workers.clone(), 0) == expected);
        assert!(epoch(workers.clone(), 7) == expected[7..]);
        let mut as_ready = epoch(workers.in_order(false), 2);
        as_ready.sort();
        assert!(as_ready == expected[2..]);
    }
    assert!(epoch(loader.workers(0), 11) == expected[11..]);
}

#[test]
fn batches_are_the_same_from_any_workers_in_any_order_and_from_any_step() {
    let data = shop();
    let nodes = NeighborLoader::builder(&data).seed_type("user");
    assert_workers_agree(nodes.clone());
    assert_workers_agree(nodes.weights("v").subgraph_type(SubgraphType::Bidirectional));
    let links = LinkNeighborLoader::builder(&data).seed_type("user:buys:item").seeds(0..600);
    assert_workers_agree(links.clone().negatives(Negatives::binary(1.5)).time("v").exclude(Exclude::SeedsAndReverses));
    assert_workers_agree(links.negatives(Negatives::triplet(2).reject_true_edges(true)).labor(true));
}

#[test]
fn an_epoch_resumes_at_its_end_and_no_later() {
    let loader = NeighborLoader::builder(&shop()).seed_type("item").fanout([1]).batch_size(100).build().unwrap();
    assert_eq!(loader.epoch_from(0, 4).count(), 0);
    let errors = Vec::from_iter(loader.epoch_from(0, 5).map(|batch| batch.unwrap_err().to_string()));
    assert_eq!(errors, ["an epoch of 4 batches cannot resume at batch 5"]);
}

/// Loaders whose first batch would take hours and whose second takes no time: with threads and with
/// processes, as ready and then in order with a short timeout. The only negative that node 0 can draw is
/// a true edge, at the end of a long column.
fn stuck() -> [hivemem::LinkNeighborLoader; 4] {
    const NODES: usize = 200_000;
    let mut sources = vec![2; 20 * NODES];
    sources.push(0);
    let data = Dataset::new(Graph::from_edges(NODES, &sources, &vec![0; sources.len()]).unwrap());
    let only_node_0 = Vec::from_iter((0..NODES).map(|node| node == 0));
    let negatives = Negatives::triplet(1).destination_weights(only_node_0).reject_true_edges(true);
    let loader =
        LinkNeighborLoader::builder(&data).pairs(&[0, 1], &[0, 0]).negatives(negatives).fanout([]).batch_size(1);
    let loader = loader.workers(2);
    let ([a, b], [c, d]) = (both(loader.clone().in_order(false)), both(loader.timeout(Duration::from_millis(100))));
    [a, b, c, d].map(|loader| loader.build().unwrap())
}

#[test]
fn a_ready_batch_overtakes_a_slow_one_and_dropping_the_epoch_stops_that() {
    alone(|| {
        for loader in &stuck()[..2] {
            let mut epoch = loader.epoch(0);
            assert!(epoch.wait(TIMEOUT));
            assert_eq!(epoch.next().unwrap()?.step(), 1);
            assert!(!epoch.wait(Duration::from_millis(20)));
            drop(epoch);
            assert!(children(std::process::id()).is_empty());
        }
        Ok(())
    });
}

#[test]
fn a_batch_that_does_not_come_in_time_is_an_error() {
    alone(|| {
        for loader in &stuck()[2..] {
            let errors = Vec::from_iter(loader.epoch(0).map(|batch| batch.unwrap_err().to_string()));
            assert_eq!(errors, ["gave up after 100ms of waiting for a loader's workers to give a batch"]);
        }
        Ok(())
    });
}

#[test]
fn a_killed_sampler_ends_the_epoch_with_an_error_and_the_next_epoch_works() {
    alone(|| {
        let data = shop();
        let options = NeighborLoader::builder(&data).seed_type("user").fanout([2]).batch_size(10).workers(2);
        let [by_threads, loader] = both(options).map(|options| options.build().unwrap());
        for taken in [1, 30, 60] {
            let mut epoch = loader.epoch(0);
            let held = Vec::from_iter(epoch.by_ref().take(taken));
            let victim = children(std::process::id())[taken % 2];
            kill(victim, Signal::SIGKILL);
            eventually("the sampler to end", || (!is_running(victim)).then_some(()));
            // One that is killed between epochs is missed in the next.
            let rest = Vec::from_iter(if taken < loader.len() { epoch } else { loader.epoch(1) });
            let error = rest.last().unwrap().as_ref().unwrap_err();
            assert!(matches!(error, Error::SamplerFailed { cause: Failure::Signal(9), .. }));
            assert_eq!(error.to_string(), format!("sampler process {victim} was killed by SIGKILL"));
            assert!(children(std::process::id()).is_empty());
            assert!(held.into_iter().map(contents).eq(by_threads.epoch(0).take(taken).map(contents)));
        }
        Ok(())
    });
}

#[test]
fn samplers_outlast_an_epoch_and_its_thread_and_end_with_their_loader() {
    alone(|| {
        let loader = NeighborLoader::builder(&shop())
            .seed_type("user")
            .fanout([2])
            .batch_size(10)
            .workers(2)
            .processes(program())
            .build()?;
        let first =
            std::thread::scope(|scope| scope.spawn(|| Vec::from_iter(loader.epoch(0).map(contents))).join().unwrap());
        let samplers = children(std::process::id());
        assert!(loader.epoch(0).map(contents).eq(first));
        assert!(samplers.len() == 2 && children(std::process::id()) == samplers);
        drop(loader);
        assert!(children(std::process::id()).is_empty());
        Ok(())
    });
}

#[test]
fn samplers_end_in_the_middle_of_a_batch_when_the_loaders_process_is_killed() {
    let list = testing::folder().join("samplers");
    Ranks::new(1).try_run(|_| -> Result<()> {
        let mut epoch = stuck()[1].epoch(0);
        epoch.next().transpose()?;
        std::fs::write(&list, serde_json::to_vec(&children(std::process::id())).unwrap())?;
        testing::die()
    });
    let samplers: [u32; 2] = serde_json::from_slice(&std::fs::read(list).unwrap()).unwrap();
    eventually("the samplers to end", || (!samplers.into_iter().any(is_running)).then_some(()));
}

#[test]
fn a_batch_from_a_sampler_is_read_where_the_sampler_wrote_it() {
    alone(|| {
        let data = Communities::new().generate()?;
        let loader = NeighborLoader::builder(&data).fanout([2]).workers(1).processes(program()).build()?;
        let mut epoch = loader.epoch(0);
        let batch = epoch.next().unwrap()?;
        let maps = |pid: u32| procfs::process::Process::new(pid as i32).unwrap().maps().unwrap().0;
        let (own, samplers) = (maps(std::process::id()), maps(children(std::process::id())[0]));
        for address in [batch.rows::<f32>("x")?.as_ptr().addr(), batch.edge_index()[1].as_ptr().addr()] {
            let map = own.iter().find(|map| (map.address.0..map.address.1).contains(&(address as u64))).unwrap();
            assert!(map.inode != 0 && samplers.iter().any(|other| (other.dev, other.inode) == (map.dev, map.inode)));
        }
        Ok(())
    });
}

#[test]
fn a_program_that_is_no_sampler_is_an_error() {
    let data = shop();
    let loader = |program| NeighborLoader::builder(&data).seed_type("user").fanout([1]).processes(program).build();
    assert_says(loader(SamplerProgram::current()).unwrap_err(), &["must call SamplerProgram::enter"]);
    let error = |program| loader(program).unwrap().epoch(0).next().unwrap().unwrap_err();
    assert_says(error(SamplerProgram::new("sh").args(["-c", "exit 3"])), &["exited with status 3"]);
    assert_says(error(SamplerProgram::new("./no-such-program")), &["cannot run \"./no-such-program\""]);
}

#[test]
fn memory_and_descriptors_are_flat_over_200_epochs_with_4_workers() {
    alone(|| {
        let data = Communities::new().nodes(2000).features(32).generate()?;
        for loader in both(NeighborLoader::builder(&data).fanout([3]).batch_size(250).shuffle(true).workers(4)) {
            let (loader, me) = (loader.build()?, procfs::process::Process::myself().unwrap());
            let after = |epochs: std::ops::Range<u64>| -> Result<_> {
                epochs.flat_map(|epoch| loader.epoch(epoch)).try_for_each(|batch| batch.map(drop))?;
                let memory =
                    me.stat().unwrap().rss * procfs::page_size() + hivemem::binding::sampler_pss_bytes(&loader)?;
                Ok((memory, me.fd_count().unwrap()))
            };
            // To leak every batch would take 170 MiB.
            let (early, late) = (after(0..20)?, after(20..200)?);
            assert!(late.0 < early.0 + (8 << 20) && late.1 == early.1, "{early:?} {late:?}");
        }
        Ok(())
    });
}

#[test]
fn more_batches_may_be_held_than_there_are_descriptors() {
    alone(|| {
        let (data, mut seeds) = (Communities::new().nodes(300).generate()?, 0..);
        nix::sys::resource::setrlimit(nix::sys::resource::Resource::RLIMIT_NOFILE, 64, 64).unwrap();
        let loader =
            NeighborLoader::builder(&data).fanout([1]).batch_size(1).workers(2).processes(program()).build()?;
        let held = loader.epoch(0).collect::<Result<Vec<_>>>()?;
        assert!(held.len() == 300 && held.iter().all(|batch| Some(batch.n_id()[0]) == seeds.next()));
        Ok(())
    });
}

#[test]
fn features_on_either_transport_are_gathered_and_never_stale() {
    for transport in [Transport::Shared, Transport::Channel] {
        Ranks::new(2).transport(transport).run(|rank| {
            let (mut data, mut store) = (Communities::new().nodes(240).generate()?, Store::new());
            let x: Tensor = data.remove("x")?;
            store.init_data(&rank, "x", NewTensor::new(DType::F32, x.shape()).init(Init::copy_of(&x)))?;
            store.freeze(&rank, "x")?;
            store.init_data(&rank, "clock", NewTensor::new(DType::I64, &[240]))?;
            assert_eq!(store.tensor("x")?.view().is_err(), transport == Transport::Channel);
            ["x", "clock"]
                .into_iter()
                .try_for_each(|name| data.insert(name, Domain::Node, store.tensor(name)?.clone()))?;
            let mut now = 0;
            for loader in
                both(NeighborLoader::builder(&data).fanout([3]).batch_size(20).shard(&rank).workers(2).prefetch(4))
            {
                for batch in loader.build()?.epoch(0) {
                    let batch = batch?;
                    assert_eq!(batch.rows::<f32>("x")?, x.pull::<f32>(batch.n_id())?);
                    assert_eq!(batch.rows::<i64>("y")?, data.tensor("y")?.pull::<i64>(batch.n_id())?);
                    assert_eq!(batch.rows::<i64>("clock")?, vec![now; batch.n_id().len()]);
                    now += 1;
                    rank.barrier()?;
                    store.push("clock", &Vec::from_iter((rank.index() as i64..240).step_by(2)), &[now; 120])?;
                    rank.barrier()?;
                }
            }
            assert_eq!(now, 12);
            Ok(())
        });
    }
}

#[test]
fn loaders_over_the_same_tensors_share_their_indexes_while_one_lives() {
    alone(|| {
        let (data, me) = (shop(), procfs::process::Process::myself().unwrap());
        let options = LinkNeighborLoader::builder(&data).seed_type("user:buys:item").fanout([2]);
        let options = options.direction(hivemem::Direction::Out).time("v");
        // Each index is one segment, and so is the set of the seeds that have parallel edges.
        let (none, one) = (me.fd_count().unwrap(), options.clone().build()?);
        let with_one = me.fd_count().unwrap();
        let other = options.fanout([5, 5]).shard_of(1, 2).build()?;
        assert_eq!([with_one, me.fd_count().unwrap()], [none + 4; 2]);
        drop((one, other));
        assert_eq!(me.fd_count().unwrap(), none);
        Ok(())
    });
}

/// Reading the hub's column for each seed would take some 10^11 steps, and the test has a timeout.
#[test]
fn an_epoch_around_a_hub_does_not_read_all_its_edges_for_each_seed() {
    const LEAVES: usize = 300_000;
    alone(|| {
        let (leaves, hub) = (Vec::from_iter(0..LEAVES as i64), vec![0; LEAVES]);
        let graph = Graph::builder().nodes("leaf", LEAVES).nodes("hub", 2);
        let graph = graph.edges(("leaf", "to", "hub"), &leaves, &hub).edges(("hub", "rev_to", "leaf"), &hub, &leaves);
        let data = Dataset::new(graph.build()?);
        // Each leaf finds the hub, and then has one edge back from it.
        let nodes = NeighborLoader::builder(&data).seed_type("leaf").fanout([1]).disjoint(true);
        for shape in [SubgraphType::Induced, SubgraphType::Bidirectional] {
            for batch in nodes.clone().subgraph_type(shape).build()?.epoch(0) {
                let batch = batch?;
                assert_eq!(batch.edges("leaf:to:hub")?.e_id(), batch.n_id());
            }
        }

        let links = LinkNeighborLoader::builder(&data).seed_type("leaf:to:hub").disjoint(true);
        for batch in links.clone().fanout([1]).exclude(Exclude::Seeds).build()?.epoch(0) {
            let batch = batch?;
            let (seeds, edges) = (batch.input_id(), batch.edges("leaf:to:hub")?.e_id());
            assert!(edges.len() == seeds.len() && edges.iter().all(|edge| seeds.binary_search(edge).is_err()));
        }
        let negatives = Negatives::triplet(2).reject_true_edges(true);
        for batch in links.fanout([0]).negatives(negatives).build()?.epoch(0) {
            let batch = batch?;
            assert!(batch.nodes("hub")?.n_id()[batch.batch_size()..].iter().all(|&node| node == 1));
        }
        Ok(())
    });
}

/// All events are between one pair of nodes. Reading them for each seed would take some 10^10 steps.
#[test]
fn excluding_a_seed_does_not_read_all_its_hubs_events_or_weights() {
    const EVENTS: usize = 100_000;
    alone(|| {
        let numbers = Vec::from_iter(1..=EVENTS as i64);
        let mut events = Dataset::new(Graph::from_edges(2, &[1; EVENTS], &[0; EVENTS])?);
        events.insert("time", Domain::Edge, Tensor::frozen(&[EVENTS], &numbers)?)?;
        events.insert("node_time", Domain::Node, Tensor::frozen(&[2], &[0, 0])?)?;
        let mut star = Dataset::new(Graph::from_edges(EVENTS + 1, &numbers, &[0; EVENTS])?);
        star.insert("weight", Domain::Edge, Tensor::frozen(&[EVENTS], &numbers)?)?;

        let timed = LinkNeighborLoader::builder(&events).time("time");
        let weighted = LinkNeighborLoader::builder(&star).weights("weight").disjoint(true);
        for loader in [timed.clone(), timed.temporal_strategy(TemporalStrategy::Last), weighted] {
            for batch in loader.seeds(250..EVENTS as i64).fanout([1]).batch_size(250).workers(0).build()?.epoch(0) {
                let batch = batch?;
                assert_eq!(batch.e_id().len(), 250);
                assert!(batch.e_id().iter().all(|edge| !batch.input_id().contains(&(edge - 250))));
            }
        }
        Ok(())
    });
}

/// Going through all the types for each of them would take some 10^10 steps, and the test has a timeout.
#[test]
fn a_graph_of_30000_types_of_each_kind_is_partitioned_and_sampled() {
    const TYPES: usize = 30_000;
    alone(|| {
        let names = Vec::from_iter((0..TYPES).map(|at| format!("n{at}")));
        let mut graph = names.iter().fold(Graph::builder().threads(1), |graph, name| graph.nodes(name, 1));
        for pair in names.chunks(2) {
            graph = graph.edges((&pair[0], "a", &pair[1]), &[0], &[0]).edges((&pair[1], "b", &pair[0]), &[0], &[0]);
        }
        let (mut data, one) = (Dataset::new(graph.build()?), Tensor::frozen(&[1], &[1f32])?);
        names.iter().try_for_each(|name| data.insert((name, "x"), Domain::Node, one.clone()))?;
        data.insert(("n0:a:n1", "weight"), Domain::Edge, one)?;
        let book = Partitioner::new(2).method(Method::Range).partition(&mut data)?.book;
        let loader = NeighborLoader::builder(&data).seed_type("n1").fanout([1]).weights("weight");
        let batch = loader.subgraph_type(SubgraphType::Bidirectional).build()?.epoch(0).next().unwrap()?;
        let (mut edges, mut rows) = (0, 0);
        for edge_type in data.graph().schema().edge_types() {
            assert_eq!(book.policy(&format!("edge~{}", edge_type.name()))?.len(), 1);
            edges += batch.edges(&edge_type.name())?.e_id().len();
            rows += batch.rows::<f32>((&edge_type.source, "x"))?.len();
        }
        assert_eq!((edges, rows), (2, 2));
        Ok(())
    });
}
