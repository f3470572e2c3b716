//! The runtime of rvrun: the tiered engine and the Linux process.
