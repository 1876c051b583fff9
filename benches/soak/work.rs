//! What a rank does, round after round, and what it expects of that.

use std::fs;
use std::path::Path;

use hivemem::{Client, DType, Init, NeighborLoader, NewTensor, Rank, Reduce, Result, SamplerProgram, Store, Update};

use crate::{RANKS, dataset, expect_progress};

const ROWS: usize = 1024;
const WIDTH: usize = 64;

pub struct Worker<'a> {
    rank: &'a Rank,
    host: &'a str,
    folder: &'a Path,
    client: Client,
    store: Store,
    /// In each one, every rank adds `id + 1` to every row of the tensor `sums`.
    pub rounds: i64,
}

/// The rounds of the last checkpoint that was known to be complete.
pub fn saved_rounds(folder: &Path) -> i64 {
    fs::read_to_string(folder.with_extension("saved")).map_or(0, |text| text.parse().unwrap())
}

fn rows(ids: &[i64], factor: i64) -> Vec<i64> {
    ids.iter().flat_map(|id| [(id + 1) * factor; WIDTH]).collect()
}

impl<'a> Worker<'a> {
    /// It goes on from the checkpoint in `folder`, if there is one.
    pub fn start(rank: &'a Rank, host: &'a str, folder: &'a Path) -> Result<Self> {
        expect_progress();
        let mut store = Store::new();
        store.init_data(rank, "sums", NewTensor::new(DType::I64, &[ROWS, WIDTH]))?;
        if folder.exists() {
            store.restore(rank, folder)?;
        }
        let rounds = store.pull::<i64>("sums", &[0])?[0] / RANKS as i64;
        assert!(rounds >= saved_rounds(folder), "a complete checkpoint was lost");
        let worker = Self { rank, host, folder, client: Client::attach(host)?, store, rounds };
        worker.check_sums().map(|()| worker)
    }

    pub fn round(&mut self) -> Result<()> {
        expect_progress();
        let mut rng = fastrand::Rng::with_seed(self.rounds as u64 * RANKS as u64 + self.rank.index() as u64);
        self.load(&mut rng)?;
        self.push(&mut rng)?;
        self.rounds += 1;
        self.check_sums()?;
        self.make_and_delete()?;
        if self.rounds % 3 == 0 {
            self.checkpoint()?;
        }
        Ok(())
    }

    fn load(&mut self, rng: &mut fastrand::Rng) -> Result<()> {
        if rng.bool() {
            self.client = Client::attach(self.host)?;
        } else {
            self.client.refresh()?;
        }
        let mut options = NeighborLoader::builder(self.client.dataset()).fanout([5, 5]).batch_size(512).shuffle(true);
        if rng.u8(0..16) == 0 {
            options = options.processes(SamplerProgram::current());
        }
        let loader = options.workers(rng.usize(1..=2)).shard(self.rank).build()?;
        // Some epochs are dropped midway.
        let mut batches = loader.epoch(self.rounds as u64).take(rng.usize(1..=2 * loader.len()));
        batches.try_for_each(|batch| dataset::check(&batch?, self.client.generation()))
    }

    fn push(&self, rng: &mut fastrand::Rng) -> Result<()> {
        let mut ids = Vec::from_iter(0..ROWS as i64);
        rng.shuffle(&mut ids);
        for ids in ids.chunks(rng.usize(64..=ROWS)) {
            self.store.push_with("sums", ids, &rows(ids, 1), Update::Add)?;
            let seen = self.store.pull::<i64>("sums", ids)?;
            for (&id, row) in ids.iter().zip(seen.chunks(WIDTH)) {
                let adds = row[0] / (id + 1);
                let is_possible = (1..=RANKS as i64).contains(&(adds - self.rounds * RANKS as i64));
                assert!(is_possible && row == rows(&[id], adds), "row {id} is {row:?} in round {}", self.rounds);
            }
        }
        self.rank.barrier()
    }

    fn check_sums(&self) -> Result<()> {
        let ids = Vec::from_iter(0..ROWS as i64);
        let is_right = self.store.pull::<i64>("sums", &ids)? == rows(&ids, self.rounds * RANKS as i64);
        assert!(is_right, "a sum is wrong after {} rounds", self.rounds);
        self.rank.barrier()
    }

    fn make_and_delete(&mut self) -> Result<()> {
        let (rank, value) = (self.rank, self.rounds as f64);
        self.store.init_data(rank, "passing", NewTensor::new(DType::F64, &[ROWS, 1]).init(Init::constant(value)))?;
        if self.rounds % 2 == 0 {
            self.store.freeze(rank, "passing")?;
        }
        let mut total = self.store.pull::<f64>("passing", &[0, ROWS as i64 - 1])?;
        rank.send((rank.index() + 1) % RANKS, &total)?;
        assert_eq!(rank.receive::<Vec<f64>>((rank.index() + RANKS - 1) % RANKS)?, [value; 2]);
        rank.all_reduce(&mut total, Reduce::Sum)?;
        assert_eq!(total, [value * RANKS as f64; 2]);
        self.store.delete_data(rank, "passing")
    }

    fn checkpoint(&self) -> Result<()> {
        self.store.checkpoint(self.rank, self.folder)?;
        if self.rank.index() == 0 {
            let draft = self.folder.with_extension("draft");
            fs::write(&draft, self.rounds.to_string())?;
            fs::rename(draft, self.folder.with_extension("saved"))?;
            assert_eq!(fs::read_dir(self.folder)?.count(), 2, "files of killed saves have stayed");
        }
        Ok(())
    }
}
