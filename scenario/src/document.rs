//! Reads a YAML file that is not a scenario, such as an experiment, with the same expressions and
//! diagnostics.

use throng_contentmodels::{Compiler, Inputs, NODE_KINDS, Problem, Syntax};

use crate::compiler::definitions;
use crate::diagnostics::NOWHERE;
use crate::source::loader::SourceLoader;
use crate::{LoadError, Overrides, Sources};

pub struct Document {
    loader: SourceLoader<'static>,
    root: Syntax,
}

impl Document {
    /// Reads and parses the file. If it has a `version`, that must be 1.
    pub fn open(path: &str) -> Result<Self, LoadError> {
        let mut loader = SourceLoader::new(path, Overrides::default(), None);
        let root = (loader.source(path, NOWHERE.file))
            .map_err(|cause| Problem::new(NOWHERE, format!("cannot read `{path}`: {cause}")))
            .and_then(|(number, text)| crate::source::yaml::parse(&text, number))
            .and_then(|root| {
                root.get("version").map_or(Ok(()), definitions::check_version).map(|()| root)
            });
        match root {
            Ok(root) => Ok(Self { loader, root }),
            Err(problem) => Err(LoadError { problem, sources: Box::new(loader.sources()) }),
        }
    }

    /// Calls `read` with a new compiler and the root of the file, and attaches the sources to any
    /// problem.
    pub fn read<T>(
        &mut self,
        read: impl FnOnce(&mut Compiler, &Syntax) -> Result<T, Problem>,
    ) -> Result<T, LoadError> {
        let made = read(&mut Compiler::new(&mut self.loader, NODE_KINDS), &self.root);
        made.map_err(|problem| LoadError { problem, sources: Box::new(self.sources()) })
    }

    pub fn sources(&self) -> Sources {
        self.loader.sources()
    }
}
