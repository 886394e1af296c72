//! Reads the `options` of an output, an observer or a schema registry.

use throng_connectors::BadTarget;
use throng_contentmodels::{Compiler, Fields, Key, Problem, Span, Syntax, Takes};

use crate::source::files::text_of;

pub const OPTIONS: Key =
    Key::optional("options", Takes::Named(&Takes::Scalar), "settings of the connector");

/// The files that these options name are read here and sent with the scenario, because an agent
/// never opens a file that a scenario names.
const PEM_FILES: [&str; 3] = ["ssl.ca.location", "ssl.certificate.location", "ssl.key.location"];

pub fn read(compiler: &mut Compiler, fields: Fields) -> Result<Vec<(String, String)>, Problem> {
    let option = |(key, value): &(Syntax, Syntax)| {
        // librdkafka takes the word `probe` for the system's CA certificates.
        let is_probe = (key.name(), value.name()) == ("ssl.ca.location", "probe");
        if is_probe || !PEM_FILES.contains(&key.name()) {
            return Ok((key.name().into(), compiler.text(value)?.into()));
        }
        let pem = text_of(&*compiler.input(value)?).ok().filter(|text| text.contains("-----BEGIN"));
        let pem = pem.ok_or_else(|| {
            value.problem("this is not a PEM file").hint("`openssl` converts other forms")
        })?;
        Ok((key.name().replace(".location", ".pem"), pem))
    };
    fields.entries("options")?.iter().map(option).collect()
}

pub fn refusal(bad: BadTarget, span: Span) -> Problem {
    Problem::new(span, bad.message).hint(bad.hint)
}
