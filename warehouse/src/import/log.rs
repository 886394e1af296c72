//! One log file, read line by line or row by row.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use throng_contentmodels::table::TableError;

use super::quoting::{LINE_BYTES, RowJoiner};
use super::settings::ImportSettings;

pub struct Log<'a> {
    pub path: &'a Path,
    /// How many bytes are read. The file may still be growing, and every pass over it must see the
    /// same content.
    pub size: u64,
    pub settings: &'a ImportSettings,
    pub head: String,
    pub line_end: u8,
}

pub fn unreadable(error: std::io::Error) -> TableError {
    TableError::whole(
        format!("it cannot be read: {error}"),
        "check that it is a text file, in UTF-8",
    )
}

impl Log<'_> {
    pub fn text(&self) -> Result<impl BufRead, TableError> {
        let file = File::open(self.path).map_err(unreadable)?.take(self.size);
        let decoded = encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(file);
        Ok(BufReader::new(decoded))
    }

    pub fn each_line(
        &self,
        mut visit: impl FnMut(u64, &str) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let mut text = self.text()?;
        let mut line = Vec::new();
        for number in 1.. {
            line.clear();
            match (&mut text)
                .take(LINE_BYTES)
                .read_until(self.line_end, &mut line)
                .map_err(unreadable)? as u64
            {
                0 => break,
                LINE_BYTES => {
                    return Err(TableError::at(
                        number,
                        "the line passes the limit of 1 MiB",
                        "check that this is a log",
                    ));
                }
                _ => {
                    let line = str::from_utf8(&line).unwrap_or_default();
                    let line = line.trim_end_matches(['\r', '\n']);
                    // Columns are aligned by byte offsets, and a no-break space pasted from a web
                    // page takes two bytes.
                    match line.contains('\u{a0}') {
                        true => visit(number, &line.replace('\u{a0}', " "))?,
                        false => visit(number, line)?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Like `each_line`, but with a separator a row may have line breaks in its quoted cells.
    pub fn each_row(
        &self,
        separator: Option<u8>,
        mut visit: impl FnMut(u64, &str) -> Result<(), TableError>,
    ) -> Result<(), TableError> {
        let Some(mut joiner) = separator.map(RowJoiner::new) else { return self.each_line(visit) };
        self.each_line(|number, line| {
            let is_left_out = self.settings.skips(number, line) || line.starts_with("# ");
            if is_left_out && !joiner.is_within_a_row() {
                return visit(number, line);
            }
            joiner.push(number, line)?.map_or(Ok(()), |(first, row)| visit(first, row))
        })?;
        joiner.finish()
    }

    /// Returns the host name to use if neither the log nor the user gives one. It differs between
    /// files, so that the logs of two machines are never merged.
    pub fn fallback_host(&self) -> String {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        match (&self.settings.distinct_path, self.settings.namesake_id) {
            (Some(path), _) => path.clone(),
            (None, Some(id)) => format!("{name} #{:06x}", id & 0xff_ffff),
            (None, None) => name.into(),
        }
    }

    /// Returns the name of the resource to use if the log does not give one.
    pub fn resource(&self) -> &str {
        self.settings
            .resource
            .as_deref()
            .or_else(|| self.path.file_stem()?.to_str())
            .unwrap_or("log")
    }
}
