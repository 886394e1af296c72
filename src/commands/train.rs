//! `throng train`

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use throng_contentmodels::ngram::{Classes, Corpus, MAX_CLASSES, MAX_ORDER, Trained, Training};
use throng_coordinator::ProtectedFiles;

use crate::console;
use crate::error::CommandError;

/// The most text in one file. Its words are held in memory.
const FILE_BYTES: u64 = 1 << 30;

/// Count your own text into a weighted dictionary or an n-gram model
#[derive(clap::Args)]
#[command(after_help = "Example: throng train chat.txt --order 3 --out chat.model")]
pub struct Train {
    /// Text with a sentence or message on each line; `-` or none for standard input
    #[arg(value_name = "FILE", default_value = "-", hide_default_value = true)]
    files: Vec<PathBuf>,
    /// 1 makes a dictionary; N makes sentences, each word conditional on the last N-1
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_ORDER as u64))]
    order: usize,
    /// Model word classes: how many to find, or a file of lines `word<TAB>class`
    #[arg(long, value_name = "N|FILE")]
    classes: Option<PathBuf>,
    /// Keep only the words seen at least this often
    #[arg(long, value_name = "N", default_value_t = 1)]
    min_count: u64,
    /// Keep only this many of the most frequent words
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Put the text in lower case first
    #[arg(long)]
    lowercase: bool,
    /// The text is in paragraphs with blank lines between: find its sentences
    #[arg(long)]
    prose: bool,
    /// Where to write the model; by default standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

fn refusal(cause: impl std::fmt::Display, hint: &str) -> CommandError {
    CommandError::bad_input(format!("{cause}\n  help: {hint}"))
}

impl Train {
    pub fn execute(self) -> Result<(), CommandError> {
        self.check_out()?;
        let mut corpus = Corpus::new(Training {
            order: self.order,
            classes: self.classes()?,
            lowercase: self.lowercase,
            min_count: self.min_count,
            top: self.top.unwrap_or(usize::MAX),
        });
        for path in &self.files {
            self.read_into(&mut corpus, path)?;
        }
        if corpus.is_empty() {
            return Err(refusal("the text has no words", "give a file with a sentence a line"));
        }
        let trained = corpus.train().ok_or_else(|| {
            refusal("nothing is left of the text", "lower `--min-count`, or raise `--top`")
        })?;
        if self.classes.is_some() && !trained.model.has_classes() {
            let hint = "in a file of classes, write each word as in the text, and then its class";
            return Err(refusal("no word of the text is in a class", hint));
        }
        let text = trained.model.to_string();
        match &self.out {
            Some(path) => replace(path, &text).map_err(|error| {
                CommandError::bad_input(format!("cannot write {}: {error}", path.display()))
            })?,
            None => console::print(text.as_bytes())?,
        }
        self.report(&trained);
        Ok(())
    }

    fn check_out(&self) -> Result<(), CommandError> {
        let Some(out) = &self.out else { return Ok(()) };
        let mut protected = ProtectedFiles::default();
        self.files.iter().chain(&self.classes).for_each(|input| protected.add(input, "an input"));
        protected.check(out).map_err(|cause| refusal(cause, "give `--out` another name"))
    }

    fn classes(&self) -> Result<Classes, CommandError> {
        let Some(path) = &self.classes else { return Ok(Classes::None) };
        if self.order == 1 {
            return Err(refusal("a dictionary has no classes", "add `--order 2` or more"));
        }
        match path.to_string_lossy().parse() {
            Ok(count @ 1..=MAX_CLASSES) => return Ok(Classes::Found(count)),
            Ok(count) => {
                let hint = format!("ask for 1 to {MAX_CLASSES}");
                return Err(refusal(format!("cannot find {count} classes"), &hint));
            }
            Err(_) => {}
        }
        let mut classes = HashMap::new();
        each_line(path, |line| {
            let separators: &[char] = if line.contains('\t') { &['\t'] } else { &[',', ';'] };
            // No word begins or ends with a mark, so quotes can only be a spreadsheet's.
            let cells = line.split(separators).flat_map(str::split_whitespace);
            let cells = cells.map(|cell| cell.trim_matches('"')).filter(|cell| !cell.is_empty());
            let (word, class) = match cells.collect::<Vec<_>>()[..] {
                [] => return Ok(()),
                [word, class] => (word, class),
                _ => return Err(("this is not a word and its class", "write `cat<TAB>noun`")),
            };
            let word = if self.lowercase { word.to_lowercase() } else { word.into() };
            match classes.insert(word, class.to_owned()) {
                Some(other) if other != class => {
                    Err(("this word is already in another class", "keep one line for each word"))
                }
                _ => Ok(()),
            }
        })?;
        Ok(Classes::Given(classes))
    }

    fn read_into(&self, corpus: &mut Corpus, path: &Path) -> Result<(), CommandError> {
        let mut paragraph = String::new();
        each_line(path, |line| {
            if !self.prose {
                corpus.add_sentence(line);
            } else if line.trim().is_empty() {
                corpus.add_paragraph(&std::mem::take(&mut paragraph));
            } else {
                paragraph.extend([line, " "]);
            }
            Ok(())
        })?;
        corpus.add_paragraph(&paragraph);
        Ok(())
    }

    fn report(&self, Trained { sentences, left_out, words, .. }: &Trained) {
        let node = if self.order == 1 { "dictionary" } else { "ngram" };
        let file = self.out.as_deref().unwrap_or(Path::new("FILE")).display();
        console::eprint(&format!(
            "{words} different words from {sentences} sentences; use it as `{node}: {file}`"
        ));
        if *left_out > 0 {
            console::eprint(&format!(
                "{left_out} of the sentences are left out, each for a word that was not kept"
            ));
        }
    }
}

/// Calls `take` with each line of a text file. `take` refuses a line by returning a cause and a
/// hint.
fn each_line(
    path: &Path,
    mut take: impl FnMut(&str) -> Result<(), (&'static str, &'static str)>,
) -> Result<(), CommandError> {
    let piped = path == Path::new("-");
    let name = if piped { "standard input".into() } else { path.to_string_lossy() };
    let unreadable = |error| CommandError::bad_input(format!("cannot read {name}: {error}"));
    let file: Box<dyn Read> =
        if piped { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let mut text = BufReader::new(encoding_rs_io::DecodeReaderBytes::new(file)).take(FILE_BYTES);
    for (number, line) in (1..).zip((&mut text).split(b'\n')) {
        let line = line.map_err(unreadable)?;
        (str::from_utf8(&line).ok().filter(|line| !line.contains('\0')))
            .ok_or(("this is not UTF-8 text", "save the file as UTF-8"))
            .and_then(|line| line.trim_end_matches('\r').split('\r').try_for_each(&mut take))
            .map_err(|(cause, hint)| refusal(format!("{name}:{number}: {cause}"), hint))?;
    }
    if text.limit() == 0 {
        let cause = format!("{name} reaches the limit of {} GiB", FILE_BYTES >> 30);
        return Err(refusal(cause, "train on a sample of it"));
    }
    Ok(())
}

/// Writes the model atomically, so that an earlier one survives a failed write.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return std::fs::write(path, text);
    }
    let partial = path.with_added_extension(format!("{}.partial", std::process::id()));
    let mut file = File::create_new(&partial)?;
    let written = file.write_all(text.as_bytes()).and_then(|()| std::fs::rename(&partial, path));
    written.inspect_err(|_| drop(std::fs::remove_file(&partial)))
}
