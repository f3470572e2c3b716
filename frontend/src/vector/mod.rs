//! The vector instructions.

mod config;
mod state;

pub(crate) use state::{StateUse, VectorState, state_use};

use crate::table::Row;

pub(crate) static ROWS: &[&[Row]] = &[config::ROWS];
