//! Settings: values that are fixed when the file loads, though they may use params and `env()`.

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

    /// A constant that `convert` accepts. Text is read as if unquoted, since `env()` gives text.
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
            Value::Text(text) => Syntax::spelled(&text),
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

    /// A name, path or other text. An unquoted number keeps its spelling.
    pub fn text(&mut self, syntax: &Syntax) -> Result<Text, Problem> {
        match syntax.scalar().filter(|_| !syntax.is_null()) {
            Some(text) if !text.contains("${") => Ok(text.into()),
            Some(_) => Ok(self.constant(syntax)?.to_string().into()),
            None => Err(syntax.mismatch("a name or a string", "orders")),
        }
    }

    /// The position in `words` of the one that `syntax` gives.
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

    /// A whole number from zero to `limit`.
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

    /// Events per second, zero or more.
    pub fn rate(&mut self, syntax: &Syntax) -> Result<f64, Problem> {
        self.setting(syntax, ("a rate that is not negative", "1000/s"), |value| match value {
            Value::Rate(rate) if *rate >= 0.0 => Some(*rate),
            _ => None,
        })
    }

    /// A share from 0 to 1, written `2%` or `0.02`.
    pub fn share(&mut self, syntax: &Syntax) -> Result<f64, Problem> {
        self.setting(syntax, ("a share from 0% to 100%", "0.5%"), |value| value.as_share().ok())
    }
}
