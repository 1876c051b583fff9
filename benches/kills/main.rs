//! Kills a random one of 4 ranks in so many groups, by default 1,000, and prints how soon the survivors knew as JSON.
//!
//! It fails on a hang, a wrong row, or a process, descriptor or segment that is left.

#[path = "../../tests/common/kills.rs"]
mod kills;

use std::collections::BTreeMap;

fn main() -> Result<(), std::num::ParseIntError> {
    let count = std::env::args().skip(1).find(|word| word != "--bench").map_or(Ok(1000), |word| word.parse())?;
    let mut runs = Vec::from_iter(kills::run(count, 0).iter().map(|&(work, delay)| (work, delay.as_secs_f64() * 1e3)));
    runs.sort_by(|one, other| one.1.total_cmp(&other.1));
    let mut figures = BTreeMap::from_iter(runs.iter().map(|&(work, ms)| (format!("longest_in_{work}_ms"), ms)));
    figures.insert("kills".into(), runs.len() as f64);
    figures.insert("median_ms".into(), runs[runs.len() / 2].1);
    figures.insert("p99_ms".into(), runs[runs.len() * 99 / 100].1);
    println!("{}", serde_json::json!(figures));
    Ok(())
}
