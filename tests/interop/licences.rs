//! Every crate that goes into the binary may be used under a permissive licence.

use std::process::Command;

use crate::tshark::output_of;

const PERMISSIVE: &str = "MIT MIT-0 Apache-2.0 BSD-2-Clause BSD-3-Clause 0BSD ISC Zlib BSL-1.0 CC0-1.0 Unlicense Unicode-3.0 CDLA-Permissive-2.0";

/// Each part of an `AND` must offer one.
fn is_permissive(expression: &str) -> bool {
    let is_listed = |name| PERMISSIVE.split(' ').any(|listed| listed == name);
    expression.split(" AND ").all(|part| part.split([' ', '(', ')', '/']).any(is_listed))
}

#[test]
fn no_dependency_is_copyleft() {
    assert!(!is_permissive("(MIT OR Apache-2.0) AND GPL-3.0") && !is_permissive(""));
    let arguments =
        "tree --locked --features=full --edges=normal,build --prefix=none --format={p}|{l}";
    let listed =
        String::from_utf8(output_of(Command::new(env!("CARGO")).args(arguments.split(' '))))
            .unwrap();
    let others = Vec::from_iter(
        listed.lines().filter(|line| !is_permissive(line.split_once('|').unwrap().1)),
    );
    assert!(listed.lines().count() > 300 && others.is_empty(), "{others:#?}");
}
