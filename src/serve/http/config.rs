//! A servable's declaration, as Triton's extension for model configurations gives it.

use serde_json::{Value, json};

use super::json::datatype;
use crate::serve::arrays::Kind;
use crate::serve::servable::Servable;
use crate::serve::signature::{Field, Interface};

/// In Triton all inputs have the batch dimension or none has, and `dims` leaves it out. So where only some have it, the
/// configuration has no `max_batch_size`, and lists every axis.
pub(super) fn of(servable: &Servable, interface: &Interface) -> Value {
    let (signature, is_batched) = (&servable.signature, interface.batched.iter().all(|&batched| batched));
    let describe = |field: &Field| {
        let data_type = if field.kind == Kind::Text { "STRING" } else { datatype(field.kind) };
        json!({
            "name": field.name,
            "data_type": format!("TYPE_{data_type}"),
            "dims": field.shape[usize::from(is_batched)..],
            "is_shape_tensor": false,
        })
    };
    let input = |field: &Field| {
        let mut input = describe(field);
        (input["format"], input["optional"]) = ("FORMAT_NONE".into(), false.into());
        input
    };
    let mut config = json!({
        "name": signature.name,
        "platform": "hivemem",
        "backend": "hivemem",
        "version_policy": {"specific": {"versions": [signature.version]}},
        "max_batch_size": if is_batched { interface.max_batch_size } else { 0 },
        "input": Vec::from_iter(interface.inputs.iter().map(input)),
        "output": Vec::from_iter(interface.outputs.iter().map(describe)),
        "model_transaction_policy": {"decoupled": false},
    });
    if is_batched {
        config["dynamic_batching"] = json!({"max_queue_delay_microseconds": servable.max_wait.as_micros() as u64});
    }
    config
}
