//! Imports WASI's files, which the host must not offer.

fn main() {
    println!("{:?}", std::fs::read("file"));
}
