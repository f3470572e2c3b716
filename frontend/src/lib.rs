//! The RISC-V side of rvrun: guest state, the instruction table and lifting to IR.
