//! The Rust side of the C library's tests and benchmark.

mod batches;
mod rank;
mod timing;

use hivemem::{Communities, Dataset, Error, Result};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["generate", folder] => Communities::new().nodes(1500).degree(6).features(5).generate()?.save(folder),
        ["batches", folder, case] => batches::write(Dataset::open(folder)?, case),
        ["rank"] => rank::take_part(),
        ["timing", host] => timing::serve(&Dataset::attach(host)?),
        _ => Err(Error::other("usage: c_peer generate FOLDER | batches FOLDER CASE | rank | timing HOST")),
    }
}
