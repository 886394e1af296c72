//! One file of a schema.

#[derive(Clone)]
pub struct SourceFile {
    /// The name by which other files import it, or refer to it in a registry.
    pub name: String,
    pub text: String,
    /// The names of the files that it needs, except Google's well-known ones.
    pub imports: Vec<String>,
}
