//! The bodies of an inference request and of its answer: JSON, and after it any arrays that are binary.

use std::borrow::Cow;
use std::io;
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::HeaderName;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::json::{self, Data, NonFinite, datatype};
use super::memory::Limited;
use crate::error::{Error, Result};
use crate::serve::arrays::{self, Arrays, Kind};
use crate::serve::servable::LONGEST_WAIT;
use crate::serve::signature::{Field, Interface, Signature, position};
use crate::tensor::Layout;

pub(super) const HEADER_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

#[derive(Deserialize)]
struct Request<'a> {
    id: Option<String>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    inputs: Vec<Input<'a>>,
    outputs: Option<Vec<Output>>,
}

#[derive(Deserialize)]
struct Input<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    shape: Vec<usize>,
    #[serde(borrow)]
    datatype: Cow<'a, str>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Output {
    name: String,
    parameters: Option<Parameters>,
}

/// Those of the request, of an input and of an output. Others, such as a priority, change no answer.
#[derive(Default, Deserialize)]
struct Parameters {
    /// In microseconds, where 0 is the server's.
    timeout: Option<u64>,
    binary_data_output: Option<bool>,
    binary_data_size: Option<usize>,
    binary_data: Option<bool>,
    classification: Option<u64>,
    shared_memory_region: Option<IgnoredAny>,
}

fn supported(parameters: Option<Parameters>) -> Result<Parameters> {
    match parameters.unwrap_or_default() {
        Parameters { classification: Some(1..), .. } => Err(Error::bad_argument("classification is not supported")),
        Parameters { shared_memory_region: Some(_), .. } => {
            Err(Error::bad_argument("shared memory regions are not supported; a local caller can connect by name"))
        }
        parameters => Ok(parameters),
    }
}

/// What a request asks of its answer.
pub(super) struct RequestOptions {
    pub timeout: Option<Duration>,
    id: Option<String>,
    /// Each with whether it is to be binary.
    outputs: Vec<(String, bool)>,
    non_finite: NonFinite,
}

/// The length of the body's JSON, if binary arrays may follow it.
pub(super) fn json_len(headers: &HeaderMap) -> Result<Option<usize>> {
    let parse = |value: &hyper::header::HeaderValue| value.to_str().ok()?.parse().ok();
    let bad = || Error::bad_argument("Inference-Header-Content-Length is not a number of bytes");
    headers.get(HEADER_LENGTH).map(|value| parse(value).ok_or_else(bad)).transpose()
}

pub(super) fn read(interface: &Interface, body: &[u8], json_len: Option<usize>) -> Result<(Arrays, RequestOptions)> {
    let every_output = |binary| Vec::from_iter(interface.outputs.iter().map(|field| (field.name.clone(), binary)));
    if json_len == Some(0) {
        let options =
            RequestOptions { timeout: None, id: None, outputs: every_output(true), non_finite: NonFinite::Quoted };
        return Ok((read_raw(interface, body)?, options));
    }
    let (text, mut binary) = body.split_at_checked(json_len.unwrap_or(body.len())).ok_or_else(|| {
        Error::bad_argument(format!("Inference-Header-Content-Length is beyond the body, of {} bytes", body.len()))
    })?;
    let text = text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(text);
    let mut request = serde_json::from_slice::<Request<'_>>(text);
    let is_standard = request.is_ok();
    let quoted = if is_standard { None } else { json::quote_non_finite(text) };
    if let Some(quoted) = &quoted {
        request = serde_json::from_slice(quoted);
    }
    let request = request
        .map_err(|error| Error::bad_argument(format!("the body is not the JSON of an inference request: {error}")))?;
    let non_finite = if is_standard { NonFinite::Quoted } else { NonFinite::Bare };

    let mut inputs = Arrays::new();
    for Input { name, shape, datatype: given, parameters, data } in request.inputs {
        let (kind, what) =
            (interface.inputs[position("input", &interface.inputs, &name)?].kind, format!("input {name:?}"));
        if given != datatype(kind) {
            return Err(Error::wrong_dtype(what, datatype(kind), given));
        }
        arrays::check_limits(0, &name, &shape)?;
        let bytes = match (data, supported(parameters)?.binary_data_size) {
            (Some(data), None) => Cow::Owned(json::read(&what, kind, &shape, data)?),
            (None, Some(len)) => Cow::Borrowed(binary.split_off(..len).ok_or_else(|| {
                Error::bad_argument(format!("{what} has a binary_data_size of {len}, and the body ends before that"))
            })?),
            _ => return Err(Error::bad_argument(format!("{what} needs either data or a binary_data_size"))),
        };
        inputs = inputs.with_kind(&name, kind, &shape, &bytes)?;
    }
    if !binary.is_empty() {
        return Err(Error::bad_argument(format!("the body has {} bytes after its last input", binary.len())));
    }

    let parameters = supported(request.parameters)?;
    let (mut outputs, all_binary) = (Vec::new(), parameters.binary_data_output.unwrap_or(false));
    for Output { name, parameters } in request.outputs.unwrap_or_default() {
        position("output", &interface.outputs, &name)?;
        if outputs.iter().any(|(other, _)| *other == name) {
            return Err(Error::bad_argument(format!("output {name:?} is asked for twice")));
        }
        outputs.push((name, supported(parameters)?.binary_data.unwrap_or(all_binary)));
    }
    let timeout = parameters.timeout.filter(|&micros| micros > 0).map(Duration::from_micros);
    let outputs = if outputs.is_empty() { every_output(all_binary) } else { outputs };
    Ok((
        inputs,
        RequestOptions {
            timeout: timeout.map(|timeout| timeout.min(LONGEST_WAIT)),
            id: request.id,
            outputs,
            non_finite,
        },
    ))
}

/// A body with no JSON is one row of the only input, and its length settles an axis that is open.
fn read_raw(interface: &Interface, body: &[u8]) -> Result<Arrays> {
    let refusal = || Error::bad_argument("a body with no JSON needs a model of one input, with at most one open axis");
    let [Field { name, kind, shape }] = &interface.inputs[..] else { return Err(refusal()) };
    let Kind::Numbers(dtype) = kind else {
        let text = str::from_utf8(body).map_err(|_| Error::bad_argument("the body is not UTF-8"))?;
        return Arrays::new().with_texts(name, &vec![1; shape.len()], [text]);
    };
    let open = Vec::from_iter((usize::from(interface.with_batch_dim)..shape.len()).filter(|&axis| shape[axis] == -1));
    let mut shape = Vec::from_iter(shape.iter().map(|len| len.unsigned_abs() as usize));
    match open[..] {
        [] => {}
        [axis] => shape[axis] = body.len().checked_div(Layout::new(name, *dtype, &shape)?.bytes()).unwrap_or(0),
        _ => return Err(refusal()),
    }
    Arrays::new().with_bytes(name, *dtype, &shape, body)
}

#[derive(Serialize)]
struct Response<'a> {
    model_name: &'a str,
    model_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    outputs: Vec<Answer<'a>>,
}

#[derive(Serialize)]
struct Answer<'a> {
    name: &'a str,
    datatype: &'a str,
    shape: &'a [usize],
    #[serde(flatten)]
    elements: Elements<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Elements<'a> {
    Data(Data<'a>),
    Parameters { binary_data_size: usize },
}

impl RequestOptions {
    /// The bytes of the request's ID, which the answer repeats.
    pub fn id_len(&self) -> usize {
        self.id.as_ref().map_or(0, String::len)
    }

    /// The answer's body, and the length of its JSON if any output is binary. `reserve` may refuse each new length.
    pub fn write(
        &self,
        signature: &Signature,
        arrays: &Arrays,
        reserve: impl FnMut(usize) -> Result<()>,
    ) -> Result<(Vec<u8>, Option<usize>)> {
        let (mut outputs, mut binary) = (Vec::new(), Vec::new());
        for (name, is_binary) in &self.outputs {
            let array = arrays.find(name)?;
            binary.extend(is_binary.then(|| array.bytes()));
            let elements = match is_binary {
                true => Elements::Parameters { binary_data_size: array.bytes().len() },
                false => Elements::Data(Data(array)),
            };
            outputs.push(Answer { name, datatype: datatype(array.kind()), shape: array.shape(), elements });
        }
        let (model_name, model_version) = (&*signature.name, signature.version.to_string());
        let response = Response { model_name, model_version, id: self.id.as_deref(), outputs };
        let mut body = Limited::new(reserve);
        let written = response.serialize(&mut serde_json::Serializer::with_formatter(&mut body, self.non_finite));
        written.map_err(|error| io::Error::from(error).downcast().unwrap_or_else(Error::internal))?;
        let json_len = (!binary.is_empty()).then_some(body.bytes.len());
        binary.into_iter().try_for_each(|bytes| body.extend(bytes))?;
        Ok((body.bytes, json_len))
    }
}

/// Reads a body for a model that gives back its input, and checks that the answer can be written.
#[cfg(fuzzing)]
pub fn echo_body(dtype: crate::kernel::DType, body: &[u8], json_len: Option<usize>) {
    let signature = crate::serve::Servable::new("m").input("x", dtype, [-1]).output("x", dtype, [-1]).signature;
    if let Ok((arrays, options)) = read(&Interface::new(&signature, 8), body, json_len)
        && arrays.get("x").is_ok()
    {
        let (answer, json_len) = options.write(&signature, &arrays, |_| Ok(())).unwrap();
        let text = &answer[..json_len.unwrap_or(answer.len())];
        serde_json::from_slice::<IgnoredAny>(json::quote_non_finite(text).as_deref().unwrap_or(text)).unwrap();
    }
}

#[cfg(test)]
mod tests;
