//! Lists the public items in a file of rustdoc's JSON.

/// Auto traits that are not promised, unlike `Send`, `Sync` and `Unpin`.
const INCIDENTAL: [&str; 3] = ["::Freeze for", "::UnsafeUnpin for", "UnwindSafe for"];

/// These are encoded only on their way to sampler processes, so how is no promise.
const NOT_ENCODED: [&str; 7] =
    ["Aggregate", "Direction", "Exclude", "Key", "LastHop", "SubgraphType", "TemporalStrategy"];

fn is_promised(line: &str) -> bool {
    let encodes = |name: &&str| {
        let of_serde = [format!("Serialize for hivemem::{name}"), format!("Deserialize<'de> for hivemem::{name}")];
        let methods = [format!("hivemem::{name}::serialize<"), format!("hivemem::{name}::deserialize<")];
        of_serde.iter().any(|end| line.ends_with(end)) || methods.iter().any(|method| line.contains(method))
    };
    !INCIDENTAL.iter().any(|name| line.contains(name)) && !NOT_ENCODED.iter().any(encodes)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let json = std::env::args_os().nth(1).ok_or("usage: list JSON")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?.to_string();
    api.lines().filter(|line| is_promised(line)).for_each(|line| println!("{line}"));
    Ok(())
}
