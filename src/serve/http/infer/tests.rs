use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::kernel::DType;
use crate::serve::Servable;

fn signature(dtype: DType) -> Signature {
    Servable::new("m").input("x", dtype, [-1]).output("x", dtype, [-1]).signature
}

fn read_x(dtype: DType, shape: &str, data: &str) -> Result<Arrays> {
    let body = format!(
        r#"{{"inputs":[{{"name":"x","shape":{shape},"datatype":"{}","data":{data}}}]}}"#,
        datatype(Kind::Numbers(dtype))
    );
    read(&Interface::new(&signature(dtype), 8), body.as_bytes(), None).map(|(inputs, _)| inputs)
}

/// An answer, as the request that has its outputs for inputs.
fn echo(dtype: DType, arrays: &Arrays, is_binary: bool) -> (Vec<u8>, Option<usize>) {
    let options =
        RequestOptions { timeout: None, id: None, outputs: vec![("x".into(), is_binary)], non_finite: NonFinite::Bare };
    let (mut body, json_len) = options.write(&signature(dtype), arrays, |_| Ok(())).unwrap();
    let at = memchr::memmem::find(&body, b"\"outputs\"").unwrap();
    body[at..at + 9].copy_from_slice(b" \"inputs\"");
    (body, json_len)
}

#[test]
fn flat_and_nested_lists_read_alike() {
    for data in ["[1,2,3,4]", "[ [1, 2], [3.0, 4e0] ]"] {
        let inputs = read_x(DType::I16, "[2,2]", data).unwrap();
        assert_eq!(inputs.get("x").unwrap().as_slice::<i16>().unwrap(), [1, 2, 3, 4]);
    }
    assert_eq!(
        read_x(DType::I64, "[1,1]", "[9007199254740993]").unwrap().get("x").unwrap().to_i64().unwrap(),
        [(1 << 53) + 1]
    );
}

#[test]
fn data_that_would_be_misread_is_refused_with_the_cause() {
    for (dtype, shape, data, cause) in [
        (DType::I16, "[2,2]", "[1,2,3]", "expected a list of 4, found one of 3"),
        (DType::I16, "[2,2]", "[[1],[2,3,4]]", "expected a list of 2, found one of 1"),
        (DType::I16, "[2,2]", "[[1,2],3]", "expected a list of 2, found 3"),
        (DType::I16, "[1,2]", "[1,[2]]", "expected a value of INT16, found a list"),
        (DType::I16, "[1,1]", "[32768]", "found 32768"),
        (DType::U8, "[1,1]", "[-1]", "found -1"),
        (DType::I64, "[1,1]", "[1.5]", "found 1.5"),
        (DType::I64, "[1,1]", "[9007199254740993.0]", "expected a value of INT64"),
        (DType::I64, "[1,1]", r#"["NaN"]"#, "found NaN"),
        (DType::I64, "[1,1]", "[Infinity]", "found inf"),
        (DType::F32, "[1,1]", "[NaNa]", "not the JSON of an inference request"),
        (DType::F16, "[1,1]", "[70000]", "found 70000"),
        (DType::F32, "[1,1]", "[null]", "null"),
        (DType::F32, "[1,1]", "[true]", "found true"),
        (DType::Bool, "[1,1]", "[2]", "found 2"),
        (DType::F32, "[1,1000000000000]", "[1]", "found one of 1"),
        (DType::F32, "[10000000000,10000000000]", "[1]", "input \"x\""),
        (DType::F32, "[-1,1]", "[1]", "not the JSON of an inference request"),
    ] {
        let message = read_x(dtype, shape, data).unwrap_err().to_string();
        assert!(message.contains(cause), "{data}: {message}");
    }
}

#[test]
fn floats_that_json_lacks_are_answered_as_they_were_sent_and_strings_stay_whole() {
    let (signature, id) = (signature(DType::F16), r#""id":"NaN \" -Infinity \\""#);
    for data in ["[NaN,-1.0,Infinity,-Infinity]", r#"["NaN",-1.0,"Infinity","-Infinity"]"#] {
        let array = format!(r#"[{{"name":"x","datatype":"FP16","shape":[1,4],"data":{data}}}]}}"#);
        let body = format!(r#"{{{id},"inputs":{array}"#);
        let (inputs, options) = read(&Interface::new(&signature, 8), body.as_bytes(), None).unwrap();
        assert_eq!(format!("{:?}", inputs.get("x").unwrap().to_f32().unwrap()), "[NaN, -1.0, inf, -inf]");
        let answer = String::from_utf8(options.write(&signature, &inputs, |_| Ok(())).unwrap().0).unwrap();
        assert!(answer.ends_with(&format!(r#"{id},"outputs":{array}"#)), "{answer}");
    }
}

#[test]
fn a_body_with_no_json_is_one_row() {
    let (inputs, options) = read(&Interface::new(&signature(DType::I16), 8), &[1, 0, 2, 0, 3, 0], Some(0)).unwrap();
    assert_eq!((inputs.get("x").unwrap().shape(), options.outputs), (&[1, 3][..], vec![("x".into(), true)]));
    assert!(read(&Interface::new(&signature(DType::I16), 8), &[1, 0, 2], Some(0)).is_err());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn what_is_written_reads_the_same_and_no_damage_to_it_panics(
        dtype in prop::sample::select(&DType::ALL[..]),
        mut bytes in any::<[u8; 32]>(),
        is_binary: bool,
        (at, byte, cut) in any::<(prop::sample::Index, u8, prop::sample::Index)>(),
    ) {
        if dtype == DType::Bool {
            bytes = bytes.map(|byte| byte & 1);
        }
        let arrays = Arrays::new().with_bytes("x", dtype, &[2, 16 / dtype.size()], &bytes).unwrap();
        let (interface, (mut body, json_len)) = (Interface::new(&signature(dtype), 8), echo(dtype, &arrays, is_binary));
        let (again, _) = read(&interface, &body, json_len).unwrap();
        // The JSON of a NaN does not have its bits.
        let has_nan = !is_binary && memchr::memmem::find(&body, b"NaN").is_some();
        prop_assert!(has_nan || again.get("x").unwrap().as_bytes() == bytes);
        prop_assert_eq!(&echo(dtype, &again, is_binary).0, &body);

        prop_assert!(read(&interface, &body[..cut.index(body.len())], json_len).is_err());
        *at.get_mut(&mut body) = byte;
        let _ = read(&interface, &body, json_len);
    }
}
