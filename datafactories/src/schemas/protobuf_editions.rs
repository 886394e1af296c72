//! Files with `edition = "2023"`, which `protox` cannot parse.
//!
//! Such a file is parsed as proto3, whose grammar is nearly the same. Its descriptor is then made
//! one of proto2, which allows all that editions do, and its `features` are replaced by the older
//! descriptor fields that mean the same on the wire.

use prost_reflect::FieldDescriptor;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, FieldDescriptorProto, UninterpretedOption,
};
use protox::file::File;

use super::comments;

/// Parses a `.proto` file of proto2, proto3 or edition 2023.
pub fn parse(name: &str, text: &str) -> Result<File, protox::Error> {
    let Some(proto3) = as_proto3(text) else { return File::from_source(name, text) };
    let mut file = File::from_source(name, &proto3)?.file_descriptor_proto().clone();
    file.syntax = Some("proto2".into());
    let options = file.options.as_mut().map(|options| &mut options.uninterpreted_option);
    let features = Features::default().take_from(options);
    file.message_type.iter_mut().for_each(|message| lower_message(message, features));
    file.enum_type.iter_mut().for_each(lower_enum);
    file.extension.iter_mut().for_each(|field| lower_field(field, features));
    Ok(File::from_file_descriptor_proto(file))
}

/// Whether a reader can tell an absent field from one that holds zero.
pub fn has_presence(field: &FieldDescriptor) -> bool {
    // Proto2 has no implicit presence, so `lower_field` marks it with a flag that is otherwise unset.
    let is_implicit = field.field_descriptor_proto().proto3_optional == Some(false);
    field.supports_presence() && (!is_implicit || field.kind().as_message().is_some())
}

/// The text in proto3's grammar, or `None` if it is not of edition 2023.
fn as_proto3(text: &str) -> Option<String> {
    let text = comments::blank_out(text.trim_start_matches('\u{feff}'));
    let tokens = tokens(&text);
    let word = |at: usize| tokens.get(at).map_or("", |token| token.trim_start());
    if word(0) != "edition" || word(2).trim_matches(['"', '\'']) != "2023" {
        return None;
    }
    let mut result = String::with_capacity(text.len());
    let mut is_in_options = false;
    let mut is_reserving = false;
    for (at, token) in tokens.iter().enumerate() {
        let is_name = word(at).starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
        let before = word(at.wrapping_sub(1));
        result.push_str(&token[..token.len() - word(at).len()]);
        match word(at) {
            _ if at == 0 => result.push_str("syntax"),
            _ if at == 2 => result.push_str("\"proto3\""),
            // Proto3 has no defaults. They are never sent, so they are dropped with the features.
            "default" if is_in_options && matches!(before, "[" | ",") => {
                result.push_str("features.default")
            }
            // Proto3 quotes the names that it reserves.
            name if is_reserving && is_name && matches!(before, "reserved" | ",") => {
                result.extend(["\"", name, "\""])
            }
            other => result.push_str(other),
        }
        match word(at) {
            "[" | "]" => is_in_options = word(at) == "[",
            "reserved" if matches!(before, ";" | "{" | "}") => is_reserving = true,
            ";" => is_reserving = false,
            _ => {}
        }
    }
    Some(result)
}

/// The words, strings and marks of `text`, each with the white space before it.
fn tokens(mut text: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let mut tokens = Vec::new();
    while let Some(first) = text.trim_start().chars().next() {
        let rest = text.trim_start();
        let length = match first {
            '"' | '\'' => comments::string_length(rest),
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        let (token, after) = text.split_at(text.len() - rest.len() + length);
        tokens.push(token);
        text = after;
    }
    tokens
}

/// The features that change how a field is written or read. The default is that of edition 2023.
#[derive(Clone, Copy, Default)]
struct Features {
    has_implicit_presence: bool,
    is_required: bool,
    is_expanded: bool,
    is_delimited: bool,
}

impl Features {
    /// Removes the `features` from `options`, and applies them over these inherited ones.
    fn take_from(mut self, options: Option<&mut Vec<UninterpretedOption>>) -> Self {
        let is_feature = |option: &mut UninterpretedOption| {
            option.name.first().is_some_and(|n| !n.is_extension && n.name_part == "features")
        };
        for option in options.into_iter().flat_map(|options| options.extract_if(.., is_feature)) {
            if option.name.last().is_some_and(|name| name.name_part == "default") {
                continue;
            }
            // No two features have a value of the same name, so the value says which is meant.
            let block = option.aggregate_value().split(|c: char| !c.is_alphabetic() && c != '_');
            for value in block.chain([option.identifier_value()]) {
                match value {
                    "EXPLICIT" | "IMPLICIT" => self.has_implicit_presence = value == "IMPLICIT",
                    "LEGACY_REQUIRED" => self.is_required = true,
                    "PACKED" | "EXPANDED" => self.is_expanded = value == "EXPANDED",
                    "LENGTH_PREFIXED" | "DELIMITED" => self.is_delimited = value == "DELIMITED",
                    _ => {}
                }
            }
        }
        self
    }
}

fn lower_message(message: &mut DescriptorProto, inherited: Features) {
    let options = message.options.as_mut().map(|options| &mut options.uninterpreted_option);
    let features = inherited.take_from(options);
    let is_map_entry = |m: &DescriptorProto| m.options.as_ref().is_some_and(|o| o.map_entry());
    for field in message.field.iter_mut().chain(&mut message.extension) {
        // A map's entries always have their length before them.
        let is_map =
            message.nested_type.iter().any(|m| is_map_entry(m) && m.name() == field.type_name());
        lower_field(field, Features { is_delimited: features.is_delimited && !is_map, ..features });
    }
    for nested in message.nested_type.iter_mut().filter(|nested| !is_map_entry(nested)) {
        lower_message(nested, features);
    }
    for options in message.oneof_decl.iter_mut().filter_map(|oneof| oneof.options.as_mut()) {
        features.take_from(Some(&mut options.uninterpreted_option));
    }
    message.enum_type.iter_mut().for_each(lower_enum);
}

/// An enum's features do not change its encoding, so they are only removed.
fn lower_enum(choice: &mut EnumDescriptorProto) {
    let options = choice.options.as_mut().map(|options| &mut options.uninterpreted_option);
    Features::default().take_from(options);
}

fn lower_field(field: &mut FieldDescriptorProto, inherited: Features) {
    let options = field.options.as_mut().map(|options| &mut options.uninterpreted_option);
    let features = inherited.take_from(options);
    if features.is_delimited && field.type_name.is_some() {
        field.set_type(Type::Group);
    }
    if field.label() == Label::Repeated {
        // This option is ignored for the types that cannot be packed.
        field.options.get_or_insert_default().packed = Some(!features.is_expanded);
    } else if features.is_required {
        field.set_label(Label::Required);
    } else if features.has_implicit_presence && field.oneof_index.is_none() {
        field.proto3_optional = Some(false);
    }
}
