//! What the verification of a store finds, and what it says it could not check.
