//! Reading a connector's `options`, each by its type, so that one that is left over is unknown.

use std::ops::RangeInclusive;
use std::time::Duration;

use throng_contentmodels::{Problem, units};

use crate::BadTarget;

pub(crate) struct Options<'a> {
    rest: Vec<(&'a str, &'a str)>,
    known: Vec<String>,
}

impl<'a> Options<'a> {
    pub fn new(given: &'a [(String, String)]) -> Self {
        Self {
            rest: given.iter().map(|(name, value)| (&**name, &**value)).collect(),
            known: Vec::new(),
        }
    }

    pub fn text(&mut self, name: &str) -> Option<&'a str> {
        self.known.push(name.into());
        self.rest.extract_if(.., |(given, _)| *given == name).last().map(|(_, value)| value)
    }

    /// Those whose names begin so, without that beginning.
    pub fn prefixed(&mut self, prefix: &str) -> Vec<(&'a str, &'a str)> {
        self.known.push(format!("{prefix}NAME"));
        let taken = self.rest.extract_if(.., |(name, _)| name.starts_with(prefix));
        taken.map(|(name, value)| (&name[prefix.len()..], value)).collect()
    }

    fn parsed<T>(
        &mut self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, BadTarget> {
        let bad = |value| {
            BadTarget::new(format!("option `{name}` is `{value}`"), format!("write {wanted}"))
        };
        self.text(name)
            .map(|value| parse(&value.to_lowercase()).ok_or_else(|| bad(value)))
            .transpose()
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, BadTarget> {
        Ok(self.parsed(name, "`true` or `false`", |value| value.parse().ok())?.unwrap_or(false))
    }

    /// The first of `words` is the default.
    pub fn word(&mut self, name: &str, words: &[&'static str]) -> Result<&'static str, BadTarget> {
        let wanted = format!("one of `{}`", words.join("`, `"));
        let find =
            |value: &str| words.iter().copied().find(|word| word.eq_ignore_ascii_case(value));
        Ok(self.parsed(name, &wanted, find)?.unwrap_or(words[0]))
    }

    pub fn count(
        &mut self,
        name: &str,
        range: RangeInclusive<usize>,
    ) -> Result<Option<usize>, BadTarget> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(name, &wanted, |value| value.parse().ok().filter(|count| range.contains(count)))
    }

    pub fn duration(&mut self, name: &str, default: Duration) -> Result<Duration, BadTarget> {
        Ok(self.optional_duration(name)?.unwrap_or(default))
    }

    pub fn optional_duration(&mut self, name: &str) -> Result<Option<Duration>, BadTarget> {
        let read = |value: &str| {
            units::duration(value).filter(|nanos| (0..=3600 * units::SECOND).contains(nanos))
        };
        let nanos = self.parsed(name, "a duration of at most 1h, as in `5s`", read)?;
        Ok(nanos.map(|nanos| Duration::from_nanos(nanos as u64)))
    }

    /// What is left for a client library.
    #[cfg(feature = "kafka")]
    pub fn rest(self) -> Vec<(&'a str, &'a str)> {
        self.rest
    }

    pub fn finish(self) -> Result<(), BadTarget> {
        self.rest.first().map_or(Ok(()), |(name, _)| {
            let problem = Problem::unknown(Default::default(), "option", name, &self.known);
            Err(BadTarget::new(problem.message, problem.hint.unwrap_or_default()))
        })
    }
}
