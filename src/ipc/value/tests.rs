use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::CString;
use std::fmt::Debug;
use std::net::{IpAddr, SocketAddrV6};

use serde_json::{Value, json};

use super::*;

fn copy_of<T: Serialize + DeserializeOwned>(value: &T) -> Result<T> {
    decode(&encode(value, "it")?, "it")
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Field<T> {
    value: T,
}

#[derive(Debug, Serialize, Deserialize)]
struct Sparse<T> {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    absent: Option<u8>,
    value: T,
}

#[derive(Debug, Serialize, Deserialize)]
struct Flat<T> {
    #[serde(flatten)]
    inner: Field<T>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind")]
enum Internal<T> {
    One { value: T },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "content")]
enum Adjacent<T> {
    One(T),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged<A, B> {
    First(A),
    Second(B),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Shapes {
    #[serde(skip)]
    #[expect(dead_code)]
    Skipped,
    Unit,
    Newtype(u8),
    Tuple(u8, i8),
    Struct {
        x: u8,
    },
}

/// `Debug` tells -0.0 from 0.0, and has NaN equal to itself.
#[track_caller]
fn arrives<T: Serialize + DeserializeOwned + Debug>(value: T) {
    assert_eq!(format!("{:?}", copy_of(&value)), format!("Ok({value:?})"));
}

#[track_caller]
fn arrives_unbuffered<T: Serialize + DeserializeOwned + Debug + Clone>(value: T) {
    arrives(value.clone());
    arrives(Field { value: value.clone() });
    arrives(Sparse { absent: None, value: value.clone() });
    arrives(Adjacent::One(value));
}

#[track_caller]
fn arrives_anywhere<T: Serialize + DeserializeOwned + Debug + Clone>(value: T) {
    arrives_unbuffered(value.clone());
    arrives(Flat { inner: Field { value: value.clone() } });
    arrives(Internal::One { value: value.clone() });
    arrives(Untagged::<bool, _>::Second(Field { value }));
}

#[test]
fn every_kind_of_value_arrives_under_every_attribute() {
    arrives_anywhere((u64::MAX, i64::MIN, 'é', String::from("\"\0"), vec![0u8, 255], CString::from(c"\xff")));
    arrives_anywhere((f32::NAN, -0f32, 0.1f32, f64::NEG_INFINITY, -0f64, 0.1f64));
    arrives_anywhere((Some(None::<u8>), Some(()), None::<()>, Some(Value::Null), 0.1f32, f64::NAN));
    arrives_anywhere(BTreeMap::from([((1, false), 'a'), ((2, true), 'b')]));
    arrives_anywhere(vec![Shapes::Unit, Shapes::Newtype(1), Shapes::Tuple(1, -1), Shapes::Struct { x: 1 }]);
    arrives_anywhere(json!({"a": [1, -1, 0.5, null, {}], "b": "text"}));
    arrives_anywhere(("::1".parse::<IpAddr>().unwrap(), "[fe80::1%7]:80".parse::<SocketAddrV6>().unwrap()));
    arrives_unbuffered((u128::MAX, i128::MIN, Some(None::<u128>)));
}

#[test]
fn a_nan_keeps_its_bits() {
    let value = f32::from_bits(0xffc0_0123);
    assert_eq!(copy_of(&Sparse { absent: None, value }).unwrap().value.to_bits(), value.to_bits());
}

#[test]
fn collections_arrive_whatever_their_order() {
    let value = (HashSet::<u32>::from_iter(0..100), HashMap::<u32, u32>::from_iter((0..100).zip(7..)));
    assert_eq!(copy_of(&value).unwrap(), value);
}

#[test]
fn a_value_arrives_from_a_great_depth_or_is_refused() {
    let nested = |levels| (0..levels).fold(json!(0), |inner, _| Value::Array(vec![inner]));
    assert!(copy_of(&nested(255)).unwrap() == nested(255));
    assert!(encode(&nested(1000), "it").unwrap_err().to_string().contains("depth limit"));
}

#[test]
fn a_value_that_would_change_is_not_sent() {
    #[derive(Serialize, Deserialize)]
    struct Forgetful {
        #[serde(skip_deserializing)]
        count: u8,
    }
    let wider = Sparse { absent: Some(1), value: 2u8 };
    for sent in [
        encode(&vec![Untagged::<u8, u64>::Second(1)], "it"),
        encode(&vec![Untagged::<Field<u8>, _>::Second(wider)], "it"),
        encode(&Untagged::<u8, u8>::Second(1), "it"),
        encode(&Forgetful { count: 1 }, "it"),
    ] {
        let message = sent.unwrap_err().to_string();
        assert!(message.starts_with("cannot send it, of type") && message.ends_with(CHANGED), "{message}");
    }
}

#[test]
fn a_type_that_the_receiver_defines_in_another_way_is_an_error() {
    let bytes = encode(&Field { value: 2u32 }, "it").unwrap();
    assert!(decode::<Field<i32>>(&bytes, "it").unwrap_err().to_string().contains("in another way"));
}

#[test]
fn lists_of_numbers_take_their_own_size() {
    let (bytes, floats) = (vec![255u8; 4000], vec![0.1f32; 1000]);
    assert!(is_plain::<(Vec<u8>, Option<String>, [f32; 3])>() && !is_plain::<Vec<Field<u8>>>());
    for encoded in [encode(&bytes, "it"), encode(&floats, "it"), encode(&Field { value: bytes }, "it")] {
        assert!(encoded.unwrap().len() < 4020);
    }
}
