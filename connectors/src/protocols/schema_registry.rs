//! A blocking client of Confluent's schema registry API.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use throng_datafactories::schemas::{Registrable, Schema, SourceFile};

use crate::net::tls::Tls;
use crate::options::Options;
use crate::protocols::http::Web;
use crate::runtime::runtime;
use crate::{BadTarget, Fate, TargetError};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_REFERENCES: usize = 256;
/// The API's `error_code` for an id that the registry does not have.
const SCHEMA_NOT_FOUND: u32 = 40403;

#[derive(Clone)]
pub struct Registry {
    web: Web,
    tls: std::sync::Arc<Tls>,
}

impl Registry {
    pub fn new(url: &str, options: &[(String, String)]) -> Result<Self, BadTarget> {
        let mut options = Options::new(options);
        let tls = Tls::read(&mut options).into();
        options.finish().and_then(|()| Ok(Self { web: Web::parse(url)?, tls }))
    }

    pub fn address(&self) -> String {
        self.web.endpoint.to_string()
    }

    /// Gives the schema's id under `subject`. If `register` is false, it must be there already.
    pub fn id_of(
        &self,
        schema: Registrable,
        subject: &str,
        register: bool,
    ) -> Result<u32, TargetError> {
        let id = match schema {
            Registrable::AvroOrProtobuf(schema) => self.id_of_files(schema, subject, register)?,
            Registrable::Json(text) => {
                let path = ["subjects", subject, "versions"];
                let path = if register { &path[..] } else { &path[..2] };
                self.call(path, Some(&json!({ "schema": text, "schemaType": "JSON" })))?["id"]
                    .take()
            }
        };
        id.as_u64().and_then(|id| id.try_into().ok()).ok_or_else(|| self.refusal("gave no id"))
    }

    fn id_of_files(
        &self,
        schema: &Schema,
        subject: &str,
        register: bool,
    ) -> Result<Value, TargetError> {
        let mut versions = Vec::<(&str, Value)>::new();
        let mut id = Value::Null;
        for (place, file) in schema.files.iter().enumerate() {
            // An imported file is registered under the name by which it is imported.
            let is_import = place + 1 < schema.files.len();
            let subject = if is_import { &file.name } else { subject };
            let mut body = json!({ "schema": file.text });
            if !schema.is_avro() {
                let imported = versions
                    .iter()
                    .filter(|(name, _)| file.imports.iter().any(|import| import == name));
                let references = imported.map(
                    |(name, version)| json!({ "name": name, "subject": name, "version": version }),
                );
                (body["schemaType"], body["references"]) =
                    ("PROTOBUF".into(), references.collect());
            }
            if register {
                id = self.call(&["subjects", subject, "versions"], Some(&body))?["id"].take();
            }
            if is_import || !register {
                let mut found = self.call(&["subjects", subject], Some(&body))?;
                id = found["id"].take();
                versions.push((&file.name, found["version"].take()));
            }
        }
        Ok(id)
    }

    /// Fetches a schema. It gives `None` for a JSON Schema, since JSON is read without one. The
    /// error for an id that the registry does not have is [`Fate::Refused`].
    pub fn schema(&self, id: u32) -> Result<Option<Schema>, TargetError> {
        let found = self.call(&["schemas", "ids", &id.to_string()], None)?;
        if found["schemaType"] == "JSON" {
            return Ok(None);
        }
        let mut files = Vec::new();
        self.collect(format!("schema-{id}"), &found, &mut files)?;
        files.reverse();
        let unusable = |cause: String| {
            self.refusal(&format!("has a schema {id} that cannot be used: {cause}"))
        };
        let schema = match found["schemaType"].as_str().unwrap_or("AVRO") {
            "AVRO" => Schema::avro_with_references(files),
            "PROTOBUF" => Schema::protobuf(files, None),
            other => return Err(unusable(format!("its type is {other}"))),
        };
        schema.map(Some).map_err(|error| unusable(error.to_string()))
    }

    /// Adds a file, and then those that it refers to.
    fn collect(
        &self,
        name: String,
        found: &Value,
        files: &mut Vec<SourceFile>,
    ) -> Result<(), TargetError> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let references = found["references"].as_array().into_iter().flatten();
        let imports = references.clone().map(|reference| text(&reference["name"])).collect();
        files.push(SourceFile { name, text: text(&found["schema"]), imports });
        for reference in references {
            let [name, subject, version] =
                ["name", "subject", "version"].map(|key| text(&reference[key]));
            if files.len() > MAX_REFERENCES {
                return Err(
                    self.refusal(&format!("has a schema with over {MAX_REFERENCES} references"))
                );
            } else if files.iter().all(|file| file.name != name) {
                self.collect(
                    name,
                    &self.call(&["subjects", &subject, "versions", &version], None)?,
                    files,
                )?;
            }
        }
        Ok(())
    }

    fn refusal(&self, what: &str) -> TargetError {
        TargetError::new(
            format!("the registry {} {what}", self.web),
            "check `registry`, and look in its log",
        )
    }

    /// Sends a POST if there is a body, and otherwise a GET.
    fn call(&self, path: &[&str], body: Option<&Value>) -> Result<Value, TargetError> {
        let client = self.web.client(&self.tls)?;
        let mut url = self.web.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let request = match body {
            Some(body) => client
                .post(url)
                .header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json")
                .body(body.to_string()),
            None => client.get(url),
        };
        let answered = runtime()?.block_on(async {
            let mut response = request.timeout(TIMEOUT).send().await?;
            let mut bytes = Vec::new();
            while let Some(chunk) =
                response.chunk().await?.filter(|_| bytes.len() < MAX_ANSWER_BYTES)
            {
                bytes.extend_from_slice(&chunk);
            }
            Ok((
                response.status(),
                serde_json::from_slice::<Value>(&bytes).ok().filter(Value::is_object),
            ))
        });
        match answered.map_err(|error| self.web.broken(&error))? {
            (status, Some(answer)) if status.is_success() => Ok(answer),
            (status, _) if status.is_success() => Err(self.refusal("does not answer in JSON")),
            (status, answer) => {
                let message = answer.as_ref().and_then(|answer| answer["message"].as_str());
                let message = message.map(|message| format!(": {message}")).unwrap_or_default();
                let error =
                    self.refusal(&format!("answered {status} for /{}{message}", path.join("/")));
                // A 404 without the API's own code may come from a wrong path or from a proxy.
                let is_unknown_id =
                    answer.is_some_and(|answer| answer["error_code"] == SCHEMA_NOT_FOUND);
                Err(error.with(if is_unknown_id { Fate::Refused } else { Fate::Failed }))
            }
        }
    }
}
