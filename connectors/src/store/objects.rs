//! A store of named objects, which are streamed. A record has an object for each field, so that an
//! update of one is atomic.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use throng_contentmodels::Text;
use throng_datafactories::storage::{Layout, Op, Request, Status};

use super::{Answer, Call, Inbound, Outbound, Store, found};
use crate::TargetError;

/// Neither `/` nor the comma before a field's name is left as it is.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(crate) trait Bucket: 'static {
    /// Gives `into` the object as the field at this position.
    async fn get(&self, name: &str, field: usize, into: &mut Inbound<'_>) -> Answer;

    /// Stores the next field of `from`. An insert does not replace an object.
    async fn put(&self, name: &str, request: &Request, from: &mut Outbound<'_>) -> Answer;

    async fn has(&self, name: &str) -> Result<bool, TargetError>;

    async fn remove(&self, name: &str) -> Answer;

    /// The first names in order, from `name` on.
    async fn list(&self, name: &str, count: usize) -> Result<Vec<String>, TargetError>;

    async fn provoke(&self) -> Answer;
}

pub(crate) struct Objects<B> {
    pub bucket: B,
    pub layout: Layout,
}

/// A leading dot is escaped too, so that no key is `..` or a hidden file.
fn escaped(text: &str) -> String {
    let (lead, rest) = text.strip_prefix('.').map_or(("", text), |rest| ("%2E", rest));
    format!("{lead}{}", utf8_percent_encode(rest, ESCAPED))
}

impl<B: Bucket> Objects<B> {
    fn name(&self, key: &str, field: usize) -> String {
        let field = self.layout.fields.get(field).map(|name| format!(",{}", escaped(name)));
        escaped(key) + field.as_deref().unwrap_or_default()
    }

    async fn get(&self, key: &str, wanted: Option<u16>, into: &mut Inbound<'_>) -> Answer {
        let mut any = false;
        for field in self.layout.selected(wanted) {
            any |= self.bucket.get(&self.name(key, field), field, into).await? == Status::Ok;
        }
        Ok(found(any))
    }
}

impl<B: Bucket> Store for Objects<B> {
    async fn read(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        self.get(&request.key, request.read, into).await
    }

    async fn write(&self, Call { request, .. }: Call<'_>, from: &mut Outbound<'_>) -> Answer {
        let first = self.name(&request.key, request.written.unwrap_or(0).into());
        if !request.op.creates() && !self.bucket.has(&first).await? {
            return Ok(Status::NotFound);
        }
        // Whoever makes the first field has the key, and the rest follow as plain writes.
        let rest = Request::bare(Op::Write, request.key.clone());
        for (done, (field, _)) in request.writes().enumerate() {
            let (name, request) =
                (self.name(&request.key, field), if done == 0 { request } else { &rest });
            let partly = |error: TargetError| {
                if done > 0 { error.with(crate::Fate::Unknown) } else { error }
            };
            if self.bucket.put(&name, request, from).await.map_err(partly)? == Status::Exists {
                return Ok(Status::Exists);
            }
        }
        Ok(Status::Ok)
    }

    async fn delete(&self, Call { request, .. }: Call<'_>) -> Answer {
        let mut any = false;
        for field in 0..self.layout.width() {
            any |= self.bucket.remove(&self.name(&request.key, field)).await? == Status::Ok;
        }
        Ok(found(any))
    }

    async fn scan(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let length = request.length as usize;
        let names = self.bucket.list(&escaped(&request.key), length * self.layout.width()).await?;
        let mut keys = Vec::from_iter(names.iter().filter_map(|name| name.split(',').next()));
        keys.dedup();
        into.is_cut_short = names.len() >= length * self.layout.width();
        for key in keys.into_iter().take(length) {
            let key = percent_decode_str(key).decode_utf8_lossy();
            into.begin(&key);
            self.get(&key, request.read, into).await?;
        }
        Ok(Status::Ok)
    }

    async fn provoke(&self, _: Call<'_>) -> Answer {
        self.bucket.provoke().await
    }

    async fn is_empty(&self) -> Result<bool, TargetError> {
        Ok(self.bucket.list("", 1).await?.is_empty())
    }

    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError> {
        let names = self.bucket.list("", limit + 1).await?;
        let keys = names.iter().filter_map(|name| name.split(',').next());
        let keys = keys.map(|key| percent_decode_str(key).decode_utf8_lossy().into());
        Ok((names.len() <= limit).then(|| keys.collect()))
    }

    /// Only the first field's object is made on condition.
    fn insert_replaces(&self) -> bool {
        self.layout.width() > 1
    }

    fn scan_position(&self, key: &str) -> Option<Vec<u8>> {
        let separator = if self.layout.fields.is_empty() { "" } else { "," };
        Some((escaped(key) + separator).into_bytes())
    }
}
