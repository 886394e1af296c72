//! The example scenarios and the libraries that are embedded in the binary.

use include_dir::{Dir, include_dir};

pub const PREFIX: &str = "builtin:";

static EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples");
static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/library");

/// Finds the file called `name` or `name.yaml`, and returns its full name and its content.
pub fn find(name: &str) -> Option<(&'static str, &'static [u8])> {
    let find = |name: &str| LIBRARY.get_file(name).or_else(|| EXAMPLES.get_file(name));
    let file = find(&format!("{name}.yaml")).or_else(|| find(name))?;
    Some((file.path().to_str()?, file.contents()))
}

fn names(folder: &'static Dir) -> impl Iterator<Item = &'static str> {
    folder.files().filter_map(|file| file.path().to_str()?.strip_suffix(".yaml"))
}

pub fn examples() -> impl Iterator<Item = &'static str> {
    names(&EXAMPLES)
}

pub fn libraries() -> impl Iterator<Item = &'static str> {
    names(&LIBRARY)
}

/// Lists the input files of an example, which are in a folder with the example's name.
pub fn companions(example: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    let files = EXAMPLES.get_dir(example).into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().to_str()?, file.contents())))
}
