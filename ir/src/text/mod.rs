//! The text form, as in traces and tests. What the printer writes, the parser reads back.
//!
//! ```text
//! region 0x10000
//! b0:
//!  ---- 0x10000
//!  ld_i64 v1, env, $0x68
//!  add_i64 v2, v1, $0x1              dead: v1
//!  brcond_i64 v2, $0x0, ne, b1(v2), b1(@0x10008)
//! b1(v3: i64): cold
//!  goto_ptr v3
//! ```
//!
//! An op's result comes first, then its operands, its immediate, its attribute and its edges.
//! `$` marks a constant and `@` a guest address. The parser skips `dead:` marks and `//` comments.

mod nearest;
mod parse;
mod print;

pub use nearest::{hint, nearest, no_such};
pub use parse::{ParseError, parse};
pub use print::Listing;
