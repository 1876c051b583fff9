//! `hivemem info`

use std::path::PathBuf;

use hivemem::binding::tensors_json;
use hivemem::binding::{Degrees, Summary};
use hivemem::{OpenOptions, Result};
use serde_json::{Value, json};

use crate::bars;
use crate::output::{Output, size, table, tensor_table};

#[derive(clap::Args)]
pub struct Args {
    /// The dataset's folder
    dir: PathBuf,
}

pub fn run(args: &Args) -> Result<Output> {
    let Summary { graph, tensors, .. } = OpenOptions::new().progress(bars::steps()).inspect(&args.dir)?;
    let (nodes, edges, node_types) = (graph.num_nodes(), graph.num_edges(), graph.schema().node_types());
    let bytes = tensors.iter().map(|info| info.bytes).fold(graph.bytes(), usize::saturating_add);

    let (mut degree_rows, mut edge_types) = (Vec::new(), Vec::new());
    for edge_type in graph.schema().edge_types() {
        let name = edge_type.name();
        let (incoming, outgoing) = (Degrees::of(graph.in_degrees(&*name)?), Degrees::of(graph.out_degrees(&*name)?));
        degree_rows.push(degree_row([name.clone(), edge_type.count.to_string(), "in".into()], incoming));
        degree_rows.push(degree_row([String::new(), String::new(), "out".into()], outgoing));
        edge_types.push(json!({
            "source": edge_type.source, "relation": edge_type.relation, "destination": edge_type.destination,
            "count": edge_type.count, "in_degree": degree_json(incoming), "out_degree": degree_json(outgoing),
        }));
    }
    Ok(Output {
        text: vec![
            format!("{nodes} nodes and {edges} edges in {}; {} with the tensors\n", size(graph.bytes()), size(bytes)),
            table(["node type", "count"], node_types.iter().map(|t| [t.name.clone(), t.count.to_string()])),
            table(["edge type", "count", "degree", "min", "median", "mean", "max", "zeros"], degree_rows),
            tensor_table(&tensors),
        ],
        json: json!({
            "nodes": nodes, "edges": edges, "bytes": bytes, "graph_bytes": graph.bytes(),
            "node_types": node_types, "edge_types": edge_types, "tensors": tensors_json(&tensors),
        }),
    })
}

fn degree_row([name, count, direction]: [String; 3], degrees: Degrees) -> [String; 8] {
    let [min, median, max, zeros] = [degrees.min, degrees.median, degrees.max, degrees.zeros].map(|n| n.to_string());
    [name, count, direction, min, median, format!("{:.2}", degrees.mean), max, zeros]
}

fn degree_json(Degrees { min, median, mean, max, zeros, .. }: Degrees) -> Value {
    json!({ "min": min, "median": median, "mean": mean, "max": max, "zeros": zeros })
}
