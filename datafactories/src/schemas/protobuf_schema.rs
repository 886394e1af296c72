//! `.proto` files compiled, and a message as an outline.

use std::collections::HashMap;

use prost_reflect::{Cardinality, FieldDescriptor, Kind, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use throng_contentmodels::{Problem, Text, Value};

use super::{Field, Hint, Outline, Shape};

#[derive(Clone)]
pub struct SourceFile {
    /// As it is imported.
    pub name: String,
    pub text: String,
    /// Without Google's well-known files, which every compiler has.
    pub imports: Vec<String>,
}

/// Its `Debug` form has the file, line and column.
fn describe(error: protox::Error) -> String {
    format!("{error:?}")
}

pub fn imports_of(name: &str, text: &str) -> Result<Vec<String>, String> {
    let mut imports =
        File::from_source(name, text).map_err(describe)?.file_descriptor_proto().dependency.clone();
    imports.retain(|import| GoogleFileResolver::new().open_file(import).is_err());
    Ok(imports)
}

struct Given(Vec<SourceFile>);

impl FileResolver for Given {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let file = self.0.iter().find(|file| file.name == name);
        File::from_source(name, &file.ok_or_else(|| protox::Error::file_not_found(name))?.text)
    }
}

pub fn compile(files: &[SourceFile], wanted: Option<&str>) -> Result<MessageDescriptor, String> {
    let main = files.last().map_or("", |file| &file.name);
    let mut resolver = ChainFileResolver::new();
    resolver.add(Given(files.to_vec()));
    resolver.add(GoogleFileResolver::new());
    let pool = protox::Compiler::with_file_resolver(resolver)
        .open_file(main)
        .map_err(describe)?
        .descriptor_pool();
    let own =
        || pool.all_messages().filter(|m| m.parent_file().name() == main && !m.is_map_entry());
    let Some(wanted) = wanted else {
        return own().find(|m| m.parent_message().is_none()).ok_or("it defines no message".into());
    };
    let found =
        own().find(|m| m.full_name() == wanted).or_else(|| own().find(|m| m.name() == wanted));
    found.ok_or_else(|| {
        let problem = Problem::unknown(
            Default::default(),
            "message",
            wanted,
            own().map(|m| m.name().to_owned()),
        );
        format!("{}; {}", problem.message, problem.hint.unwrap_or_default())
    })
}

/// A well-known message that stands for a plain value.
pub(super) enum Plain {
    Timestamp,
    Duration,
    /// With its one field.
    Wrapper(FieldDescriptor),
}

pub(super) fn plain(message: &MessageDescriptor) -> Option<Plain> {
    match message.full_name().strip_prefix("google.protobuf.")? {
        "Timestamp" => Some(Plain::Timestamp),
        "Duration" => Some(Plain::Duration),
        _ if message.parent_file().name().ends_with("wrappers.proto") => {
            message.get_field(1).map(Plain::Wrapper)
        }
        _ => None,
    }
}

pub(super) fn scalar_shape(kind: &Kind) -> Shape {
    match kind {
        Kind::Double | Kind::Float => Shape::Float { is_double: *kind == Kind::Double },
        Kind::Int32 | Kind::Sint32 | Kind::Sfixed32 => Shape::INT,
        Kind::Int64 | Kind::Sint64 | Kind::Sfixed64 => Shape::LONG,
        Kind::Uint32 | Kind::Fixed32 => Shape::Int(0..=u32::MAX.into()),
        Kind::Uint64 | Kind::Fixed64 => Shape::Int(0..=i64::MAX),
        Kind::Bool => Shape::Bool,
        Kind::String => Shape::Text,
        Kind::Bytes => Shape::Bytes(None),
        Kind::Enum(choice) => {
            Shape::Enum(choice.values().map(|value| Text::new(value.name())).collect())
        }
        Kind::Message(message) => match plain(message) {
            Some(Plain::Timestamp) => Shape::Time(1),
            Some(Plain::Duration) => Shape::Duration(1),
            Some(Plain::Wrapper(field)) => scalar_shape(&field.kind()),
            None => Shape::Record(message.name().into(), Vec::new()),
        },
    }
}

pub fn outline(message: &MessageDescriptor) -> Outline {
    let mut lowering = Lowering::default();
    lowering.outline.root = lowering.place_of(Kind::Message(message.clone()));
    while let Some((place, message)) = lowering.unfilled.pop() {
        let fields = message.fields().map(|field| lowering.field(&field)).collect();
        lowering.outline.shapes[place] = Shape::Record(message.name().into(), fields);
        let hints = &mut lowering.outline.hints;
        if message.full_name().starts_with("google.") {
            hints.push((place, Hint::CommonType(message.full_name().into())));
        }
        for field in message.fields() {
            for (option, _) in field.options().extensions() {
                hints.push((
                    place,
                    Hint::FieldOption(field.name().into(), option.full_name().into()),
                ));
            }
        }
    }
    lowering.outline
}

#[derive(Default)]
struct Lowering {
    outline: Outline,
    named: HashMap<String, usize>,
    unfilled: Vec<(usize, MessageDescriptor)>,
}

impl Lowering {
    fn place_of(&mut self, kind: Kind) -> usize {
        match kind {
            Kind::Message(message) if plain(&message).is_none() => {
                *self.named.entry(message.full_name().into()).or_insert_with(|| {
                    let place = self.outline.add(Shape::Null);
                    self.unfilled.push((place, message));
                    place
                })
            }
            kind => self.outline.add(scalar_shape(&kind)),
        }
    }

    fn field(&mut self, field: &FieldDescriptor) -> Field {
        let mut shape = match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let item = self.place_of(entry.map_entry_value_field().kind());
                let map = self.outline.add(Shape::Map(item));
                if entry.map_entry_key_field().kind() == Kind::Bool {
                    self.outline.hints.push((map, Hint::BooleanKeys));
                }
                map
            }
            kind if field.is_list() => {
                let item = self.place_of(kind);
                self.outline.add(Shape::List(item))
            }
            kind => self.place_of(kind),
        };
        let default = (field.cardinality() != Cardinality::Required).then_some(Value::Null);
        if default.is_some() {
            let null = self.outline.add(Shape::Null);
            shape = self.outline.add(Shape::Union(vec![null, shape]));
        }
        let is_alternative =
            field.containing_oneof().is_some_and(|one| one.fields().next().as_ref() != Some(field));
        Field { name: field.name().into(), shape, default, is_alternative }
    }
}
