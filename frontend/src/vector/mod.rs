//! The vector instructions.
//!
//! Each has a line in [`rows`], with a [`shape`] that says when it is legal and which registers it
//! uses, and a [`helper`] that is its meaning. The common ones also expand [`inline`]. [`lift`] chooses
//! between the two.

#[macro_use]
mod rows;

mod config;
mod crypto;
mod file;
mod footprint;
mod helper;
mod inline;
mod lift;
mod profile;
mod rounding;
mod shape;
mod state;

pub(crate) use file::{Sticky, VectorFile};
pub use footprint::footprint;
pub(crate) use inline::Facts;
pub(crate) use profile::MAX_GUESSES;
pub use profile::Observed;
pub use rows::memory::redo_access;
pub(crate) use state::{StateUse, VectorState, Vtype, state_use};

use crate::table::Row;

/// By file, and within a file by family.
pub(crate) static ROWS: &[&[&[Row]]] = &[
    &[config::ROWS],
    rows::memory::ROWS,
    rows::integer::ROWS,
    rows::fixed::ROWS,
    rows::float::ROWS,
    rows::mask::ROWS,
    rows::permute::ROWS,
    crypto::CARRY_LESS_ROWS,
    &[crypto::ROWS],
];
