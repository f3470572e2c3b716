//! The translation cache tells builds of rvrun apart by their ids, which not every linker adds unasked.

fn main() {
    println!("cargo::rustc-link-arg-bins=-Wl,--build-id=sha1");
}
