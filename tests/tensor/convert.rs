//! Pulling as floats.

use hivemem::Tensor;

#[test]
fn integers_and_booleans_are_pulled_as_the_nearest_floats() {
    let integers = Tensor::frozen(&[3], &[-7i64, (1 << 24) + 1, 3]).unwrap();
    for tensor in [integers.to_mutable().unwrap(), integers] {
        assert_eq!(tensor.pull_as::<f32>(&[1, 0]).unwrap(), [16_777_216.0, -7.0]);
        assert_eq!(tensor.pull_as::<f64>(&[1]).unwrap(), [16_777_217.0]);
        assert!(matches!(tensor.pull_as::<i32>(&[0]), Err(hivemem::Error::WrongDType { .. })));
    }
    assert_eq!(Tensor::frozen(&[2], &[true, false]).unwrap().pull_as::<f32>(&[0, 1]).unwrap(), [1.0, 0.0]);
    assert_eq!(Tensor::frozen(&[1], &[200u8]).unwrap().pull_as::<hivemem::f16>(&[0]).unwrap()[0].to_f32(), 200.0);
}
