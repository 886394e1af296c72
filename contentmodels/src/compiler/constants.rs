//! Compiles values that are fixed when the scenario loads. They may use params and `env()`.

use crate::{Compiler, Effects, Nanos, Problem, Syntax, Text, Type, Value};

impl Compiler<'_> {
    pub fn constant(&mut self, syntax: &Syntax) -> Result<Value, Problem> {
        let tree = self.tree(syntax)?;
        if tree.effects != Effects::default() {
            return Err(syntax
                .problem("this setting must be known when the file loads")
                .hint("it may use params and `env()`, but no variable, clock or random function"));
        }
        Self::evaluate(&tree)
    }

    /// Compiles a constant and converts it. Text is read as if it had no quotes, since `env()`
    /// gives text.
    fn setting<T>(
        &mut self,
        syntax: &Syntax,
        (wanted, example): (&str, &str),
        convert: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, Problem> {
        if syntax.scalar().is_none() {
            return Err(syntax.mismatch(wanted, example));
        }
        let value = match self.constant(syntax)? {
            Value::Text(text) => Syntax::spelled(&expand_number(&text).unwrap_or(text.into())),
            value => value,
        };
        convert(&value).ok_or_else(|| {
            let mut problem = syntax.mismatch(wanted, example);
            if syntax.name().contains("${") {
                problem.message += &format!(", which is {}: {value}", Type::of(&value));
            }
            problem
        })
    }

    /// Compiles a name, a path or other text. An unquoted number keeps its spelling.
    pub fn text(&mut self, syntax: &Syntax) -> Result<Text, Problem> {
        match syntax.scalar().filter(|_| !syntax.is_null()) {
            Some(text) if !text.contains("${") => Ok(text.into()),
            Some(_) => Ok(self.constant(syntax)?.to_string().into()),
            None => Err(syntax.mismatch("a name or a string", "orders")),
        }
    }

    /// Returns the position in `words` of the word that `syntax` gives.
    pub fn word(&mut self, syntax: &Syntax, what: &str, words: &[&str]) -> Result<usize, Problem> {
        let text = self.text(syntax)?;
        (words.iter().position(|word| word.eq_ignore_ascii_case(&text)))
            .ok_or_else(|| Problem::unknown(syntax.span, what, &text, words))
    }

    pub fn flag(&mut self, syntax: &Syntax) -> Result<bool, Problem> {
        self.setting(syntax, ("`true` or `false`", "true"), |value| value.as_bool().ok())
    }

    pub fn integer(&mut self, syntax: &Syntax) -> Result<i64, Problem> {
        self.setting(syntax, ("an integer", "3"), |value| value.as_int().ok())
    }

    pub fn number(&mut self, syntax: &Syntax) -> Result<f64, Problem> {
        self.setting(syntax, ("a number", "1.5"), |value| value.as_number().ok())
    }

    /// Compiles a whole number from zero to `limit`.
    pub fn count(&mut self, syntax: &Syntax, limit: u64) -> Result<u64, Problem> {
        let wanted = ("a whole number, 0 or more", "100");
        let count = self.setting(syntax, wanted, |v| u64::try_from(v.as_int().ok()?).ok())?;
        if count > limit {
            return Err(syntax
                .problem(format!("{count} is too many"))
                .hint(format!("the limit here is {limit}")));
        }
        Ok(count)
    }

    pub fn duration(&mut self, syntax: &Syntax) -> Result<Nanos, Problem> {
        self.setting(syntax, ("a duration, 0s or more", "10s"), |value| {
            value.as_duration().ok().filter(|nanos| *nanos >= 0)
        })
    }

    /// Compiles a rate, in events per second. It cannot be negative.
    pub fn rate(&mut self, syntax: &Syntax) -> Result<f64, Problem> {
        let wanted = ("a rate: a number, a `/` and a unit such as `s`, `m` or `h`", "1000/s");
        let rate = self.setting(syntax, wanted, |value| match value {
            Value::Rate(rate) => Some(*rate),
            _ => None,
        })?;
        if rate < 0.0 {
            return Err(syntax.mismatch("a rate that is not negative", "1000/s"));
        }
        Ok(rate)
    }

    /// Compiles a share from 0 to 1, written `2%` or `0.02`.
    pub fn share(&mut self, syntax: &Syntax) -> Result<f64, Problem> {
        self.setting(syntax, ("a share from 0% to 100%", "0.5%"), |value| value.as_share().ok())
    }
}

/// Writes out the number that `text` begins with, if it has `_` between its digits, or `k` for
/// thousands or `M` for millions: `1_000/s` and `1k/s` are both `1000/s`.
fn expand_number(text: &str) -> Option<String> {
    let is_numeric = |c: char| c.is_ascii_digit() || matches!(c, '.' | '_' | '-');
    let (number, rest) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
    if number.split(['_', '.']).any(str::is_empty) {
        return None;
    }
    let digits = number.replace('_', "");
    let (multiplier, per) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let exponent = match multiplier {
        "k" | "K" => 3,
        "M" => 6,
        _ => return Some(digits + rest),
    };
    Some(format!("{}{per}", format!("{digits}e{exponent}").parse::<f64>().ok()?))
}
