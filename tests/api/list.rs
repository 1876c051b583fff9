//! Lists the public items in a file of rustdoc's JSON.

/// Auto traits that are not promised, unlike `Send`, `Sync` and `Unpin`.
const INCIDENTAL: [&str; 3] = ["::Freeze for", "::UnsafeUnpin for", "UnwindSafe for"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?.to_string();
    api.lines().filter(|line| !INCIDENTAL.iter().any(|name| line.contains(name))).for_each(|line| println!("{line}"));
    Ok(())
}
