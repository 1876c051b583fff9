//! What the manual's Rust snippets take for granted, and what they must give.
#![allow(unused_variables, unused_imports)]

use hivemem::serve::{Arrays, Caller, Outputs, Servable};
use hivemem::*;

fn main() -> Result<()> {
    if std::env::args().len() > 1 {
        // groups.md: Group::join
        return Ok(());
    }
    let data = Dataset::open("my-graph")?;
    alone(&data)?;
    Group::fork(2, |rank| loading(&data, &rank).and_then(|()| storing(&data, &rank)))?;
    heterogeneous()?;
    partitioning(data.clone())?;
    serving()?;
    hosting(&data)
}

fn alone(data: &Dataset) -> Result<()> {
    {
        // README.md: Group::fork
        assert!(totals[0] > 1200 && totals == [totals[0]; 4]);
    }
    // groups.md: Group::fork
    assert_eq!(totals, [6; 4]);

    // store.md: store.insert
    assert_eq!((rows, Store::open("folder")?.pull::<f32>("memory", &[7])?), (vec![1., 2., 0., 0.], vec![1., 2.]));

    // inference.md: 0..1000
    assert_eq!((means.len(), means[64 * 8]), (64_000, 7.0));

    let train = |loader: NeighborLoader| loader.epoch(0).map(|batch| Ok(batch?.batch_size())).sum::<Result<usize>>();
    // sampling.md: _indexes

    // scaling.md: OpenOptions
    assert!(data.tensor("x")?.is_on_disk());

    // links.md: LinkNeighborLoader::builder
    assert_eq!(loader.len(), 30);

    // importing.md: original_ids(None)
    assert_eq!((node, topics.get(topic)?.to_string()), (2, "biology".into()));
    Ok(())
}

fn loading(data: &Dataset, rank: &Rank) -> Result<()> {
    // loading.md: shuffle(true)
    assert_eq!(loader.epoch(0).next().unwrap()?.batch_size(), 50);
    // loading.md: assert_eq!(batch.n_id()
    Ok(())
}

struct Layer {
    width: usize,
}

impl Layer {
    fn apply(&self, own: &[f32], means: &[f32], out: &mut [f32]) -> Result<()> {
        out.iter_mut().zip(own.iter().zip(means)).for_each(|(out, (own, mean))| *out = own + mean);
        Ok(())
    }
}

fn storing(data: &Dataset, rank: &Rank) -> Result<()> {
    let (my_rows, my_features) = (3, [1f32; 300]);
    // store.md: init_data(&rank
    assert_eq!(store.tensor(("paper", "x"))?.shape(), [6, 100]);

    let (ids, gradients) = ([5], [1.0; 64]);
    // store.md: Embedding::builder
    assert!((rows[0] - users.pull(&ids)?[0] - 0.01).abs() < 1e-4);

    let (first, second) = (Layer { width: 64 }, Layer { width: 64 });
    // inference.md: Init::with
    assert_eq!(input.pull::<f32>(&[10])?[0], 36.0);
    Ok(())
}

fn heterogeneous() -> Result<()> {
    let graph =
        Graph::builder().nodes("author", 2).nodes("paper", 2).edges(("author", "writes", "paper"), &[0, 1], &[1, 1]);
    let mut data = Dataset::new(graph.build()?);
    data.insert(("author", "x"), Domain::Node, Tensor::frozen(&[2], &[3f32, 4.0])?)?;
    data.insert(("paper", "train_idx"), Domain::Other, Tensor::frozen(&[1], &[1i64])?)?;
    // sampling.md: .fanout_of
    assert_eq!(loader.epoch(0).next().unwrap()?.rows::<f32>(("author", "x"))?, [3.0, 4.0]);
    Ok(())
}

fn partitioning(mut data: Dataset) -> Result<()> {
    // partitioning.md: Partitioner::new
    assert!(part < 4 && partition.cut < 100);
    let seeds = Group::fork(4, |rank| {
        // partitioning.md: local_seeds
        Ok(loader.epoch(0).next().unwrap()?.batch_size())
    })?;
    assert_eq!(seeds, [25; 4]);
    Ok(())
}

/// Adds 1, and puts the result under this name.
struct Part(&'static str);

fn load_my_part(stage: usize) -> Result<Part> {
    Ok(Part(["hidden", "class"][stage]))
}

impl Part {
    fn run(&self, inputs: &Arrays, outputs: &mut Outputs) -> Result<()> {
        let (_, input) = inputs.iter().next().unwrap();
        outputs.put(self.0, input.shape(), &Vec::from_iter(input.to_i64()?.iter().map(|value| value + 1)))
    }
}

fn serving() -> Result<()> {
    let server = |_| {
        // serving.md: Servable::new
    };
    let client = |pid: u32| {
        while !Caller::connect("sage").and_then(|caller| caller.is_ready()).unwrap_or(false) || !catches_sigterm(pid) {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        // serving.md: Caller::connect
        assert_eq!(classes, [2, 3, 4]);
        std::process::Command::new("sh").args(["-c", &format!("kill {pid}")]).status()?;
        Ok(())
    };
    let ranks = Group::fork(2, |rank| {
        let pid = rank.all_gather(&[i64::from(std::process::id())])?[0][0];
        if rank.index() == 0 { server(rank) } else { client(pid as u32) }
    });
    ranks.map(drop)
}

fn catches_sigterm(pid: u32) -> bool {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(caught.trim(), 16).unwrap() >> 14 & 1 == 1
}

fn hosting(data: &Dataset) -> Result<()> {
    let _host = Host::builder().name("papers").start(data)?;
    // hosting.md: Dataset::attach
    // hosting.md: Client::attach
    assert_eq!((data.graph().num_nodes(), client.generation()), (1200, 1));
    Ok(())
}
