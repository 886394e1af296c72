use std::io::{self, Read};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value as Json, json};

use super::number::Decimal;
use super::options::{Header, NO_SEPARATOR};
use super::*;

struct File<'a>(&'a str, &'a [u8]);

impl Input for File<'_> {
    fn name(&self) -> &str {
        self.0
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.1))
    }
}

fn read(name: &str, content: impl AsRef<[u8]>, options: &Options) -> Result<Json, TableError> {
    let file = File(name, content.as_ref());
    let mut rows = Vec::new();
    Table::survey(&file, options, Some(1000))?.each(|_, row| {
        rows.push(row);
        Ok(())
    })?;
    Ok(serde_json::from_str(&Value::list(rows).to_string()).unwrap())
}

fn rows(content: impl AsRef<[u8]>) -> Json {
    read("t.csv", content, &Options::default()).unwrap()
}

fn words(content: &str, options: &Options) -> Result<Vec<(String, f64)>, TableError> {
    let entries = weighted_words(&File("t.txt", content.as_bytes()), options)?;
    Ok(entries.into_iter().map(|(word, weight)| (word.into(), weight)).collect())
}

fn options(set: impl FnOnce(&mut Options)) -> Options {
    let mut options = Options::default();
    set(&mut options);
    options
}

#[track_caller]
fn names(error: TableError, line: u64, cause: &str, remedy: &str) {
    let named = error.message.contains(cause) && error.hint.contains(remedy);
    assert!(named && error.line == Some(line), "{error:?}");
}

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let wanted = json!([
        { "name": "Zoë, Jr", "spent": 1234.5, "new": true },
        { "name": "李", "spent": 7.0, "new": false },
    ]);
    let clean = "name,spent,new\n\"Zoë, Jr\",1234.5,true\n李,7,false\n";
    for saved in [
        clean,
        clean.trim_end(),
        &format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        &clean.replace('\n', "\r"),
        &clean.replace('\n', ",,\n,,,,\n"),
        &format!("Customers,,\n,,\n{clean}"),
        "sep=;\nname;spent;new\nZoë, Jr;1.234,5;TRUE\n李;7;FALSE\n",
        "name;spent;new\nZoë, Jr;1234,5;TRUE\n李;7;FALSE\n",
        "name\tspent\tnew\nZoë, Jr\t1,234.50\tTRUE\n李\t7.00\tFALSE\n",
        "name, spent, new\n \"Zoë, Jr\" , 1234.5, true\n李, 7, false\n",
    ] {
        assert_eq!(rows(saved), wanted, "{saved:?}");
    }
    let utf16 =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(rows(utf16), wanted);
}

#[test]
fn a_column_has_one_type_and_identifiers_stay_text() {
    assert_eq!(
        rows("zip,phone,n,host\n01234,+4930123,,10.100.200.201\n12345,+4930124,2,10.100.200.202\n"),
        json!([
            { "zip": "01234", "phone": "+4930123", "n": null, "host": "10.100.200.201" },
            { "zip": "12345", "phone": "+4930124", "n": 2, "host": "10.100.200.202" },
        ])
    );
}

#[test]
fn the_option_that_a_message_names_settles_the_file() {
    let cases: [(_, _, _, _, Options, _); 8] = [
        (
            "a;b\nx;1.234\n",
            2,
            "`1.234` is ambiguous",
            "decimal:",
            options(|o| o.decimal = Some(Decimal::Comma)),
            json!([{ "a": "x", "b": 1234 }]),
        ),
        (
            "a;b,c\nx;y,z\n",
            1,
            "ambiguous",
            "separator:",
            options(|o| o.separator = Some(b';')),
            json!([{ "a": "x", "b,c": "y,z" }]),
        ),
        (
            "1,2\n",
            1,
            "numbers",
            "header: false",
            options(|o| o.header = Some(Header::Absent)),
            json!([{ "column1": 1, "column2": 2 }]),
        ),
        (
            "a,b\r\r\"x,1\r",
            3,
            "never closes",
            "quotes: false",
            options(|o| o.quotes = Some(false)),
            json!([{ "a": "\"x", "b": 1 }]),
        ),
        (
            "a,a\nb,c\nx,y\n",
            1,
            "two columns",
            "header:",
            options(|o| o.header = Some(Header::From(2))),
            json!([{ "b": "x", "c": "y" }]),
        ),
        (
            "a,b\nx,1\nTotal,1\n",
            3,
            "totals",
            "totals: true",
            options(|o| o.totals = Some(true)),
            json!([{ "a": "x", "b": 1 }]),
        ),
        (
            "a,b\nsum,1\n",
            2,
            "totals",
            "totals: false",
            options(|o| o.totals = Some(false)),
            json!([{ "a": "sum", "b": 1 }]),
        ),
        (
            "a\n1\nn/a\n2\n",
            3,
            "`n/a` is not a number",
            "text: \"a\"",
            options(|o| o.text = vec!["a".into()]),
            json!([{ "a": "1" }, { "a": "n/a" }, { "a": "2" }]),
        ),
    ];
    for (content, line, cause, remedy, settled, wanted) in cases {
        names(read("t.csv", content, &Options::default()).unwrap_err(), line, cause, remedy);
        assert_eq!(read("t.csv", content, &settled).unwrap(), wanted);
    }
}

#[test]
fn damage_is_refused_with_its_line() {
    let error = |name, content: &[u8]| read(name, content, &Options::default()).unwrap_err();
    names(error("t.csv", b"a,b\r\n\"x\r\ny\",1\r\nz,2\r\np,q,r\r\n"), 5, "3 cells", "");
    names(error("t.csv", b"a,b\nx,1\nZo\xeb,2\n"), 3, "not UTF-8", "CSV UTF-8");
    names(error("t.jsonl", b"{\"a\":1}\n\n{\"a\":\n"), 3, "not JSON", "one whole");
    names(error("t.csv", b"a;b\nx;1.5\ny;1,5\n"), 3, "`1,5` is not a number like", "correct");
    names(error("t.jsonl", b"[1]\n"), 1, "not a JSON object", "one whole");
    names(
        error("t.csv", format!("a,b\n{}", "x,y\n".repeat(600)).as_bytes()),
        502,
        "limit of 1000 cells",
        "replay",
    );
}

#[test]
fn json_lines_keep_their_types_and_nesting() {
    let wanted = json!([{ "a": "1", "b": { "c": [1, 2.5, null] } }, { "a": "2" }]);
    let content = format!("\u{feff}{}\r\n\r\n{}", wanted[0], wanted[1]);
    assert_eq!(read("events.log", content, &Options::default()).unwrap(), wanted);
}

#[test]
fn a_json_array_gives_its_objects_and_their_lines() {
    let wanted = json!([{ "a": "],[", "b": { "c": [1, 2.5] } }, { "a": "2" }]);
    for content in [wanted.to_string(), format!("\u{feff}\r\n{wanted:#}\r\n")] {
        assert_eq!(read("events", content, &Options::default()).unwrap(), wanted);
    }
    let error = |content: &str| read("t.json", content, &Options::default()).unwrap_err();
    names(error("[\n{\"a\":\n1},\n[2,\n3]]"), 4, "not a JSON object", "array of objects");
    names(error("[{\"a\":1},\n{\"a\":2}"), 2, "not a JSON array", "array of objects");
    names(error("[{\"a\":1}]\n[{\"a\":2}]"), 2, "trailing characters", "array of objects");
    assert!(error("[]").message.contains("no rows"));
}

#[test]
fn a_json_array_may_be_longer_than_a_row_may() {
    let item = json!({ "a": "x".repeat(crate::limits::ROW_BYTES / 2) });
    let content = json!([item, item, item]).to_string();
    assert!(Table::names(&File("t.json", content.as_bytes()), &Options::default()).is_ok());
    let content = json!([{ "a": "x".repeat(crate::limits::ROW_BYTES) }]).to_string();
    names(read("t.json", content, &Options::default()).unwrap_err(), 1, "limit of 16 MiB", "");
}

#[test]
fn only_integers_that_do_not_fit_are_quoted() {
    let quoted = |json: &str| String::from_utf8(quote_long_integers(json.as_bytes()).into());
    assert_eq!(
        quoted("[9223372036854775808, -9223372036854775809 ]").unwrap(),
        r#"["9223372036854775808", "-9223372036854775809" ]"#
    );
    for json in [
        "[9223372036854775807,-9223372036854775808]",
        "[0.123456789012345678901234,123456789012345678901234.5,123456789012345678901234e2]",
        r#"["\\", "a \" 123456789012345678901234"]"#,
        "{123456789012345678901234 :000000000000000000000001}",
    ] {
        assert_eq!(quoted(json).unwrap(), json);
    }
}

#[test]
fn a_first_row_that_looks_like_the_others_is_asked_about() {
    let absent = options(|o| o.header = Some(Header::Absent));
    for content in [
        "+4930123\n+4930124\n+4930125\n",
        "555-0100\n555-0101\n555-0102\n",
        "Ana,ana@a.example\nBo,bo@b.example\nCy,cy@c.example\n",
        "Ana;31\nBo;27\nCy;45\n",
        "user8,x\nuser9,y\nuser10,z\n",
        "Ana,Porto\nBo,Lyon\nCy,Porto\n",
        "2026-01-05T10:00:00Z,a\n2026-01-05T10:00:01Z,b\n2026-01-05T10:00:02Z,c\n",
    ] {
        let error = read("t.csv", content, &Options::default()).unwrap_err();
        names(error, 1, "may be data", "`header: false`");
        assert_eq!(read("t.csv", content, &absent).unwrap().as_array().unwrap().len(), 3);
    }
    for content in [
        "phone\n+4930123\n",
        "country,2024,2025\nPeru,1.5,2.5\n",
        "users,50%,95%\n1,11,21\n",
        "name,address1\nAna,12 High Street\n",
        ",value\n0,1.5\n",
    ] {
        assert_eq!(rows(content).as_array().unwrap().len(), 1, "{content}");
    }
}

#[test]
fn without_a_header_only_a_title_is_left_out() {
    let absent = options(|o| o.header = Some(Header::Absent));
    let count = |content| read("t.csv", content, &absent).unwrap().as_array().unwrap().len();
    assert_eq!(count("RANDOM\nana;x\nbo;y\n"), 2);
    for content in ["Ann\nSmith, Jo\nDoe, Al\n", "5\n1,5\n2,5\n", "a,,\nb,1,2\nc,3,4\n"] {
        assert_eq!(count(content), 3, "{content}");
    }
    assert_eq!(rows("price\n1,5\n2,5\n"), json!([{ "price": 1.5 }, { "price": 2.5 }]));
}

#[test]
fn a_dictionary_is_the_same_however_it_was_saved() {
    let wanted = [("red, dark".to_owned(), 1500.0), ("grün".to_owned(), 0.5)];
    for saved in [
        "red, dark\t1500\ngrün\t0.5\n",
        "\u{feff}word\tweight\r\n\"red, dark\"\t1,500.0\t\r\n\t\t\r\ngrün\t50%",
        "# Exported today\nred, dark\t1500\ngrün\t0.5\n",
        "colour;count\nred, dark;1.500\ngrün;0,5\n",
        "Colours,\n,\n\"red, dark\",1500\ngrün,0.5\n",
    ] {
        assert_eq!(words(saved, &Options::default()).unwrap(), wanted, "{saved:?}");
    }
}

#[test]
fn a_plain_list_keeps_its_commas_and_quotes() {
    let lines = ["\"No,\" she said", "one; two", "5\" nails", "a, b, c"];
    let found = words(&lines.join("\n"), &Options::default()).unwrap();
    assert_eq!(found, lines.map(|line| (line.to_owned(), 1.0)));
}

#[test]
fn a_doubtful_dictionary_is_refused() {
    let error = |content| words(content, &Options::default()).unwrap_err();
    names(error("word\nred\n"), 1, "a header, or the first value", "header: true");
    names(error("a\t1\nb\n"), 2, "no weight", "separator: none");
    names(error("a\t1\nb\t-2\n"), 2, "`-2` is not a weight", "0 or more");
    names(error("a\t1\n\"\t2\nb\t3\n5\"\t4\n"), 2, "several lines", "quotes: false");
    names(error("a\tn/a\nb\t2\n"), 1, "`n/a` is not a weight", "header:");
    names(error("a\t1\nb\t2\nTotal\t3\n"), 3, "a row of totals", "totals: true");
    names(error("1,5\n2,5\n"), 1, "one number, or", "separator: none");
    let whole = words("1,5\n", &options(|o| o.separator = Some(NO_SEPARATOR)));
    assert_eq!(whole.unwrap(), [("1,5".to_owned(), 1.0)]);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_the_csv_crate_writes_is_read_back(
        records in prop::collection::vec(("[a\"',;|\t\n é李🙂]{0,6}", any::<i64>()), 1..8),
        separator in prop::sample::select(&layout::SEPARATORS[..]),
        terminator in prop::sample::select(vec![csv::Terminator::CRLF, csv::Terminator::Any(b'\n')]),
        style in prop::sample::select(vec![csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]),
    ) {
        let mut builder = csv::WriterBuilder::new();
        builder.delimiter(separator).terminator(terminator).quote_style(style);
        let mut writer = builder.from_writer(Vec::new());
        writer.write_record(["text", "n"]).unwrap();
        records.iter().for_each(|record| writer.serialize(record).unwrap());
        let wanted: Json = records.iter().map(|(text, n)| json!({ "text": text, "n": n })).collect();
        prop_assert_eq!(rows(writer.into_inner().unwrap()), wanted);
    }

    #[test]
    fn an_integer_of_any_length_keeps_its_digits(id in "-?[1-9][0-9]{0,40}", text in "[0-9\"\\\\]{0,30}") {
        let row = &rows(format!(r#"{{"text":{},"id":{id}}}"#, json!(text)))[0];
        prop_assert_eq!(row["id"].to_string().replace('"', ""), id);
        prop_assert_eq!(&row["text"], &json!(text));
    }

    #[test]
    fn any_text_gives_rows_or_an_error_on_one_of_its_lines(
        content in "(sep=|[ab01\",;.%{\t\r\n é-]){0,30}",
    ) {
        let lines = 1 + content.matches(['\r', '\n']).count() as u64;
        let options = Options::default();
        for error in [read("t.csv", &content, &options).err(), words(&content, &options).err()] {
            prop_assert!(error.and_then(|error| error.line).is_none_or(|line| (1..=lines).contains(&line)));
        }
    }
}
