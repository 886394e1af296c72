//! Puts together the CSV rows that a source gives line by line.

/// The most bytes that are held of a row whose quote has not closed.
const ROW_BYTES: usize = 1 << 20;

/// Holds the lines of a row until its last quoted cell has closed.
#[derive(Default)]
pub struct RowJoiner(Vec<u8>);

impl RowJoiner {
    /// Gives the whole row once `line` ends it. A row that exceeds the limit is given unfinished.
    pub fn add(&mut self, line: &[u8]) -> Option<Vec<u8>> {
        let is_open = ends_in_quotes(line, self.is_open());
        self.0.extend_from_slice(line);
        (!is_open || self.0.len() > ROW_BYTES).then(|| std::mem::take(&mut self.0))
    }

    pub fn is_open(&self) -> bool {
        !self.0.is_empty()
    }
}

/// Whether `text` ends inside a quoted cell. Only a quote at the start of a cell opens one.
pub fn ends_in_quotes(text: &[u8], begins_in_quotes: bool) -> bool {
    let (mut is_quoted, mut may_open) = (begins_in_quotes, !begins_in_quotes);
    for byte in text {
        match byte {
            // The second quote of a doubled one opens the cell again.
            b'"' if is_quoted => (is_quoted, may_open) = (false, true),
            b'"' if may_open => is_quoted = true,
            _ => may_open = !is_quoted && matches!(byte, b',' | b'\n'),
        }
    }
    is_quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_ends_with_the_line_that_closes_its_quotes() {
        let mut joiner = RowJoiner::default();
        let lines = ["1,5\" disk\n", "2,\"say \"\"a\n", "\n", "b\"\"\",c\n", "3,\"\"\n"];
        let rows = lines.iter().filter_map(|line| joiner.add(line.as_bytes()));
        let rows = Vec::from_iter(rows.map(|row| String::from_utf8(row).unwrap()));
        assert_eq!(rows, ["1,5\" disk\n", "2,\"say \"\"a\n\nb\"\"\",c\n", "3,\"\"\n"]);
    }
}
