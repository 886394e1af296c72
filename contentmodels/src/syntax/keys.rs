//! The keys that a mapping takes. One table checks a file and generates the editors' schema.

use crate::{Problem, Syntax};

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub name: &'static str,
    pub takes: Takes,
    pub required: bool,
    pub about: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub enum Takes {
    Tree,
    /// A name, a setting or a bare expression.
    Scalar,
    Word(&'static [&'static str]),
    Actions,
    Keys(&'static [Key]),
    /// A mapping from names that the user chooses.
    Named(&'static Takes),
    List(&'static Takes),
    Either(&'static [Takes]),
    Anything,
}

impl Key {
    pub const fn required(name: &'static str, takes: Takes, about: &'static str) -> Self {
        Self { name, takes, required: true, about }
    }

    pub const fn optional(name: &'static str, takes: Takes, about: &'static str) -> Self {
        Self { name, takes, required: false, about }
    }
}

/// A mapping that has every required key and no unknown one.
#[derive(Clone, Copy)]
pub struct Fields<'a>(&'a Syntax);

impl Syntax {
    pub fn fields(&self, keys: &[Key]) -> Result<Fields<'_>, Problem> {
        let names = || keys.iter().map(|key| key.name);
        let entries = self.entries().map_err(|_| {
            let shown = keys.iter().filter(|key| key.required).chain(keys).next();
            self.mismatch("a mapping", &format!("{{{}: ...}}", shown.map_or("key", |k| k.name)))
        })?;
        if let Some((key, _)) = entries.iter().find(|(key, _)| !names().any(|n| n == key.name())) {
            return Err(Problem::unknown(key.span, "key", key.name(), names()));
        }
        match keys.iter().find(|key| key.required && self.get(key.name).is_none()) {
            Some(key) => Err(self
                .problem(format!("`{}` is missing", key.name))
                .hint(format!("add `{}`: {}", key.name, key.about))),
            None => Ok(Fields(self)),
        }
    }
}

impl<'a> Fields<'a> {
    pub fn get(&self, key: &str) -> Option<&'a Syntax> {
        self.0.get(key)
    }

    /// The value of a key that the table marks as required.
    pub fn need(&self, key: &str) -> Result<&'a Syntax, Problem> {
        self.get(key).ok_or_else(|| self.0.problem(format!("`{key}` is missing")))
    }

    /// The entries of the mapping under `key`, which may be absent.
    pub fn entries(&self, key: &str) -> Result<&'a [(Syntax, Syntax)], Problem> {
        self.get(key).map_or(Ok(&[]), Syntax::entries)
    }
}
