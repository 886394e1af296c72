//! The rule of the verdict: what fails a run, what degrades it, and what a threshold excuses.
