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
///
/// The query fails if Throng cannot know which record of a key arrived last, so that the run is degraded
/// and nobody is blamed. A file is merged in order of time, so there only a tie leaves that open.
pub(super) fn query<'a>(
    output: &str,
    key: &[FieldPath],
    columns: impl Iterator<Item = (&'a FieldPath, &'a FieldPath)>,
    is_ordered_by_key: bool,
) -> String {
    let mut selected: Vec<String> = Vec::new();
    for (sent, result) in columns {
        let column = format!("{} AS {}", field(sent), quoted(&result.0));
        if !selected.contains(&column) {
            selected.push(column);
        }
    }
    let key = Vec::from_iter(key.iter().map(field)).join(", ");
    let (route, rivals) = match is_ordered_by_key {
        true => ("(_worker, _key)", format!("PARTITION BY {key}")),
        false => ("_worker", format!("PARTITION BY {key}, _sent")),
    };
    format!(
        "SELECT {} FROM (
  SELECT *, _key IS NOT NULL AND lead(_tombstone, 1, false)
    OVER (PARTITION BY _key ORDER BY _sent, _worker, _sequence) AS _deleted FROM {})
WHERE NOT _tombstone
QUALIFY CASE
  WHEN row_number() OVER (PARTITION BY {key} ORDER BY _sent DESC, _worker DESC, _sequence DESC) > 1
  THEN false
  WHEN min(hash({route})) OVER ({rivals}) < max(hash({route})) OVER ({rivals})
  THEN error('the records of one row were sent under different message keys or by different workers, so their order is not known')
  ELSE NOT _deleted END",
        selected.join(", "),
        quoted(output),
    )
}
