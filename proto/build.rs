//! Generates the service with protox, so that building needs no protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=throng.proto");
    let descriptors = protox::compile(["throng.proto"], ["."])?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(descriptors)?)
}
