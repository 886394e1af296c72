//! Generates the services with protox, so that building needs no protoc.

use std::path::PathBuf;

const FILES: [&str; 2] = ["throng.proto", "control.proto"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    FILES.iter().for_each(|file| println!("cargo::rerun-if-changed={file}"));
    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_source_info(true).include_imports(true).open_files(FILES)?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    Ok(tonic_prost_build::configure().bytes(".").compile_fds(compiler.file_descriptor_set())?)
}
