//! Reads a command from an experiment's file.

use std::time::Duration;

use throng_contentmodels::{Compiler, Key, Problem, Syntax, Takes};

use crate::definition::design::{entries, list, ssh_arguments};
use crate::definition::platform::Platform;

const KEYS: &[Key] = &[
    Key::required("run", Takes::Anything, "shell text, or a list of a program and its arguments"),
    Key::optional("env", Takes::Anything, "more of its environment"),
    Key::optional("timeout", Takes::Scalar, "how long it may take, or a service to be ready"),
    Key::optional("only", Takes::Anything, "the kinds of platform that it is for"),
    Key::optional("at", Takes::Scalar, "the machine that it runs on"),
    Key::optional("port", Takes::Scalar, "a service is ready once this takes connections"),
    Key::optional("replicas", Takes::Scalar, "copies of a service"),
    Key::optional("image", Takes::Scalar, "a service's container image, on Kubernetes"),
];
/// How many of the last `KEYS` only a service may have.
const SERVICE_ONLY: usize = 3;
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "ash"];
const REPLICAS: u64 = 1000;

pub struct CommandSpec {
    pub words: Vec<String>,
    pub is_shell: bool,
    pub env: Vec<(String, String)>,
    pub timeout: Option<Duration>,
    pub at: Option<Platform>,
    pub port: Option<u16>,
    pub replicas: u64,
    pub image: Option<String>,
}

/// Reads the commands of one experiment's file.
pub struct CommandReader<'a> {
    pub root: &'a Syntax,
    pub platform: &'a Platform,
    /// The names of all the factors.
    pub names: Vec<&'a str>,
}

impl CommandReader<'_> {
    /// Reads the value at `path`, which is one command or a list of `{run: ...}`.
    pub fn stage(
        &self,
        compiler: &mut Compiler,
        path: &[&str],
    ) -> Result<Vec<CommandSpec>, Problem> {
        let all = list(self.root, path);
        if let Some(word) = all.iter().find(|one| one.scalar().is_some()).filter(|_| all.len() > 1)
        {
            return Err(word.problem("this list could be one command or several").hint(
                "write `{run: [program, argument]}` for one, or `- run: ...` for each of several",
            ));
        }
        all.iter().filter_map(|one| self.command(compiler, one, false).transpose()).collect()
    }

    /// Reads one command. Returns `None` if its `only` names other platforms.
    pub fn command(
        &self,
        compiler: &mut Compiler,
        syntax: &Syntax,
        is_service: bool,
    ) -> Result<Option<CommandSpec>, Problem> {
        let run = match syntax.entries() {
            Ok(_) => syntax
                .fields(&KEYS[..KEYS.len() - if is_service { 0 } else { SERVICE_ONLY }])?
                .need("run")?,
            Err(_) => syntax,
        };
        if !self.is_for_this_platform(compiler, syntax)? {
            return Ok(None);
        }
        let words = match run.scalar() {
            Some(text) => {
                self.check_shell(run).map(|()| vec!["sh".into(), "-c".into(), text.into()])?
            }
            None => arguments(compiler, run)?,
        };
        let mut env = Vec::new();
        for (name, value) in entries(syntax, &["env"])? {
            if !name.name().starts_with(|c: char| !c.is_ascii_digit())
                || !name.name().chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            {
                return Err(name.mismatch("a name of letters, digits and `_`", "PORT"));
            }
            env.push((name.name().into(), compiler.text(value)?.into()));
        }
        Ok(Some(CommandSpec {
            words,
            is_shell: run.scalar().is_some(),
            env,
            at: self.site(compiler, syntax)?,
            timeout: syntax
                .get("timeout")
                .map(|time| compiler.duration(time))
                .transpose()?
                .map(|nanos| Duration::from_nanos(nanos as u64)),
            port: syntax
                .get("port")
                .map(|port| compiler.count(port, u16::MAX.into()))
                .transpose()?
                .map(|port| port as u16),
            replicas: syntax
                .get("replicas")
                .map_or(Ok(1), |count| compiler.count(count, REPLICAS))?,
            image: syntax
                .get("image")
                .map(|image| compiler.text(image))
                .transpose()?
                .map(String::from),
        }))
    }

    pub fn is_for_this_platform(
        &self,
        compiler: &mut Compiler,
        command: &Syntax,
    ) -> Result<bool, Problem> {
        let kinds = list(command, &["only"])
            .iter()
            .map(|kind| compiler.word(kind, "platform", &Platform::KINDS));
        kinds
            .collect::<Result<Vec<_>, _>>()
            .map(|kinds| kinds.is_empty() || kinds.contains(&self.platform.kind()))
    }

    /// Returns the machine that a command's `at` names, if it has one.
    pub fn site(
        &self,
        compiler: &mut Compiler,
        command: &Syntax,
    ) -> Result<Option<Platform>, Problem> {
        let Some(at) = command.get("at") else { return Ok(None) };
        match Platform::parse(&compiler.text(at)?, &ssh_arguments(compiler, self.root)?) {
            Ok(Platform::Kubernetes { .. }) | Err(_) => {
                Err(at.mismatch("`local` or an SSH address", "ssh://ann@db1"))
            }
            Ok(site) => Ok(Some(site)),
        }
    }

    /// Refuses `${factor}` in shell text. The shell would take it for an unset variable, and
    /// silently put in nothing.
    fn check_shell(&self, text: &Syntax) -> Result<(), Problem> {
        let is_used = |name: &&&str| {
            let mut inside = text.name().split("${").skip(1);
            inside.any(|rest| {
                rest.split(['}', ':'])
                    .next()
                    .unwrap_or_default()
                    .split(|c: char| !c.is_alphanumeric() && c != '_')
                    .any(|word| word == **name)
            })
        };
        self.names.iter().chain(&["host", "trial", "env"]).find(is_used).map_or(Ok(()), |name| {
            Err(text.problem(format!("`{name}` is not filled into shell text")).hint(
                "use the environment, which has `$FACTOR_NAME`, `$TARGET_HOST` and `$TRIAL_NUMBER`, or write `run: [program, \"${name}\"]`",
            ))
        })
    }
}

fn arguments(compiler: &mut Compiler, run: &Syntax) -> Result<Vec<String>, Problem> {
    let items = run.items().ok().filter(|items| !items.is_empty());
    let items = items.ok_or_else(|| {
        run.mismatch("shell text, or a program and its arguments", "[./start.sh, \"${workers}\"]")
    })?;
    let is_shell =
        |word: &Syntax| SHELLS.contains(&word.name().rsplit('/').next().unwrap_or_default());
    let is_filled_text = |pair: &&[Syntax]| {
        let flags = pair[0].name().strip_prefix('-').filter(|flags| !flags.starts_with('-'));
        flags.is_some_and(|flags| flags.contains('c'))
            && pair[1].name().replace("$${", "").contains("${")
    };
    if let Some(pair) = items
        .iter()
        .position(is_shell)
        .and_then(|shell| items[shell..].windows(2).find(is_filled_text))
    {
        return Err(pair[1]
            .problem("a value is not filled into shell text")
            .hint("pass it as a further argument, or use `$FACTOR_NAME`"));
    }
    let word = |item: &Syntax| match item.scalar() {
        Some(text) if !text.contains("${") => Ok(text.into()),
        _ => compiler.text(item).map(String::from),
    };
    items.iter().map(word).collect()
}
