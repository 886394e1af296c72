//! What is wrong with a scenario, and where.

use crate::{Fault, Span};

#[derive(Clone, Debug)]
pub struct Problem {
    pub span: Span,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), hint: None }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Reports `name` as an unknown `what`. The hint suggests the nearest of `known`, or lists
    /// them.
    pub fn unknown<S: AsRef<str>>(
        span: Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        let problem = Self::new(span, format!("unknown {what} `{name}`"));
        let mut known: Vec<String> = known.into_iter().map(|s| s.as_ref().to_owned()).collect();
        let mut seen = std::collections::HashSet::new();
        known.retain(|candidate| seen.insert(candidate.clone()));
        let typed: String = name.to_lowercase().chars().take(64).collect();
        let distance = |other: &String| strsim::damerau_levenshtein(&typed, &other.to_lowercase());
        let Some(nearest) = known.iter().min_by_key(|candidate| distance(candidate)) else {
            return problem.hint(format!("no {what} is defined here"));
        };
        if distance(nearest) <= typed.len().div_ceil(3) {
            return problem.hint(format!("did you mean `{nearest}`?"));
        }
        let more = if known.len() > 24 { ", ..." } else { "" };
        let listed: Vec<_> = known.iter().take(24).map(|name| format!("`{name}`")).collect();
        problem.hint(format!("expected one of {}{more}", listed.join(", ")))
    }

    /// Converts a fault that occurred while loading. It points at `span` unless the fault has a
    /// span of its own.
    pub fn from_fault(fault: &Fault, span: Span) -> Self {
        Self::new(fault.span().unwrap_or(span), fault.message())
    }
}
