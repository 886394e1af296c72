//! A write transaction, which also fills the outbox when the file is a spool for ClickHouse.

use rusqlite::Transaction;

use crate::error::ErrorCause;
use crate::sqlite::outbox;

/// One transaction, and whether what it writes also goes into the outbox.
pub(crate) struct WriteTransaction<'a> {
    pub(crate) transaction: Transaction<'a>,
    pub(crate) is_spool: bool,
}

impl<'a> std::ops::Deref for WriteTransaction<'a> {
    type Target = Transaction<'a>;

    fn deref(&self) -> &Self::Target {
        &self.transaction
    }
}

impl WriteTransaction<'_> {
    pub(crate) fn batch(
        &self,
        run: &str,
        name: &str,
    ) -> Result<Option<outbox::Batch<'_>>, ErrorCause> {
        self.is_spool.then(|| outbox::Batch::begin(self, run, name)).transpose()
    }
}
