//! Edge lists and node tables as Parquet.

use std::sync::Arc;

use parquet::basic::Compression;
use parquet::data_type::{ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

use crate::common::assert_says;
use crate::common::imports::{contents, imported, refusal};

type Group<'a, 'b> = SerializedRowGroupWriter<'a, &'b mut Vec<u8>>;

fn file(fields: &str, groups: usize, fill: impl Fn(&mut Group)) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type(&format!("message table {{ {fields} }}")).unwrap();
    let (properties, mut bytes) =
        (WriterProperties::builder().set_compression(Compression::SNAPPY).build(), Vec::new());
    let mut writer = SerializedFileWriter::new(&mut bytes, Arc::new(schema), Arc::new(properties)).unwrap();
    for _ in 0..groups {
        let mut group = writer.next_row_group().unwrap();
        fill(&mut group);
        group.close().unwrap();
    }
    writer.close().unwrap();
    bytes
}

fn column<T: DataType>(group: &mut Group, values: &[T::T], defined: Option<&[i16]>, repeated: Option<&[i16]>) {
    let mut column = group.next_column().unwrap().unwrap();
    column.typed::<T>().write_batch(values, defined, repeated).unwrap();
    column.close().unwrap();
}

fn edges(targets_defined: &[i16]) -> Vec<u8> {
    let fields = "required int64 time (TIMESTAMP(MILLIS,true)); required binary Src (STRING);
                  optional binary dst (STRING); optional double weight;";
    file(fields, 2, |group| {
        column::<Int64Type>(group, &[86_400_000, 1500], None, None);
        column::<ByteArrayType>(group, &["007".into(), "b".into()], None, None);
        let targets = ["b".into(), "007".into()];
        column::<ByteArrayType>(
            group,
            &targets[..targets_defined.iter().sum::<i16>() as usize],
            Some(targets_defined),
            None,
        );
        column::<DoubleType>(group, &[0.5], Some(&[0, 1]), None);
    })
}

fn nodes(repeated: &[i16]) -> Vec<u8> {
    file(
        "required binary id (STRING); required group embedding (LIST) { repeated group list { required double element; } }",
        1,
        |group| {
            column::<ByteArrayType>(group, &["b".into(), "007".into()], None, None);
            column::<DoubleType>(group, &[1.0, 2.5, 3.0, 4.0], Some(&[1; 4]), Some(repeated));
        },
    )
}

#[test]
fn parquet_gives_the_same_dataset_as_text() {
    let rows = "1970-01-02,007,b,\n1970-01-01 00:00:01.5,b,007,0.5\n";
    let text = [("e", format!("time,src,dst,weight\n{rows}{rows}").into()), ("n", "id,p,q\nb,1,2.5\n007,3,4\n".into())];
    let parquet = [("e", edges(&[1, 1])), ("n", nodes(&[0, 1, 0, 1]))];
    assert_eq!(contents(&imported(&parquet, "e --nodes n").0), contents(&imported(&text, "e --nodes n").0));
}

#[test]
fn a_bad_parquet_file_is_refused_with_its_row_or_as_damaged() {
    assert_says(refusal(&[("e", edges(&[1, 0]))], "e"), &["e: row 2, column \"dst\": the ID is missing"]);
    let uneven = [("e", edges(&[1, 1])), ("n", nodes(&[0, 0, 1, 1]))];
    assert_says(refusal(&uneven, "e --nodes n"), &["n: row 2, column \"embedding\"", "length of 1"]);
    assert_says(refusal(&[("e", edges(&[1, 1])[..300].into())], "e"), &["truncated or damaged"]);
}
