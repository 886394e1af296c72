//! The query for the latest record of each key of an output.

use throng_contentmodels::FieldPath;

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Returns the SQL for a field of a sent record.
fn field(path: &FieldPath) -> String {
    let mut steps = path.0.split('.');
    let column = quoted(steps.next().unwrap_or_default());
    let step = |step: &str| match step.parse::<usize>() {
        Ok(index) => format!(" -> {index}"),
        Err(_) => format!(" -> '{}'", step.replace('\'', "''")),
    };
    format!("({column}{})", String::from_iter(steps.map(step)))
}

/// `columns` has each compared field of the sent record, with its name in the results.
pub(super) fn query<'a>(
    output: &str,
    key: &[FieldPath],
    columns: impl Iterator<Item = (&'a FieldPath, &'a FieldPath)>,
) -> String {
    let mut selected: Vec<String> = Vec::new();
    for (sent, result) in columns {
        let column = format!("{} AS {}", field(sent), quoted(&result.0));
        if !selected.contains(&column) {
            selected.push(column);
        }
    }
    format!(
        "SELECT {} FROM (
  SELECT *, _key IS NOT NULL AND lead(_tombstone, 1, false)
    OVER (PARTITION BY _key ORDER BY _sent, _worker, _sequence) AS _deleted FROM {})
WHERE NOT _tombstone
QUALIFY NOT _deleted AND row_number()
  OVER (PARTITION BY {} ORDER BY _sent DESC, _worker DESC, _sequence DESC) = 1",
        selected.join(", "),
        quoted(output),
        Vec::from_iter(key.iter().map(field)).join(", "),
    )
}
