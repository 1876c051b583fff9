//! What becomes of times in nanoseconds, which are finer than an `f64` of seconds since 1970.

use std::ops::ControlFlow;

use super::table::ParquetTable;
use super::value::{SECOND, Value};
use crate::error::Result;
use crate::import::cells::date;
use crate::import::cells::number::Number;
use crate::os::memory::budget;

const AT_ONCE: usize = 1 << 16;

pub(crate) enum Rounding {
    /// All are whole microseconds.
    None,
    /// Some are rounded, and all keep their order.
    KeepsOrder,
    /// Two different times would become one.
    JoinsTimes,
}

/// Reads a column of dates through, if it counts nanoseconds.
pub(crate) fn rounding(table: &ParquetTable, column: usize) -> Result<Rounding> {
    if !table.has_nanoseconds(column) {
        return Ok(Rounding::None);
    }
    let mut is_fine = false;
    for_each(table, column, |time| is_fine |= time % 1000 != 0)?;
    if !is_fine {
        return Ok(Rounding::None);
    }
    budget::require(table.rows.saturating_mul(size_of::<i128>()), "checking the times")?;
    let mut times = Vec::with_capacity(table.rows);
    for_each(table, column, |time| times.push(time))?;
    times.sort_unstable();
    let seconds = |time| match date::seconds(time, SECOND.into()) {
        Number::Int(whole) => whole as f64,
        Number::Float(seconds) => seconds,
        Number::Missing => f64::NAN,
    };
    let are_joined = times.windows(2).any(|pair| pair[0] != pair[1] && seconds(pair[0]) == seconds(pair[1]));
    Ok(if are_joined { Rounding::JoinsTimes } else { Rounding::KeepsOrder })
}

fn for_each(table: &ParquetTable, column: usize, mut take: impl FnMut(i128)) -> Result<()> {
    table.scan(&[column], AT_ONCE, |cursors, rows| {
        for row in 0..rows.len() {
            if let Value::Nanoseconds(time) = *cursors[0].value(row) {
                take(time);
            }
        }
        Ok(ControlFlow::Continue(()))
    })
}
