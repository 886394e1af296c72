//! Reads the JSON objects of one message, which may be in lines or in an array.

use std::borrow::Cow;

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};
use serde_json::de::SliceRead;
use serde_json::value::RawValue;
use throng_contentmodels::table::quote_long_integers;
use throng_contentmodels::{FieldPath, Text, Value};

type Visit<'a, T> = dyn FnMut(Result<T, serde_json::Error>) + 'a;
/// Reads one top-level value, and visits the objects in it.
type ReadValue<'a, T> =
    dyn Fn(&mut serde_json::Deserializer<SliceRead>, &mut Visit<T>) -> serde_json::Result<()> + 'a;

/// Visits each object as a record of the fields that `paths` lead into. A broken line is visited as
/// one error, and the lines after it are still read.
pub fn read(text: &[u8], paths: &[FieldPath], visit: &mut Visit<Value>) {
    read_lines(text, visit, &|json, visit| {
        Picker { paths, visit: &mut |record| visit(Ok(record)) }.deserialize(json)
    });
}

/// As [`read`], but visits the whole text of each object.
pub fn read_whole(text: &[u8], visit: &mut dyn FnMut(Result<&str, serde_json::Error>)) {
    let mut lend = |object: Result<Box<RawValue>, _>| match object {
        Ok(object) => visit(Ok(object.get())),
        Err(error) => visit(Err(error)),
    };
    read_lines(text, &mut lend, &|json, visit| {
        let value = Box::<RawValue>::deserialize(json)?;
        let is_array = value.get().starts_with('[');
        for value in if is_array { serde_json::from_str(value.get())? } else { vec![value] } {
            let is_object = value.get().starts_with('{');
            visit(if is_object { Ok(value) } else { Err(Error::custom("it is another value")) });
        }
        Ok(())
    });
}

fn read_lines<T>(text: &[u8], visit: &mut Visit<T>, read_value: &ReadValue<T>) {
    let Some(broken_line) = read_until_broken(text, visit, read_value) else { return };
    // From here each line stands alone, so that an unclosed bracket cannot swallow the next ones.
    for line in text.split(|byte| *byte == b'\n').skip(broken_line + 1) {
        read_until_broken(line, visit, read_value);
    }
}

/// If the text is broken, this gives the index of the last line that it has dealt with.
fn read_until_broken<T>(
    text: &[u8],
    visit: &mut Visit<T>,
    read_value: &ReadValue<T>,
) -> Option<usize> {
    let text = quote_long_integers(text);
    let mut rest = text.trim_ascii_start();
    while !rest.is_empty() {
        // An error counts the lines from the parser's start, so each value gets a new parser.
        // With one for all, the time would grow with the square of their number.
        let mut json = serde_json::Deserializer::from_slice(rest);
        if let Err(error) = read_value(&mut json, visit) {
            let before = &text[..text.len() - rest.len()];
            let first_line = before.iter().filter(|byte| **byte == b'\n').count();
            // The elements of an array have been visited as far as the error.
            let further_lines = if rest[0] == b'[' { error.line().saturating_sub(1) } else { 0 };
            visit(Err(error));
            return Some(first_line + further_lines);
        }
        // The parser tells its position only in the error for the text that follows a value.
        let next = json.end().err()?;
        let lines = rest.split_inclusive(|byte| *byte == b'\n').take(next.line() - 1);
        rest = &rest[lines.map(<[u8]>::len).sum::<usize>() + next.column() - 1..];
    }
    None
}

/// Keeps only the wanted fields of each object, which is several times faster than keeping all.
struct Picker<'a> {
    paths: &'a [FieldPath],
    visit: &'a mut dyn FnMut(Value),
}

#[derive(serde::Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for Picker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<(), D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Picker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<(), A::Error> {
        let mut fields = Vec::with_capacity(self.paths.len());
        while let Some(Name(name)) = object.next_key()? {
            if self.paths.iter().any(|path| path.enters(&name)) {
                fields.push((Text::new(name), Value::from_json(object.next_value()?)));
            } else {
                object.next_value::<IgnoredAny>()?;
            }
        }
        (self.visit)(Value::record(fields));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<(), A::Error> {
        while array.next_element_seed(Picker { paths: self.paths, visit: self.visit })?.is_some() {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the `id` of each record, and `!` for each error.
    fn ids(text: &str) -> String {
        let path = FieldPath("id".into());
        let mut ids = Vec::new();
        read(text.as_bytes(), std::slice::from_ref(&path), &mut |record| {
            ids.push(record.map_or("!".into(), |record| path.find(&record).unwrap().to_key()));
        });
        ids.join(" ")
    }

    #[test]
    fn objects_may_share_a_line_span_lines_or_be_in_arrays() {
        assert_eq!(
            ids("{\"id\":1}{\"id\":2} \r\n\n {\n\"id\": 3\n}\n[{\"id\":4},\n{\"id\":5}]\n"),
            "1 2 3 4 5"
        );
    }

    #[test]
    fn a_broken_line_costs_only_itself() {
        for broken in ["{\"id\":", "{\"id\":\"x", "}", "oops", "7", "{\"other\":["] {
            let text = format!("{{\"id\":1}}\n{broken}\n{{\"id\":3}}\n{{\"id\":4}}");
            assert_eq!(ids(&text), "1 ! 3 4", "{broken}");
        }
    }

    #[test]
    fn no_element_of_a_broken_array_is_read_twice() {
        assert_eq!(ids("[\n{\"id\":1},\n{\"id\":2}\n?\n{\"id\":3}"), "1 2 ! 3");
    }
}
