//! Writes the whole experiment as shell scripts, for `--emit`.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use super::Experiment;
use crate::Error;
use crate::definition::factors::label;
use crate::files::write_file;
use crate::folder::{FAILURE, check_free};
use crate::procedure::Procedure;
use crate::schedule::Trial;
use crate::steps::emit;
use crate::steps::step::{line, quoted};

impl Experiment {
    /// Writes a script that only its owner may read, because values from the environment are filled
    /// into it.
    fn write_script(&self, name: &str, text: &str) -> Result<PathBuf, Error> {
        let path = self.procedure.folder.path.join(name);
        write_file(&path, "")?;
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o700))
            .map_err(|error| Error::Broken(error.to_string()))?;
        write_file(&path, text).map(|()| path).map_err(Error::from)
    }

    fn write_trial(&mut self, trial: Trial) -> Result<PathBuf, Error> {
        let script =
            self.document.read(|compiler, root| self.procedure.trial(compiler, root, trial))?;
        let title = format!("Trial {}: {}", trial.number, label(&self.describe(trial)?.0));
        self.procedure.folder.set_aside(trial.number)?;
        self.write_script(
            &format!("trial-{:03}.sh", trial.number),
            &emit::script(&title, &script, &self.procedure.failure_file(trial)),
        )
    }

    /// Writes the script of the next trial, if there is one. A search cannot know the trials after
    /// that.
    pub fn emit_next(&mut self) -> Result<Option<PathBuf>, Error> {
        self.check_latest_backlog()?;
        self.schedule().pending.first().map(|trial| self.write_trial(*trial)).transpose()
    }

    /// Writes all the scripts, and returns the path of the one that runs the others.
    pub fn emit(&mut self) -> Result<PathBuf, Error> {
        let folder = &self.procedure.folder.path;
        // If the folder has our `library.sh`, its scripts come from an earlier `--emit` and may be
        // replaced.
        let library = std::fs::read(folder.join("library.sh")).unwrap_or_default();
        if library != emit::LIBRARY.as_bytes() {
            check_free(folder, &["library.sh", "setup.sh", "teardown.sh", "run.sh"])?;
        }
        let _lock = self.procedure.folder.claim(&self.report)?;
        let [setup, teardown] = self
            .document
            .read(|compiler, root| self.procedure.setup_and_teardown(compiler, root))?;
        self.write_script("library.sh", emit::LIBRARY)?;
        self.write_script(
            "setup.sh",
            &emit::script("The set-up", &setup, &self.procedure.folder.path.join(FAILURE)),
        )?;
        self.write_script(
            "teardown.sh",
            &format!("#!/bin/sh\n# The tear-down\n{}", emit::unconditional(&teardown.finally)),
        )?;
        self.check_latest_backlog()?;
        let pending = self.schedule().pending;
        let scripts = pending
            .into_iter()
            .map(|trial| self.write_trial(trial))
            .collect::<Result<Vec<_>, _>>()?;

        let Procedure { design, folder, throng, current, warehouse, .. } = &self.procedure;
        let flags = [
            format!("--out={}", folder.path.display()),
            format!("--platform={}", design.platform),
            format!("--warehouse={warehouse}"),
        ];
        let again = format!(
            "{} experiment {} -- {}",
            quoted(throng),
            line(flags) + " \"$@\"",
            quoted(&self.request.file)
        );
        let trials = match design.factors.ladder {
            Some(_) => "# Each load follows from the trials before it, so their scripts are written one by one.\n\
                        while next=$(experiment --emit-next) && [[ $next ]]; do\n    \"$next\"\ndone\n".into(),
            None => String::from_iter(scripts.iter().map(|path| format!("./{}\n", path.file_name().unwrap_or_default().display()))),
        };
        let [here, current] = [&folder.path, current].map(|path| quoted(&path.to_string_lossy()));
        let text = format!(
            "#!/usr/bin/env bash\n# The whole experiment.\nexperiment() (cd {current} && exec {again})\n\ncd {here} || exit 3\n\
             trap ./teardown.sh EXIT\ntrap 'exit 3' INT TERM HUP\n./setup.sh || exit 3\n\n{trials}\n\
             trap - EXIT\n./teardown.sh\ntorn_down=$?\nexperiment --analyze && exit $torn_down\n"
        );
        self.write_script("run.sh", &text).map(|_| self.folder().join("run.sh"))
    }
}
