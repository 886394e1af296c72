//! An error quotes the line at fault, which may be the one with the secret.

use super::{assert_no_canary, assert_not_printed};
use crate::support::Folder;

const LOAD: &str = "load: { one: { count: 1, do: [emit: { output: out, value: 1 }] } }\n";

#[test]
fn a_password_with_a_slash_is_refused_and_not_shown() {
    for url in [
        "redis://ann:kanari/kanari@localhost",
        "redis://ann:123/kanari@localhost",
        "postgres://ann:kanari@x/kanari@localhost/db",
        "nats://ann:kanari/kanari@localhost/a",
        "http://ann:/kanari@localhost/a",
        "https://ann:kanari/kanari?x#y@localhost/a",
    ] {
        let scenario = |url| format!("version: 1\noutputs: {{ out: {{ to: '{url}' }} }}\n{LOAD}");
        let written = Folder::with_scenario(&scenario(url)).throng("check scenario.yaml");
        assert_not_printed(&written.expect(2).says("`%2F`").says("://ann:****"));
        let folder = Folder::with_scenario(&scenario("null:"));
        let given = folder.throng(&format!("check scenario.yaml --to out={url}"));
        assert_not_printed(&given.expect(2).says("`%2F`"));
    }
}

#[test]
fn a_mistake_near_a_secret_is_explained_without_it() {
    let options = |options: &str| {
        format!("outputs:\n  out:\n    to: http://localhost\n    options: {options}\n{LOAD}")
    };
    let word = |line: &str| format!("params:\n  {line}\n{}", options("{ header.Cookie: '${w}' }"));
    let emit = |more: &str| {
        format!(
            "outputs: {{ out: {{ to: 'http://localhost' }} }}\n\
             load: {{ one: {{ count: 1, do: [emit: {{ output: out, value: 1, {more} }}] }} }}\n"
        )
    };
    for (scenario, cause) in [
        (options("{ header.Authorization: Bearer kanari, timout: 1s }"), "unknown option `timout`"),
        (options("{ header.Cookie: 'kanari${kanari' }"), "ends early"),
        (options("{ header.Cookie: a,kanari }"), "found nothing"),
        (options("{ header.Cookie:kanari }"), "found nothing"),
        (options("password=kanari"), "expected a mapping"),
        (options("{ header.Cookie: [kanari] }"), "found a list"),
        (options("{ header.Cookie: kanari, header.Cookie: kanari }"), "given twice"),
        (options("{ header.Cookie: kanari${w} }"), "YAML"),
        (format!("outputs: {{ out: {{ to: 'null:', password: kanari }} }}\n{LOAD}"), "unknown key"),
        ("output: { out: { to: 'http://a?api_key=kanari' } }\n".into(), "unknown key `output`"),
        (format!("outputs: {{ out: {{ to: 'ann:kanari@localhost:1' }} }}\n{LOAD}"), "no known"),
        (
            format!("outputs: {{ out: {{ to: 'x://a:kanari kanari@b' }} }}\n{LOAD}"),
            "unknown scheme",
        ),
        (format!("outputs: {{ out: {{ to: redis://a:kanari@b, ] }} }}\n{LOAD}"), "YAML"),
        (word("{ w: kanari, other: '${missing}' }"), "unknown name `missing`"),
        (word("w: kanari-1\nseed: ${w}"), "expected a whole number"),
        (word("w: kanari-1\nduration: ${w}"), "which is a string: ***"),
        (word("w: !kanari"), "tag"),
        (word("w: @kanari"), "YAML"),
        (word("w: *kanari"), "YAML"),
        (word("w: kanari: kanari"), "YAML"),
        (word("v: %kanari\n  w: ${v}"), "YAML"),
        (emit("haeders: { Authorization: kanari }"), "unknown key `haeders`"),
        (emit("headers: ['Authorization: Bearer kanari']"), "expected a mapping"),
        (emit("headers: { Cookie: kanari, 'a b': 1 }"), "a header's name"),
    ] {
        let folder = Folder::with_scenario(&format!("version: 1\n{scenario}"));
        let ended = folder.throng("check scenario.yaml");
        assert_no_canary(&format!("the error for:\n{scenario}"), ended.stderr.as_bytes());
        ended.expect(2).says(cause).says("scenario.yaml:");
    }
}

#[test]
fn a_mistake_on_the_command_line_is_explained_without_its_secret() {
    let folder = Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: 'null:' }} }}\n{LOAD}"
    ));
    for (arguments, cause) in [
        ("--to redis://ann:kanari@localhost", "NAME=VALUE"),
        ("redis://ann:kanari@localhost", "unexpected argument"),
        ("--to http://ann:kanari@localhost?api_key=kanari", "unknown output"),
        ("--to out=kafka://localhost/t?password=kanari", "options"),
        ("--to-env out=redis://ann:kanari@localhost", "not in the environment"),
        ("--set pw=kanari", "unknown param `pw`"),
    ] {
        let ended = folder.throng(&format!("check scenario.yaml {arguments}"));
        assert_not_printed(&ended.expect(2).says(cause));
    }
}

#[test]
fn definitions_that_refer_to_each_other_are_followed_to_an_end() {
    let doubling = (0..60).map(|n| format!("  p{n}: '${{p{0}}}:${{p{0}.a}}${{p{0}.b}}'\n", n + 1));
    let folder = Folder::with_scenario(&format!(
        "version: 1\nparams:\n{}  p60: '${{p0}}kanari'\n\
         outputs: {{ out: {{ to: 'redis://${{p0}}@localhost' }} }}\n{LOAD}",
        String::from_iter(doubling)
    ));
    assert_not_printed(&folder.throng("check scenario.yaml").expect(2).says("unknown name"));
}
