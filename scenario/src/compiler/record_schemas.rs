//! Compiles the `format`, `schema`, `message` and `registry` of an output or an observer.

use std::sync::Arc;

use throng_connectors::Registry;
use throng_contentmodels::{Compiler, Fields, Key, Problem, Syntax, Takes};
use throng_datafactories::Format;
use throng_datafactories::schemas::{Schema, SourceFile, imports_of, is_built_in};

use crate::compiler::connector_options::{self, OPTIONS, refusal};
use crate::secrets;
use crate::source::error::SourceError;
use crate::source::files::text_of;

const IMPORTS: usize = 256;

const REGISTRY_KEYS: &[Key] = &[
    Key::required("url", Takes::Scalar, "the registry's URL, with any user and password"),
    Key::optional("subject", Takes::Scalar, "by default the topic's name and `-value`"),
    Key::optional("register", Takes::Scalar, "`false` if the schema must be there already"),
    OPTIONS,
];

pub const SCHEMA: Key = Key::optional("schema", Takes::Scalar, "an `.avsc` or `.proto` file");
pub const MESSAGE: Key = Key::optional(
    "message",
    Takes::Scalar,
    "which message of a `.proto` file; by default its first",
);
pub const REGISTRY: Key = Key::optional(
    "registry",
    Takes::Either(&[Takes::Scalar, Takes::Keys(REGISTRY_KEYS)]),
    "a schema registry, for Confluent's wire format",
);

/// Why an Avro or Protobuf schema could not be loaded.
#[derive(Debug, thiserror::Error)]
pub enum SchemaError {
    #[error("{0}")]
    NotFound(throng_contentmodels::InputError),
    #[error(transparent)]
    Unreadable(#[from] SourceError),
    #[error("{0}")]
    Invalid(String),
    #[error("it imports over the limit of {IMPORTS} files")]
    TooManyImports,
    #[error("`{file}` imports `{import}`, which is not in its folder or one above")]
    MissingImport { file: String, import: String },
}

impl SchemaError {
    fn invalid(cause: impl std::fmt::Display) -> Self {
        Self::Invalid(cause.to_string())
    }
}

#[derive(Clone)]
pub struct Registration {
    pub registry: Registry,
    pub subject: String,
    pub register: bool,
    pub(crate) secrets: Vec<String>,
}

/// Refuses `schema`, `registry` and `message` if the format has no use for them.
pub fn check_keys(fields: Fields, format: Format) -> Result<(), Problem> {
    for key in ["schema", "registry", "message"] {
        let suits = format == Format::Protobuf || (format == Format::Avro && key != "message");
        if let Some(given) = fields.get(key).filter(|_| !suits) {
            let hint = if key == "message" {
                "add `format: protobuf`"
            } else {
                "add `format: avro` or `format: protobuf`"
            };
            return Err(given.problem(format!("this format has no `{key}`")).hint(hint));
        }
    }
    Ok(())
}

pub fn registration(
    compiler: &mut Compiler,
    syntax: &Syntax,
    topic: &str,
) -> Result<Registration, Problem> {
    let mut url = syntax;
    let mut subject = format!("{topic}-value");
    let mut register = true;
    let mut options = Vec::new();
    if syntax.scalar().is_none() {
        let fields = syntax.fields(REGISTRY_KEYS)?;
        (url, options) = (fields.need("url")?, connector_options::read(compiler, fields)?);
        subject =
            fields.get("subject").map_or(Ok(subject), |s| compiler.text(s).map(String::from))?;
        register = fields.get("register").map_or(Ok(true), |flag| compiler.flag(flag))?;
    }
    let text = compiler.text(url)?;
    let registry = Registry::new(&text, &options).map_err(|bad| refusal(bad, url.span))?;
    Ok(Registration { registry, subject, register, secrets: secrets::of_target(&text, &options) })
}

pub fn schema(
    compiler: &mut Compiler,
    fields: Fields,
    format: Format,
) -> Result<Arc<Schema>, Problem> {
    let file = fields
        .need("schema")
        .map_err(|problem| problem.hint("name an `.avsc` or `.proto` file"))?;
    let message = fields.get("message").map(|message| compiler.text(message)).transpose()?;
    let path = compiler.text(file)?;
    let mut read = |path: &str| {
        let input = compiler.inputs.find(path, file.span.file).map_err(SchemaError::NotFound)?;
        Ok(text_of(&*input)?)
    };
    let schema = load(&path, format == Format::Avro, message.as_deref(), &mut read);
    schema.map(Arc::new).map_err(|cause| file.problem(format!("cannot use `{path}`: {cause}")))
}

type Reader<'a> = &'a mut dyn FnMut(&str) -> Result<String, SchemaError>;

pub fn load(
    path: &str,
    is_avro: bool,
    message: Option<&str>,
    read: Reader,
) -> Result<Schema, SchemaError> {
    let text = read(path)?;
    if is_avro {
        return Schema::avro(&text).map_err(SchemaError::invalid);
    }
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let mut files = Vec::new();
    let mut seen = vec![name.to_owned()];
    add_with_imports(name, text, folder, read, &mut seen, &mut files)?;
    Schema::protobuf(files, message).map_err(SchemaError::invalid)
}

/// An import is looked for from the main file's folder, and then from each folder above that the
/// scenario has named, since it is most often written from the top of a tree of packages.
fn add_with_imports(
    name: &str,
    text: String,
    folder: &str,
    read: Reader,
    seen: &mut Vec<String>,
    files: &mut Vec<SourceFile>,
) -> Result<(), SchemaError> {
    let imports = imports_of(name, &text).map_err(SchemaError::invalid)?;
    for import in &imports {
        if seen.len() > IMPORTS {
            return Err(SchemaError::TooManyImports);
        } else if seen.contains(import) {
            continue;
        }
        seen.push(import.clone());
        let mut roots = folder.rmatch_indices('/').map(|(at, _)| &folder[..=at]).chain([""]);
        let found = roots.find_map(|root| read(&format!("{root}{import}")).ok());
        if found.is_none() && is_built_in(import) {
            continue;
        }
        let text = found.ok_or_else(|| SchemaError::MissingImport {
            file: name.into(),
            import: import.clone(),
        })?;
        add_with_imports(import, text, folder, read, seen, files)?;
    }
    files.push(SourceFile { name: name.into(), text, imports });
    Ok(())
}

const FORMATS: &[&str] = &["json", "csv", "text", "bytes", "avro", "protobuf"];

pub const FORMAT: Key =
    Key::optional("format", Takes::Word(FORMATS), "how a record is written; by default `json`");

pub fn read_format(compiler: &mut Compiler, fields: Fields) -> Result<Option<Format>, Problem> {
    let all =
        [Format::Json, Format::Csv, Format::Text, Format::Bytes, Format::Avro, Format::Protobuf];
    fields
        .get("format")
        .map(|syntax| Ok(all[compiler.word(syntax, "format", FORMATS)?]))
        .transpose()
}
